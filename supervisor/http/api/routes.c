#include "supervisor/http/api/routes.h"

#include "engine/client/read/runs.h"
#include "supervisor/http/auth/access.h"
#include "supervisor/http/auth/login.h"
#include "supervisor/http/auth/roles.h"
#include "supervisor/http/console/pages.h"
#include "supervisor/http/metrics/metrics.h"
#include "supervisor/http/tasks/tasks.h"

#define APP OP_APP
#define JOB OP_JOB

#define READS .access = HTTP_READ, .pool = HTTP_REDIS

/* The handlers of the shared operations that have none in their rows. */
static const struct {
    const char *name;
    http_handler *run;
} handlers[] = {
    { "start", http_start },
    { "run", http_run },
    { "wait", http_wait },
    { "progress", http_job_progress },
    { "watch", http_job_events },
    { "escalation", http_escalation },
    { "default-app", http_default_app },
    { "deploy", http_deploy },
    { "ps", http_processes },
    { "supervisor", http_supervisor },
    { "doctor", http_doctor },
    { "app-doctor", http_doctor },
};

/* The routes that hotmeshctl does not use. */
/* clang-format off */
static const http_route own_routes[] = {
    /* Starting jobs */
    { "POST", APP "/start", "start-batch", HTTP_START,
      .summary = "start up to 1,000 jobs, and answer once they are stored",
      .run = http_start },
    { "POST", APP "/run", "run-batch", HTTP_START, .params = { PARAM_TIMEOUT },
      .summary = "start up to 1,000 jobs, and wait for their results",
      .run = http_run },
    { "POST", APP "/wait", "wait-batch", HTTP_WAIT, .params = { PARAM_TIMEOUT },
      .summary = "stream the results of up to 1,000 jobs, as they end",
      .result = HTTP_EVENTS, .run = http_wait_batch },

    /* Workers */
    { "POST", APP "/tasks/take", "take-tasks", HTTP_WORK,
      .summary = "take tasks, waiting for them if necessary",
      .run = http_take_tasks },
    { "POST", APP "/tasks/reply", "reply-to-tasks", HTTP_WORK,
      .summary = "reply to tasks, or hand them back",
      .run = http_reply_to_tasks },
    { "POST", APP "/tasks/heartbeat", "extend-leases", HTTP_WORK,
      .summary = "extend the leases of tasks, and learn which were cancelled",
      .run = http_extend_leases },
    { "POST", APP "/tasks/history", "task-history", HTTP_WORK,
      .summary = "get the steps that a function's task leaves out",
      .run = http_task_history },
    { "POST", APP "/workflows", "register-workflows", HTTP_WORK, .pool = HTTP_REDIS,
      .summary = "register a worker's workflows, and get their topics",
      .run = http_register_workflows },

    /* Reading jobs */
    { "GET", APP "/counts", "counts", READS,
      .summary = "count the stored jobs by state and topic",
      .run = http_counts },
    { "GET", JOB "/graph", "job-graph", READS,
      .summary = "the graph of a job, in the version that it started on",
      .run = http_job_graph },
    { "GET", JOB "/runs", "job-runs", READS,
      .summary = "the runs of a job, with their replies",
      .call_with = hm_job_runs },

    /* Escalations */
    { "GET", "/v1/escalations/events", "escalation-events", HTTP_ESCALATIONS, .params = { PARAM_ROLE },
      .summary = "changes to escalations, as they happen",
      .result = HTTP_EVENTS, .run = http_escalation_events },
    { "GET", "/v1/escalations/roles", "escalation-roles", HTTP_ESCALATIONS,
      .summary = "the roles that tokens and single sign-on groups have",
      .run = http_roles },

    /* Apps and versions */
    { "GET", "/v1/apps", "apps", READS,
      .summary = "list the apps, with their active versions",
      .run = http_apps },
    { "POST", "/v1/check", "check", HTTP_DEPLOY,
      .summary = "report every mistake in a manifest",
      .body = "application/yaml", .run = http_check },
    { "GET", APP "/versions/{version}", "graph", READS,
      .summary = "the graphs of a version, named by its label or its hash",
      .run = http_version_graphs },

    /* The system */
    { "GET", "/healthz", "healthz", HTTP_OPEN,
      .summary = "liveness check: 200 while this process runs",
      .result = HTTP_PLAIN, .run = http_health },
    { "GET", "/readyz", "readyz", HTTP_OPEN,
      .summary = "the system's problems; the status is 503 if one stops jobs",
      .run = http_ready },
    { "GET", "/metrics", "metrics", HTTP_LOCAL,
      .summary = "metrics, for Prometheus",
      .result = HM_METRICS_TYPE, .run = http_metrics },
    { "GET", "/v1/summary", "summary", HTTP_READ,
      .summary = "the namespace's totals, for calculating rates",
      .run = http_summary },
    { "GET", "/openapi.json", "openapi", HTTP_ANY_TOKEN,
      .summary = "this description",
      .run = http_openapi },

    /* The console */
    { "POST", "/login", "login", HTTP_OPEN,
      .summary = "exchange a token for a session's cookie",
      .run = http_login },
    { "POST", "/logout", "logout", HTTP_ANY_TOKEN,
      .summary = "end the session",
      .run = http_logout },
    { "GET", "/v1/me", "me", HTTP_ANY_TOKEN,
      .summary = "the caller's name and rights",
      .run = http_me },
    { "GET", "/", "console", HTTP_TOKEN_OPTIONAL,
      .summary = "the console; without a login, the login page with status 401",
      .result = HTTP_HTML, .run = http_index_page },
    { "GET", "/console/{file}", "console-file", HTTP_ANY_TOKEN,
      .summary = "a file of the console",
      .result = "*/*", .run = http_console_file },
};
/* clang-format on */

