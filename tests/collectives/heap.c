/* tutti_alloc. */
#include <dirent.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collectives/support/link_modes.h"
#include "collectives/support/pattern.h"
#include "support/usage.h"

static uint32_t *allocate_pattern(size_t count, int name)
{
    void *memory;

    CHECK_OK(tutti_alloc(count * sizeof(uint32_t), &memory));
    CHECK((uintptr_t)memory % 64 == 0 && tutti_alloc_size(memory) >= count * sizeof(uint32_t));
    fill_pattern(memory, count, name);
    return memory;
}

/* For what needs no communicator, but a process of its own. */
static void run_alone(void (*body)(const tutti_comm_params_t *params, void *argument))
{
    run_ranks((job_t){.size = 1}, body);
}

enum { THREADS = 3, SLOTS = 64 };
static uint32_t *_Atomic slots[SLOTS];

/* A block says how long it is. Whichever thread finds it checks it and frees it. */
static void replace_slot(size_t slot, uint32_t *block)
{
    block = atomic_exchange(&slots[slot], block);
    CHECK(!block || has_pattern(block + 1, block[0] - 1, (int)block[0], 1));
    CHECK_OK(tutti_free(block));
}

static void *churn(void *seed)
{
    for (uint64_t i = 0; i < 1500; i++) {
        uint64_t random = draw((uintptr_t)seed, i, 0);
        uint32_t count = 1 + (uint32_t)(random >> 32) % (1U << random % 19);
        uint32_t *block = allocate_pattern(count, (int)count);

        block[0] = count;
        replace_slot((random >> 16) % SLOTS, block);
    }
    return NULL;
}

static void churn_in_threads(const tutti_comm_params_t *params, void *argument)
{
    long before = process_status("RssShmem");
    pthread_t threads[THREADS];

    (void)params, (void)argument;
    for (uintptr_t i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, churn, (void *)i) == 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    /* What the threads kept has gone with them, so at most the blocks in the slots are left. */
    CHECK(process_status("RssShmem") - before < 20L * 1024);
    for (size_t slot = 0; slot < SLOTS; slot++)
        replace_slot(slot, NULL);
}

static void threads_free_each_others_blocks(void)
{
    run_alone(churn_in_threads);
}

static void fill_and_free(const tutti_comm_params_t *params, void *argument)
{
    enum { MIB = 160, KEPT_MIB = 64 };
    long before = process_status("RssShmem");
    void *blocks[MIB];

    (void)params, (void)argument;
    for (size_t count = 1; count <= MIB; count *= MIB) {
        for (size_t i = 0; i < count; i++) {
            CHECK_OK(tutti_alloc(MIB / count * TT_MIB, &blocks[i]));
            for (size_t at = 0; at < MIB / count * TT_MIB; at += 4096)
                ((char *)blocks[i])[at] = 1;
        }
        CHECK(process_status("RssShmem") - before > (MIB - 2) * 1024L);
        for (size_t i = 0; i < count; i++)
            CHECK_OK(tutti_free(blocks[i]));
        CHECK(process_status("RssShmem") - before < (count > 1 ? KEPT_MIB + 2 : 2) * 1024L);
    }
}

static void freed_pages_return_to_the_system(void)
{
    run_alone(fill_and_free);
}

