/*
 * Our own workers are dead when their heartbeat is missing, however long a task takes. Other
 * people's have no heartbeat, so their tasks are taken back once they have been held for
 * reclaim_delay. With nothing to do, a pass is one pipelined XINFO for each queue and the roster.
 */
#include "scout/reclaim.h"

#include "common/log.h"
#include "common/roster.h"
#include "engine/queue/queue.h"

enum {
    GRACE_MS = 4000, /* workers try again twice a second */
    PAGE = 100,      /* tasks of one consumer in one pass */
    PASS_BYTES = 32 * 1024 * 1024,
};

/* A living foreign consumer is seen at each of its reads, and is made again if it was deleted. */
#define FOREIGN_LIFE_MS (10 * HM_MINUTE_MS)

typedef struct consumer {
    hm_queue queue;
    hm_str topic, name;
    int64_t pending, idle_ms;
    bool ours;
} consumer;
typedef HM_VECTOR(consumer) consumer_list;

/* A queue that has been deleted answers with an error, which has no items. */
static bool list_consumers(consumer_list *out, hm_store *store, hm_arena *arena, hm_error *err)
{
    const hm_resp *names, *infos;
    consumer_list queues = { 0 };

    if (!hm_redis_call(&names, store->redis, arena, err, "SMEMBERS %S",
                       hm_queues_key(store, arena)))
        return false;
    HM_EACH (name, *names) {
        hm_str topic = name->text, app = hm_str_cut(&topic, ':');
        hm_queue queue = { store, app, hm_queue_key(store, arena, app, topic) };

        HM_PUSH(arena, queues, (consumer){ .queue = queue, .topic = topic });
        hm_redis_queue(store->redis, "XINFO CONSUMERS %S " HM_WORKER_GROUP, queue.key);
    }
    HM_EACH (found, queues) {
        if (!hm_redis_receive_any(&infos, store->redis, arena, err))
            return false;
        HM_EACH (info, *infos) {
            found->name = hm_resp_field(info, "name")->text;
            found->pending = hm_resp_int(hm_resp_field(info, "pending"), 0);
            found->idle_ms = hm_resp_int(hm_resp_field(info, "idle"), 0);
            found->ours = hm_str_starts(found->name, HM_STR(HM_GUID_PREFIX));
            HM_PUSH(arena, *out, *found);
        }
    }
    return true;
}

/* Ours marks a suspect before it runs it. A Node worker runs its tasks one by one, in order. */
static hm_blame blame_for(const consumer *owner, const hm_resp *pending, size_t index)
{
    int64_t deliveries = hm_resp_int(hm_resp_at(&pending->items[index], 3), 0);
    bool started = owner->ours ? deliveries >= HM_STARTED_MARK : index == 0;

    return started ? HM_BLAME_ALWAYS : HM_BLAME_SUSPECT;
}

static bool take_back(bool *more, const consumer *owner, int64_t idle_ms, hm_arena *arena,
                      hm_error *err)
{
    hm_redis *redis = owner->queue.store->redis;
    hm_unfinished_list entries = { 0 };
    const hm_resp *pending, *range;
    size_t count = 0;

    hm_redis_queue(redis, "XPENDING %S " HM_WORKER_GROUP " IDLE %I - + %I %S", owner->queue.key,
                   idle_ms, (int64_t)PAGE, owner->name);
    if (!hm_redis_receive_any(&pending, redis, arena, err))
        return false;

    /* One at a time, because each may be as big as limits.payload. */
    for (size_t i = 0; i < pending->count && arena->used < PASS_BYTES; i++) {
        hm_str id = hm_resp_at(&pending->items[i], 0)->text;

        if (!hm_redis_call(&range, redis, arena, err, "XRANGE %S %S %S", owner->queue.key, id, id))
            return false;
        HM_PUSH(arena, entries,
                (hm_unfinished){ id, hm_entry_message(hm_resp_at(range, 0)),
                                 blame_for(owner, pending, i) });
    }
    if (!hm_queue_give_back(&count, &owner->queue, owner->name, &entries, arena, err))
        return false;
    if (count)
        hm_log(HM_WARN, "took back %zu task%s of topic \"%.*s\" from worker %.*s, which %s", count,
               count == 1 ? "" : "s", HM_STR_ARG(owner->topic), HM_STR_ARG(owner->name),
               owner->ours ? "has no heartbeat" : "did not reply within reclaim_delay");
    *more = *more || pending->count == PAGE || entries.count < pending->count;
    return true;
}

static bool is_among(const hm_strs *live, hm_str guid)
{
    HM_EACH (member, *live)
        if (hm_str_eq(*member, guid))
            return true;
    return false;
}

bool hm_reclaim(bool *more, hm_store *store, const hm_config *config, int64_t connected_ms,
                hm_arena *arena, hm_error *err)
{
    consumer_list consumers = { 0 };
    hm_strs live = { 0 };

    *more = false;
    if (connected_ms < GRACE_MS)
        return true;

    /* In this order: a worker beats before it reads, so a new one cannot be taken for dead. */
    if (!list_consumers(&consumers, store, arena, err) ||
        (consumers.count && !hm_roster_read(&live, store, HM_WORKER_ROLE, arena, err)))
        return false;

    HM_EACH (owner, consumers) {
        int64_t delay_ms = owner->ours ? 0 : config->reclaim_delay_ms;
        bool gone = owner->ours || owner->idle_ms > FOREIGN_LIFE_MS;

        if (owner->ours && is_among(&live, owner->name))
            continue;
        if (owner->pending && !take_back(more, owner, delay_ms, arena, err))
            return false;
        if (gone && !hm_queue_forget(&owner->queue, owner->name, arena, err))
            return false;
    }
    return true;
}
