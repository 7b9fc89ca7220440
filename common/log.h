/*
 * log.h - one line for each event. Only the programs log; the library's calls never do.
 *
 * A message is lower case with no full stop: what failed, on what, why, and what happens next. The
 * logger adds time, level, name and pid, and escapes control characters, so users' text stays on
 * its line.
 */
#ifndef HM_LOG_H
#define HM_LOG_H

#include "common/base.h"

typedef enum hm_level { HM_DEBUG, HM_INFO, HM_WARN, HM_ERROR } hm_level;

void hm_log(hm_level level, const char *fmt, ...) HM_PRINTF(2, 3);

/* An event that concerns one job. */
void hm_log_job(hm_level level, hm_str jid, const char *fmt, ...) HM_PRINTF(3, 4);

#endif
