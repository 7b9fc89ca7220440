#include "engine/queue/leases.h"

#include "common/store/roster.h"

static const unsigned char extend_lua[] = {
#include "engine/queue/extend_lease.inc"
    '\0'
};
static const hm_script extend_script = { extend_lua, HM_SCRIPT_ALLOW_OOM };

static const unsigned char admit_lua[] = {
#include "engine/queue/admit_suspect.inc"
    '\0'
};
static const hm_script admit_script = { admit_lua, HM_SCRIPT_ALLOW_OOM };

static const unsigned char beat_lua[] = {
#include "engine/queue/http_beat.inc"
    '\0'
};
static const hm_script beat_script = { beat_lua, HM_SCRIPT_ALLOW_OOM };

#define PREFIX HM_GUID_PREFIX "http:"
#define DEFERRED PREFIX "500:"

enum { GRACE_MS = 5000, RELEASED_AT_ONCE = 16 };

hm_str hm_lease_consumer(hm_arena *arena, int64_t lease_ms, hm_str holder)
{
    return hm_format(arena, PREFIX "%I:%S", lease_ms, holder);
}

bool hm_lease_consumer_parse(int64_t *lease_ms, hm_str *holder, hm_str consumer)
{
    if (!hm_str_starts(consumer, HM_STR(PREFIX)))
        return false;
    *holder = hm_str_skip(consumer, strlen(PREFIX));
    return hm_str_to_int(lease_ms, hm_str_cut(holder, ':'));
}

static bool is_holders(hm_str consumer, hm_str holder)
{
    hm_str found;
    int64_t ms;

    return hm_lease_consumer_parse(&ms, &found, consumer) && hm_str_eq(found, holder);
}

hm_str hm_leased_queues_key(const hm_store *store, hm_arena *arena)
{
    return hm_key(store, arena, "leased");
}

static hm_str told_key(const hm_store *store, const hm_lease *lease, hm_arena *arena)
{
    return hm_queue_side_key(store, arena, lease->queue.key, "cancelled");
}

static hm_str suspect_key(const hm_store *store, const hm_lease *lease, hm_arena *arena)
{
    return hm_key(store, arena, "suspect:%S:%S", lease->queue.app, lease->holder);
}

bool hm_leases_extend(hm_store *store, hm_leases leases, hm_arena *arena, hm_error *err)
{
    const hm_resp *extended;

    HM_EACH (each, leases) {
        hm_words keys = hm_words_in(arena), args = hm_words_in(arena);

        hm_words_add(&keys, "%S %S", (*each)->queue.key, told_key(store, *each, arena));
        hm_words_add(&args, "%S %S %I", (*each)->id, (*each)->holder, (*each)->ms);
        hm_redis_queue_script(store->redis, &extend_script, &keys, &args);
    }
    HM_EACH (each, leases) {
        if (!hm_redis_receive(&extended, store->redis, arena, err))
            return false;
        (*each)->lost = !extended->integer;
    }
    HM_EACH (each, leases)
        if ((*each)->suspect && !(*each)->lost &&
            !hm_redis_call(NULL, store->redis, arena, err, "PEXPIRE %S %I",
                           suspect_key(store, *each, arena), (*each)->ms))
            return false;
    return true;
}

bool hm_leases_check_told(hm_store *store, hm_leases leases, hm_arena *arena, hm_error *err)
{
    const hm_resp *score;

    HM_EACH (each, leases)
        hm_redis_queue(store->redis, "ZSCORE %S %S", told_key(store, *each, arena),
                       hm_format(arena, "%S %S", (*each)->id, (*each)->holder));
    HM_EACH (each, leases) {
        if (!hm_redis_receive(&score, store->redis, arena, err))
            return false;
        (*each)->lost = score->type != HM_RESP_NIL;
    }
    return true;
}

/* Releases a few tasks, because each may be as big as limits.payload. */
static bool release_some(hm_store *store, hm_leases leases, hm_arena *arena, hm_error *err)
{
    const hm_resp *pending[RELEASED_AT_ONCE], *ranges[RELEASED_AT_ONCE];

    HM_EACH (each, leases) {
        hm_str key = (*each)->queue.key, id = (*each)->id;

        hm_redis_queue(store->redis, "XPENDING %S " HM_WORKER_GROUP " %S %S 1", key, id, id);
        hm_redis_queue(store->redis, "XRANGE %S %S %S", key, id, id);
    }
    for (size_t i = 0; i < leases.count; i++)
        if (!hm_redis_receive_any(&pending[i], store->redis, arena, err) ||
            !hm_redis_receive_any(&ranges[i], store->redis, arena, err))
            return false;
    for (size_t i = 0; i < leases.count; i++) {
        hm_lease *lease = leases.items[i];
        hm_str consumer = hm_resp_at(hm_resp_at(pending[i], 0), 1)->text;
        hm_unfinished entry = { lease->id, hm_entry_message(hm_resp_at(ranges[i], 0)),
                                lease->crashed ? HM_BLAME_ALWAYS : HM_BLAME_NEVER };
        size_t count = 0;

        if (is_holders(consumer, lease->holder) &&
            !hm_queue_give_back(&count, &(hm_queue){ store, lease->queue.app, lease->queue.key },
                                consumer, &(hm_unfinished_list){ &entry, 1, 1 }, arena, err))
            return false;
        lease->lost = !count;
    }
    return true;
}

