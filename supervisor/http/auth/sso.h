/*
 * sso.h - single sign-on: a trusted proxy names the user and their groups in headers.
 *
 * Nothing is stored. The rights come from the groups of each request.
 */
#ifndef HM_SUPERVISOR_HTTP_AUTH_SSO_H
#define HM_SUPERVISOR_HTTP_AUTH_SSO_H

#include "supervisor/http/auth/identity.h"

/* Runs in the supervisor. Checks the groups' rights, and reads the proxy's secret. */
bool http_sso_load(http_setup *setup, hm_config *config, hm_error *err);

/* Whether the request comes from a trusted proxy, and names a user. */
bool http_sso_applies(const http_request *request);

/* Fills in the caller of such a request. It does not check the origin. */
bool http_sso_identify(http_request *request, hm_error *err);

#endif
