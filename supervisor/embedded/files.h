/*
 * files.h - file helpers for the checks of data_dir.
 *
 * A path is relative to the descriptor `folder`, if there is one. A function that fails sets errno.
 */
#ifndef HM_SUPERVISOR_EMBEDDED_FILES_H
#define HM_SUPERVISOR_EMBEDDED_FILES_H

#include "common/base/base.h"

#define HM_MARKER ".created" /* the suffix of a marker file (integrity.h) */

/* Creates an empty file. Errors are ignored, because a missing marker only weakens later checks. */
void hm_marker_write(const char *path);

/* True only if the file does not exist; false for any other error, such as a denied access. */
bool hm_file_is_missing(const char *path);

/* Creates a folder, and any missing ones above it. Fails with EEXIST if the folder exists. */
bool hm_make_path(const char *path, int mode);

/* Maps a regular file for reading. The caller unmaps *out, which is empty after a failure. */
bool hm_file_map(hm_str *out, int folder, const char *path);
void hm_file_unmap(hm_str bytes);

/* Creates or replaces a file atomically and durably. It gets mode 0600 and the folder's owner. */
bool hm_file_replace(int folder, const char *name, hm_str bytes);

#endif
