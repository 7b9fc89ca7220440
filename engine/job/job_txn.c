#include "engine/job/job_txn.h"

#include "engine/job/codec.h"

#define STATUS HM_STR(HM_FIELD_STATUS)
#define HEADER HM_STR(HM_FIELD_HEADER)
#define PROGRESS HM_STR(HM_FIELD_PROGRESS)

/* The gid comes first: start.lua looks for it there. */
static const hm_codec header_codec[] = {
    HM_CODED("g", hm_job_header, gid),
    HM_CODED("h", hm_job_header, hash),
    HM_CODED("v", hm_job_header, version),
    HM_CODED("t", hm_job_header, topic),
    HM_CODED("a", hm_job_header, trigger),
    HM_CODED("c", hm_job_header, created_us),
    HM_CODED("k", hm_job_header, key),
    HM_CODED("b", hm_job_header, bucket),
    HM_CODED("e", hm_job_header, entity),
    HM_CODED("N", hm_job_header, exact_numbers),
    HM_CODED("w", hm_job_header, waiter),
    HM_CODED("X", hm_job_header, has_expire),
    HM_CODED("x", hm_job_header, expire_ms),
    HM_CODED("J", hm_job_header, parent.jid),
    HM_CODED("G", hm_job_header, parent.gid),
    HM_CODED("D", hm_job_header, parent.dad),
    HM_CODED("A", hm_job_header, parent.aid),
    HM_CODED("S", hm_job_header, parent.serial),
    HM_CODED("T", hm_job_header, parent.attempt),
    HM_CODED("R", hm_job_header, trace),
    HM_CODED("C", hm_job_header, caller),
    HM_CODED("RU", hm_job_header, unsampled),
    HM_CODED("RS", hm_job_header, tracestate),
    HM_CODED("d", hm_job_header, detached),
    HM_CODED("o", hm_job_header, origin),
    HM_CODED("n", hm_job_header, ancestors),
    HM_CODED("s", hm_job_header, scheduled),
    HM_CODED("NC", hm_job_header, cause),
    HM_CODED("Y", hm_job_header, quota_keys.concurrency),
    HM_CODED("Z", hm_job_header, quota_keys.rate),
    HM_CODED("SK", hm_job_header, singleton_key),
    HM_CODED_PRECEDENCE(hm_job_header),
    HM_CODED("SPd", hm_job_header, declared),
    HM_CODED("SPs", hm_job_header, settings),
    HM_CODED("H", hm_job_header, hooks),
    HM_CODED("W", hm_job_header, workflow),
    HM_CODED("WP", hm_job_header, policy),
    { 0 },
};

