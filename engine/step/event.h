/*
 * event.h - what travels on an inbox.
 *
 * A stream entry has one field. Its name is the event's label, KIND:APP, and its value a JSON
 * object, in which `metadata` says which job, and which of its runs, is meant:
 *
 *     reply:bakery   {"metadata":{"jid":"t1","gid":"Hb2.7.0","dad":",0,0","aid":"bake"},"data":{}}
 *
 * A reply is thus the very message that a worker of HotMesh for Node sends. Such a worker need
 * return only these four keys, so the run's serial and its try ride inside `gid`, after the job's
 * generation. docs/storage.md lists the other members of each kind.
 */
#ifndef HM_EVENT_H
#define HM_EVENT_H

#include "common/json.h"

/* A worker's, a child's or anyone's answer to a run: status, code, data. */
#define HM_EVENT_REPLY "reply"

/*
 * A task whose worker died: the task's own message, so `metadata` and `data`. The engine sends it
 * again, with `metadata.lost` counting its deliveries so far. A task with HM_SUSPECT_LOSSES or more
 * is a suspect: a worker runs one suspect at a time, and where one was still waiting for its turn,
 * the event has `"innocent": true` and the loss is not counted.
 */
#define HM_EVENT_LOST "lost"
enum { HM_SUSPECT_LOSSES = 2 };

typedef struct hm_address {
    hm_str jid, gid;         /* gid is the generation alone */
    hm_str dad, aid;         /* none where the job as a whole is meant */
    int64_t serial, attempt; /* attempts count from 0 */
} hm_address;

/* False unless `metadata` names a job. The serial is -1 if it names no run. */
bool hm_address_read(hm_address *out, hm_value metadata);

/* Writes `{"metadata":{...` and leaves both objects open. */
void hm_address_begin(hm_buf *buf, const hm_address *address);

/* Writes `{"metadata":{...}` and leaves the event open for its other members. */
void hm_event_begin(hm_buf *buf, const hm_address *address);

/* KIND:APP */
hm_str hm_event_label(hm_arena *arena, const char *kind, hm_str app);

#endif
