/*
 * turn.h - what the files of engine/step share among themselves.
 *
 *     step.c     the table of events
 *     flow.c     the table of activity types; entering, replies and transitions
 *     life.c     announcements, the end of a job, retention and dependents
 *     join.c     branches that meet
 *     each.c     a run for each item of a list
 *     try.c      the tries of a task or a child: timeouts and retries
 *     cancel.c   winding a job down, and the graph's timeout
 *     compensate.c  undoing what succeeded
 *     reopen.c   the `retry` command
 *     limit.c    concurrency and rate
 *     schedule.c the job of a schedule
 *     open.c     which runs are open
 *     scope.c    what a path means
 *     data.c     job.maps
 *     the rest   one activity type each
 */
#ifndef HM_TURN_H
#define HM_TURN_H

#include "engine/step/record.h"
#include "engine/step/step.h"
#include "engine/step/trace.h"

/* An activity, and the version that it was found in. */
typedef struct hm_place {
    const hm_activity *activity;
    const hm_model *model;
} hm_place;

/* A branch that has passed a transition and is about to enter. */
typedef struct hm_arrival {
    hm_place place;
    hm_str parent; /* a record's name */
} hm_arrival;

typedef struct hm_turn {
    const hm_world *world;
    hm_arena *arena;
    hm_decision *decision;
    hm_draft *draft;
    int64_t now_ms;
    hm_map records; /* name to hm_record, of all that were read or made */
    HM_VECTOR(hm_arrival) arrivals;

    hm_value item, index; /* while `each` evaluates its errands */

    /* What expressions have read that may have changed by the next time (try.c). */
    bool read_shared;   /* it changes only by another step of the job */
    bool read_fleeting; /* it changes anyway */
} hm_turn;

/* One step of one run. */
typedef struct hm_visit {
    hm_turn *turn;
    const hm_activity *activity;
    const hm_model *model;
    hm_record *entry;  /* the run */
    hm_record *record; /* the entry, or the reply that is being taken */
    bool wrote;        /* job.maps have had their go */
    bool in_metadata;  /* `expire` or `persistent` is being evaluated, and may name itself */
} hm_visit;

typedef enum hm_reply_status { HM_SUCCESS, HM_PENDING, HM_FAILURE } hm_reply_status;

typedef struct hm_response {
    hm_reply_status status;
    int code;
    hm_value data;
    bool signalled; /* it goes to hook.data */
    bool timed_out; /* a hook's sleep has run out */
    bool cycled;    /* it comes from a cycle, and says nothing of whether the run is open */
} hm_response;

/* turn.c */

void hm_turn_open(hm_turn *out, hm_decision *decision, const hm_world *world, const hm_job *job,
                  hm_str app, hm_str jid);

/* Turns what was changed into fields. False if something was missing. */
bool hm_turn_close(hm_turn *turn);
bool hm_turn_lacks_something(const hm_turn *turn);

/* Notes that the job has moved on, now. */
void hm_turn_touch(hm_turn *turn);

/* The version with this hash, or with none the job's own. NULL, and noted, if it is not loaded. */
const hm_model *hm_turn_version(hm_turn *turn, hm_str hash);

/* The active version, if running jobs are to follow it. */
const hm_model *hm_turn_followed(const hm_turn *turn);

/* The same activity in the version to follow, if it is there. */
hm_place hm_turn_upgrade(const hm_turn *turn, hm_place place);

hm_record *hm_turn_record(hm_turn *turn, hm_str name);
hm_record *hm_turn_add_record(hm_turn *turn, hm_place place, hm_str dad, int64_t serial);

/* A new run that works for the visit's: one of its items, or its compensation. */
hm_visit hm_add_helper(const hm_visit *visit, int kind, int64_t serial);

/* The entry of the run that a reply's record belongs to. */
hm_record *hm_turn_entry(hm_turn *turn, hm_record *record);

/* These three are false if there is no such run. The last also wants it open, on that attempt. */
bool hm_visit_trigger(hm_visit *out, hm_turn *turn);
bool hm_visit_entry(hm_visit *out, hm_turn *turn, hm_record *entry);
bool hm_visit_address(hm_visit *out, hm_turn *turn, const hm_address *address);

hm_address hm_job_address(const hm_turn *turn);
hm_address hm_run_address(const hm_visit *visit);

void hm_emit(hm_turn *turn, hm_effect effect);

/* Closes the event that was begun in `text`, and sends it to a job. */
void hm_send(hm_turn *turn, const char *event, hm_str jid, hm_buf *text);

/* The time, by Redis's clock, at which `ms` will certainly have passed. */
int64_t hm_turn_after(const hm_turn *turn, int64_t ms);

