/* Whether an ordinary buffer is staged, or read by its receiver through the kernel. That is one
 * copy instead of two, but a slow one, and which wins depends on the CPU, on the size, and on whose
 * cache holds the data. So now and then a channel times a transfer by each route, and the reader
 * keeps the score. The route never changes a result. */
#ifndef TT_TRANSPORT_SHM_ROUTE_H
#define TT_TRANSPORT_SHM_ROUTE_H

#include "ucx_transport/shm/store_mode.h"

/* A score for each doubling of the size from here. Below, the system call alone decides it. */
#define TT_ROUTE_FROM (32 * TT_KIB)
#define TT_ROUTE_CLASSES 5

typedef struct {
    uint32_t sends;
    bool is_trying;    /* whether the kernel's copy is what this trial tries */
    double usual_cost; /* the rest is the reader's */
    int score;         /* above 0, the kernel's copy has been winning */
} tt_route_trial_t;

typedef enum { TT_ROUTE_UNTIMED, TT_ROUTE_USUAL, TT_ROUTE_TRIED } tt_route_timing_t;

/* What the reader adds up over all the fragments of a timed transfer. */
typedef struct {
    tt_route_timing_t timing;
    bool through_kernel;
    size_t bytes;
    double seconds;
} tt_route_sample_t;

static inline unsigned tt_route_class(size_t bytes)
{
    return (unsigned)tt_min(63 - (size_t)__builtin_clzll(bytes / TT_ROUTE_FROM),
                            TT_ROUTE_CLASSES - 1);
}

/* Returns whether the next send goes through the kernel. A trial times one by the usual route,
 * and then the last of three by the other, since the first two only warm the caches for it. */
static inline bool tt_route_next(tt_route_trial_t *trial, bool prefers_kernel,
                                 tt_route_timing_t *timing)
{
    enum { USUAL_AT = 3, TRIED_AT = 6 };
    uint32_t sent = trial->sends++;
    uint32_t place = sent % (sent < 32 ? 8 : 384);

    *timing = place == USUAL_AT   ? TT_ROUTE_USUAL
              : place == TRIED_AT ? TT_ROUTE_TRIED
                                  : TT_ROUTE_UNTIMED;
    if (place == USUAL_AT)
        trial->is_trying = !prefers_kernel;
    return place >= USUAL_AT && place <= TRIED_AT ? trial->is_trying == (place > USUAL_AT)
                                                  : prefers_kernel;
}

/* Takes the seconds a byte that both ends spent on a timed transfer. Returns whether the kernel's
 * copy is faster. */
static inline bool tt_route_judge(tt_route_trial_t *trial, tt_route_timing_t timing,
                                  bool through_kernel, double cost)
{
    if (timing == TT_ROUTE_USUAL)
        trial->usual_cost = cost;
    else
        tt_keep_score(&trial->score, (cost < trial->usual_cost) == through_kernel);
    return trial->score > 0;
}

#endif
