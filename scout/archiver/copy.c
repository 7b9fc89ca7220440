/* Follows the streams of changed and deleted jobs (engine/store/archive.h). */
#include "common/base/clock.h"
#include "engine/queue/job_keys.h"
#include "engine/store/load.h"
#include "scout/archiver/archiver.h"

#include <stdlib.h>

enum {
    ENTRIES = 16384, /* in one batch, from all partitions together */
    FEWEST_ENTRIES = 16,
    NOTES_PER_ENTRY = 8, /* on average: a stream with longer entries gives fewer */
    JOBS_PER_LOAD = 1024,
    WRITE_BYTES = 16 * 1024 * 1024,
    EVENTS_PER_ENTRY = 16,
    BATCH_MS = 1000, /* the jobs that are left then wait for the next batch */
};

/* One field of an entry. */
typedef struct note {
    hm_str letter, app, value;
} note;

typedef HM_VECTOR(note) notes;
typedef hm_str stream_key_fn(const hm_store *store, hm_arena *arena, int partition);

static void add_notes(notes *out, const hm_resp *fields, hm_arena *arena)
{
    for (size_t i = 0; i + 1 < fields->count; i += 2) {
        hm_str name = fields->items[i].text;

        if (name.len > 1)
            HM_PUSH(arena, *out,
                    (note){ { name.ptr, 1 }, hm_str_skip(name, 1), fields->items[i + 1].text });
    }
}

/* Reads the oldest entries of each partition's stream, and adds the operations that trim them. */
static bool read_notes(notes *out, bool *more, hm_ops *trim, hm_store *store, stream_key_fn *key_of,
                       hm_arena *arena, hm_error *err)
{
    size_t count = HM_MAX(ENTRIES / (size_t)store->partitions, FEWEST_ENTRIES);

    *more = false;
    for (int i = 0; i < store->partitions; i++)
        hm_redis_queue(store->redis, "XRANGE %S - + COUNT %I", key_of(store, arena, i),
                       (int64_t)count);
    for (int i = 0; i < store->partitions; i++) {
        const hm_resp *entries;
        size_t taken = 0, first = out->count;

        if (!hm_redis_receive_any(&entries, store->redis, arena, err))
            return false;
        while (taken < entries->count && out->count - first < NOTES_PER_ENTRY * count)
            add_notes(out, hm_resp_at(&entries->items[taken++], 1), arena);
        *more |= taken == count || taken < entries->count;
        if (taken)
            hm_ops_add(trim, "XTRIM", key_of(store, arena, i), "MINID %S",
                       hm_entry_id_after(arena, hm_resp_at(&entries->items[taken - 1], 0)->text));
    }
    return true;
}

/* Copying */

typedef struct copier {
    hm_archiver *self;
    hm_arena arena;
    hm_arena tuples;  /* of the rows that have not been written yet */
    hm_arena scratch; /* of one load */
    HM_VECTOR(hm_job_row) rows;
    size_t made, written; /* how many of the rows */
} copier;

static hm_str job_name(const note *each, hm_arena *arena)
{
    return hm_format(arena, "%S %S", each->app, each->value);
}

static hm_job_row row_of(const copier *c, const note *each)
{
    return (hm_job_row){ each->app, each->value,
                         .partition = hm_partition_of(&c->self->store, each->value) };
}

static int by_partition(const void *left, const void *right)
{
    return ((const hm_job_row *)left)->partition - ((const hm_job_row *)right)->partition;
}

/* Lists each job once, in the order of the partitions: first those that are due, then the rest. */
static size_t choose_jobs(copier *c, notes changed, bool all)
{
    hm_map seen = { .arena = &c->arena };
    size_t due = 0;

    for (int pass = 0; pass < 2; pass++) {
        due = c->rows.count;
        HM_EACH (each, changed) {
            if (pass == (all || hm_str_is(each->letter, HM_COPY_NOW)))
                continue;

            hm_str name = job_name(each, &c->arena);
            if (!hm_map_get(&seen, name))
                HM_PUSH(&c->arena, c->rows, row_of(c, each));
            hm_map_put(&seen, name, each);
        }
        if (c->rows.count > due)
            qsort(c->rows.items + due, c->rows.count - due, sizeof *c->rows.items, by_partition);
    }
    return due;
}

static hm_key_scope scope_of(copier *c, const hm_job_row *row)
{
    return (hm_key_scope){ &c->self->store, &c->scratch, row->partition, row->app };
}

static bool write_rows(copier *c, hm_error *err)
{
    bool ok = hm_job_rows_write(c->self, c->rows.items + c->written, c->made - c->written,
                                &c->tuples, err);

    c->written = c->made;
    hm_arena_reset(&c->tuples);
    return ok;
}

static bool is_searchable_field(hm_str name)
{
    return hm_str_starts(name, HM_STR("_")) || hm_is_trigger_field(name);
}

