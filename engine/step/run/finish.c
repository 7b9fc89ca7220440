#include "engine/step/run/finish.h"
#include "engine/job/archive.h"
#include "engine/step/core/retention.h"
#include "engine/step/core/scope.h"
#include "engine/step/core/spec.h"
#include "engine/step/run/compensate.h"
#include "engine/step/run/dependents.h"
#include "engine/step/run/outcome.h"

#include <math.h>

static bool is_awaited(const hm_job_header *header)
{
    return header->parent.jid.ptr && !header->detached;
}

/* `error` and `data` are JSON. If there is an error, the data is not sent. */
static void answer_parent(hm_turn *turn, bool final, hm_str error, hm_str data)
{
    const hm_address *parent = &turn->txn->header.parent;
    hm_buf text = { .arena = turn->arena };

    hm_event_begin(&text, parent);
    if (error.ptr) {
        hm_json_add_str(&text, "status", HM_STR("error"));
        hm_json_add_value(&text, "code", hm_get(hm_json_read(error, turn->arena), "code"));
    } else if (!final) {
        hm_json_add_str(&text, "status", HM_STR("pending"));
        hm_json_add_int(&text, "code", 202);
    }
    hm_json_add_text(&text, "data", error.ptr ? error : data);
    hm_send(turn, HM_EVENT_REPLY, parent->jid, &text);
}

void hm_answer_parent(hm_turn *turn, bool final)
{
    if (is_awaited(&turn->txn->header))
        answer_parent(turn, final, turn->txn->progress.error, hm_txn_data_text(turn->txn));
}

static void announce(hm_run_ctx *ctx, bool final)
{
    hm_turn *turn = ctx->turn;
    hm_job_txn *txn = turn->txn;
    hm_str topic = ctx->activity->graph->publishes;

    if (topic.len && !txn->progress.leader.ptr) {
        hm_buf text = { .arena = turn->arena };

        hm_buf_puts(&text, "{\"type\":\"job\"");
        hm_json_add_str(&text, "topic", topic);
        hm_json_add_text(&text, "job", hm_txn_state_text(txn));
        hm_emit(turn, (hm_effect){ HM_EFFECT_PUBLISH, .name = topic, .text = hm_json_end(&text) });
    }
    hm_answer_parent(turn, final);
}

/* The retention is `seconds`, or else the `expire` of the start or the spec, or the setting. */
static void begin_retention(hm_run_ctx *ctx, double seconds)
{
    hm_turn *turn = ctx->turn;
    const hm_job_header *header = &turn->txn->header;
    const char *key = header->workflow ? "the workflow's expire" : "the graph's expire";
    hm_run_ctx scope;
    hm_error err;

    if (isnan(seconds) && header->has_expire) {
        hm_expire_after(turn, header->expire_ms);
        return;
    }
    if (isnan(seconds) &&
        !hm_eval_seconds(&seconds, &scope, hm_job_spec_of(&scope, ctx).expire, key, &err) &&
        !turn->txn->progress.error.ptr && !turn->txn->progress.returned)
        hm_record_failure(ctx, hm_job_error(turn, HM_FAILED, hm_str_of(err.message), HM_NO_STR));
    if (isnan(seconds))
        hm_retain_by_setting(turn);
    else
        hm_expire_after(turn, hm_duration_from_seconds(seconds));
}

static void end(hm_run_ctx *ctx, double expire)
{
    hm_clear_job_deadline(ctx->turn);
    hm_clear_closing_time(ctx->turn);
    hm_list_unknown_outcomes(ctx->turn);
    begin_retention(ctx, expire);
    if (ctx->turn->txn->progress.follows_origin && ctx->turn->txn->progress.orphaned)
        hm_expire_after(ctx->turn, HM_ORPHAN_GRACE_MS); /* it has run again since then */
    if (!ctx->turn->txn->progress.ended_before && !ctx->turn->txn->progress.returned)
        announce(ctx, true);
    hm_emit(ctx->turn, (hm_effect){ HM_EFFECT_END, .text = hm_txn_result_text(ctx->turn->txn) });
}

static void end_interrupted(hm_run_ctx *ctx, const hm_ending *ending)
{
    ctx->turn->txn->progress.status -= HM_STATUS_INTERRUPTION + ending->from_within;
    if (ending->descend)
        hm_interrupt_dependents(ctx->turn);
    end(ctx, ending->expire);
}

bool hm_eval_announce_flags(hm_announce_flags *out, hm_run_ctx *ctx, hm_error *err)
{
    hm_value emit, persist;

    if (!hm_eval_value(&emit, ctx, ctx->activity->emit, "emit", err) ||
        !hm_eval_value(&persist, ctx, ctx->activity->persist, "persist", err))
        return false;
    *out = (hm_announce_flags){ hm_is_true(emit), hm_is_true(persist) };
    return true;
}

static void finish_or_compensate(hm_run_ctx *ctx)
{
    hm_turn *turn = ctx->turn;
    hm_str cancelled = turn->txn->progress.cancelled;

    if (hm_compensate_next(turn))
        return;
    if (cancelled.ptr && !turn->txn->progress.oversized) {
        hm_ending ending = hm_ending_read(turn->arena, hm_json_read(cancelled, turn->arena));

        end_interrupted(ctx, &ending);
    } else {
        end(ctx, NAN);
    }
}

