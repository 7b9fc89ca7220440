/* An await starts a job of the same version, in that job's own partition, and waits for it. */
#include "engine/step/turn.h"

bool hm_enter_await(hm_visit *visit, hm_error *err)
{
    hm_turn *turn = visit->turn;
    hm_launch launch = { .model = visit->model };
    hm_value awaits;
    hm_str input;

    if (!hm_eval_topic(&launch.topic, visit, err) ||
        !hm_eval_json(&input, visit, visit->activity->input, "input.maps", err) ||
        !hm_eval(&awaits, visit, visit->activity->await, "await", err))
        return false;

    /* The child's id decides its partition, so it is settled here. */
    launch.data = hm_json_read(input, turn->arena);
    hm_launch_draw_ids(&launch, turn->world->random, turn->arena);
    hm_address child = { .gid = launch.head.gid }, parent = hm_run_address(visit);
    if (!hm_launch_id(&child.jid, turn->world, &launch, err))
        return false;

    hm_buf text = { .arena = turn->arena };
    hm_event_begin(&text, &child);
    hm_json_add_str(&text, "hash", hm_str_of(visit->model->hash));
    hm_json_add_str(&text, "topic", launch.topic);
    hm_json_add_text(&text, "data", input);
    hm_json_add_text(&text, "parent", hm_event_text(turn->arena, &parent));
    if (hm_is_false(awaits))
        hm_json_add_value(&text, "detached", hm_boolean(true));
    hm_send(turn, HM_EVENT_SPAWN, child.jid, &text);

    visit->entry->open = true;
    visit->entry->topic = launch.topic;
    visit->entry->child = child.jid;
    return true;
}

static void report_failure(hm_turn *turn, const hm_address *parent, const hm_error *err)
{
    hm_str message = hm_join(turn->arena, "activity \"%S\": %s", parent->aid, err->message);
    hm_buf text = { .arena = turn->arena };

    hm_event_begin(&text, parent);
    hm_json_add_str(&text, "status", HM_STR("error"));
    hm_json_add_int(&text, "code", HM_FAILED);
    hm_json_add_value(&text, "data", hm_error_response(turn->arena, HM_FAILED, message).data);
    hm_send(turn, HM_EVENT_REPLY, parent->jid, &text);
}

static void report_stored(hm_turn *turn, const hm_address *parent)
{
    hm_value data = hm_object_new(turn->arena), now = hm_stamp(turn->arena, turn->now_ms);
    hm_buf text = { .arena = turn->arena };

    hm_set(turn->arena, data, "job_id", hm_string(turn->draft->jid));
    hm_set(turn->arena, data, "jc", now);
    hm_set(turn->arena, data, "ju", now);
    hm_event_begin(&text, parent);
    hm_json_add_value(&text, "data", data);
    hm_send(turn, HM_EVENT_REPLY, parent->jid, &text);
}

/* In the child's turn. */
void hm_on_spawn(hm_turn *turn, const hm_event *event)
{
    hm_value body = event->body;
    hm_launch launch = {
        .topic = hm_as_str(hm_get(body, "topic")),
        .data = hm_get(body, "data"),
        .head = { .gid = event->address.gid, .detached = hm_is_true(hm_get(body, "detached")) },
    };
    const hm_address *parent = &launch.head.parent;
    hm_error err;

    if (!hm_address_read(&launch.head.parent, hm_get(hm_get(body, "parent"), "metadata")) ||
        (turn->draft->exists && hm_str_eq(turn->draft->head.gid, launch.head.gid)))
        return;
    if (turn->draft->exists) {
        hm_fail(&err, HM_CONFLICT, "Duplicate job: %.*s", HM_STR_ARG(turn->draft->jid));
        report_failure(turn, parent, &err);
        return;
    }

    launch.model = hm_turn_version(turn, hm_as_str(hm_get(body, "hash")));
    if (!launch.model)
        return;
    if (!hm_run_trigger(turn, &launch, &err)) {
        report_failure(turn, parent, &err);
        return;
    }
    if (launch.head.detached)
        report_stored(turn, parent);
    hm_on_begin(turn, event);
}
