#include "supervisor/process/desired_state.h"

#include "common/base/clock.h"
#include "common/base/suggest.h"
#include "engine/client/admin/deploy.h"
#include "engine/model/model.h"
#include "engine/store/worker_settings.h"
#include "supervisor/process/program.h"

#include <errno.h>
#include <poll.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CHECK_TIMEOUT_MS = 10000 };

bool hm_account_find(hm_account *out, const char *name, hm_arena *arena, hm_error *err)
{
    const struct passwd *entry = name ? getpwnam(name) : NULL;

    *out = (hm_account){ .uid = geteuid(), .gid = getegid() };
    if (name && !entry)
        return hm_fail(err, HM_INVALID, "there is no user named \"%s\"", name);
    if (!entry || entry->pw_uid == geteuid())
        return true;
    if (geteuid() != 0)
        return hm_fail(err, HM_INVALID, "only root can run processes as the user \"%s\"", name);
    *out = (hm_account){ name, hm_arena_copy(arena, hm_str_of(entry->pw_dir)).ptr, entry->pw_uid,
                         entry->pw_gid };
    return true;
}

hm_service *hm_desired_state_service(const hm_desired_state *desired, const char *name)
{
    HM_EACH (service, desired->services) {
        if (strcmp(service->name, name) == 0)
            return service;
    }
    return NULL;
}

bool hm_desired_state_prepare(hm_desired_state *desired, const hm_desired_state *old, hm_error *err)
{
    HM_EACH (service, desired->services) {
        const hm_service *before = old ? hm_desired_state_service(old, service->name) : NULL;

        if (service->role->prepare &&
            !service->role->prepare(service, &desired->config, before, err))
            return false;
    }
    return true;
}

void hm_desired_state_free(hm_desired_state *desired)
{
    if (!desired)
        return;
    HM_EACH (service, desired->services) {
        if (service->role->release)
            service->role->release(service);
    }
    hm_config_free(&desired->config);
    free(desired);
}

/* Manifests */

static bool check_manifest(hm_desired_state *desired, size_t index, hm_strs *apps, FILE *reports,
                           hm_error *err)
{
    hm_config *config = &desired->config;
    const char *path = config->apps.items[index];
    hm_arena scratch = { 0 };
    hm_report report = { .arena = &scratch };
    hm_model *model = NULL;
    bool ok = hm_model_load(&model, path, &config->settings.limits, &report, err);

    if (ok)
        hm_warn_of_settings(&report, model, &config->settings);
    if (reports && report.problems.count) {
        hm_str text = hm_report_text(&report);

        fprintf(reports, "%.*s%s", HM_STR_ARG(text), text.ptr[text.len - 1] == '\n' ? "" : "\n");
        if (!ok)
            hm_fail(err, HM_INVALID, "%s: the manifest %s is refused", config->path, path);
    }
    for (size_t i = 0; ok && i < apps->count; i++) {
        if (hm_str_eq(apps->items[i], model->app))
            ok = hm_fail(err, HM_INVALID, "%s: \"apps\" has two manifests of \"%.*s\": %s and %s",
                         config->path, HM_STR_ARG(model->app), config->apps.items[i], path);
    }
    if (ok) {
        desired->manifests[index] = hm_hash(model->source);
        HM_PUSH(&config->arena, *apps, hm_arena_copy(&config->arena, model->app));
    } else {
        err->code = HM_INVALID;
    }
    hm_model_free(model);
    hm_arena_free(&scratch);
    return ok;
}

static bool check_manifests(hm_desired_state *desired, FILE *reports, hm_error *err)
{
    hm_strs apps = { 0 };

    for (size_t i = 0; i < desired->config.apps.count; i++) {
        if (!check_manifest(desired, i, &apps, reports, err))
            return false;
    }
    return true;
}

/* Services */

static bool check_worker(hm_desired_state *desired, const hm_worker_config *worker, hm_error *err)
{
    hm_config *config = &desired->config;
    hm_account account;

    HM_EACH (role, desired->roles) {
        if (!role->per_worker && strcmp(role->name, worker->name) == 0)
            return hm_fail(err, HM_INVALID,
                           "%s: a worker cannot be named \"%s\", as a role is; give it a \"name\"",
                           config->path, worker->name);
    }
    return hm_account_find(&account, worker->user, &config->arena, err) ||
           hm_wrap(err, "%s: worker \"%s\"", config->path, worker->name);
}

/*
 * Describes the files of a program that keeps running, so that a reload replaces it when they
 * change: the executable, and the first argument that is a file, as an interpreter's script is.
 */
