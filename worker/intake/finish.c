/* Finishes tasks and formats their replies. store_replies.c writes them to Redis. */
#include "common/base/clock.h"
#include "engine/queue/reply_writer.h"
#include "worker/intake/state.h"

#include <stdlib.h>

static void finish_running(hm_intake *in, claimed_task *task)
{
    intake_topic *topic = &in->topics.items[task->delivery.topic];

    if (task->suspect)
        in->suspect_state = SUSPECT_FINISHED;
    hm_task_list_remove(&in->running, task);

    /* The throttle's pause starts when a slot becomes free. */
    if (topic->throttle_ms && in->busy == in->slots)
        topic->paused_at_ms = hm_monotonic_ms();
    in->busy--;
    task->finished = true;
    hm_intake_end_progress(task);
    if (task->delivery.withdrawn && !task->reply.ptr)
        free(task);
    else
        hm_task_list_push(&in->finished, task);
}

size_t hm_intake_payload_limit(const hm_intake *intake)
{
    return intake->store.settings.limits.payload;
}

void hm_intake_too_big(const hm_intake *intake, size_t size, bool whole, hm_error *why)
{
    hm_reply_too_big(&intake->store.settings.limits, size, whole, why);
}

void hm_intake_reply(hm_intake *intake, hm_delivery *delivery, hm_worker_reply reply)
{
    claimed_task *task = (claimed_task *)delivery;
    const hm_limits *limits = &intake->store.settings.limits;
    hm_replied_task replied = { &task->delivery.address,
                                task->gid,
                                task->guid,
                                task->began_ms,
                                task->delivery.withdrawn,
                                intake->transport->replies_are_lines ? task->id : HM_NO_STR };
    hm_error why;

    hm_arena_reset(&intake->parsing);
    while (!hm_reply_write(&intake->text, &reply, &replied, limits, &intake->parsing, &why))
        reply = hm_reply_failure(&why);
    if (replied.withdrawn)
        task->id = HM_NO_ENTRY;
    if (!replied.withdrawn || task->compensable) {
        task->reply = hm_arena_copy(&intake->reply_memory, hm_buf_str(&intake->text));
        hm_counts_add(&intake->topics.items[task->delivery.topic].counts, reply.code,
                      &intake->memory);
    }
    finish_running(intake, task);
}

void hm_intake_fail(hm_intake *intake, hm_delivery *delivery, const hm_error *why)
{
    hm_intake_reply(intake, delivery, hm_reply_failure(why));
}

void hm_intake_give_back(hm_intake *intake, hm_delivery *delivery, hm_blame blame)
{
    static const hm_error why = { HM_INTERRUPTED,
                                  "the task was withdrawn, and was stopped before it replied" };
    claimed_task *task = (claimed_task *)delivery;

    task->blame = blame;
    if (delivery->withdrawn)
        hm_intake_fail(intake, delivery, &why);
    else
        finish_running(intake, task);
}

void hm_intake_put_back(hm_intake *intake, hm_delivery *delivery)
{
    if (delivery->withdrawn)
        hm_intake_reply(intake, delivery, hm_reply_unstarted());
    else
        hm_intake_give_back(intake, delivery, HM_BLAME_NEVER);
}

void hm_intake_skip(hm_intake *in, claimed_task *task)
{
    task->suspect = false; /* it never ran, so suspect_state must not change */
    hm_task_list_push(&in->running, task);
    hm_intake_put_back(in, &task->delivery);
}
