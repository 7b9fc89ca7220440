#include "supervisor/http/auth/tokens.h"

#include "common/base/calendar.h"
#include "common/base/limits.h"
#include "common/base/suggest.h"
#include "common/base/textfile.h"
#include "common/json/json.h"

#include <errno.h>
#include <fcntl.h>
#include <gnutls/crypto.h>
#include <libgen.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { DIGEST_BYTES = HTTP_DIGEST_LENGTH / 2 };

static http_digest to_hex(const unsigned char *bytes)
{
    static const char digits[] = "0123456789abcdef";
    http_digest digest = { "" };

    for (size_t i = 0; i < DIGEST_BYTES; i++) {
        digest.text[2 * i] = digits[bytes[i] >> 4];
        digest.text[2 * i + 1] = digits[bytes[i] & 15];
    }
    return digest;
}

http_digest http_random_secret(void)
{
    unsigned char bytes[DIGEST_BYTES];

    if (getentropy(bytes, sizeof bytes) != 0)
        abort();
    return to_hex(bytes);
}

http_digest http_digest_of(hm_str text)
{
    unsigned char bytes[DIGEST_BYTES];

    if (gnutls_hash_fast(GNUTLS_DIG_SHA256, text.ptr, text.len, bytes) != 0)
        abort();
    return to_hex(bytes);
}

bool http_digest_is(const http_digest *digest, hm_str text)
{
    return text.len == HTTP_DIGEST_LENGTH && gnutls_memcmp(digest->text, text.ptr, text.len) == 0;
}

const char *const http_right_names[HTTP_RIGHTS] = {
    [HTTP_CAN_READ] = "read",
    [HTTP_CAN_START] = "start",
    [HTTP_CAN_SIGNAL] = "signal",
    [HTTP_CAN_WORK] = "work",
    [HTTP_CAN_OPERATE] = "operate",
    [HTTP_CAN_DEPLOY] = "deploy",
    [HTTP_CAN_ESCALATIONS] = "escalations",
};

/* The bit of the right with this name, or 0. */
static unsigned right_named(hm_str name)
{
    for (unsigned right = 0; right < HTTP_RIGHTS; right++)
        if (hm_str_is(name, http_right_names[right]))
            return 1U << right;
    return 0;
}

bool http_add_rights(unsigned *rights, const char *text, hm_error *err)
{
    for (hm_str rest = hm_str_of(text); rest.ptr;) {
        hm_str name = hm_str_cut(&rest, ',');
        hm_suggestion best = { .wanted = name };

        *rights |= right_named(name);
        if (right_named(name))
            continue;
        for (size_t i = 0; i < HTTP_RIGHTS; i++)
            hm_suggest(&best, hm_str_of(http_right_names[i]));
        return hm_fail(err, HM_INVALID,
                       "the right \"%.*s\" is not read, start, signal, work, operate, deploy or "
                       "escalations%s",
                       HM_STR_ARG(name), hm_did_you_mean(&best));
    }
    return true;
}

hm_value http_rights_value(hm_arena *arena, unsigned rights)
{
    hm_value names = hm_array_new(arena);

    for (unsigned right = 0; right < HTTP_RIGHTS; right++)
        if (rights >> right & 1)
            hm_array_push(arena, names, hm_text(http_right_names[right]));
    return names;
}

unsigned http_rights_of(hm_value record)
{
    hm_value read_only = hm_get(record, "read_only");
    unsigned rights = 0;

    if (hm_is_true(read_only))
        return HTTP_RIGHT(READ);
    if (hm_is_false(read_only) && hm_get(record, "roles").type == HM_ARRAY)
        return HTTP_RIGHT(READ) | HTTP_RIGHT(ESCALATIONS);
    if (hm_is_false(read_only) || hm_is_true(hm_get(record, "admin")))
        return HTTP_ALL_RIGHTS;
    HM_EACH_ITEM (name, hm_get(record, "can"))
        rights |= right_named(hm_as_str(*name));
    return rights;
}

