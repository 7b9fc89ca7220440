/*
 * The protocol of workflows: up to `concurrency` processes, each with one run at a time. A process
 * is started when there is a run for it, and is kept for the next unless it exits.
 */
#include "worker/command/protocol.h"
#include "worker/durable/exchange.h"
#include "worker/durable/recall.h"

enum { EXIT_MS = 1000 }; /* for a process to exit by itself once its input has closed */

typedef struct seat {
    hm_subprocess *child;
    bool used; /* the child has finished a run */
    hm_delivery *task;
    hm_replay *replay;
    hm_exchange run;
    hm_arena arena;
} seat;

typedef struct stage {
    hm_runner *runner;
    hm_recall *recall;
    HM_VECTOR(seat *) seats;
} stage;

static void end_child(seat *at)
{
    if (at->child)
        hm_subprocess_free(at->child);
    at->child = NULL;
    at->used = false;
}

/* Gives the task, for the caller to finish before it resets the seat's arena. */
static hm_delivery *vacate(seat *at)
{
    hm_delivery *task = at->task;

    if (at->replay)
        hm_recall_end(at->replay);
    if (at->child)
        at->child->jid = HM_NO_STR;
    at->task = NULL;
    at->replay = NULL;
    return task;
}

static void fail_run(stage *self, seat *at, const hm_error *why)
{
    hm_log_job(HM_WARN, at->task->address.jid, "%s; the run is discarded", why->message);
    end_child(at);
    hm_intake_fail(self->runner->intake, vacate(at), why);
}

static void hand_over(stage *self, seat *at)
{
    hm_runner *runner = self->runner;
    hm_names variables = { 0 };
    hm_error err;

    HM_PUSH(&at->arena, variables, hm_join(&at->arena, "HOTMESH_APP=%s", runner->config->app).ptr);
    if (at->child ||
        hm_subprocess_start(&at->child, &runner->launcher, &variables, &at->arena, &err))
        at->run = hm_exchange_begin(at->replay, at->child);
    else
        fail_run(self, at, &err);
}

static void begin_run(stage *self, seat *at, hm_delivery *task)
{
    hm_error err;

    hm_arena_reset(&at->arena);
    at->task = task;
    if (hm_recall_begin(&at->replay, self->recall, task, hm_intake_limit(self->runner->intake),
                        &at->arena, &err))
        hand_over(self, at);
    else
        hm_intake_fail(self->runner->intake, vacate(at), &err);
}

static void tend_run(stage *self, seat *at)
{
    hm_runner *runner = self->runner;
    hm_error err;

    if (!hm_exchange_advance(&at->run, runner->program, &err)) {
        /* It may exit after any `done`, and we may have been too quick to see that. */
        if (at->used && at->child->ended && !at->run.spoke) {
            end_child(at);
            hand_over(self, at);
        } else if (runner->stopping && at->child->ended) {
            end_child(at);
            hm_intake_give_back(runner->intake, vacate(at), HM_BLAME_NEVER);
        } else {
            fail_run(self, at, &err);
        }
    } else if (at->run.dialogue.report.ptr) {
        at->used = true;
        hm_intake_reply(runner->intake, vacate(at), HM_REPLY_SUCCESS, 0,
                        hm_json_read(at->run.dialogue.report, &at->arena));
    }
}

/* What it writes between runs would be taken for the start of the next. */
static void tend_idle(const stage *self, seat *at)
{
    hm_subprocess *child = at->child;

    if (child->output.len && strspn(child->output.ptr, " \t\r\n") < child->output.len) {
        hm_log(HM_WARN, "\"%s\" wrote more after its \"done\"; restarting it",
               self->runner->program);
        end_child(at);
    } else if (child->ended) {
        end_child(at);
    } else if (self->runner->stopping) {
        child->input_complete = true;
        hm_subprocess_doom(child, EXIT_MS);
    }
}

static seat *free_seat(stage *self)
{
    HM_EACH (at, self->seats)
        if (!(*at)->task)
            return *at;

    /* The intake gives no more tasks at once than `concurrency`. */
    seat *added = HM_NEW(&self->runner->memory, seat);
    HM_PUSH(&self->runner->memory, self->seats, added);
    return added;
}

static void list_children(stage *self)
{
    hm_runner *runner = self->runner;

    runner->children.count = 0;
    HM_EACH (at, self->seats) {
        if ((*at)->child)
            HM_PUSH(&runner->memory, runner->children, (*at)->child);
        if ((*at)->task)
            runner->step_at_ms = HM_MIN(runner->step_at_ms, (*at)->run.silent_at_ms);
    }
}

static void step(hm_runner *runner)
{
    stage *self = runner->state;

    if (!self) {
        self = runner->state = HM_NEW(&runner->memory, stage);
        *self = (stage){ runner, .recall = hm_recall_new(hm_intake_setup_of(runner->intake)) };
    }
    HM_EACH (at, self->seats) {
        if ((*at)->task)
            tend_run(self, *at);
        if (!(*at)->task && (*at)->child)
            tend_idle(self, *at);
    }
    for (hm_delivery *task; (task = hm_intake_next(runner->intake));)
        begin_run(self, free_seat(self), task);
    list_children(self);
}

static void abandon(hm_runner *runner)
{
    stage *self = runner->state;

    if (!self)
        return;
    HM_EACH (at, self->seats) {
        end_child(*at);
        if ((*at)->task)
            hm_intake_give_back(runner->intake, vacate(*at), HM_BLAME_NEVER);
        hm_arena_free(&(*at)->arena);
    }
    hm_recall_free(self->recall);
    runner->children.count = 0;
    runner->state = NULL;
}

const hm_protocol_ops hm_protocol_workflow = { .child_for_each_task = true,
                                               .step = step,
                                               .abandon = abandon };
