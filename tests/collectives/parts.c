/* Communicators that share a job: what they share, what they keep apart, and what they cost. */
#include <pthread.h>
#include <stdio.h>
#include <sys/resource.h>

#include "collectives/support/link_modes.h"
#include "collectives/support/pattern.h"
#include "support/usage.h"

#define THREADS 3

static void check_members(tutti_comm_t *part, int own, const int *expected, int size)
{
    int members[8];

    CHECK(tutti_comm_size(part) == size && expected[tutti_comm_rank(part)] == own);
    CHECK_OK(tutti_allgather(part, &own, members, 1, TUTTI_INT32, NULL));
    CHECK(memcmp(members, expected, (size_t)size * sizeof *members) == 0);
}

/* Rank 2 calls nothing. Rank 0 is in both subsets, and makes each list twice. */
static void make_subsets(tutti_comm_t *comm, void *unused)
{
    static const int lists[2][2] = {{3, 0}, {0, 1}};
    int rank = tutti_comm_rank(comm);
    tutti_comm_t *parts[4] = {NULL};

    (void)unused;
    for (int i = 0; i < 4; i++)
        if (lists[i % 2][0] == rank || lists[i % 2][1] == rank)
            CHECK_OK(tutti_comm_subset(comm, lists[i % 2], 2, &parts[i]));
    for (int i = 3; i >= 0; i--) {
        if (parts[i])
            check_members(parts[i], rank, lists[i % 2], 2);
        CHECK_OK(tutti_comm_destroy(parts[i]));
    }
    REFUSED(tutti_comm_subset(comm, (int[]){rank, rank}, 2, parts), "listed twice");
    REFUSED(tutti_comm_subset(comm, (int[]){(rank + 1) % 4}, 1, parts), "is not listed");
    REFUSED(tutti_comm_subset(comm, (int[]){rank, 4}, 2, parts), "allowed: 0 to 3");
    REFUSED(tutti_comm_subset(comm, &rank, 0, parts), "allowed: 1 to 4");
    CHECK(tutti_comm_generation(comm) == 0);
    CHECK_OK(tutti_barrier(comm, NULL));
}

static void a_subset_needs_only_its_ranks(void)
{
    run_on_every_link((job_t){.size = 4}, make_subsets);
}

/* The two ranks use the communicators in opposite orders. */
static void cross_over(tutti_comm_t *comm, void *unused)
{
    int rank = tutti_comm_rank(comm);
    tutti_comm_t *comms[2] = {comm};
    tutti_request_t *requests[6];
    int sums[2], sent[2], got[2];

    (void)unused;
    CHECK_OK(tutti_comm_dup(comm, &comms[1]));
    for (int i = 0; i < 2; i++) {
        int which = i ^ rank;

        sums[which] = sent[which] = 10 + which;
        CHECK_OK(tutti_allreduce(comms[which], &sums[which], &sums[which], 1, TUTTI_INT32,
                                 TUTTI_SUM, &requests[i]));
        CHECK_OK(
            tutti_send(comms[which], &sent[which], 1, TUTTI_INT32, 1 - rank, 0, &requests[2 + i]));
        CHECK_OK(
            tutti_recv(comms[which], &got[which], 1, TUTTI_INT32, 1 - rank, 0, &requests[4 + i]));
    }
    CHECK_OK(tutti_wait_all(requests, TT_COUNT(requests)));
    CHECK(sums[0] == 20 && sums[1] == 22 && got[0] == 10 && got[1] == 11);
    CHECK_OK(tutti_comm_destroy(comms[1]));
}

static void a_copy_has_calls_and_tags_of_its_own(void)
{
    run_on_every_link((job_t){.size = 2}, cross_over);
}

static void outlive(const tutti_comm_params_t *params, void *unused)
{
    tutti_comm_t *comm, *part, *copy;

    (void)unused;
    CHECK_OK(tutti_comm_create(params, &comm));
    CHECK_OK(tutti_comm_split(comm, params->rank ? 0 : TUTTI_NO_COLOR, -params->rank, &part));
    CHECK_OK(tutti_comm_destroy(comm));
    if (!part)
        return;
    sleep_seconds(0.1); /* rank 0's process ends */
    CHECK_OK(tutti_comm_dup(part, &copy));
    CHECK_OK(tutti_comm_destroy(part));
    check_members(copy, params->rank, (int[]){3, 2, 1}, 3);
    add_user_ops(copy);
    run_random_cases(copy, 1, 100 * TT_KIB, 1);
    CHECK_OK(tutti_comm_destroy(copy));
}

static void a_part_outlives_its_parent_and_the_other_processes(void)
{
    for (link_mode_t mode = 0; mode < MODE_COUNT; mode++)
        run_ranks((job_t){.size = 4, .env = mode_env(mode)}, outlive);
}

