/* A small blocking call takes the fast path, and is handed to the executor in the
 * middle whenever a peer is late. */
#include <limits.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "api/comm.h"
#include "collectives/support/gate.h"
#include "collectives/support/link_modes.h"
#include "support/scarcity.h"
#include "support/usage.h"
#include "util/names.h"

#define REPEATS 8
/* Enough for the tag link to run out of credit. */
#define MANY_REPEATS 600

static void repeat(tutti_comm_t *comm, case_t c, int repeats)
{
    uint64_t rank = (uint64_t)tutti_comm_rank(comm);

    c.nonblocking = ON_NO_RANK;
    c.memory = MEMORY_ORDINARY;
    for (int i = 0; i < repeats; i++) {
        /* A new seed brings new data, but also a new permutation, which is another call. */
        c.seed += c.collective != TUTTI_PERMUTE;
        if (draw(c.seed, rank, (uint64_t)i) % 8 == 0)
            sleep_seconds(0.0005);
        run_case(comm, c);
    }
}

static void repeat_every_collective(tutti_comm_t *comm, void *unused)
{
    int size = tutti_comm_size(comm);

    (void)unused;
    for (tutti_collective_t collective = 0; collective < TT_COLLECTIVE_COUNT; collective++) {
        repeat(comm, random_case(collective, size, 32, 1), REPEATS);
        repeat(comm, random_case(collective, size, 1500, 2), REPEATS);
        repeat(comm, (case_t){.collective = collective, .count = 0}, REPEATS);
    }
}

static void with_late_ranks(void)
{
    static const link_mode_t modes[] = {MODE_MAPPED, MODE_TAG, MODE_TAG_TCP};

    for (size_t i = 0; i < TT_COUNT(modes); i++) {
        run_in_mode(modes[i], (job_t){.size = 2}, repeat_every_collective);
        run_in_mode(modes[i], (job_t){.size = 5}, repeat_every_collective);
    }
    run_in_mode(MODE_TAG, (job_t){.size = 2, .threads = true}, repeat_every_collective);
}

static void with_sends_that_do_not_end_at_once(void)
{
    run_in_mode(MODE_TAG, (job_t){.size = 2, .env = "UCX_RNDV_THRESH=0"}, repeat_every_collective);
}

static void repeat_on_hosts(tutti_comm_t *comm, void *unused)
{
    add_user_ops(comm);
    repeat_every_collective(comm, unused);
}

static void with_near_and_far_peers(void)
{
    if (can_fake_hosts())
        run_job((job_t){.size = 4, .ranks_per_host = 2}, repeat_on_hosts);
    else
        skip_test("no permission to name hosts");
}

static void repeat_often(tutti_comm_t *comm, void *unused)
{
    int rank = tutti_comm_rank(comm);
    uint64_t before = peer_info(comm, 1 - rank).bytes_sent;

    (void)unused;
    repeat(comm, (case_t){TUTTI_ALLGATHER, 100, .type = TUTTI_UINT8}, MANY_REPEATS);
    CHECK(peer_info(comm, 1 - rank).bytes_sent - before == (uint64_t)100 * MANY_REPEATS);
    repeat(comm, (case_t){TUTTI_BROADCAST, 100, .type = TUTTI_UINT8}, MANY_REPEATS);
}

static void every_byte_is_sent_once(void)
{
    run_on_every_link((job_t){.size = 2}, repeat_often);
}

/* Over TCP, rank 1 must serve the read, though it only ever takes the fast path. */
static void read_between_fast_calls(tutti_comm_t *comm, void *unused)
{
    int exposed = 7, got = 0, ended = 0;
    bool done = tutti_comm_rank(comm) != 0;
    tutti_request_t *request = NULL;
    tutti_window_t *window;

    (void)unused;
    CHECK_OK(tutti_window_create(comm, &exposed, sizeof exposed, 0, &window));
    for (int i = 0; !ended; i++) {
        if (!done && i == REPEATS)
            CHECK_OK(tutti_window_read(window, &got, 1, TUTTI_INT32, 1, 0, &request));
        if (!done && request)
            CHECK_OK(tutti_test(request, &done));
        ended = done;
        CHECK_OK(tutti_allreduce(comm, &ended, &ended, 1, TUTTI_INT32, TUTTI_MIN, NULL));
    }
    CHECK(tutti_comm_rank(comm) != 0 || got == exposed);
    CHECK_OK(tutti_window_destroy(window));
}

static void other_requests_go_on(void)
{
    run_in_mode(MODE_TAG_TCP, (job_t){.size = 2}, read_between_fast_calls);
}

/* Rank 1 comes last, so it finds rank 0's data there, and rank 0 has to be handed over. */
static void count_fast_calls(tutti_comm_t *comm, void *gate)
{
    int rank = tutti_comm_rank(comm);

    for (int i = 0; i < MANY_REPEATS / 10; i++) {
        int sum = i;

        gate_meet(gate, 2);
        sleep_seconds(rank * 0.003);
        CHECK_OK(tutti_allreduce(comm, &sum, &sum, 1, TUTTI_INT32, TUTTI_SUM, NULL));
        CHECK(sum == 2 * i);
    }
    CHECK_OK(tutti_barrier(comm, NULL));

    uint64_t fast = comm->engine.fast_calls;
    CHECK_THAT(rank ? fast > 0 : fast < MANY_REPEATS / 10 - 1, "%d calls were fast", (int)fast);
}

