#include "perf/side_by_side/library.h"

#include <dlfcn.h>

#define OWN(name) .name = tutti_##name,
#define LOAD(name) .name = find_symbol(handle, "tutti_" #name),

perf_library_t perf_own_library(tutti_comm_t *world)
{
    return (perf_library_t){.name = "Tutti", .world = world, PERF_LIBRARY_CALLS(OWN)};
}

static void *find_symbol(void *handle, const char *name)
{
    void *symbol = handle ? dlsym(handle, name) : NULL;

    if (!symbol)
        perf_exit(PERF_EXIT_FAILED, "%s", dlerror());
    return symbol;
}

static int bootstrap_allgather(const void *mine, void *all, size_t bytes, void *comm)
{
    return tutti_allgather(comm, mine, all, bytes, TUTTI_UINT8, NULL);
}

perf_library_t perf_load_tutti(const char *path, tutti_comm_t *comm)
{
    /* Without RTLD_DEEPBIND, that library's calls to its own functions would reach this build's. */
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND);
    __typeof__(tutti_comm_create) *comm_create = find_symbol(handle, "tutti_comm_create");
    perf_library_t library = {.name = "the other Tutti", PERF_LIBRARY_CALLS(LOAD)};
    const tutti_comm_params_t params = {.struct_size = sizeof params,
                                        .rank = tutti_comm_rank(comm),
                                        .size = tutti_comm_size(comm),
                                        .allgather = bootstrap_allgather,
                                        .allgather_context = comm};

    perf_library_must(&library, comm_create(&params, &library.world));
    return library;
}

/* Each operation is a line: how a perf_call_t named `c` becomes the library's arguments. */
#define START(name, ...)                                                                           \
    static tutti_status_t start_##name(const perf_call_t *c, tutti_request_t **request)            \
    {                                                                                              \
        const perf_target_t *target = c->context;                                                  \
                                                                                                   \
        perf_library_must(target->library,                                                         \
                          target->library->name(target->comm, c->send, __VA_ARGS__, request));     \
        return TUTTI_OK;                                                                           \
    }

START(allreduce, c->recv, c->count, c->type, c->op)
START(allgather, c->recv, c->count, c->type)
START(allgatherv, c->recv, c->counts, c->displs, c->type)
START(reduce_scatter, c->recv, c->count, c->type, c->op)
START(broadcast, c->recv, c->count, c->type, c->root)
START(reduce, c->recv, c->count, c->type, c->op, c->root)
START(alltoall, c->recv, c->count, c->type)
START(alltoallv, c->counts, c->displs, c->recv, c->counts, c->displs, c->type)

tutti_status_t perf_target_barrier(const perf_call_t *call, tutti_request_t **request)
{
    const perf_target_t *target = call->context;

    perf_library_must(target->library, target->library->barrier(target->comm, request));
    return TUTTI_OK;
}

/* A halo exchange as programs write it: post the receive, post the send, and wait for both. */
static tutti_status_t start_sendrecv(const perf_call_t *c, tutti_request_t **request)
{
    const perf_target_t *target = c->context;
    const perf_library_t *library = target->library;
    tutti_request_t *receive;
    tutti_request_t *send;

    (void)request;
    perf_library_must(library, library->recv(target->comm, c->recv, c->count, c->type,
                                             perf_previous_rank(c), 0, &receive));
    perf_library_must(library, library->send(target->comm, c->send, c->count, c->type,
                                             perf_next_rank(c), 0, &send));
    perf_library_must(library, library->wait(receive));
    perf_library_must(library, library->wait(send));
    return TUTTI_OK;
}

bool perf_retarget(perf_call_t *call, perf_target_t *target)
{
    static const struct {
        const char *operation;
        perf_start_fn start;
    } starts[] = {{"allreduce", start_allreduce},   {"allgather", start_allgather},
                  {"allgatherv", start_allgatherv}, {"reduce_scatter", start_reduce_scatter},
                  {"broadcast", start_broadcast},   {"reduce", start_reduce},
                  {"alltoall", start_alltoall},     {"alltoallv", start_alltoallv},
                  {"barrier", perf_target_barrier}, {"sendrecv", start_sendrecv}};

    for (size_t i = 0; i < PERF_COUNT(starts); i++) {
        if (perf_same_name(starts[i].operation, call->operation->name)) {
            call->start = starts[i].start;
            call->barrier = perf_target_barrier;
            call->context = target;
            return true;
        }
    }
    return false;
}
