/* How buffers cross a host: staged in the sender's pool, through the kernel, or read in place. */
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

/* Returns the share of a channel's transfers that go through the kernel, at those costs. */
static double run_trials(tt_route_trial_t *trial, double kernel_cost, double staged_cost)
{
    enum { SETTLING = 1024, COUNTED = 1024 };
    int through_kernel = 0;

    for (int i = 0; i < SETTLING + COUNTED; i++) {
        tt_route_timing_t timing;
        bool kernel = tt_route_next(trial, trial->score > 0, &timing);

        if (timing)
            tt_route_judge(trial, timing, kernel, kernel ? kernel_cost : staged_cost);
        through_kernel += kernel && i >= SETTLING;
    }
    return (double)through_kernel / COUNTED;
}

static void the_route_follows_the_faster_copy(void)
{
    tt_route_trial_t trial = {0};

    CU_ASSERT(run_trials(&trial, 1, 2) > 0.99);
    CU_ASSERT(run_trials(&trial, 2, 1) < 0.01);
    CU_ASSERT(run_trials(&trial, 1, 1) < 0.01);
    CU_ASSERT(run_trials(&trial, 1, 2) > 0.99);
}

/* The first trials come within a few calls. */
static bool allgathers_use_kernel(tutti_comm_t *comm, size_t count, bool rewrites)
{
    const size_t calls = 12;
    int rank = tutti_comm_rank(comm);
    uint32_t *words = new_pattern(2 * count, 0);
    uint32_t *own = words + (size_t)rank * count;
    uint64_t before = pool_of(comm)->bytes_staged;

    for (size_t i = 0; i < calls; i++) {
        int seed = rewrites ? 2 * (int)i : 0;

        fill_pattern(words + (size_t)!rank * count, count, 99);
        fill_pattern(own, count, seed + rank);
        CHECK_OK(tutti_allgather(comm, own, words, count, TUTTI_UINT32, NULL));
        CHECK(has_pattern(words + (size_t)!rank * count, count, seed + !rank, 0));
    }
    free(words);
    return pool_of(comm)->bytes_staged - before < calls * count * sizeof *words;
}

static void gather_through_trials(tutti_comm_t *comm, void *argument)
{
    const tt_transport_t *transport = comm->engine.transport;
    bool may_try = transport->job->host->kernel_copy && !transport->facts.oversubscribed;

    (void)argument;
    CHECK(!allgathers_use_kernel(comm, 60000, true));
    CHECK(allgathers_use_kernel(comm, 30000, false) == may_try);
    /* This one has several slices. */
    CHECK(allgathers_use_kernel(comm, 400000, false) == may_try);
}

static void an_allgather_tries_both_routes_unless_its_input_is_rewritten(void)
{
    run_job((job_t){.size = 2}, gather_through_trials);
}

enum { SHARED_COUNT = 4096 };

/* Sets how far apart the two cores seem, with no trial due that could change it. */
static void pretend_distance(tutti_comm_t *comm, bool is_far)
{
    tt_shm_peer_t *shm = tt_shm_peer(comm->engine.transport->peers[!tutti_comm_rank(comm)]);

    shm->trial.fragments_sent = 1024 + 2;
    atomic_store(&shm->end.out->non_temporal, is_far);
}

static bool allreduce_stages(tutti_comm_t *comm, const uint32_t *send, uint32_t *recv)
{
    uint64_t before = pool_of(comm)->bytes_staged;
    uint32_t last = send[SHARED_COUNT - 1];

    CHECK_OK(tutti_allreduce(comm, send, recv, SHARED_COUNT, TUTTI_UINT32, TUTTI_SUM, NULL));
    CHECK(recv[SHARED_COUNT - 1] == 2 * last);
    return pool_of(comm)->bytes_staged > before;
}

static void reduce_shared_buffers(tutti_comm_t *comm, void *argument)
{
    uint32_t *send, *recv;

    (void)argument;
    CHECK_OK(tutti_alloc(SHARED_COUNT * sizeof *send, (void **)&send));
    CHECK_OK(tutti_alloc(SHARED_COUNT * sizeof *recv, (void **)&recv));
    fill_pattern(send, SHARED_COUNT, 0);
    CHECK(!allreduce_stages(comm, send, recv));
    for (int is_far = 0; is_far < 2; is_far++) {
        pretend_distance(comm, is_far);
        fill_pattern(send, SHARED_COUNT, 1 + is_far);
        CHECK(allreduce_stages(comm, send, recv) == is_far);
        CHECK(!allreduce_stages(comm, send, recv));
        CHECK(allreduce_stages(comm, recv, recv) == is_far);
    }
    CHECK_OK(tutti_free(send));
    CHECK_OK(tutti_free(recv));
}

static void far_cores_stage_a_shared_buffer_that_is_rewritten(void)
{
    run_job((job_t){.size = 2, .env = "TUTTI_ALGO=doubling"}, reduce_shared_buffers);
}

TEST_MAIN(TEST(far_cores_stage_a_shared_buffer_that_is_rewritten),
          TEST(the_route_follows_the_faster_copy),
          TEST(an_allgather_tries_both_routes_unless_its_input_is_rewritten),
          TEST(data_for_many_readers_is_staged_once),
          TEST(late_readers_do_not_hold_up_one_that_waits))
