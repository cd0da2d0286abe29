/* A custom operator in the HCCL style: an allreduce in which every rank reads every other's input.
 *
 *     cc -g hccl_operator.c $(pkg-config --cflags --libs tutti-hccl) -o hccl_operator
 *     TUTTI_HCCL_CHECK=1 tutti-run -n 3 ./hccl_operator
 *
 * Take out either wait, and the check names the race. */
#include <stdio.h>
#include <stdlib.h>
#include <tutti/hccl.h>

#define COUNT 1024
#define SIZE (COUNT * sizeof(int32_t))

enum { READY, FREE }; /* a channel's notifies */

static void check(HcclResult result)
{
    if (result != HCCL_SUCCESS) {
        fprintf(stderr, "%s\n", HcclGetLastError());
        exit(EXIT_FAILURE);
    }
}

static ChannelHandle channel_to(HcclComm comm, uint32_t peer)
{
    ChannelHandle channel;

    check(HcclGetChannel(comm, peer, 0, &channel));
    return channel;
}

/* Only enqueues. `data` is device memory, and becomes the sum over all ranks. */
static void sum(void *data, HcclComm comm, aclrtStream stream)
{
    uint32_t rank, ranks;
    ThreadHandle thread;
    void *own, *remote;
    uint64_t capacity;

    check(HcclGetRankId(comm, &rank));
    check(HcclGetRankSize(comm, &ranks));
    check(HcclStreamGetThread(stream, &thread));
    check(HcclGetBuffer(comm, &own, &capacity));

    check(HcommOperatorBeginOnThread(thread, "sum"));
    check(HcommLocalCopyOnThread(thread, own, data, SIZE));
    for (uint32_t i = 1; i < ranks; i++)
        check(
            HcommChannelNotifyRecordOnThread(thread, channel_to(comm, (rank + i) % ranks), READY));
    for (uint32_t i = 1; i < ranks; i++) {
        ChannelHandle channel = channel_to(comm, (rank + i) % ranks);

        check(HcclChannelGetBuffer(channel, &remote, &capacity));
        check(HcommChannelNotifyWaitOnThread(thread, channel, READY, HCCL_COMM_TIMEOUT));
        check(HcommReadReduceOnThread(thread, channel, data, remote, COUNT, HCCL_DATA_TYPE_INT32,
                                      HCCL_REDUCE_SUM));
        check(HcommChannelNotifyRecordOnThread(thread, channel, FREE));
    }
    /* The next operator will overwrite this rank's buffer, so every peer must have read it. */
    for (uint32_t i = 1; i < ranks; i++) {
        ChannelHandle channel = channel_to(comm, (rank + i) % ranks);

        check(HcommChannelNotifyWaitOnThread(thread, channel, FREE, HCCL_COMM_TIMEOUT));
    }
    check(HcommOperatorEndOnThread(thread));
}

int main(void)
{
    static int32_t values[COUNT];
    HcclComm comm;
    aclrtStream stream;
    void *data;

    check(HcclCommInit(NULL, &comm));
    check(HcclStreamCreate(comm, &stream));
    check(HcclMemAlloc(comm, SIZE, &data));
    for (int i = 0; i < COUNT; i++)
        values[i] = i;

    check(HcclMemcpyAsync(data, values, SIZE, HCCL_MEMCPY_HOST_TO_DEVICE, stream));
    sum(data, comm, stream);
    sum(data, comm, stream);
    check(HcclMemcpyAsync(values, data, SIZE, HCCL_MEMCPY_DEVICE_TO_HOST, stream));
    check(HcclStreamSynchronize(stream));

    printf("summed twice, 1 became %d\n", values[1]);
    check(HcclCommDestroy(comm));
}
