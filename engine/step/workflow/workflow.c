/* The job type of workflows: handles the replies of functions and of their steps. */
#include "engine/step/workflow/workflow.h"
#include "engine/job/failure.h"
#include "engine/model/backoff.h"
#include "engine/step/core/idempotency.h"
#include "engine/step/run/attempt.h"
#include "engine/step/run/dependents.h"
#include "engine/step/run/early_result.h"
#include "engine/step/run/finish.h"
#include "engine/step/run/wait.h"

enum {
    STUCK_FIRST_MS = 1000, /* between replays of a function that has diverged */
    STUCK_LONGEST_MS = 60000,
    CANCEL_ATTEMPTS = 3,
    CANCEL_RETRY_MS = 200,
};

/* Replies to steps */

static void wake_if_awaited(hm_function_ctx *function, int64_t index)
{
    hm_array awaited = hm_items(hm_json_read(function->state.awaits, function->ctx.turn->arena));
    bool due = function->state.awaits.ptr && function->state.awaits_any;

    HM_EACH (each, awaited)
        due |= hm_as_int(*each, 0) == index;
    if (due)
        hm_run_function(function);
}

/* Settles the step, and runs its function if that is open and waits for the step. */
static void take_for_step(hm_run_ctx *ctx, const hm_response *response)
{
    hm_turn *turn = ctx->turn;
    hm_function_ctx function;
    hm_step_ctx step = { *ctx, hm_step_state_of(ctx->entry, turn->arena), .function = &function };

    if (!hm_find_function(&function, turn, ctx->entry->serial / HM_FUNCTION_SPAN))
        return;
    hm_journal_reply(ctx, response);
    hm_answer_step(&step, response);
    if (function.ctx.entry->open)
        wake_if_awaited(&function, ctx->entry->serial % HM_FUNCTION_SPAN);
    hm_save_function(&function);
    hm_workflow_touch(turn);
}

/* Withdraws the function's sleeps and conditions, and with `all` its other open steps too. */
static void end_waits(hm_function_ctx *function, bool all)
{
    hm_numbers open = hm_open_steps(function);
    hm_step_ctx step;

    HM_EACH (index, open) {
        if (!hm_find_step(&step, function, *index))
            continue;
        if (all && function->state.cancelled && hm_sends_children(&step.ctx) &&
            !hm_is_command_step(&step) && !step.state.shielded && !step.ctx.entry->cancelled)
            hm_cancel_child(&step.ctx);
        if (all || step.ctx.activity->type == HM_HOOK)
            hm_abandon_step(&step);
        else if (step.ctx.entry->withdrawn)
            hm_withdraw_and_await_outcome(&step.ctx, HM_OUTCOME_GRACE_MS);
    }
}

/* The end of a function */

/* Step 0 of function 0 is kept, because it is the job's trigger. */
static void drop_history(const hm_function_ctx *function)
{
    for (int64_t index = !function->number; index <= function->state.count; index++)
        hm_delete_step(function->ctx.turn, function->number, index);
    hm_delete_step(function->ctx.turn, function->number, HM_FUNCTION_INDEX);
}

static void close_function(hm_function_ctx *function)
{
    hm_turn *turn = function->ctx.turn;
    hm_record *record = function->ctx.entry;

    end_waits(function, true);
    hm_return_unseen_signals(function, hm_get(function->reply, "continue").type != HM_UNDEFINED);
    record->open = false;
    record->elapsed_ms = turn->now_ms - record->entered_ms;
    hm_journal_reply(&function->ctx, &(hm_response){ 0 });
    turn->txn->progress.status--;
    hm_save_function(function);
}

/* Closes the hooks of a job that has failed, in such a way that `retry` can resume them. */
static void abandon_hooks(hm_turn *turn)
{
    hm_numbers open = hm_open_functions(turn);
    hm_function_ctx hook;

    HM_EACH (number, open) {
        if (!hm_find_function(&hook, turn, *number))
            continue;
        hm_withdraw(&hook.ctx);
        hook.state.abandoned = true;
        close_function(&hook);
    }
}

