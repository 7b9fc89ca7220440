/*
 * The engine's loop. Besides its partitions it reads, for some of the apps, the one stream on which
 * workers of HotMesh for Node reply, and forwards each reply to its job's inbox.
 */
#include "engine/engine.h"

#include "common/log.h"
#include "common/serve.h"
#include "engine/partition.h"
#include "engine/store/keys.h"
#include "engine/store/plan.h"

#include <stdlib.h>

/* Beyond this many that are not active, compiled versions are dropped and loaded again as needed.
 */
enum { SPARE_VERSIONS = 64 };

typedef struct engine {
    hm_process *process;
    hm_store store;
    hm_consumer consumer;
    hm_catalog catalog;
    hm_random random;
    hm_arena round_arena, turn_arena;
    hm_partition *partitions;
    int partition_count;
    hm_map forwarded; /* app to the feed of its reply stream */
    int64_t epoch;
} engine;

/* A feed's context is its partition, or else its app's id. */
static bool is_partition(const engine *self, const hm_feed *feed)
{
    return feed->seat < (size_t)self->partition_count && self->partitions[feed->seat].feed == feed;
}

static void forward_replies_of(engine *self, hm_str app)
{
    hm_arena *arena = &self->round_arena;

    if (hm_map_get(&self->forwarded, app))
        return;

    hm_feed *feed = hm_consumer_add(
        &self->consumer, hm_queue_key(&self->store, arena, app, HM_STR("")),
        hm_key(&self->store, arena, "replies:%S", app), (size_t)(hm_hash(app) % HM_MAX_PARTITIONS));
    app = hm_arena_copy(&self->consumer.memory, app);
    feed->context = (void *)app.ptr;
    hm_map_put(&self->forwarded, app, feed);
}

static bool read_apps(engine *self, hm_error *err)
{
    hm_arena *arena = &self->round_arena;
    const hm_resp *apps;

    if (self->catalog.versions.count > self->catalog.active.count + SPARE_VERSIONS)
        hm_catalog_clear(&self->catalog);
    if (!hm_redis_call(&apps, self->store.redis, arena, err, "HGETALL %S",
                       hm_apps_key(&self->store, arena)))
        return false;
    for (size_t i = 0; i + 1 < apps->count; i += 2) {
        hm_str app = apps->items[i].text, hash = apps->items[i + 1].text;

        forward_replies_of(self, app);
        if (!hash.len || hm_catalog_activate(NULL, &self->catalog, app, hash, arena, err))
            continue;
        if (err->code != HM_NOT_FOUND && err->code != HM_INVALID)
            return false;
        hm_log(HM_ERROR, "%s; its jobs will be listed as stuck", err->message);
    }
    return true;
}

static void forward_replies(engine *self, hm_batch *batch)
{
    hm_arena *arena = &self->turn_arena;
    hm_str app = hm_str_of(batch->feed->context);
    hm_str label = hm_event_label(&self->round_arena, HM_EVENT_REPLY, app);

    HM_EACH (entry, batch->entries) {
        hm_event event;
        hm_error err;

        hm_arena_reset(arena);
        if (hm_event_parse(&event, label, entry->text, arena, &err) &&
            (event.address.jid.ptr || hm_fail(&err, HM_INVALID, "its metadata has no jid")) &&
            (event.address.serial >= 0 ||
             hm_fail(&err, HM_INVALID, "its metadata lacks the task's gid, dad or aid"))) {
            int partition = hm_partition_of(&self->store, event.address.jid);

            hm_ops_append(&batch->ops, hm_inbox_key(&self->store, arena, partition), label,
                          entry->text);
        } else {
            hm_log(HM_WARN, "a reply on \"%s\" goes to the dead letters: %s",
                   batch->feed->stream.ptr, err.message);
            hm_ops_dead_letter(&batch->ops, &self->store, event.kind, app, hm_str_of(err.message),
                               entry->text);
        }
    }
}

