/*
 * Protocol "lines": one long-lived process, which reads a task a line and writes a reply a line.
 *
 * It is started with the worker. After it has died it is started again once there is a task, and
 * after a pause that grows for as long as it keeps dying without a reply.
 */
#include "common/clock.h"
#include "worker/command/protocol.h"

#include <limits.h>
#include <unistd.h>

enum {
    FIRST_PAUSE_MS = 100,
    LONGEST_PAUSE_MS = 5000,
    EXIT_MS = 1000, /* for a child to exit by itself once one of its pipes has closed */
    SHOWN_BYTES = 80,
    KEPT_OUTPUT = 1024 * 1024,
};

/* A task's id is its slot's index plus a multiple of the number of slots, and is never reused. */
typedef struct slot {
    hm_delivery *task;
    int64_t id;
} slot;

typedef struct lines {
    hm_runner *runner;
    slot *slots;
    int64_t slot_count;
    HM_VECTOR(slot *) vacant;
    size_t searched; /* of the child's output, for a newline */
    int64_t pause_ms, start_at_ms;
} lines;

static size_t in_flight(const lines *self)
{
    return (size_t)self->slot_count - self->vacant.count;
}

static hm_delivery *vacate(lines *self, slot *taken)
{
    hm_delivery *task = taken->task;

    taken->task = NULL;
    HM_PUSH(&self->runner->memory, self->vacant, taken);
    return task;
}

static void start_child(lines *self)
{
    hm_runner *runner = self->runner;
    hm_names variables = { 0 };
    hm_subprocess *child;
    hm_error err;

    HM_PUSH(&runner->scratch, variables,
            hm_join(&runner->scratch, "HOTMESH_APP=%s", runner->config->app).ptr);
    if (hm_subprocess_start(&child, &runner->launcher, &variables, &runner->scratch, &err)) {
        HM_PUSH(&runner->memory, runner->children, child);
        return;
    }
    hm_log(HM_ERROR, "%s; its tasks fail until it can be run", err.message);
    for (hm_delivery *task; (task = hm_intake_next(runner->intake));)
        hm_intake_fail(runner->intake, task, &err);
    self->start_at_ms = hm_monotonic_ms() + FIRST_PAUSE_MS;
}

static void end_child(lines *self, hm_blame blame)
{
    hm_runner *runner = self->runner;

    HM_EACH (child, runner->children)
        hm_subprocess_free(*child);
    runner->children.count = 0;
    for (slot *each = self->slots; each < self->slots + self->slot_count; each++)
        if (each->task)
            hm_intake_give_back(runner->intake, vacate(self, each), blame);
    self->searched = 0;
    self->start_at_ms = hm_monotonic_ms() + self->pause_ms;
    self->pause_ms = self->pause_ms ? HM_MIN(self->pause_ms * 2, LONGEST_PAUSE_MS) : FIRST_PAUSE_MS;
}

static void send_task(lines *self, hm_subprocess *child, hm_delivery *task)
{
    slot *taken = self->vacant.items[--self->vacant.count];
    hm_arena *arena = &self->runner->scratch;
    hm_buf *line = &child->input;

    taken->task = task;
    taken->id += self->slot_count;
    hm_buf_putc(line, '{');
    hm_json_add_str(line, "id", hm_join(arena, "%I", taken->id));
    hm_json_add_text(line, "data", task->data);
    hm_json_add_text(line, "metadata", hm_delivery_metadata(task, arena));
    hm_json_add_str(line, "key", task->key);
    hm_json_add_int(line, "attempt", task->attempt);
    hm_buf_puts(line, "}\n");
    hm_arena_reset(arena);
}

static void finish_task(hm_runner *runner, hm_delivery *task, hm_value reply)
{
    hm_value error = hm_get(reply, "error"), name = hm_get(reply, "status");
    hm_value code = hm_get(reply, "code");
    int64_t number = hm_as_int(code, 0);
    bool has_code = number > 0 && number <= INT_MAX;
    hm_reply_status status;
    hm_error err;

    if (!hm_is_nullish(error) && !hm_is_false(error)) {
        has_code = has_code && hm_get(error, "code").type != HM_NUMBER;
        hm_intake_reply(runner->intake, task, HM_REPLY_ERROR, has_code ? (int)number : 0, error);
    } else if ((!hm_is_nullish(name) && name.type != HM_STRING) ||
               !hm_reply_status_parse(&status, hm_as_str(name))) {
        hm_fail(&err, HM_FAILED, "\"%s\" gave the status %s; it must be success, pending or error",
                runner->program, hm_json_text(&runner->scratch, name).ptr);
        hm_intake_fail(runner->intake, task, &err);
    } else if (!hm_is_nullish(code) && !has_code) {
        hm_fail(&err, HM_FAILED, "\"%s\" gave the code %s; it must be a number above 0",
                runner->program, hm_json_text(&runner->scratch, code).ptr);
        hm_intake_fail(runner->intake, task, &err);
    } else {
        hm_intake_reply(runner->intake, task, status, (int)number, hm_get(reply, "data"));
    }
}

static bool refuse_line(const lines *self, hm_str line, const char *problem, hm_error *err)
{
    hm_str shown = { line.ptr, HM_MIN(line.len, SHOWN_BYTES) };

    return hm_fail(err, HM_FAILED, "\"%s\" wrote a line that is no reply (%s): %.*s%s",
                   self->runner->program, problem, HM_STR_ARG(shown),
                   shown.len < line.len ? "..." : "");
}

