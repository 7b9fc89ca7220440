#include "supervisor/operations/params.h"

#include "common/base/duration.h"
#include "common/base/number.h"

#include <math.h>

#define TEXT .type = OP_TEXT
#define JSON .type = OP_JSON
#define FLAG .type = OP_FLAG
#define INTEGER(least, most) .type = OP_INTEGER, .min = (least), .max = (most)
#define DECIMAL(least, most) .type = OP_DECIMAL, .min = (least), .max = (most)
#define DURATION(least) .type = OP_DURATION, .min = (least), .max = HM_LONGEST_MS

/* clang-format off */
const op_param op_params[PARAM_COUNT] = {
    [PARAM_CONFIG] = { "config", "FILE", "default: $HOTMESH_CONF, ./hotmesh.conf, installed file", TEXT, .letter = 'c' },
    [PARAM_APP] = { "app", "APP", "may be left out while one app is deployed", TEXT },
    [PARAM_JSON] = { "json", NULL, "print JSON, for programs", FLAG },
    [PARAM_URL] = { "url", "URL", "use this HTTP API; default: $HOTMESH_URL", TEXT },
    [PARAM_TOKEN] = { "token", "TOKEN", "the token for --url; default: $HOTMESH_TOKEN", TEXT },
    [PARAM_TOKEN_FILE] = { "token-file", "FILE", "read the token for --url from this file", TEXT },
    [PARAM_CA_FILE] = { "ca-file", "FILE", "trust this certificate authority for --url", TEXT },
    [PARAM_REDIS] = { "redis", "URL", "use this Redis; needs no configuration", TEXT },
    [PARAM_NAMESPACE] = { "namespace", "NAME", "override the configuration's namespace", TEXT },
    [PARAM_HELP] = { "help", NULL, "explain the command", FLAG, .letter = 'h' },
    [PARAM_VERSION] = { "version", NULL, "print the release", FLAG },
    [PARAM_CONTEXT] = { "context", "DATA", "what references such as {a.b} read", JSON },
    [PARAM_FORMAT] = { "format", "NAME", "mermaid (default) or dot", TEXT },
    [PARAM_NODE] = { "node", NULL, "a project in TypeScript, with its tests", FLAG },
    [PARAM_PYTHON] = { "python", NULL, "a project in Python, with its tests", FLAG },
    [PARAM_ACTIVATE] = { "activate", NULL, "start new jobs on this version", FLAG },
    [PARAM_ID] = { "id", "JOB", "the job's id", TEXT },
    [PARAM_IF_EXISTS] = { "if-exists", "MODE", "if the id is in use: fail (default), use or replace", TEXT },
    [PARAM_SIGNAL] = { "signal", "NAME", "signal the job, and start it only if it is not running", TEXT },
    [PARAM_SIGNAL_DATA] = { "signal-data", "DATA", "the data of that signal", JSON },
    [PARAM_TIMEOUT] = { "timeout", "S", "stop waiting after this long; the job goes on", DURATION(0), .http_max = HM_HOUR_MS },
    [PARAM_EXPIRE] = { "expire", "S", "keep the ended job this long; -1 is for ever", DURATION(-HM_LONGEST_MS) },
    [PARAM_PENDING] = { "pending", "S", "only reserve the id, for this long", DURATION(1) },
    [PARAM_SEARCH] = { "search", "DATA", "only jobs that have these search fields", JSON },
    [PARAM_MARKER] = { "marker", "DATA", "marker fields, whose names start with \"-\"", JSON },
    [PARAM_TRACEPARENT] = { "traceparent", "TEXT", "the caller's span; default: $TRACEPARENT", TEXT },
    [PARAM_TRACESTATE] = { "tracestate", "TEXT", "the caller's trace state; default: $TRACESTATE", TEXT },
    [PARAM_RETRY] = { "retry", "DATA", "a workflow's retry policy", JSON },
    [PARAM_WORKFLOW] = { "workflow", NULL, "it is a function, even if no worker has registered it", FLAG },
    [PARAM_ENTITY] = { "entity", "TEXT", "only jobs whose entity contains this JSON", TEXT },
    [PARAM_HOOKS] = { "hooks", "MODE", "of a workflow: end (default), outlive, open or none", TEXT },
    [PARAM_PRIORITY] = { "priority", "N", "from 1 (first) to 5; default: 3", INTEGER(1, 5) },
    [PARAM_FAIRNESS_KEY] = { "fairness-key", "KEY", "keys take turns on each worker topic", TEXT },
    [PARAM_FAIRNESS_WEIGHT] = { "fairness-weight", "W", "the key's share of the turns; default: 1", DECIMAL(1, 1000000) },
    [PARAM_BATCH] = { "batch", "FILE", "in place of DATA: one job for each line of JSON, or each item of a JSON array", TEXT },
    [PARAM_ID_FIELD] = { "id-field", "NAME", "take each line's job id from this field", TEXT },
    [PARAM_CONCURRENCY] = { "concurrency", "N", "lines in flight at once (default 256)", INTEGER(1, 1000000) },
    [PARAM_NAME] = { "name", "NAME", "the name of the workflow function", TEXT },
    [PARAM_TOPIC] = { "topic", "TOPIC", "only jobs of this workflow", TEXT },
    [PARAM_BUILD] = { "build", "BUILD", "the build to activate; - is the unnamed one", TEXT },
    [PARAM_TO] = { "to", "BUILD", "the build to move to; default: the current one", TEXT },
    [PARAM_GUID] = { "guid", "GUID", "only of this process, as rollcall names it", TEXT },
    [PARAM_STATE] = { "state", "STATE", "running, paused, done, failed, interrupted, pending or stuck", TEXT },
    [PARAM_INPUT] = { "input", "DATA", "only jobs whose input contains this", JSON },
    [PARAM_DATA] = { "data", "DATA", "only jobs whose data contains this", JSON },
    [PARAM_LABEL] = { "label", "LABEL", "only jobs with this entity label", TEXT },
    [PARAM_WHERE] = { "where", "DATA", "only jobs whose entity passes these comparisons", JSON },
    [PARAM_ERROR] = { "error", "TEXT", "only jobs whose error's message has this text", TEXT },
    [PARAM_ID_PREFIX] = { "id-prefix", "TEXT", "only jobs whose id starts with this", TEXT },
    [PARAM_PARENT] = { "parent", "JOB", "only the children of this job", TEXT },
    [PARAM_SINCE] = { "since", "TIME", "only jobs started since: ISO 8601, or 2h for that long ago", TEXT },
    [PARAM_UNTIL] = { "until", "TIME", "only jobs started before this time", TEXT },
    [PARAM_TEXT] = { "text", "TEXT", "only those whose kind, reason or message has this text", TEXT },
    [PARAM_ORDER] = { "order", "ORDER", "started (default), or ended for the jobs that ended last", TEXT },
    [PARAM_PERIOD] = { "period", "S", "how far back: 1h by default, and at most 24h", DURATION(HM_MINUTE_MS) },
    [PARAM_COUNT_ALL] = { "count", NULL, "count all the jobs that match", FLAG },
    [PARAM_DRY_RUN] = { "dry-run", NULL, "list the jobs, and change nothing", FLAG },
    [PARAM_LIMIT] = { "limit", "N", "at most this many", INTEGER(1, 1000000), .http_max = 1000 },
    [PARAM_AFTER] = { "after", "NEXT", "continue after the previous page", TEXT },
    [PARAM_REASON] = { "reason", "TEXT", "the message of the job's error", TEXT },
    [PARAM_STACK] = { "stack", "TEXT", "the stack of the job's error", TEXT },
    [PARAM_FROM] = { "from", "STEP", "run again from this activity or step; those before it are not repeated", TEXT },
    [PARAM_CODE] = { "code", "N", "the code to send", INTEGER(100, 999) },
    [PARAM_STATUS] = { "status", "STATUS", "success (default), pending or error", TEXT },
    [PARAM_JOB] = { "job", "JOB", "only for this job, which must be running", TEXT },
    [PARAM_DESCEND] = { "descend", NULL, "the jobs that descend from it too", FLAG },
    [PARAM_NO_THROW] = { "no-throw", NULL, "end the job without an error", FLAG },
    [PARAM_QUERY] = { "query", "DATA", "the stats query that finds the jobs", JSON },
    [PARAM_FACET] = { "facet", "NAME:VALUE", "an index to read; may be repeated", TEXT },
    [PARAM_METADATA] = { "metadata", "METADATA", "the task's metadata, as the worker received it", JSON },
    [PARAM_MS] = { "ms", "MS", "the pause; 0 lifts it, and -1 stops all work", INTEGER(-1, INT32_MAX) },
    [PARAM_PATTERN] = { "pattern", "PATTERN", "a glob that matches TOPIC or TOPIC.JOB", TEXT },
    [PARAM_ROLE] = { "role", "ROLE", "only escalations of this role", TEXT },
    [PARAM_CAN] = { "can", "RIGHT", "a right of the token; may be repeated", TEXT },
    [PARAM_EXPIRES] = { "expires", "S", "the token stops working after this long", DURATION(1) },
    [PARAM_READ_ONLY] = { "read-only", NULL, "make a token that can only read", FLAG },
    [PARAM_AS] = { "as", "NAME", "who is acting", TEXT },
    [PARAM_FOR] = { "for", "S", "how long the claim lasts (default 30m)", DURATION(0) },
    [PARAM_POSTGRES] = { "postgres", "URL", "use this Postgres; needs no configuration", TEXT },
};
/* clang-format on */

