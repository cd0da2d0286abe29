/* MPI_Alloc_mem, and the C library's allocator under --share-heap. */
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/wait.h>
#include <unistd.h>

#include "conformance.h"

#define COUNT 100000
#define BYTES (COUNT * sizeof(int))

static bool is_shared(const void *memory)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[512];
    bool found = false;

    CHECK(maps);
    while (!found && fgets(line, sizeof line, maps)) {
        char *dash;

        found = strtoull(line, &dash, 16) <= (uintptr_t)memory &&
                (uintptr_t)memory < strtoull(dash + 1, NULL, 16) && strstr(line, "tutti_alloc");
    }
    fclose(maps);
    return found;
}

static bool counts_up(const int *values, int count, int step)
{
    for (int i = 0; i < count; i++)
        if (values[i] != i * step)
            return false;
    return true;
}

static int *sum_in(int *values)
{
    CHECK(values && is_shared(values));
    for (int i = 0; i < COUNT; i++)
        values[i] = i;
    SERVED(MPI_Allreduce(MPI_IN_PLACE, values, COUNT, MPI_INT, MPI_SUM, WORLD));
    CHECK(counts_up(values, COUNT, size));
    return values;
}

void test_alloc_mem(void)
{
    MPI_Info info;
    MPI_Win window;
    int *values;
    int got = 0;

    MPI_Alloc_mem(BYTES, MPI_INFO_NULL, &values);
    MPI_Win_create(sum_in(values), BYTES, sizeof(int), MPI_INFO_NULL, WORLD, &window);
    MPI_Win_fence(0, window);
    MPI_Get(&got, 1, MPI_INT, (rank + 1) % size, 7, 1, MPI_INT, window);
    MPI_Win_fence(0, window);
    CHECK(got == 7 * size);
    MPI_Win_free(&window);
    CHECK(MPI_Free_mem(values) == MPI_SUCCESS);

    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_minimum_memory_alignment", "4096");
    MPI_Alloc_mem(BYTES, info, &values);
    CHECK(!is_shared(values) && MPI_Free_mem(values) == MPI_SUCCESS);
    MPI_Info_free(&info);
}

static void check_calloc(size_t bytes)
{
    for (int round = 0; round < 2; round++) {
        char *memory = calloc(bytes, 1);

        CHECK(memory && is_shared(memory) && !*memory && !memcmp(memory, memory + 1, bytes - 1));
        memset(memory, 1, bytes);
        CHECK(malloc_usable_size(memory) >= bytes);
        free(memory);
    }
}

static void check_realloc(void)
{
    int *values = sum_in(malloc(BYTES));

    values = realloc(values, 10 * BYTES);
    CHECK(values && is_shared(values) && counts_up(values, COUNT, size));
    values = realloc(values, 100 * sizeof(int));
    CHECK(values && !is_shared(values) && counts_up(values, 100, size));
    values = realloc(values, BYTES);
    CHECK(values && is_shared(values) && counts_up(values, 100, size));
    free(values);
}

/* A library that is loaded with the program adds its fork handlers before MPI starts. */
static int *seen_by_handlers;

static void count_handler(void)
{
    if (seen_by_handlers)
        ++*seen_by_handlers;
}

__attribute__((constructor)) static void add_handlers(void)
{
    pthread_atfork(count_handler, NULL, count_handler);
}

static void check_fork(void)
{
    int *values = sum_in(malloc(BYTES));
    void *small;
    int status;

    MPI_Alloc_mem(64, MPI_INFO_NULL, &small);
    seen_by_handlers = sum_in(malloc(BYTES));

    pid_t child = fork();
    if (child == 0) {
        bool is_whole = counts_up(values, COUNT, size) && *seen_by_handlers == 2;

        memset(values, 0, BYTES);
        _exit(!is_whole || !realloc(values, 2 * BYTES));
    }
    CHECK(waitpid(child, &status, 0) == child && status == 0 && counts_up(values, COUNT, size));
    CHECK(*seen_by_handlers == 1);
    MPI_Free_mem(small);
    free(values);
}

void test_shared_heap(void)
{
    void *memory;

    free(sum_in(aligned_alloc(64, BYTES)));
    CHECK(posix_memalign(&memory, 32, BYTES) == 0);
    free(sum_in(memory));
    CHECK(posix_memalign(&memory, 4096, BYTES) == 0 && (uintptr_t)memory % 4096 == 0);
    free(memory);
    check_calloc(BYTES);
    check_calloc((size_t)32 << 20);
    check_realloc();
    check_fork();
}
