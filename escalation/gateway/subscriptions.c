/* Tells Postgres which types of notice have handlers, so that it records only those. */
#include "engine/store/handlers.h"
#include "escalation/gateway/gateway.h"
#include "escalation/gateway/statements.h"

static void add_subscriptions(hm_value list, hm_str app, hm_value since, int64_t now_ms,
                              hm_arena *arena)
{
    HM_EACH_MEMBER (type, since) {
        hm_value subscription = hm_object_new(arena);

        if (!hm_str_starts(type->key, HM_STR("escalation.")))
            continue;
        hm_set(arena, subscription, "app", hm_string(app));
        hm_set(arena, subscription, "type", hm_string(type->key));
        hm_set(arena, subscription, "age",
               hm_number((double)(now_ms + 1 - hm_as_int(type->value, now_ms))));
        hm_array_push(arena, list, subscription);
    }
}

/*
 * The two servers' clocks may differ, so times are passed as ages. Postgres's clock is read first:
 * a delay then makes a subscription begin a little early, and never late.
 */
bool hm_gateway_subscribe(hm_gateway *self, hm_error *err)
{
    hm_arena *arena = &self->arena;
    hm_buf params = hm_gateway_params(self);
    hm_value list = hm_array_new(arena);
    const hm_resp *apps;
    int64_t now_ms;
    hm_rows clock;

    self->postgres_failed = !hm_postgres_query(
        &clock, self->postgres, "SELECT hmsh_internal.iso_time(now())", NULL, arena, err);
    if (self->postgres_failed || !hm_redis_now_ms(&now_ms, self->relay, arena, err) ||
        !hm_redis_call(&apps, self->relay, arena, err, "HGETALL %S",
                       hm_handlers_key(&self->store, arena)))
        return false;
    for (size_t i = 0; i + 1 < apps->count; i += 2)
        add_subscriptions(list, apps->items[i].text,
                          hm_get(hm_json_read(apps->items[i + 1].text, arena), "since"), now_ms,
                          arena);
    hm_json_add_str(&params, "clock", clock.cells[0]);
    hm_json_add_value(&params, "subscriptions", list);
    return hm_gateway_query(NULL, self, "SELECT public." HM_SQL_SUBSCRIBE "($1::jsonb)", &params,
                            err);
}
