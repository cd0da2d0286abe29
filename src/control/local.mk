libcore_la_SOURCES += \
	src/control/allgather.c \
	src/control/compare.c \
	src/control/control.c src/control/control.h \
	src/control/join.c src/control/join.h \
	src/control/join_client.c \
	src/control/join_config.c \
	src/control/join_server.c \
	src/control/journal.h \
	src/control/membership.c \
	src/control/mesh.c \
	src/control/message.c src/control/message.h \
	src/control/ranks.c src/control/ranks.h \
	src/control/shrink.c \
	src/control/split.c \
	src/control/stall.c \
	src/control/state.h \
	src/control/thread.c \
	src/control/verdict.c \
	src/control/vote.c
