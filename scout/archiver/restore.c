/*
 * Puts jobs from history back into Redis. The row stays, and the job leaves again as any other
 * does.
 *
 * A job must not come back after it was deleted. So the archiver first sees that Redis lacks the
 * job, then applies the deletions that engines have committed, and only then reads the row. Nobody
 * else can bring the job back meanwhile, except another archiver. So each stores a random
 * fencing token first, and restores a job only while its own token is the latest.
 */
#include "engine/queue/job_keys.h"
#include "scout/archiver/archiver.h"

static const unsigned char restore_lua[] = {
#include "common/store/apply.inc"
#include "scout/archiver/restore.inc"
    '\0'
};
static const hm_script restore_script = { restore_lua, HM_SCRIPT_ALLOW_OOM };

#define FETCH_BYTES "16777216"

enum { FENCE_LENGTH = 16, FENCE_MS = 60000 };

bool hm_archiver_fetch(hm_rows *out, hm_archiver *self, hm_str app, hm_value jids, hm_arena *arena,
                       hm_error *err)
{
    hm_buf list = { .arena = arena };

    hm_add_searchable(&list, hm_json_text(arena, jids));
    return hm_archiver_query(
        out, self, "SELECT * FROM hmsh_internal.history_fetch($1, $2, $3, " FETCH_BYTES ")",
        (const char *[]){ hm_arena_copy(arena, app).ptr, list.ptr, NULL }, arena, err);
}

static hm_str fence_key(const hm_store *store, int partition, hm_arena *arena)
{
    return hm_store_log_key(store, arena, partition, "restoring");
}

/* `words` has names and values. */
static void add_fields(hm_ops *ops, hm_str key, hm_str words, hm_arena *arena)
{
    while (words.len) {
        hm_words piece = hm_words_in(arena);

        for (hm_str word; piece.count < HM_MAX_OP_WORDS && (word = hm_words_next(&words)).ptr;)
            hm_words_str(&piece, word);
        if (!piece.count)
            return;
        hm_ops_begin(ops, "HSET", key, piece.count);
        hm_words_append(&ops->words, &piece);
    }
}

static void add_job(hm_ops *ops, const hm_key_scope *scope, const hm_job_txn *txn, hm_str reports)
{
    const hm_store *store = scope->store;
    hm_arena *arena = scope->arena;
    hm_words packed = hm_words_in(arena);

    hm_pack_job(&packed, txn->job, NULL);

    hm_str fields = hm_buf_str(&packed.encoded);
    hm_words_next(&fields); /* their number */
    add_fields(ops, hm_job_key(scope, txn->jid), fields, arena);
    add_fields(ops, hm_progress_key_in(store, arena, scope->partition, txn->app, txn->jid), reports,
               arena);
    hm_ops_add(ops, "ZADD", hm_job_index_key(scope, hm_txn_state(txn), txn->header.topic), "%I %S",
               txn->header.created_us, txn->jid);
    if (txn->progress.expires_ms)
        hm_ops_add(ops, "ZADD", hm_timers_key(store, arena, scope->partition), "%I %S",
                   txn->progress.expires_ms,
                   hm_format(arena, HM_EVENT_EXPIRE ":%S %S", txn->app,
                             hm_event_text(
                                 arena, &(hm_address){ .jid = txn->jid, .gid = txn->header.gid })));
    hm_ops_add(ops, "ZREM", hm_tombstones_key(scope), "j%S", txn->jid);
    hm_ops_append(ops, hm_changed_jobs_key(store, arena, scope->partition),
                  hm_format(arena, HM_COPY_SOON "%S", txn->app), txn->jid);
}

