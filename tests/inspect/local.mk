inspect_tests = tests/inspect/snapshots tests/inspect/queries
inspect_scripts = tests/inspect/test_causes.sh tests/inspect/test_records.sh
check_PROGRAMS += $(inspect_tests) tests/inspect/troubled
TESTS += $(inspect_tests) $(inspect_scripts)
threaded_tests += tests/inspect/queries
EXTRA_DIST += $(inspect_scripts) tests/inspect/causes.sh tests/inspect/jobs.sh \
	tests/inspect/long_top.sh tests/inspect/timeline.py

tests_inspect_snapshots_SOURCES = tests/inspect/snapshots.c $(top_views)
tests_inspect_queries_SOURCES = tests/inspect/queries.c src/tools/top/attach.c $(top_views)
tests_inspect_queries_LDADD = $(faults_ldadd)

.PHONY: check-long-top
check-long: check-long-top
check-long-top: tests/inspect/troubled tutti-top
	srcdir=$(srcdir) $(srcdir)/tests/inspect/long_top.sh

dist_doc_DATA += docs/troubleshooting.md
