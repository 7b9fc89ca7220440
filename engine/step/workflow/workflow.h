/*
 * workflow.h - jobs that run a workflow function.
 *
 * A function's task, an activity, a child and a wait are runs, as in a graph, so replies, timers,
 * signals, escalations and interrupts reach them in the same way. Only what follows a final reply
 * differs: the engine follows no transition, but sends the function's worker another task.
 * engine/job/workflow_history.h describes the records and the messages.
 */
#ifndef HM_STEP_WORKFLOW_WORKFLOW_H
#define HM_STEP_WORKFLOW_WORKFLOW_H

#include "engine/job/start_request.h"
#include "engine/job/workflow_history.h"
#include "engine/step/core/job_type.h"

/* A function that a turn works on. */
typedef struct hm_function_ctx {
    hm_run_ctx ctx;
    hm_function_state state;
    int64_t number;
    hm_value reply; /* the data of the reply that is being handled, unless its worker failed */
} hm_function_ctx;

/* A step of a function that a turn works on. */
typedef struct hm_step_ctx {
    hm_run_ctx ctx;
    hm_step_state state;
    hm_function_ctx *function;
    const hm_step_request *request; /* only while the step is being started */
    hm_str value;                   /* JSON: the result of a step that is settled as it starts */
    bool alone;   /* it is being started, and is the only new step of its function's reply */
    bool resumes; /* it is retried with the same input, so its old child or hook continues */
    bool repeats; /* it is retried, and was withdrawn before it had its outcome */
} hm_step_ctx;

typedef HM_VECTOR(int64_t) hm_numbers;

/* workflow.c: handles the replies of functions and of their steps. */

extern const hm_job_type hm_workflow_type;

/* function.c: starts functions, and sends their tasks. */

/* Adds an empty record. */
hm_record *hm_workflow_record(hm_turn *turn, int64_t function, int64_t index);

/* These return NULL, or false, if there is no such step or function. */
hm_record *hm_step_record(const hm_function_ctx *function, int64_t index);
bool hm_find_function(hm_function_ctx *out, hm_turn *turn, int64_t number);

hm_numbers hm_open_functions(hm_turn *turn);

/* Stores the function's state in its record. */
void hm_save_function(hm_function_ctx *function);

/* Like hm_turn_touch, but leaves `stuck` alone, because another function may have diverged. */
void hm_workflow_touch(hm_turn *turn);

/* These send the function's next task. */
void hm_run_function(hm_function_ctx *function);
void hm_run_function_later(hm_function_ctx *function, int64_t ms);

/* Runs a function that is waiting after a failure or a divergence. */
void hm_run_function_now(hm_function_ctx *function);

/* Adds a function to the job. Its tasks go to `queue`. */
void hm_start_function(hm_turn *turn, hm_str queue, hm_value input, hm_function_state state,
                       hm_str path_id);

void hm_workflow_begin(hm_run_ctx *trigger, const hm_event *event);

/* outcomes.c: finds steps, and gives them their outcomes. */

bool hm_find_step(hm_step_ctx *out, hm_function_ctx *function, int64_t index);
hm_numbers hm_open_steps(const hm_function_ctx *function);

/* Adds the step to its function's digest (sign 1), or subtracts it (sign -1). */
void hm_count_in_digest(const hm_step_ctx *step, int sign);

/* Gives an open step its outcome: `error` if that is set, else `value`. Both are JSON. */
void hm_settle_step(hm_step_ctx *step, hm_str value, hm_str error);

/* Removes a step's outcome. The step stays closed. */
void hm_unsettle_step(hm_step_ctx *step);

/* Withdraws and settles a step whose function has ended. */
void hm_abandon_step(hm_step_ctx *step);

/* Deletes a record of the history. It does not update the digest. */
void hm_delete_step(hm_turn *turn, int64_t function, int64_t index);

/* continuation.c: a function's reply that comes with an activity's result. */

/* The member for the task of the activity that the function's reply is starting, or none. */
hm_str hm_continuation_offer(const hm_function_ctx *function);

/* Call this when the function begins to wait, after its new steps have been started. */
void hm_expect_continuation(hm_function_ctx *function);

/* Whether the response continues the function from exactly where it waits. */
bool hm_can_continue(const hm_step_ctx *step, const hm_response *response);

/* Settles the step, and leaves the function as if its next task had been sent. */
void hm_settle_for_continuation(hm_step_ctx *step, const hm_response *response);

/* cancel.c */