/* Whether the function is ending without having handled the job's cancel. */
static bool ignores_cancel(const hm_function_ctx *function)
{
    if (!function->state.cancelled || !function->ctx.turn->txn->progress.cancel_request.ptr)
        return false;
    if (function->reply.type != HM_OBJECT) /* its worker has failed */
        return !function->state.cleaning;
    return function->state.untold || hm_is_true(hm_get(function->reply, "unhandled"));
}

/* Whether the error is the cancel itself, or that of a step which the cancel withdrew. */
static bool is_cancellation(hm_value error)
{
    return hm_as_int(hm_get(error, "code"), 0) == HM_WITHDRAWN ||
           hm_str_has(hm_as_str(hm_get(error, "message")), HM_CANCEL_MESSAGE) ||
           hm_str_starts(hm_as_str(hm_get(error, "type")), HM_STR("Cancelled"));
}

/* For a function that ignores the cancel: the error that kept it from cleaning up, or undefined. */
static hm_value failure_before_cleanup(const hm_function_ctx *function, hm_str error)
{
    hm_value failure = hm_json_read(error, function->ctx.turn->arena);
    bool never_ran = !function->state.count && function->reply.type != HM_OBJECT;

    return never_ran || function->state.cleaning || is_cancellation(failure) ? hm_undefined()
                                                                             : failure;
}

/* A reply with no value leaves no response, so that JavaScript can tell undefined from null. */
static void store_response(const hm_function_ctx *function, hm_str value)
{
    if (hm_get(function->reply, "value").type != HM_UNDEFINED)
        hm_txn_set_datum(function->ctx.turn->txn, HM_STR("response"), value);
}

/* Gives the result of a job whose hooks outlive it. Returns false if the job ends now. */
static bool leave_hooks_running(hm_function_ctx *function, hm_str value)
{
    hm_job_txn *txn = function->ctx.turn->txn;
    bool open = txn->header.hooks == HM_HOOKS_OPEN && !txn->progress.cancel_request.ptr;

    if (txn->header.hooks != HM_HOOKS_OUTLIVE && txn->header.hooks != HM_HOOKS_OPEN)
        return false;
    store_response(function, value);
    hm_txn_set_datum(txn, HM_STR("done"), HM_STR("true"));
    if (!open && !txn->progress.status)
        return false;
    hm_give_result_early(&function->ctx, open);
    return true;
}

static void end_job(hm_function_ctx *function, hm_str value, hm_str error)
{
    hm_turn *turn = function->ctx.turn;

    if (ignores_cancel(function)) {
        if (!error.ptr)
            store_response(function, value);
        hm_end_as_cancelled(&function->ctx, failure_before_cleanup(function, error));
        return;
    }
    if (!error.ptr && leave_hooks_running(function, value))
        return;
    if (turn->txn->progress.status && error.ptr)
        abandon_hooks(turn);
    else if (turn->txn->progress.status)
        hm_withdraw_all(turn); /* any hooks that still run */
    turn->txn->progress.failures = error.ptr != NULL;
    if (error.ptr)
        hm_record_failure(&function->ctx, error);
    else
        store_response(function, value);
    turn->txn->progress.status = 0;
    hm_turn_touch(turn);
    hm_after_step(&function->ctx, (hm_announce_flags){ 0 });
}

/* Settles the exec_hook step that started this hook. One with a signalId takes only a failure. */
static void answer_caller(hm_function_ctx *hook, hm_str value, hm_str error)
{
    hm_turn *turn = hook->ctx.turn;
    int64_t serial = hook->state.caller;
    hm_response response = { .status = error.ptr ? HM_FAILURE : HM_SUCCESS,
                             .data = hm_json_read(error.ptr ? error : value, turn->arena) };
    hm_record *record = hm_turn_record(
        turn, hm_step_field(turn->arena, serial / HM_FUNCTION_SPAN, serial % HM_FUNCTION_SPAN));
    hm_run_ctx ctx;

    response.code = (int)hm_as_int(hm_get(response.data, "code"), HM_FATAL);
    if (!hm_find_run_of_entry(&ctx, turn, record) || !record->open ||
        (record->rule.ptr && !error.ptr))
        return;
    hm_withdraw_wait(&ctx);
    take_for_step(&ctx, &response);
}

