#include "engine/hold.h"

/* The timer's event. */
#define RELEASE "release"

/* Twice a batch, so that a list shrinks however busy the inbox is. */
enum { RELEASED_AT_ONCE = 256, RELEASED_BYTES = 4 * 1024 * 1024, STOPPED_LOOK_MS = 1000 };

typedef struct hm_hold {
    hm_str app;
    int64_t count;
    int64_t quota; /* of the next release: it starts small, in case the events are large */
    bool changed, unscheduled;
} hm_hold;

static hm_str counts_key(const hm_store *store, hm_arena *arena, int partition)
{
    return hm_log_key(store, arena, partition, "held");
}

static hm_str list_key(const hm_gate *gate, hm_str app)
{
    return hm_log_key(gate->store, gate->arena, gate->partition, "held:%S", app);
}

static hm_hold *find(const hm_holds *holds, hm_str app)
{
    HM_EACH (hold, holds->lists)
        if (hm_str_eq((*hold)->app, app))
            return *hold;
    return NULL;
}

static hm_hold *add(hm_holds *holds, hm_str app, int64_t count)
{
    hm_hold *hold = HM_NEW(&holds->memory, hm_hold);

    *hold = (hm_hold){ hm_arena_copy(&holds->memory, app), count, .quota = 1 };
    HM_PUSH(&holds->memory, holds->lists, hold);
    return hold;
}

bool hm_holds_load(hm_holds *holds, hm_store *store, int partition, hm_arena *arena, hm_error *err)
{
    const hm_resp *pairs;

    if (holds->known)
        return true;
    if (!hm_redis_call(&pairs, store->redis, arena, err, "HGETALL %S",
                       counts_key(store, arena, partition)))
        return false;
    for (size_t i = 0; i + 1 < pairs->count; i += 2)
        add(holds, pairs->items[i].text, hm_resp_int(&pairs->items[i + 1], 0));
    holds->known = true;
    return true;
}

void hm_holds_forget(hm_holds *holds)
{
    hm_arena_free(&holds->memory);
    *holds = (hm_holds){ 0 };
}

int64_t hm_holds_count(const hm_holds *holds, hm_str app)
{
    const hm_hold *hold = find(holds, app);

    return hold ? hold->count : 0;
}

static int64_t throttle_of(const hm_gate *gate, hm_str id)
{
    const hm_app *app = hm_map_get(&gate->apps->by_id, id);

    return app ? app->throttle_ms : 0;
}

/* The partitions book the app's turns one after another, so that each gets its share. */
static void schedule(const hm_gate *gate, hm_str id)
{
    hm_app *app = hm_map_get(&gate->apps->by_id, id);
    int64_t due_ms = gate->now_ms;

    if (app && app->throttle_ms == HM_THROTTLE_STOPPED) {
        due_ms += STOPPED_LOOK_MS;
    } else if (app && app->throttle_ms) {
        due_ms = HM_MAX(due_ms, app->next_turn_ms) + app->throttle_ms;
        app->next_turn_ms = due_ms;
    }
    hm_ops_add(gate->ops, "ZADD", hm_timers_key(gate->store, gate->arena, gate->partition), "%I %S",
               due_ms, hm_join(gate->arena, RELEASE ":%S {}", id));
    hm_ops_wake_time_scout(gate->ops, gate->store, gate->partition, due_ms, gate->now_ms);
}

void hm_gate_reschedule(const hm_gate *gate, hm_app *app)
{
    if (hm_holds_count(gate->holds, app->id))
        schedule(gate, app->id);
}

static bool let_out(hm_entries *out, const hm_gate *gate, hm_hold *hold, int64_t most,
                    hm_error *err)
{
    hm_str key = list_key(gate, hold->app);
    const hm_resp *events;
    size_t bytes = 0;

    if (!hm_redis_call(&events, gate->store->redis, gate->arena, err, "LRANGE %S 0 %I", key,
                       most - 1))
        return false;
    HM_EACH (event, *events) {
        hm_entry entry = { .text = event->text };

        entry.label = hm_str_cut(&entry.text, ' ');
        bytes += entry.text.len;
        HM_PUSH(gate->arena, *out, entry);
    }
    hm_ops_add(gate->ops, "LTRIM", key, "%I -1", (int64_t)events->count);
    hold->count = events->count ? HM_MAX(hold->count - (int64_t)events->count, 0) : 0;
    hold->quota = bytes < RELEASED_BYTES ? HM_MIN(most * 4, RELEASED_AT_ONCE) : 1;
    hold->changed = true;
    return true;
}

static bool has_release(hm_entries entries, hm_str app)
{
    HM_EACH (entry, entries) {
        hm_str named = entry->label;

        if (hm_str_is(hm_str_cut(&named, ':'), RELEASE) && hm_str_eq(named, app))
            return true;
    }
    return false;
}

/* This comes before anything is added, which a read of the list would not yet see. */
static bool release(hm_entries *out, const hm_gate *gate, hm_entries entries, hm_error *err)
{
    HM_EACH (each, gate->holds->lists) {
        hm_hold *hold = *each;
        int64_t throttle_ms = throttle_of(gate, hold->app);

        hold->unscheduled = !hold->count || has_release(entries, hold->app);
        if (!hold->count || throttle_ms == HM_THROTTLE_STOPPED ||
            (throttle_ms && !hold->unscheduled))
            continue;
        if (!let_out(out, gate, hold, throttle_ms ? 1 : hold->quota, err))
            return false;
    }
    return true;
}

/* An operator who has stopped an app must still be able to end its jobs. */
static bool is_command(hm_str kind)
{
    return hm_str_is(kind, HM_EVENT_INTERRUPT) || hm_str_is(kind, HM_EVENT_SCRUB) ||
           hm_str_is(kind, HM_EVENT_CANCEL) || hm_str_is(kind, HM_EVENT_REOPEN);
}

static bool hold_back(const hm_gate *gate, const hm_entry *entry)
{
    hm_str app = entry->label, kind = hm_str_cut(&app, ':');
    hm_hold *hold = find(gate->holds, app);

    if (hm_str_is(kind, RELEASE))
        return true;
    if ((!(hold && hold->count) && !throttle_of(gate, app)) || is_command(kind))
        return false;
    if (!hold) {
        hold = add(gate->holds, app, 0);
        hold->unscheduled = true;
    }
    hm_ops_add(gate->ops, "RPUSH", list_key(gate, app), "%S",
               hm_join(gate->arena, "%S %S", entry->label, entry->text));
    hold->count++;
    hold->changed = true;
    return true;
}

static void record(const hm_gate *gate, hm_hold *hold)
{
    hm_str key = counts_key(gate->store, gate->arena, gate->partition);

    if (hold->changed && hold->count)
        hm_ops_add(gate->ops, "HSET", key, "%S %I", hold->app, hold->count);
    else if (hold->changed)
        hm_ops_add(gate->ops, "HDEL", key, "%S", hold->app);
    if (hold->count && hold->unscheduled)
        schedule(gate, hold->app);
    hold->changed = false;
}

bool hm_gate_filter(hm_entries *out, const hm_gate *gate, hm_entries entries, hm_error *err)
{
    *out = (hm_entries){ 0 };
    if (!hm_holds_load(gate->holds, gate->store, gate->partition, gate->arena, err) ||
        !release(out, gate, entries, err))
        return false;
    HM_EACH (entry, entries)
        if (!hold_back(gate, entry))
            HM_PUSH(gate->arena, *out, *entry);
    HM_EACH (hold, gate->holds->lists)
        if ((*hold)->changed || (*hold)->count)
            record(gate, *hold);
    return true;
}