bool hm_leases_release(hm_store *store, hm_leases leases, hm_error *err)
{
    hm_arena scratch = { 0 };
    bool ok = true;

    for (size_t next = 0, count; ok && next < leases.count; next += count) {
        count = HM_MIN(leases.count - next, RELEASED_AT_ONCE);
        ok = release_some(store, (hm_leases){ leases.items + next, count, count }, &scratch, err);
        hm_arena_reset(&scratch);
    }
    hm_arena_free(&scratch);
    return ok;
}

/* Adds up to `most` of a consumer's leases to *out. `pattern` has their queue and holder. */
static bool list_pending(hm_leases *out, hm_store *store, hm_lease pattern, hm_str consumer,
                         int64_t most, hm_arena *arena, hm_error *err)
{
    const hm_resp *pending;

    hm_redis_queue(store->redis, "XPENDING %S " HM_WORKER_GROUP " - + %I %S", pattern.queue.key,
                   most, consumer);
    if (!hm_redis_receive_any(&pending, store->redis, arena, err))
        return false;
    HM_EACH (entry, *pending) {
        hm_lease *lease = HM_NEW(arena, hm_lease);

        *lease = (hm_lease){ pattern.queue, hm_resp_at(entry, 0)->text, .holder = pattern.holder };
        HM_PUSH(arena, *out, lease);
    }
    return true;
}

bool hm_leases_list(hm_leases *out, hm_store *store, hm_queue_list queues, hm_str holder,
                    hm_arena *arena, hm_error *err)
{
    const hm_resp **summaries = HM_NEW_ARRAY(arena, const hm_resp *, queues.count);

    *out = (hm_leases){ 0 };
    HM_EACH (queue, queues)
        hm_redis_queue(store->redis, "XPENDING %S " HM_WORKER_GROUP, (*queue)->key);
    for (size_t i = 0; i < queues.count; i++)
        if (!hm_redis_receive_any(&summaries[i], store->redis, arena, err))
            return false;
    for (size_t i = 0; i < queues.count; i++) {
        HM_EACH (consumer, *hm_resp_at(summaries[i], 3)) {
            hm_str name = hm_resp_at(consumer, 0)->text;

            if (is_holders(name, holder) &&
                !list_pending(out, store, (hm_lease){ *queues.items[i], .holder = holder }, name,
                              INT32_MAX, arena, err))
                return false;
        }
    }
    return true;
}

bool hm_lease_admit_suspect(hm_store *store, hm_lease *lease, hm_arena *arena, hm_error *err)
{
    hm_words keys = hm_words_in(arena), args = hm_words_in(arena);
    const hm_resp *admitted;

    hm_words_str(&keys, suspect_key(store, lease, arena));
    hm_words_int(&args, lease->ms);
    if (!hm_redis_eval(&admitted, store->redis, &admit_script, &keys, &args, arena, err))
        return false;
    lease->lost = !admitted->integer;
    return !lease->lost || hm_redis_call(NULL, store->redis, arena, err,
                                         "XCLAIM %S " HM_WORKER_GROUP " " DEFERRED " 0 %S JUSTID",
                                         lease->queue.key, lease->id);
}

bool hm_lease_end_suspect(hm_store *store, const hm_lease *lease, hm_arena *arena, hm_error *err)
{
    hm_leases deferred = { 0 };

    return hm_redis_call(NULL, store->redis, arena, err, "DEL %S",
                         suspect_key(store, lease, arena)) &&
           list_pending(&deferred, store, (hm_lease){ .queue = lease->queue }, HM_STR(DEFERRED), 1,
                        arena, err) &&
           hm_leases_release(store, deferred, err);
}

bool hm_leases_heartbeat(hm_str *secret, hm_store *store, hm_str candidate, bool first,
                         hm_arena *arena, hm_error *err)
{
    hm_words keys = hm_words_in(arena), args = hm_words_in(arena);
    const hm_resp *reply;

    hm_words_str(&keys, hm_key(store, arena, "http"));
    hm_words_add(&args, "%S %I", candidate, (int64_t)first);
    if (!hm_redis_eval(&reply, store->redis, &beat_script, &keys, &args, arena, err))
        return false;
    *secret = reply->text;
    return true;
}

bool hm_leases_margin(int64_t *ms, hm_store *store, int64_t most_ms, hm_arena *arena, hm_error *err)
{
    const hm_resp *role;
    int64_t now_ms;

    if (!hm_redis_call(&role, store->redis, arena, err, "HMGET %S beat since",
                       hm_key(store, arena, "http")) ||
        !hm_redis_now_ms(&now_ms, store->redis, arena, err))
        return false;

    int64_t beat_ms = hm_resp_int(hm_resp_at(role, 0), 0);
    bool in_grace = beat_ms - hm_resp_int(hm_resp_at(role, 1), 0) < GRACE_MS;
    *ms = in_grace ? most_ms : HM_MIN(HM_MAX(now_ms - beat_ms, 0), most_ms);
    return true;
}
