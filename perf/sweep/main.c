/* tutti-perf: times an operation over a range of sizes, or the links between hosts. */
#include "perf/fabric/fabric.h"
#include "perf/links/links.h"
#include "perf/sweep/sweep.h"

static int time_operation(const perf_options_t *options, tutti_comm_t *world)
{
    perf_job_t job = perf_job_create(options, world);
    int status = options->tune ? perf_tune(options, &job) : perf_sweep(options, &job);

    perf_job_destroy(&job);
    return status;
}

int main(int argc, char **argv)
{
    if (perf_is_fabric_command(argv[1]))
        return perf_fabric_main(argc - 1, argv + 1);

    perf_options_t options = perf_parse_options(argc, argv);
    tutti_comm_t *world;
    int status;

    perf_must(perf_comm_create(&options, options.tune ? "TUTTI_ALGO=auto" : NULL, &world));
    status = options.operation ? time_operation(&options, world) : perf_links(&options, world);
    /* A launcher may end the job when a rank exits, so the report must be out by then. */
    perf_must(tutti_barrier(world, NULL));
    perf_must(tutti_comm_destroy(world));
    return status;
}
