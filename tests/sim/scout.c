/* The rules of scout/match.lua, and the people outside who answer a wait with signals. */
#include "tests/sim/sim.h"

static hm_str queue_name(sim *s, hm_value topic, hm_value key)
{
    return hm_join(s->arena, "%S %S", hm_as_str(topic), hm_to_text(s->arena, key));
}

static wait wait_of(sim *s, const hm_event *event)
{
    return (wait){ queue_name(s, hm_get(event->body, "topic"), hm_get(event->body, "key")),
                   hm_event_text(s->arena, &event->address) };
}

static bool close_wait(sim *s, hm_str address)
{
    HM_EACH (each, s->waits) {
        if (hm_str_eq(each->address, address)) {
            REMOVE(s->waits, each);
            return true;
        }
    }
    return false;
}

static void tell(sim *s, hm_str address, const char *kind, hm_value signal)
{
    hm_value body = hm_json_read(address, s->arena);

    hm_set(s->arena, body, "signal", signal);
    post(s, hm_as_str(hm_get(hm_get(body, "metadata"), "jid")),
         (message){ kind, hm_json_text(s->arena, body) });
}

/* Gives the oldest kept signal of a queue to its oldest wait. False if either is lacking. */
static bool pair(sim *s, hm_str queue)
{
    kept_signal *kept = NULL;
    wait *waiting = NULL;

    HM_EACH (each, s->kept)
        if (!kept && hm_str_eq(each->queue, queue))
            kept = each;
    HM_EACH (each, s->waits)
        if (!waiting && hm_str_eq(each->queue, queue))
            waiting = each;
    if (!kept || !waiting)
        return false;
    tell(s, waiting->address, HM_EVENT_DELIVER, kept->signal);
    if (!hm_str_is(hm_as_str(hm_get(kept->signal, "status")), "pending"))
        REMOVE(s->waits, waiting);
    REMOVE(s->kept, kept);
    return true;
}

static void offer(sim *s, hm_value signal)
{
    hm_str queue = queue_name(s, hm_get(signal, "topic"), hm_get(hm_get(signal, "data"), "key"));

    HM_PUSH(s->arena, s->kept, (kept_signal){ queue, signal });
    pair(s, queue);
}

static void answer_wait(sim *s, const hm_event *opened, const char *status, int code, int delay_ms)
{
    hm_str text = hm_join(
        s->arena,
        "{\"topic\":\"%S\",\"status\":\"%s\",\"code\":%I,\"data\":{\"key\":\"%S\",\"v\":5}}",
        hm_as_str(hm_get(opened->body, "topic")), status, (int64_t)code,
        hm_as_str(hm_get(opened->body, "key")));

    post_later(s, HM_NO_STR, (message){ HM_EVENT_SIGNAL, text }, delay_ms);
}

static void open_wait(sim *s, const hm_event *event)
{
    wait opened = wait_of(s, event);
    bool twice = hm_str_starts(opened.queue, HM_STR("twice."));
    int delay_ms = below(&s->random, 20);

    HM_PUSH(s->arena, s->waits, opened);
    while (pair(s, opened.queue))
        continue;
    if (twice)
        answer_wait(s, event, "pending", 202, delay_ms);
    if (twice || hm_str_starts(opened.queue, HM_STR("once.")))
        answer_wait(s, event, "success", 200, delay_ms + 1);
}

void serve_signal_log(sim *s, const hm_event *event)
{
    if (serve_line(s, event))
        return;
    if (hm_str_is(event->kind, HM_EVENT_SIGNAL)) {
        offer(s, event->body);
        return;
    }
    if (hm_str_is(event->kind, HM_EVENT_OPENED)) {
        open_wait(s, event);
        return;
    }

    hm_str address = hm_event_text(s->arena, &event->address);
    bool was_open = close_wait(s, address);

    if (hm_str_is(event->kind, HM_EVENT_RETURNED))
        offer(s, hm_get(event->body, "signal"));
    else if (was_open && hm_str_is(event->kind, HM_EVENT_TIMEOUT))
        tell(s, address, HM_EVENT_TIMED_OUT, hm_undefined());
}
