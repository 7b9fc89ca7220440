/*
 * The calls that start jobs and wait for them: hm_submit, hm_collect, hm_start, hm_run and hm_wait.
 */
#include "engine/client/requests.h"

#include "common/base/clock.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

enum { CHECK_MS = 1000, UNSUBSCRIBED_CHECK_MS = 100, WAITER_LENGTH = 12 };

#define NEVER INT64_MAX

static hm_requests *requests_of(hm_client *client)
{
    hm_requests *requests = client->requests;

    if (requests)
        return requests;
    requests = client->requests = hm_calloc(1, sizeof *requests);
    TAILQ_INIT(&requests->queued);
    TAILQ_INIT(&requests->waiting);
    TAILQ_INIT(&requests->finished);
    requests->next_deadline_ms = NEVER;
    snprintf(requests->waiter, sizeof requests->waiter, "%s",
             hm_random_id(&client->random, &client->arena, WAITER_LENGTH).ptr);
    return requests;
}

static void free_request(hm_client_request *request)
{
    if (!request)
        return;
    free(request->jid);
    free(request->result);
    free(request);
}

static void free_requests(hm_client_request_list *list)
{
    for (hm_client_request *request = TAILQ_FIRST(list), *next; request; request = next) {
        next = TAILQ_NEXT(request, link);
        free_request(request);
    }
}

void hm_requests_free(hm_requests *requests)
{
    if (!requests)
        return;
    free_requests(&requests->queued);
    free_requests(&requests->waiting);
    free_requests(&requests->finished);
    free_request(requests->returned);
    hm_map_free(&requests->by_gid);
    free(requests);
}

void hm_client_request_set_jid(hm_client_request *request, hm_str jid)
{
    char *old = request->jid;

    request->jid = hm_str_dup(jid);
    free(old);
}

void hm_client_request_wait(hm_requests *requests, hm_client_request_list *from,
                            hm_client_request *request)
{
    if (TAILQ_EMPTY(&requests->waiting))
        requests->next_check_ms = hm_monotonic_ms() + CHECK_MS;
    TAILQ_REMOVE(from, request, link);
    TAILQ_INSERT_TAIL(&requests->waiting, request, link);
    request->same_job = hm_map_remove(&requests->by_gid, hm_str_of(request->gid));
    hm_map_put(&requests->by_gid, hm_str_of(request->gid), request);
}

static void stop_waiting(hm_requests *requests, const hm_client_request *request)
{
    hm_client_request *first = hm_map_remove(&requests->by_gid, hm_str_of(request->gid));
    hm_client_request **link = &first;

    while (*link != request)
        link = &(*link)->same_job;
    *link = request->same_job;
    if (first)
        hm_map_put(&requests->by_gid, hm_str_of(first->gid), first);
}

void hm_client_request_finish(hm_requests *requests, hm_client_request_list *from,
                              hm_client_request *request, hm_str result, const hm_error *error)
{
    if (from == &requests->waiting)
        stop_waiting(requests, request);
    TAILQ_REMOVE(from, request, link);
    TAILQ_INSERT_TAIL(&requests->finished, request, link);
    request->result = result.ptr ? hm_str_dup(result) : NULL;
    request->failed = error != NULL;
    if (error)
        request->error = *error;
}

/* Allocates a request with a copy of each string, and redirects each pointer to its copy. */
static hm_client_request *new_request(const char **const *strings, size_t count)
{
    size_t size = 0;

    for (size_t i = 0; i < count; i++)
        size += *strings[i] ? strlen(*strings[i]) + 1 : 0;

    hm_client_request *request = hm_calloc(1, sizeof *request + size);
    char *next = request->text;
    for (size_t i = 0; i < count; i++) {
        if (*strings[i]) {
            const char *copy = next;

            next = stpcpy(next, *strings[i]) + 1;
            *strings[i] = copy;
        }
    }
    return request;
}

static void enqueue(hm_requests *requests, hm_client_request *request, int64_t timeout_ms)
{
    request->wants_result = timeout_ms != HM_STORED;
    request->deadline_ms =
        timeout_ms < 0 || timeout_ms > HM_LONGEST_MS ? NEVER : hm_monotonic_ms() + timeout_ms;
    requests->next_deadline_ms = HM_MIN(requests->next_deadline_ms, request->deadline_ms);
    TAILQ_INSERT_TAIL(&requests->queued, request, link);
}

