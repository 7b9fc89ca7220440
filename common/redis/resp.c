#include "common/redis/resp.h"

#include <hiredis.h>
#include <stdlib.h>

/* The buffer that a reader keeps between replies. With the default, each batch reallocates. */
enum { IDLE_BUFFER = 256 * 1024 };

static const hm_resp nil = { .type = HM_RESP_NIL };

const hm_resp *hm_resp_at(const hm_resp *reply, size_t index)
{
    return index < reply->count ? &reply->items[index] : &nil;
}

size_t hm_resp_bytes(bool *skipped, const hm_resp *array)
{
    size_t bytes = 0;

    *skipped = false;
    HM_EACH (item, *array) {
        *skipped |= item->type == HM_RESP_SKIPPED;
        bytes += item->type == HM_RESP_SKIPPED ? (size_t)item->integer : item->text.len;
    }
    return bytes;
}

const hm_resp *hm_resp_field(const hm_resp *reply, const char *name)
{
    for (size_t i = 0; i + 1 < reply->count; i += 2)
        if (hm_str_is(reply->items[i].text, name))
            return &reply->items[i + 1];
    return &nil;
}

int64_t hm_resp_int(const hm_resp *reply, int64_t fallback)
{
    int64_t value = reply->integer;

    return reply->type == HM_RESP_INTEGER || hm_str_to_int(&value, reply->text) ? value : fallback;
}

bool hm_resp_is_error(const hm_resp *reply, const char *code)
{
    hm_str text = reply->text;

    return reply->type == HM_RESP_ERROR && hm_str_is(hm_str_cut(&text, ' '), code);
}

int64_t hm_resp_time_us(const hm_resp *reply)
{
    return hm_resp_int(hm_resp_at(reply, 0), 0) * 1000000 + hm_resp_int(hm_resp_at(reply, 1), 0);
}

hm_str hm_resp_info(const hm_resp *reply, const char *name)
{
    for (hm_str rest = reply->text; rest.ptr;) {
        hm_str line = hm_str_cut(&rest, '\n');

        if (hm_str_is(hm_str_cut(&line, ':'), name))
            return hm_str_cut(&line, '\r');
    }
    return HM_NO_STR;
}

void hm_entries_add(hm_entries *entries, const hm_resp *entry, hm_arena *arena)
{
    const hm_resp *fields = hm_resp_at(entry, 1);
    hm_str id = hm_resp_at(entry, 0)->text, label = hm_resp_at(fields, 0)->text;
    size_t next = 0;

    do {
        HM_PUSH(arena, *entries, (hm_entry){ id, label, hm_resp_at(fields, next + 1)->text });
        next += 2;
    } while (next < fields->count && hm_str_eq(fields->items[next].text, label));
}

int64_t hm_entry_time(hm_str id)
{
    int64_t ms = 0;

    hm_str_to_int(&ms, hm_str_cut(&id, '-'));
    return ms;
}

hm_str hm_entry_id_after(hm_arena *arena, hm_str id)
{
    hm_str ms = hm_str_cut(&id, '-');
    int64_t sequence = 0;

    hm_str_to_int(&sequence, id);
    return hm_format(arena, "%S-%I", ms, sequence + 1);
}

void hm_words_str(hm_words *words, hm_str word)
{
    hm_buf *buf = &words->encoded;

    hm_buf_putc(buf, '$');
    hm_buf_int(buf, (int64_t)word.len);
    hm_buf_add(buf, HM_STR("\r\n"));
    hm_buf_add(buf, word);
    hm_buf_add(buf, HM_STR("\r\n"));
    words->count++;
}

void hm_words_int(hm_words *words, int64_t word)
{
    char digits[24];
    hm_buf buf = { .ptr = digits, .capacity = sizeof digits }; /* never outgrown */

    hm_buf_int(&buf, word);
    hm_words_str(words, hm_buf_str(&buf));
}

void hm_words_vadd(hm_words *words, const char *pattern, va_list *args)
{
    for (hm_str rest = hm_str_of(pattern); rest.ptr;) {
        hm_str word = hm_str_cut(&rest, ' ');

        if (hm_str_eq(word, HM_STR("%S"))) {
            hm_words_str(words, va_arg(*args, hm_str));
        } else if (hm_str_eq(word, HM_STR("%I"))) {
            hm_words_int(words, va_arg(*args, int64_t));
        } else if (!memchr(word.ptr, '%', word.len)) {
            hm_words_str(words, word);
        } else {
            hm_buf filled = { .arena = words->encoded.arena };

            hm_buf_vformat(&filled, word, args);
            hm_words_str(words, hm_buf_str(&filled));
            hm_buf_free(&filled);
        }
    }
}

