tool_tests = tests/tools/test_run tests/tools/test_perf tests/tools/test_compare \
	tests/tools/test_links tests/tools/test_nccl_tests
tool_shell = tests/tools/shell.c tests/tools/shell.h

TESTS += $(tool_tests)
check_PROGRAMS += $(tool_tests) tests/tools/faulty-perf tests/tools/faulty-side-by-side
EXTRA_DIST += tests/tools/ratio_rules.py

tests_tools_test_run_SOURCES = tests/tools/test_run.c $(tool_shell)
tests_tools_test_perf_SOURCES = tests/tools/test_perf.c $(tool_shell)
tests_tools_test_perf_LDADD = libperf.la $(LDADD)
tests_tools_test_links_SOURCES = tests/tools/test_links.c $(tool_shell) \
	perf/links/findings.c perf/links/pairing.c
tests_tools_test_links_CFLAGS = $(AM_CFLAGS)
tests_tools_test_links_LDADD = libperf.la $(LDADD)
tests_tools_test_nccl_tests_SOURCES = tests/tools/test_nccl_tests.c $(tool_shell)
tests_tools_test_compare_SOURCES = tests/tools/test_compare.c $(tool_shell)

faulty_ldflags = -no-install \
	-Wl,--wrap=tutti_reduce_scatter,--wrap=tutti_alltoall,--wrap=tutti_batch,--wrap=tutti_window_read \
	-Wl,--wrap=tutti_broadcast,--wrap=tutti_scan
tests_tools_faulty_perf_SOURCES = tests/tools/faulty.c
tests_tools_faulty_perf_LDADD = $(tutti_perf_LDADD)
tests_tools_faulty_perf_LDFLAGS = $(faulty_ldflags)
tests_tools_faulty_side_by_side_SOURCES = tests/tools/faulty.c $(perf_side_by_side_SOURCES)
tests_tools_faulty_side_by_side_LDADD = $(perf_side_by_side_LDADD)
tests_tools_faulty_side_by_side_LDFLAGS = $(faulty_ldflags)
