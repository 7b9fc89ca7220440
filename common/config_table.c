#include "common/config_table.h"

#include "common/store.h"
#include "common/textfile.h"
#include "common/url.h"

#include <stdlib.h>

enum { MAX_PASSWORD = 4096, MAX_PORT = 65535, MAX_CONCURRENCY = 10000 };

#define KIB INT64_C(1024)
#define MIB (1024 * KIB)
#define TIB (MIB * MIB)

/* Redis takes no longer string. */
#define MAX_VALUE (512 * MIB)

#define CHOICES(...) ((const char *const[]){ __VA_ARGS__, NULL })

const char *const hm_fsync_names[] = { "always", "everysec", "no", NULL };

/* Namespaces and apps are parts of keys. */
static bool read_id(void *field, const hm_given *given, hm_error *err)
{
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-";
    const char **id = field;

    if (!hm_read_text(field, given, err))
        return false;
    return !(*id)[strspn(*id, allowed)] ||
           hm_given_fail(given, err, "may hold only letters, digits and \"-\", unlike \"%s\"", *id);
}

static bool read_name(void *field, const hm_given *given, hm_error *err)
{
    if (!hm_read_text(field, given, err))
        return false;
    for (const char *c = *(const char **)field; *c; c++) {
        if ((unsigned char)*c < ' ' || *c == 0x7f)
            return hm_given_fail(given, err, "must not hold a control character");
    }
    return true;
}

static bool read_distinct(hm_names *names, const hm_given *given, hm_setting_fn *read,
                          hm_error *err)
{
    if (!hm_read_each(names, given, read, err))
        return false;
    for (size_t i = 0; i < names->count; i++) {
        for (size_t j = 0; j < i; j++) {
            if (strcmp(names->items[i], names->items[j]) == 0)
                return hm_given_fail(given, err, "lists \"%s\" twice", names->items[i]);
        }
    }
    return true;
}

/* The supervisor knows their names. */
static bool read_roles(void *field, const hm_given *given, hm_error *err)
{
    return read_distinct(field, given, hm_read_text, err) &&
           (((hm_names *)field)->count || hm_given_fail(given, err, "must list at least one role"));
}

static bool read_apps(void *field, const hm_given *given, hm_error *err)
{
    return read_distinct(field, given, hm_read_path, err);
}

/* Passwords */

static bool set_password(const char **field, hm_str password, const hm_given *given, hm_error *err)
{
    if (*field)
        return hm_given_fail(given, err, "gives a second password; keep only one");
    if (!password.len || password.len > MAX_PASSWORD)
        return hm_given_fail(given, err, "gives a password that is %s",
                             password.len ? "too long" : "empty");
    *field = hm_arena_copy(&given->config->arena, password).ptr;
    return true;
}

static bool read_password(void *field, const hm_given *given, hm_error *err)
{
    const char *text;

    return hm_read_text((void *)&text, given, err) &&
           set_password(field, hm_str_of(text), given, err);
}

static bool read_password_file(void *field, const hm_given *given, hm_error *err)
{
    const char *path;
    hm_str text;

    if (!hm_read_path((void *)&path, given, err))
        return false;
    if (!hm_text_read(&text, path, MAX_PASSWORD, "the limit for a password", given->file->arena,
                      err))
        return hm_given_fail(given, err, "is wrong: %s", err->message);
    return set_password(field, hm_str_cut(&text, '\n'), given, err);
}

static bool read_password_env(void *field, const hm_given *given, hm_error *err)
{
    const char *name;

    if (!hm_read_text((void *)&name, given, err))
        return false;
    if (!getenv(name))
        return hm_given_fail(given, err, "names the environment variable %s, which is not set",
                             name);
    return set_password(field, hm_str_of(getenv(name)), given, err);
}

/* Servers */

static bool read_redis_url(void *field, const hm_given *given, hm_error *err)
{
    hm_url url;

    if (!hm_read_text(field, given, err))
        return false;
    return hm_url_parse(&url, *(const char **)field, given->file->arena, err) ||
           hm_given_fail(given, err, "is wrong: %s", err->message);
}

