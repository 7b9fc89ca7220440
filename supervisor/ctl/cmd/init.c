/* `init`: writes a project of etc/starter into a folder, all of them or none. */
#include "supervisor/ctl/cmd/handlers.h"
#include "supervisor/ctl/core/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

struct starter_file {
    const char *name;
    mode_t mode;
    const char *bytes;
    size_t size;
};

#define STARTER_FILE(name, mode, bytes)      \
    {                                        \
        name, mode, bytes, sizeof(bytes) - 1 \
    }

static const struct starter_file yaml_files[] = {
#include "etc/starter/yaml.inc"
    { 0 }
};
static const struct starter_file node_files[] = {
#include "etc/starter/node.inc"
    { 0 }
};
static const struct starter_file python_files[] = {
#include "etc/starter/python.inc"
    { 0 }
};

typedef struct starter {
    const struct starter_file *files;
    const char *app, *topic;
    const char *purpose, *commands; /* what to do next */
} starter;

static const starter yaml_starter = { yaml_files, "hello", "hello", "To run a job:",
                                      "  hotmesh-supervisor -c hotmesh.conf &\n"
                                      "  until hotmeshctl ps >/dev/null 2>&1; do sleep 0.1; done\n"
                                      "  hotmeshctl run hello '{\"name\": \"Ada\"}'\n"
                                      "  hotmeshctl stop\n" };
static const starter node_starter = { node_files, "durable", "order",
                                      "README.md says how to run it. To test it:",
                                      "  npm install\n"
                                      "  npm test\n" };
static const starter python_starter = {
    python_files, "shop", "order", "README.md says how to run it. To test it:",
    "  python3 -m venv --system-site-packages .venv\n"
    "  . .venv/bin/activate\n"
    "  pip install -r requirements.txt || pip install --no-build-isolation -r requirements.txt\n"
    "  python -m pytest -q\n"
};

static const starter *chosen_starter(const hm_ctl *ctl)
{
    if (ctl_option(ctl, PARAM_NODE))
        return &node_starter;
    return ctl_option(ctl, PARAM_PYTHON) ? &python_starter : &yaml_starter;
}

/* Creates the missing folders that lead to a file, and adds them to *made. */
static bool make_parents(hm_names *made, const char *path, hm_arena *arena, hm_error *err)
{
    for (const char *end = path; (end = strchr(end + 1, '/'));) {
        const char *part = hm_arena_copy(arena, (hm_str){ path, (size_t)(end - path) }).ptr;

        if (mkdir(part, 0777) == 0)
            HM_PUSH(arena, *made, part);
        else if (errno != EEXIST)
            return hm_fail(err, HM_FAILED, "cannot make %s: %s", part, strerror(errno));
    }
    return true;
}

static bool create(const char *path, const struct starter_file *file, hm_error *err)
{
    errno = ENOSPC; /* the cause of a short write, which sets none */

    /* O_EXCL refuses a symbolic link too, even one that leads nowhere. */
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, file->mode);

    if (fd < 0 && errno == EEXIST)
        return hm_fail(err, HM_CONFLICT,
                       "%s exists already, so nothing was written; name another folder", path);

    bool ok = fd >= 0 && write(fd, file->bytes, file->size) == (ssize_t)file->size;

    if (fd >= 0 && close(fd) != 0)
        ok = false;
    if (ok)
        return true;
    hm_fail(err, HM_FAILED, "cannot write %s: %s", path, strerror(errno));
    if (fd >= 0)
        unlink(path);
    return false;
}

bool ctl_init(hm_ctl *ctl, hm_error *err)
{
    hm_arena *arena = &ctl->arena;
    const char *folder = ctl->args.count ? ctl_arg(ctl, 0) : ".";
    hm_value result = hm_object_new(arena), names = hm_array_new(arena);
    const starter *project = chosen_starter(ctl);
    hm_names written = { 0 };

    if (!*folder)
        return hm_fail(err, HM_INVALID, "the folder's name is empty");
    if (ctl_option(ctl, PARAM_NODE) && ctl_option(ctl, PARAM_PYTHON))
        return hm_fail(err, HM_INVALID, "give --node or --python, not both");
    for (const struct starter_file *file = project->files; file->name; file++) {
        const char *path = hm_format(arena, "%s/%s", folder, file->name).ptr;

        if (!make_parents(&written, path, arena, err) || !create(path, file, err)) {
            while (written.count)
                remove(written.items[--written.count]);
            return false;
        }
        HM_PUSH(arena, written, path);
        hm_array_push(arena, names, hm_string(hm_str_of(file->name)));
    }
    hm_set(arena, result, "folder", hm_string(hm_str_of(folder)));
    hm_set(arena, result, "files", names);
    hm_set(arena, result, "app", hm_string(hm_str_of(project->app)));
    hm_set(arena, result, "topic", hm_string(hm_str_of(project->topic)));
    return ctl_set_result(ctl, result);
}

/* A folder as a word that can be pasted after cd. */
static const char *shell_word(hm_arena *arena, const char *folder)
{
    return ctl_shell_quote(arena, hm_format(arena, "%s%s", *folder == '-' ? "./" : "", folder));
}

void ctl_show_init(hm_ctl *ctl, hm_value result)
{
    const starter *project = chosen_starter(ctl);

    HM_EACH_ITEM (name, hm_get(result, "files"))
        ctl_say("wrote %s", name->string.ptr);
    ctl_print(hm_format(&ctl->arena, "\n%s\n\n", project->purpose));
    if (ctl->args.count)
        ctl_say("  cd %s", shell_word(&ctl->arena, ctl_arg(ctl, 0)));
    ctl_print(hm_str_of(project->commands));
}
