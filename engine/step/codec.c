#include "engine/step/codec.h"

void hm_encode(hm_buf *buf, const hm_codec *codec, const void *in)
{
    hm_buf_putc(buf, '{');
    for (; codec->key; codec++) {
        const void *member = (const char *)in + codec->offset;

        if (codec->type == HM_CODEC_STR)
            hm_json_add_str(buf, codec->key, *(const hm_str *)member);
        else if (codec->type == HM_CODEC_INT && *(const int64_t *)member)
            hm_json_add_int(buf, codec->key, *(const int64_t *)member);
        else if (codec->type == HM_CODEC_BOOL && *(const bool *)member)
            hm_json_add_int(buf, codec->key, 1);
    }
    hm_buf_putc(buf, '}');
}

static void decode_member(void *out, const hm_codec *codec, const hm_member *stored)
{
    while (codec->key && (stored->key.len != 1 || stored->key.ptr[0] != codec->key[0]))
        codec++;
    if (!codec->key)
        return;

    void *member = (char *)out + codec->offset;
    if (codec->type == HM_CODEC_STR)
        *(hm_str *)member = hm_as_str(stored->value);
    else if (codec->type == HM_CODEC_INT)
        *(int64_t *)member = hm_as_int(stored->value, 0);
    else
        *(bool *)member = true;
}

bool hm_decode(void *out, const hm_codec *codec, hm_str text, hm_arena *arena)
{
    hm_value object = hm_json_read(text, arena);
    hm_members members = hm_object_members(object);

    HM_EACH (stored, members)
        decode_member(out, codec, stored);
    return object.type == HM_OBJECT;
}
