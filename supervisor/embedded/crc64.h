/*
 * crc64.h - the checksum of the files in data_dir and in backups.
 */
#ifndef HM_SUPERVISOR_EMBEDDED_CRC64_H
#define HM_SUPERVISOR_EMBEDDED_CRC64_H

#include "common/base/base.h"

/* Redis's CRC-64. `crc` is that of the bytes before these, or 0. */
uint64_t hm_crc64(uint64_t crc, hm_str bytes);

#endif
