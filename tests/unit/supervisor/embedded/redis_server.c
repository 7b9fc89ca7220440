/* The parts of the embedded Redis's start that need no server: its file, and its memory limit. */
#include "common/base/limits.h"
#include "supervisor/embedded/crc64.h"
#include "supervisor/embedded/files.h"
#include "supervisor/embedded/redis_files.h"
#include "supervisor/embedded/servers.h"
#include "tests/unit/harness/unit.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#define MULTI "*1\r\n$5\r\nMULTI\r\n"
#define EXEC "*1\r\n$4\r\nEXEC\r\n"
#define SET "*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$12\r\nhello, world\r\n"
#define PARCEL "*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$14\r\n$1\r\na\r\n$1\r\nb\r\n\r\n"
#define FIRST_WRITES SET MULTI SET SET EXEC

START_TEST(a_write_that_is_cut_at_any_byte_is_torn)
{
    static const char *const writes[] = { SET, MULTI SET PARCEL EXEC };

    for (size_t i = 0; i < HM_COUNT(writes); i++) {
        hm_str file = hm_format(arena, FIRST_WRITES "%s", writes[i]);

        ck_assert_int_eq(hm_aof_scan_bytes(file).state, HM_AOF_WHOLE);
        ck_assert_uint_eq(hm_aof_scan_bytes(file).last_write, strlen(FIRST_WRITES));
        while (--file.len > strlen(FIRST_WRITES)) {
            hm_aof_scan scan = hm_aof_scan_bytes(file);

            ck_assert_msg(scan.state == HM_AOF_TORN, "at %zu bytes", file.len);
            ck_assert_uint_eq(scan.end, strlen(FIRST_WRITES));
        }
    }
}
END_TEST

START_TEST(no_flipped_bit_makes_a_complete_write_look_torn)
{
    char file[] = FIRST_WRITES SET MULTI PARCEL SET EXEC;
    hm_str bytes = { file, sizeof file - 1 };

    for (size_t bit = 0; bit < 8 * bytes.len; bit++) {
        file[bit / 8] = (char)(file[bit / 8] ^ 1 << bit % 8);
        ck_assert_msg(hm_aof_scan_bytes(bytes).state != HM_AOF_TORN, "bit %zu of byte %zu", bit % 8,
                      bit / 8);
        file[bit / 8] = (char)(file[bit / 8] ^ 1 << bit % 8);
    }
}
END_TEST

START_TEST(the_checksum_is_that_of_redis_and_can_be_extended)
{
    ck_assert_uint_eq(hm_crc64(0, HM_STR("123456789")), UINT64_C(0xe9c6d914c4b8d9ca));
    ck_assert_uint_eq(hm_crc64(hm_crc64(0, HM_STR("123")), HM_STR("456789")),
                      UINT64_C(0xe9c6d914c4b8d9ca));
}
END_TEST

static void put(const char *folder, const char *name, const char *text)
{
    mkdir(folder, 0700);

    FILE *file = fopen(hm_format(arena, "%s/%s", folder, name).ptr, "we");

    ck_assert_ptr_nonnull(file);
    fputs(text, file);
    fclose(file);
}

static int remove_entry(const char *path, const struct stat *file, int kind, struct FTW *walk)
{
    (void)file, (void)kind, (void)walk;
    return remove(path);
}

START_TEST(the_least_limit_of_a_cgroup_and_its_ancestors_counts)
{
    char top[] = "/tmp/hm-cgroup-XXXXXX";

    ck_assert_ptr_nonnull(mkdtemp(top));

    const char *slice = hm_format(arena, "%s/slice", top).ptr;
    const char *unit = hm_format(arena, "%s/slice/unit", top).ptr;

    put(top, "cgroup", "4:cpu,memory:/pod/slice\n0::/slice/unit\n");
    put(top, "mountinfo",
        hm_format(arena, "1 0 0:1 / %s rw shared:4 - cgroup2 none rw\n", top).ptr);
    put(slice, "memory.max", "max\n");
    put(unit, "memory.max", "max\n");
    ck_assert_uint_eq(hm_cgroup_memory(top), SIZE_MAX);
    put(unit, "memory.max", "9000\n");
    ck_assert_uint_eq(hm_cgroup_memory(top), 9000);
    put(slice, "memory.max", "8000\n");
    ck_assert_uint_eq(hm_cgroup_memory(top), 8000);

    /* Version 1, in a container that sees only its own part. */
    put(top, "mountinfo",
        hm_format(arena, "1 0 0:1 /pod %s rw - cgroup cgroup rw,cpu,memory\n", top).ptr);
    put(slice, "memory.limit_in_bytes", "7000\n");
    ck_assert_uint_eq(hm_cgroup_memory(top), 7000);
    put(top, "memory.limit_in_bytes", "6000\n");
    ck_assert_uint_eq(hm_cgroup_memory(top), 6000);
    nftw(top, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}
END_TEST

START_TEST(the_default_leaves_room_for_a_second_copy)
{
    for (size_t usable = 32 * HM_MIB; usable <= 2048 * HM_MIB; usable *= 2) {
        ck_assert_uint_lt(2 * hm_default_max_memory(usable), usable);
        ck_assert_uint_gt(6 * hm_default_max_memory(usable), usable);
    }
}
END_TEST

Suite *hm_test_suite(void)
{
    return HM_SUITE("redis_server", a_write_that_is_cut_at_any_byte_is_torn,
                    no_flipped_bit_makes_a_complete_write_look_torn,
                    the_checksum_is_that_of_redis_and_can_be_extended,
                    the_least_limit_of_a_cgroup_and_its_ancestors_counts,
                    the_default_leaves_room_for_a_second_copy);
}
