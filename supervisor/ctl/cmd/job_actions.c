/* `jobs`; and the commands that act on one job, or on all that the same filters find. */
#include "supervisor/ctl/cmd/handlers.h"
#include "supervisor/ctl/core/output.h"
#include "supervisor/ctl/core/perform.h"
#include "supervisor/ctl/core/progress.h"

enum { PAGE = 1000, SHOWN_PAGE = 200, DEFAULT_JOBS = 50 };
enum {
    CHECKED_CANCELS = 50
}; /* up to this many cancelled jobs are read, to see if they have ended */

typedef struct page_walk {
    const char *operation;
    int64_t left;
    ctl_progress progress;
    hm_value first, rows; /* the first page, which has the count; and the jobs of all */
} page_walk;

static void take_page(page_walk *walk, hm_ctl *ctl, hm_value page)
{
    if (walk->first.type == HM_UNDEFINED)
        walk->first = page;
    HM_EACH_ITEM (job, hm_get(page, "jobs")) {
        hm_array_push(&ctl->arena, walk->rows, *job);
        walk->progress.failed += hm_get(*job, "error").type == HM_OBJECT;
        walk->left--;
    }
    if (hm_is_true(hm_get(page, "partial")))
        hm_set(&ctl->arena, walk->first, "partial", hm_boolean(true));
    hm_set(&ctl->arena, walk->first, "next", hm_get(page, "next"));

    int64_t seen = (int64_t)hm_items(walk->rows).count;
    int64_t total = HM_MIN(hm_as_int(hm_get(walk->first, "count"), 0), seen + walk->left);
    walk->progress.done = (uint64_t)seen - walk->progress.failed;
    ctl_progress_draw(&walk->progress, total ? HM_MIN((double)seen / (double)total, 1) : -1);
}

/*
 * Performs the operation on each page of up to walk.left jobs in all. Pages are ordered by start
 * time, newest first, so a job that fails again is not seen twice.
 */
static bool walk_pages(hm_value *out, hm_ctl *ctl, page_walk walk, hm_error *err)
{
    hm_arena *arena = &ctl->arena;
    op_param_value count = ctl->options[PARAM_COUNT_ALL];
    bool ok;

    walk.rows = hm_array_new(arena);
    if (walk.progress.enabled)
        ctl_set_option(ctl, PARAM_COUNT_ALL, "true", 1);
    do {
        int64_t limit = HM_MIN(walk.left, walk.progress.enabled ? SHOWN_PAGE : PAGE);

        ctl_set_option(ctl, PARAM_LIMIT, hm_format(arena, "%I", limit).ptr, limit);
        if (!(ok = ctl_perform(ctl, walk.operation, NULL, NULL, err)))
            break;
        take_page(&walk, ctl, hm_json_read(hm_str_of(ctl->result), arena));
        ctl_set_option(ctl, PARAM_COUNT_ALL, NULL, 0);
        ctl_set_option(ctl, PARAM_AFTER, hm_as_str(hm_get(walk.first, "next")).ptr, 0);
    } while (ctl_option(ctl, PARAM_AFTER) && walk.left > 0);
    ctl_progress_hide(&walk.progress);
    ctl->options[PARAM_COUNT_ALL] = count;
    if (!ok)
        return hm_items(walk.rows).count &&
               hm_wrap(err, "after %zu jobs", hm_items(walk.rows).count);
    if (hm_is_true(hm_get(walk.first, "partial")))
        ctl_warn("job history is unavailable, so only the jobs in Redis were found");
    *out = walk.first;
    hm_set(arena, *out, "jobs", walk.rows);
    return ctl_set_result(ctl, *out);
}

/* As an option of `start`, --entity is a label. Here it is JSON, so it may be @FILE or "-" too. */
static bool read_entity(hm_ctl *ctl, hm_error *err)
{
    ctl_data entity;

    if (!ctl_read_data(&entity, ctl, ctl_option(ctl, PARAM_ENTITY), "--entity", err))
        return false;
    ctl_set_option(ctl, PARAM_ENTITY, entity.text, 0);
    return true;
}

bool ctl_jobs(hm_ctl *ctl, hm_error *err)
{
    page_walk walk = { "jobs", .left = ctl_number(ctl, PARAM_LIMIT, DEFAULT_JOBS) };
    hm_value result;

    return read_entity(ctl, err) && walk_pages(&result, ctl, walk, err);
}

static bool has_any(const hm_ctl *ctl, const op_param_list list)
{
    for (op_param_id id = 0; id < PARAM_COUNT; id++)
        if (op_lists(list, id) && ctl_option(ctl, id))
            return true;
    return false;
}

