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
	hccl/describe.c \
	hccl/failure.c hccl/failure.h \
	hccl/memory.c hccl/memory.h \
	hccl/operators.c \
	hccl/orchestrate.c hccl/orchestrate.h \
	hccl/primitives.c \
	hccl/result.c hccl/result.h \
	hccl/stream.c \
	hccl/task.c hccl/task.h \
	hccl/thread.c hccl/thread.h

lib_LTLIBRARIES += libtutti-hccl.la
libtutti_hccl_la_SOURCES =
libtutti_hccl_la_LIBADD = libhccl.la libtutti.la
libtutti_hccl_la_LDFLAGS = -version-info 1:0:0 -Wl,--version-script=$(srcdir)/hccl/libtutti-hccl.map
EXTRA_libtutti_hccl_la_DEPENDENCIES = hccl/libtutti-hccl.map
EXTRA_DIST += hccl/libtutti-hccl.map