static void describe_program(hm_buf *out, const hm_worker_config *worker)
{
    HM_EACH (word, worker->command) {
        bool is_program = word == worker->command.items;
        const char *path = *word;
        struct stat file;

        if (is_program && !strchr(path, '/'))
            path = hm_program_find(path, out->arena);
        else if (*path != '/')
            path = hm_format(out->arena, "%s/%s", worker->directory, path).ptr;
        if (!path || stat(path, &file) != 0 || !S_ISREG(file.st_mode))
            continue;
        hm_buf_printf(out, " %ju:%jd:%jd.%ld", (uintmax_t)file.st_ino, (intmax_t)file.st_size,
                      (intmax_t)file.st_ctim.tv_sec, file.st_ctim.tv_nsec);
        if (!is_program)
            return;
    }
}

bool hm_service_keeps_a_program(const hm_service *service)
{
    return service->worker && service->worker->command.count &&
           service->worker->protocol != HM_PROTOCOL_ONCE;
}

static bool add_service(hm_desired_state *desired, const hm_role *role,
                        const hm_worker_config *worker, hm_error *err)
{
    hm_config *config = &desired->config;
    const char *user = role->user ? role->user(config, worker) : config->user;
    hm_buf settings = { .arena = &config->arena };
    hm_service service = {
        .name = worker ? worker->name : role->name,
        .role = role,
        .worker = worker,
        .configured = role->processes ? role->processes(config) : 1,
    };

    if (worker)
        service.configured = worker->processes;
    if (worker && !check_worker(desired, worker, err))
        return false;
    if (!hm_account_find(&service.account, user, &config->arena, err))
        return hm_wrap(err, "%s: \"user\"", config->path);
    if (role->server && !role->server->find(&service.program, config, &config->arena, err))
        return false;
    service.count = service.configured;
    role->describe(&settings, config);
    if (worker)
        role->describe_worker(&settings, worker);
    if (worker && hm_service_keeps_a_program(&service))
        describe_program(&settings, worker);
    for (size_t i = 0; role->deploys && i < config->apps.count; i++)
        hm_buf_printf(&settings, " %s %llx", config->apps.items[i],
                      (unsigned long long)desired->manifests[i]);
    service.settings = hm_buf_str(&settings);
    if (role->load && !role->load(&service, config, err))
        return false;
    HM_PUSH(&config->arena, desired->services, service);
    return true;
}

static bool check_role(const hm_desired_state *desired, const char *name, hm_error *err)
{
    hm_suggestion best = { .wanted = hm_str_of(name) };

    HM_EACH (role, desired->roles) {
        if (role->server || role->internal)
            continue;
        if (strcmp(role->name, name) == 0)
            return true;
        hm_suggest(&best, hm_str_of(role->name));
    }
    return hm_fail(err, HM_INVALID, "%s: \"roles\" has no role named \"%s\"%s",
                   desired->config.path, name, hm_did_you_mean(&best));
}

/* Whether `roles` includes the role. A server that only one role needs follows that role. */
static bool is_in_roles(const hm_config *config, const hm_role *role)
{
    const char *name = role->server ? role->server->only_for : role->name;

    HM_EACH (chosen, config->roles)
        if (!name || strcmp(*chosen, name) == 0 || hm_str_is(hm_str_of(role->runs_with), *chosen))
            return true;
    return !config->roles.count || role->internal;
}

static bool add_services(hm_desired_state *desired, hm_error *err)
{
    const hm_config *config = &desired->config;

    HM_EACH (name, config->roles)
        if (!check_role(desired, *name, err))
            return false;
    HM_EACH (role, desired->roles) {
        if (!is_in_roles(config, role) || (role->wanted && !role->wanted(config)))
            continue;
        for (size_t i = 0; i < (role->per_worker ? config->workers.count : 1); i++) {
            if (!add_service(desired, role, role->per_worker ? &config->workers.items[i] : NULL,
                             err))
                return false;
        }
    }
    return true;
}

static bool sets_path(const hm_worker_config *worker)
{
    HM_EACH (entry, worker->env) {
        if (hm_str_starts(hm_str_of(*entry), HM_STR("PATH=")))
            return true;
    }
    return false;
}

