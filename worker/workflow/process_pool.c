/*
 * The protocol of `workflows` workers: a pool of up to `concurrency` processes, each serving one
 * run at a time. A process starts when a run needs it, and is reused unless it exits. During an
 * outage, one is also started without a run, to test whether it stays up.
 *
 * A process whose run is kept (kept_runs.h) has no task, and does not count against `concurrency`.
 */
#include "common/base/clock.h"
#include "worker/command/protocol.h"
#include "worker/workflow/kept_runs.h"
#include "worker/workflow/protocol_process.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    EXIT_MS = 1000, /* for a process to exit by itself once its input has closed */
    MOST_KEPT = 16,
    MOST_SPARE = MOST_KEPT + 4, /* processes beyond `concurrency`; a released run needs one too */
    SPARE_IDLE_MS = 10000,      /* before such a process is ended */
    MEASURE_MS = 1000,          /* between readings of a process's memory */
};

/*
 *     task   replay
 *     no     no        free
 *     yes    yes       running
 *     no     yes       kept; or else released, and not yet at its `done`
 */
typedef struct pool_slot {
    struct pool *pool;
    hm_subprocess *child;
    bool used; /* the child has finished a task */
    hm_delivery *task;
    int64_t replace_at_ms; /* 0 unless the task has been withdrawn */
    hm_replay *replay;
    bool kept, resumed;
    int64_t free_since_ms;
    size_t child_bytes;
    int64_t measure_at_ms;
    hm_command_run run;
    hm_arena arena;
} pool_slot;

typedef struct pool {
    hm_runner *runner;
    hm_history_cache *cache;
    HM_VECTOR(pool_slot *) slots;
    hm_kept_runs kept;
} pool;

static void end_child(pool_slot *slot)
{
    if (slot->child)
        hm_subprocess_free(slot->child);
    slot->child = NULL;
    slot->used = false;
    slot->measure_at_ms = 0;
}

/* Returns the slot's task. The caller must finish it before the slot's arena is reset. */
static hm_delivery *release_slot(pool_slot *slot)
{
    hm_delivery *task = slot->task;

    if (slot->replay)
        hm_history_cache_end(slot->replay);
    if (slot->child)
        slot->child->jid = HM_NO_STR;
    slot->task = NULL;
    slot->replay = NULL;
    slot->replace_at_ms = 0;
    slot->resumed = false;
    slot->free_since_ms = hm_monotonic_ms();
    return task;
}

static void fail_run(pool *self, pool_slot *slot, const hm_error *why)
{
    hm_log_job(HM_WARN, slot->task->address.jid, "%s; the run is discarded", why->message);
    end_child(slot);
    hm_intake_fail(self->runner->intake, release_slot(slot), why);
}

static size_t count_runs(const pool *self)
{
    size_t count = 0;

    HM_EACH (slot, self->slots)
        count += (*slot)->task && (*slot)->child;
    return count;
}

static bool start_child(pool *self, pool_slot *slot)
{
    hm_runner *runner = self->runner;
    hm_error err;

    if (hm_subprocess_start(&slot->child, &runner->spawner, &(hm_names){ 0 }, &runner->scratch,
                            &err))
        return true;
    hm_outage_start_failed(&runner->outage, &err, count_runs(self));
    hm_kept_runs_release_all(&self->kept); /* their processes can serve the tasks */
    return false;
}

/* The process failed before it read a run. A NULL `why` means that it exited. */
static void back_off(const pool *self, pool_slot *slot, const hm_error *why)
{
    hm_runner *runner = self->runner;

    hm_outage_child_failed(&runner->outage, slot->child, runner->program, why);
    end_child(slot);
}

static void send_run(pool *self, pool_slot *slot)
{
    if (!slot->child && !start_child(self, slot)) {
        hm_intake_put_back(self->runner->intake, release_slot(slot));
        return;
    }
    slot->run = hm_command_run_begin(slot->replay, slot->child);
    slot->run.host.may_pause = hm_history_cache_is_long(slot->replay);
}

