/* The settings `workers` and `workflows`. */
#include "common/config/build_name.h"
#include "common/config/config_table.h"

enum { MAX_CONCURRENCY = 10000 };

#define IN_WORKER(member) .offset = offsetof(hm_worker_config, member)

static bool read_name(void *field, const hm_setting_input *input, hm_error *err)
{
    if (!hm_read_text(field, input, err))
        return false;
    for (const char *c = *(const char **)field; *c; c++) {
        if ((unsigned char)*c < ' ' || *c == 0x7f)
            return hm_setting_fail(input, err, "must not hold a control character");
    }
    return true;
}

static bool read_command(void *field, const hm_setting_input *input, hm_error *err)
{
    const char *text = config_setting_get_string(input->node);
    hm_names *command = field;

    if (text && strpbrk(text, " \t"))
        return hm_setting_fail(input, err,
                               "must be a list of words, such as [ \"python3\", \"charge.py\" ]");
    if (!hm_read_each(command, input, err))
        return false;
    if (!command->count)
        return hm_setting_fail(input, err, "must not be empty");

    hm_setting_input program = text ? *input : hm_setting_at(input, 0);

    return hm_read_program((void *)&command->items[0], &program, err);
}

static bool read_assignment(void *field, const hm_setting_input *input, hm_error *err)
{
    const char **text = field;

    if (!hm_read_text(field, input, err))
        return false;
    return (**text != '=' && strchr(*text, '=')) ||
           hm_setting_fail(input, err, "must list \"NAME=VALUE\" items");
}

static bool read_env(void *field, const hm_setting_input *input, hm_error *err)
{
    hm_arena *arena = &input->config->arena;
    hm_names *env = field;

    if (!config_setting_is_group(input->node))
        return hm_read_each(env, input, err);
    for (int i = 0; i < config_setting_length(input->node); i++) {
        hm_setting_input member = hm_setting_at(input, i);
        const char *value;

        if (config_setting_type(member.node) == CONFIG_TYPE_INT64)
            value = hm_format(arena, "%I", (int64_t)config_setting_get_int64(member.node)).ptr;
        else if (!hm_read_any_text((void *)&value, &member, err))
            return false;
        HM_PUSH(arena, *env,
                hm_format(arena, "%s=%s", config_setting_name(member.node), value).ptr);
    }
    return true;
}

static bool read_headers(void *field, const hm_setting_input *input, hm_error *err)
{
    hm_arena *arena = &input->config->arena;

    if (!config_setting_is_group(input->node))
        return hm_read_each(field, input, err);
    for (int i = 0; i < config_setting_length(input->node); i++) {
        hm_setting_input member = hm_setting_at(input, i);
        const char *value;

        if (!hm_read_text((void *)&value, &member, err))
            return false;
        HM_PUSH(arena, *(hm_names *)field,
                hm_format(arena, "%s: %s", config_setting_name(member.node), value).ptr);
    }
    return true;
}

/* An entry has a command or a URL, and none of the other kind's settings. */
static bool check_kind(const hm_worker_config *worker, const hm_setting_input *input, hm_error *err)
{
    const char *url = worker->endpoint.url;
    const char *const *others =
        url ? CHOICES("command", "env", "directory", "user", "protocol")
            : CHOICES("secret_file", "headers", "timeout", "async", "ca_file");

    if (worker->protocol == HM_PROTOCOL_WORKFLOW)
        return worker->command.count ||
               hm_setting_fail(input, err, "has an entry with no \"command\"");
    if (!url && !worker->command.count)
        return hm_setting_fail(input, err, "has an entry with no \"command\" or \"url\"");
    for (; *others; others++)
        if (hm_setting_member(input, *others).node)
            return hm_setting_fail(input, err, "has an entry with both \"%s\" and \"%s\"",
                                   url ? "url" : "command", *others);
    return true;
}

