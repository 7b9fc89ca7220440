/* Starts jobs. The client runs each trigger itself, and one script stores many jobs. */
#include "common/base/suggest.h"
#include "common/base/traceparent.h"
#include "engine/client/archive.h"
#include "engine/client/start_script.h"
#include "engine/job/builds.h"
#include "engine/job/step_request.h"
#include "engine/store/register.h"

#include <math.h>
#include <stdio.h>

/* A script blocks all of Redis, so its size is limited. */
enum { MAX_STARTS = 256, MAX_BYTES = 4 * 1024 * 1024, STALE_ATTEMPTS = 20 };

/* The reply of start.lua for one job. The last two come with the generation of the other job. */
enum { STORED = 1, REPLACEABLE = 2, USED = 3, TO_REPLACE = 4 };
enum { IN_HISTORY = 5, MOST_RESTORES = 10 }; /* a job may leave Redis again at once */

static bool parse_fields(hm_value *out, hm_client *client, const char *text, const char *what,
                         const char *prefix, hm_error *err)
{
    if (!text)
        return true;
    if (!hm_client_parse(out, client, text, what, err))
        return false;
    if (out->type != HM_OBJECT)
        return hm_fail(err, HM_INVALID, "%s is %s, not an object", what, hm_type_name(out->type));

    HM_EACH_MEMBER (member, *out)
        if (!hm_str_starts(member->key, hm_str_of(prefix)))
            return hm_fail(err, HM_INVALID, "the name \"%s\" in %s does not start with \"%s\"",
                           member->key.ptr, what, prefix);
    return true;
}

static bool parse_policy(hm_start_request *start, hm_client *client, const char *text,
                         hm_error *err)
{
    hm_value policy;

    if (!text)
        return true;
    if (hm_model_graph(start->model, start->topic))
        return hm_fail(err, HM_INVALID, "only a workflow is started with a retry policy");
    if (!hm_client_parse(&policy, client, text, "the retry policy", err) ||
        !hm_policy_check(policy, err))
        return false;
    start->header.policy = hm_json_text(&client->arena, policy);
    return true;
}

static bool read_entity_and_hooks(hm_start_request *start, const hm_start_options *options,
                                  hm_error *err)
{
    start->header.entity = hm_str_of(options->entity);
    if (options->entity && !hm_entity_label_check(start->header.entity, err))
        return false;
    if (!options->hooks)
        return true;
    if (hm_model_graph(start->model, start->topic))
        return hm_fail(err, HM_INVALID, "only a workflow is started with the option hooks");
    start->header.hooks = hm_hooks_mode_named(hm_str_of(options->hooks));
    return start->header.hooks < HM_HOOKS_MODES ||
           hm_fail(err, HM_INVALID, "the option hooks is \"%s\", not " HM_HOOKS_MODE_NAMES,
                   options->hooks);
}

static bool read_precedence(hm_precedence *out, const hm_start_options *options, hm_error *err)
{
    if (options->fairness_key && !*options->fairness_key)
        return hm_fail(err, HM_INVALID, "the fairness key is empty");
    return hm_precedence_make(
        out, options->priority ? hm_number(options->priority) : hm_undefined(),
        hm_string(hm_str_of(options->fairness_key)),
        options->fairness_weight != 0 ? hm_number(options->fairness_weight) : hm_undefined(), err);
}

static bool suggest_topic(const hm_model *model, hm_str topic, hm_error *err)
{
    hm_suggestion best = { .wanted = topic };
    const char *workflow;

    HM_EACH (graph, model->graphs)
        hm_suggest(&best, (*graph)->subscribes);
    HM_EACH (declared, model->declared)
        hm_suggest(&best, (*declared)->name);
    for (size_t cursor = 0; (workflow = hm_map_next(model->workflows, &cursor));)
        hm_suggest(&best, hm_str_of(workflow));
    return hm_fail(err, err->code, "%s%s", err->message, hm_did_you_mean(&best));
}

