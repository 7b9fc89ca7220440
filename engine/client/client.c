/* Opens a client, and retries each call when the connection to Redis is lost. */
#include "engine/client/client.h"

#include "common/base/clock.h"
#include "common/base/suggest.h"
#include "common/base/wait.h"
#include "common/config/config.h"
#include "common/consumer/consumer.h"
#include "engine/store/keys.h"

#include <poll.h>
#include <stdlib.h>

enum { DEFAULT_TIMEOUT_MS = 30000, PAUSE_MS = 25, RESYNC_MS = 10000 };

static bool check_name(const char *name, const char *what, hm_error *err)
{
    static const char alphabet[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-";

    return !name || (*name && !name[strspn(name, alphabet)]) ||
           hm_fail(err, HM_INVALID, "the %s \"%s\" may have only letters, digits and \"-\"", what,
                   name);
}

static bool open_store(hm_client *client, const hm_client_options *options, hm_error *err)
{
    const char *url = options->redis_url, *space = options->space;
    hm_config config = { 0 };
    bool ok = false;

    if (options->config) {
        if (!hm_config_load(&config, options->config, err))
            goto done;
        url = url ? url : config.redis.url;
        space = space ? space : config.space;
    }
    if (!url) {
        hm_fail(err, HM_INVALID, "a client needs a configuration file or a Redis URL");
        goto done;
    }
    ok = check_name(space, "namespace", err) && hm_store_open(&client->store, url, space, 0, err) &&
         hm_redis_new(&client->listener, url, err);
done:
    hm_config_free(&config);
    return ok;
}

bool hm_client_open(hm_client **out, const hm_client_options *given, hm_error *err)
{
    hm_client *client = hm_calloc(1, sizeof *client);
    hm_client_options options;

    hm_options_read(&options, sizeof options, given);
    hm_random_init(&client->random);
    hm_catalog_init(&client->catalog, &client->store);
    client->app = hm_arena_copy(&client->memory, hm_str_of(options.app));
    client->actor = hm_arena_copy(&client->memory, hm_str_of(options.actor));
    client->app_named = options.app != NULL;
    client->patience_ms = options.patience_ms > 0 ? options.patience_ms : DEFAULT_TIMEOUT_MS;
    if (!check_name(options.app, "app", err) || !hm_check_actor(client->actor, err) ||
        !open_store(client, &options, err))
        goto failed;

    /* Fail at once, unless Redis is up and still loading its data. */
    for (int64_t deadline = hm_monotonic_ms() + client->patience_ms;
         !hm_client_connect(client, err); hm_client_pause(-1))
        if (!strstr(err->message, "LOADING") || !hm_ms_until(deadline))
            goto failed;
    *out = client;
    return true;
failed:
    hm_client_close(client);
    return false;
}

void hm_client_close(hm_client *client)
{
    if (!client)
        return;
    hm_requests_free(client->requests);
    hm_catalog_clear(&client->catalog);
    hm_redis_free(client->listener);
    hm_store_close(&client->store);
    hm_arena_free(&client->arena);
    hm_arena_free(&client->memory);
    free(client->switched_app);
    free(client->result);
    free(client);
}

static bool sync_clock(hm_client *client, hm_error *err)
{
    int64_t asked_us = hm_monotonic_us();
    const hm_resp *time;

    if (!hm_redis_call(&time, client->store.redis, &client->arena, err, "TIME"))
        return false;
    client->offset_us = hm_resp_time_us(time) - asked_us;
    client->synced_ms = asked_us / 1000;
    return true;
}

bool hm_client_connect(hm_client *client, hm_error *err)
{
    hm_store *store = &client->store;
    bool connected = hm_redis_fd(store->redis) >= 0;

    if (connected && hm_monotonic_ms() - client->synced_ms < RESYNC_MS)
        return true;
    if (!connected) {
        hm_catalog_clear(&client->catalog);
        client->app_prepared = false;
    }
    return (connected ? hm_store_refresh(store, err) : hm_store_connect(store, err)) &&
           sync_clock(client, err);
}

bool hm_client_wait_replicas(hm_client *client, hm_error *err)
{
    return !hm_store_replicas(&client->store) ||
           hm_store_wait_replicas(&client->store, &client->arena, err);
}

bool hm_client_lost_redis(const hm_client *client, const hm_error *err)
{
    return err->code == HM_UNAVAILABLE && hm_redis_fd(client->store.redis) < 0;
}

void hm_client_pause(int wake_fd)
{
    hm_poll(&(struct pollfd){ .fd = wake_fd, .events = POLLIN }, 1, PAUSE_MS);
}

void hm_client_switch_app(hm_client *client, const char *app)
{
    if (!app || !client->switched_app || strcmp(app, client->switched_app) != 0) {
        free(client->switched_app);
        client->switched_app = app ? hm_str_dup(hm_str_of(app)) : NULL;
        client->app_prepared = false;
    }
    client->app = hm_str_of(app);
    client->app_named = app != NULL;
}

bool hm_client_find_app(hm_client *client, hm_error *err)
{
    hm_buf names = { .arena = &client->arena };
    const hm_resp *apps;

    if (client->app.ptr)
        return true;
    if (!hm_redis_call(&apps, client->store.redis, &client->arena, err, "HKEYS %S",
                       hm_apps_key(&client->store, &client->arena)))
        return false;
    if (apps->count == 0)
        return hm_fail(err, HM_NOT_FOUND, HM_NO_APP_MESSAGE);
    if (apps->count == 1) {
        client->app = hm_arena_copy(&client->memory, apps->items[0].text);
        return true;
    }
    HM_EACH (app, *apps)
        hm_buf_printf(&names, "%s%s", names.len ? ", " : "", app->text.ptr);
    return hm_fail(err, HM_INVALID, "%zu apps are deployed; choose one with --app: %s", apps->count,
                   names.ptr);
}

const char *hm_client_set_result(hm_client *client, hm_str text)
{
    char *copy = hm_str_dup(text);

    free(client->result);
    client->result = copy;
    return copy;
}

static bool call(const char **out, hm_client *client, bool needs_app, hm_call_fn *attempt,
                 void *request, hm_error *err)
{
    int64_t deadline = hm_monotonic_ms() + client->patience_ms;
    hm_str result = HM_NO_STR;

    for (;;) {
        hm_arena_reset(&client->arena);
        if (hm_client_connect(client, err) && (!needs_app || hm_client_find_app(client, err)) &&
            attempt(&result, client, request, err))
            break;
        if (!hm_client_lost_redis(client, err) || !hm_ms_until(deadline))
            return false;
        hm_client_pause(-1);
    }
    if (out)
        *out = hm_client_set_result(client, result);
    return true;
}

bool hm_client_call(const char **out, hm_client *client, hm_call_fn *attempt, void *request,
                    hm_error *err)
{
    return call(out, client, false, attempt, request, err);
}

bool hm_client_call_app(const char **out, hm_client *client, hm_call_fn *attempt, void *request,
                        hm_error *err)
{
    return call(out, client, true, attempt, request, err);
}

int64_t hm_client_now_us(const hm_client *client)
{
    return hm_monotonic_us() + client->offset_us;
}

hm_step_env hm_client_step_env(hm_client *client)
{
    return (hm_step_env){ &client->arena,
                          hm_client_now_us(client),
                          &client->random,
                          &client->store.settings,
                          &client->catalog.versions,
                          &client->catalog.active,
                          .busy = false };
}

bool hm_client_no_such_app(hm_client *client, hm_error *err)
{
    hm_suggestion best = { .wanted = client->app };
    const hm_resp *apps;

    if (!hm_redis_call(&apps, client->store.redis, &client->arena, err, "HKEYS %S",
                       hm_apps_key(&client->store, &client->arena)))
        return false;
    HM_EACH (app, *apps)
        hm_suggest(&best, app->text);
    return hm_fail(err, HM_NOT_FOUND, "app \"%s\" is not deployed%s", client->app.ptr,
                   hm_did_you_mean(&best));
}

bool hm_client_active(const hm_model **out, hm_client *client, hm_error *err)
{
    enum { KEPT_VERSIONS = 64 };
    const hm_resp *epoch, *hash;

    if (client->catalog.versions.count > KEPT_VERSIONS)
        hm_catalog_clear(&client->catalog);
    hm_map_remove(&client->catalog.active, client->app);
    if (!hm_redis_call(&epoch, client->store.redis, &client->arena, err, "GET %S",
                       hm_epoch_key(&client->store, &client->arena)) ||
        !hm_redis_call(&hash, client->store.redis, &client->arena, err, "HGET %S %S",
                       hm_apps_key(&client->store, &client->arena), client->app))
        return false;
    client->epoch = hm_resp_int(epoch, 0);
    if (!hash->text.ptr)
        return hm_client_no_such_app(client, err);
    if (!hash->text.len)
        return hm_fail(err, HM_NOT_FOUND, "app \"%s\" has no active version", client->app.ptr);
    return hm_catalog_activate(out, &client->catalog, client->app, hash->text, &client->arena, err);
}

bool hm_client_parse(hm_value *out, hm_client *client, const char *text, const char *what,
                     hm_error *err)
{
    const hm_limits *limits = &client->store.settings.limits;
    hm_str json = hm_str_of(text ? text : "{}");

    if (!hm_check_payload(hm_null(), json.len, what, limits, err))
        return false;
    if (!hm_json_parse(out, json, &client->arena, err))
        return hm_wrap(err, err->code == HM_INVALID ? "%s is not JSON" : "%s", what);
    return hm_check_payload(*out, json.len, what, limits, err);
}

hm_str hm_client_string_result(hm_client *client, const char *key, hm_str text)
{
    hm_value object = hm_object_new(&client->arena);

    hm_set(&client->arena, object, key, hm_string(text));
    return hm_json_text(&client->arena, object);
}

hm_value hm_client_time(hm_client *client, int64_t ms)
{
    hm_buf text = { .arena = &client->arena };

    hm_time_print_iso(&text, ms);
    return hm_string(hm_buf_str(&text));
}
