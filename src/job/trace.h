/* A rank's timeline, as Chrome trace JSON. All the communicators of a job share it. */
#ifndef TT_JOB_TRACE_H
#define TT_JOB_TRACE_H

#include "util/log.h"
#include "util/settings.h"

typedef struct tt_trace tt_trace_t;

typedef struct {
    const char *name;
    uint64_t comm; /* tells it from the tracks of that name in other communicators */
} tt_track_t;

typedef struct {
    const char *name;
    double begin, end;
    const char *args; /* NULL, or the members of a JSON object, in under 2 KiB */
    bool
        is_unfinished; /* it stays only until the next event, in case the process gets no further */
} tt_trace_span_t;

/* Creates PREFIX.RANK.json or, so as to overwrite nothing, PREFIX.RANK.2.json and so on. The log
 * gives the rank and the job's name. */
tutti_status_t tt_trace_open(const tt_settings_t *settings, const tt_log_t *log,
                             tt_trace_t **result);
/* NULL is allowed. */
void tt_trace_close(tt_trace_t *trace);

/* From any thread. The event is in the file when they return. */
void tt_trace_span(tt_trace_t *trace, tt_track_t track, const tt_trace_span_t *span);
void tt_trace_arrow(tt_trace_t *trace, tt_track_t track, uint64_t id, bool is_head, double time);

#endif
