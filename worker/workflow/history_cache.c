#include "worker/workflow/history_cache.h"

#include "common/base/clock.h"
#include "worker/intake/transport.h"

#include <stdlib.h>

enum {
    KEPT_BYTES = 32 * 1024 * 1024, /* the whole cache is emptied above this size */
    KEPT_MS = 30000, /* and at this interval, because a job may have ended on another worker */
    HISTORY_OVERHEAD = 4096,
    FIRST_FETCH = 8, /* steps to read, besides twice as many as are known to be missing */
};

typedef struct history {
    hm_arena *arena;
    hm_str key;
    HM_VECTOR(hm_history_step) steps; /* an unknown step has the kind HM_STEP_KINDS */
    HM_VECTOR(int64_t) open;          /* the steps that were not settled when last looked at */
    int64_t digest;
    int64_t known, settled; /* numbers of steps; `settled` leaves out step 0 */
    bool rewritten;         /* a known step has changed, other than by being settled */
    bool warned;
    hm_arena replay_memory; /* of a long replay, until it ends */
    hm_arena own;           /* `arena` points here if the history may be cached */
} history;

struct hm_history_cache {
    const hm_intake_setup *setup;
    hm_store store;
    const hm_delivery *task; /* the one whose history is being completed */
    hm_map kept;             /* histories that no replay is using, by key */
    size_t kept_bytes;
    int64_t kept_until_ms;
};

typedef struct cache_use {
    hm_history_cache *cache;
    history *history;
} cache_use;

static size_t memory_used(const history *h)
{
    return h->own.used + HISTORY_OVERHEAD;
}

static void discard(history *h)
{
    if (h->arena != &h->own)
        return;
    hm_arena_free(&h->own);
    free(h);
}

static void discard_all(hm_history_cache *cache)
{
    history *h;

    for (size_t cursor = 0; (h = hm_map_next(&cache->kept, &cursor));)
        discard(h);
    hm_map_free(&cache->kept);
    cache->kept_bytes = 0;
}

hm_history_cache *hm_history_cache_new(const hm_intake_setup *setup)
{
    hm_history_cache *cache = hm_calloc(1, sizeof *cache);

    cache->setup = setup;
    return cache;
}

void hm_history_cache_free(hm_history_cache *cache)
{
    if (!cache)
        return;
    discard_all(cache);
    hm_store_close(&cache->store);
    free(cache);
}

static history *take_history(hm_history_cache *cache, const hm_function_history *run,
                             hm_arena *arena)
{
    hm_str key = hm_format(arena, "%S %I %S", run->gid, run->function, run->jid);
    history *h = hm_map_remove(&cache->kept, key);

    if (h) {
        cache->kept_bytes -= memory_used(h);
        return h;
    }

    /* Start caching at the longest history that fits in a task, so the next needs no fetch. */
    bool keeps = run->count + 1 >= HM_TAIL_STEPS;
    h = keeps ? hm_calloc(1, sizeof *h) : HM_NEW(arena, history);
    h->arena = keeps ? &h->own : arena;
    h->key = hm_arena_copy(h->arena, key);
    return h;
}

static bool is_same_request(const hm_history_step *a, const hm_history_step *b)
{
    return a->kind == b->kind && a->hash == b->hash && hm_str_eq(a->name, b->name);
}

static void count_step(history *h, const hm_history_step *step, int sign)
{
    h->digest = hm_digest_with(h->digest, step, sign);
    h->known += sign;
    h->settled += step->order ? sign : 0;
}

static void store_step(history *h, hm_history_step recorded)
{
    if (recorded.index >= (int64_t)h->steps.count)
        return;

    hm_history_step *known = &h->steps.items[recorded.index];
    if (known->kind != HM_STEP_KINDS) {
        if (hm_digest_with(0, known, 1) == hm_digest_with(0, &recorded, 1))
            return;
        h->rewritten |= known->outcome.ptr || !is_same_request(known, &recorded);
        count_step(h, known, -1);
    }
    recorded.name = hm_arena_copy(h->arena, recorded.name);
    recorded.outcome = hm_arena_copy(h->arena, recorded.outcome);
    *known = recorded;
    count_step(h, known, 1);
}

