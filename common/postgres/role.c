#include "common/postgres/role.h"

static void report_alive(void *process)
{
    hm_process_alive(process);
}

bool hm_role_postgres_new(hm_postgres **out, hm_process *process, int64_t timeout_ms, hm_error *err)
{
    const hm_postgres_options options = { process->config->postgres.url,
                                          process->config->postgres.password, timeout_ms };

    if (!hm_postgres_new(out, &options, err))
        return false;
    hm_postgres_wake_on(*out, process->signal_fd);
    hm_postgres_while_waiting(*out, report_alive, process);
    return true;
}

void hm_role_postgres_failed(hm_error *logged, hm_process *process, const hm_postgres *pg,
                             const hm_error *cause, const char *consequence)
{
    hm_process_ready(process, false);
    hm_process_alive(process);
    if (!logged->code ||
        (hm_postgres_refused(pg) && strcmp(cause->message, logged->message) != 0)) {
        hm_process_blocked(process, cause->message, consequence);
        *logged = *cause;
    }
}
