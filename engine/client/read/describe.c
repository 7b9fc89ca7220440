/* `describe`: what each open run of a job is waiting for. */
#include "common/base/calendar.h"
#include "engine/client/read/history.h"
#include "engine/job/actions.h"
#include "engine/job/buffered.h"
#include "engine/job/builds.h"
#include "engine/job/list_state.h"
#include "engine/job/workflow_history.h"
#include "engine/store/limit_queue.h"
#include "engine/store/ticket_queue.h"

static void add_time_left(hm_buf *text, int64_t due_ms, int64_t now_ms)
{
    if (due_ms <= now_ms) {
        hm_buf_puts(text, "due now");
        return;
    }
    hm_duration_print(text, due_ms - now_ms);
    hm_buf_puts(text, " left");
}

static bool explain_task(hm_buf *text, hm_client *client, const hm_record *run, hm_error *err)
{
    int64_t workers;

    if (!hm_count_workers(&workers, client, run->topic, err))
        return false;
    if (run->replies && !run->first_attempt)
        hm_buf_puts(text, "final reply from ");
    else if (!workers)
        hm_buf_puts(text, "no ");
    hm_buf_printf(text, "worker on %.*s", HM_STR_ARG(run->topic));
    return true;
}

static bool explain_attempt(hm_buf *text, hm_client *client, const hm_job_txn *job,
                            const hm_history_entry *item, int64_t now_ms, hm_error *err)
{
    const hm_record *run = item->record;
    int64_t paused_ms = job->progress.paused_ms;

    if (run->kind == HM_RUN_UNDO)
        hm_buf_puts(text, "compensation: ");
    if (run->cancelled)
        hm_buf_puts(text, "cancelled, outcome from ");
    if (run->due_ms) {
        hm_buf_printf(text, "retry on %.*s, ", HM_STR_ARG(run->topic));
        add_time_left(text, run->due_ms, now_ms);
    } else if (item->activity->type == HM_AWAIT && run->kind != HM_RUN_UNDO) {
        hm_buf_printf(text, "job %.*s on %.*s", HM_STR_ARG(run->child), HM_STR_ARG(run->topic));
    } else if (!explain_task(text, client, run, err)) {
        return false;
    }
    if (run->deadline_ms) {
        hm_buf_puts(text, ", or timeout, ");
        add_time_left(text, run->deadline_ms, paused_ms ? paused_ms : now_ms);
    }
    return true;
}

/* Explains a wait under `concurrency` or `rate`. `run` is a record's name, or none for the job. */
static bool explain_permit(hm_buf *text, hm_client *client, const hm_job_txn *job, hm_str run,
                           const hm_permits *permits, hm_error *err)
{
    hm_arena *arena = &client->arena;
    hm_redis *redis = client->store.redis;
    hm_permit_position at =
        hm_permit_position_of(&client->store, job, run, hm_permits_awaited(arena, permits));
    const hm_resp *rank, *counted;

    hm_redis_queue(redis, "ZRANK %S %S", at.line, at.member);
    hm_redis_queue(redis, "ZCOUNT %S -inf 0", at.line);
    if (!hm_redis_receive_any(&rank, redis, arena, err) ||
        !hm_redis_receive_any(&counted, redis, arena, err))
        return false;

    if (job->progress.paused_ms)
        hm_buf_puts(text, "resume, then the ");
    hm_buf_printf(text, "%s limit of %lld", at.permit.per_ms ? "rate" : "concurrency",
                  (long long)at.permit.limit);
    if (at.permit.per_ms) {
        hm_buf_puts(text, " per ");
        hm_duration_print(text, at.permit.per_ms);
    }
    if (at.permit.key.len)
        hm_buf_add(text, hm_format(arena, " with key %S", at.permit.key));

    /* The permit has no position while it is being queued or granted. */
    int64_t ahead = hm_resp_int(rank, -1) - counted->integer;
    if (ahead >= 0)
        hm_buf_printf(text, ", number %lld in line", (long long)ahead + 1);
    return true;
}

static void explain_ticket(hm_buf *text, hm_client *client, const hm_job_txn *job)
{
    hm_ticket_position at;

    if (job->progress.leader.ptr)
        hm_buf_add(text, hm_format(job->arena, "result of job %S, by its ", job->progress.leader));
    if (!hm_ticket_position_of(&at, &client->store, job))
        return;
    hm_buf_puts(text, hm_ticket_setting(&at.ticket));
    if (at.ticket.period_ms) {
        hm_buf_puts(text, " of ");
        hm_duration_print(text, at.ticket.period_ms);
    }
    if (at.ticket.key.len)
        hm_buf_add(text, hm_format(job->arena, " with key %S", at.ticket.key));
}

