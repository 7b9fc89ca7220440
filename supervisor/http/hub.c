#include "supervisor/http/hub.h"

#include "common/clock.h"

#include <stdlib.h>

enum { RETRY_MS = 250, MESSAGES_AT_ONCE = 256 };

/* A channel is dropped only while no answer about it is due, so that each finds the right one. */
typedef enum channel_state { WANTED, ASKED, SUBSCRIBED } channel_state;

typedef struct http_channel {
    LIST_HEAD(, http_listener) listeners;
    channel_state state;
    hm_str key; /* "P" for a pattern or else "C", and the name */
} http_channel;

static void tell(const http_channel *channel, hm_str message, hm_arena *arena)
{
    for (http_listener *listener = LIST_FIRST(&channel->listeners); listener;
         listener = LIST_NEXT(listener, link))
        listener->hear(listener->subject, message, arena);
}

static void command(http_hub *hub, const http_channel *channel, const char *verb)
{
    hm_redis_queue(hub->redis, "%s%s %S", channel->key.ptr[0] == 'P' ? "P" : "", verb,
                   hm_str_skip(channel->key, 1));
}

/* Brings the subscriptions into line with the listeners. */
static void review(http_hub *hub, hm_arena *arena)
{
    bool connected = hm_redis_fd(hub->redis) >= 0;
    HM_VECTOR(http_channel *) unused = { 0 };
    size_t cursor = 0;

    for (http_channel *channel; (channel = hm_map_next(&hub->channels, &cursor));) {
        if (!connected)
            channel->state = WANTED;
        if (LIST_EMPTY(&channel->listeners) && channel->state != ASKED) {
            HM_PUSH(arena, unused, channel);
        } else if (connected && channel->state == WANTED) {
            command(hub, channel, "SUBSCRIBE");
            channel->state = ASKED;
        }
    }
    HM_EACH (channel, unused) {
        if ((*channel)->state == SUBSCRIBED)
            command(hub, *channel, "UNSUBSCRIBE");
        hm_map_remove(&hub->channels, (*channel)->key);
        free((char *)(*channel)->key.ptr);
        free(*channel);
    }
    hub->changed = !connected;
}

static void deliver(http_hub *hub, const hm_resp *reply, hm_arena *arena)
{
    hm_str kind = hm_resp_at(reply, 0)->text;
    bool pattern = hm_str_starts(kind, HM_STR("p"));
    http_channel *channel = hm_map_get(
        &hub->channels, hm_join(arena, "%s%S", pattern ? "P" : "C", hm_resp_at(reply, 1)->text));

    if (!channel)
        return;
    kind = hm_str_skip(kind, pattern);
    if (hm_str_is(kind, "message") && channel->state == SUBSCRIBED) {
        tell(channel, hm_resp_at(reply, reply->count - 1)->text, arena);
    } else if (hm_str_is(kind, "subscribe")) {
        channel->state = SUBSCRIBED;
        hub->changed |= LIST_EMPTY(&channel->listeners);
        tell(channel, HM_NO_STR, arena);
    }
}

/* Takes some of what has come, and then lets others run. */
static bool listen_once(http_hub *hub, hm_arena *arena, hm_error *err)
{
    bool arrived = true;

    for (int i = 0; arrived && i < MESSAGES_AT_ONCE; i++) {
        const hm_resp *reply = NULL;

        hm_arena_reset(arena);
        if (hub->changed)
            review(hub, arena);
        if (!hm_redis_await(&arrived, hub->redis, 0, -1, err) ||
            (arrived && !hm_redis_receive(&reply, hub->redis, arena, err)))
            return false;
        if (arrived)
            deliver(hub, reply, arena);
    }
    if (hub->channels.count)
        http_fiber_sleep(arrived || hub->changed ? 0 : INT64_MAX, hm_redis_fd(hub->redis));
    return true;
}

static void run(void *subject)
{
    http_hub *hub = subject;
    hm_arena arena = { 0 };
    hm_error ignored; /* the other roles log an outage */

    while (hub->channels.count) {
        if (hm_redis_connect(hub->redis, &ignored) && listen_once(hub, &arena, &ignored))
            continue;
        hm_redis_disconnect(hub->redis);
        hm_arena_reset(&arena);
        review(hub, &arena);
        if (hub->channels.count)
            http_fiber_sleep(hm_monotonic_ms() + RETRY_MS, -1);
    }
    hm_redis_disconnect(hub->redis);
    hm_arena_free(&arena);
    hm_map_free(&hub->channels);
    hub->fiber = NULL;
}

static void note_change(http_hub *hub)
{
    hub->changed = true;
    http_fiber_wake(hub->fiber);
}

bool http_hub_join(http_hub *hub, http_listener *listener, hm_str name, bool pattern, hm_error *err)
{
    if (!hub->fiber && !http_fiber_start(&hub->fiber, run, hub, err))
        return false;

    hm_arena arena = { 0 };
    hm_str key = hm_join(&arena, "%s%S", pattern ? "P" : "C", name);
    http_channel *channel = hm_map_get(&hub->channels, key);

    if (!channel) {
        channel = hm_calloc(1, sizeof *channel);
        channel->key = (hm_str){ hm_str_dup(key), key.len };
        hm_map_put(&hub->channels, channel->key, channel);
        note_change(hub);
    }
    listener->channel = channel;
    LIST_INSERT_HEAD(&channel->listeners, listener, link);
    if (channel->state == SUBSCRIBED)
        listener->hear(listener->subject, HM_NO_STR, &arena);
    hm_arena_free(&arena);
    return true;
}

bool http_hub_hears(const http_listener *listener)
{
    return listener->channel && listener->channel->state == SUBSCRIBED;
}

void http_hub_leave(http_hub *hub, http_listener *listener)
{
    if (!listener->channel)
        return;
    LIST_REMOVE(listener, link);
    if (LIST_EMPTY(&listener->channel->listeners))
        note_change(hub);
    listener->channel = NULL;
}
