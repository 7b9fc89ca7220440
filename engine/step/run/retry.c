#include "engine/step/run/retry.h"
#include "engine/step/core/retention.h"
#include "engine/step/run/admission.h"
#include "engine/step/run/ending.h"
#include "engine/step/run/limit.h"

static bool check_failed(const hm_job_txn *txn, hm_error *err)
{
    hm_job_state state = hm_txn_state(txn);

    if (txn->progress.leader.ptr)
        return hm_fail(err, HM_CONFLICT, "job \"%.*s\" was merged into \"%.*s\"; retry that job",
                       HM_STR_ARG(txn->jid), HM_STR_ARG(txn->progress.leader));
    if (txn->progress.compensating)
        return hm_fail(err, HM_CONFLICT,
                       "job \"%.*s\" cannot be retried: its compensation has begun, so its work "
                       "may be undone; start it again, with --if-exists replace to keep its id",
                       HM_STR_ARG(txn->jid));
    return state == HM_JOB_FAILED ||
           hm_fail(err, HM_CONFLICT, "job \"%.*s\" is %s; only a failed job can be retried",
                   HM_STR_ARG(txn->jid), hm_job_state_name(state));
}

bool hm_retry_failed_job(hm_turn *turn, hm_str from, hm_error *err)
{
    hm_job_progress *progress = &turn->txn->progress;
    hm_run_ctx trigger;
    int64_t timeout_ms;

    if (progress->status > 0 && !progress->paused_ms && !from.ptr && turn->type->retry_now &&
        turn->type->retry_now(turn))
        return true;
    if (from.ptr && hm_txn_state(turn->txn) == HM_JOB_STUCK)
        return hm_fail(err, HM_CONFLICT,
                       "job \"%.*s\" is stuck, and only a failed job can be retried from a step; "
                       "remove the cause that describe shows, or interrupt it and start it again",
                       HM_STR_ARG(turn->txn->jid));
    if (!check_failed(turn->txn, err))
        return false;
    if (!hm_find_trigger_run(&trigger, turn))
        return hm_fail(err, HM_NOT_FOUND, "job \"%.*s\" cannot be retried: its trigger is missing",
                       HM_STR_ARG(turn->txn->jid));

    /* The timeout is evaluated first, so that a refusal has changed nothing. */
    if (!hm_eval_job_timeout(&timeout_ms, &trigger, err) || !turn->type->rewind(turn, from, err))
        return false;
    hm_set_job_deadline(turn, timeout_ms);
    if (!hm_request_readmission(&trigger) && !hm_job_wait_for_permit(&trigger))
        turn->type->reopen(turn);
    progress->error = progress->culprit = HM_NO_STR;
    hm_expire_after(turn, -1);
    hm_turn_touch(turn);
    return true;
}
