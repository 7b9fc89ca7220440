/* Turns the outcome of a URL worker's call into its task's reply. */
#include "common/base/textfile.h"
#include "common/json/json.h"
#include "worker/url/call.h"

#include <ctype.h>
#include <strings.h>

enum { ACCEPTED = 202, BAD_GATEWAY = 502, LONGEST_DETAILS = 64 * 1024 };

void hm_url_call_failure(hm_error *out, const hm_url_call *call, CURLcode result, hm_arena *arena)
{
    const hm_url_target *target = call->target;
    const char *reason =
        hm_url_target_redact(
            target, hm_str_of(call->reason[0] ? call->reason : curl_easy_strerror(result)), arena)
            .ptr;
    hm_buf timeout = { .arena = arena };

    hm_duration_print(&timeout, target->config->timeout_ms);
    if (result == CURLE_PEER_FAILED_VERIFICATION)
        hm_fail(out, BAD_GATEWAY,
                "cannot trust the certificate of %s: %s; name a private authority in \"ca_file\"",
                target->origin, reason);
    else if (!call->task || !hm_url_call_was_sent(call))
        hm_fail(out, BAD_GATEWAY, "cannot reach %s: %s", target->origin, reason);
    else if (result == CURLE_OPERATION_TIMEDOUT)
        hm_fail(out, HM_NO_ANSWER, "%s did not answer within the worker's timeout of %s",
                target->origin, timeout.ptr);
    else
        hm_fail(out, BAD_GATEWAY, "%s gave no complete answer: %s", target->origin, reason);
}

static hm_str body_of(const hm_url_call *call)
{
    hm_str text = hm_text_skip_marks(hm_buf_str(&call->body));

    while (text.len && isspace((unsigned char)text.ptr[text.len - 1]))
        text.len--;
    return text;
}

/* Chat services and web frameworks acknowledge a request with one of these words. */
static bool has_no_result(hm_str body)
{
    static const char *const words[] = { "", "ok", "created", "accepted" };

    for (size_t i = 0; i < HM_COUNT(words); i++)
        if (body.len == strlen(words[i]) && strncasecmp(body.ptr, words[i], body.len) == 0)
            return true;
    return false;
}

static bool read_result(hm_value *out, const hm_url_call *call, hm_arena *arena, hm_error *err)
{
    hm_str body = body_of(call);

    *out = hm_undefined();
    if (call->too_big) {
        hm_intake_too_big(call->task->intake, call->body.len + 1, false, err);
        return false;
    }
    if (has_no_result(body) || hm_json_parse(out, body, arena, err))
        return true;
    *out = hm_undefined();
    return hm_fail(err, BAD_GATEWAY, "the answer of %s is not JSON: %s", call->target->origin,
                   hm_url_target_redact(call->target, hm_str_of(err->message), arena).ptr);
}

static void redact_strings(hm_value *value, const hm_url_target *target, hm_arena *arena)
{
    if (value->type == HM_STRING)
        value->string = hm_url_target_redact(target, value->string, arena);
    HM_EACH_ITEM (item, *value)
        redact_strings((hm_value *)item, target, arena);
    HM_EACH_MEMBER (member, *value)
        redact_strings((hm_value *)&member->value, target, arena);
}

/* The body of an error: JSON if it is, or else its text. */
static hm_value read_details(const hm_url_call *call, hm_arena *arena)
{
    hm_url_target target = *call->target;
    hm_str body = body_of(call);
    hm_value details = hm_json_read(body, arena);

    target.secrets = (hm_strs){ 0 };
    HM_EACH (secret, call->target->secrets)
        HM_PUSH(arena, target.secrets, *secret);
    HM_PUSH(arena, target.secrets, call->task->reply_token);
    if (details.type == HM_UNDEFINED && body.len)
        details = hm_string((hm_str){ body.ptr, HM_MIN(body.len, LONGEST_DETAILS) });
    redact_strings(&details, &target, arena);
    return details;
}

/* A body of the form {"error": ERROR} gives the error, as a command's output does. */
static hm_value error_of(const hm_url_call *call, int status, hm_arena *arena)
{
    static const char *const members[] = { "message", "type",      "details",
                                           "stack",   "retryable", "retry_after" };
    hm_value details = read_details(call, arena), given = hm_get(details, "error");
    hm_value error = hm_object_new(arena);

    hm_set(arena, error, "message",
           hm_string(hm_format(arena, "%s answered with status %I%s", call->target->origin,
                               (int64_t)status,
                               status / 100 == 3 ? "; redirects are not followed" : "")));
    if (details.type != HM_UNDEFINED)
        hm_set(arena, error, "details", details);
    if (hm_as_str(given).len)
        hm_set(arena, error, "message", given);
    for (size_t i = 0; i < HM_COUNT(members); i++)
        if (!hm_is_nullish(hm_get(given, members[i])))
            hm_set(arena, error, members[i], hm_get(given, members[i]));
    if (call->retry_after_s >= 0)
        hm_set(arena, error, "retry_after", hm_number((double)call->retry_after_s));
    return error;
}

void hm_url_call_reply(const hm_url_call *call, CURLcode result, hm_arena *arena)
{
    hm_delivery *task = call->task;
    long status = 0;
    hm_value data;
    hm_error why;

    /* An endpoint that refuses a request may close the connection before it has read the body. */
    curl_easy_getinfo(call->curl, CURLINFO_RESPONSE_CODE, &status);
    if (status / 100 > 2 || (result == CURLE_OK && status / 100 != 2)) {
        hm_intake_reply(task->intake, task,
                        (hm_worker_reply){ HM_REPLY_ERROR, (int)status,
                                           .data = error_of(call, (int)status, arena) });
    } else if (result != CURLE_OK && !call->too_big) {
        hm_url_call_failure(&why, call, result, arena);
        hm_intake_fail(task->intake, task, &why);
    } else if (status == ACCEPTED && call->target->config->async) {
        read_result(&data, call, arena, &why); /* the reply that counts comes later */
        hm_intake_reply(task->intake, task, (hm_worker_reply){ HM_REPLY_PENDING, .data = data });
    } else if (read_result(&data, call, arena, &why)) {
        hm_intake_reply(task->intake, task, (hm_worker_reply){ HM_REPLY_SUCCESS, .data = data });
    } else {
        hm_intake_fail(task->intake, task, &why);
    }
}
