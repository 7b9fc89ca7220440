#include "escalation/gateway/gateway.h"

#include "common/base/clock.h"
#include "common/postgres/role.h"
#include "common/store/serve.h"
#include "escalation/gateway/statements.h"
#include "escalation/schema/migrate.h"

#include <poll.h>

enum {
    POLL_MS = 1000,      /* in case a notification is lost, or the connection hangs */
    POOLED_POLL_MS = 50, /* behind a connection pooler, where LISTEN does not work */
    GATHER_MS = 5,       /* while wakes keep coming, so that each query sends many */
    SWEEP_MS = 60000,
    MAX_WAKES = 128,
    QUERY_TIMEOUT_MS = 8000, /* more than the lock_timeout of sql/settings.sql */
    FIRST_PAUSE_MS = 10,
    MAX_PAUSE_MS = 500,
    STABLE_MS = 1000, /* after this long without an error, the gateway has recovered */
};

/* This changes no row, but fails if the database is read-only. */
#define CHECK_WRITABLE "SELECT public." HM_SQL_SENT "('{\"ids\": []}')"

/* State that is reset whenever the gateway reconnects to either server. */
struct loop_state {
    hm_leased_stream *log;
    bool restart_checked;
    size_t limit; /* wakes for each query; starts at 1, so huge wakes cannot block the outbox */
    int64_t relay_ms, sweep_ms, subscribe_ms;
    int64_t gather_ms; /* a notification waits until this time */
};

hm_buf hm_gateway_params(hm_gateway *self)
{
    hm_buf params = hm_json_begin(&self->arena);

    hm_json_add_str(&params, "store", hm_str_of(self->store.id));
    hm_json_add_str(&params, "namespace", hm_str_of(self->store.space));
    return params;
}

bool hm_gateway_query(hm_rows *out, hm_gateway *self, const char *sql, hm_buf *params,
                      hm_error *err)
{
    hm_buf_putc(params, '}');
    hm_process_alive(self->process);
    self->postgres_failed = !hm_postgres_query(
        out, self->postgres, sql, (const char *[]){ params->ptr, NULL }, &self->arena, err);
    return !self->postgres_failed;
}

void hm_gateway_end_wait(hm_ops *ops, hm_gateway *self, const hm_wait_outcome *outcome)
{
    hm_arena *arena = &self->arena;
    int partition = hm_partition_of(&self->store, outcome->wait.jid);
    hm_buf text = { .arena = arena };

    hm_event_begin(&text, &outcome->wait);
    hm_json_add_str(&text, "id", outcome->escalation);
    hm_json_add_value(&text, "value", outcome->value);
    if (outcome->cancelled)
        hm_json_add_value(&text, "cancelled", hm_boolean(true));
    if (outcome->error.ptr) {
        hm_json_add_str(&text, "error", outcome->error);
        hm_json_add_int(&text, "code", outcome->code);
    }
    hm_ops_append(ops, hm_inbox_key(&self->store, arena, partition),
                  hm_event_label(arena, HM_EVENT_SETTLED, outcome->app), hm_json_end(&text));
}

static bool drain_outbox(hm_gateway *self, struct loop_state *loop, hm_error *err)
{
    size_t count;
    bool more;
    bool must_poll = loop->log->held && !hm_postgres_is_listening(self->postgres);

    loop->relay_ms = hm_monotonic_ms() + (must_poll ? POOLED_POLL_MS : POLL_MS);
    if (!loop->log->held)
        return true;
    if (hm_monotonic_ms() >= loop->subscribe_ms) {
        loop->subscribe_ms = hm_monotonic_ms() + SWEEP_MS;
        if (!hm_gateway_subscribe(self, err))
            return false;
    }
    if ((!loop->restart_checked && !hm_gateway_resend_after_restart(self, err)) ||
        !hm_gateway_send_wakes(&count, self, &loop->limit, err))
        return false;
    loop->restart_checked = true;
    loop->gather_ms = count > 1 ? hm_monotonic_ms() + GATHER_MS : 0;
    if (count == loop->limit) {
        loop->limit = HM_MIN(loop->limit * 2, MAX_WAKES);
        loop->relay_ms = 0;
    } else if (hm_monotonic_ms() >= loop->sweep_ms) {
        if (!hm_gateway_sweep(&more, self, err))
            return false;
        loop->sweep_ms = more ? 0 : hm_monotonic_ms() + SWEEP_MS;
    }
    return true;
}

