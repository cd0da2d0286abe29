/* The conjugate-gradient example, computation included. Its own source is compiled here with its
 * calls sent through the table, so that with MPI's table it is its own MPI twin. */
#include <string.h>

#include "perf/side_by_side/bench.h"

static const perf_library_t *library;

#define tutti_allreduce library->allreduce
#define tutti_batch library->batch
#define tutti_wait library->wait
#define tutti_comm_rank library->comm_rank
#define tutti_comm_size library->comm_size
#define tutti_last_error library->last_error
#define main perf_unused_example_main
#include "examples/conjugate_gradient.c" /* NOLINT(bugprone-suspicious-include) */

typedef struct {
    perf_target_t world;
    strip_t strip;
    row_t *solution;
    int iterations;
} solver_t;

static tutti_status_t run_solver(const perf_call_t *call, tutti_request_t **request)
{
    solver_t *solver = call->context;

    (void)request;
    library = solver->world.library;
    memset(solver->solution, 0, (solver->strip.rows + 2) * sizeof(row_t));
    solver->iterations = solve(&solver->strip, solver->solution);
    return TUTTI_OK;
}

static void check_solution(const solver_t *solver)
{
    const strip_t whole = {.rows = SIDE};
    const strip_t own_rows = {.rows = solver->strip.rows};
    row_t *serial = new_field(&whole);
    row_t *error = solver->solution;

    solve(&whole, serial);
    add_scaled(&own_rows, error, error, -1, serial + solver->strip.first_row);
    if (!(sqrt(dot(&own_rows, error, error) / dot(&whole, serial, serial)) < TOLERANCE))
        perf_exit(PERF_EXIT_WRONG, "%s got the solution of conjugate_gradient wrong",
                  solver->world.library->name);
    free(serial);
}

void perf_time_solver(const perf_bench_t *bench)
{
    const perf_timing_t timing = {.comm = bench->comm, .seconds = bench->timing.seconds};
    perf_variant_t variants[PERF_MOST_LIBRARIES] = {0};
    solver_t solvers[PERF_MOST_LIBRARIES];
    size_t count = bench->library_count;

    for (size_t i = 0; i < count; i++) {
        library = &bench->libraries[i];
        if (library->comm_size(library->world) > SIDE)
            perf_exit(PERF_EXIT_USAGE, "conjugate_gradient takes up to %d ranks", SIDE);
        solvers[i] = (solver_t){.world = {library, library->world}};
        solvers[i].strip = strip_of(library->world, library->comm_rank(library->world));
        solvers[i].solution = new_field(&solvers[i].strip);
        variants[i].call = (perf_call_t){
            .start = run_solver, .barrier = perf_target_barrier, .context = &solvers[i]};
    }
    perf_time_in_turns(&timing, variants, count);
    for (size_t i = 0; i < count; i++) {
        check_solution(&solvers[i]);
        variants[i].seconds /= solvers[i].iterations;
        free(solvers[i].solution);
    }
    perf_print_library_times(bench, variants, 1);
}
