/*
 * reclaim.h - hands the tasks of dead workers back to the engine.
 */
#ifndef HM_RECLAIM_H
#define HM_RECLAIM_H

#include "common/store.h"

/*
 * One bounded pass over every queue; the time scout makes one each second. `connected_ms` is how
 * long its connection has lasted: after an outage, workers get time to beat again. *more says that
 * the pass stopped short, and should be repeated at once.
 */
bool hm_reclaim(bool *more, hm_store *store, const hm_config *config, int64_t connected_ms,
                hm_arena *arena, hm_error *err);

#endif
