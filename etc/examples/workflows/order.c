/*
 * An order: reserve and charge together, ask for approval above 500, ship, and undo on failure.
 * Build it with: cc order.c -o order $(pkg-config --cflags --libs hotmesh)
 */
#include <hotmesh.h>

static bool approve(hm_flow *flow, hm_error *err)
{
    const char *answer, *asks[] = {
        "{\"role\":\"manager\",\"timeout\":\"4h\"}",
        "{\"role\":\"director\",\"timeout\":\"24h\"}",
    };

    for (size_t i = 0; i < 2; i++) {
        hm_step *ask = hm_flow_condition(flow, hm_flow_uuid(flow), asks[i]);

        if (hm_flow_await(&answer, ask, err))
            return hm_json_true(answer, "approved") || hm_fail(err, HM_FATAL, "rejected");
        if (err->code != HM_TIMEOUT)
            break;
    }
    return false;
}

static bool order(const char **result, hm_flow *flow, const char *input, hm_error *err)
{
    hm_step *stock = hm_flow_activity(flow, "reserve", input, NULL);
    hm_step *card = hm_flow_activity(flow, "charge", input, "{\"maximumAttempts\":3}");
    hm_error seen;

    if (hm_flow_await(NULL, stock, err) && hm_flow_await(NULL, card, err) &&
        (hm_json_number(input, "total") <= 500 || approve(flow, err)) &&
        hm_flow_await(result, hm_flow_activity(flow, "ship", input, NULL), err))
        return true;

    /* Undo what succeeded. In a suspended run this does nothing. */
    if (hm_flow_await(NULL, stock, &seen))
        hm_flow_activity(flow, "release", input, NULL);
    if (hm_flow_await(NULL, card, &seen))
        hm_flow_activity(flow, "refund", input, NULL);
    return false;
}

int main(int argc, char **argv)
{
    static const hm_workflow flows[] = { { "order", order }, { 0 } };

    return hm_flow_main(argc, argv, flows);
}
