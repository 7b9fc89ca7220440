/*
 * Checks the namespace for work that is not being done: missing roles, stalled logs, throttles,
 * stuck jobs and queues with no worker.
 */
#include "common/config/build_name.h"
#include "engine/health/probe.h"

#include "common/base/clock.h"
#include "common/store/quorum.h"
#include "common/store/roster.h"
#include "engine/job/archive.h"
#include "engine/queue/backlog.h"
#include "engine/queue/http_workers.h"
#include "engine/store/engine_role.h"
#include "engine/store/keys.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    STALLED_MS = 5000,
    RECENT_READ_MS = 30000, /* a foreign consumer that has read within this time is a worker */
    PAGE = 64,              /* of apps or queues in one check */
    STUCK_PAGE_KEYS = 512,  /* a topic has one set of stuck jobs in each partition */
    MAX_FLAGGED = 20,       /* in one list */
};

/* How long a log has had events, and the same cursor. */
struct hm_log_progress {
    char cursor[48];
    int64_t since_ms;
};

typedef struct check {
    hm_problems *out;
    hm_work_probe *probe;
    hm_store *store;
    hm_redis *redis;
    hm_arena *arena;
    int64_t now_ms; /* by Redis's clock */
} check;

/* Roles and workers */

static bool check_roles(check *c, hm_error *err)
{
    static const char *const roles[] = {
        HM_ENGINE_ROLE,     "time-scout",         "signal-scout",
        "quorum-activator", "escalation-gateway", HM_ARCHIVER_ROLE
    };
    size_t count = HM_COUNT(roles) - (c->probe->escalations ? 0 : 2); /* those need Postgres */

    for (size_t i = 0; i < count; i++) {
        bool is_engine = i == 0;
        hm_strs live;

        if (!hm_roster_read(&live, c->store, roles[i], c->arena, err))
            return false;

        /* Restart the stall timers after an outage, to give the first engine time. */
        if (is_engine && live.count && !c->probe->had_engine)
            c->probe->log_count = 0;
        if (is_engine)
            c->probe->had_engine = live.count;
        if (!live.count)
            hm_problems_add(
                c->out,
                (hm_health_problem){
                    HM_PROBLEM_ROLE_MISSING, is_engine, .subject = hm_str_of(roles[i]),
                    .summary = hm_format(c->arena, "no %s is at work", roles[i]),
                    .cause = hm_format(c->arena, "no %s is running on any host", roles[i]) });
    }
    return true;
}

/* Reports the workers whose command cannot run, on any host. A dead worker's record is ignored. */
static bool check_outages(check *c, hm_error *err)
{
    const hm_resp *outages;
    hm_strs live = { 0 };

    hm_redis_queue(c->redis, "HGETALL %S", hm_outages_key(c->store, c->arena));
    if (!hm_redis_receive_any(&outages, c->redis, c->arena, err) ||
        (outages->count && !hm_roster_read(&live, c->store, HM_WORKER_ROLE, c->arena, err)))
        return false;
    HM_EACH (guid, live) {
        hm_str text = hm_resp_field(outages, guid->ptr)->text;
        hm_value outage = hm_json_read(text, c->arena);
        hm_str name = hm_as_str(hm_get(outage, "name"));

        if (!text.ptr)
            continue;

        hm_health_problem problem = { HM_PROBLEM_WORKER_BACKOFF, .subject = name };
        problem.app = hm_as_str(hm_get(outage, "app"));
        problem.summary = hm_format(c->arena, "worker \"%S\" is in backoff", name);
        problem.cause =
            hm_format(c->arena, "worker \"%S\" on %S is in backoff: %S", name,
                      hm_as_str(hm_get(outage, "host")), hm_as_str(hm_get(outage, "reason")));
        hm_problems_add(c->out, problem);
    }
    return true;
}

/* Logs */

static void add_stalled(check *c, int log, int64_t stalled_ms)
{
    hm_str name =
        log < 0 ? hm_str_of(hm_store_log_name(log)) : hm_format(c->arena, "%I", (int64_t)log);
    hm_health_problem problem = { HM_PROBLEM_LOG_STALLED, .blocking = log >= 0 };

    problem.subject = log < 0 ? name : HM_STR("partitions");
    problem.summary =
        hm_format(c->arena, "log \"%S\" is not moving; its oldest event has waited %I s", name,
                  stalled_ms / 1000);
    hm_problems_add(c->out, problem);
}

