/* Allocated, registered and read-only memory. */
#include "collectives/support/link_modes.h"
#include "collectives/support/pattern.h"

static void run_in_each_memory(tutti_comm_t *comm, void *argument)
{
    (void)argument;
    for (memory_t memory = MEMORY_ALLOCATED; memory <= MEMORY_MIXED; memory++) {
        for (tutti_collective_t collective = 0; collective <= TUTTI_SCATTERV; collective++) {
            case_t c = random_case(collective, tutti_comm_size(comm), 1, memory);

            c.memory = memory;
            c.count = 150000 / tutti_type_size(c.type);
            if (memory == MEMORY_READ_ONLY)
                c.in_place = ON_NO_RANK;
            run_case(comm, c);
        }
    }
}

static void every_collective_takes_every_kind_of_memory(void)
{
    for (link_mode_t mode = 0; mode < MODE_COUNT; mode++)
        run_in_mode(mode, (job_t){.size = 3}, run_in_each_memory);
}

/* Freed memory was dirty, and its address may come back with other pages behind it. */
static void allocate_again_and_again(tutti_comm_t *comm, void *argument)
{
    int rank = tutti_comm_rank(comm);

    (void)argument;
    for (int round = 0; round < 6; round++) {
        size_t count = 50000;
        size_t words = 2 * count + (size_t)(rank * round) * 1001;
        void *memory;

        CHECK_OK(tutti_mem_alloc(comm, words * sizeof(uint32_t), &memory));
        CHECK((uintptr_t)memory % 64 == 0);

        uint32_t *data = memory;
        for (size_t i = 0; i < words; i++)
            CHECK(data[i] == 0);
        fill_pattern(data + (size_t)rank * count, count, 10 * round + rank);
        CHECK_OK(
            tutti_allgather(comm, data + (size_t)rank * count, data, count, TUTTI_UINT32, NULL));
        CHECK(has_pattern(data + (size_t)!rank * count, count, 10 * round + !rank, 0));
        if (round % 3 < 2) /* tutti_comm_destroy frees the others */
            CHECK_OK(tutti_mem_free(comm, memory));
    }
}

static void allocations_are_zeroed_aligned_and_of_any_size(void)
{
    run_on_every_link((job_t){.size = 2}, allocate_again_and_again);
}

static void use_memory_of_another_communicator(tutti_comm_t *comm, void *argument)
{
    const size_t count = 100000;
    tutti_comm_t *reversed;
    void *memory;

    (void)argument;
    CHECK_OK(tutti_comm_split(comm, 0, -tutti_comm_rank(comm), &reversed));
    CHECK_OK(tutti_mem_alloc(comm, count * sizeof(uint32_t), &memory));
    fill_pattern(memory, count, tutti_comm_rank(comm));
    CHECK_OK(tutti_broadcast(reversed, memory, memory, count, TUTTI_UINT32, 0, NULL));
    CHECK(has_pattern(memory, count, 1, 0));
    REFUSED(tutti_mem_free(reversed, memory), "tutti_mem_alloc");
    CHECK_OK(tutti_comm_destroy(reversed));
}

static void any_communicator_may_use_allocated_memory(void)
{
    run_job((job_t){.size = 2}, use_memory_of_another_communicator);
}

static void register_a_part(tutti_comm_t *comm, void *argument)
{
    const size_t count = 100000;
    uint32_t *words = new_pattern(count, tutti_comm_rank(comm));

    (void)argument;
    CHECK_OK(tutti_mem_register(comm, words, count));
    CHECK_OK(tutti_broadcast(comm, words, words, count, TUTTI_UINT32, 1, NULL));
    CHECK(has_pattern(words, count, 1, 0));
    CHECK_OK(tutti_mem_deregister(comm, words));
    REFUSED(tutti_mem_deregister(comm, words), "regist");
    free(words);
}

static void a_buffer_may_reach_past_its_registered_part(void)
{
    run_on_every_link((job_t){.size = 2}, register_a_part);
}

static void misuse_memory(tutti_comm_t *comm, void *argument)
{
    void *memory;
    int ordinary;

    (void)argument;
    REFUSED(tutti_mem_alloc(comm, 8, NULL), "NULL");
    REFUSED(tutti_mem_free(comm, &ordinary), "tutti_mem_alloc");
    REFUSED(tutti_mem_register(comm, NULL, 8), "NULL");
    CHECK(tutti_mem_alloc(comm, SIZE_MAX, &memory) != TUTTI_OK);
    CHECK_ERROR(tutti_mem_alloc(comm, (size_t)1 << 50, &memory), TUTTI_ERR_NO_MEMORY, "");
    CHECK_OK(tutti_mem_alloc(comm, 0, &memory));
    CHECK_OK(tutti_mem_free(comm, memory));
    CHECK_OK(tutti_mem_alloc(comm, 128, &memory));
    REFUSED(tutti_mem_free(comm, (char *)memory + 64), "tutti_mem_alloc");
    CHECK_OK(tutti_mem_free(comm, memory));
    REFUSED(tutti_mem_free(comm, memory), "tutti_mem_alloc");
}

static void misuse_is_refused(void)
{
    run_job((job_t){.size = 2}, misuse_memory);
}

TEST_MAIN(TEST(every_collective_takes_every_kind_of_memory),
          TEST(allocations_are_zeroed_aligned_and_of_any_size),
          TEST(any_communicator_may_use_allocated_memory),
          TEST(a_buffer_may_reach_past_its_registered_part), TEST(misuse_is_refused))
