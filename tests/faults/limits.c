/* Too few descriptors, threads or memory give an error that names the limit, and never an abort. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "faults/fixture.h"

#define MOST_STEPS 200

typedef struct {
    int resource;
    const char *words;
    rlim_t step;
    rlim_t (*prepare)(void); /* gives the lowest limit to try */
    int steps;
    atomic_bool *sufficed;
} sweep_t;

static rlim_t descriptors_in_use(void)
{
    int lowest_free = dup(STDERR_FILENO);

    CHECK(lowest_free >= 0 && close(lowest_free) == 0);
    return (rlim_t)lowest_free;
}

static rlim_t bytes_in_use(void)
{
    FILE *file = fopen("/proc/self/statm", "r");
    char pages[32];

    CHECK(file && fgets(pages, sizeof pages, file) && fclose(file) == 0);
    return strtoul(pages, NULL, 10) * (rlim_t)sysconf(_SC_PAGESIZE);
}

/* Root has no limit on threads, and other users' depends on what else they run. */
static rlim_t become_an_idle_user(void)
{
    CHECK(setuid(1000000 + (uid_t)getpid()) == 0);
    return 1;
}

/* It ends with _exit, since a sanitizer's exit handlers need what the limit denies. */
static void create_under_limit(const tutti_comm_params_t *params, void *argument)
{
    const sweep_t *sweep = argument;
    rlim_t limit = sweep->prepare() + (rlim_t)sweep->steps * sweep->step;
    tutti_comm_t *comm;

    CHECK(setrlimit(sweep->resource, &(struct rlimit){limit, limit}) == 0);
    *sweep->sufficed = tutti_comm_create(params, &comm) == TUTTI_OK;
    if (*sweep->sufficed)
        CHECK_OK(tutti_barrier(comm, NULL));
    else
        check_error_has("%s", sweep->words);
    _exit(EXIT_SUCCESS);
}

static void raise_until_it_suffices(sweep_t sweep)
{
    job_t job = {.size = 1, .env = "TUTTI_LINK=tag", .argument = &sweep}; /* so that UCX starts */

    sweep.sufficed = shared_memory(sizeof *sweep.sufficed);
    while (!*sweep.sufficed && sweep.steps < MOST_STEPS && run_ranks(job, create_under_limit))
        sweep.steps++;
    CU_ASSERT(*sweep.sufficed && sweep.steps > 1);
}

static void too_few_descriptors_are_named(void)
{
    raise_until_it_suffices((sweep_t){.resource = RLIMIT_NOFILE,
                                      .words = "ulimit -n is",
                                      .step = 1,
                                      .prepare = descriptors_in_use});
}

static bool can_change_user(int index, void *unused)
{
    (void)index, (void)unused;
    return setuid(1000000 + (uid_t)getpid()) == 0;
}

static void too_few_threads_are_named(void)
{
    if (run_side_by_side(1, 1, can_change_user, NULL) != 0) {
        skip_test("no permission to become another user");
        return;
    }
    raise_until_it_suffices((sweep_t){.resource = RLIMIT_NPROC,
                                      .words = "ulimit -u is",
                                      .step = 1,
                                      .prepare = become_an_idle_user});
}

static void too_little_memory_is_named(void)
{
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    skip_test("the sanitizer itself cannot run under ulimit -v");
    return;
#endif
    raise_until_it_suffices((sweep_t){
        .resource = RLIMIT_AS, .words = "ulimit -v is", .step = TT_MIB, .prepare = bytes_in_use});
}

/* Rank 0 has no descriptor left when UCX comes to connect it. */
static void connect_without_descriptors(const tutti_comm_params_t *params, void *gate)
{
    tutti_comm_t *comm = join(params);
    int value = 0;

    gate_meet(gate, params->size);
    if (params->rank == 0) {
        CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){200, 200}) == 0);
        while (dup(STDERR_FILENO) >= 0)
            continue;
        CHECK(tutti_send(comm, &value, 1, TUTTI_INT32, 1, 0, NULL) != TUTTI_OK ||
              tutti_recv(comm, &value, 1, TUTTI_INT32, 1, 0, NULL) != TUTTI_OK);
        check_error_has("ulimit -n is 200");
    }
    gate_meet(gate, params->size);
    _exit(EXIT_SUCCESS);
}

static void a_link_without_a_descriptor_names_the_limit(void)
{
    run_ranks((job_t){.size = 2, .env = OVER_TCP, .argument = shared_memory(sizeof(gate_t))},
              connect_without_descriptors);
}

TEST_MAIN(TEST(a_link_without_a_descriptor_names_the_limit), TEST(too_few_descriptors_are_named),
          TEST(too_few_threads_are_named), TEST(too_little_memory_is_named))
