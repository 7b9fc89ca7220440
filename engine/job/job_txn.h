/*
 * job_txn.h - a job, decoded, with the changes that one turn makes to it.
 *
 * The loaded fields are never changed. Reading a field that is not loaded gives none, and adds it
 * to `missing`. The caller then discards the transaction, loads the field, and tries again.
 *
 * job_data.c has the functions for the job's data, and job_result.c those for its metadata and
 * result.
 *
 * Ownership: a transaction lives in its arena, and borrows the job's fields.
 */
#ifndef HM_JOB_JOB_TXN_H
#define HM_JOB_JOB_TXN_H

#include "engine/job/event.h"
#include "engine/job/fields.h"
#include "engine/job/permit.h"
#include "engine/job/precedence.h"

#define HM_STATUS_PENDING (-1)
#define HM_STATUS_INTERRUPTION INT64_C(1000000000) /* subtracted when a job is interrupted */

typedef enum hm_job_state {
    HM_JOB_ABSENT,
    HM_JOB_RUNNING,
    HM_JOB_DONE,
    HM_JOB_FAILED,
    HM_JOB_INTERRUPTED,
    HM_JOB_PENDING,
    HM_JOB_STUCK,
    HM_JOB_PAUSED,
    HM_JOB_STATES
} hm_job_state;

const char *hm_job_state_name(hm_job_state state);

static inline int hm_counts_as_running(hm_job_state state)
{
    return state == HM_JOB_RUNNING || state == HM_JOB_STUCK || state == HM_JOB_PAUSED;
}

/* What becomes of a workflow's hooks when its main function returns. These numbers are stored. */
typedef enum hm_hooks_mode {
    HM_HOOKS_END,
    HM_HOOKS_OUTLIVE, /* running hooks go on */
    HM_HOOKS_OPEN,    /* and the job takes new ones until its expiry has passed */
    HM_HOOKS_NONE,    /* the job takes no hooks at all */
    HM_HOOKS_MODES
} hm_hooks_mode;

/* An unknown name gives HM_HOOKS_MODES. */
hm_hooks_mode hm_hooks_mode_named(hm_str name);
#define HM_HOOKS_MODE_NAMES "end, outlive, open or none"

typedef struct hm_job_header {
    hm_str gid;
    hm_str hash, version;  /* the manifest that the job started on, and its version label */
    hm_str topic, trigger; /* the graph's `subscribes`, and its trigger's id */
    int64_t created_us;
    hm_str key, bucket, entity; /* from the trigger's `stats` and `entity` */
    hm_str waiter;              /* the id of the client that waits for the result */
    bool has_expire;
    int64_t expire_ms;    /* the `expire` that was given at the start */
    hm_address parent;    /* the run that started this job as its child */
    bool detached;        /* the parent does not await the result */
    hm_str origin;        /* the id of a child's topmost ancestor */
    hm_str ancestors;     /* the gids of those above its parent (lineage.h) */
    hm_str trace, caller; /* if traced: the trace's id, and the caller's span id */
    hm_str unsampled;     /* the traceparent of a caller who is not sampled */
    hm_str tracestate;    /* the caller's W3C tracestate */
    bool scheduled;       /* a schedule started the job */
    hm_str cause;         /* JSON: the notices that led to the job (notice.h), or none */

    hm_quota_keys quota_keys;
    hm_str singleton_key;
    hm_precedence precedence;
    bool declared;   /* the job's version declares its workflow */
    hm_str settings; /* the hash of the settings that the workflow's worker gave (job_spec.h) */

    bool workflow; /* the job runs a function, not a graph */
    hm_str policy; /* JSON: the workflow's retry options */
    int64_t hooks; /* an hm_hooks_mode */

    bool exact_numbers; /* false if release 0.1.0 started it (long_keys.h) */
} hm_job_header;

