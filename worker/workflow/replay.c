#include "worker/workflow/replay.h"

#include "worker/workflow/errors.h"
#include "worker/workflow/local_step.h"
#include "worker/workflow/replay_reply.h"

#include <inttypes.h>

bool hm_function_history_read(hm_function_history *out, hm_value task, hm_error *err)
{
    *out = (hm_function_history){
        .workflow = hm_as_str(hm_get(task, "workflow")),
        .function = hm_as_int(hm_get(task, "function"), -1),
        .count = hm_as_int(hm_get(task, "count"), -1),
        .cancelled = hm_as_int(hm_get(task, "cancelled"), 0),
        .cancelled_ms = hm_as_int(hm_get(task, "cancelledAt"), 0),
    };
    return (out->workflow.len && out->function >= 0 &&
            out->function < INT64_MAX / HM_FUNCTION_SPAN && out->count >= 0 &&
            out->count <= HM_MOST_STEPS) ||
           hm_fail(err, HM_INVALID, "it is not a workflow's history");
}

/* Requesting steps */

static hm_str describe(hm_arena *arena, hm_step_kind kind, hm_str name)
{
    return name.len ? hm_format(arena, "%s \"%S\"", hm_step_kind_name(kind), name)
                    : hm_str_of(hm_step_kind_name(kind));
}

static void diverge(hm_replay *replay, const hm_history_step *recorded, hm_str now)
{
    hm_arena *arena = replay->flow.arena;

    replay->state = HM_REPLAY_DIVERGED;
    replay->detail = hm_format(arena, "step %I was %S, now %S", recorded->index,
                               describe(arena, recorded->kind, recorded->name), now);
    if (replay->history.function)
        replay->detail =
            hm_format(arena, "%S, in \"%S\"", replay->detail, replay->history.workflow);
}

/* The next recorded step, or NULL. Skips markers, so that code can drop an old `patched` call. */
static const hm_history_step *next_recorded(const hm_replay *replay)
{
    for (int64_t i = replay->position + 1; i <= replay->history.count; i++)
        if (replay->history.steps[i].kind != HM_KIND_PATCHED)
            return &replay->history.steps[i];
    return NULL;
}

static void match(hm_replay *replay, local_step *step, const hm_history_step *recorded,
                  const hm_raw_step_request *raw, int64_t hash)
{
    hm_arena *arena = replay->flow.arena;

    if (recorded->kind != raw->kind) {
        diverge(replay, recorded, describe(arena, raw->kind, raw->name));
    } else if (!hm_str_eq(recorded->name, raw->name)) {
        diverge(replay, recorded, hm_format(arena, "\"%S\"", raw->name));
    } else {
        if (recorded->hash != hash && !replay->warning.ptr)
            replay->warning =
                hm_format(arena,
                          "step %I, %S, now has another input or other options; it "
                          "keeps those that it was started with",
                          recorded->index, describe(arena, recorded->kind, recorded->name));
        step->index = replay->position = recorded->index;
    }
}

/*
 * Adds a new step to the reply, at the end of the history or in place of the reset step `retried`.
 * If the reply or the history is full, stops the run and fails.
 */
static bool record(hm_replay *replay, const hm_step_request *request, int64_t hash,
                   const hm_history_step *retried, hm_value replaces)
{
    hm_buf *list = &replay->new_steps;
    size_t before = list->len;
    int64_t index = retried ? retried->index : HM_MAX(replay->position, replay->history.count) + 1;

    if (index > HM_MOST_STEPS) {
        replay->state = HM_REPLAY_TOO_LONG;
        return false;
    }
    hm_buf_puts(list, before ? ",{" : "{");
    hm_json_add_str(list, "kind", hm_str_of(hm_step_kind_name(request->kind)));
    hm_json_add_str(list, "name", request->name);
    hm_json_add_int(list, "hash", hash);
    hm_json_add_value(list, "input", request->input);
    hm_json_add_value(list, "options", request->options);
    hm_json_add_value(list, "replaces", replaces);
    if (retried)
        hm_json_add_int(list, "step", index);
    if (replay->history.cancelled && !replay->cancel_delivered)
        hm_json_add_value(list, "cancelled", hm_boolean(true));
    if (before &&
        (replay->new_count >= HM_MOST_NEW_STEPS || list->len > replay->payload_limit / 2)) {
        hm_buf_truncate(list, before);
        replay->state = HM_REPLAY_SUSPENDED;
        return false;
    }
    hm_buf_putc(list, '}');
    replay->last_new =
        (hm_history_step){ index, request->kind, hm_arena_copy(replay->flow.arena, request->name),
                           .hash = hash };
    replay->new_count++;
    replay->position = index;
    return true;
}

static bool is_replaceable(const local_step *loser)
{
    return !loser->seen && (!settled(loser) || settled(loser)->signalled);
}

