#include "engine/step/event.h"

bool hm_address_read(hm_address *out, hm_value metadata)
{
    hm_str token = hm_as_str(hm_get(metadata, "gid"));

    *out = (hm_address){
        .jid = hm_as_str(hm_get(metadata, "jid")),
        .dad = hm_as_str(hm_get(metadata, "dad")),
        .aid = hm_as_str(hm_get(metadata, "aid")),
    };
    out->gid = hm_str_cut(&token, '.');

    hm_str serial = hm_str_cut(&token, '.');
    if (!out->dad.len || !out->aid.len || !hm_str_to_int(&out->serial, serial) ||
        !hm_str_to_int(&out->attempt, token))
        out->serial = -1;
    return out->jid.len > 0;
}

void hm_address_begin(hm_buf *buf, const hm_address *address)
{
    hm_buf_puts(buf, "{\"metadata\":{");
    hm_json_add_str(buf, "jid", address->jid);
    hm_json_add_str(buf, "gid", address->gid);
    if (!address->aid.ptr || !address->gid.ptr)
        return;

    hm_buf_truncate(buf, buf->len - 1); /* reopen the gid's quotes */
    hm_buf_putc(buf, '.');
    hm_buf_int(buf, address->serial);
    hm_buf_putc(buf, '.');
    hm_buf_int(buf, address->attempt);
    hm_buf_putc(buf, '"');
    hm_json_add_str(buf, "dad", address->dad);
    hm_json_add_str(buf, "aid", address->aid);
}

void hm_event_begin(hm_buf *buf, const hm_address *address)
{
    hm_address_begin(buf, address);
    hm_buf_putc(buf, '}');
}

hm_str hm_event_label(hm_arena *arena, const char *kind, hm_str app)
{
    return hm_join(arena, "%s:%S", kind, app);
}
