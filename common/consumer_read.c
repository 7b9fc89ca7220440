/* A consumer's round: reading its logs, and relaying the parcels that it finds in them. */
#include "common/clock.h"
#include "common/consumer.h"

#include <poll.h>
#include <stdio.h>

enum { PATIENCE_MS = 10000 };

struct place {
    hm_str stream, id;
};

typedef HM_VECTOR(struct place) places;

static places where_to_read(const hm_consumer *consumer, hm_arena *arena)
{
    places all = { 0 };

    HM_PUSH(arena, all, (struct place){ consumer->bell, hm_str_of(consumer->bell_cursor) });
    HM_EACH (feed, consumer->feeds)
        if ((*feed)->held && !(*feed)->delayed)
            HM_PUSH(arena, all, (struct place){ (*feed)->stream, hm_str_of((*feed)->position) });
    return all;
}

static void queue_xread(hm_consumer *consumer, const struct place *at, size_t count, int block_ms,
                        hm_arena *arena)
{
    hm_words read = hm_words_in(arena);

    hm_words_add(&read, "XREAD COUNT %I", consumer->batch_size);
    if (block_ms)
        hm_words_add(&read, "BLOCK %I", (int64_t)block_ms);
    hm_words_str(&read, HM_STR("STREAMS"));
    for (size_t i = 0; i < count; i++)
        hm_words_str(&read, at[i].stream);
    for (size_t i = 0; i < count; i++)
        hm_words_str(&read, at[i].id);
    hm_redis_queue_words(consumer->store->redis, &read);
}

static void queue_clock(hm_consumer *consumer, hm_arena *arena)
{
    hm_redis_queue(consumer->store->redis, "TIME");
    hm_redis_queue(consumer->store->redis, "GET %S", hm_epoch_key(consumer->store, arena));
}

static bool receive_clock(hm_round *round, hm_consumer *consumer, hm_arena *arena, hm_error *err)
{
    const hm_resp *time, *epoch;

    if (!hm_redis_receive(&time, consumer->store->redis, arena, err) ||
        !hm_redis_receive(&epoch, consumer->store->redis, arena, err))
        return false;
    round->now_us = hm_resp_time_us(time);
    round->epoch = hm_resp_int(epoch, 0);
    return true;
}

/* Whether `fd` became readable before the process stopped, the time came, or `wake_fd` did. */
static bool wait_for(hm_consumer *consumer, int fd, int64_t until_ms, int wake_fd)
{
    struct pollfd fds[] = { { fd, POLLIN, 0 },
                            { consumer->process->signal_fd, POLLIN, 0 },
                            { wake_fd, POLLIN, 0 } };

    while (!fds[2].revents && hm_ms_until(until_ms) && !hm_process_stopping(consumer->process))
        if (poll(fds, HM_COUNT(fds), hm_ms_until(until_ms)) > 0 && fds[0].revents)
            return true;
    return false;
}

static void hear_bell(hm_round *round, hm_consumer *consumer, hm_entries entries, hm_arena *arena)
{
    HM_EACH (entry, entries) {
        snprintf(consumer->bell_cursor, sizeof consumer->bell_cursor, "%.*s",
                 HM_STR_ARG(entry->id));
        if (hm_str_is(entry->label, HM_ROSTER_CHANGED))
            consumer->next_beat_ms = 0;
        else
            HM_PUSH(arena, round->bell, *entry);
    }
}

static hm_feed *feed_of(const hm_consumer *consumer, hm_str stream)
{
    HM_EACH (feed, consumer->feeds)
        if ((*feed)->held && hm_str_eq((*feed)->stream, stream))
            return *feed;
    return NULL;
}

static void sort_streams(hm_round *round, hm_consumer *consumer, const hm_resp *streams,
                         hm_arena *arena)
{
    HM_EACH (stream, *streams) {
        hm_str name = hm_resp_at(stream, 0)->text;
        const hm_resp *list = hm_resp_at(stream, 1);
        hm_entries entries = { HM_NEW_ARRAY(arena, hm_entry, list->count), 0, list->count };
        hm_feed *feed = feed_of(consumer, name);

        HM_EACH (entry, *list)
            hm_entries_add(&entries, entry, arena);
        if (hm_str_eq(name, consumer->bell)) {
            hear_bell(round, consumer, entries, arena);
        } else if (feed && entries.count) {
            consumer->largest_batch = HM_MAX(consumer->largest_batch, list->count);
            HM_PUSH(arena, round->batches,
                    (hm_batch){ feed, feed->tenure, entries, hm_ops_in(arena), hm_words_in(arena),
                                .last_id = entries.items[entries.count - 1].id });
        }
    }
}

static hm_entries take_parcels(hm_batch *batch, hm_arena *arena)
{
    hm_entries parcels = { 0 };

    HM_EACH (entry, batch->entries) {
        if (hm_str_is(entry->label, HM_PARCEL))
            HM_PUSH(arena, parcels, *entry);
        else
            batch->entries.items[batch->offered++] = *entry;
    }
    batch->entries.count = batch->offered;
    return parcels;
}

