# The serial reference and the case runner.
check_LTLIBRARIES += libcases.la
libcases_la_SOURCES = \
	tests/collectives/support/buffer.c tests/collectives/support/buffer.h \
	tests/collectives/support/case.c tests/collectives/support/case.h \
	tests/collectives/support/elements.c tests/collectives/support/elements.h \
	tests/collectives/support/gate.h tests/collectives/support/pattern.h \
	tests/collectives/support/layout.c tests/collectives/support/trial.c \
	tests/collectives/support/pairs.c tests/collectives/support/pairs.h \
	tests/collectives/support/reference.c tests/collectives/support/reference.h \
	tests/collectives/support/link_modes.c tests/collectives/support/link_modes.h
CASES_LDADD = libcases.la $(LDADD)

collective_tests = \
	tests/collectives/algorithms tests/collectives/arguments tests/collectives/communicators \
	tests/collectives/hierarchy tests/collectives/memory tests/collectives/messages \
	tests/collectives/reductions tests/collectives/reproducible tests/collectives/requests \
	tests/collectives/fast_path tests/collectives/settings tests/collectives/sizes \
	tests/collectives/windows tests/collectives/parts tests/collectives/matching \
	tests/collectives/heap tests/collectives/pool tests/collectives/domains
collective_scripts = \
	tests/collectives/against_mpi.sh tests/collectives/example_mpi.sh tests/collectives/examples.sh
long_tests = tests/collectives/long_counts tests/collectives/long_ranks

tests_collectives_algorithms_LDADD = $(CASES_LDADD)
tests_collectives_arguments_LDADD = $(CASES_LDADD)
tests_collectives_communicators_LDADD = $(CASES_LDADD)
tests_collectives_domains_LDADD = $(CASES_LDADD)
tests_collectives_domains_LDFLAGS = -Wl,--wrap=sched_getaffinity
tests_collectives_heap_LDADD = $(CASES_LDADD)
tests_collectives_hierarchy_LDADD = $(CASES_LDADD)
tests_collectives_long_counts_LDADD = $(CASES_LDADD)
tests_collectives_long_ranks_LDADD = $(CASES_LDADD)
tests_collectives_matching_LDADD = $(CASES_LDADD)
tests_collectives_parts_LDADD = $(CASES_LDADD)
tests_collectives_memory_LDADD = $(CASES_LDADD)
tests_collectives_messages_LDADD = $(CASES_LDADD)
tests_collectives_pool_LDADD = $(CASES_LDADD)
tests_collectives_reductions_LDADD = $(CASES_LDADD)
tests_collectives_reproducible_LDADD = $(CASES_LDADD)
tests_collectives_requests_LDADD = $(CASES_LDADD)
tests_collectives_fast_path_LDADD = $(CASES_LDADD)
tests_collectives_fast_path_LDFLAGS = $(scarcity_ldflags)
tests_collectives_settings_LDADD = $(CASES_LDADD)
tests_collectives_sizes_LDADD = $(CASES_LDADD)
tests_collectives_windows_LDADD = $(CASES_LDADD)

check_PROGRAMS += $(collective_tests) $(long_tests)
TESTS += $(collective_tests) $(collective_scripts)
threaded_tests += tests/collectives/parts tests/collectives/requests tests/collectives/fast_path \
	tests/collectives/heap
EXTRA_DIST += $(collective_scripts) tests/collectives/mpi.sh tests/collectives/against_mpi.c

.PHONY: check-long
check-long: $(long_tests) tests/collectives/domains
	TEST_LONG=1 tests/collectives/domains 128
	for test in $(long_tests); do ./$$test || [ $$? -eq 77 ] || exit 1; done

dist_doc_DATA += docs/collectives.md docs/windows.md
