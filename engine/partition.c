#include "engine/partition.h"

#include "common/base/clock.h"
#include "engine/job/failure.h"
#include "engine/store/archive.h"
#include "engine/store/load.h"
#include "engine/store/measures.h"
#include "engine/store/plan.h"

#include <stdlib.h>

/* For all partitions together. A full cache is emptied whole; busy jobs are soon loaded again. */
enum { CACHE_BYTES = 24 * 1024 * 1024 };
enum { BACKLOG_BYTES = 4 * 1024 * 1024 }; /* of throttled events that one round reads */
enum { LOGGED_MESSAGE = 300 };
enum {
    RECENT_QUEUES_MS = 10000
}; /* well below the time for which a queue must be idle to be pruned */

typedef struct cached_job {
    hm_job_fields job;
    size_t counted; /* its share of cached_bytes */
    bool stored;    /* the job is in Redis, or an earlier operation of this batch stores it */
    bool running;
    bool large;   /* by its stored size, as of its last turn */
    bool leaving; /* its only event in this round is `archived`, so little of it is loaded */
    size_t turns; /* events for this job that are left in this batch */
    hm_str key;
} cached_job;

/* An entry of the batch, and its job if it has one. */
typedef struct item {
    const hm_throttle_item *source;
    hm_event event;
    const char *dead_letter_reason; /* or NULL */
    cached_job *cached;
} item;

/*
 * How much one round may load and write, and how long it may take.
 *
 * A turn's cost is known only afterwards, so a round may overdraw its budget by one turn. Once the
 * budget is spent, the round goes on with a small reserve. Small jobs get most of it, so they are
 * served in every round, however large the others are.
 */
typedef struct round_budget {
    bool spent;
    size_t bytes;     /* since the round began, and then since the budget was spent */
    int64_t since_ms; /* when `bytes` began to count, by the monotonic clock */
    bool late;        /* the reserve's time is up too */
} round_budget;

enum {
    ROUND_BYTES = 8 * 1024 * 1024,
    RESERVE_BYTES = 8 * 1024 * 1024,
    LARGE_RESERVE_BYTES = 1024 * 1024, /* the part of the reserve that large jobs may use too */
    ROUND_MS = 250,                    /* the reserve gets the same time again */
};

typedef HM_VECTOR(item) items;
typedef HM_VECTOR(hm_load) loads;

static void discard(cached_job *cached)
{
    hm_fields_clear(&cached->job);
    free(cached);
}

void hm_partition_clear(hm_partition *partition)
{
    cached_job *cached;

    for (size_t cursor = 0; (cached = hm_map_next(&partition->cache, &cursor));)
        discard(cached);
    hm_map_free(&partition->cache);
    partition->cached_bytes = partition->largest_load = 0;
    hm_throttle_backlogs_clear(&partition->backlogs);
    hm_arena_free(&partition->recent_memory);
    partition->recent_until_ms = 0;
}

static hm_map *recent_queues(hm_partition *partition)
{
    if (!hm_ms_until(partition->recent_until_ms)) {
        hm_arena_reset(&partition->recent_memory);
        partition->recent_queues = (hm_map){ .arena = &partition->recent_memory };
        partition->recent_until_ms = hm_monotonic_ms() + RECENT_QUEUES_MS;
    }
    return &partition->recent_queues;
}

hm_throttle_batch hm_partition_throttle(hm_partition *partition, const hm_engine_round *round,
                                        hm_ops *ops)
{
    return (hm_throttle_batch){ &partition->backlogs,    round->store, round->apps,
                                partition->number,       ops,          round->arena,
                                round->env.now_us / 1000 };
}

