/* What the files of tutti-trace share. It exits on any error. Times are in nanoseconds. */
#ifndef TT_TOOLS_MERGE_H
#define TT_TOOLS_MERGE_H

#include <stdio.h>

#include "util/base.h"

/* ---- events.c ---- */

typedef struct {
    const char *path;
    FILE *file;
    char *line;
    size_t capacity;
    size_t broken; /* lines that were no whole event */
} trace_reader_t;

void trace_open(trace_reader_t *reader, const char *path);
/* The next event, which lasts until the next call, or NULL at the end. */
const char *trace_next(trace_reader_t *reader);
void trace_close(trace_reader_t *reader);

/* The text after "key": in an event, or NULL. */
const char *trace_field(const char *event, const char *key);
/* Reads microseconds with three decimals, and returns what follows them; NULL if there are none. */
const char *trace_time(const char *text, int64_t *time);

/* ---- clocks.c ---- */

typedef struct {
    const char *path;
    char label[160];
    uint64_t clock; /* files with the same one need no aligning */
    int64_t wall_ahead;
    int64_t shift; /* that puts its times on the first file's clock */
} trace_input_t;

/* Fills in all but the paths, and says on standard error how each further clock was aligned. */
void trace_align(trace_input_t *inputs, size_t count);

#endif
