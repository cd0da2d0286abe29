/* Nothing leaks, and each allocation of the data path may fail. The linker modes them through this
 * file. With --long, the runs are as long as docs/faults.md says. */
#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "faults/fixture.h"

static int cycles = 12;
static int calls = 2000;

/* Only the caller's thread counts, which keeps a trial's place the same from run to run. */
static _Thread_local int allocations_left = -1; /* until one fails; never, if negative */

static bool must_fail(void)
{
    if (allocations_left < 0 || allocations_left-- != 0)
        return false;
    errno = ENOMEM;
    return true;
}

static atomic_size_t mapped_bytes; /* ever */

static size_t count_mapping(size_t bytes)
{
    mapped_bytes += bytes;
    return bytes;
}

// NOLINTBEGIN(bugprone-reserved-identifier)
#define WRAP(name, failure, parameters, arguments)                                                 \
    void *__real_##name parameters;                                                                \
    void *__wrap_##name parameters;                                                                \
    void *__wrap_##name parameters                                                                 \
    {                                                                                              \
        return must_fail() ? (failure) : __real_##name arguments;                                  \
    }

WRAP(malloc, NULL, (size_t bytes), (bytes))
WRAP(calloc, NULL, (size_t count, size_t bytes), (count, bytes))
WRAP(realloc, NULL, (void *memory, size_t bytes), (memory, bytes))
WRAP(aligned_alloc, NULL, (size_t alignment, size_t bytes), (alignment, bytes))
WRAP(mmap, MAP_FAILED, (void *at, size_t bytes, int protection, int flags, int fd, off_t offset),
     (at, count_mapping(bytes), protection, flags, fd, offset))
// NOLINTEND(bugprone-reserved-identifier)

#define ELEMENTS 20000

/* Uses every kind of request once. The ranks are 0 and 1. */
static tutti_status_t use(tutti_comm_t *comm, size_t count)
{
    static int32_t sums[ELEMENTS];
    static int32_t received[ELEMENTS];
    int peer = 1 - tutti_comm_rank(comm);
    tutti_message_t messages[] = {{sizeof *messages, true, sums, count, TUTTI_INT32, peer, 0},
                                  {sizeof *messages, false, received, count, TUTTI_INT32, peer, 0}};
    tutti_request_t *request;

    sums[count - 1] = 1;
    TT_TRY(tutti_allreduce(comm, sums, sums, count, TUTTI_INT32, TUTTI_SUM, NULL));
    TT_TRY(tutti_allreduce(comm, sums, sums, count, TUTTI_INT32, TUTTI_SUM, &request));
    TT_TRY(tutti_wait(request));
    TT_TRY(tutti_batch(comm, messages, TT_COUNT(messages), NULL));
    TT_TRY(tutti_barrier(comm, NULL));
    CHECK(received[count - 1] == 4);
    return TUTTI_OK;
}

static tutti_status_t use_a_window(tutti_comm_t *comm)
{
    int peer = 1 - tutti_comm_rank(comm);
    tutti_window_t *window;
    void *memory;

    TT_TRY(tutti_mem_alloc(comm, sizeof peer, &memory));
    TT_TRY(tutti_window_create(comm, memory, sizeof peer, 1, &window));
    TT_TRY(tutti_window_write(window, &peer, 1, TUTTI_INT32, peer, 0, NULL));
    TT_TRY(tutti_window_notify(window, peer, 0, NULL));
    TT_TRY(tutti_window_wait(window, 0, 0, NULL));
    CHECK(*(int *)memory == tutti_comm_rank(comm));
    TT_TRY(tutti_window_destroy(window));
    return tutti_mem_free(comm, memory);
}

typedef struct {
    long descriptors, threads, mappings, heap_bytes;
} usage_t;

static long count_entries(const char *path)
{
    DIR *directory = opendir(path);
    long count = 0;

    CHECK(directory);
    while (readdir(directory))
        count++;
    closedir(directory);
    return count;
}

