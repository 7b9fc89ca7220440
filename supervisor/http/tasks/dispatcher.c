#include "supervisor/http/tasks/dispatcher.h"

#include "common/base/clock.h"
#include "common/store/roster.h"
#include "engine/queue/leases.h"
#include "engine/queue/reply_token.h"
#include "engine/store/catalog.h"
#include "supervisor/http/tasks/tasks.h"

#include <stdio.h>
#include <stdlib.h>

enum { READER_IDLE_MS = 5000 };

/* With many services, a visit to all of them skips some ticks. It must still renew them in time. */
enum { SERVICES_PER_MS = 2, LONGEST_SERVICES_MS = HM_WORKER_LIFE_MS / 3 };

/* Rounds */

static bool create_queues(http_dispatcher *self, const struct http_orders *orders, hm_error *err)
{
    hm_ops ops = hm_ops_in(&self->arena);
    HM_VECTOR(http_topic *) topics = { 0 };

    for (http_order *order = STAILQ_FIRST(orders); order; order = STAILQ_NEXT(order, link)) {
        HM_EACH (read, order->reads) {
            http_topic *topic = read->service->topic;

            if (topic->created)
                continue;
            topic->created = true;
            HM_PUSH(&self->arena, topics, topic);
            hm_ops_open_queue(&ops, &self->store, topic->queue.app, topic->name);
        }
    }
    if (!topics.count || hm_ops_run(&self->store, &ops, &self->arena, err))
        return true;
    HM_EACH (topic, topics)
        (*topic)->created = false;
    return false;
}

static void queue_order(http_dispatcher *self, const http_order *order)
{
    if (order->channel.ptr)
        hm_redis_queue(self->store.redis, "PUBLISH %S %S", order->channel, order->message);
    HM_EACH (read, order->reads) {
        const hm_queue *queue = &read->service->topic->queue;

        if (read->throttle_ms)
            hm_http_worker_queue_throttled_read(queue, read->service->worker->name, read->consumer,
                                                read->throttle_ms, &self->arena);
        else
            hm_redis_queue(self->store.redis,
                           "XREADGROUP GROUP " HM_WORKER_GROUP " %S COUNT %I STREAMS %S >",
                           read->consumer, (int64_t)read->count, queue->key);
    }
}

static bool receive_order(http_dispatcher *self, http_order *order, hm_error *err)
{
    const hm_resp *ignored;

    if (order->channel.ptr && !hm_redis_receive_any(&ignored, self->store.redis, &self->arena, err))
        return false;
    HM_EACH (read, order->reads)
        if (!hm_redis_receive_any(&read->reply, self->store.redis, order->arena, err))
            return false;
    return true;
}

static void queue_releases(http_dispatcher *self, const struct http_orders *orders)
{
    for (http_order *order = STAILQ_FIRST(orders); order; order = STAILQ_NEXT(order, link)) {
        HM_EACH (reply, order->replies)
            hm_releaser_want(&self->releaser, reply->queue->key, 0);
        HM_EACH (read, order->reads)
            hm_releaser_want(&self->releaser, read->service->topic->queue.key, read->count);
    }
    hm_releaser_send(&self->releaser, self->store.redis, &self->store, &self->arena);
}

static bool run_orders(http_dispatcher *self, const struct http_orders *orders, hm_error *err)
{
    hm_reply_writer writer = { &self->store, .arena = &self->arena };
    hm_redis *redis = self->store.redis;
    http_order *order;

    for (order = STAILQ_FIRST(orders); order; order = STAILQ_NEXT(order, link))
        HM_EACH (reply, order->replies)
            hm_reply_writer_add(&writer, *reply);
    if (!create_queues(self, orders, err) || !hm_reply_writer_send(&writer, redis, err))
        return false;
    queue_releases(self, orders);
    for (order = STAILQ_FIRST(orders); order; order = STAILQ_NEXT(order, link))
        queue_order(self, order);
    if (!hm_reply_writer_receive(&writer, redis, err) ||
        !hm_releaser_receive(&self->releaser, redis, &self->arena, err))
        return false;
    for (order = STAILQ_FIRST(orders); order; order = STAILQ_NEXT(order, link))
        if (!receive_order(self, order, err))
            return false;
    return hm_reply_writer_finish(&writer, err);
}

