/*
 * Undoing what succeeded, when a job fails or is cancelled.
 *
 * Each success with `compensate` pushes a debt: the field ^N, which has the run's name, and then
 * the errand that undoes it. Once no branch is left they are popped one at a time, and each becomes
 * a run of its own, so it has its own tries and idempotency key.
 */
#include "engine/step/flow.h"
#include "engine/step/life.h"
#include "engine/step/try.h"

/* The job's error is written on every step. Those after these are only in the job's history. */
enum { MOST_LISTED = 100, LONGEST_MESSAGE = 1000 };

static hm_str debt_name(hm_turn *turn, int64_t index)
{
    return hm_join(turn->arena, "^%I", index);
}

void hm_note_debt(hm_visit *visit, hm_value output)
{
    const hm_compensation *compensate = &visit->activity->compensate;
    hm_turn *turn = visit->turn;
    hm_buf data = { .arena = turn->arena }, debt = { .arena = turn->arena };

    if (!compensate->topic.ptr || visit->entry->kind == HM_RUN_UNDO)
        return;
    hm_keep_input(visit); /* the key may have come with an upgrade */
    hm_buf_putc(&data, '{');
    hm_json_add_text(&data, "input", visit->entry->input);
    hm_json_add_value(&data, "output", output);
    hm_buf_putc(&data, '}');
    hm_buf_add(&debt, visit->entry->name);
    hm_buf_putc(&debt, '\n');
    hm_errand_print(&debt, &(hm_errand){ compensate->topic, hm_buf_str(&data),
                                         .timeout_ms = compensate->timeout_ms });
    hm_draft_set(turn->draft, debt_name(turn, turn->draft->life.debts++), hm_buf_str(&debt));
}

bool hm_compensate_next(hm_turn *turn)
{
    hm_life *life = &turn->draft->life;
    hm_visit visit;

    if (!life->debts || !(life->error.ptr || life->cancelled.ptr))
        return false;

    hm_str debt = hm_draft_get(turn->draft, debt_name(turn, --life->debts));
    hm_record *done = debt.ptr ? hm_turn_record(turn, hm_str_cut(&debt, '\n')) : NULL;
    if (!hm_visit_entry(&visit, turn, done))
        return hm_turn_lacks_something(turn);

    hm_errand errand = hm_errand_read(turn->arena, debt);
    visit = hm_add_helper(&visit, HM_RUN_UNDO, ++life->runs);
    life->compensating = true;
    life->status = 1;
    hm_clear_job_deadline(turn);
    hm_run_errand(&visit, &errand);
    return true;
}

/* Adds the failure to the `uncompensated` of the job's error. */
static void record_failure(hm_visit *visit)
{
    hm_arena *arena = visit->turn->arena;
    hm_life *life = &visit->turn->draft->life;
    hm_value cause = hm_json_read(visit->record->error, arena), item = hm_object_new(arena);
    hm_str message = hm_as_str(hm_get(cause, "message"));

    if (!life->error.ptr) /* it was cancelled with `throw: false` */
        hm_record_failure(visit, visit->record->error);

    hm_value error = hm_json_read(life->error, arena), list = hm_get(error, "uncompensated");
    if (list.type != HM_ARRAY)
        list = hm_array_new(arena);
    if (list.array->count >= MOST_LISTED)
        return;
    message.len = HM_MIN(message.len, LONGEST_MESSAGE);
    hm_set(arena, item, "activity", hm_string(visit->activity->id));
    hm_set(arena, item, "topic", hm_string(visit->entry->topic));
    hm_set(arena, item, "code", hm_get(cause, "code"));
    hm_set(arena, item, "message", hm_string(message));
    hm_array_push(arena, list, item);
    hm_set(arena, error, "uncompensated", list);
    life->error = hm_json_text(arena, error);
}

void hm_end_compensation(hm_visit *visit, hm_response response)
{
    hm_close_with(visit, response);
    if (response.status == HM_FAILURE)
        record_failure(visit);
    visit->turn->draft->life.status = 0;
    hm_after_step(visit, (hm_notice){ 0 });
}
