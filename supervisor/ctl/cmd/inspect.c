/* The commands that read jobs. */
#include "supervisor/ctl/cmd/handlers.h"
#include "supervisor/ctl/core/job_error.h"
#include "supervisor/ctl/core/output.h"
#include "supervisor/ctl/core/table.h"

const char *ctl_status_name(int64_t status)
{
    if (status >= 0)
        return status ? "running" : "done";
    return status == -1 ? "pending" : "interrupted";
}

/* Sets the member `key` to the error {"code", "message"} as one line of text. */
static void flatten_error(hm_ctl *ctl, hm_value object, const char *key, hm_value error)
{
    if (error.type == HM_OBJECT)
        hm_set(&ctl->arena, object, key,
               hm_string(hm_format(&ctl->arena, "%S (%s)", ctl_error_summary(&ctl->arena, error),
                                   ctl_field(ctl, error, "code"))));
}

void ctl_show_state(hm_ctl *ctl, hm_value result)
{
    static const ctl_column fields[] = {
        { "job", "jid", CELL_TEXT },
        { "topic", "tpc", CELL_TEXT },
        { "version", "vrs", CELL_TEXT },
        { "parent", "pj", CELL_TEXT },
        { "state", "state", CELL_TEXT },
        { "error", "err", CELL_TEXT },
        { "created", "jc", CELL_TIME },
        { "updated", "ju", CELL_TIME },
        { 0 },
    };
    hm_value job = hm_object_copy(&ctl->arena, hm_get(result, "metadata"));
    hm_value error = hm_json_read(hm_as_str(hm_get(job, "err")), &ctl->arena);
    int64_t status = hm_as_int(hm_get(job, "js"), 0);

    hm_set(&ctl->arena, job, "state",
           hm_text(!status && error.type != HM_UNDEFINED ? "failed" : ctl_status_name(status)));
    flatten_error(ctl, job, "err", error);
    ctl_print_record(&ctl->arena, job, fields);
    ctl_print_indented(hm_get(result, "data"));
    ctl_print_error_lines(&ctl->arena, "error", hm_get(result, "error"));
}

void ctl_show_status(hm_ctl *ctl, hm_value result)
{
    ctl_say("%s (%s)", ctl_field(ctl, result, "status"),
            ctl_status_name(hm_as_int(hm_get(result, "status"), 0)));
}

void ctl_show_raw(hm_ctl *ctl, hm_value result)
{
    static const ctl_column columns[] = {
        { "FIELD", "field", CELL_TEXT },
        { "VALUE", "value", CELL_TEXT },
        { 0 },
    };
    hm_value rows = hm_array_new(&ctl->arena);

    HM_EACH_MEMBER (field, result) {
        hm_value row = hm_object_new(&ctl->arena);

        hm_set(&ctl->arena, row, "field", hm_string(field->key));
        hm_set(&ctl->arena, row, "value", field->value);
        hm_array_push(&ctl->arena, rows, row);
    }
    ctl_print_table(&ctl->arena, rows, columns, "no fields");
}

/* A function's conditions all wait on one internal topic, which says nothing to its author. */
static hm_value without_signal_topic(hm_arena *arena, hm_value waiting_for)
{
    static const char topic_end[] = ".wfs.signal with key ";
    const char *text = hm_arena_copy(arena, hm_as_str(waiting_for)).ptr;
    const char *end = text ? strstr(text, topic_end) : NULL;
    const char *start = end ? memrchr(text, ' ', (size_t)(end - text)) : NULL;

    if (!start)
        return waiting_for;
    return hm_string(hm_format(arena, "%S with key %s", (hm_str){ text, (size_t)(start - text) },
                               end + strlen(topic_end)));
}

static void prepare_open_run(hm_ctl *ctl, hm_value run, bool is_workflow)
{
    hm_arena *arena = &ctl->arena;
    hm_value error = hm_get(run, "error"), name = hm_get(run, "name");

    if (error.type == HM_OBJECT)
        hm_set(arena, run, "last_error", ctl_error_cell(arena, error));
    hm_set(arena, run, "activity",
           name.type == HM_STRING ? name : hm_string(ctl_run_name(ctl, run)));
    if (is_workflow)
        hm_set(arena, run, "waiting_for", without_signal_topic(arena, hm_get(run, "waiting_for")));
}

