/* tutti-perf links: measures pairs of hosts, or of ranks, and names the slow ones. An endpoint is a
 * rank that takes part: each host's first, or every rank. */
#ifndef PERF_LINKS_H
#define PERF_LINKS_H

#include <stdio.h>

#include "perf/common/process.h"
#include "perf/sweep/options.h"

#define PERF_NOBODY (-1)

/* A path is slow below these shares of the typical speed. The first catches a link at half its
 * rate. Ranks that wait for a CPU lose some bandwidth, and their latency says nothing about the
 * link. */
#define PERF_SLOW_RATE 0.6
#define PERF_SLOW_CONTENDED_RATE 0.4
#define PERF_SLOW_LATENCY 0.25

typedef struct {
    double value;
    bool contended; /* the ranks spent much of the measurement waiting for a CPU */
} perf_figure_t;

/* One direction of a pair of endpoints. */
typedef struct {
    int from;
    int to; /* PERF_NOBODY in a round that `from` sat out */
    tutti_link_t link;
    bool on_one_host;
    perf_figure_t rate;    /* GB/s */
    perf_figure_t latency; /* microseconds: half a round trip */
    char transport[40];    /* UCX's first, with its device; empty on the mapped link */
} perf_path_t;

/* Paths within a host are judged apart from those between hosts: the index is on_one_host. */
typedef struct {
    double rate[2];
    double latency[2];
} perf_typical_t;

typedef struct {
    bool by_rank;
    int endpoints;
    int rounds;
    size_t bytes;
    uint64_t wrong;
    perf_typical_t typical;
    /* The rest is rank 0's alone. */
    perf_process_t *processes; /* of each endpoint */
    perf_path_t *paths;        /* those that were measured, by sender and then by receiver */
    size_t path_count;
    char **findings; /* a sentence for each slow endpoint or pair */
    size_t finding_count;
} perf_links_t;

/* Collective. Measures and reports, and returns the exit status. */
int perf_links(const perf_options_t *options, tutti_comm_t *world);

/* The rounds in which every pair meets once: n - 1, or n if n is odd. */
static inline int perf_all_rounds(int endpoints)
{
    return endpoints - 1 + endpoints % 2;
}

/* The other endpoint of the pair, or PERF_NOBODY. */
int perf_partner(int endpoints, int round, int endpoint);

perf_typical_t perf_find_typical(const perf_path_t *paths, size_t count);

/* 1 for a typical path, and less for a slower one. */
static inline double perf_rate_share(const perf_typical_t *typical, const perf_path_t *path)
{
    return path->rate.value / typical->rate[path->on_one_host];
}

static inline double perf_latency_share(const perf_typical_t *typical, const perf_path_t *path)
{
    return typical->latency[path->on_one_host] / path->latency.value;
}

static inline bool perf_has_low_rate(const perf_typical_t *typical, const perf_path_t *path)
{
    return perf_rate_share(typical, path) <
           (path->rate.contended ? PERF_SLOW_CONTENDED_RATE : PERF_SLOW_RATE);
}

static inline bool perf_has_high_latency(const perf_typical_t *typical, const perf_path_t *path)
{
    return perf_latency_share(typical, path) < PERF_SLOW_LATENCY && !path->latency.contended;
}

/* Sets the findings from the paths and `typical`. */
void perf_find_slow(perf_links_t *links);
void perf_free_findings(perf_links_t *links);

void perf_links_table(const perf_links_t *links);
void perf_links_csv(const perf_links_t *links);
void perf_links_json(const perf_links_t *links, FILE *file);
void perf_links_heat_map(const perf_links_t *links, FILE *file);

#endif
