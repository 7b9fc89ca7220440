#include "supervisor/program.h"

#include "common/buf.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static bool executable(const char *path)
{
    struct stat file;

    return stat(path, &file) == 0 && S_ISREG(file.st_mode) && access(path, X_OK) == 0;
}

const char *hm_program_find(const char *name, hm_arena *arena)
{
    const char *search = getenv("PATH");
    hm_str rest = hm_str_of(search ? search : "/usr/local/bin:/usr/bin:/bin");

    if (strchr(name, '/'))
        return executable(name) ? name : NULL;
    while (rest.ptr) {
        hm_str folder = hm_str_cut(&rest, ':');
        const char *path = hm_join(arena, "%S/%s", folder, name).ptr;

        /* A relative folder would mean something else once the child has changed directory. */
        if (hm_str_starts(folder, HM_STR("/")) && executable(path))
            return path;
    }
    return NULL;
}
