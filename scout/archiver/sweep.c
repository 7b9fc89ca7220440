/* The archiver's periodic work: lets copied jobs leave Redis, and applies the retention. */
#include "engine/job/expiry.h"
#include "scout/archiver/archiver.h"

static const unsigned char release_lua[] = {
#include "scout/archiver/release.inc"
    '\0'
};
static const hm_script release_script = { release_lua, HM_SCRIPT_ALLOW_OOM };

enum { EXPIRED_AT_ONCE = 2000, REVIEWED_AT_ONCE = 2000 };

static const char *text_of(int64_t number, hm_arena *arena)
{
    return hm_format(arena, "%I", number).ptr;
}

bool hm_archiver_release(bool *more, hm_archiver *self, hm_arena *arena, hm_error *err)
{
    hm_store *store = &self->store;
    hm_words args = hm_words_in(arena);

    *more = false;
    hm_words_int(&args, self->process->config->settings.history_after_ms);
    for (int i = 0; i < store->partitions; i++) {
        hm_words keys = hm_words_in(arena);

        hm_words_add(&keys, "%S %S", hm_copied_jobs_key(store, arena, i),
                     hm_inbox_key(store, arena, i));
        hm_redis_queue_script(store->redis, &release_script, &keys, &args);
    }
    for (int i = 0; i < store->partitions; i++) {
        const hm_resp *reply;

        if (!hm_redis_receive_unless_migrating(&reply, store->redis, arena, err))
            return false;
        *more |= reply && reply->integer;
    }
    return true;
}

static void orphan_dependents(hm_ops *ops, const hm_store *store, hm_str app, hm_str dependents,
                              hm_arena *arena)
{
    hm_address address;

    HM_EACH_ITEM (dependent, hm_json_read(dependents, arena))
        if (hm_address_read(&address, *dependent))
            hm_ops_append(ops, hm_inbox_key(store, arena, hm_partition_of(store, address.jid)),
                          hm_event_label(arena, HM_EVENT_ORPHAN, app),
                          hm_event_text(arena, &address));
}

static void erase_escalations(hm_ops *ops, const hm_store *store, hm_str app, hm_address job,
                              hm_arena *arena)
{
    if (job.gid.ptr)
        hm_ops_append(ops, hm_inbox_key(store, arena, HM_ESCALATION_LOG),
                      hm_event_label(arena, HM_EVENT_ERASE_ROWS, app), hm_event_text(arena, &job));
}

/* The events are stored before the transaction commits, so a crash can only repeat them. */
bool hm_archiver_delete(size_t *count, hm_archiver *self, const char *call,
                        const char *const *params, hm_arena *arena, hm_error *err)
{
    const char *sql = hm_format(arena, "SELECT * FROM hmsh_internal.%s", call).ptr;
    hm_ops ops = hm_ops_in(arena);
    hm_rows rows;

    if (!hm_archiver_query(&rows, self, sql, params, arena, err))
        return false;
    for (size_t i = 0; i < rows.count; i++) {
        const hm_str *row = rows.cells + i * rows.columns;

        orphan_dependents(&ops, &self->store, row[0], row[1], arena);
        erase_escalations(&ops, &self->store, row[0], (hm_address){ .jid = row[2], .gid = row[3] },
                          arena);
    }
    if (count)
        *count = rows.count;
    return !ops.words.count || (hm_ops_run(&self->store, &ops, arena, err) &&
                                hm_store_wait_replicas(&self->store, arena, err));
}

/*
 * The engines publish the retention. While a change of it spreads, this process may have another
 * value, and then it uses the longer of the two.
 */
