#include "common/url.h"

#include "common/utf8.h"

#include <sys/un.h>

enum { DEFAULT_PORT = 6379 };

static bool take_prefix(hm_str *text, const char *prefix)
{
    if (!hm_str_starts(*text, hm_str_of(prefix)))
        return false;
    *text = hm_str_skip(*text, strlen(prefix));
    return true;
}

/* A "%" that starts no escape is itself: people paste passwords as they are. */
hm_str hm_url_unescape(hm_arena *arena, hm_str part)
{
    hm_buf buf = { .arena = arena };

    for (size_t i = 0; i < part.len; i++) {
        int high = part.ptr[i] == '%' && i + 2 < part.len ? hm_hex_digit(part.ptr[i + 1]) : -1;
        int low = high >= 0 ? hm_hex_digit(part.ptr[i + 2]) : -1;

        if (low >= 0) {
            hm_buf_putc(&buf, (char)(high * 16 + low));
            i += 2;
        } else {
            hm_buf_putc(&buf, part.ptr[i]);
        }
    }
    return hm_buf_str(&buf);
}

void hm_url_escape(hm_buf *buf, hm_str part)
{
    for (size_t i = 0; i < part.len; i++) {
        unsigned char c = (unsigned char)part.ptr[i];

        if (c <= ' ' || strchr("%@:?#", c))
            hm_buf_printf(buf, "%%%02X", c);
        else
            hm_buf_putc(buf, (char)c);
    }
}

static void take_credentials(hm_url *url, hm_str *rest, hm_arena *arena)
{
    const char *at = memrchr(rest->ptr, '@', rest->len);

    if (!at || rest->ptr[0] == '/')
        return;

    hm_str password = { rest->ptr, (size_t)(at - rest->ptr) };
    *rest = hm_str_skip(*rest, password.len + 1);
    hm_str user = hm_str_cut(&password, ':');
    /* As redis-cli reads it, a lone word is the password. */
    url->password = hm_url_unescape(arena, password.ptr ? password : user);
    if (password.ptr && user.len)
        url->user = hm_url_unescape(arena, user);
}

static bool read_database(hm_url *url, hm_str text, hm_error *err)
{
    int64_t number = 0;

    if (text.len && (!hm_str_to_int(&number, text) || number < 0 || number > INT32_MAX))
        return hm_fail(err, HM_INVALID, "the Redis URL's database is not a number");
    url->database = (int)number;
    return true;
}

static bool read_socket(hm_url *url, hm_str rest, hm_arena *arena, hm_error *err)
{
    hm_str path = hm_url_unescape(arena, hm_str_cut(&rest, '?'));

    if (!path.len)
        return hm_fail(err, HM_INVALID, "the Redis URL has no socket path");
    if (path.len >= sizeof((struct sockaddr_un){ 0 }.sun_path))
        return hm_fail(err, HM_INVALID, "the Redis URL's socket path is too long for a socket");
    if (rest.len && !take_prefix(&rest, "db="))
        return hm_fail(err, HM_INVALID, "the Redis URL takes no parameter but \"db\"");
    url->name = url->path = path.ptr;
    return read_database(url, rest, err);
}

static bool read_host(hm_url *url, hm_str rest, hm_arena *arena, hm_error *err)
{
    hm_str port = hm_str_cut(&rest, '/'), host;
    bool bracketed = take_prefix(&port, "[");
    int64_t number = DEFAULT_PORT;

    host = hm_str_cut(&port, bracketed ? ']' : ':');
    if (bracketed)
        take_prefix(&port, ":");
    if (!host.len)
        return hm_fail(err, HM_INVALID, "the Redis URL has no host");
    if (port.len && (!hm_str_to_int(&number, port) || number < 1 || number > UINT16_MAX))
        return hm_fail(err, HM_INVALID, "the Redis URL's port is not a number from 1 to 65535");
    url->host = hm_arena_copy(arena, host).ptr;
    url->port = (int)number;
    url->name = hm_join(arena, bracketed ? "[%S]:%I" : "%S:%I", host, number).ptr;
    return read_database(url, rest, err);
}

bool hm_url_parse(hm_url *out, const char *text, hm_arena *arena, hm_error *err)
{
    hm_str rest = hm_str_of(text);
    bool tcp = take_prefix(&rest, "redis://") || take_prefix(&rest, "valkey://");

    *out = (hm_url){ 0 };
    if (!tcp && !take_prefix(&rest, "unix://") && !take_prefix(&rest, "redis+unix://"))
        return hm_fail(err, HM_INVALID, "%s",
                       take_prefix(&rest, "rediss://")
                           ? "the Redis URL asks for TLS, which is not supported yet"
                           : "the Redis URL must start with redis:// or unix://");
    take_credentials(out, &rest, arena);
    return tcp ? read_host(out, rest, arena, err) : read_socket(out, rest, arena, err);
}
