#include "common/base/clock.h"
#include "common/base/textfile.h"
#include "common/base/utf8.h"
#include "common/webhook/verify.h"
#include "supervisor/http/api/batch.h"
#include "supervisor/http/api/idempotency.h"
#include "supervisor/http/api/routes.h"
#include "supervisor/http/webhooks/template.h"
#include "supervisor/http/webhooks/webhooks.h"

#include <fnmatch.h>

#define GITHUB_FORM "payload="
#define ALL_BODIES_BYTES ((size_t)64 * HM_MIB)

typedef struct http_webhook {
    const hm_webhook_config *first; /* of the entries for the path */
    hm_webhook_delivery delivery;
    size_t reserved; /* its part of the server's webhook_bytes */
} http_webhook;

/* The request's route until its signature has been verified. */
static const http_route unverified = { "POST", "", "webhook", .access = HTTP_OPEN };

/* Before the body */

static const char *find_header(const void *request, const char *name)
{
    return http_header(request, name);
}

/* Anyone can cause this, so it is not logged by default. */
static void refuse_unverified(http_request *request, const hm_error *error)
{
    hm_log(HM_DEBUG, "webhook %s refused a request: %s", request->webhook->first->path,
           error->message);
    http_answer_error(request, error);
}

bool http_webhook_begin(http_request *request, const char *method, const char *path)
{
    const hm_webhook_config *first = NULL;
    hm_error err;

    HM_EACH (entry, request->server->config->http.webhooks)
        if (!first && strcmp(entry->path, path) == 0)
            first = entry;
    if (!first)
        return false;
    request->route = &unverified;
    request->webhook = HM_NEW(&request->arena, http_webhook);
    request->webhook->first = first;
    if (strcmp(method, "POST") != 0) {
        hm_fail(&err, HTTP_WRONG_METHOD, "%s takes only POST", path);
        http_answer_error(request, &err);
        http_add_header(request, MHD_HTTP_HEADER_ALLOW, "POST");
    } else if (!hm_webhook_delivery_read(&request->webhook->delivery, first,
                                         (hm_webhook_headers){ find_header, request }, hm_wall_ms(),
                                         &request->arena, &err)) {
        refuse_unverified(request, &err);
    }
    return true;
}

bool http_webhook_check_length(const http_request *request, size_t length, hm_error *err)
{
    size_t limit = request->webhook->first->max_body;

    return length <= limit ||
           hm_fail(err, HM_TOO_BIG, "the body is over the webhook's limit of %zu bytes (max_body)",
                   limit);
}

bool http_webhook_reserve(http_request *request, size_t bytes, hm_error *err)
{
    http_webhook *webhook = request->webhook;
    size_t others = request->server->webhook_bytes - webhook->reserved;
    bool fits = !bytes || others + bytes <= ALL_BODIES_BYTES + webhook->first->max_body;

    webhook->reserved = fits ? bytes : 0;
    request->server->webhook_bytes = others + webhook->reserved;
    return fits || hm_fail(err, HM_UNAVAILABLE, "too many large webhooks are arriving at once");
}

/* Reading a verified delivery */

/* By default GitHub sends its JSON as the one field of a form. */
static bool unwrap_form(hm_str *json, http_request *request, hm_error *err)
{
    char *encoded = request->body.ptr + strlen(GITHUB_FORM);
    const char *decoded;

    for (char *plus = encoded; (plus = strchr(plus, '+'));)
        *plus = ' ';
    if (!http_decode(&decoded, request, hm_str_of(encoded), err))
        return hm_fail(err, HM_INVALID, "the form's payload is not text in UTF-8");
    *json = hm_str_of(decoded);
    return true;
}

static hm_value string_or_none(hm_str text)
{
    return text.len && hm_utf8_valid_length(text) == text.len ? hm_string(text) : hm_undefined();
}

