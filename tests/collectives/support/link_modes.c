#include "collectives/support/link_modes.h"

#include <stdio.h>

static const struct {
    tutti_link_t link;
    const char *env;
} modes[MODE_COUNT] = {
    [MODE_MAPPED] = {TUTTI_LINK_MAPPED, "TUTTI_LINK=mapped"},
    [MODE_STAGED] = {TUTTI_LINK_MAPPED, "TUTTI_LINK=mapped TUTTI_COPY=staged"},
    [MODE_KERNEL] = {TUTTI_LINK_MAPPED, "TUTTI_LINK=mapped TUTTI_COPY=kernel"},
    [MODE_TAG] = {TUTTI_LINK_TAG, "TUTTI_LINK=tag"},
    [MODE_READ] = {TUTTI_LINK_READ, "TUTTI_LINK=read"},
    [MODE_TAG_TCP] = {TUTTI_LINK_TAG, "TUTTI_LINK=tag " OVER_TCP},
    [MODE_READ_TCP] = {TUTTI_LINK_READ, "TUTTI_LINK=read " OVER_TCP},
};

typedef struct {
    link_mode_t mode;
    body_t body;
    void *argument;
} job_in_mode_t;

const char *mode_env(link_mode_t mode)
{
    return modes[mode].env;
}

tutti_peer_info_t peer_info(tutti_comm_t *comm, int peer)
{
    tutti_peer_info_t info = {.struct_size = sizeof info};

    CHECK_OK(tutti_comm_peer_info(comm, peer, &info));
    return info;
}

const char *algorithm_of(tutti_comm_t *comm, const case_t *c)
{
    const char *name;

    CHECK_OK(tutti_comm_algorithm(comm, c->collective, c->count, c->type, c->op, &name));
    return name;
}

tutti_status_t create_with(const tutti_comm_params_t *params, const char *setting,
                           tutti_comm_t **comm)
{
    const char *settings[] = {setting, NULL};
    tutti_comm_params_t changed = *params;

    changed.settings = settings;
    return tutti_comm_create(&changed, comm);
}

static void check_and_run(const tutti_comm_params_t *params, void *argument)
{
    const job_in_mode_t *in_mode = argument;
    tutti_comm_t *comm;

    CHECK_OK(tutti_comm_create(params, &comm));
    for (int peer = 0; peer < params->size; peer++)
        CHECK(peer == params->rank || peer_info(comm, peer).link == modes[in_mode->mode].link);
    add_user_ops(comm);
    in_mode->body(comm, in_mode->argument);
    CHECK_OK(tutti_comm_destroy(comm));
}

void run_in_mode(link_mode_t mode, job_t job, body_t body)
{
    job_in_mode_t in_mode = {mode, body, job.argument};
    char env[2048];

    /* UCX's shared memory is not safe from a rank that is killed; see docs/faults.md. */
    snprintf(env, sizeof env, "%s %s %s", mode_env(mode),
             job.doomed ? "" : "UCX_MM_ERROR_HANDLING=y", job.env ? job.env : "");
    job.env = env;
    job.argument = &in_mode;
    run_ranks(job, check_and_run);
}

void run_on_every_link(job_t job, body_t body)
{
    run_in_mode(MODE_MAPPED, job, body);
    for (int mode = MODE_TAG; mode < MODE_COUNT; mode++)
        run_in_mode((link_mode_t)mode, job, body);
}
