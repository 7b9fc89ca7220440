/* Deploys, activates and lists an app's versions. */
#include "engine/client/admin/deploy.h"

#include "engine/client/client.h"
#include "engine/client/read/builds.h"
#include "engine/store/keys.h"

#include <stdlib.h>

typedef struct request {
    const hm_model *model;
    hm_report *report;
    bool activate, replaced, checked;
    const char *version;
    hm_outgoing_event outgoing;
} request;

static bool ask_activator(const hm_outgoing_event *outgoing, hm_client *client, hm_str app,
                          hm_str version, hm_str hash, hm_error *err)
{
    /*
     * The request expires this much before the client's timeout. That leaves time for the roll
     * calls, so an activation never takes effect after the client has given up.
     */
    enum { ROLL_CALLS_MS = 8000 };
    int64_t until_ms = outgoing->deadline_ms + client->offset_us / 1000;
    hm_buf text = hm_json_begin(&client->arena);

    hm_json_add_str(&text, "hash", hash);
    hm_json_add_str(&text, "version", version);
    hm_json_add_int(&text, "until", until_ms - HM_MIN(ROLL_CALLS_MS, client->patience_ms / 2));
    return hm_outgoing_event_call(outgoing, client, HM_ACTIVATION_LOG,
                                  hm_event_label(&client->arena, HM_EVENT_ACTIVATE, app), &text,
                                  "a quorum activator; is a supervisor running?", err);
}

static hm_value describe(hm_arena *arena, hm_str app, hm_str version, bool active)
{
    hm_value result = hm_object_new(arena);

    hm_set(arena, result, "app", hm_string(app));
    hm_set(arena, result, "version", hm_string(version));
    hm_set(arena, result, "active", hm_boolean(active));
    return result;
}

static void warn(hm_report *report, const hm_model *model, hm_str message)
{
    HM_PUSH(report->arena, report->problems,
            (hm_problem){ .warning = true,
                          .file = hm_arena_copy(report->arena, model->app),
                          .message = message });
}

static void warn_of_replacement(hm_report *report, const hm_model *model)
{
    warn(report, model,
         hm_format(report->arena,
                   "version \"%S\" was deployed before with other content; the label now "
                   "names this one, and running jobs keep what they started on",
                   model->version));
}

void hm_warn_of_settings(hm_report *report, const hm_model *model, const hm_settings *settings)
{
    bool has_postgres = settings->history; /* clients are not told `escalations` */

    HM_EACH (graph, model->graphs) {
        HM_EACH (activity, (*graph)->activities) {
            if ((*activity)->escalation && !has_postgres)
                warn(report, model,
                     hm_format(report->arena,
                               "activity \"%S\" has an escalation, which needs Postgres; while "
                               "postgres.enabled is false, it fails in every job that reaches it",
                               (*activity)->id));
        }
    }
}

static bool try_deploy(hm_str *result, hm_client *client, void *argument, hm_error *err)
{
    request *deploy = argument;
    const hm_model *model = deploy->model;
    hm_arena *arena = &client->arena;
    hm_deployment deployment;

    if (!hm_store_version(&deployment, &client->store, model, arena, err))
        return false;
    if (deployment.replaced && !deploy->replaced)
        warn_of_replacement(deploy->report, model);
    deploy->replaced |= deployment.replaced;
    if (!deploy->checked)
        hm_warn_of_settings(deploy->report, model, &client->store.settings);
    deploy->checked = true;
    if (deploy->activate &&
        !ask_activator(&deploy->outgoing, client, model->app, model->version, deployment.hash, err))
        return false;

    hm_value answer =
        describe(arena, model->app, model->version, deploy->activate || deployment.active);
    hm_set(arena, answer, "warnings", hm_get(hm_report_summary(deploy->report, model), "warnings"));
    *result = hm_json_text(arena, answer);
    return true;
}

bool hm_deploy_model(const char **out, hm_client *client, const hm_model *model, hm_report *report,
                     bool activate, hm_error *err)
{
    request deploy = { model, report, activate, .outgoing = hm_outgoing_event_new(client) };

    return hm_client_call(out, client, try_deploy, &deploy, err) &&
           hm_client_log_action(client, model->app, "deployed%s version \"%S\"",
                                activate ? " and activated" : "", model->version);
}

bool hm_deploy(const char **out, hm_client *client, const char *path, bool activate, hm_error *err)
{
    hm_arena arena = { 0 };
    hm_report report = { .arena = &arena };
    hm_model *model;
    bool ok = hm_model_load(&model, path, &client->store.settings.limits, &report, err);

    if (ok) {
        ok = hm_deploy_model(out, client, model, &report, activate, err);
        hm_model_free(model);
    }
    hm_arena_free(&arena);
    return ok;
}

