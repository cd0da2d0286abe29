/* tutti-perf: times an operation over a range of sizes, and checks its results. */
#include "perf/sweep/sweep.h"

static void check_against_job(const perf_options_t *options, int ranks)
{
    if (options->root >= ranks)
        perf_exit(PERF_EXIT_USAGE, "-r is %d; it takes a rank from 0 to %d, or all", options->root,
                  ranks - 1);
    if (perf_has(options->operation, PERF_ROUND_TRIP) && ranks % 2 != 0)
        perf_exit(PERF_EXIT_USAGE, "pingpong pairs the ranks, so it needs an even number, not %d",
                  ranks);
}

int main(int argc, char **argv)
{
    perf_options_t options = perf_parse_options(argc, argv);
    tutti_comm_t *comm;
    int status;

    perf_must(perf_comm_create(&options, options.tune ? "TUTTI_ALGO=auto" : NULL, &comm));
    check_against_job(&options, tutti_comm_size(comm));
    status = options.tune ? perf_tune(&options, comm) : perf_sweep(&options, comm);
    /* A launcher may end the job when a rank exits, so the report must be out by then. */
    perf_must(tutti_barrier(comm, NULL));
    perf_must(tutti_comm_destroy(comm));
    return status;
}
