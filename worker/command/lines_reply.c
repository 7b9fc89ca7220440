/* Checks a reply of protocol "lines", and finishes its task. */
#include "worker/command/protocol.h"

/* Numbers are compared as doubles, because the program may have parsed and printed them as such. */
static bool is_copy(hm_value a, hm_value b)
{
    hm_array items = hm_items(a), others = hm_items(b);

    if (a.type != b.type || hm_object_members(a).count != hm_object_members(b).count ||
        items.count != others.count)
        return false;
    HM_EACH_MEMBER (member, a) {
        const hm_value *other = hm_object_find(b, member->key);

        if (!other || !is_copy(member->value, *other))
            return false;
    }
    for (size_t i = 0; i < items.count; i++)
        if (!is_copy(items.items[i], others.items[i]))
            return false;
    if (a.type == HM_NUMBER)
        return a.number == b.number;
    return a.type == HM_STRING ? hm_str_eq(a.string, b.string) : hm_is_true(a) == hm_is_true(b);
}

/*
 * Whether the program echoed its task: the line has members that only a task has, and no new data.
 * With changed `data` it is a valid reply, because a program may print the task with its result.
 */
static bool is_the_task(const hm_delivery *task, hm_value line, hm_arena *arena)
{
    int members = (hm_get(line, "metadata").type == HM_OBJECT) +
                  (hm_get(line, "key").type == HM_STRING) +
                  (hm_get(line, "attempt").type == HM_NUMBER);
    hm_value data = hm_get(line, "data");

    return members >= 2 &&
           (data.type == HM_UNDEFINED || is_copy(hm_json_read(task->data, arena), data));
}

void hm_lines_finish(hm_runner *runner, hm_delivery *task, hm_value reply)
{
    hm_str who = hm_format(&runner->scratch, "\"%s\"", runner->program);
    hm_worker_reply parsed;
    hm_error err;

    if (!hm_reply_line_parse(&parsed, reply, who, &runner->scratch, &err)) {
        hm_intake_fail(runner->intake, task, &err);
    } else if (parsed.status == HM_REPLY_SUCCESS && !parsed.code &&
               hm_is_nullish(hm_get(reply, "status")) &&
               is_the_task(task, reply, &runner->scratch)) {
        hm_fail(&err, HM_FAILED,
                "%s printed its own task, which is not a reply; write only replies to standard "
                "output, and anything else to standard error",
                who.ptr);
        hm_log_job(HM_WARN, task->address.jid, "%s", err.message);
        hm_intake_fail(runner->intake, task, &err);
    } else {
        hm_intake_reply(runner->intake, task, parsed);
    }
}
