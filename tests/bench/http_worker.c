/* worker.c's work on bench.step, over HTTP. It needs $HOTMESH_URL and $HOTMESH_TOKEN. */
#include "worker/intake/http.h"

#include <stdio.h>

static void step(hm_intake *intake, hm_delivery *task, hm_arena *arena)
{
    hm_arena_reset(arena);

    hm_value data = hm_object_copy(arena, hm_json_read(task->data, arena));
    hm_set(arena, data, "n", hm_number((double)hm_as_int(hm_get(data, "n"), 0) + 1));
    hm_intake_reply(intake, task, (hm_worker_reply){ HM_REPLY_SUCCESS, .data = data });
}

static void print_notice(hm_level level, const char *message, void *context)
{
    (void)level, (void)context;
    fprintf(stderr, "http_worker: %s\n", message);
}

int main(int argc, char **argv)
{
    hm_http_transport http = hm_http_transport_to((hm_credential_options){ 0 });
    hm_error err = { .message = "usage: http_worker APP" };
    const char *topic = "bench.step";
    struct pollfd fds[HM_INTAKE_FDS];
    hm_intake *intake = NULL;
    hm_arena arena = { 0 };
    hm_intake_setup setup = { &http.transport,    .app = argv[argc - 1], .topics = { &topic, 1, 1 },
                              .concurrency = 256, .guid = "bench",       .notice = print_notice };

    for (bool ok = argc == 2 && hm_intake_open(&intake, &setup, &err);
         ok && hm_intake_send(intake, true, &err);) {
        hm_intake_wait(intake, fds, HM_COUNT(fds), INT64_MAX);
        for (hm_delivery *task; (task = hm_intake_next(intake));)
            step(intake, task, &arena);
    }
    print_notice(HM_WARN, err.message, NULL);
    hm_intake_close(intake);
    hm_arena_free(&arena);
    return 1;
}
