#include "supervisor/backup/contents.h"

#include "common/base/textfile.h"
#include "common/json/json.h"
#include "supervisor/embedded/crc64.h"
#include "supervisor/embedded/files.h"
#include "supervisor/embedded/postgres_cluster.h"
#include "supervisor/http/auth/tokens.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <unistd.h>

#define CONTENTS "backup.json"

enum { FORMAT = 1 };

static hm_str checksum(hm_str bytes, hm_arena *arena)
{
    return hm_arena_printf(arena, "%zu:%016llx", bytes.len, (unsigned long long)hm_crc64(0, bytes));
}

static bool list_entry(hm_value contents, size_t *total, const hm_new_folder *folder,
                       const FTSENT *entry, hm_error *err)
{
    hm_arena *arena = folder->arena;
    hm_str name = hm_arena_copy(arena, hm_str_of(entry->fts_path + strlen(folder->path) + 1));
    hm_str bytes;

    if (entry->fts_info == FTS_D) {
        hm_array_push(arena, hm_get(contents, "folders"), hm_string(name));
        return true;
    }
    if (!hm_file_map(&bytes, folder->fd, name.ptr))
        return hm_fail(err, HM_FAILED, "cannot read %s: %s", entry->fts_path, strerror(errno));
    hm_object_set(arena, hm_get(contents, "files"), name, hm_string(checksum(bytes, arena)));
    *total += bytes.len;
    hm_file_unmap(bytes);
    return true;
}

static bool list_entries(hm_value contents, const hm_new_folder *folder, hm_error *err)
{
    FTS *walk = fts_open((char *[]){ (char *)folder->path, NULL },
                         FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    size_t total = 0;
    bool ok = true;

    if (!walk)
        return hm_fail(err, HM_FAILED, "cannot read %s: %s", folder->path, strerror(errno));
    for (FTSENT *entry; ok && (entry = fts_read(walk));) {
        if (entry->fts_level == 1 && strcmp(entry->fts_name, HM_LOST_AND_FOUND) == 0)
            fts_set(walk, entry, FTS_SKIP);
        else if (entry->fts_level > 0 && entry->fts_info != FTS_DP)
            ok = list_entry(contents, &total, folder, entry, err);
    }
    fts_close(walk);
    hm_set(folder->arena, contents, "bytes", hm_number((double)total));
    return ok;
}

bool hm_contents_write(hm_value *out, const hm_new_folder *folder, const char *space,
                       int64_t taken_ms, hm_error *err)
{
    hm_arena *arena = folder->arena;

    *out = hm_object_new(arena);
    hm_set(arena, *out, "format", hm_number(FORMAT));
    hm_set(arena, *out, "release", hm_string(HM_STR(PACKAGE_VERSION)));
    hm_set(arena, *out, "namespace", hm_string(hm_str_of(space)));
    hm_set(arena, *out, "taken", http_time_value(arena, taken_ms));
    hm_set(arena, *out, "folders", hm_array_new(arena));
    hm_set(arena, *out, "files", hm_object_new(arena));
    return list_entries(*out, folder, err) &&
           (syncfs(folder->fd) == 0 ||
            hm_fail(err, HM_FAILED, "cannot write %s: %s", folder->path, strerror(errno))) &&
           hm_folder_add_file(folder, CONTENTS, hm_json_text(arena, *out), err);
}

static bool stays_within(hm_str path)
{
    bool ok = path.len && strlen(path.ptr) == path.len;

    while (ok && path.ptr) {
        hm_str part = hm_str_cut(&path, '/');

        ok = part.len && !hm_str_is(part, "..");
    }
    return ok;
}

static bool is_well_formed(hm_value contents)
{
    bool ok = hm_get(contents, "folders").type == HM_ARRAY &&
              hm_get(contents, "namespace").type == HM_STRING &&
              hm_object_members(hm_get(contents, "files")).count > 0;

    HM_EACH_ITEM (name, hm_get(contents, "folders"))
        ok = ok && stays_within(hm_as_str(*name));
    HM_EACH_MEMBER (file, hm_get(contents, "files"))
        ok = ok && stays_within(file->key);
    return ok;
}

bool hm_contents_read(hm_value *out, const char *folder, hm_arena *arena, hm_error *err)
{
    const char *path = hm_format(arena, "%s/" CONTENTS, folder).ptr;
    hm_str text;

    if (hm_file_is_missing(path))
        return hm_fail(err, HM_INVALID, "%s is not a finished backup: it has no " CONTENTS, folder);
    if (!hm_text_read(&text, path, 64 * HM_MIB, "the limit on " CONTENTS, arena, err))
        return false;
    if (!hm_json_parse(out, text, arena, err))
        return hm_wrap(err, "%s is damaged", path);
    if (hm_as_int(hm_get(*out, "format"), 0) > FORMAT)
        return hm_fail(err, HM_INVALID, "%s was made by a newer release; restore it with that one",
                       folder);
    return is_well_formed(*out) ||
           hm_fail(err, HM_INVALID, "%s is damaged: it is not a list of a backup's files", path);
}

bool hm_contents_map(hm_str *out, hm_value contents, const char *folder, const char *name,
                     hm_arena *arena, hm_error *err)
{
    const char *path = hm_format(arena, "%s/%s", folder, name).ptr;

    if (!hm_file_map(out, AT_FDCWD, path))
        return hm_fail(err, HM_INVALID, "cannot read %s: %s", path, strerror(errno));
    return hm_str_eq(checksum(*out, arena), hm_as_str(hm_get(hm_get(contents, "files"), name))) ||
           hm_fail(err, HM_INVALID, "%s is damaged: it does not match " CONTENTS, path);
}

bool hm_contents_has_postgres(hm_value contents)
{
    return hm_get(hm_get(contents, "files"), "postgres/" HM_CLUSTER "/PG_VERSION").type ==
           HM_STRING;
}

hm_value hm_contents_summary(hm_value contents, const char *path, hm_arena *arena)
{
    hm_value summary = hm_object_new(arena);

    hm_set(arena, summary, "path", hm_string(hm_str_of(path)));
    hm_set(arena, summary, "taken", hm_get(contents, "taken"));
    hm_set(arena, summary, "files",
           hm_number((double)hm_object_members(hm_get(contents, "files")).count));
    hm_set(arena, summary, "bytes", hm_get(contents, "bytes"));
    hm_set(arena, summary, "postgres", hm_boolean(hm_contents_has_postgres(contents)));
    return summary;
}

bool hm_backup_check_servers(const hm_config *config, hm_error *err)
{
    if (config->redis.embedded && config->postgres.embedded == config->postgres.enabled)
        return true;
    return hm_fail(err, HM_INVALID,
                   "backup and restore need the embedded servers, but %s sets \"%s.url\"; use your "
                   "servers' own tools, and copy Redis first and Postgres second",
                   config->path, config->redis.embedded ? "postgres" : "redis");
}
