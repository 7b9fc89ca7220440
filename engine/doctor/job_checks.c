/* The invariants of a job, and of each stored thing that refers to a job. */
#include "common/base/number.h"
#include "engine/doctor/checks.h"
#include "engine/job/buffered.h"
#include "engine/job/lineage.h"
#include "engine/job/workflow_history.h"
#include "engine/queue/backlog.h"
#include "engine/queue/queue.h"
#include "engine/store/keys.h"
#include "engine/store/limit_queue.h"
#include "engine/store/ticket_queue.h"
#include "engine/store/waits.h"

static bool is_present(const hm_resp *reply)
{
    return reply->type == HM_RESP_STRING || reply->count || reply->integer;
}

static bool is_absent(const hm_resp *reply)
{
    return !is_present(reply);
}

static bool is_above_zero(const hm_resp *reply)
{
    double number = (double)reply->integer;

    hm_number_scan(&number, reply->text); /* a score may have a fraction or an exponent */
    return number > 0;
}

/* The result is valid until the next invariant is added. */
static hm_invariant *add_invariant(hm_check_ctx *ctx, hm_finding_kind kind, hm_str message)
{
    HM_PUSH(ctx->arena, ctx->invariants,
            (hm_invariant){ kind, message, .command = hm_words_in(ctx->arena) });
    return &ctx->invariants.items[ctx->invariants.count - 1];
}

/* Adds an invariant that also holds while an event is in transit to the job. */
static hm_invariant *add_unless_pending(hm_check_ctx *ctx, hm_finding_kind kind, int64_t instance,
                                        hm_str message)
{
    hm_invariant *added = add_invariant(ctx, kind, message);

    added->instance = instance;
    added->allows_pending_event = true;
    return added;
}

static void satisfied_if(hm_invariant *added, bool (*holds)(const hm_resp *), const char *command,
                         ...)
{
    va_list args;

    added->holds = holds;
    va_start(args, command);
    hm_words_vadd(&added->command, command, &args);
    va_end(args);
}

static hm_key_scope scope_of(const hm_check_ctx *ctx)
{
    return hm_key_scope_of(ctx->doctor->store, ctx->arena, ctx->job.app, ctx->job.jid);
}

static void satisfied_if_timer(hm_invariant *added, const hm_check_ctx *ctx, const char *kind,
                               hm_address address)
{
    satisfied_if(added, is_present, "ZSCORE %S %s:%S%s%S",
                 hm_timers_key(ctx->doctor->store, ctx->arena, scope_of(ctx).partition), kind,
                 ctx->job.app, " ", hm_event_text(ctx->arena, &address));
}

/* Whether an escalation is pending or, with `or_waking`, has a wake that is not yet sent. */
static bool row_is_live(bool *out, const hm_check_ctx *ctx, hm_str id, bool or_waking,
                        hm_error *err)
{
    static const char sql[] =
        "SELECT FROM public.hmsh_escalations WHERE id = $1 AND status = 'pending' UNION ALL "
        "SELECT FROM hmsh_internal.wakes WHERE escalation_id = $1 AND $2 "
        "AND (sent_at IS NULL OR $3)";
    const char *params[] = { hm_arena_copy(ctx->arena, id).ptr, or_waking ? "t" : "f",
                             ctx->doctor->wakes_unsent ? "t" : "f", NULL };
    hm_rows rows;

    if (!hm_postgres_query(&rows, ctx->doctor->postgres, sql, params, ctx->arena, err))
        return false;
    *out = rows.count > 0;
    return true;
}

/* The stored items that can wake an open run. A new way to wait needs a case in check_run. */

static hm_address address_of(const hm_check_ctx *ctx, const hm_history_entry *run)
{
    const hm_record *entry = run->record;
    hm_str aid = entry->filed_as.ptr ? entry->filed_as : run->activity->id;

    return (hm_address){ ctx->job.jid, ctx->job.header.gid, entry->dad,
                         aid,          entry->serial,       entry->attempt };
}

static hm_invariant *stranded(hm_check_ctx *ctx, const hm_history_entry *run, const char *what,
                              hm_str name)
{
    return add_unless_pending(
        ctx, HM_FINDING_STRANDED, run->record->serial + (run->record->attempt << 32),
        hm_format(ctx->arena, "job \"%S\" waits in \"%S\" for %s%S, which is gone", ctx->job.jid,
                  run->activity->id, what, name));
}

