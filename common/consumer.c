#include "common/consumer.h"

#include "common/clock.h"
#include "common/log.h"

#include <poll.h>
#include <stdio.h>

static const unsigned char take_lua[] = {
#include "common/lua/take.inc"
    '\0'
};
static const hm_script take_script = { take_lua, HM_SCRIPT_DRAINS };

static const unsigned char commit_lua[] = {
#include "common/lua/apply.inc"
#include "common/lua/commit.inc"
    '\0'
};
static const hm_script plain_commit_script = { commit_lua, HM_SCRIPT_DRAINS };

#define ROSTER_CHANGED "roster"

/* Entries from each log. It starts small, and stays small while they are costly to serve. */
enum { FIRST_BATCH = 4, LARGEST_BATCH = 64, ROUND_BYTES = 16 * 1024 * 1024, ROUND_MS = 250 };
enum { TOKEN_LENGTH = 16, PATIENCE_MS = 10000 };

hm_str hm_bell_key(const hm_store *store, hm_arena *arena, hm_str guid)
{
    return hm_key(store, arena, "bell:%S", guid);
}

hm_str hm_epoch_key(const hm_store *store, hm_arena *arena)
{
    return hm_log_key(store, arena, HM_ACTIVATION_LOG, "epoch");
}

void hm_consumer_init(hm_consumer *out, hm_process *process, hm_store *store, const char *role)
{
    *out = (hm_consumer){
        .process = process,
        .store = store,
        .member = { role, process->guid, process->predecessor, HM_ROLE_LIFE_MS },
        .bell_cursor = "0-0",
    };
    hm_random_init(&out->random);
}

void hm_consumer_reset(hm_consumer *consumer)
{
    hm_arena_reset(&consumer->memory);
    memset(&consumer->feeds, 0, sizeof consumer->feeds);
    memset(&consumer->committing, 0, sizeof consumer->committing);
    consumer->bell =
        hm_bell_key(consumer->store, &consumer->memory, hm_str_of(consumer->member.guid));
    consumer->batch_size = FIRST_BATCH;
    consumer->read_deadline_ms = 0;
}

hm_feed *hm_consumer_add(hm_consumer *consumer, hm_str stream, hm_str lease, size_t seat)
{
    hm_arena *memory = &consumer->memory;
    hm_feed *feed = HM_NEW(memory, hm_feed);

    feed->stream = hm_arena_copy(memory, stream);
    feed->lease = hm_arena_copy(memory, lease);
    feed->seat = seat;
    HM_PUSH(memory, consumer->feeds, feed);
    consumer->next_beat_ms = 0;
    return feed;
}

hm_feed *hm_consumer_add_log(hm_consumer *consumer, int log, size_t seat)
{
    return hm_consumer_add(consumer, hm_inbox_key(consumer->store, &consumer->memory, log),
                           hm_log_key(consumer->store, &consumer->memory, log, "lease"), seat);
}

static void let_go(hm_feed *feed)
{
    feed->tenure += feed->held;
    feed->held = false;
}

static void take_verdict(hm_consumer *consumer, hm_feed *feed, const hm_resp *verdict)
{
    if (verdict->type != HM_RESP_STRING && verdict->integer != 1) {
        let_go(feed);
        consumer->next_beat_ms = 0; /* find out whether it is ours to take back */
        return;
    }
    if (verdict->type == HM_RESP_STRING)
        hm_log(HM_ERROR, "Redis refused part of a commit on \"%s\": %s", feed->stream.ptr,
               verdict->text.ptr);
    if (consumer->committed)
        consumer->committed(consumer->committed_context, feed);
}

static bool receive_commits(hm_consumer *consumer, hm_arena *arena, hm_error *err)
{
    for (size_t next = 0; next < consumer->committing.count;) {
        const hm_resp *verdicts;

        if (!hm_redis_receive(&verdicts, consumer->store->redis, arena, err))
            return false;
        for (size_t i = 0; i < HM_MAX(verdicts->count, 1) && next < consumer->committing.count; i++)
            take_verdict(consumer, consumer->committing.items[next++], hm_resp_at(verdicts, i));
    }
    consumer->committing.count = 0;
    return true;
}

