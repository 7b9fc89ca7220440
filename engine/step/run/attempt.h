/*
 * attempt.h - runs that send a task or start a child, and wait for its reply.
 *
 * Retries and timeouts are timers in the engine, so no worker ever sleeps.
 *
 * Another attempt, by the retry policy or by the `retry` command, needs the same input. The input
 * can nearly always be evaluated again from the ancestors' records, which never change. It is
 * therefore stored only when an attempt fails, or if it read something that may change.
 */
#ifndef HM_STEP_RUN_ATTEMPT_H
#define HM_STEP_RUN_ATTEMPT_H

#include "engine/job/start_request.h"
#include "engine/step/core/job_type.h"

/* What a run sends on each of its attempts. */
typedef struct hm_attempt_spec {
    hm_str topic;
    hm_str input;       /* JSON */
    int64_t timeout_ms; /* 0 for none */
    bool detached;      /* await: false */
    hm_quota_keys quota_keys;
    hm_precedence precedence;
} hm_attempt_spec;

static inline bool hm_sends_tasks(const hm_run_ctx *ctx)
{
    return ctx->entry->kind == HM_RUN_UNDO ||
           (ctx->activity->type == HM_WORKER && ctx->entry->kind != HM_RUN_LIST);
}

static inline bool hm_sends_children(const hm_run_ctx *ctx)
{
    return ctx->activity->type == HM_AWAIT &&
           (ctx->entry->kind == HM_RUN_PLAIN || ctx->entry->kind == HM_RUN_ITEM);
}

/* Whether the run is cancelled, and stays open only so that the job learns its outcome. */
static inline bool hm_is_cancelled_run(const hm_run_ctx *ctx)
{
    return ctx->entry->cancelled ||
           (ctx->turn->txn->progress.cancelled.ptr && ctx->entry->kind != HM_RUN_UNDO);
}

/* attempt.c */

bool hm_eval_attempt_spec(hm_attempt_spec *out, hm_run_ctx *ctx, hm_error *err);

/* The stored form is two lines, with no line break after the second. */
void hm_attempt_spec_print(hm_buf *buf, const hm_attempt_spec *spec);
hm_attempt_spec hm_attempt_spec_read(hm_arena *arena, hm_str text);

/* Opens the run, and begins its first attempt. */
void hm_start_attempts(hm_run_ctx *ctx, const hm_attempt_spec *spec);

/* Sends an attempt, or first waits for its permits. A lost task is not a new attempt. */
void hm_begin_attempt(hm_run_ctx *ctx, hm_str input);

/* Sends an attempt that has its permits, and starts its timeout. */
void hm_send_attempt(hm_run_ctx *ctx, hm_str input);

/* Stops the attempt's timeout. */
void hm_end_attempt(hm_run_ctx *ctx);

/* Sends the task of the current attempt, or holds it while the job is paused. */
void hm_send_task(hm_run_ctx *ctx, hm_str input);

/* Begins another attempt after that delay. The run must have its input. */
void hm_schedule_retry(hm_run_ctx *ctx, int64_t delay_ms);

/* Opens a failed run for another attempt, and restarts its retry policy. */
void hm_reopen_attempt(hm_run_ctx *ctx);

/* Evaluates the input again, with the version and the time of the run's entry. */
hm_str hm_reevaluate_input(hm_run_ctx *ctx);

/* These store the input in the run: always, or only if another step could change it. */
void hm_keep_input(hm_run_ctx *ctx);
void hm_keep_input_if_shared(hm_run_ctx *ctx);

/* Removes the run's task or its retry timer. */
void hm_withdraw_attempt(hm_run_ctx *ctx);

/* How long a worker that was told to stop has to report its outcome before the job goes on. */
enum { HM_OUTCOME_GRACE_MS = 10000 };

/* Withdraws a task. Its run stays open for at most `grace_ms`, to learn the outcome. */
void hm_withdraw_and_await_outcome(hm_run_ctx *ctx, int64_t grace_ms);

/* backoff.c: the wait before the next attempt after this error, or -1 for no retry. */
int64_t hm_retry_delay(const hm_run_ctx *ctx, int code);

/* task.c */

/* A paused job holds the attempt instead. */
void hm_emit_task(hm_run_ctx *ctx, hm_str input);

/* With `report`, a `withdrawn` event then tells the job whether a worker had taken the task. */
void hm_withdraw_task(hm_run_ctx *ctx, bool report);

/* child.c */

void hm_send_child(hm_run_ctx *ctx, hm_str input);
void hm_cancel_child(hm_run_ctx *ctx);

/* Begins the event that starts the run's child. The caller adds `data`, and sends it. */
hm_buf hm_begin_spawn(const hm_run_ctx *ctx, const hm_start_request *start, bool detached);

/* Replies to the run `parent` that its child could not be started. */
void hm_report_spawn_failure(hm_turn *turn, const hm_address *parent, const hm_error *err);

/* reply.c */

hm_handler hm_on_reply, hm_on_retry, hm_on_deadline, hm_on_withdrawn, hm_on_lost, hm_on_refused;
hm_handler hm_on_recalled;

#endif
