#include "engine/queue/queue.h"

static const unsigned char give_back_lua[] = {
#include "engine/queue/give_back.inc"
    '\0'
};
static const hm_script give_back_script = { give_back_lua, HM_SCRIPT_DRAINS };

static const unsigned char forget_lua[] = {
#include "engine/queue/forget.inc"
    '\0'
};
static const hm_script forget_script = { forget_lua, HM_SCRIPT_DRAINS };

/* What one script is given, so that it never holds Redis up for long. */
enum { CALL_ENTRIES = 500, CALL_BYTES = 8 * 1024 * 1024 };

bool hm_task_parse(hm_task_message *out, hm_str text, hm_arena *arena, hm_error *err)
{
    if (!hm_json_parse(&out->whole, text, arena, err))
        return hm_wrap(err, "it is not JSON");
    out->metadata = hm_get(out->whole, "metadata");
    out->data = hm_get(out->whole, "data");
    out->suspect = hm_as_int(hm_get(out->metadata, "lost"), 0) >= HM_SUSPECT_LOSSES;
    if (!hm_address_read(&out->address, out->metadata) || out->address.serial < 0)
        return hm_fail(err, HM_INVALID, "its metadata names no run of a job");

    /* If Redis goes back, racing branches may exchange serials. They must not exchange keys. */
    out->gid = hm_as_str(hm_get(out->metadata, "gid"));
    out->key = hm_join(arena, "%S.%I.%I", out->address.gid, out->address.serial,
                       (int64_t)(hm_hash(out->address.aid) >> 40));
    return true;
}

hm_str hm_entry_message(const hm_resp *entry)
{
    return hm_resp_at(hm_resp_at(entry, 1), 1)->text;
}

static void add_entry(hm_words *keys, hm_words *args, const hm_queue *queue,
                      const hm_unfinished *entry, hm_arena *arena)
{
    const hm_store *store = queue->store;
    hm_task_message task;
    hm_error why;

    hm_words_str(args, entry->id);
    if (!entry->message.ptr) {
        hm_words_str(keys, queue->key);
        hm_words_int(args, 0);
    } else if (!hm_task_parse(&task, entry->message, arena, &why)) {
        hm_words_str(keys, hm_dead_letters_key(store, arena));
        hm_words_add(args, "8 kind task app %S reason %S message %S", queue->app,
                     hm_join(arena, "an entry of %S is no task: %s", queue->key, why.message),
                     entry->message);
    } else {
        if (entry->blame == HM_BLAME_NEVER || (entry->blame == HM_BLAME_SUSPECT && task.suspect))
            hm_set(arena, task.whole, "innocent", hm_boolean(true));
        hm_words_str(keys, hm_inbox_key(store, arena, hm_partition_of(store, task.address.jid)));
        hm_words_add(args, "2 %S %S", hm_event_label(arena, HM_EVENT_LOST, queue->app),
                     hm_json_text(arena, task.whole));
    }
}

bool hm_queue_give_back(size_t *count, const hm_queue *queue, hm_str consumer,
                        const hm_unfinished_list *entries, hm_arena *arena, hm_error *err)
{
    for (size_t next = 0; next < entries->count;) {
        hm_words keys = hm_words_in(arena), args = hm_words_in(arena);
        const hm_resp *reply;

        hm_words_str(&keys, queue->key);
        hm_words_str(&args, consumer);
        while (next < entries->count && keys.count <= CALL_ENTRIES && args.encoded.len < CALL_BYTES)
            add_entry(&keys, &args, queue, &entries->items[next++], arena);
        if (!hm_redis_eval(&reply, queue->store->redis, &give_back_script, &keys, &args, arena,
                           err))
            return false;
        if (count)
            *count += (size_t)hm_resp_int(reply, 0);
    }
    return true;
}

bool hm_queue_forget(const hm_queue *queue, hm_str consumer, hm_arena *arena, hm_error *err)
{
    hm_words keys = hm_words_in(arena), args = hm_words_in(arena);

    hm_words_str(&keys, queue->key);
    hm_words_str(&args, consumer);
    return hm_redis_eval(NULL, queue->store->redis, &forget_script, &keys, &args, arena, err);
}
