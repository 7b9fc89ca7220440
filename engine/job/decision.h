/*
 * decision.h - what the step is given, and what it decides.
 *
 * The step (engine/step/step.h) turns an event into a decision: the changes to one job, and the
 * effects that must be committed with them. engine/store turns decisions into Redis commands.
 *
 * Ownership: a decision lives in the environment's arena, and borrows from the job and the event.
 */
#ifndef HM_JOB_DECISION_H
#define HM_JOB_DECISION_H

#include "common/config/settings.h"
#include "engine/job/job_txn.h"
#include "engine/job/journal.h"
#include "engine/model/model.h"

/* Everything outside the job that a step may read. */
typedef struct hm_step_env {
    hm_arena *arena;
    int64_t now_us; /* by Redis's clock */
    hm_random *random;
    const hm_settings *settings;
    const hm_map *versions; /* hash to hm_model, for the versions that are loaded */
    const hm_map *active;   /* app to hm_model */
    bool busy;              /* the engine's round is full, so lists wait for a later turn */
} hm_step_env;

/* The comments say what each kind does with the members of hm_effect. */
typedef enum hm_effect_kind {
    HM_EFFECT_OPEN_QUEUE,   /* create the queue of topic `name`, which was computed at run time;
                             * `number` is 1 if it is known to be missing from the list */
    HM_EFFECT_LIST_TOPIC,   /* list `name` among the topics that the app has jobs of */
    HM_EFFECT_TASK,         /* add the task `text` of run `number` to the queue of topic `name` */
    HM_EFFECT_WITHDRAW,     /* remove run `number`'s task from topic `name`; then send any `event`
                             * and `text` to this job, with `taken` if a worker had the task */
    HM_EFFECT_INSPECT,      /* unless run `number`'s task is still queued on topic `name`, send
                             * `event` and `text` to this job, with `held` if a worker has it */
    HM_EFFECT_RECALL,       /* if run `number`'s task is still queued on topic `name`, remove it
                             * and send it to this job as `event` */
    HM_EFFECT_SEND,         /* send `event` and `text` to the inbox of the job `name` */
    HM_EFFECT_SEND_SIGNAL,  /* send `event` and `text` to the signal log */
    HM_EFFECT_ESCALATE,     /* send `event` and `text` to the escalation log */
    HM_EFFECT_ASK_ARCHIVER, /* send `event` and `text` to the history log (archive.h) */
    HM_EFFECT_SET_TIMER,    /* send `event` and `text` to this job at the time `number` */
    HM_EFFECT_CANCEL_TIMER, /* remove the timer that has this `event` and `text` */
    HM_EFFECT_PUBLISH,      /* publish `text` under the topic `name` */
    HM_EFFECT_END,          /* publish the result `text` to the clients that wait for this job */
    HM_EFFECT_RESULT,       /* the same, for a job that goes on running its hooks */
    HM_EFFECT_COUNT_JOB,    /* count this job in its stats bucket */
    HM_EFFECT_MEASURE,      /* record the value `text` for the measure `name`, of kind `number` */
    HM_EFFECT_ANSWER,       /* add `text` to the stream `name`, as the answer to a command */
    HM_EFFECT_DEAD_LETTER,  /* store the event as a dead letter, with the reason `text` */
    HM_EFFECT_KINDS
} hm_effect_kind;

typedef struct hm_effect {
    hm_effect_kind kind;
    const char *event;
    hm_str name, text;
    int64_t number;
    hm_precedence precedence; /* of a task */
    int64_t since_us;         /* orders a task among those of its key; 0 puts it last */
} hm_effect;

typedef struct hm_decision {
    hm_job_txn txn;    /* txn.exists is false if the job is to be deleted */
    hm_job_state was;  /* the job's state before the turn */
    bool archived;     /* the job leaves Redis, and is not deleted (archive.h) */
    hm_str had_builds; /* its progress.builds before the turn */
    HM_VECTOR(hm_effect) effects;
    const hm_event *handled; /* the given event or a buffered one; NULL if none was handled */
    hm_journal journal;
    bool missed_cleanup;    /* a cancelled function has ended, and could not clean up */
    hm_str missing_version; /* the hash of a version that the step needs and that is not loaded */
} hm_decision;

#endif
