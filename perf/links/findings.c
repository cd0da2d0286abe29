/* From slow paths to their cause. A bad port slows every path through it, so an endpoint is named
 * in place of its paths when most of them are slow. The slow paths that remain are named as pairs.
 */
#include <stdlib.h>

#include "perf/links/links.h"

/* A latency is that of a round trip, so it has no direction. */
typedef enum { SENDING, RECEIVING, LATENCY, SYMPTOMS } symptom_t;

typedef struct {
    int paths; /* that no finding has explained yet */
    int slow;
    double figure; /* these two are sums over the slow ones */
    double typical;
} tally_t;

typedef struct {
    perf_links_t *links;
    bool (*named)[SYMPTOMS]; /* for each endpoint */
} search_t;

/* The quartile on the good side, since one bad host among three or four spoils half the paths. */
perf_typical_t perf_find_typical(const perf_path_t *paths, size_t count)
{
    double *rates = perf_allocate(count, sizeof *rates);
    double *latencies = perf_allocate(count, sizeof *latencies);
    perf_typical_t typical = {0};

    for (int on_one_host = 0; on_one_host < 2; on_one_host++) {
        size_t alike = 0;

        for (const perf_path_t *path = paths; path < paths + count; path++) {
            if (path->on_one_host == on_one_host) {
                rates[alike] = path->rate.value;
                latencies[alike++] = path->latency.value;
            }
        }
        if (alike > 0) {
            typical.rate[on_one_host] = perf_percentile(rates, alike, 75);
            typical.latency[on_one_host] = perf_percentile(latencies, alike, 25);
        }
    }
    free(rates);
    free(latencies);
    return typical;
}

static void count_path(const search_t *search, const perf_path_t *path, symptom_t symptom,
                       tally_t *tally)
{
    const perf_typical_t *typical = &search->links->typical;
    bool by_latency = symptom == LATENCY;

    if (search->named[path->from][by_latency ? LATENCY : SENDING] ||
        search->named[path->to][by_latency ? LATENCY : RECEIVING])
        return;
    tally->paths++;
    if (by_latency ? perf_has_high_latency(typical, path) : perf_has_low_rate(typical, path)) {
        tally->slow++;
        tally->figure += by_latency ? path->latency.value : path->rate.value;
        tally->typical += (by_latency ? typical->latency : typical->rate)[path->on_one_host];
    }
}

static char *name_of(const perf_links_t *links, int endpoint)
{
    const perf_process_t *process = &links->processes[endpoint];

    return links->by_rank ? perf_format("rank %d on %s", process->rank, process->host)
                          : perf_format("%s (rank %d)", process->host, process->rank);
}

/* With `peer` as PERF_NOBODY, the finding is about the endpoint. */
static void add_finding(perf_links_t *links, int endpoint, int peer, symptom_t symptom,
                        const tally_t *tally)
{
    static const char *const verbs[] = {"sends at", "receives at", "has a latency of"};
    static const char *const prepositions[] = {"to", "from", "to"};
    const char *unit = symptom == LATENCY ? "us" : "GB/s";
    char *subject = name_of(links, endpoint);
    char *object = peer == PERF_NOBODY ? perf_format("%d of %d peers", tally->slow, tally->paths)
                                       : name_of(links, peer);

    links->findings[links->finding_count++] =
        perf_format("%s %s %.4g %s %s %s; typical is %.4g %s", subject, verbs[symptom],
                    tally->figure / tally->slow, unit, prepositions[symptom], object,
                    tally->typical / tally->slow, unit);
    free(subject);
    free(object);
}

/* Names the endpoint with the greatest share of slow paths; false if none has enough. Its paths
 * then leave the count, so that two slow senders do not make their receivers look slow. */
static bool name_worst_endpoint(search_t *search)
{
    perf_links_t *links = search->links;
    tally_t *tallies = perf_allocate((size_t)links->endpoints * SYMPTOMS, sizeof *tallies);
    double greatest_share = 0.5;
    int worst = PERF_NOBODY;

    for (const perf_path_t *path = links->paths; path < links->paths + links->path_count; path++) {
        for (symptom_t symptom = 0; symptom < SYMPTOMS; symptom++) {
            int endpoint = symptom == RECEIVING ? path->to : path->from;

            count_path(search, path, symptom, &tallies[endpoint * SYMPTOMS + symptom]);
        }
    }
    for (int i = 0; i < links->endpoints * SYMPTOMS; i++) {
        double share = tallies[i].slow < 2 ? 0 : (double)tallies[i].slow / tallies[i].paths;

        if (share > greatest_share) {
            greatest_share = share;
            worst = i;
        }
    }
    if (worst != PERF_NOBODY) {
        add_finding(links, worst / SYMPTOMS, PERF_NOBODY, worst % SYMPTOMS, &tallies[worst]);
        search->named[worst / SYMPTOMS][worst % SYMPTOMS] = true;
    }
    free(tallies);
    return worst != PERF_NOBODY;
}

static void name_pair(const search_t *search, const perf_path_t *path, symptom_t symptom)
{
    tally_t tally = {0};

    count_path(search, path, symptom, &tally);
    if (tally.slow)
        add_finding(search->links, path->from, path->to, symptom, &tally);
}

void perf_find_slow(perf_links_t *links)
{
    search_t search = {links, perf_allocate(links->endpoints, sizeof *search.named)};

    /* Each finding explains the bandwidth or the latency of at least one path. */
    links->findings = perf_allocate(2 * links->path_count, sizeof *links->findings);
    links->finding_count = 0;
    while (name_worst_endpoint(&search))
        continue;
    for (const perf_path_t *path = links->paths; path < links->paths + links->path_count; path++) {
        name_pair(&search, path, SENDING);
        if (path->from < path->to)
            name_pair(&search, path, LATENCY);
    }
    free(search.named);
}

void perf_free_findings(perf_links_t *links)
{
    while (links->finding_count > 0)
        free(links->findings[--links->finding_count]);
    free(links->findings);
}