/* Sets a timer for the job as a whole, or with a time of 0 cancels it. */
void hm_change_job_timer(hm_turn *turn, const char *event, int64_t due_ms);

/* The same for a run. */
void hm_change_run_timer(hm_visit *visit, const char *event, int64_t due_ms);

/* The timer that a run waits for, of which it has at most one. */
void hm_set_run_timer(hm_visit *visit, const char *event, int64_t ms);
void hm_cancel_run_timer(hm_visit *visit, const char *event);

/* Answers the command that an event is, if anyone asked to hear. `refusal` may be NULL. */
void hm_answer(hm_turn *turn, const hm_event *event, const hm_error *refusal);

/* scope.c. An error is prefixed with `key`, the manifest's name for the expression. */

bool hm_eval(hm_value *out, hm_visit *visit, const hm_expr *expr, const char *key, hm_error *err);

/* As text; none if undefined or null. */
bool hm_eval_text(hm_str *out, hm_visit *visit, const hm_expr *expr, const char *key,
                  hm_error *err);

/* A mapping, as JSON within limits.payload; `{}` if there is none. */
bool hm_eval_json(hm_str *out, hm_visit *visit, const hm_expr *expr, const char *key,
                  hm_error *err);

/* The activity's topic, which must not be empty. */
bool hm_eval_topic(hm_str *out, hm_visit *visit, hm_error *err);

/* The nearest record of that activity on the way up from `from`, or NULL. */
hm_record *hm_climb(hm_turn *turn, hm_record *from, const hm_activity *activity);

/* The same from the visit's record; failing that, on another arm of a join on that way. */
hm_record *hm_find_ancestor(hm_visit *visit, const hm_activity *activity);

/* A number, or text that is one; else NaN. */
double hm_numeric(hm_arena *arena, hm_value value);

/* The same, or a duration such as "7d". */
double hm_seconds(hm_arena *arena, hm_value value);

/* open.c */

/* The names of the open runs' entries. */
hm_strs hm_open_runs(hm_turn *turn);

/* Gives that list up if so many more runs would only keep rewriting it. */
void hm_expect_runs(hm_turn *turn, int64_t count);

/* At the end of a turn, brings a long job's list of them up to date. */
void hm_list_open_runs(hm_turn *turn);

/* data.c */

/* Evaluates job.maps, and writes all of them or none. */
bool hm_write_job(hm_visit *visit, hm_error *err);

/* Writes the members whose names start with "_" or "-" as search and marker fields. */
void hm_write_fields(hm_draft *draft, hm_value object);

/* flow.c */

typedef bool hm_action(hm_visit *visit, hm_error *err);

/* Enters what has arrived, and what follows, until all branches wait or the budget is spent. */
void hm_run_arrivals(hm_turn *turn);

/* Moves the arrivals into an event to this job, and back. */
void hm_defer_arrivals(hm_turn *turn, const char *event, size_t first);
void hm_restore_arrivals(hm_turn *turn, const hm_event *event);

/* Adds an arrival for each transition that passes with this code. */
bool hm_follow_transitions(hm_visit *visit, int code, hm_error *err);

/* Completes a run that takes no reply. `action`, which may be NULL, runs after the maps. */
void hm_pass_through(hm_visit *visit, hm_action *action);
bool hm_map_output(hm_visit *visit, hm_error *err);

hm_response hm_read_response(hm_value message);
hm_response hm_error_response(hm_arena *arena, int code, hm_str message);
void hm_take_response(hm_visit *visit, hm_response response);

/* Stores a final reply in the run's next record and closes the run. The graph hears nothing. */
void hm_close_with(hm_visit *visit, hm_response response);

/* Error `code`, with the activity's name before the cause. */
hm_response hm_run_error(const hm_visit *visit, int code, hm_str cause);

/* Takes back the task, timers and wait of a run and closes it; or does so for every open run. */
void hm_withdraw(hm_visit *visit);
void hm_withdraw_all(hm_turn *turn);

/* journal.c. Each is called once its step's record is filled in, the last before its step. */

void hm_note_start(hm_visit *visit);
void hm_note_entry(hm_visit *visit);
void hm_note_reply(hm_visit *visit, const hm_response *response);
void hm_note_retry(hm_visit *visit, const hm_response *failure);
void hm_note_timer(hm_visit *visit);

/* The entry of a workflow's function or step, whose span follows that of the record `trigger`. */
void hm_note_call(hm_visit *visit, hm_str trigger);

/* life.c */

typedef struct hm_ending {
    hm_str reason, stack;
    int code;
    bool quiet; /* no error */
    bool descend;
    bool from_within;
    bool compensate; /* cancel the job, rather than end it at once */
    double expire;   /* seconds, or NaN */
} hm_ending;

