#include "supervisor/embedded/redis_files.h"

#include "common/base/buf.h"
#include "common/base/clock.h"
#include "common/log/log.h"
#include "supervisor/embedded/crc64.h"
#include "supervisor/embedded/files.h"

#include <dirent.h>
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define CHECKSUM "hotmesh.checksum"
#define FIRST_BASE "appendonly.aof.1.base.rdb"
#define RESTORE "restore the folder from a backup"

typedef enum purpose { CHECK, RECORD, REPAIR } purpose;

typedef struct listed_file {
    hm_str name;
    int64_t sequence;
    char type; /* b: base; i: incremental; h: history, which Redis deletes when it starts */
} listed_file;

typedef struct inspection {
    purpose purpose;
    int parent, folder; /* redis/ and its appendonlydir/ */
    const char *path;   /* of the parent */
    hm_arena arena;
    HM_VECTOR(listed_file) files;
    const listed_file *last; /* the incremental file that Redis appends to */
    struct {
        hm_str name;
        size_t length;
        uint64_t crc;
    } recorded;
} inspection;

static bool refuse(const inspection *in, const char *name, const char *problem, const char *remedy,
                   hm_error *err)
{
    return hm_fail(err, HM_FAILED, "%s/" HM_AOF_FOLDER "/%s %s; %s", in->path, name, problem,
                   remedy);
}

static bool map(hm_str *out, inspection *in, const char *name, hm_error *err)
{
    if (hm_file_map(out, in->folder, name))
        return true;
    if (errno == ENOENT)
        return refuse(in, name, "is missing", "put it back, or " RESTORE, err);
    return refuse(in, name, hm_format(&in->arena, "cannot be read: %s", strerror(errno)).ptr,
                  "correct that, or " RESTORE, err);
}

static bool ends_with(hm_str text, const char *end)
{
    return text.len >= strlen(end) && hm_str_is(hm_str_skip(text, text.len - strlen(end)), end);
}

/* The manifest */

/* "file NAME seq N type T". Newer servers add more pairs. */
static bool read_listed(listed_file *out, hm_str line, hm_arena *arena)
{
    *out = (listed_file){ 0 };
    while (line.ptr) {
        hm_str key = hm_str_cut(&line, ' '), value = hm_str_cut(&line, ' ');

        if (hm_str_is(key, "file"))
            out->name = hm_arena_copy(arena, value);
        else if (hm_str_is(key, "seq"))
            hm_str_to_int(&out->sequence, value);
        else if (hm_str_is(key, "type") && value.len == 1)
            out->type = value.ptr[0];
    }

    bool incremental =
        hm_str_eq(out->name, hm_format(arena, "appendonly.aof.%I.incr.aof", out->sequence));
    bool base =
        hm_str_starts(out->name, hm_format(arena, "appendonly.aof.%I.base.", out->sequence));

    return (incremental || base) && (out->type == 'h' || out->type == (base ? 'b' : 'i'));
}

static bool parse_manifest(inspection *in, hm_str text)
{
    int bases = 0, old_bases = 0, history = 0;
    listed_file file;

    while (text.len) {
        hm_str line = hm_str_cut(&text, '\n');

        if (hm_str_starts(line, HM_STR("#")))
            continue;
        if (!text.ptr || !read_listed(&file, line, &in->arena))
            return false;
        HM_PUSH(&in->arena, in->files, file);
    }
    HM_EACH (each, in->files) {
        if (each->type == 'i' && in->last && each->sequence != in->last->sequence + 1)
            return false;
        in->last = each->type == 'i' ? each : in->last;
        bases += each->type == 'b';
        history += each->type == 'h';
        old_bases += each->type == 'h' && hm_str_has(each->name, ".base.");
    }

    /* Files become history only together with their base. */
    return bases == 1 && in->last && (!history || old_bases);
}

static bool is_listed(const inspection *in, const char *name)
{
    HM_EACH (file, in->files)
        if (hm_str_is(file->name, name))
            return true;
    return false;
}

/*
 * A file with data that Redis would ignore or overwrite, or NULL. A crash can leave a base that is
 * not listed yet: the empty first one, or the result of a rewrite.
 */
