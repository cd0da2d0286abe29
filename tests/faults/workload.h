/* What the ranks of a seeded trial do besides collectives. Every rank passes the same seed.
 * Whatever ends with TUTTI_OK has been checked. */
#ifndef TEST_WORKLOAD_H
#define TEST_WORKLOAD_H

#include "faults/fixture.h"

/* The first two allocate nothing themselves, so they can run under a memory limit. */
typedef enum { STEP_SENDS, STEP_BATCH, STEP_WINDOW, STEP_LAYER, STEP_KINDS } step_t;

tutti_status_t run_step(tutti_comm_t *comm, step_t step, uint64_t seed);

/* After an error: fills the steps' buffers, and later confirms that nothing has written to them. */
void scribble_on_buffers(void);
void check_scribbles(void);

/* A copy of the communicator and its two halves, each with a call in flight most of the time. */
void open_parts(tutti_comm_t *comm, uint64_t seed);
void keep_parts_busy(void);

/* Collective, also for ranks without parts. Completes each part's calls, and destroys it. A part
 * without any of the `harmed` ranks must have no error. */
void close_parts(tutti_comm_t *survivors, uint64_t harmed);

#endif
