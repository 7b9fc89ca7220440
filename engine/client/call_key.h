/*
 * call_key.h - lets one client repeat a call that another client may have made, with no second
 * effect. The HTTP header Idempotency-Key is built on it.
 *
 * A call that has a key draws the ids of its jobs and events from the key's seed, and Redis
 * recognizes those ids for HM_CALL_KEY_MS:
 *
 *     an event   leaves its deduplication key, and a command also its answer (send.c)
 *     a start    leaves a receipt, which outlives the job (start.lua)
 *     the rest   remember what they are about to do, with hm_client_remember
 */
#ifndef HM_CLIENT_CALL_KEY_H
#define HM_CLIENT_CALL_KEY_H

#include "common/base/random.h"
#include "common/store/ops.h"

#include <hotmesh/client.h>

#define HM_CALL_KEY_MS HM_KEPT_STREAM_MS

typedef struct hm_call_key {
    uint64_t seed; /* 0 for no key */
    size_t index;
    hm_random ids;
} hm_call_key;

/* `index` tells apart the starts that share a seed. */
hm_call_key hm_call_key_of(uint64_t seed, size_t index);

/* The generator for the ids of jobs and events. */
hm_random *hm_client_ids(hm_client *client);

/* The last part of the Redis key that holds a seed's receipts in one partition. */
hm_str hm_receipts_name(hm_arena *arena, uint64_t seed);

/*
 * Stores the call's result before its effect. If an earlier call with this key has stored one,
 * *result becomes that. Without a key it does nothing.
 */
bool hm_client_remember(hm_str *result, hm_client *client, hm_error *err);

/*
 * For a call that has failed because its subject is gone. True, with that call's result, if an
 * earlier call with this key has removed the subject.
 */
bool hm_client_recall(hm_str *result, hm_client *client, hm_error *err);

/* Queues `SET key WORD...` in a form that a full Redis accepts. */
void hm_queue_set_when_full(hm_redis *redis, hm_arena *arena, hm_str key, const hm_words *words);

#endif
