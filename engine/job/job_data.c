/* A job's data: one field for each top-level key. These fields are always loaded. */
#include "engine/job/job_txn.h"

#define DATA_KEYS HM_STR(HM_FIELD_KEYS)

static hm_array data_keys(hm_job_txn *txn)
{
    if (txn->data_keys.type != HM_ARRAY)
        txn->data_keys = hm_json_read(hm_txn_get_loaded(txn, DATA_KEYS), txn->arena);
    if (txn->data_keys.type != HM_ARRAY)
        txn->data_keys = hm_array_new(txn->arena);
    return hm_items(txn->data_keys);
}

static hm_str datum_name(const hm_job_txn *txn, hm_str key)
{
    return hm_format(txn->arena, ".%S", key);
}

hm_str hm_txn_datum_text(hm_job_txn *txn, hm_str key)
{
    hm_str stored = hm_txn_get_loaded(txn, datum_name(txn, key)), source = hm_shared_source(stored);
    int64_t offset = -1, length = -1;

    if (!source.ptr)
        return stored;

    hm_str whole = hm_txn_get_loaded(txn, source), range = stored;
    hm_str_cut(&range, ' ');
    hm_str_to_int(&offset, hm_str_cut(&range, ' '));
    hm_str_to_int(&length, range);
    if (offset < 0 || length <= 0 || (uint64_t)offset + (uint64_t)length > whole.len)
        return HM_NO_STR;
    return (hm_str){ whole.ptr + offset, (size_t)length };
}

void hm_txn_share_data(hm_job_txn *txn, hm_str source)
{
    enum { WORTH_SHARING = 48, MOST_SEARCHES = 16 };
    hm_str whole = hm_txn_get_loaded(txn, source);
    hm_array keys = data_keys(txn);
    int searches = 0;

    HM_EACH (key, keys) {
        hm_str json = hm_txn_datum_text(txn, hm_as_str(*key));
        const char *found = whole.ptr && json.len >= WORTH_SHARING && searches++ < MOST_SEARCHES
                                ? memmem(whole.ptr, whole.len, json.ptr, json.len)
                                : NULL;

        if (found)
            hm_txn_set(txn, datum_name(txn, hm_as_str(*key)),
                       hm_format(txn->arena, "^%S %I %I", source, (int64_t)(found - whole.ptr),
                                 (int64_t)json.len));
    }
}

void hm_txn_unshare_data(hm_job_txn *txn)
{
    hm_array keys = data_keys(txn);

    HM_EACH (key, keys) {
        hm_str name = datum_name(txn, hm_as_str(*key));

        if (hm_shared_source(hm_txn_get_loaded(txn, name)).ptr)
            hm_txn_set(txn, name,
                       hm_arena_copy(txn->arena, hm_txn_datum_text(txn, hm_as_str(*key))));
    }
}

hm_value hm_txn_datum(hm_job_txn *txn, hm_str key)
{
    hm_value *value = hm_map_get(&txn->parsed_data, key);

    if (!value) {
        value = HM_NEW(txn->arena, hm_value);
        *value = hm_json_read(hm_txn_datum_text(txn, key), txn->arena);
        hm_map_put(&txn->parsed_data, key, value);
    }
    return *value;
}

void hm_txn_clear_data(hm_job_txn *txn)
{
    hm_array keys = data_keys(txn);

    HM_EACH (key, keys) {
        hm_txn_set(txn, datum_name(txn, hm_as_str(*key)), HM_NO_STR);
        hm_map_remove(&txn->parsed_data, hm_as_str(*key));
    }
    txn->data_keys = hm_array_new(txn->arena);
    hm_txn_set(txn, DATA_KEYS, HM_NO_STR);
}

void hm_txn_set_datum(hm_job_txn *txn, hm_str key, hm_str json)
{
    if (!hm_txn_datum_text(txn, key).ptr) {
        data_keys(txn);
        hm_array_push(txn->arena, txn->data_keys, hm_string(key));
        hm_txn_set(txn, DATA_KEYS, hm_json_text(txn->arena, txn->data_keys));
    }
    hm_txn_set(txn, datum_name(txn, key), json);
    hm_map_remove(&txn->parsed_data, key);
}

hm_value hm_txn_data(hm_job_txn *txn)
{
    hm_value data = hm_object_new(txn->arena);
    hm_array keys = data_keys(txn);

    HM_EACH (key, keys)
        hm_object_set(txn->arena, data, hm_as_str(*key), hm_txn_datum(txn, hm_as_str(*key)));
    return data;
}

size_t hm_txn_data_size(hm_job_txn *txn)
{
    hm_array keys = data_keys(txn);
    size_t size = 0;

    HM_EACH (key, keys)
        size += hm_as_str(*key).len + hm_txn_datum_text(txn, hm_as_str(*key)).len;
    return size;
}

void hm_txn_print_data(hm_buf *buf, hm_job_txn *txn)
{
    hm_array keys = data_keys(txn);

    hm_buf_putc(buf, '{');
    HM_EACH (key, keys) {
        hm_str json = hm_txn_datum_text(txn, hm_as_str(*key));

        if (key != keys.items)
            hm_buf_putc(buf, ',');
        hm_json_quote(buf, hm_as_str(*key));
        hm_buf_putc(buf, ':');
        hm_buf_add(buf, json.len ? json : HM_STR("null"));
    }
    hm_buf_putc(buf, '}');
}

hm_str hm_txn_data_text(hm_job_txn *txn)
{
    hm_buf text = { .arena = txn->arena };

    hm_txn_print_data(&text, txn);
    return hm_buf_str(&text);
}
