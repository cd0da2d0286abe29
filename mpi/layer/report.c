/* What --report and --verify count, and what rank 0 prints inside MPI_Finalize. */
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>

#include "mpi/layer/layer.h"

static struct {
    _Atomic uint64_t calls[REASON_COUNT];
    _Atomic uint64_t bytes, nanoseconds;
} totals[COLLECTIVE_COUNT];

static _Atomic uint64_t verdicts[VERDICT_COUNT];

static const char *const reasons[REASON_COUNT] = {
    [LEFT_GPU] = "the program may pass GPU pointers",
    [LEFT_NO_JOB] = "Tutti did not start",
    [LEFT_INTERCOMM] = "the communicator is an intercommunicator",
    [LEFT_OTHER_WORLD] = "the communicator has ranks from outside MPI_COMM_WORLD",
    [LEFT_OPERATOR] = "the operator is not one of the standard's for a named datatype",
    [LEFT_ELEMENT_SIZE] = "an element of the reduction is empty, or has over 4096 bytes",
};

void report_call(collective_t collective, reason_t reason, size_t bytes, double seconds)
{
    totals[collective].calls[reason]++;
    totals[collective].bytes += bytes;
    totals[collective].nanoseconds += seconds > 0 ? (uint64_t)(seconds * 1e9) : 0;
}

uint64_t report_verdict(verdict_t verdict)
{
    return ++verdicts[verdict];
}

static void print_verdicts(void)
{
    uint64_t mine[VERDICT_COUNT];
    uint64_t all[VERDICT_COUNT];

    for (int i = 0; i < VERDICT_COUNT; i++)
        mine[i] = verdicts[i];
    PMPI_Reduce(mine, all, VERDICT_COUNT, MPI_UINT64_T, MPI_SUM, 0, layer.world);
    if (layer.rank != 0)
        return;
    fprintf(stderr,
            "tutti-mpi: verified %" PRIu64 " calls on all ranks: %" PRIu64
            " differ beyond rounding\n",
            all[SAME] + all[MAYBE_ROUNDING] + all[DIFFERENT], all[DIFFERENT]);
    if (all[MAYBE_ROUNDING])
        fprintf(stderr,
                "tutti-mpi: %" PRIu64 " more differ in their bits, under an operator whose "
                "rounding is not known\n",
                all[MAYBE_ROUNDING]);
}

static uint64_t calls_of(collective_t collective)
{
    uint64_t calls = 0;

    for (int reason = 0; reason < REASON_COUNT; reason++)
        calls += totals[collective].calls[reason];
    return calls;
}

static void print_calls(void)
{
    uint64_t served = 0;
    uint64_t calls = 0;

    fprintf(stderr, "tutti-mpi: %-24s %10s %10s %15s %10s\n", "on rank 0", "calls", "served",
            "bytes served", "seconds");
    for (collective_t c = 0; c < COLLECTIVE_COUNT; c++) {
        /* The program's locale must not change the decimal point. */
        uint64_t microseconds = totals[c].nanoseconds / 1000;

        if (calls_of(c))
            fprintf(stderr,
                    "tutti-mpi: %-24s %10" PRIu64 " %10" PRIu64 " %15" PRIu64 " %3" PRIu64
                    ".%06" PRIu64 "\n",
                    call_name(c), calls_of(c), (uint64_t)totals[c].calls[SERVED],
                    (uint64_t)totals[c].bytes, microseconds / 1000000, microseconds % 1000000);
        served += totals[c].calls[SERVED];
        calls += calls_of(c);
    }
    for (collective_t c = 0; c < COLLECTIVE_COUNT; c++)
        for (int reason = SERVED + 1; reason < REASON_COUNT; reason++)
            if (totals[c].calls[reason])
                fprintf(stderr, "tutti-mpi: left %" PRIu64 " of %s to MPI, because %s\n",
                        (uint64_t)totals[c].calls[reason], call_name(c), reasons[reason]);
    fprintf(stderr, "tutti-mpi: served %" PRIu64 " of %" PRIu64 " blocking collectives\n", served,
            calls);
}

void report_print(void)
{
    if (layer.options & OPTION_VERIFY)
        print_verdicts();
    if ((layer.options & OPTION_REPORT) && layer.rank == 0)
        print_calls();
}
