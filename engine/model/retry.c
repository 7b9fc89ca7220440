#include "engine/model/compiler.h"

#include "common/calendar.h"

#include <math.h>

static bool count_of(int *out, const hm_node *node)
{
    return hm_node_is(node, HM_NUMBER) && hm_code_of(out, node->value) && *out >= 0;
}

static void read_attempts(hm_compiler *c, const hm_node_entry *entry, void *member)
{
    int *attempts = member;

    if (!count_of(attempts, entry->node) || *attempts < 1)
        hm_refuse(c->critic, entry->node->place,
                  "\"maximumAttempts\" counts the first, so it must be a whole number from 1");
}

static void read_coefficient(hm_compiler *c, const hm_node_entry *entry, void *member)
{
    hm_value value = entry->node->value;

    if (value.type == HM_NUMBER && isfinite(value.number) && value.number > 0)
        *(double *)member = value.number;
    else
        hm_refuse(c->critic, entry->node->place, "\"backoffCoefficient\" must be a number above 0");
}

static void read_interval(hm_compiler *c, const hm_node_entry *entry, void *member)
{
    hm_error err;

    if (!hm_duration_parse(member, hm_node_label(c->scratch, entry->node), &err))
        hm_refuse(c->critic, entry->node->place,
                  "\"%.*s\" must be seconds, or a duration such as 250ms, 30s or 5m",
                  HM_NAME(entry->key));
}

static const hm_key backoff_keys[] = {
    { "maximumAttempts", read_attempts, offsetof(hm_backoff, attempts), 0, 0 },
    { "backoffCoefficient", read_coefficient, offsetof(hm_backoff, coefficient), 0, 0 },
    { "initialInterval", read_interval, offsetof(hm_backoff, initial_ms), 0, 0 },
    { "maximumInterval", read_interval, offsetof(hm_backoff, maximum_ms), 0, 0 },
    { 0 },
};

static void read_code(hm_compiler *c, const hm_node_entry *entry, int code, hm_retry *retry)
{
    const hm_node *list = entry->node;
    hm_retry_code rule = { .code = code };

    if (hm_node_is(list, HM_ARRAY) && list->entries.count &&
        count_of(&rule.retries, list->entries.items[0].node))
        HM_PUSH(c->arena, retry->codes, rule);
    else
        hm_refuse(c->critic, list->place,
                  "a code in retry takes a list with the number of retries, as in '%d': [3]", code);
}

/* Any other key would leave errors unretried, or retried otherwise than was meant. */
static bool is_backoff_key(hm_compiler *c, const hm_node_entry *entry)
{
    hm_suggestion best = { .wanted = entry->key };

    for (const hm_key *key = backoff_keys; key->name; key++) {
        if (hm_str_is(entry->key, key->name))
            return true;
        hm_consider(c, &best, hm_str_of(key->name));
    }
    if (!hm_refuse_unsupported(c, "retry", entry->key, entry->place))
        hm_refuse(c->critic, entry->place,
                  "\"%.*s\" in retry is neither a reply's code nor a back-off setting%s",
                  HM_NAME(entry->key), hm_did_you_mean(&best));
    return false;
}

void hm_read_retry(hm_compiler *c, const hm_node_entry *entry, void *member)
{
    hm_retry *retry = member;

    if (!hm_expect(c, entry, HM_OBJECT))
        return;

    hm_node_entry backoff = *entry;
    backoff.node = hm_node_new(c->scratch, entry->node->value, entry->node->place);
    HM_EACH (each, entry->node->entries) {
        int code;

        if (hm_code_of(&code, hm_string(each->key)))
            read_code(c, each, code, retry);
        else if (is_backoff_key(c, each))
            hm_node_add(c->scratch, backoff.node, *each);
    }
    if (!backoff.node->entries.count)
        return;
    if (retry->codes.count)
        hm_refuse(c->critic, entry->place,
                  "retry takes either codes or back-off settings, not both");
    retry->backoff = HM_DEFAULT_BACKOFF;
    hm_read_keys(c, &backoff, (hm_keyed){ .keys = backoff_keys, .noun = "retry" }, &retry->backoff);
}
