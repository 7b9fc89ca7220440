/*
 * resp.h - Redis's protocol (RESP): encodes commands, and parses replies into trees in an arena.
 */
#ifndef HM_REDIS_RESP_H
#define HM_REDIS_RESP_H

#include "common/base/buf.h"

typedef enum hm_resp_type {
    HM_RESP_NIL,
    HM_RESP_INTEGER,
    HM_RESP_STRING,
    HM_RESP_ERROR,
    HM_RESP_ARRAY,
    HM_RESP_SKIPPED, /* a string over the reply budget; `integer` is its length */
} hm_resp_type;

typedef struct hm_resp {
    hm_resp_type type;
    int64_t integer;
    hm_str text; /* of a string or an error, with a NUL after it; else none */
    size_t count;
    struct hm_resp *items;
} hm_resp;

/* An event, a task or a job of this many bytes is large. */
enum { HM_LARGE_BYTES = 128 * 1024 };

/*
 * Limits the memory that replies use, since Redis can limit them only by count. Each string is
 * charged to the budget; the last may overdraw it, and later ones become HM_RESP_SKIPPED. Large
 * strings have a separate budget, so they cannot starve small ones. Strings of up to 512 bytes,
 * such as ids, are always kept, so a zeroed budget reads only those.
 */
typedef struct hm_reply_budget {
    size_t large, small;  /* the bytes that are left */
    bool whole_arrays;    /* once a string is kept, so is the rest of its array */
    const hm_resp *array; /* the array of the last string that was kept */
} hm_reply_budget;

/* The bytes of an array's strings, skipped ones included. *skipped says whether there are any. */
size_t hm_resp_bytes(bool *skipped, const hm_resp *array);

/* An array's item, or nil where there is none, so that a reply of the wrong shape is harmless. */
const hm_resp *hm_resp_at(const hm_resp *reply, size_t index);

/* In an array of names and values, such as HGETALL's, the value of that name, or nil. */
const hm_resp *hm_resp_field(const hm_resp *reply, const char *name);

/* An integer, or a string of digits, or else the fallback. */
int64_t hm_resp_int(const hm_resp *reply, int64_t fallback);

/* Whether the reply is an error whose first word is `code`. */
bool hm_resp_is_error(const hm_resp *reply, const char *code);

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

/* Splits the pattern at its spaces, then fills each word as hm_format does. No value is split. */
void hm_words_add(hm_words *words, const char *pattern, ...);
void hm_words_append(hm_words *words, const hm_words *more);
void hm_words_vadd(hm_words *words, const char *pattern, va_list *args);

static inline void hm_words_clear(hm_words *words)
{
    hm_buf_truncate(&words->encoded, 0);
    words->count = 0;
}

/* Removes and returns the first encoded word. Gives HM_NO_STR at the end or for malformed input. */
hm_str hm_words_next(hm_str *encoded);

/* Appends one command, which is these parts one after another. */
void hm_words_frame(hm_buf *out, const hm_words *const *parts, size_t count);

/* The reply of TIME, in microseconds since 1970. */
int64_t hm_resp_time_us(const hm_resp *reply);

/* In the reply of INFO, the value on the line NAME:VALUE, or none. */
hm_str hm_resp_info(const hm_resp *reply, const char *name);

typedef struct hm_entry {
    hm_str id, label, text; /* label and text are a field's name and value */
} hm_entry;

typedef HM_VECTOR(hm_entry) hm_entries;

/* Appends one hm_entry for each leading field of a stream entry that has the first field's name. */
void hm_entries_add(hm_entries *entries, const hm_resp *entry, hm_arena *arena);

/* When a stream's entry was added, in milliseconds, from its id. */
int64_t hm_entry_time(hm_str id);

/* The least id that is greater than this one. */
hm_str hm_entry_id_after(hm_arena *arena, hm_str id);

/* Where a reader puts the reply that it is parsing. */
typedef struct hm_reply_target {
    hm_arena *arena;
    hm_reply_budget *budget; /* NULL for no limit */
} hm_reply_target;

/* Creates a hiredis reader that builds hm_resp trees. *target may change between replies. */
struct redisReader *hm_resp_reader(hm_reply_target *target);

#endif
