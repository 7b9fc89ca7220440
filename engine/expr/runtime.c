#include "engine/expr/runtime.h"
#include "common/json.h"
#include "engine/expr/append.h"

#include <math.h>
#include <stdio.h>

/* The budgets, for each byte of limits.result. A small limit is not meant to forbid small sums. */
enum { WORK_PER_BYTE = 32, MEMORY_PER_BYTE = 12 };
#define LEAST_BUDGET_BYTES HM_MIB
#define MOST_BUDGET_BYTES (SIZE_MAX / 256)

enum { EXCERPT_BYTES = 60 };

void hm_eval_begin(hm_eval *ev, const hm_scope *scope, hm_arena *arena, hm_error *err)
{
    size_t max_bytes = HM_MIN(scope->limits->result, MOST_BUDGET_BYTES);
    size_t basis = HM_MAX(max_bytes, LEAST_BUDGET_BYTES);

    *ev = (hm_eval){
        .arena = arena,
        .scope = scope,
        .err = err,
        .work_left = basis * WORK_PER_BYTE,
        .memory_ceiling = arena->used + basis * MEMORY_PER_BYTE,
        .max_bytes = max_bytes,
        .max_depth = scope->limits->nesting,
        .buffers = { .arena = arena },
    };
}

hm_value hm_raise(hm_eval *ev, int code, const char *fmt, ...)
{
    char message[sizeof ev->err->message];
    va_list args;

    if (ev->failed)
        return hm_undefined();
    va_start(args, fmt);
    vsnprintf(message, sizeof message, fmt, args);
    va_end(args);
    hm_fail(ev->err, code, "%s", message);
    ev->failed = true;
    ev->work_left = 0;
    return hm_undefined();
}

const char *hm_excerpt(hm_arena *arena, hm_str text)
{
    hm_buf buf = { .arena = arena };
    size_t length = HM_MIN(text.len, EXCERPT_BYTES);

    while (length > 0 && length < text.len && (text.ptr[length] & 0xC0) == 0x80)
        length--;
    hm_json_quote(&buf, (hm_str){ text.ptr, length });
    if (length < text.len)
        hm_buf_puts(&buf, "...");
    return buf.ptr;
}

bool hm_overspent(hm_eval *ev)
{
    hm_raise(ev, HM_TOO_BIG,
             "the expression takes more work than a limit of %zu bytes allows (limits.result)",
             ev->max_bytes);
    return false;
}

bool hm_afford(hm_eval *ev, size_t count, size_t size)
{
    size_t used = ev->arena->used, bytes;

    if (!__builtin_mul_overflow(count, size, &bytes) && used <= ev->memory_ceiling &&
        bytes <= ev->memory_ceiling - used)
        return !ev->failed;
    hm_raise(ev, HM_TOO_BIG,
             "the expression takes more memory than a limit of %zu bytes allows (limits.result)",
             ev->max_bytes);
    return false;
}

bool hm_allow_bytes(hm_eval *ev, double bytes)
{
    if (bytes > (double)ev->max_bytes)
        hm_raise(ev, HM_TOO_BIG, "the result is over the limit of %zu bytes (limits.result)",
                 ev->max_bytes);
    return !ev->failed;
}

bool hm_allow_level(hm_eval *ev, size_t depth)
{
    if (depth >= ev->max_depth)
        hm_raise(ev, HM_TOO_BIG, "the value is nested more than %zu deep (limits.nesting)",
                 ev->max_depth);
    return !ev->failed;
}

bool hm_write(hm_eval *ev, hm_buf *buf, hm_str text)
{
    size_t length = buf->len + text.len;

    if (!hm_spend(ev, HM_COST_ITEM + text.len))
        return false;
    if ((length > ev->max_bytes && !hm_allow_bytes(ev, (double)length)) ||
        (length >= buf->capacity && !hm_afford(ev, 2, length)))
        return false;
    hm_buf_add(buf, text);
    return true;
}

hm_value hm_array_over(hm_eval *ev, hm_value *items, size_t count)
{
    hm_value array = hm_array_new(ev->arena);

    *array.array = (hm_array){ items, count, count };
    return array;
}

hm_value hm_new_array(hm_eval *ev, size_t count)
{
    if (!hm_afford(ev, count, sizeof(hm_value)) || !hm_spend(ev, count * HM_COST_ITEM))
        count = 0;
    return hm_array_over(ev, hm_arena_alloc(ev->arena, count * sizeof(hm_value)), count);
}

hm_value hm_new_date(hm_eval *ev, double ms)
{
    double *date = HM_NEW(ev->arena, double);

    *date = ms;
    return (hm_value){ .type = HM_DATE, .date = date };
}

bool hm_put_member(hm_eval *ev, hm_value object, hm_str key, hm_value value)
{
    if (!hm_spend(ev, HM_COST_MEMBER + 4 * key.len) || !hm_afford(ev, 1, sizeof(hm_member)))
        return false;
    hm_object_set(ev->arena, object, key, value);
    return true;
}

/* Never more than the number's text takes, and far quicker than printing it. */
static size_t least_number_bytes(double number)
{
    double magnitude = fabs(number);
    size_t bytes = 1;

    if (!(magnitude < 1e18))
        return sizeof "null" - 1;
    for (uint64_t whole = (uint64_t)magnitude; whole >= 10; whole /= 10)
        bytes++;
    if (magnitude == trunc(magnitude))
        return bytes;
    return bytes + (magnitude < 1e-6 || round(magnitude * 1e6) / 1e6 == magnitude ? 2 : 8);
}

static size_t least_bytes(hm_value value)
{
    switch (value.type) {
    case HM_STRING:
        return value.string.len + 2;
    case HM_NUMBER:
        return least_number_bytes(value.number);
    case HM_DATE:
        return isnan(*value.date) ? sizeof "null" - 1 : sizeof "\"1970-01-01T00:00:00.000Z\"" - 1;
    case HM_NULL:
    case HM_BOOLEAN:
        return sizeof "null" - 1;
    default:
        return 1;
    }
}

/*
 * Stops at the limit, because shared nodes can make a small value expand without end. It writes
 * only where there is a draft, and so only to what this evaluation made.
 */
static bool settle(hm_eval *ev, hm_value *value, size_t *bytes, size_t depth)
{
    if (value->type == HM_DRAFT)
        *value = hm_plain_object(ev, *value);
    *bytes += least_bytes(*value);
    if (*bytes > ev->max_bytes)
        return hm_allow_bytes(ev, (double)*bytes);
    if (value->type != HM_ARRAY && value->type != HM_OBJECT)
        return true;
    if (!hm_allow_level(ev, depth))
        return false;

    hm_array items = hm_items(*value);
    *bytes += items.count;
    HM_EACH (item, items)
        if (!settle(ev, item, bytes, depth + 1))
            return false;

    hm_members members = hm_object_members(*value);
    HM_EACH (member, members) {
        hm_value settled = member->value;

        *bytes += member->key.len + 4;
        if (!settle(ev, &settled, bytes, depth + 1))
            return false;
        if (member->value.type == HM_DRAFT)
            hm_object_set(ev->arena, *value, member->key, settled);
    }
    return true;
}

bool hm_finish(hm_eval *ev, hm_value *result)
{
    size_t bytes = 0;

    return !ev->failed && settle(ev, result, &bytes, 0);
}
