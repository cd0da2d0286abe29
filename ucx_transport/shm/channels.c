/* A communicator's shared memory. */
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "ucx_transport/shm/host.h"
#include "util/system.h"

/* The rings of all the channels that leave one rank. */
#define RING_BUDGET (512 * TT_KIB)
#define LARGEST_RING (64 * TT_KIB)
#define SMALLEST_RING (2 * TT_SHORT_BYTES)
/* A peer may have died in the middle of writing to a window. */
#define WRITER_SECONDS 0.5

static size_t staging_bytes(int count)
{
    size_t bytes = LARGEST_RING;

    while (bytes * (size_t)count > RING_BUDGET && bytes > SMALLEST_RING)
        bytes /= 2;
    return bytes;
}

/* The pools follow the channels, each on pages of its own. */
static size_t pool_offset(int count, bool oversubscribed, int index)
{
    size_t channel = sizeof(tt_channel_t) + staging_bytes(count);
    size_t before =
        TT_EXTENT_HEADER_BYTES + (size_t)count * (sizeof(tt_presence_t) + (size_t)count * channel);
    size_t page = tt_page_bytes();
    tt_pool_t pool;

    return tt_round_up(before, page) +
           (size_t)index * tt_round_up(tt_pool_init(&pool, count, oversubscribed), page);
}

size_t tt_channels_bytes(int count, bool oversubscribed)
{
    return pool_offset(count, oversubscribed, count);
}

static tt_presence_t *presence_of(const tt_channels_t *channels, int index)
{
    return (tt_presence_t *)(channels->extent.base + TT_EXTENT_HEADER_BYTES) + index;
}

static tt_channel_t *channel_of(const tt_channels_t *channels, int from, int to)
{
    size_t index = (size_t)from * (size_t)channels->count + (size_t)to;

    return (tt_channel_t *)((char *)presence_of(channels, channels->count) +
                            index * (sizeof(tt_channel_t) + channels->staging_bytes));
}

tutti_status_t tt_channels_create(tt_transport_t *transport, uint64_t *offset)
{
    const tt_transport_params_t *params = &transport->params;
    bool oversubscribed = transport->facts.oversubscribed;
    tt_channels_t *channels = transport->channels = calloc(1, sizeof *channels);

    if (!channels || !(channels->indexes = calloc((size_t)params->size, sizeof(int))))
        return tt_no_memory("the mapped link");
    channels->host = transport->job->host;
    for (int r = 0; r < params->size; r++) {
        if (params->host_of[r] != params->host_of[params->rank])
            continue;
        if (channels->count == 0)
            channels->leader = r;
        channels->indexes[r] = channels->count++;
    }
    channels->index = channels->indexes[params->rank];
    channels->staging_bytes = staging_bytes(channels->count);
    tt_pool_init(&channels->pool, channels->count, oversubscribed);
    if (channels->index != 0)
        return TUTTI_OK;
    TT_TRY(tt_host_create_extent(channels->host, tt_channels_bytes(channels->count, oversubscribed),
                                 channels->count, &channels->extent));
    *offset = channels->extent.offset;
    return TUTTI_OK;
}

tutti_status_t tt_channels_attach(tt_transport_t *transport, const tt_transport_address_t *all)
{
    tt_channels_t *channels = transport->channels;
    tt_extent_t *extent = &channels->extent;
    bool oversubscribed = transport->facts.oversubscribed;

    if (channels->index != 0) {
        extent->offset = all[channels->leader].channels;
        extent->bytes = tt_channels_bytes(channels->count, oversubscribed);
        TT_TRY(
            tt_memfd_map(channels->host->arena.fd, extent->offset, extent->bytes, &extent->base));
    }
    /* A forked child has no use for it, and a core dump would touch all of it. */
    madvise(extent->base, extent->bytes, MADV_DONTFORK);
    madvise(extent->base, extent->bytes, MADV_DONTDUMP);
    channels->pool.base =
        extent->base + pool_offset(channels->count, oversubscribed, channels->index);
    channels->presence = presence_of(channels, channels->index);
    return TUTTI_OK;
}

static int compare_locals(const void *job_rank, const void *local)
{
    return *(const int *)job_rank - ((const tt_local_t *)local)->job_rank;
}

void tt_mapped_open(tt_peer_t *peer)
{
    const tt_channels_t *channels = peer->transport->channels;
    const tt_host_t *host = channels->host;
    tt_shm_peer_t *shm = tt_shm_peer(peer);
    int index = channels->indexes[peer->rank];

    TT_ASSERT(channels->presence);
    shm->local = bsearch(&peer->job_rank, host->locals, (size_t)host->count, sizeof *host->locals,
                         compare_locals);
    shm->end.out = channel_of(channels, channels->index, index);
    shm->end.in = channel_of(channels, index, channels->index);
    shm->end.presence = presence_of(channels, index);
    shm->end.doorbell = shm->local->contact.doorbell;
    shm->end.own_doorbell = host->job->params.doorbell;
    shm->end.staging_bytes = channels->staging_bytes;
}

void tt_channels_expect_ring(tt_channels_t *channels)
{
    atomic_store(&channels->presence->expects_ring, true);
}

/* A writer counts itself and then reads `abandoned`, so one of the two sides sees the other. */
void tt_channels_abandon(tt_channels_t *channels)
{
    double deadline = tt_now() + WRITER_SECONDS;

    if (!channels->presence)
        return;
    atomic_store(&channels->presence->abandoned, true);
    while (atomic_load(&channels->presence->writers) && tt_now() < deadline)
        sched_yield();
    tt_fence(memory_order_seq_cst);
}

void tt_channels_destroy(tt_channels_t *channels)
{
    if (!channels)
        return;
    tt_mappings_free(channels);
    if (channels->extent.base)
        tt_host_release_extent(channels->host, &channels->extent);
    free(channels->bounce);
    free(channels->indexes);
    free(channels);
}