/* The indexes of the conditions that a new one on this id replaces, oldest first. */
static hm_value list_losers(const hm_replay *replay, hm_str id)
{
    hm_arena *arena = replay->flow.arena;
    HM_VECTOR(int64_t) found = { 0 };

    for (const local_step *old = hm_map_get(&replay->losers, id); old; old = old->next_loser)
        if (is_replaceable(old))
            HM_PUSH(arena, found, old->index);

    hm_value indexes = found.count ? hm_array_new(arena) : hm_undefined();
    while (found.count)
        hm_array_push(arena, indexes, hm_number((double)found.items[--found.count]));
    return indexes;
}

/* If the condition that replaces them is new, the engine is about to take their signals away. */
static void forget_losers(hm_replay *replay, hm_str id, bool is_new)
{
    for (local_step *old = hm_map_remove(&replay->losers, id); old; old = old->next_loser) {
        old->lost = false;
        if (is_new && settled(old) && is_replaceable(old))
            old->moved_order = settled(old)->order;
    }
}

static bool is_shielded(hm_arena *arena, hm_str options)
{
    return hm_str_has(options, "shield") &&
           hm_is_true(hm_get(hm_json_read(options, arena), "shield"));
}

static hm_step *request_step(hm_flow *flow, const hm_raw_step_request *raw)
{
    hm_replay *replay = (hm_replay *)flow;
    local_step *step = HM_NEW(flow->arena, local_step);
    hm_step_request request = { 0 };

    step->step.flow = flow;
    step->kind = raw->kind;
    if (replay->state)
        return &step->step;

    /* Skip validation for an unchanged recorded step: most steps of a long replay are such. */
    const hm_history_step *recorded = next_recorded(replay);
    int64_t hash = hm_step_hash(raw->input, raw->options);
    bool known = recorded && recorded->kind == raw->kind && recorded->hash == hash &&
                 hm_str_eq(recorded->name, raw->name);
    if (!known && (step->step.error = hm_step_request_read(&request, raw, flow->arena)))
        return &step->step;

    bool is_new = !recorded || recorded->kind == HM_KIND_RETRIED;
    bool condition = raw->kind == HM_KIND_CONDITION;
    hm_value replaces = condition && is_new ? list_losers(replay, raw->name) : hm_undefined();

    if (!is_new) {
        match(replay, step, recorded, raw, hash);
    } else if (raw->kind == HM_KIND_CONTINUE) {
        replay->state = HM_REPLAY_CONTINUED;
        replay->detail = hm_json_text(flow->arena, request.input);
    } else if (record(replay, &request, hash, recorded, replaces)) {
        step->index = replay->position;
    }
    if (condition && step->index) {
        step->name = hm_arena_copy(flow->arena, raw->name);
        forget_losers(replay, raw->name, is_new);
        HM_PUSH(flow->arena, replay->conditions, step);
    }
    step->shielded = is_shielded(flow->arena, raw->options);
    if (step->index)
        HM_PUSH(flow->arena, replay->steps, step);
    return &step->step;
}

static hm_step *cancel_step(hm_step *target)
{
    hm_str index = hm_format(target->flow->arena, "%I", ((local_step *)target)->index);

    return request_step(target->flow, &(hm_raw_step_request){ HM_KIND_CANCEL, .input = index });
}

/* Waiting */

static bool return_failure(hm_replay *replay, const hm_error *err)
{
    HM_PUSH(replay->flow.arena, replay->returned_codes, err->code);
    return false;
}

/* The order in which steps settled. An invalid step comes first, and an unsettled one last. */
static int64_t settle_order(const local_step *step)
{
    if (step->step.error)
        return 0;
    return settled(step) ? settled(step)->order : INT64_MAX;
}

static void record_winner(hm_replay *replay, hm_step **steps, size_t count, local_step *winner)
{
    if (!winner->seen)
        winner->seen_at = replay->position;
    winner->seen = true;
    winner->won |= count > 1;
    for (size_t i = 0; i < count; i++) {
        local_step *step = (local_step *)steps[i];

        if (step->kind != HM_KIND_CONDITION || !step->index || step->seen || step->lost)
            continue;
        step->lost = true;
        step->next_loser = hm_map_get(&replay->losers, step->name);
        hm_map_put(&replay->losers, step->name, step);
    }
}

/* Picks the step that settled first in the history, so that every replay picks the same one. */
static bool any(size_t *first, hm_step **steps, size_t count, hm_error *err)
{
    hm_replay *replay = (hm_replay *)steps[0]->flow;
    int64_t best = INT64_MAX, cancelled = replay->cancel_delivered ? 0 : replay->history.cancelled;
    bool waits = false;

    *first = 0;
    for (size_t i = 0; i < count; i++) {
        const local_step *step = (const local_step *)steps[i];

        waits |= hm_step_kind_waits(step->kind) && !step->shielded;
        if (settle_order(step) < best) {
            best = settle_order(step);
            *first = i;
        }
    }
    if (!replay->state && cancelled && waits && best >= cancelled) {
        replay->cancel_delivered = true;
        replay->now_ms = HM_MAX(replay->now_ms, replay->history.cancelled_ms);
        return hm_fail(err, HM_FATAL, HM_CANCEL_MESSAGE);
    }
    if (!replay->state && best == INT64_MAX) {
        replay->state = HM_REPLAY_SUSPENDED;
        for (size_t i = 0; i < count; i++)
            await_later(replay, (const local_step *)steps[i]);
    }
    if (replay->state)
        return hm_fail(err, HM_SUSPENDED, "the workflow is suspended");

    const hm_history_step *recorded = settled((const local_step *)steps[*first]);
    if (recorded)
        replay->now_ms = HM_MAX(replay->now_ms, recorded->at_ms);
    record_winner(replay, steps, count, (local_step *)steps[*first]);
    return true;
}