bool hm_archiver_expire(bool *more, hm_archiver *self, hm_arena *arena, hm_error *err)
{
    const hm_settings *own = &self->process->config->settings, *shared = &self->store.settings;
    int64_t kept_ms =
        hm_kept_ms(own) && hm_kept_ms(shared) ? HM_MAX(hm_kept_ms(own), hm_kept_ms(shared)) : 0;
    int64_t now_ms;
    size_t deleted;

    *more = false;
    if (!shared->history)
        return true;
    if (!hm_redis_now_ms(&now_ms, self->store.redis, arena, err))
        return false;

    const char *params[] = { text_of(now_ms, arena), text_of(kept_ms, arena),
                             own->keep_failed || shared->keep_failed ? "true" : "false",
                             text_of(EXPIRED_AT_ONCE, arena), NULL };
    if (!hm_archiver_begin(self, arena, err) ||
        !hm_archiver_delete(&deleted, self, "history_expire($1, $2, $3, $4, $5)", params, arena,
                            err))
        return false;
    *more = deleted >= EXPIRED_AT_ONCE;
    return hm_archiver_query(NULL, self, "SELECT hmsh_internal.history_drop_partitions($1)", NULL,
                             arena, err) &&
           hm_archiver_run_sql(self, "COMMIT", err);
}

bool hm_archiver_trim_tombstones(hm_archiver *self, hm_arena *arena, hm_error *err)
{
    hm_store *store = &self->store;
    int64_t retention_ms = store->settings.retention_ms, now_ms;
    const hm_resp *apps;
    size_t queued = 0;

    if (!hm_redis_now_ms(&now_ms, store->redis, arena, err) ||
        !hm_redis_call(&apps, store->redis, arena, err, "HKEYS %S", hm_apps_key(store, arena)))
        return false;
    HM_EACH (app, *apps) {
        for (hm_key_scope scope = { store, arena, 0, app->text };
             scope.partition < store->partitions; scope.partition++, queued += 2) {
            hm_str key = hm_tombstones_key(&scope);

            hm_redis_queue(store->redis, "ZREMRANGEBYSCORE %S (0 (%I", key, now_ms);
            hm_redis_queue(store->redis, "ZREMRANGEBYSCORE %S (%I (0", key,
                           retention_ms ? retention_ms - now_ms : 0);
        }
    }
    return hm_redis_drain(store->redis, queued, arena, err);
}

/*
 * A row can outlive its running job if Redis has lost writes, or history was off for a time. Such a
 * job is marked as changed, and the next copy corrects its row.
 */
bool hm_archiver_review(hm_archiver *self, hm_arena *arena, hm_error *err)
{
    hm_store *store = &self->store;
    const char *params[] = { text_of(self->review.created_us, arena),
                             hm_buf_str(&self->review.jid).ptr, text_of(REVIEWED_AT_ONCE, arena),
                             NULL };
    hm_ops ops = hm_ops_in(arena);
    hm_rows rows;

    if (self->review.done)
        return true;
    if (!hm_archiver_query(&rows, self,
                           "SELECT app, jid, created_us::text "
                           "FROM hmsh_internal.history_unended($1, $2, $3, $4)",
                           params, arena, err))
        return false;

    const hm_str *end = rows.cells + rows.count * rows.columns;
    for (const hm_str *row = rows.cells; row < end; row += rows.columns) {
        hm_key_scope scope = hm_key_scope_of(store, arena, row[0], row[1]);

        hm_redis_queue(store->redis, "HGET %S " HM_FIELD_STATUS, hm_job_key(&scope, row[1]));
    }
    for (const hm_str *row = rows.cells; row < end; row += rows.columns) {
        const hm_resp *status;

        if (!hm_redis_receive_any(&status, store->redis, arena, err))
            return false;
        if (hm_resp_int(status, 0) <= 0)
            hm_ops_append(&ops, hm_changed_jobs_key(store, arena, hm_partition_of(store, row[1])),
                          hm_format(arena, HM_COPY_NOW "%S", row[0]), row[1]);
        hm_buf_truncate(&self->review.jid, 0);
        hm_buf_add(&self->review.jid, row[1]);
        hm_str_to_int(&self->review.created_us, row[2]);
    }
    self->review.done = rows.count < REVIEWED_AT_ONCE;
    return hm_ops_run(store, &ops, arena, err);
}