/* Leaves in the round only the batches that have events, and whose parcels are delivered. */
static bool relay(hm_round *round, hm_consumer *consumer, hm_arena *arena, hm_error *err)
{
    hm_shipments shipments = { 0 };
    size_t parcels = 0, kept = 0;

    HM_EACH (batch, round->batches) {
        hm_shipment shipment = { batch->feed->stream, take_parcels(batch, arena), false };

        parcels += shipment.parcels.count;
        HM_PUSH(arena, shipments, shipment);
    }
    if (!parcels)
        return true;
    if (!hm_relay_deliver(consumer->store, shipments, consumer->deliver_script, arena, err))
        return false;
    for (size_t i = 0; i < shipments.count; i++) {
        const hm_batch *batch = &round->batches.items[i];

        if (shipments.items[i].delayed)
            hm_consumer_delay(consumer, batch->feed);
        else if (batch->entries.count)
            round->batches.items[kept++] = *batch;
        else
            snprintf(batch->feed->position, sizeof batch->feed->position, "%.*s",
                     HM_STR_ARG(batch->last_id));
    }
    round->batches.count = kept;
    return true;
}

static bool prepare(hm_consumer *consumer, hm_arena *arena, hm_error *err)
{
    if (!hm_consumer_beat(consumer, arena, err))
        return false;
    hm_consumer_commit_parcels(consumer, arena);
    return true;
}

static void begin_round(hm_consumer *consumer)
{
    consumer->round_began_ms = hm_monotonic_ms();
    consumer->largest_batch = 0;
}

/*
 * A read behind a commit does not block: a refusal must be acted on at once, and Valkey 9.1 hangs
 * if the command after a blocked one came in two pieces, as the end of a long pipeline may.
 */
static bool begin_read(hm_consumer *consumer, hm_arena *arena, hm_error *err)
{
    if (!prepare(consumer, arena, err))
        return false;

    places all = where_to_read(consumer, arena);
    int block_ms = HM_MAX(hm_ms_until(consumer->next_beat_ms), 1);
    queue_xread(consumer, all.items, all.count, consumer->committing.count ? 0 : block_ms, arena);
    queue_clock(consumer, arena);
    if (!hm_consumer_hear_verdicts(consumer, arena, err))
        return false;
    consumer->read_deadline_ms = hm_monotonic_ms() + HM_BEAT_MS + PATIENCE_MS;
    return true;
}

static bool read_one_server(hm_round *out, hm_consumer *consumer, int64_t until_ms, int wake_fd,
                            hm_arena *arena, hm_error *err)
{
    hm_redis *redis = consumer->store->redis;
    const hm_resp *streams;
    bool arrived;

    if ((!consumer->read_deadline_ms && !begin_read(consumer, arena, err)) ||
        !hm_redis_await(&arrived, redis, 0, -1, err))
        return false;
    if (!arrived && !wait_for(consumer, hm_redis_fd(redis),
                              HM_MIN(until_ms, consumer->read_deadline_ms), wake_fd)) {
        if (hm_process_stopping(consumer->process))
            hm_redis_disconnect(redis); /* the only way to end a blocked read */
        else if (!hm_ms_until(consumer->read_deadline_ms))
            return hm_fail(err, HM_UNAVAILABLE, "lost Redis at %s: it has stopped answering",
                           hm_redis_name(redis));
        return true;
    }
    consumer->read_deadline_ms = 0;
    if (!hm_redis_receive(&streams, redis, arena, err) || !receive_clock(out, consumer, arena, err))
        return false;
    begin_round(consumer);
    sort_streams(out, consumer, streams, arena);
    return relay(out, consumer, arena, err);
}

static bool post_lookouts(hm_consumer *consumer, hm_arena *arena, hm_error *err)
{
    places all = where_to_read(consumer, arena);

    HM_EACH (at, all)
        if (!hm_lookout_watch(&consumer->lookout, consumer->store->redis, at->stream, at->id, err))
            return false;
    return true;
}

/* No read blocks here. The clock comes last, as other nodes might answer before the logs' own. */
static bool read_cluster(hm_round *out, hm_consumer *consumer, int64_t until_ms, int wake_fd,
                         hm_arena *arena, hm_error *err)
{
    const hm_resp *streams;

    if (consumer->idle) {
        if (!post_lookouts(consumer, arena, err))
            return false;
        if (!wait_for(consumer, hm_lookout_fd(consumer->lookout),
                      HM_MIN(until_ms, consumer->next_beat_ms), wake_fd) &&
            hm_ms_until(consumer->next_beat_ms))
            return true;
    }
    hm_lookout_clear(consumer->lookout, arena);
    if (!prepare(consumer, arena, err))
        return false;

    places all = where_to_read(consumer, arena);
    HM_EACH (at, all)
        queue_xread(consumer, at, 1, 0, arena);
    if (!hm_consumer_hear_verdicts(consumer, arena, err))
        return false;
    begin_round(consumer);
    for (size_t i = 0; i < all.count; i++) {
        if (!hm_redis_receive(&streams, consumer->store->redis, arena, err))
            return false;
        sort_streams(out, consumer, streams, arena);
    }
    consumer->idle = !out->batches.count && !hm_consumer_owes_commits(consumer);
    if (!relay(out, consumer, arena, err))
        return false;
    queue_clock(consumer, arena);
    return receive_clock(out, consumer, arena, err);
}

bool hm_consumer_read_until(hm_round *out, hm_consumer *consumer, int64_t until_ms, int wake_fd,
                            hm_arena *arena, hm_error *err)
{
    *out = (hm_round){ 0 };
    return hm_redis_is_cluster(consumer->store->redis)
               ? read_cluster(out, consumer, until_ms, wake_fd, arena, err)
               : read_one_server(out, consumer, until_ms, wake_fd, arena, err);
}

bool hm_consumer_read(hm_round *out, hm_consumer *consumer, hm_arena *arena, hm_error *err)
{
    return hm_consumer_read_until(out, consumer, INT64_MAX, -1, arena, err);
}
