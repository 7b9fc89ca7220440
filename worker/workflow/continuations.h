/*
 * continuations.h - lets a C worker send a function's next reply with its activity's result.
 *
 * When a function waits for one new activity that this worker also serves, the worker keeps the
 * history for a moment. If the activity's task arrives in time and succeeds, the function is
 * replayed at once with the result. engine/step/workflow/continuation.c decides whether that reply
 * counts, so nothing depends on what is kept here.
 *
 * Ownership: the table borrows the setup.
 */
#ifndef HM_WORKER_WORKFLOW_CONTINUATIONS_H
#define HM_WORKER_WORKFLOW_CONTINUATIONS_H

#include "worker/intake/intake.h"
#include "worker/workflow/replay.h"

typedef struct hm_continuations hm_continuations;
typedef struct hm_continuation hm_continuation;

hm_continuations *hm_continuations_new(const hm_intake_setup *setup);
void hm_continuations_free(hm_continuations *table);

/* Runs the function and returns its reply, which makes an offer if the run can be continued. */
hm_str hm_continuations_replay(hm_continuations *table, hm_replay *replay, hm_flow_fn *function);

/* Call it before an activity's handler. Returns the function that waits for the task, or NULL. */
hm_continuation *hm_continuations_take(hm_continuations *table, const hm_delivery *task);

/*
 * Call it after the handler, with what hm_continuations_take returned, which it frees. Sets the
 * reply's `continuation` if the activity has succeeded.
 */
void hm_continuations_finish(hm_continuations *table, hm_continuation *taken,
                             hm_worker_reply *reply, hm_arena *arena);

#endif
