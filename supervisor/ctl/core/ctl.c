#include "supervisor/ctl/core/ctl.h"

#include "common/base/textfile.h"
#include "common/process/control.h"
#include "common/remote/curl_setup.h"
#include "engine/client/actor.h"
#include "supervisor/ctl/core/output.h"

#include <pwd.h>
#include <unistd.h>

#define REMOTE_FILE_BYTES (512 * HM_MIB)

int ctl_exit_status(int code)
{
    if (code == HM_INVALID || code == HM_TOO_BIG)
        return CTL_BAD_INPUT;
    return code == HM_UNAVAILABLE || code == HM_NO_ANSWER ? CTL_NO_ANSWER : CTL_REFUSED;
}

bool ctl_is_remote(const hm_ctl *ctl)
{
    return !ctl->command->offline && !ctl_option(ctl, PARAM_CONFIG) &&
           !ctl_option(ctl, PARAM_REDIS) && !ctl_option(ctl, PARAM_POSTGRES) &&
           (ctl_option(ctl, PARAM_URL) || hm_default_url());
}

/* Returns NULL if there is no file. With --redis, only a file named by --config is used. */
static const char *config_path(const hm_ctl *ctl)
{
    if (ctl_option(ctl, PARAM_CONFIG) || ctl_option(ctl, PARAM_REDIS))
        return ctl_option(ctl, PARAM_CONFIG);
    return hm_config_find();
}

bool ctl_configure(hm_ctl *ctl, hm_error *err)
{
    const char *path = config_path(ctl);
    hm_error ignored;

    if (ctl_is_remote(ctl))
        return hm_fail(
            err, HM_INVALID, "%s does not work over HTTP; run it on the supervisor's machine, %s",
            ctl->command->name,
            ctl_option(ctl, PARAM_URL) ? "without --url" : "with -c FILE or without $HOTMESH_URL");
    if (!path)
        return hm_fail(
            err, HM_INVALID,
            "there is no hotmesh.conf in this folder; name one with -c or $HOTMESH_CONF");
    if (ctl->configured || hm_config_load(&ctl->config, path, err))
        return ctl->configured = true;

    /* A mistake in the file must not lock the operator out of a running system. */
    hm_config_free(&ctl->config);
    ctl->configured = !ctl->command->offline && hm_control_recover(&ctl->config, path, &ignored);
    if (ctl->configured)
        ctl_warn("%s; using the running supervisor's settings", err->message);
    return ctl->configured;
}

bool ctl_limits(const hm_limits **out, hm_ctl *ctl, hm_error *err)
{
    if (!ctl->limits.payload) {
        if (ctl_is_remote(ctl)) {
            /* The server applies its own limits, which may be above the defaults. */
            ctl->limits = HM_DEFAULT_LIMITS;
            ctl->limits.payload = ctl->limits.manifest = REMOTE_FILE_BYTES;
            ctl->limits.nesting = HM_MAX_NESTING;
        } else if (!config_path(ctl)) {
            ctl->limits = HM_DEFAULT_LIMITS;
        } else if (ctl_configure(ctl, err)) {
            ctl->limits = ctl->config.settings.limits;
        } else if (ctl->command->offline && !ctl_option(ctl, PARAM_CONFIG)) {
            /* A broken file that was found by default must not stop an offline command. */
            ctl_warn("%s; using the default limits", err->message);
            ctl->limits = HM_DEFAULT_LIMITS;
        } else {
            return false;
        }
    }
    *out = &ctl->limits;
    return true;
}

/* Whether the configuration's own supervisor is running, and listens on the URL's port. */
static bool is_url_of(const char *path, const char *url, hm_arena *arena)
{
    hm_config config = { 0 };
    hm_error ignored;
    CURLU *parsed;

    if (!hm_curl_parse_url(&parsed, url, &ignored))
        return false;

    const char *host = hm_curl_url_part(parsed, CURLUPART_HOST, 0, arena);
    const char *port = hm_curl_url_part(parsed, CURLUPART_PORT, CURLU_DEFAULT_PORT, arena);
    bool same = hm_config_load(&config, path, &ignored) && config.http.listen.host &&
                (hm_is_loopback_host(host) || strcmp(host, config.http.listen.host) == 0) &&
                hm_str_is(hm_arena_printf(arena, "%d", config.http.listen.port), port) &&
                access(config.control_socket, F_OK) == 0;

    hm_config_free(&config);
    curl_url_cleanup(parsed);
    return same;
}

/* Tells a person, but not a script, that $HOTMESH_URL names another system than this folder's. */
static void warn_of_ignored_config(hm_ctl *ctl)
{
    static const char path[] = "hotmesh.conf";

    if (!ctl_option(ctl, PARAM_URL) && isatty(STDERR_FILENO) && access(path, F_OK) == 0 &&
        !is_url_of(path, hm_default_url(), &ctl->arena))
        ctl_warn("using $HOTMESH_URL, %s; for this folder's system, unset it or add -c %s",
                 hm_default_url(), path);
}