/* The limit grows by the largest job's size, or that job would be reloaded for every batch. */
static hm_partition *fullest_if_over_limit(hm_partition *partitions, int count)
{
    hm_partition *fullest = partitions;
    size_t total = 0, largest_load = 0;

    for (int i = 0; i < count; i++) {
        total += partitions[i].cached_bytes;
        largest_load = HM_MAX(largest_load, partitions[i].largest_load);
        if (partitions[i].cached_bytes > fullest->cached_bytes)
            fullest = &partitions[i];
    }
    return total > CACHE_BYTES + largest_load ? fullest : NULL;
}

void hm_partitions_evict(hm_partition *partitions, int count)
{
    for (int i = 0; i < count; i++) {
        if (partitions[i].lease_epoch != partitions[i].inbox->lease_epoch)
            hm_partition_clear(&partitions[i]);
        partitions[i].lease_epoch = partitions[i].inbox->lease_epoch;
    }
    for (hm_partition *fullest; (fullest = fullest_if_over_limit(partitions, count));)
        hm_partition_clear(fullest);
}

static cached_job *find_or_load(hm_partition *partition, hm_str key, bool leaving, loads *wanted,
                                hm_arena *arena)
{
    cached_job *cached = hm_map_get(&partition->cache, key);

    if (cached && !cached->leaving)
        return cached;
    leaving &= !cached;
    if (!cached) {
        cached = hm_calloc(1, sizeof *cached + key.len);
        cached->key = (hm_str){ memcpy(cached + 1, key.ptr, key.len), key.len };
        hm_map_put(&partition->cache, cached->key, cached);
    }
    cached->leaving = leaving;
    if (!leaving)
        HM_PUSH(arena, *wanted, (hm_load){ &cached->job, cached->key });
    return cached;
}

static void dead_letter(const hm_engine_round *round, hm_batch *batch, const hm_event *event,
                        const char *reason)
{
    hm_log(HM_WARN, "an entry of \"%s\" goes to the dead letters: %s", batch->leased->stream.ptr,
           reason);
    hm_ops_dead_letter(&batch->ops, round->store, event->kind, event->app, hm_str_of(reason),
                       event->text);
}

static void find_job(item *it, const hm_engine_round *round, hm_partition *partition, loads *wanted)
{
    hm_key_scope scope = { round->store, round->arena, partition->number, it->event.app };
    hm_str jid = it->event.address.jid;

    if (it->dead_letter_reason || hm_str_is(it->event.kind, HM_EVENT_UNINDEX))
        return;
    if (!jid.ptr)
        it->dead_letter_reason = "it names no job";
    else if (hm_partition_of(round->store, jid) != partition->number)
        it->dead_letter_reason = "its job belongs to another partition";
    else
        it->cached =
            find_or_load(partition, hm_job_key(&scope, jid),
                         hm_str_is(it->event.kind, HM_EVENT_ARCHIVED), wanted, round->arena);
}

/* Adds no operations, because the round may end before the batch does. */
static bool read_batch(items *out, const hm_engine_round *round, hm_batch *batch,
                       hm_reply_budget *backlog_budget, loads *wanted, hm_error *err)
{
    hm_partition *partition = batch->leased->context;
    hm_throttle_batch throttle = hm_partition_throttle(partition, round, &batch->ops);
    hm_arena *arena = round->arena;
    hm_throttle_items classified;

    if (!hm_throttle_classify(&classified, &throttle, batch->entries, backlog_budget, err) ||
        !hm_quarantine_begin(&partition->quarantine, round->consumer, partition->number, batch,
                             arena, err))
        return false;
    *out = (items){ HM_NEW_ARRAY(arena, item, classified.count), 0, classified.count };
    HM_EACH (source, classified) {
        item *it = &out->items[out->count++];

        it->source = source;
        if (!source->serve)
            continue;
        if (!hm_quarantine_parse(&it->event, &it->dead_letter_reason, &partition->quarantine,
                                 &source->entry, arena, err))
            return false;
        find_job(it, round, partition, wanted);
    }
    return true;
}