/* The permit must be queued, or its grant must be in transit. `run` is none for the job. */
static void needs_queued_permit(hm_check_ctx *ctx, hm_str run, const hm_permits *permits)
{
    hm_permit_position at = hm_permit_position_of(ctx->doctor->store, &ctx->job, run,
                                                  hm_permits_awaited(ctx->arena, permits));
    hm_invariant *added = add_unless_pending(
        ctx, HM_FINDING_STRANDED, permits->awaited,
        hm_format(ctx->arena, "job \"%S\" is missing from the limit queue \"%S\"", ctx->job.jid,
                  at.line));

    satisfied_if(added, is_above_zero, "ZSCORE %S %S", at.line, at.member);
}

/* A pending job's ticket must be stored, and the job that it was merged into must still run. */
static void needs_ticket(hm_check_ctx *ctx)
{
    const hm_store *store = ctx->doctor->store;
    const hm_job_txn *job = &ctx->job;
    hm_str leader = job->progress.leader;
    hm_ticket_position at;

    if (!hm_ticket_position_of(&at, store, job))
        return;
    satisfied_if(add_unless_pending(
                     ctx, HM_FINDING_STRANDED, at.ticket.number,
                     hm_format(ctx->arena, "job \"%S\" is missing from \"%S\"", job->jid, at.key)),
                 is_present, "ZSCORE %S %S", at.key, at.member);
    if (!leader.ptr)
        return;

    hm_key_scope scope = hm_key_scope_of(store, ctx->arena, job->app, leader);
    hm_invariant *added = add_unless_pending(
        ctx, HM_FINDING_STRANDED, at.ticket.number,
        hm_format(ctx->arena, "job \"%S\" waits for the result of job \"%S\", which is gone",
                  job->jid, leader));
    added->other_job = leader;
    satisfied_if(added, is_above_zero, "HGET %S " HM_FIELD_STATUS, hm_job_key(&scope, leader));
}

static void needs_timer(hm_check_ctx *ctx, const hm_history_entry *run)
{
    bool sleeps = run->activity->type == HM_HOOK;

    /* After an escalation's timer has fired, its row in Postgres decides the outcome. */
    if (!run->record->escalation.ptr ||
        run->record->due_ms > hm_client_now_us(ctx->doctor->client) / 1000)
        satisfied_if_timer(
            stranded(ctx, run, sleeps ? "its timer" : "its retry's timer", HM_STR("")), ctx,
            sleeps ? HM_EVENT_WAKE : HM_EVENT_RETRY, address_of(ctx, run));
}

static bool needs_task(hm_check_ctx *ctx, const hm_history_entry *run, hm_error *err)
{
    const hm_record *entry = run->record;
    hm_str id = hm_txn_get(&ctx->job, hm_format(ctx->arena, "@%I", entry->serial));

    if (entry->replies) /* after a pending reply, the final one needs no task */
        return true;

    hm_str queue = hm_queue_key(ctx->doctor->store, ctx->arena, ctx->job.app, entry->topic);
    if (!id.ptr) { /* the task went through the outbox */
        const hm_resp *indexed;

        if (!hm_redis_call(&indexed, ctx->doctor->redis, ctx->arena, err, "HGET %S %S",
                           hm_queue_index_key(ctx->doctor->store, ctx->arena, queue),
                           hm_task_name(ctx->arena, ctx->job.header.gid, entry->serial)))
            return false;
        id = indexed->text.ptr ? indexed->text : HM_STR("0-0");
    }

    /* Few tasks have moved, so only a job that has failed the check costs more round trips. */
    if (ctx->subject->failure &&
        !hm_backlog_locate(&id, ctx->doctor->store, queue, ctx->arena, err))
        return false;

    hm_invariant *added = stranded(ctx, run, "a task on ", entry->topic);
    if (hm_is_place(id))
        satisfied_if(added, is_above_zero, "HEXISTS %S %S",
                     hm_backlog_part_key(ctx->doctor->store, ctx->arena, queue, "messages"), id);
    else
        satisfied_if(added, is_present, "XRANGE %S %S %S", queue, id, id);
    return true;
}

