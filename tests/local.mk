# A unit test is tests/unit/SOURCE-FOLDER/NAME.c. One line here builds it for `make check`.
if HAVE_CHECK
check_LTLIBRARIES += tests/unit/harness/libunit.la
tests_unit_harness_libunit_la_SOURCES = \
	tests/unit/harness/expr_fixture.c tests/unit/harness/expr_fixture.h \
	tests/unit/harness/manifest.c tests/unit/harness/manifest.h \
	tests/unit/harness/unit.c tests/unit/harness/unit.h
LDADD = tests/unit/harness/libunit.la libcore.la $(CHECK_LIBS)

unit_tests =
unit_tests += tests/unit/common/base/common
unit_tests += tests/unit/common/base/map
unit_tests += tests/unit/common/base/textfile
unit_tests += tests/unit/common/base/times
unit_tests += tests/unit/common/config/config
unit_tests += tests/unit/common/json/exact
unit_tests += tests/unit/common/json/json
unit_tests += tests/unit/common/redis/topology
unit_tests += tests/unit/common/webhook/signatures
unit_tests += tests/unit/engine/expr/expr
unit_tests += tests/unit/engine/expr/expr_append
unit_tests += tests/unit/engine/expr/expr_functions
unit_tests += tests/unit/engine/expr/expr_limits
unit_tests += tests/unit/engine/model/model
unit_tests += tests/unit/engine/model/model_files
unit_tests += tests/unit/engine/model/model_flows
unit_tests += tests/unit/engine/model/model_limits
unit_tests += tests/unit/engine/model/model_problems
unit_tests += tests/unit/engine/schema/schema
unit_tests += tests/unit/scout/signal/ticks
unit_tests += tests/unit/supervisor/embedded/redis_server
unit_tests += tests/unit/worker/workflow/vectors

tests_unit_common_webhook_signatures_LDADD = libwebhook.la $(LDADD)
tests_unit_supervisor_embedded_redis_server_SOURCES = \
	tests/unit/supervisor/embedded/redis_server.c \
	supervisor/embedded/crc64.c \
	supervisor/embedded/files.c supervisor/embedded/redis_aof.c supervisor/embedded/redis_memory.c

BUILT_SOURCES += tests/unit/engine/schema/schema_cases.inc tests/conformance/functions.inc
EXTRA_DIST += tests/unit/engine/schema/schema_cases.jsonl

check_PROGRAMS += $(unit_tests)
TESTS += $(unit_tests)
endif

# The system tests' worker on the C API.
noinst_PROGRAMS += tests/harness/programs/library_worker
tests_harness_programs_library_worker_SOURCES = tests/harness/programs/library_worker.c
tests_harness_programs_library_worker_LDADD = libhotmesh.la
tests_harness_programs_library_worker_LDFLAGS = -no-install

# A client for tests in which one hotmeshctl process per call would be too slow.
noinst_PROGRAMS += tests/harness/programs/sender
tests_harness_programs_sender_LDADD = libhotmesh.la
tests_harness_programs_sender_LDFLAGS = -no-install

# The system tests' workflows in C.
noinst_PROGRAMS += tests/harness/programs/continued_workflow
tests_harness_programs_continued_workflow_LDADD = libhotmesh.la
tests_harness_programs_continued_workflow_LDFLAGS = -no-install
noinst_PROGRAMS += tests/harness/programs/long_workflows
tests_harness_programs_long_workflows_LDADD = libhotmesh.la
tests_harness_programs_long_workflows_LDFLAGS = -no-install
noinst_PROGRAMS += tests/harness/programs/workflow_calls
tests_harness_programs_workflow_calls_LDADD = libhotmesh.la
tests_harness_programs_workflow_calls_LDFLAGS = -no-install

# A worker and workflows that make and read errors.
noinst_PROGRAMS += tests/harness/programs/error_calls
tests_harness_programs_error_calls_LDADD = libhotmesh.la
tests_harness_programs_error_calls_LDFLAGS = -no-install

# The system tests' escalation client.
noinst_PROGRAMS += tests/harness/programs/escalation_client
tests_harness_programs_escalation_client_LDADD = libhotmesh.la
tests_harness_programs_escalation_client_LDFLAGS = -no-install

# The client of tests/chaos.
noinst_PROGRAMS += tests/chaos/driver
tests_chaos_driver_LDADD = libcore.la

# The programs of tests/bench/run.
noinst_PROGRAMS += tests/bench/driver tests/bench/floor tests/bench/worker
BUILT_SOURCES += tests/bench/floor.inc
EXTRA_DIST += tests/bench/floor.lua
tests_bench_driver_LDADD = libcore.la
tests_bench_floor_LDADD = libcore.la
tests_bench_worker_LDADD = libcore.la

# The worker of tests/bench/http.
noinst_PROGRAMS += tests/bench/http_worker
tests_bench_http_worker_LDADD = libremote.la libcore.la

# `make check` keeps the fuzz targets compiling. Only tests/fuzz/run links them, with libFuzzer.
check_LTLIBRARIES += tests/fuzz/libtargets.la
tests_fuzz_libtargets_la_SOURCES = tests/fuzz/control.c tests/fuzz/fuzz.c tests/fuzz/fuzz.h \
	tests/fuzz/jobs.c tests/fuzz/line.c tests/fuzz/texts.c tests/fuzz/workflow.c
EXTRA_PROGRAMS = tests/fuzz/fuzzer
tests_fuzz_fuzzer_SOURCES = $(hotmesh_supervisor_SOURCES)
tests_fuzz_fuzzer_CPPFLAGS = $(AM_CPPFLAGS) -Dmain=supervisor_main
tests_fuzz_fuzzer_LDADD = tests/fuzz/libtargets.la $(hotmesh_supervisor_LDADD)
tests_fuzz_fuzzer_LDFLAGS = -fsanitize=fuzzer \
	-Wl,--wrap=hm_subprocess_start,--wrap=hm_subprocess_free,--wrap=hm_intake_next

# The simulation of the step. With no arguments it runs its fixed seeds.
check_PROGRAMS += tests/sim/sim
TESTS += tests/sim/sim
tests_sim_sim_SOURCES = \
	tests/sim/archive.c \
	tests/sim/checks.c \
	tests/sim/clients.c \
	tests/sim/engine.c \
	tests/sim/function_checks.c \
	tests/sim/function_worker.c \
	tests/sim/generate.c \
	tests/sim/generate.h \
	tests/sim/graph_checks.c \
	tests/sim/limits.c \
	tests/sim/main.c \
	tests/sim/notices.c \
	tests/sim/pauses.c \
	tests/sim/precedence.c \
	tests/sim/program.c \
	tests/sim/scheduler.c \
	tests/sim/scout.c \
	tests/sim/sim.h \
	tests/sim/tickets.c \
	tests/sim/workers.c
tests_sim_sim_LDADD = libcore.la
