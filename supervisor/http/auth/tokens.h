/*
 * tokens.h - secrets, rights, and the records that describe tokens and console sessions.
 *
 * A secret is 256 random bits, so a plain hash of it is enough. A record is a JSON object whose
 * "sha256" is that hash:
 *
 *     a named token    name, created, created_by?, roles, and either read_only, or can, apps?,
 *                      topics? and expires_ms?
 *     an admin token   name, admin, expires_ms; its host renews it
 *     a session        session (the hash of its token), expires_ms
 *
 * A revoked one has revoked_ms. `token revoke` also sets revoked_by, which revokes every older
 * token of that name. Only a token that release 0.1.0 understands has read_only, so that release
 * refuses a file with any other, and never gives a scoped token all rights.
 *
 * http.tokens_file is an array of the tokens that hotmeshctl made or revoked on this host. It is
 * replaced whole, never written in place.
 */
#ifndef HM_SUPERVISOR_HTTP_AUTH_TOKENS_H
#define HM_SUPERVISOR_HTTP_AUTH_TOKENS_H

#include "common/json/value.h"

/* The caller's name for the token in http.token_file. */
#define HTTP_ADMIN "admin"

/* 256 bits, as hexadecimal digits and a NUL. */
enum { HTTP_DIGEST_LENGTH = 64 };
typedef struct http_digest {
    char text[HTTP_DIGEST_LENGTH + 1];
} http_digest;

/* 256 bits from the kernel's random generator. */
http_digest http_random_secret(void);

/* SHA-256. */
http_digest http_digest_of(hm_str text);

/* Compares in constant time. */
bool http_digest_is(const http_digest *digest, hm_str text);

typedef enum http_right {
    HTTP_CAN_READ,
    HTTP_CAN_START,
    HTTP_CAN_SIGNAL,
    HTTP_CAN_WORK,
    HTTP_CAN_OPERATE,
    HTTP_CAN_DEPLOY,
    HTTP_CAN_ESCALATIONS,
    HTTP_RIGHTS
} http_right;

/* A right's bit in a set of rights. */
#define HTTP_RIGHT(name) (1U << HTTP_CAN_##name)
#define HTTP_ALL_RIGHTS ((1U << HTTP_RIGHTS) - 1)

extern const char *const http_right_names[HTTP_RIGHTS];

/* Adds one right to a set, or several with commas between them. Fails on an unknown one. */
bool http_add_rights(unsigned *rights, const char *text, hm_error *err);

/* The array of the names of a set of rights. */
hm_value http_rights_value(hm_arena *arena, unsigned rights);

/* A token's set of rights. */
unsigned http_rights_of(hm_value record);

bool http_is_record(hm_value value);

static inline bool http_is_revoked(hm_value record)
{
    return hm_get(record, "revoked_ms").type == HM_NUMBER;
}

static inline bool http_is_named_token(hm_value record)
{
    return hm_get(record, "name").type == HM_STRING && !hm_is_true(hm_get(record, "admin"));
}

/* INT64_MAX if the record never expires. */
static inline int64_t http_expiry_of(hm_value record)
{
    return hm_as_int(hm_get(record, "expires_ms"), INT64_MAX);
}

/* The record that replaces this one when it is revoked. */
hm_value http_revocation_of(hm_arena *arena, hm_value record, int64_t now_ms);

/* A time as an ISO 8601 string. */
hm_value http_time_value(hm_arena *arena, int64_t ms);

/* A file that does not exist holds no tokens. */
bool http_tokens_read(hm_value *out, const char *path, hm_arena *arena, hm_error *err);

/* Replaces the file atomically and durably, with mode 0600, owned by `user` unless NULL. */
bool http_write_private(const char *path, hm_str text, const char *user, hm_error *err);

#endif
