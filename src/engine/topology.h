#ifndef TT_ENGINE_TOPOLOGY_H
#define TT_ENGINE_TOPOLOGY_H

#include "algo/levels.h"
#include "job/job.h"

/* All its tables lie behind topology->host_of, which the caller frees even if this fails. */
tutti_status_t tt_topology_find(const tt_job_t *job, const int *job_ranks, int size,
                                tt_topology_t *topology);

#endif