static void begin_run(pool *self, pool_slot *slot, hm_delivery *task)
{
    hm_error err;

    hm_arena_reset(&slot->arena);
    slot->task = task;
    if (hm_history_cache_begin(&slot->replay, self->cache, task,
                               hm_intake_payload_limit(self->runner->intake), &slot->arena, &err)) {
        send_run(self, slot);
    } else if (err.code == HM_UNAVAILABLE) { /* no connection to read its history on */
        hm_outage_start_failed(&self->runner->outage, &err, count_runs(self));
        hm_intake_put_back(self->runner->intake, release_slot(slot));
    } else {
        hm_intake_fail(self->runner->intake, release_slot(slot), &err);
    }
}

static void watch_withdrawn(const pool *self, pool_slot *slot)
{
    hm_runner *runner = self->runner;

    if (!slot->replace_at_ms)
        slot->replace_at_ms = hm_monotonic_ms() + runner->stop_timeout_ms;
    if (hm_monotonic_ms() < slot->replace_at_ms) {
        runner->step_at_ms = HM_MIN(runner->step_at_ms, slot->replace_at_ms);
        return;
    }
    hm_log_job(HM_WARN, slot->task->address.jid,
               "\"%s\" still holds a withdrawn run after stop_timeout; replacing it",
               runner->program);
    end_child(slot);
    hm_intake_give_back(runner->intake, release_slot(slot), HM_BLAME_NEVER);
}

/* Kept runs */

/* The resident memory of the slot's process, or 0 if that is unknown. */
static size_t measure_child(pool_slot *slot)
{
    char text[128];

    if (hm_monotonic_ms() < slot->measure_at_ms)
        return slot->child_bytes;
    slot->measure_at_ms = hm_monotonic_ms() + MEASURE_MS;
    slot->child_bytes = 0;
    snprintf(text, sizeof text, "/proc/%d/statm", (int)slot->child->process.pid);

    FILE *file = fopen(text, "re");
    if (!file)
        return 0;

    const char *pages = fgets(text, sizeof text, file) ? strchr(text, ' ') : NULL;
    if (pages)
        slot->child_bytes = strtoul(pages, NULL, 10) * (size_t)sysconf(_SC_PAGESIZE);
    fclose(file);
    return slot->child_bytes;
}

/* Whether a paused process has exited or written more, instead of waiting for its answer. */
static bool has_moved_on(const hm_subprocess *child)
{
    return child->ended || child->output.len;
}

static void release_run(void *owner)
{
    pool_slot *slot = owner;

    slot->kept = false;
    hm_command_run_continue(&slot->run);
    slot->pool->runner->step_at_ms = 0; /* its next line may have been read already */
}

/* Sends the reply of a run that is done or has paused. A run that cannot be kept goes on. */
static void reply(pool *self, pool_slot *slot)
{
    hm_runner *runner = self->runner;
    hm_delivery *task = slot->task;
    hm_str report = hm_arena_copy(&slot->arena, slot->run.host.report);

    if (!slot->run.host.paused_at.ptr) {
        release_slot(slot);
    } else if (!runner->stopping && !has_moved_on(slot->child) &&
               hm_kept_runs_add(&self->kept, slot->replay, slot, measure_child(slot))) {
        slot->kept = true;
        slot->task = NULL;
        slot->replace_at_ms = 0;
    } else {
        release_run(slot);
        return;
    }
    slot->used = true;
    hm_intake_reply(
        runner->intake, task,
        (hm_worker_reply){ HM_REPLY_SUCCESS, .data = hm_json_read(report, &slot->arena) });
}

