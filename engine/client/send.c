/* Sends events, commands and signals from a client to a log, and waits for commands' answers. */
#include "common/base/clock.h"
#include "common/base/utf8.h"
#include "engine/client/archive.h"

#include <stdio.h>

static const unsigned char send_lua[] = {
#include "engine/client/send.inc"
    '\0'
};
static const hm_script send_script = { send_lua, HM_SCRIPT_ALLOW_OOM };

enum { ID_LENGTH = 16, MAX_BLOCK_MS = 2000, DEDUP_SLACK_MS = 15000 };

hm_outgoing_event hm_outgoing_event_new(hm_client *client)
{
    hm_outgoing_event outgoing = { .deadline_ms = hm_monotonic_ms() + client->patience_ms,
                                   .keyed = client->key.seed };

    snprintf(outgoing.id, sizeof outgoing.id, "%s",
             hm_random_id(hm_client_ids(client), &client->arena, ID_LENGTH).ptr);
    return outgoing;
}

static hm_str dedup_key(const hm_outgoing_event *outgoing, hm_client *client, int log)
{
    return hm_store_log_key(&client->store, &client->arena, log, "sent:%s", outgoing->id);
}

bool hm_outgoing_events_send(const hm_outgoing_event *outgoing, hm_client *client, int log,
                             hm_str label, hm_strs texts, hm_error *err)
{
    hm_arena *arena = &client->arena;
    hm_words keys = hm_words_in(arena), args = hm_words_in(arena);

    hm_words_add(&keys, "%S %S", hm_inbox_key(&client->store, arena, log),
                 dedup_key(outgoing, client, log));
    hm_words_add(&args, "%S %I", label,
                 client->patience_ms + DEDUP_SLACK_MS + (outgoing->keyed ? HM_CALL_KEY_MS : 0));
    HM_EACH (text, texts)
        hm_words_str(&args, *text);
    return hm_store_check_durability(&client->store, err) &&
           hm_redis_eval(NULL, client->store.redis, &send_script, &keys, &args, arena, err) &&
           hm_client_wait_replicas(client, err);
}

bool hm_outgoing_event_send(const hm_outgoing_event *outgoing, hm_client *client, int log,
                            hm_str label, hm_str text, hm_error *err)
{
    return hm_outgoing_events_send(outgoing, client, log, label, (hm_strs){ &text, 1, 1 }, err);
}

static bool was_sent(bool *out, const hm_outgoing_event *outgoing, hm_client *client, int log,
                     hm_error *err)
{
    const hm_resp *marked;

    if (!hm_redis_call(&marked, client->store.redis, &client->arena, err, "EXISTS %S",
                       dedup_key(outgoing, client, log)))
        return false;
    *out = marked->integer;
    return true;
}

/* Errors are ignored: the call has its answer and must not be retried, and these keys expire. */
static void delete_keys(const hm_outgoing_event *outgoing, hm_client *client, int log,
                        hm_str stream)
{
    hm_error ignored;

    hm_redis_queue(client->store.redis, "DEL %S", stream);
    hm_redis_queue(client->store.redis, "DEL %S", dedup_key(outgoing, client, log));
    hm_redis_drain(client->store.redis, 2, &client->arena, &ignored);
}

bool hm_outgoing_event_call(const hm_outgoing_event *outgoing, hm_client *client, int log,
                            hm_str label, hm_buf *text, const char *who, hm_error *err)
{
    hm_arena *arena = &client->arena;
    hm_str name = outgoing->keyed
                      ? hm_arena_printf(arena, "%s%c", outgoing->id, HM_KEPT_STREAM_MARK)
                      : hm_str_of(outgoing->id);
    hm_str stream = hm_store_control_stream_key(&client->store, arena, name);
    const hm_resp *reply;

    hm_json_add_str(text, "answer", name);
    if (!hm_outgoing_event_send(outgoing, client, log, label, hm_json_end(text), err))
        return false;
    do {
        int left_ms = hm_ms_until(outgoing->deadline_ms);

        if (!left_ms)
            return hm_fail(err, HM_NO_ANSWER, "no answer in %d s from %s",
                           (int)(client->patience_ms / 1000), who);
        if (!hm_redis_call(&reply, client->store.redis, arena, err, "XREAD BLOCK %I STREAMS %S 0-0",
                           (int64_t)HM_MIN(left_ms, MAX_BLOCK_MS), stream))
            return false;
    } while (!reply->count);

    const hm_resp *entry = hm_resp_at(hm_resp_at(hm_resp_at(reply, 0), 1), 0);
    hm_value answer = hm_json_read(hm_resp_at(hm_resp_at(entry, 1), 1)->text, arena);
    int code = (int)hm_as_int(hm_get(answer, "code"), 0);
    if (!outgoing->keyed)
        delete_keys(outgoing, client, log, stream);
    return !code || hm_fail(err, code, "%.*s", HM_STR_ARG(hm_as_str(hm_get(answer, "message"))));
}

