/*
 * The commands on escalations. They need only Postgres. Events are published in Redis if Redis is
 * reachable.
 */
#include "common/redis/redis.h"
#include "engine/store/channels.h"
#include "supervisor/ctl/cmd/handlers.h"
#include "supervisor/ctl/core/output.h"
#include "supervisor/ctl/core/perform.h"
#include "supervisor/ctl/core/table.h"

#include <hotmesh/escalation.h>

#include <poll.h>
#include <pwd.h>
#include <unistd.h>

enum { INBOX_ROWS = 50, CLAIM_MINUTES = 30, PUBLISH_WAIT_MS = 50, PUBLISH_SECONDS = 10 };

typedef struct events {
    hm_arena *arena;
    hm_strs texts; /* a type, its event, the next type and so on */
} events;

static void queue_event(const char *type, const char *event, void *context)
{
    events *kept = context;

    HM_PUSH(kept->arena, kept->texts, hm_arena_copy(kept->arena, hm_str_of(type)));
    HM_PUSH(kept->arena, kept->texts, hm_arena_copy(kept->arena, hm_str_of(event)));
}

static bool publish(const char *url, const char *space, const events *kept)
{
    hm_redis *redis = NULL;
    hm_error ignored;
    bool ok = hm_redis_new(&redis, url, &ignored) && hm_redis_connect(redis, &ignored) &&
              hm_publish_escalation_events(redis, space, kept->texts, kept->arena, &ignored);

    hm_redis_free(redis);
    return ok;
}

/*
 * Publishes from a child process, so that a hung Redis does not delay the command. The parent waits
 * briefly for the child to exit, which keeps the events of consecutive commands in order.
 */
static void publish_in_background(const char *url, const char *space, const events *kept)
{
    int ends[2];

    if (!kept->texts.count || !url || pipe(ends) != 0)
        return;
    if (fork() == 0) {
        for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
            close(fd);
        alarm(PUBLISH_SECONDS);
        _exit(!publish(url, space, kept));
    }
    close(ends[1]);
    poll(&(struct pollfd){ .fd = ends[0], .events = POLLIN }, 1, PUBLISH_WAIT_MS);
    close(ends[0]);
}

static bool run_operation(hm_ctl *ctl, const char *operation, const char *params, hm_error *err)
{
    const char *url = ctl_option(ctl, PARAM_POSTGRES), *redis = ctl_option(ctl, PARAM_REDIS);
    events kept = { .arena = &ctl->arena };
    hm_escalations *client = NULL;
    const char *result = NULL;

    if (ctl_is_remote(ctl))
        return ctl_perform(ctl, "escalation", operation, params, err);
    if (!url && redis && !ctl_option(ctl, PARAM_CONFIG))
        return hm_fail(err, HM_INVALID, "escalations are in Postgres; add --postgres URL, or -c");
    if ((!url || ctl_option(ctl, PARAM_CONFIG)) && !ctl_configure(ctl, err))
        return false;

    bool ok = hm_escalations_open(&client,
                                  HM_OPTIONS(hm_escalations_options, .config = ctl->config.path,
                                             .postgres_url = url, .on_event = queue_event,
                                             .context = &kept),
                                  err) &&
              hm_escalation(&result, client, operation, params, err);
    ctl->result = hm_arena_copy(&ctl->arena, hm_str_of(result)).ptr;
    hm_escalations_close(client);

    /* With a configuration, --namespace only selects rows. */
    const char *space = ctl->configured ? ctl->config.space : ctl_option(ctl, PARAM_NAMESPACE);
    publish_in_background(redis ? redis : ctl->config.redis.url, space ? space : "hmsh", &kept);
    return ok;
}

/* Adds --namespace to the unfinished JSON object `params`, closes it, and runs the operation. */
static bool run_in_namespace(hm_ctl *ctl, const char *operation, hm_buf *params, hm_error *err)
{
    hm_json_add_str(params, "namespace", hm_str_of(ctl_option(ctl, PARAM_NAMESPACE)));
    hm_buf_putc(params, '}');
    return run_operation(ctl, operation, params->ptr, err);
}

bool ctl_escalation(hm_ctl *ctl, hm_error *err)
{
    hm_buf params = { .arena = &ctl->arena };
    ctl_data data;

    if (!ctl_read_data(&data, ctl, ctl->args.count > 1 ? ctl_arg(ctl, 1) : "{}", "DATA", err))
        return false;
    if (data.value.type != HM_OBJECT || !hm_is_nullish(hm_get(data.value, "namespace")))
        return run_operation(ctl, ctl_arg(ctl, 0), data.text, err);

    /* Edit the text, because printing the parsed value would round long integers. */
    hm_buf_puts(&params, hm_object_members(data.value).count ? data.text : "{}");
    hm_buf_truncate(&params, (size_t)(strrchr(params.ptr, '}') - params.ptr));
    return run_in_namespace(ctl, ctl_arg(ctl, 0), &params, err);
}

bool ctl_inbox(hm_ctl *ctl, hm_error *err)
{
    hm_buf params = { .arena = &ctl->arena };

    /* The order in which claimByMetadata would hand them out. */
    hm_buf_puts(&params, "{\"status\":\"pending\","
                         "\"orderBy\":[{\"column\":\"priority\"},{\"column\":\"created_at\"}]");
    hm_json_add_str(&params, "role", hm_str_of(ctl_option(ctl, PARAM_ROLE)));
    hm_json_add_int(&params, "limit", ctl_number(ctl, PARAM_LIMIT, INBOX_ROWS));
    return run_in_namespace(ctl, "list", &params, err);
}

