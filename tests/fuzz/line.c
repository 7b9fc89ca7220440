/* A line from a command worker, as far as the reply that an intake would store for it. */
#include "tests/fuzz/fuzz.h"
#include "worker/command/protocol.h"
#include "worker/intake/state.h"

/* The intake is never asked to send, so it never connects. */
static hm_intake *open_intake(void)
{
    static const char *topic = "work";
    static const hm_intake_setup setup = { .url = "unix:///nonexistent/redis.sock",
                                           .space = "hmsh",
                                           .app = "fuzz",
                                           .topics = { &topic, 1, 1 },
                                           .concurrency = 1,
                                           .guid = "fuzzer" };
    hm_intake *intake = NULL;
    hm_error err = { 0 };
    bool opened = hm_intake_open(&intake, &setup, &err);

    require(opened, "the intake opens", hm_str_of(err.message));
    return intake;
}

static held *start_task(hm_intake *intake, hm_arena *arena)
{
    held *task = HM_NEW(arena, held);

    task->delivery.address =
        (hm_address){ .jid = HM_STR("job"), .dad = HM_STR(",0,0"), .aid = HM_STR("work") };
    task->gid = task->guid = HM_STR("G.1.0");
    hm_held_push(&intake->running, task);
    intake->busy++;
    return task;
}

void fuzz_line(hm_str input, hm_arena *arena)
{
    hm_value reply;
    hm_event event;
    hm_error err;

    if (!hm_json_parse(&reply, input, arena, &err))
        return;

    hm_runner runner = { .program = "worker", .intake = open_intake() };
    held *task = start_task(runner.intake, arena);

    hm_lines_finish_task(&runner, &task->delivery, reply);
    require(hm_held_pop(&runner.intake->finished) == task, "a reply finishes its task", input);
    require(hm_event_parse(&event, HM_STR("reply:fuzz"), task->reply, arena, &err) &&
                hm_str_is(event.address.jid, "job") && event.address.serial == 1,
            "the engine can read the stored reply", task->reply);
    hm_arena_free(&runner.scratch);
    hm_intake_close(runner.intake);
}
