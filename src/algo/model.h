/* The cost model: a message takes a latency, a fixed overhead and a time for each byte, and the
 * ranks of a host share its network adapters. Times are in seconds. */
#ifndef TT_ALGO_MODEL_H
#define TT_ALGO_MODEL_H

#include <math.h>

#include "algo/levels.h"
#include "algo/select.h"

typedef struct {
    double latency;  /* on the way; the rank is free meanwhile */
    double overhead; /* of a message, for which the rank is busy */
    double per_byte;
    double rendezvous; /* for which a long message waits until the receiver fetches it */
} tt_wire_t;

/* A team, as its cost sees it. */
typedef struct {
    tt_wire_t near, far;     /* within a host, and between hosts */
    double adapter_per_byte; /* in each direction, for all the ranks of a host */
    double header_bytes;     /* that the adapter adds to a message */
    bool mapped;             /* as in tt_fabric_t */
    double incast; /* the share of its time that an adapter loses to several senders at once */
    double reduce_per_byte;
    tt_wire_t cached; /* within the narrowest domain */
    double staged_slowdown;
    size_t slice;
    double least_gain; /* the share of a call's time that halving its slice must save */
    const tt_algorithm_t *algorithm;
    const tt_level_t *level;
    int size;
    int ranks;    /* of the communicator */
    int per_host; /* the most members on one host */
    int run;      /* how many consecutive members share a host, on average */
    int teams;    /* how many such teams use an adapter at once */
    bool ordered, widened;
} tt_model_t;

typedef struct {
    double pass;      /* of one slice, from start to end */
    double per_slice; /* that each further slice adds */
    int slots;        /* no rank needs more scratch slots */
    int stages;       /* after the first */
} tt_cost_t;

tt_model_t tt_model(const tt_topology_t *topology, const tt_fabric_t *fabric);

/* The most bytes of a block in one slice. */
size_t tt_model_slice(const tt_model_t *model);

/* How many members of a host send off it, when each sends `distance` ahead, or when each exchanges
 * with rank ^ distance. */
int tt_shift_senders(const tt_model_t *model, int distance);
int tt_exchange_senders(const tt_model_t *model, int distance);

/* The two parts of a message's time, while `senders` members of the host send off it. With no
 * senders, the message stays on the host. */
double tt_latency(const tt_model_t *model, int senders);
double tt_busy(const tt_model_t *model, double bytes, int senders);

/* What a message of that length waits for before it starts. */
double tt_rendezvous(const tt_model_t *model, double bytes, int senders);

static inline double tt_hop(const tt_model_t *model, double bytes, int senders)
{
    return tt_rendezvous(model, bytes, senders) + tt_latency(model, senders) +
           tt_busy(model, bytes, senders);
}

/* A round in which each member sends `distance` ahead. Over several such rounds, a path leaves a
 * host only as often as its length demands. */
double tt_shift(const tt_model_t *model, double bytes, int distance);

/* The busy time of one message to each other member, while `senders` of the host do the same. */
double tt_fan(const tt_model_t *model, double bytes, int senders);

/* What it adds when those members each receive `bytes` from several other hosts at once. */
double tt_incast(const tt_model_t *model, double bytes, int senders);

/* model->incast, for that many bytes on their way into a host. */
double tt_incast_at(const tt_model_t *model, double queued);

static inline double tt_reducing(const tt_model_t *model, double bytes)
{
    return bytes * model->reduce_per_byte;
}

/* Of reducing one message from each other member. The documented order keeps every second one
 * aside, which is one more pass over it. */
static inline double tt_fan_reducing(const tt_model_t *model, double bytes, bool in_order)
{
    int passes = model->size - 1 + (in_order ? (model->size - 1) / 2 : 0);

    return tt_reducing(model, passes * bytes);
}

/* The cost of an algorithm whose slices do not overlap. */
static inline tt_cost_t tt_lockstep(double time, int slots)
{
    return (tt_cost_t){.pass = time, .per_slice = time, .slots = slots};
}

/* One after the other, in the same scratch. */
tt_cost_t tt_cost_then(tt_cost_t first, tt_cost_t second);

/* ceil(log2 n) */
static inline int tt_log2_up(int n)
{
    return n <= 1 ? 0 : 32 - __builtin_clz((unsigned)n - 1);
}

/* The largest power of two that is at most n. */
static inline int tt_power_below(int n)
{
    return 1 << (31 - __builtin_clz((unsigned)n));
}

static inline int tt_least(int a, int b)
{
    return a < b ? a : b;
}

static inline int tt_most(int a, int b)
{
    return a > b ? a : b;
}

#endif
