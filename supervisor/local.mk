programs += hotmeshctl
hotmeshctl_LDADD = libremote.la libcore.la $(GNUTLS_LIBS)
hotmeshctl_SOURCES = \
	supervisor/backup/backup.h \
	supervisor/backup/contents.c supervisor/backup/contents.h \
	supervisor/backup/folder.c supervisor/backup/folder.h \
	supervisor/backup/restore.c \
	supervisor/backup/take.c \
	supervisor/embedded/crc64.c supervisor/embedded/files.c \
	supervisor/process/program.c \
	supervisor/ctl/commands.c supervisor/ctl/commands.h \
	supervisor/ctl/cmd/backup.c \
	supervisor/ctl/dispatch.c \
	supervisor/ctl/help.c \
	supervisor/ctl/main.c \
	supervisor/ctl/cmd/batch.c supervisor/ctl/cmd/batch.h \
	supervisor/ctl/cmd/builds.c \
	supervisor/ctl/cmd/doctor.c \
	supervisor/ctl/cmd/escalations.c \
	supervisor/ctl/cmd/eval.c \
	supervisor/ctl/cmd/export.c \
	supervisor/ctl/cmd/handlers.h \
	supervisor/ctl/cmd/init.c \
	supervisor/ctl/cmd/inspect.c \
	supervisor/ctl/cmd/job_actions.c \
	supervisor/ctl/cmd/job_progress.c \
	supervisor/ctl/cmd/manifests.c \
	supervisor/ctl/cmd/processes.c \
	supervisor/ctl/cmd/quorum.c \
	supervisor/ctl/cmd/reports.c \
	supervisor/ctl/cmd/schedules.c \
	supervisor/ctl/cmd/signals.c \
	supervisor/ctl/cmd/start.c \
	supervisor/ctl/cmd/tokens.c \
	supervisor/ctl/cmd/watch.c \
	supervisor/ctl/cmd/workflows.c \
	supervisor/ctl/core/ctl.c supervisor/ctl/core/ctl.h \
	supervisor/ctl/core/job_error.c supervisor/ctl/core/job_error.h \
	supervisor/ctl/core/array_scanner.c supervisor/ctl/core/array_scanner.h \
	supervisor/ctl/core/batch_reader.c supervisor/ctl/core/batch_reader.h \
	supervisor/ctl/core/options.c supervisor/ctl/core/options.h \
	supervisor/ctl/core/output.c supervisor/ctl/core/output.h \
	supervisor/ctl/core/perform.c supervisor/ctl/core/perform.h \
	supervisor/ctl/core/progress.c supervisor/ctl/core/progress.h \
	supervisor/ctl/core/submit.c supervisor/ctl/core/submit.h \
	supervisor/ctl/core/table.c supervisor/ctl/core/table.h \
	supervisor/http/auth/tokens.c \
	supervisor/operations/calls.c supervisor/operations/calls.h \
	supervisor/operations/operation.h \
	supervisor/operations/operations.c \
	supervisor/operations/params.c supervisor/operations/params.h \
	supervisor/http/auth/tokens_redis.c \
	supervisor/http/auth/tokens_set.c

programs += hotmesh-supervisor
hotmesh_supervisor_LDADD += liburlworker.la libremote.la libwebhook.la libcore.la \
	$(MHD_LIBS) $(GNUTLS_LIBS) $(SYSTEMD_LIBS)