static bool is_optional_list(hm_value value)
{
    HM_EACH_ITEM (item, value)
        if (item->type != HM_STRING)
            return false;
    return hm_is_nullish(value) || value.type == HM_ARRAY;
}

bool http_is_record(hm_value value)
{
    hm_value roles = hm_get(value, "roles"), expiry = hm_get(value, "expires_ms");

    if (hm_as_str(hm_get(value, "sha256")).len != HTTP_DIGEST_LENGTH ||
        (expiry.type != HM_UNDEFINED && expiry.type != HM_NUMBER))
        return false;
    if (hm_get(value, "session").type == HM_STRING)
        return expiry.type == HM_NUMBER;
    if (!hm_as_str(hm_get(value, "name")).len)
        return false;
    if (http_is_revoked(value) || hm_is_true(hm_get(value, "admin")))
        return true;
    return (hm_get(value, "read_only").type == HM_BOOLEAN) !=
               (hm_get(value, "can").type == HM_ARRAY) &&
           (roles.type == HM_NULL || roles.type == HM_ARRAY) &&
           is_optional_list(hm_get(value, "apps")) && is_optional_list(hm_get(value, "topics"));
}

hm_value http_revocation_of(hm_arena *arena, hm_value record, int64_t now_ms)
{
    static const char *const kept[] = { "name", "admin", "session", "expires_ms", "sha256" };
    hm_value revocation = hm_object_new(arena);

    for (size_t i = 0; i < HM_COUNT(kept); i++)
        hm_set(arena, revocation, kept[i], hm_get(record, kept[i]));
    hm_set(arena, revocation, "revoked_ms", hm_number((double)now_ms));
    return revocation;
}

hm_value http_time_value(hm_arena *arena, int64_t ms)
{
    hm_buf text = { .arena = arena };

    hm_time_print_iso(&text, ms);
    return hm_string(hm_buf_str(&text));
}

bool http_tokens_read(hm_value *out, const char *path, hm_arena *arena, hm_error *err)
{
    hm_str text = HM_STR("[]");
    hm_value list;

    if ((access(path, F_OK) == 0 || errno != ENOENT) &&
        !hm_text_read(&text, path, 64 * HM_MIB, "the limit on a file of tokens", arena, err))
        return false;
    if (!hm_json_parse(&list, text, arena, err))
        return hm_wrap(err, "%s is damaged", path);

    bool ok = list.type == HM_ARRAY;
    HM_EACH_ITEM (row, list)
        ok = ok && http_is_record(*row);
    if (!ok)
        return hm_fail(err, HM_INVALID, "%s is damaged: it is not a list of tokens", path);
    *out = list;
    return true;
}

static bool write_and_sync(int fd, hm_str text, const char *user)
{
    const struct passwd *owner = user && geteuid() == 0 ? getpwnam(user) : NULL;

    return (!owner || fchown(fd, owner->pw_uid, owner->pw_gid) == 0) &&
           dprintf(fd, "%.*s", HM_STR_ARG(text)) == (int)text.len && fsync(fd) == 0;
}

bool http_write_private(const char *path, hm_str text, const char *user, hm_error *err)
{
    hm_buf temporary = { 0 };

    hm_buf_printf(&temporary, "%s.XXXXXX", path);

    int fd = mkostemp(temporary.ptr, O_CLOEXEC);
    bool ok = (fd >= 0 && write_and_sync(fd, text, user) && rename(temporary.ptr, path) == 0) ||
              hm_fail(err, HM_FAILED, "cannot write %s: %s", path, strerror(errno));

    if (fd >= 0) {
        if (!ok)
            unlink(temporary.ptr);
        close(fd);
    }

    /* Sync the folder too, or a revoked token could come back after a power cut. */
    int folder = open(dirname(temporary.ptr), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0) {
        fsync(folder);
        close(folder);
    }
    hm_buf_free(&temporary);
    return ok;
}
