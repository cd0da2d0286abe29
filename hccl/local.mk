pkginclude_HEADERS += include/tutti/hccl.h
dist_doc_DATA += docs/hccl.md

# The layer without libtutti, for programs that link libcore.la.
noinst_LTLIBRARIES += libhccl.la
libhccl_la_SOURCES = \
	hccl/arguments.c hccl/arguments.h \
	hccl/base.h \
	hccl/call.c hccl/call.h \
	hccl/channel.c hccl/channel.h \
	hccl/comm.c hccl/comm.h \
	hccl/copy.c \
	hccl/deadlock.c hccl/deadlock.h \
	hccl/describe.c \
	hccl/failure.c hccl/failure.h \
	hccl/memory.c hccl/memory.h \
	hccl/monitor.c hccl/monitor.h \
	hccl/notify.h \
	hccl/operators.c \
	hccl/primitives.c \
	hccl/probe.c hccl/probe.h \
	hccl/result.c hccl/result.h \
	hccl/stream.c \
	hccl/task.c hccl/task.h \
	hccl/thread.c hccl/thread.h \
	hccl/timeline.c hccl/timeline.h \
	hccl/check/access.c hccl/check/access.h \
	hccl/check/check.c hccl/check/check.h \
	hccl/check/clock.c hccl/check/clock.h \
	hccl/check/order.c hccl/check/order.h \
	hccl/check/origin.c hccl/check/origin.h \
	hccl/check/request.c \
	hccl/check/run.c \
	hccl/check/shadow.c hccl/check/shadow.h \
	hccl/check/state.h \
	hccl/check/unwritten.c hccl/check/unwritten.h \
	hccl/orchestrate/mesh.c \
	hccl/orchestrate/orchestrate.h \
	hccl/orchestrate/plan.c hccl/orchestrate/plan.h \
	hccl/orchestrate/ring.c \
	hccl/orchestrate/tree.c

lib_LTLIBRARIES += libtutti-hccl.la
libtutti_hccl_la_SOURCES =
libtutti_hccl_la_LIBADD = libhccl.la libtutti.la
libtutti_hccl_la_LDFLAGS = -version-info 1:0:0 -Wl,--version-script=$(srcdir)/hccl/libtutti-hccl.map
EXTRA_libtutti_hccl_la_DEPENDENCIES = hccl/libtutti-hccl.map
EXTRA_DIST += hccl/libtutti-hccl.map
