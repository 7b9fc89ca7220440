#include "engine/step/run/admission.h"
#include "engine/job/builds.h"
#include "engine/job/lineage.h"
#include "engine/job/ticket.h"
#include "engine/step/core/spec.h"
#include "engine/step/run/finish.h"
#include "engine/step/run/limit.h"

#include <math.h>

/* Signals that starts have carried. A pending job holds them until it knows which job runs. */

static hm_str held_signal_field(const hm_turn *turn, int64_t index)
{
    return hm_format(turn->arena, "(%I", index);
}

static void pass_signal_on(hm_turn *turn, hm_str text)
{
    const hm_job_progress *progress = &turn->txn->progress;
    hm_arena *arena = turn->arena;

    if (!progress->leader.ptr) {
        hm_emit(turn, (hm_effect){ HM_EFFECT_SEND_SIGNAL, HM_EVENT_SIGNAL, .text = text });
        return;
    }

    hm_value signal = hm_json_read(text, arena);
    hm_set(arena, hm_get(signal, "metadata"), "jid", hm_string(progress->leader));
    hm_set(arena, signal, "job", hm_string(progress->leader));
    hm_set(arena, signal, "generation", hm_string(progress->leader_gid));
    hm_emit(turn, (hm_effect){ HM_EFFECT_SEND, HM_EVENT_SIGNAL, .name = progress->leader,
                               .text = hm_json_text(arena, signal) });
}

static void pass_held_signals_on(hm_turn *turn)
{
    hm_job_txn *txn = turn->txn;

    for (int64_t i = 0; i < txn->progress.held_signals; i++) {
        hm_str field = held_signal_field(turn, i), text = hm_txn_get(txn, field);

        if (text.ptr)
            pass_signal_on(turn, text);
        hm_txn_set(txn, field, HM_NO_STR);
    }
    txn->progress.held_signals = 0;
}

void hm_on_carried_signal(hm_turn *turn, const hm_event *event)
{
    hm_job_txn *txn = turn->txn;

    /* The scout makes a dead letter of a signal whose job is gone. */
    if (!txn->exists || !hm_str_eq(hm_as_str(hm_get(event->body, "generation")), txn->header.gid))
        hm_emit(turn, (hm_effect){ HM_EFFECT_SEND_SIGNAL, HM_EVENT_SIGNAL, .text = event->text });
    else if (txn->progress.unadmitted && !txn->progress.leader.ptr)
        hm_txn_set(txn, held_signal_field(turn, txn->progress.held_signals++), event->text);
    else
        pass_signal_on(turn, event->text);
}

/* Asking */

static void send_ticket(hm_turn *turn, hm_ticket ticket)
{
    hm_job_progress *progress = &turn->txn->progress;

    ticket.number = progress->permits.awaited = ++progress->permits_made;
    ticket.topic = turn->txn->header.topic;
    progress->ticket = hm_ticket_text(turn->arena, &ticket);
    progress->unadmitted = true;
    progress->leader = progress->leader_gid = HM_NO_STR;
    progress->status = HM_MAX(progress->status, 1);

    hm_buf text = hm_ticket_event(turn->arena, hm_job_address(turn), &ticket);
    hm_send_to_signal_log(turn, HM_EVENT_JOIN, &text);
}

static bool request_singleton(hm_run_ctx *trigger, int64_t since_us, bool retried)
{
    hm_run_ctx scope;
    const hm_singleton singleton = hm_job_spec_of(&scope, trigger).singleton;
    hm_ticket_kind kind = singleton.cancels ? HM_TICKET_CANCEL : HM_TICKET_SKIP;

    if (singleton.enabled)
        send_ticket(trigger->turn, (hm_ticket){ .kind = retried ? HM_TICKET_WAIT : kind,
                                                .key = trigger->turn->txn->header.singleton_key,
                                                .since_us = since_us });
    return singleton.enabled;
}

