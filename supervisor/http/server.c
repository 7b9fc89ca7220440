/* The main loop of the http role, with its startup and shutdown. */
#include "common/base/clock.h"
#include "supervisor/http/api/routes.h"
#include "supervisor/http/auth/access.h"
#include "supervisor/http/http.h"
#include "supervisor/http/metrics/metrics.h"
#include "supervisor/http/tasks/tasks.h"

#include <netinet/in.h>

/* A tick visits every connection, so ticks are rarer while many requests wait. */
enum { TICK_MS = 500, LONGEST_TICK_MS = 3000, POLLS_PER_TICK_MS = 2 };

static void do_nothing(void *context)
{
    (void)context;
}

static void run_once(http_server *server, hm_poller *poller, int64_t *tick_ms)
{
    hm_process_alive(server->process);
    if (!hm_ms_until(*tick_ms)) {
        http_end_invalid_polls(server);
        http_check_connections(server);
        *tick_ms =
            hm_monotonic_ms() +
            HM_MIN(TICK_MS + (int64_t)server->long_polls / POLLS_PER_TICK_MS, LONGEST_TICK_MS);
    }
    hm_poller_wake_at(poller, *tick_ms);
    hm_poller_watch(poller, server->process->signal_fd, POLLIN, do_nothing, NULL);
    http_daemons_watch(&server->daemons, poller);
    http_fibers_watch(poller);
    hm_poller_wait(poller);

    /* The second run sends the fibers' responses at once, and reads pipelined requests. */
    http_daemons_run(&server->daemons);
    if (http_fibers_run())
        http_daemons_run(&server->daemons);
}

/* A connection that was just accepted counts as busy, because its request is about to arrive. */
static bool is_busy(const http_server *server)
{
    for (const http_connection *connection = TAILQ_FIRST(&server->connections); connection;
         connection = TAILQ_NEXT(connection, link))
        if (connection->request ||
            (connection->is_new && hm_ms_until(connection->idle_since_ms + TICK_MS)))
            return true;
    return http_fibers_alive() > 1; /* the dispatcher of tasks never ends */
}

/* Returns false if requests were still in progress after stop_timeout. */
static bool serve(http_server *server)
{
    hm_poller poller = { 0 };
    int64_t tick_ms = 0;

    while (!hm_process_stopping(server->process))
        run_once(server, &poller, &tick_ms);

    int64_t deadline_ms = hm_monotonic_ms() + server->config->stop_timeout_ms;
    server->stopping = true;
    server->daemons.listener = -1;
    http_wake_start_batches(server);
    http_fibers_wake_all();
    for (tick_ms = 0; is_busy(server) && hm_ms_until(deadline_ms);) {
        run_once(server, &poller, &tick_ms);
        hm_process_stopping(server->process); /* consumes any further signal */
    }
    hm_poller_free(&poller);
    return !is_busy(server);
}

static bool listens_on_loopback(void)
{
    union {
        struct sockaddr_in6 v6;
        struct sockaddr_in v4;
    } address;

    memset(&address, 0, sizeof address);
    getsockname(HM_SERVICE_SOCKET, (struct sockaddr *)&address, &(socklen_t){ sizeof address });
    if (address.v6.sin6_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&address.v6.sin6_addr) ||
               (IN6_IS_ADDR_V4MAPPED(&address.v6.sin6_addr) &&
                address.v6.sin6_addr.s6_addr[12] == IN_LOOPBACKNET);
    return ntohl(address.v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

static void log_address(const http_server *server)
{
    const http_setup *setup = server->setup;
    hm_buf address = { 0 };

    hm_endpoint_print(&address, setup->address);
    hm_log(HM_INFO, "listening on http%s://%s", setup->key.ptr ? "s" : "", address.ptr);
    hm_buf_free(&address);
    if (!setup->key.ptr && !server->on_loopback)
        hm_log(HM_WARN, "listening beyond loopback without TLS, so tokens and data cross the "
                        "network in the clear; set \"http.certificate\" and \"http.key\"");
}

static void close_idle_connections(http_pool *pool)
{
    while (pool->idle_count) {
        void *connection = pool->idle[--pool->idle_count];

        if (pool->id == HTTP_POSTGRES)
            hm_escalations_close(connection);
        else if (pool->id == HTTP_MONITOR)
            hm_monitor_close(connection);
        else
            hm_client_close(connection);
    }
}

bool hm_http_run(hm_process *self, hm_error *err)
{
    /* Static, because the fibers of unfinished requests may point to it after this returns. */
    static http_server server;

    server = (http_server){ .process = self, .config = self->config, .setup = self->prepared };
    server.on_loopback = listens_on_loopback();
    TAILQ_INIT(&server.connections);
    for (http_pool_id id = 0; id < HTTP_POOLS; id++) {
        server.pools[id] = (http_pool){ .id = id, .config = self->config };
        TAILQ_INIT(&server.pools[id].waiters);
    }
    if (!hm_redis_new(&server.pubsub.redis, self->config->redis.url, err) ||
        !http_cache_open(&server, &server.setup->admin, err) || !http_tasks_start(&server, err) ||
        !http_accept_requests(&server, err))
        return false;
    log_address(&server);
    hm_process_ready(self, true);
    if (!serve(&server)) {
        hm_log(HM_WARN, "requests are still under way after stop_timeout; dropping them");
        return true;
    }

    http_daemons_stop(&server.daemons);
    for (http_pool_id id = 0; id < HTTP_POOLS; id++)
        close_idle_connections(&server.pools[id]);
    hm_redis_free(server.pubsub.redis);
    hm_map_free(&server.start_batches);
    http_cache_close(server.token_cache);
    http_fibers_trim(0);
    return true;
}