static void explain_list(hm_buf *text, hm_job_txn *job, const hm_record *run)
{
    hm_list_state p = hm_list_state_read(job, run);

    hm_buf_add(text,
               hm_format(job->arena, "items, %I of %I ended and %I open%s", p.started - p.running,
                         p.count, p.running, p.failed ? "; one has failed, so no more start" : ""));
}

static void explain_hook(hm_buf *text, const hm_record *run, int64_t now_ms)
{
    if (run->escalation.ptr)
        hm_buf_printf(text, "escalation%s%.*s%s", run->role.ptr ? " for role " : "",
                      HM_STR_ARG(run->role), run->rule.ptr || run->due_ms ? ", or " : "");
    if (run->rule.ptr)
        hm_buf_printf(text, "signal %.*s with key %.*s%s", HM_STR_ARG(run->topic),
                      HM_STR_ARG(run->key), run->due_ms ? ", or " : "");
    if (run->due_ms) {
        hm_buf_puts(text, "timer, ");
        add_time_left(text, run->due_ms, now_ms);
    }
}

/* Explains a run of a paused job whose event has come. Returns false for any other kind of event.
 */
static bool explain_buffered(hm_buf *text, const hm_record *run, const hm_event *event)
{
    static const struct {
        const char *kind, *words;
    } kept[] = {
        { HM_EVENT_REPLY, "a reply is kept" },         { HM_EVENT_DELIVER, "a signal is kept" },
        { HM_EVENT_SETTLED, "an answer is kept" },     { HM_EVENT_WAKE, "its timer has fired" },
        { HM_EVENT_TIMED_OUT, "its timer has fired" },
    };

    if (hm_str_is(event->kind, HM_EVENT_RETRY)) {
        hm_buf_printf(text, "resume, then an attempt on %.*s", HM_STR_ARG(run->topic));
        return true;
    }
    for (size_t i = 0; i < HM_COUNT(kept); i++) {
        if (hm_str_is(event->kind, kept[i].kind)) {
            hm_buf_printf(text, "resume; %s", kept[i].words);
            return true;
        }
    }
    return false;
}

/* For a workflow function, `attempt` counts every replay, so failures are counted separately. */
static int64_t failures_of(const hm_job_txn *job, const hm_record *run)
{
    return job->header.workflow && hm_is_function(run)
               ? hm_function_state_of(run, job->arena).failures
               : run->attempt;
}

static bool explain_run(hm_buf *text, hm_client *client, hm_job_txn *job,
                        const hm_history_entry *item, int64_t now_ms, hm_error *err)
{
    const hm_record *run = item->record;

    if (run->permits.awaited)
        return explain_permit(text, client, job, run->name, &run->permits, err);
    if (item->activity->type == HM_HOOK)
        explain_hook(text, run,
                     hm_is_wait_limit_stopped(job, run) ? job->progress.paused_ms : now_ms);
    else if (run->kind == HM_RUN_LIST)
        explain_list(text, job, run);
    else
        return explain_attempt(text, client, job, item, now_ms, err);
    return true;
}

/* Adds what the author of a function wrote: the kind of step, its name and its number. */
static void label_step(hm_value row, const hm_job_txn *job, const hm_record *run)
{
    hm_arena *arena = job->arena;
    hm_str name = run->topic;

    if (!run->serial || hm_is_function(run)) {
        hm_str_cut(&name, '/');
        hm_set(arena, row, "kind", hm_text("function"));
        hm_set(arena, row, "name", hm_string(run->serial ? name : job->header.topic));
        return;
    }

    hm_step_state state = hm_step_state_of(run, arena);
    hm_history_step step = hm_history_step_of(run, &state);
    hm_set(arena, row, "step", hm_number((double)step.index));
    hm_set(arena, row, "kind", hm_text(hm_step_kind_name(step.kind)));
    hm_set(arena, row, "name", hm_string(step.name.len ? step.name : HM_NO_STR));
}

/* `buffered` is the event that a paused job keeps for the run, or NULL. */
static bool describe_run(hm_value list, hm_client *client, hm_job_txn *job,
                         const hm_history_entry *item, const hm_event *buffered, hm_error *err)
{
    hm_arena *arena = &client->arena;
    const hm_record *run = item->record;
    hm_activity_type type = item->activity->type;
    int64_t now_ms = hm_client_now_us(client) / 1000;
    hm_value row = hm_object_new(arena);
    hm_buf text = { .arena = arena };

    if (type == HM_TRIGGER && job->progress.unadmitted)
        explain_ticket(&text, client, job);
    else if (!(buffered && explain_buffered(&text, run, buffered)) &&
             !explain_run(&text, client, job, item, now_ms, err))
        return false;
    hm_set(arena, row, "activity", hm_string(item->activity->id));
    hm_set(arena, row, "type", hm_text(hm_activity_type_name(type)));
    hm_set(arena, row, "address", hm_string(run->dad));
    hm_label_subrun(arena, row, run);
    if (job->header.workflow)
        label_step(row, job, run);
    hm_set(arena, row, "waited_ms", hm_number((double)HM_MAX(now_ms - run->entered_ms, 0)));
    hm_set(arena, row, "attempt", hm_number((double)failures_of(job, run) + 1));
    hm_set(arena, row, "last_error", hm_string(run->last_error));
    if (run->last_error.ptr)
        hm_set(arena, row, "error", hm_json_read(run->last_failure, arena));
    hm_set(arena, row, "waiting_for", hm_string(hm_buf_str(&text)));
    hm_set(arena, row, "escalation", hm_string(run->escalation));
    hm_array_push(arena, list, row);
    return hm_describe_progress(row, client, job, item, err);
}

