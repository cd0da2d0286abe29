/* An ordinary MPI program, which knows nothing of Tutti. Its PMPI_ calls bypass the layer, and so
 * give what the MPI itself makes of the same arguments. */
#ifndef TEST_MPI_CONFORMANCE_H
#define TEST_MPI_CONFORMANCE_H

#include <mpi.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
#define MOST_RANKS 8
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

extern int rank, size;

/* The calls that Tutti must have served, and those that it must have left to MPI. */
extern atomic_int served, left;
#define SERVED(call) (served++, (call))
#define LEFT(call) (left++, (call))

/* Calls MPI_name if `by_layer` is true, or else PMPI_name. */
#define EITHER(name, ...) (by_layer ? SERVED(MPI_##name(__VA_ARGS__)) : PMPI_##name(__VA_ARGS__))

_Noreturn void fail(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
#define CHECK_THAT(condition, ...) ((condition) ? (void)0 : fail(__FILE__, __LINE__, __VA_ARGS__))
#define CHECK(condition) CHECK_THAT(condition, "%s", #condition)

void test_moves(void);
void test_large_counts(void);
void test_beyond_2_gib(void);
void test_reductions(void);
void test_unsigned_order(void);
void test_user_operators(void);
void test_rounding(void);
void test_communicators(void);
void test_threads(void);
void test_progress(void);
void test_alloc_mem(void);
void test_shared_heap(void);
void test_errors(void);
void test_mismatch(void);
void test_missing_rank(void);

#endif
