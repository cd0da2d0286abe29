/* Writes the fields of one record as CSV or JSON. No text that the benchmarks have needs escaping.
 */
#ifndef PERF_FIELDS_H
#define PERF_FIELDS_H

#include <stdio.h>

#include "perf/common/basics.h"

typedef enum { PERF_CSV_NAMES, PERF_CSV_VALUES, PERF_JSON_MEMBERS } perf_style_t;
typedef enum { PERF_BARE, PERF_QUOTED, PERF_MISSING } perf_quoting_t;

typedef struct {
    FILE *file;
    perf_style_t style;
    int fields; /* written so far */
} perf_writer_t;

void perf_field(perf_writer_t *writer, const char *name, perf_quoting_t quoting, const char *format,
                ...) PERF_PRINTF(4, 5);

/* Opens a file for results; a NULL path gives NULL. Both exit if they cannot write. */
FILE *perf_open_output(const char *path);
void perf_flush_outputs(void);

#endif
