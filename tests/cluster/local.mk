# These need an emulator or root, so make check leaves them out.
verbs_tests = tests/cluster/verbs tests/cluster/verbs_fabric tests/cluster/verbs_hccl \
	tests/cluster/verbs_memory
EXTRA_PROGRAMS += tests/cluster/rank $(verbs_tests)
CLEANFILES += tests/cluster/rank $(verbs_tests)
tests_cluster_rank_LDADD = $(CASES_LDADD)
tests_cluster_verbs_SOURCES = tests/cluster/verbs.c tests/cluster/device.h
tests_cluster_verbs_LDADD = $(CASES_LDADD)
tests_cluster_verbs_fabric_SOURCES = tests/cluster/verbs_fabric.c tests/cluster/device.h
tests_cluster_verbs_fabric_LDADD = $(faults_ldadd)
tests_cluster_verbs_fabric_LDFLAGS = -export-dynamic
tests_cluster_verbs_hccl_SOURCES = tests/cluster/verbs_hccl.c tests/cluster/device.h
tests_cluster_verbs_hccl_LDADD = $(hccl_test_libs)
tests_cluster_verbs_memory_SOURCES = tests/cluster/verbs_memory.c tests/cluster/device.h
tests_cluster_verbs_memory_LDADD = $(CASES_LDADD)

EXTRA_DIST += tests/cluster/check_cluster.sh tests/cluster/check_verbs.sh tests/cluster/guest.sh \
	tests/cluster/guest_init.sh tests/cluster/hosts.sh tests/cluster/slurm.sh \
	tests/cluster/check_links.sh tests/cluster/check_top.sh

.PHONY: check-cluster check-verbs
check-cluster: tests/cluster/rank tutti-perf tests/inspect/troubled tutti-top tutti-trace \
	tutti-run examples/heat
	$(srcdir)/tests/cluster/check_cluster.sh || [ $$? -eq 77 ]
	$(srcdir)/tests/cluster/check_links.sh || [ $$? -eq 77 ]
	$(srcdir)/tests/cluster/check_top.sh || [ $$? -eq 77 ]

# NEWER_UCX=PREFIX runs the same programs a second time, on the UCX installed there. Each guest takes
# one core, so make -j runs both at once.
in_guest = $(srcdir)/tests/cluster/guest.sh $(srcdir)/tests/cluster/check_verbs.sh

.PHONY: check-verbs-system check-verbs-newer
check-verbs: check-verbs-system check-verbs-newer

check-verbs-system: $(verbs_tests) tutti-info tutti-perf tutti-run
	$(in_guest) || [ $$? -eq 77 ]

check-verbs-newer: $(verbs_tests) tutti-info tutti-perf tutti-run
	[ -z "$(NEWER_UCX)" ] || $(in_guest) $(NEWER_UCX) || [ $$? -eq 77 ]

dist_doc_DATA += docs/cluster.md
