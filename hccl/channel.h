/* A channel is a peer's range of the window, and a row of the window's counters at each end. */
#ifndef TT_HCCL_CHANNEL_H
#define TT_HCCL_CHANNEL_H

#include "hccl/comm.h"

struct tutti_hccl_channel {
    HcclComm comm;
    tt_hccl_notify_t *notifies; /* its part of the peer's */
    uint32_t peer;
    uint32_t index;
    void *buffer; /* stands for the peer's HCCL buffer */
};

struct tt_hccl_peer {
    struct tutti_hccl_channel channels[HCCL_CHANNELS_PER_PEER];
    tt_hccl_notify_t notifies[TT_HCCL_IDS_PER_PEER];
};

/* Takes the lock. Makes the peer, which may be this rank, when it is first asked for. */
HcclResult tt_hccl_get_peer(HcclComm comm, uint32_t rank, tt_hccl_peer_t **peer);

/* The window's counter, at the channel's other end, that a record by rank `from` raises. */
static inline int tt_hccl_counter(ChannelHandle channel, uint32_t from, uint32_t notify)
{
    return (int)(from * TT_HCCL_NOTIFIES_PER_PEER + channel->index * HCCL_CHANNEL_NOTIFIES +
                 notify);
}

/* Checks that a range lies in the peer's buffer, and gives its offset there. */
HcclResult tt_hccl_remote_offset(ChannelHandle channel, const char *name, const void *address,
                                 size_t size, size_t *offset);

void tt_hccl_free_peers(HcclComm comm);

#endif
