/*
 * hotmesh/workflow.h - durable workflows, written as C functions. See docs/workflows.md.
 *
 *     static bool order(const char **result, hm_flow *flow, const char *input, hm_error *err)
 *     {
 *         return hm_flow_await(NULL, hm_flow_activity(flow, "charge", input, NULL), err) &&
 *                hm_flow_await(result, hm_flow_activity(flow, "ship", input, NULL), err);
 *     }
 *
 * Whenever something that it waits for arrives, the function runs again from the top, and the steps
 * that it has already made answer from the job's history. It must ask for the same steps in the
 * same order, so clocks and I/O belong in activities. C leaves the order of arguments open: never
 * ask for two steps in one argument list.
 *
 * Asking never blocks. An await that has no answer yet fails with HM_SUSPENDED and latches the run:
 * every later call does nothing, every later await fails, and the function's result is ignored.
 *
 * Values and options are JSON text, and NULL is none. Bad ones fail the step's await.
 *
 * Ownership: what is passed in is copied. All that is returned lasts until the function returns,
 * and may be its result.
 */
#ifndef HOTMESH_WORKFLOW_H
#define HOTMESH_WORKFLOW_H

#include <hotmesh/worker.h>

typedef struct hm_flow hm_flow;
typedef struct hm_step hm_step;

/*
 * *result must outlast the return; NULL is null. A failure is tried again, with the history, unless
 * its code is 596, 597, 598 or one that an await has given.
 */
typedef bool hm_flow_fn(const char **result, hm_flow *flow, const char *input, hm_error *err);

/* Serving */

typedef struct hm_workflow {
    const char *name;
    hm_flow_fn *run;
} hm_workflow;

/*
 * A whole program, for the workflows up to the one with no name. It returns the exit status.
 *
 * With no arguments it speaks the line protocol, as the `workflows` setting, `hotmesh-worker
 * --workflow` and `hotmeshctl replay` expect; standard output then goes to standard error. With
 * `--app APP`, and `-c FILE` or `--redis URL`, it is a worker of its own, until SIGTERM or SIGINT.
 */
HM_API int hm_flow_main(int argc, char **argv, const hm_workflow *flows);

/* Has a worker serve a workflow beside its topics. Call it before hm_worker_run. */
HM_API void hm_worker_workflow(hm_worker *worker, const char *name, hm_flow_fn *run);

/* Steps */

/*
 * A task on the topic `name`. Options: maximumAttempts, initialInterval, backoffCoefficient,
 * maximumInterval, startToCloseTimeout. Out of retries it fails with HM_FATAL.
 */
HM_API hm_step *hm_flow_activity(hm_flow *flow, const char *name, const char *input,
                                 const char *options);

/*
 * A job of its own, of a workflow or a graph. The first gives its result, the second its id.
 * Options: workflowId, expire, and the four of a retry policy.
 */
HM_API hm_step *hm_flow_child(hm_flow *flow, const char *name, const char *input,
                              const char *options);
HM_API hm_step *hm_flow_start_child(hm_flow *flow, const char *name, const char *input,
                                    const char *options);

/* Such as "90s" or "2h". This is text, not JSON. */
HM_API hm_step *hm_flow_sleep(hm_flow *flow, const char *duration);

/*
 * Gives the data of the signal `id`. It fails with HM_TIMEOUT after the option `timeout`. Any other
 * option raises an escalation, and if that is cancelled it fails with HM_WITHDRAWN.
 */
HM_API hm_step *hm_flow_condition(hm_flow *flow, const char *id, const char *options);

/* To a condition of any job of the app. The option `expire` says how long it is kept for one. */
HM_API hm_step *hm_flow_signal(hm_flow *flow, const char *id, const char *data,
                               const char *options);

/*
 * Start another workflow function inside this job. The second gives its result, or with the option
 * `signalId` the data of that signal; it also takes `timeout`.
 */
HM_API hm_step *hm_flow_hook(hm_flow *flow, const char *name, const char *input,
                             const char *options);
HM_API hm_step *hm_flow_exec_hook(hm_flow *flow, const char *name, const char *input,
                                  const char *options);

/*
 * The job's JSON document, at a path such as "lines.0.count", or with NULL all of it. The actions
 * are get, set, merge, delete, append, prepend, remove, increment, toggle and setIfNotExists.
 */
HM_API hm_step *hm_flow_entity(hm_flow *flow, const char *action, const char *path,
                               const char *value);

/* The job's search fields. The actions are get, mget, set, del, incr and mult. */
HM_API hm_step *hm_flow_search(hm_flow *flow, const char *action, const char *field,
                               const char *value);

/* Latches the run. The function then starts again, with this input and no history. */
HM_API hm_step *hm_flow_continue_as_new(hm_flow *flow, const char *input);

/* Waiting */

/* `out` may be NULL. After `cancel`, one await fails with HM_FATAL, and its step goes on. */
HM_API bool hm_flow_await(const char **out, hm_step *step, hm_error *err);

/* Waits until all have ended, and then fails as the first that failed. `out` may be NULL. */
HM_API bool hm_flow_all(const char **out, hm_step **steps, size_t count, hm_error *err);

/* Gives the place of the step that ended first, well or not. The others go on. */
HM_API bool hm_flow_any(size_t *first, hm_step **steps, size_t count, hm_error *err);

/* Whether an await has failed because the job was cancelled. */
HM_API bool hm_flow_cancelled(hm_flow *flow);

/* What is the same on every replay */

/* False in a job that passed this point before the call was added. */
HM_API bool hm_flow_patched(hm_flow *flow, const char *id);

/* From 0 to below 1; a version 4 UUID. */
HM_API double hm_flow_random(hm_flow *flow);
HM_API const char *hm_flow_uuid(hm_flow *flow);

/* Milliseconds since 1970, at the start or at the latest answer that the function has had. */
HM_API int64_t hm_flow_now(hm_flow *flow);

/* The job's id. */
HM_API const char *hm_flow_id(const hm_flow *flow);

/* Memory and JSON */

/* Zeroed. */
HM_API void *hm_flow_alloc(hm_flow *flow, size_t size);
HM_API const char *hm_flow_printf(hm_flow *flow, const char *fmt, ...) HM_PRINTF(2, 3);

/* Text as a JSON string. */
HM_API const char *hm_flow_quote(hm_flow *flow, const char *text);

/* What is at a path such as "lines.0.sku", or with NULL the whole: as JSON, or a string's text. */
HM_API const char *hm_flow_json(hm_flow *flow, const char *json, const char *path);
HM_API const char *hm_flow_text(hm_flow *flow, const char *json, const char *path);

/* Whether `true` is at the path; the number that is there, or else NaN. */
HM_API bool hm_json_true(const char *json, const char *path);
HM_API double hm_json_number(const char *json, const char *path);

#endif