/* The commands and operations in which a parameter does not mean what its own summary says. */
static const struct {
    op_param_id id;
    const char *users; /* their names, with commas between them */
    const char *summary;
} special_uses[] = {
    { PARAM_ENTITY, "start,run", "a label for the job's entity" },
    { PARAM_SEARCH, "start,run,hook", "search fields to store with the job" },
    { PARAM_EXPIRE, "notify", "keep the signal this long if no condition takes it" },
    { PARAM_TIMEOUT, "progress", "stop following after this long" },
    { PARAM_TIMEOUT, "scale,restart,reload,stop",
      "stop waiting after this long; the change goes on" },
    { PARAM_TOPIC, "activate,activate-build,forget", "only for this workflow" },
    { PARAM_TOPIC, "throttle", "only the workers of this topic" },
    { PARAM_TOPIC, "token create", "confine the token to the topics that match this glob" },
    { PARAM_ROLE, "token create", "confine the token to this role's escalations" },
    { PARAM_BUILD, "move", "move the jobs of this build; - is the unnamed one" },
    { PARAM_CODE, "interrupt,interrupt-jobs", "the code of the job's error; default: 410" },
    { PARAM_DESCEND, "notify", "for the jobs that descend from --job too" },
    { PARAM_AFTER, "progress", "only the reports after the one with this id" },
    { PARAM_LIMIT, "watch", "stop after this many messages" },
    { PARAM_AS, "claim", "who claims it" },
    { PARAM_AS, "resolve", "who answers" },
};