static void queue_take(hm_consumer *consumer, hm_feed *feed, hm_arena *arena)
{
    hm_words keys = hm_words_in(arena), args = hm_words_in(arena);

    snprintf(feed->token, sizeof feed->token, "%s",
             hm_random_id(&consumer->random, arena, TOKEN_LENGTH).ptr);
    snprintf(feed->cursor, sizeof feed->cursor, "0-0");
    hm_words_add(&keys, "%S %S", feed->lease, feed->stream);
    hm_words_add(&args, "%s %s", feed->token, consumer->member.guid);
    hm_redis_queue_script(consumer->store->redis, &take_script, &keys, &args);
}

static bool take_share(hm_consumer *consumer, hm_strs live, hm_arena *arena, hm_error *err)
{
    HM_VECTOR(hm_feed *) taken = { 0 };

    HM_EACH (feed, consumer->feeds) {
        if (!live.count ||
            !hm_str_is(live.items[(*feed)->seat % live.count], consumer->member.guid)) {
            let_go(*feed);
        } else if (!(*feed)->held) {
            queue_take(consumer, *feed, arena);
            HM_PUSH(arena, taken, *feed);
        }
    }
    HM_EACH (feed, taken) {
        const hm_resp *reply;

        if (!hm_redis_receive(&reply, consumer->store->redis, arena, err))
            return false;
        (*feed)->held = reply->integer == 1;
        if (!(*feed)->held && !(*feed)->unusable)
            hm_log(HM_ERROR, "the key \"%s\" is not a stream; its events wait until it is deleted",
                   (*feed)->stream.ptr);
        (*feed)->unusable = !(*feed)->held;
    }
    return true;
}

static bool beat(hm_strs *live, hm_consumer *consumer, hm_arena *arena, hm_error *err)
{
    consumer->next_beat_ms = 0;
    if (!receive_commits(consumer, arena, err) || !hm_store_refresh(consumer->store, err) ||
        !hm_roster_beat(live, consumer->store, &consumer->member, arena, err) ||
        !take_share(consumer, *live, arena, err))
        return false;
    consumer->next_beat_ms = hm_monotonic_ms() + HM_BEAT_MS;
    hm_process_alive(consumer->process);
    return true;
}

bool hm_consumer_beat(hm_consumer *consumer, hm_arena *arena, hm_error *err)
{
    hm_strs live;

    return hm_monotonic_ms() < consumer->next_beat_ms || beat(&live, consumer, arena, err);
}

static bool tell_others(hm_consumer *consumer, hm_strs live, hm_arena *arena, hm_error *err)
{
    hm_ops ops = hm_ops_in(arena);

    HM_EACH (guid, live)
        if (!hm_str_is(*guid, consumer->member.guid))
            hm_ops_post(&ops, hm_bell_key(consumer->store, arena, *guid), HM_STR(ROSTER_CHANGED),
                        HM_STR("{}"));
    return hm_ops_run(consumer->store, &ops, arena, err);
}

bool hm_consumer_join(hm_consumer *consumer, hm_arena *arena, hm_error *err)
{
    hm_strs live;

    return beat(&live, consumer, arena, err) && tell_others(consumer, live, arena, err);
}

void hm_consumer_leave(hm_consumer *consumer)
{
    hm_store *store = consumer->store;
    hm_arena arena = { 0 };
    hm_error ignored; /* the others will notice the silence instead */
    hm_strs live;

    if (consumer->read_deadline_ms)
        hm_redis_disconnect(store->redis);
    if (consumer->bell.ptr && hm_redis_fd(store->redis) >= 0)
        receive_commits(consumer, &arena, &ignored);
    if (consumer->bell.ptr && hm_store_connect(store, &ignored) &&
        hm_roster_leave(store, &consumer->member, &arena, &ignored) &&
        hm_redis_call(NULL, store->redis, &arena, &ignored, "DEL %S", consumer->bell) &&
        hm_roster_read(&live, store, consumer->member.role, &arena, &ignored))
        tell_others(consumer, live, &arena, &ignored);
    consumer->bell = HM_NO_STR;
    consumer->read_deadline_ms = 0;
    hm_arena_free(&arena);
}

void hm_consumer_close(hm_consumer *consumer)
{
    hm_consumer_leave(consumer);
    hm_arena_free(&consumer->memory);
}

/*
 * A read behind a commit does not block: a refusal must be acted on at once, and Valkey 9.1 hangs
 * if the command after a blocked one came in two pieces, as the end of a long pipeline may.
 */