static void needs_child(hm_check_ctx *ctx, const hm_history_entry *run)
{
    hm_str child = run->record->child;
    hm_key_scope scope = hm_key_scope_of(ctx->doctor->store, ctx->arena, ctx->job.app, child);
    hm_invariant *added =
        stranded(ctx, run, "an answer from job ", hm_format(ctx->arena, "\"%S\"", child));

    added->other_job = child;
    satisfied_if(added, is_above_zero, "HGET %S " HM_FIELD_STATUS, hm_job_key(&scope, child));
}

static void needs_registered_wait(hm_check_ctx *ctx, const hm_history_entry *run)
{
    const hm_record *entry = run->record;
    hm_event opened = { .app = ctx->job.app,
                        .body = hm_object_new(ctx->arena),
                        .address = address_of(ctx, run) };

    hm_set(ctx->arena, opened.body, "topic", hm_string(entry->topic));
    hm_set(ctx->arena, opened.body, "rule", hm_string(entry->rule));
    hm_set(ctx->arena, opened.body, "key", hm_string(entry->key));
    hm_set(ctx->arena, opened.body, "since", hm_number((double)entry->entered_ms));
    hm_set(ctx->arena, opened.body, "lineage", hm_string(hm_wait_lineage(&ctx->job)));
    satisfied_if(stranded(ctx, run, "its registered wait on ", entry->topic), is_present,
                 "ZSCORE %S %S",
                 hm_store_log_key(ctx->doctor->store, ctx->arena, HM_SIGNAL_LOG, "waits"),
                 hm_wait_member(ctx->doctor->store, ctx->arena, &opened));
}

static bool check_run(hm_check_ctx *ctx, const hm_history_entry *run, hm_error *err)
{
    const hm_record *entry = run->record;
    hm_activity_type type = run->activity->type;
    bool undoes = entry->kind == HM_RUN_UNDO;
    bool delegates =
        entry->kind == HM_RUN_LIST || (ctx->job.header.workflow && hm_is_function(entry) &&
                                       hm_function_state_of(entry, ctx->arena).awaits.ptr);

    /* An attempt with a timeout is woken by that timer, whatever happens to its task or child. */
    bool in_attempt =
        !delegates && !entry->due_ms && !entry->deadline_ms && !entry->permits.awaited;
    bool paused = ctx->job.progress.paused_ms != 0, live = true;

    if (delegates && ctx->open.count == 1)
        stranded(ctx, run, "another of its runs", HM_STR(""));
    if (entry->due_ms > 0 && !hm_is_wait_limit_stopped(&ctx->job, entry))
        needs_timer(ctx, run);
    if (entry->deadline_ms > 0 && !paused)
        satisfied_if_timer(stranded(ctx, run, "its timeout's timer", HM_STR("")), ctx,
                           HM_EVENT_DEADLINE, address_of(ctx, run));
    if (entry->permits.awaited > 0 && !paused)
        needs_queued_permit(ctx, entry->name, &entry->permits);
    if (in_attempt && (undoes || type == HM_WORKER) && !needs_task(ctx, run, err))
        return false;
    if (in_attempt && !undoes && type == HM_AWAIT)
        needs_child(ctx, run);
    if (entry->rule.ptr)
        needs_registered_wait(ctx, run);
    if (entry->escalation.ptr && ctx->doctor->postgres &&
        !row_is_live(&live, ctx, entry->escalation, true, err))
        return false;
    if (!live)
        stranded(ctx, run, "the answer to escalation ", entry->escalation);
    return true;
}

static bool check_running_job(hm_check_ctx *ctx, hm_error *err)
{
    if (ctx->job.progress.permits.awaited)
        needs_queued_permit(ctx, HM_NO_STR, &ctx->job.progress.permits);
    else if (ctx->job.progress.closes_ms > 0)
        satisfied_if_timer(
            add_unless_pending(ctx, HM_FINDING_STRANDED, 0,
                               hm_format(ctx->arena,
                                         "job \"%S\" has lost the timer that closes it for hooks",
                                         ctx->job.jid)),
            ctx, HM_EVENT_CLOSE, (hm_address){ .jid = ctx->job.jid, .gid = ctx->job.header.gid });
    else if (!ctx->open.count && !ctx->job.progress.closes_ms)
        add_unless_pending(ctx, HM_FINDING_STRANDED, ctx->job.progress.runs,
                           hm_format(ctx->arena,
                                     "job \"%S\" is running, but has no open run and no event",
                                     ctx->job.jid));
    HM_EACH (run, ctx->open)
        if (!check_run(ctx, run, err))
            return false;
    return true;
}

