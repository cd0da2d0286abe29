#include "hccl/channel.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "hccl/arguments.h"
#include "hccl/memory.h"

struct tt_hccl_peer {
    struct tutti_hccl_channel channels[HCCL_CHANNELS_PER_PEER];
};

/* A peer's buffer is named by addresses reserved here. They behave alike on every link, and cannot
 * be mistaken for local memory or for another peer's. */
static HcclResult reserve_addresses(HcclComm comm, void **buffer)
{
    *buffer = mmap(NULL, comm->buffer_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (*buffer == MAP_FAILED)
        return tt_hccl_no_memory("the addresses of a peer's buffer");

    HcclResult result = tt_hccl_add_region(comm, TT_HCCL_PEER_BUFFER, *buffer, comm->buffer_size);
    if (result != HCCL_SUCCESS)
        munmap(*buffer, comm->buffer_size);
    return result;
}

static HcclResult add_peer(HcclComm comm, uint32_t rank)
{
    tt_hccl_peer_t *peer = malloc(sizeof *peer);
    void *buffer = NULL;
    HcclResult result = peer ? reserve_addresses(comm, &buffer) : tt_hccl_no_memory("a channel");

    if (result != HCCL_SUCCESS) {
        free(peer);
        return result;
    }
    for (uint32_t index = 0; index < HCCL_CHANNELS_PER_PEER; index++)
        peer->channels[index] = (struct tutti_hccl_channel){comm, rank, index, buffer};
    comm->peers[rank] = peer;
    return HCCL_SUCCESS;
}

void tt_hccl_free_channels(HcclComm comm)
{
    for (uint32_t rank = 0; comm->peers && rank < comm->size; rank++) {
        if (comm->peers[rank])
            munmap(comm->peers[rank]->channels[0].buffer, comm->buffer_size);
        free(comm->peers[rank]);
    }
    free(comm->peers);
}

HcclResult HcclGetChannel(HcclComm comm, uint32_t peer, uint32_t index, ChannelHandle *channel)
{
    TT_HCCL_NEED(comm);
    TT_HCCL_NEED(channel);
    TT_HCCL_TRY(tt_hccl_check_index("peer", peer, comm->size));
    TT_HCCL_TRY(tt_hccl_check_index("the channel's index", index, HCCL_CHANNELS_PER_PEER));
    if (peer == comm->rank)
        return tt_hccl_refuse("peer is %u, this rank; a channel leads to another", peer);

    pthread_mutex_lock(&comm->lock);
    HcclResult result = comm->peers[peer] ? HCCL_SUCCESS : add_peer(comm, peer);
    *channel = result == HCCL_SUCCESS ? &comm->peers[peer]->channels[index] : NULL;
    pthread_mutex_unlock(&comm->lock);
    return result;
}

HcclResult HcclChannelGetBuffer(ChannelHandle channel, void **buffer, uint64_t *size)
{
    TT_HCCL_NEED(channel);
    TT_HCCL_NEED(buffer);
    TT_HCCL_NEED(size);
    *buffer = channel->buffer;
    *size = channel->comm->buffer_size;
    return HCCL_SUCCESS;
}

HcclResult tt_hccl_remote_offset(ChannelHandle channel, const char *name, const void *address,
                                 size_t size, size_t *offset)
{
    size_t limit = channel->comm->buffer_size;

    *offset = size > 0 ? (uintptr_t)address - (uintptr_t)channel->buffer : 0;
    if (*offset > limit || size > limit - *offset)
        return tt_hccl_refuse("%s needs %zu bytes at %p, outside the buffer of rank %u: %zu bytes "
                              "at %p, as HcclChannelGetBuffer gives them",
                              name, size, address, channel->peer, limit, channel->buffer);
    return HCCL_SUCCESS;
}