static void store_tail(history *h, const hm_function_history *run, hm_value task, hm_arena *arena)
{
    hm_history_step recorded;

    while ((int64_t)h->steps.count <= run->count) {
        HM_PUSH(h->arena, h->open, (int64_t)h->steps.count);
        HM_PUSH(h->arena, h->steps, (hm_history_step){ .kind = HM_STEP_KINDS });
    }
    HM_EACH_ITEM (printed, hm_get(task, "steps"))
        if (hm_history_step_read(&recorded, *printed, arena))
            store_step(h, recorded);
}

static bool is_complete(const history *h, const hm_function_history *run, hm_value task)
{
    return (int64_t)h->steps.count == run->count + 1 && h->known == run->count + 1 &&
           h->steps.items[0].outcome.ptr && h->digest == hm_as_int(hm_get(task, "digest"), -1);
}

static bool load(hm_history_steps *out, hm_history_cache *cache, const hm_history_query *query,
                 hm_arena *arena, hm_error *err)
{
    const hm_transport *transport = cache->setup->transport;
    hm_store *store = &cache->store;

    if (transport)
        return transport->load_history(out, cache->task, query, arena, err);
    return (store->redis || hm_store_open(store, cache->setup->url, cache->setup->space, 0, err)) &&
           hm_store_connect(store, err) && hm_load_history(out, store, query, arena, err);
}

/* Reads the first and the last `each_end` of the open steps. */
static bool fetch(history *h, hm_history_cache *cache, const hm_function_history *run, int64_t seen,
                  size_t each_end, hm_arena *arena, hm_error *err)
{
    hm_history_query query = { hm_str_of(cache->setup->app), run->jid, run->gid, run->function,
                               .seen = seen };
    hm_history_steps steps = { 0 };

    for (size_t i = 0; i < h->open.count; i++)
        if (i < each_end || h->open.count - i <= each_end)
            HM_PUSH(arena, query.indexes, h->open.items[i]);

    /* The connection may have been idle through a restart of Redis. */
    bool ok = load(&steps, cache, &query, arena, err);
    if (!ok && cache->store.redis) {
        hm_redis_disconnect(cache->store.redis);
        ok = load(&steps, cache, &query, arena, err);
    }
    HM_EACH (step, steps)
        store_step(h, *step);
    return ok;
}

/*
 * Reads ever more of the open steps, until the history is complete. Of many open steps, those that
 * have been settled are usually the oldest or the newest.
 */
static bool fetch_missing(history *h, hm_history_cache *cache, const hm_function_history *run,
                          hm_value task, hm_arena *arena, hm_error *err)
{
    int64_t seen = hm_as_int(hm_get(task, "seen"), 0);
    int64_t missing = HM_MAX(run->count + 1 - h->known, HM_MIN(seen, run->count) - h->settled);
    size_t count = 0;

    HM_EACH (index, h->open)
        if (!h->steps.items[*index].outcome.ptr)
            h->open.items[count++] = *index;
    h->open.count = count;
    for (size_t each_end = FIRST_FETCH + 2 * (size_t)HM_MAX(missing, 0);; each_end *= 4) {
        if (!fetch(h, cache, run, seen, each_end, arena, err))
            return false;
        if (2 * each_end >= count || is_complete(h, run, task))
            return true;
    }
}

/*
 * Fills in the history. A second attempt starts from nothing, because the cached steps can be newer
 * than the task, or than a Redis that has lost writes.
 */
static bool complete(history *h, hm_history_cache *cache, const hm_function_history *run,
                     hm_value task, hm_arena *arena, hm_error *err)
{
    for (int attempt = 0; attempt < 2; attempt++) {
        store_tail(h, run, task, arena);
        if (is_complete(h, run, task))
            return true;
        if (!fetch_missing(h, cache, run, task, arena, err))
            return hm_wrap(err, "cannot read the workflow's history");
        if (is_complete(h, run, task))
            return true;
        h->steps.count = h->open.count = 0;
        h->digest = h->known = h->settled = 0;
        h->rewritten = true;
    }
    return hm_fail(err, HM_CONFLICT, "the workflow's stored history does not match its task");
}

