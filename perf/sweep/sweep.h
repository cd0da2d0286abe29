/* The parts of tutti-perf. */
#ifndef PERF_SWEEP_H
#define PERF_SWEEP_H

#include "perf/sweep/report.h"

/* Collective. `setting` is NULL, or one such as "TUTTI_ALGO=ring". */
tutti_status_t perf_comm_create(const perf_options_t *options, const char *setting,
                                tutti_comm_t **comm);

/* The bytes between the buffers of two calls in flight. */
size_t perf_stride(const perf_options_t *options);

/* Collective. Both return the exit status. */
int perf_sweep(const perf_options_t *options, const perf_job_t *job);
int perf_tune(const perf_options_t *options, const perf_job_t *job);

/* The orchestrated operators of the HCCL-style layer. */
typedef struct perf_hccl perf_hccl_t;

/* Collective. Also makes the buffers, in device memory. */
perf_hccl_t *perf_hccl_create(const perf_options_t *options, size_t bytes, perf_buffers_t *buffers);
void perf_hccl_destroy(perf_hccl_t *hccl);
bool perf_hccl_takes(const perf_operation_t *operation, tutti_type_t type, tutti_op_t op);

/* Makes a prepared call run on the layer. */
void perf_hccl_adopt(perf_hccl_t *hccl, perf_call_t *call);

#endif