static const char *find_unlisted(inspection *in)
{
    DIR *entries = opendir(hm_format(&in->arena, "%s/" HM_AOF_FOLDER, in->path).ptr);
    const char *found = NULL;
    struct stat status;

    for (const struct dirent *entry; entries && !found && (entry = readdir(entries));) {
        hm_str name = hm_str_of(entry->d_name);
        bool has_data = ends_with(name, ".incr.aof") ||
                        (!in->last && hm_str_has(name, ".base.") && !hm_str_is(name, FIRST_BASE));

        if (has_data && hm_str_starts(name, HM_STR("appendonly.")) && !is_listed(in, name.ptr) &&
            fstatat(in->folder, name.ptr, &status, 0) == 0 && status.st_size)
            found = hm_arena_copy(&in->arena, name).ptr;
    }
    if (entries)
        closedir(entries);
    return found;
}

/* Lists no files if Redis's first start was cut short before it wrote a manifest. */
static bool read_manifest(inspection *in, hm_error *err)
{
    static const char remedy[] = RESTORE ", or correct the manifest to list the base file and each "
                                         "incremental file, as \"file NAME seq N type b\" or \"i\"";
    hm_str text;

    if (faccessat(in->folder, HM_AOF_MANIFEST, F_OK, 0) != 0 && errno == ENOENT)
        return !find_unlisted(in) || refuse(in, HM_AOF_MANIFEST, "is missing", remedy, err);
    if (!map(&text, in, HM_AOF_MANIFEST, err))
        return false;

    bool ok = parse_manifest(in, text);
    hm_file_unmap(text);
    if (!ok)
        return refuse(in, HM_AOF_MANIFEST, "is damaged", remedy, err);

    const char *unlisted = find_unlisted(in);
    return !unlisted ||
           refuse(in, HM_AOF_MANIFEST, hm_format(&in->arena, "does not list %s", unlisted).ptr,
                  remedy, err);
}

/* The checksum file. It holds no user data, so it is rewritten if it is missing or unreadable. */

static void read_checksum(inspection *in)
{
    hm_str bytes;
    int64_t length;

    if (!hm_file_map(&bytes, in->folder, CHECKSUM))
        return;

    hm_str rest = hm_arena_copy(&in->arena, bytes), name = hm_str_cut(&rest, ' ');
    if (hm_str_to_int(&length, hm_str_cut(&rest, ' ')) && length >= 0 && ends_with(rest, "\n")) {
        in->recorded.name = name;
        in->recorded.length = (size_t)length;
        in->recorded.crc = strtoull(rest.ptr, NULL, 16);
    }
    hm_file_unmap(bytes);
}

static bool matches_checksum(const inspection *in, const listed_file *file, hm_str bytes)
{
    return !hm_str_eq(file->name, in->recorded.name) ||
           (bytes.len >= in->recorded.length &&
            hm_crc64(0, (hm_str){ bytes.ptr, in->recorded.length }) == in->recorded.crc);
}

/* The bytes are synced first, so that a power cut cannot leave fewer than were recorded. */
static void write_checksum(inspection *in, hm_str bytes)
{
    bool extends = hm_str_eq(in->last->name, in->recorded.name);
    size_t known = extends ? in->recorded.length : 0;

    if (bytes.len <= known)
        return;

    uint64_t crc = hm_crc64(extends ? in->recorded.crc : 0, hm_str_skip(bytes, known));
    hm_str text = hm_arena_printf(&in->arena, "%s %zu %016llx\n", in->last->name.ptr, bytes.len,
                                  (unsigned long long)crc);
    int fd = openat(in->folder, in->last->name.ptr, O_RDONLY | O_CLOEXEC);

    if (fd < 0 || fsync(fd) != 0 || !hm_file_replace(in->folder, CHECKSUM, text))
        hm_log(HM_WARN, "cannot write %s/" HM_AOF_FOLDER "/" CHECKSUM ": %s", in->path,
               strerror(errno));
    if (fd >= 0)
        close(fd);
}

/* The data */

/* A snapshot ends with the byte 0xff and a CRC, which is 0 if Redis was told to compute none. */
static bool is_whole_snapshot(hm_str bytes, bool with_crc)
{
    uint64_t stored;

    if (bytes.len <= sizeof stored || bytes.ptr[bytes.len - sizeof stored - 1] != '\xff')
        return false;
    bytes.len -= sizeof stored;
    memcpy(&stored, bytes.ptr + bytes.len, sizeof stored);
    return !with_crc || !stored || le64toh(stored) == hm_crc64(0, bytes);
}

