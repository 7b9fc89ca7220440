#include "engine/store/plan.h"

#include "common/consumer.h"
#include "engine/store/catalog.h"
#include "engine/store/keys.h"
#include "engine/store/measures.h"

static const unsigned char commit_lua[] = {
#include "common/lua/apply.inc"
#include "engine/store/tasks.inc"

#include "common/lua/commit.inc"
    '\0'
};
const hm_script hm_engine_commit_script = { commit_lua, HM_SCRIPT_DRAINS };

static const unsigned char start_lua[] = {
#include "common/lua/apply.inc" /* NOLINT(readability-duplicate-include): each script has a copy */
#include "engine/store/start.inc"
    '\0'
};
static const hm_script start_script = { start_lua, HM_SCRIPT_ACCEPTS };

/* One decision on its way into the plan. */
typedef struct writer {
    hm_plan *plan;
    hm_ops *ops;
    const hm_draft *draft;
    const hm_event *event;
    hm_shelf shelf;
    hm_str job_key;
} writer;

typedef struct tally {
    hm_str key, hash;
    int64_t change;
} tally;

static hm_arena *lasting(const hm_plan *plan)
{
    return plan->ops->keys.encoded.arena;
}

hm_plan hm_plan_begin(const hm_store *store, int partition, hm_ops *ops, int64_t now_ms)
{
    hm_plan plan = { store, partition, ops, now_ms, .earliest_timer_ms = INT64_MAX };

    plan.tallies.arena = plan.queues.arena = lasting(&plan);
    return plan;
}

static hm_str queue_key(const writer *w, const hm_effect *effect)
{
    return hm_queue_key(w->shelf.store, w->shelf.arena, w->shelf.app, effect->name);
}

static hm_str label(const writer *w, const hm_effect *effect)
{
    return hm_event_label(w->shelf.arena, effect->event, w->shelf.app);
}

static void open_queue(const writer *w, const hm_effect *effect)
{
    hm_str key = queue_key(w, effect);

    if (hm_map_get(&w->plan->queues, key))
        return;
    hm_map_put(&w->plan->queues, hm_arena_copy(lasting(w->plan), key), w->plan);
    hm_ops_open_queue(w->ops, w->shelf.store, w->shelf.app, effect->name);
}

static void withdraw(const writer *w, const hm_effect *effect)
{
    hm_ops_add(w->ops, "WITHDRAW", w->job_key, "@%I", effect->number);
    hm_words_str(&w->ops->keys, queue_key(w, effect));
}

static void send_to_job(const writer *w, const hm_effect *effect)
{
    const hm_store *store = w->shelf.store;

    hm_ops_append(w->ops, hm_inbox_key(store, w->shelf.arena, hm_partition_of(store, effect->name)),
                  label(w, effect), effect->text);
}

static void send_to_log(const writer *w, const hm_effect *effect)
{
    int log = effect->kind == HM_EFFECT_ESCALATE ? HM_ESCALATION_LOG : HM_SIGNAL_LOG;

    hm_ops_append(w->ops, hm_inbox_key(w->shelf.store, w->shelf.arena, log), label(w, effect),
                  effect->text);
}

static void change_timer(const writer *w, const hm_effect *effect)
{
    hm_str timers = hm_timers_key(w->shelf.store, w->shelf.arena, w->shelf.partition);
    hm_str timer = hm_join(w->shelf.arena, "%s:%S %S", effect->event, w->shelf.app, effect->text);

    if (effect->kind == HM_EFFECT_CANCEL_TIMER) {
        hm_ops_add(w->ops, "ZREM", timers, "%S", timer);
        return;
    }
    hm_ops_add(w->ops, "ZADD", timers, "%I %S", effect->number, timer);
    w->plan->earliest_timer_ms = HM_MIN(w->plan->earliest_timer_ms, effect->number);
}

