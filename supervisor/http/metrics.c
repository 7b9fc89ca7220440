/* Takes readings, and judges from them whether work is being consumed. */
#include "supervisor/http/metrics.h"

#include "common/clock.h"
#include "common/json.h"
#include "supervisor/exporter.h"
#include "supervisor/http/reading.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    ANSWER_MS = 1000,
    FRESH_MS = 200,
    REST_RATIO = 4, /* a costly reading is kept that many times as long as it took */
    LONGEST_REST_MS = 1000,
    STALLED_MS = 5000,
};

/* How long a log has been seen to start with the same event. */
typedef struct progress {
    char head[48];
    int64_t since_ms;
} progress;

struct hm_monitor {
    const hm_config *config;
    hm_store store;
    hm_catalog catalog;
    bool pinged; /* and Redis has yet to answer */
    hm_postgres *postgres;
    hm_reading reading;
    int64_t stale_ms; /* by the monotonic clock */
    progress *logs;
    size_t log_count;
};

bool hm_monitor_open(hm_monitor **out, const hm_config *config, hm_error *err)
{
    const hm_postgres_options options = { config->postgres.url, config->postgres.password,
                                          ANSWER_MS };
    hm_monitor *monitor = hm_calloc(1, sizeof *monitor);

    monitor->config = config;
    hm_catalog_init(&monitor->catalog, &monitor->store);
    if (!hm_store_open(&monitor->store, config->redis.url, config->space, 0, err) ||
        (config->postgres.enabled && !hm_postgres_new(&monitor->postgres, &options, err))) {
        hm_monitor_close(monitor);
        return false;
    }
    *out = monitor;
    return true;
}

void hm_monitor_close(hm_monitor *monitor)
{
    if (!monitor)
        return;
    hm_postgres_free(monitor->postgres);
    hm_catalog_clear(&monitor->catalog);
    hm_store_close(&monitor->store);
    hm_arena_free(&monitor->reading.arena);
    free(monitor->logs);
    free(monitor);
}

/* An ordinary command would wait ten seconds for a frozen server, longer than any scrape does. */
static bool ping(hm_monitor *monitor, hm_error *err)
{
    hm_redis *redis = monitor->store.redis;
    bool again = monitor->pinged, arrived;

    monitor->pinged = false;
    if (!hm_redis_connect(redis, err))
        return false;
    if (!again)
        hm_redis_queue(redis, "PING");
    if (!hm_redis_await(&arrived, redis, again ? 0 : ANSWER_MS, -1, err))
        return false;
    monitor->pinged = !arrived;
    if (!arrived)
        return hm_fail(err, HM_UNAVAILABLE, "Redis has stopped answering");
    return hm_redis_receive(NULL, redis, &monitor->reading.arena, err);
}

static bool reach_redis(hm_monitor *monitor, hm_error *err)
{
    hm_store *store = &monitor->store;

    /* A connection that has been idle may have died long ago, and says nothing about now. */
    if (hm_redis_fd(store->redis) >= 0 && ping(monitor, err) && hm_store_refresh(store, err))
        return true;
    if (monitor->pinged)
        return false;
    hm_catalog_clear(&monitor->catalog);
    if (!ping(monitor, err))
        return false;
    hm_redis_disconnect(store->redis); /* only a connection of its own reads the header anew */
    return hm_store_connect(store, err);
}

static bool read_postgres(hm_monitor *monitor, hm_error *err)
{
    bool ignored;

    hm_postgres_notified(&ignored, monitor->postgres, err); /* drops a connection that has died */
    return hm_read_postgres(&monitor->reading, monitor->postgres, monitor->config, err);
}

static void note_progress(hm_monitor *monitor)
{
    const hm_reading *reading = &monitor->reading;

    if (monitor->log_count != reading->logs.count) {
        monitor->log_count = reading->logs.count;
        free(monitor->logs);
        monitor->logs = hm_calloc(monitor->log_count, sizeof *monitor->logs);
    }
    for (size_t i = 0; i < monitor->log_count; i++) {
        hm_str head = reading->logs.items[i].head;
        progress *log = &monitor->logs[i];

        if (!head.len || !hm_str_is(head, log->head))
            log->since_ms = reading->now_ms;
        snprintf(log->head, sizeof log->head, "%.*s", HM_STR_ARG(head));
    }
}