static void *work_on_a_copy(void *copy)
{
    tutti_comm_t *part;

    CHECK_OK(tutti_comm_split(copy, 0, -tutti_comm_rank(copy), &part));
    run_random_cases(copy, 1, 40 * TT_KIB, 2);
    run_case(part, (case_t){TUTTI_ALLREDUCE, 100000, .type = TUTTI_INT32});
    CHECK_OK(tutti_comm_destroy(copy));
    CHECK_OK(tutti_comm_destroy(part));
    return NULL;
}

static void work_in_threads(tutti_comm_t *comm, void *unused)
{
    pthread_t threads[THREADS];

    (void)unused;
    for (int i = 0; i < THREADS; i++) {
        tutti_comm_t *copy;

        CHECK_OK(tutti_comm_dup(comm, &copy));
        CHECK(pthread_create(&threads[i], NULL, work_on_a_copy, copy) == 0);
    }
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
}

static void threads_use_different_communicators_at_once(void)
{
    run_on_every_link((job_t){.size = 2}, work_in_threads);
}

/* A window gives a peer's address only if this process has mapped that memory. */
static void use_the_parents_memory(tutti_comm_t *comm, void *unused)
{
    enum { COUNT = 100000 };
    int rank = tutti_comm_rank(comm);
    tutti_window_t *window;
    tutti_comm_t *part;
    void *memory, *theirs;

    (void)unused;
    CHECK_OK(tutti_mem_alloc(comm, COUNT * sizeof(uint32_t), &memory));
    fill_pattern(memory, COUNT, rank);
    CHECK_OK(tutti_comm_split(comm, rank % 2, 0, &part));
    CHECK_OK(tutti_window_create(part, memory, COUNT * sizeof(uint32_t), 0, &window));
    CHECK_OK(tutti_window_query(window, 1 - rank / 2, &(size_t){0}, &theirs));
    CHECK(theirs && has_pattern(theirs, COUNT, rank ^ 2, 0));
    CHECK_OK(tutti_window_destroy(window));
    CHECK_OK(tutti_broadcast(part, memory, memory, COUNT, TUTTI_UINT32, 1, NULL));
    CHECK(has_pattern(memory, COUNT, rank | 2, 0));
    CHECK_OK(tutti_comm_destroy(part));
    CHECK_OK(tutti_mem_free(comm, memory));
}

static void allocated_memory_serves_every_communicator(void)
{
    run_in_mode(MODE_STAGED, (job_t){.size = 4}, use_the_parents_memory);
}

static void use_twice(tutti_comm_t *comm)
{
    tutti_request_t *request;
    int sum = 1;

    CHECK_OK(tutti_allreduce(comm, &sum, &sum, 1, TUTTI_INT32, TUTTI_SUM, NULL));
    CHECK_OK(tutti_allreduce(comm, &sum, &sum, 1, TUTTI_INT32, TUTTI_SUM, &request));
    CHECK_OK(tutti_wait(request));
    CHECK(sum == tutti_comm_size(comm) * tutti_comm_size(comm));
}

static void keep_many(tutti_comm_t *comm, void *argument)
{
    static tutti_comm_t *parts[1000];
    int count = *(int *)argument;

    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){1024, 1024}) == 0);
    run_case(comm, (case_t){TUTTI_ALLTOALL, 1, .type = TUTTI_INT32});
    use_twice(comm);

    long threads = process_status("Threads");
    long resident = process_status("VmRSS");
    for (int i = 0; i < count; i++) {
        CHECK_OK(tutti_comm_split(comm, i % 2 ? 0 : tutti_comm_rank(comm) % 2, 0, &parts[i]));
        use_twice(parts[i]);
    }

    long each = (process_status("VmRSS") - resident) / count;
    CHECK(process_status("Threads") == threads);
    CHECK_THAT(IS_SANITIZED || each <= 256, "a part takes %ld KiB", each);
    if (tutti_comm_rank(comm) == 0)
        fprintf(stderr, "%d parts take %ld KiB each; ", count, each);
    for (int i = 0; i < count; i++)
        CHECK_OK(tutti_comm_destroy(parts[i]));
}

static void parts_cost_no_thread_and_little_memory(void)
{
    say_if_memory_is_unchecked();
    run_in_mode(MODE_MAPPED, (job_t){.size = 4, .argument = &(int){1000}}, keep_many);
    run_in_mode(MODE_TAG_TCP, (job_t){.size = 4, .argument = &(int){200}}, keep_many);
}

TEST_MAIN(TEST(a_subset_needs_only_its_ranks), TEST(a_copy_has_calls_and_tags_of_its_own),
          TEST(a_part_outlives_its_parent_and_the_other_processes),
          TEST(threads_use_different_communicators_at_once),
          TEST(allocated_memory_serves_every_communicator),
          TEST(parts_cost_no_thread_and_little_memory))
