/*
 * params.h - the table of parameters: hotmeshctl's options, and the query of an HTTP request.
 *
 * To add one, add an id below and a row to params.c, and list it in the rows that take it.
 */
#ifndef HM_SUPERVISOR_OPERATIONS_PARAMS_H
#define HM_SUPERVISOR_OPERATIONS_PARAMS_H

#include "common/config/config.h"

/* Help lists options in this order. */
typedef enum op_param_id {
    PARAM_CONFIG,
    PARAM_APP,
    PARAM_JSON,
    PARAM_URL,
    PARAM_TOKEN,
    PARAM_TOKEN_FILE,
    PARAM_CA_FILE,
    PARAM_REDIS,
    PARAM_NAMESPACE,
    PARAM_HELP,
    PARAM_VERSION,
    PARAM_CONTEXT, /* all commands take the options above this one */
    PARAM_FORMAT,
    PARAM_NODE,
    PARAM_PYTHON,
    PARAM_ACTIVATE,
    PARAM_ID,
    PARAM_IF_EXISTS,
    PARAM_SIGNAL,
    PARAM_SIGNAL_DATA,
    PARAM_TIMEOUT,
    PARAM_EXPIRE,
    PARAM_PENDING,
    PARAM_SEARCH,
    PARAM_MARKER,
    PARAM_TRACEPARENT,
    PARAM_TRACESTATE,
    PARAM_RETRY,
    PARAM_WORKFLOW,
    PARAM_ENTITY,
    PARAM_HOOKS,
    PARAM_PRIORITY,
    PARAM_FAIRNESS_KEY,
    PARAM_FAIRNESS_WEIGHT,
    PARAM_BATCH,
    PARAM_ID_FIELD,
    PARAM_CONCURRENCY,
    PARAM_NAME,
    PARAM_TOPIC,
    PARAM_BUILD,
    PARAM_TO,
    PARAM_GUID,
    PARAM_STATE,
    PARAM_INPUT,
    PARAM_DATA,
    PARAM_LABEL,
    PARAM_WHERE,
    PARAM_ERROR,
    PARAM_ID_PREFIX,
    PARAM_PARENT,
    PARAM_SINCE,
    PARAM_UNTIL,
    PARAM_TEXT,
    PARAM_ORDER,
    PARAM_PERIOD,
    PARAM_COUNT_ALL,
    PARAM_DRY_RUN,
    PARAM_LIMIT,
    PARAM_AFTER,
    PARAM_REASON,
    PARAM_STACK,
    PARAM_FROM,
    PARAM_CODE,
    PARAM_STATUS,
    PARAM_JOB,
    PARAM_DESCEND,
    PARAM_NO_THROW,
    PARAM_QUERY,
    PARAM_FACET,
    PARAM_METADATA,
    PARAM_MS,
    PARAM_PATTERN,
    PARAM_ROLE,
    PARAM_CAN,
    PARAM_EXPIRES,
    PARAM_READ_ONLY,
    PARAM_AS,
    PARAM_FOR,
    PARAM_POSTGRES,
    PARAM_COUNT
} op_param_id;

/* The parameters of `jobs`, and of the commands that act on the jobs that it finds. */
#define JOB_FILTER_PARAMS                                                                       \
    PARAM_TOPIC, PARAM_STATE, PARAM_INPUT, PARAM_DATA, PARAM_ENTITY, PARAM_SEARCH, PARAM_LABEL, \
        PARAM_WHERE, PARAM_ERROR, PARAM_ID_PREFIX, PARAM_PARENT, PARAM_SINCE, PARAM_UNTIL
#define JOB_PAGE_PARAMS JOB_FILTER_PARAMS, PARAM_COUNT_ALL, PARAM_LIMIT, PARAM_AFTER
#define BULK_PARAMS JOB_PAGE_PARAMS, PARAM_DRY_RUN

/* A list of ids. It never has the options that all commands take, so its unused places are 0. */
typedef uint8_t op_param_list[32];

static inline bool op_lists(const op_param_list list, int id)
{
    return id >= PARAM_CONTEXT && memchr(list, id, sizeof(op_param_list));
}

typedef enum op_param_type {
    OP_TEXT,
    OP_JSON, /* hotmeshctl also takes @FILE, and - for standard input */
    OP_FLAG,
    OP_INTEGER,
    OP_DURATION,
    OP_DECIMAL, /* its number, min and max are in thousandths */
} op_param_type;

typedef struct op_param {
    const char *name;
    const char *value; /* the value's name in help; NULL for a flag */
    const char *summary;
    op_param_type type;
    int64_t min, max; /* of an integer, or of a duration in milliseconds */
    int64_t http_max; /* a lower maximum for one HTTP request, or 0 */
    char letter;      /* hotmeshctl's short option */
} op_param;

extern const op_param op_params[PARAM_COUNT];

/* What the parameter means in the command or the operation with this name. */
const char *op_param_summary(op_param_id id, const char *user);

static inline int64_t op_http_max(const op_param *param)
{
    return param->http_max ? param->http_max : param->max;
}

/* The value of a parameter in one command or request. */
typedef struct op_param_value {
    const char *text; /* the last value, or NULL if it was not given */
    int64_t number;   /* the same as an integer or in milliseconds; a flag is 0 or 1 */
    hm_names all;     /* every value */
} op_param_value;

/* Checks the text against the parameter's type and `max`, and adds it to *value. It is borrowed. */
bool op_param_read(op_param_value *value, const op_param *param, const char *text, int64_t max,
                   hm_arena *arena, hm_error *err);

#endif