static bool run_round(hm_gateway *self, struct loop_state *loop, hm_error *err)
{
    hm_round round;
    bool notified;

    hm_arena_reset(&self->arena);
    if (hm_monotonic_ms() >= loop->relay_ms && !drain_outbox(self, loop, err))
        return false;
    self->postgres_failed = !hm_postgres_notified(&notified, self->postgres, err);
    if (self->postgres_failed)
        return false;
    if (notified)
        loop->relay_ms = HM_MIN(loop->relay_ms, loop->gather_ms);
    if (!hm_consumer_read_until(&round, &self->consumer, loop->relay_ms,
                                notified ? -1 : hm_postgres_fd(self->postgres), &self->arena, err))
        return false;
    HM_EACH (batch, round.batches)
        if (!hm_gateway_apply(self, batch, err))
            return false;
    return true;
}

static bool connect_postgres(hm_gateway *self, hm_error *err)
{
    self->postgres_failed =
        !hm_escalation_connect(self->postgres, err) ||
        !hm_postgres_query(NULL, self->postgres, CHECK_WRITABLE, NULL, &self->arena, err) ||
        !hm_postgres_listen(self->postgres, HM_SQL_WAKE_CHANNEL, err);
    return !self->postgres_failed;
}

static void report_ready(hm_gateway *self)
{
    if (self->logged.code)
        hm_log(HM_INFO, "Postgres at %s is reachable again", hm_postgres_name(self->postgres));
    self->logged.code = 0;
    self->failed_after_connect = false;
    hm_process_ready(self->process, true);
}

static bool run_rounds(hm_gateway *self, hm_error *err)
{
    struct loop_state loop = { .limit = 1 };

    hm_consumer_reset(&self->consumer);
    loop.log = hm_consumer_add_log(&self->consumer, HM_ESCALATION_LOG, 0);
    hm_redis_disconnect(self->relay);
    if (!hm_store_connect(&self->store, err) || !hm_redis_connect(self->relay, err) ||
        !hm_consumer_join(&self->consumer, &self->arena, err))
        return false;

    int64_t stable_ms = hm_monotonic_ms() + STABLE_MS;

    while (!hm_process_stopping(self->process)) {
        if (!self->failed_after_connect || hm_monotonic_ms() >= stable_ms)
            report_ready(self);
        if (!run_round(self, &loop, err))
            return false;
    }
    return true;
}

/* Releases the lease and pauses, so that a standby that can reach Postgres takes over. */
static void pause_after_failure(hm_gateway *self, int pause_ms, const hm_error *cause)
{
    hm_process *process = self->process;
    struct pollfd signals = { .fd = process->signal_fd, .events = POLLIN };

    if (hm_process_stopping(process))
        return;
    hm_role_postgres_failed(&self->logged, process, self->postgres, cause,
                            "escalations wait until Postgres is available");
    hm_consumer_leave(&self->consumer);
    poll(&signals, 1, pause_ms);
}

/* Reconnects after Postgres errors. Redis errors are returned, and hm_serve handles them. */
static bool session(void *state, hm_error *err)
{
    hm_gateway *self = state;
    int pause_ms = FIRST_PAUSE_MS;

    while (!hm_process_stopping(self->process)) {
        hm_arena_reset(&self->arena);

        bool connected = connect_postgres(self, err);
        int64_t began = hm_monotonic_ms();

        if (connected && run_rounds(self, err))
            break;
        if (connected && hm_monotonic_ms() - began >= STABLE_MS)
            pause_ms = FIRST_PAUSE_MS;
        self->failed_after_connect = connected && self->postgres_failed;
        hm_postgres_disconnect(self->postgres);
        if (!self->postgres_failed)
            return false;
        pause_after_failure(self, pause_ms, err);
        pause_ms = HM_MIN(pause_ms * 2, MAX_PAUSE_MS);
    }
    return true;
}

bool hm_gateway_run(hm_process *process, hm_error *err)
{
    hm_gateway self = { .process = process };
    bool ok = hm_role_postgres_new(&self.postgres, process, QUERY_TIMEOUT_MS, err) &&
              hm_redis_new(&self.relay, process->config->redis.url, err);

    if (ok) {
        hm_consumer_init(&self.consumer, process, &self.store, HM_GATEWAY_ROLE);
        ok = hm_serve(process, &self.store, session, &self, err);
        hm_consumer_close(&self.consumer);
        hm_store_close(&self.store);
    }
    hm_redis_free(self.relay);
    hm_postgres_free(self.postgres);
    hm_arena_free(&self.arena);
    return ok;
}