static bool await(const char **out, hm_step *awaited, hm_error *err)
{
    hm_replay *replay = (hm_replay *)awaited->flow;
    local_step *step = (local_step *)awaited;
    size_t first;

    if (!any(&first, &awaited, 1, err))
        return false;
    step->awaited = true;
    if (awaited->error) {
        *err = *awaited->error;
        return return_failure(replay, err);
    }
    if (settled(step)->failed) {
        hm_flow_fail_as(&replay->flow, err,
                        hm_json_read(settled(step)->outcome, replay->flow.arena));
        return return_failure(replay, err);
    }
    *out = settled(step)->outcome.ptr;
    return true;
}

/* Deterministic queries */

static bool find_patch(hm_replay *replay, hm_str id)
{
    const hm_function_history *history = &replay->history;
    const hm_history_step *next = next_recorded(replay);
    const hm_step_request marker = { HM_KIND_PATCHED, id, .input = hm_undefined() };
    hm_error ignored;

    for (int64_t i = replay->position + 1; i <= (next ? next->index - 1 : history->count); i++) {
        if (hm_str_eq(history->steps[i].name, id)) {
            replay->position = i;
            return true;
        }
    }
    if (replay->position < history->count)
        return false;
    return hm_step_request_check(&marker, &ignored) &&
           record(replay, &marker, 0, NULL, hm_undefined());
}

static bool is_patched(hm_replay *replay, hm_str id)
{
    hm_arena *arena = replay->flow.arena;
    bool *patched = hm_map_get(&replay->patches, id);

    if (!patched) {
        patched = HM_NEW(arena, bool);
        *patched = !replay->state && find_patch(replay, id);
        hm_map_put(&replay->patches, hm_arena_copy(arena, id), patched);
    }
    return *patched;
}

static hm_str next_uuid(hm_replay *replay)
{
    uint64_t high = hm_random_next(&replay->random), low = hm_random_next(&replay->random);

    return hm_arena_printf(replay->flow.arena,
                           "%08" PRIx64 "-%04" PRIx64 "-4%03" PRIx64 "-%04" PRIx64 "-%012" PRIx64,
                           high >> 32, (high >> 16) & 0xffff, high & 0xfff, 0x8000 | (low >> 50),
                           low & 0xffffffffffff);
}

static hm_value query(hm_flow *flow, hm_query what, hm_str id)
{
    hm_replay *replay = (hm_replay *)flow;

    switch (what) {
    case HM_QUERY_PATCHED:
        return hm_boolean(is_patched(replay, id));
    case HM_QUERY_RANDOM:
        return hm_number(hm_random_fraction(&replay->random));
    case HM_QUERY_UUID:
        return hm_string(next_uuid(replay));
    case HM_QUERY_NOW:
        return hm_number((double)replay->now_ms);
    default:
        return hm_boolean(replay->cancel_delivered);
    }
}

hm_replay *hm_replay_begin(const hm_function_history *history, hm_arena *arena)
{
    static const hm_flow_ops ops = { request_step, cancel_step, await, any, query };
    hm_replay *replay = HM_NEW(arena, hm_replay);

    replay->flow = (hm_flow){ &ops, arena, .id = hm_arena_copy(arena, history->jid).ptr };
    replay->history = *history;
    replay->payload_limit = SIZE_MAX;
    replay->now_ms = history->steps[0].at_ms;
    replay->losers.arena = arena;
    replay->patches.arena = replay->new_steps.arena = replay->awaits.arena = arena;
    hm_random_seed(&replay->random,
                   hm_function_seed(arena, history->jid, history->gid, history->function));
    return replay;
}

void hm_replay_resume(hm_replay *replay, const hm_function_history *history)
{
    replay->history = *history;
    replay->state = HM_REPLAY_RUNNING;
    replay->new_count = 0;
    hm_buf_truncate(&replay->new_steps, 0);
    hm_buf_truncate(&replay->awaits, 0);
}

hm_str hm_replay_finish(hm_replay *replay, hm_value result, const hm_error *failure)
{
    hm_arena *arena = replay->flow.arena;
    const hm_history_step *skipped = replay->state ? NULL : next_recorded(replay);

    if (skipped && skipped->kind != HM_KIND_RETRIED)
        diverge(replay, skipped,
                failure ? hm_format(arena, "the function fails before it: %s", failure->message)
                        : HM_STR("the function returns before it"));
    return hm_replay_reply(replay, result, failure);
}

hm_str hm_replay_run(hm_replay *replay, hm_flow_fn *function)
{
    hm_value result;
    hm_error err;
    bool ok = hm_flow_call(&result, &replay->flow, function, hm_replay_input(replay), &err);

    return hm_replay_finish(replay, result, ok ? NULL : &err);
}
