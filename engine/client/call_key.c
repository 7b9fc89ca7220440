#include "engine/client/call_key.h"

#include "engine/client/client.h"

static const unsigned char set_lua[] = {
#include "engine/client/call_key.inc"
    '\0'
};
static const hm_script set_script = { set_lua, HM_SCRIPT_ALLOW_OOM };

hm_call_key hm_call_key_of(uint64_t seed, size_t index)
{
    hm_call_key key = { seed, .index = index };

    if (seed)
        hm_random_seed(&key.ids, seed + index);
    return key;
}

hm_random *hm_client_ids(hm_client *client)
{
    return client->key.seed ? &client->key.ids : &client->random;
}

hm_str hm_receipts_name(hm_arena *arena, uint64_t seed)
{
    return hm_format(arena, "receipts:%I", (int64_t)seed);
}

void hm_queue_set_when_full(hm_redis *redis, hm_arena *arena, hm_str key, const hm_words *words)
{
    hm_words keys = hm_words_in(arena);

    hm_words_str(&keys, key);
    hm_redis_queue_script(redis, &set_script, &keys, words);
}

static hm_str result_key(hm_client *client)
{
    return hm_key(&client->store, &client->arena, "planned:%I", (int64_t)client->key.seed);
}

bool hm_client_remember(hm_str *result, hm_client *client, hm_error *err)
{
    hm_words words = hm_words_in(&client->arena);
    const hm_resp *earlier;

    if (!client->key.seed)
        return true;
    hm_words_add(&words, "%S NX GET PX %I", *result, HM_CALL_KEY_MS);
    hm_queue_set_when_full(client->store.redis, &client->arena, result_key(client), &words);
    if (!hm_redis_receive(&earlier, client->store.redis, &client->arena, err))
        return false;
    if (earlier->text.ptr)
        *result = earlier->text;
    return hm_client_wait_replicas(client, err);
}

bool hm_client_recall(hm_str *result, hm_client *client, hm_error *err)
{
    const hm_resp *earlier;

    if (!client->key.seed || err->code != HM_NOT_FOUND ||
        !hm_redis_call(&earlier, client->store.redis, &client->arena, err, "GET %S",
                       result_key(client)) ||
        !earlier->text.ptr)
        return false;
    *result = earlier->text;
    return true;
}
