#include "worker/workflow/native_runs.h"

#include "common/base/coroutine.h"
#include "worker/workflow/static_memory.h"

enum { STACK_BYTES = 64 * 1024 }; /* an estimate of what a waiting function has touched */

/* It lives in its replay's arena. */
typedef struct hm_native_run {
    hm_flow_ops ops; /* first, so that the pointers can be cast */
    const hm_flow_ops *replay_ops;
    hm_native_runs *runs;
    hm_replay *replay;
    hm_flow_fn *function;
    hm_coroutine *coroutine;
    hm_static_memory statics;
    uint64_t statics_hash; /* when it last started, paused or continued */
    bool changed_statics;
    hm_str reply; /* set once the function has returned */
} native_run;

/* Inside the function */

static native_run *run_of(const hm_flow *flow)
{
    return (native_run *)flow->ops;
}

/* Pauses if the latest call has suspended the run. Returns whether to repeat that call. */
static bool wait_for_task(native_run *run, hm_replay_state before)
{
    if (before != HM_REPLAY_RUNNING || run->replay->state != HM_REPLAY_SUSPENDED)
        return false;
    hm_coroutine_pause(run->coroutine);
    return run->replay->state == HM_REPLAY_RUNNING;
}

static hm_step *request_step(hm_flow *flow, const hm_raw_step_request *request)
{
    native_run *run = run_of(flow);
    hm_replay_state before = run->replay->state;
    hm_step *step;

    do
        step = run->replay_ops->request(flow, request);
    while (wait_for_task(run, before));
    return step;
}

/* A call that is repeated and succeeds must leave the function's error and output as they were. */
static bool await(const char **out, hm_step *step, hm_error *err)
{
    native_run *run = run_of(step->flow);
    hm_replay_state before = run->replay->state;
    hm_error failure;

    do {
        if (run->replay_ops->await(out, step, &failure))
            return true;
    } while (wait_for_task(run, before));
    *err = failure;
    return false;
}

static bool any(size_t *first, hm_step **steps, size_t count, hm_error *err)
{
    native_run *run = run_of(steps[0]->flow);
    hm_replay_state before = run->replay->state;
    hm_error failure;

    do {
        if (run->replay_ops->any(first, steps, count, &failure))
            return true;
    } while (wait_for_task(run, before));
    *err = failure;
    return false;
}

static void run_coroutine(void *context)
{
    native_run *run = context;

    run->reply = hm_replay_run(run->replay, run->function);
}

/* Outside it */

static void end_run(native_run *run)
{
    hm_coroutine_free(run->coroutine);
    hm_history_cache_end(run->replay);
}

/* The replay is still suspended, so the function returns without another pause. */
static void release(void *owner)
{
    native_run *run = owner;

    if (run->runs->exclusive == run)
        run->runs->exclusive = NULL;
    hm_native_runs_release_exclusive(run->runs);
    hm_coroutine_resume(run->coroutine);
    end_run(run);
}

/* Returns NULL if the function has to run on the worker's own stack. */
static native_run *begin_run(hm_native_runs *runs, hm_replay *replay, hm_flow_fn *function)
{
    if (!hm_history_cache_is_long(replay))
        return NULL;

    native_run *run = HM_NEW(replay->flow.arena, native_run);
    *run = (native_run){ *replay->flow.ops, replay->flow.ops, runs, replay, .function = function };
    if (!hm_static_memory_find(&run->statics, (uintptr_t)function))
        return NULL;
    run->coroutine = hm_coroutine_new(run_coroutine, run);
    if (!run->coroutine)
        return NULL;
    run->ops.request = request_step;
    run->ops.await = await;
    run->ops.any = any;
    replay->flow.ops = &run->ops;
    run->statics_hash = hm_static_memory_hash(&run->statics);
    run->changed_statics = run->statics.too_large;
    return run;
}

/* Runs the function until it waits or returns. Returns the reply. */
static hm_str advance(native_run *run, hm_arena *arena)
{
    hm_native_runs *runs = run->runs;

    if (!hm_coroutine_resume(run->coroutine)) {
        hm_str reply = hm_arena_copy(arena, run->reply);

        end_run(run);
        return reply;
    }

    hm_str reply = hm_arena_copy(arena, hm_replay_finish(run->replay, hm_undefined(), NULL));
    uint64_t hash = hm_static_memory_hash(&run->statics);

    run->changed_statics |= hash != run->statics_hash;
    run->statics_hash = hash;
    if (!hm_kept_runs_add(&runs->kept, run->replay, run, STACK_BYTES))
        release(run);
    else if (run->changed_statics)
        runs->exclusive = run;
    return reply;
}

void hm_native_runs_release_exclusive(hm_native_runs *runs)
{
    if (runs->exclusive)
        hm_kept_runs_release(&runs->kept, runs->exclusive);
}

/* Returns the kept run of the task's function, if it can continue. */
static native_run *resume_run(hm_native_runs *runs, const hm_delivery *task, size_t payload_limit,
                              hm_arena *arena)
{
    native_run *run = hm_kept_runs_take(&runs->kept, task, arena);

    if (run == runs->exclusive)
        runs->exclusive = NULL;
    hm_native_runs_release_exclusive(runs);
    if (!run || (hm_static_memory_hash(&run->statics) == run->statics_hash &&
                 hm_history_cache_resume(run->replay, task, payload_limit, arena)))
        return run;
    release(run);
    return NULL;
}

bool hm_native_runs_serve(hm_str *reply, hm_native_runs *runs, hm_flow_fn *function,
                          const hm_delivery *task, size_t payload_limit, hm_arena *arena,
                          hm_error *err)
{
    native_run *run = resume_run(runs, task, payload_limit, arena);
    hm_replay *replay;

    if (!run) {
        if (!hm_history_cache_begin(&replay, runs->cache, task, payload_limit, arena, err))
            return false;
        run = begin_run(runs, replay, function);
        if (!run) {
            *reply = hm_arena_copy(arena,
                                   hm_continuations_replay(runs->continuations, replay, function));
            hm_history_cache_end(replay);
            return true;
        }
    }
    *reply = advance(run, arena);
    return true;
}

void hm_native_runs_open(hm_native_runs *runs, const hm_intake_setup *setup)
{
    *runs = (hm_native_runs){ hm_history_cache_new(setup), hm_continuations_new(setup),
                              .kept = { HM_MOST_KEPT_RUNS, .release = release } };
}

void hm_native_runs_close(hm_native_runs *runs)
{
    hm_history_cache_free(runs->cache);
    hm_continuations_free(runs->continuations);
}
