/*
 * Postgres notices a missing table file only when a query reads it, and treats a truncated one as a
 * smaller table. So after a clean stop, postgres/hotmesh.inventory lists the size of each file. Its
 * first line is a checksum of pg_control, so the list is ignored once a server has run again.
 */
#include "supervisor/embedded/crc64.h"
#include "supervisor/embedded/files.h"
#include "supervisor/embedded/postgres_cluster.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define INVENTORY "hotmesh.inventory"
#define CONTROL HM_CLUSTER "/global/pg_control"

enum { ANY_SIZE = -1 };

static bool refuse(const char *path, const char *name, const char *problem, hm_error *err)
{
    return hm_fail(err, HM_FAILED, "%s/%s %s; put the file back, or restore %s from a backup", path,
                   name, problem, path);
}

static bool refuse_unreadable(const char *path, const char *name, hm_error *err)
{
    char problem[128];

    snprintf(problem, sizeof problem, "cannot be read: %s", strerror(errno));
    return refuse(path, name, errno == ENOENT ? "is missing" : problem, err);
}

/* Files that every cluster needs */

static bool is_version(hm_str bytes)
{
    int64_t major;

    return hm_str_to_int(&major, hm_str_cut(&bytes, '\n')) && major > 0;
}

static bool is_text(hm_str bytes)
{
    return !memchr(bytes.ptr, '\0', bytes.len);
}

/* These files have a CRC-32C of the bytes before it, at an offset that depends on the version. */
static bool has_valid_crc(hm_str bytes)
{
    uint32_t crc = UINT32_MAX, stored;

    for (size_t at = 0; at + sizeof stored <= bytes.len; at++) {
        memcpy(&stored, bytes.ptr + at, sizeof stored);
        if (at > sizeof stored && at % sizeof stored == 0 && stored == ~crc)
            return true;
        crc ^= (unsigned char)bytes.ptr[at];
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? 0x82f63b78 : 0);
    }
    return false;
}

static const struct key_file {
    const char *name;
    bool (*is_valid)(hm_str bytes);
} key_files[] = {
    { HM_CLUSTER "/PG_VERSION", is_version },
    { CONTROL, has_valid_crc },
    { HM_CLUSTER "/global/pg_filenode.map", has_valid_crc },
    { HM_CLUSTER "/postgresql.conf", is_text },
    { HM_CLUSTER "/pg_hba.conf", is_text },
};

/* Each has at least one entry whose name starts with a digit. */
static const char *const key_folders[] = { HM_CLUSTER "/base", HM_CLUSTER "/pg_wal",
                                           HM_CLUSTER "/pg_xact" };

static bool has_entry(const char *path, bool numbered)
{
    DIR *entries = opendir(path);
    bool found = false;

    for (const struct dirent *entry; entries && !found && (entry = readdir(entries));)
        found = numbered ? isdigit((unsigned char)entry->d_name[0]) : entry->d_name[0] != '.';
    if (entries)
        closedir(entries);
    return found;
}

static bool check_key_files(int folder, const char *path, hm_arena *arena, hm_error *err)
{
    hm_str bytes;

    for (const struct key_file *file = key_files; file < key_files + HM_COUNT(key_files); file++) {
        if (!hm_file_map(&bytes, folder, file->name))
            return refuse_unreadable(path, file->name, err);

        bool valid = file->is_valid(bytes);
        hm_file_unmap(bytes);
        if (!valid)
            return refuse(path, file->name, "is damaged", err);
    }
    for (size_t i = 0; i < HM_COUNT(key_folders); i++)
        if (!has_entry(hm_format(arena, "%s/%s", path, key_folders[i]).ptr, true))
            return refuse(path, key_folders[i], "is missing or empty", err);
    return true;
}

/* The inventory: "SIZE NAME" on each line after the first */

