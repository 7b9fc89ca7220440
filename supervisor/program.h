/*
 * program.h - finds an executable as a shell would.
 */
#ifndef HM_PROGRAM_H
#define HM_PROGRAM_H

#include "common/arena.h"

/* Its absolute path, or NULL. A name with a slash is not looked up in PATH. */
const char *hm_program_find(const char *name, hm_arena *arena);

#endif
