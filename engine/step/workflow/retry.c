/*
 * The `retry` command for a workflow.
 *
 * The steps that failed the function, and those that were withdrawn when it failed, are reset to
 * the kind HM_KIND_RETRIED. The next replay requests them again, with the input that the code now
 * gives, and they keep their idempotency keys. Steps that the function made after it saw the error
 * are removed, and so are those from `--from` on. Steps in their places get new keys.
 */
#include "engine/job/failure.h"
#include "engine/job/step_inputs.h"
#include "engine/step/core/idempotency.h"
#include "engine/step/workflow/move.h"
#include "engine/step/workflow/workflow.h"

bool hm_workflow_retry_now(hm_turn *turn)
{
    hm_numbers open = hm_open_functions(turn);
    hm_function_ctx function;
    bool found = false;

    HM_EACH (number, open) {
        if (!hm_find_function(&function, turn, *number) || !function.ctx.entry->due_ms)
            continue;
        hm_run_function_now(&function);
        hm_save_function(&function);
        found = true;
    }
    return found;
}

static hm_str name_of(const hm_step_ctx *step)
{
    return hm_history_step_of(step->ctx.entry, &step->state).name;
}

/* `from` is a step's number or name. Only the steps up to `last` can be meant. */
static bool find_from(int64_t *out, hm_function_ctx *function, hm_str from, int64_t last,
                      hm_error *err)
{
    hm_str jid = function->ctx.turn->txn->jid;
    hm_step_ctx step;

    if (hm_str_to_int(out, from))
        return (*out >= 1 && *out <= last) ||
               hm_fail(err, HM_NOT_FOUND,
                       "job \"%.*s\" has no step %lld; it failed after step %lld", HM_STR_ARG(jid),
                       (long long)*out, (long long)last);
    *out = 0;
    for (int64_t index = 1; index <= last; index++) {
        if (!hm_find_step(&step, function, index) || !hm_str_eq(name_of(&step), from))
            continue;
        if (*out)
            return hm_fail(
                err, HM_INVALID,
                "steps %lld and %lld of job \"%.*s\" are both named \"%.*s\"; give a number",
                (long long)*out, (long long)index, HM_STR_ARG(jid), HM_STR_ARG(from));
        *out = index;
    }
    return *out ||
           hm_fail(err, HM_NOT_FOUND, "job \"%.*s\" has no step \"%.*s\" before its failure",
                   HM_STR_ARG(jid), HM_STR_ARG(from));
}

/* Lists the steps from 1 to `last` in at most `room` bytes, as in: 1 "charge", 2 sleep. */
static hm_str list_steps(hm_function_ctx *function, int64_t last, size_t room)
{
    enum { MOST_LISTED = 40, ENDING_BYTES = 40 };
    hm_arena *arena = function->ctx.turn->arena;
    hm_buf list = { .arena = arena };
    hm_step_ctx step;
    int64_t index = 1;

    for (; index <= HM_MIN(last, MOST_LISTED); index++) {
        if (!hm_find_step(&step, function, index))
            continue;

        hm_str name = name_of(&step);
        hm_str item = name.len ? hm_format(arena, "%I \"%S\"", index, name)
                               : hm_format(arena, "%I %s", index,
                                           hm_step_kind_name((hm_step_kind)step.state.kind));
        if (list.len + item.len + ENDING_BYTES > room)
            break;
        hm_buf_printf(&list, "%s%.*s", list.len ? ", " : "", HM_STR_ARG(item));
    }
    if (index <= last)
        hm_buf_printf(&list, "%s%lld to %lld (see export)", list.len ? ", " : "", (long long)index,
                      (long long)last);
    return hm_buf_str(&list);
}

/* Work after the error may have undone earlier steps, which a plain retry would not repeat. */
static bool check_no_cleanup(hm_function_ctx *function, int64_t after, hm_error *err)
{
    enum { NAME_BYTES = 100 };
    hm_turn *turn = function->ctx.turn;
    hm_step_ctx step;

    for (int64_t index = after + 1; index <= function->state.count; index++) {
        if (!hm_find_step(&step, function, index) ||
            !hm_step_kind_starts_work((hm_step_kind)step.state.kind))
            continue;

        hm_str why = hm_format(turn->arena,
                               "job \"%S\" ran %s \"%S\" after its error, which may have undone "
                               "earlier steps; use --from STEP: steps before STEP are NOT "
                               "repeated, and --from 1 starts over; choose from ",
                               hm_cut_text(turn->arena, turn->txn->jid, NAME_BYTES),
                               hm_step_kind_name((hm_step_kind)step.state.kind),
                               hm_cut_text(turn->arena, name_of(&step), NAME_BYTES));
        hm_str steps = list_steps(function, after, sizeof err->message - why.len);
        return hm_fail(err, HM_CONFLICT, "%s%.*s", why.ptr, HM_STR_ARG(steps));
    }
    return true;
}

static void remove_steps_after(hm_function_ctx *function, int64_t kept)
{
    hm_function_state *state = &function->state;
    hm_step_ctx step;

    for (; state->count > kept; state->count--) {
        if (!hm_find_step(&step, function, state->count))
            continue;
        hm_unsettle_step(&step);
        hm_count_in_digest(&step, -1);
        state->first_attempt = HM_MAX(state->first_attempt, step.ctx.entry->attempt + 1);
        hm_delete_step(function->ctx.turn, function->number, state->count);
    }
}

