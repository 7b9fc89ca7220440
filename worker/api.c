/*
 * Implements <hotmesh/worker.h>, the C worker API.
 *
 * The thread that holds the lock drives the intake. The caller's thread holds it except while a
 * handler runs, so quick tasks never pass between threads. A background thread takes the lock every
 * few milliseconds, to send heartbeats and replies during a slow handler. While the worker is idle,
 * that thread stays blocked on the lock.
 */
#include <hotmesh/worker.h>

#include "common/base/clock.h"
#include "common/config/build_name.h"
#include "common/store/roster.h"
#include "worker/workflow/errors.h"
#include "worker/workflow/native_runs.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    BACKGROUND_MS = 10,      /* the longest that a reply waits behind a slow handler */
    LEAVE_TIMEOUT_MS = 5000, /* for storing the last replies while Redis is down */
};

typedef struct route {
    hm_handler_fn *handler;
    void *context;
    hm_flow_fn *workflow; /* set instead of handler and context */
} route;

struct hm_worker {
    hm_arena memory;
    hm_intake_setup setup;
    HM_VECTOR(route) routes; /* one for each of the setup's topics */
    hm_notice_fn *notice;
    void *notice_context;
    atomic_bool stopping;
    int wake_fd;
    hm_native_runs runs;

    pthread_mutex_t lock;
    hm_intake *intake;
    bool intake_stopped, ended;
};

/* One call of a handler. It belongs to the caller's thread, and needs no lock. */
typedef struct call {
    hm_task task; /* first, so that the pointers can be cast */
    hm_worker *worker;
    hm_delivery *delivery;
    hm_arena *arena;
    hm_worker_reply reply;
} call;

static const char *copy_text(hm_worker *worker, const char *text)
{
    return hm_arena_copy(&worker->memory, hm_str_of(text)).ptr;
}

static bool find_redis(hm_worker *worker, const hm_worker_options *options, hm_error *err)
{
    const char *path = options->config || options->redis_url ? options->config : hm_config_find();
    hm_config config = { 0 };

    if (!path && !options->redis_url)
        return hm_fail(err, HM_INVALID, "found no hotmesh.conf, and no Redis URL was given");

    bool ok = !path || hm_config_load(&config, path, err);
    if (ok) {
        worker->setup.url =
            copy_text(worker, options->redis_url ? options->redis_url : config.redis.url);
        worker->setup.space = copy_text(worker, options->space ? options->space : config.space);
    }
    if (path)
        hm_config_free(&config);
    return ok;
}

static void pass_notice(hm_level level, const char *message, void *context)
{
    const hm_worker *worker = context;

    (void)level;
    if (worker->notice)
        worker->notice(message, worker->notice_context);
}

bool hm_worker_open(hm_worker **out, const hm_worker_options *options, hm_error *err)
{
    hm_worker_options given;

    hm_options_read(&given, sizeof given, options);
    if (!given.app)
        return hm_fail(err, HM_INVALID, "a worker needs an app");
    if (given.build && !hm_check_build_name(given.build, err))
        return false;

    int wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (wake_fd < 0)
        return hm_fail(err, HM_FAILED, "cannot open a worker: %s", strerror(errno));

    hm_worker *worker = hm_calloc(1, sizeof *worker);
    worker->setup = (hm_intake_setup){
        .app = copy_text(worker, given.app),
        .build = copy_text(worker, given.build),
        .concurrency = given.concurrency ? given.concurrency : 1,
        .notice = pass_notice,
        .context = worker,
    };
    worker->notice = given.notice;
    worker->notice_context = given.notice_context;
    worker->wake_fd = wake_fd;
    hm_native_runs_open(&worker->runs, &worker->setup);
    pthread_mutex_init(&worker->lock, NULL);
    if (!find_redis(worker, &given, err)) {
        hm_worker_close(worker);
        return false;
    }
    *out = worker;
    return true;
}

void hm_worker_close(hm_worker *worker)
{
    if (!worker)
        return;
    hm_native_runs_close(&worker->runs);
    close(worker->wake_fd);
    pthread_mutex_destroy(&worker->lock);
    hm_arena_free(&worker->memory);
    free(worker);
}