static const hm_worker_config *find_named(const hm_config *config, const char *name)
{
    HM_EACH (worker, config->workers)
        if (strcmp(worker->name, name) == 0)
            return worker;
    return NULL;
}

/* Apps may share a topic or a function's name. The later entry then has its app in its name. */
static void add_app_to_name(hm_worker_config *worker, hm_config *config)
{
    const hm_worker_config *other = find_named(config, worker->name);
    const char *prefix = worker->protocol == HM_PROTOCOL_WORKFLOW ? HM_WORKFLOW_QUEUE : "";

    if (other && strcmp(other->app, worker->app) != 0)
        worker->name =
            hm_format(&config->arena, "%s%s/%s", prefix, worker->app, worker->name + strlen(prefix))
                .ptr;
}

bool hm_read_worker(void *field, const hm_setting_input *input, hm_error *err)
{
    hm_worker_config *worker = field;

    if (!hm_read_group(worker, input, err))
        return false;
    if (hm_setting_member(input, "topic").node && hm_setting_member(input, "topics").node)
        return hm_setting_fail(input, err, "has an entry with both \"topic\" and \"topics\"");
    if (!worker->app)
        return hm_setting_fail(input, err, "has an entry with no \"app\"");
    if (!worker->topics.count)
        return hm_setting_fail(input, err, "has an entry with no \"topic\"");
    if (!check_kind(worker, input, err))
        return false;

    bool named = worker->name != NULL;
    if (!named)
        worker->name = worker->topics.items[0];
    if (worker->build)
        worker->name = hm_format(&input->config->arena, "%s@%s", worker->name, worker->build).ptr;
    if (!named)
        add_app_to_name(worker, input->config);
    return !find_named(input->config, worker->name) ||
           hm_setting_fail(input, err,
                           "has two entries named \"%s\"; give one a \"name\" of its own",
                           worker->name);
}

static bool read_workflow_names(void *field, const hm_setting_input *input, hm_error *err)
{
    hm_names *queues = field;

    if (!hm_read_distinct(queues, input, err))
        return false;
    HM_EACH (name, *queues)
        *name = hm_format(&input->config->arena, HM_WORKFLOW_QUEUE "%s", *name).ptr;
    return true;
}

static bool read_build(void *field, const hm_setting_input *input, hm_error *err)
{
    hm_error why;

    return hm_read_text(field, input, err) &&
           (hm_check_build_name(*(const char **)field, &why) ||
            hm_setting_fail(input, err, "is invalid: %s", why.message));
}

/* The worker registers these first, so the last of the builds that start together is current. */
static void list_earlier_builds(hm_worker_config *worker, hm_config *config)
{
    HM_EACH (other, config->workers) {
        if (!worker->build || !other->build || strcmp(other->app, worker->app) != 0)
            continue;
        HM_EACH (theirs, other->topics)
            HM_EACH (ours, worker->topics)
                if (strcmp(*theirs, *ours) == 0)
                    HM_PUSH(&config->arena, worker->earlier_builds,
                            hm_topic_in_build(&config->arena, *ours, other->build).ptr);
    }
}

bool hm_read_workflow(void *field, const hm_setting_input *input, hm_error *err)
{
    ((hm_worker_config *)field)->protocol = HM_PROTOCOL_WORKFLOW;
    if (config_setting_is_group(input->node) && !hm_setting_member(input, "name").node)
        return hm_setting_fail(input, err, "has an entry with no \"name\"");
    if (!hm_read_worker(field, input, err))
        return false;
    hm_collect_job_settings(field, input);
    return true;
}