/* Queues the script if the job is wanted in Redis, and returns whether it is. */
static bool queue_restore(hm_archiver *self, const hm_wanted_job *wanted, hm_str packed,
                          hm_str fence, hm_arena *arena)
{
    hm_key_scope scope = hm_key_scope_of(&self->store, arena, wanted->app, wanted->jid);
    hm_words keys = hm_words_in(arena), args = hm_words_in(arena);
    hm_ops ops = hm_ops_in(arena);
    hm_job_fields job = { 0 };
    hm_str reports = hm_unpack_job(&job, packed, &self->store.settings, arena);
    hm_job_txn txn;

    hm_txn_open(&txn, &job, wanted->app, wanted->jid, arena);

    bool needed = txn.exists && (!wanted->event || hm_restores_job(wanted->event, &txn));
    if (needed) {
        add_job(&ops, &scope, &txn, reports);
        hm_words_add(&keys, "%S %S", fence_key(scope.store, scope.partition, arena),
                     hm_job_key(&scope, txn.jid));
        hm_words_append(&keys, &ops.keys);
        hm_words_str(&args, fence);
        hm_words_append(&args, &ops.words);
        hm_redis_queue_script(self->store.redis, &restore_script, &keys, &args);
    }
    hm_fields_clear(&job);
    return needed;
}

typedef HM_VECTOR(hm_wanted_job *) job_list;

/* Restores some jobs of the first one's app, and removes those that are dealt with from the list.
 */
static bool restore_some(hm_archiver *self, job_list *absent, hm_str fence, hm_arena *arena,
                         hm_error *err)
{
    hm_str app = absent->items[0]->app;
    hm_value jids = hm_array_new(arena);
    hm_map found = { .arena = arena };
    size_t left = 0, queued = 0;
    hm_rows rows;

    HM_EACH (job, *absent)
        if (hm_str_eq((*job)->app, app))
            hm_array_push(arena, jids, hm_string((*job)->jid));
    if (!hm_archiver_fetch(&rows, self, app, jids, arena, err))
        return false;
    for (size_t i = 0; i < rows.count; i++)
        hm_map_put(&found, rows.cells[2 * i], &rows.cells[2 * i + 1]);
    HM_EACH (job, *absent) {
        const hm_str *packed = hm_map_get(&found, (*job)->jid);

        if (!hm_str_eq((*job)->app, app) || (packed && !packed->ptr))
            absent->items[left++] = *job;
        else if (packed && ((*job)->found = queue_restore(self, *job, *packed, fence, arena)))
            queued++;
    }
    absent->count = left;
    return hm_redis_drain(self->store.redis, queued, arena, err);
}

/* A key of the wrong type counts as a job that history does not have. */
static bool find_absent(job_list *out, hm_store *store, hm_wanted_jobs jobs, hm_str fence,
                        hm_arena *arena, hm_error *err)
{
    bool *has_fence = HM_NEW_ARRAY(arena, bool, (size_t)store->partitions);
    hm_ops ops = hm_ops_in(arena);

    HM_EACH (job, jobs) {
        int partition = hm_partition_of(store, job->jid);

        if (!has_fence[partition])
            hm_ops_add(&ops, "SET", fence_key(store, partition, arena), "%S PX %I", fence,
                       (int64_t)FENCE_MS);
        has_fence[partition] = true;
    }
    if (!hm_ops_run(store, &ops, arena, err))
        return false;
    HM_EACH (job, jobs) {
        hm_key_scope scope = hm_key_scope_of(store, arena, job->app, job->jid);

        hm_redis_queue(store->redis, "HLEN %S", hm_job_key(&scope, job->jid));
    }
    HM_EACH (job, jobs) {
        const hm_resp *length;

        if (!hm_redis_receive_any(&length, store->redis, arena, err))
            return false;
        job->found = length->integer > 0;
        if (!job->found && length->type != HM_RESP_ERROR)
            HM_PUSH(arena, *out, job);
    }
    return true;
}

bool hm_archiver_restore(hm_archiver *self, hm_wanted_jobs jobs, hm_arena *arena, hm_error *err)
{
    hm_str fence = hm_random_id(&self->random, arena, FENCE_LENGTH);
    hm_arena scratch = { 0 };
    job_list absent = { 0 };
    bool ok = find_absent(&absent, &self->store, jobs, fence, arena, err) &&
              (!absent.count || hm_archiver_erase(self, err));

    for (; ok && absent.count; hm_arena_reset(&scratch))
        ok = restore_some(self, &absent, fence, &scratch, err);
    hm_arena_free(&scratch);
    return ok;
}