bool hm_request_admission(hm_run_ctx *trigger, hm_error *err)
{
    hm_job_header *header = &trigger->turn->txn->header;
    hm_run_ctx scope;
    const hm_job_spec spec = hm_job_spec_of(&scope, trigger);
    hm_ticket ticket = { .kind = HM_TICKET_DEBOUNCE,
                         .since_us = header->created_us,
                         .period_ms = spec.debounce.period_ms,
                         .max_ms = spec.debounce.max_ms };

    if (!hm_eval_limit_key(&ticket.key, &scope, spec.debounce.key, "debounce.key", err) ||
        !hm_eval_limit_key(&header->singleton_key, &scope, spec.singleton.key, "singleton.key",
                           err))
        return false;
    if (ticket.period_ms)
        send_ticket(trigger->turn, ticket);
    else
        request_singleton(trigger, header->created_us, false);
    return true;
}

bool hm_request_readmission(hm_run_ctx *trigger)
{
    return request_singleton(trigger, trigger->turn->env->now_us, true);
}

/* Leaving */

static void send_leave(hm_turn *turn, hm_address job, const hm_ticket *ticket, bool has_result)
{
    hm_job_txn *txn = turn->txn;
    hm_buf text = hm_ticket_event(turn->arena, job, ticket), outcome = hm_json_begin(turn->arena);
    hm_str error = txn->progress.error;

    hm_json_add_int(&outcome, "at", turn->now_ms);
    if (has_result) {
        hm_json_add_text(&outcome, "data", hm_txn_data_text(txn));
        hm_json_add_str(&outcome, "activity", txn->progress.culprit);
    } else {
        error = hm_job_error(
            turn, HM_INTERRUPTED,
            hm_format(turn->arena, "job \"%S\" was deleted before it ended", job.jid), HM_NO_STR);
    }
    hm_json_add_str(&outcome, "error", error);
    if (!has_result || txn->progress.status < 0)
        hm_json_add_value(&outcome, "interrupted", hm_boolean(true));
    hm_json_add_text(&text, "outcome", hm_json_end(&outcome));
    hm_send_to_signal_log(turn, HM_EVENT_LEAVE, &text);
}

void hm_return_ticket(hm_turn *turn)
{
    hm_job_txn *txn = turn->txn;
    hm_ticket ticket;

    if (!txn->progress.ticket.ptr || (txn->exists && !hm_txn_has_result(txn)))
        return;
    pass_held_signals_on(turn);
    if (hm_ticket_read(&ticket, hm_json_read(txn->progress.ticket, turn->arena)))
        send_leave(turn, hm_job_address(turn), &ticket, hm_txn_has_result(txn));
    txn->progress.ticket = HM_NO_STR;
    txn->progress.unadmitted = false;
}

/* The scout's answers */

/* Returns false unless the event answers the ticket that the job is waiting with. */
static bool find_ticket(hm_ticket *out, hm_run_ctx *trigger, hm_turn *turn, const hm_event *event)
{
    const hm_job_progress *progress = &turn->txn->progress;

    return progress->unadmitted && hm_ticket_read(out, hm_get(event->body, "ticket")) &&
           out->number == progress->permits.awaited && hm_find_trigger_run(trigger, turn);
}

/* The job's time begins now. A pending job keeps no build in use, so it takes the current one. */
static void prepare_first_run(hm_run_ctx *trigger)
{
    hm_turn *turn = trigger->turn;
    hm_job_txn *txn = turn->txn;
    int64_t timeout_ms;
    hm_error ignored; /* the start has checked the timeout */

    if (hm_eval_job_timeout(&timeout_ms, trigger, &ignored))
        hm_set_job_deadline(turn, timeout_ms);
    if (txn->header.workflow && !txn->progress.hooks &&
        (!txn->header.parent.jid.ptr || txn->header.detached)) {
        txn->progress.builds = HM_NO_STR;
        hm_choose_build(txn, hm_build_table(turn->env, txn->app), txn->header.topic, HM_NO_STR);
    }
}

void hm_admit(hm_run_ctx *trigger)
{
    hm_journal_start(trigger);
    trigger->turn->type->admit(trigger);
}

