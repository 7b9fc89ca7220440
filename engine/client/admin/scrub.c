/* Deletes the jobs that match a filter. It uses only writes that a full Redis accepts. */
#include "engine/client/admin/bulk.h"
#include "engine/client/admin/erase.h"
#include "engine/client/archive.h"
#include "engine/expr/date.h"
#include "engine/store/archive.h"

enum { BATCH = 1000 };

typedef struct batch {
    hm_array rows; /* of hm_jobs */
    const char *state;
    hm_arena *arena; /* of the rows */
    hm_call_key key; /* as before the first attempt, so that each draws the same ids */
} batch;

static hm_str jid_of(hm_value row)
{
    return hm_as_str(hm_get(row, "jid"));
}

static int64_t created_ms_of(hm_value row)
{
    return (int64_t)hm_date_parse(hm_as_str(hm_get(row, "created")));
}

/* The event names the state and the start, so that a job that is not as listed is kept. */
static bool begin_event(hm_buf *text, const batch *jobs, hm_value row, hm_error *err)
{
    if (!hm_begin_command(text, jid_of(row).ptr, err))
        return false;
    hm_json_add_str(text, "state", hm_str_of(jobs->state));
    hm_json_add_int(text, "created", created_ms_of(row));
    return true;
}

static bool ask_engine(hm_client *client, const batch *jobs, hm_value row, hm_error *err)
{
    hm_outgoing_event outgoing = hm_outgoing_event_new(client);
    hm_buf text = { .arena = &client->arena };
    hm_str ignored;

    return (begin_event(&text, jobs, row, err) &&
            hm_send_command(&ignored, client, &outgoing, jid_of(row).ptr, HM_EVENT_SCRUB, &text,
                            err)) ||
           err->code == HM_NOT_FOUND || err->code == HM_CONFLICT;
}

/* Whether the header is that of the listed job, and not of a later one with its id. */
static bool is_listed_job(hm_client *client, hm_value row, hm_str header)
{
    hm_job_fields job = { .partial = true };
    hm_job_txn txn;

    if (!header.ptr)
        return false;
    hm_fields_put(&job, HM_STR(HM_FIELD_STATUS), HM_STR("0"));
    hm_fields_put(&job, HM_STR(HM_FIELD_HEADER), header);
    hm_fields_put(&job, HM_STR(HM_FIELD_PROGRESS), HM_STR(""));
    hm_txn_open(&txn, &job, client->app, jid_of(row), &client->arena);

    hm_value created = hm_client_time(client, txn.header.created_us / 1000);
    hm_fields_clear(&job);
    return hm_str_compare(created.string, hm_as_str(hm_get(row, "created"))) <= 0;
}

static bool mark_undeleted(hm_strs *deleted, hm_client *client, const batch *jobs, hm_error *err)
{
    const hm_resp *header;

    HM_EACH (row, jobs->rows) {
        hm_key_scope scope =
            hm_key_scope_of(&client->store, &client->arena, client->app, jid_of(*row));

        hm_redis_queue(client->store.redis, "HGET %S " HM_FIELD_HEADER,
                       hm_job_key(&scope, jid_of(*row)));
    }
    HM_EACH (row, jobs->rows) {
        if (!hm_redis_receive_any(&header, client->store.redis, &client->arena, err))
            return false;
        if (header->type != HM_RESP_ERROR && !is_listed_job(client, *row, header->text)) {
            if (!header->text.ptr)
                HM_PUSH(&client->arena, *deleted, jid_of(*row));
            continue;
        }

        hm_error refusal;
        hm_fail(&refusal, HM_CONFLICT, "job \"%s\" changed meanwhile, and was not deleted",
                jid_of(*row).ptr);
        hm_bulk_refuse(*row, &refusal, jobs->arena);
    }
    return true;
}

/* A listed job whose id was reused exists only in history, so the archiver must delete it. */
static bool erase_from_history(hm_client *client, const batch *jobs, hm_error *err)
{
    hm_store *store = &client->store;
    hm_arena *arena = &client->arena;
    hm_str label = hm_format(arena, HM_ERASE_ALL "%S", client->app);
    hm_ops ops = hm_ops_in(arena);

    if (!store->settings.history)
        return true;
    HM_EACH (row, jobs->rows)
        if (hm_get(*row, "refusal").type == HM_UNDEFINED)
            hm_ops_append(
                &ops, hm_deleted_jobs_key(store, arena, hm_partition_of(store, jid_of(*row))),
                label, hm_format(arena, "%I %S", created_ms_of(*row) * 1000 + 999, jid_of(*row)));
    return hm_ops_run(store, &ops, arena, err) && hm_client_wait_replicas(client, err);
}

/* A partition handles its events in order, so only the last one of each asks for an answer. */
static bool try_batch(hm_str *result, hm_client *client, void *argument, hm_error *err)
{
    const batch *jobs = argument;
    hm_store *store = &client->store;
    hm_arena *arena = &client->arena;
    hm_strs listed = { 0 }, deleted = { 0 };
    hm_value *last = HM_NEW_ARRAY(arena, hm_value, (size_t)store->partitions);
    hm_strs *others = HM_NEW_ARRAY(arena, hm_strs, (size_t)store->partitions);

    *result = HM_STR("");
    client->key = jobs->key;
    HM_EACH (row, jobs->rows)
        HM_PUSH(arena, listed, jid_of(*row));
    if (!hm_archive_restore(client, listed, err))
        return false;
    HM_EACH (row, jobs->rows) {
        int partition = hm_partition_of(store, jid_of(*row));
        hm_buf text = { .arena = arena };

        if (last[partition].type == HM_UNDEFINED) {
            last[partition] = *row;
            continue;
        }
        if (!begin_event(&text, jobs, *row, err))
            return false;
        HM_PUSH(arena, others[partition], hm_json_end(&text));
    }

    hm_outgoing_event outgoing = hm_outgoing_event_new(client);
    hm_str label = hm_event_label(arena, HM_EVENT_SCRUB, client->app);
    for (int partition = 0; partition < store->partitions; partition++)
        if (others[partition].count &&
            !hm_outgoing_events_send(&outgoing, client, partition, label, others[partition], err))
            return false;
    for (int partition = 0; partition < store->partitions; partition++)
        if (last[partition].type != HM_UNDEFINED && !ask_engine(client, jobs, last[partition], err))
            return false;
    return mark_undeleted(&deleted, client, jobs, err) && erase_from_history(client, jobs, err) &&
           hm_erase_remains(client, deleted, err);
}

static bool scrub_page(hm_client *client, hm_array rows, const hm_jobs_options *filter,
                       hm_arena *arena, hm_error *err)
{
    for (size_t done = 0; done < rows.count; done += BATCH) {
        batch jobs = { { .items = rows.items + done, .count = HM_MIN(rows.count - done, BATCH) },
                       filter->state,
                       arena,
                       client->key };

        if (!hm_client_call_app(NULL, client, try_batch, &jobs, err))
            return false;
    }
    if (rows.count)
        hm_client_log_action(client, client->app, "deleted %I %s jobs of the topic \"%s\"",
                             (int64_t)rows.count, filter->state,
                             filter->topic ? filter->topic : "*");
    return true;
}

bool hm_scrub_jobs(const char **out, hm_client *client, const hm_jobs_options *filter,
                   hm_error *err)
{
    const hm_bulk_command command = { "scrub", "done", .on_page = scrub_page };

    return hm_bulk_run(out, client, filter, &command, err);
}
