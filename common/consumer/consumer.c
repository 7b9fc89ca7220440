/* A consumer's membership, leases and commits. */
#include "common/consumer/consumer.h"

#include "common/base/clock.h"

#include <stdio.h>
#include <sys/utsname.h>
#include <unistd.h>

static const unsigned char take_lua[] = {
#include "common/consumer/take.inc"
    '\0'
};
static const hm_script take_script = { take_lua, HM_SCRIPT_ALLOW_OOM };

static const unsigned char commit_lua[] = {
#include "common/store/apply.inc"
/* Must come last: it ends with a return. */
#include "common/consumer/commit.inc"
    '\0'
};
static const hm_script plain_commit_script = { commit_lua, HM_SCRIPT_ALLOW_OOM };

/* The number of entries read from each log starts low, and stays low while rounds are costly. */
enum { FIRST_BATCH = 4, ROUND_BYTES = 16 * 1024 * 1024, ROUND_MS = 250 };
enum { TOKEN_LENGTH = 16, MIGRATION_RETRY_MS = 100, COMMIT_HEAD_BYTES = 256 };

hm_str hm_epoch_key(const hm_store *store, hm_arena *arena)
{
    return hm_store_log_key(store, arena, HM_ACTIVATION_LOG, "epoch");
}

void hm_consumer_init(hm_consumer *out, hm_process *process, hm_store *store, const char *role)
{
    *out = (hm_consumer){
        .process = process,
        .store = store,
        .member = { role, process->guid, process->predecessor, HM_MEMBER_TIMEOUT_MS },
        .control_cursor = "0-0",
    };
    hm_random_init(&out->random);
}

void hm_consumer_reset(hm_consumer *consumer)
{
    hm_arena_reset(&consumer->memory);
    memset(&consumer->leased_streams, 0, sizeof consumer->leased_streams);
    memset(&consumer->committing, 0, sizeof consumer->committing);
    memset(&consumer->reading, 0, sizeof consumer->reading);
    consumer->control_stream = hm_store_control_stream_key(consumer->store, &consumer->memory,
                                                           hm_str_of(consumer->member.guid));
    consumer->batch_size = FIRST_BATCH;
    consumer->read_deadline_ms = 0;
    consumer->idle = false;
    hm_stream_watcher_close(&consumer->watcher);
}

hm_leased_stream *hm_consumer_add(hm_consumer *consumer, hm_str stream, hm_str lease,
                                  size_t roster_index)
{
    hm_arena *memory = &consumer->memory;
    hm_leased_stream *leased = HM_NEW(memory, hm_leased_stream);

    leased->stream = hm_arena_copy(memory, stream);
    leased->lease = hm_arena_copy(memory, lease);
    leased->roster_index = roster_index;
    HM_PUSH(memory, consumer->leased_streams, leased);
    consumer->next_beat_ms = 0;
    return leased;
}

hm_leased_stream *hm_consumer_add_log(hm_consumer *consumer, int log, size_t roster_index)
{
    return hm_consumer_add(consumer, hm_inbox_key(consumer->store, &consumer->memory, log),
                           hm_store_log_key(consumer->store, &consumer->memory, log, "lease"),
                           roster_index);
}

static void drop_lease(hm_leased_stream *leased)
{
    leased->lease_epoch += leased->held;
    leased->held = false;
}

void hm_consumer_delay(hm_consumer *consumer, hm_leased_stream *leased)
{
    leased->delayed = true;
    consumer->next_beat_ms = HM_MIN(consumer->next_beat_ms, hm_monotonic_ms() + MIGRATION_RETRY_MS);
}

static void handle_commit_result(hm_consumer *consumer, hm_leased_stream *leased,
                                 const hm_resp *result)
{
    if (result->type != HM_RESP_STRING && result->integer != 1) {
        drop_lease(leased);
        /* check the roster now, and retake the lease if it is still ours */
        consumer->next_beat_ms = 0;
        return;
    }
    if (result->type == HM_RESP_STRING)
        hm_log(HM_ERROR, "Redis refused part of a commit on \"%s\": %s", leased->stream.ptr,
               result->text.ptr);
    if (consumer->committed)
        consumer->committed(consumer->committed_context, leased);
}

bool hm_consumer_receive_commits(hm_consumer *consumer, hm_arena *arena, hm_error *err)
{
    static const hm_resp refusal;

    for (size_t next = 0; next < consumer->committing.count;) {
        const hm_resp *results;

        if (!hm_redis_receive_unless_migrating(&results, consumer->store->redis, arena, err))
            return false;
        results = results ? results : &refusal;
        for (size_t i = 0; i < HM_MAX(results->count, 1) && next < consumer->committing.count; i++)
            handle_commit_result(consumer, consumer->committing.items[next++],
                                 hm_resp_at(results, i));
    }
    consumer->committing.count = 0;
    return true;
}

