/* Runs the tests that its arguments name, and prints the last line that --report must give. */
#include "conformance.h"

#include <stdarg.h>

int rank, size;
atomic_int served, left;

void fail(const char *file, int line, const char *format, ...)
{
    char text[1024];
    va_list values;

    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    fprintf(stderr, "%s:%d: rank %d: %s\n", file, line, rank, text);
    MPI_Abort(WORLD, 1);
    abort();
}

static void run(const char *name)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } tests[] = {
        {"moves", test_moves},
        {"large_counts", test_large_counts},
        {"beyond_2_gib", test_beyond_2_gib},
        {"reductions", test_reductions},
        {"unsigned_order", test_unsigned_order},
        {"user_operators", test_user_operators},
        {"rounding", test_rounding},
        {"communicators", test_communicators},
        {"threads", test_threads},
        {"progress", test_progress},
        {"alloc_mem", test_alloc_mem},
        {"shared_heap", test_shared_heap},
        {"errors", test_errors},
        {"mismatch", test_mismatch},
        {"missing_rank", test_missing_rank},
    };

    for (size_t i = 0; i < COUNT_OF(tests); i++) {
        if (strcmp(tests[i].name, name) == 0) {
            tests[i].run();
            return;
        }
    }
    fail(__FILE__, __LINE__, "%s is no test", name);
}

int main(int argc, char **argv)
{
    int level;

    if (argc > 1 && strcmp(argv[1], "threads") == 0) {
        MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
        CHECK(level == MPI_THREAD_MULTIPLE);
    } else {
        MPI_Init(&argc, &argv);
    }
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    CHECK(size <= MOST_RANKS);
    for (int i = 1; i < argc; i++)
        run(argv[i]);
    if (rank == 0)
        printf("expect: served %d of %d blocking collectives\n", served, served + left);
    return MPI_Finalize();
}
