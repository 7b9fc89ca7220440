/*
 * A C worker with a workflow and its activity, for test_c_continuations.py. Its arguments are
 * CONFIG APP. The workflow "count" takes {"steps", "fail"?, "hold"?}, and returns the number of its
 * steps.
 */
#include <hotmesh.h>

#include <stdio.h>
#include <unistd.h>

/* The step numbered "fail" fails once. The one numbered "hold" waits for the file "release". */
static void add_one(hm_task *task, void *context)
{
    double number = hm_json_number(task->data, "done") + 1;
    char result[32];

    (void)context;
    if (number == hm_json_number(task->data, "job.fail") && task->attempt == 1) {
        hm_task_fail(task, HM_FAILED, "not yet");
        return;
    }
    if (number == hm_json_number(task->data, "job.hold")) {
        fprintf(stderr, "holding %s\n", task->job);
        while (access("release", F_OK) != 0)
            usleep(1000);
    }
    snprintf(result, sizeof result, "%.0f", number);
    hm_task_reply(task, result, NULL);
}

/* Each input has the time and a random number, so a replay that sees others logs a warning. */
static bool count(const char **result, hm_flow *flow, const char *input, hm_error *err)
{
    *result = "0";
    while (hm_json_number(*result, NULL) < hm_json_number(input, "steps")) {
        const char *data =
            hm_flow_printf(flow, "{\"job\":%s,\"done\":%s,\"now\":%lld,\"uuid\":\"%s\"}", input,
                           *result, (long long)hm_flow_now(flow), hm_flow_uuid(flow));

        if (!hm_flow_await(
                result, hm_flow_activity(flow, "add", data, "{\"initialInterval\":\"1ms\"}"), err))
            return false;
    }
    return true;
}

static void print_notice(const char *message, void *context)
{
    (void)context;
    fprintf(stderr, "notice: %s\n", message);
}

int main(int argc, char **argv)
{
    hm_worker *worker;
    hm_error err;

    if (argc != 3 || !hm_worker_open(&worker,
                                     HM_OPTIONS(hm_worker_options, .config = argv[1],
                                                .app = argv[2], .notice = print_notice),
                                     &err))
        return 1;
    hm_worker_handle(worker, "add", add_one, NULL);
    hm_worker_workflow(worker, "count", count);

    bool ok = hm_worker_run(worker, &err);
    hm_worker_close(worker);
    return !ok;
}
