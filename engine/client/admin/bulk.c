#include "engine/client/admin/bulk.h"

#include "engine/client/read/job_filter.h"
#include "engine/step/step.h"

enum { DEFAULT_LIMIT = 1000 };

void hm_bulk_refuse(hm_value row, const hm_error *refusal, hm_arena *arena)
{
    hm_value error = hm_object_new(arena);

    hm_set(arena, error, "code", hm_number(refusal->code));
    hm_set(arena, error, "message", hm_string(hm_format(arena, "%s", refusal->message)));
    hm_set(arena, row, "refusal", error);
}

/* A repeated call acts on the jobs that the first one listed, and not on the next page. */
static bool try_remember(hm_str *result, hm_client *client, void *listed, hm_error *err)
{
    *result = hm_str_of(listed);
    return hm_client_remember(result, client, err);
}

/* History also lists the earlier jobs of an id, while a command would reach the latest. */
static bool load_listed(hm_job_txn *txn, hm_job_fields *job, hm_client *client, hm_value row,
                        bool whole, hm_error *err)
{
    hm_str jid = hm_as_str(hm_get(row, "jid"));

    return hm_client_load(txn, job, client, jid, whole, err) &&
           (hm_str_eq(hm_client_time(client, txn->header.created_us / 1000).string,
                      hm_as_str(hm_get(row, "created"))) ||
            hm_fail(err, HM_CONFLICT, "job \"%s\" has ended, and a later job has its id", jid.ptr));
}

static bool try_check_id(hm_str *result, hm_client *client, void *listed, hm_error *err)
{
    hm_job_fields job = { 0 };
    hm_job_txn txn;
    bool ok = load_listed(&txn, &job, client, *(hm_value *)listed, false, err);

    (void)result;
    hm_fields_clear(&job);
    return ok;
}

static bool act_on(hm_client *client, hm_value row, const hm_bulk_command *command, hm_error *err)
{
    return (hm_get(row, "ended").type != HM_STRING ||
            hm_client_call_app(NULL, client, try_check_id, &row, err)) &&
           command->on_job(client, hm_as_str(hm_get(row, "jid")).ptr, command->options, err);
}

typedef struct preview {
    hm_value row;
    const hm_bulk_command *command;
} preview;

/* Gives the command's event a turn, as an engine would, and loads what that turn needs. */
static bool decide(hm_decision *out, hm_client *client, hm_job_fields *job, const preview *asked,
                   hm_error *err)
{
    hm_arena *arena = &client->arena;
    hm_buf text = { .arena = arena };
    const hm_model *model;
    hm_event event;
    hm_job_txn txn;

    if (!load_listed(&txn, job, client, asked->row, false, err))
        return false;
    hm_event_begin(&text, &(hm_address){ .jid = txn.jid });
    hm_json_add_str(&text, "from", hm_str_of(asked->command->from));
    hm_json_add_str(&text, "answer", HM_STR("preview"));
    if (!hm_event_parse(&event, hm_event_label(arena, asked->command->event, client->app),
                        hm_json_end(&text), arena, err))
        return false;
    for (bool whole = false;;) {
        hm_step_env env = hm_client_step_env(client);

        if (hm_decide(out, &env, job, &event))
            return true;
        if (out->missing_version.ptr) {
            if (!hm_catalog_load(&model, &client->catalog, client->app, out->missing_version, arena,
                                 err))
                return false;
            continue;
        }
        if (whole)
            return hm_fail(err, HM_FAILED, "job \"%s\" could not be loaded", txn.jid.ptr);
        whole = true;
        hm_fields_clear(job);
        if (!load_listed(&txn, job, client, asked->row, true, err))
            return false;
    }
}

static bool try_preview(hm_str *result, hm_client *client, void *asked, hm_error *err)
{
    hm_job_fields job = { 0 };
    hm_decision decision;
    bool ok = decide(&decision, client, &job, asked, err);

    (void)result;
    for (size_t i = 0; ok && i < decision.effects.count; i++) {
        const hm_effect *effect = &decision.effects.items[i];
        hm_value answer = effect->kind == HM_EFFECT_ANSWER
                              ? hm_json_read(effect->text, &client->arena)
                              : hm_undefined();
        hm_str message = hm_as_str(hm_get(answer, "message"));

        if (message.ptr)
            ok = hm_fail(err, (int)hm_as_int(hm_get(answer, "code"), HM_FAILED), "%.*s",
                         HM_STR_ARG(message));
    }
    hm_fields_clear(&job);
    return ok;
}

/* Fails as the command would, and stores nothing. */
static bool preview_on(hm_client *client, hm_value row, const hm_bulk_command *command,
                       hm_error *err)
{
    return hm_client_call_app(NULL, client, try_preview, &(preview){ row, command }, err);
}