static bool open_remote(hm_ctl *ctl, hm_error *err)
{
    const hm_remote_options options = { .credentials = {
                                            .url = ctl_option(ctl, PARAM_URL),
                                            .token = ctl_option(ctl, PARAM_TOKEN),
                                            .token_file = ctl_option(ctl, PARAM_TOKEN_FILE),
                                            .ca_file = ctl_option(ctl, PARAM_CA_FILE),
                                        } };

    ctl->app = ctl_option(ctl, PARAM_APP);
    if ((hm_str_is(hm_str_of(options.credentials.token_file), "-") && !ctl_take_stdin(ctl, err)) ||
        !hm_remote_open(&ctl->remote, &options, err))
        return false;
    warn_of_ignored_config(ctl); /* only now, because a URL that is refused may hold a secret */
    return true;
}

const char *ctl_user_name(hm_ctl *ctl)
{
    const struct passwd *user = getpwuid(getuid());
    hm_error ignored;

    if (user && hm_check_actor(hm_str_of(user->pw_name), &ignored))
        return hm_format(&ctl->arena, "%s", user->pw_name).ptr;
    return hm_format(&ctl->arena, "%I", (int64_t)getuid()).ptr;
}

bool ctl_connect(hm_ctl *ctl, hm_error *err)
{
    hm_client_options options =
        *HM_OPTIONS(hm_client_options, .redis_url = ctl_option(ctl, PARAM_REDIS),
                    .space = ctl_option(ctl, PARAM_NAMESPACE), .app = ctl_option(ctl, PARAM_APP),
                    .actor = ctl_user_name(ctl));

    if (ctl->client || ctl->remote)
        return true;
    if (ctl_is_remote(ctl))
        return open_remote(ctl, err);
    if (!options.redis_url || config_path(ctl)) {
        if (!ctl_configure(ctl, err))
            return false;
        options.redis_url = options.redis_url ? options.redis_url : ctl->config.redis.url;
        options.space = options.space ? options.space : ctl->config.space;
    }
    return hm_client_open(&ctl->client, &options, err);
}

bool ctl_take_stdin(hm_ctl *ctl, hm_error *err)
{
    if (ctl->stdin_taken)
        return hm_fail(err, HM_INVALID, "only one argument can come from standard input");
    ctl->stdin_taken = true;
    return true;
}

static bool read_file(hm_str *out, hm_ctl *ctl, const char *path, hm_error *err)
{
    const hm_limits *limits = NULL;

    if (strcmp(path, "-") == 0 && !ctl_take_stdin(ctl, err))
        return false;
    return ctl_limits(&limits, ctl, err) &&
           hm_text_read(out, path, limits->payload, "limits.payload", &ctl->arena, err);
}

bool ctl_read_data(ctl_data *out, hm_ctl *ctl, const char *word, const char *name, hm_error *err)
{
    hm_str text = hm_str_of(word);

    *out = (ctl_data){ 0 };
    if (!word)
        return true;

    const char *path = word[0] == '@' ? word + 1 : strcmp(word, "-") == 0 ? word : NULL;
    if (path) {
        if (!read_file(&text, ctl, path, err))
            return false;
        name = strcmp(path, "-") == 0 ? "standard input" : path;
    }
    if (strspn(text.ptr, " \t\r\n") == text.len)
        return hm_fail(err, HM_INVALID, "%s is empty; write {} for no data", name);
    if (hm_json_parse(&out->value, text, &ctl->arena, err)) {
        out->text = text.ptr;
        return true;
    }
    if (err->code != HM_INVALID)
        return hm_wrap(err, "%s", name);
    if (!path && access(word, R_OK) == 0)
        return hm_fail(err, HM_INVALID, "%s is not JSON; to read the file, write @%s", name, word);
    return hm_wrap(err, "%s is not JSON", name);
}

bool ctl_set_result(hm_ctl *ctl, hm_value result)
{
    ctl->result = hm_json_text(&ctl->arena, result).ptr;
    return true;
}

void ctl_set_option(hm_ctl *ctl, op_param_id id, const char *text, int64_t number)
{
    ctl->options[id] = (op_param_value){ .text = text, .number = number };
    if (text)
        HM_PUSH(&ctl->arena, ctl->options[id].all, text);
}

const char *ctl_field(hm_ctl *ctl, hm_value object, const char *key)
{
    hm_buf text = { .arena = &ctl->arena };

    ctl_escape(&text, ctl_value_text(&ctl->arena, hm_get(object, key)), "");
    return hm_buf_str(&text).ptr;
}
