/* Types, reductions, and the bits of their results. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "collectives/support/link_modes.h"
#include "util/names.h"

static const tutti_collective_t reducing[] = {
    TUTTI_ALLREDUCE, TUTTI_REDUCE_SCATTER, TUTTI_REDUCE_SCATTERV,
    TUTTI_REDUCE,    TUTTI_SCAN,           TUTTI_EXSCAN};

static void run_reducing(tutti_comm_t *comm, tutti_type_t type, tutti_op_t op, size_t count)
{
    for (size_t i = 0; i < TT_COUNT(reducing); i++) {
        case_t c = random_case(reducing[i], tutti_comm_size(comm), 1, draw(type, op, count));

        c.type = type;
        c.op = op;
        c.count = count;
        c.memory = MEMORY_ORDINARY;
        run_case(comm, c);
    }
}

static void run_every_pair(tutti_comm_t *comm, void *argument)
{
    for (tutti_type_t type = 0; type < TT_TYPE_COUNT; type++)
        for (tutti_op_t op = 0; op < TT_OP_COUNT; op++)
            if (op_takes_type(op, type))
                run_reducing(comm, type, op, *(const size_t *)argument);
}

static void every_type_with_every_reduction(void)
{
    size_t few = 5;
    size_t some = 331;
    size_t many = 20011;

    run_job((job_t){.size = 1, .argument = &some}, run_every_pair);
    run_job((job_t){.size = 2, .argument = &few}, run_every_pair);
    run_job((job_t){.size = 2, .argument = &many}, run_every_pair);
    run_job((job_t){.size = 5, .argument = &some}, run_every_pair);
    run_job((job_t){.size = 3, .env = "TUTTI_LINK=tag", .argument = &some}, run_every_pair);
}

/* Worked by hand, so that the reference is not the only judge. */
static const struct {
    tutti_type_t type;
    tutti_op_t op;
    uint64_t inputs[3];
    uint64_t result;
} worked[] = {
    {TUTTI_INT8, TUTTI_SUM, {127, 1, 0}, 0x80},
    {TUTTI_UINT16, TUTTI_PROD, {0xffff, 0xffff, 3}, 3},
    {TUTTI_INT32, TUTTI_SUM, {INT32_MAX, INT32_MAX, 2}, 0},
    {TUTTI_INT64, TUTTI_PROD, {INT64_MAX, 2, 1}, UINT64_MAX - 1},
    {TUTTI_INT16, TUTTI_MIN, {1, 0x8000, 0xffff}, 0x8000},
    {TUTTI_UINT64, TUTTI_MAX, {1, UINT64_MAX, INT64_MAX}, UINT64_MAX},
    {TUTTI_UINT32, TUTTI_LAND, {256, 2, 0x80000000}, 1},
    {TUTTI_UINT8, TUTTI_BXOR, {1, 3, 6}, 4},
    {TUTTI_FLOAT32, TUTTI_MIN, {0, 0x80000000, 0}, 0x80000000},
    {TUTTI_FLOAT32, TUTTI_MAX, {0x80000000, 0, 0x80000000}, 0},
    {TUTTI_FLOAT32, TUTTI_SUM, {0x80000000, 0x80000000, 0x80000000}, 0x80000000},
    {TUTTI_FLOAT32, TUTTI_SUM, {1, 1, 1}, 3},                     /* subnormal */
    {TUTTI_FLOAT16, TUTTI_AVG, {0x7bff, 0x7bff, 0x7bff}, 0x7bff}, /* 65504, the greatest */
    {TUTTI_FLOAT16, TUTTI_AVG, {1, 1, 1}, 1},                     /* the least */
    {TUTTI_FLOAT16, TUTTI_SUM, {0x7bff, 0x7bff, 0}, 0x7c00},      /* infinity */
    {TUTTI_BFLOAT16, TUTTI_AVG, {0x3f80, 0x4000, 0x4040}, 0x4000},
};