hotmesh_supervisor_SOURCES += \
	supervisor/datadir.c supervisor/datadir.h \
	supervisor/main.c \
	supervisor/reload.c \
	supervisor/roles.c \
	supervisor/supervisor.c supervisor/supervisor.h \
	supervisor/systemd.c supervisor/systemd.h \
	supervisor/control/listener.c supervisor/control/listener.h \
	supervisor/control/request.c supervisor/control/request.h \
	supervisor/embedded/crc64.c supervisor/embedded/crc64.h \
	supervisor/embedded/files.c supervisor/embedded/files.h \
	supervisor/embedded/integrity.c supervisor/embedded/integrity.h \
	supervisor/embedded/postgres_cluster.c supervisor/embedded/postgres_cluster.h \
	supervisor/embedded/postgres_files.c \
	supervisor/embedded/postgres_server.c \
	supervisor/embedded/redis_aof.c \
	supervisor/embedded/redis_files.c supervisor/embedded/redis_files.h \
	supervisor/embedded/redis_memory.c \
	supervisor/embedded/redis_server.c \
	supervisor/embedded/servers.h \
	supervisor/health/health.c supervisor/health/health.h \
	supervisor/health/prober.c supervisor/health/prober.h \
	supervisor/http/connections.c \
	supervisor/http/http.h \
	supervisor/http/prepare.c \
	supervisor/http/server.c \
	supervisor/http/api/apps.c \
	supervisor/http/api/batch.c supervisor/http/api/batch.h \
	supervisor/http/api/escalations.c \
	supervisor/http/api/events.c supervisor/http/api/events.h \
	supervisor/http/api/graphs.c \
	supervisor/http/api/idempotency.c supervisor/http/api/idempotency.h \
	supervisor/http/api/job_watch.c supervisor/http/api/job_watch.h \
	supervisor/http/api/key_store.c supervisor/http/api/key_store.h \
	supervisor/http/api/openapi.c \
	supervisor/http/api/perform.c \
	supervisor/http/api/progress.c \
	supervisor/http/api/routes.c supervisor/http/api/routes.h \
	supervisor/http/api/start_queue.c supervisor/http/api/start_queue.h \
	supervisor/http/api/starts.c \
	supervisor/http/api/system.c \
	supervisor/http/api/waits.c \
	supervisor/http/auth/access.c supervisor/http/auth/access.h \
	supervisor/http/auth/cache.c supervisor/http/auth/cache.h \
	supervisor/http/auth/identity.c supervisor/http/auth/identity.h \
	supervisor/http/auth/login.c supervisor/http/auth/login.h \
	supervisor/http/auth/roles.c supervisor/http/auth/roles.h \
	supervisor/http/auth/scope.c supervisor/http/auth/scope.h \
	supervisor/http/auth/sessions.c supervisor/http/auth/sessions.h \
	supervisor/http/auth/sso.c supervisor/http/auth/sso.h \
	supervisor/http/auth/tokens.c supervisor/http/auth/tokens.h \
	supervisor/http/auth/tokens_redis.c supervisor/http/auth/tokens_redis.h \
	supervisor/http/auth/tokens_set.c supervisor/http/auth/tokens_set.h \
	supervisor/http/console/pages.c supervisor/http/console/pages.h \
	supervisor/http/core/caller.h \
	supervisor/http/core/daemons.c supervisor/http/core/daemons.h \
	supervisor/http/core/fiber.c supervisor/http/core/fiber.h \
	supervisor/http/core/pool.c supervisor/http/core/pool.h \
	supervisor/http/core/pubsub.c supervisor/http/core/pubsub.h \
	supervisor/http/core/query.c \
	supervisor/http/core/request.c supervisor/http/core/request.h \
	supervisor/http/core/route.h \
	supervisor/http/core/server.h \
	supervisor/http/metrics/metrics.c supervisor/http/metrics/metrics.h \
	supervisor/http/metrics/prometheus.c \
	supervisor/http/metrics/readiness.c supervisor/http/metrics/readiness.h \
	supervisor/http/metrics/snapshot.c supervisor/http/metrics/snapshot.h \
	supervisor/http/metrics/summary.c \
	supervisor/operations/calls.c supervisor/operations/calls.h \
	supervisor/operations/operation.h \
	supervisor/operations/operations.c \
	supervisor/operations/params.c supervisor/operations/params.h \
	supervisor/http/tasks/body.c supervisor/http/tasks/body.h \
	supervisor/http/tasks/delivery.c supervisor/http/tasks/delivery.h \
	supervisor/http/tasks/dispatcher.c supervisor/http/tasks/dispatcher.h \
	supervisor/http/tasks/functions.c supervisor/http/tasks/functions.h \
	supervisor/http/tasks/heartbeat.c \
	supervisor/http/tasks/replies.c supervisor/http/tasks/replies.h \
	supervisor/http/tasks/take.c \
	supervisor/http/tasks/task_id.c supervisor/http/tasks/task_id.h \
	supervisor/http/tasks/tasks.h \
	supervisor/http/tasks/topics.c supervisor/http/tasks/topics.h \
	supervisor/http/tasks/workers.c supervisor/http/tasks/workers.h \
	supervisor/http/tasks/workflows.c \
	supervisor/http/webhooks/load.c \
	supervisor/http/webhooks/receive.c \
	supervisor/http/webhooks/template.c supervisor/http/webhooks/template.h \
	supervisor/http/webhooks/webhooks.h \
	supervisor/process/child.c supervisor/process/child.h \
	supervisor/process/child_setup.c \
	supervisor/process/desired_state.c supervisor/process/desired_state.h \
	supervisor/process/process_table.c supervisor/process/process_table.h \
	supervisor/process/program.c supervisor/process/program.h \
	supervisor/process/role.h