static void queue_read(hm_consumer *consumer, hm_arena *arena)
{
    hm_redis *redis = consumer->store->redis;
    hm_words read = hm_words_in(arena), cursors = hm_words_in(arena);
    int block_ms = hm_ms_until(consumer->next_beat_ms);

    hm_words_add(&read, "XREAD COUNT %I", consumer->batch_size);
    if (!consumer->committing.count)
        hm_words_add(&read, "BLOCK %I", (int64_t)HM_MAX(block_ms, 1));
    hm_words_add(&read, "STREAMS %S", consumer->bell);
    hm_words_str(&cursors, hm_str_of(consumer->bell_cursor));
    HM_EACH (feed, consumer->feeds) {
        if ((*feed)->held) {
            hm_words_str(&read, (*feed)->stream);
            hm_words_str(&cursors, hm_str_of((*feed)->cursor));
        }
    }
    hm_words_append(&read, &cursors);
    hm_redis_queue_words(redis, &read);
    hm_redis_queue(redis, "TIME");
    hm_redis_queue(redis, "GET %S", hm_epoch_key(consumer->store, arena));
}

/* *arrived is false if the process is stopping, the time has come, or `wake_fd` is readable. */
static bool await_read(bool *arrived, hm_consumer *consumer, int64_t until_ms, int wake_fd,
                       hm_error *err)
{
    hm_redis *redis = consumer->store->redis;
    struct pollfd fds[] = { { hm_redis_fd(redis), POLLIN, 0 },
                            { consumer->process->signal_fd, POLLIN, 0 },
                            { wake_fd, POLLIN, 0 } };

    if (!hm_redis_await(arrived, redis, 0, -1, err))
        return false;
    while (!*arrived && !fds[2].revents && hm_ms_until(until_ms) &&
           !hm_process_stopping(consumer->process)) {
        int timeout_ms = hm_ms_until(HM_MIN(until_ms, consumer->read_deadline_ms));

        *arrived = poll(fds, HM_COUNT(fds), timeout_ms) > 0 && fds[0].revents;
        if (!*arrived && !hm_ms_until(consumer->read_deadline_ms))
            return hm_fail(err, HM_UNAVAILABLE, "lost Redis at %s: it has stopped answering",
                           hm_redis_name(redis));
    }
    return true;
}

void hm_entries_add(hm_entries *entries, const hm_resp *entry, hm_arena *arena)
{
    const hm_resp *fields = hm_resp_at(entry, 1);
    hm_str id = hm_resp_at(entry, 0)->text, label = hm_resp_at(fields, 0)->text;
    size_t next = 0;

    do {
        HM_PUSH(arena, *entries, (hm_entry){ id, label, hm_resp_at(fields, next + 1)->text });
        next += 2;
    } while (next < fields->count && hm_str_eq(fields->items[next].text, label));
}

static hm_entries read_entries(const hm_resp *list, hm_arena *arena)
{
    hm_entries entries = { HM_NEW_ARRAY(arena, hm_entry, list->count), 0, list->count };

    HM_EACH (entry, *list)
        hm_entries_add(&entries, entry, arena);
    return entries;
}

static void hear_bell(hm_round *round, hm_consumer *consumer, hm_entries entries, hm_arena *arena)
{
    HM_EACH (entry, entries) {
        snprintf(consumer->bell_cursor, sizeof consumer->bell_cursor, "%.*s",
                 HM_STR_ARG(entry->id));
        if (hm_str_is(entry->label, ROSTER_CHANGED))
            consumer->next_beat_ms = 0;
        else
            HM_PUSH(arena, round->bell, *entry);
    }
}

static void sort_streams(hm_round *round, hm_consumer *consumer, const hm_resp *streams,
                         hm_arena *arena)
{
    size_t next = 0; /* the streams come in the order that they were asked for */

    HM_EACH (stream, *streams) {
        hm_str name = hm_resp_at(stream, 0)->text;
        hm_entries entries = read_entries(hm_resp_at(stream, 1), arena);

        if (hm_str_eq(name, consumer->bell)) {
            hear_bell(round, consumer, entries, arena);
            continue;
        }
        while (next < consumer->feeds.count &&
               !hm_str_eq(consumer->feeds.items[next]->stream, name))
            next++;

        hm_feed *feed = next < consumer->feeds.count ? consumer->feeds.items[next] : NULL;
        consumer->largest_batch = HM_MAX(consumer->largest_batch, hm_resp_at(stream, 1)->count);
        if (feed && feed->held && entries.count)
            HM_PUSH(
                arena, round->batches,
                (hm_batch){ feed, feed->tenure, entries, hm_ops_in(arena), hm_words_in(arena) });
    }
}