static void check_worked_values(tutti_comm_t *comm, void *argument)
{
    int rank = tutti_comm_rank(comm);

    (void)argument;
    for (size_t i = 0; i < TT_COUNT(worked); i++) {
        size_t bytes = tutti_type_size(worked[i].type);
        uint64_t data[67];

        for (size_t j = 0; j < TT_COUNT(data); j++)
            store_bits((char *)data + j * bytes, bytes, worked[i].inputs[rank]);
        CHECK_OK(
            tutti_allreduce(comm, data, data, TT_COUNT(data), worked[i].type, worked[i].op, NULL));
        for (size_t j = 0; j < TT_COUNT(data); j++)
            CHECK_THAT(load_bits((char *)data + j * bytes, bytes) == worked[i].result,
                       "row %zu, element %zu", i, j);
    }
    for (int odd = 0; odd < 3; odd++) {
        double mine = rank == odd ? NAN : (double)rank;
        double least = 0;
        double most = 0;

        CHECK_OK(tutti_allreduce(comm, &mine, &least, 1, TUTTI_FLOAT64, TUTTI_MIN, NULL));
        CHECK_OK(tutti_allreduce(comm, &mine, &most, 1, TUTTI_FLOAT64, TUTTI_MAX, NULL));
        CHECK(isnan(least) && isnan(most));
    }
}

static void worked_values(void)
{
    run_job((job_t){.size = 3}, check_worked_values);
}

#define BITS_RANKS 6

typedef struct {
    uint64_t run;
    uint64_t digests[2][BITS_RANKS];
} bits_t;

/* The second run has other timing, memory and offsets. Exact inputs bring NaNs with payloads. */
static void record_bits(tutti_comm_t *comm, void *argument)
{
    static const tutti_op_t ops[] = {TUTTI_SUM, TUTTI_PROD, TUTTI_AVG, TUTTI_MIN, TUTTI_MAX};
    bits_t *bits = argument;
    int rank = tutti_comm_rank(comm);

    for (unsigned i = 0; i < 80; i++) {
        case_t c = {.collective = TUTTI_ALLREDUCE,
                    .count = i < 40 ? 131 : 4099,
                    .type = (tutti_type_t)(TUTTI_FLOAT16 + i % 4),
                    .op = ops[i % 5],
                    .floats = i / 20 % 2 ? FLOATS_EXACT : FLOATS_ROUNDED,
                    .in_place = bits->run ? ON_SOME_RANKS : ON_NO_RANK,
                    .nonblocking = bits->run ? ON_SOME_RANKS : ON_NO_RANK,
                    .odd_offset = bits->run ? ON_SOME_RANKS : ON_NO_RANK,
                    .memory = bits->run && i % 7 == 0 ? MEMORY_MIXED : MEMORY_ORDINARY,
                    .seed = i};
        uint64_t all[BITS_RANKS];
        trial_t *trial;

        CHECK_OK(trial_prepare(comm, c, &trial));
        if (bits->run && i % BITS_RANKS == (unsigned)rank)
            sleep_seconds(0.0005);
        CHECK_OK(trial_run(trial));
        all[rank] = trial_digest(trial);
        CHECK_OK(tutti_allgather(comm, &all[rank], all, 1, TUTTI_UINT64, NULL));
        CHECK_THAT(all[rank] == all[0], "%s: bits differ from rank 0's", describe_case(&c));
        bits->digests[bits->run][rank] = tt_mix(bits->digests[bits->run][rank], all[rank]);
        trial_check(trial);
        CHECK_OK(trial_free(trial));
    }
}

