/*
 * hold.h - the engine's side of a throttle.
 *
 * An inbox is shared by all apps, so a throttled app's events cannot simply be left there. They are
 * moved, in order, to a list of that app's in the same partition, and a timer lets them out one at
 * a time. Until the list is empty again the app's later events join it, so order holds.
 */
#ifndef HM_HOLD_H
#define HM_HOLD_H

#include "engine/apps.h"
#include "engine/step/event.h"

/* One partition's lists. Zeroed is not yet read from Redis. */
typedef struct hm_holds {
    bool known;
    hm_arena memory;
    HM_VECTOR(struct hm_hold *) lists;
} hm_holds;

/* One batch of that partition. */
typedef struct hm_gate {
    hm_holds *holds;
    hm_store *store;
    const hm_apps *apps;
    int partition;
    hm_ops *ops;
    hm_arena *arena;
    int64_t now_ms;
} hm_gate;

/* Gives the entries that are to be served now: those that are let out, then those not held. */
bool hm_gate_filter(hm_entries *out, const hm_gate *gate, hm_entries entries, hm_error *err);

/* Sets the timer of an app's list anew, after its throttle has changed. */
void hm_gate_reschedule(const hm_gate *gate, hm_app *app);

/* How many of an app's events are held. */
int64_t hm_holds_count(const hm_holds *holds, hm_str app);

/* Reads which lists there are, unless that is known. */
bool hm_holds_load(hm_holds *holds, hm_store *store, int partition, hm_arena *arena, hm_error *err);
void hm_holds_forget(hm_holds *holds);

#endif
