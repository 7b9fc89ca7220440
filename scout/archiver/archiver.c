#include "scout/archiver/archiver.h"

#include "common/base/clock.h"
#include "common/postgres/role.h"
#include "common/postgres/schema.h"
#include "common/store/serve.h"

#include <poll.h>
#include <stdio.h>

static const unsigned char *const migrations[] = {
    (const unsigned char[]){
#include "scout/archiver/sql/001_history.inc"
        '\0' },
};

static const unsigned char functions_sql[] = {
/* clang-format off */
#include "scout/archiver/sql/write.inc"
#include "scout/archiver/sql/expire.inc"
#include "scout/archiver/sql/read.inc"
#include "scout/archiver/sql/search.inc"
    /* clang-format on */
    '\0'
};

static const hm_sql_schema schema = { "stored jobs", "history_installed", migrations,
                                      HM_COUNT(migrations), functions_sql };

enum {
    COPY_MS = 400,
    EXPIRE_MS = 1000,
    TRIM_MS = 5000,
    QUERY_TIMEOUT_MS = 30000,
    RETRY_MS = 250,
    STABLE_MS = 1000, /* after this long without an error, the archiver has recovered */
    MAX_PARAMS = 8,
};

typedef struct role_state {
    hm_archiver archiver;
    hm_store log_store;
    hm_consumer consumer;
    hm_leased_stream *log;
    hm_arena arena;  /* reset in each round */
    hm_error logged; /* the last error of Postgres that was logged; code 0 while Postgres works */
    int64_t copy_ms, expire_ms, trim_ms; /* when each is next due */
} role_state;

bool hm_archiver_query(hm_rows *out, hm_archiver *self, const char *sql, const char *const *params,
                       hm_arena *arena, hm_error *err)
{
    const char *all[MAX_PARAMS + 1] = { self->base };

    for (size_t i = 0; params && params[i]; i++)
        all[i + 1] = params[i];
    self->postgres_failed = !hm_postgres_query_bytes(out, self->postgres, sql, all, arena, err);
    return !self->postgres_failed;
}

bool hm_archiver_run_sql(hm_archiver *self, const char *sql, hm_error *err)
{
    self->postgres_failed = !hm_postgres_query(NULL, self->postgres, sql, NULL, NULL, err);
    return !self->postgres_failed;
}

bool hm_archiver_begin(hm_archiver *self, hm_arena *arena, hm_error *err)
{
    return hm_archiver_run_sql(self, "BEGIN ISOLATION LEVEL READ COMMITTED", err) &&
           hm_archiver_query(NULL, self, "SELECT hmsh_internal.history_lock($1)", NULL, arena, err);
}

static int64_t next_time(bool more, int interval_ms)
{
    return more ? 0 : hm_monotonic_ms() + interval_ms;
}

static bool do_due_work(role_state *role, hm_error *err)
{
    hm_archiver *self = &role->archiver;
    hm_arena *arena = &role->arena;
    bool more, more_released;

    if (!hm_ms_until(role->expire_ms)) {
        if (!hm_archiver_expire(&more, self, arena, err) || !hm_archiver_review(self, arena, err))
            return false;
        role->expire_ms = next_time(more, EXPIRE_MS);
    }
    if (!hm_ms_until(role->copy_ms)) {
        int64_t next_ms = next_time(false, COPY_MS);

        if (!hm_archiver_copy(&more, self, false, err) || !hm_archiver_erase(self, err) ||
            !hm_archiver_release(&more_released, self, arena, err))
            return false;
        role->copy_ms = more || more_released ? 0 : next_ms;
    }
    if (hm_ms_until(role->trim_ms))
        return true;
    role->trim_ms = next_time(false, TRIM_MS);
    return hm_archiver_trim_tombstones(self, arena, err);
}

/* The commit comes last, because only the next read sends it. */
static bool run_round(role_state *role, hm_error *err)
{
    hm_archiver *self = &role->archiver;
    int64_t until_ms = role->log->held ? HM_MIN(role->copy_ms, role->expire_ms) : INT64_MAX;
    int search_fd = self->searches.running ? hm_postgres_fd(self->searches.postgres) : -1;
    hm_round round;
    bool ignored;

    hm_arena_reset(&role->arena);
    if (!hm_consumer_read_until(&round, &role->consumer, until_ms, search_fd, &role->arena, err))
        return false;
    self->store.settings = role->log_store.settings;
    self->postgres_failed = !hm_postgres_notified(&ignored, self->postgres, err);
    if (self->postgres_failed || (role->log->held && !do_due_work(role, err)))
        return false;
    HM_EACH (batch, round.batches)
        if (!hm_archiver_serve(self, batch, round.now_us / 1000, &role->arena, err))
            return false;
    if (!hm_searches_step(self, &role->arena, err))
        return false;
    hm_consumer_commit(&role->consumer, round.batches.items, round.batches.count, &role->arena);
    return true;
}