static void the_same_bits_on_all_ranks_and_in_each_run(void)
{
    bits_t *bits = shared_memory(sizeof *bits);
    char env[128];

    for (int i = 0; tutti_algorithm_name(TUTTI_ALLREDUCE, i); i++) {
        snprintf(env, sizeof env, "TUTTI_ALGO=allreduce=%s",
                 tutti_algorithm_name(TUTTI_ALLREDUCE, i));
        memset(bits, 0, sizeof *bits);
        for (; bits->run < 2; bits->run++)
            run_job((job_t){.size = BITS_RANKS, .env = env, .argument = bits}, record_bits);
        CU_ASSERT(memcmp(bits->digests[0], bits->digests[1], sizeof bits->digests[0]) == 0);
    }
}

static void run_user_reductions(tutti_comm_t *comm, void *argument)
{
    static const size_t records[] = {1, 3, 13, 67, 1001, TUTTI_MAX_RECORD_BYTES};

    (void)argument;
    for (tutti_op_t op = OP_CARRY; op <= OP_COMPOSE; op++) {
        run_reducing(comm, TUTTI_FLOAT16, op, 100);
        for (size_t i = 0; i < TT_COUNT(records); i++) {
            run_reducing(comm, tutti_type_record(records[i]), op, 1);
            run_reducing(comm, tutti_type_record(records[i]), op,
                         records[i] < 10 ? 700 : 40000 / records[i]);
        }
    }
}

static void user_reductions_on_records(void)
{
    run_on_every_link((job_t){.size = 3}, run_user_reductions);
    run_in_mode(MODE_STAGED, (job_t){.size = 2, .env = "TUTTI_SLICE=1000"}, run_user_reductions);
    run_in_mode(MODE_KERNEL, (job_t){.size = 6}, run_user_reductions);
}

typedef struct {
    char letters[11];
} word_t;

static void concatenate(void *out, const void *left, const void *right, size_t count,
                        tutti_type_t type, void *context)
{
    CHECK(type == tutti_type_record(sizeof(word_t)) && strcmp(context, "context") == 0);
    for (size_t i = 0; i < count; i++) {
        word_t joined = ((const word_t *)left)[i];
        const char *tail = ((const word_t *)right)[i].letters;

        CHECK(strlen(joined.letters) + strlen(tail) < sizeof joined);
        memcpy(joined.letters + strlen(joined.letters), tail, strlen(tail) + 1);
        ((word_t *)out)[i] = joined;
    }
}

static void check_fold(tutti_comm_t *comm, void *argument)
{
    int rank = tutti_comm_rank(comm);
    tutti_type_t type = tutti_type_record(sizeof(word_t));
    word_t mine = {{(char)('a' + rank)}};
    word_t result;
    tutti_op_t op;

    CHECK_OK(tutti_op_create(comm, concatenate, argument, false, &op));
    for (int root = 0; root < tutti_comm_size(comm); root++) {
        CHECK_OK(tutti_reduce(comm, &mine, &result, 1, type, op, root, NULL));
        CHECK(rank != root || strcmp(result.letters, "abcdefg") == 0);
    }
    CHECK_OK(tutti_scan(comm, &mine, &result, 1, type, op, NULL));
    CHECK(strlen(result.letters) == (size_t)rank + 1);
    CHECK(strncmp(result.letters, "abcdefg", (size_t)rank + 1) == 0);
}

static void a_fold_is_in_rank_order_at_any_root(void)
{
    run_job((job_t){.size = 7, .argument = "context"}, check_fold);
}

static void keep_one(void *out, const void *left, const void *right, size_t count,
                     tutti_type_t type, void *keeps_left)
{
    memmove(out, keeps_left ? left : right, count * tutti_type_size(type));
}

/* Each reduction gets the value of the one before, whose plan is still in the cache. */
static void create_and_free(tutti_comm_t *comm, void *unused)
{
    (void)unused;
    for (int i = 0; i < 2 * TUTTI_MAX_USER_OPS; i++) {
        int32_t rank = tutti_comm_rank(comm);
        tutti_request_t *request;
        tutti_op_t op;

        CHECK_OK(tutti_op_create(comm, keep_one, i % 2 ? comm : NULL, false, &op));
        CHECK(op == TUTTI_FIRST_USER_OP);
        CHECK_OK(tutti_allreduce(comm, &rank, &rank, 1, TUTTI_INT32, op, &request));
        CHECK_OK(tutti_op_free(comm, op));
        CHECK_OK(tutti_wait(request));
        CHECK(rank == (i % 2 ? 0 : 1));
    }
}

