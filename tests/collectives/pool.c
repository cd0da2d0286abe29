/* The pool in which a rank stages data for its host. */
#include "api/comm.h"
#include "collectives/support/gate.h"
#include "collectives/support/link_modes.h"
#include "collectives/support/pattern.h"
#include "ucx_transport/shm/host.h"

static const tt_pool_t *pool_of(const tutti_comm_t *comm)
{
    return &comm->engine.transport->channels->pool;
}

/* One reader is late each time, so the others get ahead of it. */
static void spread(tutti_comm_t *comm, void *argument)
{
    const size_t count = 256 * TT_KIB;
    int rank = tutti_comm_rank(comm);
    int size = tutti_comm_size(comm);
    uint32_t *words = new_pattern(count * (size_t)size, rank);

    (void)argument;
    for (int root = 0; root < 3; root++) {
        uint64_t before = pool_of(comm)->bytes_staged;

        fill_pattern(words, count, rank);
        sleep_seconds(rank == root + 1 ? 0.01 : 0);
        CHECK_OK(tutti_broadcast(comm, words, words, count, TUTTI_UINT32, root, NULL));
        CHECK(has_pattern(words, count, root, 0));
        CHECK(pool_of(comm)->bytes_staged - before == (rank == root ? count * sizeof *words : 0));
    }

    uint64_t before = pool_of(comm)->bytes_staged;
    fill_pattern(words + (size_t)rank * count, count, rank);
    CHECK_OK(tutti_allgather(comm, words + (size_t)rank * count, words, count, TUTTI_UINT32, NULL));
    CHECK(pool_of(comm)->bytes_staged - before == count * sizeof *words);
    for (int r = 0; r < size; r++)
        CHECK(has_pattern(words + (size_t)r * count, count, r, 0));
    free(words);
}

static void data_for_many_readers_is_staged_once(void)
{
    run_job((job_t){.size = 6, .env = "TUTTI_ALGO=direct TUTTI_COPY=staged"}, spread);
}

enum { CROWD = 20 };

/* All but the last rank come only once that one has its data, and theirs would fill the pool. */
static void scatter_to_late_readers(tutti_comm_t *comm, void *gate)
{
    const size_t count = 256 * TT_KIB;
    int rank = tutti_comm_rank(comm);
    uint32_t *all = new_pattern(rank == 0 ? CROWD * count : 0, 0);
    uint32_t *own = new_pattern(count, 1);
    size_t counts[CROWD], displs[CROWD];

    for (size_t r = 0; r < CROWD; r++) {
        counts[r] = count;
        displs[r] = r * count;
    }
    if (rank > 0 && rank < CROWD - 1)
        gate_meet(gate, CROWD - 1);
    CHECK_OK(tutti_scatterv(comm, all, counts, displs, own, count, TUTTI_UINT32, 0, NULL));
    if (rank == CROWD - 1)
        gate_meet(gate, CROWD - 1);
    CHECK(has_pattern(own, count, 0, (size_t)rank * count));
    CHECK(rank > 0 || pool_of(comm)->slots_touched == TT_POOL_SLOTS);
    free(all);
    free(own);
}

static void late_readers_do_not_hold_up_one_that_waits(void)
{
    run_job((job_t){.size = CROWD,
                    .env = "TUTTI_COPY=staged",
                    .argument = shared_memory(sizeof(gate_t))},
            scatter_to_late_readers);
}

TEST_MAIN(TEST(data_for_many_readers_is_staged_once),
          TEST(late_readers_do_not_hold_up_one_that_waits))