/* The C library keeps up to 7 freed blocks of each small size for this thread, and counts them as
 * in use. They would gather over thousands of cycles, and look like a leak. */
static void fill_thread_cache(void)
{
    for (size_t bytes = 8; bytes <= 2 * TT_KIB; bytes += 16) {
        void *volatile blocks[8];

        for (size_t i = 0; i < TT_COUNT(blocks); i++)
            blocks[i] = malloc(bytes);
        for (size_t i = 0; i < TT_COUNT(blocks); i++)
            free(blocks[i]);
    }
}

static usage_t usage(void)
{
    fill_thread_cache();

    struct mallinfo2 heap = mallinfo2();

    return (usage_t){count_entries("/proc/self/fd"), count_entries("/proc/self/task"),
                     count_lines("/proc/self/maps", ""), (long)(heap.uordblks + heap.hblkhd)};
}

/* AddressSanitizer maps more and more to keep freed memory in quarantine, and finds leaks itself.
 */
#ifdef __SANITIZE_ADDRESS__
#define COUNTS_MAPPINGS false
#else
#define COUNTS_MAPPINGS true
#endif

/* A thread stays listed for a moment after it is joined. The C library keeps some threads' stacks
 * and heaps for reuse. */
static void check_flat(usage_t before, long heap_margin)
{
    usage_t after = usage();

    for (int tries = 0; after.threads > before.threads && tries < 500; tries++, after = usage())
        sleep_seconds(0.01);
    CHECK_THAT(after.descriptors <= before.descriptors && after.threads <= before.threads &&
                   (!COUNTS_MAPPINGS || after.mappings <= before.mappings + 8) &&
                   after.heap_bytes <= before.heap_bytes + heap_margin,
               "%+ld descriptors, %+ld threads, %+ld mappings, %+ld bytes",
               after.descriptors - before.descriptors, after.threads - before.threads,
               after.mappings - before.mappings, after.heap_bytes - before.heap_bytes);
}

static void cycle(const tutti_comm_params_t *params, fixture_t *fixture)
{
    usage_t before = {0};

    (void)fixture;
    for (int i = -3; i < cycles; i++) {
        if (i == 0)
            before = usage();
        tutti_comm_t *comm = join(params);
        CHECK_OK(use(comm, ELEMENTS));
        CHECK_OK(use_a_window(comm));
        CHECK_OK(tutti_comm_destroy(comm));
    }
    check_flat(before, 32 * TT_KIB);
}

static void repeat(const tutti_comm_params_t *params, fixture_t *fixture)
{
    tutti_comm_t *comm = join(params);
    size_t counts = 64;

    for (size_t count = 1; count <= counts; count++)
        CHECK_OK(use(comm, count));
    gate_meet(&fixture->gate, params->size);
    usage_t before = usage();
    for (int i = 0; i < calls / 4; i++)
        CHECK_OK(use(comm, 1 + (size_t)i % counts));
    check_flat(before, 512 * TT_KIB);
    gate_meet(&fixture->gate, params->size);
    CHECK_OK(tutti_comm_destroy(comm));
}

static const link_mode_t modes[] = {MODE_MAPPED, MODE_READ, MODE_TAG_TCP};

static bool play_pair(int index, void *part)
{
    return run_faulty_job(modes[index], (job_t){.size = 2, .seconds = 100 + cycles},
                          *(faulty_body_t *)part);
}

static void creating_and_destroying_leaves_nothing(void)
{
    CU_ASSERT_EQUAL(run_side_by_side(TT_COUNT(modes), 3, play_pair, &(faulty_body_t){cycle}), 0);
}

