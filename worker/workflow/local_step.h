/*
 * local_step.h - a step that a replayed function has requested. It is internal to replay.c and
 * replay_reply.c.
 */
#ifndef HM_WORKER_WORKFLOW_LOCAL_STEP_H
#define HM_WORKER_WORKFLOW_LOCAL_STEP_H

#include "worker/workflow/replay.h"

typedef struct hm_local_step {
    hm_step step;
    hm_step_kind kind;
    int64_t index;
    bool awaited;    /* an await has returned its outcome */
    bool seen;       /* an await or an `any` has picked it */
    bool won;        /* an `any` has picked it among several; `all` does not count */
    int64_t seen_at; /* the replay's position at that time */
    bool shielded;
    hm_str name; /* of a condition */
    bool lost;   /* it is in the replay's `losers` */
    struct hm_local_step *next_loser;
    int64_t moved_order; /* the `order` of a signal that has been moved to a newer condition */
} local_step;

/* The step's record, or NULL unless it is settled. */
static inline const hm_history_step *settled(const local_step *step)
{
    const hm_function_history *history = &((const hm_replay *)step->step.flow)->history;

    if (!step->index || step->index > history->count)
        return NULL;
    return history->steps[step->index].order > step->moved_order ? &history->steps[step->index]
                                                                 : NULL;
}

/* Adds the step to those that the reply says the function awaits. */
static inline void await_later(hm_replay *replay, const local_step *step)
{
    if (replay->awaits.len)
        hm_buf_putc(&replay->awaits, ',');
    hm_buf_int(&replay->awaits, step->index);
}

#endif
