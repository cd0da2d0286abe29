/* Compiler hints, assertions and the wall clock. The layer sees none of libtutti's own headers. */
#ifndef TT_HCCL_BASE_H
#define TT_HCCL_BASE_H

#include <assert.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/param.h>
#include <time.h>

#define TT_HCCL_PRINTF(format_at, values_at) __attribute__((format(printf, format_at, values_at)))

/* States a contract between two files. The sanitizer builds check it. */
#ifdef TT_ENABLE_ASSERTIONS
#define TT_HCCL_ASSERT(condition) assert(condition)
#else
#define TT_HCCL_ASSERT(condition) ((void)sizeof(!(condition)))
#endif

/* One step of FNV-1a, on words. Changing either argument alone always changes the result. */
static inline uint64_t tt_hccl_hash(uint64_t hash, uint64_t word)
{
    return (hash ^ word) * 0x100000001b3U;
}

/* CLOCK_MONOTONIC seconds, for sleeps and the timeline. Timeouts use tutti_run_time(). */
static inline double tt_hccl_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

#endif
