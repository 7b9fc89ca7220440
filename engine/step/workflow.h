/*
 * workflow.h - durable workflows in the step. workflow_history.h has their records and messages.
 *
 *     workflow.c         a function's runs, from its start to its end
 *     workflow_steps.c   what each kind of step does
 *     entity.c           the steps that work on the job's own data
 *
 * A function's task, an activity, a child and a wait are runs like a graph's, so replies, timers,
 * signals, escalations and interrupts reach them by the same ways. Only what follows a final reply
 * differs: no transition, but another run of the function.
 */
#ifndef HM_STEP_WORKFLOW_H
#define HM_STEP_WORKFLOW_H

#include "engine/step/turn.h"
#include "engine/step/workflow_history.h"

/* For the other files of the step */

/* Completes the trigger's step, or the first event, of a job that is a workflow. */
void hm_workflow_launch(hm_visit *trigger, const hm_launch *launch);
void hm_workflow_begin(hm_visit *trigger);

/* Reads a spawn's options, which only a workflow's children have. */
void hm_read_child_options(hm_head *head, hm_value spawn, hm_arena *arena);

/* The wait before an activity's next try, or -1. */
int64_t hm_workflow_retry_delay(const hm_visit *visit, int code);

/* In place of hm_take_response. */
void hm_workflow_take(hm_visit *visit, hm_response response);

/* What `cancel` does to a running workflow: its present await fails, once. */
void hm_workflow_cancel(hm_turn *turn);

/* What `retry` does: a function that has failed or diverged runs again now. */
bool hm_workflow_retry(hm_turn *turn, hm_error *refusal);

hm_handler hm_on_hook;

/* Among the three files */

/* A function, while a turn works on it. */
typedef struct hm_function {
    hm_visit visit;
    hm_function_note note;
    int64_t number;
} hm_function;

/* A step, likewise. */
typedef struct hm_deed {
    hm_visit visit;
    hm_step_note note;
    hm_function *function;
    const hm_ask *ask; /* while it is being made */
    hm_str value;      /* JSON, if it is settled as it is made */
} hm_deed;

/* A record with nothing in it yet. */
hm_record *hm_workflow_record(hm_turn *turn, int64_t function, int64_t index);

/* Starts a hook. `caller` is the serial of a step that waits for its result, or 0. */
bool hm_start_hook(hm_turn *turn, hm_str name, hm_value input, int64_t caller, hm_error *err);

/* Adds a step to the function's history, and sets it going. False if it is no step at all. */
bool hm_make_step(hm_function *function, hm_value asked);

/* Gives a step that is open its outcome: `error` or else `value`, both JSON. */
void hm_settle_step(hm_deed *step, hm_str value, hm_str error);

/* The same, with what a final reply means for its kind. */
void hm_answer_step(hm_deed *step, const hm_response *response);

bool hm_do_entity(hm_deed *step, hm_error *err);
bool hm_do_search(hm_deed *step, hm_error *err);

#endif