/* Scales the next read by what this round has cost so far, in memory and in time. */
static void fit_batch_size(hm_consumer *consumer, const hm_arena *arena)
{
    size_t elapsed_ms = (size_t)(hm_monotonic_ms() - consumer->round_began_ms);
    size_t by_bytes = consumer->largest_batch * ROUND_BYTES / (arena->used + 1);
    size_t by_time = consumer->largest_batch * ROUND_MS / (elapsed_ms + 1);
    size_t fitting = HM_MIN(HM_MIN(by_bytes, by_time), LARGEST_BATCH);

    consumer->batch_size = (int64_t)HM_MAX(fitting, 1);
}

static bool begin_read(hm_consumer *consumer, hm_arena *arena, hm_error *err)
{
    if (!hm_consumer_beat(consumer, arena, err))
        return false;
    queue_read(consumer, arena);
    if (!receive_commits(consumer, arena, err))
        return false;
    consumer->read_deadline_ms = hm_monotonic_ms() + HM_BEAT_MS + PATIENCE_MS;
    return true;
}

bool hm_consumer_read(hm_round *out, hm_consumer *consumer, hm_arena *arena, hm_error *err)
{
    return hm_consumer_read_until(out, consumer, INT64_MAX, -1, arena, err);
}

bool hm_consumer_read_until(hm_round *out, hm_consumer *consumer, int64_t until_ms, int wake_fd,
                            hm_arena *arena, hm_error *err)
{
    hm_redis *redis = consumer->store->redis;
    const hm_resp *streams, *time, *epoch;
    bool arrived;

    *out = (hm_round){ 0 };
    if ((!consumer->read_deadline_ms && !begin_read(consumer, arena, err)) ||
        !await_read(&arrived, consumer, until_ms, wake_fd, err))
        return false;
    if (!arrived) {
        if (hm_process_stopping(consumer->process))
            hm_redis_disconnect(redis); /* the only way to end a blocked read */
        return true;
    }
    consumer->read_deadline_ms = 0;
    if (!hm_redis_receive(&streams, redis, arena, err) ||
        !hm_redis_receive(&time, redis, arena, err) || !hm_redis_receive(&epoch, redis, arena, err))
        return false;
    out->now_us = hm_resp_time_us(time);
    out->epoch = hm_resp_int(epoch, 0);
    consumer->round_began_ms = hm_monotonic_ms();
    consumer->largest_batch = 0;
    sort_streams(out, consumer, streams, arena);
    return true;
}

static hm_str id_after(hm_arena *arena, hm_str id)
{
    hm_str ms = hm_str_cut(&id, '-');
    int64_t sequence = 0;

    hm_str_to_int(&sequence, id);
    return hm_join(arena, "%S-%I", ms, sequence + 1);
}

static void add_commit(hm_words *keys, hm_words *args, const hm_batch *batch, hm_arena *arena)
{
    hm_feed *feed = batch->feed;
    hm_str last = batch->entries.items[batch->entries.count - 1].id;

    hm_words_add(keys, "%S %S", feed->lease, feed->stream);
    hm_words_append(keys, &batch->absent);
    hm_words_append(keys, &batch->ops.keys);
    hm_words_add(args, "%S %S %S %S %I %I %I", hm_str_of(feed->token), hm_str_of(feed->cursor),
                 last, id_after(arena, last), (int64_t)batch->absent.count,
                 (int64_t)batch->ops.keys.count, (int64_t)batch->ops.words.count);
    hm_words_append(args, &batch->ops.words);
    snprintf(feed->cursor, sizeof feed->cursor, "%.*s", HM_STR_ARG(last));
}

void hm_consumer_commit_all(hm_consumer *consumer, const hm_batch *batches, size_t count,
                            const hm_script *script, hm_arena *arena)
{
    hm_words keys = hm_words_in(arena), args = hm_words_in(arena);

    for (size_t i = 0; i < count; i++) {
        if (batches[i].feed->tenure != batches[i].tenure)
            continue; /* a beat since the read has given the log away */
        add_commit(&keys, &args, &batches[i], arena);
        HM_PUSH(&consumer->memory, consumer->committing, batches[i].feed);
    }
    if (!args.count)
        return;
    hm_redis_queue_script(consumer->store->redis, script ? script : &plain_commit_script, &keys,
                          &args);
    fit_batch_size(consumer, arena);
}

void hm_consumer_commit(hm_consumer *consumer, const hm_batch *batch, const hm_script *script,
                        hm_arena *arena)
{
    hm_consumer_commit_all(consumer, batch, 1, script, arena);
}
