#include "common/store/roster.h"

#include "common/base/clock.h"

#include <inttypes.h>

static const unsigned char beat_lua[] = {
#include "common/store/beat.inc"
    '\0'
};
static const hm_script beat_script = { beat_lua, HM_SCRIPT_ALLOW_OOM };

enum { RANDOM_LENGTH = 8 };

hm_str hm_member_guid(hm_random *random, hm_arena *arena)
{
    return hm_arena_printf(arena, HM_GUID_PREFIX "%011" PRIx64 "-%s", (uint64_t)hm_wall_ms(),
                           hm_random_id(random, arena, RANDOM_LENGTH).ptr);
}

static hm_str roster_key(const hm_store *store, hm_arena *arena, const char *role)
{
    return hm_key(store, arena, "roster:%s", role);
}

static void list_members(hm_strs *live, const hm_resp *reply, hm_arena *arena)
{
    *live = (hm_strs){ 0 };
    HM_EACH (guid, *reply)
        HM_PUSH(arena, *live, guid->text);
    hm_strs_sort(*live);
}

bool hm_roster_heartbeat(hm_strs *live, hm_store *store, const hm_member_info *member,
                         hm_arena *arena, hm_error *err)
{
    hm_words keys = hm_words_in(arena), args = hm_words_in(arena);
    const hm_resp *reply;

    hm_words_str(&keys, roster_key(store, arena, member->role));
    hm_words_add(&args, "%s %I %S", member->guid, member->life_ms, hm_str_of(member->predecessor));
    hm_words_int(&args, live != NULL);
    if (!hm_redis_eval(&reply, store->redis, &beat_script, &keys, &args, arena, err))
        return false;
    if (live)
        list_members(live, reply, arena);
    return true;
}

bool hm_roster_read(hm_strs *live, hm_store *store, const char *role, hm_arena *arena,
                    hm_error *err)
{
    const hm_resp *reply;
    int64_t now_ms;

    if (!hm_redis_now_ms(&now_ms, store->redis, arena, err) ||
        !hm_redis_call(&reply, store->redis, arena, err, "ZRANGEBYSCORE %S (%I +inf",
                       roster_key(store, arena, role), now_ms))
        return false;
    list_members(live, reply, arena);
    return true;
}

bool hm_roster_leave(hm_store *store, const hm_member_info *member, hm_arena *arena, hm_error *err)
{
    return hm_redis_call(NULL, store->redis, arena, err, "ZREM %S %s",
                         roster_key(store, arena, member->role), member->guid);
}
