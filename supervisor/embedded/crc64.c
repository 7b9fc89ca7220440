#include "supervisor/embedded/crc64.h"

#include <endian.h>

/* tables[n][b] is the CRC of the byte b followed by n zeros, so eight bytes take one step. */
static void fill_tables(uint64_t tables[8][256])
{
    static const uint64_t polynomial = 0x95ac9329ac4bc9b5; /* Jones's, reflected */

    for (unsigned byte = 0; byte < 256; byte++) {
        uint64_t crc = byte;

        for (int n = 0; n < 8; n++) {
            for (int bit = 0; bit < 8; bit++)
                crc = crc >> 1 ^ (crc & 1 ? polynomial : 0);
            tables[n][byte] = crc;
        }
    }
}

uint64_t hm_crc64(uint64_t crc, hm_str bytes)
{
    static uint64_t tables[8][256];
    size_t at = 0;

    if (!tables[0][1])
        fill_tables(tables);
    for (uint64_t word; at + sizeof word <= bytes.len; at += sizeof word) {
        memcpy(&word, bytes.ptr + at, sizeof word);
        word = le64toh(word) ^ crc;
        crc = 0;
        for (int n = 0; n < 8; n++)
            crc ^= tables[7 - n][word >> 8 * n & 0xff];
    }
    for (; at < bytes.len; at++)
        crc = tables[0][(crc ^ (unsigned char)bytes.ptr[at]) & 0xff] ^ crc >> 8;
    return crc;
}
