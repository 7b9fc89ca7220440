/* Starts: each trigger's step runs here, and one script for each partition stores the jobs. */
#include "common/suggest.h"
#include "engine/client/flight.h"
#include "engine/store/keys.h"
#include "engine/store/plan.h"

/* Of one round trip. A script holds up all of Redis, so it must not be long. */
enum { MOST_STARTS = 1024, MOST_PER_SCRIPT = 128, MOST_BYTES = 8 * 1024 * 1024, STALE_TRIES = 20 };

typedef struct group {
    hm_starts starts;
    HM_VECTOR(hm_ticket *) tickets;
} group;

static bool parse_fields(hm_value *out, hm_client *client, const char *text, const char *what,
                         const char *prefix, hm_error *err)
{
    if (!text)
        return true;
    if (!hm_client_parse(out, client, text, what, err))
        return false;
    if (out->type != HM_OBJECT)
        return hm_fail(err, HM_INVALID, "%s is %s, not an object", what, hm_type_name(out->type));

    hm_members members = hm_object_members(*out);
    HM_EACH (member, members)
        if (!hm_str_starts(member->key, hm_str_of(prefix)))
            return hm_fail(err, HM_INVALID, "the name \"%s\" in %s does not start with \"%s\"",
                           member->key.ptr, what, prefix);
    return true;
}

static bool suggest_topic(const hm_model *model, hm_str topic, hm_error *err)
{
    hm_suggestion best = { .wanted = topic };

    HM_EACH (graph, model->graphs)
        hm_suggest(&best, (*graph)->subscribes);
    return hm_fail(err, err->code, "%s%s", err->message, hm_did_you_mean(&best));
}

static bool decide(hm_decision *out, hm_client *client, const hm_model *model,
                   const hm_ticket *ticket, hm_error *err)
{
    hm_flight *flight = client->flight;
    const hm_start_options *options = &ticket->options;
    hm_world world = hm_client_world(client);
    hm_launch launch = {
        .model = model,
        .topic = hm_str_of(ticket->topic),
        .jid = hm_str_of(ticket->unanswered ? ticket->jid : options->id),
        .spare_jid = hm_str_of(ticket->spare_jid),
        .head = { .gid = hm_str_of(ticket->gid),
                  .waiter = ticket->wants_result ? hm_str_of(flight->waiter) : HM_NO_STR,
                  .has_expire = options->has_expire,
                  .expire_ms = hm_duration_from_seconds(options->expire_seconds) },
        .pending_ms = hm_duration_from_seconds(options->pending_seconds),
    };

    if (options->id && !*options->id)
        return hm_fail(err, HM_INVALID, "the job's id is empty");
    if (!hm_client_parse(&launch.data, client, ticket->data, "the data", err) ||
        !parse_fields(&launch.search, client, options->search, "the search fields", "", err) ||
        !parse_fields(&launch.marker, client, options->marker, "the marker fields", "-", err))
        return false;

    /* Indexes are ordered by this, so one client's jobs must differ in it. */
    world.now_us = flight->last_start_us = HM_MAX(world.now_us, flight->last_start_us + 1);
    if (hm_decide_start(out, &world, &launch, err))
        return true;
    return err->code == HM_NOT_FOUND && suggest_topic(model, launch.topic, err);
}

static void settle(hm_client *client, hm_ticket *ticket, const hm_resp *reply, size_t index)
{
    hm_flight *flight = client->flight;
    hm_error error;

    if (hm_resp_at(reply, index)->integer == 1) {
        if (ticket->wants_result)
            hm_ticket_wait(flight, &flight->queued, ticket);
        else
            hm_ticket_land(flight, &flight->queued, ticket,
                           hm_client_pair(client, "jid", hm_str_of(ticket->jid)), NULL);
        return;
    }
    if (hm_str_starts(reply->text, HM_STR("OOM ")))
        hm_fail(&error, HM_UNAVAILABLE,
                "Redis at %s is out of memory; no job is accepted until running ones have ended",
                hm_redis_name(client->store.redis));
    else if (reply->type == HM_RESP_ERROR)
        hm_fail(&error, HM_UNAVAILABLE, "Redis at %s answered: %s",
                hm_redis_name(client->store.redis), reply->text.ptr);
    else
        hm_fail(&error, HM_CONFLICT, "Duplicate job: %s", ticket->jid);
    hm_ticket_land(flight, &flight->queued, ticket, HM_NO_STR, &error);
}

static bool send_groups(bool *stale, hm_client *client, const group *groups, hm_error *err)
{
    const hm_store *store = &client->store;

    for (int i = 0; i < store->partitions; i++) {
        if (groups[i].tickets.count)
            hm_starts_queue(&groups[i].starts, store);
        HM_EACH (ticket, groups[i].tickets)
            (*ticket)->unanswered++;
    }
    for (int i = 0; i < store->partitions; i++) {
        const hm_resp *reply = NULL;

        if (groups[i].tickets.count &&
            !hm_redis_receive_any(&reply, store->redis, &client->arena, err))
            return false;
        for (size_t j = 0; j < groups[i].tickets.count; j++) {
            groups[i].tickets.items[j]->unanswered--;
            if (reply->type == HM_RESP_NIL)
                *stale = true;
            else
                settle(client, groups[i].tickets.items[j], reply, j);
        }
    }
    return true;
}

/* A refusal counts only if the model is `fresh`: otherwise it may be the model that is wrong. */
static bool start_some(bool *stale, hm_client *client, const hm_model *model, bool fresh,
                       hm_error *err)
{
    hm_flight *flight = client->flight;
    hm_arena *arena = &client->arena;
    group *groups = HM_NEW_ARRAY(arena, group, (size_t)client->store.partitions);
    hm_ticket *ticket = TAILQ_FIRST(&flight->queued), *next;
    bool listens = false;

    for (int count = 0; ticket && count < MOST_STARTS && arena->used < MOST_BYTES;
         ticket = next, count++) {
        hm_decision decision;
        hm_error refusal;

        next = TAILQ_NEXT(ticket, link);
        listens |= ticket->wants_result;
        if (!decide(&decision, client, model, ticket, &refusal)) {
            *stale = !fresh;
            if (*stale)
                break;
            hm_ticket_land(flight, &flight->queued, ticket, HM_NO_STR, &refusal);
            continue;
        }

        group *into = &groups[hm_partition_of(&client->store, decision.draft.jid)];
        hm_starts_add(&into->starts, &client->store, &decision, arena);
        hm_ticket_set_jid(ticket, decision.draft.jid);
        HM_PUSH(arena, into->tickets, ticket);
        if (into->tickets.count == MOST_PER_SCRIPT)
            break;
    }
    return (!listens || hm_flight_listen(client, err)) && send_groups(stale, client, groups, err);
}

bool hm_flight_start(hm_client *client, hm_error *err)
{
    if (!hm_client_connect(client, err) || !hm_client_find_app(client, err))
        return false;

    const hm_model *model = hm_map_get(&client->catalog.active, client->app);
    for (int tries = 0; tries < STALE_TRIES; tries++, model = NULL) {
        bool fresh = !model, stale = false;

        hm_arena_reset(&client->arena);
        if ((fresh && !hm_client_active(&model, client, err)) ||
            !start_some(&stale, client, model, fresh, err))
            return false;
        if (!stale)
            return true;
    }
    return hm_fail(err, HM_UNAVAILABLE,
                   "the partitions do not agree on the active version of app "
                   "\"%s\"; activate it again",
                   client->app.ptr);
}