void ctl_show_description(hm_ctl *ctl, hm_value result)
{
    static const ctl_column fields[] = {
        { "job", "jid", CELL_TEXT },
        { "topic", "topic", CELL_TEXT },
        { "entity", "entity", CELL_TEXT },
        { "priority", "priority", CELL_TEXT },
        { "fairness", "fairness", CELL_TEXT },
        { "version", "version", CELL_TEXT },
        { "build", "build", CELL_TEXT },
        { "state", "state", CELL_TEXT },
        { "phase", "phase", CELL_TEXT },
        { "error", "error", CELL_TEXT },
        { "failed in", "failed_in", CELL_TEXT },
        { "undone", "compensated", CELL_TEXT },
        { "not undone", "uncompensated", CELL_TEXT },
        { "stuck", "stuck", CELL_TEXT },
        { "created", "created", CELL_TIME },
        { "updated", "updated", CELL_TIME },
        { "paused", "paused", CELL_TIME },
        { "deadline", "deadline", CELL_TIME },
        { "expires", "expires", CELL_TIME },
        { 0 },
    };
    static const ctl_column columns[] = {
        { "ACTIVITY", "activity", CELL_TEXT },
        { "TYPE", "type", CELL_TEXT },
        { "WAITED", "waited_ms", CELL_DURATION },
        { "ATTEMPT", "attempt", CELL_NUMBER },
        { "WAITING FOR", "waiting_for", CELL_TEXT },
        { "LAST ERROR", "last_error", CELL_TEXT },
        { 0 },
    };
    static const ctl_column step_columns[] = {
        { "STEP", "step", CELL_NUMBER },
        { "KIND", "kind", CELL_TEXT },
        { "NAME", "name", CELL_TEXT },
        { "WAITED", "waited_ms", CELL_DURATION },
        { "ATTEMPT", "attempt", CELL_NUMBER },
        { "WAITING FOR", "waiting_for", CELL_TEXT },
        { "LAST ERROR", "last_error", CELL_TEXT },
        { 0 },
    };
    static const ctl_column actions[] = { { "ACTION", "action", CELL_TEXT },
                                          { "BY", "by", CELL_TEXT },
                                          { "AT", "at", CELL_TIME },
                                          { 0 } };

    hm_value error = hm_get(result, "error"), not_undone = hm_get(error, "uncompensated");
    bool is_workflow = hm_is_true(hm_get(result, "workflow"));

    hm_set(&ctl->arena, result, "uncompensated", not_undone);
    if (!is_workflow)
        hm_set(&ctl->arena, result, "failed_in", hm_get(error, "activity"));
    if (hm_is_true(hm_get(result, "compensated")))
        hm_set(&ctl->arena, result, "compensated",
               hm_text(hm_items(not_undone).count ? "compensated in part" : "compensated"));
    flatten_error(ctl, result, "error", error);
    HM_EACH_ITEM (run, hm_get(result, "open"))
        prepare_open_run(ctl, *run, is_workflow);
    ctl_print_record(&ctl->arena, result, fields);
    ctl_print(HM_STR("\n"));
    ctl_print_table(&ctl->arena, hm_get(result, "open"), is_workflow ? step_columns : columns,
                    "no open runs");
    HM_EACH_ITEM (run, hm_get(result, "open"))
        ctl_print_run_progress(ctl, *run);
    if (hm_items(hm_get(result, "actions")).count) {
        ctl_print(HM_STR("\n"));
        ctl_print_table(&ctl->arena, hm_get(result, "actions"), actions, "");
    }
    ctl_print_error_lines(&ctl->arena, "error", error);
    HM_EACH_ITEM (run, hm_get(result, "open")) {
        hm_str title = hm_format(&ctl->arena, "last error of %s", ctl_field(ctl, *run, "activity"));

        ctl_print_error_lines(&ctl->arena, title.ptr, hm_get(*run, "error"));
    }
}

void ctl_show_jobs(hm_ctl *ctl, hm_value result)
{
    static const ctl_column columns[] = {
        { "JOB", "jid", CELL_TEXT },
        { "TOPIC", "topic", CELL_TEXT },
        { "STATE", "state", CELL_TEXT },
        { "CREATED", "created", CELL_TIME },
        { "ENDED", "ended", CELL_TIME },
        { "ERROR", "error", CELL_TEXT },
        { 0 },
    };
    hm_str next = hm_as_str(hm_get(result, "next"));

    if (ctl_option(ctl, PARAM_COUNT_ALL)) {
        ctl_say("%s", ctl_field(ctl, result, "count"));
        return;
    }
    HM_EACH_ITEM (job, hm_get(result, "jobs"))
        hm_set(&ctl->arena, *job, "error", ctl_error_cell(&ctl->arena, hm_get(*job, "error")));
    ctl_print_table(&ctl->arena, hm_get(result, "jobs"),
                    ctl_with_build_column(ctl, hm_get(result, "jobs"), columns), "no jobs");
    if (hm_as_int(hm_get(result, "count"), 0))
        ctl_warn("jobs that match: %s%s", ctl_field(ctl, result, "count"),
                 hm_is_true(hm_get(result, "count_capped")) ? " or more; --count counts them all"
                                                            : "");
    if (next.len)
        ctl_warn("for the next page, add --after %s", ctl_shell_quote(&ctl->arena, next));
}
