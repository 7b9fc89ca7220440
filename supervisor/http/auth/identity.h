/*
 * identity.h - authenticates a request's caller.
 */
#ifndef HM_SUPERVISOR_HTTP_AUTH_IDENTITY_H
#define HM_SUPERVISOR_HTTP_AUTH_IDENTITY_H

#include "supervisor/http/auth/cache.h"
#include "supervisor/http/core/route.h"

#define HTTP_EXPECTED_USER "X-HotMesh-User" /* the user whom a page of the console shows */

/* The supervisor reads these (http/prepare.c), because the role's user may lack permission. */
typedef struct http_setup {
    struct hm_endpoint address;
    http_digest admin;       /* the hash of the admin token */
    hm_str certificate, key; /* PEM; none without TLS */

    HM_VECTOR(hm_strs) webhook_keys; /* for each entry of http.webhooks */
    hm_strs proxy_secrets;           /* from http.sso.secret_file */
} http_setup;

/* Fills in the request's caller, from its bearer token, a proxy's headers or its cookie. */
bool http_identify(http_request *request, hm_error *err);

/* The same for a token from the login form. It waits for Redis if the token is unknown. */
bool http_identify_at_login(http_request *request, hm_str secret, hm_error *err);

/*
 * Call this after the headers are checked. If the secret is unknown, another host may just have
 * made it. The first call then discards the response, suspends the connection until Redis has been
 * asked, sets `check_again` and returns true.
 */
bool http_look_up_caller(http_request *request);

/* For a request that stays open: false once its token or session is revoked or has expired. */
bool http_still_valid(http_request *request);

/* Ends the long polls of callers that are no longer valid. Call it regularly. */
void http_end_invalid_polls(http_server *server);

#endif
