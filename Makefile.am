# One non-recursive build. Each folder's local.mk adds to the variables below.

AM_CPPFLAGS = -D_GNU_SOURCE -include autoconf.h -I$(srcdir)/common/include \
	$(CURL_CFLAGS) $(OPENSSL_CFLAGS) \
	$(HIREDIS_CFLAGS) $(LIBCONFIG_CFLAGS) $(JSON_C_CFLAGS) $(YAML_CFLAGS) $(PCRE2_CFLAGS) \
	$(LIBPQ_CFLAGS) $(MHD_CFLAGS) $(GNUTLS_CFLAGS) $(SYSTEMD_CFLAGS) $(CHECK_CFLAGS)
AM_CFLAGS = -std=c11 -pthread -fvisibility=hidden $(WARNING_FLAGS) $(HARDENING_CFLAGS) \
	$(SANITIZER_FLAGS)
AM_LDFLAGS = $(HARDENING_LDFLAGS)

# etc/install.mk installs these and the library, because libtool fails on a path with a space.
programs =
noinst_PROGRAMS = $(programs)
hotmesh_supervisor_SOURCES =
hotmesh_supervisor_LDADD =
check_PROGRAMS =
check_LTLIBRARIES =
TESTS =
BUILT_SOURCES =
CLEANFILES = $(BUILT_SOURCES)
EXTRA_DIST = autogen.sh README.md docs

# libcore is everything that the library and the programs share. The programs link it statically,
# because libhotmesh exports only what <hotmesh.h> declares.
noinst_LTLIBRARIES = libcore.la
libcore_la_SOURCES =
libcore_la_LIBADD = $(HIREDIS_LIBS) $(LIBCONFIG_LIBS) $(JSON_C_LIBS) $(YAML_LIBS) $(PCRE2_LIBS) \
	$(LIBPQ_LIBS) $(OPENSSL_LIBS) $(UNISTRING_LIBS) -lm

# CURRENT:REVISION:AGE, by libtool's rules. The soname's number is CURRENT - AGE.
library_version = 1:0:1

# Any -rpath makes it a shared library.
noinst_LTLIBRARIES += libhotmesh.la
libhotmesh_la_SOURCES =
libhotmesh_la_LIBADD = libcore.la
libhotmesh_la_LDFLAGS = $(AM_LDFLAGS) -rpath /usr/lib -version-info $(library_version) \
	-export-symbols-regex '^hm_'

# Lua and SQL are compiled in, as the bytes of an array's initializer.
SUFFIXES = .lua .sql .jsonl .inc
embed = $(AM_V_GEN)$(MKDIR_P) $(@D) && od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' >$@
.lua.inc:
	$(embed)
.jsonl.inc:
	$(embed)
.sql.inc:
	$(embed)

include common/local.mk
include engine/local.mk
include scout/local.mk
include worker/local.mk
include escalation/local.mk
include supervisor/local.mk
include etc/local.mk
include tests/local.mk

# The generated files that the sources include, for tests/lint.
.PHONY: generated
generated: autoconf.h $(BUILT_SOURCES)
