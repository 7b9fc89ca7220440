#include "engine/store/starts.h"

#include "engine/observe/meter.h"
#include "engine/store/keys.h"

static const unsigned char start_lua[] = {
#include "common/lua/apply.inc"
#include "engine/store/tasks.inc"

#include "engine/store/start.inc"
    '\0'
};
static const hm_script start_script = { start_lua, HM_SCRIPT_ACCEPTS };

typedef struct hm_start_group {
    hm_words keys, args;
    HM_VECTOR(void *) tags;
} group;

hm_starts hm_starts_begin(const hm_store *store, hm_arena *arena)
{
    return (hm_starts){ store, arena,
                        .groups = HM_NEW_ARRAY(arena, group, (size_t)store->partitions) };
}

void hm_starts_add(hm_starts *starts, const hm_decision *decision, void *tag)
{
    const hm_draft *draft = &decision->draft;
    hm_shelf shelf = hm_shelf_of(starts->store, draft->arena, draft->app, draft->jid);
    hm_ops ops = hm_ops_in(draft->arena);
    hm_plan plan = hm_plan_begin(starts->store, shelf.partition, &ops, draft->life.updated_ms);
    bool running = hm_counts_as_running(hm_draft_state(draft));
    group *into = &starts->groups[shelf.partition];

    if (!starts->count++)
        starts->hash = hm_arena_copy(starts->arena, draft->head.hash);
    if (!into->tags.count) {
        into->keys = into->args = hm_words_in(starts->arena);
        hm_words_add(&into->keys, "%S %S", hm_tally_key(&shelf),
                     hm_inbox_key(starts->store, draft->arena, shelf.partition));
    }
    hm_plan_add(&plan, decision, NULL, false);
    hm_plan_finish_uncounted(&plan); /* only the script knows which jobs were stored */

    HM_PUSH(starts->arena, into->tags, tag);
    hm_words_str(&into->keys, hm_job_key(&shelf, draft->jid));
    hm_words_append(&into->keys, &ops.keys);
    hm_words_add(&into->args, "%S %S %I %I", draft->head.gid,
                 running ? hm_meter_start_counters(decision) : HM_STR(""), (int64_t)ops.keys.count,
                 (int64_t)ops.words.count);
    hm_words_append(&into->args, &ops.words);
}

void **hm_starts_queue(const hm_starts *starts)
{
    hm_words keys = hm_words_in(starts->arena), args = hm_words_in(starts->arena);
    void **tags = HM_NEW_ARRAY(starts->arena, void *, starts->count), **next = tags;

    hm_words_str(&args, starts->hash);
    for (int i = 0; i < starts->store->partitions; i++) {
        const group *each = &starts->groups[i];

        if (!each->tags.count)
            continue;
        hm_words_append(&keys, &each->keys);
        hm_words_int(&args, (int64_t)each->tags.count);
        hm_words_append(&args, &each->args);
        HM_EACH (tag, each->tags)
            *next++ = *tag;
    }
    hm_words_str(&keys, hm_meter_starts_key(starts->store, starts->arena));
    hm_redis_queue_script(starts->store->redis, &start_script, &keys, &args);
    return tags;
}