static void misuse(const tutti_comm_params_t *params, void *argument)
{
    void *foreign = malloc(TT_MIB);
    void *memory;

    (void)params, (void)argument;
    REFUSED(tutti_alloc(8, NULL), "NULL");
    CHECK_ERROR(tutti_alloc(SIZE_MAX, &memory), TUTTI_ERR_NO_MEMORY, "more memory than the host");
    CHECK_ERROR(tutti_alloc((size_t)1 << 45, &memory), TUTTI_ERR_NO_MEMORY, "than the host");
    CHECK(!memory && !tutti_alloc_size(NULL));
    CHECK_OK(tutti_free(NULL));
    REFUSED(tutti_free(foreign), "not from tutti_alloc");
    REFUSED(tutti_free(&memory), "not from tutti_alloc");
    REFUSED(tutti_free((void *)UINTPTR_MAX), "not from tutti_alloc");
    for (size_t bytes = 0; bytes < 200 * TT_MIB; bytes = 100 * bytes + 100) {
        CHECK_OK(tutti_alloc(bytes, &memory));
        REFUSED(tutti_free((char *)memory + 8), "not from tutti_alloc");
        REFUSED(tutti_free((char *)memory + tutti_alloc_size(memory)), "not from tutti_alloc");
        REFUSED(tutti_free((char *)memory - 64), "not from tutti_alloc");
        CHECK_OK(tutti_free(memory));
        REFUSED(tutti_free(memory), "freed already");
    }
    free(foreign);
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){TT_MIB, RLIM_INFINITY}) == 0);
    CHECK_ERROR(tutti_alloc(100 * TT_MIB, &memory), TUTTI_ERR_NO_MEMORY, "ulimit -v");
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY}) == 0);
}

static void misuse_is_refused(void)
{
    run_alone(misuse);
}

static void fork_generations(int generations, uint32_t *large, uint32_t *small)
{
    const size_t count = 300000;
    int status;

    fill_pattern(large, count, generations);
    fill_pattern(small, 10, generations);
    if (generations == 0)
        return;

    uint32_t *own = allocate_pattern(count, -generations);
    pid_t child = fork();
    if (child == 0) {
        sleep_seconds(0.02); /* while the parent writes */
        CHECK(has_pattern(large, count, generations, 0) && has_pattern(small, 10, generations, 0));
        CHECK(has_pattern(own, count, -generations, 0));
        CHECK_OK(tutti_free(own));
        fork_generations(generations - 1, large, small);
        _exit(0);
    }
    fill_pattern(large, count, 77);
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    CHECK(has_pattern(large, count, 77, 0) && has_pattern(small, 10, generations, 0));
    CHECK(has_pattern(own, count, -generations, 0));
}

static void fork_twice(const tutti_comm_params_t *params, void *argument)
{
    (void)params, (void)argument;
    CHECK_OK(tutti_free(allocate_pattern(300000, 0)));
    fork_generations(2, allocate_pattern(400000, 0), allocate_pattern(10, 0));
}

static void a_forked_child_has_its_own_copy(void)
{
    run_alone(fork_twice);
}

static int heaps_held(void)
{
    DIR *directory = opendir("/proc/self/fd");
    int count = 0;

    CHECK(directory);
    for (const struct dirent *entry; (entry = readdir(directory));) {
        char target[64] = "";

        if (readlinkat(dirfd(directory), entry->d_name, target, sizeof target - 1) > 0)
            count += strstr(target, "memfd:tutti_alloc") != NULL;
    }
    closedir(directory);
    return count;
}

/* Rank 0 is read by way of a message, and rank 1 by way of a collective. Nobody reads rank 2. */
static void read_in_place(tutti_comm_t *comm, void *argument)
{
    const size_t count = 100000;
    int rank = tutti_comm_rank(comm);
    uint32_t *words = allocate_pattern(count, rank);

    (void)argument;
    CHECK(heaps_held() == 1);
    if (rank == 0)
        CHECK_OK(tutti_send(comm, words, count, TUTTI_UINT32, 1, 0, NULL));
    if (rank == 1)
        CHECK_OK(tutti_recv(comm, words, count, TUTTI_UINT32, 0, 0, NULL));
    CHECK_OK(tutti_broadcast(comm, words, words, count, TUTTI_UINT32, 1, NULL));
    CHECK(has_pattern(words, count, 0, 0));
    CHECK_THAT(heaps_held() == 2, "rank %d holds %d heaps", rank, heaps_held());
    CHECK_OK(tutti_free(words));
}