static void the_fast_path_runs_and_hands_over(void)
{
    job_t job = {.size = 2, .argument = shared_memory(sizeof(gate_t))};

    run_in_mode(MODE_MAPPED, job, count_fast_calls);
    run_in_mode(MODE_TAG_TCP, job, count_fast_calls);
}

/* Returns how many calls it made. */
static uint64_t call_every_kind(tutti_comm_t *const *comms, size_t most_count)
{
    static const tutti_type_t types[] = {TUTTI_INT8, TUTTI_INT32, TUTTI_FLOAT32, TUTTI_FLOAT64};
    static double send[64], recv[64];
    uint64_t calls = 0;

    for (size_t count = 1; count <= most_count; count++) {
        for (size_t t = 0; t < TT_COUNT(types); t++) {
            tutti_comm_t *comm = comms[t % 2];
            size_t counts[] = {count, count / 2};
            size_t displs[] = {0, count};
            size_t equal[] = {count, count};
            tutti_type_t type = types[t];
            int root = (int)(count + t / 2) % 2;

            for (tutti_op_t op = TUTTI_SUM; op <= TUTTI_MAX; op++, calls += 5) {
                CHECK_OK(tutti_allreduce(comm, send, recv, count, type, op, NULL));
                CHECK_OK(tutti_allreduce(comm, recv, recv, count, type, op, NULL));
                CHECK_OK(tutti_reduce(comm, send, recv, count, type, op, root, NULL));
                CHECK_OK(tutti_reduce_scatter(comm, send, recv, count, type, op, NULL));
                CHECK_OK(tutti_scan(comm, send, recv, count, type, op, NULL));
            }
            CHECK_OK(tutti_broadcast(comm, send, recv, count, type, root, NULL));
            CHECK_OK(tutti_gather(comm, send, recv, count, type, root, NULL));
            CHECK_OK(tutti_scatter(comm, send, recv, count, type, root, NULL));
            CHECK_OK(tutti_allgather(comm, send, recv, count, type, NULL));
            CHECK_OK(tutti_allgatherv(comm, send, recv, counts, displs, type, NULL));
            CHECK_OK(tutti_alltoall(comm, send, recv, count, type, NULL));
            CHECK_OK(tutti_alltoallv(comm, send, equal, displs, recv, equal, displs, type, NULL));
            CHECK_OK(tutti_barrier(comm, NULL));
            calls += 8;
        }
    }
    return calls;
}

/* From here on, a system call of this thread kills the process. It can still write and exit. */
static void forbid_system_calls(void)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_write, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };

    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                &(struct sock_fprog){TT_COUNT(filter), filter}) == 0);
}

static void *call_new_kinds(void *argument)
{
    tutti_comm_t **comms = argument;
    uint64_t before = comms[0]->engine.fast_calls + comms[1]->engine.fast_calls;

    fail_allocation(0);
    if (!IS_SANITIZED)
        forbid_system_calls();

    uint64_t calls = call_every_kind(comms, 6);
    uint64_t fast = comms[0]->engine.fast_calls + comms[1]->engine.fast_calls - before;
    CHECK(!allocation_failed());
    CHECK_THAT(fast == calls, "%d of %d calls were fast", (int)fast, (int)calls);
    if (!IS_SANITIZED)
        syscall(SYS_exit, 0);
    return NULL;
}

static void change_calls(tutti_comm_t *comm, void *gate)
{
    tutti_comm_t *comms[] = {comm, NULL};
    pthread_t thread;

    CHECK_OK(tutti_comm_dup(comm, &comms[1]));
    /* A late peer would hand a call to the executor, and the machine may be busy. */
    comms[0]->engine.spins = comms[1]->engine.spins = UINT_MAX / 16;
    call_every_kind(comms, 2);
    gate_meet(gate, 2);
    CHECK(pthread_create(&thread, NULL, call_new_kinds, comms) == 0);
    pthread_join(thread, NULL);
    gate_meet(gate, 2);
    comms[0]->engine.spins = comms[1]->engine.spins = 0;
    CHECK_OK(tutti_comm_destroy(comms[1]));
}

static void new_counts_and_types_need_no_allocation_or_system_call(void)
{
    if (IS_SANITIZED)
        skip_test("a sanitizer makes system calls of its own, so only allocations are checked");
    run_job((job_t){.size = 2, .argument = shared_memory(sizeof(gate_t))}, change_calls);
}

TEST_MAIN(TEST(new_counts_and_types_need_no_allocation_or_system_call),
          TEST(the_fast_path_runs_and_hands_over), TEST(with_late_ranks),
          TEST(with_sends_that_do_not_end_at_once), TEST(with_near_and_far_peers),
          TEST(every_byte_is_sent_once), TEST(other_requests_go_on))