/* Whether the step asks for `emit` or `persist`. */
typedef struct hm_notice {
    bool emit, persist;
} hm_notice;

bool hm_eval_notice(hm_notice *out, hm_visit *visit, hm_error *err);

/* What follows every step: the end of the job if no branch is left, or else any notice. */
void hm_after_step(hm_visit *visit, hm_notice notice);

/* Makes this the job's error. */
void hm_record_failure(hm_visit *visit, hm_str error);

/* The two halves of hm_end_early, which a cancelled job takes apart. */
void hm_record_ending(hm_visit *visit, const hm_ending *ending);
void hm_end_interrupted(hm_visit *visit, const hm_ending *ending);

/* `visit` is the context for the graph's `expire`. */
void hm_end_early(hm_visit *visit, const hm_ending *ending);

/* Interrupts the job's running dependents, and theirs. */
void hm_descend(hm_turn *turn);

/* Lists a child that is not awaited, so that hm_descend reaches it. It may outlive this job. */
void hm_add_started_child(hm_turn *turn, const hm_address *child, hm_str topic);

/* Treats the dependents as if this job were deleted, and forgets them. */
void hm_disown_dependents(hm_turn *turn);

/* Deletes the job after that long: with 0 when its origin goes, and below 0 never. */
void hm_expire_after(hm_turn *turn, int64_t ms);

/* An event's handler. The job exists, and is of the event's generation, unless step.c says not. */
typedef void hm_handler(hm_turn *turn, const hm_event *event);

hm_handler hm_on_expire, hm_on_scrub, hm_on_depend, hm_on_orphan;

/* Tells `owner` that this job depends on it. Its generation may be none. */
void hm_send_dependency(hm_turn *turn, hm_address owner, const char *type);

/* Gives the parent's await the job's result, or its data so far. */
void hm_answer_parent(hm_turn *turn, bool final);

/* Deletes the job now. `fate` is for whoever still waits for it. */
void hm_delete_job(hm_turn *turn, const char *fate);

/* join.c */

/* Shows the visit's reply to its joins, and drops the arrivals from `first` on that start none. */
void hm_meet_joins(hm_visit *visit, size_t first, bool final);
hm_record *hm_find_beyond_join(hm_visit *visit, const hm_activity *activity);

/* each.c */

hm_action hm_enter_list;
void hm_end_item(hm_visit *item, hm_response response);

/* Opens a list that has failed, and its items that have. */
void hm_reopen_list(hm_visit *visit);
hm_handler hm_on_fill;

/* try.c */

/* What a worker, an await, an item or a compensation asks for on each of its tries. */
typedef struct hm_errand {
    hm_str topic;
    hm_str input;       /* JSON */
    int64_t timeout_ms; /* 0 for none */
    bool detached;
    hm_quota_keys quota_keys;
} hm_errand;

bool hm_eval_errand(hm_errand *out, hm_visit *visit, hm_error *err);

/* As two lines, with no break after the second. */
void hm_errand_print(hm_buf *buf, const hm_errand *errand);
hm_errand hm_errand_read(hm_arena *arena, hm_str text);

/* Opens the visit's run, and begins its first try. */
void hm_run_errand(hm_visit *visit, const hm_errand *errand);

/* Whether the run's tries are tasks, and whether they are children. */
bool hm_sends_tasks(const hm_visit *visit);
bool hm_sends_children(const hm_visit *visit);

/* Every try begins and ends in these two, once each. A lost task is sent again within its try. */
void hm_begin_try(hm_visit *visit, hm_str input);
void hm_end_try(hm_visit *visit);

/* The part of hm_begin_try that comes after any wait under a limit. */
void hm_make_try(hm_visit *visit, hm_str input);

/* Gives the present try a reply. A failure that is not `final` may be tried again. */
void hm_answer_try(hm_visit *visit, hm_response response, bool final);

/* Begins another try after that long. The run must have its input. */
void hm_try_again(hm_visit *visit, int64_t delay_ms);

/* Makes sure that the run has the input of its tries, if it has had any. */
void hm_keep_input(hm_visit *visit);

/* 0 if the expression gives no time above 0. */
bool hm_eval_timeout(int64_t *ms, hm_visit *visit, const hm_expr *expr, hm_error *err);

hm_action hm_enter_errand;
void hm_withdraw_try(hm_visit *visit);
hm_handler hm_on_retry, hm_on_deadline;

/* backoff.c: the wait before the next try after this failure, or -1 if there is to be none. */
int64_t hm_retry_delay(const hm_visit *visit, int code);

/* cancel.c */

/* Stops new work. The job ends once its open runs have, and it has compensated. */
void hm_cancel_job(hm_visit *visit, const hm_ending *ending);