static const hm_reading *take_reading(hm_monitor *monitor)
{
    hm_reading *reading = &monitor->reading;
    int64_t began_ms = hm_monotonic_ms();
    hm_error ignored; /* the roles that depend on a server log its outage */

    if (began_ms < monitor->stale_ms)
        return reading;
    hm_arena_reset(&reading->arena);
    *reading = (hm_reading){ reading->arena, .postgres_wanted = monitor->postgres != NULL };
    reading->redis_up = reach_redis(monitor, &ignored) &&
                        hm_read_redis(reading, &monitor->catalog, monitor->config, &ignored);
    if (reading->redis_up)
        note_progress(monitor);
    reading->postgres_up = monitor->postgres && read_postgres(monitor, &ignored);
    hm_read_supervisor(reading, monitor->config, &ignored);

    int64_t now_ms = hm_monotonic_ms();
    int64_t rest_ms = HM_MIN(REST_RATIO * (now_ms - began_ms), LONGEST_REST_MS);
    monitor->stale_ms = now_ms + HM_MAX(rest_ms, FRESH_MS);
    return reading;
}

hm_str hm_monitor_metrics(hm_monitor *monitor, hm_arena *arena)
{
    return hm_prometheus_text(take_reading(monitor), arena);
}

/* Anyone may read these, so they give no address and no message of a server's. */
typedef struct verdict {
    hm_arena *arena;
    hm_value reasons, warnings;
} verdict;

static void object(verdict *v, hm_str reason)
{
    hm_array_push(v->arena, v->reasons, hm_string(reason));
}

static void judge_namespace(verdict *v, const hm_monitor *monitor)
{
    const hm_reading *reading = &monitor->reading;

    HM_EACH (roster, reading->rosters)
        if (!roster->ready)
            object(v, hm_join(v->arena, "no %S is at work", roster->role));
    for (size_t i = 0; i < monitor->log_count; i++) {
        const hm_log_reading *log = &reading->logs.items[i];

        if (reading->now_ms - monitor->logs[i].since_ms >= STALLED_MS)
            object(v,
                   hm_join(v->arena, "log \"%S\" is not moving; its oldest event has waited %I s",
                           log->name, log->oldest_ms / 1000));
    }

    /* Those workers are someone else's, and taking this host out of service would not help. */
    HM_EACH (queue, reading->queues)
        if (queue->backlog && !queue->workers && queue->oldest_ms >= STALLED_MS)
            hm_array_push(
                v->arena, v->warnings,
                hm_string(hm_join(v->arena, "topic \"%S\" of app \"%S\" has tasks and no worker",
                                  queue->name, queue->app)));
}

/* Leaves the JSON object open. */
static bool judge(hm_buf *json, hm_monitor *monitor)
{
    const hm_reading *reading = take_reading(monitor);
    verdict v = { json->arena, hm_array_new(json->arena), hm_array_new(json->arena) };

    if (reading->redis_up)
        judge_namespace(&v, monitor);
    else
        object(&v, HM_STR("Redis does not answer"));
    if (reading->postgres_wanted && !reading->postgres_up)
        object(&v, HM_STR("Postgres does not answer"));
    HM_EACH (service, reading->services)
        if (!service->ready && !hm_str_is(service->role, "http") &&
            !hm_str_is(service->role, HM_EXPORTER_ROLE))
            object(&v, hm_join(v.arena, "no process of \"%S\" is ready", service->name));

    bool ready = !hm_items(v.reasons).count;
    hm_buf_putc(json, '{');
    hm_json_add_value(json, "ready", hm_boolean(ready));
    hm_json_add_value(json, "reasons", v.reasons);
    hm_json_add_value(json, "warnings", v.warnings);
    return ready;
}

bool hm_monitor_ready(hm_str *json, hm_monitor *monitor, hm_arena *arena)
{
    hm_buf text = { .arena = arena };
    bool ready = judge(&text, monitor);

    hm_buf_putc(&text, '}');
    *json = hm_buf_str(&text);
    return ready;
}

hm_str hm_monitor_summary(hm_monitor *monitor, hm_arena *arena)
{
    hm_buf text = { .arena = arena };

    judge(&text, monitor);
    hm_summary_add(&text, &monitor->reading, arena);
    hm_buf_putc(&text, '}');
    return hm_buf_str(&text);
}