/* A long job is loaded whole only once it has ended. */
static bool load_long_job(hm_redis *redis, hm_load load, hm_arena *arena, hm_error *err)
{
    const hm_resp *all;
    hm_strs names = { 0 };
    hm_job_txn txn;

    if (!hm_load_essentials(redis, load, arena, err))
        return false;
    hm_txn_open(&txn, load.job, HM_STR(""), HM_STR(""), arena);
    if (hm_has_ended(&txn)) {
        hm_fields_clear(load.job);
        return hm_load_whole(redis, load, arena, err);
    }
    if (!hm_redis_call(&all, redis, arena, err, "HKEYS %S", load.key))
        return false;
    HM_EACH (name, *all)
        if (is_searchable_field(name->text))
            HM_PUSH(arena, names, name->text);
    return !names.count || hm_load_fields(redis, load, names, arena, err);
}

static bool make_row(copier *c, hm_load load, bool has_reports, hm_arena *arena, hm_error *err)
{
    hm_store *store = &c->self->store;
    hm_job_row *row = &c->rows.items[c->made++];
    const hm_resp *reports = NULL;
    hm_job_txn txn;

    if (load.job->partial && !load_long_job(store->redis, load, arena, err))
        return false;
    hm_txn_open(&txn, load.job, row->app, row->jid, arena);
    if (!txn.exists)
        return true;
    if (has_reports && hm_has_ended(&txn)) {
        hm_redis_queue(store->redis, "HGETALL %S",
                       hm_progress_key_in(store, arena, row->partition, row->app, row->jid));
        if (!hm_redis_receive_any(&reports, store->redis, arena, err))
            return false;
    }
    hm_job_row_make(row, c->self, &txn, reports, &c->tuples);
    row->digest = hm_has_ended(&txn) ? hm_arena_copy(&c->arena, hm_job_digest(&txn)) : HM_NO_STR;
    return c->tuples.used < WRITE_BYTES || write_rows(c, err);
}

/* Few jobs have progress reports, so one command for each partition asks whether any has. */
static bool find_reports(bool *out, copier *c, const hm_job_row *rows, size_t count, hm_error *err)
{
    hm_store *store = &c->self->store;
    size_t *ends = HM_NEW_ARRAY(&c->scratch, size_t, count), commands = 0;

    for (size_t at = 0; at < count; ends[commands++] = at) {
        hm_words exists = hm_words_in(&c->scratch);

        hm_words_str(&exists, HM_STR("EXISTS"));
        for (int partition = rows[at].partition; at < count && rows[at].partition == partition;
             at++)
            hm_words_str(&exists, hm_progress_key_in(store, &c->scratch, partition, rows[at].app,
                                                     rows[at].jid));
        hm_redis_queue_words(store->redis, &exists);
    }
    for (size_t i = 0, at = 0; i < commands; i++) {
        const hm_resp *found;

        /* A slot that is migrating refuses a command whose keys are not all there. */
        if (!hm_redis_receive_unless_migrating(&found, store->redis, &c->scratch, err))
            return false;
        while (at < ends[i])
            out[at++] = !found || found->integer;
    }
    return true;
}

static bool copy_some(copier *c, size_t count, int64_t deadline_ms, hm_error *err)
{
    const hm_job_row *rows = c->rows.items + c->made;
    hm_job_fields *jobs = HM_NEW_ARRAY(&c->scratch, hm_job_fields, count);
    hm_load *loads = HM_NEW_ARRAY(&c->scratch, hm_load, count);
    bool *has_reports = HM_NEW_ARRAY(&c->scratch, bool, count);
    hm_arena job_arena = { 0 };

    for (size_t i = 0; i < count; i++) {
        hm_key_scope scope = scope_of(c, &rows[i]);

        loads[i] = (hm_load){ &jobs[i], hm_job_key(&scope, rows[i].jid) };
    }

    bool ok = hm_load_within_budget(&c->self->size_check_rounds, c->self->store.redis, loads, count,
                                    &c->scratch, err) &&
              find_reports(has_reports, c, rows, count, err);
    for (size_t i = 0; i < count; i++) {
        bool late = i && (&rows[i] != &c->rows.items[c->made] ||
                          (jobs[i].partial && !hm_ms_until(deadline_ms)));

        ok = ok && (late || make_row(c, loads[i], has_reports[i], &job_arena, err));
        hm_fields_clear(&jobs[i]);
        hm_arena_reset(&job_arena);
    }
    hm_arena_free(&job_arena);
    hm_arena_reset(&c->scratch);
    return ok;
}

static bool copy_jobs(copier *c, size_t due, hm_error *err)
{
    if (!hm_archiver_begin(c->self, &c->arena, err))
        return false;

    int64_t deadline_ms = hm_monotonic_ms() + BATCH_MS;
    do {
        if (!copy_some(c, HM_MIN(due - c->made, JOBS_PER_LOAD), deadline_ms, err))
            return false;
    } while (c->made < due && hm_ms_until(deadline_ms));
    return write_rows(c, err) && hm_archiver_run_sql(c->self, "COMMIT", err);
}

