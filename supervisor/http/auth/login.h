/*
 * login.h - the handlers that log in, log out and describe the caller.
 */
#ifndef HM_SUPERVISOR_HTTP_AUTH_LOGIN_H
#define HM_SUPERVISOR_HTTP_AUTH_LOGIN_H

#include "supervisor/http/core/route.h"

http_handler http_me, http_login, http_logout;

#endif
