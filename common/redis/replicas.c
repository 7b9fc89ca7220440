#include "common/clock.h"
#include "common/redis/state.h"

static const unsigned char touch_lua[] = {
#include "common/redis/touch.inc"
    '\0'
};
static const hm_script touch_script = { touch_lua, HM_SCRIPT_DRAINS };

enum { WAIT_MS = 500, PATIENCE_MS = 2000, MAP_LIFE_MS = 1000 };

/* A master whose replicas are behind, for all that we know. */
typedef struct debt {
    hm_link *link;
    const hm_instance *node; /* NULL outside a cluster */
    int64_t wanted, reached;
} debt;

typedef HM_VECTOR(debt) debts;

/* The cluster lists a dead replica for a while, and its master a frozen one, so both must agree. */
static bool count_online(hm_instance *node, const hm_dialer *dialer, hm_arena *arena, hm_error *err)
{
    const hm_resp *role;

    if (!hm_instance_open(node, node->link, dialer, err) ||
        !hm_link_call(&role, node->link, arena, err, "ROLE"))
        return false;
    if (hm_str_is(hm_resp_at(role, 0)->text, "master"))
        node->replicas = HM_MIN(node->replicas, (int)hm_resp_at(role, 2)->count);
    node->counted = true;
    return true;
}

static bool update_map(hm_router *router, bool stale, hm_error *err)
{
    hm_cluster *map = &router->map;

    stale |= hm_monotonic_ms() >= map->loaded_ms + MAP_LIFE_MS;
    for (size_t i = 0; i < map->count; i++)
        stale |= map->nodes[i]->used && !*map->nodes[i]->tag;
    return !stale || hm_cluster_load(map, hm_router_next_link(router), false, err);
}

static bool list_debts(debts *out, hm_router *router, int count, hm_arena *arena, hm_error *err)
{
    for (size_t i = 0; i < router->map.count; i++) {
        hm_instance *node = router->map.nodes[i];

        if (!node->used)
            continue;
        if (!*node->tag)
            return hm_fail(err, HM_UNAVAILABLE, "Redis at %s:%d is no longer a master", node->host,
                           node->port);
        if (node->replicas && !node->counted && !count_online(node, router->dialer, arena, err))
            return false;

        int wanted = count ? count : node->replicas;
        if (wanted && !hm_instance_open(node, node->link, router->dialer, err))
            return false;
        if (wanted)
            HM_PUSH(arena, *out, (debt){ node->link, node, wanted, 0 });
    }
    return true;
}

static bool ask(const debt *owed, const char *space, hm_arena *arena, hm_error *err)
{
    hm_command touch = { &touch_script, hm_words_in(arena), hm_words_in(arena) };
    hm_command wait = { .args = hm_words_in(arena) };

    hm_words_add(&touch.keys, "%s:_:{%s}:touch", space, owed->node ? owed->node->tag : "0");
    hm_words_add(&wait.args, "WAIT %I %I", owed->wanted, (int64_t)WAIT_MS);
    hm_link_queue(owed->link, NULL, &touch);
    hm_link_queue(owed->link, NULL, &wait);
    return hm_link_flush(owed->link, err);
}

static bool hear(debt *owed, hm_arena *arena, hm_error *err)
{
    const hm_resp *touched, *reached;

    if (!hm_link_receive(&touched, owed->link, arena, err) ||
        !hm_link_receive(&reached, owed->link, arena, err))
        return false;
    if (reached->type == HM_RESP_ERROR) {
        hm_link_refused(owed->link, reached, err);
        err->code = HM_UNAVAILABLE; /* most likely it has become a replica itself */
        return false;
    }
    if (touched->type != HM_RESP_ERROR)
        owed->reached = reached->integer;
    else if (!hm_resp_is_error(touched, "MOVED") && !hm_resp_is_error(touched, "ASK"))
        return hm_link_refused(owed->link, touched, err);
    return true;
}

/* *unpaid is the first whose replicas were too few in time, or NULL. */
static bool collect(const debt **unpaid, debts all, const char *space, hm_arena *arena,
                    hm_error *err)
{
    *unpaid = NULL;
    HM_EACH (owed, all)
        if (!ask(owed, space, arena, err))
            return false;
    HM_EACH (owed, all) {
        if (!hear(owed, arena, err))
            return false;
        if (!*unpaid && owed->reached < owed->wanted)
            *unpaid = owed;
    }
    return true;
}

static bool replicate(hm_redis *redis, int count, const char *space, hm_arena *arena, hm_error *err)
{
    int64_t deadline_ms = hm_monotonic_ms() + PATIENCE_MS;
    hm_router *router = redis->router;
    const debt *unpaid = NULL;

    do {
        debts all = { 0 };

        if (!router)
            HM_PUSH(arena, all, (debt){ redis->link, NULL, count, 0 });
        else if (!update_map(router, unpaid != NULL, err) ||
                 !list_debts(&all, router, count, arena, err))
            return false;
        if (!collect(&unpaid, all, space, arena, err))
            return false;
    } while (unpaid && hm_ms_until(deadline_ms));
    if (unpaid)
        return hm_fail(err, HM_UNAVAILABLE,
                       "a write to Redis at %s has reached %d replicas, and %d must have it",
                       hm_link_name(unpaid->link), (int)unpaid->reached, (int)unpaid->wanted);
    for (size_t i = 0; router && i < router->map.count; i++)
        router->map.nodes[i]->used = false;
    return true;
}

bool hm_redis_replicate(hm_redis *redis, int count, const char *space, hm_arena *arena,
                        hm_error *err)
{
    if (!count && !redis->router)
        return true;
    if (hm_redis_flush(redis, err) && replicate(redis, count, space, arena, err))
        return true;
    hm_redis_disconnect(redis);
    return false;
}