/* Gives the task to the kept run of its function. Returns false if it needs a replay. */
static bool resume_run(pool *self, hm_delivery *task)
{
    hm_runner *runner = self->runner;
    pool_slot *slot = hm_kept_runs_take(&self->kept, task, &runner->scratch);

    if (!slot)
        return false;
    hm_arena_reset(&slot->arena);
    if (!hm_history_cache_resume(slot->replay, task, hm_intake_payload_limit(runner->intake),
                                 &slot->arena)) {
        release_run(slot);
        return false;
    }
    slot->kept = false;
    slot->resumed = true;
    slot->task = task;
    slot->run.has_written = false;
    hm_command_run_continue(&slot->run);
    if (slot->run.host.report.ptr)
        reply(self, slot);
    return true;
}

/* The reply of a released run has been sent already, so its failure only costs the process. */
static void serve_released(const pool *self, pool_slot *slot)
{
    hm_error err;

    if (!hm_command_run_advance(&slot->run, self->runner->program, &err)) {
        hm_log_job(HM_WARN, slot->replay->history.jid, "%s; the job is not affected", err.message);
        end_child(slot);
        release_slot(slot);
    } else if (slot->run.host.report.ptr) {
        release_slot(slot);
    }
}

/* Serving */

static void serve_run(pool *self, pool_slot *slot)
{
    hm_runner *runner = self->runner;
    hm_error err;

    if (!hm_command_run_advance(&slot->run, runner->program, &err)) {
        /* A process may exit after any `done`, and this run may have been sent just before. */
        if (slot->used && slot->child->ended && !slot->run.has_written) {
            end_child(slot);
            if (slot->resumed)
                begin_run(self, slot, release_slot(slot));
            else
                send_run(self, slot);
        } else if (runner->stopping && slot->child->ended) {
            end_child(slot);
            hm_intake_give_back(runner->intake, release_slot(slot), HM_BLAME_NEVER);
        } else if (!hm_subprocess_input_read(slot->child)) {
            back_off(self, slot, slot->child->ended ? NULL : &err);
            hm_intake_put_back(runner->intake, release_slot(slot));
        } else {
            fail_run(self, slot, &err);
        }
    } else if (slot->run.host.report.ptr) {
        reply(self, slot);
    } else if (slot->task->withdrawn) {
        watch_withdrawn(self, slot);
    }
}

/* Output between runs would be misread as part of the next run, so it ends the process. */
static void serve_idle(const pool *self, pool_slot *slot)
{
    hm_subprocess *child = slot->child;
    bool wrote = child->output.len && strspn(child->output.ptr, " \t\r\n") < child->output.len;
    hm_error why;

    if (!slot->used && (wrote || child->ended)) {
        hm_fail(&why, HM_FAILED, "\"%s\" wrote to standard output before it read a run",
                self->runner->program);
        back_off(self, slot, child->ended ? NULL : &why);
    } else if (wrote) {
        hm_log(HM_WARN, "\"%s\" wrote more after its \"done\"; restarting it",
               self->runner->program);
        end_child(slot);
    } else if (child->ended) {
        end_child(slot);
    } else if (self->runner->stopping) {
        child->input_complete = true;
        hm_subprocess_kill_after(child, EXIT_MS);
    }
}

/* Ends the processes beyond `concurrency` that have been free for a while. */
static void end_spare_children(const pool *self)
{
    hm_runner *runner = self->runner;
    int count = 0;

    HM_EACH (each, self->slots) {
        pool_slot *slot = *each;
        int64_t end_at_ms = slot->free_since_ms + SPARE_IDLE_MS;

        if (!slot->child || slot->child->input_complete || (slot->replay && !slot->task) ||
            ++count <= runner->config->concurrency || slot->task)
            continue;
        if (hm_monotonic_ms() < end_at_ms) {
            runner->step_at_ms = HM_MIN(runner->step_at_ms, end_at_ms);
        } else {
            slot->used = true; /* so that its exit is not taken for an outage */
            slot->child->input_complete = true;
            hm_subprocess_kill_after(slot->child, EXIT_MS);
        }
    }
}