bool hm_begin_command(hm_buf *text, const char *jid, hm_error *err)
{
    hm_address address = { .jid = hm_str_of(jid) };

    if (!address.jid.len || hm_utf8_valid_length(address.jid) < address.jid.len)
        return hm_fail(err, HM_NOT_FOUND, "job \"%.*s\" not found", HM_STR_ARG(address.jid));
    hm_event_begin(text, &address);
    return true;
}

bool hm_send_command(hm_str *result, hm_client *client, const hm_outgoing_event *outgoing,
                     const char *jid, const char *kind, hm_buf *text, hm_error *err)
{
    hm_str id = hm_str_of(jid);

    /* The engine would restore the job too, but with no timeout while Postgres is down. */
    if (!hm_archive_restore(client, (hm_strs){ &id, 1, 1 }, err))
        return false;
    *result = hm_client_string_result(client, "jid", id);
    hm_json_add_str(text, "by", client->actor);
    return hm_outgoing_event_call(
        outgoing, client, hm_partition_of(&client->store, hm_str_of(jid)),
        hm_event_label(&client->arena, kind, client->app), text,
        "an engine; the request is stored, and takes effect when one runs", err);
}

/* Where a signal goes. A job that may still be merged gets it, and passes it to the job that runs.
 */
typedef struct signal_path {
    int log;
    bool had_choice; /* an earlier attempt may have gone through the job */
} signal_path;

/* Addresses a signal to a job. The generation keeps it from a later job with the same id. */
static bool add_job(signal_path *path, hm_buf *text, hm_client *client, hm_str jid, bool descend,
                    hm_error *err)
{
    hm_job_fields job = { 0 };
    hm_job_txn txn;
    bool ok = hm_client_load(&txn, &job, client, jid, false, err);

    if (ok && txn.progress.status <= 0 && !(descend && txn.progress.has_children))
        ok = hm_fail(err, HM_CONFLICT, "job \"%.*s\" %s, so it takes no signals", HM_STR_ARG(jid),
                     txn.progress.status == HM_STATUS_PENDING ? "is pending" : "has ended");
    if (ok) {
        hm_json_add_str(text, "job", jid);
        hm_json_add_str(text, "generation", txn.header.gid);
        if (descend)
            hm_json_add_value(text, "descend", hm_boolean(true));
        path->had_choice = txn.progress.permits_made > 0;
    }
    if (ok && txn.progress.unadmitted) {
        hm_json_add_text(text, "metadata", hm_client_string_result(client, "jid", jid));
        path->log = hm_partition_of(&client->store, jid);
    }
    hm_fields_clear(&job);
    return ok;
}

static bool was_signal_sent(bool *out, const hm_outgoing_event *outgoing, hm_client *client,
                            hm_str jid, hm_error *err)
{
    return was_sent(out, outgoing, client, HM_SIGNAL_LOG, err) &&
           (*out || was_sent(out, outgoing, client, hm_partition_of(&client->store, jid), err));
}

bool hm_send_signal(hm_str *result, hm_client *client, const hm_outgoing_event *outgoing,
                    const char *jid, bool descend, hm_buf *text, hm_error *err)
{
    signal_path path = { .log = HM_SIGNAL_LOG };
    bool sent = false;

    *result = hm_client_string_result(client, "id", hm_str_of(outgoing->id));
    if (jid && !add_job(&path, text, client, hm_str_of(jid), descend, err)) {
        /* An earlier attempt whose reply was lost may have sent it, and so have ended the job. */
        return (err->code == HM_NOT_FOUND || err->code == HM_CONFLICT) &&
               was_signal_sent(&sent, outgoing, client, hm_str_of(jid), err) && sent;
    }
    if (path.had_choice && !was_signal_sent(&sent, outgoing, client, hm_str_of(jid), err))
        return false;
    hm_json_add_str(text, "by", client->actor);
    hm_buf_putc(text, '}');
    return sent ? hm_client_wait_replicas(client, err)
                : hm_outgoing_event_send(
                      outgoing, client, path.log,
                      hm_event_label(&client->arena, HM_EVENT_SIGNAL, client->app),
                      hm_buf_str(text), err);
}
