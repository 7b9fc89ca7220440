/* The commands that start jobs and wait for them. */
#include "common/base/traceparent.h"
#include "supervisor/ctl/cmd/batch.h"
#include "supervisor/ctl/cmd/handlers.h"
#include "supervisor/ctl/core/job_error.h"
#include "supervisor/ctl/core/output.h"
#include "supervisor/ctl/core/submit.h"
#include "supervisor/ctl/core/table.h"

#include <stdlib.h>

static bool read_start_options(hm_start_options *out, hm_ctl *ctl, hm_error *err)
{
    bool batched = ctl_option(ctl, PARAM_BATCH);

    if (batched && ctl_option(ctl, PARAM_ID))
        return hm_fail(err, HM_INVALID, "--id names one job; with --batch use --id-field");
    if (!batched && (ctl_option(ctl, PARAM_ID_FIELD) || ctl_option(ctl, PARAM_CONCURRENCY)))
        return hm_fail(err, HM_INVALID, "--id-field and --concurrency need --batch");
    *out = op_start_options(ctl->options);
    out->traceparent = ctl_option(ctl, PARAM_TRACEPARENT);
    out->tracestate = ctl_option(ctl, PARAM_TRACESTATE);

    /* $TRACESTATE belongs to the trace in $TRACEPARENT. */
    if (!out->traceparent && !out->tracestate)
        out->tracestate = hm_tracestate_if_valid(getenv("TRACESTATE"));
    if (!out->traceparent)
        out->traceparent = hm_traceparent_if_valid(getenv("TRACEPARENT"));
    return true;
}

static bool set_outcome(hm_ctl *ctl, const hm_outcome *outcome)
{
    ctl->result = outcome->result;
    ctl->status = ctl_outcome_status(outcome);
    return true;
}

static bool start_jobs(hm_ctl *ctl, int64_t timeout_ms, hm_error *err)
{
    const char *topic = ctl_arg(ctl, 0);
    hm_start_options options;
    hm_outcome outcome;
    ctl_data data;

    if (!read_start_options(&options, ctl, err))
        return false;
    if (ctl_option(ctl, PARAM_BATCH))
        return ctl_batch(ctl, &options, timeout_ms, err);
    return ctl_read_data(&data, ctl, ctl_arg(ctl, 1), "DATA", err) && ctl_connect(ctl, err) &&
           ctl_run_job(&outcome, ctl, topic, data.text, &options, timeout_ms, err) &&
           set_outcome(ctl, &outcome);
}

bool ctl_start(hm_ctl *ctl, hm_error *err)
{
    return start_jobs(ctl, HM_STORED, err);
}

bool ctl_run(hm_ctl *ctl, hm_error *err)
{
    return start_jobs(ctl, ctl_number(ctl, PARAM_TIMEOUT, HM_FOREVER), err);
}

bool ctl_wait(hm_ctl *ctl, hm_error *err)
{
    hm_outcome outcome;

    return ctl_connect(ctl, err) &&
           ctl_wait_job(&outcome, ctl, ctl_arg(ctl, 0), ctl_number(ctl, PARAM_TIMEOUT, HM_FOREVER),
                        err) &&
           set_outcome(ctl, &outcome);
}

void ctl_show_jid(hm_ctl *ctl, hm_value result)
{
    ctl_say("%s", ctl_field(ctl, result, "jid"));
}

void ctl_show_outcome(hm_ctl *ctl, hm_value result)
{
    hm_value metadata = hm_get(result, "metadata"), error = hm_get(result, "error");
    const char *jid = ctl_field(ctl, metadata, "jid");
    const char *how = hm_as_int(hm_get(metadata, "js"), 0) < -1 ? "was interrupted"
                      : error.type == HM_UNDEFINED              ? "ended"
                                                                : "failed";
    int64_t created = 0, updated = 0;

    if (!ctl_read_time(&created, hm_get(metadata, "jc")) ||
        !ctl_read_time(&updated, hm_get(metadata, "ju")))
        updated = created;
    ctl_say("job \"%s\" %s after %s", jid, how,
            ctl_duration(&ctl->arena, HM_MAX(updated - created, 0)));
    ctl_print_indented(hm_get(result, "data"));
    if (error.type != HM_UNDEFINED)
        ctl_warn("job \"%s\" %s with %s: %s", jid, how, ctl_field(ctl, error, "code"),
                 ctl_error_summary(&ctl->arena, error).ptr);

    hm_str lines = ctl_error_lines(&ctl->arena, error);
    if (lines.len)
        ctl_warn_lines(hm_format(&ctl->arena, "%S\n", lines));
    HM_EACH_ITEM (undo, hm_get(error, "uncompensated")) {
        const char *activity = ctl_field(ctl, *undo, "activity");

        if (hm_is_true(hm_get(*undo, "unknown")))
            ctl_warn("\"%s\" was not undone: %s", activity, ctl_field(ctl, *undo, "message"));
        else
            ctl_warn("\"%s\" was not undone: %s failed with %s: %s", activity,
                     ctl_field(ctl, *undo, "topic"), ctl_field(ctl, *undo, "code"),
                     ctl_field(ctl, *undo, "message"));
    }
}
