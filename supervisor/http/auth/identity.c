#include "supervisor/http/auth/identity.h"

#include "common/base/clock.h"
#include "engine/queue/reply_token.h"
#include "supervisor/http/auth/sessions.h"
#include "supervisor/http/auth/sso.h"

#include <strings.h>

#define BEARER "Bearer "
#define SESSION_ENDED "the session has ended; log in again"

static bool is_own_admin(const http_server *server, hm_str hash)
{
    return http_digest_is(&server->setup->admin, hash);
}

/* `hash` is not this host's admin token, which needs no record. */
static bool find_token(hm_value *out, http_request *request, hm_str hash, hm_error *err)
{
    const http_token_cache *cache = request->server->token_cache;
    hm_value record = http_cache_find(cache, hash.ptr);

    request->unknown_secret = record.type == HM_UNDEFINED;
    if (hm_get(record, "name").type != HM_STRING || http_is_revoked(record) ||
        !http_cache_is_sound(cache))
        return hm_fail(err, HTTP_UNAUTHORIZED, "the token is wrong, or has been revoked");
    if (http_expiry_of(record) <= hm_wall_ms())
        return hm_fail(err, HTTP_UNAUTHORIZED, "the token has expired");
    *out = record;
    return true;
}

/* Copies the list, because the cache may be rebuilt while the request waits. */
static hm_value copy_list(hm_arena *arena, hm_value record, const char *key)
{
    hm_value list = hm_get(record, key);

    return list.type == HM_ARRAY ? hm_json_read(hm_json_text(arena, list), arena) : hm_undefined();
}

/* `hash` lives in the request's arena. */
static bool identify_by_token(http_request *request, hm_str hash, hm_error *err)
{
    hm_arena *arena = &request->arena;
    hm_value record;

    if (is_own_admin(request->server, hash)) {
        request->caller =
            (http_caller){ HM_STR(HTTP_ADMIN), .admin = true, .rights = HTTP_ALL_RIGHTS,
                           .token = hash, .expires_ms = INT64_MAX };
        return true;
    }
    if (!find_token(&record, request, hash, err))
        return false;
    request->caller = (http_caller){
        .name = hm_arena_copy(arena, hm_as_str(hm_get(record, "name"))),
        .admin = hm_is_true(hm_get(record, "admin")),
        .rights = http_rights_of(record),
        .roles = copy_list(arena, record, "roles"),
        .scope = { copy_list(arena, record, "apps"), copy_list(arena, record, "topics") },
        .token = hash,
        .expires_ms = http_expiry_of(record),
    };
    request->caller.change_roles = request->caller.roles;
    return true;
}

static bool identify_by_secret(http_request *request, hm_str secret, hm_error *err)
{
    http_digest hash = http_digest_of(secret);

    return identify_by_token(request, hm_arena_copy(&request->arena, hm_str_of(hash.text)), err);
}

/* The token stands in for the route's `metadata`, so its holder cannot name another task. */
static bool identify_by_reply_token(http_request *request, hm_str token, hm_error *err)
{
    hm_str secret = hm_str_of(request->server->task_secret);
    hm_arena *arena = &request->arena;

    if (!request->route || !request->app || strcmp(request->route->name, "reply") != 0)
        return hm_fail(err, HTTP_UNAUTHORIZED, "a reply token is only for POST /v1/apps/APP/reply");

    hm_str metadata = hm_reply_token_read(arena, secret, hm_str_of(request->app), token);
    request->unknown_secret = !metadata.ptr;
    if (!secret.len)
        return hm_fail(err, HM_UNAVAILABLE, "the token cannot be checked until Redis is reached");
    if (!metadata.ptr)
        return hm_fail(err, HTTP_UNAUTHORIZED, "the reply token is wrong, or is another app's");
    if (MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, "metadata"))
        return hm_fail(err, HTTP_FORBIDDEN, "a reply token names its task; leave out \"metadata\"");
    request->caller = (http_caller){ hm_format(arena, "task:%s", http_digest_of(token).text),
                                     .rights = HTTP_RIGHT(WORK), .expires_ms = INT64_MAX };
    return http_set_param(request, "metadata", metadata.ptr, err);
}

