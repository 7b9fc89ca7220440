/*
 * launch.h - starts a worker's command with its environment, directory and user.
 *
 * Ownership: a launcher borrows the configuration.
 */
#ifndef HM_COMMAND_LAUNCH_H
#define HM_COMMAND_LAUNCH_H

#include "common/config.h"
#include "worker/command/warden.h"

typedef struct hm_launcher {
    const hm_worker_config *config;
    hm_arena memory;
    hm_names argv, env;
    bool switches_user;
    uid_t uid;
    gid_t gid, *groups;
    int group_count;
    hm_warden warden;
} hm_launcher;

/* A command that leads its own process group. Our ends of its pipes do not block. */
typedef struct hm_launched {
    pid_t pid;
    int fds[3];            /* by the command's numbers: its input, output and errors */
    volatile pid_t *place; /* with the warden; clear it once the group has been killed */
} hm_launched;

/* For `most` commands at once. The caller closes *out, whatever the result. */
bool hm_launcher_open(hm_launcher *out, const hm_worker_config *config, size_t most, hm_error *err);
void hm_launcher_close(hm_launcher *launcher);

/* `variables` are NAME=VALUE, for this command alone. */
bool hm_launch_command(hm_launched *out, const hm_launcher *launcher, const hm_names *variables,
                       hm_arena *arena, hm_error *err);

#endif