static void publish(const writer *w, const hm_effect *effect)
{
    hm_str name = hm_join(w->shelf.arena, "%S.%S", effect->name, w->draft->jid);

    hm_ops_add(w->ops, "PUBLISH", HM_NO_STR, "%S %S",
               hm_channel(w->shelf.store, w->shelf.arena, w->shelf.app, name), effect->text);
}

static void tell_end(const writer *w, const hm_effect *effect)
{
    const hm_shelf *shelf = &w->shelf;
    hm_str waiter = w->draft->head.waiter;

    hm_ops_begin(w->ops, "PUBLISH", HM_NO_STR, waiter.ptr ? 3 : 2);
    if (waiter.ptr)
        hm_words_str(&w->ops->words, hm_waiter_channel(shelf->store, shelf->arena, waiter));
    hm_words_add(&w->ops->words, "%S %S",
                 hm_end_channel(shelf->store, shelf->arena, shelf->app, w->draft->jid),
                 effect->text);
}

static void measure(const writer *w, const hm_effect *effect)
{
    hm_ops_measure(w->ops, &w->shelf, w->draft, effect);
}

/* The name comes from an event, so it is confined to where reply streams are. */
static void answer(const writer *w, const hm_effect *effect)
{
    hm_ops_post(w->ops, hm_bell_key(w->shelf.store, w->shelf.arena, effect->name), HM_STR("answer"),
                effect->text);
}

static void dead_letter(const writer *w, const hm_effect *effect)
{
    hm_ops_dead_letter(w->ops, w->shelf.store, w->event->kind, w->event->app, effect->text,
                       w->event->text);
}

/* A task is not here: it is written together with its job. */
static void (*const writers[HM_EFFECT_KINDS])(const writer *, const hm_effect *) = {
    [HM_EFFECT_OPEN_QUEUE] = open_queue,
    [HM_EFFECT_WITHDRAW] = withdraw,
    [HM_EFFECT_SEND] = send_to_job,
    [HM_EFFECT_SEND_SIGNAL] = send_to_log,
    [HM_EFFECT_ESCALATE] = send_to_log,
    [HM_EFFECT_SET_TIMER] = change_timer,
    [HM_EFFECT_CANCEL_TIMER] = change_timer,
    [HM_EFFECT_PUBLISH] = publish,
    [HM_EFFECT_END] = tell_end,
    [HM_EFFECT_COUNT_JOB] = measure,
    [HM_EFFECT_MEASURE] = measure,
    [HM_EFFECT_ANSWER] = answer,
    [HM_EFFECT_DEAD_LETTER] = dead_letter,
};

/* A turn's budget keeps its tasks well within one operation. */
static void write_tasks_and_fields(const writer *w, const hm_decision *decision)
{
    const hm_map *changes = &w->draft->changes;
    hm_words ids = hm_words_in(w->shelf.arena);
    size_t cursor = 0;

    HM_EACH (effect, decision->effects) {
        if (effect->kind == HM_EFFECT_TASK) {
            hm_ops_add(w->ops, "TASK", queue_key(w, effect), "%S", effect->text);
            hm_words_add(&ids, "@%I ?", effect->number);
        }
    }
    for (size_t left = w->draft->exists ? changes->count : 0; left || ids.count;) {
        size_t count = HM_MIN(left, HM_MAX_OP_WORDS / 2);

        hm_ops_begin(w->ops, ids.count ? "SAVE" : "HSET", w->job_key, ids.count + 2 * count);
        hm_words_append(&w->ops->words, &ids);
        ids = hm_words_in(w->shelf.arena);
        for (left -= count; count; count--) {
            const hm_field *field = hm_map_next(changes, &cursor);

            hm_words_str(&w->ops->words, field->name);
            hm_words_str(&w->ops->words, field->value);
        }
    }
}

static int is_running(hm_job_state state)
{
    return state == HM_JOB_RUNNING || state == HM_JOB_STUCK;
}