static bool read_address(void *field, const hm_given *given, hm_error *err)
{
    hm_endpoint *address = field;
    const char *text;
    int64_t port;

    if (!hm_read_text((void *)&text, given, err))
        return false;

    const char *colon = strrchr(text, ':');

    if (!colon || colon == text || !hm_str_to_int(&port, hm_str_of(colon + 1)) || port < 1 ||
        port > MAX_PORT)
        return hm_given_fail(given, err, "must be ADDRESS:PORT, such as \"10.0.0.5:6379\"");

    hm_str host = { text, (size_t)(colon - text) };

    if (host.len > 2 && text[0] == '[' && colon[-1] == ']')
        host = (hm_str){ text + 1, host.len - 2 };
    *address = (hm_endpoint){ hm_arena_copy(&given->config->arena, host).ptr, (int)port };
    return true;
}

/* A bare name is looked up in PATH when it is run. */
static bool read_program(void *field, const hm_given *given, hm_error *err)
{
    return hm_read_text(field, given, err) &&
           (!strchr(*(const char **)field, '/') || hm_read_path(field, given, err));
}

static bool read_sentinels(void *field, const hm_given *given, hm_error *err)
{
    hm_arena *arena = &given->config->arena;
    hm_endpoints *sentinels = field;
    hm_names texts = { 0 };
    hm_endpoint at;

    if (!read_distinct(&texts, given, hm_read_text, err))
        return false;
    HM_EACH (text, texts) {
        if (!hm_endpoint_parse(&at, hm_str_of(*text), HM_SENTINEL_PORT, arena, err))
            return hm_given_fail(given, err, "must list HOST:PORT, but a %s", err->message);
        HM_PUSH(arena, *sentinels, at);
    }
    return texts.count || hm_given_fail(given, err, "must list at least one HOST:PORT");
}

static bool read_replicas(void *field, const hm_given *given, hm_error *err)
{
    int count;

    if (!hm_read_int(&count, given, err))
        return false;
    *(int64_t *)field = count;
    return true;
}

static bool read_redis_tls(void *field, const hm_given *given, hm_error *err)
{
    hm_url *extra = &given->config->redis.extra;

    extra->tls = true;
    return hm_read_group(field, given, err) &&
           (extra->cert || !extra->key ||
            hm_given_fail(given, err, "has \"key_file\" but no \"cert_file\""));
}

static bool refuse_any(const hm_given *group, const char *const *names, const char *why,
                       hm_error *err)
{
    for (; *names; names++) {
        hm_given member = hm_given_member(group, *names);

        if (member.node)
            return hm_given_fail(&member, err, "%s", why);
    }
    return true;
}

static bool read_redis(void *field, const hm_given *given, hm_error *err)
{
    const hm_config *config = field;
    const hm_url *extra = &config->redis.extra;
    const char *const *embedded_only = CHOICES("fsync", "listen", "max_memory", "program");

    if (!hm_read_group(field, given, err))
        return false;
    if (!extra->hosts.count != !extra->master)
        return hm_given_fail(given, err, "needs both \"sentinels\" and \"master\", or neither");
    if (config->redis.url)
        return refuse_any(given, embedded_only,
                          "is for the embedded server, but \"redis.url\" names another", err);
    if (extra->master)
        return refuse_any(given, embedded_only,
                          "is for the embedded server, but \"redis.master\" names another", err);
    if (!refuse_any(given, CHOICES("tls", "replicas"),
                    "is not for the embedded server; set \"redis.url\" or \"redis.sentinels\"",
                    err))
        return false;

    hm_given listen = hm_given_member(given, "listen");

    if (listen.node && !config->redis.password)
        return hm_given_fail(&listen, err,
                             "needs a password: set \"redis.password_file\", "
                             "\"redis.password_env\" or \"redis.password\"");
    return true;
}

static bool read_http(void *field, const hm_given *given, hm_error *err)
{
    const struct hm_http_config *http = &((const hm_config *)field)->http;

    if (!hm_read_group(field, given, err))
        return false;
    if (!http->listen.host)
        return hm_given_fail(given, err, "needs \"listen\", such as \"127.0.0.1:7480\"");
    return !http->certificate == !http->key ||
           hm_given_fail(given, err, "needs both \"certificate\" and \"key\" for TLS");
}

/* Workers */

static bool read_topics(void *field, const hm_given *given, hm_error *err)
{
    return read_distinct(field, given, read_name, err);
}

