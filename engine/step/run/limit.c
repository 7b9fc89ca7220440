#include "engine/step/run/limit.h"
#include "engine/step/core/scope.h"
#include "engine/step/core/spec.h"
#include "engine/step/run/precedence.h"

enum { LONGEST_KEY = 1024 };

/* `run` is a record's name, or none for a permit of the job itself. */
static void send_permit_event(hm_turn *turn, const char *event, hm_str run, hm_str permit)
{
    hm_emit(turn,
            (hm_effect){ HM_EFFECT_SEND_SIGNAL, event,
                         .text = hm_permit_event(turn->arena, hm_job_address(turn), run, permit) });
}

static int64_t number_of(hm_value permit)
{
    return hm_as_int(hm_get(permit, "n"), 0);
}

static void acquire(hm_turn *turn, hm_permits *permits, hm_str run, hm_str permit)
{
    permits->awaited = number_of(hm_json_read(permit, turn->arena));
    send_permit_event(turn, HM_EVENT_ACQUIRE, run, permit);
}

static void release_permits(hm_turn *turn, hm_permits *permits, hm_str run)
{
    if (permits->slot.ptr)
        send_permit_event(turn, HM_EVENT_RELEASE, run, permits->slot);
    if (permits->pass.ptr && hm_permits_awaited(turn->arena, permits).ptr == permits->pass.ptr)
        send_permit_event(turn, HM_EVENT_RELEASE, run, permits->pass);
    *permits = (hm_permits){ 0 };
}

bool hm_eval_limit_key(hm_str *out, hm_run_ctx *ctx, const hm_expr *key, const char *name,
                       hm_error *err)
{
    *out = HM_NO_STR;
    if (key && !hm_eval_text(out, ctx, key, name, err))
        return false;
    return out->len <= LONGEST_KEY ||
           hm_fail(err, HM_TOO_BIG, "%s is %zu bytes, over the limit of %d", name, out->len,
                   LONGEST_KEY);
}

bool hm_eval_quota_keys(hm_quota_keys *out, hm_run_ctx *ctx, const hm_quota *quota, hm_error *err)
{
    return hm_eval_limit_key(&out->concurrency, ctx, quota->concurrency.key, "concurrency.key",
                             err) &&
           hm_eval_limit_key(&out->rate, ctx, quota->rate.key, "rate.key", err);
}

/* `permit` has only its owner set. Returns none if the limit is not in use. */
static hm_str write_permit(hm_turn *turn, const hm_limit *limit, hm_str key, hm_permit permit)
{
    if (!limit->count)
        return HM_NO_STR;
    permit.number = ++turn->txn->progress.permits_made;
    permit.limit = limit->count;
    permit.per_ms = limit->per_ms;
    permit.key = key;
    return hm_permit_text(turn->arena, &permit);
}

/* Concurrency is requested first, so that the rate counts the moments when work really starts. */
static hm_str first_permit(const hm_permits *permits)
{
    return permits->slot.ptr ? permits->slot : permits->pass;
}

static void request_permits(hm_turn *turn, hm_permits *permits, hm_str run, const hm_quota *quota,
                            hm_quota_keys keys, hm_permit owned_by)
{
    release_permits(turn, permits, run);
    permits->slot = write_permit(turn, &quota->concurrency, keys.concurrency, owned_by);
    permits->pass = write_permit(turn, &quota->rate, keys.rate, owned_by);
    acquire(turn, permits, run, first_permit(permits));
}

bool hm_job_wait_for_permit(hm_run_ctx *trigger)
{
    hm_job_txn *txn = trigger->turn->txn;
    hm_run_ctx scope;
    const hm_quota quota = hm_job_spec_of(&scope, trigger).quota;

    if (!hm_has_quota(&quota))
        return false;
    request_permits(trigger->turn, &txn->progress.permits, HM_NO_STR, &quota,
                    txn->header.quota_keys,
                    (hm_permit){ .of_graph = true,
                                 .owner = txn->header.topic,
                                 .priority = txn->header.precedence.priority,
                                 .since_us = txn->header.created_us });
    txn->progress.status = 1;
    return true;
}

