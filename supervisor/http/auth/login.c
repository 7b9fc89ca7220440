#include "supervisor/http/auth/login.h"

#include "supervisor/http/auth/identity.h"
#include "supervisor/http/auth/sessions.h"

static hm_value or_null(hm_value list)
{
    return list.type == HM_ARRAY ? list : hm_null();
}

static hm_value describe_sso(http_request *request)
{
    const char *logout_url = request->server->config->http.sso.logout_url;
    hm_arena *arena = &request->arena;
    hm_value sso = hm_object_new(arena);

    hm_set(arena, sso, "change_roles", or_null(request->caller.change_roles));
    hm_set(arena, sso, "logout_url", logout_url ? hm_text(logout_url) : hm_null());
    return sso;
}

bool http_me(http_request *request, hm_error *err)
{
    const http_caller *caller = &request->caller;
    hm_arena *arena = &request->arena;
    hm_value me = hm_object_new(arena);

    (void)err;
    hm_set(arena, me, "name", hm_string(caller->name));
    hm_set(arena, me, "admin", hm_boolean(caller->admin));
    hm_set(arena, me, "read_only", hm_boolean(caller->rights == HTTP_RIGHT(READ)));
    hm_set(arena, me, "can", http_rights_value(arena, caller->rights));
    hm_set(arena, me, "apps", or_null(caller->scope.apps));
    hm_set(arena, me, "topics", or_null(caller->scope.topics));
    hm_set(arena, me, "roles", or_null(caller->roles));
    hm_set(arena, me, "escalations", hm_boolean(request->server->config->postgres.enabled));
    hm_set(arena, me, "release", hm_text(hm_version()));
    if (caller->sso)
        hm_set(arena, me, "sso", describe_sso(request));
    return http_result(request, me);
}

bool http_login(http_request *request, hm_error *err)
{
    hm_value body = hm_json_read(hm_buf_str(&request->body), &request->arena);
    hm_str secret = hm_as_str(hm_get(body, "token"));

    if (!http_check_origin(request, false, err))
        return false;
    if (!secret.ptr)
        return hm_fail(err, HM_INVALID, "the body must be {\"token\": TOKEN}");
    if (!http_identify_at_login(request, secret, err) || !http_me(request, err))
        return false;
    http_answer(request, MHD_HTTP_OK, HTTP_JSON, hm_str_of(request->result));
    http_session_open(request);
    return true;
}

bool http_logout(http_request *request, hm_error *err)
{
    (void)err;
    http_answer(request, MHD_HTTP_OK, HTTP_JSON, HM_STR("{}"));
    http_session_close(request);
    return true;
}