static bool decide(hm_decision *out, hm_client *client, const hm_model *model,
                   const hm_client_request *request, hm_error *err)
{
    hm_requests *requests = client->requests;
    const hm_start_options *options = &request->options;
    hm_step_env env = hm_client_step_env(client);
    hm_start_request start = {
        .model = model,
        .topic = hm_str_of(request->topic),
        .jid = hm_str_of(request->unanswered ? request->jid : options->id),
        .spare_jid = hm_str_of(request->spare_jid),
        .header = { .gid = hm_str_of(request->gid),
                    .waiter = request->wants_result ? hm_str_of(requests->waiter) : HM_NO_STR,
                    .has_expire = options->has_expire,
                    .expire_ms = hm_duration_from_seconds(options->expire_seconds) },
        .is_workflow = options->workflow,
        .pending_ms = hm_duration_from_seconds(options->pending_seconds),
        .traceparent = hm_str_of(options->traceparent),
        .tracestate = hm_str_of(options->tracestate),
    };

    if (isnan(options->pending_seconds) || (options->has_expire && isnan(options->expire_seconds)))
        return hm_fail(err, HM_INVALID, "expire_seconds or pending_seconds is NaN, not a duration");
    if (options->workflow &&
        !hm_step_request_check(&(hm_step_request){ HM_KIND_START, .name = start.topic }, err))
        return false;
    if (options->id && !*options->id)
        return hm_fail(err, HM_INVALID, "the job's id is empty");
    if (!hm_trace_context_check(options->traceparent, options->tracestate, err))
        return false;
    if (!hm_client_parse(&start.data, client, request->data, "the data", err) ||
        !parse_fields(&start.search, client, options->search, "the search fields", "", err) ||
        !parse_fields(&start.marker, client, options->marker, "the marker fields", "-", err) ||
        !read_entity_and_hooks(&start, options, err) ||
        !read_precedence(&start.header.precedence, options, err) ||
        !parse_policy(&start, client, options->retry, err))
        return false;

    /* Indexes are sorted by this time, so each of a client's jobs gets a different one. */
    env.now_us = requests->last_start_us = HM_MAX(env.now_us, requests->last_start_us + 1);
    if (hm_decide_start(out, &env, &start, err))
        return true;
    return err->code == HM_NOT_FOUND && suggest_topic(model, start.topic, err);
}

bool hm_client_refused_start(const hm_client *client, const hm_resp *reply, hm_error *err)
{
    const char *server = hm_redis_name(client->store.redis);

    if (hm_str_starts(reply->text, HM_STR("OOM ")))
        return hm_fail(
            err, HM_UNAVAILABLE,
            "Redis at %s is out of memory; no job is accepted until running ones have ended",
            server);
    return hm_fail(err, HM_UNAVAILABLE, "Redis at %s answered: %s", server, reply->text.ptr);
}

static hm_str stored_result(hm_client *client, const hm_client_request *request)
{
    hm_buf text = hm_json_begin(&client->arena);

    hm_json_add_str(&text, "jid", hm_str_of(request->jid));
    if (request->existing)
        hm_json_add_value(&text, "existing", hm_boolean(true));
    return hm_json_end(&text);
}

static void handle_start_reply(hm_client *client, hm_client_request *request, const hm_resp *reply,
                               size_t index)
{
    hm_requests *requests = client->requests;
    const hm_resp *own = hm_resp_at(reply, index);
    int64_t verdict = own->count ? hm_resp_at(own, 0)->integer : own->integer;
    hm_str other = own->count ? hm_resp_at(own, 1)->text : HM_STR("");
    hm_error error;

    if (verdict == IN_HISTORY && request->restores < MOST_RESTORES) {
        request->restores++; /* it stays queued, and is sent again */
        return;
    }
    request->restores = 0;
    request->replaces = verdict == REPLACEABLE || verdict == TO_REPLACE;
    if (request->replaces) {
        snprintf(request->replaced_gid, sizeof request->replaced_gid, "%.*s", HM_STR_ARG(other));
        return;
    }
    request->existing = verdict == USED;
    if (request->existing)
        snprintf(request->gid, sizeof request->gid, "%.*s", HM_STR_ARG(other));
    if (request->existing && request->wants_result)
        hm_requests_follow(client, request);
    if (verdict == STORED || verdict == USED) {
        if (request->wants_result && client->on_stored)
            client->on_stored(request->tag, request->jid);
        if (request->wants_result)
            hm_client_request_wait(requests, &requests->queued, request);
        else
            hm_client_request_finish(requests, &requests->queued, request,
                                     stored_result(client, request), NULL);
        return;
    }
    if (reply->type == HM_RESP_ERROR)
        hm_client_refused_start(client, reply, &error);
    else
        hm_fail(&error, HM_CONFLICT, "job \"%s\" already exists%s", request->jid,
                hm_start_expects_conflict(&request->options)
                    ? ", and is of another topic or only reserves its id"
                    : "");
    hm_client_request_finish(requests, &requests->queued, request, HM_NO_STR, &error);
}

