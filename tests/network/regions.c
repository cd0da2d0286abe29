/* Which of a caller's buffers are registered, and how often the kernel is asked about the limit. */
#include "ucx_transport/ucp/regions.h"
#include "support/harness.h"

#define PIECES 256
#define PIECE_BYTES 10001

static char array[1 + PIECES * PIECE_BYTES];

/* What UCX's cache would do with the pieces of that array: neighbours merge and are pinned anew. */
typedef struct {
    bool is_registered[PIECES];
    size_t pinned_pieces;
} cache_t;

static void enter(cache_t *cache, int piece)
{
    int first = piece, end = piece + 1;

    if (cache->is_registered[piece])
        return;
    cache->is_registered[piece] = true;
    while (first > 0 && cache->is_registered[first - 1])
        first--;
    while (end < PIECES && cache->is_registered[end])
        end++;
    cache->pinned_pieces += (size_t)(end - first);
}

static void pieces_cost_a_bounded_amount_and_end_up_registered(void)
{
    tt_regions_t regions = {0};
    tt_pinning_t pinning = {.needed = true};
    cache_t cache = {0};
    int copied = 1;

    for (size_t pass = 1; copied && pass <= 2 * (size_t)PIECES; pass++) {
        copied = 0;
        for (int piece = 0; piece < PIECES; piece++) {
            if (tt_regions_admit(&regions, &pinning, array + 1 + (size_t)piece * PIECE_BYTES,
                                 PIECE_BYTES, PIECE_BYTES))
                enter(&cache, piece);
            else
                copied++;
        }
        CU_ASSERT(cache.pinned_pieces <= 2 * pass * PIECES);
    }
    CU_ASSERT_EQUAL(copied, 0);
}

static void a_known_buffer_needs_no_reading(void)
{
    tt_regions_t regions = {0};
    tt_pinning_t pinning = {.needed = true, .limit = 4 * sizeof array};

    for (int i = 0; i < 1000; i++) {
        CU_ASSERT(tt_regions_admit(&regions, &pinning, array, sizeof array, PIECE_BYTES));
        pinning.read_at -= 1;
    }
    CU_ASSERT_EQUAL(pinning.readings, 1);
}

static void grants_count_between_readings(void)
{
    tt_regions_t regions = {0};
    tt_pinning_t pinning = {.needed = true, .limit = 2 * (3 * PIECE_BYTES + 100)};
    int granted = 0;

    pinning.read_at = tt_now() + 1000;
    for (size_t piece = 0; piece < PIECES; piece += 2)
        granted += tt_regions_admit(&regions, &pinning, array + piece * PIECE_BYTES, PIECE_BYTES,
                                    PIECE_BYTES);
    CU_ASSERT_EQUAL(granted, 3);
    CU_ASSERT_EQUAL(pinning.readings, 0);
}

static void a_full_table_starts_again(void)
{
    static tt_regions_t regions;
    tt_pinning_t pinning = {.needed = true};

    for (size_t i = TT_REMEMBERED_REGIONS + 2; i > 0; i--)
        CU_ASSERT(tt_regions_admit(&regions, &pinning, array + 64 * i, 8, 8));
    CU_ASSERT_EQUAL(regions.count, 2);
}

TEST_MAIN(TEST(a_full_table_starts_again), TEST(pieces_cost_a_bounded_amount_and_end_up_registered),
          TEST(a_known_buffer_needs_no_reading), TEST(grants_count_between_readings))
