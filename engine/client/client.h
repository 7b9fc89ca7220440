/*
 * client.h - the client's state, and the helpers that the calls of <hotmesh/client.h> share.
 */
#ifndef HM_CLIENT_H
#define HM_CLIENT_H

#include "engine/client/actor.h"
#include "engine/client/call_key.h"
#include "engine/step/step.h"
#include "engine/store/catalog.h"

#include <hotmesh/client.h>

struct hm_client {
    hm_store store;
    hm_redis *listener; /* for subscriptions; connected when one is first needed */
    hm_catalog catalog;
    hm_arena memory; /* lasts as long as the client */
    hm_arena arena;  /* lasts as long as one attempt at a call */
    hm_random random;
    hm_str app; /* none until it is named or found */
    bool app_named;
    int64_t epoch;      /* the namespace's, when the app's active version was last loaded */
    bool app_prepared;  /* for workflows, since the client last connected or changed its app */
    char *switched_app; /* a copy of the last name that hm_client_switch_app got */
    hm_str actor;       /* or none; see actor.h */
    hm_access_scope scope;
    int64_t patience_ms;
    hm_call_key key;              /* of the calls that follow */
    int64_t offset_us, synced_ms; /* Redis's clock minus the monotonic clock; when measured */
    char *result;
    struct hm_requests *requests;
    void (*on_stored)(uint64_t tag, const char *jid); /* optional; for an hm_submit that waits */
    hm_str pattern;                                   /* the glob of hm_watch */
};

/* One attempt at a call. It must be idempotent. The result may live in the client's arena. */
typedef bool hm_call_fn(hm_str *result, hm_client *client, void *request, hm_error *err);

/* Connects and runs `attempt`. If Redis is lost, it tries again until patience_ms has passed. */
bool hm_client_call(const char **out, hm_client *client, hm_call_fn *attempt, void *request,
                    hm_error *err);

/* The same, for a call that needs client->app. If no app was named, it uses the only one. */
bool hm_client_call_app(const char **out, hm_client *client, hm_call_fn *attempt, void *request,
                        hm_error *err);

/* The steps of hm_client_call, for calls that have their own retry loop. */
bool hm_client_connect(hm_client *client, hm_error *err);
bool hm_client_find_app(hm_client *client, hm_error *err);
#define HM_NO_APP_MESSAGE "no app is deployed; start a workflow's worker, or deploy a manifest"
/* For a pooled client, which serves one app after another. `app` may be NULL. */
void hm_client_switch_app(hm_client *client, const char *app);
bool hm_client_lost_redis(const hm_client *client, const hm_error *err);
void hm_client_pause(int wake_fd);

/* Copies the text to client->result, which lasts until the next call, and returns the copy. */
const char *hm_client_set_result(hm_client *client, hm_str text);

/* An estimate of Redis's clock, which is never behind it. */
int64_t hm_client_now_us(const hm_client *client);
hm_step_env hm_client_step_env(hm_client *client);

/* Fails with "not deployed", and suggests the closest name of a deployed app. */
bool hm_client_no_such_app(hm_client *client, hm_error *err);

/* Loads the app's active version, as Redis has it now. `out` may be NULL. */
bool hm_client_active(const hm_model **out, hm_client *client, hm_error *err);

/* Parses a caller's JSON, within the limits on a payload. NULL is `{}`. */
bool hm_client_parse(hm_value *out, hm_client *client, const char *text, const char *what,
                     hm_error *err);

/* The JSON text {KEY: TEXT}. */
hm_str hm_client_string_result(hm_client *client, const char *key, hm_str text);

/* A time as an ISO 8601 string. */
hm_value hm_client_time(hm_client *client, int64_t ms);

/* load_job.c */

/* Loads a job into *job and opens a txn on it. The caller clears *job, also after a failure. */
bool hm_client_load(hm_job_txn *out, hm_job_fields *job, hm_client *client, hm_str jid, bool whole,
                    hm_error *err);

/*
 * A complete call that loads a job and builds the result with `view`. If the view needs fields that
 * are not loaded, they are loaded and it runs again.
 */
typedef bool hm_job_view(hm_str *result, hm_client *client, hm_job_txn *job, hm_error *err);
bool hm_client_view(const char **out, hm_client *client, const char *jid, bool whole,
                    hm_job_view *view, hm_error *err);

/* send.c: an event's id, so that the event is appended once however often a call is retried. */

typedef struct hm_outgoing_event {
    char id[24];
    int64_t deadline_ms; /* for an answer, by the monotonic clock */
    bool keyed;          /* another client may send it again: see call_key.h */
} hm_outgoing_event;

/* Waits for `redis.replicas`. Call it after a write, before reporting the write to the caller. */
bool hm_client_wait_replicas(hm_client *client, hm_error *err);

hm_outgoing_event hm_outgoing_event_new(hm_client *client);
bool hm_outgoing_event_send(const hm_outgoing_event *outgoing, hm_client *client, int log,
                            hm_str label, hm_str text, hm_error *err);

/* Appends several events under one id: all or none. */
bool hm_outgoing_events_send(const hm_outgoing_event *outgoing, hm_client *client, int log,
                             hm_str label, hm_strs texts, hm_error *err);

/*
 * Closes the JSON object in `text`, sends it, and waits for the answer. `who` names the receiver in
 * the error after a timeout.
 */
bool hm_outgoing_event_call(const hm_outgoing_event *outgoing, hm_client *client, int log,
                            hm_str label, hm_buf *text, const char *who, hm_error *err);

/* A command to a job. Add its members to `text` between these two calls. The result is {"jid"}. */
bool hm_begin_command(hm_buf *text, const char *jid, hm_error *err);
bool hm_send_command(hm_str *result, hm_client *client, const hm_outgoing_event *outgoing,
                     const char *jid, const char *kind, hm_buf *text, hm_error *err);

/* Closes the JSON object in `text`, and sends it as a signal: only to `jid`, if that is set. */
bool hm_send_signal(hm_str *result, hm_client *client, const hm_outgoing_event *outgoing,
                    const char *jid, bool descend, hm_buf *text, hm_error *err);

/* start.c: fails with the reason for an error that Redis gave to a start. */
bool hm_client_refused_start(const hm_client *client, const hm_resp *reply, hm_error *err);

/* requests.c */
void hm_requests_free(struct hm_requests *requests);

#endif
