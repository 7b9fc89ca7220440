libcore_la_SOURCES += \
	escalation/client/as_user.h \
	escalation/client/client.c \
	escalation/gateway/gateway.c escalation/gateway/gateway.h \
	escalation/gateway/requests.c \
	escalation/gateway/statements.h \
	escalation/gateway/subscriptions.c \
	escalation/gateway/wakes.c \
	escalation/schema/migrate.c escalation/schema/migrate.h

escalation_lua = \
	escalation/gateway/relay.lua
BUILT_SOURCES += $(escalation_lua:.lua=.inc)
EXTRA_DIST += $(escalation_lua)

escalation_sql = \
	escalation/sql/accumulate.sql \
	escalation/sql/adopted.sql \
	escalation/sql/as_user.sql \
	escalation/sql/batch.sql \
	escalation/sql/claim.sql \
	escalation/sql/create.sql \
	escalation/sql/events.sql \
	escalation/sql/facets.sql \
	escalation/sql/form.sql \
	escalation/sql/form_check.sql \
	escalation/sql/formats.sql \
	escalation/sql/gateway.sql \
	escalation/sql/locks.sql \
	escalation/sql/notices.sql \
	escalation/sql/outbox.sql \
	escalation/sql/parameters.sql \
	escalation/sql/pattern.sql \
	escalation/sql/read.sql \
	escalation/sql/resolve.sql \
	escalation/sql/rows.sql \
	escalation/sql/settings.sql \
	escalation/sql/update.sql \
	escalation/sql/wake.sql \
	escalation/sql/migrations/001_escalations.sql \
	escalation/sql/migrations/002_wakes.sql \
	escalation/sql/migrations/003_queues.sql \
	escalation/sql/migrations/004_request_keys.sql \
	escalation/sql/migrations/005_waits_by_job.sql \
	escalation/sql/migrations/006_notices.sql \
	escalation/sql/migrations/007_facet_claims.sql \
	escalation/sql/migrations/grant_new_tables.sql
BUILT_SOURCES += $(escalation_sql:.sql=.inc)
EXTRA_DIST += $(escalation_sql)
