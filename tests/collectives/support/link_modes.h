/* The ways that data can travel between ranks, and jobs that run on each. */
#ifndef TEST_LINK_MODES_H
#define TEST_LINK_MODES_H

#include "collectives/support/case.h"

typedef enum {
    MODE_MAPPED,
    MODE_STAGED, /* mapped, with TUTTI_COPY=staged */
    MODE_KERNEL, /* mapped, with TUTTI_COPY=kernel */
    MODE_TAG,
    MODE_READ,
    MODE_TAG_TCP,
    MODE_READ_TCP,
    MODE_COUNT
} link_mode_t;

#define REFUSED(call, words) CHECK_ERROR(call, TUTTI_ERR_INVALID, words)

typedef void (*body_t)(tutti_comm_t *comm, void *argument);

/* The variables that force the mode, for job_t's env. */
const char *mode_env(link_mode_t mode);

/* run_job in that mode. Confirms the link and calls add_user_ops before the body. */
void run_in_mode(link_mode_t mode, job_t job, body_t body);

/* Each link over shared memory, and each that can over TCP. */
void run_on_every_link(job_t job, body_t body);

tutti_peer_info_t peer_info(tutti_comm_t *comm, int peer);
const char *algorithm_of(tutti_comm_t *comm, const case_t *c);

/* A communicator of the job, with one setting on top of the environment's. */
tutti_status_t create_with(const tutti_comm_params_t *params, const char *setting,
                           tutti_comm_t **comm);

#endif
