bin_PROGRAMS += tutti-trace
tutti_trace_SOURCES = src/tools/trace/clocks.c src/tools/trace/events.c src/tools/trace/main.c \
	src/tools/trace/merge.h
tutti_trace_LDADD = libcore.la
dist_man_MANS += src/tools/trace/tutti-trace.1
