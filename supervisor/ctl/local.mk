programs += hotmeshctl
hotmeshctl_LDADD = libcore.la
hotmeshctl_SOURCES = \
	supervisor/ctl/batch.c supervisor/ctl/batch.h \
	supervisor/ctl/commands.c supervisor/ctl/commands.h \
	supervisor/ctl/ctl.c supervisor/ctl/ctl.h \
	supervisor/ctl/doctor.c \
	supervisor/ctl/escalations.c \
	supervisor/ctl/eval.c \
	supervisor/ctl/export.c \
	supervisor/ctl/help.c \
	supervisor/ctl/init.c \
	supervisor/ctl/inspect.c \
	supervisor/ctl/lines.c supervisor/ctl/lines.h \
	supervisor/ctl/main.c \
	supervisor/ctl/manifests.c \
	supervisor/ctl/options.c supervisor/ctl/options.h \
	supervisor/ctl/output.c supervisor/ctl/output.h \
	supervisor/ctl/processes.c \
	supervisor/ctl/progress.c supervisor/ctl/progress.h \
	supervisor/ctl/quorum.c \
	supervisor/ctl/recover.c \
	supervisor/ctl/reports.c \
	supervisor/ctl/schedules.c \
	supervisor/ctl/start.c \
	supervisor/ctl/steer.c \
	supervisor/ctl/workflows.c \
	supervisor/ctl/tokens.c \
	supervisor/ctl/table.c supervisor/ctl/table.h

# What `hotmeshctl init` writes.
BUILT_SOURCES += etc/starter/hotmesh.inc etc/starter/hello.inc etc/starter/greet.inc
EXTRA_DIST += etc/starter/hotmesh.conf etc/starter/hello.yaml etc/starter/greet.sh
etc/starter/hotmesh.inc: etc/starter/hotmesh.conf
	$(embed)
etc/starter/hello.inc: etc/starter/hello.yaml
	$(embed)
etc/starter/greet.inc: etc/starter/greet.sh
	$(embed)