/* Skips the runs whose event the paused job has buffered, because they wait for nothing else. */
static bool check_paused_job(hm_check_ctx *ctx, hm_error *err)
{
    hm_map buffered = hm_buffered_events_by_run(&ctx->job);

    HM_EACH (run, ctx->open)
        if (!hm_buffered_event_of(&buffered, run->record->serial) && !check_run(ctx, run, err))
            return false;
    return true;
}

static void check_index_and_expiry(hm_check_ctx *ctx)
{
    const hm_job_txn *job = &ctx->job;
    hm_key_scope scope = scope_of(ctx);
    hm_str index = hm_job_index_key(&scope, hm_txn_state(job), job->header.topic);

    satisfied_if(
        add_invariant(ctx, HM_FINDING_INDEX,
                      hm_format(ctx->arena, "job \"%S\" is missing from \"%S\"", job->jid, index)),
        is_present, "ZSCORE %S %S", index, job->jid);
    if (!job->progress.expires_ms)
        return;

    hm_invariant *added = add_unless_pending(
        ctx, HM_FINDING_EXPIRY, 0,
        hm_format(ctx->arena, "job \"%S\" has lost its expiry's timer", job->jid));
    satisfied_if_timer(added, ctx, HM_EVENT_EXPIRE,
                       (hm_address){ .jid = job->jid, .gid = job->header.gid });
}

bool hm_doctor_check_job(hm_check_ctx *ctx, hm_error *err)
{
    const hm_job_txn *job = &ctx->job;
    hm_job_state state = hm_txn_state(job);

    if (state == HM_JOB_ABSENT) {
        satisfied_if(add_invariant(ctx, HM_FINDING_DAMAGED,
                                   hm_format(ctx->arena, "the key \"%S\" does not hold a job",
                                             ctx->subject->key)),
                     is_absent, "EXISTS %S", ctx->subject->key);
        return true;
    }
    if (state == HM_JOB_STUCK)
        add_invariant(
            ctx, HM_FINDING_STUCK,
            hm_format(ctx->arena, "job \"%S\" is stuck: %S", job->jid, job->progress.stuck));
    else if (ctx->version_error.ptr)
        add_invariant(
            ctx, HM_FINDING_VERSION,
            hm_format(ctx->arena, "job \"%S\" cannot continue: %S", job->jid, ctx->version_error));
    else if ((state == HM_JOB_RUNNING && !check_running_job(ctx, err)) ||
             (state == HM_JOB_PAUSED && !check_paused_job(ctx, err)))
        return false;
    else if (job->progress.unadmitted)
        needs_ticket(ctx);
    check_index_and_expiry(ctx);
    return true;
}

/* The checks of things that are stored outside a job, and refer to it. */

bool hm_doctor_check_index_entry(hm_check_ctx *ctx, hm_error *err)
{
    const hm_check_subject *subject = ctx->subject;
    hm_job_state state = hm_txn_state(&ctx->job);
    hm_key_scope scope = scope_of(ctx);

    (void)err;
    if (!ctx->job.exists ||
        !hm_str_eq(subject->key, hm_job_index_key(&scope, state, ctx->job.header.topic)))
        satisfied_if(add_invariant(ctx, HM_FINDING_INDEX,
                                   hm_format(ctx->arena, "job \"%S\" is %s, but listed in \"%S\"",
                                             subject->jid, hm_job_state_name(state), subject->key)),
                     is_absent, "ZSCORE %S %S", subject->key, subject->member);
    return true;
}

