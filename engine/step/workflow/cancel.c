/*
 * Cancels a workflow's job, or one of its steps.
 *
 * A cancel withdraws the activities and cancels the children that are not shielded. Each function
 * then gets the cancel as the error of one await, and may clean up with new steps. The job ends as
 * interrupted only if its main function does not handle that error (workflow.c).
 */
#include "engine/step/run/attempt.h"
#include "engine/step/run/early_result.h"
#include "engine/step/run/finish.h"
#include "engine/step/workflow/workflow.h"

/* How long a function may await the outcome of an activity whose worker was told to stop. */
#define OUTCOME_MS (5 * HM_MINUTE_MS)

/* A function that has no steps has nothing to clean up, so a cancel waits only briefly for it. */
enum { FIRST_REPLY_MS = 2000 };

hm_str hm_cancelled_step_error(const hm_step_ctx *step)
{
    const hm_record *record = step->ctx.entry;
    hm_arena *arena = step->ctx.turn->arena;
    hm_str name = step->state.name.ptr ? step->state.name : record->topic;
    hm_str quoted = name.len ? hm_format(arena, " \"%S\"", name) : HM_STR("");

    return hm_error_json(arena, HM_WITHDRAWN,
                         hm_format(arena, "%s%S was cancelled%s",
                                   hm_step_kind_name((hm_step_kind)step->state.kind), quoted,
                                   record->may_have_run ? ", and may have done its work" : ""));
}

static void cancel_function(hm_function_ctx *function);

/* Cancels the hook that an exec_hook step waits for, and those that the hook waits for in turn. */
static void cancel_hook_of(const hm_step_ctx *caller)
{
    hm_turn *turn = caller->ctx.turn;
    hm_numbers open = hm_open_functions(turn);
    hm_function_ctx hook;
    hm_step_ctx step;

    HM_EACH (number, open) {
        if (!hm_find_function(&hook, turn, *number) || hook.state.cancelled ||
            hook.state.caller != caller->ctx.entry->serial)
            continue;
        cancel_function(&hook);

        hm_numbers steps = hm_open_steps(&hook);
        HM_EACH (index, steps)
            if (hm_find_step(&step, &hook, *index) && step.state.kind == HM_KIND_EXEC_HOOK &&
                !step.state.shielded)
                cancel_hook_of(&step);
    }
}

void hm_cancel_step(hm_step_ctx *step)
{
    hm_run_ctx *ctx = &step->ctx;
    hm_record *record = ctx->entry;

    if (!record->open || record->cancelled || step->state.kind == HM_KIND_START_CHILD ||
        hm_is_command_step(step))
        return;
    record->cancelled = record->changed = true;
    if (hm_sends_children(ctx)) {
        hm_cancel_child(ctx);
    } else if (hm_sends_tasks(ctx) && !record->due_ms) {
        /* A task that release 0.1.0 sent does not report its outcome once it is withdrawn. */
        hm_withdraw_and_await_outcome(ctx, record->path_id.ptr ? OUTCOME_MS : HM_OUTCOME_GRACE_MS);
    } else {
        hm_withdraw(ctx);
        hm_settle_step(step, HM_NO_STR, hm_cancelled_step_error(step));
        if (step->state.kind == HM_KIND_EXEC_HOOK)
            cancel_hook_of(step);
    }
}

static void cancel_function(hm_function_ctx *function)
{
    hm_turn *turn = function->ctx.turn;
    hm_record *record = function->ctx.entry;
    hm_numbers open = hm_open_steps(function);
    hm_step_ctx step;

    function->state.cancelled = function->state.seen + 1;
    function->state.cancelled_ms = turn->now_ms;
    function->state.untold = true;
    function->state.failures = 0;
    HM_EACH (index, open)
        if (hm_find_step(&step, function, *index) && !step.state.shielded &&
            step.ctx.activity->type != HM_HOOK)
            hm_cancel_step(&step);
    if (function->state.awaits.ptr)
        hm_run_function(function);
    else if (record->due_ms)
        hm_run_function_now(function);
    if (!function->state.count) {
        record->deadline_ms = hm_turn_after(turn, FIRST_REPLY_MS);
        hm_change_run_timer(&function->ctx, HM_EVENT_DEADLINE, record->deadline_ms);
    }
    hm_save_function(function);
}

/* Whether a shielded exec_hook step waits for this function, directly or through other hooks. */
static bool is_shielded(const hm_function_ctx *function)
{
    hm_function_ctx caller;
    hm_step_ctx step;

    for (int64_t serial = function->state.caller; serial; serial = caller.state.caller) {
        if (!hm_find_function(&caller, function->ctx.turn, serial / HM_FUNCTION_SPAN) ||
            !hm_find_step(&step, &caller, serial % HM_FUNCTION_SPAN) || !step.ctx.entry->open)
            return false;
        if (step.state.shielded)
            return true;
    }
    return false;
}

void hm_workflow_cancel(hm_run_ctx *trigger, const hm_ending *ending)
{
    hm_turn *turn = trigger->turn;
    hm_job_progress *progress = &turn->txn->progress;
    hm_function_ctx function;

    /* A job whose cleanup failed is still cancelled when it is retried, and may wait to begin. */
    if (progress->cancel_request.ptr && !progress->permits.awaited)
        return;

    hm_numbers open = hm_open_functions(turn);
    if ((!open.count && !progress->returned) || progress->permits.awaited) { /* it has not begun */
        hm_end_early(trigger, ending);
        return;
    }

    hm_buf request = hm_json_begin(turn->arena);
    hm_ending_add(&request, ending);
    progress->cancel_request = hm_json_end(&request);
    hm_clear_job_deadline(turn);
    HM_EACH (number, open)
        if (hm_find_function(&function, turn, *number) && !function.state.cancelled &&
            !is_shielded(&function))
            cancel_function(&function);
    hm_workflow_touch(turn);
    hm_close_for_hooks(turn);
    hm_end_if_hooks_are_done(trigger);
}

static void add_missed_cleanup(hm_ending *ending, hm_turn *turn, hm_value failure)
{
    hm_arena *arena = turn->arena;
    hm_str type = hm_as_str(hm_get(failure, "type"));

    if (!ending->reason.ptr)
        ending->reason = hm_format(arena, "job [%S] cancelled", turn->txn->jid);
    ending->reason = hm_format(arena,
                               "%S; its clean-up did not run, because its function failed before "
                               "it could handle the cancel: %S%s%S",
                               ending->reason, type.len ? type : HM_STR(""), type.len ? ": " : "",
                               hm_as_str(hm_get(failure, "message")));
    ending->stack = hm_as_str(hm_get(failure, "stack"));
    turn->decision->missed_cleanup = true;
}

void hm_end_as_cancelled(hm_run_ctx *ctx, hm_value failure)
{
    hm_arena *arena = ctx->turn->arena;
    hm_ending ending =
        hm_ending_read(arena, hm_json_read(ctx->turn->txn->progress.cancel_request, arena));

    ending.compensate = true; /* so that the default reason says "cancelled" */
    if (failure.type == HM_OBJECT)
        add_missed_cleanup(&ending, ctx->turn, failure);
    hm_end_early(ctx, &ending);
}
