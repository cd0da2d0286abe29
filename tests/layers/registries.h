/* Registries for the tests of named groups. */
#ifndef TEST_LAYERS_REGISTRIES_H
#define TEST_LAYERS_REGISTRIES_H

#include <netinet/in.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "layers/setups.h"

#define GROUP(...)                                                                                 \
    (&(tutti_group_params_t){.struct_size = sizeof(tutti_group_params_t), __VA_ARGS__})
#define REGISTRY(...)                                                                              \
    (&(tutti_registry_params_t){.struct_size = sizeof(tutti_registry_params_t), __VA_ARGS__})

typedef enum { IN_DIRECTORY, AT_ADDRESS, SITE_KINDS } site_kind_t;

/* In shared memory. `step` orders what the ranks do. */
typedef struct {
    char address[1024];
    _Atomic int step;
} site_t;

/* The socket stays bound and never listens, so that no other program is given the port. */
static inline int reserve_port(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t bytes = sizeof address;
    int keeper = socket(AF_INET, SOCK_STREAM, 0);

    CHECK(keeper >= 0 && setsockopt(keeper, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0);
    CHECK(bind(keeper, (struct sockaddr *)&address, bytes) == 0);
    CHECK(getsockname(keeper, (struct sockaddr *)&address, &bytes) == 0);
    return ntohs(address.sin_port);
}

static inline site_t *new_site(site_kind_t kind)
{
    static int directories;
    site_t *site = shared_memory(sizeof *site);

    if (kind == AT_ADDRESS)
        snprintf(site->address, sizeof site->address, "127.0.0.1:%d", reserve_port());
    else
        snprintf(site->address, sizeof site->address, "%s/registry%d", scratch_directory(),
                 directories++);
    return site;
}

static inline tutti_registry_t *open_registry(const site_t *site, bool host, const char *member_id)
{
    tutti_registry_t *registry;

    CHECK_OK(tutti_registry_open(
        REGISTRY(.address = site->address, .host = host, .member_id = member_id), &registry));
    return registry;
}

/* Ends step number `step` (from 1) of a job of `size` together with its other ranks. */
static inline void finish_step(site_t *site, int step, int size)
{
    site->step++;
    await_counter(&site->step, step * size);
}

static inline void run_with_both_registries(job_t job,
                                            void (*body)(const tutti_comm_params_t *, void *))
{
    for (site_kind_t kind = IN_DIRECTORY; kind < SITE_KINDS; kind++) {
        job.argument = new_site(kind);
        run_ranks(job, body);
    }
}

#endif
