#include "reduce/store.h"

static void store_cached(const tt_reducer_t *reducer, char *out, const char *left,
                         const char *right, size_t at, size_t bytes)
{
    if (bytes)
        tt_store(reducer, false, out + at, reducer ? left + at : NULL, right + at, bytes);
}

#ifdef __x86_64__
#include <immintrin.h>

/* Short enough for the reads of one piece to overlap the writes of the last. */
#define PIECE 512

#define BURST 8

/* A load stalls behind a non-temporal store to the same place in another page, so that a copy to
 * just past its source would crawl. Hence all of a burst's loads come first. */
TT_INLINE void stream_piece(char *out, const char *from)
{
    for (size_t at = 0; at < PIECE; at += BURST * sizeof(__m128i)) {
        __m128i burst[BURST];

#pragma GCC unroll 8
        for (int i = 0; i < BURST; i++)
            burst[i] = _mm_loadu_si128((const __m128i *)(from + at) + i);
#pragma GCC unroll 8
        for (int i = 0; i < BURST; i++)
            _mm_stream_si128((__m128i *)(out + at) + i, burst[i]);
    }
}

void tt_store_non_temporal(const tt_reducer_t *reducer, char *out, const char *left,
                           const char *right, size_t bytes)
{
    _Alignas(TT_CACHE_LINE) char reduced[PIECE];
    size_t at = tt_min(-(uintptr_t)out % TT_CACHE_LINE, bytes);

    /* A piece starts on a cache line, which may lie in the middle of a record or a pair. */
    if (reducer && (!reducer->kernel || at % reducer->unit))
        at = bytes;
    store_cached(reducer, out, left, right, 0, at);
    for (; bytes - at >= PIECE; at += PIECE) {
        if (reducer)
            tt_reduce(reducer, reduced, left + at, right + at, PIECE);
        stream_piece(out + at, reducer ? reduced : right + at);
    }
    store_cached(reducer, out, left, right, at, bytes - at);
    _mm_sfence();
}

#else

/* Arm's cores notice a stream of whole-line writes by themselves. */
void tt_store_non_temporal(const tt_reducer_t *reducer, char *out, const char *left,
                           const char *right, size_t bytes)
{
    store_cached(reducer, out, left, right, 0, bytes);
}

#endif
