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
	src/layers/kvs.h src/layers/kvs_client.c src/layers/kvs_directory.c \
	src/layers/kvs_server.c src/layers/kvs_server.h \
	src/layers/latch.c \
	src/layers/rank_table.c src/layers/rank_table.h \
	src/layers/registry.c src/layers/registry.h \
	src/layers/rpc.c src/layers/rpc.h \
	src/layers/spmd.c \
	src/layers/values.c \
	src/layers/waiting.c src/layers/waiting.h

dist_doc_DATA += docs/actions.md docs/groups.md docs/porting.md docs/values.md