static pool_slot *find_free_slot(pool *self)
{
    hm_runner *runner = self->runner;
    pool_slot *empty = NULL, *ending = NULL;

    HM_EACH (each, self->slots) {
        pool_slot *slot = *each;

        if (slot->task || slot->kept)
            continue;
        if (slot->replay || (slot->child && slot->child->input_complete))
            ending = slot;
        else if (slot->child)
            return slot;
        else if (!empty)
            empty = slot;
    }
    if (empty)
        return empty;

    /*
     * The intake gives no more tasks at once than `concurrency`, and no more runs are kept than
     * there are spare processes. So if the pool is full, one of its processes is ending.
     */
    if (ending &&
        self->slots.count >= (size_t)runner->config->concurrency + runner->spare_children) {
        end_child(ending);
        release_slot(ending);
        return ending;
    }

    pool_slot *added = HM_NEW(&runner->memory, pool_slot);
    added->pool = self;
    HM_PUSH(&runner->memory, self->slots, added);
    return added;
}

static void list_children(pool *self)
{
    hm_runner *runner = self->runner;

    runner->children.count = 0;
    HM_EACH (slot, self->slots) {
        if ((*slot)->child)
            HM_PUSH(&runner->memory, runner->children, (*slot)->child);
        if ((*slot)->replay && !(*slot)->kept)
            runner->step_at_ms = HM_MIN(runner->step_at_ms, (*slot)->run.timeout_at_ms);
    }
}

/* Tests the command during an outage. The failure that began the outage left a slot free. */
static void start_trial(pool *self)
{
    pool_slot *slot = find_free_slot(self);

    end_child(slot);
    if (start_child(self, slot))
        hm_outage_begin_trial(&self->runner->outage);
}

static bool has_room(const pool *self)
{
    size_t slots = hm_outage_slots(&self->runner->outage);

    return slots == SIZE_MAX || count_runs(self) < slots;
}

static void step(hm_runner *runner)
{
    pool *self = runner->state;

    if (!self) {
        self = runner->state = HM_NEW(&runner->memory, pool);
        *self = (pool){ runner, hm_history_cache_new(runner->setup), .kept.release = release_run };
    }
    self->kept.most = HM_MIN(runner->spare_children, MOST_KEPT);
    hm_kept_runs_expire(&self->kept);
    HM_EACH (each, self->slots) {
        pool_slot *slot = *each;

        if (slot->kept && (runner->stopping || has_moved_on(slot->child)))
            hm_kept_runs_release(&self->kept, slot);
        if (slot->task)
            serve_run(self, slot);
        else if (slot->replay && !slot->kept)
            serve_released(self, slot);
        if (!slot->replay && slot->child)
            serve_idle(self, slot);
    }
    if (hm_outage_due(&runner->outage) && !runner->stopping)
        start_trial(self);
    for (hm_delivery *task; has_room(self) && (task = hm_intake_next(runner->intake));)
        if (!resume_run(self, task))
            begin_run(self, find_free_slot(self), task);
    end_spare_children(self);
    runner->step_at_ms = HM_MIN(runner->step_at_ms, hm_kept_runs_deadline(&self->kept));
    list_children(self);
}

static void abandon(hm_runner *runner)
{
    pool *self = runner->state;

    if (!self)
        return;
    HM_EACH (slot, self->slots) {
        end_child(*slot);

        hm_delivery *task = release_slot(*slot);
        if (task)
            hm_intake_give_back(runner->intake, task, HM_BLAME_NEVER);
        hm_arena_free(&(*slot)->arena);
    }
    hm_history_cache_free(self->cache);
    runner->children.count = 0;
    runner->state = NULL;
}

const hm_protocol_ops hm_protocol_workflow = {
    .child_for_each_task = true, .spare_children = MOST_SPARE, .step = step, .abandon = abandon
};