static void a_freed_reduction_makes_room_for_another(void)
{
    run_job((job_t){.size = 2}, create_and_free);
}

/* Results this large are written past the caches, from the first cache line on. */
static void run_large_pairs(tutti_comm_t *comm, void *unused)
{
    (void)unused;
    run_case(comm, (case_t){.collective = TUTTI_ALLREDUCE,
                            .count = 13 * TT_MIB / 16,
                            .type = TUTTI_COMPLEX128,
                            .op = TUTTI_PROD,
                            .odd_offset = ON_ALL_RANKS});
}

static void a_pair_across_cache_lines_is_not_cut(void)
{
    run_job((job_t){.size = 2}, run_large_pairs);
}

typedef struct {
    double value;
    int64_t rank;
} best_t;

static void keep_best(void *out, const void *left, const void *right, size_t count,
                      tutti_type_t type, void *context)
{
    const best_t *a = left;
    const best_t *b = right;

    (void)type, (void)context;
    CHECK(((uintptr_t)out | (uintptr_t)left | (uintptr_t)right) % _Alignof(best_t) == 0);
    for (size_t i = 0; i < count; i++)
        ((best_t *)out)[i] = b[i].value > a[i].value ? b[i] : a[i];
}

static void find_the_best(tutti_comm_t *comm, void *argument)
{
    static best_t bests[4096];
    int rank = tutti_comm_rank(comm);
    tutti_op_t op;

    (void)argument;
    CHECK_OK(tutti_op_create(comm, keep_best, NULL, false, &op));
    for (size_t count = 1; count <= TT_COUNT(bests); count *= 2) {
        for (size_t i = 0; i < count; i++)
            bests[i] = (best_t){(size_t)rank >= i % 3, rank};
        CHECK_OK(tutti_allreduce(comm, bests, bests, count, tutti_type_record(sizeof(best_t)), op,
                                 NULL));
        for (size_t i = 0; i < count; i++)
            CHECK(bests[i].value == 1 && (size_t)bests[i].rank == i % 3);
    }
}

static void a_user_reduction_gets_structs_aligned(void)
{
    run_on_every_link((job_t){.size = 3}, find_the_best);
}

static void a_local_reduction(void)
{
    int32_t left[] = {1, -5, INT32_MAX};
    int32_t right[] = {2, 3, 1};

    CU_ASSERT(tutti_reduce_local(left, left, right, 3, TUTTI_INT32, TUTTI_SUM) == TUTTI_OK);
    CU_ASSERT(left[0] == 3 && left[1] == -2 && left[2] == INT32_MIN);
    CU_ASSERT(tutti_reduce_local(right, left, right, 3, TUTTI_INT32, TUTTI_MAX) == TUTTI_OK);
    CU_ASSERT(right[0] == 3 && right[1] == 3 && right[2] == 1);
    CU_ASSERT(tutti_reduce_local(NULL, NULL, NULL, 0, TUTTI_INT32, TUTTI_SUM) == TUTTI_OK);
    CU_ASSERT(tutti_reduce_local(left, left, right, 3, TUTTI_FLOAT32, TUTTI_AVG) ==
              TUTTI_ERR_INVALID);
}

TEST_MAIN(TEST(every_type_with_every_reduction), TEST(worked_values),
          TEST(the_same_bits_on_all_ranks_and_in_each_run), TEST(user_reductions_on_records),
          TEST(a_fold_is_in_rank_order_at_any_root), TEST(a_freed_reduction_makes_room_for_another),
          TEST(a_pair_across_cache_lines_is_not_cut), TEST(a_user_reduction_gets_structs_aligned),
          TEST(a_local_reduction))
