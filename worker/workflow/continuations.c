#include "worker/workflow/continuations.h"

#include "common/base/clock.h"

#include <stdlib.h>
#include <sys/queue.h>

enum {
    /* The time of a continued step leaves out its wait in the queue, so that must be short. */
    LONGEST_WAIT_MS = 500,
    KEPT_BYTES = 16 * 1024 * 1024,
    HISTORY_BYTES = 64 * 1024,
    RANDOM_LENGTH = 12,
};

struct hm_continuation {
    TAILQ_ENTRY(hm_continuation) link;
    hm_arena memory;
    hm_str id;
    hm_flow_fn *function;
    hm_function_history history; /* its last step is the activity */
    hm_history_step *steps;
    size_t payload_limit;
    int64_t since_ms; /* monotonic: when it was offered, and then when it was taken */
};

struct hm_continuations {
    const hm_intake_setup *setup;
    hm_arena memory;
    hm_str prefix, secret;
    int64_t offers;
    hm_map by_id;
    TAILQ_HEAD(, hm_continuation) oldest_first;
    size_t bytes;
};

hm_continuations *hm_continuations_new(const hm_intake_setup *setup)
{
    hm_continuations *table = hm_calloc(1, sizeof *table);
    hm_random random;

    hm_random_init(&random);
    table->setup = setup;
    table->prefix = hm_random_id(&random, &table->memory, RANDOM_LENGTH);
    table->secret = hm_random_id(&random, &table->memory, RANDOM_LENGTH);
    TAILQ_INIT(&table->oldest_first);
    return table;
}

static void discard(hm_continuation *kept)
{
    hm_arena_free(&kept->memory);
    free(kept);
}

static hm_continuation *unlist(hm_continuations *table, hm_continuation *kept)
{
    hm_map_remove(&table->by_id, kept->id);
    TAILQ_REMOVE(&table->oldest_first, kept, link);
    table->bytes -= kept->memory.used;
    return kept;
}

/* Discards the offers that were made before `since_ms`, and more if they use too much memory. */
static void trim(hm_continuations *table, int64_t since_ms)
{
    hm_continuation *kept = TAILQ_FIRST(&table->oldest_first);

    while (kept && (kept->since_ms < since_ms || table->bytes > KEPT_BYTES)) {
        hm_continuation *next = TAILQ_NEXT(kept, link);

        discard(unlist(table, kept));
        kept = next;
    }
}

void hm_continuations_free(hm_continuations *table)
{
    if (!table)
        return;
    trim(table, INT64_MAX);
    hm_map_free(&table->by_id);
    hm_arena_free(&table->memory);
    free(table);
}

static bool serves(const hm_intake_setup *setup, hm_str topic)
{
    HM_EACH (each, setup->topics)
        if (hm_str_is(topic, *each))
            return true;
    return false;
}

static bool can_continue(const hm_continuations *table, const hm_replay *replay, hm_str reply)
{
    const hm_function_history *history = &replay->history;
    size_t bytes = 0;

    if (replay->state != HM_REPLAY_SUSPENDED || replay->new_count != 1 ||
        replay->last_new.kind != HM_KIND_ACTIVITY || replay->last_new.index != history->count + 1 ||
        replay->last_new.index >= HM_LONG_HISTORY || history->cancelled ||
        reply.len > replay->payload_limit / 4)
        return false;
    for (int64_t i = 0; i <= history->count; i++)
        bytes += history->steps[i].outcome.len;
    return bytes <= HISTORY_BYTES && serves(table->setup, replay->last_new.name);
}

static hm_continuation *keep(hm_continuations *table, const hm_replay *replay, hm_flow_fn *function)
{
    const hm_function_history *from = &replay->history;
    hm_continuation *kept = hm_calloc(1, sizeof *kept);
    hm_arena *memory = &kept->memory;

    kept->id = hm_format(memory, "%S%I", table->prefix, table->offers++);
    kept->function = function;
    kept->payload_limit = replay->payload_limit;
    kept->since_ms = hm_monotonic_ms();
    kept->steps = HM_NEW_ARRAY(memory, hm_history_step, (size_t)from->count + 2);
    for (int64_t i = 0; i <= from->count + 1; i++) {
        hm_history_step *step = &kept->steps[i];

        *step = i <= from->count ? from->steps[i] : replay->last_new;
        step->name = hm_arena_copy(memory, step->name);
        step->outcome = hm_arena_copy(memory, step->outcome);
    }
    kept->history = (hm_function_history){ hm_arena_copy(memory, from->jid),
                                           hm_arena_copy(memory, from->gid),
                                           hm_arena_copy(memory, from->workflow),
                                           from->function,
                                           kept->steps,
                                           .count = from->count + 1 };
    trim(table, kept->since_ms - LONGEST_WAIT_MS);
    hm_map_put(&table->by_id, kept->id, kept);
    TAILQ_INSERT_TAIL(&table->oldest_first, kept, link);
    table->bytes += memory->used;
    return kept;
}

hm_str hm_continuations_replay(hm_continuations *table, hm_replay *replay, hm_flow_fn *function)
{
    hm_str reply = hm_replay_run(replay, function);

    if (!can_continue(table, replay, reply))
        return reply;
    return hm_format(replay->flow.arena, "%S,\"continuation\":\"%S.%S\"}",
                     (hm_str){ reply.ptr, reply.len - 1 }, keep(table, replay, function)->id,
                     table->secret);
}

hm_continuation *hm_continuations_take(hm_continuations *table, const hm_delivery *task)
{
    if (!task->continuation.id.len)
        return NULL;

    int64_t now_ms = hm_monotonic_ms();
    trim(table, now_ms - LONGEST_WAIT_MS);

    hm_continuation *kept = hm_map_get(&table->by_id, task->continuation.id);
    if (!kept)
        return NULL;
    kept->since_ms = now_ms;
    kept->steps[kept->history.count].order = task->continuation.order;
    kept->steps[kept->history.count].at_ms = task->continuation.at_ms;
    return unlist(table, kept);
}

static hm_value continue_with(hm_continuations *table, hm_continuation *taken, hm_value result,
                              hm_arena *arena)
{
    hm_history_step *step = &taken->steps[taken->history.count];

    step->outcome = result.type == HM_UNDEFINED ? HM_STR("{}") : hm_json_text(arena, result);
    step->at_ms += hm_monotonic_ms() - taken->since_ms;
    if (step->outcome.len > taken->payload_limit / 8)
        return hm_undefined();

    hm_replay *replay = hm_replay_begin(&taken->history, arena);
    hm_value continuation = hm_object_new(arena);

    replay->payload_limit = taken->payload_limit;
    hm_set(arena, continuation, "key",
           hm_string(hm_format(arena, "%S.%S", taken->id, table->secret)));
    hm_set(arena, continuation, "at", hm_number((double)step->at_ms));
    hm_set(arena, continuation, "data",
           hm_json_read(hm_continuations_replay(table, replay, taken->function), arena));
    return continuation;
}

void hm_continuations_finish(hm_continuations *table, hm_continuation *taken,
                             hm_worker_reply *reply, hm_arena *arena)
{
    if (!taken)
        return;
    if (reply->status == HM_REPLY_SUCCESS)
        reply->continuation = continue_with(table, taken, reply->data, arena);
    discard(taken);
}