/* A request is finished only once the replicas have its job, so a failure leaves all unanswered. */
static bool send_starts(bool *stale, hm_client *client, const hm_starts *starts, hm_error *err)
{
    hm_start_scripts scripts = hm_starts_queue(starts);
    const hm_resp **replies = HM_NEW_ARRAY(&client->arena, const hm_resp *, scripts.count);

    HM_EACH (group, scripts)
        HM_EACH (request, *group)
            ((hm_client_request *)*request)->unanswered++;
    for (size_t i = 0; i < scripts.count; i++)
        if (!hm_redis_receive_any(&replies[i], client->store.redis, &client->arena, err))
            return false;
    if (!hm_client_wait_replicas(client, err))
        return false;
    for (size_t i = 0; i < scripts.count; i++) {
        *stale |= replies[i]->type == HM_RESP_NIL;
        for (size_t j = 0; j < scripts.items[i].count; j++) {
            hm_client_request *request = scripts.items[i].items[j];

            request->unanswered--;
            if (replies[i]->type != HM_RESP_NIL)
                handle_start_reply(client, request, replies[i], j);
        }
    }
    return true;
}

/* A job in history that the start may use or replace is put back, where start.lua finds it. */
static bool check_history(hm_client *client, const hm_client_request *request,
                          const hm_job_txn *job, hm_error *err)
{
    const char *mode = request->options.if_exists;
    bool replaces = request->options.signal || (mode && strcmp(mode, "replace") == 0);
    hm_str jid = job->jid;

    if (request->restores > 1 && replaces && !hm_archive_free_id(client, jid, err))
        return false;
    if (hm_archive_check_id(client, job, err))
        return !request->restores || hm_archive_restore(client, (hm_strs){ &jid, 1, 1 }, err);
    return err->code == HM_CONFLICT && hm_start_expects_conflict(&request->options) &&
           hm_archive_restore(client, (hm_strs){ &jid, 1, 1 }, err);
}

static void redraw_id(hm_client *client, hm_client_request *request, int partition,
                      hm_random *random)
{
    enum { MOST_DRAWS = 100, REDRAWN = 3 };
    hm_str jid = hm_str_of(request->spare_jid);

    for (int i = 0; i < MOST_DRAWS && hm_partition_of(&client->store, jid) != partition; i++)
        memcpy(request->spare_jid + jid.len - REDRAWN,
               hm_random_id(random, &client->arena, REDRAWN).ptr, REDRAWN);
}

/*
 * Part of Redis's work is for each partition that a start, a reply or a commit touches. So the
 * random ids of jobs that start together are drawn until they fall in the same partition. With a
 * call key the draws depend only on that key, so that a repeated call gets the same ids.
 */
static void group_random_ids(hm_client *client)
{
    enum { GROUP = 32 };
    hm_client_request *request = TAILQ_FIRST(&client->requests->queued);
    int partition = 0;

    for (int count = 0, grouped = 0; request && count < MAX_STARTS;
         request = TAILQ_NEXT(request, link), count++) {
        if (request->jid || request->options.id)
            continue;
        if (request->seed) {
            hm_call_key key = hm_call_key_of(request->seed, request->index);
            uint64_t group = request->seed + request->index / GROUP;

            redraw_id(client, request, (int)(group % (uint64_t)client->store.partitions), &key.ids);
            continue;
        }
        if (grouped++ % GROUP == 0)
            partition = hm_partition_of(&client->store, hm_str_of(request->spare_jid));
        redraw_id(client, request, partition, &client->random);
    }
}

/*
 * If a start is refused and the model is not `fresh`, the cached model may be out of date: set
 * *stale instead of failing the request.
 */