/* Loads the version or fields that a turn needed. Sets *stuck if the version is unusable. */
static bool load_missing(bool *stuck, hm_engine_round *round, const item *it,
                         const hm_decision *decision, hm_error *err)
{
    hm_load load = { &it->cached->job, it->cached->key };
    hm_arena *arena = round->env.arena;
    const hm_model *model;

    if (!decision->missing_version.ptr)
        return hm_load_missing(round->store->redis, load, &decision->txn, arena, err);
    if (hm_catalog_load(&model, round->catalog, it->event.app, decision->missing_version, arena,
                        err))
        return true;
    *stuck = hm_is_version_error(err);
    return false;
}

static bool mark_stuck(hm_decision *out, hm_engine_round *round, const item *it, const char *reason)
{
    hm_log_job(HM_ERROR, it->event.address.jid, "%s; the job is stuck", reason);
    hm_decide_stuck(out, &round->env, &it->cached->job, &it->event, reason);
    return true;
}

static bool decide(hm_decision *out, hm_engine_round *round, hm_partition *partition,
                   const item *it, hm_error *err)
{
    const char *blocked_reason;
    bool stuck = false;

    if (!hm_quarantine_check(&blocked_reason, &partition->quarantine, &it->event, round->arena,
                             err))
        return false;
    if (blocked_reason)
        return mark_stuck(out, round, it, blocked_reason);
    do {
        hm_arena_reset(round->env.arena);
        if (hm_decide(out, &round->env, &it->cached->job, &it->event))
            return true;
    } while (load_missing(&stuck, round, it, out, err));
    return stuck && mark_stuck(out, round, it, err->message);
}

/* Call this last: the decision may point into the cached fields that it replaces. */
static void update_cache(cached_job *cached, const hm_decision *decision)
{
    const hm_job_txn *txn = &decision->txn;
    hm_archive_hint archived = decision->archived ? HM_ID_TAKEN : cached->job.archived;
    const hm_field *field;

    cached->running = txn->exists && txn->progress.status > 0;
    cached->large = txn->progress.size >= HM_LARGE_BYTES;
    if (!txn->exists)
        hm_fields_clear(&cached->job);
    cached->job.archived = txn->exists ? HM_NOT_ARCHIVED : archived;
    for (size_t cursor = 0; txn->exists && (field = hm_map_next(&txn->changes, &cursor));)
        hm_fields_put(&cached->job, field->name, field->value);
}

static hm_str logged_message(const hm_job_txn *txn)
{
    return hm_cut_text(txn->arena, hm_as_str(hm_get(hm_txn_error(txn), "message")), LOGGED_MESSAGE);
}

static void log_failure(const hm_job_txn *txn)
{
    hm_str message = logged_message(txn);

    hm_log_job(HM_INFO, txn->jid, "failed in \"%.*s\": %.*s", HM_STR_ARG(txn->progress.culprit),
               HM_STR_ARG(message));
}

static void log_missed_cleanup(const hm_job_txn *txn)
{
    hm_str message = logged_message(txn);

    hm_log_job(HM_WARN, txn->jid, "interrupted: %.*s", HM_STR_ARG(message));
}

/* Logs the compensations that failed, because an operator must undo those steps by hand. */
static void log_uncompensated(const hm_job_txn *txn)
{
    HM_EACH_ITEM (failure, hm_get(hm_txn_error(txn), "uncompensated"))
        hm_log_job(HM_WARN, txn->jid, "\"%.*s\" could not be undone: %.*s",
                   HM_STR_ARG(hm_as_str(hm_get(*failure, "activity"))),
                   HM_STR_ARG(hm_as_str(hm_get(*failure, "message"))));
}

static void count_reply(const hm_engine_round *round, const hm_event *event)
{
    hm_app *app = hm_map_get(&round->apps->by_id, event->app);

    if (app && hm_str_is(event->kind, HM_EVENT_REPLY))
        hm_counts_add(&app->counts, (int)hm_as_int(hm_get(event->body, "code"), 200),
                      &round->apps->memory);
}

