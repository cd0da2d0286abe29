/* Active messages on the mapped link. Two processes have one pair of channels for them, which all
 * their communicators share, and which is mapped when it is first needed. */
#include <stdlib.h>
#include <sys/mman.h>

#include "ucx_transport/shm/host.h"

#define STAGING_BYTES (256 * TT_KIB)

_Static_assert(2 * (TT_AM_LIMIT + sizeof(tt_am_header_t)) < STAGING_BYTES,
               "the largest message must fit wherever the ring stands");

static size_t channel_bytes(void)
{
    return tt_round_up(sizeof(tt_channel_t) + STAGING_BYTES, tt_page_bytes());
}

size_t tt_host_am_bytes(const tt_host_t *host)
{
    return (size_t)host->count * (size_t)(host->count - 1) * channel_bytes();
}

static TT_COLD tutti_status_t open_end(tt_host_t *host, int index)
{
    size_t low = tt_min((size_t)index, (size_t)host->index);
    size_t high = tt_max((size_t)index, (size_t)host->index);
    size_t bytes = 2 * channel_bytes();
    tt_channel_end_t *end = calloc(1, sizeof *end);
    char *pair;

    if (!end)
        return tt_no_memory("a channel for messages");

    tutti_status_t status = tt_memfd_map(
        host->arena.fd, host->table_bytes + (high * (high - 1) / 2 + low) * bytes, bytes, &pair);
    if (status != TUTTI_OK) {
        free(end);
        return status;
    }
    madvise(pair, bytes, MADV_DONTFORK);
    end->out = (tt_channel_t *)(pair + (index < host->index ? bytes / 2 : 0));
    end->in = (tt_channel_t *)(pair + (index < host->index ? 0 : bytes / 2));
    end->presence = &host->presences[index];
    end->doorbell = host->locals[index].contact.doorbell;
    end->own_doorbell = host->job->params.doorbell;
    end->staging_bytes = STAGING_BYTES;
    host->locals[index].ams = end;
    return TUTTI_OK;
}

void tt_host_close_ams(tt_host_t *host)
{
    for (int index = 0; index < host->count; index++) {
        tt_channel_end_t *end = host->locals[index].ams;

        if (end)
            munmap(index < host->index ? end->in : end->out, 2 * channel_bytes());
        free(end);
    }
}

static _Atomic bool *has_sent(const tt_host_t *host, int sender, int receiver)
{
    return &host->has_sent[(size_t)receiver * (size_t)host->count + (size_t)sender];
}

static tt_progress_t post(tt_host_t *host, tt_peer_t *peer, const tt_am_t *am)
{
    tt_local_t *local = tt_shm_peer(peer)->local;
    int index = (int)(local - host->locals);
    size_t bytes = sizeof am->header + am->bytes;

    if (TT_UNLIKELY(!local->ams)) {
        tutti_status_t status = open_end(host, index);

        if (!local->ams)
            return tt_failed_here(peer->transport, status);
    }
    /* The receiver polls only the channels of ranks that have said that they use them. */
    if (TT_UNLIKELY(local->ams->published == 0) &&
        !atomic_exchange(has_sent(host, host->index, index), true))
        atomic_fetch_add(&local->ams->presence->senders, 1);

    tt_cell_t *cell = tt_cell_to_fill(local->ams);
    char *room = cell ? tt_cell_make_room(local->ams, cell, bytes) : NULL;
    if (!room)
        return TT_IDLE;
    if (am->bytes)
        memcpy(room + sizeof am->header, am->payload, am->bytes);
    memcpy(room, &am->header, sizeof am->header);
    tt_cell_publish(local->ams, cell, room, bytes, 0);
    return TT_DONE;
}

tt_progress_t tt_mapped_post(tt_peer_t *peer, tt_am_t *am)
{
    tt_job_transport_t *job = peer->transport->job;

    TT_ASSERT(am->bytes <= TT_AM_LIMIT);
    pthread_mutex_lock(&job->lock);

    tt_progress_t progress = post(job->host, peer, am);
    pthread_mutex_unlock(&job->lock);
    return progress;
}

/* A channel that cannot be mapped is tried again, and fails whichever communicator is polling. */
static TT_COLD void find_senders(tt_host_t *host)
{
    host->sender_count = 0;
    for (int index = 0; index < host->count; index++) {
        if (!atomic_load(has_sent(host, index, host->index)))
            continue;

        tutti_status_t status = host->locals[index].ams ? TUTTI_OK : open_end(host, index);
        if (status == TUTTI_OK)
            host->senders[host->sender_count++] = index;
        else if (host->job->polling)
            tt_failed_here(host->job->polling, status);
    }
}

bool tt_host_poll(tt_host_t *host)
{
    const _Atomic int *senders = &host->presences[host->index].senders;
    bool moved = false;

    if (TT_UNLIKELY(atomic_load_explicit(senders, memory_order_acquire) > host->sender_count))
        find_senders(host);
    for (int i = 0; i < host->sender_count; i++) {
        tt_channel_end_t *end = host->locals[host->senders[i]].ams;
        const tt_cell_t *cell = tt_cell_arrived(end);
        tt_am_header_t header;

        tt_cell_prefetch(end, 2 * (size_t)TT_CACHE_LINE);
        /* One at a time: a look at the next cell would take its line from the sender. */
        if (!cell)
            continue;

        const char *data = tt_cell_data(end, cell);
        memcpy(&header, data, sizeof header);
        tt_am_arrive(host->job, &header, data + sizeof header, cell->bytes - sizeof header);
        tt_cell_consume(end);
        moved = true;
    }
    return moved;
}
