/* `export`: a job's whole history, in the format of HotMesh for Node. */
#include "engine/client/read/export_format.h"
#include "engine/step/inputs.h"

/* An item of an `each` or a compensation, which runs on behalf of another run. */
static bool is_subrun(const hm_record *record)
{
    return record->kind == HM_RUN_ITEM || record->kind == HM_RUN_UNDO;
}

static hm_value member_object(hm_arena *arena, hm_value parent, hm_str key)
{
    const hm_value *found = hm_object_find(parent, key);

    if (found && found->type == HM_OBJECT)
        return *found;

    hm_value child = hm_object_new(arena);
    hm_object_set(arena, parent, key, child);
    return child;
}

static bool has_input(const hm_history_entry *item)
{
    return item->record->index == 0 && item->record->kind == HM_RUN_PLAIN &&
           (item->activity->type == HM_WORKER || item->activity->type == HM_AWAIT);
}

/* Gives the input of each run that has one, in order. Inputs are part of job history. */
static hm_strs find_inputs(hm_client *client, hm_job_txn *job, hm_history history)
{
    hm_step_env env = hm_client_step_env(client);
    hm_strs entries = { 0 };

    HM_EACH (item, history)
        if (client->store.settings.history && has_input(item))
            HM_PUSH(job->arena, entries, item->record->name);
    return hm_run_inputs(&env, job, entries);
}

static void add_input(hm_arena *arena, hm_value run, hm_str input)
{
    if (input.ptr)
        hm_set(arena, member_object(arena, run, HM_STR("input")), "data",
               hm_json_read(input, arena));
    else
        hm_set(arena, run, "inputOmitted", hm_boolean(true));
}

/* A reply's record holds output or signal data. The other comes from the run's entry record. */
static hm_value describe_run(hm_job_txn *job, const hm_history_entry *item, hm_record *entry)
{
    hm_arena *arena = job->arena;
    hm_record *record = item->record;
    hm_value run = hm_object_new(arena), output = member_object(arena, run, HM_STR("output"));
    hm_value signal = hm_payload_value(&(record->signalled ? record : entry)->hook, arena);

    hm_set(arena, output, "data",
           hm_payload_value(&(record->signalled ? entry : record)->output, arena));
    hm_set(arena, output, "metadata", hm_record_metadata(job, record, item->activity));
    if (signal.type != HM_UNDEFINED)
        hm_set(arena, member_object(arena, run, HM_STR("hook")), "data", signal);
    return run;
}

static hm_value describe_process(hm_job_txn *job, hm_history history, hm_strs inputs)
{
    hm_arena *arena = job->arena;
    hm_value process = hm_object_new(arena), metadata = hm_txn_metadata(job);
    hm_record *entry = NULL;
    const hm_str *input = NULL;
    size_t used = 0;

    HM_EACH (item, history) {
        hm_value place = process;

        if (is_subrun(item->record))
            continue; /* it would overwrite the run that it belongs to */
        if (!entry || entry->serial != item->record->serial) {
            entry = item->record;
            input = used < inputs.count && has_input(item) ? &inputs.items[used++] : NULL;
        }
        for (hm_str rest = hm_str_skip(item->record->dad, 1); rest.ptr;)
            place = member_object(arena, place, hm_str_cut(&rest, ','));

        hm_value run = describe_run(job, item, entry);
        if (input)
            add_input(arena, run, *input);
        /* If several runs have the same name, the latest overwrites the others. */
        hm_object_set(arena, place, item->activity->id, run);
    }

    hm_value self = member_object(arena, process, hm_format(arena, "$%S", job->header.topic));
    hm_set(arena, metadata, "js", hm_undefined());
    hm_set(arena, self, "data", hm_txn_data(job));
    hm_set(arena, self, "metadata", metadata);
    return process;
}

/*
 * Orders an exit within its millisecond: just before the entry of the first run that it started, or
 * else after its own entry.
 */