bool hm_find_version(hm_version_name *out, hm_client *client, hm_str name, hm_error *err)
{
    hm_store *store = &client->store;
    hm_arena *arena = &client->arena;
    const hm_resp *stored, *labelled;

    hm_redis_queue(store->redis, "HGET %S %S",
                   hm_catalog_key(store, arena, "versions", client->app), name);
    hm_redis_queue(store->redis, "HGET %S %S", hm_catalog_key(store, arena, "labels", client->app),
                   name);
    if (!hm_redis_receive(&stored, store->redis, arena, err) ||
        !hm_redis_receive(&labelled, store->redis, arena, err))
        return false;
    *out = (hm_version_name){ .hash = labelled->text, .label = name };
    if (stored->text.ptr) {
        *out = (hm_version_name){ .hash = name, .label = stored->text };
        hm_str_cut(&out->label, ' '); /* skips the deployment time */
    }
    return out->hash.ptr || hm_fail(err, HM_NOT_FOUND, "Version %.*s does not exist for app %s",
                                    HM_STR_ARG(name), client->app.ptr);
}

static bool try_activate(hm_str *result, hm_client *client, void *argument, hm_error *err)
{
    const request *activate = argument;
    hm_arena *arena = &client->arena;
    hm_version_name found;

    if (!hm_find_version(&found, client, hm_str_of(activate->version), err) ||
        !ask_activator(&activate->outgoing, client, client->app, found.label, found.hash, err))
        return false;
    *result = hm_json_text(arena, describe(arena, client->app, found.label, true));
    return true;
}

bool hm_activate(const char **out, hm_client *client, const char *version, hm_error *err)
{
    request activate = { .version = version, .outgoing = hm_outgoing_event_new(client) };

    return hm_client_call_app(out, client, try_activate, &activate, err) &&
           hm_client_log_action(client, client->app, "activated version \"%s\"", version);
}

typedef struct version {
    hm_str hash, label;
    int64_t deployed_us, running;
} version;

static int newest_first(const void *left, const void *right)
{
    int64_t a = ((const version *)left)->deployed_us, b = ((const version *)right)->deployed_us;

    return (a < b) - (a > b);
}

static bool count_running(version *versions, size_t count, hm_client *client, hm_error *err)
{
    hm_store *store = &client->store;
    hm_key_scope scope = { store, &client->arena, 0, client->app };

    for (; scope.partition < store->partitions; scope.partition++)
        hm_redis_queue(store->redis, "HGETALL %S", hm_running_counts_key(&scope));
    for (int partition = 0; partition < store->partitions; partition++) {
        const hm_resp *counts;

        if (!hm_redis_receive(&counts, store->redis, &client->arena, err))
            return false;
        for (size_t i = 0; i < count; i++)
            versions[i].running += hm_resp_int(hm_resp_field(counts, versions[i].hash.ptr), 0);
    }
    return true;
}

static bool try_versions(hm_str *result, hm_client *client, void *unused, hm_error *err)
{
    hm_store *store = &client->store;
    hm_arena *arena = &client->arena;
    const hm_resp *stored, *active;

    (void)unused;
    if (!hm_redis_call(&stored, store->redis, arena, err, "HGETALL %S",
                       hm_catalog_key(store, arena, "versions", client->app)) ||
        !hm_redis_call(&active, store->redis, arena, err, "HGET %S %S", hm_apps_key(store, arena),
                       client->app))
        return false;
    if (!active->text.ptr)
        return hm_client_no_such_app(client, err);

    size_t count = stored->count / 2;
    version *versions = HM_NEW_ARRAY(arena, version, count);
    for (size_t i = 0; i < count; i++) {
        versions[i] = (version){ stored->items[2 * i].text, stored->items[2 * i + 1].text, 0, 0 };
        hm_str_to_int(&versions[i].deployed_us, hm_str_cut(&versions[i].label, ' '));
    }
    if (!count_running(versions, count, client, err))
        return false;
    qsort(versions, count, sizeof *versions, newest_first);

    hm_value list = hm_array_new(arena);
    for (size_t i = 0; i < count; i++) {
        hm_value row = hm_object_new(arena);

        hm_set(arena, row, "version", hm_string(versions[i].label));
        hm_set(arena, row, "hash", hm_string(versions[i].hash));
        hm_set(arena, row, "active", hm_boolean(hm_str_eq(versions[i].hash, active->text)));
        hm_set(arena, row, "running", hm_number((double)versions[i].running));
        hm_set(arena, row, "deployed", hm_client_time(client, versions[i].deployed_us / 1000));
        hm_array_push(arena, list, row);
    }
    if (!hm_add_build_rows(list, client, err))
        return false;
    *result = hm_json_text(arena, list);
    return true;
}

bool hm_versions(const char **out, hm_client *client, hm_error *err)
{
    return hm_client_call_app(out, client, try_versions, NULL, err);
}