void ctl_show_inbox(hm_ctl *ctl, hm_value result)
{
    static const ctl_column columns[] = {
        { "ID", "id", CELL_TEXT },
        { "PRIORITY", "priority", CELL_NUMBER },
        { "ROLE", "role", CELL_TEXT },
        { "TYPE", "type", CELL_TEXT },
        { "JOB", "workflow_id", CELL_TEXT },
        { "ASSIGNEE", "assigned_to", CELL_TEXT },
        { "DESCRIPTION", "description", CELL_TEXT },
        { 0 },
    };
    hm_array rows = hm_items(result);

    /* An expired claim shows no assignee. */
    HM_EACH (row, rows)
        if (hm_is_true(hm_get(*row, "available")))
            hm_set(&ctl->arena, *row, "assigned_to", hm_null());
    ctl_print_table(&ctl->arena, result, columns, "no escalation is pending");
    if ((int64_t)rows.count == ctl_number(ctl, PARAM_LIMIT, INBOX_ROWS))
        ctl_warn("there may be more; raise --limit");
}

/* Runs an operation on the row that the first argument names. A refusal is exit status 1. */
static bool run_on_row(hm_ctl *ctl, const char *operation, hm_buf *params, hm_error *err)
{
    hm_json_add_str(params, "id", hm_str_of(ctl_arg(ctl, 0)));
    if (!run_in_namespace(ctl, operation, params, err))
        return false;
    if (!hm_is_true(hm_get(hm_json_read(hm_str_of(ctl->result), &ctl->arena), "ok")))
        ctl->status = CTL_REFUSED;
    return true;
}

/* Gets the escalation from the result, or prints why the operation was refused. */
static bool read_entry(hm_value *row, hm_ctl *ctl, hm_value result)
{
    static const char *const meanings[][2] = {
        { "not-found", "does not exist; \"hotmeshctl inbox\" lists the pending ones" },
        { "conflict", "is held by someone else, or no longer pending" },
        { "already-resolved", "is already resolved" },
        { "already-cancelled", "was cancelled" },
        { "already-expired", "has expired" },
        { "claim-expired", "is no longer yours: the claim has lapsed" },
        { "claimed-by-other", "is held by someone else" },
        { "foreign-wait", "belongs to a job of HotMesh for Node; resolve it there" },
    };
    const char *why = ctl_field(ctl, result, "reason");

    *row = hm_get(result, "entry");
    if (row->type == HM_OBJECT)
        return true;
    for (size_t i = 0; i < HM_COUNT(meanings); i++)
        if (strcmp(why, meanings[i][0]) == 0)
            why = meanings[i][1];
    if (strcmp(why, "invalid-answer") == 0)
        why = hm_format(&ctl->arena, "is still pending: %s", ctl_field(ctl, result, "message")).ptr;
    ctl_warn("escalation %s %s", ctl_arg(ctl, 0), why);
    return false;
}

bool ctl_claim(hm_ctl *ctl, hm_error *err)
{
    const char *assignee = ctl_option(ctl, PARAM_AS);
    const struct passwd *user = assignee ? NULL : getpwuid(getuid());
    int64_t ms = ctl_number(ctl, PARAM_FOR, CLAIM_MINUTES * HM_MINUTE_MS);
    hm_buf params = hm_json_begin(&ctl->arena);

    if (!assignee && !user)
        return hm_fail(err, HM_INVALID, "this user has no name; give one with --as");
    hm_json_add_str(&params, "assignee", hm_str_of(user ? user->pw_name : assignee));
    hm_json_add_value(&params, "durationMinutes", hm_number((double)ms / HM_MINUTE_MS));
    return run_on_row(ctl, "claim", &params, err);
}

void ctl_show_claimed(hm_ctl *ctl, hm_value result)
{
    static const ctl_column columns[] = {
        { "escalation", "id", CELL_TEXT },
        { "claimed by", "assigned_to", CELL_TEXT },
        { "until", "assigned_until", CELL_TEXT },
        { "role", "role", CELL_TEXT },
        { "type", "type", CELL_TEXT },
        { "job", "workflow_id", CELL_TEXT },
        { "description", "description", CELL_TEXT },
        { "metadata", "metadata", CELL_TEXT },
        { "envelope", "envelope", CELL_TEXT },
        { "payload", "escalation_payload", CELL_TEXT },
        { 0 },
    };
    hm_value row;

    if (read_entry(&row, ctl, result))
        ctl_print_record(&ctl->arena, row, columns);
}

bool ctl_resolve(hm_ctl *ctl, hm_error *err)
{
    hm_str resolver = hm_str_of(ctl_option(ctl, PARAM_AS));
    hm_buf params = { .arena = &ctl->arena };
    ctl_data data;

    if (!ctl_read_data(&data, ctl, ctl_arg(ctl, 1), "DATA", err))
        return false;
    if (data.value.type != HM_OBJECT)
        return hm_fail(err, HM_INVALID, "DATA must be an object, not %s",
                       hm_type_name(data.value.type));
    hm_buf_printf(&params, "{\"resolverPayload\":%s", data.text);
    if (resolver.ptr) {
        hm_json_add_str(&params, "assertClaim", resolver);
        hm_buf_puts(&params, ",\"resolvedBy\":{");
        hm_json_add_str(&params, "id", resolver);
        hm_buf_putc(&params, '}');
    }
    return run_on_row(ctl, "resolve", &params, err);
}

void ctl_show_resolved(hm_ctl *ctl, hm_value result)
{
    hm_value row;

    if (read_entry(&row, ctl, result))
        ctl_say("escalation %s is resolved", ctl_field(ctl, row, "id"));
}
