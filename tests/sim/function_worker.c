/* Simulates a workflow's worker: reads the history as history_cache.c does, and replays it. */
#include "tests/sim/sim.h"
#include "worker/workflow/replay.h"

#define CONTINUATION_KEY "id.secret"

/* The place of a step among those that the replay has requested. */
static size_t place_of(const hm_replay *replay, const hm_step *step)
{
    size_t place = 0;

    while ((const hm_step *)replay->steps.items[place] != step)
        place++;
    return place;
}

void note_seen_signal(const hm_step *step, int64_t number)
{
    const hm_replay *replay = (const hm_replay *)step->flow;
    hm_arena *arena = replay->flow.arena;
    hm_value *list = replay->context, seen = hm_object_new(arena);

    hm_set(arena, seen, "number", hm_number((double)number));
    hm_set(arena, seen, "step", hm_number((double)place_of(replay, step)));
    hm_array_push(arena, *list, seen);
}

bool is_current_task(hm_job_txn *txn, const hm_address *run)
{
    const hm_record *record =
        txn->exists ? hm_record_read(txn, hm_step_field(txn->arena, 0, run->serial)) : NULL;

    return record && record->open && record->attempt == run->attempt &&
           hm_str_eq(txn->header.gid, run->gid);
}

/* Returns whether the stored steps, as they were when the task was made, have the task's digest. */
static bool read_steps(hm_function_history *history, hm_job_txn *txn, hm_value data)
{
    hm_history_step *steps = hm_arena_calloc(txn->arena, (size_t)history->count + 1, sizeof *steps);
    hm_history_step sent;
    int64_t digest = 0;

    history->steps = steps;
    for (int64_t i = 0; i <= history->count; i++) {
        const hm_record *record =
            hm_record_read(txn, hm_step_field(txn->arena, history->function, i));

        if (!record)
            return false;

        hm_step_state state = hm_step_state_of(record, txn->arena);
        if (state.order > hm_as_int(hm_get(data, "seen"), 0))
            state.order = 0;
        steps[i] = hm_history_step_of(record, &state);
        steps[i].outcome = hm_arena_copy(txn->arena, steps[i].outcome); /* adds the NUL */
    }
    HM_EACH_ITEM (printed, hm_get(data, "steps"))
        if (hm_history_step_read(&sent, *printed, txn->arena))
            steps[sent.index] = sent;
    for (int64_t i = 0; i <= history->count; i++)
        digest = hm_digest_with(digest, &steps[i], 1);
    return digest == hm_as_int(hm_get(data, "digest"), -1);
}

/* The reply asks for a continuation. The replay's context lists the signals that it has seen. */
static hm_replay *write_replay(hm_buf *text, const sim *s, const hm_function_history *history)
{
    hm_arena *arena = s->env.arena;
    hm_replay *replay = hm_replay_begin(history, arena);
    hm_value seen = hm_array_new(arena);

    replay->context = hm_arena_calloc(arena, 1, sizeof seen);
    *(hm_value *)replay->context = seen;

    hm_value reply = hm_json_read(hm_replay_run(replay, run_program), arena);

    hm_set(arena, reply, "continuation", hm_text(CONTINUATION_KEY));
    hm_json_add_value(text, "data", reply);
    hm_json_add_value(text, SIM_SEEN, seen);
    return replay;
}

static void check_replay(const sim *s, const hm_function_history *history, const hm_replay *replay)
{
    if (replay->state == HM_REPLAY_DIVERGED || replay->warning.ptr)
        violation(s, "function %lld of job %.*s diverges: %s", (long long)history->function,
                  HM_STR_ARG(history->jid),
                  replay->warning.ptr ? replay->warning.ptr : replay->detail.ptr);
}

/* It acts as a worker with the function cached, which has heard of nothing since the task. */
void add_continuation(hm_buf *reply, sim *s, const task *t)
{
    const job *j = hm_map_get(&s->jobs, t->address.jid);
    hm_value offer = hm_get(hm_get(t->body, "metadata"), "continuation");
    hm_value sent = hm_json_read(hm_buf_str(reply), s->arena);
    hm_function_history history = { t->address.jid, t->address.gid, HM_STR(SIM_FUNCTION),
                                    t->address.serial / HM_FUNCTION_SPAN,
                                    .count = t->address.serial % HM_FUNCTION_SPAN };
    int64_t order = hm_as_int(hm_get(offer, "order"), 0);
    hm_job_txn txn;

    if (!order || hm_get(sent, "status").type != HM_UNDEFINED || !fault(s, 2))
        return;
    hm_arena_reset(s->env.arena);
    hm_txn_open(&txn, &j->stored, HM_STR(SIM_APP), j->jid, s->env.arena);
    if (!is_current_task(&txn, &t->address))
        return;

    /* After a retry, the activity need not be the last step. */
    int64_t index = history.count;
    while (hm_record_read(&txn, hm_step_field(txn.arena, history.function, history.count + 1)))
        history.count++;

    hm_value before = hm_object_new(txn.arena);
    hm_set(txn.arena, before, "seen", hm_number((double)order - 1));
    read_steps(&history, &txn, before);

    hm_history_step *last = (hm_history_step *)&history.steps[index];
    last->order = order;
    last->at_ms = hm_as_int(hm_get(offer, "at"), 0);
    last->outcome = hm_json_text(txn.arena, hm_get(sent, "data"));

    hm_buf continuation = hm_json_begin(txn.arena);
    hm_json_add_str(&continuation, "key", HM_STR(CONTINUATION_KEY));
    hm_json_add_int(&continuation, "at", last->at_ms);
    /* The history may have changed since the offer. The engine must then ignore this reply. */
    const hm_value *seen = write_replay(&continuation, s, &history)->context;
    if (hm_items(*seen).count)
        return; /* function_checks.c follows signals only through a function's own replies */
    hm_buf_truncate(reply, reply->len - 1);
    hm_json_add_text(reply, "continuation", hm_json_end(&continuation));
    hm_buf_putc(reply, '}');
}

void write_function_reply(hm_buf *text, sim *s, const task *t)
{
    const job *j = hm_map_get(&s->jobs, t->address.jid);
    hm_value data = hm_get(t->body, "data");
    hm_function_history history;
    hm_job_txn txn;
    hm_error err;

    hm_arena_reset(s->env.arena);
    hm_txn_open(&txn, &j->stored, HM_STR(SIM_APP), j->jid, s->env.arena);
    if (!hm_function_history_read(&history, data, &err))
        violation(s, "a function's task is refused: %s", err.message);
    history.jid = t->address.jid;
    history.gid = t->address.gid;

    bool matches = read_steps(&history, &txn, data);
    if (!matches && is_current_task(&txn, &t->address))
        violation(s, "the history does not match the task %s", t->text.ptr);
    hm_event_begin(text, &t->address);
    if (matches && !fault(s, 30))
        check_replay(s, &history, write_replay(text, s, &history));
    else
        hm_buf_puts(text, ",\"status\":\"error\",\"code\":599,\"data\":{\"message\":\"crashed\"}");
    hm_buf_putc(text, '}');
}