void hm_worker_handle(hm_worker *worker, const char *topic, hm_handler_fn *handler, void *context)
{
    HM_PUSH(&worker->memory, worker->setup.topics, copy_text(worker, topic ? topic : ""));
    HM_PUSH(&worker->memory, worker->routes, (route){ handler, context, NULL });
}

void hm_worker_workflow(hm_worker *worker, const char *name, hm_flow_fn *run)
{
    HM_PUSH(&worker->memory, worker->setup.topics,
            name && *name ? hm_format(&worker->memory, HM_WORKFLOW_QUEUE "%s", name).ptr : "");
    HM_PUSH(&worker->memory, worker->routes, (route){ .workflow = run });
}

void hm_worker_workflow_with(hm_worker *worker, const char *name, hm_flow_fn *run,
                             const char *settings)
{
    hm_intake_setup *setup = &worker->setup;

    while (setup->settings.count < setup->topics.count)
        HM_PUSH(&worker->memory, setup->settings, NULL);
    HM_PUSH(&worker->memory, setup->settings, settings ? copy_text(worker, settings) : NULL);
    hm_worker_workflow(worker, name, run);
}

void hm_worker_stop(hm_worker *worker)
{
    int saved = errno;

    worker->stopping = true;
    eventfd_write(worker->wake_fd, 1);
    errno = saved;
}

void hm_task_fail(hm_task *task, int code, const char *fmt, ...)
{
    call *current = (call *)task;
    char *message;
    va_list args;

    va_start(args, fmt);
    if (vasprintf(&message, fmt, args) < 0)
        abort();
    va_end(args);
    current->reply.status = HM_REPLY_ERROR;
    current->reply.code = code;
    current->reply.data = hm_string(hm_arena_copy(current->arena, hm_str_of(message)));
    free(message);
}

void hm_task_fail_with(hm_task *task, const hm_failure *failure)
{
    call *current = (call *)task;

    current->reply.status = HM_REPLY_ERROR;
    current->reply.code = 0; /* the one in the data */
    current->reply.data = hm_failure_object(current->arena, failure, HM_FAILED);
}

void hm_task_reply(hm_task *task, const char *data, const hm_reply_options *options)
{
    call *current = (call *)task;
    hm_reply_options given;
    hm_error err;

    hm_options_read(&given, sizeof given, options);
    current->reply.code = given.code;
    current->reply.data = hm_undefined();
    if (!hm_reply_status_parse(&current->reply.status, hm_str_of(given.status)))
        hm_task_fail(task, HM_FAILED, "the status \"%s\" is not success, pending or error",
                     given.status);
    else if (data && !hm_json_parse(&current->reply.data, hm_str_of(data), current->arena, &err))
        hm_task_fail(task, HM_FAILED, "the result is not JSON: %s", err.message);
}

bool hm_task_progress(hm_task *task, const char *progress, hm_error *err)
{
    const call *current = (const call *)task;
    hm_worker *worker = current->worker;
    hm_arena arena = { 0 };
    hm_value value;
    hm_error ignored;

    err = err ? err : &ignored;

    bool ok = hm_json_parse(&value, hm_str_of(progress ? progress : ""), &arena, err) ||
              hm_wrap(err, "the progress is not JSON");
    if (ok) {
        pthread_mutex_lock(&worker->lock);
        ok = hm_intake_progress(worker->intake, current->delivery, value, err);
        hm_intake_send_progress(worker->intake, current->delivery);
        pthread_mutex_unlock(&worker->lock);
    }
    hm_arena_free(&arena);
    return ok;
}

const char *hm_task_metadata(hm_task *task)
{
    const call *current = (const call *)task;

    return hm_delivery_metadata(current->delivery, current->arena).ptr;
}

bool hm_task_interrupted(const hm_task *task)
{
    return ((const call *)task)->delivery->withdrawn;
}

static bool check_stop(hm_worker *worker)
{
    if (worker->stopping && !worker->intake_stopped) {
        worker->intake_stopped = true;
        hm_intake_stop(worker->intake);
    }
    return worker->intake_stopped;
}

