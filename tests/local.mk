# A unit test is tests/unit/NAME.c: one line here builds it, and `make check` runs it.
if HAVE_CHECK
check_LTLIBRARIES = tests/unit/libunit.la
tests_unit_libunit_la_SOURCES = tests/unit/unit.c tests/unit/unit.h
LDADD = tests/unit/libunit.la libcore.la $(CHECK_LIBS)

unit_tests =
unit_tests += tests/unit/json

check_PROGRAMS += $(unit_tests)
TESTS = $(unit_tests)
endif