static bool read_command(void *field, const hm_given *given, hm_error *err)
{
    const char *text = config_setting_get_string(given->node);
    hm_names *command = field;

    if (text && strpbrk(text, " \t"))
        return hm_given_fail(given, err,
                             "must be a list of words, such as [ \"python3\", \"charge.py\" ]");
    if (!hm_read_each(command, given, hm_read_any_text, err))
        return false;
    if (!command->count)
        return hm_given_fail(given, err, "must not be empty");

    hm_given program = text ? *given : hm_given_at(given, 0);

    return read_program((void *)&command->items[0], &program, err);
}

static bool read_assignment(void *field, const hm_given *given, hm_error *err)
{
    const char **text = field;

    if (!hm_read_text(field, given, err))
        return false;
    return (**text != '=' && strchr(*text, '=')) ||
           hm_given_fail(given, err, "must list \"NAME=VALUE\" items");
}

static bool read_env(void *field, const hm_given *given, hm_error *err)
{
    hm_arena *arena = &given->config->arena;
    hm_names *env = field;

    if (!config_setting_is_group(given->node))
        return hm_read_each(env, given, read_assignment, err);
    for (int i = 0; i < config_setting_length(given->node); i++) {
        hm_given member = hm_given_at(given, i);
        const char *value;

        if (config_setting_type(member.node) == CONFIG_TYPE_INT64)
            value = hm_join(arena, "%I", (int64_t)config_setting_get_int64(member.node)).ptr;
        else if (!hm_read_any_text((void *)&value, &member, err))
            return false;
        HM_PUSH(arena, *env, hm_join(arena, "%s=%s", config_setting_name(member.node), value).ptr);
    }
    return true;
}

static bool read_worker(hm_worker_config *worker, const hm_given *given, hm_error *err)
{
    if (!hm_read_group(worker, given, err))
        return false;
    if (hm_given_member(given, "topic").node && hm_given_member(given, "topics").node)
        return hm_given_fail(given, err, "has an entry with both \"topic\" and \"topics\"");
    if (!worker->app)
        return hm_given_fail(given, err, "has an entry with no \"app\"");
    if (!worker->topics.count)
        return hm_given_fail(given, err, "has an entry with no \"topic\"");
    if (!worker->command.count)
        return hm_given_fail(given, err, "has an entry with no \"command\"");
    if (!worker->name)
        worker->name = worker->topics.items[0];
    HM_EACH (other, given->config->workers) {
        if (strcmp(other->name, worker->name) == 0)
            return hm_given_fail(given, err,
                                 "has two entries named \"%s\"; give one a \"name\" of its own",
                                 worker->name);
    }
    return true;
}

static bool read_workflow_names(void *field, const hm_given *given, hm_error *err)
{
    hm_names *queues = field;

    if (!read_topics(queues, given, err))
        return false;
    HM_EACH (name, *queues)
        *name = hm_join(&given->config->arena, HM_WORKFLOW_QUEUE "%s", *name).ptr;
    return true;
}

static bool read_workflow(hm_worker_config *worker, const hm_given *given, hm_error *err)
{
    worker->protocol = HM_PROTOCOL_WORKFLOW;
    if (config_setting_is_group(given->node) && !hm_given_member(given, "name").node)
        return hm_given_fail(given, err, "has an entry with no \"name\"");
    return read_worker(worker, given, err);
}

typedef bool entry_fn(hm_worker_config *worker, const hm_given *given, hm_error *err);

static bool read_entries(hm_config *config, const hm_given *given, entry_fn *read, hm_error *err)
{
    if (!config_setting_is_list(given->node) && !config_setting_is_array(given->node))
        return hm_given_fail(given, err, "must be a list of groups, ( { ... }, { ... } )");
    for (int i = 0; i < config_setting_length(given->node); i++) {
        hm_given entry = hm_given_at(given, i);
        hm_worker_config worker = {
            .directory = hm_config_path(&config->arena,
                                        hm_config_file_place(entry.file, entry.node).path, ""),
            .concurrency = 1,
            .processes = 1,
        };

        if (!read(&worker, &entry, err))
            return false;
        HM_PUSH(&config->arena, config->workers, worker);
    }
    return true;
}

static bool read_workers(void *field, const hm_given *given, hm_error *err)
{
    return read_entries(field, given, read_worker, err);
}

static bool read_workflows(void *field, const hm_given *given, hm_error *err)
{
    return read_entries(field, given, read_workflow, err);
}