/* No step waits for this hook, so its failure becomes a dead letter. */
static void report_hook(const hm_function_ctx *hook, hm_str error)
{
    hm_turn *turn = hook->ctx.turn;
    hm_str why = hm_format(turn->arena, "a hook of job \"%S\", on %S, failed: %S", turn->txn->jid,
                           hook->ctx.entry->topic, error);

    hm_emit(turn, (hm_effect){ HM_EFFECT_DEAD_LETTER, .text = why });
}

static bool answer_is_awaited(const hm_function_ctx *hook)
{
    hm_turn *turn = hook->ctx.turn;
    const hm_record *step = hm_turn_record(turn, hm_step_field(turn->arena, 0, hook->state.caller));

    return step && step->open && !step->rule.ptr;
}

static void end_function(hm_function_ctx *function, hm_str value, hm_str error)
{
    hm_job_progress *progress = &function->ctx.turn->txn->progress;

    if (error.ptr && hm_get(function->reply, "resume").type == HM_OBJECT)
        function->state.resume =
            hm_json_text(function->ctx.turn->arena, hm_get(function->reply, "resume"));
    close_function(function);
    function->ctx.entry->error = error;
    if (function->state.caller && !answer_is_awaited(function))
        function->ctx.entry->output = (hm_payload){ .text = value }; /* for `retry` */
    if (function->number == progress->main)
        end_job(function, value, error);
    else if (function->state.caller)
        answer_caller(function, value, error);
    else if (error.ptr && (!ignores_cancel(function) ||
                           failure_before_cleanup(function, error).type == HM_OBJECT))
        report_hook(function, error);
    hm_end_if_hooks_are_done(&function->ctx);
    if (function->number < progress->main)
        drop_history(function); /* the workflow has continued as new since it began */
}

static void continue_as_new(hm_function_ctx *function, hm_value input, bool cancel_delivered)
{
    hm_turn *turn = function->ctx.turn;
    hm_job_progress *progress = &turn->txn->progress;
    hm_function_state state = { .caller = function->state.caller,
                                .started_by = function->state.started_by };
    hm_function_ctx hook;

    if (function->state.cancelled && !cancel_delivered) {
        state.cancelled = 1;
        state.cancelled_ms = function->state.cancelled_ms;
    }
    close_function(function);
    drop_history(function);
    if (function->number == progress->main) {
        while (++progress->main <= progress->functions)
            if (hm_find_function(&hook, turn, progress->main) && !hook.ctx.entry->open)
                drop_history(&hook);
        hm_disown_dependents(turn);
    }
    hm_start_function(
        turn, function->ctx.entry->topic, input, state,
        hm_path_id_after(turn->arena, function->ctx.entry->path_id, HM_STR("$continue")));
}

/* Replies of functions */

static void fail(hm_function_ctx *function, int code, hm_value error, bool final)
{
    hm_turn *turn = function->ctx.turn;
    hm_backoff policy = hm_workflow_policy(turn, HM_NO_STR);
    int64_t delay = hm_backoff_delay(&policy, ++function->state.failures, code, turn->env->random);

    delay = hm_error_retry_delay(error, delay);
    if (!hm_error_is_retryable(error)) {
        final = true;
        code = code == HM_RETRY ? HM_FATAL : code;
    }

    /* A worker that fails gets a few quick attempts, so that the function can still clean up. */
    if (ignores_cancel(function)) {
        final |= !function->state.untold &&
                 (function->reply.type == HM_OBJECT || function->state.failures > CANCEL_ATTEMPTS);
        delay = CANCEL_RETRY_MS;
    }
    final = final || hm_is_final_code(&policy, code);
    if (final || delay < 0) {
        end_function(function, HM_NO_STR,
                     hm_error_with_code(turn->arena, final ? code : HM_EXHAUSTED, error));
        return;
    }
    hm_note_failed_attempt(&function->ctx, HM_RETRY, error);
    hm_run_function_later(function, delay);
    hm_save_function(function);
}

