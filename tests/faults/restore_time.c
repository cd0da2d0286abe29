/* Kills each rank in turn in the middle of allreduces, and prints how long it takes until all
 * ranks, the replacement too, have completed a collective again.
 *
 * Usage: tutti-run -n RANKS --respawn KILLS restore_time KILLS */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "faults/fixture.h"
#include "util/parse.h"

#define MOST_KILLS 1000
#define WORKING_SECONDS 0.1

typedef struct {
    double kills;
    double struck_at;
    double taken[MOST_KILLS];
} record_t;

/* A replacement's record is all zeros, so the maximum is the survivors'. */
static void note_recovery(tutti_comm_t *comm, record_t *record)
{
    CHECK_OK(tutti_allreduce(comm, record, record, sizeof *record / sizeof(double), TUTTI_FLOAT64,
                             TUTTI_MAX, NULL));

    double taken = tt_now() - record->struck_at;
    CHECK_OK(tutti_allreduce(comm, &taken, &record->taken[(int)record->kills++], 1, TUTTI_FLOAT64,
                             TUTTI_MAX, NULL));
}

static void work_until_a_kill(tutti_comm_t *comm, record_t *record)
{
    static float data[1024];
    int victim = (int)record->kills % tutti_comm_size(comm);
    tutti_status_t status;

    record->struck_at = tt_now() + WORKING_SECONDS;
    CHECK_OK(tutti_broadcast(comm, &record->struck_at, &record->struck_at, 1, TUTTI_FLOAT64, victim,
                             NULL));
    CHECK_OK(tutti_barrier(comm, NULL));
    if (tutti_comm_rank(comm) == victim)
        strike_after(record->struck_at - tt_now(), SIGKILL);
    do
        status = tutti_allreduce(comm, data, data, TT_COUNT(data), TUTTI_FLOAT32, TUTTI_SUM, NULL);
    while (status == TUTTI_OK);
    CHECK_ERROR(status, TUTTI_ERR_PEER_FAILED, "rank");
}

int main(int argc, char **argv)
{
    static record_t record;
    tutti_comm_t *comm = join(NULL);
    int kills = 0;

    CHECK(argc == 2 && tt_parse_int(argv[1], 1, MOST_KILLS, &kills));
    if (tutti_comm_is_replacement(comm))
        note_recovery(comm, &record);
    while (record.kills < kills) {
        tutti_comm_t *whole;

        work_until_a_kill(comm, &record);
        CHECK_OK(tutti_comm_restore(comm, 0, &whole));
        CHECK_OK(tutti_comm_destroy(comm));
        comm = whole;
        note_recovery(comm, &record);
    }
    sort_times(record.taken, (size_t)kills);
    if (tutti_comm_rank(comm) == 0)
        printf("%d kills among %d ranks: whole again after %.3f s in the median, %.3f s at most\n",
               kills, tutti_comm_size(comm), record.taken[kills / 2], record.taken[kills - 1]);
    CHECK_OK(tutti_comm_destroy(comm));
    return EXIT_SUCCESS;
}