/* A job that waits under its own limit has no open run, and is shown at its trigger. */
static bool describe_queued_job(hm_value list, hm_client *client, hm_job_txn *job, hm_error *err)
{
    const hm_activity trigger = { .id = job->header.trigger, .type = HM_TRIGGER };
    hm_record wait = { .dad = HM_STR(",0"),
                       .permits = job->progress.permits,
                       .entered_ms = job->progress.runs ? job->progress.updated_ms
                                                        : job->header.created_us / 1000 };

    return describe_run(list, client, job, &(hm_history_entry){ &wait, &trigger }, NULL, err);
}

static bool view_description(hm_str *result, hm_client *client, hm_job_txn *job, hm_error *err)
{
    hm_arena *arena = job->arena;
    hm_value answer = hm_object_new(arena), open = hm_array_new(arena);
    hm_history history = { 0 };
    hm_map buffered = job->progress.paused_ms ? hm_buffered_events_by_run(job) : (hm_map){ 0 };

    /* A job may be stuck because its version is missing. Describe it without its runs then. */
    if (job->progress.status > 0 &&
        !hm_history_read(&history, client, job, hm_maybe_open_runs(job), err) &&
        (!job->progress.stuck.ptr || hm_client_lost_redis(client, err)))
        return false;
    HM_EACH (item, history)
        if (item->record->open &&
            !describe_run(open, client, job, item,
                          hm_buffered_event_of(&buffered, item->record->serial), err))
            return false;
    if (job->progress.permits.awaited && !describe_queued_job(open, client, job, err))
        return false;
    hm_describe_joins(open, job, history, hm_client_now_us(client) / 1000);
    hm_set(arena, answer, "jid", hm_string(job->jid));
    hm_set(arena, answer, "topic", hm_string(job->header.topic));
    hm_set(arena, answer, "state", hm_text(hm_job_state_name(hm_txn_state(job))));
    hm_set(arena, answer, "version", hm_string(job->header.version));
    hm_set(arena, answer, "merged_into", hm_string(job->progress.leader));
    hm_set(arena, answer, "entity", hm_string(job->header.entity));
    hm_precedence_write(answer, &job->header.precedence, arena);
    if (hm_job_build(job).ptr)
        hm_set(arena, answer, "build", hm_string(hm_job_build(job)));
    hm_set(arena, answer, "created", hm_client_time(client, job->header.created_us / 1000));
    hm_set(arena, answer, "updated", hm_client_time(client, job->progress.updated_ms));
    if (job->progress.expires_ms)
        hm_set(arena, answer, "expires", hm_client_time(client, job->progress.expires_ms));
    if (job->progress.paused_ms)
        hm_set(arena, answer, "paused", hm_client_time(client, job->progress.paused_ms));
    else if (job->progress.deadline_ms)
        hm_set(arena, answer, "deadline", hm_client_time(client, job->progress.deadline_ms));
    if (job->progress.status > 0 &&
        (hm_is_winding_down(&job->progress) || job->progress.cancel_request.ptr))
        hm_set(arena, answer, "phase",
               hm_text(job->progress.compensating ? "compensating" : "cancelling"));
    else if (job->progress.status > 0 && job->progress.returned)
        hm_set(arena, answer, "phase", hm_text(job->progress.closes_ms ? "open" : "returned"));
    hm_set(arena, answer, "error", hm_txn_error(job));
    if (job->progress.status <= 0 && job->progress.compensating)
        hm_set(arena, answer, "compensated", hm_boolean(true));
    if (job->header.workflow)
        hm_set(arena, answer, "workflow", hm_boolean(true));
    hm_set(arena, answer, "stuck", hm_string(job->progress.stuck));
    hm_set(arena, answer, "open", open);
    hm_set(arena, answer, "actions", hm_job_actions(job));
    *result = hm_json_text(arena, answer);
    return true;
}

bool hm_describe(const char **out, hm_client *client, const char *jid, hm_error *err)
{
    return hm_client_view(out, client, jid, false, view_description, err);
}