/* The engine cannot know when the code is fixed, so it replays again, at growing intervals. */
static void diverge(hm_function_ctx *function, hm_str why)
{
    hm_turn *turn = function->ctx.turn;

    if (function->state.cancelled && !function->state.untold && !function->state.cleaning &&
        turn->txn->progress.cancel_request.ptr) {
        function->reply = hm_undefined(); /* this code cannot clean up */
        end_function(function, HM_NO_STR, hm_error_json(turn->arena, HM_FATAL, why));
        return;
    }
    if (!function->state.diverged_ms)
        function->state.diverged_ms = turn->now_ms;

    int64_t pause = (turn->now_ms - function->state.diverged_ms) / 10;
    turn->txn->progress.stuck = why;
    hm_run_function_later(function, HM_MIN(HM_MAX(pause, STUCK_FIRST_MS), STUCK_LONGEST_MS));
    hm_save_function(function);
}

static void suspend(hm_function_ctx *function, hm_value awaits)
{
    hm_array awaited = hm_items(awaits);
    bool any = hm_is_true(hm_get(function->reply, "any"));
    bool due = function->state.untold ||
               (any ? function->state.seen > function->state.told : !awaited.count);
    hm_step_ctx step;

    HM_EACH (each, awaited) {
        if (hm_find_step(&step, function, hm_as_int(*each, 0)) && step.ctx.entry->open)
            hm_refile_wait(&step);
        else
            due = true;
    }
    function->state.awaits_any = any;
    if (due) {
        hm_run_function(function);
    } else {
        function->state.awaits = hm_json_text(function->ctx.turn->arena, awaits);
        hm_expect_continuation(function);
    }
    hm_save_function(function);
}

static bool make_steps(hm_function_ctx *function, hm_array requested)
{
    if (requested.count > HM_MOST_NEW_STEPS)
        return false;
    HM_EACH (each, requested)
        if ((function->state.count >= HM_MOST_STEPS && !hm_as_int(hm_get(*each, "step"), 0)) ||
            !hm_start_step(function, *each, requested.count == 1))
            return false;
    return true;
}

static void take_function_reply(hm_function_ctx *function, hm_value report)
{
    hm_turn *turn = function->ctx.turn;
    hm_value error = hm_get(report, "error"), awaits = hm_get(report, "awaits");
    hm_array steps = hm_items(hm_get(report, "steps"));

    if (function->state.diverged_ms)
        turn->txn->progress.stuck = HM_NO_STR;
    function->state.diverged_ms = 0;
    hm_update_unseen_signals(function, hm_get(report, "unseen"));
    if (steps.count) {
        function->state.failures = 0;
        function->ctx.entry->last_error = HM_NO_STR;
    }
    if (!make_steps(function, steps)) {
        fail(function, HM_FATAL, hm_text("its worker asked for steps that cannot be made"), true);
    } else if (awaits.type == HM_ARRAY) {
        if (hm_is_true(hm_get(report, "returned")))
            end_waits(function, false);
        suspend(function, awaits);
    } else if (error.type == HM_OBJECT) {
        fail(function, (int)hm_as_int(hm_get(error, "code"), HM_RETRY), error,
             hm_is_true(hm_get(report, "final")));
    } else if (hm_get(report, "continue").type != HM_UNDEFINED) {
        continue_as_new(function, hm_get(report, "continue"), hm_is_true(hm_get(report, "heeded")));
    } else {
        end_function(function, hm_json_text(turn->arena, hm_get(report, "value")), HM_NO_STR);
    }
}