static hm_str control_checksum(int folder, hm_arena *arena)
{
    hm_str bytes;

    hm_file_map(&bytes, folder, CONTROL);

    hm_str text = hm_arena_printf(arena, "%016llx", (unsigned long long)hm_crc64(0, bytes));
    hm_file_unmap(bytes);
    return text;
}

static bool check_listed(int folder, const char *path, hm_str line, hm_arena *arena, hm_error *err)
{
    struct stat status;
    int64_t size;

    if (!hm_str_to_int(&size, hm_str_cut(&line, ' ')) || !line.len)
        return true;

    const char *name = hm_arena_copy(arena, line).ptr;
    bool exists = fstatat(folder, name, &status, 0) == 0;

    if (exists && (size == ANY_SIZE || status.st_size == size))
        return true;
    if (exists)
        refuse(path, name, "has changed its size since Postgres stopped", err);
    else
        refuse_unreadable(path, name, err);
    return hm_fail(err, HM_FAILED, "%s; to start without it, delete " INVENTORY " there",
                   hm_format(arena, "%s", err->message).ptr);
}

static bool check_inventory(int folder, const char *path, hm_arena *arena, hm_error *err)
{
    hm_str bytes;
    bool ok = true;

    hm_file_map(&bytes, folder, INVENTORY);

    hm_str rest = bytes;
    if (hm_str_eq(hm_str_cut(&rest, '\n'), control_checksum(folder, arena)))
        while (ok && rest.len)
            ok = check_listed(folder, path, hm_str_cut(&rest, '\n'), arena, err);
    hm_file_unmap(bytes);
    return ok;
}

/* Table and WAL files have names that start with a digit; configuration and caches do not. */
static bool holds_data(const FTSENT *entry)
{
    const char *name = entry->fts_name;

    return entry->fts_info == FTS_F && entry->fts_level > 1 &&
           (isdigit((unsigned char)name[0]) || strcmp(name, "PG_VERSION") == 0 ||
            strcmp(name, "pg_filenode.map") == 0);
}

static void list_files(hm_buf *text, const char *path)
{
    char *cluster = (char *)hm_format(text->arena, "%s/" HM_CLUSTER, path).ptr;
    FTS *walk =
        fts_open((char *[]){ cluster, NULL }, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);

    for (FTSENT *entry; walk && (entry = fts_read(walk));) {
        const char *name = entry->fts_path + strlen(path) + 1;

        if (entry->fts_info != FTS_D) {
            if (holds_data(entry))
                hm_buf_printf(text, "%lld %s\n", (long long)entry->fts_statp->st_size, name);
        } else if (strcmp(entry->fts_name, "pgsql_tmp") == 0) {
            fts_set(walk, entry, FTS_SKIP);
        } else {
            hm_buf_printf(text, "%d %s\n", ANY_SIZE, name);
        }
    }
    if (walk)
        fts_close(walk);
}

bool hm_postgres_files_check(int folder, const char *path, hm_error *err)
{
    hm_arena arena = { 0 };
    bool ok =
        !has_entry(hm_format(&arena, "%s/" HM_CLUSTER, path).ptr, false) ||
        (check_key_files(folder, path, &arena, err) && check_inventory(folder, path, &arena, err));

    hm_arena_free(&arena);
    return ok;
}

void hm_postgres_files_record(int folder, const char *path)
{
    hm_arena arena = { 0 };
    hm_buf text = { .arena = &arena };
    hm_error ignored; /* the next start reports it */

    if (faccessat(folder, CONTROL, F_OK, 0) != 0 ||
        faccessat(folder, HM_CLUSTER "/postmaster.pid", F_OK, 0) == 0 ||
        !hm_postgres_files_check(folder, path, &ignored))
        return;
    hm_buf_printf(&text, "%s\n", control_checksum(folder, &arena).ptr);
    list_files(&text, path);
    if (!hm_file_replace(folder, INVENTORY, hm_buf_str(&text)))
        hm_log(HM_WARN, "cannot write %s/" INVENTORY ": %s", path, strerror(errno));
    hm_arena_free(&arena);
}