void hm_desired_state_warn(hm_desired_state *desired)
{
    bool deployed = !desired->config.apps.count;

    HM_EACH (service, desired->services)
        deployed |= service->role->deploys;
    if (!deployed)
        hm_log(HM_WARN, "\"apps\" is not deployed from here, as \"roles\" has no quorum-activator");
    HM_EACH (worker, desired->config.workers) {
        if (worker->endpoint.url || !hm_desired_state_service(desired, worker->name))
            continue;

        const char *program = worker->command.items[0];
        if (!sets_path(worker) && !hm_program_find(program, &desired->config.arena))
            hm_log(HM_WARN, "worker \"%s\": the command %s is missing, or not executable",
                   worker->name, program);
        if (access(worker->directory, X_OK) != 0)
            hm_log(HM_WARN, "worker \"%s\": cannot enter the directory %s: %s", worker->name,
                   worker->directory, strerror(errno));
    }
}

/* Loading */

static bool check_job_settings(hm_config *config, const char *path, hm_error *err)
{
    hm_given_settings checked;

    HM_EACH (worker, config->workers)
        for (size_t i = 0; i < worker->settings.count; i++)
            if (!hm_given_settings_read(&checked, hm_str_of(worker->topics.items[i]),
                                        worker->settings.items[i], &config->arena, err))
                return hm_wrap(err, "%s", path);
    return true;
}

static bool load_config(hm_desired_state **out, hm_role_list roles, const char *path, hm_error *err)
{
    hm_desired_state *desired = *out = hm_calloc(1, sizeof(*desired));

    if (!hm_config_load(&desired->config, path, err) ||
        !check_job_settings(&desired->config, path, err))
        return false;
    desired->roles = roles;
    desired->manifests =
        HM_NEW_ARRAY(&desired->config.arena, uint64_t, desired->config.apps.count + 1);
    return true;
}

bool hm_desired_state_load(hm_desired_state **out, hm_role_list roles, const char *path,
                           hm_error *err)
{
    return load_config(out, roles, path, err) && check_manifests(*out, stderr, err) &&
           add_services(*out, err);
}

/* In the child: writes an hm_error (code 0 on success), and then the manifests' hashes. */
static _Noreturn void check_and_report(const char *path, int fd)
{
    FILE *parent = fdopen(fd, "w");
    hm_error err = { 0 };
    hm_desired_state *desired;
    bool ok = load_config(&desired, (hm_role_list){ 0 }, path, &err) &&
              check_manifests(desired, NULL, &err);

    err.code = ok ? 0 : HM_INVALID;
    if (parent) {
        fwrite(&err, sizeof(err), 1, parent);
        if (ok)
            fwrite(desired->manifests, sizeof(uint64_t), desired->config.apps.count, parent);
        fflush(parent);
    }
    _exit(EXIT_SUCCESS);
}

static bool read_until_end(hm_buf *out, int fd)
{
    int64_t deadline = hm_monotonic_ms() + CHECK_TIMEOUT_MS;
    struct pollfd child = { .fd = fd, .events = POLLIN };
    char bytes[4096];

    while (poll(&child, 1, hm_ms_until(deadline)) > 0) {
        ssize_t count = read(fd, bytes, sizeof(bytes));

        if (count <= 0)
            return true;
        hm_buf_add(out, (hm_str){ bytes, (size_t)count });
    }
    return false;
}

static bool check_in_child(hm_buf *result, const char *path, hm_error *err)
{
    pid_t pid;
    int fd;

    if (!hm_fork_with_pipe(&pid, &fd, err))
        return false;
    if (pid == 0)
        check_and_report(path, fd);

    bool ended = read_until_end(result, fd);

    close(fd);
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
    if (!ended)
        return hm_fail(err, HM_INVALID, "reading %s and its manifests took over %d s", path,
                       CHECK_TIMEOUT_MS / 1000);
    if (result->len < sizeof(*err))
        return hm_fail(err, HM_INVALID, "the process that read %s and its manifests died", path);
    memcpy(err, result->ptr, sizeof(*err));
    hm_buf_consume(result, sizeof(*err));
    return err->code == 0;
}

bool hm_desired_state_load_isolated(hm_desired_state **out, hm_role_list roles, const char *path,
                                    hm_error *err)
{
    hm_buf hashes = { 0 };

    *out = NULL;

    bool ok = check_in_child(&hashes, path, err) && load_config(out, roles, path, err) &&
              (hashes.len == (*out)->config.apps.count * sizeof(uint64_t) ||
               hm_fail(err, HM_CONFLICT, "%s changed while it was being read; try again", path));
    if (ok)
        memcpy((*out)->manifests, hashes.ptr, hashes.len);
    hm_buf_free(&hashes);
    return ok && add_services(*out, err);
}