static bool answer_roll_call(engine *self, const hm_event *call, hm_error *err)
{
    hm_arena *arena = &self->round_arena;
    hm_buf answer = { .arena = arena };
    hm_ops ops = hm_ops_in(arena);
    const hm_model *model;

    hm_buf_putc(&answer, '{');
    hm_json_add_str(&answer, "guid", hm_str_of(self->process->guid));
    if (!hm_catalog_load(&model, &self->catalog, call->app, hm_as_str(hm_get(call->body, "hash")),
                         arena, err)) {
        if (err->code != HM_NOT_FOUND && err->code != HM_INVALID)
            return false;
        hm_json_add_str(&answer, "error", hm_str_of(err->message));
    }
    hm_buf_putc(&answer, '}');
    hm_ops_post(&ops, hm_bell_key(&self->store, arena, hm_as_str(hm_get(call->body, "answer"))),
                HM_STR("answer"), hm_buf_str(&answer));
    return hm_ops_run(&self->store, &ops, arena, err);
}

static bool answer_bell(engine *self, hm_entries bell, hm_error *err)
{
    HM_EACH (entry, bell) {
        hm_event event;

        if (hm_event_parse(&event, entry->label, entry->text, &self->round_arena, err) &&
            hm_str_is(event.kind, HM_EVENT_ROLL_CALL) && !answer_roll_call(self, &event, err))
            return false;
    }
    return true;
}

static bool serve_round(engine *self, hm_round *round, hm_error *err)
{
    hm_arena *arena = &self->round_arena;
    hm_shift shift = {
        .store = &self->store,
        .catalog = &self->catalog,
        .world = { &self->turn_arena, round->now_us, &self->random,
                   &self->process->config->settings, &self->catalog.versions,
                   &self->catalog.active },
        .arena = arena,
    };
    HM_VECTOR(hm_batch *) inboxes = { 0 };

    if (round->epoch != self->epoch && !read_apps(self, err))
        return false;
    self->epoch = round->epoch;
    if (!answer_bell(self, round->bell, err))
        return false;

    for (int i = 0; i < self->partition_count; i++)
        hm_partition_tidy(&self->partitions[i], &self->store);
    HM_EACH (batch, round->batches) {
        if (is_partition(self, batch->feed))
            HM_PUSH(arena, inboxes, batch);
        else
            forward_replies(self, batch);
    }
    if (!hm_partitions_serve(&shift, inboxes.items, inboxes.count, err))
        return false;
    HM_EACH (batch, round->batches)
        hm_consumer_commit(&self->consumer, batch, &hm_engine_commit_script, arena);
    return true;
}

static void forget_everything(engine *self)
{
    for (int i = 0; i < self->partition_count; i++)
        hm_partition_forget(&self->partitions[i]);
    free(self->partitions);
    self->partitions = NULL;
    self->partition_count = 0;
    hm_map_free(&self->forwarded);
    hm_catalog_clear(&self->catalog);
}

static bool begin_session(engine *self, hm_error *err)
{
    forget_everything(self);
    hm_consumer_reset(&self->consumer);
    self->epoch = -1;
    self->partition_count = self->store.partitions;
    self->partitions = hm_calloc((size_t)self->partition_count, sizeof *self->partitions);
    for (int i = 0; i < self->partition_count; i++) {
        hm_partition *partition = &self->partitions[i];

        partition->number = i;
        partition->feed = hm_consumer_add_log(&self->consumer, i, (size_t)i);
        partition->feed->context = partition;
    }
    return hm_store_publish_settings(&self->store, &self->process->config->settings, err) &&
           read_apps(self, err) && hm_consumer_join(&self->consumer, &self->round_arena, err);
}

static bool session(void *state, hm_error *err)
{
    engine *self = state;
    hm_round round;

    if (!begin_session(self, err))
        return false;
    hm_process_ready(self->process, true);
    while (!hm_process_stopping(self->process)) {
        hm_arena_reset(&self->round_arena); /* the previous round ends here */
        if (!hm_consumer_read(&round, &self->consumer, &self->round_arena, err))
            return false;
        if (round.now_us && !serve_round(self, &round, err))
            return false;
    }
    return true;
}

bool hm_engine_run(hm_process *process, hm_error *err)
{
    engine self = { .process = process };

    hm_random_init(&self.random);
    hm_consumer_init(&self.consumer, process, &self.store, HM_ENGINE_ROLE);
    hm_catalog_init(&self.catalog, &self.store);

    bool ok = hm_serve(process, &self.store, session, &self, err);
    forget_everything(&self);
    hm_consumer_close(&self.consumer);
    hm_store_close(&self.store);
    hm_arena_free(&self.round_arena);
    hm_arena_free(&self.turn_arena);
    return ok;
}