/*
 * A log is stalled if it has events and its cursor does not move. No event is read, because one
 * could be megabytes long.
 */
static bool check_logs(check *c, hm_error *err)
{
    hm_work_probe *probe = c->probe;
    int count = c->store->partitions - HM_ESCALATION_LOG;
    int64_t now_ms = hm_monotonic_ms();

    if (probe->log_count != count) {
        free(probe->logs);
        probe->logs = hm_calloc((size_t)count, sizeof *probe->logs);
        probe->log_count = count;
    }
    for (int log = HM_ESCALATION_LOG; log < c->store->partitions; log++) {
        hm_redis_queue(c->redis, "XLEN %S", hm_inbox_key(c->store, c->arena, log));
        hm_redis_queue(c->redis, "HGET %S cursor",
                       hm_store_log_key(c->store, c->arena, log, "lease"));
    }
    for (int log = HM_ESCALATION_LOG; log < c->store->partitions; log++) {
        struct hm_log_progress *seen = &probe->logs[log - HM_ESCALATION_LOG];
        const hm_resp *length, *cursor;

        if (!hm_redis_receive_any(&length, c->redis, c->arena, err) ||
            !hm_redis_receive_any(&cursor, c->redis, c->arena, err))
            return false;
        if (!length->integer || (log == HM_ESCALATION_LOG && !probe->escalations))
            seen->since_ms = 0;
        else if (!seen->since_ms || !hm_str_is(cursor->text, seen->cursor))
            seen->since_ms = now_ms;
        else if (now_ms - seen->since_ms >= STALLED_MS)
            add_stalled(c, log, now_ms - seen->since_ms);
        snprintf(seen->cursor, sizeof seen->cursor, "%.*s", HM_STR_ARG(cursor->text));
    }
    return true;
}

/* Apps */

static bool list_apps(hm_probe_pager *pager, check *c, hm_error *err)
{
    const hm_resp *apps;

    if (!hm_redis_call(&apps, c->redis, &pager->memory, err, "HKEYS %S",
                       hm_apps_key(c->store, c->arena)))
        return false;
    HM_EACH (app, *apps)
        HM_PUSH(&pager->memory, pager->items, app->text);
    return true;
}

static bool check_app(check *c, hm_str app, hm_error *err)
{
    const hm_resp *rates;

    hm_redis_queue(c->redis, "HGETALL %S", hm_throttle_key(c->store, c->arena, app));
    if (!hm_redis_receive_any(&rates, c->redis, c->arena, err))
        return false;
    for (size_t i = 0; i + 1 < rates->count; i += 2) {
        hm_str field = rates->items[i].text; /* a topic, or ":" for the whole app */
        int64_t pause_ms = hm_throttle_stored(rates, field);
        hm_health_problem problem = { HM_PROBLEM_THROTTLED, .app = app };

        if (!pause_ms)
            continue;

        hm_str effect = pause_ms == HM_THROTTLE_STOPPED
                            ? HM_STR("and stopped")
                            : hm_format(c->arena, "with a pause of %I ms", pause_ms);
        problem.summary = hm_format(c->arena, "app \"%S\" is throttled, %S", app, effect);
        if (!hm_str_is(field, ":")) {
            problem.subject = field;
            problem.summary = hm_format(c->arena, "topic \"%S\" of %S", field, problem.summary);
        }
        hm_problems_add(c->out, problem);
    }
    return hm_probe_app_acl(c->out, c->store, app, err) &&
           hm_probe_builds(c->out, c->store, app, err);
}

/* Stuck jobs. An item is APP:TOPIC. */

static bool list_topics(hm_probe_pager *pager, check *c, hm_error *err)
{
    const hm_resp *topics;

    HM_EACH (app, c->probe->apps.items) {
        if (!hm_redis_call(&topics, c->redis, c->arena, err, "SMEMBERS %S",
                           hm_catalog_key(c->store, c->arena, "topics", *app)))
            return false;
        HM_EACH (topic, *topics)
            HM_PUSH(&pager->memory, pager->items,
                    hm_format(&pager->memory, "%S:%S", *app, topic->text));
    }
    return true;
}

