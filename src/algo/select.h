/* Chooses an algorithm and a slice length, from facts on which all ranks agree. */
#ifndef TT_ALGO_SELECT_H
#define TT_ALGO_SELECT_H

#include "algo/schedule.h"
#include "util/settings.h"

/* No choice needs more scratch than this on any rank, all copies counted, unless one element a slot
 * already does. */
#define TT_SCRATCH_LIMIT (16 * TT_MIB)

typedef struct {
    bool mapped;         /* ranks of a host reach each other by the mapped link */
    bool oversubscribed; /* some host has more ranks than cores */
    double net_rate;     /* bytes a second of the slowest host's RDMA ports; 0 means TCP */
    double tcp_rate;     /* the same of the interfaces; 0 if it is unknown */
    tt_calibration_t measured;
} tt_fabric_t;

typedef struct {
    const tt_algorithm_t *algorithm;
    size_t slice; /* elements of a block in one slice: at least 1; SIZE_MAX if counts are private */
} tt_choice_t;

typedef struct tt_selector tt_selector_t;

/* Checks TUTTI_ALGO, so that a rank with a bad value can fail before it meets the others. */
tutti_status_t tt_selector_check(const tt_settings_t *settings);

/* The topology must outlive the selector. */
tutti_status_t tt_selector_create(const tt_settings_t *settings, const tt_topology_t *topology,
                                  const tt_fabric_t *fabric, tt_selector_t **selector);
void tt_selector_destroy(tt_selector_t *selector);

/* Reads only the collective, ordered and widened of the shape, and allocates nothing. `count` is
 * the call's (for a `v` variant the largest, and 0 if counts are private), in elements of
 * `element_bytes` as the caller holds them. Refuses a forced algorithm that cannot serve, with the
 * reason. */
tutti_status_t tt_select(const tt_selector_t *selector, const tt_shape_t *shape, size_t count,
                         size_t element_bytes, tt_choice_t *choice);

/* Narrows a range around `bytes`, both ends included, to sizes that TUTTI_ALGO treats alike. All
 * three are a count as tt_select takes it, times the size of an element. */
void tt_selector_narrow(const tt_selector_t *selector, tutti_collective_t collective, size_t bytes,
                        size_t *low, size_t *high);

/* Whether the algorithm gives the order that the shape asks for. */
bool tt_can_serve(const tt_selector_t *selector, const tt_algorithm_t *algorithm,
                  const tt_shape_t *shape);

/* The seconds that the cost model expects of choice->algorithm. Sets choice->slice. */
double tt_estimate(const tt_selector_t *selector, const tt_shape_t *shape, size_t count,
                   size_t element_bytes, tt_choice_t *choice);

#endif
