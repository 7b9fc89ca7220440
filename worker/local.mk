programs += hotmesh-worker
hotmesh_worker_SOURCES = worker/main.c
hotmesh_worker_LDADD = liburlworker.la libremote.la libwebhook.la libcore.la

# URL workers are separate, so that libhotmesh links neither libcurl nor GnuTLS.
noinst_LTLIBRARIES += liburlworker.la
liburlworker_la_SOURCES = \
	worker/url/answer.c \
	worker/url/call.c worker/url/call.h \
	worker/url/protocol_url.c worker/url/protocol_url.h \
	worker/url/target.c worker/url/target.h \
	worker/url/transfers.c worker/url/transfers.h

libremote_la_SOURCES += \
	worker/intake/http.c worker/intake/http.h \
	worker/intake/http_outbox.c worker/intake/http_outbox.h

libcore_la_SOURCES += \
	worker/api.c \
	worker/flow_main.c \
	worker/role.c worker/role.h \
	worker/command/lines_reply.c \
	worker/command/outage.c worker/command/outage.h \
	worker/command/program.c \
	worker/command/protocol.h \
	worker/command/protocol_lines.c \
	worker/command/protocol_once.c \
	worker/command/reaper.c \
	worker/command/spawn.c worker/command/spawn.h \
	worker/command/subprocess.c worker/command/subprocess.h \
	worker/intake/claim.c \
	worker/intake/control.c \
	worker/intake/finish.c \
	worker/intake/intake.c worker/intake/intake.h \
	worker/intake/next.c \
	worker/intake/progress.c \
	worker/intake/read.c \
	worker/intake/read_announced.c \
	worker/intake/read_cluster.c \
	worker/intake/redis.c \
	worker/intake/state.h \
	worker/intake/store_replies.c \
	worker/intake/transport.h \
	worker/workflow/api.c \
	worker/workflow/continuations.c worker/workflow/continuations.h \
	worker/workflow/errors.c worker/workflow/errors.h \
	worker/workflow/flow.h \
	worker/workflow/history_cache.c worker/workflow/history_cache.h \
	worker/workflow/kept_runs.c worker/workflow/kept_runs.h \
	worker/workflow/native_runs.c worker/workflow/native_runs.h \
	worker/workflow/process_pool.c \
	worker/workflow/protocol_client.c \
	worker/workflow/protocol_host.c worker/workflow/protocol_host.h \
	worker/workflow/protocol_process.c worker/workflow/protocol_process.h \
	worker/workflow/replay.c worker/workflow/replay.h worker/workflow/local_step.h \
	worker/workflow/replay_reply.c worker/workflow/replay_reply.h \
	worker/workflow/replay_check.c worker/workflow/replay_check.h \
	worker/workflow/static_memory.c worker/workflow/static_memory.h

worker_lua = \
	worker/intake/audit.lua \
	worker/intake/mark_started.lua \
	worker/intake/read.lua
BUILT_SOURCES += $(worker_lua:.lua=.inc)
EXTRA_DIST += $(worker_lua)