bool hm_attempt_wait_for_permit(hm_run_ctx *ctx, hm_str input)
{
    const hm_activity *activity = ctx->activity;
    hm_record *entry = ctx->entry;

    if (!hm_has_quota(&activity->quota) || entry->kind == HM_RUN_UNDO)
        return false;
    request_permits(ctx->turn, &entry->permits, entry->name, &activity->quota, entry->quota_keys,
                    (hm_permit){ .owner = activity->id,
                                 .priority = hm_run_precedence(ctx).priority,
                                 .since_us = hm_queue_time(ctx) });
    entry->permits.attempt = entry->attempt;
    entry->input = input;
    entry->changed = true;
    return true;
}

/* Returns true once the holder has all its permits. A rate permit is released as it is used. */
static bool take_grant(hm_turn *turn, hm_permits *permits, hm_str run)
{
    if (permits->pass.ptr && hm_permits_awaited(turn->arena, permits).ptr != permits->pass.ptr) {
        acquire(turn, permits, run, permits->pass);
        return false;
    }
    if (permits->pass.ptr)
        send_permit_event(turn, HM_EVENT_RELEASE, run, permits->pass);
    permits->pass = HM_NO_STR;
    permits->awaited = 0;
    return true;
}

bool hm_take_grant(hm_run_ctx *out, hm_turn *turn, const hm_event *event)
{
    hm_str run = hm_as_str(hm_get(event->body, "run"));

    /* The job is gone, so release its permit. Doing that a second time changes nothing. */
    if (!hm_is_for_this_job(turn, event)) {
        hm_emit(turn, (hm_effect){ HM_EFFECT_SEND_SIGNAL, HM_EVENT_RELEASE, .text = event->text });
        return false;
    }
    if (!(run.ptr ? hm_find_run_of_entry(out, turn, hm_turn_record(turn, run))
                  : hm_find_trigger_run(out, turn)))
        return false;

    hm_permits *permits = run.ptr ? &out->entry->permits : &turn->txn->progress.permits;
    if (!permits->awaited || permits->awaited != number_of(hm_get(event->body, "permit")))
        return false;
    out->entry->changed |= run.ptr != NULL;
    hm_turn_touch(turn);
    return take_grant(turn, permits, run);
}

static hm_str with_new_number(hm_turn *turn, hm_str text)
{
    hm_permit permit;

    if (!text.ptr || !hm_permit_read(&permit, hm_json_read(text, turn->arena)))
        return HM_NO_STR;
    permit.number = ++turn->txn->progress.permits_made;
    return hm_permit_text(turn->arena, &permit);
}

/* The permits get new numbers, so that a grant which is on its way is ignored. */
void hm_leave_limit_queue(hm_turn *turn, hm_permits *permits, hm_str run)
{
    hm_permits old = *permits;

    release_permits(turn, permits, run);
    permits->slot = with_new_number(turn, old.slot);
    permits->pass = with_new_number(turn, old.pass);
    permits->awaited = number_of(hm_json_read(first_permit(permits), turn->arena));
    permits->attempt = old.attempt;
}

void hm_rejoin_limit_queue(hm_turn *turn, hm_permits *permits, hm_str run)
{
    if (permits->awaited)
        acquire(turn, permits, run, first_permit(permits));
}

void hm_release_attempt_permits(hm_run_ctx *ctx)
{
    ctx->entry->changed |= ctx->entry->permits.slot.ptr != NULL;
    release_permits(ctx->turn, &ctx->entry->permits, ctx->entry->name);
}

void hm_return_permits(hm_turn *turn)
{
    hm_job_progress *progress = &turn->txn->progress;
    bool over = !turn->txn->exists || progress->status <= 0;
    hm_record *record;

    if (!progress->permits_made)
        return;
    /* Deleting a job that is not stuck withdraws its runs, so their records are already read. */
    if (!turn->txn->exists && turn->decision->was == HM_JOB_STUCK)
        hm_open_runs(turn);
    for (size_t cursor = 0; (record = hm_map_next(&turn->records, &cursor));) {
        hm_permits *permits = &record->permits;

        if ((permits->slot.ptr || permits->pass.ptr) &&
            (over || !record->open || record->attempt != permits->attempt)) {
            release_permits(turn, permits, record->name);
            record->changed = true;
        }
    }
    if (over || progress->returned)
        release_permits(turn, &progress->permits, HM_NO_STR);
}