static void restore_again_and_again(const tutti_comm_params_t *params, fixture_t *fixture)
{
    tutti_comm_t *comm = join(params);
    usage_t before = {0};

    (void)fixture;
    for (int i = -3; i < cycles; i++) {
        tutti_comm_t *whole;

        if (i == 0)
            before = usage();
        CHECK_OK(tutti_comm_restore(comm, 0, &whole));
        CHECK_OK(tutti_comm_destroy(comm));
        comm = whole;
    }
    check_flat(before, 32 * TT_KIB);
    CHECK_OK(tutti_comm_destroy(comm));
}

static void restoring_leaves_nothing(void)
{
    play_pair(0, &(faulty_body_t){restore_again_and_again});
}

static void calls_leave_nothing(void)
{
    CU_ASSERT_EQUAL(run_side_by_side(TT_COUNT(modes), 3, play_pair, &(faulty_body_t){repeat}), 0);
}

static void read_many_at_once(const tutti_comm_params_t *params, fixture_t *fixture)
{
    static int32_t exposed[1] = {1};
    tutti_request_t *requests[300];
    int32_t sums[TT_COUNT(requests)] = {0};
    tutti_comm_t *comm = join(params);
    tutti_window_t *window;

    (void)fixture;
    CHECK_OK(tutti_window_create(comm, exposed, sizeof exposed, 0, &window));
    size_t before = mapped_bytes;
    for (size_t i = 0; i < TT_COUNT(requests); i++)
        CHECK_OK(tutti_window_read_reduce(window, &sums[i], 1, TUTTI_INT32, TUTTI_SUM,
                                          1 - params->rank, 0, &requests[i]));
    CHECK(mapped_bytes - before <= 10 * TT_MIB);
    for (size_t i = 0; i < TT_COUNT(requests); i++) {
        CHECK_OK(tutti_wait(requests[i]));
        CHECK(sums[i] == 1);
    }
    CHECK_OK(tutti_window_destroy(window));
    CHECK_OK(tutti_comm_destroy(comm));
}

static void reads_in_flight_share_the_slots(void)
{
    run_faulty_job(MODE_TAG_TCP, (job_t){.size = 2}, read_many_at_once);
}

static void repeat_without_memory(const tutti_comm_params_t *params, fixture_t *fixture)
{
    tutti_comm_t *comm = join(params);
    int all[2];

    (void)fixture;
    for (int i = 0; i < 100; i++) {
        allocations_left = i < 10 ? -1 : 0;
        CHECK_OK(tutti_allgather(comm, &i, all, 1, TUTTI_INT32, NULL));
        CHECK(all[0] == i && all[1] == i);
    }
    CHECK(allocations_left == 0);
    allocations_left = -1;
    CHECK_OK(tutti_comm_destroy(comm));
}

static void a_repeated_call_allocates_nothing(void)
{
    run_faulty_job(MODE_TAG, (job_t){.size = 2}, repeat_without_memory);
}

typedef struct {
    link_mode_t mode;
    int victim;
    bool spares_creation;
    int allocation;
    int *made;
} starvation_t;

/* A failure before a rank has reached the other leaves that one waiting, hence the timeout. */
static void starve(const tutti_comm_params_t *params, fixture_t *fixture)
{
    const starvation_t *starvation = fixture->argument;
    bool is_victim = params->rank == starvation->victim;
    long descriptors = usage().descriptors;
    tutti_comm_t *comm = NULL;

    gate_meet(&fixture->gate, params->size);
    if (starvation->spares_creation)
        comm = join(params);
    allocations_left = is_victim ? starvation->allocation : -1;
    tutti_status_t status = comm ? TUTTI_OK : tutti_comm_create(params, &comm);
    if (status == TUTTI_OK)
        status = use(comm, ELEMENTS);
    if (status == TUTTI_OK)
        status = use_a_window(comm);
    bool was_reached = allocations_left < 0;
    if (is_victim && starvation->allocation == INT_MAX)
        *starvation->made = INT_MAX - allocations_left;
    allocations_left = -1;
    if (is_victim && status != TUTTI_OK)
        CHECK_THAT(was_reached && status == TUTTI_ERR_NO_MEMORY, "allocation %d: %s: %s",
                   starvation->allocation, tutti_status_string(status), tutti_last_error());
    else if (status != TUTTI_OK)
        check_error_has("rank %d", starvation->victim);
    tutti_comm_destroy(comm);
    CHECK_THAT(usage().descriptors <= descriptors, "descriptors leaked");
}