typedef struct hm_job_progress {
    int64_t status;
    int64_t updated_ms;
    int64_t runs;          /* the serial of the latest run */
    int64_t dependents;    /* the length of the list of dependents */
    int64_t expires_ms;    /* when the job is deleted; 0 if not yet known, or never */
    bool follows_origin;   /* the job is kept as long as its origin */
    bool orphaned;         /* its origin has been deleted */
    bool descended;        /* the job has interrupted its dependents */
    bool has_children;     /* the job has started a child */
    hm_str error;          /* JSON */
    hm_str culprit;        /* the id of the activity that gave the error */
    hm_str stuck;          /* why the job cannot continue, or none */
    bool halted;           /* stuck because an engine could not step it (stuck.h) */
    int64_t paused_ms;     /* when the job was paused, or 0 (pause.h) */
    int64_t buffered;      /* the number of buffered events */
    int64_t replayed;      /* how many of those have been handled */
    int64_t deadline_ms;   /* when the job times out */
    int64_t failures;      /* the number of runs with unhandled errors */
    int64_t rewinds;       /* how often `retry` has gone back; part of later idempotency keys */
    bool has_raced;        /* a `join: first` has run (race.c) */
    int64_t compensations; /* the size of the stack of compensations */
    int64_t size;          /* stored bytes (size.h); 0 if never counted */
    int64_t input_bytes;   /* and those of the inputs of steps (step_inputs.h) */
    bool oversized;        /* the job is failing because of limits.job_size */
    bool compensating;     /* compensation has begun; never cleared */
    hm_str cancelled;      /* set by a cancel: the hm_ending, as JSON */

    bool follows_setting;   /* the expiry comes from the `retention` setting */
    int64_t replaceable_ms; /* when a new job may take the id of this kept job */

    int64_t unknown_runs;    /* the number of runs with an unknown outcome (outcome.h) */
    bool takes_late_replies; /* the job has had such a run */
    bool ends_quietly;       /* the error exists only to list what was not undone */
    bool ended_before;       /* the job runs again only to undo a late success */

    hm_permits permits;   /* for the job's own limits */
    int64_t permits_made; /* the number of the latest permit of the job or its runs */

    int64_t notices; /* how many the job has sent (notice.h) */

    bool has_signals;          /* the signal scout must be told when the job ends */
    bool has_escalations;      /* `scrub` must erase their data */
    hm_str ticket;             /* JSON, until the job has its result (ticket.h) */
    bool unadmitted;           /* the job is pending, and permits.awaited is its ticket's number */
    hm_str leader, leader_gid; /* the job that this one was merged into */
    int64_t held_signals;      /* how many signals have come with starts while it is pending */

    hm_str builds;         /* JSON: the builds that the job is pinned to (builds.h), or none */
    int64_t functions;     /* the number of a workflow's latest function (workflow_history.h) */
    int64_t main;          /* the number of the function whose end is the job's end */
    hm_str cancel_request; /* the hm_ending, as JSON, if the function does not handle its cancel */
    int64_t hooks;         /* how many functions the `hook` command has started */
    bool returned;         /* the result was given while hooks still ran (early_result.h) */
    int64_t closes_ms;     /* until when it then takes new hooks: -1 for no limit, or 0 */
} hm_job_progress;

/* Whether the job is cancelled or compensating, and so enters no more activities. */
static inline bool hm_is_winding_down(const hm_job_progress *progress)
{
    return progress->cancelled.ptr || progress->compensating;
}

/* Whether the job has failed or was cancelled. A plain interrupt undoes nothing. */
static inline bool hm_must_compensate(const hm_job_progress *progress)
{
    return progress->cancelled.ptr || (progress->error.ptr && progress->status >= 0);
}

typedef struct hm_job_txn {
    hm_arena *arena;
    const hm_job_fields *job;
    hm_str app, jid;

    bool exists;
    hm_job_header header;
    hm_job_progress progress;

    hm_map changes; /* name to hm_field */
    hm_strs missing;
    bool needs_all;

    hm_value data_keys; /* parsed on first use */
    hm_map parsed_data; /* key to hm_value */
} hm_job_txn;

