/*
 * traceparent.h - W3C Trace Context's header: 00-TRACE-SPAN-FLAGS, in lower-case hexadecimal.
 */
#ifndef HM_TRACEPARENT_H
#define HM_TRACEPARENT_H

#include "common/arena.h"

typedef struct hm_traceparent {
    hm_str trace, span; /* 32 and 16 digits, borrowed from the text */
    bool sampled;
} hm_traceparent;

bool hm_traceparent_parse(hm_traceparent *out, hm_str text);

/* Of a span that is recorded. */
hm_str hm_traceparent_text(hm_arena *arena, hm_str trace, hm_str span);

/* The text, or NULL if it is malformed: one from a header or the environment is then ignored. */
const char *hm_traceparent_if_valid(const char *text);

#endif
