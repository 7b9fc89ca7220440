/*
 * caller.h - who has sent a request, and what they may do. auth/identity.c fills it in.
 */
#ifndef HM_SUPERVISOR_HTTP_CORE_CALLER_H
#define HM_SUPERVISOR_HTTP_CORE_CALLER_H

#include "engine/client/actor.h"

/* With the path after it, the name under which a webhook acts. */
#define HTTP_WEBHOOK_CALLER "webhook:"

typedef struct http_caller {
    hm_str name; /* none for an unauthenticated request */
    bool admin;
    unsigned rights; /* a set of HTTP_RIGHT() bits */
    hm_access_scope scope;

    /* Arrays of the escalation roles that the caller may read, and change. Undefined means all. */
    hm_value roles, change_roles;

    bool sso;           /* a proxy has named the caller, who has no token and no session */
    hm_str token;       /* the hash of the token */
    hm_str session;     /* the hash of the session's cookie, or none for a bearer token */
    int64_t expires_ms; /* of the token or the session, whichever is first */
    uint64_t valid_in;  /* the generation of the token cache in which both were last found */
} http_caller;

/* For messages. */
static inline const char *http_caller_kind(const http_caller *caller)
{
    return caller->sso ? "user" : "token";
}

#endif