void hm_workflow_cancel(hm_run_ctx *trigger, const hm_ending *ending);

/* A child, or a task that a worker may have, stays open until its outcome is known. */
void hm_cancel_step(hm_step_ctx *step);
hm_str hm_cancelled_step_error(const hm_step_ctx *step);

/* Ends a job whose function has not handled its cancel. `failure` is why, or undefined. */
void hm_end_as_cancelled(hm_run_ctx *ctx, hm_value failure);

/* policy.c */

/* The job's retry policy, overridden by a step's options (JSON, or none). */
hm_backoff hm_workflow_policy(hm_turn *turn, hm_str options);

/* Whether `codes` leaves this code out. Without `codes`, 596 to 598 are final. */
bool hm_is_final_code(const hm_backoff *policy, int code);
int64_t hm_workflow_retry_delay(const hm_run_ctx *ctx, int code);

/* retry.c: members of hm_workflow_type. */

bool hm_workflow_rewind(hm_turn *turn, hm_str from, hm_error *err);
void hm_workflow_reopen(hm_turn *turn);
bool hm_workflow_retry_now(hm_turn *turn);

/*
 * Continues the hook that an exec_hook step had started before `retry` reset it. If the hook has
 * returned, this sets the step's value. Returns false if the hook must start again.
 */
bool hm_resume_hook(hm_step_ctx *step);

/* unseen_signals.c. `indexes` is a JSON array from the function's reply. */

/* Stores enough of the signal that settles a condition to send it again. */
void hm_keep_signal(hm_step_ctx *step, hm_value signal);

void hm_replace_conditions(hm_step_ctx *next, hm_value indexes);

/* Gives the wait of a replaced condition back to the signal scout. */
void hm_refile_wait(hm_step_ctx *step);

/* Keeps listed the signals that a reply has not seen, and those that came after its task. */
void hm_update_unseen_signals(hm_function_ctx *function, hm_value indexes);

void hm_return_unseen_signals(hm_function_ctx *function, bool for_this_job);
void hm_return_all_unseen_signals(hm_turn *turn);

/* steps.c: starts each kind of step, and reads its response. */

/* Adds a step to the function's history, and starts it. Returns false if it is no step at all. */
bool hm_start_step(hm_function_ctx *function, hm_value requested, bool alone);

/* Settles a step with what a final response means for its kind. */
void hm_answer_step(hm_step_ctx *step, const hm_response *response);

/* Reads the options of a `spawn` event. Only a function's children have them. */
void hm_read_child_options(hm_start_request *start, hm_value spawn, hm_arena *arena);

/* hooks.c: starts a job's hooks. */

/*
 * Starts a hook function. `caller` is the serial of the step that waits for its result, or 0. The
 * workflow must be registered, unless the option "workflow" is true.
 */
bool hm_start_hook(hm_turn *turn, hm_str name, hm_value input, hm_value options, int64_t caller,
                   hm_str path_id, hm_error *err);

hm_handler hm_on_hook;

/* `from_outside` is for a hook that a client or another job asks for. */
bool hm_check_takes_hooks(const hm_turn *turn, bool from_outside, hm_error *err);

/* Notes that this step started the job's latest function, for `retry --from`. */
void hm_link_hook(const hm_step_ctx *step);

/* Whether `retry --from` has removed the step that led to this hook. */
bool hm_is_hook_discarded(const hm_function_ctx *hook);

/* outward.c: the steps that act on another job, or tell the world outside. */

bool hm_do_hook_elsewhere(hm_step_ctx *step, hm_str jid);
bool hm_do_interrupt(hm_step_ctx *step, hm_error *err);
bool hm_do_emit(hm_step_ctx *step, hm_error *err);
bool hm_do_trace(hm_step_ctx *step, hm_error *err);

/* Whether the step is a command to another job, which cannot be taken back once it is sent. */
static inline bool hm_is_command_step(const hm_step_ctx *step)
{
    return step->state.kind == HM_KIND_HOOK || step->state.kind == HM_KIND_INTERRUPT;
}

/* Settles such a step with the other job's answer. */
void hm_answer_command_step(hm_step_ctx *step, const hm_response *response);

/* entity.c: the steps that read and write the job's own data. */

bool hm_do_entity(hm_step_ctx *step, hm_error *err);
bool hm_do_search(hm_step_ctx *step, hm_error *err);

/* Sets a search field for each member of an object. */
void hm_set_search_fields(hm_turn *turn, hm_value fields);

#endif
