/* Bootstrap time and memory with many ranks. It prints the figures, and fails above the limit. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "collectives/support/gate.h"
#include "collectives/support/link_modes.h"
#include "util/names.h"

#define LIMIT_MIB 64
#define MESSAGE_BYTES (24 * TT_MIB)

typedef struct {
    gate_t gate;
    double bootstrap[CASE_MAX_RANKS];
    double created[CASE_MAX_RANKS]; /* MiB */
    double used[CASE_MAX_RANKS];
} figures_t;

/* Resident private and shared memory in MiB, each shared page divided among its users. It includes
 * UCX's, so it bounds the communicator's own from above. */
static double resident_memory(void)
{
    FILE *file = fopen("/proc/self/smaps_rollup", "r");
    char line[256];
    double kib = 0;

    CHECK(file);
    while (fgets(line, sizeof line, file))
        if (strncmp(line, "Pss_Anon:", 9) == 0 || strncmp(line, "Pss_Shmem:", 10) == 0)
            kib += strtod(strchr(line, ':') + 1, NULL);
    fclose(file);
    CHECK(kib > 0);
    return kib / 1024;
}

/* The buffers are mappings, so none of their pages stays behind in malloc's heap. */
static void run_large_and_small(tutti_comm_t *comm)
{
    for (tutti_collective_t collective = 0; collective < TT_COLLECTIVE_COUNT; collective++) {
        size_t shares = tt_collective_is_per_rank(collective) ? (size_t)tutti_comm_size(comm) : 1;
        case_t c = {.collective = collective,
                    .count = 3,
                    .type = TUTTI_INT32,
                    .in_place = ON_ALL_RANKS,
                    .memory = MEMORY_READ_ONLY};

        run_case(comm, c);
        c.count = MESSAGE_BYTES / sizeof(int32_t) / shares;
        run_case(comm, c);
    }
}

static void measure(const tutti_comm_params_t *params, void *argument)
{
    figures_t *figures = argument;
    tutti_comm_t *comm;

    gate_meet(&figures->gate, params->size);

    double before = resident_memory();
    gate_meet(&figures->gate, params->size);

    double start = tt_now();
    CHECK_OK(tutti_comm_create(params, &comm));
    figures->bootstrap[params->rank] = tt_now() - start;
    gate_meet(&figures->gate, params->size);
    figures->created[params->rank] = resident_memory() - before;
    run_large_and_small(comm);
    gate_meet(&figures->gate, params->size);
    figures->used[params->rank] = resident_memory() - before;
    gate_meet(&figures->gate, params->size);
    CHECK_OK(tutti_comm_destroy(comm));
}

static double greatest(const double *values, int count)
{
    double result = values[0];

    for (int i = 1; i < count; i++)
        result = values[i] > result ? values[i] : result;
    return result;
}

static void bootstrap_time_and_memory(void)
{
    printf(
        "\nranks  bootstrap (s)  MiB after it      MiB after all collectives (the worst rank)\n");
    for (int size = 8; size <= CASE_MAX_RANKS; size *= 4) {
        figures_t *figures = shared_memory(sizeof *figures);

        run_ranks((job_t){.size = size, .seconds = 1200, .argument = figures}, measure);
        printf("%5d  %11.2f  %17.1f  %25.1f\n", size, greatest(figures->bootstrap, size),
               greatest(figures->created, size), greatest(figures->used, size));
        CU_ASSERT(greatest(figures->used, size) < LIMIT_MIB);
    }
}

TEST_MAIN(TEST(bootstrap_time_and_memory))
