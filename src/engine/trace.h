/* A rank's timeline, as Chrome trace JSON. */
#ifndef TT_ENGINE_TRACE_H
#define TT_ENGINE_TRACE_H

#include "util/error.h"
#include "util/log.h"

typedef struct tt_trace tt_trace_t;

/* Creates PREFIX.RANK.json or, so as to overwrite nothing, PREFIX.RANK.2.json and so on. */
tutti_status_t tt_trace_open(const char *prefix, int rank, const char *name, const tt_log_t *log,
                             tt_trace_t **result);
/* NULL is allowed. */
void tt_trace_close(tt_trace_t *trace);

/* From any thread. `algorithm` may be NULL. */
void tt_trace_span(tt_trace_t *trace, const char *track, const char *name, const char *algorithm,
                   double begin, double end);
void tt_trace_arrow(tt_trace_t *trace, const char *track, uint64_t id, bool is_head, double time);

#endif
