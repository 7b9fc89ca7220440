/*
 * requests.h - tracks the jobs that a client has been asked to start or wait for.
 *
 *     queued --start.c--> waiting --wait.c--> finished --hm_collect--> the caller
 *
 * A request goes straight from queued to finished if it is refused, or wants no result.
 */
#ifndef HM_CLIENT_REQUESTS_H
#define HM_CLIENT_REQUESTS_H

#include "engine/client/client.h"

#include <sys/queue.h>

typedef struct hm_client_request {
    TAILQ_ENTRY(hm_client_request) link;
    uint64_t tag;
    int64_t deadline_ms; /* by the monotonic clock */
    bool wants_result;
    bool replaces;  /* another job has its id, and an engine must delete that job first */
    int unanswered; /* sends with no reply; they may have stored the job, so keep its id */
    uint64_t seed;  /* of its call key, or 0 */
    size_t index;   /* among the starts with that seed */
    char gid[16], spare_jid[24];
    char replaced_gid[16]; /* of the job that `if_exists` replaces; empty for a kept, failed job */
    bool confined;         /* its caller may use only some topics, so it replaces no other's job */
    int restores;          /* how often the job that has its id was found to be in history */
    bool existing;         /* it uses a job that was there, and `gid` is now that job's */
    struct hm_client_request *same_job; /* the next waiting request with this gid */
    char *jid, *result;
    bool failed;
    hm_error error;

    hm_start_options options; /* these point into `text` */
    const char *topic, *data;
    char text[];
} hm_client_request;

typedef TAILQ_HEAD(hm_client_request_list, hm_client_request) hm_client_request_list;

typedef struct hm_requests {
    hm_client_request_list queued, waiting, finished;
    hm_map by_gid;               /* the requests in `waiting`: the first for each job */
    hm_client_request *returned; /* the last one that hm_collect returned */
    char waiter[16];             /* names the channel on which results come */
    const char *waited; /* the job of a running hm_wait, whose channel replaces the waiter's */
    bool follows;       /* hm_requests_follow has been called */
    int64_t last_start_us;
    int64_t failing_since_ms; /* since when starts could not be sent, or 0 */
    bool history_down;        /* so the rest of this poll is left to the next */
    int64_t next_deadline_ms, next_check_ms;
} hm_requests;

void hm_client_request_set_jid(hm_client_request *request, hm_str jid);

/* These move a request from the list `from`. `result` may be none, and `error` may be NULL. */
void hm_client_request_wait(hm_requests *requests, hm_client_request_list *from,
                            hm_client_request *request);
void hm_client_request_finish(hm_requests *requests, hm_client_request_list *from,
                              hm_client_request *request, hm_str result, const hm_error *error);

/* start.c: starts some of the queued requests. It fails only on an error that affects them all. */
bool hm_requests_start(hm_client *client, hm_error *err);

/* wait.c */

/* Subscribes to the results, unless the listener is subscribed already. */
bool hm_requests_subscribe(hm_client *client, hm_error *err);

/* Subscribes to the result of a job that another start has made. */
void hm_requests_follow(hm_client *client, const hm_client_request *request);

/* Finishes the requests whose results arrive. It waits up to the timeout for the first one. */
bool hm_requests_receive(hm_client *client, int timeout_ms, int wake_fd, hm_error *err);

/* Pub/sub can lose a result: reads each waiting job, and finishes those that have ended or gone. */
bool hm_requests_poll(hm_client *client, hm_error *err);

#endif
