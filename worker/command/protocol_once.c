/* Protocol "once": a process for each task. The data is its input, and the result its output. */
#include "engine/queue/progress.h"
#include "worker/command/protocol.h"

#include <signal.h>
#include <sys/wait.h>

/* Limited, so that heartbeats and running commands are not delayed. */
enum { STARTS_PER_STEP = 32 };

static void add_variable(hm_names *variables, const char *name, hm_str value, hm_arena *arena)
{
    HM_PUSH(arena, *variables, hm_format(arena, "HOTMESH_%s=%S", name, value).ptr);
}

static void take_report(void *context, const hm_subprocess *child, hm_str text, bool whole)
{
    const hm_runner *runner = context;
    hm_arena arena = { 0 };
    hm_value value;
    hm_error why;
    bool ok = false;

    if (!whole)
        hm_fail(&why, HM_TOO_BIG, "the progress is over the limit of %d bytes", HM_PROGRESS_BYTES);
    else if (!hm_json_parse(&value, text, &arena, &why))
        hm_wrap(&why, "the progress is not JSON");
    else
        ok = hm_intake_progress(runner->intake, child->task, value, &why);
    if (!ok)
        hm_subprocess_log_ignored_report(child->jid, &why);
    hm_arena_free(&arena);
}

static void start(hm_runner *runner, hm_delivery *task)
{
    hm_arena *arena = &runner->scratch;
    hm_names variables = { 0 };
    hm_subprocess *child;
    hm_error err;

    add_variable(&variables, "TOPIC", hm_str_of(runner->config->topics.items[task->topic]), arena);
    add_variable(&variables, "JOB", task->address.jid, arena);
    add_variable(&variables, "ACTIVITY", task->address.aid, arena);
    add_variable(&variables, "ATTEMPT", hm_format(arena, "%I", (int64_t)task->attempt), arena);
    add_variable(&variables, "TASK", task->key, arena);
    if (task->checkpoint.ptr)
        add_variable(&variables, "CHECKPOINT", task->checkpoint, arena);
    if (task->traceparent.len) {
        HM_PUSH(arena, variables, hm_format(arena, "TRACEPARENT=%S", task->traceparent).ptr);
        HM_PUSH(arena, variables, hm_format(arena, "TRACESTATE=%S", task->tracestate).ptr);
    }
    if (!hm_subprocess_start(&child, &runner->spawner, &variables, arena, &err)) {
        hm_outage_start_failed(&runner->outage, &err, runner->children.count);
        hm_intake_put_back(runner->intake, task);
        return;
    }
    child->task = task;
    child->on_report = take_report;
    child->context = runner;
    child->jid = task->address.jid;
    child->output_limit = hm_intake_payload_limit(runner->intake) + 1; /* for a last newline */
    hm_buf_add(&child->input, task->data);
    hm_buf_putc(&child->input, '\n');
    child->input_complete = true;
    HM_PUSH(&runner->memory, runner->children, child);
}

static bool read_result(hm_value *out, hm_runner *runner, const hm_subprocess *child, hm_error *err)
{
    hm_str text = hm_buf_str(&child->output);

    *out = hm_undefined();
    if (child->output_dropped) {
        hm_intake_too_big(runner->intake, text.len + child->output_dropped,
                          child->output_dropped <= HM_OUTPUT_EXCESS, err);
        return false;
    }
    if (strspn(text.ptr, " \t\r\n") == text.len || hm_json_parse(out, text, &runner->scratch, err))
        return true;
    *out = hm_undefined();
    err->code = HM_FAILED;
    return hm_wrap(err, "the output of \"%s\" is not JSON", runner->program);
}

static hm_value error_of(hm_runner *runner, const hm_subprocess *child, hm_value printed)
{
    hm_arena *arena = &runner->scratch;
    hm_value error = hm_get(printed, "error");
    hm_str tail = hm_subprocess_stderr_tail(child);

    if (error.type == HM_OBJECT || error.type == HM_STRING)
        return error;
    if (tail.len && WIFEXITED(child->status))
        return hm_string(tail);
    return hm_string(hm_format(arena, "\"%s\" %S%s%S", runner->program,
                               hm_subprocess_describe_exit(child, arena), tail.len ? ": " : "",
                               tail));
}

/* A service manager may send SIGTERM to the commands too. Their tasks are not to blame. */
static bool was_stopped(const hm_runner *runner, const hm_subprocess *child)
{
    return runner->stopping && WIFSIGNALED(child->status) && WTERMSIG(child->status) == SIGTERM;
}