static bool is_name_taken(const hm_config *config, const char *name)
{
    HM_EACH (worker, config->workers)
        if (strcmp(worker->name, name) == 0)
            return true;
    return false;
}

/* A workflow's processes go by its own name, or where a worker has that, by its queue's. */
static bool read_root(void *field, const hm_given *given, hm_error *err)
{
    hm_config *config = field;

    if (!hm_read_group(field, given, err))
        return false;
    HM_EACH (worker, config->workers)
        if (worker->protocol == HM_PROTOCOL_WORKFLOW &&
            !is_name_taken(config, worker->name + strlen(HM_WORKFLOW_QUEUE)))
            worker->name += strlen(HM_WORKFLOW_QUEUE);
    return true;
}

/* `log = "FILE"` is short for `log = { file = "FILE"; }`. */
static bool read_log(void *field, const hm_given *given, hm_error *err)
{
    if (config_setting_type(given->node) == CONFIG_TYPE_STRING)
        return hm_read_path((void *)&((hm_config *)field)->log.file, given, err);
    return hm_read_group(field, given, err);
}

/* The rows. A group has no offset, so that its members count from the hm_config too. */

#define AT(member) .offset = offsetof(hm_config, member)
#define IN_WORKER(member) .offset = offsetof(hm_worker_config, member)

static const hm_setting redis_tls_rows[] = {
    { "ca_file", hm_read_path, AT(redis.extra.ca) },
    { "cert_file", hm_read_path, AT(redis.extra.cert) },
    { "key_file", hm_read_path, AT(redis.extra.key) },
    { "server_name", hm_read_text, AT(redis.extra.server_name) },
    { 0 },
};

static const hm_setting redis_rows[] = {
    { "url", read_redis_url, AT(redis.url) },
    { "password", read_password, AT(redis.password) },
    { "password_file", read_password_file, AT(redis.password) },
    { "password_env", read_password_env, AT(redis.password) },
    { "fsync", hm_read_choice, AT(redis.fsync), .choices = hm_fsync_names },
    { "listen", read_address, AT(redis.listen) },
    { "max_memory", hm_read_size, AT(redis.max_memory), .min = 4 * MIB, .max = 64 * TIB },
    { "program", read_program, AT(redis.program) },
    { "sentinels", read_sentinels, AT(redis.extra.hosts) },
    { "master", hm_read_text, AT(redis.extra.master) },
    { "sentinel_password", read_password, AT(redis.extra.sentinel_password) },
    { "sentinel_password_file", read_password_file, AT(redis.extra.sentinel_password) },
    { "sentinel_password_env", read_password_env, AT(redis.extra.sentinel_password) },
    { "replicas", read_replicas, AT(settings.replicas), .min = 0, .max = 16 },
    { "tls", read_redis_tls, .members = redis_tls_rows },
    { 0 },
};

static const hm_setting postgres_rows[] = {
    { "enabled", hm_read_bool, AT(postgres.enabled) },
    { "url", hm_read_text, AT(postgres.url) },
    { "password", read_password, AT(postgres.password) },
    { "password_file", read_password_file, AT(postgres.password) },
    { "password_env", read_password_env, AT(postgres.password) },
    { "programs", hm_read_path, AT(postgres.programs) },
    { 0 },
};

static const hm_setting http_rows[] = {
    { "listen", read_address, AT(http.listen) },
    { "token_file", hm_read_path, AT(http.token_file) },
    { "tokens_file", hm_read_path, AT(http.tokens_file) },
    { "certificate", hm_read_path, AT(http.certificate) },
    { "key", hm_read_path, AT(http.key) },
    { "max_body", hm_read_size, AT(http.max_body), .min = 64, .max = MAX_VALUE },
    { "max_connections", hm_read_int, AT(http.max_connections), .min = 4, .max = 30000 },
    { "idle_timeout", hm_read_duration, AT(http.idle_timeout_ms), .min = HM_SECOND_MS,
      .max = HM_DAY_MS },
    { 0 },
};

static const hm_setting engine_rows[] = {
    { "processes", hm_read_int, AT(engine_processes), .max = HM_MAX_PROCESSES },
    { 0 },
};