/* Makes {event, delivery, body}. A delivery with no id is known by the hash of its body. */
static bool read_scope(hm_value *scope, http_request *request, hm_error *err)
{
    const hm_webhook_delivery *delivery = &request->webhook->delivery;
    hm_arena *arena = &request->arena;
    hm_str json = hm_buf_str(&request->body);
    bool is_github = delivery->scheme == HM_SCHEME_GITHUB;
    hm_value body;

    if (is_github && hm_str_starts(json, HM_STR(GITHUB_FORM)) && !unwrap_form(&json, request, err))
        return false;
    if (!hm_json_parse(&body, hm_text_skip_marks(json), arena, err))
        return hm_wrap(err, "the body is not JSON");

    hm_value id = string_or_none(
        delivery->scheme == HM_SCHEME_STRIPE ? hm_as_str(hm_get(body, "id")) : delivery->id);
    if (id.type == HM_UNDEFINED)
        id = hm_string(hm_format(arena, "%s", http_digest_of(json).text));
    *scope = hm_object_new(arena);
    hm_set(arena, *scope, "event",
           string_or_none(is_github ? delivery->event : hm_as_str(hm_get(body, "type"))));
    hm_set(arena, *scope, "delivery", id);
    hm_set(arena, *scope, "body", body);
    return true;
}

/* GitHub sends "ping" to test a new webhook. Only an entry that lists it gets it. */
static bool takes_event(const hm_webhook_config *entry, const char *event)
{
    bool is_ping = entry->scheme == HM_SCHEME_GITHUB && strcmp(event, "ping") == 0;

    HM_EACH (glob, entry->events)
        if (is_ping ? strcmp(*glob, event) == 0 : fnmatch(*glob, event, 0) == 0)
            return true;
    return !entry->events.count && !is_ping;
}

static const hm_webhook_config *entry_for(const http_request *request, hm_str event)
{
    HM_EACH (entry, request->server->config->http.webhooks)
        if (strcmp(entry->path, request->webhook->first->path) == 0 &&
            takes_event(entry, event.ptr ? event.ptr : ""))
            return entry;
    return NULL;
}

/* Turning a delivery into a request to the API */

/* A reference that finds nothing is an error: without its `job`, a signal could wake any job. */
static bool set_option(http_request *request, const hm_member *option, hm_value scope,
                       hm_error *err)
{
    hm_value value;
    hm_str text;

    if (option->value.type == HM_STRING)
        return http_template_text(&text, option->value.string, scope, &request->arena, err) &&
               http_set_param(request, option->key.ptr, text.ptr, err);
    return http_template_value(&value, option->value, scope, &request->arena, err) &&
           http_set_member(request, option->key, value, err);
}

static bool rewrite_request(http_request *request, const hm_webhook_config *entry, hm_value scope,
                            hm_error *err)
{
    hm_arena *arena = &request->arena;
    hm_value data = hm_get(scope, "body");
    hm_str target;

    request->route = http_route_named(entry->operation);
    request->app = entry->app;
    request->caller.name = hm_format(arena, HTTP_WEBHOOK_CALLER "%s", entry->path);
    if (!http_template_text(&target, hm_str_of(entry->target), scope, arena, err))
        return false;
    request->arg = target.ptr;
    HM_EACH_MEMBER (option, entry->options)
        if (!set_option(request, option, scope, err))
            return false;
    if (entry->data.type != HM_UNDEFINED &&
        !http_template_value(&data, entry->data, scope, arena, err))
        return false;
    if (data.type == HM_UNDEFINED)
        return hm_fail(err, HM_INVALID, "the delivery has nothing at %s", entry->data.string.ptr);
    hm_buf_truncate(&request->body, 0);
    hm_json_print(&request->body, data);
    return true;
}

static void deliver(http_request *request)
{
    hm_value scope;
    hm_error err;

    if (!read_scope(&scope, request, &err)) {
        http_answer_error(request, &err);
        return;
    }

    const hm_webhook_config *entry = entry_for(request, hm_as_str(hm_get(scope, "event")));
    if (!entry)
        http_answer(request, MHD_HTTP_OK, HTTP_JSON, HM_STR("{\"ignored\":true}"));
    else if (!rewrite_request(request, entry, scope, &err))
        http_answer_error(request, &err);
    else
        http_dispatch_delivery(request, hm_get(scope, "delivery").string, entry->retention_ms);
}

void http_webhook_receive(http_request *request)
{
    const http_server *server = request->server;
    const http_webhook *webhook = request->webhook;
    hm_strs keys =
        server->setup->webhook_keys.items[webhook->first - server->config->http.webhooks.items];
    hm_error err;

    if (!hm_webhook_delivery_verify(&webhook->delivery, keys, hm_buf_str(&request->body),
                                    &request->arena, &err)) {
        refuse_unverified(request, &err);
        return;
    }
    deliver(request);
    if (request->status != MHD_HTTP_OK && request->status != HM_UNAVAILABLE)
        hm_log(HM_WARN, "webhook %s refused a signed delivery: %s", webhook->first->path,
               request->answer.ptr);
}