const http_route *http_routes;

void http_build_routes(void)
{
    size_t shared = 0;

    if (http_routes)
        return;
    while (op_operations[shared].name)
        shared++;

    http_route *routes = hm_calloc(shared + HM_COUNT(own_routes) + 1, sizeof *routes);
    memcpy(routes, op_operations, shared * sizeof *routes);
    memcpy(routes + shared, own_routes, sizeof own_routes);
    for (http_route *route = routes; route->name; route++) {
        for (size_t i = 0; i < HM_COUNT(handlers); i++)
            if (strcmp(handlers[i].name, route->name) == 0)
                route->run = handlers[i].run;
        if (!route->run)
            route->run = http_perform;
    }
    http_routes = routes;
}

/*
 * Matches a path to a route's pattern, without decoding the variables. {app} is one segment. The
 * other variable comes last and may span several segments.
 */
static bool matches(hm_str *app, hm_str *arg, const char *pattern, const char *path)
{
    *app = *arg = HM_NO_STR;
    while (*pattern) {
        if (*pattern != '{') {
            if (*pattern++ != *path++)
                return false;
            continue;
        }

        bool is_app = hm_str_starts(hm_str_of(pattern), HM_STR("{app}"));
        hm_str *value = is_app ? app : arg;

        pattern = strchr(pattern, '}') + 1;
        *value = (hm_str){ path, is_app ? strcspn(path, "/")
                                        : strlen(path) - HM_MIN(strlen(path), strlen(pattern)) };
        if (!value->len)
            return false;
        path += value->len;
    }
    return !*path;
}

/* A match in which each variable is one segment. */
static bool matches_exactly(const http_route *route, const char *path)
{
    hm_str app, arg;

    return matches(&app, &arg, route->path, path) &&
           (!arg.ptr || !memchr(arg.ptr, '/', arg.len) || strstr(route->path, "{file}"));
}

/*
 * A proxy may decode the %2F in an id or a topic. So if no route matches exactly, the variable may
 * span segments, and the route that leaves it shortest is taken.
 */
static const http_route *find_route(bool *path_exists, const char *method, const char *path)
{
    const http_route *best = NULL;
    size_t shortest = SIZE_MAX;
    hm_str app, arg;

    *path_exists = false;
    for (const http_route *route = http_routes; route->path; route++) {
        if (!matches(&app, &arg, route->path, path))
            continue;

        bool exact = matches_exactly(route, path);
        *path_exists |= exact;
        if (strcmp(route->method, method) != 0)
            continue;
        if (exact)
            return route;
        if (arg.len < shortest) {
            best = route;
            shortest = arg.len;
        }
    }
    return *path_exists ? NULL : best;
}

const http_route *http_route_named(const char *name)
{
    const http_route *route = http_routes;

    while (route->path && strcmp(route->name, name) != 0)
        route++;
    return route;
}

/* The name is validated because it becomes part of Redis keys and channel patterns. */
static bool read_app(http_request *request, hm_str name, hm_error *err)
{
    return http_decode(&request->app, request, name, err) &&
           (hm_is_valid_key_part(hm_str_of(request->app)) ||
            hm_fail(err, HM_INVALID, "the app \"%s\" may have only letters, digits and \"-\"",
                    request->app));
}

bool http_route_request(http_request *request, const char *method, const char *path, hm_error *err)
{
    bool path_exists;
    hm_str app, arg;

    request->head = strcmp(method, "HEAD") == 0;
    request->route = find_route(&path_exists, request->head ? "GET" : method, path);
    if (request->route && matches(&app, &arg, request->route->path, path))
        return (!app.ptr || read_app(request, app, err)) &&
               (!arg.ptr || http_decode(&request->arg, request, arg, err));
    if (path_exists)
        return hm_fail(err, HTTP_WRONG_METHOD, "%s does not take %s", path, method);
    return hm_fail(err, HM_NOT_FOUND, "there is no route %s; see /openapi.json", path);
}

void http_answer_route_error(http_request *request, const char *path, const hm_error *error)
{
    hm_buf methods = { .arena = &request->arena };

    http_answer_error(request, error);
    if (error->code != HTTP_WRONG_METHOD)
        return;
    for (const http_route *route = http_routes; route->path; route++)
        if (matches_exactly(route, path))
            hm_buf_printf(&methods, "%s%s", methods.len ? ", " : "",
                          strcmp(route->method, "GET") == 0 ? "GET, HEAD" : route->method);
    http_add_header(request, MHD_HTTP_HEADER_ALLOW, methods.ptr);
}