void hm_txn_open(hm_job_txn *out, const hm_job_fields *job, hm_str app, hm_str jid,
                 hm_arena *arena);

/* Returns none if the field does not exist, or is not loaded. */
hm_str hm_txn_get(hm_job_txn *txn, hm_str name);

/* For a field that is always loaded, so that none means that it does not exist. */
hm_str hm_txn_get_loaded(const hm_job_txn *txn, hm_str name);

/* The name and the value are borrowed. A value of none deletes the field. */
void hm_txn_set(hm_job_txn *txn, hm_str name, hm_str value);

/* The name of every field. If some are not loaded, this sets `needs_all`. */
hm_strs hm_txn_names(hm_job_txn *txn);

/* These encode `header` and `progress` into the changes. */
void hm_txn_save_header(hm_job_txn *txn);
void hm_txn_save_progress(hm_job_txn *txn);

hm_job_state hm_txn_state(const hm_job_txn *txn);

/* Whether a wait for the job is over: it has ended, or only hooks remain. */
static inline bool hm_txn_has_result(const hm_job_txn *txn)
{
    return txn->progress.returned ||
           (txn->progress.status <= 0 && txn->progress.status != HM_STATUS_PENDING);
}

/* Reads `returned` from the text of a job's progress field. */
bool hm_has_returned(hm_str progress, hm_arena *arena);

/* The times of a job's steps are stored relative to this, which takes fewer digits. */
static inline int64_t hm_txn_origin_ms(const hm_job_txn *txn)
{
    return txn->header.created_us / 1000;
}

/* A datum is one top-level key of the job's data. The _text functions give JSON. */
hm_value hm_txn_datum(hm_job_txn *txn, hm_str key);
hm_str hm_txn_datum_text(hm_job_txn *txn, hm_str key);
hm_value hm_txn_data(hm_job_txn *txn);
hm_str hm_txn_data_text(hm_job_txn *txn);
void hm_txn_print_data(hm_buf *buf, hm_job_txn *txn);
void hm_txn_set_datum(hm_job_txn *txn, hm_str key, hm_str json);
void hm_txn_clear_data(hm_job_txn *txn);

/*
 * A job's data often repeats its input. hm_txn_share_data stores each long datum that also occurs
 * in the field `source` as a reference to it. Call hm_txn_unshare_data before that field changes.
 */
void hm_txn_share_data(hm_job_txn *txn, hm_str source);
void hm_txn_unshare_data(hm_job_txn *txn);

/* The length of all the data's JSON, roughly. */
size_t hm_txn_data_size(hm_job_txn *txn);

hm_value hm_txn_metadata(const hm_job_txn *txn);

/* {"code", "message", "activity"?, "uncompensated"?}, or undefined. */
hm_value hm_txn_error(const hm_job_txn *txn);

/* {"metadata", "data"}; a result has "error" too, if the job failed. */
hm_str hm_txn_state_text(hm_job_txn *txn);
hm_str hm_txn_result_text(hm_job_txn *txn);

/* Returns field names that include the entries of all the open runs. */
hm_strs hm_maybe_open_runs(hm_job_txn *txn);

/* An entry of the job's list of dependents, {"type", "topic", "gid", "jid"}, and its field. */
hm_value hm_dependent(hm_job_txn *txn, int64_t index);
hm_str hm_dependent_field(hm_arena *arena, int64_t index);

static inline bool hm_is_deleted_with_origin(hm_value dependent)
{
    return hm_str_starts(hm_as_str(hm_get(dependent, "type")), HM_STR("expire"));
}

/* A time in the format of a job's metadata: YYYYMMDDHHMMSS.mmm */
hm_value hm_metadata_time(hm_arena *arena, int64_t ms);

/* The trace id and span id of a job that is not traced. */
#define HM_NO_TRACE "00000000000000000000000000000000"
#define HM_NO_SPAN "0000000000000000"

#endif
