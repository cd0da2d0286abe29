tool_tests = tests/tools/test_run tests/tools/test_perf tests/tools/test_compare
tool_shell = tests/tools/shell.c tests/tools/shell.h

TESTS += $(tool_tests)
check_PROGRAMS += $(tool_tests) tests/tools/faulty-perf
EXTRA_DIST += tests/tools/ratio_rules.py

tests_tools_test_run_SOURCES = tests/tools/test_run.c $(tool_shell)
tests_tools_test_perf_SOURCES = tests/tools/test_perf.c $(tool_shell)
tests_tools_test_perf_LDADD = libperf.la $(LDADD)
tests_tools_test_compare_SOURCES = tests/tools/test_compare.c $(tool_shell)

tests_tools_faulty_perf_SOURCES = tests/tools/faulty.c
tests_tools_faulty_perf_LDADD = $(tutti_perf_LDADD)
tests_tools_faulty_perf_LDFLAGS = \
	-no-install -Wl,--wrap=tutti_reduce_scatter,--wrap=tutti_alltoall,--wrap=tutti_window_read
