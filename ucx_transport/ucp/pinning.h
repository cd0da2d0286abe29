/* An RDMA adapter reaches only pinned memory. UCX always asks for write access as it pins, and may
 * abort or stall when pinning fails. So it is handed no buffer that it could not pin. */
#ifndef TT_TRANSPORT_UCP_PINNING_H
#define TT_TRANSPORT_UCP_PINNING_H

#include "util/error.h"

/* The job's lock guards it. */
typedef struct {
    bool needed;  /* UCX may use an RDMA port */
    size_t limit; /* the memlock limit; 0 if it cannot be reached */
    /* Under a limit: what the kernel last said is pinned, plus what has been granted since. */
    size_t pinned;
    double read_at;
    uint64_t readings;
} tt_pinning_t;

/* Refuses a limit under which UCX could not work. */
tutti_status_t tt_pinning_plan(bool needed, tt_pinning_t *pinning);

/* For memory that must be pinned. Leaves the reserve alone. */
tutti_status_t tt_pinning_check(tt_pinning_t *pinning, size_t bytes);

/* For memory that could be copied instead. UCX keeps it pinned after use, so it gets only half of
 * the limit. This asks the kernel at most ten times a second. */
bool tt_pinning_can_spare(tt_pinning_t *pinning, size_t bytes);

/* When UCX cannot pin memory of its own, it only says so in its log and tries again for ever. This
 * counts those messages on the calling thread, once any job has had a limit. */
unsigned tt_pinning_failures(void);
tutti_status_t tt_pinning_explain_exhaustion(const tt_pinning_t *pinning);

#endif
