libcore_la_SOURCES += \
	src/engine/activity.c \
	src/engine/buffers.c \
	src/engine/collective.c src/engine/collective.h \
	src/engine/engine.h \
	src/engine/executor.c src/engine/executor.h \
	src/engine/fast_path.c src/engine/fast_path.h \
	src/engine/faults.c \
	src/engine/geometry.h \
	src/engine/life.c \
	src/engine/operation.h \
	src/engine/plan.c src/engine/plan.h \
	src/engine/progress.c \
	src/engine/recorder.c \
	src/engine/request.h \
	src/engine/schedules.c src/engine/schedules.h \
	src/engine/topology.c src/engine/topology.h \
	src/engine/wait.c \
	src/engine/watchdog.c

dist_doc_DATA += docs/architecture.md