static void queue_take_lease(hm_consumer *consumer, hm_leased_stream *leased, hm_arena *arena)
{
    hm_words keys = hm_words_in(arena), args = hm_words_in(arena);
    struct utsname system = { 0 };

    uname(&system);
    snprintf(leased->token, sizeof leased->token, "%s",
             hm_random_id(&consumer->random, arena, TOKEN_LENGTH).ptr);
    snprintf(leased->cursor, sizeof leased->cursor, "0-0");
    memcpy(leased->position, leased->cursor, sizeof leased->position);
    leased->own_read_count = 1;
    leased->entry_bytes = leased->part_served = 0;
    hm_words_add(&keys, "%S %S", leased->lease, leased->stream);
    hm_words_add(&args, "token %s cursor 0-0 holder %s role %s host %s pid %I", leased->token,
                 consumer->member.guid, consumer->member.role, system.nodename, (int64_t)getpid());
    hm_redis_queue_script(consumer->store->redis, &take_script, &keys, &args);
}

static bool update_leases(hm_consumer *consumer, hm_strs live, hm_arena *arena, hm_error *err)
{
    HM_VECTOR(hm_leased_stream *) taken = { 0 };

    HM_EACH (leased, consumer->leased_streams) {
        (*leased)->delayed = false;
        if (!live.count ||
            !hm_str_is(live.items[(*leased)->roster_index % live.count], consumer->member.guid)) {
            drop_lease(*leased);
        } else if (!(*leased)->held) {
            queue_take_lease(consumer, *leased, arena);
            HM_PUSH(arena, taken, *leased);
        }
    }
    HM_EACH (leased, taken) {
        const hm_resp *reply;

        if (!hm_redis_receive_unless_migrating(&reply, consumer->store->redis, arena, err))
            return false;
        if (!reply) {
            hm_consumer_delay(consumer, *leased);
            continue;
        }
        (*leased)->held = reply->integer == 1;
        if (!(*leased)->held && !(*leased)->unusable)
            hm_log(HM_ERROR, "the key \"%s\" is not a stream; its events wait until it is deleted",
                   (*leased)->stream.ptr);
        (*leased)->unusable = !(*leased)->held;
    }
    return true;
}

static bool heartbeat(hm_strs *live, hm_consumer *consumer, hm_arena *arena, hm_error *err)
{
    consumer->next_beat_ms = 0;
    if (!hm_consumer_receive_commits(consumer, arena, err) ||
        !hm_store_refresh(consumer->store, err) ||
        !hm_roster_heartbeat(live, consumer->store, &consumer->member, arena, err))
        return false;
    consumer->next_beat_ms = hm_monotonic_ms() + HM_HEARTBEAT_MS;
    hm_process_alive(consumer->process);
    return update_leases(consumer, *live, arena, err);
}

bool hm_consumer_heartbeat(hm_consumer *consumer, hm_arena *arena, hm_error *err)
{
    hm_strs live;

    return hm_monotonic_ms() < consumer->next_beat_ms || heartbeat(&live, consumer, arena, err);
}

static bool announce_roster_change(hm_consumer *consumer, hm_strs live, hm_arena *arena,
                                   hm_error *err)
{
    hm_ops ops = hm_ops_in(arena);

    HM_EACH (guid, live)
        if (!hm_str_is(*guid, consumer->member.guid))
            hm_ops_append_expiring(&ops, hm_store_control_stream_key(consumer->store, arena, *guid),
                                   HM_STR(HM_ROSTER_CHANGED), HM_STR("{}"));
    return hm_ops_run(consumer->store, &ops, arena, err);
}

bool hm_consumer_join(hm_consumer *consumer, hm_arena *arena, hm_error *err)
{
    hm_strs live;

    return heartbeat(&live, consumer, arena, err) &&
           announce_roster_change(consumer, live, arena, err);
}

void hm_consumer_leave(hm_consumer *consumer)
{
    hm_store *store = consumer->store;
    hm_arena arena = { 0 };
    hm_error ignored; /* on failure, the others notice the missing heartbeats */
    hm_strs live;

    if (consumer->read_deadline_ms)
        hm_redis_disconnect(store->redis);
    if (consumer->control_stream.ptr && hm_redis_fd(store->redis) >= 0)
        hm_consumer_receive_commits(consumer, &arena, &ignored);
    if (consumer->control_stream.ptr && hm_store_connect(store, &ignored) &&
        hm_roster_leave(store, &consumer->member, &arena, &ignored) &&
        hm_redis_call(NULL, store->redis, &arena, &ignored, "DEL %S", consumer->control_stream) &&
        hm_roster_read(&live, store, consumer->member.role, &arena, &ignored))
        announce_roster_change(consumer, live, &arena, &ignored);
    consumer->control_stream = HM_NO_STR;
    consumer->read_deadline_ms = 0;
    hm_arena_free(&arena);
}

void hm_consumer_close(hm_consumer *consumer)
{
    hm_consumer_leave(consumer);
    hm_stream_watcher_close(&consumer->watcher);
    hm_arena_free(&consumer->memory);
}

