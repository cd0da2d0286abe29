#include "hccl/channel.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "hccl/arguments.h"
#include "hccl/memory.h"

/* A peer's buffer is named by addresses reserved here. They behave alike on every link, and cannot
 * be mistaken for local memory or for another peer's. */
static HcclResult reserve_addresses(HcclComm comm, tt_hccl_peer_t *peer)
{
    void *buffer = mmap(NULL, comm->buffer_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    tt_hccl_region_t *region;

    if (buffer == MAP_FAILED)
        return tt_hccl_no_memory("the addresses of a peer's buffer");

    HcclResult result =
        tt_hccl_add_region(comm, TT_HCCL_PEER_BUFFER, buffer, comm->buffer_size, &region);
    if (result != HCCL_SUCCESS) {
        munmap(buffer, comm->buffer_size);
        return result;
    }
    for (uint32_t index = 0; index < HCCL_CHANNELS_PER_PEER; index++)
        peer->channels[index].buffer = buffer;
    return HCCL_SUCCESS;
}

static tt_hccl_peer_t *make_peer(HcclComm comm, uint32_t rank)
{
    tt_hccl_peer_t *peer = malloc(sizeof *peer);

    if (!peer)
        return NULL;
    for (uint32_t id = 0; id < TT_HCCL_IDS_PER_PEER; id++)
        peer->notifies[id] = (tt_hccl_notify_t){.peer = rank, .id = id};
    for (uint32_t index = 0; index < HCCL_CHANNELS_PER_PEER; index++)
        peer->channels[index] = (struct tutti_hccl_channel){
            comm, &peer->notifies[index * HCCL_CHANNEL_NOTIFIES], rank, index, NULL};
    return peer;
}

HcclResult tt_hccl_get_peer(HcclComm comm, uint32_t rank, tt_hccl_peer_t **peer)
{
    pthread_mutex_lock(&comm->lock);
    if (!comm->peers[rank])
        comm->peers[rank] = make_peer(comm, rank);
    *peer = comm->peers[rank];
    pthread_mutex_unlock(&comm->lock);
    return *peer ? HCCL_SUCCESS : tt_hccl_no_memory("a peer's channels");
}

void tt_hccl_free_peers(HcclComm comm)
{
    for (uint32_t rank = 0; comm->peers && rank < comm->size; rank++) {
        if (comm->peers[rank] && comm->peers[rank]->channels[0].buffer)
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

    tt_hccl_peer_t *state;
    *channel = NULL;
    TT_HCCL_TRY(tt_hccl_get_peer(comm, peer, &state));
    pthread_mutex_lock(&comm->lock);
    HcclResult result = state->channels[0].buffer ? HCCL_SUCCESS : reserve_addresses(comm, state);
    *channel = result == HCCL_SUCCESS ? &state->channels[index] : NULL;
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