bool hm_history_cache_begin(hm_replay **out, hm_history_cache *cache, const hm_delivery *delivery,
                            size_t payload_limit, hm_arena *arena, hm_error *err)
{
    hm_value task = hm_json_read(delivery->data, arena);
    hm_function_history run;

    if (!hm_function_history_read(&run, task, err))
        return hm_wrap(err, "the task");
    run.jid = delivery->address.jid;
    run.gid = delivery->address.gid;

    history *h = take_history(cache, &run, arena);
    cache->task = delivery;
    if (!complete(h, cache, &run, task, arena, err)) {
        discard(h);
        return false;
    }
    h->rewritten = false;
    run.steps = h->steps.items;
    if (run.count >= HM_LONG_HISTORY) {
        arena = &h->replay_memory;
        run.jid = hm_arena_copy(arena, run.jid);
        run.gid = hm_arena_copy(arena, run.gid);
        run.workflow = hm_arena_copy(arena, run.workflow);
    }

    cache_use *use = HM_NEW(arena, cache_use);
    *use = (cache_use){ cache, h };
    *out = hm_replay_begin(&run, arena);
    (*out)->payload_limit = payload_limit;
    (*out)->context = use;
    return true;
}

static history *history_of(const hm_replay *replay)
{
    return ((const cache_use *)replay->context)->history;
}

bool hm_history_cache_is_long(const hm_replay *replay)
{
    return replay->flow.arena == &history_of(replay)->replay_memory;
}

size_t hm_history_cache_bytes(const hm_replay *replay)
{
    return memory_used(history_of(replay)) + replay->flow.arena->used;
}

/* Whether the steps that the replay asked for are the next ones of the history. */
static bool has_new_steps(const history *h, const hm_replay *replay, hm_arena *arena)
{
    hm_array sent =
        hm_items(hm_json_read(hm_format(arena, "[%S]", hm_buf_str(&replay->new_steps)), arena));
    int64_t index = replay->history.count;

    if (replay->position >= (int64_t)h->steps.count ||
        index + (int64_t)sent.count != replay->position)
        return false;
    HM_EACH (each, sent) {
        hm_history_step request = { .kind = hm_step_kind_named(hm_as_str(hm_get(*each, "kind"))),
                                    .name = hm_as_str(hm_get(*each, "name")),
                                    .hash = hm_as_int(hm_get(*each, "hash"), 0) };

        if (!is_same_request(&h->steps.items[++index], &request))
            return false;
    }
    return true;
}

bool hm_history_cache_resume(hm_replay *replay, const hm_delivery *delivery, size_t payload_limit,
                             hm_arena *arena)
{
    const cache_use *use = replay->context;
    const hm_function_history *known = &replay->history;
    hm_value task = hm_json_read(delivery->data, arena);
    history *h = use->history;
    hm_function_history run;
    hm_error ignored; /* the replay that follows reports it */

    /* A cancel could change what an earlier await gives. */
    if (!hm_function_history_read(&run, task, &ignored) || run.cancelled != known->cancelled ||
        run.cancelled_ms != known->cancelled_ms)
        return false;
    run.jid = known->jid;
    run.gid = known->gid;
    run.workflow = known->workflow;
    use->cache->task = delivery;
    if (!complete(h, use->cache, &run, task, arena, &ignored) || h->rewritten ||
        !has_new_steps(h, replay, arena))
        return false;
    run.steps = h->steps.items;
    replay->payload_limit = payload_limit;
    hm_replay_resume(replay, &run);
    return true;
}

void hm_history_cache_warn(const hm_replay *replay)
{
    const cache_use *use = replay->context;
    hm_history_cache *cache = use->cache;
    history *h = use->history;

    if (replay->warning.ptr && !h->warned) {
        hm_str message = hm_format(replay->flow.arena, "job \"%S\" of workflow \"%S\": %S",
                                   replay->history.jid, replay->history.workflow, replay->warning);

        cache->setup->notice(HM_WARN, message.ptr, cache->setup->context);
        h->warned = true;
    }
}

void hm_history_cache_end(hm_replay *replay)
{
    hm_history_cache *cache = ((const cache_use *)replay->context)->cache;
    history *h = history_of(replay);
    bool suspended = replay->state == HM_REPLAY_SUSPENDED;

    hm_history_cache_warn(replay);
    hm_arena_free(&h->replay_memory);
    if (h->arena != &h->own || !suspended || hm_map_get(&cache->kept, h->key)) {
        discard(h);
        return;
    }
    if (cache->kept_bytes > KEPT_BYTES || !hm_ms_until(cache->kept_until_ms)) {
        discard_all(cache);
        cache->kept_until_ms = hm_monotonic_ms() + KEPT_MS;
    }
    hm_map_put(&cache->kept, h->key, h);
    cache->kept_bytes += memory_used(h);
}