void hm_words_add(hm_words *words, const char *pattern, ...)
{
    va_list args;

    va_start(args, pattern);
    hm_words_vadd(words, pattern, &args);
    va_end(args);
}

void hm_words_append(hm_words *words, const hm_words *more)
{
    hm_buf_add(&words->encoded, hm_buf_str(&more->encoded));
    words->count += more->count;
}

hm_str hm_words_next(hm_str *encoded)
{
    hm_str rest = *encoded;
    int64_t length;

    if (!hm_str_starts(rest, HM_STR("$")) ||
        !hm_str_to_int(&length, hm_str_skip(hm_str_cut(&rest, '\r'), 1)) || length < 0 ||
        rest.len < 3 || (size_t)length > rest.len - 3)
        return HM_NO_STR;
    *encoded = hm_str_skip(rest, (size_t)length + 3);
    return (hm_str){ rest.ptr + 1, (size_t)length };
}

void hm_words_frame(hm_buf *out, const hm_words *const *parts, size_t count)
{
    size_t words = 0;

    for (size_t i = 0; i < count; i++)
        words += parts[i]->count;
    hm_buf_putc(out, '*');
    hm_buf_int(out, (int64_t)words);
    hm_buf_add(out, HM_STR("\r\n"));
    for (size_t i = 0; i < count; i++)
        hm_buf_add(out, hm_buf_str(&parts[i]->encoded));
}

static hm_arena *arena_of(const redisReadTask *task)
{
    return ((hm_reply_target *)task->privdata)->arena;
}

static hm_resp *place(const redisReadTask *task, hm_resp_type type)
{
    hm_resp *reply = task->parent ? &((hm_resp *)task->parent->obj)->items[task->idx]
                                  : hm_arena_alloc(arena_of(task), sizeof *reply);

    *reply = (hm_resp){ .type = type };
    return reply;
}

static bool fits_budget(const redisReadTask *task, size_t length)
{
    enum { ALWAYS_KEPT = 512 };
    hm_reply_budget *budget = ((hm_reply_target *)task->privdata)->budget;

    if (!budget || length <= ALWAYS_KEPT || !task->parent)
        return true;

    size_t *left = length >= HM_LARGE_BYTES ? &budget->large : &budget->small;
    if (!*left && !(budget->whole_arrays && budget->array == task->parent->obj))
        return false;
    *left -= HM_MIN(*left, length);
    budget->array = task->parent->obj;
    return true;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the signature is hiredis's */
static void *make_string(const redisReadTask *task, char *text, size_t length)
{
    if (!fits_budget(task, length)) {
        hm_resp *skipped = place(task, HM_RESP_SKIPPED);

        skipped->integer = (int64_t)length;
        return skipped;
    }

    hm_resp *reply = place(task, task->type == REDIS_REPLY_ERROR ? HM_RESP_ERROR : HM_RESP_STRING);

    reply->text = hm_arena_copy(arena_of(task), (hm_str){ text, length });
    return reply;
}

#if HIREDIS_MAJOR >= 1
typedef size_t array_length;
#else
typedef int array_length;
#endif

static void *make_array(const redisReadTask *task, array_length length)
{
    hm_resp *reply = place(task, HM_RESP_ARRAY);

    reply->count = (size_t)length;
    reply->items = hm_arena_alloc(arena_of(task), reply->count * sizeof *reply->items);
    return reply;
}

static void *make_integer(const redisReadTask *task, long long integer)
{
    hm_resp *reply = place(task, HM_RESP_INTEGER);

    reply->integer = integer;
    return reply;
}

static void *make_nil(const redisReadTask *task)
{
    return place(task, HM_RESP_NIL);
}

struct redisReader *hm_resp_reader(hm_reply_target *target)
{
    /* There is no freeObject: the arena owns the replies. */
    static redisReplyObjectFunctions makers = {
        .createString = make_string,
        .createArray = make_array,
        .createInteger = make_integer,
        .createNil = make_nil,
    };
    redisReader *reader = redisReaderCreateWithFunctions(&makers);

    if (!reader)
        abort();
    reader->privdata = target;
    reader->maxbuf = IDLE_BUFFER;
    return reader;
}
