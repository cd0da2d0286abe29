/* The collectives that this rank has called. The engine writes them without a lock, and the control
 * thread reads them to compare ranks. */
#ifndef TT_CONTROL_JOURNAL_H
#define TT_CONTROL_JOURNAL_H

#include <stdatomic.h>

#include "util/base.h"
#include "util/names.h"

#define TT_JOURNAL_CALLS 1024
#define TT_CALL_WORDS 4

/* The bit of a plan that says that its user reduction is not commutative. */
#define TT_PLAN_IN_RANK_ORDER 1

/* Below these come the tutti_collective_t values. */
typedef enum {
    TT_CALL_SPLIT = TT_COLLECTIVE_COUNT,
    TT_CALL_DUP,
    TT_CALL_MEM_ALLOC,
    TT_CALL_MEM_FREE,
    TT_CALL_WINDOW_CREATE,
    TT_CALL_WINDOW_DESTROY,
    TT_CALL_REFUSED, /* takes a number like any call, with every other field 0 */
} tt_call_kind_t;

/* What all ranks must pass alike. A field that the call lacks is 0. */
typedef union {
    struct {
        uint64_t kind : 8, type : 20, op : 16, root : 20;
        uint64_t count;  /* for a `v` variant, the sum of the agreed counts */
        uint64_t detail; /* a hash of the counts, the permutation or the object */
        uint64_t plan;   /* a hash of how this rank would run it, with TT_PLAN_IN_RANK_ORDER */
    };
    uint64_t words[TT_CALL_WORDS];
} tt_call_t;

typedef struct {
    _Atomic uint64_t words[TT_CALL_WORDS];
    _Atomic uint64_t signature; /* covers this call and every one before it */
} tt_journal_entry_t;

/* Calls are numbered from 1. Call k is in entry k % TT_JOURNAL_CALLS until a later one takes it. */
typedef struct {
    _Atomic uint64_t started;
    _Atomic uint64_t completed;
    tt_journal_entry_t entries[TT_JOURNAL_CALLS];
} tt_journal_t;

/* Returns the call's number. */
TT_INLINE uint64_t tt_journal_append(tt_journal_t *journal, const tt_call_t *call,
                                     uint64_t *signature)
{
    uint64_t last = atomic_load_explicit(&journal->started, memory_order_relaxed);
    tt_journal_entry_t *entry = &journal->entries[(last + 1) % TT_JOURNAL_CALLS];
    uint64_t hash = atomic_load_explicit(&journal->entries[last % TT_JOURNAL_CALLS].signature,
                                         memory_order_relaxed);
    uint64_t sum = 0;

    /* The words are mixed apart, since a chain of multiplications would delay the first send. */
#pragma GCC unroll 4
    for (int i = 0; i < TT_CALL_WORDS; i++) {
        sum += tt_mix(tt_mix(1, (uint64_t)i << 8), call->words[i]);
        atomic_store_explicit(&entry->words[i], call->words[i], memory_order_release);
    }
    hash = tt_mix(hash + last + 1, sum);
    atomic_store_explicit(&entry->signature, hash, memory_order_release);
    atomic_store_explicit(&journal->started, last + 1, memory_order_release);
    *signature = hash;
    return last + 1;
}

#endif
