/*
 * An id is TOPIC~ENTRY~HOLDER~JID~GID~DAD~AID~KEY~COMPENSATION~LEASE~BEGAN~LOSSES~ITEM~FLAGS~HASH.
 * Unusual bytes in the texts are percent-encoded.
 */
#include "supervisor/http/tasks/task_id.h"

#include "common/base/utf8.h"
#include "engine/client/client.h"
#include "supervisor/http/auth/scope.h"
#include "supervisor/http/tasks/dispatcher.h"
#include "supervisor/http/tasks/tasks.h"

enum { SEPARATOR = '~', HASH_DIGITS = 16, SUSPECT = 1, COMPENSABLE = 2 };

static const char digits[] = "0123456789abcdef";

static bool is_plain(char c)
{
    return (c >= ',' && c <= ':') || (c >= '@' && c <= 'Z') || (c >= 'a' && c <= 'z') || c == '_';
}

static void print_text(hm_buf *out, hm_str text)
{
    size_t from = 0;

    for (size_t i = 0; i < text.len; i++) {
        unsigned char byte = (unsigned char)text.ptr[i];

        if (is_plain(text.ptr[i]))
            continue;
        hm_buf_add(out, (hm_str){ text.ptr + from, i - from });
        hm_buf_add(out, (hm_str){ (char[]){ '%', digits[byte >> 4], digits[byte & 15] }, 3 });
        from = i + 1;
    }
    hm_buf_add(out, hm_str_skip(text, from));
    hm_buf_putc(out, SEPARATOR);
}

/* The text's hash has been checked, so it is as print_text wrote it. */
static hm_str read_text(hm_str *rest, hm_arena *arena)
{
    hm_str text = hm_str_cut(rest, SEPARATOR);
    char *copy = hm_arena_alloc(arena, text.len + 1);
    size_t length = 0;

    for (size_t i = 0; i < text.len; i++) {
        char c = text.ptr[i];

        if (c == '%' && i + 2 < text.len) {
            c = (char)(16 * hm_hex_digit(text.ptr[i + 1]) + hm_hex_digit(text.ptr[i + 2]));
            i += 2;
        }
        copy[length++] = c;
    }
    copy[length] = '\0';
    return (hm_str){ copy, length };
}

static int64_t read_number(hm_str *rest)
{
    int64_t number = 0;

    hm_str_to_int(&number, hm_str_cut(rest, SEPARATOR));
    return number;
}

static void sign(char out[HASH_DIGITS], const http_request *request, hm_str text)
{
    const uint64_t *secret = request->server->dispatcher->secret;
    uint64_t key[2] = { secret[0], hm_siphash(secret, hm_str_of(request->app)) };
    uint64_t hash = hm_siphash(key, text);

    for (int i = 0; i < HASH_DIGITS; i++, hash >>= 4)
        out[i] = digits[hash & 15];
}

void http_task_id_print(hm_buf *out, const http_request *request, const http_task_id *task)
{
    const hm_str texts[] = { task->topic,       task->lease.id, task->lease.holder,
                             task->address.jid, task->gid,      task->address.dad,
                             task->address.aid, task->key,      task->compensation };
    const int64_t numbers[] = { task->lease.ms, task->began_ms, task->losses, task->item,
                                (task->lease.suspect ? SUSPECT : 0) |
                                    (task->compensable ? COMPENSABLE : 0) };
    size_t start = out->len;
    char hash[HASH_DIGITS];

    for (size_t i = 0; i < HM_COUNT(texts); i++)
        print_text(out, texts[i]);
    for (size_t i = 0; i < HM_COUNT(numbers); i++) {
        hm_buf_int(out, numbers[i]);
        hm_buf_putc(out, SEPARATOR);
    }
    sign(hash, request, hm_str_skip(hm_buf_str(out), start));
    hm_buf_add(out, (hm_str){ hash, sizeof hash });
}

/* Takes the same time wherever the hashes differ. */
static bool is_signed(const http_request *request, hm_str id)
{
    char hash[HASH_DIGITS];
    int difference = 0;

    if (id.len <= HASH_DIGITS)
        return false;
    sign(hash, request, (hm_str){ id.ptr, id.len - HASH_DIGITS });
    for (size_t i = 0; i < HASH_DIGITS; i++)
        difference |= hash[i] ^ id.ptr[id.len - HASH_DIGITS + i];
    return !difference;
}

static void read_members(http_task_id *task, hm_str rest, hm_arena *arena)
{
    hm_str *texts[] = { &task->topic,       &task->lease.id, &task->lease.holder,
                        &task->address.jid, &task->gid,      &task->address.dad,
                        &task->address.aid, &task->key,      &task->compensation };

    for (size_t i = 0; i < HM_COUNT(texts); i++)
        *texts[i] = read_text(&rest, arena);
    task->lease.ms = read_number(&rest);
    task->began_ms = read_number(&rest);
    task->losses = read_number(&rest);
    task->item = read_number(&rest);

    int64_t flags = read_number(&rest);
    task->lease.suspect = flags & SUSPECT;
    task->compensable = flags & COMPENSABLE;

    rest = task->gid;
    task->address.gid = hm_str_cut(&rest, '.');
    hm_str_to_int(&task->address.serial, hm_str_cut(&rest, '.'));
    hm_str_to_int(&task->address.attempt, rest);
}

bool http_task_id_parse(http_task_id **out, http_request *request, hm_value id, hm_error *err)
{
    hm_store *store = &request->server->dispatcher->store;
    hm_str app = hm_str_of(request->app);
    hm_arena *arena = &request->arena;

    if (id.type != HM_STRING)
        return hm_fail(err, HM_INVALID, "a task's id must be the string that the take gave");
    if (!is_signed(request, id.string))
        return hm_fail(err, HM_NOT_FOUND, "app \"%s\" gave no task with this id", request->app);

    http_task_id *task = *out = HM_NEW(arena, http_task_id);
    read_members(task, id.string, arena);
    task->lease.queue = (hm_queue){ store, app, hm_queue_key(store, arena, app, task->topic) };
    return http_may_use_topic(request, task->topic, err);
}

hm_progress_source http_task_progress_source(const http_task_id *task, hm_arena *arena)
{
    hm_task_message message = { .metadata = hm_object_new(arena),
                                .address = task->address,
                                .key = task->key };

    hm_set(arena, message.metadata, "lost", hm_number((double)task->losses));
    if (task->item >= 0)
        hm_set(arena, message.metadata, "item", hm_number((double)task->item));
    if (task->compensation.len)
        hm_set(arena, message.metadata, "compensation", hm_string(task->compensation));
    return hm_progress_source_of(&message, arena);
}

bool http_read_task(hm_task_message *out, hm_str *topic, http_request *request, hm_value id,
                    hm_error *err)
{
    const hm_resp *range;
    http_task_id *task;
    hm_client *client;

    if (!http_dispatcher_connect(request->server->dispatcher, err) ||
        !http_task_id_parse(&task, request, id, err) || !http_borrow_client(&client, request, err))
        return false;

    bool ok = hm_redis_call(&range, client->store.redis, &request->arena, err, "XRANGE %S %S %S",
                            task->lease.queue.key, task->lease.id, task->lease.id);
    http_return_client(request, client);
    if (!ok)
        return false;
    if (topic)
        *topic = task->topic;
    return range->count
               ? hm_task_parse(out, hm_entry_message(hm_resp_at(range, 0)), &request->arena, err)
               : hm_fail(err, HM_NOT_FOUND, "the task has been answered, withdrawn or taken back");
}
