#include "engine/store/worker_topics.h"

#include "common/config/build_name.h"
#include "engine/store/register.h"

bool hm_register_worker_topic(hm_store *store, hm_str app, hm_given_settings *settings,
                              hm_arena *arena, hm_error *err)
{
    bool in_use;

    if (!settings->name.ptr)
        return true;
    return hm_store_worker_settings(&in_use, store, app, settings, arena, err) &&
           hm_register_workflow(store, app, hm_build_queue(arena, HM_NO_STR, settings->name), arena,
                                err) &&
           (!in_use || hm_announce_worker_settings(store, app, arena, err));
}
