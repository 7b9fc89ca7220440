/*
 * The benchmarks' worker. It serves the workflows below that it is given by name. On any other
 * topic, by default bench.step, it turns {n, pad} into {n: n + 1, pad}.
 */
#include "common/json/json.h"

#include <hotmesh.h>

#include <signal.h>
#include <stdio.h>

static hm_worker *worker;

static void step(hm_task *task, void *context)
{
    hm_arena *arena = context;

    hm_arena_reset(arena);

    hm_value data = hm_object_copy(arena, hm_json_read(hm_str_of(task->data), arena));
    hm_set(arena, data, "n", hm_number((double)hm_as_int(hm_get(data, "n"), 0) + 1));
    hm_task_reply(task, hm_json_text(arena, data).ptr, NULL);
}

static bool chain(const char **result, hm_flow *flow, const char *input, int steps, hm_error *err)
{
    *result = input;
    while (steps--)
        if (!hm_flow_await(result, hm_flow_activity(flow, "bench.step", *result, NULL), err))
            return false;
    return true;
}

static bool three(const char **result, hm_flow *flow, const char *input, hm_error *err)
{
    return chain(result, flow, input, 3, err);
}

static bool counted(const char **result, hm_flow *flow, const char *input, hm_error *err)
{
    return chain(result, flow, input, (int)hm_json_number(input, "steps"), err);
}

static void serve(const char *topic, hm_arena *arena)
{
    if (strcmp(topic, "function3.run") == 0)
        hm_worker_workflow(worker, topic, three);
    else if (strcmp(topic, "counted") == 0)
        hm_worker_workflow(worker, topic, counted);
    else
        hm_worker_handle(worker, topic, step, arena);
}

static void stop(int number)
{
    (void)number;
    hm_worker_stop(worker); /* NOLINT(bugprone-signal-handler,cert-sig30-c): it is signal-safe */
}

int main(int argc, char **argv)
{
    hm_arena arena = { 0 };
    hm_error err = { .message = "usage: worker CONFIG APP [TOPIC...]" };
    bool ok = argc >= 3 && hm_worker_open(&worker,
                                          HM_OPTIONS(hm_worker_options, .config = argv[1],
                                                     .app = argv[2], .concurrency = 256),
                                          &err);

    if (ok) {
        signal(SIGTERM, stop);
        for (int i = 3; i < HM_MAX(argc, 4); i++)
            serve(i < argc ? argv[i] : "bench.step", &arena);
        ok = hm_worker_run(worker, &err);
        signal(SIGTERM, SIG_IGN);
        hm_worker_close(worker);
    }
    if (!ok)
        fprintf(stderr, "worker: %s\n", err.message);
    hm_arena_free(&arena);
    return !ok;
}
