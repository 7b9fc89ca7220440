include_HEADERS = common/include/hotmesh.h
pkginclude_HEADERS = \
	common/include/hotmesh/base.h \
	common/include/hotmesh/client.h \
	common/include/hotmesh/doctor.h \
	common/include/hotmesh/escalation.h \
	common/include/hotmesh/worker.h \
	common/include/hotmesh/workflow.h

libcore_la_SOURCES += \
	common/base/arena.c common/base/arena.h \
	common/base/base.c common/base/base.h \
	common/base/buf.c common/base/buf.h \
	common/base/calendar.c common/base/calendar.h \
	common/base/clock.c common/base/clock.h \
	common/base/coroutine.c common/base/coroutine.h \
	common/base/crash.c common/base/crash.h \
	common/base/duration.c common/base/duration.h \
	common/base/limits.h \
	common/base/map.c common/base/map.h \
	common/base/number.c common/base/number.h \
	common/base/random.c common/base/random.h \
	common/base/siphash.c \
	common/base/suggest.c common/base/suggest.h \
	common/base/textfile.c common/base/textfile.h \
	common/base/traceparent.c common/base/traceparent.h \
	common/base/utf8.c common/base/utf8.h \
	common/base/wait.c common/base/wait.h \
	common/base/zone.c common/base/zone.h \
	common/config/build_name.c common/config/build_name.h \
	common/config/config.c common/config/config.h \
	common/config/config_file.c \
	common/config/config_http.h \
	common/config/config_job_settings.c \
	common/config/config_servers.c \
	common/config/config_sso.c \
	common/config/config_table.c common/config/config_table.h \
	common/config/config_telemetry.c \
	common/config/config_value.c \
	common/config/config_webhooks.c \
	common/config/config_workers.c \
	common/config/settings.h \
	common/consumer/consumer.c common/consumer/consumer.h \
	common/consumer/consumer_read.c \
	common/consumer/outbox.c common/consumer/outbox.h \
	common/json/exact.c common/json/exact.h \
	common/json/json.h \
	common/json/json_parse.c \
	common/json/json_print.c \
	common/json/value.c common/json/value.h \
	common/log/log.c common/log/log.h \
	common/postgres/postgres.c common/postgres/postgres.h \
	common/postgres/postgres_url.c common/postgres/postgres_url.h \
	common/postgres/role.c common/postgres/role.h \
	common/postgres/schema.c common/postgres/schema.h \
	common/process/control.c common/process/control.h \
	common/process/poller.c common/process/poller.h \
	common/process/process.c common/process/process.h \
	common/redis/cluster.c common/redis/cluster.h \
	common/redis/connect.c \
	common/redis/link.c common/redis/link.h \
	common/redis/redis.c common/redis/redis.h \
	common/redis/replicas.c \
	common/redis/resp.c common/redis/resp.h \
	common/redis/router.c common/redis/router.h \
	common/redis/sentinel.c \
	common/redis/slot.c common/redis/slot.h \
	common/redis/state.h \
	common/redis/stream_watcher.c common/redis/stream_watcher.h \
	common/redis/tls.c common/redis/tls.h \
	common/redis/url.c common/redis/url.h \
	common/store/ops.c common/store/ops.h \
	common/store/persistence_check.c \
	common/store/quorum.c common/store/quorum.h \
	common/store/roster.c common/store/roster.h \
	common/store/serve.c common/store/serve.h \
	common/store/store.c common/store/store.h

common_lua = \
	common/consumer/commit.lua \
	common/consumer/deliver.lua \
	common/consumer/take.lua \
	common/redis/touch.lua \
	common/store/apply.lua \
	common/store/beat.lua \
	common/store/header.lua \
	common/store/may_read_config.lua \
	common/store/run.lua
BUILT_SOURCES += $(common_lua:.lua=.inc)
EXTRA_DIST += $(common_lua)

# The client of the HTTP API is separate, so that libhotmesh does not link libcurl.
noinst_LTLIBRARIES += libremote.la
libremote_la_LIBADD = $(CURL_LIBS)
libremote_la_SOURCES = \
	common/remote/credentials.c common/remote/credentials.h \
	common/remote/curl_setup.c common/remote/curl_setup.h \
	common/remote/event_stream.c common/remote/event_stream.h \
	common/remote/remote.c common/remote/remote.h

BUILT_SOURCES += common/postgres/begin_migration.inc
EXTRA_DIST += common/postgres/begin_migration.sql

# Webhook signatures are separate, so that libhotmesh does not link GnuTLS.
noinst_LTLIBRARIES += libwebhook.la
libwebhook_la_LIBADD = $(GNUTLS_LIBS)
libwebhook_la_SOURCES = \
	common/webhook/signature.c common/webhook/signature.h \
	common/webhook/verify.c common/webhook/verify.h
