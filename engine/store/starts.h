/*
 * starts.h - new jobs of one app and version, for one script. Each is stored or refused by itself.
 *
 * Ownership: all of it lives in the arena, with copies of what it needs from a decision.
 */
#ifndef HM_STARTS_H
#define HM_STARTS_H

#include "engine/store/plan.h"

typedef struct hm_starts {
    const hm_store *store;
    hm_arena *arena;
    hm_str hash;
    struct hm_start_group *groups; /* one for each partition */
    size_t count;
} hm_starts;

hm_starts hm_starts_begin(const hm_store *store, hm_arena *arena);

/* `tag` is the caller's. */
void hm_starts_add(hm_starts *starts, const hm_decision *decision, void *tag);

/* Queues start.lua. Gives the `count` tags in the order of its reply. */
void **hm_starts_queue(const hm_starts *starts);

#endif