static bool take_line(lines *self, hm_str line, hm_error *err)
{
    hm_value reply;
    hm_error why;

    hm_arena_reset(&self->runner->scratch);
    if (strspn(line.ptr, " \t\r") == line.len)
        return true;
    if (!hm_json_parse(&reply, line, &self->runner->scratch, &why))
        return refuse_line(self, line, why.message, err);

    hm_value given = hm_get(reply, "id");
    int64_t id = hm_as_int(given, -1);
    if (given.type == HM_STRING && !hm_str_to_int(&id, given.string))
        id = -1;
    if (id < self->slot_count || id > self->slots[id % self->slot_count].id)
        return refuse_line(self, line, "it has no task's id", err);

    slot *taken = &self->slots[id % self->slot_count];
    if (taken->id != id || !taken->task) {
        hm_log(HM_WARN, "\"%s\" answered a task twice; the second reply is ignored",
               self->runner->program);
        return true;
    }
    finish_task(self->runner, vacate(self, taken), reply);
    self->pause_ms = 0;
    return true;
}

/* A bad line matters only while there are tasks that it could have been meant for. */
static bool read_lines(lines *self, hm_subprocess *child, hm_error *err)
{
    hm_buf *output = &child->output;
    size_t start = 0;

    while (self->searched < output->len) {
        const char *end = memchr(output->ptr + self->searched, '\n', output->len - self->searched);

        self->searched = end ? (size_t)(end - output->ptr) + 1 : output->len;
        if (!end)
            break;

        hm_str line = { output->ptr + start, self->searched - start - 1 };
        start = self->searched;
        if (take_line(self, line, err))
            continue;
        if (in_flight(self))
            return false;
        hm_subprocess_log(child, hm_str_of(err->message));
    }
    if (start)
        hm_buf_consume(output, start);
    self->searched -= start;
    if (!output->len && output->capacity > KEPT_OUTPUT)
        hm_buf_free(output);
    if (output->len <= hm_intake_limit(self->runner->intake) + HM_OUTPUT_EXCESS)
        return true;
    hm_intake_too_big(self->runner->intake, output->len, false, err);
    return false;
}

/*
 * With one task in flight we know whose reply went wrong. With more they are all delivered again,
 * and one that keeps causing this ends up as a suspect.
 */
static void reject_child(lines *self, const hm_error *why)
{
    size_t count = in_flight(self);

    hm_log(HM_WARN, "%s; restarting it%s", why->message,
           count > 1 ? ", and its tasks are delivered again" : "");
    for (slot *each = self->slots; count == 1 && each < self->slots + self->slot_count; each++)
        if (each->task)
            hm_intake_fail(self->runner->intake, vacate(self, each), why);
    end_child(self, HM_BLAME_ALWAYS);
}

static void tend_child(lines *self, hm_subprocess *child)
{
    hm_runner *runner = self->runner;
    const int *fds = child->process.fds;
    hm_error err;

    if (!read_lines(self, child, &err)) {
        reject_child(self, &err);
    } else if (child->ended) {
        /* What is left is a last reply with no newline, or the half of one that was cut short. */
        take_line(self, hm_buf_str(&child->output), &err);
        if (!child->input_complete)
            hm_log(HM_WARN, "\"%s\" %s%s", runner->program,
                   hm_subprocess_fate(child, &runner->scratch).ptr,
                   in_flight(self) ? "; its tasks are delivered again" : "");
        end_child(self, runner->stopping ? HM_BLAME_NEVER : HM_BLAME_ALWAYS);
    } else {
        child->input_complete = runner->stopping && !in_flight(self);
        if (child->input_complete || fds[STDIN_FILENO] < 0 || fds[STDOUT_FILENO] < 0)
            hm_subprocess_doom(child, EXIT_MS);
    }
}

static lines *begin(hm_runner *runner)
{
    lines *self = HM_NEW(&runner->memory, lines);

    self->runner = runner;
    self->slot_count = runner->config->concurrency;
    self->slots = HM_NEW_ARRAY(&runner->memory, slot, (size_t)self->slot_count);
    for (int64_t i = self->slot_count - 1; i >= 0; i--) {
        self->slots[i].id = i;
        HM_PUSH(&runner->memory, self->vacant, &self->slots[i]);
    }
    start_child(self);
    return self;
}

static void step(hm_runner *runner)
{
    if (!runner->state)
        runner->state = begin(runner);

    lines *self = runner->state;
    if (runner->children.count)
        tend_child(self, runner->children.items[0]);
    if (!runner->children.count && hm_intake_has_waiting(runner->intake)) {
        if (hm_monotonic_ms() >= self->start_at_ms)
            start_child(self);
        else
            runner->step_at_ms = self->start_at_ms;
    }
    for (hm_delivery *task; runner->children.count && (task = hm_intake_next(runner->intake));)
        send_task(self, runner->children.items[0], task);
}

static void abandon(hm_runner *runner)
{
    if (runner->state)
        end_child(runner->state, HM_BLAME_NEVER);
}

const hm_protocol_ops hm_protocol_lines = { .step = step, .abandon = abandon };
