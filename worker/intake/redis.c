/* The transport to Redis: keeps its connections and the heartbeat, and waits for their events. */
#include "common/base/clock.h"
#include "common/store/ops.h"
#include "engine/queue/reply_token.h"
#include "engine/store/builds.h"
#include "engine/store/catalog.h"
#include "engine/store/worker_topics.h"
#include "worker/intake/state.h"

#include <errno.h>

enum { POLL_PAUSE_MS = 20 };

/* Three connections, one for workflow histories, and spare ones for sentinels and DNS. */
enum { CONNECTION_FDS = 12, CLUSTER_FDS = 32 };

static bool open_transport(hm_intake *in, hm_error *err)
{
    const hm_intake_setup *setup = &in->setup;
    hm_str app = hm_str_of(setup->app);

    if (!hm_store_open(&in->store, setup->url, setup->space, 0, err) ||
        !hm_redis_new(&in->reader, setup->url, err) ||
        !hm_redis_new(&in->listener, setup->url, err))
        return false;
    in->topics_by_key.arena = &in->memory;
    HM_EACH (topic, in->topics) {
        topic->queue =
            (hm_queue){ &in->store, app, hm_queue_key(&in->store, &in->memory, app, topic->name) };
        hm_map_put(&in->topics_by_key, topic->queue.key, topic);
    }
    return true;
}

static void close_transport(hm_intake *in)
{
    hm_releaser_clear(&in->releaser);
    hm_store_close(&in->store);
    hm_stream_watcher_close(&in->watcher);
    hm_redis_free(in->reader);
    hm_redis_free(in->listener);
}

static size_t count_descriptors(const hm_intake *in)
{
    return CONNECTION_FDS + (hm_redis_is_cluster(in->store.redis) ? CLUSTER_FDS : 0);
}

void hm_intake_disconnect(hm_intake *in, const hm_error *why)
{
    hm_redis_disconnect(in->store.redis);
    hm_redis_disconnect(in->reader);
    hm_redis_disconnect(in->listener);
    hm_stream_watcher_close(&in->watcher);
    hm_releaser_clear(&in->releaser);
    in->watch_until_ms = 0;
    in->reading = NOT_READING;
    hm_intake_back_off(in, why);
}

static bool register_builds(hm_intake *in, hm_error *err)
{
    hm_strs queues = { 0 };

    HM_EACH (queue, in->setup.earlier_builds)
        HM_PUSH(&in->scratch, queues, hm_str_of(*queue));
    HM_EACH (topic, in->topics)
        HM_PUSH(&in->scratch, queues, topic->name);
    return hm_register_builds(&in->store, hm_str_of(in->setup.app), queues, &in->scratch, err);
}

static bool create_queues(hm_intake *in, hm_error *err)
{
    hm_arena *arena = &in->scratch;
    hm_ops ops = hm_ops_in(arena);

    HM_EACH (topic, in->topics) {
        if (!hm_register_worker_topic(&in->store, topic->queue.app, &topic->settings, arena, err))
            return false;
        hm_ops_open_queue(&ops, &in->store, topic->queue.app, topic->name);
    }
    return hm_ops_run(&in->store, &ops, arena, err);
}

/* Repeated at each heartbeat, because Redis may have been emptied or restored. */
static bool read_task_secret(hm_intake *in, hm_error *err)
{
    hm_str secret;

    if (!in->setup.reply_tokens)
        return true;
    if (!hm_task_secret_read(&secret, &in->store, &in->scratch, err))
        return false;
    hm_buf_free(&in->task_secret);
    hm_buf_add(&in->task_secret, secret);
    return true;
}

/* The heartbeat must precede the first read, or the reclaimer would take the tasks back. */
static bool connect_all(hm_intake *in, hm_error *err)
{
    if (!hm_roster_heartbeat(NULL, &in->store, &in->member, &in->scratch, err) ||
        !register_builds(in, err) || !create_queues(in, err) || !read_task_secret(in, err) ||
        (!hm_redis_is_cluster(in->store.redis) && !hm_redis_connect(in->reader, err)) ||
        !hm_intake_subscribe(in, err) || !hm_intake_read_throttles(in, true, err))
        return false;
    in->connected = true;
    in->tasks_changed = hm_intake_has_waiting(in); /* a suspect cannot start without Redis */
    in->beat_at_ms = hm_monotonic_ms() + HM_HEARTBEAT_MS;
    in->recover_at_ms = 0;
    return true;
}

/* Uses a script, because a full Redis would refuse a plain HSET. */
static bool store_outage(hm_intake *in, hm_error *err)
{
    hm_ops ops = hm_ops_in(&in->scratch);
    hm_str key = hm_outages_key(&in->store, &in->scratch);

    if (in->outage.len)
        hm_ops_add(&ops, "HSET", key, "%s %S", in->member.guid, hm_buf_str(&in->outage));
    else
        hm_ops_add(&ops, "HDEL", key, "%s", in->member.guid);
    in->outage_changed = !hm_ops_run(&in->store, &ops, &in->scratch, err);
    return !in->outage_changed;
}

static bool beat(hm_intake *in, int64_t now_ms, hm_error *err)
{
    in->beat_at_ms = now_ms + HM_HEARTBEAT_MS;
    in->outage_changed |= in->outage.len > 0; /* a missed heartbeat deletes the entry */
    if (!hm_roster_heartbeat(NULL, &in->store, &in->member, &in->scratch, err) ||
        !hm_store_refresh(&in->store, err) || !read_task_secret(in, err) ||
        !hm_intake_subscribe(in, err) || !hm_intake_read_throttles(in, true, err) ||
        !hm_intake_sweep(in, false, err) || (in->busy && !hm_intake_audit(in, err)))
        return false;
    if (in->failure_logged)
        hm_intake_notice(in, HM_INFO, "Redis at %s is reachable again",
                         hm_redis_name(in->store.redis));
    in->failure_logged = false;
    in->pause_ms = 0;
    return true;
}

