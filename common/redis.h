/*
 * redis.h - one pipelined connection to Redis.
 *
 * Commands are queued, sent together, and answered in order. Any failure of the connection closes
 * it, forgets what was queued, and is HM_UNAVAILABLE; so are the errors of a server that is
 * loading, busy or read-only, or has lost our scripts. A command may have run all the same, so
 * every caller connects again and repeats only what is harmless to repeat.
 *
 * Ownership: a reply lives in the arena that it was received into.
 */
#ifndef HM_REDIS_H
#define HM_REDIS_H

#include "common/buf.h"

typedef struct hm_redis hm_redis;

typedef enum hm_resp_type {
    HM_RESP_NIL,
    HM_RESP_INTEGER,
    HM_RESP_STRING,
    HM_RESP_ERROR,
    HM_RESP_ARRAY,
} hm_resp_type;

typedef struct hm_resp {
    hm_resp_type type;
    int64_t integer;
    hm_str text; /* of a string or an error, with a NUL after it; else none */
    size_t count;
    struct hm_resp *items;
} hm_resp;

/* An array's item, or nil where there is none, so that a reply of the wrong shape is harmless. */
const hm_resp *hm_resp_at(const hm_resp *reply, size_t index);

/* In an array of names and values, such as HGETALL's, the value of that name, or nil. */
const hm_resp *hm_resp_field(const hm_resp *reply, const char *name);

/* An integer, or a string of digits, or else the fallback. */
int64_t hm_resp_int(const hm_resp *reply, int64_t fallback);

/* The words of a command of any length. Start with `hm_words words = hm_words_in(arena)`. */
typedef struct hm_words {
    hm_buf encoded;
    size_t count;
} hm_words;

static inline hm_words hm_words_in(hm_arena *arena)
{
    return (hm_words){ .encoded = { .arena = arena } };
}

void hm_words_str(hm_words *words, hm_str word);
void hm_words_int(hm_words *words, int64_t word);

/* Splits the pattern at its spaces, then fills each word as hm_join does: values are never split.
 */
void hm_words_add(hm_words *words, const char *pattern, ...);
void hm_words_append(hm_words *words, const hm_words *more);

typedef enum hm_script_kind {
    HM_SCRIPT_DRAINS,  /* runs even when Redis is full, so that accepted work can end */
    HM_SCRIPT_ACCEPTS, /* takes on new work, and is refused whole when Redis is full */
    HM_SCRIPT_READS,
} hm_script_kind;

/* Must be static: a connection knows its scripts by their addresses. */
typedef struct hm_script {
    const unsigned char *source;
    hm_script_kind kind;
} hm_script;

/* Checks the URL, but does not connect. The caller frees *out. */
bool hm_redis_new(hm_redis **out, const char *url, hm_error *err);
void hm_redis_free(hm_redis *redis);

/* Does nothing while connected. */
bool hm_redis_connect(hm_redis *redis, hm_error *err);
void hm_redis_disconnect(hm_redis *redis);

/* For poll(); -1 while not connected. */
int hm_redis_fd(const hm_redis *redis);

/* The server's address for messages, with no password. */
const char *hm_redis_name(const hm_redis *redis);

/* The pattern is hm_words_add's. `keys` and `args` may be NULL. */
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
 * The next reply; `out` may be NULL. Ten seconds of silence is a failure, so wait for a blocking
 * command with hm_redis_await. An error reply is a failure too, and closes the connection: the
 * replies after it would otherwise be left for the wrong reader.
 */
bool hm_redis_receive(const hm_resp **out, hm_redis *redis, hm_arena *arena, hm_error *err);

/* The same, but an ordinary error reply, such as BUSYGROUP, is given as HM_RESP_ERROR. */
bool hm_redis_receive_any(const hm_resp **out, hm_redis *redis, hm_arena *arena, hm_error *err);

/* Queues one command and receives its reply, which must be the only one outstanding. */
bool hm_redis_call(const hm_resp **out, hm_redis *redis, hm_arena *arena, hm_error *err,
                   const char *pattern, ...);
bool hm_redis_eval(const hm_resp **out, hm_redis *redis, const hm_script *script,
                   const hm_words *keys, const hm_words *args, hm_arena *arena, hm_error *err);

/* The reply of TIME, in microseconds since 1970. */
int64_t hm_resp_time_us(const hm_resp *reply);

#endif
