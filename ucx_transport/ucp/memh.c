/* Registration of memory with UCX, and the keys by which peers reach it. */
#include <stdlib.h>

#include "ucx_transport/memory.h"
#include "ucx_transport/ucp/hooks.h"
#include "ucx_transport/ucp/worker.h"

typedef struct tt_retired_memh {
    LIST_ENTRY(tt_retired_memh) link;
    tt_memh_t *memh;
} retired_t;

static ucs_status_t map(tt_worker_t *worker, const void *data, size_t bytes, tt_memh_t **result)
{
    ucp_mem_map_params_t params = {.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS |
                                                 UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                                                 UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE,
                                   .address = (void *)data,
                                   .length = bytes,
                                   .memory_type = UCS_MEMORY_TYPE_HOST};
    tt_memh_t *memh = calloc(1, sizeof *memh);

    if (!memh)
        return UCS_ERR_NO_MEMORY;
    tt_ucx_mute(worker->job->params.log);

    ucs_status_t status = ucp_mem_map(worker->context, &params, &memh->handle);
    tt_ucx_mute(NULL);
    memh->holders = 1;
    if (status == UCS_OK)
        *result = memh;
    else
        free(memh);
    return status;
}

tutti_status_t tt_memh_map(tt_worker_t *worker, void *data, size_t bytes, tt_memh_t **memh)
{
    TT_TRY(tt_pinning_check(&worker->pinning, bytes));

    ucs_status_t status = map(worker, data, bytes, memh);
    if (status == UCS_OK)
        return TUTTI_OK;
    return tt_fail(status == UCS_ERR_NO_MEMORY ? TUTTI_ERR_NO_MEMORY : TUTTI_ERR_SYSTEM,
                   "UCX cannot register %zu bytes: %s; the memory must be writable and within the "
                   "memlock limit (ulimit -l). %s",
                   bytes, ucs_status_string(status), tt_ucx_muted_error());
}

tutti_status_t tt_memh_register(tt_job_transport_t *job, void *data, size_t bytes, tt_memh_t **memh)
{
    *memh = NULL;
    if (!job->worker || !job->worker->pinning.needed)
        return TUTTI_OK;
    pthread_mutex_lock(&job->lock);

    tutti_status_t status = tt_memh_map(job->worker, data, bytes, memh);
    pthread_mutex_unlock(&job->lock);
    return status;
}

/* The largest of the running collective's buffers that holds the range, or else the range. */
static tt_span_t whole_buffer(const tt_buffers_t *buffers, const void *data, size_t bytes)
{
    tt_span_t whole = {data, bytes};

    for (const tt_span_t *span = buffers->spans; span < buffers->spans + TT_COUNT(buffers->spans);
         span++)
        if (span->bytes > whole.bytes &&
            (uintptr_t)data - (uintptr_t)span->data <= span->bytes - bytes)
            whole = *span;
    return whole;
}

/* The registration stays in UCX's cache after its release, so using a buffer again is cheap. */
tt_memh_t *tt_memh_borrow(tt_transport_t *transport, const void *data, size_t bytes)
{
    tt_worker_t *worker = transport->job->worker;
    tt_memh_t *memh = tt_memory_memh(transport, data, bytes);

    if (memh)
        return memh;

    tt_span_t whole = whole_buffer(&transport->buffers, data, bytes);
    pthread_mutex_lock(&worker->job->lock);
    if (tt_regions_admit(&worker->regions, &worker->pinning, whole.data, whole.bytes, bytes))
        map(worker, whole.data, whole.bytes, &memh);
    pthread_mutex_unlock(&worker->job->lock);
    return memh;
}

tt_memh_t *tt_memh_share(tt_memh_t *memh)
{
    if (memh)
        memh->holders++;
    return memh;
}

void tt_memh_drop(tt_worker_t *worker, tt_memh_t *memh)
{
    if (!memh || --memh->holders > 0)
        return;
    if (memh->rkey)
        ucp_rkey_buffer_release(memh->rkey);
    ucp_mem_unmap(worker->context, memh->handle);
    free(memh);
}

void tt_memh_release(tt_job_transport_t *job, tt_memh_t *memh)
{
    if (!memh)
        return;
    pthread_mutex_lock(&job->lock);
    tt_memh_drop(job->worker, memh);
    pthread_mutex_unlock(&job->lock);
}

void tt_memh_retire(tt_transport_t *transport, tt_memh_t *memh)
{
    tt_address_range_t *address = TT_CONTAINER(transport->address, tt_address_range_t, range);
    retired_t *retired = memh ? malloc(sizeof *retired) : NULL;

    if (!retired) {
        tt_memh_release(transport->job, memh);
        return;
    }
    retired->memh = memh;
    LIST_INSERT_HEAD(&address->memhs, retired, link);
}

void tt_worker_release_retired(tt_worker_t *worker, tt_address_range_t *address)
{
    for (retired_t *retired = LIST_FIRST(&address->memhs), *next; retired; retired = next) {
        next = LIST_NEXT(retired, link);
        tt_memh_drop(worker, retired->memh);
        free(retired);
    }
}

void tt_memh_describe(tt_job_transport_t *job, tt_memh_t *memh, tt_descriptor_t *descriptor)
{
    if (!memh)
        return;
    pthread_mutex_lock(&job->lock);
    if (!memh->rkey &&
        ucp_rkey_pack(job->worker->context, memh->handle, &memh->rkey, &memh->rkey_bytes) != UCS_OK)
        memh->rkey = NULL;
    if (memh->rkey && memh->rkey_bytes <= sizeof descriptor->rkey) {
        memcpy(descriptor->rkey, memh->rkey, memh->rkey_bytes);
        descriptor->rkey_bytes = memh->rkey_bytes;
    }
    pthread_mutex_unlock(&job->lock);
}
