bin_PROGRAMS += tutti-top
top_views = src/tools/top/top.h src/tools/top/json.c src/tools/top/table.c src/tools/top/view.c
tutti_top_SOURCES = $(top_views) src/tools/top/attach.c src/tools/top/main.c src/tools/top/screen.c
tutti_top_LDADD = libcore.la
dist_man_MANS += src/tools/top/tutti-top.1
