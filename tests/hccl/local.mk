hccl_tests = tests/hccl/test_primitives tests/hccl/test_operators tests/hccl/test_refusals \
	tests/hccl/test_failures tests/hccl/test_no_memory tests/hccl/test_trace \
	tests/hccl/test_races tests/hccl/test_stalls tests/hccl/test_mutations
check_PROGRAMS += $(hccl_tests)
threaded_tests += $(hccl_tests)
TESTS += $(hccl_tests) tests/hccl/test_public_only.sh tests/hccl/test_example.sh
EXTRA_DIST += tests/hccl/test_public_only.sh tests/hccl/test_example.sh

check_LTLIBRARIES += tests/hccl/libsupport.la
tests_hccl_libsupport_la_SOURCES = tests/hccl/support.c tests/hccl/support.h
hccl_test_libs = tests/hccl/libsupport.la libhccl.la $(LDADD)

tests_hccl_test_primitives_LDADD = $(hccl_test_libs)
tests_hccl_test_operators_LDADD = $(hccl_test_libs)
tests_hccl_test_refusals_LDADD = $(hccl_test_libs)
tests_hccl_test_failures_LDADD = $(hccl_test_libs)
tests_hccl_test_no_memory_LDADD = $(hccl_test_libs)
tests_hccl_test_no_memory_LDFLAGS = $(scarcity_ldflags)
tests_hccl_test_trace_LDADD = $(hccl_test_libs)
tests_hccl_test_races_LDADD = $(hccl_test_libs)
tests_hccl_test_stalls_LDADD = $(hccl_test_libs)
tests_hccl_test_mutations_SOURCES = tests/hccl/test_mutations.c tests/hccl/oracle.c \
	tests/hccl/oracle.h
tests_hccl_test_mutations_LDADD = $(hccl_test_libs)
tests_hccl_test_mutations_LDFLAGS = -Wl,--wrap=HcommLocalCopyOnThread,--wrap=HcommReadOnThread \
	-Wl,--wrap=HcommReadReduceOnThread \
	-Wl,--wrap=HcommThreadNotifyRecordOnThread,--wrap=HcommThreadNotifyWaitOnThread \
	-Wl,--wrap=HcommChannelNotifyRecordOnThread,--wrap=HcommChannelNotifyWaitOnThread

.PHONY: check-mutations
check-mutations: tests/hccl/test_mutations
	ALL_MUTATIONS=1 tests/hccl/test_mutations

# A benchmark: built with the tests, run by hand.
check_PROGRAMS += tests/hccl/ratios
tests_hccl_ratios_LDADD = libtutti-hccl.la libtutti.la