static bool lose_one_allocation(int allocation, void *argument)
{
    starvation_t starvation = *(const starvation_t *)argument;

    starvation.allocation = allocation;
    return run_faulty_job(starvation.mode,
                          (job_t){.size = 2, .env = "TUTTI_TIMEOUT=3", .argument = &starvation},
                          starve);
}

/* A first life, in which none fails, counts them. */
static void every_failing_allocation_gives_an_error(void)
{
    int *made = shared_memory(sizeof *made);
    starvation_t starvations[] = {
        {MODE_COUNT, .victim = 0, .made = made},
        {MODE_READ_TCP, .victim = 1, .spares_creation = true, .made = made}};

    for (size_t i = 0; i < TT_COUNT(starvations); i++) {
        lose_one_allocation(INT_MAX, &starvations[i]);
        CU_ASSERT(*made > 0);
        CU_ASSERT_EQUAL(run_side_by_side(*made, 12, lose_one_allocation, &starvations[i]), 0);
    }
}

/* The other rank waits in vain if the victim drops out, and on a busy machine may do so anyway. */
static void starve_a_restore(const tutti_comm_params_t *params, fixture_t *fixture)
{
    const starvation_t *starvation = fixture->argument;
    bool is_victim = params->rank == starvation->victim;
    tutti_comm_t *comm = join(params);
    tutti_comm_t *whole;

    gate_meet(&fixture->gate, params->size);
    allocations_left = is_victim ? starvation->allocation : -1;

    tutti_status_t status =
        tutti_comm_restore(comm, starvation->allocation == INT_MAX ? 0 : 0.5, &whole);
    if (is_victim && starvation->allocation == INT_MAX)
        *starvation->made = INT_MAX - allocations_left;
    allocations_left = -1;
    if (status == TUTTI_OK)
        status = tutti_barrier(whole, NULL);
    CHECK_THAT(status == TUTTI_OK || status == TUTTI_ERR_NO_MEMORY || status == TUTTI_ERR_TIMEOUT ||
                   (!is_victim && status == TUTTI_ERR_PEER_FAILED),
               "allocation %d: %s", starvation->allocation, tutti_last_error());
    tutti_comm_destroy(comm);
    tutti_comm_destroy(whole);
}

static bool lose_one_in_a_restore(int allocation, void *made)
{
    starvation_t starvation = {.victim = allocation % 2, .allocation = allocation, .made = made};

    return run_faulty_job(MODE_COUNT, (job_t){.size = 2, .argument = &starvation},
                          starve_a_restore);
}

static void a_restore_survives_each_failing_allocation(void)
{
    int *made = shared_memory(sizeof *made);

    lose_one_in_a_restore(INT_MAX, made);
    CU_ASSERT(*made > 0);
    CU_ASSERT_EQUAL(run_side_by_side(*made, 12, lose_one_in_a_restore, made), 0);
}

int main(int argc, char **argv)
{
    const test_t tests[] = {TEST(creating_and_destroying_leaves_nothing),
                            TEST(restoring_leaves_nothing),
                            TEST(calls_leave_nothing),
                            TEST(reads_in_flight_share_the_slots),
                            TEST(a_repeated_call_allocates_nothing),
                            TEST(every_failing_allocation_gives_an_error),
                            TEST(a_restore_survives_each_failing_allocation)};
    bool is_long = argc > 1 && strcmp(argv[1], "--long") == 0;

    if (is_long) {
        cycles = 2000;
        calls = 1000000;
    }
    return run_tests(argc - is_long, argv + is_long, tests, TT_COUNT(tests));
}
