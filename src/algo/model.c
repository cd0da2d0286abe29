#include "algo/model.h"

/* Every constant of the model. TUTTI_FABRIC replaces some in a job of several hosts. */
static const tt_wire_t mapped_wire = {0.3e-6, 80e-9, 1 / 10e9, 0};
static const tt_wire_t rdma_wire = {1.5e-6, 0.2e-6, 1 / 25e9, 3e-6}; /* at one rank's fastest */
static const tt_wire_t tcp_wire = {15e-6, 5e-6, 1 / 3e9, 0};
static const double usual_tcp_rate = 10e9 / 8; /* of an interface that does not say */
static const double tcp_incast = 0.08;         /* TCP backs off, where RDMA only queues */
static const double incast_queue = 3 * TT_MIB; /* at which that figure holds */
static const double longest_queue = 16 * TT_MIB;
static const double tcp_header_bytes = 200; /* of a message and its acknowledgement */
static const double full_share = 0.9;       /* of a measured rate, given the noise */
static const double rendezvous_from = 24 * TT_KIB;
/* Data that leaves its cache is written to memory and read from it, and a host's ranks share that.
 */
static const double memory_per_byte = 2 / 300e9;
static const double cached_latency = 0.1e-6;
static const double reduce_per_byte = 1 / 100e9;      /* on top of moving the byte */
static const double oversubscribed_latency = 5e-6;    /* until the scheduler has run every rank */
static const double oversubscribed_overhead = 0.9e-6; /* each peer to hear from may cost a switch */
static const double oversubscribed_slowdown = 4;      /* ranks to a core */
/* With stages, a rank comes back to a slice only after the others, when it has left the cache.
 * Between hosts, the network hides that. */
static const double staged_slowdown = 1.06;
/* Inside a host, short slices cost more than the model sees. */
static const double least_host_gain = 0.02, least_network_gain = 0.005;
static const size_t host_slice = 512 * TT_KIB;
static const size_t oversubscribed_slice = 32 * TT_KIB;
/* A link may idle between slices, so on a fast one they last this many times the fixed costs of a
 * message. */
static const double network_slice_ratio = 64;
static const size_t least_network_slice = 1024 * TT_KIB;
static const size_t most_network_slice = 4096 * TT_KIB;

static tt_wire_t crowd(tt_wire_t wire)
{
    return (tt_wire_t){wire.latency + oversubscribed_latency,
                       wire.overhead * oversubscribed_slowdown + oversubscribed_overhead,
                       wire.per_byte * oversubscribed_slowdown, wire.rendezvous};
}

static void calibrate(tt_model_t *model, const tt_calibration_t *measured)
{
    tt_wire_t *far = &model->far;

    far->latency = tt_figure_or(measured, TT_LATENCY, far->latency);
    far->overhead = tt_figure_or(measured, TT_OVERHEAD, far->overhead);
    far->rendezvous = tt_figure_or(measured, TT_RENDEZVOUS, far->rendezvous);
    model->adapter_per_byte = 1 / tt_figure_or(measured, TT_HOST_RATE, 1 / model->adapter_per_byte);

    /* If one rank fills the adapter, the figure is the wire's, and the rank has time to spare. */
    double rank_per_byte = 1 / tt_figure_or(measured, TT_RANK_RATE, 1 / far->per_byte);
    bool fills_adapter = rank_per_byte * full_share <= model->adapter_per_byte;
    far->per_byte = fills_adapter ? fmin(far->per_byte, rank_per_byte) : rank_per_byte;
    model->near.per_byte = 1 / tt_figure_or(measured, TT_LOCAL_RATE, 1 / model->near.per_byte);
    model->incast = tt_figure_or(measured, TT_INCAST, model->incast);
}

static size_t network_slice(const tt_model_t *model)
{
    const tt_wire_t *far = &model->far;
    double seconds = network_slice_ratio * (far->latency + far->overhead + far->rendezvous);
    size_t slice = least_network_slice;

    while (slice < most_network_slice &&
           (double)slice * fmax(far->per_byte, model->adapter_per_byte) < seconds)
        slice *= 2;
    return slice;
}

