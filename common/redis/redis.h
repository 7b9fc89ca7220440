/*
 * redis.h - a pipelined client for one Redis server, a Sentinel master or a cluster.
 *
 * Commands are queued, sent together, and answered in order. Any connection failure closes the
 * connection, discards the queued commands, and is HM_UNAVAILABLE. The same applies when the server
 * is loading, busy or read-only, or has lost its scripts. A command may still have run, so callers
 * reconnect and retry only idempotent commands.
 *
 * On a cluster a command's keys must share a slot, and only commands of one slot run in the order
 * in which they were queued. While a slot is migrating, even that order is not guaranteed.
 *
 * Ownership: a reply lives in the arena that it was received into.
 */
#ifndef HM_REDIS_REDIS_H
#define HM_REDIS_REDIS_H

#include "common/redis/resp.h"

typedef struct hm_redis hm_redis;

typedef enum hm_script_kind {
    HM_SCRIPT_ALLOW_OOM, /* runs even when Redis is full, so that accepted work can end */
    HM_SCRIPT_DENY_OOM,  /* takes on new work, and is refused whole when Redis is full */
    HM_SCRIPT_READ_ONLY,
} hm_script_kind;

/* Must be static: a connection identifies a script by its address. */
typedef struct hm_script {
    const unsigned char *source;
    hm_script_kind kind;
} hm_script;

/* Checks the URL, but does not connect. The caller frees *out. */
bool hm_redis_new(hm_redis **out, const char *url, hm_error *err);

/* Creates a second, unconnected client for the same URL. It must not outlive `redis`. */
hm_redis *hm_redis_clone(const hm_redis *redis);
void hm_redis_free(hm_redis *redis);

/* Does nothing while connected. */
bool hm_redis_connect(hm_redis *redis, hm_error *err);
void hm_redis_disconnect(hm_redis *redis);

/* Fails, and disconnects, if the sentinels have chosen another master. Call it each second. */
bool hm_redis_check_master(hm_redis *redis, hm_error *err);

/* Valid once the first connection has been made. */
bool hm_redis_is_cluster(const hm_redis *redis);

/* Whether the URL names sentinels. */
bool hm_redis_has_sentinels(const hm_redis *redis);

/* For poll(); -1 while not connected. */
int hm_redis_fd(const hm_redis *redis);

/* The server's address for messages, with no password. */
const char *hm_redis_name(const hm_redis *redis);

/* The pattern is as for hm_words_add. `keys` and `args` may be NULL. */
void hm_redis_queue(hm_redis *redis, const char *pattern, ...);
void hm_redis_queue_words(hm_redis *redis, const hm_words *words);
void hm_redis_queue_script(hm_redis *redis, const hm_script *script, const hm_words *keys,
                           const hm_words *args);

/* Sends what is queued. hm_redis_receive and hm_redis_await do so too. */
bool hm_redis_flush(hm_redis *redis, hm_error *err);

/*
 * Waits until a reply, or a subscription's message, has begun to arrive. *arrived is false if the
 * timeout passed or `wake_fd` (-1 for none) became readable first. A loop with a poll of its own
 * must ask here with no timeout before it polls: a reply may have been read already.
 */
bool hm_redis_await(bool *arrived, hm_redis *redis, int timeout_ms, int wake_fd, hm_error *err);

/*
 * Receives the next reply; `out` may be NULL. It times out after 10 s, so use hm_redis_await to
 * wait for a blocking command. An error reply is a failure and closes the connection, so that the
 * replies after it cannot reach the wrong caller.
 */
bool hm_redis_receive(const hm_resp **out, hm_redis *redis, hm_arena *arena, hm_error *err);

/* Like hm_redis_receive, but returns an ordinary error, such as BUSYGROUP, as HM_RESP_ERROR. */
bool hm_redis_receive_any(const hm_resp **out, hm_redis *redis, hm_arena *arena, hm_error *err);

/* Like hm_redis_receive, but sets *out to NULL instead of waiting for a migrating slot. */
bool hm_redis_receive_unless_migrating(const hm_resp **out, hm_redis *redis, hm_arena *arena,
                                       hm_error *err);

/* Charges the following replies to the budget (resp.h), until it is called again with NULL. */
void hm_redis_set_reply_budget(hm_redis *redis, hm_reply_budget *budget);

/* Like hm_redis_receive_any, but skips long strings. Use it to read only the ids of entries. */
bool hm_redis_receive_ids(const hm_resp **out, hm_redis *redis, hm_arena *arena, hm_error *err);

/* Queues one command and receives its reply, which must be the only one outstanding. */
bool hm_redis_call(const hm_resp **out, hm_redis *redis, hm_arena *arena, hm_error *err,
                   const char *pattern, ...);
bool hm_redis_eval(const hm_resp **out, hm_redis *redis, const hm_script *script,
                   const hm_words *keys, const hm_words *args, hm_arena *arena, hm_error *err);

/*
 * Connects and subscribes, unless already subscribed. Newer servers refuse SUBSCRIBE while they are
 * full. The call then succeeds without a subscription, so the caller must poll and call again
 * later.
 */
bool hm_redis_subscribe(hm_redis *redis, hm_strs channels, hm_arena *arena, hm_error *err);
bool hm_redis_is_subscribed(const hm_redis *redis);

/* Receives and drops `count` replies. */
bool hm_redis_drain(hm_redis *redis, size_t count, hm_arena *arena, hm_error *err);

/* Sends all later commands to the node of this key, as a transaction needs. HM_NO_STR undoes it. */
void hm_redis_pin(hm_redis *redis, hm_str key);

/* Returns one key on each master, for hm_redis_pin. */
hm_strs hm_redis_masters(const hm_redis *redis, hm_arena *arena);
const char *hm_redis_master_name(const hm_redis *redis, hm_str master, hm_arena *arena);

/* Reads the server's clock, in milliseconds since 1970. */
bool hm_redis_now_ms(int64_t *out, hm_redis *redis, hm_arena *arena, hm_error *err);

/* Runs INFO on a master. If the server denies it, *out is an HM_RESP_ERROR. */
bool hm_redis_info(const hm_resp **out, hm_redis *redis, hm_str master, const char *section,
                   hm_arena *arena, hm_error *err);

/* Gives a text that changes when a master restarts or is replaced. Empty if INFO is denied. */
bool hm_redis_run_id(hm_str *out, hm_redis *redis, hm_arena *arena, hm_error *err);

/* From a reply to INFO: the replicas that have finished their first synchronization. */
int hm_online_replicas(const hm_resp *info);

/* A special `count`: wait for one replica of each master that has any online. */
enum { HM_ONE_REPLICA_IF_ANY = -1 };

/*
 * Waits until `count` replicas have everything that this client has read or written. With a count
 * of 0, a cluster waits for the replicas that are online. No reply may be pending. `space` is the
 * namespace, used for a temporary key.
 */
bool hm_redis_wait_replicas(hm_redis *redis, int count, const char *space, hm_arena *arena,
                            hm_error *err);

#endif
