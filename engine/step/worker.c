/* A worker activity sends a task and waits. Retries are timers here, so no worker ever sleeps. */
#include "engine/step/turn.h"

#include <math.h>

enum { TOO_MANY_DELIVERIES = 999, INPUT_POLICY_RETRIES = 50 };

static void send_task(hm_visit *visit, hm_str input)
{
    const hm_record *entry = visit->entry;
    hm_address address = hm_run_address(visit);
    hm_arena *arena = visit->turn->arena;
    hm_buf text = { .arena = arena };

    hm_buf_grow(&text, input.len + 256);
    hm_address_begin(&text, &address);
    hm_json_add_str(&text, "guid",
                    hm_join(arena, "%S.%I.%I", address.gid, entry->serial, entry->attempt));
    hm_json_add_str(&text, "topic", visit->entry->topic);
    if (entry->attempt)
        hm_json_add_int(&text, "try", entry->attempt);
    if (entry->losses)
        hm_json_add_int(&text, "lost", entry->losses);
    hm_buf_puts(&text, ",\"spn\":\"" HM_NO_SPAN "\",\"trc\":\"" HM_NO_TRACE "\"}");
    hm_json_add_text(&text, "data", input);
    hm_buf_putc(&text, '}');
    hm_emit(visit->turn, (hm_effect){ HM_EFFECT_TASK, .name = visit->entry->topic,
                                      .text = hm_buf_str(&text), .number = entry->serial });
}

static bool read_interval(int64_t *ms, hm_value value)
{
    hm_error ignored;

    if (value.type != HM_NUMBER)
        return value.type == HM_STRING && hm_duration_parse(ms, value.string, &ignored);
    *ms = hm_duration_from_seconds(fmax(value.number, 0));
    return true;
}

/* A task's input may carry a retry policy, in which maximumAttempts counts only the retries. */
static bool read_input_policy(hm_backoff *out, const hm_activity *activity, hm_value input)
{
    hm_value retries = hm_get(input, "maximumAttempts");
    hm_value coefficient = hm_get(input, "backoffCoefficient");
    bool found = retries.type == HM_NUMBER || coefficient.type == HM_NUMBER;

    *out = activity->retry.backoff;
    if (!out->attempts) {
        *out = HM_DEFAULT_BACKOFF;
        out->attempts = INPUT_POLICY_RETRIES + 1;
    }
    if (retries.type == HM_NUMBER)
        out->attempts = (int)fmin(fmax(retries.number, 0), INT32_MAX - 1) + 1;
    if (coefficient.type == HM_NUMBER)
        out->coefficient = fmax(coefficient.number, 1);
    found |= read_interval(&out->initial_ms, hm_get(input, "initialInterval"));
    found |= read_interval(&out->maximum_ms, hm_get(input, "maximumInterval"));
    return found;
}

bool hm_enter_worker(hm_visit *visit, hm_error *err)
{
    const hm_activity *activity = visit->activity;
    hm_record *entry = visit->entry;
    hm_value input;
    hm_backoff policy;

    if (!hm_eval_topic(&entry->topic, visit, err) ||
        !hm_eval(&input, visit, activity->input, "input.maps", err))
        return false;

    hm_str text =
        input.type == HM_UNDEFINED ? HM_STR("{}") : hm_json_text(visit->turn->arena, input);
    if (!hm_check_payload(hm_null(), text.len, "its input", &visit->turn->world->settings->limits,
                          err))
        return false;
    if (activity->retry.codes.count || activity->retry.backoff.attempts ||
        read_input_policy(&policy, activity, input))
        entry->input = text;
    if (!activity->literal_topic.ptr)
        hm_emit(visit->turn, (hm_effect){ HM_EFFECT_OPEN_QUEUE, .name = entry->topic });
    entry->open = true;
    send_task(visit, text);
    return true;
}

/* The wait before the next attempt, or -1 if there is to be none. */
static int64_t retry_delay(const hm_visit *visit, int code)
{
    static const int64_t ladder[] = { 10, 100, 1000, 10000 };
    const hm_retry *retry = &visit->activity->retry;
    int64_t failed = visit->entry->attempt;
    hm_backoff policy;

    if (read_input_policy(&policy, visit->activity,
                          hm_json_read(visit->entry->input, visit->turn->arena)) ||
        retry->backoff.attempts) {
        double growth = pow(policy.coefficient, (double)(failed + 1));

        if (failed + 1 >= policy.attempts)
            return -1;
        return policy.initial_ms ? (int64_t)fmin(ceil((double)policy.initial_ms * growth),
                                                 (double)policy.maximum_ms)
                                 : 0;
    }
    HM_EACH (row, retry->codes)
        if (row->code == code && row->retries > failed)
            return ladder[HM_MIN((size_t)failed, HM_COUNT(ladder) - 1)];
    return -1;
}

bool hm_retry_later(hm_visit *visit, const hm_response *failure)
{
    hm_record *entry = visit->entry;
    int64_t delay = entry->input.ptr ? retry_delay(visit, failure->code) : -1;

    if (delay < 0)
        return false;
    entry->attempt++;
    entry->losses = 0;
    entry->last_error = hm_join(visit->turn->arena, "%I %S", (int64_t)failure->code,
                                hm_as_str(hm_get(failure->data, "message")));
    hm_set_run_timer(visit, HM_EVENT_RETRY, delay);
    hm_turn_touch(visit->turn);
    return true;
}

static bool visit_task(hm_visit *out, hm_turn *turn, const hm_event *event)
{
    return hm_visit_address(out, turn, &event->address) && out->activity->type == HM_WORKER;
}

void hm_on_retry(hm_turn *turn, const hm_event *event)
{
    hm_visit visit;

    if (!visit_task(&visit, turn, event) || !visit.entry->due_ms)
        return;
    visit.entry->due_ms = 0;
    visit.entry->changed = true;
    send_task(&visit, visit.entry->input);
}

void hm_on_lost(hm_turn *turn, const hm_event *event)
{
    hm_visit visit;

    if (!visit_task(&visit, turn, event))
        return;

    hm_record *entry = visit.entry;
    entry->losses += !hm_is_true(hm_get(event->body, "innocent"));
    entry->changed = true;
    if ((size_t)entry->losses < turn->world->settings->limits.deliveries) {
        send_task(&visit, hm_json_text(turn->arena, hm_get(event->body, "data")));
        return;
    }

    hm_str message = hm_join(turn->arena,
                             "activity \"%S\": its task was delivered %I times, and each time the "
                             "worker on \"%S\" died before it replied (limits.deliveries)",
                             visit.activity->id, entry->losses, visit.entry->topic);
    hm_take_response(&visit, hm_error_response(turn->arena, TOO_MANY_DELIVERIES, message));
}

void hm_on_refused(hm_turn *turn, const hm_event *event)
{
    hm_visit visit;

    if (!visit_task(&visit, turn, event))
        return;

    hm_str message = hm_join(turn->arena, "activity \"%S\": Redis refused a task on topic \"%S\"",
                             visit.activity->id, visit.entry->topic);
    hm_take_response(&visit, hm_error_response(turn->arena, HM_FAILED, message));
}

void hm_withdraw_task(hm_visit *visit)
{
    if (visit->entry->due_ms)
        hm_cancel_run_timer(visit, HM_EVENT_RETRY);
    else
        hm_emit(visit->turn, (hm_effect){ HM_EFFECT_WITHDRAW, .name = visit->entry->topic,
                                          .number = visit->entry->serial });
}
