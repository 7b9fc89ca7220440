/*
 * bulk.h - applies a command to a page of the jobs that a filter finds.
 */
#ifndef HM_CLIENT_ADMIN_BULK_H
#define HM_CLIENT_ADMIN_BULK_H

#include "engine/client/client.h"

typedef struct hm_bulk_command {
    const char *name, *default_state;

    /* One of these. `on_page` gets the rows of hm_jobs, and reports with hm_bulk_refuse. */
    bool (*on_job)(hm_client *client, const char *jid, const void *options, hm_error *err);
    bool (*on_page)(hm_client *client, hm_array rows, const hm_jobs_options *filter,
                    hm_arena *arena, hm_error *err);
    const void *options;

    /* For a dry run: the kind of the event that `on_job` sends, and its member `from` or NULL. */
    const char *event, *from;
} hm_bulk_command;

/*
 * Result: {"jobs": [{"jid", "error"?}], "next"}. A dry run gives hm_jobs's, with "dry_run": true,
 * and with "refusal" in the row of each job for which the command would be refused.
 */
bool hm_bulk_run(const char **out, hm_client *client, const hm_jobs_options *filter,
                 const hm_bulk_command *command, hm_error *err);

/* Notes in a job's row that the command was refused for it. */
void hm_bulk_refuse(hm_value row, const hm_error *refusal, hm_arena *arena);

#endif
