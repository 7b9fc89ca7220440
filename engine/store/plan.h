/*
 * plan.h - decisions, as the operations of one partition's commit.
 *
 * Ownership: a plan borrows its operations, and copies all that it needs from a decision.
 */
#ifndef HM_PLAN_H
#define HM_PLAN_H

#include "common/ops.h"
#include "engine/step/step.h"

typedef struct hm_plan {
    const hm_store *store;
    int partition;
    hm_ops *ops;
    int64_t now_ms;

    /* What is gathered over all the decisions, and written once. */
    int64_t earliest_timer_ms;
    hm_map tallies, queues;
} hm_plan;

hm_plan hm_plan_begin(const hm_store *store, int partition, hm_ops *ops, int64_t now_ms);

/* `event` is what was decided on, or NULL for a start. */
void hm_plan_add(hm_plan *plan, const hm_decision *decision, const hm_event *event);

/* Adds what was gathered. */
void hm_plan_finish(hm_plan *plan);

/* For hm_consumer_commit. */
extern const hm_script hm_engine_commit_script;

/* New jobs of one app and version, for one partition. Each is stored or refused by itself. */
typedef struct hm_starts {
    hm_words keys, args;
} hm_starts;

void hm_starts_add(hm_starts *starts, const hm_store *store, const hm_decision *decision,
                   hm_arena *arena);

/* The reply is start.lua's. */
void hm_starts_queue(const hm_starts *starts, const hm_store *store);

#endif
