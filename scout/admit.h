/*
 * admit.h - `concurrency` and `rate`, as operations of the signal log's commit (admit.lua).
 */
#ifndef HM_ADMIT_H
#define HM_ADMIT_H

#include "scout/match.h"

/* A permit's acquire or release. */
void hm_admit_acquire(hm_matcher *matcher, const hm_event *event);
void hm_admit_release(hm_matcher *matcher, const hm_event *event);

/* A line's timer: one of its rate's permits no longer counts. */
void hm_admit_refill(hm_matcher *matcher, const hm_event *event);

#endif
