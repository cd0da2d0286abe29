/* Native and orchestrated operators against a serial reference. */
#include <stdio.h>
#include <stdlib.h>

#include "support.h"

#define MAX_RANKS 8
#define SMALL_BUFFER 4096
#define GUARD 64
#define GUARD_SEED 999

typedef struct {
    __typeof__(HcclAllReduce) *allreduce;
    __typeof__(HcclAllGather) *allgather;
    __typeof__(HcclReduceScatter) *reduce_scatter;
    HcclResult (*reduce_scatterv)(void *sendBuf, const void *sendCounts, const void *sendDispls,
                                  void *recvBuf, uint64_t recvCount, HcclDataType dataType,
                                  HcclReduceOp op, HcclComm comm, aclrtStream stream);
} family_t;

static const family_t families[] = {
    {HcclAllReduce, HcclAllGather, HcclReduceScatter, HcclReduceScatterV},
    {HcclOrchestratedAllReduce, HcclOrchestratedAllGather, HcclOrchestratedReduceScatter,
     HcclOrchestratedReduceScatterV},
};

typedef struct {
    size_t count;
    HcclDataType type;
    HcclReduceOp op;
    bool in_place;
} case_t;

static size_t bytes(case_t c, size_t count)
{
    return count * HcclDataTypeSize(c.type);
}

/* Elements of a sequence, followed by guard bytes. */
static char *guarded(const device_t *d, case_t c, uint64_t seed, size_t count)
{
    char *memory = allocate(d, bytes(c, count) + GUARD);

    upload(d, memory, sequence(c.type, seed, 0, count), bytes(c, count));
    upload(d, memory + bytes(c, count), sequence(HCCL_DATA_TYPE_INT8, GUARD_SEED, 0, GUARD), GUARD);
    return memory;
}

static void release(const device_t *d, case_t c, char *memory, size_t count)
{
    EXPECT_BYTES(d, memory + bytes(c, count), sequence(HCCL_DATA_TYPE_INT8, GUARD_SEED, 0, GUARD),
                 GUARD);
    SUCCEEDS(HcclMemFree(d->comm, memory));
}

static void expect_reduction(const device_t *d, case_t c, const char *recv, size_t first,
                             size_t count)
{
    synchronize(d);
    EXPECT_BYTES(d, recv, reduced_sequence(c.type, c.op, d->size, first, count), bytes(c, count));
}

static void release_input(const device_t *d, case_t c, char *send, size_t count)
{
    if (!c.in_place)
        EXPECT_BYTES(d, send, sequence(c.type, d->rank, 0, count), bytes(c, count));
    release(d, c, send, count);
}

static void check_allreduce(const device_t *d, const family_t *family, case_t c)
{
    char *send = guarded(d, c, d->rank, c.count);
    char *apart = guarded(d, c, GUARD_SEED, c.count);
    char *recv = c.in_place ? send : apart;

    SUCCEEDS(family->allreduce(send, recv, c.count, c.type, c.op, d->comm, d->stream));
    expect_reduction(d, c, recv, 0, c.count);
    release_input(d, c, send, c.count);
    release(d, c, apart, c.count);
}

static void check_allgather(const device_t *d, const family_t *family, case_t c)
{
    size_t block = bytes(c, c.count);
    char *apart = guarded(d, c, d->rank, c.count);
    char *recv = guarded(d, c, GUARD_SEED, c.count * d->size);
    char *send = c.in_place ? recv + d->rank * block : apart;

    SUCCEEDS(HcclMemcpyAsync(send, apart, block, HCCL_MEMCPY_DEVICE_TO_DEVICE, d->stream));
    SUCCEEDS(family->allgather(send, recv, c.count, c.type, d->comm, d->stream));
    synchronize(d);
    for (uint32_t rank = 0; rank < d->size; rank++)
        EXPECT_BYTES(d, recv + rank * block, sequence(c.type, rank, 0, c.count), block);
    release_input(d, c, apart, c.count);
    release(d, c, recv, c.count * d->size);
}

static void check_reduce_scatter(const device_t *d, const family_t *family, case_t c)
{
    char *send = guarded(d, c, d->rank, c.count * d->size);
    char *apart = guarded(d, c, GUARD_SEED, c.count);
    char *recv = c.in_place ? send + bytes(c, d->rank * c.count) : apart;

    SUCCEEDS(family->reduce_scatter(send, recv, c.count, c.type, c.op, d->comm, d->stream));
    expect_reduction(d, c, recv, d->rank * c.count, c.count);
    release_input(d, c, send, c.count * d->size);
    release(d, c, apart, c.count);
}