supervisor_lua = \
	supervisor/http/auth/tokens_redis.lua
BUILT_SOURCES += $(supervisor_lua:.lua=.inc)
EXTRA_DIST += $(supervisor_lua)

supervisor_sql = \
	supervisor/http/metrics/pending.sql
BUILT_SOURCES += $(supervisor_sql:.sql=.inc)
EXTRA_DIST += $(supervisor_sql)

BUILT_SOURCES += supervisor/http/console/login.inc supervisor/http/api/schemas.inc
EXTRA_DIST += supervisor/http/console/login.html supervisor/http/api/schemas.json
supervisor/http/console/login.inc: supervisor/http/console/login.html
	$(embed)
supervisor/http/api/schemas.inc: supervisor/http/api/schemas.json
	$(embed)

# Each is compiled into hotmesh-supervisor, and served as /console/NAME; index.html is also /.
console_files = \
	supervisor/http/console/actions.js \
	supervisor/http/console/api.js \
	supervisor/http/console/base.css \
	supervisor/http/console/chart.js \
	supervisor/http/console/dead_letters.js \
	supervisor/http/console/dialog.js \
	supervisor/http/console/dom.js \
	supervisor/http/console/escalation.js \
	supervisor/http/console/escalation_commands.js \
	supervisor/http/console/escalation_detail.js \
	supervisor/http/console/escalation_history.js \
	supervisor/http/console/exact_json.js \
	supervisor/http/console/form.js \
	supervisor/http/console/format.js \
	supervisor/http/console/graph.js \
	supervisor/http/console/icons.js \
	supervisor/http/console/inbox.css supervisor/http/console/inbox.js \
	supervisor/http/console/inbox_keys.js \
	supervisor/http/console/inbox_selection.js \
	supervisor/http/console/index.html \
	supervisor/http/console/job.js \
	supervisor/http/console/job_bulk.js \
	supervisor/http/console/job_commands.js \
	supervisor/http/console/job_notices.js \
	supervisor/http/console/job_progress.js \
	supervisor/http/console/job_search.js \
	supervisor/http/console/job_signal.js \
	supervisor/http/console/job_state.js \
	supervisor/http/console/jobs.css supervisor/http/console/jobs.js \
	supervisor/http/console/json.js \
	supervisor/http/console/layout.js \
	supervisor/http/console/live.js \
	supervisor/http/console/logo.svg \
	supervisor/http/console/main.js \
	supervisor/http/console/overview.js \
	supervisor/http/console/queues.js \
	supervisor/http/console/rights.js \
	supervisor/http/console/route.js \
	supervisor/http/console/run_detail.js \
	supervisor/http/console/schedules.js \
	supervisor/http/console/schema.js \
	supervisor/http/console/session.js \
	supervisor/http/console/timeline.js \
	supervisor/http/console/toasts.js \
	supervisor/http/console/versions.js \
	supervisor/http/console/widgets.css supervisor/http/console/widgets.js
BUILT_SOURCES += supervisor/http/console/files.inc
EXTRA_DIST += $(console_files)

# A row of { name, bytes, size } for each file.
supervisor/http/console/files.inc: $(console_files) supervisor/local.mk
	$(AM_V_GEN)$(MKDIR_P) $(@D) && for file in $(console_files); do \
	    printf '{ "%s", ""\n' "$${file#supervisor/http/console/}"; \
	    od -An -v -to1 "$(srcdir)/$$file" | sed 's/ /\\/g; s/.*/"&"/'; \
	    printf ', %s },\n' "$$(wc -c <"$(srcdir)/$$file")"; \
	done >$@
