/* A job as users get it: its metadata, its error, its state and its result. */
#include "common/base/calendar.h"
#include "engine/job/failure.h"
#include "engine/job/job_txn.h"

hm_value hm_metadata_time(hm_arena *arena, int64_t ms)
{
    hm_buf text = { .arena = arena };

    hm_time_print_compact(&text, ms);
    return hm_string(hm_buf_str(&text));
}

hm_value hm_txn_metadata(const hm_job_txn *txn)
{
    const hm_job_header *header = &txn->header;
    hm_arena *arena = txn->arena;
    hm_value metadata = hm_object_new(arena);
    const hm_member members[] = {
        { HM_STR("jid"), hm_string(txn->jid) },
        { HM_STR("gid"), hm_string(header->gid) },
        { HM_STR("app"), hm_string(txn->app) },
        { HM_STR("vrs"), hm_string(header->version) },
        { HM_STR("tpc"), hm_string(header->topic) },
        { HM_STR("aid"), hm_string(header->trigger) },
        { HM_STR("key"), hm_string(header->key) },
        { HM_STR("ts"), hm_string(header->bucket) },
        { HM_STR("jc"), hm_metadata_time(arena, header->created_us / 1000) },
        { HM_STR("ju"), hm_metadata_time(arena, txn->progress.updated_ms) },
        { HM_STR("js"), hm_number((double)txn->progress.status) },
        { HM_STR("err"), hm_string(txn->progress.error) },
        { HM_STR("pj"), hm_string(header->parent.jid) },
        { HM_STR("pg"), hm_string(header->parent.gid) },
        { HM_STR("pa"), hm_string(header->parent.aid) },
        { HM_STR("pd"), hm_string(header->parent.dad) },
        { HM_STR("px"), header->detached ? hm_boolean(true) : hm_undefined() },
        { HM_STR("trc"), hm_string(header->trace.ptr ? header->trace : HM_STR(HM_NO_TRACE)) },
        { HM_STR("ngn"), hm_string(header->waiter) },
        { HM_STR("merged_into"), hm_string(txn->progress.leader) },
        { HM_STR("entity"), hm_string(header->entity) },
        { HM_STR("parent"), hm_string(header->workflow ? header->parent.jid : HM_NO_STR) },
        { HM_STR("origin"), hm_string(header->workflow ? header->origin : HM_NO_STR) },
    };

    for (size_t i = 0; i < HM_COUNT(members); i++)
        if (members[i].value.type != HM_UNDEFINED)
            hm_object_set(arena, metadata, members[i].key, members[i].value);
    return metadata;
}

hm_value hm_txn_error(const hm_job_txn *txn)
{
    hm_arena *arena = txn->arena;

    if (!txn->progress.error.ptr)
        return hm_undefined();

    hm_value stored = hm_json_read(txn->progress.error, arena);
    hm_value error = hm_error_cut(arena, stored, HM_ERROR_BYTES);
    hm_set(arena, error, "activity", hm_string(txn->progress.culprit));
    if (txn->progress.compensating || txn->progress.takes_late_replies)
        hm_set(arena, error, "uncompensated", hm_get(stored, "uncompensated"));
    return error;
}

static hm_str print_job(hm_job_txn *txn, hm_value error)
{
    hm_buf text = { .arena = txn->arena };

    hm_buf_grow(&text, 1024);
    hm_buf_putc(&text, '{');
    hm_json_add_value(&text, "metadata", hm_txn_metadata(txn));
    hm_json_key(&text, "data");
    hm_txn_print_data(&text, txn);
    hm_json_add_value(&text, "error", error);
    return hm_json_end(&text);
}

hm_str hm_txn_state_text(hm_job_txn *txn)
{
    return print_job(txn, hm_undefined());
}

hm_str hm_txn_result_text(hm_job_txn *txn)
{
    return print_job(txn, hm_txn_error(txn));
}