/* start.lua reads "R". */
static const hm_codec progress_codec[] = {
    HM_CODED("u", hm_job_progress, updated_ms),
    HM_CODED("r", hm_job_progress, runs),
    HM_CODED("d", hm_job_progress, dependents),
    HM_CODED("x", hm_job_progress, expires_ms),
    HM_CODED("f", hm_job_progress, follows_origin),
    HM_CODED("OR", hm_job_progress, orphaned),
    HM_CODED("D", hm_job_progress, descended),
    HM_CODED("k", hm_job_progress, has_children),
    HM_CODED("e", hm_job_progress, error),
    HM_CODED("c", hm_job_progress, culprit),
    HM_CODED("s", hm_job_progress, stuck),
    HM_CODED("z", hm_job_progress, halted),
    HM_CODED("PA", hm_job_progress, paused_ms),
    HM_CODED("h", hm_job_progress, buffered),
    HM_CODED("H", hm_job_progress, replayed),
    HM_CODED("T", hm_job_progress, deadline_ms),
    HM_CODED("F", hm_job_progress, failures),
    HM_CODED("B", hm_job_progress, compensations),
    HM_CODED("U", hm_job_progress, compensating),
    HM_CODED("C", hm_job_progress, cancelled),
    HM_CODED("S", hm_job_progress, permits.slot),
    HM_CODED("P", hm_job_progress, permits.pass),
    HM_CODED("W", hm_job_progress, permits.awaited),
    HM_CODED("M", hm_job_progress, permits_made),
    HM_CODED("TK", hm_job_progress, ticket),
    HM_CODED("TU", hm_job_progress, unadmitted),
    HM_CODED("TL", hm_job_progress, leader),
    HM_CODED("TG", hm_job_progress, leader_gid),
    HM_CODED("TS", hm_job_progress, held_signals),
    HM_CODED("BU", hm_job_progress, builds),
    HM_CODED("WF", hm_job_progress, functions),
    HM_CODED("WM", hm_job_progress, main),
    HM_CODED("WC", hm_job_progress, cancel_request),
    HM_CODED("V", hm_job_progress, rewinds),
    HM_CODED("JF", hm_job_progress, has_raced),
    HM_CODED("WH", hm_job_progress, hooks),
    HM_CODED("t", hm_job_progress, returned),
    HM_CODED("X", hm_job_progress, closes_ms),
    HM_CODED("K", hm_job_progress, follows_setting),
    HM_CODED("R", hm_job_progress, replaceable_ms),
    HM_CODED("N", hm_job_progress, unknown_runs),
    HM_CODED("L", hm_job_progress, takes_late_replies),
    HM_CODED("Q", hm_job_progress, ends_quietly),
    HM_CODED("E", hm_job_progress, ended_before),
    HM_CODED("NS", hm_job_progress, notices),
    HM_CODED("SG", hm_job_progress, has_signals),
    HM_CODED("ES", hm_job_progress, has_escalations),
    HM_CODED("b", hm_job_progress, size),
    HM_CODED("i", hm_job_progress, input_bytes),
    HM_CODED("O", hm_job_progress, oversized),
    { 0 },
};

const char *hm_job_state_name(hm_job_state state)
{
    static const char *const names[HM_JOB_STATES] = {
        [HM_JOB_ABSENT] = "absent",   [HM_JOB_RUNNING] = "running",
        [HM_JOB_DONE] = "done",       [HM_JOB_FAILED] = "failed",
        [HM_JOB_PENDING] = "pending", [HM_JOB_INTERRUPTED] = "interrupted",
        [HM_JOB_STUCK] = "stuck",     [HM_JOB_PAUSED] = "paused",
    };

    return names[state];
}

hm_hooks_mode hm_hooks_mode_named(hm_str name)
{
    static const char *const names[HM_HOOKS_MODES] = { "end", "outlive", "open", "none" };
    hm_hooks_mode mode = HM_HOOKS_END;

    while (mode < HM_HOOKS_MODES && !hm_str_is(name, names[mode]))
        mode++;
    return mode;
}

bool hm_has_returned(hm_str progress, hm_arena *arena)
{
    hm_job_progress read = { 0 };

    return hm_decode(&read, progress_codec, progress, arena) && read.returned;
}

void hm_txn_open(hm_job_txn *out, const hm_job_fields *job, hm_str app, hm_str jid, hm_arena *arena)
{
    *out = (hm_job_txn){
        .arena = arena,
        .job = job,
        .app = app,
        .jid = jid,
        .changes = { .arena = arena },
        .parsed_data = { .arena = arena },
    };
    out->exists = hm_str_to_int(&out->progress.status, hm_txn_get(out, STATUS)) &&
                  hm_decode(&out->header, header_codec, hm_txn_get(out, HEADER), arena) &&
                  hm_decode(&out->progress, progress_codec, hm_txn_get(out, PROGRESS), arena);
    out->progress.updated_ms += hm_txn_origin_ms(out);
    if (!out->header.origin.ptr)
        out->header.origin = out->header.parent.jid;
}

static const hm_field *find(const hm_job_txn *txn, hm_str name)
{
    const hm_field *changed = hm_map_get(&txn->changes, name);

    return changed ? changed : hm_fields_find(txn->job, name);
}

hm_str hm_txn_get(hm_job_txn *txn, hm_str name)
{
    const hm_field *field = find(txn, name);

    if (field)
        return field->value;
    if (txn->job->partial)
        HM_PUSH(txn->arena, txn->missing, name);
    return HM_NO_STR;
}

