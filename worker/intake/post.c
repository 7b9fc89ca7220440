/*
 * Storing finished tasks: each reply goes to its job's inbox, in the write that deletes its task.
 *
 * That write is a transaction, which costs Redis half of what a script does. But a full Redis
 * refuses a transaction, so whatever one fails to do is done again by a script, which it allows.
 */
#include "common/clock.h"
#include "worker/intake/state.h"

#include <stdlib.h>

static const unsigned char reply_lua[] = {
#include "worker/intake/reply.inc"
    '\0'
};
static const hm_script reply_script = { reply_lua, HM_SCRIPT_DRAINS };

/* Lua cannot unpack many more, and Redis waits meanwhile. */
enum { PARCEL_REPLIES = 1000, PARCEL_BYTES = 8 * 1024 * 1024 };

/* Replies of one topic that are written together. */
typedef struct parcel {
    const hm_queue *queue;
    HM_VECTOR(const held *) tasks;
    size_t bytes;
    bool refused;
} parcel;

typedef HM_VECTOR(parcel) parcels;

static bool send_unfinished(hm_intake *in, size_t topic, hm_error *err)
{
    hm_unfinished_list entries = { 0 };

    for (const held *task = in->finished.first; task; task = task->next)
        if (task->delivery.topic == topic && !task->reply.ptr)
            HM_PUSH(&in->scratch, entries, (hm_unfinished){ task->id, task->message, task->blame });
    return hm_queue_give_back(NULL, &in->topics.items[topic].queue, hm_str_of(in->member.guid),
                              &entries, &in->scratch, err);
}

static void pack(parcels *all, hm_intake *in, size_t topic)
{
    parcel *last = NULL;

    for (const held *task = in->finished.first; task; task = task->next) {
        if (task->delivery.topic != topic || !task->reply.ptr)
            continue;
        if (!last || last->tasks.count == PARCEL_REPLIES || last->bytes >= PARCEL_BYTES) {
            HM_PUSH(&in->scratch, *all, (parcel){ .queue = &in->topics.items[topic].queue });
            last = &all->items[all->count - 1];
        }
        HM_PUSH(&in->scratch, last->tasks, task);
        last->bytes += task->reply.len;
    }
}

static hm_str inbox_of(hm_intake *in, const held *task)
{
    return hm_inbox_key(&in->store, &in->scratch,
                        hm_partition_of(&in->store, task->delivery.address.jid));
}

static void queue_transaction(hm_intake *in, hm_redis *redis, const parcel *replies)
{
    hm_str label = hm_event_label(&in->scratch, HM_EVENT_REPLY, replies->queue->app);
    hm_words ack = hm_words_in(&in->scratch), delete = hm_words_in(&in->scratch);

    hm_words_add(&ack, "XACK %S " HM_WORKER_GROUP, replies->queue->key);
    hm_words_add(&delete, "XDEL %S", replies->queue->key);
    hm_redis_queue(redis, "MULTI");
    HM_EACH (task, replies->tasks) {
        hm_redis_queue(redis, "XADD %S * %S %S", inbox_of(in, *task), label, (*task)->reply);
        hm_words_str(&ack, (*task)->id);
        hm_words_str(&delete, (*task)->id);
    }
    hm_redis_queue_words(redis, &ack);
    hm_redis_queue_words(redis, &delete);
    hm_redis_queue(redis, "EXEC");
}

static bool receive_transaction(hm_intake *in, hm_redis *redis, parcel *replies, hm_error *err)
{
    enum { OTHER_COMMANDS = 4 };
    const hm_resp *reply;

    for (size_t i = 0; i < replies->tasks.count + OTHER_COMMANDS; i++) {
        if (!hm_redis_receive_any(&reply, redis, &in->scratch, err))
            return false;
        replies->refused |= reply->type == HM_RESP_ERROR;
        HM_EACH (result, *reply)
            replies->refused |= result->type == HM_RESP_ERROR;
    }
    return true;
}

static bool run_script(hm_intake *in, const parcel *replies, hm_error *err)
{
    hm_arena *arena = &in->scratch;
    hm_words keys = hm_words_in(arena), args = hm_words_in(arena);

    hm_words_str(&keys, replies->queue->key);
    hm_words_str(&args, hm_event_label(arena, HM_EVENT_REPLY, replies->queue->app));
    HM_EACH (task, replies->tasks) {
        hm_words_str(&keys, inbox_of(in, *task));
        hm_words_add(&args, "%S %S", (*task)->id, (*task)->reply);
    }
    return hm_redis_eval(NULL, in->store.redis, &reply_script, &keys, &args, arena, err);
}

static void release_finished(hm_intake *in)
{
    for (held *task; (task = hm_held_pop(&in->finished));) {
        hm_map_remove(&in->topics.items[task->delivery.topic].held, task->id);
        free(task);
    }
    hm_arena_reset(&in->outbox);
    if (in->suspicion == SUSPECT_FINISHED)
        in->suspicion = NO_SUSPECT;
}

bool hm_intake_settle(hm_intake *in, bool take, hm_error *err)
{
    hm_redis *redis = in->reading ? in->store.redis : in->reader;
    parcels all = { 0 };

    for (size_t topic = 0; topic < in->topics.count; topic++) {
        if (!send_unfinished(in, topic, err))
            return false;
        pack(&all, in, topic);
    }
    HM_EACH (replies, all)
        queue_transaction(in, redis, replies);
    if (take)
        hm_intake_queue_read(in, hm_monotonic_ms());
    if (!hm_redis_flush(in->reader, err))
        return false;
    HM_EACH (replies, all)
        if (!receive_transaction(in, redis, replies, err))
            return false;
    HM_EACH (replies, all)
        if (replies->refused && !run_script(in, replies, err))
            return false;
    release_finished(in);
    return true;
}