static bool start_some(bool *stale, hm_client *client, const hm_model *model, bool fresh,
                       hm_error *err)
{
    hm_requests *requests = client->requests;
    hm_arena *arena = &client->arena;
    hm_starts starts = hm_starts_begin(&client->store, arena);
    hm_client_request *request = TAILQ_FIRST(&requests->queued), *next;
    bool listens = false;

    starts.epoch = client->epoch;
    group_random_ids(client);
    for (int count = 0; request && count < MAX_STARTS && arena->used < MAX_BYTES;
         request = next, count++) {
        hm_decision decision;
        hm_start_conflict conflict;
        hm_error refusal;

        next = TAILQ_NEXT(request, link);
        listens |= request->wants_result;
        if (!decide(&decision, client, model, request, &refusal) ||
            !hm_start_conflict_read(&conflict, client, model, request, &decision.txn, &refusal)) {
            *stale = !fresh;
            if (*stale)
                break;
            hm_client_request_finish(requests, &requests->queued, request, HM_NO_STR, &refusal);
            continue;
        }

        bool generated = hm_str_is(decision.txn.jid, request->spare_jid);
        starts.ids_may_be_taken |= !generated || request->unanswered || request->seed;
        if (!generated && !check_history(client, request, &decision.txn, &refusal)) {
            *err = refusal;
            if (hm_client_lost_redis(client, err))
                return false;
            hm_client_request_set_jid(request, decision.txn.jid);
            hm_client_request_finish(requests, &requests->queued, request, HM_NO_STR, &refusal);
            continue;
        }
        hm_starts_add(&starts, &decision, &conflict, request->seed, request);
        hm_client_request_set_jid(request, decision.txn.jid);
    }
    return (!listens || hm_requests_subscribe(client, err)) &&
           (!starts.count || send_starts(stale, client, &starts, err));
}

/* Has an engine delete the jobs that new ones replace. Those requests are sent again. */
static bool free_replaced_ids(hm_client *client, hm_error *err)
{
    hm_requests *requests = client->requests;
    bool engine_answers = true;

    for (hm_client_request *request;
         (request = TAILQ_FIRST(&requests->queued)) && request->replaces;) {
        request->replaces = false;
        if (engine_answers && hm_delete_replaced_job(client, request, err)) {
            TAILQ_REMOVE(&requests->queued, request, link);
            TAILQ_INSERT_TAIL(&requests->queued, request, link);
            continue;
        }
        if (engine_answers && hm_client_lost_redis(client, err))
            return false;
        engine_answers &= err->code != HM_NO_ANSWER;
        if (!engine_answers)
            hm_fail(err, HM_UNAVAILABLE,
                    "job \"%s\" was not started: %s job has its id, and no engine is "
                    "running to remove that job",
                    request->jid, *request->replaced_gid ? "another" : "a failed");
        hm_client_request_finish(requests, &requests->queued, request, HM_NO_STR, err);
    }
    return true;
}

/* A function that no worker has registered may belong to an app that does not exist yet. */
static bool prepare_app(hm_client *client, hm_error *err)
{
    hm_client_request *request = TAILQ_FIRST(&client->requests->queued);

    for (int count = 0; request && count < MAX_STARTS && !client->app_prepared;
         request = TAILQ_NEXT(request, link), count++) {
        if (request->options.workflow &&
            !hm_register_workflow_app(&client->store, client->app, &client->arena, err))
            return false;
        client->app_prepared = request->options.workflow;
    }
    return true;
}

bool hm_requests_start(hm_client *client, hm_error *err)
{
    if (!hm_client_connect(client, err) || !hm_store_check_durability(&client->store, err) ||
        !hm_client_find_app(client, err) || !prepare_app(client, err))
        return false;

    const hm_model *model = hm_map_get(&client->catalog.active, client->app);
    for (int attempts = 0; attempts < STALE_ATTEMPTS; attempts++, model = NULL) {
        bool fresh = !model, stale = false;

        hm_arena_reset(&client->arena);
        if ((fresh && !hm_client_active(&model, client, err)) ||
            !start_some(&stale, client, model, fresh, err))
            return false;
        if (!stale)
            return free_replaced_ids(client, err);
        if (fresh && hm_store_uses_outbox(&client->store))
            hm_client_pause(-1); /* an activation is on its way to the partitions */
    }
    return hm_fail(err, HM_UNAVAILABLE,
                   "the partitions do not agree on the active version of app "
                   "\"%s\"; activate it again",
                   client->app.ptr);
}
