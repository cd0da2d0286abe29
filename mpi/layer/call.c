/* The choice between Tutti and MPI. */
#include "mpi/layer/serve.h"

#if MPI_VERSION >= 4
#define ON_MPI(name, ...) (call->large ? PMPI_##name##_c(__VA_ARGS__) : PMPI_##name(__VA_ARGS__))
#else
#define ON_MPI(name, ...) PMPI_##name(__VA_ARGS__)
#endif

/* NOLINTBEGIN(bugprone-narrowing-conversions): the counts of a call that is not large were ints */
int call_run_on_mpi(const call_t *call)
{
    const buffer_t *s = &call->send;
    const buffer_t *r = &call->recv;
    const void *in = s->base;
    void *out = (void *)r->base;
    MPI_Comm comm = call->comm;
    int root = call->root;

    switch (call->collective) {
    case BCAST:
        return ON_MPI(Bcast, out, r->count, r->type, root, comm);
    case GATHER:
        return ON_MPI(Gather, in, s->count, s->type, out, r->count, r->type, root, comm);
    case GATHERV:
        return ON_MPI(Gatherv, in, s->count, s->type, out, r->counts, r->displs, r->type, root,
                      comm);
    case SCATTER:
        return ON_MPI(Scatter, in, s->count, s->type, out, r->count, r->type, root, comm);
    case SCATTERV:
        return ON_MPI(Scatterv, in, s->counts, s->displs, s->type, out, r->count, r->type, root,
                      comm);
    case ALLGATHER:
        return ON_MPI(Allgather, in, s->count, s->type, out, r->count, r->type, comm);
    case ALLGATHERV:
        return ON_MPI(Allgatherv, in, s->count, s->type, out, r->counts, r->displs, r->type, comm);
    case ALLTOALL:
        return ON_MPI(Alltoall, in, s->count, s->type, out, r->count, r->type, comm);
    case ALLTOALLV:
        return ON_MPI(Alltoallv, in, s->counts, s->displs, s->type, out, r->counts, r->displs,
                      r->type, comm);
    case ALLTOALLW:
        return ON_MPI(Alltoallw, in, s->counts, s->displs, s->types, out, r->counts, r->displs,
                      r->types, comm);
    case REDUCE:
        return ON_MPI(Reduce, in, out, r->count, r->type, call->op, root, comm);
    case ALLREDUCE:
        return ON_MPI(Allreduce, in, out, r->count, r->type, call->op, comm);
    case REDUCE_SCATTER_BLOCK:
        return ON_MPI(Reduce_scatter_block, in, out, r->count, r->type, call->op, comm);
    case REDUCE_SCATTER:
        return ON_MPI(Reduce_scatter, in, out, r->counts, r->type, call->op, comm);
    case SCAN:
        return ON_MPI(Scan, in, out, r->count, r->type, call->op, comm);
    case EXSCAN:
        return ON_MPI(Exscan, in, out, r->count, r->type, call->op, comm);
    default:
        return PMPI_Barrier(comm);
    }
}
/* NOLINTEND(bugprone-narrowing-conversions) */

static inline int finish(const call_t *call, int class)
{
    return UNLIKELY(class != MPI_SUCCESS)
               ? error_raise(call->comm, call_name(call->collective), class)
               : MPI_SUCCESS;
}

static __attribute__((noinline)) int run_and_report(served_t *served, reason_t reason)
{
    const call_t *call = served->call;
    double began = PMPI_Wtime();
    int code;

    served->bytes = 0;
    if (reason != SERVED)
        code = call_run_on_mpi(call);
    else
        code =
            finish(call, layer.options & OPTION_VERIFY ? serve_and_verify(served) : serve(served));
    report_call(call->collective, reason, served->bytes, PMPI_Wtime() - began);
    return code;
}

int call_run(const call_t *call)
{
    reason_t reason = layer.reason;
    served_t served;

    if (UNLIKELY(call->comm == MPI_COMM_NULL))
        return call_run_on_mpi(call); /* for its error */
    served.call = call;
    served.element = (element_t){.type = TUTTI_UINT8, .unit = 1, .alignment = 1};
    if (reason == SERVED) {
        TRY(finish(call, comm_find(call->comm, &served.comm)));
        reason = served.comm->reason;
    }
    if (reason == SERVED && call->collective >= REDUCE)
        reason = reducer_choose(&served.comm->reducer, call->recv.type, call->op, &served.element);
    if (UNLIKELY(layer.options))
        return run_and_report(&served, reason);
    return reason == SERVED ? finish(call, serve(&served)) : call_run_on_mpi(call);
}
