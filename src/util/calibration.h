/* TUTTI_FABRIC: figures of the network between hosts, for the cost model. */
#ifndef TT_UTIL_CALIBRATION_H
#define TT_UTIL_CALIBRATION_H

#include "util/base.h"

typedef enum {
    TT_LATENCY, /* this and the next two are in seconds */
    TT_OVERHEAD,
    TT_RENDEZVOUS,
    TT_RANK_RATE, /* this and the next two are in bytes a second */
    TT_HOST_RATE,
    TT_LOCAL_RATE,
    TT_INCAST, /* the share by which several senders to one receiver take longer than one */
    TT_FIGURES
} tt_figure_t;

typedef struct {
    bool is_given[TT_FIGURES];
    double values[TT_FIGURES];
} tt_calibration_t;

/* Such as "latency=12us,host_rate=1.2GB/s,incast=5%". */
bool tt_calibration_parse(const char *text, tt_calibration_t *calibration);
void tt_calibration_format(const tt_calibration_t *calibration, char *text, size_t capacity);

static inline double tt_figure_or(const tt_calibration_t *calibration, tt_figure_t figure,
                                  double fallback)
{
    return calibration->is_given[figure] ? calibration->values[figure] : fallback;
}

#endif