/* Blocks of three sizes, one of them 0, in falling order of rank and with gaps. */
static void check_reduce_scatterv(const device_t *d, const family_t *family, case_t c)
{
    uint64_t counts[MAX_RANKS] = {0};
    uint64_t displs[MAX_RANKS] = {0};
    size_t total = 0;

    for (uint32_t rank = d->size; rank-- > 0;) {
        counts[rank] = rank % 3 == 2 ? 0 : c.count / (rank % 3 + 1);
        displs[rank] = total + 3;
        total = displs[rank] + counts[rank];
    }
    size_t first = displs[d->rank];
    size_t count = counts[d->rank];
    char *send = guarded(d, c, d->rank, total);
    char *recv = guarded(d, c, GUARD_SEED, count);

    SUCCEEDS(family->reduce_scatterv(send, counts, displs, count ? recv : NULL, count, c.type, c.op,
                                     d->comm, d->stream));
    counts[0] = displs[0] = UINT64_MAX; /* the call has read them */
    expect_reduction(d, c, recv, first, count);
    c.in_place = false;
    release_input(d, c, send, total);
    release(d, c, recv, count);
}

static void check_both_families(const device_t *d, case_t c)
{
    for (size_t i = 0; i < TT_COUNT(families); i++) {
        check_allreduce(d, &families[i], c);
        check_allgather(d, &families[i], c);
        check_reduce_scatter(d, &families[i], c);
        check_reduce_scatterv(d, &families[i], c);
    }
}

/* The last rank broadcasts, then every rank passes what it has round the ring. */
static void check_broadcast_and_send(const device_t *d, case_t c)
{
    uint32_t root = d->size - 1;
    uint32_t previous = (d->rank + root) % d->size;
    char *shared = guarded(d, c, d->rank, c.count);
    char *send = guarded(d, c, d->rank, c.count);
    char *recv = guarded(d, c, GUARD_SEED, c.count);
    aclrtStream receiving;

    SUCCEEDS(HcclStreamCreate(d->comm, &receiving));
    SUCCEEDS(HcclBroadcast(shared, c.count, c.type, root, d->comm, d->stream));
    SUCCEEDS(HcclSend(send, c.count, c.type, (d->rank + 1) % d->size, d->comm, d->stream));
    SUCCEEDS(HcclRecv(recv, c.count, c.type, previous, d->comm, receiving));
    SUCCEEDS(HcclStreamSynchronize(receiving));
    SUCCEEDS(HcclStreamDestroy(receiving));
    synchronize(d);
    EXPECT_BYTES(d, shared, sequence(c.type, root, 0, c.count), bytes(c, c.count));
    EXPECT_BYTES(d, recv, sequence(c.type, previous, 0, c.count), bytes(c, c.count));
    release(d, c, shared, c.count);
    release(d, c, recv, c.count);
    release_input(d, c, send, c.count);
}

static void run_every_operator(device_t *d)
{
    /* The first is larger than the buffer. */
    check_both_families(d, (case_t){1031, HCCL_DATA_TYPE_FP32, HCCL_REDUCE_SUM, false});
    check_both_families(d, (case_t){1, HCCL_DATA_TYPE_INT16, HCCL_REDUCE_MAX, true});
    check_broadcast_and_send(d, (case_t){.count = 20011, .type = HCCL_DATA_TYPE_FP64});
}

static void operators_work_in_every_setting(void)
{
    run_everywhere(SMALL_BUFFER, run_every_operator);
}

static bool suits_reduce_scatterv(HcclDataType type)
{
    return type != HCCL_DATA_TYPE_UINT8 && type != HCCL_DATA_TYPE_UINT16 &&
           type != HCCL_DATA_TYPE_UINT32 && type != HCCL_DATA_TYPE_UINT64 &&
           type != HCCL_DATA_TYPE_FP64;
}

static void run_every_type(device_t *d)
{
    for (HcclDataType type = HCCL_DATA_TYPE_INT8; type <= HCCL_DATA_TYPE_FP64; type++) {
        for (HcclReduceOp op = HCCL_REDUCE_SUM; op <= HCCL_REDUCE_MAX; op++) {
            for (size_t i = 0; i < TT_COUNT(families); i++) {
                check_allreduce(d, &families[i], (case_t){203, type, op, false});
                if (suits_reduce_scatterv(type))
                    check_reduce_scatterv(d, &families[i], (case_t){203, type, op, false});
            }
        }
    }
}

static void every_type_and_reduction(void)
{
    run_devices((job_t){.size = 3}, SMALL_BUFFER, run_every_type);
}

