# The man pages are made from the manual: each .md file here names the pages that it takes in.
man_MANS = etc/man/hotmesh-supervisor.1 etc/man/hotmesh-worker.1 etc/man/hotmeshctl.1 \
	etc/man/hotmesh.conf.5
CLEANFILES += $(man_MANS)
EXTRA_DIST += etc/man/roff.awk etc/man/hotmesh-supervisor.md etc/man/hotmesh-worker.md \
	etc/man/hotmeshctl.md etc/man/hotmesh.conf.md

$(man_MANS): etc/man/roff.awk $(srcdir)/docs/*.md directories.h

roff = $(AM_V_GEN)$(MKDIR_P) $(@D) && TOP=$(srcdir) PAGE=$(@F) VERSION=$(VERSION) \
	DATE=$$(date -u -d "@$${SOURCE_DATE_EPOCH:-$$(date +%s)}" +%F) \
	SYSCONFDIR="$(sysconfdir)" DOCDIR="$(docdir)" \
	$(AWK) -f $(srcdir)/etc/man/roff.awk $< >$@.new && mv $@.new $@
SUFFIXES += .md .1 .5
.md.1:
	$(roff)
.md.5:
	$(roff)
