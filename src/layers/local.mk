pkginclude_HEADERS += \
	include/tutti/actions.h \
	include/tutti/groups.h \
	include/tutti/latch.h \
	include/tutti/layers.h \
	include/tutti/spmd.h \
	include/tutti/values.h

libcore_la_SOURCES += \
	src/layers/action_caller.c src/layers/action_target.c src/layers/actions.h \
	src/layers/agree.c \
	src/layers/common.c src/layers/common.h \
	src/layers/group.c \
	src/layers/latch.c \
	src/layers/plan.c src/layers/plan.h \
	src/layers/registry.c src/layers/registry.h \
	src/layers/remote.c src/layers/remote.h \
	src/layers/spmd.c \
	src/layers/store.h src/layers/store_directory.c src/layers/store_network.c \
	src/layers/store_server.c src/layers/store_server.h \
	src/layers/values.c

dist_doc_DATA += docs/actions.md docs/groups.md docs/porting.md docs/values.md
