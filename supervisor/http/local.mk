include supervisor/http/console/local.mk

# Only the supervisor serves; hotmeshctl shares the file of tokens with it.
hotmesh_supervisor_LDADD += $(MHD_LIBS) $(GNUTLS_LIBS)
hotmeshctl_LDADD += $(GNUTLS_LIBS)
hotmeshctl_SOURCES += supervisor/http/tokens.c

hotmesh_supervisor_SOURCES += \
	supervisor/http/access.c supervisor/http/access.h \
	supervisor/http/apps.c \
	supervisor/http/calls.c \
	supervisor/http/escalations.c \
	supervisor/http/events.c \
	supervisor/http/fiber.c supervisor/http/fiber.h \
	supervisor/http/graphs.c \
	supervisor/http/http.h \
	supervisor/http/hub.c supervisor/http/hub.h \
	supervisor/http/once.c \
	supervisor/http/openapi.c \
	supervisor/http/pages.c \
	supervisor/http/pool.c supervisor/http/pool.h \
	supervisor/http/query.c supervisor/http/request.c supervisor/http/request.h \
	supervisor/http/routes.c supervisor/http/routes.h \
	supervisor/http/runs.c \
	supervisor/http/server.c supervisor/http/server.h \
	supervisor/http/sessions.c supervisor/http/sessions.h \
	supervisor/http/setup.c supervisor/http/setup.h \
	supervisor/http/starts.c \
	supervisor/http/system.c \
	supervisor/http/tokens.c supervisor/http/tokens.h \
	supervisor/http/waits.c

BUILT_SOURCES += supervisor/http/console.inc supervisor/http/login.inc supervisor/http/schemas.inc
EXTRA_DIST += $(console_files) supervisor/http/login.html supervisor/http/schemas.json

supervisor/http/login.inc: supervisor/http/login.html
	$(embed)
supervisor/http/schemas.inc: supervisor/http/schemas.json
	$(embed)

# A row of { name, bytes, size } for each file.
supervisor/http/console.inc: $(console_files) supervisor/http/console/local.mk
	$(AM_V_GEN)$(MKDIR_P) $(@D) && for file in $(console_files); do \
	    printf '{ "%s", ""\n' "$${file#supervisor/http/console/}"; \
	    od -An -v -to1 "$(srcdir)/$$file" | sed 's/ /\\/g; s/.*/"&"/'; \
	    printf ', %s },\n' "$$(wc -c <"$(srcdir)/$$file")"; \
	done >$@
