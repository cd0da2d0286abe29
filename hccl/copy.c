/* Copies and reductions inside one rank. */
#include <string.h>

#include "hccl/arguments.h"
#include "hccl/check/check.h"
#include "hccl/failure.h"
#include "hccl/thread.h"

static HcclResult check_apart(const void *dst, const void *src, size_t size)
{
    if (dst != src && tt_hccl_overlap(dst, size, src, size))
        return tt_hccl_refuse(
            "the %zu bytes at dst %p and at src %p overlap; they must be apart or "
            "the same",
            size, dst, src);
    return HCCL_SUCCESS;
}

static HcclResult plan_copy(HcclComm comm, void *dst, const void *src, size_t size,
                            HcclMemcpyKind kind, tt_hccl_task_t *task)
{
    bool to_host = kind == HCCL_MEMCPY_DEVICE_TO_HOST;
    bool from_host = kind == HCCL_MEMCPY_HOST_TO_DEVICE;

    if ((unsigned)kind > HCCL_MEMCPY_DEVICE_TO_DEVICE)
        return tt_hccl_refuse("kind is %d; allowed: an HCCL_MEMCPY_ value", (int)kind);
    TT_HCCL_TRY((to_host ? tt_hccl_check_host : tt_hccl_check_device)(comm, "dst", dst, size));
    TT_HCCL_TRY((from_host ? tt_hccl_check_host : tt_hccl_check_device)(comm, "src", src, size));
    *task = (tt_hccl_task_t){.kind = TT_TASK_COPY,
                             .dst = dst,
                             .src = src,
                             .dst_size = to_host ? 0 : size,
                             .src_size = from_host ? 0 : size,
                             .count = dst == src ? 0 : size};
    return check_apart(dst, src, size);
}

static HcclResult enqueue_copy(ThreadHandle thread, void *dst, const void *src, size_t size,
                               HcclMemcpyKind kind, tt_hccl_site_t site)
{
    tt_hccl_task_t task;

    TT_HCCL_TRY(plan_copy(thread->comm, dst, src, size, kind, &task));
    task.site = site;
    return task.count > 0 ? tt_hccl_enqueue(thread, &task) : HCCL_SUCCESS;
}

/* A fault ends the communicator, as that of a task does. After a failure the program may still read
 * its memory, and the order of the tasks is no longer known. */
static HcclResult check_host_copy(HcclComm comm, tt_hccl_task_t *copy)
{
    pthread_mutex_lock(&comm->lock);
    bool has_failed = comm->failure != HCCL_SUCCESS;
    pthread_mutex_unlock(&comm->lock);
    if (has_failed)
        return HCCL_SUCCESS;

    HcclResult result = tt_hccl_hold(comm, "dst", copy->dst, copy->dst_size, &copy->dst_region);
    if (result == HCCL_SUCCESS)
        result = tt_hccl_hold(comm, "src", copy->src, copy->src_size, &copy->src_region);
    if (result == HCCL_SUCCESS)
        result = tt_hccl_check_host_copy(comm, copy);
    tt_hccl_release(comm, copy->dst_region);
    tt_hccl_release(comm, copy->src_region);
    if (result == HCCL_SUCCESS)
        return HCCL_SUCCESS;

    tt_hccl_end_comm(comm, result);
    pthread_mutex_lock(&comm->lock);
    result = tt_hccl_report_failure(comm);
    pthread_mutex_unlock(&comm->lock);
    return result;
}

HcclResult HcclMemcpy(HcclComm comm, void *dst, const void *src, uint64_t size, HcclMemcpyKind kind)
{
    tt_hccl_task_t task;

    TT_HCCL_NEED(comm);
    TT_HCCL_TRY(plan_copy(comm, dst, src, size, kind, &task));
    task.site = TT_HCCL_SITE;
    if (comm->checker)
        TT_HCCL_TRY(check_host_copy(comm, &task));
    if (task.count > 0)
        memcpy(dst, src, task.count);
    return HCCL_SUCCESS;
}

HcclResult HcclMemcpyAsync(void *dst, const void *src, uint64_t size, HcclMemcpyKind kind,
                           aclrtStream stream)
{
    TT_HCCL_NEED(stream);
    return enqueue_copy(tt_hccl_primary(stream), dst, src, size, kind, TT_HCCL_SITE);
}

HcclResult HcommLocalCopyOnThread(ThreadHandle thread, void *dst, const void *src, uint64_t size)
{
    TT_HCCL_NEED(thread);
    return enqueue_copy(thread, dst, src, size, HCCL_MEMCPY_DEVICE_TO_DEVICE, TT_HCCL_SITE);
}

HcclResult HcommLocalReduceOnThread(ThreadHandle thread, void *dst, const void *src, uint64_t count,
                                    HcclDataType dataType, HcclReduceOp op)
{
    tt_hccl_task_t task = {.kind = TT_TASK_REDUCE,
                           .site = TT_HCCL_SITE,
                           .dst = dst,
                           .src = src,
                           .count = count,
                           .type = (tutti_type_t)dataType,
                           .op = (tutti_op_t)op};

    TT_HCCL_NEED(thread);
    TT_HCCL_TRY(tt_hccl_check_reduction(dst, src, count, dataType, op, &task.dst_size));
    task.src_size = task.dst_size;
    TT_HCCL_TRY(check_apart(dst, src, task.dst_size));
    return count > 0 ? tt_hccl_enqueue(thread, &task) : HCCL_SUCCESS;
}
