/* The text output of `export`, with a row for each run of a graph, or each step of a function. */
#include "supervisor/ctl/cmd/handlers.h"
#include "supervisor/ctl/core/output.h"
#include "supervisor/ctl/core/table.h"

enum { CHART_WIDTH = 30 };

typedef struct span {
    hm_value row; /* the cells that say what ran */
    int64_t start_ms, end_ms;
    bool closed, failed;
    struct span *next_open; /* of the same activity and dimension */
} span;

typedef HM_VECTOR(span *) spans;

hm_str ctl_run_name(hm_ctl *ctl, hm_value run)
{
    hm_str activity = hm_as_str(hm_get(run, "activity"));

    if (hm_get(run, "item").type == HM_NUMBER)
        return hm_format(&ctl->arena, "%S[%s]", activity, ctl_field(ctl, run, "item"));
    return hm_format(&ctl->arena, "%S%s", activity,
                     hm_get(run, "compensation").type == HM_STRING ? " (undo)" : "");
}

/* Runs may share an activity and a dimension; an exit then closes the latest that is open. */
static spans pair_up(hm_ctl *ctl, hm_array timeline)
{
    hm_map open = { .arena = &ctl->arena };
    spans all = { 0 };

    HM_EACH (event, timeline) {
        hm_str activity = ctl_run_name(ctl, *event);
        hm_str key =
            hm_format(&ctl->arena, "%s %s", ctl_field(ctl, *event, "dimension"), activity.ptr);
        bool is_exit = hm_str_is(hm_as_str(hm_get(*event, "duplex")), "exit");
        span *latest = hm_map_remove(&open, key), *run = latest;
        int64_t ms = 0;

        ctl_read_time(&ms, hm_get(*event, "timestamp"));
        if (!is_exit || !latest) {
            run = HM_NEW(&ctl->arena, span);
            *run = (span){ hm_object_new(&ctl->arena), .start_ms = ms, .next_open = latest };
            hm_set(&ctl->arena, run->row, "activity", hm_string(activity));
            hm_set(&ctl->arena, run->row, "dimension", hm_get(*event, "dimension"));
            HM_PUSH(&ctl->arena, all, run);
        }
        run->end_ms = ms;
        run->closed = is_exit;
        run->failed = hm_is_true(hm_get(*event, "failed"));
        if (!is_exit || run->next_open)
            hm_map_put(&open, key, is_exit ? run->next_open : run);
    }
    return all;
}

/* `item` is a function or a step of the history, and `end` names the member with its end. */
static span *history_span(hm_arena *arena, hm_value item, const char *end)
{
    span *run = HM_NEW(arena, span);
    int64_t start_ms = hm_as_int(hm_get(item, "began"), 0);

    *run = (span){ hm_object_copy(arena, item), start_ms, hm_as_int(hm_get(item, end), start_ms),
                   .closed = hm_get(item, end).type == HM_NUMBER,
                   .failed = hm_get(item, "error").type == HM_OBJECT };
    return run;
}

/* Each function is followed by its steps. Step 0 only holds the function's input. */
static spans list_steps(hm_arena *arena, hm_value history)
{
    spans all = { 0 };

    HM_EACH_ITEM (function, history) {
        span *whole = history_span(arena, *function, "ended");

        hm_set(arena, whole->row, "kind",
               hm_text(hm_is_true(hm_get(*function, "hook")) ? "hook function" : "function"));
        hm_set(arena, whole->row, "name", hm_get(*function, "workflow"));
        HM_PUSH(arena, all, whole);
        HM_EACH_ITEM (step, hm_get(*function, "steps"))
            if (hm_as_int(hm_get(*step, "step"), 0))
                HM_PUSH(arena, all, history_span(arena, *step, "at"));
    }
    return all;
}

/* Draws the run as a bar on a scale from `first` to `last`. An open run reaches the right edge. */
static hm_value chart(hm_arena *arena, const span *run, int64_t first, int64_t last)
{
    int64_t whole = HM_MAX(last - first, 1);
    int64_t from = (run->start_ms - first) * (CHART_WIDTH - 1) / whole;
    int64_t to = run->closed ? (run->end_ms - first) * (CHART_WIDTH - 1) / whole : CHART_WIDTH - 1;
    hm_buf bar = { .arena = arena };

    for (int64_t i = 0; i <= HM_MAX(from, to); i++)
        hm_buf_puts(&bar, i < from ? " " : run->closed ? "=" : ">");
    return hm_string(hm_buf_str(&bar));
}

void ctl_show_export(hm_ctl *ctl, hm_value result)
{
    static const ctl_column columns[] = {
        { "ACTIVITY", "activity", CELL_TEXT },
        { "ADDRESS", "dimension", CELL_TEXT },
        { "AT", "at", CELL_DURATION },
        { "TOOK", "took", CELL_DURATION },
        { "FAILED", "failed", CELL_FLAG },
        { "TIMELINE", "chart", CELL_TEXT },
        { 0 },
    };
    static const ctl_column step_columns[] = {
        { "STEP", "step", CELL_NUMBER },    { "KIND", "kind", CELL_TEXT },
        { "NAME", "name", CELL_TEXT },      { "AT", "at", CELL_DURATION },
        { "TOOK", "took", CELL_DURATION },  { "FAILED", "failed", CELL_FLAG },
        { "TIMELINE", "chart", CELL_TEXT }, { 0 },
    };
    static const ctl_column dependents[] = {
        { "DEPENDENT", "jid", CELL_TEXT },
        { "TOPIC", "topic", CELL_TEXT },
        { "TYPE", "type", CELL_TEXT },
        { 0 },
    };
    hm_arena *arena = &ctl->arena;
    hm_value history = hm_get(result, "history");
    bool is_workflow = history.type == HM_ARRAY;
    spans runs = is_workflow ? list_steps(arena, history)
                             : pair_up(ctl, hm_items(hm_get(result, "timeline")));
    hm_value rows = hm_array_new(arena);
    int64_t first = INT64_MAX, last = 0;

    HM_EACH (run, runs) {
        first = HM_MIN(first, (*run)->start_ms);
        last = HM_MAX(last, (*run)->end_ms);
    }
    HM_EACH (item, runs) {
        const span *run = *item;
        hm_value row = run->row;

        hm_set(arena, row, "failed", hm_boolean(run->failed));
        hm_set(arena, row, "at", hm_number((double)(run->start_ms - first)));
        hm_set(arena, row, "took",
               run->closed ? hm_number((double)(run->end_ms - run->start_ms)) : hm_text("open"));
        hm_set(arena, row, "chart", chart(arena, run, first, last));
        hm_array_push(arena, rows, row);
    }
    ctl_print_table(arena, rows, is_workflow ? step_columns : columns, "no activity has run");
    if (hm_items(hm_get(result, "dependencies")).count) {
        ctl_print(HM_STR("\n"));
        ctl_print_table(arena, hm_get(result, "dependencies"), dependents, "");
    }
}