static void run_edge_counts(device_t *d)
{
    size_t slot = d->buffer_size / d->size / 64 * 64;
    const size_t counts[] = {0, 2, slot - 1, slot, slot + 1, slot * d->size, slot * d->size + 1};

    for (size_t i = 0; i < TT_COUNT(counts); i++)
        for (int in_place = 0; in_place <= 1; in_place++)
            check_both_families(
                d, (case_t){counts[i], HCCL_DATA_TYPE_INT8, HCCL_REDUCE_SUM, in_place});
    for (size_t i = 0; i < TT_COUNT(families); i++)
        SUCCEEDS(families[i].allreduce(NULL, NULL, 0, HCCL_DATA_TYPE_INT8, HCCL_REDUCE_SUM, d->comm,
                                       d->stream));
    synchronize(d);
}

static void counts_around_the_slot_and_the_buffer(void)
{
    run_devices((job_t){.size = 1}, HCCL_MIN_BUFFER_PER_RANK, run_edge_counts);
    run_devices((job_t){.size = 2}, 2 * HCCL_MIN_BUFFER_PER_RANK, run_edge_counts);
    run_devices((job_t){.size = 3}, 1001, run_edge_counts);
    run_devices((job_t){.size = 3, .env = "TUTTI_HCCL_ALGO=ring"}, 1001, run_edge_counts);
    run_devices((job_t){.size = 6, .env = "TUTTI_HCCL_ALGO=tree"}, 1001, run_edge_counts);
}

static void run_large(device_t *d)
{
    check_both_families(d, (case_t){300007, HCCL_DATA_TYPE_INT64, HCCL_REDUCE_SUM, false});
}

static void megabytes_through_the_default_buffer(void)
{
    run_devices((job_t){.size = 2}, 0, run_large);
    run_devices((job_t){.size = 2, .env = OVER_TCP}, 0, run_large);
}

/* Each rank holds back a different stream, so only the order of the calls can pair them up. */
static void run_on_three_streams(device_t *d)
{
    case_t c = {.count = 1500, .type = HCCL_DATA_TYPE_INT32};
    aclrtStream streams[3];
    char *data[TT_COUNT(streams)];
    ThreadHandle held;

    for (size_t i = 0; i < TT_COUNT(streams); i++)
        SUCCEEDS(HcclStreamCreate(d->comm, &streams[i]));
    SUCCEEDS(HcclStreamGetThread(streams[d->rank], &held));
    SUCCEEDS(HcommThreadNotifyWaitOnThread(held, 0, PATIENCE));
    for (size_t i = 0; i < TT_COUNT(streams); i++) {
        data[i] = guarded(d, c, d->rank, c.count);
        SUCCEEDS(families[i > 0].allreduce(data[i], data[i], c.count, c.type, (HcclReduceOp)i,
                                           d->comm, streams[i]));
    }
    sleep_seconds(0.02);
    SUCCEEDS(HcommThreadNotifyRecordOnThread(d->primary, held, 0));
    for (size_t i = 0; i < TT_COUNT(streams); i++) {
        c.op = (HcclReduceOp)i;
        SUCCEEDS(HcclStreamSynchronize(streams[i]));
        expect_reduction(d, c, data[i], 0, c.count);
    }
}

static void operators_on_different_streams_keep_their_order(void)
{
    run_devices((job_t){.size = 3}, SMALL_BUFFER, run_on_three_streams);
}

static void run_several_rounds(device_t *d)
{
    case_t c = {d->buffer_size / d->size / 4 + 3, HCCL_DATA_TYPE_INT32, HCCL_REDUCE_SUM, false};

    check_both_families(d, c);
    c.count *= d->size;
    c.in_place = true;
    check_allreduce(d, &families[1], c);
    c.count = 1;
    check_allgather(d, &families[1], c);
    check_reduce_scatter(d, &families[1], c);
    check_broadcast_and_send(d, c);
}

static void every_algorithm_is_right_and_clean_under_the_check(void)
{
    static const char *const algorithms[] = {"mesh", "ring", "tree"};
    static const job_t jobs[] = {{.size = 1, .env = ""},
                                 {.size = 2, .env = OVER_TCP},
                                 {.size = 3, .env = ""},
                                 {.size = 8, .env = ""}};
    char env[128];

    for (size_t a = 0; a < TT_COUNT(algorithms); a++) {
        for (size_t j = 0; j < TT_COUNT(jobs); j++) {
            snprintf(env, sizeof env, CHECKED " TUTTI_HCCL_ALGO=%s %s", algorithms[a], jobs[j].env);
            run_devices((job_t){.size = jobs[j].size, .env = env}, SMALL_BUFFER,
                        run_several_rounds);
        }
    }
    run_devices((job_t){.size = 3, .env = CHECKED}, SMALL_BUFFER, run_on_three_streams);
}

TEST_MAIN(TEST(every_algorithm_is_right_and_clean_under_the_check),
          TEST(operators_work_in_every_setting), TEST(every_type_and_reduction),
          TEST(counts_around_the_slot_and_the_buffer), TEST(megabytes_through_the_default_buffer),
          TEST(operators_on_different_streams_keep_their_order))