static int64_t exit_rank(const hm_record *record, const hm_map *first_children)
{
    const hm_record *child = hm_map_get(first_children, record->name);

    if (child)
        return 3 * child->serial - 1;
    return record->index || record->kind == HM_RUN_LIST ? INT64_MAX : 3 * record->serial + 1;
}

static void add_point(hm_timeline *timeline, const hm_history_entry *item, const char *duplex,
                      int64_t ms, int64_t rank)
{
    hm_buf dimension = { .arena = timeline->arena };

    hm_buf_add(&dimension, item->record->dad);
    for (size_t i = 0; i < dimension.len; i++)
        if (dimension.ptr[i] == ',')
            dimension.ptr[i] = '/';

    hm_value point =
        hm_timeline_add(timeline, (hm_timeline_point){ item->activity->id, hm_buf_str(&dimension),
                                                       duplex, ms, rank, item->record });
    if (item->record->error.ptr && strcmp(duplex, "exit") == 0)
        hm_set(timeline->arena, point, "failed", hm_boolean(true));
}

static hm_value describe_timeline(hm_arena *arena, hm_history history)
{
    hm_map first_children = { .arena = arena };
    hm_timeline timeline = { .arena = arena };

    HM_EACH (item, history)
        if (!is_subrun(item->record) && !hm_map_get(&first_children, item->record->parent))
            hm_map_put(&first_children, item->record->parent, item->record);
    HM_EACH (item, history) {
        const hm_record *record = item->record;

        if (record->index == 0)
            add_point(&timeline, item, "entry", record->entered_ms, 3 * record->serial);
        if (hm_history_entry_has_exit(item))
            add_point(&timeline, item, "exit", record->entered_ms + record->elapsed_ms,
                      exit_rank(record, &first_children));
    }
    return hm_timeline_value(&timeline);
}

static hm_value describe_dependencies(hm_job_txn *job, hm_history history)
{
    hm_arena *arena = job->arena;
    hm_value list = hm_export_dependents(job);

    HM_EACH (item, history) {
        const hm_record *record = item->record;

        if (!record->rule.ptr)
            continue;

        hm_value wait = hm_object_new(arena);
        hm_set(arena, wait, "type", hm_text("delist"));
        hm_set(arena, wait, "topic", hm_text("signal"));
        hm_set(arena, wait, "gid", hm_string(job->jid));
        hm_set(arena, wait, "jid",
               hm_string(hm_format(arena, "%S:%S", record->topic, record->key)));
        hm_array_push(arena, list, wait);
    }
    return list;
}

static void add_graph(hm_arena *arena, hm_value result, const hm_graph *graph)
{
    hm_value transitions = member_object(arena, result, HM_STR("transitions"));
    hm_value cycles = member_object(arena, result, HM_STR("cycles"));

    HM_EACH (each, graph->activities) {
        const hm_activity *activity = *each;

        HM_EACH (transition, activity->transitions)
            hm_add_edge(arena, transitions, activity->id, transition->to->id);
        if (activity->ancestor)
            hm_add_edge(arena, cycles, activity->id, activity->ancestor->id);
    }
}

static bool view_export(hm_str *result, hm_client *client, hm_job_txn *job, hm_error *err)
{
    hm_arena *arena = job->arena;
    hm_value answer = hm_object_new(arena);
    hm_history history;

    if (!hm_history_read(&history, client, job, hm_txn_names(job), err))
        return false;
    if (job->header.workflow) {
        *result = hm_json_text(arena, hm_export_workflow(job, history));
        return true;
    }
    hm_set(arena, answer, "dependencies", describe_dependencies(job, history));
    hm_set(arena, answer, "process",
           describe_process(job, history, find_inputs(client, job, history)));
    hm_set(arena, answer, "status", hm_string(hm_format(arena, "%I", job->progress.status)));
    hm_set(arena, answer, "timeline", describe_timeline(arena, history));
    if (history.count)
        add_graph(arena, answer, history.items[0].activity->graph);
    *result = hm_json_text(arena, answer);
    return true;
}

bool hm_export(const char **out, hm_client *client, const char *jid, hm_error *err)
{
    return hm_client_view(out, client, jid, true, view_export, err);
}
