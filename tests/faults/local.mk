check_LTLIBRARIES += tests/faults/libfixture.la
tests_faults_libfixture_la_SOURCES = tests/faults/fixture.c tests/faults/fixture.h \
	tests/faults/loopback.c tests/faults/loopback.h
faults_ldadd = tests/faults/libfixture.la libcases.la $(LDADD)

fault_tests = tests/faults/promises tests/faults/aftermath tests/faults/embedding \
	tests/faults/process_state tests/faults/limits \
	tests/faults/resources tests/faults/moments tests/faults/seeded \
	tests/faults/siblings tests/faults/backlog tests/faults/data_link tests/faults/explanations \
	tests/faults/isolation tests/faults/elastic
check_PROGRAMS += $(fault_tests)
TESTS += $(fault_tests)

tests_faults_promises_LDADD = $(faults_ldadd)
tests_faults_aftermath_LDADD = $(faults_ldadd)
tests_faults_embedding_LDADD = $(faults_ldadd)
tests_faults_process_state_SOURCES = tests/faults/process_state.c tests/tools/shell.c \
	tests/tools/shell.h
tests_faults_process_state_LDADD = $(faults_ldadd)
tests_faults_limits_LDADD = $(faults_ldadd)
tests_faults_resources_LDADD = $(faults_ldadd)
tests_faults_resources_LDFLAGS = \
	-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc,--wrap=mmap
tests_faults_moments_LDADD = libhccl.la $(faults_ldadd)
tests_faults_moments_LDFLAGS = -Wl,--wrap=tt_engine_open
tests_faults_siblings_LDADD = $(faults_ldadd)
tests_faults_backlog_LDADD = $(faults_ldadd)
tests_faults_data_link_LDADD = $(faults_ldadd)
tests_faults_isolation_LDADD = $(faults_ldadd)
tests_faults_elastic_LDADD = $(faults_ldadd)
tests_faults_elastic_LDFLAGS = -Wl,--wrap=tt_monitor_shrink
tests_faults_explanations_LDADD = $(faults_ldadd)
tests_faults_explanations_LDFLAGS = -Wl,--wrap=tt_selector_create
tests_faults_seeded_SOURCES = tests/faults/seeded.c tests/faults/workload.c tests/faults/workload.h
tests_faults_seeded_LDADD = $(faults_ldadd)

EXTRA_PROGRAMS += tests/faults/restore_time
CLEANFILES += tests/faults/restore_time
tests_faults_restore_time_LDADD = $(faults_ldadd)

TRIALS = 2000
SEED = 1
RECOVERY = any

.PHONY: check-faults check-leaks time-restore
check-faults: tests/faults/seeded
	tests/faults/seeded $(TRIALS) $(SEED) $(RECOVERY)

time-restore: tests/faults/restore_time tutti-run
	./tutti-run -n 8 --respawn 80 tests/faults/restore_time 80

check-leaks: tests/faults/resources
	tests/faults/resources --long

dist_doc_DATA += docs/faults.md
