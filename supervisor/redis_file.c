#include "supervisor/redis_file.h"

#include "common/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <strings.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define FOLDER "appendonlydir/"

enum reading { WHOLE, TORN, DAMAGED };

/* A line such as "*3" or "$5". */
static enum reading read_count(size_t *out, hm_str *rest, char mark)
{
    hm_str line = hm_str_cut(rest, '\n');
    int64_t count;

    if (line.len && line.ptr[0] != mark)
        return DAMAGED;
    if (!rest->ptr)
        return TORN;
    if (line.len < 3 || !hm_str_to_int(&count, (hm_str){ line.ptr + 1, line.len - 2 }) || count < 0)
        return DAMAGED;
    *out = (size_t)count;
    return WHOLE;
}

static enum reading read_command(hm_str *name, hm_str *rest)
{
    size_t words = 0, size = 0;
    enum reading reading = read_count(&words, rest, '*');

    for (size_t i = 0; reading == WHOLE && i < words; i++) {
        if ((reading = read_count(&size, rest, '$')) != WHOLE)
            break;
        if (size + 2 > rest->len)
            return TORN;
        if (i == 0)
            *name = (hm_str){ rest->ptr, size };
        *rest = hm_str_skip(*rest, size + 2);
    }
    return reading;
}

static bool is_named(hm_str name, const char *wanted)
{
    return name.len == strlen(wanted) && strncasecmp(name.ptr, wanted, name.len) == 0;
}

static size_t length_to_keep(hm_str file)
{
    size_t keep = file.len;

    for (hm_str rest = file; rest.len;) {
        size_t offset = file.len - rest.len;
        hm_str name = HM_STR("");
        enum reading reading = read_command(&name, &rest);

        if (reading != WHOLE)
            return reading == TORN ? keep : file.len;
        if (is_named(name, "MULTI"))
            keep = offset;
        else if (is_named(name, "EXEC"))
            keep = file.len;
    }
    return keep;
}

/* The manifest's lines are "file NAME seq N type T", and the last of type i is being written. */
static int open_last_file(void)
{
    FILE *manifest = fopen(FOLDER "appendonly.aof.manifest", "re");
    char line[256], name[128], path[sizeof FOLDER + sizeof name] = "", type;

    if (!manifest)
        return -1;
    while (fgets(line, sizeof line, manifest))
        if (sscanf(line, "file %127s seq %*s type %c", name, &type) == 2 && type == 'i')
            snprintf(path, sizeof path, FOLDER "%s", name);
    fclose(manifest);
    return open(path, O_RDWR | O_CLOEXEC);
}

bool hm_redis_file_mend(hm_error *err)
{
    int fd = open_last_file();
    struct stat status;

    if (fd < 0)
        return true;

    bool ok = fstat(fd, &status) == 0;
    size_t size = ok ? (size_t)status.st_size : 0, keep = size;
    if (size) {
        void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);

        if ((ok = bytes != MAP_FAILED)) {
            keep = length_to_keep((hm_str){ bytes, size });
            munmap(bytes, size);
        }
    }
    if (keep < size) {
        hm_log(HM_WARN, "its last write was torn; dropping %zu unanswered bytes", size - keep);
        ok = ftruncate(fd, (off_t)keep) == 0 && fsync(fd) == 0;
    }
    if (!ok)
        hm_fail(err, HM_FAILED, "cannot mend the last file in " FOLDER ": %s", strerror(errno));
    close(fd);
    return ok;
}