static bool run_turn(hm_engine_round *round, hm_batch *batch, hm_plan *plan, const item *it,
                     hm_error *err)
{
    cached_job *cached = it->cached;
    hm_decision decision;

    if (!decide(&decision, round, batch->leased->context, it, err))
        return false;

    /* A client may have started a job of this id since the load; the commit must then fail. */
    cached->stored |= decision.was != HM_JOB_ABSENT;
    if (decision.txn.exists && !cached->stored)
        hm_words_str(&batch->absent, cached->key);
    cached->stored |= decision.txn.exists;

    hm_job_state state = hm_txn_state(&decision.txn);
    if (state != decision.was && state == HM_JOB_FAILED)
        log_failure(&decision.txn);
    if (decision.missed_cleanup)
        log_missed_cleanup(&decision.txn);
    if (hm_counts_as_running(decision.was) && !hm_counts_as_running(state) &&
        state != HM_JOB_ABSENT)
        log_uncompensated(&decision.txn);
    if (decision.was == HM_JOB_ABSENT && !decision.effects.count &&
        hm_str_is(it->event.kind, HM_EVENT_REPLY))
        hm_log_job(HM_INFO, it->event.address.jid, "a reply is dropped: there is no such job");
    count_reply(round, &it->event);

    const hm_event *handled = decision.handled ? decision.handled : &it->event;
    hm_observe_turn(round->observer, batch, &decision, handled, &round->env);
    hm_plan_add(plan, &decision, handled, --cached->turns > 0);
    update_cache(cached, &decision);
    return true;
}

/* Only a running job is likely to be needed again soon. */
static void keep_running_jobs(hm_partition *partition, items served, hm_arena *arena)
{
    HM_VECTOR(cached_job *) ended = { 0 };

    HM_EACH (it, served) {
        cached_job *cached = it->cached;

        if (!cached)
            continue;

        size_t bytes = cached->running ? cached->job.bytes : 0;
        cached->turns = 0;
        partition->cached_bytes += bytes - cached->counted;
        cached->counted = bytes;
        if (!cached->running && hm_map_remove(&partition->cache, cached->key))
            HM_PUSH(arena, ended, cached);
    }
    HM_EACH (cached, ended)
        discard(*cached);
}

static bool is_large(const item *it)
{
    const cached_job *cached = it->cached;

    return cached->large || cached->job.bytes + it->event.text.len >= HM_LARGE_BYTES ||
           hm_load_is_deferred(&cached->job);
}

static bool has_room(const round_budget *budget, bool large)
{
    return !budget->spent ||
           (!budget->late && budget->bytes < (large ? LARGE_RESERVE_BYTES : RESERVE_BYTES));
}

static void charge(round_budget *budget, size_t bytes)
{
    int64_t now_ms = hm_monotonic_ms();
    bool late = now_ms - budget->since_ms >= ROUND_MS;

    budget->bytes += bytes;
    if (budget->spent)
        budget->late = late;
    else if (late || budget->bytes >= ROUND_BYTES)
        *budget = (round_budget){ .spent = true, .since_ms = now_ms };
}

/* Runs the event's turn, and charges the budget with the bytes that the turn loads and writes. */
static bool serve_event(hm_engine_round *round, hm_batch *batch, hm_plan *plan, const item *it,
                        round_budget *budget, hm_error *err)
{
    hm_partition *partition = batch->leased->context;
    cached_job *cached = it->cached;
    size_t loaded = cached->job.bytes, used = round->arena->used;
    size_t written = batch->ops.words.encoded.len;
    hm_load load = { &cached->job, cached->key };

    round->env.busy = budget->spent && is_large(it);
    if (hm_load_is_deferred(&cached->job)) {
        hm_arena_reset(round->env.arena);
        if (!hm_load_essentials(round->store->redis, load, round->env.arena, err))
            return false;
    }
    if (!cached->counted && !cached->running)
        partition->largest_load = HM_MAX(partition->largest_load, cached->job.bytes);

    /* Send a heartbeat, so that a slow engine keeps its partitions: another would be no faster. */
    if (!hm_consumer_heartbeat(round->consumer, round->arena, err) ||
        !run_turn(round, batch, plan, it, err))
        return false;

    size_t grown = cached->job.bytes - HM_MIN(cached->job.bytes, loaded);
    written = batch->ops.words.encoded.len - written;
    charge(budget, grown + HM_MAX(written, round->arena->used - used));
    return true;
}

