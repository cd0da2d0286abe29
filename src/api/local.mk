libcore_la_SOURCES += \
	src/api/arguments.h \
	src/api/check.c src/api/check.h \
	src/api/collectives.c \
	src/api/comm.c src/api/comm.h \
	src/api/elastic.c src/api/elastic.h \
	src/api/extension.c src/api/extension.h \
	src/api/inspect.c \
	src/api/launch.h \
	src/api/memory.c \
	src/api/messages.c \
	src/api/ops.c \
	src/api/parts.c \
	src/api/requests.c \
	src/api/setting.c \
	src/api/setup.c \
	src/api/spares.c \
	src/api/uneven.c src/api/uneven.h \
	src/api/windows.c
dist_doc_DATA += docs/performance.md docs/speed.svg