/* Fields of one app and partition share an entry, as a worker's replies do. */
typedef struct entry_packer {
    hm_ops *ops;
    hm_str stream, label;
    hm_words fields;
} entry_packer;

static void flush_entry(entry_packer *packer)
{
    if (!packer->fields.count)
        return;
    hm_ops_begin(packer->ops, "XADD", packer->stream, 1 + packer->fields.count);
    hm_words_str(&packer->ops->words, HM_STR("*"));
    hm_words_append(&packer->ops->words, &packer->fields);
    hm_words_clear(&packer->fields);
}

static void pack(entry_packer *packer, hm_str stream, hm_str label, hm_str text)
{
    if (packer->fields.count / 2 == EVENTS_PER_ENTRY || !hm_str_eq(stream, packer->stream) ||
        !hm_str_eq(label, packer->label))
        flush_entry(packer);
    packer->stream = stream;
    packer->label = label;
    hm_words_str(&packer->fields, label);
    hm_words_str(&packer->fields, text);
}

/* Schedules the ended jobs to leave Redis, and puts the jobs that were not copied back. */
static void add_outcomes(hm_ops *ops, copier *c)
{
    hm_store *store = &c->self->store;
    hm_arena *arena = &c->arena;
    entry_packer packer = { ops, .fields = hm_words_in(arena) };

    for (size_t i = 0; i < c->rows.count; i++) {
        const hm_job_row *row = &c->rows.items[i];
        hm_buf text = { .arena = arena };

        if (i >= c->made) {
            pack(&packer, hm_changed_jobs_key(store, arena, row->partition),
                 hm_format(arena, HM_COPY_NOW "%S", row->app), row->jid);
        } else if (row->digest.ptr) {
            hm_event_begin(&text, &(hm_address){ .jid = row->jid });
            hm_json_add_str(&text, "digest", row->digest);
            pack(&packer, hm_copied_jobs_key(store, arena, row->partition),
                 hm_event_label(arena, HM_EVENT_ARCHIVED, row->app), hm_json_end(&text));
        }
    }
    flush_entry(&packer);
}

bool hm_archiver_copy(bool *more, hm_archiver *self, bool all, hm_error *err)
{
    copier c = { .self = self };
    hm_ops ops = hm_ops_in(&c.arena);
    notes changed = { 0 };
    bool ok = read_notes(&changed, more, &ops, &self->store, hm_changed_jobs_key, &c.arena, err);
    size_t due = choose_jobs(&c, changed, all || *more);

    ok = ok && (!due || copy_jobs(&c, due, err));
    if (ok)
        add_outcomes(&ops, &c);
    ok = ok && hm_ops_run(&self->store, &ops, &c.arena, err);
    *more |= c.made < due;
    hm_arena_free(&c.scratch);
    hm_arena_free(&c.tuples);
    hm_arena_free(&c.arena);
    return ok;
}

/* Erasing */

static bool erase_rows(hm_archiver *self, notes deleted, hm_arena *arena, hm_error *err)
{
    hm_buf jobs = { .arena = arena };

    HM_EACH (each, deleted) {
        hm_str jid = each->value;
        int64_t created_us = 0;

        hm_str_to_int(&created_us, hm_str_cut(&jid, ' '));
        hm_buf_puts(&jobs, jobs.len ? ",{" : "[{");
        hm_json_add_str(&jobs, "app", each->app);
        hm_json_add_str(&jobs, "jid", jid);
        hm_json_add_int(&jobs, "created_us", created_us);
        hm_json_add_value(&jobs, "earlier", hm_boolean(hm_str_is(each->letter, HM_ERASE_ALL)));
        hm_buf_putc(&jobs, '}');
    }
    hm_buf_putc(&jobs, ']');
    return hm_archiver_begin(self, arena, err) &&
           hm_archiver_delete(NULL, self, "history_erase($1, $2)",
                              (const char *[]){ jobs.ptr, NULL }, arena, err) &&
           hm_archiver_run_sql(self, "COMMIT", err);
}

bool hm_archiver_erase(hm_archiver *self, hm_error *err)
{
    hm_arena arena = { 0 };
    bool ok = true;

    for (bool more = true; ok && more; hm_arena_reset(&arena)) {
        hm_ops ops = hm_ops_in(&arena);
        notes deleted = { 0 };

        ok = read_notes(&deleted, &more, &ops, &self->store, hm_deleted_jobs_key, &arena, err) &&
             (!deleted.count || erase_rows(self, deleted, &arena, err)) &&
             hm_ops_run(&self->store, &ops, &arena, err);
    }
    hm_arena_free(&arena);
    return ok;
}
