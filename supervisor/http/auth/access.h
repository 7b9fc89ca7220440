/*
 * access.h - checks a caller's rights. docs/reference/http.md is its manual.
 */
#ifndef HM_SUPERVISOR_HTTP_AUTH_ACCESS_H
#define HM_SUPERVISOR_HTTP_AUTH_ACCESS_H

#include "supervisor/http/auth/identity.h"
#include "supervisor/http/auth/scope.h"

/* Identifies the caller if the route requires it, and checks the route's right and its app. */
bool http_authorize(http_request *request, hm_error *err);

/* On the request's fiber: calls `handle` in the caller's name, if they are still valid. */
void http_handle_for_caller(http_request *request, void (*handle)(http_request *request));

/* Fails unless the caller has the right. */
bool http_require(const http_caller *caller, http_right right, hm_error *err);

/* Fails unless the caller may read apps and jobs. */
bool http_may_read(const http_caller *caller, hm_error *err);

#endif
