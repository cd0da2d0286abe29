libcore_la_SOURCES += \
	src/job/job.c src/job/job.h \
	src/job/progress.c src/job/progress.h \
	src/job/sleep.c src/job/sleep.h \
	src/job/tally.h \
	src/job/trace.c src/job/trace.h