/* An outage ends the call. Any other refusal concerns one job, and the others continue. */
static bool act_on_each(hm_client *client, hm_array rows, const hm_bulk_command *command,
                        bool dry_run, hm_arena *arena, hm_error *err)
{
    HM_EACH (row, rows) {
        if ((dry_run ? preview_on : act_on)(client, *row, command, err))
            continue;
        if (err->code == HM_UNAVAILABLE || err->code == HM_NO_ANSWER)
            return row > rows.items &&
                   hm_wrap(err, "after %zu jobs of this page", (size_t)(row - rows.items));
        hm_bulk_refuse(*row, err, arena);
    }
    return true;
}

static bool act(hm_client *client, hm_value page, const hm_jobs_options *filter,
                const hm_bulk_command *command, hm_arena *arena, hm_error *err)
{
    hm_array rows = hm_items(hm_get(page, "jobs"));

    if (filter->dry_run)
        return command->on_page || act_on_each(client, rows, command, true, arena, err);
    if (command->on_page ? !command->on_page(client, rows, filter, arena, err)
                         : !act_on_each(client, rows, command, false, arena, err))
        return false;
    HM_EACH (row, rows) {
        hm_value listed = *row;

        *row = hm_object_new(arena);
        hm_set(arena, *row, "jid", hm_get(listed, "jid"));
        hm_set(arena, *row, "error", hm_get(listed, "refusal"));
    }
    return true;
}

bool hm_bulk_run(const char **out, hm_client *client, const hm_jobs_options *given,
                 const hm_bulk_command *command, hm_error *err)
{
    hm_jobs_options filter;
    const char *listed;

    hm_options_read(&filter, sizeof filter, given);
    if (!filter.topic && !filter.state && !hm_filter_needs_history(&filter))
        return hm_fail(err, HM_INVALID,
                       "%s needs a topic or a state, or another filter, to find jobs",
                       command->name);
    filter.size = sizeof filter;
    filter.state = filter.state ? filter.state : command->default_state;
    filter.limit = filter.limit ? filter.limit : DEFAULT_LIMIT;
    if (!hm_jobs(&listed, client, &filter, err) ||
        !hm_client_call(&listed, client, try_remember, (void *)listed, err))
        return false;

    hm_arena arena = { 0 };
    hm_value page = hm_json_read(hm_str_of(listed), &arena);
    bool ok = act(client, page, &filter, command, &arena, err);

    if (filter.dry_run)
        hm_set(&arena, page, "dry_run", hm_boolean(true));
    if (ok && out)
        *out = hm_client_set_result(client, hm_json_text(&arena, page));
    hm_arena_free(&arena);
    return ok;
}

static bool cancel(hm_client *client, const char *jid, const void *reason, hm_error *err)
{
    return hm_cancel(NULL, client, jid, reason, err);
}

bool hm_cancel_jobs(const char **out, hm_client *client, const hm_jobs_options *filter,
                    const char *reason, hm_error *err)
{
    const hm_bulk_command command = { "cancel", "running,paused", cancel, .options = reason,
                                      .event = HM_EVENT_CANCEL };

    return hm_bulk_run(out, client, filter, &command, err);
}

static bool interrupt(hm_client *client, const char *jid, const void *options, hm_error *err)
{
    return hm_interrupt(NULL, client, jid, options, err);
}

bool hm_interrupt_jobs(const char **out, hm_client *client, const hm_jobs_options *filter,
                       const hm_interrupt_options *options, hm_error *err)
{
    const hm_bulk_command command = { "interrupt", "running,paused", interrupt, .options = options,
                                      .event = HM_EVENT_INTERRUPT };

    return hm_bulk_run(out, client, filter, &command, err);
}

static bool pause_job(hm_client *client, const char *jid, const void *unused, hm_error *err)
{
    (void)unused;
    return hm_pause(NULL, client, jid, err);
}

bool hm_pause_jobs(const char **out, hm_client *client, const hm_jobs_options *filter,
                   hm_error *err)
{
    const hm_bulk_command command = { "pause", "running", .on_job = pause_job,
                                      .event = HM_EVENT_PAUSE_JOB };

    return hm_bulk_run(out, client, filter, &command, err);
}

static bool resume_job(hm_client *client, const char *jid, const void *unused, hm_error *err)
{
    (void)unused;
    return hm_resume(NULL, client, jid, err);
}

bool hm_resume_jobs(const char **out, hm_client *client, const hm_jobs_options *filter,
                    hm_error *err)
{
    const hm_bulk_command command = { "resume", "paused", .on_job = resume_job,
                                      .event = HM_EVENT_RESUME_JOB };

    return hm_bulk_run(out, client, filter, &command, err);
}

static bool retry(hm_client *client, const char *jid, const void *step, hm_error *err)
{
    return hm_retry_from(NULL, client, jid, step, err);
}

bool hm_retry_jobs(const char **out, hm_client *client, const hm_jobs_options *filter,
                   const char *step, hm_error *err)
{
    const hm_bulk_command command = {
        "retry", "failed", retry, .options = step, .event = HM_EVENT_REOPEN, .from = step
    };

    return hm_bulk_run(out, client, filter, &command, err);
}
