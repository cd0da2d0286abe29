/* Measures the figures of TUTTI_FABRIC with collectives, so that they include Tutti's own costs. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "perf/common/interleave.h"
#include "perf/common/process.h"
#include "perf/fabric/fabric.h"

#define SECONDS_EACH 0.05
#define MOST_HOSTS 8
#define SHORT_BYTES 8
#define RENDEZVOUS_BYTES (64 * PERF_KIB)
#define STREAM_LENGTH 33

typedef struct {
    double latency, overhead, rendezvous;
    double rank_rate, host_rate, local_rate;
    double incast;
} figures_t;

typedef struct {
    tutti_comm_t *world;
    size_t bytes;
    int host, hosts; /* only the first hosts take part */
    int here;        /* ranks on this one's host */
    int lane, lanes; /* this rank's place on its host, and how many ranks all those hosts have */
} place_t;

static place_t find_place(tutti_comm_t *world, size_t bytes)
{
    int rank = tutti_comm_rank(world);
    place_t place = {world, bytes, perf_peer_info(world, rank).host,
                     .hosts = MIN(perf_count_hosts(world), MOST_HOSTS)};

    for (int peer = 0; peer < tutti_comm_size(world); peer++) {
        bool is_here = perf_peer_info(world, peer).host == place.host;

        place.here += is_here;
        place.lane += is_here && peer < rank;
    }
    place.lanes = (int)perf_allreduce(
        world, place.host < place.hosts ? (double)place.here : INFINITY, TUTTI_MIN);
    return place;
}

/* As many messages from rank 0 as the context says, and then a short reply. */
static tutti_status_t send_and_hear_back(const perf_call_t *call, tutti_request_t **request)
{
    for (int i = 0; i < *(const int *)call->context; i++)
        perf_must(call->operation->start(call, NULL));
    return tutti_broadcast(call->comm, call->send, call->recv, SHORT_BYTES, TUTTI_UINT8, 1,
                           request);
}

typedef struct {
    const char *operation;
    size_t bytes;
    int messages; /* if not 0, for send_and_hear_back */
    double seconds;
} trial_t;

/* Sets the trials' times, on the communicator that a split of the world with those arguments gives.
 */
static void run_in_part(const place_t *place, int color, int key, trial_t *trials, size_t count)
{
    perf_timing_t timing = {.seconds = SECONDS_EACH};

    perf_must(tutti_comm_split(place->world, color, key, &timing.comm));
    if (!timing.comm)
        return;

    perf_buffers_t buffers = perf_buffers_create(timing.comm, place->bytes, false);
    perf_variant_t *variants = perf_allocate(count, sizeof *variants);
    for (size_t i = 0; i < count; i++) {
        perf_call_t *call = &variants[i].call;

        *call = (perf_call_t){.operation = perf_find_operation(trials[i].operation),
                              .comm = timing.comm,
                              .type = TUTTI_UINT8,
                              .in_place = trials[i].messages > 0,
                              .context = &trials[i].messages};
        perf_call_prepare(call, &buffers, trials[i].bytes);
        if (trials[i].messages)
            call->start = send_and_hear_back;
    }
    perf_time_in_turns(&timing, variants, count);
    for (size_t i = 0; i < count; i++) {
        trials[i].seconds = variants[i].seconds;
        perf_call_release(&variants[i].call);
    }
    free(variants);
    perf_buffers_destroy(&buffers);
    perf_must(tutti_comm_destroy(timing.comm));
}

/* The first `lanes` ranks of the first `hosts` hosts run them, in an order in which neighbours are
 * on different hosts. */
static void run_trials(const place_t *place, int hosts, int lanes, trial_t *trials, size_t count)
{
    run_in_part(place, place->host < hosts && place->lane < lanes ? 0 : TUTTI_NO_COLOR,
                place->lane * hosts + place->host, trials, count);
}

static void measure_pair(const place_t *place, figures_t *figures)
{
    enum { SHORT, STREAM, MEDIUM, LONG };
    trial_t trials[] = {[SHORT] = {"broadcast", SHORT_BYTES, 1, 0},
                        [STREAM] = {"broadcast", SHORT_BYTES, STREAM_LENGTH, 0},
                        [MEDIUM] = {"broadcast", RENDEZVOUS_BYTES, 1, 0},
                        [LONG] = {"broadcast", place->bytes, 1, 0}};

    run_trials(place, 2, 1, trials, PERF_COUNT(trials));

    double round_trip = trials[SHORT].seconds;
    double each = (trials[STREAM].seconds - round_trip) / (STREAM_LENGTH - 1);
    double per_byte =
        fmax(trials[LONG].seconds - round_trip, trials[LONG].seconds / 2) / (double)place->bytes;
    figures->overhead = fmin(fmax(each, 0), round_trip / 2);
    figures->latency = round_trip / 2 - figures->overhead;
    figures->rendezvous =
        fmax(trials[MEDIUM].seconds - round_trip - RENDEZVOUS_BYTES * per_byte, 0);
    figures->rank_rate = 1 / per_byte;
}

static void measure_hosts(const place_t *place, figures_t *figures)
{
    int ranks = place->hosts * place->lanes;
    trial_t trial = {"allgather", place->bytes, 0, 0};

    run_trials(place, place->hosts, place->lanes, &trial, 1);
    figures->host_rate = (double)place->bytes * (ranks - 1) / ranks * place->lanes / trial.seconds;
}

/* Of the slowest host. It is infinite if no host has two ranks. */
static void measure_inside(const place_t *place, figures_t *figures)
{
    trial_t trial = {"permute", place->bytes, 0, 0};

    run_in_part(place, place->here > 1 ? place->host : TUTTI_NO_COLOR, 0, &trial, 1);
    figures->local_rate =
        (double)place->bytes / perf_allreduce(place->world, trial.seconds, TUTTI_MAX);
}

/* In both trials each host sends and receives the same bytes: with one peer, or with all. */
static void measure_incast(const place_t *place, figures_t *figures)
{
    trial_t trials[] = {{"allgather", place->bytes, 0, 0}, {"reduce_scatter", place->bytes, 0, 0}};

    run_trials(place, place->hosts, 1, trials, PERF_COUNT(trials));
    figures->incast = fmin(fmax(trials[1].seconds / trials[0].seconds - 1, 0), 10);
}

void perf_calibrate(tutti_comm_t *world, size_t bytes)
{
    place_t place = find_place(world, bytes);
    bool has_incast = place.hosts > 2;
    figures_t figures = {0};
    char local_rate[48] = "", incast[32] = "";

    measure_pair(&place, &figures);
    measure_hosts(&place, &figures);
    measure_inside(&place, &figures);
    if (isfinite(figures.local_rate))
        snprintf(local_rate, sizeof local_rate, ",local_rate=%.2fMB/s", figures.local_rate / 1e6);
    if (has_incast) {
        measure_incast(&place, &figures);
        snprintf(incast, sizeof incast, ",incast=%.1f%%", figures.incast * 100);
    }
    perf_say(world,
             "# Measured on %d hosts, with %d rank%s of each and messages of up to %zu bytes%s\n"
             "TUTTI_FABRIC=latency=%.2fus,overhead=%.2fus,rendezvous=%.2fus,rank_rate=%.2fMB/s,"
             "host_rate=%.2fMB/s%s%s\n",
             place.hosts, place.lanes, place.lanes > 1 ? "s" : "", bytes,
             has_incast ? "" : "; incast needs 3 hosts", figures.latency * 1e6,
             figures.overhead * 1e6, figures.rendezvous * 1e6, figures.rank_rate / 1e6,
             figures.host_rate / 1e6, local_rate, incast);
}
