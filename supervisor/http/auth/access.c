#include "supervisor/http/auth/access.h"

#include "supervisor/http/auth/sso.h"

static bool has(const http_caller *caller, http_right right)
{
    return caller->rights >> right & 1;
}

bool http_require(const http_caller *caller, http_right right, hm_error *err)
{
    return has(caller, right) ||
           hm_fail(err, HTTP_FORBIDDEN, "the %s \"%s\" %s the right \"%s\"",
                   http_caller_kind(caller), caller->name.ptr,
                   caller->rights == HTTP_RIGHT(READ) ? "is read-only, and lacks" : "lacks",
                   http_right_names[right]);
}

/* With roles, `read` covers only their escalations: a job would show those of other roles. */
bool http_may_read(const http_caller *caller, hm_error *err)
{
    return http_require(caller, HTTP_CAN_READ, err) &&
           (caller->roles.type == HM_UNDEFINED ||
            hm_fail(err, HTTP_FORBIDDEN, "the %s \"%s\" is confined to escalations",
                    http_caller_kind(caller), caller->name.ptr));
}

static bool check_right(const http_request *request, http_access access, hm_error *err)
{
    const http_caller *caller = &request->caller;

    switch (access) {
    case HTTP_READ:
    case HTTP_LOCAL:
        return http_may_read(caller, err);
    case HTTP_START:
        return http_require(caller, HTTP_CAN_START, err);
    case HTTP_WAIT:
        return has(caller, HTTP_CAN_START) || http_may_read(caller, err);
    case HTTP_SIGNAL:
        return http_require(caller, HTTP_CAN_SIGNAL, err);
    case HTTP_WORK:
        return http_require(caller, HTTP_CAN_WORK, err);
    case HTTP_OPERATE:
        return http_require(caller, HTTP_CAN_OPERATE, err);
    case HTTP_DEPLOY:
        return http_require(caller, HTTP_CAN_DEPLOY, err);
    case HTTP_ESCALATIONS:
        return (has(caller, HTTP_CAN_ESCALATIONS) && strcmp(request->route->method, "GET") != 0) ||
               http_require(caller, HTTP_CAN_READ, err);
    case HTTP_ANY_TOKEN:
    case HTTP_TOKEN_OPTIONAL:
    case HTTP_OPEN:
        return true;
    case HTTP_NO_RULE:
        break;
    }
    return hm_fail(err, HTTP_FORBIDDEN, "the route %s has no access rule", request->route->path);
}

/* A browser's tabs share one cookie, so each page names the user whom it shows. */
static bool check_expected_user(http_request *request, hm_error *err)
{
    const char *header = http_header(request, HTTP_EXPECTED_USER), *name = NULL;

    if (!header)
        return true;
    if (!http_decode(&name, request, hm_str_of(header), err))
        return hm_wrap(err, "the header " HTTP_EXPECTED_USER);
    return hm_str_is(request->caller.name, name) ||
           hm_fail(err, MHD_HTTP_PRECONDITION_FAILED, "you are now logged in as \"%s\", not \"%s\"",
                   request->caller.name.ptr, name);
}

bool http_authorize(http_request *request, hm_error *err)
{
    http_access access = http_access_of(request->route, request->server);

    if (access == HTTP_OPEN)
        return true;

    /* A proxy's user is told why they are refused, because the login page cannot help them. */
    if (!http_identify(request, err))
        return access == HTTP_TOKEN_OPTIONAL && !http_sso_applies(request);
    return check_expected_user(request, err) && check_right(request, access, err) &&
           http_check_app(request, err);
}

static bool check_still_valid(http_request *request, hm_error *err)
{
    return !request->caller.token.ptr || http_still_valid(request) ||
           hm_fail(err, HTTP_UNAUTHORIZED, "the token or its session ended during the request");
}

void http_handle_for_caller(http_request *request, void (*handle)(http_request *request))
{
    hm_error err;

    /* The token is checked again, because the body may have arrived long after the headers. */
    http_fiber_set_caller(&request->caller);
    if (!check_still_valid(request, &err)) {
        http_answer_error(request, &err);
        return;
    }
    handle(request);
    if (request->long_poll && !request->stream && !check_still_valid(request, &err))
        http_answer_error(request, &err);
}