/* Starts, and stops, the graph's timeout. */
bool hm_set_job_deadline(hm_visit *trigger, hm_error *err);
void hm_clear_job_deadline(hm_turn *turn);

hm_handler hm_on_cancel, hm_on_overdue;

/* compensate.c */

/* Notes that a try has succeeded, if its activity has `compensate`. */
void hm_note_debt(hm_visit *visit, hm_value output);

/* With no branch left: starts the next compensation, or returns false if there is to be none. */
bool hm_compensate_next(hm_turn *turn);
void hm_end_compensation(hm_visit *visit, hm_response response);

/* reopen.c */

/* Notes the entry of a run whose error no transition took, as the job's failure `index`. */
void hm_note_failure(hm_turn *turn, int64_t index, const hm_record *entry);

/* Opens a run that has its input for one more try, with all its retries before it. */
void hm_reopen_try(hm_visit *visit);

/* Makes a failed job run again, or says why not. */
bool hm_reopen(hm_turn *turn, hm_error *err);
hm_handler hm_on_reopen;

/* The part of hm_reopen that comes after any wait under a limit. */
void hm_reopen_runs(hm_turn *turn);

/* limit.c */

bool hm_eval_quota_keys(hm_quota_keys *out, hm_visit *visit, const hm_quota *quota, hm_error *err);

/*
 * False if there is no limit. Otherwise the job or the try joins a line, and hm_on_granted goes on
 * with it. That wait is the job's only branch.
 */
bool hm_hold_job(hm_visit *trigger);
bool hm_hold_try(hm_visit *visit, hm_str input);
hm_handler hm_on_granted;

/* At the end of a turn, gives back the permits of the tries that are over, and of the job. */
void hm_return_permits(hm_turn *turn);

/* schedule.c */

hm_handler hm_on_launch, hm_on_probe;

/* At the end of a turn, tells the job's schedule if the job is over. */
void hm_tell_schedule(hm_turn *turn);

/* The activity types */

hm_action hm_enter_hook, hm_enter_cycle, hm_enter_signal, hm_enter_interrupt;
void hm_tell_scout(hm_visit *visit, const char *event);
void hm_withdraw_wait(hm_visit *visit);

hm_handler hm_on_begin, hm_on_spawn, hm_on_lost, hm_on_refused, hm_on_wake, hm_on_deliver,
    hm_on_timed_out, hm_on_settled, hm_on_interrupt;

/* The reply of a hook whose sleep is over. */
hm_response hm_slept(hm_turn *turn);

/* Gives a hook a final reply that did not come through the signal scout. */
void hm_end_wait(hm_visit *visit, hm_response response);

/* The row that a hook is about to ask for. Its id is none if there is to be no row. */
typedef struct hm_raise {
    hm_str id, role;
    hm_str params; /* JSON */
} hm_raise;

/* `key` is that of the hook's rule, if it has one. */
bool hm_eval_escalation(hm_raise *out, hm_visit *visit, hm_str key, hm_error *err);

/* The same from parameters that have their values, and that certainly ask for a row. */
bool hm_declare_escalation(hm_raise *out, hm_visit *visit, hm_value params, const hm_rule *rule,
                           hm_str key, hm_error *err);
void hm_open_escalation(hm_visit *visit, const hm_raise *raise);
void hm_expire_escalation(hm_visit *visit);

/* A signal's answer is its member `data`. One that breaks the hook's form becomes an error. */
bool hm_signal_fits_form(hm_response *signal, const hm_visit *visit);

/* Does nothing for a hook that has no row. */
void hm_cancel_escalation(hm_visit *visit);

void hm_send_task(hm_visit *visit, hm_str input);

/* With `tell`, the try's deadline comes at once if no worker had taken the task. */
void hm_withdraw_task(hm_visit *visit, bool tell);

void hm_send_child(hm_visit *visit, hm_str input);
void hm_cancel_child(hm_visit *visit);

/* The id that a launch will have. */
bool hm_launch_id(hm_str *out, const hm_world *world, const hm_launch *launch, hm_error *err);

/* The trigger's step, in a turn that was opened for a job that does not exist. */
bool hm_run_trigger(hm_turn *turn, const hm_launch *launch, hm_error *err);

/* An ending as the members of an event, and back. */
void hm_ending_add(hm_buf *text, const hm_ending *ending);
hm_ending hm_ending_read(hm_arena *arena, hm_value body);

void hm_send_interrupt(hm_turn *turn, const hm_address *target, const hm_ending *ending);

/* stuck.c */

/* What to play for an event: itself, the one that it lets out, or NULL if it is dealt with. */
const hm_event *hm_admit(hm_turn *turn, const hm_event *event);

/* After that, has the job's next held event let out, if it is time. */
void hm_replay_next(hm_turn *turn, const hm_event *event);

#endif