/* Opening the namespace writes its row, so it fails on a database that is read-only. */
static bool connect_postgres(role_state *role, hm_error *err)
{
    hm_archiver *self = &role->archiver;
    const char *space[] = { role->log_store.space, NULL };
    hm_rows rows;

    self->postgres_failed =
        !hm_schema_connect(self->postgres, &schema, err) ||
        !hm_postgres_query(&rows, self->postgres, "SELECT hmsh_internal.history_open($1)", space,
                           &role->arena, err);
    if (!self->postgres_failed)
        snprintf(self->base, sizeof self->base, "%s", rows.cells[0].ptr);
    return !self->postgres_failed;
}

static bool run_rounds(role_state *role, hm_error *err)
{
    hm_archiver *self = &role->archiver;
    int64_t stable_ms = hm_monotonic_ms() + (role->logged.code ? STABLE_MS : 0);

    hm_consumer_reset(&role->consumer);
    role->log = hm_consumer_add_log(&role->consumer, HM_HISTORY_LOG, 0);
    role->copy_ms = role->expire_ms = role->trim_ms = 0;
    hm_redis_disconnect(self->store.redis);
    if (!hm_store_connect(&role->log_store, err) || !hm_store_connect(&self->store, err) ||
        !hm_consumer_join(&role->consumer, &role->arena, err))
        return false;
    while (!hm_process_stopping(self->process)) {
        if (!hm_ms_until(stable_ms)) {
            if (role->logged.code)
                hm_log(HM_INFO, "Postgres at %s takes job history again",
                       hm_postgres_name(self->postgres));
            role->logged.code = 0;
            hm_process_ready(self->process, true);
        }
        if (!run_round(role, err))
            return false;
    }
    return true;
}

/* Leaves the roster, so that clients do not wait and a standby that reaches Postgres takes over. */
static void pause_after_failure(role_state *role, const hm_error *cause)
{
    hm_process *process = role->archiver.process;

    if (hm_process_stopping(process))
        return;
    hm_role_postgres_failed(&role->logged, process, role->archiver.postgres, cause,
                            "ended jobs stay in Redis until Postgres is available");
    hm_consumer_leave(&role->consumer);
    poll(&(struct pollfd){ .fd = process->signal_fd, .events = POLLIN }, 1, RETRY_MS);
}

/* Reconnects after Postgres errors. Redis errors are returned, and hm_serve handles them. */
static bool session(void *state, hm_error *err)
{
    role_state *role = state;
    hm_archiver *self = &role->archiver;

    self->review.done = false;
    self->review.created_us = 0;
    while (!hm_process_stopping(self->process)) {
        hm_arena_reset(&role->arena);
        if (connect_postgres(role, err) && run_rounds(role, err))
            break;
        hm_postgres_disconnect(self->postgres);
        hm_searches_disconnect(self);
        if (!self->postgres_failed)
            return false;
        pause_after_failure(role, err);
    }
    return true;
}

bool hm_archiver_run(hm_process *process, hm_error *err)
{
    role_state role = { .archiver.process = process };
    hm_archiver *self = &role.archiver;
    bool ok =
        hm_role_postgres_new(&self->postgres, process, QUERY_TIMEOUT_MS, err) &&
        hm_role_postgres_new(&self->searches.postgres, process, QUERY_TIMEOUT_MS, err) &&
        hm_store_open(&self->store, process->config->redis.url, process->config->space, 0, err);

    if (ok) {
        hm_random_init(&self->random);
        hm_consumer_init(&role.consumer, process, &role.log_store, HM_ARCHIVER_ROLE);
        ok = hm_serve(process, &role.log_store, session, &role, err);
        hm_consumer_close(&role.consumer);
        hm_store_close(&role.log_store);
    }
    hm_searches_free(self);
    hm_store_close(&self->store);
    hm_postgres_free(self->postgres);
    hm_buf_free(&self->review.jid);
    hm_arena_free(&role.arena);
    return ok;
}
