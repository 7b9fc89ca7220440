/*
 * replay.h - runs a workflow function once against its history. It uses no clock and no Redis.
 *
 * Ownership: a replay lives in its arena, and borrows the history.
 */
#ifndef HM_WORKER_WORKFLOW_REPLAY_H
#define HM_WORKER_WORKFLOW_REPLAY_H

#include "common/base/random.h"
#include "engine/job/workflow_history.h"
#include "worker/workflow/flow.h"

/* A history with fewer steps is replayed for each task. A longer one's run is kept. */
enum { HM_LONG_HISTORY = 32 };

typedef struct hm_function_history {
    hm_str jid, gid, workflow;
    int64_t function;
    const hm_history_step *steps; /* 0 to count */
    int64_t count;
    int64_t cancelled, cancelled_ms; /* as in hm_function_state */
} hm_function_history;

/* Fills in all but the ids and the steps, from a run's task. */
bool hm_function_history_read(hm_function_history *out, hm_value task, hm_error *err);

typedef enum hm_replay_state {
    HM_REPLAY_RUNNING,
    HM_REPLAY_SUSPENDED,
    HM_REPLAY_CONTINUED,
    HM_REPLAY_DIVERGED,
    HM_REPLAY_TOO_LONG,
} hm_replay_state;

typedef struct hm_replay {
    hm_flow flow; /* first, so that the pointers can be cast */
    hm_function_history history;

    /* The caller may set these before the run. */
    size_t payload_limit;
    void *context;

    hm_replay_state state;
    hm_str detail;         /* why it diverged, or the input to continue with */
    hm_str warning;        /* about the first step whose input has changed */
    int64_t position;      /* the index of the latest requested step */
    bool cancel_delivered; /* an await has returned the cancellation */
    int64_t now_ms;
    hm_random random;
    hm_map patches; /* patch id -> bool */
    hm_buf new_steps, awaits;
    hm_history_step last_new;                     /* of `new_steps`, without its outcome */
    int64_t new_count;                            /* of `new_steps` */
    HM_VECTOR(struct hm_local_step *) steps;      /* those that have an index */
    HM_VECTOR(struct hm_local_step *) conditions; /* those that may get an unseen signal */
    hm_map losers; /* a condition's id -> the newest such condition that lost a race */
    HM_VECTOR(int) returned_codes; /* of the errors that awaits have returned */
} hm_replay;

hm_replay *hm_replay_begin(const hm_function_history *history, hm_arena *arena);

/*
 * Continues a suspended run with a history that extends its own and has its new steps. The caller
 * then repeats the call that suspended the run.
 */
void hm_replay_resume(hm_replay *replay, const hm_function_history *history);

/* The function's input, as JSON. */
static inline const char *hm_replay_input(const hm_replay *replay)
{
    return replay->history.steps[0].outcome.ptr;
}

/* Returns the reply to the run's task (workflow_history.h). `failure` is NULL on success. */
hm_str hm_replay_finish(hm_replay *replay, hm_value result, const hm_error *failure);

/* Calls a C function, and finishes the replay with its result. */
hm_str hm_replay_run(hm_replay *replay, hm_flow_fn *function);

#endif
