#include "common/traceparent.h"

#include "common/buf.h"

static bool is_hex(hm_str text, size_t length)
{
    for (size_t i = 0; i < text.len; i++)
        if (!text.ptr[i] || !strchr("0123456789abcdef", text.ptr[i]))
            return false;
    return text.len == length;
}

static bool is_id(hm_str text, size_t length)
{
    return is_hex(text, length) && !hm_str_starts(HM_STR("00000000000000000000000000000000"), text);
}

bool hm_traceparent_parse(hm_traceparent *out, hm_str text)
{
    hm_str parts[4] = { 0 };

    for (size_t i = 0; i < HM_COUNT(parts) && text.ptr; i++)
        parts[i] = hm_str_cut(&text, '-');

    /* A later version may add parts. */
    if (!is_hex(parts[0], 2) || hm_str_is(parts[0], "ff") ||
        (text.ptr && hm_str_is(parts[0], "00")) || !is_id(parts[1], 32) || !is_id(parts[2], 16) ||
        !is_hex(parts[3], 2))
        return false;
    *out = (hm_traceparent){ parts[1], parts[2], strchr("13579bdf", parts[3].ptr[1]) != NULL };
    return true;
}

hm_str hm_traceparent_text(hm_arena *arena, hm_str trace, hm_str span)
{
    return hm_join(arena, "00-%S-%S-01", trace, span);
}

const char *hm_traceparent_if_valid(const char *text)
{
    hm_traceparent parsed;

    return hm_traceparent_parse(&parsed, hm_str_of(text)) ? text : NULL;
}
