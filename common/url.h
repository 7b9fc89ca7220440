/*
 * url.h - where a Redis is.
 *
 *     redis://[[USER]:PASSWORD@]HOST[:PORT][/DB]
 *     unix://[[USER]:PASSWORD@]/PATH[?db=DB]       also written redis+unix://
 *
 * User, password and path are percent-decoded.
 */
#ifndef HM_URL_H
#define HM_URL_H

#include "common/buf.h"

typedef struct hm_url {
    const char *host; /* NULL for a Unix socket */
    int port;
    const char *path;
    hm_str user, password;
    int database;
    const char *name; /* for messages: HOST:PORT or PATH */
} hm_url;

/* The error never repeats the URL, which may hold a password. */
bool hm_url_parse(hm_url *out, const char *text, hm_arena *arena, hm_error *err);

/* Percent-encodes, and decodes, a user, password or path. */
void hm_url_escape(hm_buf *buf, hm_str part);
hm_str hm_url_unescape(hm_arena *arena, hm_str part);

#endif