const char *op_param_summary(op_param_id id, const char *user)
{
    for (size_t i = 0; i < HM_COUNT(special_uses); i++)
        for (hm_str rest = hm_str_of(special_uses[i].users); special_uses[i].id == id && rest.ptr;)
            if (hm_str_is(hm_str_cut(&rest, ','), user))
                return special_uses[i].summary;
    return op_params[id].summary;
}

static bool read_duration(int64_t *out, const char *text, int64_t min, int64_t max, hm_error *err)
{
    bool negative = text[0] == '-' && min < 0;

    if (!hm_duration_parse(out, hm_str_of(text + negative), err))
        return false;
    *out = negative ? -*out : *out;
    if (*out > max)
        return hm_fail(err, HM_INVALID, "\"%s\" is over %lld s", text,
                       (long long)(max / HM_SECOND_MS));
    return *out >= min || hm_fail(err, HM_INVALID, "\"%s\" is too short", text);
}

static bool read_decimal(int64_t *out, const char *text, int64_t min, int64_t max, hm_error *err)
{
    double number = 0;

    if (hm_number_scan(&number, hm_str_of(text)) != strlen(text) || number * 1000 < (double)min ||
        number * 1000 > (double)max)
        return hm_fail(err, HM_INVALID, "\"%s\" is not a number from %g to %g", text,
                       (double)min / 1000, (double)max / 1000);
    *out = llround(number * 1000);
    return true;
}

bool op_param_read(op_param_value *value, const op_param *param, const char *text, int64_t max,
                   hm_arena *arena, hm_error *err)
{
    int64_t *number = &value->number;

    value->text = text;
    HM_PUSH(arena, value->all, text);
    switch (param->type) {
    case OP_TEXT:
    case OP_JSON:
        return true;
    case OP_FLAG:
        *number = strcmp(text, "false") != 0;
        return !*number || !*text || strcmp(text, "true") == 0 ||
               hm_fail(err, HM_INVALID, "\"%s\" is not true or false", text);
    case OP_INTEGER:
        if (hm_str_to_int(number, hm_str_of(text)) && *number >= param->min && *number <= max)
            return true;
        return hm_fail(err, HM_INVALID, "\"%s\" is not a whole number from %lld to %lld", text,
                       (long long)param->min, (long long)max);
    case OP_DECIMAL:
        return read_decimal(number, text, param->min, max, err);
    case OP_DURATION:
        return read_duration(number, text, param->min, max, err);
    }
    return true;
}
