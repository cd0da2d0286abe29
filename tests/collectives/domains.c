/* Hosts with several sockets and caches. Two cores cannot time these, so real ranks on a synthetic
 * topology count what they move. Each rank seems to be bound to a core of its own. */
#include <sched.h>
#include <stdio.h>

#include "api/comm.h"
#include "collectives/support/link_modes.h"
#include "collectives/support/pattern.h"
#include "ucx_transport/shm/host.h"
#include "util/names.h"

typedef struct {
    int caches, cores; /* of a socket, and of a cache */
    bool dealt;        /* ranks go to the two sockets in turn */
    size_t count;
    _Atomic uint64_t crossed[2];
} machine_t;

static int own_core = -1;

// NOLINTBEGIN(bugprone-reserved-identifier)
int __real_sched_getaffinity(pid_t pid, size_t bytes, cpu_set_t *cores);
int __wrap_sched_getaffinity(pid_t pid, size_t bytes, cpu_set_t *cores);

int __wrap_sched_getaffinity(pid_t pid, size_t bytes, cpu_set_t *cores)
{
    if (own_core < 0)
        return __real_sched_getaffinity(pid, bytes, cores);
    CPU_ZERO_S(bytes, cores);
    CPU_SET_S(own_core, bytes, cores);
    return 0;
}
// NOLINTEND(bugprone-reserved-identifier)

static int core_of(const machine_t *machine, int rank)
{
    return machine->dealt ? rank % 2 * machine->caches * machine->cores + rank / 2 : rank;
}

static int socket_of(const machine_t *machine, int rank)
{
    return core_of(machine, rank) / (machine->caches * machine->cores);
}

static tutti_comm_t *join(const tutti_comm_params_t *params, const machine_t *machine)
{
    char topology[64];
    tutti_comm_t *comm;

    snprintf(topology, sizeof topology, "pack:2 numa:1 l3:%d pu:%d", machine->caches,
             machine->cores);
    setenv("HWLOC_SYNTHETIC", topology, 1);
    own_core = core_of(machine, params->rank);
    CHECK_OK(tutti_comm_create(params, &comm));
    comm->engine.spins = 0;
    CHECK(comm->engine.planner.topology.depth == 2);
    return comm;
}

static uint64_t staged(const tutti_comm_t *comm)
{
    return comm->engine.transport->channels->pool.bytes_staged;
}

static uint64_t sent_across(tutti_comm_t *comm, const machine_t *machine)
{
    uint64_t bytes = 0;

    for (int peer = 0; peer < tutti_comm_size(comm); peer++)
        if (socket_of(machine, peer) != socket_of(machine, tutti_comm_rank(comm)))
            bytes += peer_info(comm, peer).bytes_sent;
    return bytes;
}

/* A rank polls one flag for each receive of its schedule. */
static void count_flags(tutti_comm_t *comm)
{
    int size = tutti_comm_size(comm);
    int64_t sum = 1;
    int flags = 0;

    /* Unlike the fast path, the executor keeps the schedule that it ran. */
    tutti_request_t *request;
    CHECK_OK(tutti_allreduce(comm, &sum, &sum, 1, TUTTI_INT64, TUTTI_SUM, &request));
    CHECK_OK(tutti_wait(request));

    const tt_schedule_t *schedule = comm->engine.executor.schedule;
    for (int i = 0; i < schedule->action_count; i++)
        flags +=
            schedule->actions[i].kind == TT_RECV || schedule->actions[i].kind == TT_RECV_REDUCE;
    CHECK(sum == size);
    CHECK_THAT(flags <= 2 * __builtin_ctz((unsigned)size), "a small allreduce polls %d flags",
               flags);
    if (tutti_comm_rank(comm) == 0)
        printf("\n    %d ranks: %d flags, ", size, flags);
}

static void count_copies(const tutti_comm_params_t *params, void *argument)
{
    machine_t *machine = argument;
    tutti_comm_t *comm = join(params, machine);
    size_t count = machine->count;
    uint64_t vector = count * sizeof(uint32_t);
    uint32_t *words = new_pattern(count, params->rank);

    count_flags(comm);

    uint64_t before = staged(comm);
    CHECK_OK(tutti_broadcast(comm, words, words, count, TUTTI_UINT32, 3, NULL));
    CHECK(has_pattern(words, count, 3, 0));
    CHECK(params->rank != 3 || staged(comm) - before == vector);

    uint64_t across = sent_across(comm, machine);
    before = staged(comm);
    CHECK_OK(tutti_allreduce(comm, words, words, count, TUTTI_UINT32, TUTTI_MAX, NULL));
    CHECK(has_pattern(words, count, 3, 0));
    machine->crossed[socket_of(machine, params->rank)] += sent_across(comm, machine) - across;

    /* What a rank has from the other caches, it stages once more for its own. */
    double vectors = (double)(staged(comm) - before) / (double)vector;
    CHECK_THAT(vectors <= 1 + 2.0 / machine->cores, "an allreduce stages %g vectors", vectors);
    if (params->rank == 0)
        printf("%.3f vectors staged by %s ", vectors,
               algorithm_of(comm, &(case_t){TUTTI_ALLREDUCE, count, .type = TUTTI_UINT32}));
    fflush(stdout);
    free(words);
    CHECK_OK(tutti_comm_destroy(comm));
}

static void count_on(machine_t described)
{
    machine_t *machine = memcpy(shared_memory(sizeof described), &described, sizeof described);
    job_t job = {.size = 2 * described.caches * described.cores, .argument = machine};

    fflush(stdout);
    if (!run_ranks(job, count_copies))
        return;
    CU_ASSERT_EQUAL(machine->crossed[0], machine->count * sizeof(uint32_t));
    CU_ASSERT_EQUAL(machine->crossed[1], machine->count * sizeof(uint32_t));
}

static void one_vector_crosses_each_way_between_sockets(void)
{
    count_on((machine_t){.caches = 4, .cores = 4, .dealt = true, .count = TT_MIB});
}

static void the_same_on_128_ranks(void)
{
    if (!getenv("TEST_LONG")) {
        skip_test("make check-long runs it");
        return;
    }
    count_on((machine_t){.caches = 8, .cores = 8, .count = 2 * TT_MIB});
    count_on((machine_t){.caches = 8, .cores = 8, .dealt = true, .count = 2 * TT_MIB});
}

static void run_every_collective(const tutti_comm_params_t *params, void *machine)
{
    tutti_comm_t *comm = join(params, machine);
    tutti_comm_t *part;

    /* The second part has caches of one rank and of two, which make no level. */
    CHECK_OK(
        tutti_comm_split(comm, params->rank % 8 == 0 || params->rank == 1, -params->rank, &part));
    add_user_ops(comm);
    add_user_ops(part);
    for (tutti_collective_t collective = 0; collective < TT_COLLECTIVE_COUNT; collective++) {
        run_case(comm, random_case(collective, params->size, 20000, 1));
        run_case(part, random_case(collective, tutti_comm_size(part), 20000, 2));
    }
    CHECK_OK(tutti_comm_destroy(part));
    CHECK_OK(tutti_comm_destroy(comm));
}

static void every_collective_runs_on_domains(void)
{
    machine_t machine = {.caches = 2, .cores = 3, .dealt = true};

    run_ranks((job_t){.size = 12, .argument = &machine}, run_every_collective);
}

TEST_MAIN(TEST(one_vector_crosses_each_way_between_sockets), TEST(the_same_on_128_ranks),
          TEST(every_collective_runs_on_domains))
