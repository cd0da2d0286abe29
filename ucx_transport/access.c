/* Reads and writes of a window. */
#include "ucx_transport/shm/reference.h"
#include "ucx_transport/ucp/bounce.h"
#include "ucx_transport/ucp/emulated_rma.h"
#include "ucx_transport/window_state.h"

#define WRITE_PIECE (4 * TT_MIB)

static const tt_reducer_t *reducer_of(const tt_access_t *access)
{
    return access->reducer.kernel || access->reducer.function ? &access->reducer : NULL;
}

void tt_access_mapped(const tt_access_t *access, char *mapping)
{
    const tt_iov_t *local = &access->local;
    char *remote = mapping + access->offset;

    if (reducer_of(access))
        tt_reduce(&access->reducer, local->data, local->own, remote, local->bytes);
    else if (access->is_write)
        memmove(remote, local->data, local->bytes);
    else
        memmove(local->data, remote, local->bytes);
}

/* The owner sets `abandoned` and then waits for `writers`, so one of the two sees the other. */
static tt_progress_t copy_to_owner(tt_transport_t *transport, const tt_access_t *access,
                                   uint64_t address, size_t done)
{
    const tt_shm_peer_t *owner = access->transfer.peer->neighbour;
    tt_progress_t step = TT_DONE;

    atomic_fetch_add(&owner->presence->writers, 1);
    if (atomic_load(&owner->presence->abandoned))
        step = tt_failed(transport, TUTTI_ERR_PEER_FAILED, access->peer,
                         "rank %d gave up its communicator before rank %d wrote to its window",
                         access->peer, transport->params.rank);
    else if (!tt_kernel_write(owner->pid, address + done, access->local.data + done,
                              tt_min(WRITE_PIECE, access->local.bytes - done)))
        step = tt_failed_kernel_copy(transport, access->peer);
    atomic_fetch_sub(&owner->presence->writers, 1);
    return step;
}

static tt_progress_t through_kernel(tt_transport_t *transport, tt_access_t *access,
                                    uint64_t address)
{
    const tt_iov_t *local = &access->local;

    if (!access->is_write)
        return tt_reference_pull(transport, &(tt_reference_t){0, address, local->bytes},
                                 &access->transfer);
    for (size_t done = 0; done < local->bytes; done += WRITE_PIECE)
        if (copy_to_owner(transport, access, address, done) == TT_FAILED)
            return TT_FAILED;
    return TT_DONE;
}

/* Writes all that is left or, if UCX cannot pin that, as much as a slot holds. */
static tt_progress_t write_piece(tt_transport_t *transport, tt_access_t *access)
{
    const tt_target_t *target = &access->window->targets[access->peer];
    tt_iov_iter_t *iter = &access->transfer.iter;
    tt_fragment_t *fragment = &access->pipeline.lanes[0];
    size_t bytes = iter->left;
    uint64_t address = target->address + access->offset + (access->local.bytes - bytes);
    char *data = tt_iter_data(iter);
    const tt_memh_t *memh = tt_memory_memh(transport, data, bytes);

    fragment->slot = NULL;
    if (memh || tt_net_can_read(&transport->net, data, bytes)) {
        tt_iter_skip(iter, bytes);
    } else {
        if (tt_slot_take(transport, &fragment->slot) == TT_FAILED)
            return TT_FAILED;
        data = fragment->slot->segment.base;
        memh = &fragment->slot->memh;
        bytes = tt_min(bytes, transport->slot_bytes);
        tt_iter_pack(iter, false, data, bytes);
    }
    tt_remote_write(transport, &fragment->op, &access->pipeline.lanes[1].op, data,
                    (tt_rma_range_t){access->peer, &target->key, address, bytes}, memh);
    return TT_MOVED;
}

static tt_progress_t through_ucx(tt_transport_t *transport, tt_access_t *access,
                                 tt_target_t *target)
{
    uint64_t address = target->address + access->offset;
    const tt_iov_t *local = &access->local;

    if (!target->key.handle &&
        tt_rkey_open(transport, access->peer, target->packed_key, &target->key) == TT_FAILED)
        return TT_FAILED;
    access->pipeline.posted = access->pipeline.retired = 0;
    if (access->is_write && write_piece(transport, access) == TT_FAILED)
        return TT_FAILED;
    if (!access->is_write)
        tt_pipeline_begin(&access->pipeline, &access->transfer, local->bytes, &target->key,
                          address);
    access->pipeline.is_access = true;
    return tt_access_advance(transport, access);
}

tt_progress_t tt_access_start(tt_transport_t *transport, tt_access_t *access)
{
    tt_target_t *target = &access->window->targets[access->peer];
    tt_peer_t *peer = &transport->peers[access->peer];

    if (!access->local.bytes)
        return TT_DONE;
    if (target->mapping) {
        tt_access_mapped(access, target->mapping);
        return TT_DONE;
    }
    access->transfer = (tt_transfer_t){.iter = {&access->local, 0, access->local.bytes},
                                       .reducer = reducer_of(access),
                                       .unit = access->reducer.unit,
                                       .peer = peer};
    if (peer->neighbour && transport->host.kernel_copy)
        return through_kernel(transport, access, target->address + access->offset);
    return through_ucx(transport, access, target);
}

tt_progress_t tt_access_advance(tt_transport_t *transport, tt_access_t *access)
{
    if (!access->is_write)
        return tt_pipeline_recv(transport, &access->pipeline, &access->transfer);
    for (int i = 0; i < 2; i++) {
        const tt_op_t *op = &access->pipeline.lanes[i].op;

        if (op->request)
            return TT_IDLE;
        if (op->status != UCS_OK)
            return tt_failed_op(transport, access->peer, op);
    }
    tt_slot_give_back(transport, &access->pipeline.lanes[0].slot);
    return access->transfer.iter.left ? write_piece(transport, access) : TT_DONE;
}
