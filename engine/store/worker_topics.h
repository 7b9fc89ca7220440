/*
 * worker_topics.h - what a worker stores about a topic before it serves it.
 */
#ifndef HM_STORE_WORKER_TOPICS_H
#define HM_STORE_WORKER_TOPICS_H

#include "engine/store/worker_settings.h"

/*
 * Stores a workflow's settings and registers it. It is idempotent, and does nothing if the settings
 * are for another kind of topic. Call hm_register_builds first.
 */
bool hm_register_worker_topic(hm_store *store, hm_str app, hm_given_settings *settings,
                              hm_arena *arena, hm_error *err);

#endif
