#include "algo/model.h"

/* Every constant of the model. */
static const tt_wire_t mapped_wire = {0.3e-6, 80e-9, 1 / 10e9};
static const tt_wire_t rdma_wire = {1.5e-6, 0.2e-6, 1 / 25e9}; /* as fast as one rank can go */
static const tt_wire_t tcp_wire = {15e-6, 5e-6, 1 / 3e9};
/* Data that leaves its cache is written to memory and read from it, and a host's ranks share that.
 */
static const double memory_per_byte = 2 / 300e9;
static const double cached_latency = 0.1e-6;
static const double reduce_per_byte = 1 / 100e9;      /* on top of moving the byte */
static const double oversubscribed_latency = 5e-6;    /* until the scheduler has run every rank */
static const double oversubscribed_overhead = 0.9e-6; /* each peer to hear from may cost a switch */
static const double oversubscribed_slowdown = 4;      /* ranks to a core */
static const size_t host_slice = 512 * TT_KIB;
static const size_t oversubscribed_slice = 32 * TT_KIB;
static const size_t network_slice = 1024 * TT_KIB;

static tt_wire_t crowd(tt_wire_t wire)
{
    return (tt_wire_t){wire.latency + oversubscribed_latency,
                       wire.overhead * oversubscribed_slowdown + oversubscribed_overhead,
                       wire.per_byte * oversubscribed_slowdown};
}

tt_model_t tt_model(const tt_topology_t *topology, const tt_fabric_t *fabric)
{
    bool rdma = fabric->net_rate > 0;
    tt_model_t model = {
        .far = rdma ? rdma_wire : tcp_wire,
        .adapter_per_byte = rdma ? 1 / fabric->net_rate : tcp_wire.per_byte,
        .reduce_per_byte = reduce_per_byte,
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
    return model;
}

size_t tt_model_slice(const tt_model_t *model)
{
    bool all_mapped = model->per_host >= model->size && model->near.latency < model->far.latency;

    if (!all_mapped)
        return network_slice;
    return model->near.latency > oversubscribed_latency ? oversubscribed_slice : host_slice;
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

double tt_busy(const tt_model_t *model, double bytes, int senders)
{
    const tt_wire_t *wire = senders > 0 ? &model->far : &model->near;

    return fmax(wire->overhead + bytes * wire->per_byte,
                bytes * senders * model->teams * model->adapter_per_byte);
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

tt_cost_t tt_cost_then(tt_cost_t first, tt_cost_t second)
{
    return (tt_cost_t){first.pass + second.pass, first.per_slice + second.per_slice,
                       tt_most(first.slots, second.slots), first.stages + second.stages};
}
