/* Whether a failed try is followed by another, and how soon. */
#include "common/calendar.h"
#include "engine/step/try.h"
#include "engine/step/workflow.h"

#include <math.h>

enum { INPUT_POLICY_RETRIES = 50 };

static bool read_interval(int64_t *ms, hm_value value)
{
    hm_error ignored;

    if (value.type != HM_NUMBER)
        return value.type == HM_STRING && hm_duration_parse(ms, value.string, &ignored);
    *ms = hm_duration_from_seconds(fmax(value.number, 0));
    return true;
}

/* A task's input may carry a retry policy, in which maximumAttempts counts only the retries. */
static bool read_input_policy(hm_backoff *out, const hm_activity *activity, hm_value input)
{
    hm_value retries = hm_get(input, "maximumAttempts");
    hm_value coefficient = hm_get(input, "backoffCoefficient");
    bool found = retries.type == HM_NUMBER || coefficient.type == HM_NUMBER;

    *out = activity->retry.backoff;
    if (!out->attempts) {
        *out = HM_DEFAULT_BACKOFF;
        out->attempts = INPUT_POLICY_RETRIES + 1;
    }
    if (retries.type == HM_NUMBER)
        out->attempts = (int)fmin(fmax(retries.number, 0), INT32_MAX - 1) + 1;
    if (coefficient.type == HM_NUMBER)
        out->coefficient = fmax(coefficient.number, 1);
    found |= read_interval(&out->initial_ms, hm_get(input, "initialInterval"));
    found |= read_interval(&out->maximum_ms, hm_get(input, "maximumInterval"));
    return found;
}

static int64_t back_off(const hm_backoff *policy, int64_t failed, int code, hm_random *random)
{
    if (failed >= policy->attempts || (policy->codes.count && !hm_codes_have(policy->codes, code)))
        return -1;
    if (!policy->initial_ms)
        return 0;

    double ms = fmin((double)policy->initial_ms * pow(policy->coefficient, (double)failed),
                     (double)policy->maximum_ms);
    if (policy->jitter > 0)
        ms *= 1 - policy->jitter * hm_random_fraction(random);
    return (int64_t)ceil(ms);
}

int64_t hm_retry_delay(const hm_visit *visit, int code)
{
    static const int64_t ladder[] = { 10, 100, 1000, 10000 };
    const hm_activity *activity = visit->activity;
    const hm_record *entry = visit->entry;
    bool undoing = entry->kind == HM_RUN_UNDO;
    const hm_retry *retry = undoing ? &activity->compensate.retry : &activity->retry;
    int64_t retries = entry->attempt - entry->first_attempt;
    hm_backoff policy = retry->backoff, asked;

    if (visit->turn->draft->head.workflow)
        return hm_workflow_retry_delay(visit, code);
    if (activity->type == HM_WORKER && !undoing &&
        read_input_policy(&asked, activity, hm_json_read(entry->input, visit->turn->arena)))
        policy = asked;
    if (policy.attempts)
        return back_off(&policy, retries + 1, code, visit->turn->world->random);
    HM_EACH (row, retry->codes)
        if (row->code == code && row->retries > retries)
            return ladder[HM_MIN((size_t)retries, HM_COUNT(ladder) - 1)];
    return -1;
}
