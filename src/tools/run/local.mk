# tutti-run takes its helpers as sources, so that it never loads UCX.
bin_PROGRAMS += tutti-run
tutti_run_SOURCES = src/tools/run/run.h src/tools/run/main.c src/tools/run/options.c \
	src/tools/run/binding.c src/tools/run/spawn.c src/tools/run/supervisor.c \
	src/tools/run/relay.c src/tools/run/cleanup.c \
	src/util/error.c src/util/parse.c src/util/process.c src/util/system.c
tutti_run_CFLAGS = $(AM_CFLAGS)
tutti_run_LDADD = $(HWLOC_LIBS) -lm
dist_man_MANS += src/tools/run/tutti-run.1
