/* Tutti's model of the HCCL programming style: device memory, streams, threads, channels, notifies.
 * It needs no accelerator, and does not replace the vendor's library. pkg-config: tutti-hccl.
 *
 * Rules that hold for every call:
 * - Memory, streams, threads and channels belong to one communicator, and end with it.
 * - A call that takes a stream or ends in OnThread checks its arguments, enqueues and returns.
 * - A task that fails ends the communicator on every rank. Later tasks are dropped, and
 *   synchronizing gives the first error.
 * - Any host thread may make any call, but collective operators are issued one at a time, in the
 *   same order on every rank, and nothing may run beside HcclCommDestroy.
 * - With TUTTI_HCCL_CHECK=1, a race, a deadlock or a read of unwritten device memory is such a
 *   failure, with HCCL_E_INVALID.
 * - Sizes are in bytes, counts in elements, timeouts in seconds. */
#ifndef TUTTI_HCCL_H
#define TUTTI_HCCL_H

#include <tutti.h>

#ifdef __cplusplus
extern "C" {
#endif

#define HCCL_DEFAULT_BUFFER_SIZE 209715200 /* 200 MiB */
#define HCCL_MIN_BUFFER_PER_RANK 64
#define HCCL_MAX_RANKS 16384
#define HCCL_MAX_STREAMS 64
#define HCCL_MAX_THREADS 64
#define HCCL_THREAD_NOTIFIES 64
#define HCCL_CHANNELS_PER_PEER 4
#define HCCL_CHANNEL_NOTIFIES 16
#define HCCL_MAX_DESCRIPTION 255
#define HCCL_COMM_TIMEOUT 0 /* as a channel wait's timeout: the communicator's */

/* The limits of TUTTI_HCCL_CHECK. Too many threads are an error; beyond the others it can miss a
 * race, but invents none. */
#define HCCL_MAX_CHECKED_THREADS 1200 /* streams, threads and hosts that order each other */
#define HCCL_MAX_CHECKED_RANGES 32768 /* accesses to one rank's memory that are remembered */
#define HCCL_MAX_CHECKED_RECORDS 1024 /* records of one notify, not yet waited for, kept apart */

/* Results, types and reductions have the values of their counterparts in <tutti.h>. */
typedef enum HcclResult {
    HCCL_SUCCESS = 0,
    HCCL_E_INVALID = 1,
    HCCL_E_UNSUPPORTED = 2,
    HCCL_E_NO_MEMORY = 3,
    HCCL_E_SYSTEM = 4,
    HCCL_E_TIMEOUT = 5,
    HCCL_E_PEER_FAILED = 6,
    HCCL_E_MISMATCH = 7,
    HCCL_E_ABORTED = 8,
    HCCL_RESULT_LIMIT = 0x7fffffff
} HcclResult;

typedef enum HcclDataType {
    HCCL_DATA_TYPE_INT8 = 0,
    HCCL_DATA_TYPE_UINT8 = 1,
    HCCL_DATA_TYPE_INT16 = 2,
    HCCL_DATA_TYPE_UINT16 = 3,
    HCCL_DATA_TYPE_INT32 = 4,
    HCCL_DATA_TYPE_UINT32 = 5,
    HCCL_DATA_TYPE_INT64 = 6,
    HCCL_DATA_TYPE_UINT64 = 7,
    HCCL_DATA_TYPE_FP16 = 8,
    HCCL_DATA_TYPE_BFP16 = 9,
    HCCL_DATA_TYPE_FP32 = 10,
    HCCL_DATA_TYPE_FP64 = 11,
    HCCL_DATA_TYPE_LIMIT = 0x7fffffff
} HcclDataType;

typedef enum HcclReduceOp {
    HCCL_REDUCE_SUM = 0,
    HCCL_REDUCE_PROD = 1,
    HCCL_REDUCE_MIN = 2,
    HCCL_REDUCE_MAX = 3,
    HCCL_REDUCE_LIMIT = 0x7fffffff
} HcclReduceOp;

typedef struct tutti_hccl_comm *HcclComm;
typedef struct tutti_hccl_stream *aclrtStream;
typedef struct tutti_hccl_thread *ThreadHandle;
typedef struct tutti_hccl_channel *ChannelHandle;

/* This host thread's last failure in this layer. Never NULL. The text stays until the next one. */
const char *HcclGetLastError(void);

/* Bytes in one element; 0 if dataType is no type. */
uint64_t HcclDataTypeSize(HcclDataType dataType);

/* ---- Communicators ---- */

typedef struct HcclCommConfig {
    size_t structSize; /* sizeof(HcclCommConfig); zero the fields you do not use */
    const tutti_comm_params_t
        *params;         /* how ranks bootstrap, as in tutti_comm_create; may be NULL */
    uint64_t bufferSize; /* of the HCCL buffer; ranks agree; 0 takes the default */
} HcclCommConfig;

/* Collective. With config == NULL, ranks bootstrap through their launcher. */
HcclResult HcclCommInit(const HcclCommConfig *config, HcclComm *comm);

/* Gives unfinished tasks one second, then aborts them. Frees everything, whatever it returns.
 * Returns an error only if no synchronizing call has reported it. NULL is allowed.
 * With TUTTI_HCCL_CHECK=1 it waits for every rank, and then gives HCCL_E_INVALID for records that
 * nobody waited for, or an operator that was not ended. */
HcclResult HcclCommDestroy(HcclComm comm);

/* Ends the tasks of every rank with HCCL_E_ABORTED. */
HcclResult HcclCommAbort(HcclComm comm);

HcclResult HcclGetRankId(HcclComm comm, uint32_t *rank);
HcclResult HcclGetRankSize(HcclComm comm, uint32_t *rankSize);

/* This rank's HCCL buffer: the device memory that peers reach through channels. */
HcclResult HcclGetBuffer(HcclComm comm, void **buffer, uint64_t *size);

/* ---- Device memory ----
 *
 * Each local range that a task touches must lie inside one allocation or the HCCL buffer. */

typedef enum HcclMemcpyKind {
    HCCL_MEMCPY_HOST_TO_DEVICE = 0,
    HCCL_MEMCPY_DEVICE_TO_HOST = 1,
    HCCL_MEMCPY_DEVICE_TO_DEVICE = 2,
    HCCL_MEMCPY_LIMIT = 0x7fffffff
} HcclMemcpyKind;

/* Local. Registered memory, aligned to 64 bytes and not cleared. A size of 0 gives NULL. */
HcclResult HcclMemAlloc(HcclComm comm, uint64_t size, void **memory);

/* Later calls refuse the memory; tasks already enqueued keep it until they end. NULL is allowed. */
HcclResult HcclMemFree(HcclComm comm, void *memory);

/* Copies at once, without waiting for any stream. */
HcclResult HcclMemcpy(HcclComm comm, void *dst, const void *src, uint64_t size,
                      HcclMemcpyKind kind);

/* Host memory must stay valid until the copy has run. */
HcclResult HcclMemcpyAsync(void *dst, const void *src, uint64_t size, HcclMemcpyKind kind,
                           aclrtStream stream);

/* ---- Streams, threads and channels ---- */

HcclResult HcclStreamCreate(HcclComm comm, aclrtStream *stream);

/* Returns at once; tasks already enqueued still run. NULL is allowed. */
HcclResult HcclStreamDestroy(aclrtStream stream);

/* Waits for the tasks enqueued so far, and gives the communicator's first error. */
HcclResult HcclStreamSynchronize(aclrtStream stream);

/* The same without waiting: *done says whether every task has ended. */
HcclResult HcclStreamQuery(aclrtStream stream, bool *done);

/* The stream's own queue: the primary thread of the operators on it. */
HcclResult HcclStreamGetThread(aclrtStream stream, ThreadHandle *thread);

/* Secondary thread number `index`, below HCCL_MAX_THREADS. It starts when first asked for. */
HcclResult HcclGetThread(HcclComm comm, uint32_t index, ThreadHandle *thread);

/* Like HcclStreamSynchronize. */
HcclResult HcclThreadSynchronize(ThreadHandle thread);

/* Local. Channel number `index` to another rank, below HCCL_CHANNELS_PER_PEER. Its other end is the
 * peer's channel of that number to this rank. */
HcclResult HcclGetChannel(HcclComm comm, uint32_t peer, uint32_t index, ChannelHandle *channel);

/* The peer's HCCL buffer. The address is for the primitives below; the host cannot touch it. */
HcclResult HcclChannelGetBuffer(ChannelHandle channel, void **buffer, uint64_t *size);

/* ---- Primitives ----
 *
 * Reductions compute dst[i] = dst[i] op src[i]. Those of one rank into overlapping ranges exclude
 * each other, so several threads may reduce into one place. */

/* dst and src are the same or do not overlap. */
HcclResult HcommLocalCopyOnThread(ThreadHandle thread, void *dst, const void *src, uint64_t size);
HcclResult HcommLocalReduceOnThread(ThreadHandle thread, void *dst, const void *src, uint64_t count,
                                    HcclDataType dataType, HcclReduceOp op);

/* src is in the peer's buffer. */
HcclResult HcommReadOnThread(ThreadHandle thread, ChannelHandle channel, void *dst, const void *src,
                             uint64_t size);
HcclResult HcommReadReduceOnThread(ThreadHandle thread, ChannelHandle channel, void *dst,
                                   const void *src, uint64_t count, HcclDataType dataType,
                                   HcclReduceOp op);

/* dst is in the peer's buffer. */
HcclResult HcommWriteOnThread(ThreadHandle thread, ChannelHandle channel, void *dst,
                              const void *src, uint64_t size);

/* A notify counts: each record lets one wait pass, whichever comes first. Whoever passes sees what
 * the recording thread did before the record. A timeout, of 1 or more, starts when the wait's
 * turn comes. */

/* Records notify `index` of the thread `target`, below HCCL_THREAD_NOTIFIES. */
HcclResult HcommThreadNotifyRecordOnThread(ThreadHandle thread, ThreadHandle target,
                                           uint32_t index);
HcclResult HcommThreadNotifyWaitOnThread(ThreadHandle thread, uint32_t index, uint32_t timeout);

/* Records notify `index` at the channel's other end, below HCCL_CHANNEL_NOTIFIES. The wait also
 * takes HCCL_COMM_TIMEOUT. */
HcclResult HcommChannelNotifyRecordOnThread(ThreadHandle thread, ChannelHandle channel,
                                            uint32_t index);
HcclResult HcommChannelNotifyWaitOnThread(ThreadHandle thread, ChannelHandle channel,
                                          uint32_t index, uint32_t timeout);

/* Collective, and optional: brackets an operator of your own as the built-in ones are. Begin waits
 * until the communicator's earlier operators have ended, on any stream, then fails with
 * HCCL_E_MISMATCH unless every rank gave the same text (at most HCCL_MAX_DESCRIPTION bytes). */
HcclResult HcommOperatorBeginOnThread(ThreadHandle thread, const char *description);
HcclResult HcommOperatorEndOnThread(ThreadHandle thread);

/* ---- Operators ----
 *
 * These run Tutti's native algorithms. Buffers are device memory, aligned to their element. In
 * place works as in <tutti.h>; any other overlap is refused. Ranks that disagree, or of which only
 * some were refused, get HCCL_E_MISMATCH when they synchronize. */

HcclResult HcclAllReduce(void *sendBuf, void *recvBuf, uint64_t count, HcclDataType dataType,
                         HcclReduceOp op, HcclComm comm, aclrtStream stream);

/* recvBuf holds sendCount elements for each rank. */
HcclResult HcclAllGather(void *sendBuf, void *recvBuf, uint64_t sendCount, HcclDataType dataType,
                         HcclComm comm, aclrtStream stream);

/* sendBuf holds recvCount elements for each rank. */
HcclResult HcclReduceScatter(void *sendBuf, void *recvBuf, uint64_t recvCount,
                             HcclDataType dataType, HcclReduceOp op, HcclComm comm,
                             aclrtStream stream);

/* sendCounts and sendDispls are host arrays of one uint64_t a rank, in elements, read during the
 * call and the same on every rank. recvCount equals this rank's entry of sendCounts. Out of place
 * only. Takes the signed integers, FP16, BFP16 and FP32. */
HcclResult HcclReduceScatterV(void *sendBuf, const void *sendCounts, const void *sendDispls,
                              void *recvBuf, uint64_t recvCount, HcclDataType dataType,
                              HcclReduceOp op, HcclComm comm, aclrtStream stream);

HcclResult HcclBroadcast(void *buf, uint64_t count, HcclDataType dataType, uint32_t root,
                         HcclComm comm, aclrtStream stream);

/* A send may hold up its stream until the receive runs. */
HcclResult HcclSend(void *sendBuf, uint64_t count, HcclDataType dataType, uint32_t peer,
                    HcclComm comm, aclrtStream stream);
HcclResult HcclRecv(void *recvBuf, uint64_t count, HcclDataType dataType, uint32_t peer,
                    HcclComm comm, aclrtStream stream);

/* ---- Orchestrated operators ----
 *
 * The same operators, built from the primitives as TUTTI_HCCL_ALGO says. They overwrite the HCCL
 * buffer, so sendBuf and recvBuf lie outside it. They use the last HCCL_ORCHESTRATION_THREADS
 * secondary threads, as many of the last notifies of the stream's thread, and each peer's last
 * channel. */

#define HCCL_ORCHESTRATION_THREADS 4

HcclResult HcclOrchestratedAllReduce(void *sendBuf, void *recvBuf, uint64_t count,
                                     HcclDataType dataType, HcclReduceOp op, HcclComm comm,
                                     aclrtStream stream);
HcclResult HcclOrchestratedAllGather(void *sendBuf, void *recvBuf, uint64_t sendCount,
                                     HcclDataType dataType, HcclComm comm, aclrtStream stream);
HcclResult HcclOrchestratedReduceScatter(void *sendBuf, void *recvBuf, uint64_t recvCount,
                                         HcclDataType dataType, HcclReduceOp op, HcclComm comm,
                                         aclrtStream stream);
HcclResult HcclOrchestratedReduceScatterV(void *sendBuf, const void *sendCounts,
                                          const void *sendDispls, void *recvBuf, uint64_t recvCount,
                                          HcclDataType dataType, HcclReduceOp op, HcclComm comm,
                                          aclrtStream stream);

#ifdef __cplusplus
}
#endif

#endif