/* The operation on one job has the command's name, and that on a page of them ends in "-jobs". */
bool ctl_act_on_jobs(hm_ctl *ctl, hm_error *err)
{
    static const op_param_list filters = { JOB_FILTER_PARAMS }, all = { BULK_PARAMS };
    const char *name = ctl->command->name;
    bool dry_run = ctl_option(ctl, PARAM_DRY_RUN);
    page_walk walk = { hm_format(&ctl->arena, "%s-jobs", name).ptr,
                       .left = ctl_number(ctl, PARAM_LIMIT, INT64_MAX) };
    hm_value result;

    if (ctl->args.count ? has_any(ctl, all) : !has_any(ctl, filters))
        return hm_fail(
            err, HM_INVALID,
            "%s takes either a JOB, or --topic or --state or another filter to find jobs", name);
    if (ctl->args.count)
        return ctl_perform(ctl, name, ctl_arg(ctl, 0), NULL, err);
    if (!dry_run)
        walk.progress = ctl_progress_start();
    if (!read_entity(ctl, err) || !walk_pages(&result, ctl, walk, err))
        return false;
    HM_EACH_ITEM (row, hm_get(result, "jobs"))
        if (!dry_run && hm_get(*row, "error").type == HM_OBJECT)
            ctl->status = CTL_REFUSED;
    return true;
}

static void show_row(hm_ctl *ctl, hm_value row, const char *outcome)
{
    if (hm_get(row, "error").type == HM_OBJECT)
        ctl_say("%s", ctl_field(ctl, hm_get(row, "error"), "message"));
    else
        ctl_say("job \"%s\" is %s", ctl_field(ctl, row, "jid"), outcome);
}

static void show_dry_run(hm_ctl *ctl, hm_array rows)
{
    size_t refused = 0;

    HM_EACH (row, rows) {
        hm_value refusal = hm_get(*row, "refusal");

        refused += refusal.type == HM_OBJECT;
        if (refusal.type == HM_OBJECT)
            ctl_say("would be refused: %s", ctl_field(ctl, refusal, "message"));
        else
            ctl_say("would %s job \"%s\"", ctl->command->name, ctl_field(ctl, *row, "jid"));
    }
    ctl_say("%zu %s%s; nothing was changed", rows.count, rows.count == 1 ? "job" : "jobs",
            refused ? hm_arena_printf(&ctl->arena, ", of which %zu would be refused", refused).ptr
                    : "");
}

static void show(hm_ctl *ctl, hm_value result, const char *outcome)
{
    hm_array rows = hm_items(hm_get(result, "jobs"));

    if (ctl->args.count)
        show_row(ctl, result, outcome);
    else if (!rows.count)
        ctl_say("the filters find no job");
    else if (hm_is_true(hm_get(result, "dry_run")))
        show_dry_run(ctl, rows);
    else
        HM_EACH (row, rows)
            show_row(ctl, *row, outcome);
}

void ctl_show_retried(hm_ctl *ctl, hm_value result)
{
    show(ctl, result, "running again");
}

/* A cancel is answered when it has begun. The job may then still clean up or compensate. */
static void show_cancelled_row(hm_ctl *ctl, hm_value row)
{
    hm_str jid = hm_arena_copy(&ctl->arena, hm_as_str(hm_get(row, "jid")));
    int64_t status = 1;
    hm_error ignored;

    if (ctl_perform(ctl, "status", jid.ptr, NULL, &ignored))
        status = hm_as_int(hm_get(hm_json_read(hm_str_of(ctl->result), &ctl->arena), "status"), 1);
    show_row(ctl, row,
             status > 0 ? "being cancelled; use \"wait\" to see how it ends"
             : status   ? "cancelled"
                        : "over; use \"wait\" to see how it ended");
}

void ctl_show_cancelled(hm_ctl *ctl, hm_value result)
{
    /* The result may borrow from the client, whose next call overwrites it. */
    result = hm_json_read(hm_json_text(&ctl->arena, result), &ctl->arena);

    hm_array rows = hm_items(hm_get(result, "jobs"));
    if (ctl->args.count)
        show_cancelled_row(ctl, result);
    else if (!rows.count || rows.count > CHECKED_CANCELS || ctl_option(ctl, PARAM_DRY_RUN))
        show(ctl, result, "being cancelled");
    else
        HM_EACH (row, rows)
            show_cancelled_row(ctl, *row);
}

void ctl_show_paused(hm_ctl *ctl, hm_value result)
{
    show(ctl, result, "paused");
}

void ctl_show_resumed(hm_ctl *ctl, hm_value result)
{
    show(ctl, result, "resumed");
}

void ctl_show_interrupted(hm_ctl *ctl, hm_value result)
{
    show(ctl, result, "interrupted");
}

void ctl_show_scrubbed(hm_ctl *ctl, hm_value result)
{
    show(ctl, result, "deleted");
}