void hm_on_admitted(hm_turn *turn, const hm_event *event)
{
    hm_job_progress *progress = &turn->txn->progress;
    int64_t branches = progress->status; /* a workflow may have got hooks meanwhile */
    hm_run_ctx trigger;
    hm_ticket ticket;

    /* The job is gone, so withdraw its ticket. Doing that a second time changes nothing. */
    if (!hm_is_for_this_job(turn, event)) {
        if (hm_ticket_read(&ticket, hm_get(event->body, "ticket")))
            send_leave(turn, event->address, &ticket, false);
        return;
    }
    if (!find_ticket(&ticket, &trigger, turn, event))
        return;
    hm_turn_touch(turn);
    if (ticket.kind == HM_TICKET_DEBOUNCE && request_singleton(&trigger, turn->env->now_us, false))
        return;
    progress->unadmitted = false;
    progress->permits.awaited = 0;
    pass_held_signals_on(turn);
    if (ticket.kind != HM_TICKET_WAIT)
        prepare_first_run(&trigger);
    if (hm_job_wait_for_permit(&trigger))
        progress->status = branches;
    else if (ticket.kind == HM_TICKET_WAIT)
        turn->type->reopen(turn);
    else
        hm_admit(&trigger);
}

static bool is_awaited_by(const hm_job_txn *txn, hm_str gid)
{
    for (hm_str rest = hm_lineage(txn); rest.len && !txn->header.detached;)
        if (hm_str_eq(hm_str_cut(&rest, ','), gid))
            return true;
    return false;
}

void hm_on_merged(hm_turn *turn, const hm_event *event)
{
    hm_ending refusal = { .code = HM_CONFLICT, .expire = NAN };
    hm_address leader;
    hm_run_ctx trigger;
    hm_ticket ticket;

    if (!find_ticket(&ticket, &trigger, turn, event) ||
        !hm_address_read(&leader, hm_get(hm_get(event->body, "leader"), "metadata")))
        return;
    if (is_awaited_by(turn->txn, leader.gid)) { /* each would wait for the other */
        refusal.reason = hm_format(
            turn->arena, "job \"%S\" was skipped: its ancestor \"%S\" has its singleton key",
            turn->txn->jid, leader.jid);
        hm_end_early(&trigger, &refusal);
        return;
    }
    hm_turn_touch(turn);
    turn->txn->progress.leader = leader.jid;
    turn->txn->progress.leader_gid = leader.gid;
    pass_held_signals_on(turn);
}

static void end_with(hm_run_ctx *trigger, hm_value outcome)
{
    hm_turn *turn = trigger->turn;
    hm_job_txn *txn = turn->txn;

    hm_turn_touch(turn);
    hm_txn_clear_data(txn);
    HM_EACH_MEMBER (datum, hm_get(outcome, "data"))
        hm_txn_set_datum(txn, datum->key, hm_json_text(turn->arena, datum->value));
    txn->progress.error = hm_as_str(hm_get(outcome, "error"));
    txn->progress.culprit = hm_as_str(hm_get(outcome, "activity"));
    if (hm_is_true(hm_get(outcome, "interrupted"))) {
        hm_end_early(trigger, &(hm_ending){ .quiet = true, .expire = NAN });
        return;
    }
    hm_withdraw_all(turn);
    txn->progress.status = 0;
    hm_after_step(trigger, (hm_announce_flags){ 0 });
}

void hm_on_outcome(hm_turn *turn, const hm_event *event)
{
    hm_value outcome = hm_get(event->body, "outcome");
    hm_run_ctx trigger;
    hm_ticket ticket;

    if (!find_ticket(&ticket, &trigger, turn, event))
        return;

    /* If the leader ended before this job began, its `leave` was late: send the ticket again. */
    if (ticket.kind == HM_TICKET_SKIP &&
        hm_as_int(hm_get(outcome, "at"), 0) <= ticket.since_us / 1000)
        send_ticket(turn, ticket);
    else
        end_with(&trigger, outcome);
}