void hm_after_step(hm_run_ctx *ctx, hm_announce_flags flags)
{
    if (ctx->turn->txn->progress.status == 0) {
        finish_or_compensate(ctx);
    } else if (flags.persist) {
        begin_retention(ctx, NAN);
        announce(ctx, true);
    } else if (flags.emit) {
        announce(ctx, false);
    }
}

void hm_end_early(hm_run_ctx *ctx, const hm_ending *ending)
{
    hm_withdraw_all(ctx->turn);
    ctx->turn->txn->progress.cancelled = HM_NO_STR; /* an interrupt also stops compensation */
    hm_record_ending(ctx, ending);
    end_interrupted(ctx, ending);
}

/* The job is being deleted while it runs: send an error to its waiters and its parent. */
static void notify_waiters_of_deletion(hm_turn *turn, const char *fate)
{
    hm_str message = hm_format(turn->arena, "job \"%S\" %s before it ended", turn->txn->jid, fate);
    hm_buf text = hm_begin_job_event(turn);

    hm_json_add_str(&text, "gone", message);
    hm_emit(turn, (hm_effect){ HM_EFFECT_END, .text = hm_json_end(&text) });
    if (is_awaited(&turn->txn->header) && !turn->txn->progress.returned)
        answer_parent(turn, true, hm_job_error(turn, HM_INTERRUPTED, message, HM_NO_STR),
                      HM_NO_STR);
}

static void delete_job(hm_turn *turn, const char *fate)
{
    hm_job_txn *txn = turn->txn;

    /* Withdrawing needs the job's version, and a stuck job may be stuck because that is missing. */
    if (txn->progress.status > 0 && (!txn->progress.stuck.ptr || txn->header.workflow ||
                                     hm_map_get(turn->env->versions, txn->header.hash)))
        hm_withdraw_all(turn);
    hm_clear_job_deadline(turn);
    hm_clear_closing_time(turn);
    if (txn->progress.status > 0 || txn->progress.status == HM_STATUS_PENDING)
        notify_waiters_of_deletion(turn, fate);
    txn->exists = false;
}

void hm_on_expire(hm_turn *turn, const hm_event *event)
{
    (void)event;
    if (!hm_has_expired(turn))
        return;
    delete_job(turn, "expired");
    hm_orphan_dependents(turn);
}

void hm_delete_job(hm_turn *turn, const char *fate)
{
    if (turn->txn->progress.expires_ms)
        hm_change_job_timer(turn, HM_EVENT_EXPIRE, 0);
    delete_job(turn, fate);

    /* A job that only gives up its id stays in history, and so do its dependents. */
    if (turn->scrubs || !turn->env->settings->history || !hm_is_replaceable(turn))
        hm_orphan_dependents(turn);
}

static void erase_escalations(hm_turn *turn)
{
    hm_buf text = hm_begin_job_event(turn);

    if (turn->env->settings->escalations && hm_may_have_escalations(turn->txn))
        hm_emit(turn,
                (hm_effect){ HM_EFFECT_ESCALATE, HM_EVENT_ERASE_ROWS, .text = hm_json_end(&text) });
}

void hm_on_scrub(hm_turn *turn, const hm_event *event)
{
    hm_str state = hm_as_str(hm_get(event->body, "state"));
    int64_t listed_ms = hm_as_int(hm_get(event->body, "created"), INT64_MAX);
    hm_error refusal;

    if (state.ptr && (!hm_str_is(state, hm_job_state_name(hm_txn_state(turn->txn))) ||
                      hm_txn_origin_ms(turn->txn) > listed_ms)) {
        hm_fail(&refusal, HM_CONFLICT, "the job is no longer %.*s", HM_STR_ARG(state));
        hm_answer(turn, event, &refusal);
        return;
    }
    turn->scrubs = true;
    hm_delete_job(turn, "was scrubbed");
    erase_escalations(turn);
    hm_answer(turn, event, NULL);
}

/* A start's `if_exists` gives `until`, and `running` if a running job is to be replaced too. */
void hm_on_replace(hm_turn *turn, const hm_event *event)
{
    int64_t until_ms = hm_as_int(hm_get(event->body, "until"), 0);
    bool replaceable = hm_is_replaceable(turn) ||
                       (turn->now_ms < until_ms && (turn->txn->progress.status <= 0 ||
                                                    hm_is_true(hm_get(event->body, "running"))));
    hm_str topic = hm_as_str(hm_get(event->body, "topic"));
    hm_error refusal;

    replaceable &= !topic.ptr || hm_str_eq(topic, turn->txn->header.topic);
    if (replaceable)
        hm_delete_job(turn, "was replaced");
    hm_fail(&refusal, HM_CONFLICT, "job \"%.*s\" already exists", HM_STR_ARG(turn->txn->jid));
    hm_answer(turn, event, replaceable ? NULL : &refusal);
}