static void only_its_readers_hold_a_heap(void)
{
    run_job((job_t){.size = 3, .env = "TUTTI_ALGO=broadcast=direct"}, read_in_place);
}

static void read_without_descriptors(tutti_comm_t *comm, void *argument)
{
    const size_t count = 100000;
    int rank = tutti_comm_rank(comm);
    uint32_t *words = allocate_pattern(2 * count, rank);
    int fillers[128];
    size_t filled = 0;

    (void)argument;
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){TT_COUNT(fillers), TT_COUNT(fillers)}) == 0);
    CHECK_OK(tutti_barrier(comm, NULL));
    while (filled < TT_COUNT(fillers) && (fillers[filled] = dup(STDERR_FILENO)) >= 0)
        filled++;
    CHECK_OK(tutti_broadcast(comm, words, words, count, TUTTI_UINT32, 0, NULL));
    while (filled > 0)
        close(fillers[--filled]);
    CHECK_OK(rank ? tutti_recv(comm, words + count, count, TUTTI_UINT32, 0, 0, NULL)
                  : tutti_send(comm, words + count, count, TUTTI_UINT32, 1, 0, NULL));
    CHECK(has_pattern(words, 2 * count, 0, 0));
    CHECK_OK(tutti_free(words));
}

static void a_reader_without_a_descriptor_gets_copies(void)
{
    run_job((job_t){.size = 2}, read_without_descriptors);
}

static void go_round_a_small_file(const tutti_comm_params_t *params, void *argument)
{
    const size_t limit = 400 * TT_MIB;
    void *memory;

    (void)params, (void)argument;
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){limit, limit}) == 0);

    uint32_t *kept = allocate_pattern(1000, 1);
    for (int round = 0; round < 20; round++) {
        CHECK_OK(tutti_alloc(100 * TT_MIB, &memory));
        CHECK_OK(tutti_free(memory));
    }
    CHECK(has_pattern(kept, 1000, 1, 0));
    CHECK_ERROR(tutti_alloc(limit, &memory), TUTTI_ERR_NO_MEMORY, "ulimit -f");
}

static void places_are_reused_under_a_file_size_limit(void)
{
    run_alone(go_round_a_small_file);
}

/* The large blocks are unmapped as they are freed, so their addresses come back with other pages.
 */
static void free_and_reuse(tutti_comm_t *comm, void *argument)
{
    const size_t count = 30000;
    int rank = tutti_comm_rank(comm);
    tutti_comm_t *copy;

    (void)argument;
    CHECK_OK(tutti_comm_dup(comm, &copy));
    for (int round = 0; round < 40; round++) {
        void *memory;

        CHECK_OK(tutti_alloc(round % 4 ? (size_t)(70 + round % 4 * 20) * TT_MIB : TT_MIB, &memory));

        uint32_t *words = memory;
        uint32_t *own = words + (size_t)rank * count;
        fill_pattern(own, count, 10 * round + rank);
        CHECK_OK(tutti_allgather(round % 3 ? comm : copy, own, words, count, TUTTI_UINT32, NULL));
        CHECK(has_pattern(words + (size_t)!rank * count, count, 10 * round + !rank, 0));
        CHECK_OK(tutti_free(memory));
    }
    CHECK_OK(tutti_comm_destroy(copy));
}

static void a_reused_address_shows_its_new_data(void)
{
    run_on_every_link((job_t){.size = 2}, free_and_reuse);
    run_job((job_t){.size = 2, .threads = true}, free_and_reuse);
}

TEST_MAIN(TEST(threads_free_each_others_blocks), TEST(freed_pages_return_to_the_system),
          TEST(misuse_is_refused), TEST(a_forked_child_has_its_own_copy),
          TEST(a_reader_without_a_descriptor_gets_copies),
          TEST(places_are_reused_under_a_file_size_limit), TEST(only_its_readers_hold_a_heap),
          TEST(a_reused_address_shows_its_new_data))