/* For credentials that a browser sends by itself: a cookie of ours, or one of the proxy's. */
static bool check_origin(const http_request *request, hm_error *err)
{
    return http_check_origin(request, request->route && strcmp(request->route->method, "GET") != 0,
                             err);
}

static bool identify_by_session(http_request *request, hm_str hash, hm_error *err)
{
    hm_value session = http_session_find(request->server, hash.ptr);
    hm_str token = hm_arena_copy(&request->arena, hm_as_str(hm_get(session, "session")));

    if (!token.ptr) {
        request->unknown_secret = true;
        return hm_fail(err, HTTP_UNAUTHORIZED, SESSION_ENDED);
    }
    if (!check_origin(request, err) || !identify_by_token(request, token, err))
        return false;
    request->caller.session = hash;
    request->caller.expires_ms = HM_MIN(request->caller.expires_ms, http_expiry_of(session));
    return true;
}

bool http_identify(http_request *request, hm_error *err)
{
    const char *header = http_header(request, MHD_HTTP_HEADER_AUTHORIZATION);

    /* The files are checked at each request, so a revoked token is refused immediately. */
    http_cache_refresh(request->server->token_cache);
    if (header && strncasecmp(header, BEARER, strlen(BEARER)) == 0) {
        const char *text = header + strlen(BEARER);
        hm_str secret = hm_str_of(text + strspn(text, " "));

        return hm_str_starts(secret, HM_STR(HM_REPLY_TOKEN_PREFIX))
                   ? identify_by_reply_token(request, secret, err)
                   : identify_by_secret(request, secret, err);
    }
    if (http_sso_applies(request))
        return check_origin(request, err) && http_sso_identify(request, err);

    hm_str session = http_session_of(request);
    if (session.ptr)
        return identify_by_session(request, session, err);
    if (http_header(request, HTTP_EXPECTED_USER)) /* the browser has dropped the cookie */
        return hm_fail(err, HTTP_UNAUTHORIZED, SESSION_ENDED);
    return hm_fail(err, HTTP_UNAUTHORIZED,
                   "send \"Authorization: Bearer TOKEN\", or log in to the console");
}

bool http_identify_at_login(http_request *request, hm_str secret, hm_error *err)
{
    http_cache_refresh(request->server->token_cache);
    if (identify_by_secret(request, secret, err))
        return true;
    if (!request->unknown_secret)
        return false;
    http_cache_await_exchange(request->server->token_cache);
    return identify_by_secret(request, secret, err);
}

static void await_exchange(void *context)
{
    http_request *request = context;

    http_cache_await_exchange(request->server->token_cache);
    http_resume(request);
}

bool http_look_up_caller(http_request *request)
{
    hm_error ignored;

    request->check_again = !request->check_again && request->unknown_secret &&
                           http_fiber_start(&request->fiber, await_exchange, request, &ignored);
    if (!request->check_again)
        return false;
    if (request->response)
        MHD_destroy_response(request->response);
    request->response = NULL;
    request->headers.count = 0;
    memset(request->params, 0, sizeof request->params);
    MHD_suspend_connection(request->connection);
    return true;
}

bool http_still_valid(http_request *request)
{
    http_server *server = request->server;
    http_caller *caller = &request->caller;
    hm_value record;
    hm_error ignored;

    http_cache_refresh_lazily(server->token_cache);
    if (caller->expires_ms <= hm_wall_ms())
        return false;
    if (caller->sso || caller->valid_in == http_cache_generation(server->token_cache))
        return true;
    if ((!is_own_admin(server, caller->token) &&
         !find_token(&record, request, caller->token, &ignored)) ||
        (caller->session.ptr && http_session_find(server, caller->session.ptr).type != HM_OBJECT))
        return false;
    caller->valid_in = http_cache_generation(server->token_cache);
    return true;
}

void http_end_invalid_polls(http_server *server)
{
    http_cache_refresh(server->token_cache);
    for (http_connection *connection = TAILQ_FIRST(&server->connections); connection;
         connection = TAILQ_NEXT(connection, link)) {
        http_request *request = connection->request;

        if (request && request->long_poll && request->fiber && !http_still_valid(request)) {
            request->evicted = true;
            http_fiber_wake(request->fiber);
        }
    }
}