static bool do_what_is_due(hm_intake *in, bool take, int64_t now_ms, hm_error *err)
{
    if (in->reading && now_ms > in->read_by_ms)
        return hm_fail(err, HM_UNAVAILABLE, "lost Redis at %s: a read got no answer",
                       hm_redis_name(in->reader));
    if (now_ms >= in->beat_at_ms && !beat(in, now_ms, err))
        return false;
    if (in->outage_changed && !store_outage(in, err))
        return false;
    if (!in->reading && now_ms >= in->recover_at_ms && !hm_intake_audit(in, err))
        return false;

    /* Do not read if an audit has just claimed tasks: the caller may run those before it waits. */
    return hm_intake_repeat_rollcalls(in, now_ms, err) &&
           hm_intake_store_finished(in, take && !in->stopped && !in->tasks_changed, err);
}

static bool send_due(hm_intake *intake, bool take, hm_error *err)
{
    int64_t now_ms = hm_monotonic_ms();

    intake->read_at_ms = INT64_MAX;
    if (!intake->connected && now_ms < intake->connect_at_ms)
        return true;
    if (!hm_store_connect(&intake->store, err)) {
        if (err->code == HM_INVALID)
            return false;
        hm_intake_disconnect(intake, err);
    } else if ((!intake->connected && !connect_all(intake, err)) ||
               !do_what_is_due(intake, take, now_ms, err)) {
        hm_intake_disconnect(intake, err);
    }
    return true;
}

static int64_t next_deadline_ms(const hm_intake *in)
{
    if (!in->connected)
        return in->connect_at_ms;

    return HM_MIN(HM_MIN(in->beat_at_ms, in->read_at_ms),
                  HM_MIN(in->rollcall_at_ms, hm_intake_progress_due_ms(in)));
}

/*
 * poll() refuses more descriptors than the open-file limit, which may be lowered while we run. They
 * are then polled one by one, after a pause.
 */
static void poll_all(struct pollfd *fds, size_t count, int timeout_ms)
{
    if (poll(fds, count, timeout_ms) >= 0)
        return;

    bool refused = errno != EINTR;
    if (refused)
        poll(NULL, 0, POLL_PAUSE_MS);
    for (size_t i = 0; i < count; i++)
        if (!refused || poll(&fds[i], 1, 0) < 0)
            fds[i].revents = 0;
}

static void wait_for_events(hm_intake *intake, struct pollfd *fds, size_t count,
                            int64_t deadline_ms)
{
    bool arrived = false;
    hm_error err;

    /* The read's reply may be buffered already: it often arrives with the preceding replies. */
    if (intake->reading && !hm_redis_await(&arrived, intake->reader, 0, -1, &err))
        hm_intake_disconnect(intake, &err);

    bool has_work =
        arrived || intake->tasks_changed || (intake->connected && intake->finished.first);
    fds[0] = (struct pollfd){ intake->reading ? hm_redis_fd(intake->reader) : -1, POLLIN, 0 };
    if (intake->watch_until_ms)
        fds[0].fd = hm_stream_watcher_fd(intake->watcher);
    fds[1] = (struct pollfd){ hm_redis_fd(intake->listener), POLLIN, 0 };
    poll_all(fds, count, has_work ? 0 : hm_ms_until(HM_MIN(deadline_ms, next_deadline_ms(intake))));

    hm_arena_reset(&intake->scratch);
    if (fds[0].revents)
        intake->watch_until_ms = 0;
    if ((intake->reading && (arrived || fds[0].revents) && !hm_intake_receive_read(intake, &err)) ||
        (fds[1].revents && !hm_intake_listen(intake, &err)))
        hm_intake_disconnect(intake, &err);
}

static void release_unstarted(hm_intake *in)
{
    hm_error err;

    if (!hm_intake_release_unstarted(in, &err))
        hm_intake_disconnect(in, &err);
}

/* Errors are ignored: the reclaimer cleans up once the heartbeat has expired. */
static void deregister(hm_intake *in)
{
    hm_error ignored;

    HM_EACH (topic, in->topics)
        if (!hm_queue_delete_consumer(&topic->queue, hm_str_of(in->member.guid), &in->scratch,
                                      &ignored))
            return;
    hm_roster_leave(&in->store, &in->member, &in->scratch, &ignored);
}

static size_t count_replies(const hm_intake *in)
{
    size_t count = 0;

    for (const claimed_task *task = in->finished.first; task; task = task->next)
        count += task->reply.ptr != NULL;
    return count;
}

static bool leave(hm_intake *intake, int64_t deadline_ms, hm_error *err)
{
    for (;;) {
        if (!hm_intake_send(intake, false, err))
            return false;
        if (intake->connected) {
            deregister(intake);
            return true;
        }

        size_t unsent = count_replies(intake);
        if (!unsent)
            return true;
        if (intake->connect_at_ms > deadline_ms)
            return hm_fail(err, HM_UNAVAILABLE,
                           "stopped with %zu %s that Redis at %s did not take; that work will be "
                           "done again",
                           unsent, unsent == 1 ? "reply" : "replies",
                           hm_redis_name(intake->store.redis));
        poll(NULL, 0, hm_ms_until(intake->connect_at_ms));
    }
}

const hm_transport hm_redis_transport = {
    .open = open_transport,
    .close = close_transport,
    .send = send_due,
    .wait = wait_for_events,
    .release_unstarted = release_unstarted,
    .leave = leave,
    .descriptors = count_descriptors,
};
