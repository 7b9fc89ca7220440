/*
 * server.h - the state that the files of the http role share.
 */
#ifndef HM_SUPERVISOR_HTTP_CORE_SERVER_H
#define HM_SUPERVISOR_HTTP_CORE_SERVER_H

#include "common/json/value.h"
#include "common/process/process.h"
#include "supervisor/http/core/daemons.h"
#include "supervisor/http/core/pool.h"
#include "supervisor/http/core/pubsub.h"

/* A client's TCP connection. */
typedef struct http_connection {
    TAILQ_ENTRY(http_connection) link;
    int fd;
    bool is_new;           /* no request has arrived yet */
    int64_t idle_since_ms; /* 0 during an authenticated request */
    struct http_request *request;
} http_connection;

typedef struct http_server {
    hm_process *process;
    const hm_config *config;
    const struct http_setup *setup; /* see auth/identity.h */
    http_daemons daemons;
    bool stopping;
    bool on_loopback; /* only this machine can connect */

    TAILQ_HEAD(, http_connection) connections;
    size_t long_polls;    /* requests that wait for a job, and event streams */
    size_t webhook_bytes; /* in the bodies of the webhooks that are in progress */

    struct http_token_cache *token_cache; /* see auth/cache.h */
    http_pool pools[HTTP_POOLS];
    http_pubsub pubsub;
    struct http_dispatcher *dispatcher; /* tasks/dispatcher.h */
    char task_secret[64]; /* for reply tokens; empty until the dispatcher has reached Redis */
    hm_map start_batches; /* api/start_queue.c: by app name */
    struct http_key_store *key_store; /* api/key_store.c; NULL while it is idle */

    /* api/escalations.c: escalation events that wait to be published. */
    struct {
        hm_buf events; /* each event's type and text, each ending with a NUL */
        http_fiber *fiber;
    } unpublished;
} http_server;

#endif
