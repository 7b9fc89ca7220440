/* A worker on libhotmesh. It finds hotmesh.conf as hotmeshctl does, and stops on a signal. */
#include <hotmesh.h>

#include <json_object.h>
#include <json_tokener.h>
#include <signal.h>
#include <stdio.h>

static hm_worker *worker;

static void measure(hm_task *task, void *context)
{
    json_object *data = json_tokener_parse(task->data);
    json_object *text = json_object_object_get(data, "text");
    char result[32];

    (void)context;
    if (json_object_is_type(text, json_type_string)) {
        snprintf(result, sizeof result, "{\"bytes\": %d}", json_object_get_string_len(text));
        hm_task_reply(task, result, NULL);
    } else {
        hm_task_fail(task, 400, "text is missing");
    }
    json_object_put(data);
}

static void report(const char *message, void *context)
{
    (void)context;
    fprintf(stderr, "measure: %s\n", message);
}

static void stop(int number)
{
    (void)number;
    hm_worker_stop(worker);
}

int main(void)
{
    const hm_worker_options *options =
        HM_OPTIONS(hm_worker_options, .app = "text", .concurrency = 64, .notice = report);
    struct sigaction action = { .sa_handler = stop };
    hm_error err;
    bool ok = hm_worker_open(&worker, options, &err);

    if (ok) {
        hm_worker_handle(worker, "text.measure", measure, NULL);
        sigaction(SIGINT, &action, NULL);
        sigaction(SIGTERM, &action, NULL);
        ok = hm_worker_run(worker, &err);

        /* No signal must reach the worker once it is closed. */
        signal(SIGINT, SIG_IGN);
        signal(SIGTERM, SIG_IGN);
        hm_worker_close(worker);
    }
    if (!ok)
        report(err.message, NULL);
    return ok ? 0 : 1;
}
