#include "worker/workflow/replay_reply.h"

#include "worker/workflow/errors.h"
#include "worker/workflow/local_step.h"

static bool is_final(const hm_replay *replay, const hm_error *failure)
{
    HM_EACH (code, replay->returned_codes)
        if (*code == failure->code)
            return true; /* a retry would replay the same error */
    return failure->code >= HM_TIMEOUT && failure->code <= HM_FATAL;
}

static void add_error(hm_buf *report, hm_replay *replay, const hm_error *err, bool final)
{
    size_t room = replay->payload_limit - HM_MIN(report->len, replay->payload_limit);

    hm_json_add_text(report, "error", hm_flow_error_text(&replay->flow, err, room - room / 8));
    hm_json_add_value(report, "final", hm_boolean(final));
}

static void add_awaits(hm_buf *report, const hm_replay *replay)
{
    hm_json_add_text(report, "awaits",
                     hm_format(report->arena, "[%S]", hm_buf_str(&replay->awaits)));
}

static hm_value error_of(const local_step *step)
{
    bool failed = settled(step) && settled(step)->failed;

    return failed ? hm_json_read(settled(step)->outcome, step->step.flow->arena) : hm_undefined();
}

/* Whether the step has failed other than by being cancelled. */
static bool has_failed(const local_step *step)
{
    return hm_as_int(hm_get(error_of(step), "code"), HM_WITHDRAWN) != HM_WITHDRAWN;
}

/* A function that passes on a step's error may add to the message, or cut it short. */
static bool fails_with(const hm_error *failure, const local_step *step)
{
    enum { COMPARED_BYTES = 100 };
    hm_str message = hm_as_str(hm_get(error_of(step), "message"));

    return step->awaited && message.len &&
           memmem(failure->message, strlen(failure->message), message.ptr,
                  HM_MIN(message.len, COMPARED_BYTES));
}

/* Says where `retry` continues: at the error that the function failed with, or else at the end. */
static void add_resume(hm_buf *report, const hm_replay *replay, const hm_error *failure)
{
    hm_arena *arena = report->arena;
    hm_value resume = hm_object_new(arena), failed = hm_array_new(arena);
    const local_step *cause = NULL;

    HM_EACH (each, replay->steps)
        if (fails_with(failure, *each))
            cause = *each;

    int64_t after = cause ? cause->seen_at : HM_MAX(replay->position, replay->history.count);
    HM_EACH (each, replay->steps)
        if ((cause && *each == cause) ||
            (has_failed(*each) && (!(*each)->seen || (*each)->seen_at >= after)))
            hm_array_push(arena, failed, hm_number((double)(*each)->index));
    hm_set(arena, resume, "after", hm_number((double)after));
    hm_set(arena, resume, "steps", failed);
    hm_json_add_value(report, "resume", resume);
}

/* This runs for every reply, so it drops the conditions that need never be checked again. */
static void add_unseen(hm_buf *report, hm_replay *replay)
{
    hm_value unseen = hm_array_new(report->arena);
    size_t kept = 0;

    HM_EACH (each, replay->conditions) {
        const hm_history_step *recorded = settled(*each);

        if ((*each)->awaited || (*each)->won || (recorded && !recorded->signalled))
            continue;
        if (recorded)
            hm_array_push(report->arena, unseen, hm_number((double)(*each)->index));
        replay->conditions.items[kept++] = *each;
    }
    replay->conditions.count = kept;
    if (unseen.array->count)
        hm_json_add_value(report, "unseen", unseen);
}

/* A function ends only after its activities. It fails if one that it never awaited has failed. */
static void add_ending(hm_buf *report, hm_replay *replay, hm_value result, const hm_error *failure)
{
    const local_step *open = NULL, *ignored = NULL;
    bool unhandled =
        replay->history.cancelled &&
        (!replay->cancel_delivered || (failure && strstr(failure->message, HM_CANCEL_MESSAGE)));
    hm_error err;

    HM_EACH (each, replay->steps) {
        if ((*each)->kind == HM_KIND_ACTIVITY && !settled(*each))
            open = *each;
        else if ((*each)->kind == HM_KIND_ACTIVITY && !ignored && !(*each)->awaited &&
                 has_failed(*each))
            ignored = *each;
    }
    if (open) {
        await_later(replay, open);
        add_awaits(report, replay);
        hm_json_add_value(report, "returned",
                          hm_boolean(!failure || unhandled || is_final(replay, failure)));
        return;
    }
    if (unhandled)
        hm_json_add_value(report, "unhandled", hm_boolean(true));
    if (failure) {
        add_error(report, replay, failure, is_final(replay, failure));
        add_resume(report, replay, failure);
    } else if (ignored) {
        hm_flow_fail_unawaited(&replay->flow, &err, settled(ignored)->name,
                               settled(ignored)->outcome);
        add_error(report, replay, &err, true);
        add_resume(report, replay, &err);
    } else if (replay->state == HM_REPLAY_CONTINUED) {
        hm_json_add_text(report, "continue", replay->detail);
        hm_json_add_value(report, "heeded", hm_boolean(replay->cancel_delivered));
    } else {
        hm_json_add_value(report, "value", result.type == HM_UNDEFINED ? hm_null() : result);
    }
}

hm_str hm_replay_reply(hm_replay *replay, hm_value result, const hm_error *failure)
{
    hm_arena *arena = replay->flow.arena;
    hm_buf report = hm_json_begin(arena);
    hm_error err;

    if (replay->new_steps.len && replay->state != HM_REPLAY_DIVERGED)
        hm_json_add_text(&report, "steps",
                         hm_format(arena, "[%S]", hm_buf_str(&replay->new_steps)));
    if (replay->state != HM_REPLAY_DIVERGED)
        add_unseen(&report, replay);
    if (replay->state == HM_REPLAY_DIVERGED) {
        hm_json_add_str(&report, "diverged", replay->detail);
    } else if (replay->state == HM_REPLAY_SUSPENDED) {
        add_awaits(&report, replay);
    } else if (replay->state == HM_REPLAY_TOO_LONG) {
        hm_fail(&err, HM_FATAL,
                "the workflow has made %d steps, which is the limit; a long one must start afresh "
                "with continueAsNew",
                HM_MOST_STEPS);
        add_error(&report, replay, &err, true);
    } else {
        add_ending(&report, replay, result, replay->state ? NULL : failure);
    }
    return hm_json_end(&report);
}