bool hm_read_entries(void *field, const hm_setting_input *input, hm_error *err)
{
    hm_config *config = field;

    if (!config_setting_is_list(input->node) && !config_setting_is_array(input->node))
        return hm_setting_fail(input, err, "must be a list of groups, ( { ... }, { ... } )");
    for (int i = 0; i < config_setting_length(input->node); i++) {
        hm_setting_input entry = hm_setting_at(input, i);
        hm_worker_config worker = {
            .directory = hm_config_path(&config->arena,
                                        hm_config_file_location(entry.file, entry.node).path, ""),
            .endpoint.timeout_ms = HM_DEFAULT_CALL_TIMEOUT_MS,
            .place = hm_setting_place(&entry),
            .concurrency = 1,
            .processes = 1,
        };

        if (!input->row->item(&worker, &entry, err))
            return false;
        list_earlier_builds(&worker, config);
        HM_PUSH(&config->arena, config->workers, worker);
    }
    return true;
}

/*
 * Names a workflow's processes after the workflow. If a worker has that name, they keep the queue's
 * name.
 */
void hm_name_workflows(hm_config *config)
{
    HM_EACH (worker, config->workers)
        if (worker->protocol == HM_PROTOCOL_WORKFLOW &&
            !find_named(config, worker->name + strlen(HM_WORKFLOW_QUEUE)))
            worker->name += strlen(HM_WORKFLOW_QUEUE);
}

const hm_setting hm_worker_rows[] = {
    { "name", read_name, IN_WORKER(name) },
    { "app", hm_read_id, IN_WORKER(app) },
    { "topic", hm_read_distinct, IN_WORKER(topics), .item = read_name },
    { "topics", hm_read_distinct, IN_WORKER(topics), .item = read_name },
    { "command", read_command, IN_WORKER(command), .item = hm_read_any_text },
    { "env", read_env, IN_WORKER(env), .item = read_assignment },
    { "directory", hm_read_path, IN_WORKER(directory) },
    { "user", hm_read_text, IN_WORKER(user) },
    { "protocol", hm_read_choice, IN_WORKER(protocol), .choices = CHOICES("once", "lines") },
    { "url", hm_read_text, IN_WORKER(endpoint.url) },
    { "secret_file", hm_read_path, IN_WORKER(endpoint.secret_file) },
    { "headers", read_headers, IN_WORKER(endpoint.headers), .item = hm_read_text },
    { "timeout", hm_read_duration, IN_WORKER(endpoint.timeout_ms), .min = 1, .max = HM_DAY_MS },
    { "async", hm_read_bool, IN_WORKER(endpoint.async) },
    { "ca_file", hm_read_path, IN_WORKER(endpoint.ca_file) },
    { "concurrency", hm_read_int, IN_WORKER(concurrency), .min = 1, .max = MAX_CONCURRENCY },
    { "processes", hm_read_int, IN_WORKER(processes), .max = HM_MAX_PROCESSES },
    { 0 },
};

const hm_setting hm_workflow_rows[] = {
    { "name", read_workflow_names, IN_WORKER(topics), .item = read_name },
    { "build", read_build, IN_WORKER(build) },
    { "app", hm_read_id, IN_WORKER(app) },
    { "command", read_command, IN_WORKER(command), .item = hm_read_any_text },
    { "env", read_env, IN_WORKER(env), .item = read_assignment },
    { "directory", hm_read_path, IN_WORKER(directory) },
    { "user", hm_read_text, IN_WORKER(user) },
    { "concurrency", hm_read_workflow_concurrency, IN_WORKER(concurrency), .min = 1,
      .max = MAX_CONCURRENCY },
    { "processes", hm_read_int, IN_WORKER(processes), .max = HM_MAX_PROCESSES },
    { "rate", .read = hm_skip_job_setting },
    { "debounce", .read = hm_skip_job_setting },
    { "singleton", .read = hm_skip_job_setting },
    { "priority", .read = hm_skip_job_setting },
    { "fairness", .read = hm_skip_job_setting },
    { "schedule", .read = hm_skip_job_setting },
    { "events", .read = hm_skip_job_setting },
    { "timeout", .read = hm_skip_job_setting },
    { "input", .read = hm_skip_job_setting },
    { "expire", .read = hm_skip_job_setting },
    { 0 },
};