/* Whether our signal ended a withdrawn task. A shell or a JVM then exits with 128 + signal. */
static bool died_of_withdrawal(const hm_subprocess *child)
{
    enum { FIRST_SIGNAL_STATUS = 129 };
    const hm_delivery *task = child->task;

    return task->withdrawn &&
           (WIFSIGNALED(child->status) || WEXITSTATUS(child->status) >= FIRST_SIGNAL_STATUS);
}

/* The dynamic loader fails after the exec, but before any of the program has run. */
static bool failed_to_load(hm_runner *runner, const hm_subprocess *child)
{
    enum { LOADER_STATUS = 127 };

    return WIFEXITED(child->status) && WEXITSTATUS(child->status) == LOADER_STATUS &&
           hm_str_starts(hm_buf_str(&child->stderr_tail),
                         hm_format(&runner->scratch,
                                   "%s: error while loading shared libraries: ", runner->program));
}

static void finish_task(hm_runner *runner, const hm_subprocess *child)
{
    hm_delivery *task = child->task;
    hm_value result;
    hm_error err;
    bool readable = read_result(&result, runner, child, &err);

    if (failed_to_load(runner, child)) {
        hm_outage_child_failed(&runner->outage, child, runner->program, NULL);
        hm_intake_put_back(runner->intake, task);
        return;
    }
    if (was_stopped(runner, child) || died_of_withdrawal(child))
        hm_intake_give_back(runner->intake, task, HM_BLAME_NEVER);
    else if (child->status != 0 && child->output_dropped <= HM_OUTPUT_EXCESS)
        hm_intake_reply(
            runner->intake, task,
            (hm_worker_reply){ HM_REPLY_ERROR, .data = error_of(runner, child, result) });
    else if (!readable)
        hm_intake_fail(runner->intake, task, &err);
    else
        hm_intake_reply(runner->intake, task,
                        (hm_worker_reply){ HM_REPLY_SUCCESS, .data = result });
}

static void watch(hm_runner *runner, hm_subprocess *child)
{
    const hm_delivery *task = child->task;

    if (child->output_dropped > HM_OUTPUT_EXCESS)
        hm_subprocess_signal(child, SIGKILL);
    if (task->withdrawn && !child->sigterm_sent) {
        hm_log_job(HM_INFO, child->jid,
                   "the task of activity \"%s\" was withdrawn; stopping \"%s\"",
                   task->address.aid.ptr, runner->program);
        child->sigterm_sent = true;
        hm_subprocess_signal(child, SIGTERM);
        hm_subprocess_kill_after(child, runner->stop_timeout_ms);
    }
}

/* This protocol never runs the command without a task, so a probe tests whether it can start. */
static void probe(hm_runner *runner)
{
    hm_error err;

    if (!hm_spawner_probe(&runner->spawner, &runner->scratch, &err))
        hm_outage_start_failed(&runner->outage, &err, runner->children.count);
    else
        hm_outage_begin_trial(&runner->outage);
}

static void step(hm_runner *runner)
{
    size_t kept = 0;

    HM_EACH (child, runner->children) {
        if ((*child)->ended) {
            finish_task(runner, *child);
            hm_subprocess_free(*child);
            hm_arena_reset(&runner->scratch);
        } else {
            watch(runner, *child);
            runner->children.items[kept++] = *child;
        }
    }
    runner->children.count = kept;

    if (hm_outage_due(&runner->outage) && !runner->stopping)
        probe(runner);

    for (int i = 0; i < STARTS_PER_STEP; i++) {
        if (runner->children.count >= hm_outage_slots(&runner->outage))
            return;

        hm_delivery *task = hm_intake_next(runner->intake);
        if (!task)
            return;
        start(runner, task);
    }
    runner->step_at_ms = 0;
}

static void abandon(hm_runner *runner)
{
    HM_EACH (child, runner->children) {
        hm_subprocess_kill(*child);
        if (WIFEXITED((*child)->status)) /* it finished just in time */
            finish_task(runner, *child);
        else
            hm_intake_give_back(runner->intake, (*child)->task, HM_BLAME_NEVER);
        hm_subprocess_free(*child);
    }
    runner->children.count = 0;
}

const hm_protocol_ops hm_protocol_once = {
    .child_for_each_task = true,
    .step = step,
    .abandon = abandon,
};
