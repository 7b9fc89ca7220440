#include "engine/step/run/attempt.h"
#include "engine/job/codec.h"
#include "engine/step/core/event_buffer.h"
#include "engine/step/core/scope.h"
#include "engine/step/run/limit.h"
#include "engine/step/run/outcome.h"
#include "engine/step/run/precedence.h"
#include "engine/step/run/timeouts.h"

static const hm_codec spec_codec[] = {
    HM_CODED("q", hm_attempt_spec, topic),
    HM_CODED("T", hm_attempt_spec, timeout_ms),
    HM_CODED("Y", hm_attempt_spec, detached),
    HM_CODED("U", hm_attempt_spec, quota_keys.concurrency),
    HM_CODED("V", hm_attempt_spec, quota_keys.rate),
    HM_CODED_PRECEDENCE(hm_attempt_spec),
    { 0 },
};

void hm_attempt_spec_print(hm_buf *buf, const hm_attempt_spec *spec)
{
    hm_encode(buf, spec_codec, spec);
    hm_buf_putc(buf, '\n');
    hm_buf_add(buf, spec->input);
}

hm_attempt_spec hm_attempt_spec_read(hm_arena *arena, hm_str text)
{
    hm_attempt_spec spec = { 0 };

    hm_decode(&spec, spec_codec, hm_str_cut(&text, '\n'), arena);
    spec.input = hm_str_cut(&text, '\n');
    return spec;
}

static bool eval_input(hm_str *out, hm_run_ctx *ctx, hm_error *err)
{
    return hm_eval_json(out, ctx, ctx->activity->input, "input.maps", err);
}

bool hm_eval_attempt_spec(hm_attempt_spec *out, hm_run_ctx *ctx, hm_error *err)
{
    const hm_activity *activity = ctx->activity;
    hm_value awaits = hm_undefined();

    if (!hm_eval_topic(&out->topic, ctx, err) || !eval_input(&out->input, ctx, err) ||
        !hm_eval_timeout(&out->timeout_ms, ctx, activity->timeout, err) ||
        !hm_eval_quota_keys(&out->quota_keys, ctx, &activity->quota, err) ||
        !hm_eval_precedence(&out->precedence, ctx, &activity->precedence, err) ||
        (activity->await && !hm_eval_value(&awaits, ctx, activity->await, "await", err)))
        return false;
    out->detached = hm_is_false(awaits);
    return true;
}

void hm_begin_attempt(hm_run_ctx *ctx, hm_str input)
{
    if (hm_attempt_wait_for_permit(ctx, input))
        hm_time_permit_wait(ctx);
    else
        hm_send_attempt(ctx, input);
}

void hm_send_attempt(hm_run_ctx *ctx, hm_str input)
{
    hm_time_attempt(ctx);
    if (hm_sends_tasks(ctx))
        hm_send_task(ctx, input);
    else
        hm_send_child(ctx, input);
}

void hm_end_attempt(hm_run_ctx *ctx)
{
    if (ctx->entry->deadline_ms)
        hm_change_run_timer(ctx, HM_EVENT_DEADLINE, 0);
    ctx->entry->deadline_ms = 0;
    ctx->entry->clock = (hm_run_clock){ .run_ends_ms = ctx->entry->clock.run_ends_ms };
    ctx->entry->withdrawn = ctx->entry->redelivering = false;
    ctx->entry->due_ms = 0; /* a worker that only seemed dead can end a held attempt */
}

/* Keeps back the attempt of a paused job, until the job is resumed (pause.h). */
static void hold_attempt(hm_run_ctx *ctx, hm_str input)
{
    hm_record *entry = ctx->entry;
    hm_address address = hm_run_address(ctx);
    bool redelivering = entry->redelivering;

    hm_end_attempt(ctx);
    hm_release_attempt_permits(ctx);
    entry->redelivering = redelivering;
    entry->input = input;
    entry->due_ms = ctx->turn->now_ms;
    entry->changed = true;
    hm_buffer_event(ctx->turn, HM_STR(HM_EVENT_RETRY), hm_event_text(ctx->turn->arena, &address));
}

void hm_send_task(hm_run_ctx *ctx, hm_str input)
{
    if (ctx->turn->txn->progress.paused_ms)
        hold_attempt(ctx, input);
    else
        hm_emit_task(ctx, input);
}

