/* The handler that registers the workflows of a worker (docs/reference/workers.md). */
#include "common/config/build_name.h"
#include "engine/client/client.h"
#include "engine/store/builds.h"
#include "engine/store/catalog.h"
#include "engine/store/register.h"
#include "engine/store/worker_topics.h"
#include "supervisor/http/tasks/body.h"
#include "supervisor/http/tasks/tasks.h"

typedef struct registration {
    hm_str build; /* or none */
    bool reconnect;
    hm_strs topics;
    HM_VECTOR(hm_given_settings) settings;
} registration;

static bool read_options(registration *out, hm_value body, hm_error *err)
{
    hm_value build = hm_get(body, "build");

    out->build = hm_as_str(build);
    if (!http_body_flag(&out->reconnect, body, "reconnect", err))
        return false;

    bool is_text = out->build.ptr && strlen(out->build.ptr) == out->build.len;
    return hm_is_nullish(build) || hm_check_build_name(is_text ? out->build.ptr : "", err);
}

static bool read_workflow(registration *out, http_request *request, hm_value workflow,
                          hm_error *err)
{
    hm_str name = hm_as_str(hm_get(workflow, "name"));
    hm_value given = hm_get(workflow, "settings");
    hm_arena *arena = &request->arena;
    hm_given_settings settings;

    if (!name.len)
        return hm_fail(err, HM_INVALID, "each workflow must be an object with a \"name\"");
    HM_EACH_MEMBER (member, workflow)
        if (!hm_str_is(member->key, "name") && !hm_str_is(member->key, "settings"))
            return hm_fail(err, HM_INVALID,
                           "workflow \"%.100s\" has the unknown member \"%.100s\"; it may have "
                           "name, settings",
                           name.ptr, member->key.ptr);
    HM_EACH (earlier, out->settings)
        if (hm_str_eq(earlier->name, name))
            return hm_fail(err, HM_INVALID, "workflow \"%s\" is given twice", name.ptr);

    hm_str topic = hm_build_queue(arena, out->build, name);
    if (!http_check_topic(request, hm_string(topic), err) ||
        !hm_given_settings_read(&settings, hm_build_queue(arena, HM_NO_STR, name),
                                hm_is_nullish(given) ? NULL : hm_json_text(arena, given).ptr, arena,
                                err))
        return false;
    settings.stored = out->reconnect;
    HM_PUSH(arena, out->topics, topic);
    HM_PUSH(arena, out->settings, settings);
    return true;
}

static bool try_register(hm_str *result, hm_client *client, void *argument, hm_error *err)
{
    const registration *given = argument;
    hm_arena *arena = &client->arena;
    hm_value topics = hm_array_new(arena);
    hm_buf text = hm_json_begin(arena);
    hm_ops ops = hm_ops_in(arena);

    if (!hm_register_builds(&client->store, client->app, given->topics, arena, err))
        return false;
    if (!given->topics.count && !hm_register_workflow_app(&client->store, client->app, arena, err))
        return false;
    HM_EACH (settings, given->settings)
        if (!hm_register_worker_topic(&client->store, client->app, settings, arena, err))
            return false;
    HM_EACH (topic, given->topics) {
        hm_ops_open_queue(&ops, &client->store, client->app, *topic);
        hm_array_push(arena, topics, hm_string(*topic));
    }
    hm_json_add_value(&text, "topics", topics);
    *result = hm_json_end(&text);
    return hm_ops_run(&client->store, &ops, arena, err);
}

bool http_register_workflows(http_request *request, hm_error *err)
{
    static const char *const members[] = { "workflows", "build", "reconnect", NULL };
    registration given = { 0 };
    hm_array workflows;
    hm_value body;

    if (!http_body_object(&body, request, members, err) ||
        !http_body_list(&workflows, body, "workflows", true, err) ||
        !read_options(&given, body, err))
        return false;
    HM_EACH (workflow, workflows)
        if (!read_workflow(&given, request, *workflow, err))
            return false;
    return hm_client_call(&request->result, request->client, try_register, &given, err);
}
