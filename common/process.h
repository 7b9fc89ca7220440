/*
 * process.h - what a role knows of the process that it runs in.
 *
 * To its supervisor a child has signals, its exit status and one pipe for "ready" and "alive".
 */
#ifndef HM_PROCESS_H
#define HM_PROCESS_H

#include "common/config.h"

typedef struct hm_process {
    const hm_config *config;
    const hm_worker_config *worker; /* for the worker role */
    const char *guid;               /* from hm_member_guid */
    const char *predecessor;        /* the guid of the dead process that this replaces, or NULL */
    int signal_fd;                  /* readable when hm_process_stopping should be asked */
    int report_fd;                  /* the pipe to the supervisor, or -1 */
} hm_process;

/*
 * A role's whole life. It returns true once it has been asked to stop and has done so, and false
 * when it cannot go on; a server that is down is no such reason.
 */
typedef bool hm_role_fn(hm_process *self, hm_error *err);

/* Takes pending signals, which empties signal_fd. Once true, it stays true. */
bool hm_process_stopping(hm_process *self);

/* Says whether the role can do its work now. Repeats cost nothing. */
void hm_process_ready(hm_process *self, bool ready);

/* Says that the role has not hung. Call it at least every few seconds; it limits its own rate. */
void hm_process_alive(hm_process *self);

#endif
