#include "supervisor/embedded/files.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

bool hm_file_is_missing(const char *path)
{
    return access(path, F_OK) != 0 && (errno == ENOENT || errno == ENOTDIR);
}

void hm_marker_write(const char *path)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);

    if (fd >= 0) {
        fsync(fd);
        close(fd);
    }
}

bool hm_make_path(const char *path, int mode)
{
    char *parent = hm_strdup(path);
    bool made = mkdir(path, (mode_t)mode) == 0 ||
                (errno == ENOENT && *path && hm_make_path(dirname(parent), mode) &&
                 mkdir(path, (mode_t)mode) == 0);

    free(parent);
    return made && chmod(path, (mode_t)mode) == 0; /* whatever the umask is */
}

static bool map_descriptor(hm_str *out, int fd)
{
    struct stat status;

    if (fstat(fd, &status) != 0)
        return false;
    if (!S_ISREG(status.st_mode)) {
        errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
        return false;
    }
    if (!status.st_size)
        return true;

    void *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes != MAP_FAILED)
        *out = (hm_str){ bytes, (size_t)status.st_size };
    return bytes != MAP_FAILED;
}

bool hm_file_map(hm_str *out, int folder, const char *path)
{
    int fd = openat(folder, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

    *out = HM_STR("");
    if (fd < 0)
        return false;

    bool ok = map_descriptor(out, fd);
    close(fd);
    return ok;
}

void hm_file_unmap(hm_str bytes)
{
    if (bytes.len)
        munmap((void *)bytes.ptr, bytes.len);
}

static bool write_and_sync(int fd, int folder, hm_str bytes)
{
    struct stat owner;

    if (geteuid() == 0 &&
        (fstat(folder, &owner) != 0 || fchown(fd, owner.st_uid, owner.st_gid) != 0))
        return false;
    while (bytes.len) {
        ssize_t count = write(fd, bytes.ptr, bytes.len);

        if (count < 0)
            return false;
        bytes = hm_str_skip(bytes, (size_t)count);
    }
    return fsync(fd) == 0;
}

bool hm_file_replace(int folder, const char *name, hm_str bytes)
{
    char temporary[NAME_MAX + 1];

    snprintf(temporary, sizeof temporary, "temp-%s", name);
    unlinkat(folder, temporary, 0);

    int fd = openat(folder, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return false;

    bool ok = write_and_sync(fd, folder, bytes) && renameat(folder, temporary, folder, name) == 0 &&
              fsync(folder) == 0;
    int failure = errno;

    close(fd);
    unlinkat(folder, temporary, 0);
    errno = failure;
    return ok;
}
