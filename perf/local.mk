noinst_LTLIBRARIES += libperf.la libsweep.la
libperf_la_SOURCES = \
	perf/common/basics.c perf/common/basics.h \
	perf/common/call.c perf/common/call.h \
	perf/common/check.c perf/common/check.h \
	perf/common/fields.c perf/common/fields.h \
	perf/common/interleave.c perf/common/interleave.h \
	perf/common/operations.c \
	perf/common/pattern.c perf/common/pattern.h \
	perf/common/process.c perf/common/process.h

# All of tutti-perf, so that a test can link it with a faulty library.
libsweep_la_SOURCES = \
	perf/fabric/calibrate.c \
	perf/fabric/command.c \
	perf/fabric/fabric.h \
	perf/fabric/hosts.c \
	perf/fabric/selfcheck.c \
	perf/links/findings.c \
	perf/links/heat_map.c \
	perf/links/links.c perf/links/links.h \
	perf/links/pairing.c \
	perf/links/report.c \
	perf/sweep/flags.c perf/sweep/flags.h \
	perf/sweep/hccl.c \
	perf/sweep/job.c perf/sweep/job.h \
	perf/sweep/main.c \
	perf/sweep/measure.c \
	perf/sweep/nccl_table.c \
	perf/sweep/options.c perf/sweep/options.h \
	perf/sweep/records.c \
	perf/sweep/report.c perf/sweep/report.h \
	perf/sweep/result.c perf/sweep/result.h \
	perf/sweep/sweep.c perf/sweep/sweep.h \
	perf/sweep/table.c \
	perf/sweep/tune.c

bin_PROGRAMS += tutti-perf
tutti_perf_SOURCES =
tutti_perf_LDADD = libsweep.la libperf.la libtutti-hccl.la libtutti.la -lm

noinst_PROGRAMS += perf/side-by-side
perf_side_by_side_SOURCES = \
	perf/side_by_side/bench.h \
	perf/side_by_side/floors.h \
	perf/side_by_side/habits.c \
	perf/side_by_side/library.c perf/side_by_side/library.h \
	perf/side_by_side/main.c \
	perf/side_by_side/probes.c \
	perf/side_by_side/shm_floor.c \
	perf/side_by_side/solver.c \
	perf/side_by_side/split.c \
	perf/side_by_side/ucp_floor.c \
	perf/side_by_side/variants.c
perf_side_by_side_LDADD = libperf.la libtutti.la $(UCX_LIBS) -ldl -lm
perf_side_by_side_LDFLAGS = -no-install

EXTRA_DIST += perf/compare perf/ruff.toml perf/side_by_side/mpi_peer.c \
	perf/comparison/__init__.py \
	perf/comparison/bench.py \
	perf/comparison/chart.py \
	perf/comparison/checks.py \
	perf/comparison/commands.py \
	perf/comparison/hosts.sh \
	perf/comparison/main.py \
	perf/comparison/options.py \
	perf/comparison/peers.py \
	perf/comparison/perftest.py \
	perf/comparison/report.py \
	perf/comparison/setups.py \
	perf/comparison/versus.py \
	perf/comparison/wire.py

dist_man_MANS += perf/tutti-perf.1
dist_doc_DATA += docs/tutti-perf.md

include tests/tools/local.mk