static bool remove_torn_write(inspection *in, hm_str bytes, size_t end, hm_error *err)
{
    const char *name = in->last->name.ptr;
    const char *copy = hm_format(&in->arena, "torn-write-%I", hm_wall_ms()).ptr;
    int fd = openat(in->folder, name, O_WRONLY | O_CLOEXEC);
    bool ok = fd >= 0 && hm_file_replace(in->parent, copy, hm_str_skip(bytes, end)) &&
              ftruncate(fd, (off_t)end) == 0 && fsync(fd) == 0;

    if (ok)
        hm_log(HM_WARN, "the last write to %s was torn; its %zu bytes were moved to %s/%s", name,
               bytes.len - end, in->path, copy);
    else
        hm_fail(err, HM_FAILED, "cannot move the torn last write of %s to %s/%s: %s", name,
                in->path, copy, strerror(errno));
    if (fd >= 0)
        close(fd);
    return ok;
}

static bool inspect_writes(inspection *in, const listed_file *file, hm_str bytes, hm_error *err)
{
    static const char remedy[] =
        RESTORE "; or, to give up the writes from the damage on, copy the folder, run "
                "\"redis-check-aof --fix\" on its manifest and delete " CHECKSUM;
    hm_aof_scan scan = hm_aof_scan_bytes(bytes);

    if (scan.state == HM_AOF_DAMAGED || (scan.state == HM_AOF_TORN && file != in->last))
        return refuse(
            in, file->name.ptr,
            hm_arena_printf(&in->arena, "is damaged after byte %zu of %zu", scan.end, bytes.len)
                .ptr,
            remedy, err);
    if (!matches_checksum(in, file, bytes))
        return refuse(in, file->name.ptr,
                      bytes.len < in->recorded.length ? "is shorter than " CHECKSUM " says"
                                                      : "is damaged: it does not match " CHECKSUM,
                      RESTORE ", or delete " CHECKSUM " to use the file as it is", err);
    if (file != in->last || in->purpose == CHECK)
        return true;
    write_checksum(in, (hm_str){ bytes.ptr, scan.last_write });
    return in->purpose != REPAIR || scan.state == HM_AOF_WHOLE ||
           remove_torn_write(in, bytes, scan.end, err);
}

static bool inspect_file(inspection *in, const listed_file *file, hm_error *err)
{
    hm_str bytes;
    bool ok;

    if (!map(&bytes, in, file->name.ptr, err))
        return false;
    if (ends_with(file->name, ".rdb"))
        ok = is_whole_snapshot(bytes, in->purpose == CHECK) ||
             refuse(in, file->name.ptr, "is damaged: its checksum is wrong or missing", RESTORE,
                    err);
    else
        ok = inspect_writes(in, file, bytes, err);
    hm_file_unmap(bytes);
    return ok;
}

static bool inspect(int parent, const char *path, purpose why, hm_error *err)
{
    inspection in = { .purpose = why, .parent = parent, .path = path };

    in.folder = openat(parent, HM_AOF_FOLDER, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (in.folder < 0)
        return errno == ENOENT ||
               hm_fail(err, HM_FAILED,
                       "cannot open %s/" HM_AOF_FOLDER ": %s; correct that, or " RESTORE, path,
                       strerror(errno));
    read_checksum(&in);

    bool ok = read_manifest(&in, err);
    HM_EACH (file, in.files)
        ok = ok && (file->type == 'h' || inspect_file(&in, file, err));
    close(in.folder);
    hm_arena_free(&in.arena);
    return ok;
}

bool hm_redis_files_check(int folder, const char *path, hm_error *err)
{
    return inspect(folder, path, CHECK, err);
}

void hm_redis_files_record(int folder, const char *path)
{
    hm_error ignored; /* the next start reports it */

    inspect(folder, path, RECORD, &ignored);
}

bool hm_redis_files_repair(int folder, const char *path, hm_error *err)
{
    return inspect(folder, path, REPAIR, err);
}
