/* Pings between processes, over UCX. They find a dead data link, and show that a peer has read all
 * that was sent before them. Any thread that polls the worker answers them, and the control thread
 * polls it several times a second, so a rank that computes answers too. */
#include <math.h>
#include <stdlib.h>

#include "ucx_transport/ucp/hooks.h"
#include "ucx_transport/ucp/peer.h"
#include "util/process.h"
#include "util/system.h"

/* A link is dead when the peer has answered this many pings by the control network, and meanwhile
 * none by UCX. A stopped peer answers neither, and is the control plane's business. */
#define STRIKES 9
#define PROBES_IN_A_SILENCE 16
#define SPARE_DESCRIPTORS 4
#define SHORTEST_PERIOD 0.05

static void send_header(tt_worker_t *worker, tt_ucp_process_t *process, tt_am_kind_t kind,
                        int which, uint64_t number)
{
    tt_am_header_t header = {
        .kind = kind, .tag = worker->job->params.rank, .id = (uint64_t)which, .value = number};
    tt_op_t *op;

    /* Both sides make their data endpoints first, since UCX pairs endpoints in their order. A
     * broken one is left alone: whatever was sent on it is lost. */
    for (int each = TT_DATA_ENDPOINT; each <= which; each++)
        if (!process->endpoints[each] && tt_process_connect(worker, process, each) != UCS_OK)
            return;
    if (which == TT_PROBE_ENDPOINT && tt_process_connect(worker, process, which) != UCS_OK)
        return;
    if (tt_op_new(worker, NULL, 0, &op) != TUTTI_OK)
        return;
    tt_op_post(op, process->endpoints[which], &header, NULL, 0);
    tt_op_release(op);
}

uint64_t tt_process_ping(tt_worker_t *worker, tt_ucp_process_t *process, int which)
{
    process->pings += which == TT_DATA_ENDPOINT;
    send_header(worker, process, TT_AM_PING, which, process->pings);
    return process->pings;
}

/* This runs inside UCX's progress, where no endpoint can be made, so answers wait for later. */
void tt_worker_hear(tt_worker_t *worker, const tt_am_header_t *header)
{
    if (header->tag < 0 || header->tag >= worker->job->params.size ||
        header->id > TT_PROBE_ENDPOINT)
        return;

    tt_ucp_process_t *process = worker->processes[header->tag];
    if (header->kind == TT_AM_PING) {
        tt_packet_t *ping = tt_packet_new(header->tag, header, NULL, 0);

        if (ping)
            TAILQ_INSERT_TAIL(&worker->pings, ping, link);
    } else if (process) {
        process->signs_of_life++;
        if (header->id == TT_DATA_ENDPOINT)
            process->pongs = header->value;
    }
}

void tt_worker_answer_pings(tt_worker_t *worker)
{
    tt_packet_t *ping = TAILQ_FIRST(&worker->pings);

    TAILQ_INIT(&worker->pings);
    for (tt_packet_t *next; ping; ping = next) {
        tt_ucp_process_t *process = tt_process_of(worker, ping->rank);

        next = TAILQ_NEXT(ping, link);
        if (process)
            send_header(worker, process, TT_AM_PONG, (int)ping->header.id, ping->header.value);
        free(ping);
    }
}

/* Closing a socket that the peer is still writing to can make it lose what it has not read yet. */
bool tt_worker_flush(tt_worker_t *worker)
{
    const tt_job_transport_params_t *params = &worker->job->params;
    bool flushed = true;

    for (int rank = 0; rank < params->size; rank++) {
        pthread_mutex_lock(&worker->job->lock);

        tt_ucp_process_t *process = worker->processes[rank];
        bool waits = process && process->has_been_sent_data &&
                     !(process->is_cut_off && worker->job->rails_fd >= 0) &&
                     process->endpoints[TT_DATA_ENDPOINT]->error == UCS_OK;
        if (waits && !process->leaving_ping)
            process->leaving_ping = tt_process_ping(worker, process, TT_DATA_ENDPOINT);
        waits = waits && process->pongs < process->leaving_ping;
        pthread_mutex_unlock(&worker->job->lock);
        flushed &= !waits || params->is_gone(params->context, rank);
    }
    return flushed;
}

static tt_progress_t report_dead_link(tt_peer_t *peer, const tt_path_t *path, double seconds)
{
    tt_transport_t *transport = peer->transport;

    tt_path_give_up(peer, path);
    transport->error.is_certain = !transport->has_failed;
    return tt_failed(transport, TUTTI_ERR_PEER_FAILED, peer->rank,
                     "the data link between %s and %s is dead: nothing has crossed %s for %.2g s, "
                     "although the control network reaches both",
                     tt_who_am_i(transport).text, tt_who_is(transport, peer->rank).text,
                     path->endpoint->lanes.names, seconds);
}

static void probe(tt_worker_t *worker, tt_ucp_process_t *process, uint64_t control_pongs,
                  double period)
{
    double now = tt_run_time();

    if (now < process->probe.due)
        return;
    /* Strikes count only within one unbroken wait. */
    if (process->signs_of_life != process->probe.signs_of_life ||
        now > process->probe.due + fmax(2 * period, 2 * TT_LONGEST_SLEEP)) {
        process->probe.strikes = 0;
        process->probe.began = now;
    } else if (control_pongs != process->probe.control_pongs) {
        process->probe.strikes++;
    }
    process->probe.due = now + period;
    process->probe.signs_of_life = process->signs_of_life;
    process->probe.control_pongs = control_pongs;
    tt_process_ping(worker, process, TT_PROBE_ENDPOINT);
}

static tt_progress_t check_path(tt_peer_t *peer, const tt_path_t *path)
{
    const tt_job_transport_params_t *params = &peer->transport->job->params;
    double period = fmax(params->settings->silence / PROBES_IN_A_SILENCE, SHORTEST_PERIOD);

    tt_lock_job(peer);

    ucs_status_t error = path->endpoint->error;
    bool is_due = tt_run_time() >= path->process->probe.due;
    bool is_dead = path->process->probe.strikes >= STRIKES && !is_due &&
                   path->process->signs_of_life == path->process->probe.signs_of_life;
    double seconds = tt_run_time() - path->process->probe.began;
    tt_unlock_job(peer);
    /* What was on its way through a broken endpoint will never arrive. */
    if (error != UCS_OK)
        return params->is_gone(params->context, peer->job_rank) ? TT_IDLE
                                                                : tt_ucp_failed(peer, path, error);
    /* If UCX cannot accept a connection, it stops listening, and tells only its log. */
    if (path->worker->descriptor_shortages != tt_ucx_descriptor_shortages() &&
        tt_probe_descriptors(SPARE_DESCRIPTORS) != TUTTI_OK)
        return tt_failed_here(peer->transport, TUTTI_ERR_SYSTEM);
    if (is_dead)
        return report_dead_link(peer, path, seconds);
    if (!is_due)
        return TT_IDLE;

    uint64_t control_pongs = params->ping(params->context, peer->job_rank);
    tt_lock_job(peer);
    probe(path->worker, path->process, control_pongs, period);
    tt_unlock_job(peer);
    return TT_IDLE;
}

tt_progress_t tt_ucp_check(tt_peer_t *peer)
{
    const tt_ucp_peer_t *ucp = tt_ucp_peer(peer);

    if (tt_ucp_connect(peer) == TT_FAILED)
        return TT_FAILED;
    for (unsigned i = 0; i < ucp->path_count; i++)
        if (check_path(peer, &ucp->paths[i]) == TT_FAILED)
            return TT_FAILED;
    return TT_IDLE;
}
