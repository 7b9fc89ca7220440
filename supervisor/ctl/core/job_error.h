/*
 * job_error.h - prints a job's error for people.
 */
#ifndef HM_SUPERVISOR_CTL_CORE_JOB_ERROR_H
#define HM_SUPERVISOR_CTL_CORE_JOB_ERROR_H

#include "common/json/json.h"

/* The error's type, details and stack as indented lines, escaped. Empty if it has none of them. */
hm_str ctl_error_lines(hm_arena *arena, hm_value error);

/* Prints those lines under a title, after an empty line. Prints nothing if there are none. */
void ctl_print_error_lines(hm_arena *arena, const char *title, hm_value error);

/* One line, not yet escaped: the error's type if that says anything, and its message's cause. */
hm_str ctl_error_summary(hm_arena *arena, hm_value error);

/* The error as a short text for a table's cell, or undefined if there is no error. */
hm_value ctl_error_cell(hm_arena *arena, hm_value error);

#endif
