ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -D_GNU_SOURCE -include config.h -I$(srcdir)/include -I$(srcdir)/src -I$(srcdir) \
	-I$(srcdir)/tests $(UCX_CFLAGS) $(VERBS_CFLAGS) $(HWLOC_CFLAGS) $(CUNIT_CFLAGS) $(CONTROL_CFLAGS)
# -fasm: the headers of recent UCX releases use the asm and typeof keywords.
AM_CFLAGS = -std=c11 -fasm -Wall -Wextra -pthread -fno-semantic-interposition $(WERROR_CFLAGS) \
	$(SANITIZER_CFLAGS)
AM_CXXFLAGS = -Wall -Wextra -pthread $(WERROR_CFLAGS) $(SANITIZER_CFLAGS)

# Each file is compiled once: the static libraries take the position-independent objects too.
%.lo: AM_LIBTOOLFLAGS = --tag=disable-static

# What a test script may use to build a program of its own.
AM_TESTS_ENVIRONMENT = export CC='$(CC)' CXX='$(CXX)' SANITIZER_CFLAGS='$(SANITIZER_CFLAGS)' \
	LSAN_OPTIONS='suppressions=$(abs_srcdir)/tests/ucx_leaks.supp:print_suppressions=0' \
	$(SANITIZER_ENVIRONMENT);
EXTRA_DIST = tests/ucx_leaks.supp

# Each directory's local.mk adds to these.
bin_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
EXTRA_PROGRAMS =
TESTS =
# Those test programs that are also worth running under ThreadSanitizer.
threaded_tests =
CLEANFILES =
dist_man_MANS =
dist_doc_DATA = LICENSE
include_HEADERS = include/tutti.h
pkginclude_HEADERS =

# The library with its inner symbols visible, for the tools and the tests.
noinst_LTLIBRARIES = libcore.la
libcore_la_SOURCES =
libcore_la_LIBADD = $(UCX_LIBS) $(VERBS_LIBS) $(HWLOC_LIBS) $(CONTROL_LIBS) -lm

lib_LTLIBRARIES = libtutti.la
libtutti_la_SOURCES =
libtutti_la_LIBADD = libcore.la
# nodelete: the fork handlers and the UCX log filter must outlive a dlclose.
libtutti_la_LDFLAGS = -version-info 2:0:1 -Wl,--version-script=$(srcdir)/src/libtutti.map \
	-Wl,-z,nodelete
EXTRA_libtutti_la_DEPENDENCIES = src/libtutti.map
EXTRA_DIST += src/libtutti.map

# Tests link statically, so that each takes only the parts that it uses.
check_LTLIBRARIES = libharness.la
libharness_la_SOURCES = tests/support/harness.h tests/support/harness.c tests/support/job.c \
	tests/support/comm_job.c tests/support/scarcity.c tests/support/scarcity.h \
	tests/support/usage.h
LDADD = libharness.la libcore.la $(CUNIT_LIBS)
scarcity_ldflags = \
	-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=strdup,--wrap=tutti_comm_create

EXTRA_DIST += README.md .clang-format .clang-tidy .shellcheckrc \
	scripts/common.sh scripts/demo scripts/test

# How to compile a file from any directory.
.PHONY: tidy-flags
tidy-flags:
	@echo -I$(abs_builddir) $(DEFS) $(subst -I$(srcdir),-I$(abs_srcdir),$(AM_CPPFLAGS)) -Wall -Wextra

# Automake calls a program that skipped some of its tests a PASS, so this names what was left out.
check-local: check-TESTS
	@grep -H SKIPPED $(TEST_LOGS) /dev/null || true

distclean-local:
	rm -rf ucx-links

include packaging/local.mk
include src/util/local.mk
include src/algo/local.mk
include src/reduce/local.mk
include src/net/local.mk
include src/bootstrap/local.mk
include src/control/local.mk
include src/job/local.mk
include src/engine/local.mk
include src/api/local.mk
include src/layers/local.mk
include src/tools/run/local.mk
include src/tools/info/local.mk
include src/tools/top/local.mk
include src/tools/trace/local.mk
include ucx_transport/local.mk
include ucx_transport/shm/local.mk
include ucx_transport/ucp/local.mk
include ucx_transport/devices/local.mk
include hccl/local.mk
include mpi/local.mk
include perf/local.mk
include examples/local.mk
include python/local.mk
include tests/algo/local.mk
include tests/reduce/local.mk
include tests/packaging/local.mk
include tests/docs/local.mk
include tests/structure/local.mk
include tests/control/local.mk
include tests/collectives/local.mk
include tests/layers/local.mk
include tests/hccl/local.mk
include tests/faults/local.mk
include tests/network/local.mk
include tests/inspect/local.mk
include tests/cluster/local.mk