static bool check_topic(check *c, hm_str topic, hm_error *err)
{
    hm_str app = hm_str_cut(&topic, ':');
    const hm_resp *count;
    int64_t stuck = 0;

    for (hm_key_scope scope = { c->store, c->arena, 0, app };
         scope.partition < c->store->partitions; scope.partition++)
        hm_redis_queue(c->redis, "ZCARD %S", hm_job_index_key(&scope, HM_JOB_STUCK, topic));
    for (int i = 0; i < c->store->partitions; i++) {
        if (!hm_redis_receive_any(&count, c->redis, c->arena, err))
            return false;
        stuck += count->integer;
    }
    if (stuck)
        hm_problems_add(c->out, (hm_health_problem){
                                    HM_PROBLEM_STUCK_JOBS, .app = app, .subject = topic,
                                    .summary = hm_format(
                                        c->arena, "topic \"%S\" of app \"%S\" has %I stuck job%s",
                                        topic, app, stuck, stuck == 1 ? "" : "s") });
    return true;
}

/* Queues. An item is APP:TOPIC. */

static bool list_queues(hm_probe_pager *pager, check *c, hm_error *err)
{
    const hm_resp *scan;

    hm_redis_queue(c->redis, "SSCAN %S %s COUNT %I", hm_queues_key(c->store, c->arena),
                   pager->cursor[0] ? pager->cursor : "0", (int64_t)PAGE);
    if (!hm_redis_receive_any(&scan, c->redis, &pager->memory, err))
        return false;

    hm_str cursor = hm_resp_at(scan, 0)->text;
    const hm_resp *queues = hm_resp_at(scan, 1);
    snprintf(pager->cursor, sizeof pager->cursor, "%s",
             !cursor.ptr || hm_str_is(cursor, "0") ? "" : cursor.ptr);
    HM_EACH (queue, *queues)
        HM_PUSH(&pager->memory, pager->items, queue->text);
    return true;
}

/* The subject names only a workflow's topic or a literal one: any other may come from job data. */
static bool add_no_worker(check *c, hm_str app, hm_str topic, int64_t tasks, hm_error *err)
{
    static const char text[] = "topic \"%S\" of app \"%S\" has tasks and no worker";
    hm_str build, workflow;
    bool declared = hm_build_queue_parse(&build, &workflow, topic);
    hm_health_problem problem = { HM_PROBLEM_NO_WORKER, .app = app };
    const hm_model *model;

    if (!hm_catalog_find_active(&model, c->probe->catalog, app, c->arena, err))
        return false;
    if (model)
        HM_EACH (graph, model->graphs)
            HM_EACH (activity, (*graph)->activities)
                declared |=
                    (*activity)->type == HM_WORKER && hm_str_eq((*activity)->literal_topic, topic);
    problem.subject = declared ? topic : HM_STR("(other)");
    problem.summary = hm_format(c->arena, text, problem.subject, app);
    problem.cause =
        hm_format(c->arena, "%S (backlog: %I)", hm_format(c->arena, text, topic, app), tasks);
    hm_problems_add(c->out, problem);
    return true;
}

static bool is_among(hm_strs items, hm_str wanted)
{
    HM_EACH (item, items)
        if (hm_str_eq(*item, wanted))
            return true;
    return false;
}

static bool check_queue(check *c, hm_str queue, hm_error *err)
{
    hm_str topic = queue, app = hm_str_cut(&topic, ':');
    hm_str key = hm_queue_key(c->store, c->arena, app, topic);
    const hm_resp *length, *listeners, *listed, *consumers, *in_backlog, *oldest;

    hm_redis_queue(c->redis, "XLEN %S", key);
    hm_redis_queue(c->redis, "PUBSUB NUMSUB %S", hm_channel(c->store, c->arena, app, topic));
    hm_redis_queue(c->redis, "ZCARD %S", hm_http_workers_key(c->store, c->arena, key));
    if (!hm_redis_receive_any(&length, c->redis, c->arena, err) ||
        !hm_redis_receive_any(&listeners, c->redis, c->arena, err) ||
        !hm_redis_receive_any(&listed, c->redis, c->arena, err))
        return false;
    if (!length->integer || hm_resp_int(hm_resp_at(listeners, 1), 1) || listed->integer)
        return true;

    /* A third-party worker may subscribe to no channel, so look for recent reads too. */
    int64_t waiting = length->integer;
    hm_redis_queue(c->redis, "XINFO CONSUMERS %S " HM_WORKER_GROUP, key);
    if (!hm_redis_receive_any(&consumers, c->redis, c->arena, err))
        return false;
    HM_EACH (consumer, *consumers) {
        if (hm_str_starts(hm_resp_field(consumer, "name")->text, HM_STR(HM_GUID_PREFIX)))
            continue;
        if (hm_resp_int(hm_resp_field(consumer, "idle"), 0) < RECENT_READ_MS)
            return true;
        waiting -= hm_resp_int(hm_resp_field(consumer, "pending"), 0);
    }
    if (waiting <= 0)
        return true;

    hm_redis_queue(c->redis, "ZCARD %S", hm_backlog_part_key(c->store, c->arena, key, "places"));
    if (!hm_redis_receive_any(&in_backlog, c->redis, c->arena, err))
        return false;
    waiting += in_backlog->integer;

    /* The oldest task may be large, so it is read only until the problem is known. */
    if (is_among(c->probe->queues.flagged, queue))
        return add_no_worker(c, app, topic, waiting, err);
    hm_redis_queue(c->redis, "XRANGE %S - + COUNT 1", key);
    if (!hm_redis_receive_ids(&oldest, c->redis, c->arena, err))
        return false;
    return !oldest->count ||
           c->now_ms - hm_entry_time(hm_resp_at(hm_resp_at(oldest, 0), 0)->text) < STALLED_MS ||
           add_no_worker(c, app, topic, waiting, err);
}

