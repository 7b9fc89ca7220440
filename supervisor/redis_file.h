/*
 * redis_file.h - mending the end of the embedded Redis's append-only file.
 *
 * A crash can tear the last write. Redis 7.0 then cuts off only the torn command, and keeps the
 * start of its transaction. What it appends later closes that transaction, so the restart after
 * next applies half of a commit.
 */
#ifndef HM_REDIS_FILE_H
#define HM_REDIS_FILE_H

#include "common/base.h"

/*
 * In the server's folder, before it starts: cuts off a transaction that has no end, which was never
 * answered. Any other damage is left for Redis to report.
 */
bool hm_redis_file_mend(hm_error *err);

#endif