/* Adds an invariant if the job or run that the subject refers to is gone. Else returns NULL. */
static hm_invariant *orphan(hm_check_ctx *ctx, hm_finding_kind kind, hm_str what)
{
    hm_address address;

    hm_address_read(&address, hm_get(hm_json_read(ctx->subject->event, ctx->arena), "metadata"));

    bool exists =
        ctx->job.exists && (!address.gid.ptr || hm_str_eq(address.gid, ctx->job.header.gid));
    if (exists && (address.serial < 0 || ctx->version_error.ptr))
        return NULL;
    HM_EACH (run, ctx->open)
        if (exists && run->record->serial == address.serial)
            return NULL;
    return add_unless_pending(ctx, kind, 0,
                              hm_format(ctx->arena, "%S is for job \"%S\", which %s", what,
                                        address.jid,
                                        exists ? "no longer waits for it" : "does not exist"));
}

bool hm_doctor_check_timer(hm_check_ctx *ctx, hm_error *err)
{
    hm_invariant *added = orphan(ctx, HM_FINDING_TIMER, HM_STR("a timer"));

    (void)err;
    if (added)
        satisfied_if(added, is_absent, "ZSCORE %S %S", ctx->subject->key, ctx->subject->member);
    return true;
}

bool hm_doctor_check_wait(hm_check_ctx *ctx, hm_error *err)
{
    hm_invariant *added = orphan(ctx, HM_FINDING_WAIT, HM_STR("a wait for a signal"));

    (void)err;
    if (added)
        satisfied_if(added, is_absent, "ZSCORE %S %S", ctx->subject->key, ctx->subject->member);
    return true;
}

bool hm_doctor_check_progress(hm_check_ctx *ctx, hm_error *err)
{
    hm_str key = ctx->subject->key;

    (void)err;
    if (!ctx->job.exists)
        satisfied_if(
            add_invariant(ctx, HM_FINDING_PROGRESS,
                          hm_format(ctx->arena,
                                    "\"%S\" has the progress of job \"%S\", which does not exist",
                                    key, ctx->subject->jid)),
            is_absent, "EXISTS %S", key);
    return true;
}

/* A used permit of a rate limit has a negative score, and expires by itself. */
static bool is_absent_or_used(const hm_resp *score)
{
    return !score->text.ptr || score->text.ptr[0] == '-';
}

static bool has_permit(const hm_check_ctx *ctx, hm_str run, const hm_permits *permits)
{
    const hm_str both[] = { permits->slot, permits->pass };

    for (size_t i = 0; i < HM_COUNT(both); i++)
        if (both[i].ptr &&
            hm_str_eq(ctx->subject->member,
                      hm_permit_position_of(ctx->doctor->store, &ctx->job, run, both[i]).member))
            return true;
    return false;
}

bool hm_doctor_check_permit(hm_check_ctx *ctx, hm_error *err)
{
    const hm_check_subject *subject = ctx->subject;
    bool held = ctx->version_error.ptr || has_permit(ctx, HM_NO_STR, &ctx->job.progress.permits);
    hm_ticket_position at;

    (void)err;
    held |= hm_ticket_position_of(&at, ctx->doctor->store, &ctx->job) &&
            hm_str_eq(at.member, subject->member);
    HM_EACH (run, ctx->open)
        held |= has_permit(ctx, run->record->name, &run->record->permits);
    if (held)
        return true;

    hm_invariant *added = add_unless_pending(
        ctx, HM_FINDING_SLOT, 0,
        hm_format(ctx->arena, "a permit in \"%S\" is kept for job \"%S\", which %s", subject->key,
                  subject->jid, ctx->job.exists ? "no longer needs it" : "does not exist"));
    bool ticket = hm_get(hm_json_read(subject->event, ctx->arena), "ticket").type == HM_OBJECT;
    satisfied_if(added, ticket ? is_absent : is_absent_or_used, "ZSCORE %S %S", subject->key,
                 subject->member);
    return true;
}

bool hm_doctor_check_escalation(hm_check_ctx *ctx, hm_error *err)
{
    hm_str id = ctx->subject->member;
    bool pending = false;

    if (orphan(ctx, HM_FINDING_ROW, hm_format(ctx->arena, "the pending escalation %S", id)) &&
        !row_is_live(&pending, ctx, id, false, err))
        return false;
    if (!pending)
        ctx->invariants.count = 0;
    return true;
}
