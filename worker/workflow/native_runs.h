/*
 * native_runs.h - runs the workflow functions of a C worker, on the worker's thread.
 *
 * A function with a long history runs as a coroutine, so that it can be kept (kept_runs.h).
 *
 * A function may assume that no other function or handler runs before it returns, and so keep its
 * state in a static variable or hold a lock. Two rules preserve that for a kept run:
 *
 *   - A run that has changed static memory is released before any other function or handler runs.
 *   - A run is not continued if static memory has changed while it waited.
 */
#ifndef HM_WORKER_WORKFLOW_NATIVE_RUNS_H
#define HM_WORKER_WORKFLOW_NATIVE_RUNS_H

#include "worker/workflow/continuations.h"
#include "worker/workflow/kept_runs.h"

typedef struct hm_native_runs {
    hm_history_cache *cache;
    hm_continuations *continuations;
    hm_kept_runs kept;
    struct hm_native_run *exclusive; /* the kept run that has changed static memory, if any */
} hm_native_runs;

/* Borrows the setup. Release the kept runs before the worker's thread ends. */
void hm_native_runs_open(hm_native_runs *runs, const hm_intake_setup *setup);
void hm_native_runs_close(hm_native_runs *runs);

/* Runs or continues the function, and gives the task's reply. Fails if there is no history. */
bool hm_native_runs_serve(hm_str *reply, hm_native_runs *runs, hm_flow_fn *function,
                          const hm_delivery *task, size_t payload_limit, hm_arena *arena,
                          hm_error *err);

/* Call it before a handler runs. */
void hm_native_runs_release_exclusive(hm_native_runs *runs);

#endif