hm_str hm_txn_get_loaded(const hm_job_txn *txn, hm_str name)
{
    const hm_field *field = find(txn, name);

    return field ? field->value : HM_NO_STR;
}

void hm_txn_set(hm_job_txn *txn, hm_str name, hm_str value)
{
    const hm_field *old = find(txn, name);

    if (old && old->value.ptr && value.ptr && hm_str_eq(old->value, value))
        return;

    hm_field *field = hm_arena_alloc(txn->arena, sizeof *field);
    *field = (hm_field){ name, value };
    hm_map_put(&txn->changes, name, field);
}

hm_strs hm_txn_names(hm_job_txn *txn)
{
    hm_strs names = { 0 };
    const hm_field *field;

    txn->needs_all |= txn->job->partial;
    for (size_t cursor = 0; (field = hm_map_next(&txn->changes, &cursor));)
        if (field->value.ptr)
            HM_PUSH(txn->arena, names, field->name);
    for (size_t cursor = 0; (field = hm_map_next(&txn->job->fields, &cursor));)
        if (field->value.ptr && !hm_map_get(&txn->changes, field->name))
            HM_PUSH(txn->arena, names, field->name);
    return names;
}

static void save(hm_job_txn *txn, hm_str name, const hm_codec *codec, const void *from)
{
    hm_buf text = { .arena = txn->arena };

    hm_encode(&text, codec, from);
    hm_txn_set(txn, name, hm_buf_str(&text));
}

void hm_txn_save_header(hm_job_txn *txn)
{
    hm_job_header stored = txn->header;

    if (hm_str_eq(stored.origin, stored.parent.jid))
        stored.origin = HM_NO_STR;
    save(txn, HEADER, header_codec, &stored);
}

void hm_txn_save_progress(hm_job_txn *txn)
{
    hm_job_progress stored = txn->progress;

    stored.updated_ms -= hm_txn_origin_ms(txn);
    hm_txn_set(txn, STATUS, hm_format(txn->arena, "%I", stored.status));
    save(txn, PROGRESS, progress_codec, &stored);
}

hm_job_state hm_txn_state(const hm_job_txn *txn)
{
    const hm_job_progress *progress = &txn->progress;

    if (!txn->exists)
        return HM_JOB_ABSENT;
    if (progress->status > 0 && progress->paused_ms && !(progress->halted && progress->stuck.ptr))
        return HM_JOB_PAUSED;
    if (progress->status > 0 && progress->unadmitted && !progress->stuck.ptr)
        return HM_JOB_PENDING;
    if (progress->status > 0)
        return progress->stuck.ptr ? HM_JOB_STUCK : HM_JOB_RUNNING;
    if (progress->status == 0)
        return progress->error.ptr ? HM_JOB_FAILED : HM_JOB_DONE;
    return progress->status == HM_STATUS_PENDING ? HM_JOB_PENDING : HM_JOB_INTERRUPTED;
}

hm_strs hm_maybe_open_runs(hm_job_txn *txn)
{
    size_t missing = txn->missing.count;
    hm_str text = txn->progress.runs < HM_LONG_JOB_RUNS
                      ? HM_NO_STR
                      : hm_txn_get(txn, HM_STR(HM_FIELD_OPEN_RUNS));
    hm_value list = hm_json_read(text, txn->arena);
    hm_strs names = { 0 };

    if (list.type != HM_ARRAY && txn->missing.count == missing)
        return hm_txn_names(txn);
    HM_EACH_ITEM (name, list)
        HM_PUSH(txn->arena, names, hm_as_str(*name));
    return names;
}

hm_str hm_dependent_field(hm_arena *arena, int64_t index)
{
    return hm_format(arena, ">%I", index);
}

hm_value hm_dependent(hm_job_txn *txn, int64_t index)
{
    return hm_json_read(hm_txn_get(txn, hm_dependent_field(txn->arena, index)), txn->arena);
}