static bool serve_batch(hm_engine_round *round, hm_batch *batch, items read, round_budget *budget,
                        hm_error *err)
{
    hm_partition *partition = batch->leased->context;
    hm_throttle_batch throttle = hm_partition_throttle(partition, round, &batch->ops);
    hm_plan plan =
        hm_plan_begin(round->store, partition->number, &batch->ops, round->env.now_us / 1000);

    plan.recent_queues = recent_queues(partition);
    HM_EACH (it, read)
        if (it->cached)
            it->cached->turns++;
    batch->entries.count = 0;
    HM_EACH (it, read) {
        hm_key_scope scope = { round->store, round->arena, partition->number, it->event.app };

        if (it->cached && !has_room(budget, is_large(it)))
            break;
        hm_throttle_consume(&throttle, it->source);
        batch->entries.count += it->source->in_inbox;
        if (it->dead_letter_reason)
            dead_letter(round, batch, &it->event, it->dead_letter_reason);
        else if (it->source->serve && !it->cached)
            hm_ops_unindex(&batch->ops, &scope, it->event.body);
        else if (it->cached && !serve_event(round, batch, &plan, it, budget, err))
            return false;
    }
    hm_throttle_finish(&throttle);
    hm_observe_batch(round->observer, batch, round->env.now_us / 1000);
    hm_plan_finish(&plan);
    keep_running_jobs(partition, read, round->arena);
    return hm_quarantine_end(&partition->quarantine, batch, round->arena, err);
}

/* Loads the jobs that are leaving Redis, and asks whether those that it lacks may be in Postgres.
 */
static bool load_for_archive(const hm_engine_round *round, const items *read, size_t count,
                             hm_error *err)
{
    hm_archive_loads wanted = { 0 };

    for (size_t i = 0; i < count; i++) {
        HM_EACH (it, read[i]) {
            cached_job *cached = it->cached;

            if (cached &&
                (cached->leaving || (round->env.settings->history && !cached->job.fields.count &&
                                     !cached->job.partial))) {
                HM_PUSH(round->arena, wanted,
                        (hm_archive_load_of){ &cached->job, it->event.app, it->event.address.jid,
                                              cached->leaving });
                cached->leaving = false;
            }
        }
    }
    return hm_load_for_archive(round->store, wanted, round->env.now_us / 1000, round->arena, err);
}

/* The first batch may spend the round's budget, so a different batch goes first in each round. */
bool hm_partitions_serve(hm_engine_round *round, hm_batch *const *batches, size_t count,
                         hm_error *err)
{
    items *read = HM_NEW_ARRAY(round->arena, items, count);
    hm_reply_budget backlog_budget = { .large = BACKLOG_BYTES, .small = BACKLOG_BYTES };
    size_t first = (size_t)round->env.now_us;
    loads wanted = { 0 };

    for (size_t i = 0; i < count; i++)
        if (!read_batch(&read[i], round, batches[(first + i) % count], &backlog_budget, &wanted,
                        err))
            return false;
    if (!hm_load_within_budget(round->size_check_rounds, round->store->redis, wanted.items,
                               wanted.count, round->arena, err) ||
        !load_for_archive(round, read, count, err))
        return false;

    round_budget budget = { .since_ms = hm_monotonic_ms() };
    for (size_t i = 0; i < count; i++)
        if (!serve_batch(round, batches[(first + i) % count], read[i], &budget, err))
            return false;
    return true;
}