/* Paging */

typedef struct list_type {
    bool (*list)(hm_probe_pager *pager, check *c, hm_error *err);
    bool (*check_item)(check *c, hm_str item, hm_error *err);
} list_type;

/* Adds the item to *flagged if it has a problem. */
static bool check_and_flag(hm_strs *flagged, check *c, list_type type, hm_str item, hm_error *err)
{
    hm_arena scratch = { 0 };
    hm_problems found = { .arena = &scratch };
    check own = *c;

    if (flagged->count == MAX_FLAGGED || is_among(*flagged, item))
        return true;
    own.out = &found;
    own.arena = &scratch;

    bool ok = type.check_item(&own, item, err);
    HM_EACH (problem, found)
        hm_problems_add(c->out, *problem);
    if (found.count)
        HM_PUSH(c->arena, *flagged, hm_arena_copy(c->arena, item));
    hm_arena_free(&scratch);
    return ok;
}

static bool check_next_page(check *c, hm_probe_pager *pager, list_type type, size_t page,
                            hm_error *err)
{
    hm_strs flagged = { 0 };

    HM_EACH (item, pager->flagged)
        if (!check_and_flag(&flagged, c, type, *item, err))
            return false;
    do {
        if (pager->next == pager->items.count) {
            hm_arena_reset(&pager->memory);
            pager->items = (hm_strs){ 0 };
            pager->next = 0;
            if (!type.list(pager, c, err))
                return false;
        }
        for (size_t end = HM_MIN(pager->next + page, pager->items.count); pager->next < end;
             pager->next++)
            if (!check_and_flag(&flagged, c, type, pager->items.items[pager->next], err))
                return false;
    } while (c->probe->thorough && (pager->next < pager->items.count || pager->cursor[0]));

    hm_arena_reset(&pager->flagged_memory);
    pager->flagged = (hm_strs){ 0 };
    HM_EACH (item, flagged)
        HM_PUSH(&pager->flagged_memory, pager->flagged,
                hm_arena_copy(&pager->flagged_memory, *item));
    return true;
}

bool hm_probe_work(hm_problems *out, hm_work_probe *probe, hm_error *err)
{
    hm_store *store = probe->catalog->store;
    check c = { out, probe, store, store->redis, out->arena, 0 };
    size_t topics_page = (size_t)HM_MAX(STUCK_PAGE_KEYS / store->partitions, 1);

    return hm_redis_now_ms(&c.now_ms, c.redis, c.arena, err) && check_roles(&c, err) &&
           check_logs(&c, err) && check_outages(&c, err) &&
           hm_probe_history(out, store, c.now_ms, err) &&
           check_next_page(&c, &probe->apps, (list_type){ list_apps, check_app }, PAGE, err) &&
           check_next_page(&c, &probe->topics, (list_type){ list_topics, check_topic }, topics_page,
                           err) &&
           check_next_page(&c, &probe->queues, (list_type){ list_queues, check_queue }, PAGE, err);
}

void hm_work_probe_reset(hm_work_probe *probe)
{
    hm_probe_pager *const rotations[] = { &probe->apps, &probe->topics, &probe->queues };

    for (size_t i = 0; i < HM_COUNT(rotations); i++) {
        hm_arena_free(&rotations[i]->memory);
        hm_arena_free(&rotations[i]->flagged_memory);
    }
    free(probe->logs);
    *probe = (hm_work_probe){ probe->catalog, probe->escalations, .thorough = probe->thorough };
}
