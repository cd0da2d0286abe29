libcore_la_SOURCES += \
	src/control/activity.c src/control/activity.h \
	src/control/allgather.c \
	src/control/allgather_plan.c src/control/allgather_plan.h \
	src/control/answer.c \
	src/control/cause.c src/control/cause.h \
	src/control/compare.c \
	src/control/control.c src/control/control.h \
	src/control/faults.c \
	src/control/join.c src/control/join.h \
	src/control/join_client.c \
	src/control/join_config.c \
	src/control/join_parents.c src/control/join_parents.h \
	src/control/join_server.c \
	src/control/journal.h \
	src/control/members.c \
	src/control/membership.c \
	src/control/mesh.c \
	src/control/message.c src/control/message.h \
	src/control/monitor.c src/control/monitor.h \
	src/control/monitor_state.h \
	src/control/monitors.c \
	src/control/naming.c \
	src/control/overlay.c \
	src/control/query.h src/control/query_server.c \
	src/control/ranks.c src/control/ranks.h \
	src/control/roster.c \
	src/control/shrink.c \
	src/control/snapshot.c src/control/snapshot.h \
	src/control/stall.c \
	src/control/state.h \
	src/control/stragglers.c src/control/stragglers.h \
	src/control/summary.c \
	src/control/survey.c src/control/survey.h \
	src/control/thread.c \
	src/control/verdict.c \
	src/control/vote.c
