/* Adds the tasks that a transport has read to the intake, and marks those that it has lost. */
#include "engine/queue/reply_token.h"
#include "worker/intake/state.h"

#include <limits.h>

enum { KEPT_TEXT = 1024 * 1024 };

static hm_str copy_text(char **next, hm_str text)
{
    hm_str copy = { *next, text.len };

    if (text.len)
        memcpy(*next, text.ptr, text.len);
    (*next)[text.len] = '\0';
    *next += text.len + 1;
    return copy;
}

static claimed_task *new_claimed_task(hm_intake *in, hm_str id, hm_str message,
                                      const hm_task_message *parsed)
{
    hm_value offer = hm_get(parsed->metadata, "continuation");
    claimed_task fields = {
        .delivery = { .intake = in,
                      .address = parsed->address,
                      .attempt = (int)HM_MIN(HM_MAX(parsed->address.attempt, 0), INT_MAX - 1) + 1,
                      .key = parsed->key,
                      .traceparent = hm_as_str(hm_get(parsed->metadata, "traceparent")),
                      .tracestate = hm_as_str(hm_get(parsed->metadata, "tracestate")),
                      .continuation = { hm_as_str(hm_get(offer, "id")),
                                        hm_as_int(hm_get(offer, "order"), 0),
                                        hm_as_int(hm_get(offer, "at"), 0) } },
        .id = id,
        .message = message,
        .guid = hm_as_str(hm_get(parsed->metadata, "guid")),
        .gid = parsed->gid,
        .suspect = parsed->suspect,
        .checkpoint_unread = hm_may_have_checkpoint(parsed),
        .compensable = hm_is_true(hm_get(parsed->metadata, "compensable")),
    };

    hm_buf_truncate(&in->text, 0);
    if (parsed->data.type == HM_UNDEFINED)
        hm_buf_puts(&in->text, "{}");
    else
        hm_json_print(&in->text, parsed->data);
    fields.delivery.data = hm_buf_str(&in->text);

    hm_address *address = &fields.delivery.address;
    if (in->task_secret.len)
        fields.delivery.reply_token = hm_reply_token(&in->parsing, hm_buf_str(&in->task_secret),
                                                     hm_str_of(in->setup.app), address);
    else if (in->setup.reply_tokens)
        fields.delivery.reply_token = hm_as_str(hm_get(parsed->whole, "reply_token"));

    hm_str *texts[] = { &fields.id,
                        &fields.message,
                        &fields.guid,
                        &fields.gid,
                        &address->jid,
                        &address->gid,
                        &fields.delivery.key,
                        &fields.delivery.data,
                        &address->dad,
                        &address->aid,
                        &fields.delivery.traceparent,
                        &fields.delivery.tracestate,
                        &fields.delivery.continuation.id,
                        &fields.delivery.reply_token };
    size_t size = sizeof fields;
    for (size_t i = 0; i < HM_COUNT(texts); i++)
        size += texts[i]->len + 1;

    claimed_task *task = hm_malloc(size);
    char *next = (char *)(task + 1);
    for (size_t i = 0; i < HM_COUNT(texts); i++)
        *texts[i] = copy_text(&next, *texts[i]);
    memcpy(task, &fields, sizeof fields);
    if (in->text.capacity > KEPT_TEXT)
        hm_buf_free(&in->text);
    return task;
}

claimed_task *hm_intake_claim(hm_intake *in, intake_topic *topic, hm_str id, hm_str message,
                              const hm_task_message *parsed)
{
    claimed_task *task = new_claimed_task(in, id, message, parsed);

    task->delivery.topic = (size_t)(topic - in->topics.items);
    task->last_audit = in->audits;
    hm_map_put(&topic->claimed, task->id, task);
    hm_task_list_push(task->suspect ? &in->suspects : &in->waiting, task);
    in->busy++;
    in->tasks_changed = true;
    return task;
}

void hm_intake_withdraw(hm_intake *in, claimed_task *task)
{
    hm_map_remove(&in->topics.items[task->delivery.topic].claimed, task->id);
    task->delivery.withdrawn = true;
    in->withdrawals++;
    in->tasks_changed = true;
}