/* `error` is NULL after success. */
static void finish_orders(const struct http_orders *orders, const hm_error *error)
{
    for (http_order *order = STAILQ_FIRST(orders); order; order = STAILQ_NEXT(order, link)) {
        order->done = true;
        order->ok = !error;
        if (error)
            *order->err = *error;
        http_fiber_wake(order->fiber);
    }
}

/* Periodic work */

static bool send_heartbeat(http_dispatcher *self, bool first, hm_error *err)
{
    static const uint64_t keys[2][2] = { { 0, 0 }, { 0, 1 } };
    hm_str secret;

    if (!hm_leases_heartbeat(&secret, &self->store, hm_task_secret_new(&self->arena), first,
                             &self->arena, err))
        return false;
    snprintf(self->server->task_secret, sizeof self->server->task_secret, "%.*s",
             HM_STR_ARG(secret));
    self->secret[0] = hm_siphash(keys[0], secret);
    self->secret[1] = hm_siphash(keys[1], secret);
    return true;
}

static void close_idle_readers(http_dispatcher *self)
{
    while (self->idle_reader_count)
        hm_redis_free(self->idle_readers[--self->idle_reader_count]);
}

static bool reconnect(http_dispatcher *self, hm_error *err)
{
    if (!hm_store_connect(&self->store, err) || !send_heartbeat(self, true, err))
        return false;
    close_idle_readers(self);
    for (http_topic *topic = TAILQ_FIRST(&self->topics); topic; topic = TAILQ_NEXT(topic, link)) {
        topic->created = false;
        http_topic_announce(topic);
    }
    self->connected = true;
    return true;
}

static bool tick(http_dispatcher *self, hm_error *err)
{
    if (!hm_ms_until(self->readers_used_ms + READER_IDLE_MS))
        close_idle_readers(self);
    if (!hm_ms_until(self->refresh_at_ms)) {
        self->refresh_at_ms = hm_monotonic_ms() + HM_HEARTBEAT_MS - HTTP_TICK_MS / 2;
        if (!hm_store_refresh(&self->store, err) || !http_apps_read_throttles(self, true, err))
            return false;
    }
    return send_heartbeat(self, false, err) && http_topics_tick(self, err);
}

/*
 * The orders come last, so that no failure of the other work can follow a read. The other roles log
 * an outage of Redis, and each caller gets the error.
 */
static void run_round(http_dispatcher *self)
{
    struct http_orders orders = STAILQ_HEAD_INITIALIZER(orders);
    bool due = !hm_ms_until(self->tick_at_ms);
    bool services_due = due && !hm_ms_until(self->services_at_ms);
    hm_error err;

    hm_arena_reset(&self->arena);
    STAILQ_CONCAT(&orders, &self->orders);
    self->woken = false;
    if (due)
        self->tick_at_ms =
            hm_monotonic_ms() + (TAILQ_EMPTY(&self->topics) ? HM_HEARTBEAT_MS : HTTP_TICK_MS);

    bool ok = (self->connected || reconnect(self, &err)) && (!due || tick(self, &err)) &&
              http_apps_read_throttles(self, false, &err) &&
              http_services_report(self, services_due, &err) && run_orders(self, &orders, &err);
    if (!ok) {
        hm_redis_disconnect(self->store.redis);
        hm_releaser_clear(&self->releaser);
        self->connected = false;
    }
    finish_orders(&orders, ok ? NULL : &err);
    if (services_due) {
        self->services_at_ms =
            hm_monotonic_ms() +
            HM_MIN((int64_t)self->service_count / SERVICES_PER_MS, LONGEST_SERVICES_MS);
        http_services_free_unused(self);
        http_topics_free_unused(self);
    }
}