void hm_start_attempts(hm_run_ctx *ctx, const hm_attempt_spec *spec)
{
    hm_record *entry = ctx->entry;

    entry->open = true;
    entry->topic = spec->topic;
    entry->timeout_ms = spec->timeout_ms;
    if (entry->kind != HM_RUN_UNDO)
        entry->timeouts = ctx->activity->timeouts;
    hm_start_run_timeout(ctx);
    entry->detached = spec->detached;
    entry->quota_keys = spec->quota_keys;
    entry->precedence = spec->precedence;
    if (entry->kind != HM_RUN_PLAIN || ctx->activity->compensate.topic.ptr)
        entry->input = spec->input;
    if (hm_sends_tasks(ctx) && !hm_str_eq(spec->topic, ctx->activity->literal_topic))
        hm_emit(ctx->turn, (hm_effect){ HM_EFFECT_OPEN_QUEUE, .name = entry->topic });
    hm_begin_attempt(ctx, spec->input);
    if (entry->kind != HM_RUN_PLAIN)
        hm_journal_entry(ctx);
}

hm_str hm_reevaluate_input(hm_run_ctx *ctx)
{
    hm_turn *turn = ctx->turn;
    hm_record *entry = ctx->entry;
    const hm_model *model = hm_turn_version(turn, entry->version);
    hm_run_ctx then = { .turn = turn, .model = model, .entry = entry, .record = entry };
    int64_t now_ms = turn->now_ms;
    hm_str input;
    hm_error ignored;

    then.activity = model ? hm_map_get(&model->activities_by_symbol, entry->symbol) : NULL;
    turn->now_ms = entry->entered_ms;
    if (!then.activity || !eval_input(&input, &then, &ignored))
        input = HM_NO_STR;
    turn->now_ms = now_ms;
    return input;
}

void hm_keep_input(hm_run_ctx *ctx)
{
    if (!ctx->entry->input.ptr && (hm_sends_tasks(ctx) || hm_sends_children(ctx)))
        ctx->entry->input = hm_reevaluate_input(ctx);
}

/* A pending reply starts branches, which may change the data that the input was read from. */
void hm_keep_input_if_shared(hm_run_ctx *ctx)
{
    if (ctx->entry->input.ptr || ctx->entry->replies)
        return;
    ctx->turn->read_shared = false;

    hm_str input = hm_reevaluate_input(ctx);
    if (ctx->turn->read_shared)
        ctx->entry->input = input;
}

void hm_schedule_retry(hm_run_ctx *ctx, int64_t delay_ms)
{
    ctx->entry->attempt++;
    ctx->entry->losses = 0;
    hm_set_run_timer(ctx, HM_EVENT_RETRY, hm_delay_within_timeout(ctx, delay_ms));
    hm_turn_touch(ctx->turn);
}

void hm_withdraw_and_await_outcome(hm_run_ctx *ctx, int64_t grace_ms)
{
    hm_record *entry = ctx->entry;
    int64_t grace_ends = hm_turn_after(ctx->turn, grace_ms);

    hm_note_task_taken(ctx, 0); /* a withdrawn task cannot be inspected */
    if (!entry->withdrawn)
        hm_withdraw_task(ctx, true);
    entry->withdrawn = entry->changed = true;
    if (!entry->deadline_ms || entry->deadline_ms > grace_ends) {
        entry->deadline_ms = grace_ends;
        hm_change_run_timer(ctx, HM_EVENT_DEADLINE, grace_ends);
    }
}

void hm_withdraw_attempt(hm_run_ctx *ctx)
{
    if (ctx->entry->due_ms) {
        hm_cancel_run_timer(ctx, HM_EVENT_RETRY);
    } else if (ctx->entry->kind != HM_RUN_LIST) {
        bool sent = !ctx->entry->permits.awaited;

        if (sent)
            hm_mark_outcome_unknown(ctx);
        if (hm_sends_tasks(ctx) && !ctx->entry->withdrawn)
            hm_withdraw_task(ctx, sent && hm_is_compensable(ctx));
        hm_end_attempt(ctx);
    }
}

/* The attempt starts from a timer, because one turn can send only a limited number of tasks. */
void hm_reopen_attempt(hm_run_ctx *ctx)
{
    ctx->entry->open = true;
    hm_start_run_timeout(ctx);
    hm_schedule_retry(ctx, 0);
    ctx->entry->first_attempt = ctx->entry->attempt;
}