void hm_submit(hm_client *client, uint64_t tag, const char *topic, const char *data,
               const hm_start_options *given, int64_t timeout_ms)
{
    hm_start_options options;
    hm_start_request ids;

    hm_options_read(&options, sizeof options, given);

    const char **const strings[] = { &topic,
                                     &data,
                                     &options.entity,
                                     &options.hooks,
                                     &options.id,
                                     &options.search,
                                     &options.marker,
                                     &options.traceparent,
                                     &options.retry,
                                     &options.tracestate,
                                     &options.if_exists,
                                     &options.signal,
                                     &options.signal_data,
                                     &options.fairness_key };
    hm_client_request *request = new_request(strings, HM_COUNT(strings));
    request->tag = tag;
    request->topic = topic;
    request->data = data;
    request->options = options;
    hm_arena_reset(&client->arena);
    request->seed = client->key.seed;
    request->index = client->key.index;
    request->confined = client->scope.topics.type != HM_UNDEFINED;
    hm_start_draw_ids(&ids, hm_client_ids(client), &client->arena);
    snprintf(request->gid, sizeof request->gid, "%s", ids.header.gid.ptr);
    snprintf(request->spare_jid, sizeof request->spare_jid, "%s", ids.spare_jid.ptr);
    enqueue(requests_of(client), request, timeout_ms);
}

/* Fails the requests that are past their deadline. `cause` is the error from Redis, or NULL. */
static void time_out(hm_requests *requests, hm_client_request_list *list, const hm_error *cause)
{
    int64_t now_ms = hm_monotonic_ms();

    for (hm_client_request *request = TAILQ_FIRST(list), *next; request; request = next) {
        hm_error error;

        next = TAILQ_NEXT(request, link);
        if (request->deadline_ms > now_ms) {
            requests->next_deadline_ms = HM_MIN(requests->next_deadline_ms, request->deadline_ms);
            continue;
        }
        if (!cause)
            hm_fail(&error, HM_NO_ANSWER,
                    "job \"%s\" did not end before the timeout; it is still running",
                    request->jid ? request->jid : "");
        hm_client_request_finish(requests, list, request, HM_NO_STR, cause ? cause : &error);
    }
}

/* Starts the queued requests, or fails them all. False if Redis is lost and may come back. */
static bool send_queued(hm_client *client, hm_error *err)
{
    hm_requests *requests = client->requests;

    while (!TAILQ_EMPTY(&requests->queued)) {
        hm_arena_reset(&client->arena);
        if (hm_requests_start(client, err)) {
            requests->failing_since_ms = 0;
            continue;
        }
        if (!requests->failing_since_ms)
            requests->failing_since_ms = hm_monotonic_ms();
        if (hm_client_lost_redis(client, err) &&
            hm_monotonic_ms() - requests->failing_since_ms < client->patience_ms)
            return false;
        requests->failing_since_ms = 0;
        while (!TAILQ_EMPTY(&requests->queued))
            hm_client_request_finish(requests, &requests->queued, TAILQ_FIRST(&requests->queued),
                                     HM_NO_STR, err);
    }
    return true;
}

static bool await_results(hm_client *client, int64_t deadline_ms, int wake_fd, hm_error *err)
{
    hm_requests *requests = client->requests;

    hm_arena_reset(&client->arena);
    if (!hm_requests_subscribe(client, err))
        return false;
    if (!hm_ms_until(HM_MIN(requests->next_check_ms, requests->next_deadline_ms))) {
        if (!hm_client_connect(client, err) || !hm_requests_poll(client, err))
            return false;
        requests->next_check_ms =
            hm_monotonic_ms() +
            (hm_redis_is_subscribed(client->listener) ? CHECK_MS : UNSUBSCRIBED_CHECK_MS);
    }
    deadline_ms = HM_MIN(deadline_ms, HM_MIN(requests->next_check_ms, requests->next_deadline_ms));
    return hm_requests_receive(
        client, TAILQ_EMPTY(&requests->finished) ? hm_ms_until(deadline_ms) : 0, wake_fd, err);
}

static bool is_readable(int fd, int timeout_ms)
{
    return (fd >= 0 || timeout_ms) &&
           poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, timeout_ms) > 0;
}