static void count_running(const writer *w, int change)
{
    hm_arena *arena = lasting(w->plan);
    tally *found = hm_map_get(&w->plan->tallies, w->draft->head.hash);

    if (!found) {
        found = HM_NEW(arena, tally);
        found->key = hm_arena_copy(arena, hm_tally_key(&w->shelf));
        found->hash = hm_arena_copy(arena, w->draft->head.hash);
        hm_map_put(&w->plan->tallies, found->hash, found);
    }
    found->change += change;
}

static void move_in_index(const writer *w, hm_job_state from, hm_job_state to)
{
    const hm_head *head = &w->draft->head;

    if (from != HM_JOB_ABSENT)
        hm_ops_add(w->ops, "ZREM", hm_jobs_key(&w->shelf, from, head->topic), "%S", w->draft->jid);
    if (to != HM_JOB_ABSENT)
        hm_ops_add(w->ops, "ZADD", hm_jobs_key(&w->shelf, to, head->topic), "%I %S",
                   head->created_us, w->draft->jid);
    if (is_running(to) != is_running(from))
        count_running(w, is_running(to) - is_running(from));
}

void hm_plan_add(hm_plan *plan, const hm_decision *decision, const hm_event *event)
{
    const hm_draft *draft = &decision->draft;
    hm_job_state state = hm_draft_state(draft);
    writer w = { plan,
                 plan->ops,
                 draft,
                 event,
                 { plan->store, draft->arena, plan->partition, draft->app },
                 HM_NO_STR };

    w.job_key = hm_job_key(&w.shelf, draft->jid);
    write_tasks_and_fields(&w, decision);
    HM_EACH (effect, decision->effects)
        if (writers[effect->kind])
            writers[effect->kind](&w, effect);
    if (state != decision->was)
        move_in_index(&w, decision->was, state);
    if (state != decision->was && state == HM_JOB_ABSENT)
        hm_ops_add(w.ops, "UNLINK", w.job_key, NULL);
}

static void wake_time_scout(const hm_plan *plan)
{
    hm_ops_wake_time_scout(plan->ops, plan->store, plan->partition, plan->earliest_timer_ms,
                           plan->now_ms);
}

void hm_plan_finish(hm_plan *plan)
{
    const tally *each;

    for (size_t cursor = 0; (each = hm_map_next(&plan->tallies, &cursor));)
        if (each->change)
            hm_ops_add(plan->ops, "HINCRBY", each->key, "%S %I", each->hash, each->change);
    wake_time_scout(plan);
}

void hm_starts_add(hm_starts *starts, const hm_store *store, const hm_decision *decision,
                   hm_arena *arena)
{
    const hm_draft *draft = &decision->draft;
    hm_shelf shelf = hm_shelf_of(store, draft->arena, draft->app, draft->jid);
    hm_ops ops = hm_ops_in(draft->arena);
    hm_plan plan = hm_plan_begin(store, shelf.partition, &ops, draft->life.updated_ms);

    if (!starts->keys.count) {
        *starts = (hm_starts){ hm_words_in(arena), hm_words_in(arena) };
        hm_words_str(&starts->keys, hm_tally_key(&shelf));
        hm_words_str(&starts->args, draft->head.hash);
    }
    hm_plan_add(&plan, decision, NULL);
    wake_time_scout(&plan); /* the tally is the script's to count: it knows which were stored */

    hm_words_str(&starts->keys, hm_job_key(&shelf, draft->jid));
    hm_words_append(&starts->keys, &ops.keys);
    hm_words_add(&starts->args, "%S %I %I %I", draft->head.gid,
                 (int64_t)is_running(hm_draft_state(draft)), (int64_t)ops.keys.count,
                 (int64_t)ops.words.count);
    hm_words_append(&starts->args, &ops.words);
}

void hm_starts_queue(const hm_starts *starts, const hm_store *store)
{
    hm_redis_queue_script(store->redis, &start_script, &starts->keys, &starts->args);
}
