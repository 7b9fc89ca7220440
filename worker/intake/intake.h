/*
 * intake.h - reads tasks from the queues of a worker's topics, and stores their replies.
 *
 * The C worker API and command workers both use it in a loop like this:
 *
 *     for (;;) {
 *         while ((delivery = hm_intake_next(intake)))
 *             start it; now or later, finish it with hm_intake_reply, _fail or _give_back
 *         hm_intake_send(intake, true, &err);       the replies and the next read, together
 *         hm_intake_wait(intake, fds, count, deadline);
 *     }
 *
 * The intake sends heartbeats, applies throttles, answers roll calls, and takes no more tasks than
 * it has free slots for. It reconnects by itself. While Redis is down, tasks keep running and their
 * replies stay in memory. It reaches Redis directly, or through the HTTP API (transport.h).
 *
 * Ownership: a delivery is the caller's from hm_intake_next until the call that finishes it. Only
 * one thread at a time may use an intake.
 */
#ifndef HM_INTAKE_H
#define HM_INTAKE_H

#include "common/config/config.h"
#include "common/log/log.h"
#include "engine/queue/queue.h"
#include "engine/queue/reply.h"

#include <poll.h>
#include <stdatomic.h>

typedef struct hm_intake hm_intake;

enum { HM_MAX_CONCURRENCY = 10000 };

/* A task as the caller sees it. Every string is NUL-terminated. */
typedef struct hm_delivery {
    hm_intake *intake;
    size_t topic; /* an index into the setup's topics */
    hm_address address;
    hm_str key;         /* GENERATION.SERIAL */
    hm_str data;        /* JSON */
    hm_str traceparent; /* empty unless the job has a trace context */
    hm_str tracestate;  /* may be empty even then */
    int attempt;        /* counts from 1 */
    hm_str checkpoint;  /* JSON: the latest progress of an earlier attempt or delivery; or none */
    hm_str reply_token; /* empty unless the setup asks for it */
    struct {
        hm_str id; /* empty unless the task's function has made an offer */
        int64_t order, at_ms;
    } continuation;

    /*
     * Set when the task's run has timed out or was cancelled. The caller must still finish the
     * task: if the activity can be compensated, the engine needs its outcome, even an unknown one.
     */
    atomic_bool withdrawn;
} hm_delivery;

/* The intake borrows the strings until it is closed. */
typedef struct hm_intake_setup {
    const struct hm_transport *transport; /* NULL for the Redis at `url` */
    const char *url, *space, *app;
    hm_names topics;
    hm_names settings; /* for each topic, a workflow's settings as JSON or NULL; may end early */
    const char *build; /* of the workflows among the topics, or NULL */
    hm_names earlier_builds; /* see hm_worker_config */
    int concurrency;
    bool reply_tokens; /* see engine/queue/reply_token.h */
    const char *guid, *predecessor;
    void (*notice)(hm_level level, const char *message, void *context);
    void *context;
} hm_intake_setup;

/* Checks the setup, but does not connect. The caller closes *out. */
bool hm_intake_open(hm_intake **out, const hm_intake_setup *setup, hm_error *err);

/* Frees every delivery, too. */
void hm_intake_close(hm_intake *intake);

/* The next task to start, or NULL. */
hm_delivery *hm_intake_next(hm_intake *intake);

hm_str hm_delivery_metadata(const hm_delivery *delivery, hm_arena *arena);

/*
 * Each of these four calls finishes a delivery:
 *
 *     hm_intake_reply       the task replied
 *     hm_intake_fail        it ended without a usable reply
 *     hm_intake_give_back   it was stopped, and returns to the queue
 *     hm_intake_put_back    it never started, and returns to the queue
 *
 * An error over the limits is cut, and other data is replaced by error 413.
 */
void hm_intake_reply(hm_intake *intake, hm_delivery *delivery, hm_worker_reply reply);
void hm_intake_fail(hm_intake *intake, hm_delivery *delivery, const hm_error *why);
void hm_intake_give_back(hm_intake *intake, hm_delivery *delivery, hm_blame blame);
void hm_intake_put_back(hm_intake *intake, hm_delivery *delivery);

/*
 * Reports a running task's progress. Fails only if the value is over the limits. The report is
 * stored by the next hm_intake_send, or at once by hm_intake_send_progress, if its rate allows.
 * That call needs the transport to Redis.
 */
bool hm_intake_progress(hm_intake *intake, hm_delivery *delivery, hm_value value, hm_error *err);
void hm_intake_send_progress(hm_intake *intake, const hm_delivery *delivery);

/* Counts withdrawn tasks. When the count changes, the caller should check its deliveries. */
uint64_t hm_intake_withdrawals(const hm_intake *intake);

/*
 * Limits how many tasks are claimed at once, up to the setup's concurrency. Unstarted tasks over
 * the new limit return to the queue.
 */
void hm_intake_set_slots(hm_intake *intake, size_t slots);

/* Stores this JSON in the hash of outages (hm_outages_key). An empty string deletes the entry. */
void hm_intake_set_outage(hm_intake *intake, hm_str description);

/* The most descriptors that its connections need. */
size_t hm_intake_descriptors(const hm_intake *intake);

/* limits.payload, and the error for a result that is over it. */
size_t hm_intake_payload_limit(const hm_intake *intake);
void hm_intake_too_big(const hm_intake *intake, size_t size, bool whole, hm_error *why);

/*
 * Stores replies and does the periodic work that is due. With `take`, also asks for more tasks.
 * Fails only if this Redis can never be used; after other errors it reconnects.
 */
bool hm_intake_send(hm_intake *intake, bool take, hm_error *err);

/*
 * Polls until the intake has work, one of the caller's descriptors is ready, or the monotonic
 * deadline passes. The intake fills the first HM_INTAKE_FDS entries of `fds`; `count` includes
 * them.
 */
enum { HM_INTAKE_FDS = 2 };
void hm_intake_wait(hm_intake *intake, struct pollfd *fds, size_t count, int64_t deadline_ms);

bool hm_intake_connected(const hm_intake *intake);

/* Takes no more tasks, and hands back those that have not started. */
void hm_intake_stop(hm_intake *intake);

/*
 * Stores the remaining replies, retrying until the deadline, and leaves the roster. Call it after
 * hm_intake_stop, once every delivery is finished. Fails if replies could not be stored.
 */
bool hm_intake_leave(hm_intake *intake, int64_t deadline_ms, hm_error *err);

#endif
