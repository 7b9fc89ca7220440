#include "common/ops.h"

static const unsigned char run_lua[] = {
#include "common/lua/apply.inc"
#include "common/lua/run.inc"
    '\0'
};
static const hm_script run_script = { run_lua, HM_SCRIPT_DRAINS };

enum { POST_LIFE_MS = 120000, SOON_MS = 2500 };

void hm_ops_begin(hm_ops *ops, const char *name, hm_str key, size_t count)
{
    if (key.ptr)
        hm_words_str(&ops->keys, key);
    hm_words_str(&ops->words, hm_str_of(name));
    hm_words_int(&ops->words, (int64_t)count);
}

void hm_ops_add(hm_ops *ops, const char *name, hm_str key, const char *pattern, ...)
{
    size_t count = pattern != NULL;
    va_list args;

    for (const char *c = pattern; c && *c; c++)
        count += *c == ' ';
    hm_ops_begin(ops, name, key, count);
    va_start(args, pattern);
    hm_words_vadd(&ops->words, pattern, &args);
    va_end(args);
}

void hm_ops_append(hm_ops *ops, hm_str log, hm_str label, hm_str text)
{
    hm_ops_add(ops, "XADD", log, "* %S %S", label, text);
}

void hm_ops_post(hm_ops *ops, hm_str stream, hm_str label, hm_str text)
{
    hm_ops_add(ops, "XADD", stream, "MAXLEN ~ 1000 * %S %S", label, text);
    hm_ops_add(ops, "PEXPIRE", stream, "%I", (int64_t)POST_LIFE_MS);
}

void hm_ops_dead_letter(hm_ops *ops, const hm_store *store, hm_str kind, hm_str app, hm_str reason,
                        hm_str text)
{
    hm_ops_add(ops, "XADD", hm_dead_letters_key(store, ops->keys.encoded.arena),
               "* kind %S app %S reason %S message %S", kind, app, reason, text);
}

hm_str hm_timers_key(const hm_store *store, hm_arena *arena, int log)
{
    return hm_log_key(store, arena, log, "timers");
}

hm_str hm_timers_channel(const hm_store *store, hm_arena *arena)
{
    return hm_key(store, arena, "timers");
}

void hm_ops_wake_time_scout(hm_ops *ops, const hm_store *store, int log, int64_t due_ms,
                            int64_t now_ms)
{
    if (due_ms < now_ms + SOON_MS)
        hm_ops_add(ops, "PUBLISH", HM_NO_STR, "%S %I:%I",
                   hm_timers_channel(store, ops->keys.encoded.arena), (int64_t)log, due_ms);
}

bool hm_ops_run(hm_store *store, const hm_ops *ops, hm_arena *arena, hm_error *err)
{
    return !ops->words.count ||
           hm_redis_eval(NULL, store->redis, &run_script, &ops->keys, &ops->words, arena, err);
}