static void take_for_function(hm_run_ctx *ctx, const hm_response *response)
{
    hm_record *record = ctx->entry;
    hm_function_ctx function = { *ctx, hm_function_state_of(record, ctx->turn->arena),
                                 .number = record->serial / HM_FUNCTION_SPAN };
    hm_str diverged = hm_as_str(hm_get(response->data, "diverged"));

    record->attempt++; /* so that a duplicate of this reply is ignored */
    record->losses = 0;
    record->input = HM_NO_STR;
    if (response->status != HM_FAILURE)
        function.reply = response->data;
    hm_workflow_touch(ctx->turn);
    if (response->status == HM_FAILURE)
        fail(&function, response->code, response->data, response->code == HM_TOO_BIG);
    else if (diverged.ptr)
        diverge(&function, diverged);
    else
        take_function_reply(&function, response->data);
}

/* Returns false, having changed nothing, unless the response has a continuation that applies. */
static bool take_with_continuation(hm_run_ctx *ctx, const hm_response *response)
{
    hm_turn *turn = ctx->turn;
    hm_function_ctx function;

    if (response->continuation.type != HM_OBJECT ||
        !hm_find_function(&function, turn, ctx->entry->serial / HM_FUNCTION_SPAN))
        return false;

    hm_step_ctx step = { *ctx, hm_step_state_of(ctx->entry, turn->arena), .function = &function };
    if (!hm_can_continue(&step, response))
        return false;
    hm_journal_reply(ctx, response);
    hm_settle_for_continuation(&step, response);
    hm_save_function(&function);
    take_for_function(
        &function.ctx,
        &(hm_response){ .status = HM_SUCCESS, .data = hm_get(response->continuation, "data") });
    return true;
}

static void take_response(hm_run_ctx *ctx, hm_response response)
{
    if (response.status == HM_PENDING && !response.signalled)
        return; /* only a final reply settles a step */
    if (response.status == HM_PENDING)
        hm_withdraw_wait(ctx); /* a condition takes one signal, whatever its status */
    if (hm_is_function(ctx->entry))
        take_for_function(ctx, &response);
    else if (!take_with_continuation(ctx, &response))
        take_for_step(ctx, &response);
}

/* The wait for the permit counted as one branch. Any others are hooks that started meanwhile. */
static void admit(hm_run_ctx *trigger)
{
    hm_job_progress *progress = &trigger->turn->txn->progress;
    int64_t others = progress->status - 1;

    hm_workflow_begin(trigger, &(hm_event){ 0 });
    progress->status += others;
}

/* A function may await an activity after cancelling it. */
static bool needs_outcome(const hm_run_ctx *ctx)
{
    return !hm_is_function(ctx->entry);
}

/* The job ends at once. If it has given its result, only a dead letter can report the failure. */
static void fail_oversized(hm_run_ctx *trigger, const hm_ending *ending)
{
    hm_turn *turn = trigger->turn;

    if (turn->txn->progress.returned)
        hm_emit(turn,
                (hm_effect){ HM_EFFECT_DEAD_LETTER,
                             .text = hm_format(turn->arena, "a hook of job \"%S\" was ended: %S",
                                               turn->txn->jid, ending->reason) });
    hm_withdraw_all(turn);
    hm_record_ending(trigger, ending);
    turn->txn->progress.status = 0;
    hm_after_step(trigger, (hm_announce_flags){ 0 });
}

const hm_job_type hm_workflow_type = {
    .begin = hm_workflow_begin,
    .admit = admit,
    .take_response = take_response,
    .retry_delay = hm_workflow_retry_delay,
    .needs_outcome = needs_outcome,
    .fail_oversized = fail_oversized,
    .cancel = hm_workflow_cancel,
    .before_withdrawal = hm_return_all_unseen_signals,
    .rewind = hm_workflow_rewind,
    .reopen = hm_workflow_reopen,
    .retry_now = hm_workflow_retry_now,
    .timeout_code = HM_TIMEOUT,
};