/* A job survives an outage of Redis, so only the request's own timeout ends the wait for it. */
static void advance(hm_client *client, int64_t deadline_ms, int wake_fd)
{
    hm_requests *requests = client->requests;
    hm_error err;
    bool ok = send_queued(client, &err);

    if (ok && !TAILQ_EMPTY(&requests->waiting))
        ok = await_results(client, deadline_ms, wake_fd, &err);
    if (!ok)
        hm_client_pause(wake_fd);
    if (!hm_ms_until(requests->next_deadline_ms)) {
        requests->next_deadline_ms = NEVER;
        time_out(requests, &requests->queued, ok ? NULL : &err);
        time_out(requests, &requests->waiting, ok ? NULL : &err);
    }
}

bool hm_collect(hm_outcome *out, hm_client *client, int64_t timeout_ms, int wake_fd, hm_error *err)
{
    hm_requests *requests = requests_of(client);
    int64_t deadline_ms = timeout_ms < 0 ? NEVER : hm_monotonic_ms() + timeout_ms;

    while (TAILQ_EMPTY(&requests->finished)) {
        if (TAILQ_EMPTY(&requests->queued) && TAILQ_EMPTY(&requests->waiting)) {
            if (wake_fd >= 0)
                is_readable(wake_fd, hm_ms_until(deadline_ms));
            return hm_fail(err, HM_NO_ANSWER, "nothing has been submitted");
        }
        advance(client, deadline_ms, wake_fd);
        if (TAILQ_EMPTY(&requests->finished) &&
            (!hm_ms_until(deadline_ms) || is_readable(wake_fd, 0)))
            return hm_fail(err, HM_NO_ANSWER, "no job has an outcome yet");
    }

    hm_client_request *request = TAILQ_FIRST(&requests->finished);
    TAILQ_REMOVE(&requests->finished, request, link);
    free_request(requests->returned);
    requests->returned = request;
    if (out)
        *out = (hm_outcome){ request->tag, request->jid, request->result, request->failed,
                             request->error };
    return true;
}

static bool is_idle(hm_client *client, hm_error *err)
{
    const hm_requests *requests = requests_of(client);

    return (TAILQ_EMPTY(&requests->queued) && TAILQ_EMPTY(&requests->waiting) &&
            TAILQ_EMPTY(&requests->finished)) ||
           hm_fail(err, HM_INVALID, "outcomes of hm_submit are still to be collected");
}

/* Collects the only request. Returns false if it has no result. */
static bool collect_one(hm_outcome *out, hm_client *client, hm_error *err)
{
    if (!hm_collect(out, client, HM_FOREVER, -1, err))
        return false;
    if (!client->requests->returned->result)
        *err = client->requests->returned->error;
    return client->requests->returned->result != NULL;
}

bool hm_run(hm_outcome *out, hm_client *client, const char *topic, const char *data,
            const hm_start_options *options, int64_t timeout_ms, hm_error *err)
{
    if (!is_idle(client, err))
        return false;
    hm_submit(client, 0, topic, data, options, timeout_ms);
    return collect_one(out, client, err);
}

bool hm_start(const char **out, hm_client *client, const char *topic, const char *data,
              const hm_start_options *options, hm_error *err)
{
    hm_outcome outcome;

    if (!hm_run(&outcome, client, topic, data, options, HM_STORED, err))
        return false;
    if (out)
        *out = outcome.result;
    return true;
}

static bool try_identify(hm_str *result, hm_client *client, void *argument, hm_error *err)
{
    hm_client_request *request = argument;
    hm_job_fields job = { 0 };
    hm_job_txn txn;
    bool ok = hm_client_load(&txn, &job, client, hm_str_of(request->jid), false, err);

    (void)result;
    if (ok)
        snprintf(request->gid, sizeof request->gid, "%.*s", HM_STR_ARG(txn.header.gid));
    hm_fields_clear(&job);
    return ok;
}

bool hm_wait(hm_outcome *out, hm_client *client, const char *jid, int64_t timeout_ms, hm_error *err)
{
    if (!is_idle(client, err))
        return false;

    hm_requests *requests = client->requests;
    hm_client_request *request = new_request(NULL, 0);
    hm_client_request_set_jid(request, hm_str_of(jid ? jid : ""));
    if (!hm_client_call_app(NULL, client, try_identify, request, err)) {
        free_request(request);
        return false;
    }
    enqueue(requests, request, HM_MAX(timeout_ms, HM_FOREVER));
    hm_client_request_wait(requests, &requests->queued, request);

    /* Force a new subscription. The job is polled after it, so the job's end cannot be missed. */
    requests->waited = request->jid;
    hm_redis_disconnect(client->listener);
    bool ok = collect_one(out, client, err);
    requests->waited = NULL;
    hm_redis_disconnect(client->listener);
    return ok;
}
