/* Connects to the server, the Sentinel master or the cluster that a URL names. */
#include "common/redis/state.h"

#include <stdlib.h>

/* The timeout for each of several hosts, so that a frozen host does not stall the search. */
enum { SEARCH_MS = 1000 };

static hm_redis *allocate(void)
{
    hm_redis *redis = hm_calloc(1, sizeof *redis);

    redis->link = hm_link_new();
    redis->sentinel_link = hm_link_new();
    return redis;
}

bool hm_redis_new(hm_redis **out, const char *url, hm_error *err)
{
    hm_redis *redis = allocate();

    if (!hm_url_parse(&redis->options.url, url, &redis->memory, err)) {
        hm_redis_free(redis);
        return false;
    }
    *out = redis;
    return true;
}

hm_redis *hm_redis_clone(const hm_redis *redis)
{
    hm_redis *twin = allocate();

    twin->options.url = redis->options.url;
    twin->standalone = redis->standalone;
    return twin;
}

void hm_redis_free(hm_redis *redis)
{
    if (!redis)
        return;
    hm_redis_disconnect(redis);
    hm_router_free(redis->router);
    hm_link_free(redis->link);
    hm_link_free(redis->sentinel_link);
    hm_tls_context_free(redis->options.tls_context);
    hm_arena_free(&redis->memory);
    free(redis);
}

void hm_redis_disconnect(hm_redis *redis)
{
    hm_link_close(redis->link);
    if (redis->router)
        hm_router_close(redis->router);
    hm_buf_free(&redis->command.encoded);
    redis->connected = redis->subscribed = false;
    redis->recount_ms = 0;
}

static bool detect_cluster(hm_redis *redis, hm_error *err)
{
    const hm_resp *info;

    if (!hm_link_call(&info, redis->link, err, "INFO cluster"))
        return false;
    if (hm_is_outage(info))
        return hm_link_fail_with_reply(redis->link, info, err);
    redis->standalone = !hm_str_is(hm_resp_info(info, "cluster_enabled"), "1");
    if (!redis->standalone) {
        redis->router = hm_calloc(1, sizeof *redis->router);
        redis->router->options = &redis->options;
    }
    return true;
}

static bool try_host(hm_redis *redis, hm_endpoint at, int timeout_ms, hm_error *err)
{
    if (!hm_link_open(redis->link, &redis->options, at, timeout_ms, err) ||
        (!redis->standalone && !redis->router && !detect_cluster(redis, err)))
        return false;
    if (redis->standalone && redis->options.url.hosts.count > 1)
        return hm_fail(err, HM_INVALID,
                       "the Redis URL has several hosts, but Redis at %s is in no cluster; if they "
                       "are sentinels, name the master",
                       hm_link_name(redis->link));
    redis->link->timeout_ms = HM_REDIS_TIMEOUT_MS;
    return redis->standalone || hm_cluster_load(&redis->router->map, redis->link, true, err);
}

/* Tries the URL's hosts, then the nodes of the last map, in case those hosts left the cluster. */
static bool try_hosts(hm_redis *redis, hm_error *err)
{
    const hm_endpoints *hosts = &redis->options.url.hosts;
    size_t count = hosts->count + (redis->router ? redis->router->map.count : 0);

    for (size_t left = count; left; left--, redis->seed++) {
        size_t index = redis->seed % count;
        hm_endpoint at = hosts->items[HM_MIN(index, hosts->count - 1)];

        if (index >= hosts->count && redis->router) {
            const hm_cluster_node *node = redis->router->map.nodes[index - hosts->count];

            at = (hm_endpoint){ node->host, node->port };
        }
        if (try_host(redis, at, count > 1 ? SEARCH_MS : HM_REDIS_TIMEOUT_MS, err))
            return true;
        if (err->code == HM_INVALID)
            break;
    }
    return false;
}

static bool find(hm_redis *redis, hm_error *err)
{
    const hm_url *url = &redis->options.url;

    if (url->path)
        return hm_link_open(redis->link, &redis->options, (hm_endpoint){ 0 }, HM_REDIS_TIMEOUT_MS,
                            err);
    if (url->master)
        return hm_sentinels_connect(redis, err);
    if (!try_hosts(redis, err))
        return false;
    if (!redis->router)
        return true;
    hm_link_close(redis->link);
    if (hm_router_open(redis->router, err))
        return true;
    redis->seed++; /* that node's map may be out of date */
    return false;
}

bool hm_redis_connect(hm_redis *redis, hm_error *err)
{
    if (redis->connected)
        return true;
    hm_redis_disconnect(redis);
    redis->connected = hm_tls_context_load(&redis->options.tls_context, &redis->options.url, err) &&
                       find(redis, err);
    if (!redis->connected)
        hm_redis_disconnect(redis);
    return redis->connected;
}

const char *hm_redis_name(const hm_redis *redis)
{
    return redis->connected && !redis->router ? hm_link_name(redis->link) : redis->options.url.name;
}

const char *hm_redis_master_name(const hm_redis *redis, hm_str master, hm_arena *arena)
{
    const hm_cluster_node *node =
        redis->router ? redis->router->map.owners[hm_slot_of(master)] : NULL;
    hm_buf name = { .arena = arena };

    if (!node)
        return hm_redis_name(redis);
    hm_endpoint_print(&name, (hm_endpoint){ node->host, node->port });
    return name.ptr;
}

bool hm_redis_is_cluster(const hm_redis *redis)
{
    return redis->router != NULL;
}

bool hm_redis_has_sentinels(const hm_redis *redis)
{
    return redis->options.url.master != NULL;
}

hm_strs hm_redis_masters(const hm_redis *redis, hm_arena *arena)
{
    hm_strs keys = { 0 };

    if (!redis->router)
        HM_PUSH(arena, keys, HM_STR(""));
    for (size_t i = 0; redis->router && i < redis->router->map.count; i++)
        if (*redis->router->map.nodes[i]->tag)
            HM_PUSH(arena, keys, hm_arena_copy(arena, hm_str_of(redis->router->map.nodes[i]->tag)));
    return keys;
}

void hm_redis_pin(hm_redis *redis, hm_str key)
{
    if (redis->router)
        redis->router->pinned = key.ptr ? redis->router->map.owners[hm_slot_of(key)] : NULL;
}

bool hm_redis_now_ms(int64_t *out, hm_redis *redis, hm_arena *arena, hm_error *err)
{
    const hm_resp *time;

    if (!hm_redis_call(&time, redis, arena, err, "TIME"))
        return false;
    *out = hm_resp_time_us(time) / 1000;
    return true;
}

bool hm_redis_info(const hm_resp **out, hm_redis *redis, hm_str master, const char *section,
                   hm_arena *arena, hm_error *err)
{
    hm_redis_pin(redis, master);
    hm_redis_queue(redis, "INFO %s", section);
    hm_redis_pin(redis, HM_NO_STR);
    return hm_redis_receive_any(out, redis, arena, err);
}

bool hm_redis_run_id(hm_str *out, hm_redis *redis, hm_arena *arena, hm_error *err)
{
    hm_strs masters = hm_redis_masters(redis, arena), ids = { 0 };
    hm_buf all = { .arena = arena };
    const hm_resp *info;

    HM_EACH (master, masters) {
        if (!hm_redis_info(&info, redis, *master, "server", arena, err))
            return false;
        HM_PUSH(arena, ids, hm_resp_info(info, "run_id"));
    }
    hm_strs_sort(ids);
    HM_EACH (id, ids)
        hm_buf_add(&all, *id);
    *out = hm_buf_str(&all);
    return true;
}