static void reset_step(hm_step_ctx *step)
{
    hm_unsettle_step(step);
    hm_count_in_digest(step, -1);
    hm_drop_step_input(step->ctx.turn->txn, step->ctx.entry->serial);
    step->state.kind = HM_KIND_RETRIED;
    hm_save_step_state(step->ctx.entry, &step->state, step->ctx.turn->arena);
    hm_count_in_digest(step, 1);
}

/* `failed` lists the steps to reset. A function that gave no list failed at its last step. */
static void reset_steps(hm_function_ctx *function, hm_value failed)
{
    hm_step_ctx step;

    HM_EACH_ITEM (index, failed)
        if (hm_find_step(&step, function, hm_as_int(*index, 0)) && step.ctx.entry->error.ptr)
            reset_step(&step);
    for (int64_t index = 1; index <= function->state.count; index++) {
        bool last = failed.type != HM_ARRAY && index == function->state.count;

        if (hm_find_step(&step, function, index) &&
            (step.state.abandoned || (last && step.ctx.entry->error.ptr)))
            reset_step(&step);
    }
}

static bool rewind_function(hm_function_ctx *function, hm_str from, hm_error *err)
{
    hm_turn *turn = function->ctx.turn;
    int64_t first = 0;
    hm_value resume = hm_json_read(function->state.resume, turn->arena);
    int64_t count = function->state.count, after = hm_as_int(hm_get(resume, "after"), count);

    after = HM_MIN(HM_MAX(after, 0), count);
    if (from.ptr ? !find_from(&first, function, from, after, err)
                 : !check_no_cleanup(function, after, err))
        return false;
    remove_steps_after(function, from.ptr ? first - 1 : after);
    reset_steps(function, from.ptr && resume.type == HM_UNDEFINED ? hm_array_new(turn->arena)
                                                                  : hm_get(resume, "steps"));
    if (function->state.count < count) {
        turn->txn->progress.rewinds++;
        if (!function->ctx.entry->path_id.ptr) /* release 0.1.0 made its keys from positions */
            function->ctx.entry->path_id = HM_STR(HM_TRIGGER_PATH_ID);
    }
    hm_save_function(function);
    return true;
}

bool hm_workflow_rewind(hm_turn *turn, hm_str from, hm_error *err)
{
    hm_job_progress *progress = &turn->txn->progress;
    hm_function_ctx function;

    if (!hm_find_function(&function, turn, progress->main) || !function.ctx.entry->error.ptr)
        return hm_fail(err, HM_CONFLICT, "job \"%.*s\" has no failed step to retry",
                       HM_STR_ARG(turn->txn->jid));
    if (!rewind_function(&function, from, err))
        return false;
    progress->failures = 1;
    hm_reopen_on_current_build(turn);
    return true;
}

static void reopen_function(hm_function_ctx *function)
{
    hm_record *record = function->ctx.entry;

    if (function->state.abandoned)
        reset_steps(function, hm_array_new(function->ctx.turn->arena));
    record->open = true;
    record->error = record->last_error = function->state.resume = HM_NO_STR;
    record->attempt++;
    function->state.failures = 0;
    function->state.abandoned = false;
    function->ctx.turn->txn->progress.status++;
    hm_run_function(function);
    hm_save_function(function);
}

static void discard_hook(hm_function_ctx *hook)
{
    hook->state.abandoned = false;
    hm_save_function(hook);
}

bool hm_resume_hook(hm_step_ctx *step)
{
    hm_turn *turn = step->ctx.turn;
    hm_function_ctx hook;
    hm_error ignored;

    for (int64_t number = turn->txn->progress.functions; number > step->function->number;
         number--) {
        if (!hm_find_function(&hook, turn, number) || hook.state.caller != step->ctx.entry->serial)
            continue;
        step->value = hook.ctx.entry->output.text;
        if (hook.ctx.entry->open || step->value.ptr)
            return true;
        if (hook.state.cancelled && !turn->txn->progress.cancel_request.ptr) {
            discard_hook(&hook); /* it was cancelled with its step */
            return false;
        }
        if (!hook.state.abandoned &&
            !(hook.ctx.entry->error.ptr && rewind_function(&hook, HM_NO_STR, &ignored)))
            return false;
        reopen_function(&hook);
        return true;
    }
    return false;
}

/*
 * A hook whose exec_hook step was reset continues only when that step is requested again. One whose
 * step was removed never continues, and nor do the hooks that it started.
 */
static bool continues_at_once(hm_function_ctx *hook)
{
    hm_turn *turn = hook->ctx.turn;
    hm_function_ctx caller;
    hm_step_ctx step;

    if (hm_is_hook_discarded(hook)) {
        discard_hook(hook);
        return false;
    }
    if (!hook->state.caller ||
        !hm_find_function(&caller, turn, hook->state.caller / HM_FUNCTION_SPAN))
        return true;
    if (hm_find_step(&step, &caller, hook->state.caller % HM_FUNCTION_SPAN))
        return step.state.kind != HM_KIND_RETRIED && !step.state.abandoned;
    discard_hook(hook);
    return false;
}

void hm_workflow_reopen(hm_turn *turn)
{
    hm_job_progress *progress = &turn->txn->progress;
    hm_function_ctx function;

    progress->status = (int64_t)hm_open_functions(turn).count; /* hooks that began meanwhile */
    progress->failures = 0;
    for (int64_t number = progress->main; number <= progress->functions; number++)
        if (hm_find_function(&function, turn, number) &&
            (number == progress->main ||
             (function.state.abandoned && continues_at_once(&function))))
            reopen_function(&function);
}