static const hm_setting worker_rows[] = {
    { "name", read_name, IN_WORKER(name) },
    { "app", read_id, IN_WORKER(app) },
    { "topic", read_topics, IN_WORKER(topics) },
    { "topics", read_topics, IN_WORKER(topics) },
    { "command", read_command, IN_WORKER(command) },
    { "env", read_env, IN_WORKER(env) },
    { "directory", hm_read_path, IN_WORKER(directory) },
    { "user", hm_read_text, IN_WORKER(user) },
    { "protocol", hm_read_choice, IN_WORKER(protocol), .choices = CHOICES("once", "lines") },
    { "concurrency", hm_read_int, IN_WORKER(concurrency), .min = 1, .max = MAX_CONCURRENCY },
    { "processes", hm_read_int, IN_WORKER(processes), .max = HM_MAX_PROCESSES },
    { 0 },
};

static const hm_setting workflow_rows[] = {
    { "name", read_workflow_names, IN_WORKER(topics) },
    { "app", read_id, IN_WORKER(app) },
    { "command", read_command, IN_WORKER(command) },
    { "env", read_env, IN_WORKER(env) },
    { "directory", hm_read_path, IN_WORKER(directory) },
    { "user", hm_read_text, IN_WORKER(user) },
    { "concurrency", hm_read_int, IN_WORKER(concurrency), .min = 1, .max = MAX_CONCURRENCY },
    { "processes", hm_read_int, IN_WORKER(processes), .max = HM_MAX_PROCESSES },
    { 0 },
};

static const hm_setting log_rows[] = {
    { "file", hm_read_path, AT(log.file) },
    { "level", hm_read_choice, AT(log.level),
      .choices = CHOICES("debug", "info", "warn", "error") },
    { "format", hm_read_choice, AT(log.format), .choices = CHOICES("text", "json") },
    { 0 },
};

static const hm_setting limit_rows[] = {
    { "payload", hm_read_size, AT(settings.limits.payload), .min = 64, .max = MAX_VALUE },
    { "manifest", hm_read_size, AT(settings.limits.manifest), .min = 64, .max = MAX_VALUE },
    { "result", hm_read_size, AT(settings.limits.result), .min = 64, .max = MAX_VALUE },
    { "nesting", hm_read_count, AT(settings.limits.nesting), .min = 1, .max = HM_MAX_NESTING },
    { "expansion", hm_read_count, AT(settings.limits.expansion), .min = 1, .max = 100000000 },
    { "rounds", hm_read_count, AT(settings.limits.rounds), .max = INT32_MAX },
    { "deliveries", hm_read_count, AT(settings.limits.deliveries), .min = 1, .max = 1000000 },
    { 0 },
};

static const hm_setting root_rows[] = {
    { "data_dir", hm_read_path, AT(data_dir) },
    { "namespace", read_id, AT(space) },
    { "partitions", hm_read_int, AT(partitions), .min = 1, .max = HM_MAX_PARTITIONS },
    { "user", hm_read_text, AT(user) },
    { "roles", read_roles, AT(roles) },
    { "apps", read_apps, AT(apps) },
    { "redis", read_redis, .members = redis_rows },
    { "postgres", hm_read_group, .members = postgres_rows },
    { "engine", hm_read_group, .members = engine_rows },
    { "workers", read_workers, .members = worker_rows },
    { "workflows", read_workflows, .members = workflow_rows },
    { "log", read_log, .members = log_rows },
    { "limits", hm_read_group, .members = limit_rows },
    { "stop_timeout", hm_read_duration, AT(stop_timeout_ms), .max = HM_DAY_MS },
    { "hang_timeout", hm_read_duration, AT(hang_timeout_ms), .min = 2 * HM_SECOND_MS },
    { "reclaim_delay", hm_read_duration, AT(reclaim_delay_ms), .min = 1 },
    { "retention", hm_read_duration, AT(settings.retention_ms) },
    { "stats_retention", hm_read_duration, AT(settings.stats_retention_ms), .min = HM_SECOND_MS },
    { "signal_retention", hm_read_duration, AT(settings.signal_retention_ms) },
    { "dead_letter_retention", hm_read_duration, AT(settings.dead_letter_retention_ms),
      .min = HM_SECOND_MS },
    { "http", read_http, .members = http_rows },
    { "telemetry", hm_read_telemetry, .members = hm_telemetry_rows },
    { 0 },
};

const hm_setting hm_config_root = { "", read_root, .members = root_rows };
