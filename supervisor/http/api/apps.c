/* Handlers that list apps, count their jobs, and check or deploy a manifest. */
#include "common/base/textfile.h"
#include "common/base/utf8.h"
#include "engine/client/admin/deploy.h"
#include "engine/client/client.h"
#include "engine/client/read/counts.h"
#include "engine/store/keys.h"
#include "supervisor/http/api/routes.h"
#include "supervisor/http/auth/access.h"

static bool describe_app(hm_value list, hm_client *client, hm_str app, hm_str hash, hm_error *err)
{
    hm_arena *arena = &client->arena;
    hm_value row = hm_object_new(arena);
    const hm_resp *version;

    if (!hm_redis_call(&version, client->store.redis, arena, err, "HGET %S %S",
                       hm_catalog_key(&client->store, arena, "versions", app), hash))
        return false;

    hm_str label = version->text;
    if (label.ptr)
        hm_str_cut(&label, ' '); /* skips the deployment time */
    hm_set(arena, row, "app", hm_string(app));
    hm_set(arena, row, "version", label.ptr ? hm_string(label) : hm_null());
    hm_set(arena, row, "hash", hash.len ? hm_string(hash) : hm_null());
    hm_array_push(arena, list, row);
    return true;
}

static bool list_apps(hm_str *result, hm_client *client, void *unused, hm_error *err)
{
    hm_arena *arena = &client->arena;
    hm_value list = hm_array_new(arena);
    hm_strs names = { 0 };
    const hm_resp *apps;

    (void)unused;
    if (!hm_redis_call(&apps, client->store.redis, arena, err, "HGETALL %S",
                       hm_apps_key(&client->store, arena)))
        return false;
    for (size_t i = 0; i < apps->count; i += 2)
        HM_PUSH(arena, names, apps->items[i].text);
    hm_strs_sort(names);
    HM_EACH (name, names)
        if (!describe_app(list, client, *name, hm_resp_field(apps, name->ptr)->text, err))
            return false;
    *result = hm_json_text(arena, list);
    return true;
}

bool http_apps(http_request *request, hm_error *err)
{
    return hm_client_call(&request->result, request->client, list_apps, NULL, err);
}

/* Only a token that may list the apps is told the names of several. */
static bool find_only_app(hm_str *result, hm_client *client, void *context, hm_error *err)
{
    const http_caller *caller = context;
    hm_arena *arena = &client->arena;
    hm_buf list = { .arena = arena };
    hm_strs names = { 0 };
    const hm_resp *apps;
    hm_error ignored;

    if (!hm_redis_call(&apps, client->store.redis, arena, err, "HKEYS %S",
                       hm_apps_key(&client->store, arena)))
        return false;
    HM_EACH (app, *apps)
        if (hm_scope_has_app(&caller->scope, app->text))
            HM_PUSH(arena, names, app->text);
    if (!names.count)
        return hm_fail(err, HM_NOT_FOUND, HM_NO_APP_MESSAGE);
    *result = hm_client_string_result(client, "app", names.items[0]);
    hm_strs_sort(names);
    if (http_may_read(caller, &ignored))
        HM_EACH (name, names)
            hm_buf_printf(&list, "%s%.*s", list.len ? ", " : ": ", HM_STR_ARG(*name));
    return names.count == 1 ||
           hm_fail(err, HM_INVALID, "%zu apps are deployed; choose one with --app%.*s", names.count,
                   HM_STR_ARG(hm_buf_str(&list)));
}

/* A token's one app need not be deployed yet. */
bool http_default_app(http_request *request, hm_error *err)
{
    hm_array own = hm_items(request->caller.scope.apps);
    hm_value result = hm_object_new(&request->arena);

    if (own.count != 1)
        return hm_client_call(&request->result, request->client, find_only_app, &request->caller,
                              err);
    hm_set(&request->arena, result, "app", own.items[0]);
    return http_result(request, result);
}

/* Counts */

static bool count_jobs(hm_str *result, hm_client *client, void *unused, hm_error *err)
{
    hm_value counts;

    (void)unused;
    if (!hm_count_jobs(&counts, client, err))
        return false;
    *result = hm_json_text(&client->arena, counts);
    return true;
}

bool http_counts(http_request *request, hm_error *err)
{
    return hm_client_call_app(&request->result, request->client, count_jobs, NULL, err);
}

/* Manifests */

/* The body as hm_text_read would give a file: with no byte order mark, and "\n" line ends. */
static bool read_text(hm_str *out, http_request *request, hm_error *err)
{
    hm_str body = hm_buf_str(&request->body);

    if (hm_utf8_valid_length(body) < body.len)
        return hm_fail(err, HM_INVALID, "the manifest is not text in UTF-8");
    return hm_text_from_bytes(out, body, "the manifest", &request->arena, err);
}

static bool compile(hm_model **out, http_request *request, hm_report *report, hm_error *err)
{
    hm_str text;

    if (!read_text(&text, request, err))
        return false;
    if (hm_model_read(out, "manifest", text, &request->server->config->settings.limits, report,
                      err))
        return true;
    request->problems = hm_report_value(report);
    return false;
}

bool http_check(http_request *request, hm_error *err)
{
    hm_report report = { .arena = &request->arena };
    hm_model *model;

    if (!compile(&model, request, &report, err))
        return false;
    http_result(request, hm_report_summary(&report, model));
    hm_model_free(model);
    return true;
}

bool http_deploy(http_request *request, hm_error *err)
{
    hm_report report = { .arena = &request->arena };
    hm_model *model;

    if (!compile(&model, request, &report, err))
        return false;

    bool ok = (hm_str_is(model->app, request->app) ||
               hm_fail(err, HM_INVALID, "the manifest is of the app \"%.*s\", not \"%s\"",
                       HM_STR_ARG(model->app), request->app)) &&
              hm_deploy_model(&request->result, request->client, model, &report,
                              http_number(request, PARAM_ACTIVATE, 0), err);
    hm_model_free(model);
    return ok;
}