/* A process that is stopping sends no heartbeat, and ends its subscriptions as soon as it can. */
static void run(void *context)
{
    enum { STOPPING_PAUSE_MS = 10 };
    http_dispatcher *self = context;

    for (;;) {
        bool has_orders = !STAILQ_EMPTY(&self->orders);

        if (self->server->stopping && !has_orders) {
            http_services_free_unused(self);
            http_topics_free_unused(self);
            http_fiber_sleep(hm_monotonic_ms() + STOPPING_PAUSE_MS, -1);
        } else if (has_orders || self->woken || !hm_ms_until(self->tick_at_ms)) {
            run_round(self);
        } else {
            http_fiber_sleep(self->tick_at_ms, -1);
        }
    }
}

bool http_tasks_start(http_server *server, hm_error *err)
{
    http_dispatcher *self = server->dispatcher = hm_calloc(1, sizeof *self);

    self->server = server;
    STAILQ_INIT(&self->orders);
    TAILQ_INIT(&self->apps);
    TAILQ_INIT(&self->topics);
    TAILQ_INIT(&self->services);
    return hm_store_open(&self->store, server->config->redis.url, server->config->space, 0, err) &&
           http_fiber_start(&self->fiber, run, self, err);
}

/* Calls of other fibers */

void http_dispatcher_wake(http_dispatcher *dispatcher)
{
    dispatcher->woken = true;
    http_fiber_wake(dispatcher->fiber);
}

bool http_dispatcher_call(http_dispatcher *dispatcher, http_order *order, hm_error *err)
{
    order->fiber = http_fiber_self();
    order->err = err;
    order->done = false;
    STAILQ_INSERT_TAIL(&dispatcher->orders, order, link);
    http_fiber_wake(dispatcher->fiber);
    while (!order->done)
        http_fiber_sleep(INT64_MAX, -1);
    return order->ok;
}

bool http_dispatcher_connect(http_dispatcher *dispatcher, hm_error *err)
{
    return dispatcher->connected || http_dispatcher_call(dispatcher, &(http_order){ 0 }, err);
}

bool http_dispatcher_can_block(const http_dispatcher *dispatcher)
{
    return dispatcher->connected && dispatcher->busy_reader_count < HTTP_READERS &&
           !hm_redis_is_cluster(dispatcher->store.redis);
}

static bool store_and_read(const hm_resp **out, hm_store *store, hm_finished_tasks replies,
                           const hm_words *command, hm_arena *arena, hm_error *err)
{
    hm_reply_writer writer = { store, .arena = arena };

    HM_EACH (reply, replies)
        hm_reply_writer_add(&writer, *reply);
    if (!hm_reply_writer_send(&writer, store->redis, err))
        return false;
    hm_redis_queue_words(store->redis, command);
    return hm_reply_writer_receive(&writer, store->redis, err) &&
           hm_redis_receive_any(out, store->redis, arena, err) &&
           hm_reply_writer_finish(&writer, err);
}

bool http_dispatcher_read_blocking(const hm_resp **out, http_dispatcher *dispatcher,
                                   hm_finished_tasks replies, const hm_words *command,
                                   hm_arena *arena, hm_error *err)
{
    static const hm_resp nothing = { .type = HM_RESP_NIL };
    hm_store store = dispatcher->store;
    bool ok;

    store.redis = dispatcher->idle_reader_count
                      ? dispatcher->idle_readers[--dispatcher->idle_reader_count]
                      : hm_redis_clone(dispatcher->store.redis);
    *out = &nothing;
    dispatcher->busy_reader_count++;

    /* If Redis takes no more connections, the dispatcher's own and announcements still work. */
    if (hm_redis_connect(store.redis, err))
        ok = store_and_read(out, &store, replies, command, arena, err);
    else
        ok = !replies.count ||
             http_dispatcher_call(dispatcher, &(http_order){ .replies = replies }, err);
    if (!ok)
        hm_redis_disconnect(store.redis);
    dispatcher->busy_reader_count--;
    dispatcher->readers_used_ms = hm_monotonic_ms();
    dispatcher->idle_readers[dispatcher->idle_reader_count++] = store.redis;
    return ok;
}

bool http_borrow_client(hm_client **out, http_request *request, hm_error *err)
{
    return http_pool_acquire_client(out, &request->server->pools[HTTP_REDIS], request->app, err);
}

void http_return_client(http_request *request, hm_client *client)
{
    http_pool_release(&request->server->pools[HTTP_REDIS], client);
}
