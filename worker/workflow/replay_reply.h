/*
 * replay_reply.h - writes the reply to a run's task, from the state in which its replay stopped.
 */
#ifndef HM_WORKER_WORKFLOW_REPLAY_REPLY_H
#define HM_WORKER_WORKFLOW_REPLAY_REPLY_H

#include "worker/workflow/replay.h"

/* The last part of hm_replay_finish, which has the same arguments. */
hm_str hm_replay_reply(hm_replay *replay, hm_value result, const hm_error *failure);

#endif