tt_model_t tt_model(const tt_topology_t *topology, const tt_fabric_t *fabric)
{
    bool rdma = fabric->net_rate > 0;
    double tcp_rate = fabric->tcp_rate > 0 ? fabric->tcp_rate : usual_tcp_rate;
    tt_model_t model = {
        .far = rdma ? rdma_wire : tcp_wire,
        .adapter_per_byte = 1 / (rdma ? fabric->net_rate : tcp_rate),
        .header_bytes = rdma ? 0 : tcp_header_bytes,
        .mapped = fabric->mapped,
        .incast = rdma ? 0 : tcp_incast,
        .reduce_per_byte = reduce_per_byte,
        .staged_slowdown = topology->hosts > 1 ? 1 : staged_slowdown,
        .least_gain = topology->hosts > 1 ? least_network_gain : least_host_gain,
        .slice = fabric->oversubscribed ? oversubscribed_slice : host_slice,
        .size = topology->size,
        .ranks = topology->size,
        .per_host = (topology->size + topology->hosts - 1) / topology->hosts,
        .teams = 1,
    };
    int runs = 1;

    for (int rank = 1; rank < topology->size && topology->hosts > 1; rank++)
        runs += topology->host_of[rank] != topology->host_of[rank - 1];
    model.run = (topology->size + runs - 1) / runs;
    model.near = fabric->mapped ? mapped_wire : model.far;
    model.cached = model.near;
    if (topology->depth > 0) {
        model.cached.latency = cached_latency;
        model.near.per_byte = fmax(model.near.per_byte, model.per_host * memory_per_byte);
    }
    if (fabric->oversubscribed) {
        model.cached = crowd(model.cached);
        model.near = crowd(model.near);
        model.far = crowd(model.far);
        model.reduce_per_byte *= oversubscribed_slowdown;
    }
    if (topology->hosts > 1) {
        calibrate(&model, &fabric->measured);
        model.slice = network_slice(&model);
    } else if (!fabric->mapped) {
        model.slice = least_network_slice;
    }
    return model;
}

size_t tt_model_slice(const tt_model_t *model)
{
    return model->slice;
}

int tt_shift_senders(const tt_model_t *model, int distance)
{
    if (model->per_host >= model->size)
        return 0;
    return distance >= model->run ? model->per_host : model->per_host / model->run * distance;
}

int tt_exchange_senders(const tt_model_t *model, int distance)
{
    if (model->per_host >= model->size || model->run % (2 * distance) == 0)
        return 0;
    return tt_shift_senders(model, 2 * distance);
}

double tt_latency(const tt_model_t *model, int senders)
{
    return senders > 0 ? model->far.latency : model->near.latency;
}

double tt_rendezvous(const tt_model_t *model, double bytes, int senders)
{
    return bytes < rendezvous_from ? 0 : (senders > 0 ? &model->far : &model->near)->rendezvous;
}

double tt_busy(const tt_model_t *model, double bytes, int senders)
{
    const tt_wire_t *wire = senders > 0 ? &model->far : &model->near;

    return fmax(wire->overhead + bytes * wire->per_byte,
                (bytes + model->header_bytes) * senders * model->teams * model->adapter_per_byte);
}

double tt_shift(const tt_model_t *model, double bytes, int distance)
{
    int senders = tt_shift_senders(model, distance);
    double leaving = fmin(1, (double)distance / model->run);
    double mean = leaving * tt_hop(model, bytes, senders) + (1 - leaving) * tt_hop(model, bytes, 0);

    return fmax(mean, tt_busy(model, bytes, senders));
}

double tt_fan(const tt_model_t *model, double bytes, int senders)
{
    int here = tt_least(model->per_host, model->size);

    return (here - 1) * tt_busy(model, bytes, 0) +
           (model->size - here) * tt_busy(model, bytes, senders);
}

double tt_incast(const tt_model_t *model, double bytes, int senders)
{
    bool has_several_peers = model->size > 2 * model->per_host;

    return has_several_peers
               ? model->incast * bytes * senders * model->teams * model->adapter_per_byte
               : 0;
}

double tt_incast_at(const tt_model_t *model, double queued)
{
    return model->incast * fmin(queued, longest_queue) / incast_queue;
}

tt_cost_t tt_cost_then(tt_cost_t first, tt_cost_t second)
{
    return (tt_cost_t){first.pass + second.pass, first.per_slice + second.per_slice,
                       tt_most(first.slots, second.slots), first.stages + second.stages};
}
