/*
 * ops.h - writes that one script applies together. lua/apply.lua reads them.
 */
#ifndef HM_OPS_H
#define HM_OPS_H

#include "common/store.h"

/* Lua cannot spread many more words than this into one command. */
enum { HM_MAX_OP_WORDS = 4000 };

typedef struct hm_ops {
    hm_words keys, words;
} hm_ops;

static inline hm_ops hm_ops_in(hm_arena *arena)
{
    return (hm_ops){ hm_words_in(arena), hm_words_in(arena) };
}

/* NAME KEY, and then words by hm_words_add's pattern, which may be NULL. A key may be none. */
void hm_ops_add(hm_ops *ops, const char *name, hm_str key, const char *pattern, ...);

/* The same, where the caller goes on to add `count` words to ops->words. */
void hm_ops_begin(hm_ops *ops, const char *name, hm_str key, size_t count);

/* Appends an event to a log. */
void hm_ops_append(hm_ops *ops, hm_str log, hm_str label, hm_str text);

/* The same, to a stream that its reader may have left, and that goes away by itself. */
void hm_ops_post(hm_ops *ops, hm_str stream, hm_str label, hm_str text);

void hm_ops_dead_letter(hm_ops *ops, const hm_store *store, hm_str kind, hm_str app, hm_str reason,
                        hm_str text);

/*
 * A timer is a member of its log's sorted set: the label and the text of the event that it becomes.
 * The time scout looks at every log each second, and must be told of a timer that is due sooner.
 */
hm_str hm_timers_key(const hm_store *store, hm_arena *arena, int log);
hm_str hm_timers_channel(const hm_store *store, hm_arena *arena);
void hm_ops_wake_time_scout(hm_ops *ops, const hm_store *store, int log, int64_t due_ms,
                            int64_t now_ms);

/* Applies operations that need no fence. */
bool hm_ops_run(hm_store *store, const hm_ops *ops, hm_arena *arena, hm_error *err);

#endif