/* Scales the next read by what this round has cost so far, in memory and in time. */
static void fit_batch_size(hm_consumer *consumer, const hm_arena *arena)
{
    size_t elapsed_ms = (size_t)(hm_monotonic_ms() - consumer->round_began_ms);
    size_t by_bytes = consumer->largest_batch * ROUND_BYTES / (arena->used + 1);
    size_t by_time = consumer->largest_batch * ROUND_MS / (elapsed_ms + 1);
    size_t fitting = HM_MIN(HM_MIN(by_bytes, by_time), HM_LARGEST_BATCH);

    consumer->batch_size = (int64_t)HM_MAX(fitting, FIRST_BATCH);
}

/* Returns the id of the last fully processed entry, and records progress within the next one. */
static hm_str last_served(const hm_batch *batch, hm_arena *arena)
{
    const hm_entry *entries = batch->entries.items;
    hm_leased_stream *leased = batch->leased;
    size_t served = batch->entries.count, whole = served;

    if (served == batch->offered)
        return batch->last_id;
    while (whole && hm_str_eq(entries[whole - 1].id, entries[served].id))
        whole--;
    if (!hm_str_is(entries[served].id, leased->part_id))
        leased->part_served = 0;
    leased->part_served += served - whole;
    snprintf(leased->part_id, sizeof leased->part_id, "%.*s", HM_STR_ARG(entries[served].id));
    return whole ? entries[whole - 1].id : hm_arena_copy(arena, hm_str_of(leased->position));
}

static void add_commit(hm_words *keys, hm_words *args, const hm_store *store, const hm_batch *batch,
                       hm_arena *arena)
{
    hm_leased_stream *leased = batch->leased;
    hm_ops ops = hm_outbox_pack(&batch->ops, store, leased->stream);
    hm_str last = last_served(batch, arena);

    hm_words_add(keys, "%S %S", leased->lease, leased->stream);
    hm_words_append(keys, &batch->absent);
    hm_words_append(keys, &ops.keys);
    hm_words_add(args, "%S %S %S %S %I %I %I", hm_str_of(leased->token), hm_str_of(leased->cursor),
                 last, hm_entry_id_after(arena, last), (int64_t)batch->absent.count,
                 (int64_t)ops.keys.count, (int64_t)ops.words.count);
    hm_words_append(args, &ops.words);
    snprintf(leased->cursor, sizeof leased->cursor, "%.*s", HM_STR_ARG(last));
    memcpy(leased->position, leased->cursor, sizeof leased->position);
    leased->commit_deferred = false;
}

static void queue_commits(hm_consumer *consumer, const hm_batch *batches, size_t count,
                          hm_arena *arena)
{
    const hm_script *script = consumer->commit_script;
    hm_redis *redis = consumer->store->redis;
    hm_words keys = hm_words_in(arena), args = hm_words_in(arena);
    size_t bytes = 0;

    /* A buffer that grows in an arena leaves its old copies there. */
    for (size_t i = 0; i < count; i++)
        bytes += batches[i].ops.words.encoded.len + COMMIT_HEAD_BYTES;
    if (count)
        hm_buf_grow(&args.encoded, bytes);
    for (size_t i = 0; i < count; i++) {
        /* The lease may have been lost since the read. */
        if (batches[i].leased->lease_epoch == batches[i].lease_epoch) {
            add_commit(&keys, &args, consumer->store, &batches[i], arena);
            HM_PUSH(&consumer->memory, consumer->committing, batches[i].leased);
        }
        if (args.count && (i + 1 == count || hm_redis_is_cluster(redis))) {
            hm_redis_queue_script(redis, script ? script : &plain_commit_script, &keys, &args);
            hm_words_clear(&keys);
            hm_words_clear(&args);
        }
    }
}

void hm_consumer_commit(hm_consumer *consumer, const hm_batch *batches, size_t count,
                        hm_arena *arena)
{
    queue_commits(consumer, batches, count, arena);
    if (consumer->largest_batch)
        fit_batch_size(consumer, arena);
}

static bool has_uncommitted(const hm_leased_stream *leased)
{
    return leased->held && strcmp(leased->position, leased->cursor) != 0;
}

bool hm_consumer_has_uncommitted(const hm_consumer *consumer)
{
    HM_EACH (leased, consumer->leased_streams)
        if (has_uncommitted(*leased))
            return true;
    return false;
}

/*
 * Consumes delivered outbox entries. While other streams are busy, this waits one round: the stream
 * will probably have events by then, and their commit consumes the entries too.
 */
void hm_consumer_commit_outbox(hm_consumer *consumer, hm_arena *arena)
{
    HM_VECTOR(hm_batch) batches = { 0 };

    HM_EACH (each, consumer->leased_streams) {
        hm_leased_stream *leased = *each;

        if (!has_uncommitted(leased))
            continue;
        if (consumer->committing.count && !leased->commit_deferred)
            leased->commit_deferred = true;
        else
            HM_PUSH(arena, batches,
                    (hm_batch){ leased, leased->lease_epoch, .ops = hm_ops_in(arena),
                                .last_id = hm_arena_copy(arena, hm_str_of(leased->position)) });
    }
    queue_commits(consumer, batches.items, batches.count, arena);
}