static void *run_background(void *context)
{
    hm_worker *worker = context;
    struct pollfd fds[HM_INTAKE_FDS];
    hm_error ignored; /* the caller's thread gets the same error */

    for (bool ended = false; !ended;) {
        poll(NULL, 0, BACKGROUND_MS);
        pthread_mutex_lock(&worker->lock);
        ended = worker->ended;
        if (!ended) {
            check_stop(worker);
            hm_intake_wait(worker->intake, fds, HM_COUNT(fds), 0);
            hm_intake_send(worker->intake, false, &ignored);
        }
        pthread_mutex_unlock(&worker->lock);
    }
    return NULL;
}

/* The thread blocks all signals, so that they go to the program's own threads. */
static bool start_background(pthread_t *out, hm_worker *worker, hm_error *err)
{
    sigset_t all, before;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int problem = pthread_create(out, NULL, run_background, worker);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return !problem || hm_fail(err, HM_FAILED, "cannot start a thread: %s", strerror(problem));
}

static void run_workflow(call *current, hm_native_runs *runs, hm_flow_fn *run, size_t limit)
{
    hm_str reply;
    hm_error err;

    if (hm_native_runs_serve(&reply, runs, run, current->delivery, limit, current->arena, &err))
        hm_task_reply(&current->task, reply.ptr, NULL);
    else
        hm_task_fail(&current->task, err.code, "%s", err.message);
}

static void run_handler(hm_worker *worker, hm_delivery *delivery, hm_arena *arena)
{
    const route *to = &worker->routes.items[delivery->topic];
    call current = {
        .task = { .data = delivery->data.ptr,
                  .topic = worker->setup.topics.items[delivery->topic],
                  .job = delivery->address.jid.ptr,
                  .activity = delivery->address.aid.ptr,
                  .key = delivery->key.ptr,
                  .attempt = delivery->attempt,
                  .traceparent = delivery->traceparent.len ? delivery->traceparent.ptr : NULL,
                  .tracestate = delivery->tracestate.len ? delivery->tracestate.ptr : NULL,
                  .checkpoint = delivery->checkpoint.ptr },
        .worker = worker,
        .delivery = delivery,
        .arena = arena,
    };
    size_t limit = hm_intake_payload_limit(worker->intake);

    pthread_mutex_unlock(&worker->lock);
    if (to->workflow) {
        run_workflow(&current, &worker->runs, to->workflow, limit);
    } else {
        hm_continuation *waiting = hm_continuations_take(worker->runs.continuations, delivery);

        hm_native_runs_release_exclusive(&worker->runs);
        to->handler(&current.task, to->context);
        hm_continuations_finish(worker->runs.continuations, waiting, &current.reply, arena);
    }
    pthread_mutex_lock(&worker->lock);
    hm_intake_reply(worker->intake, delivery, current.reply);
    hm_arena_reset(arena);
}

static bool serve(hm_worker *worker, hm_arena *arena, hm_error *err)
{
    struct pollfd fds[] = { [HM_INTAKE_FDS] = { .fd = worker->wake_fd, .events = POLLIN } };

    while (!check_stop(worker)) {
        hm_delivery *delivery = hm_intake_next(worker->intake);

        if (delivery) {
            run_handler(worker, delivery, arena);
            continue;
        }
        hm_kept_runs_expire(&worker->runs.kept);
        if (!hm_intake_send(worker->intake, true, err))
            return false;
        hm_intake_wait(worker->intake, fds, HM_COUNT(fds),
                       hm_kept_runs_deadline(&worker->runs.kept));
    }
    return hm_intake_leave(worker->intake, hm_monotonic_ms() + LEAVE_TIMEOUT_MS, err);
}

bool hm_worker_run(hm_worker *worker, hm_error *err)
{
    hm_arena arena = { 0 };
    pthread_t background;
    hm_random random;

    hm_random_init(&random);
    worker->setup.guid = hm_member_guid(&random, &worker->memory).ptr;
    worker->intake_stopped = worker->ended = false;
    if (!hm_intake_open(&worker->intake, &worker->setup, err))
        return false;

    pthread_mutex_lock(&worker->lock);
    bool started = start_background(&background, worker, err);
    bool ok = started && serve(worker, &arena, err);
    worker->ended = true;
    pthread_mutex_unlock(&worker->lock);
    hm_kept_runs_release_all(&worker->runs.kept);
    if (started)
        pthread_join(background, NULL);
    hm_intake_close(worker->intake);
    hm_arena_free(&arena);
    return ok;
}
