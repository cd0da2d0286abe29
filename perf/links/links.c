/* The rounds. Each pair gets a communicator of its own and broadcasts on it, so that the data takes
 * the link that collectives take. */
#include "perf/links/links.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "perf/common/fields.h"
#include "perf/common/interleave.h"

#define SECONDS_EACH 0.02
#define LATENCY_BYTES 8
#define CONTENDED_SHARE 0.25 /* of the time, spent waiting for a CPU */
/* Anything else that runs on a host can slow one measurement, so a slow pair gets more tries. */
#define RETRIES 3

/* What an endpoint has measured in one round. Its partner has the same figures. */
typedef struct {
    perf_path_t out;
    perf_path_t in; /* only its rate and on_one_host */
} pair_t;

typedef struct {
    const perf_options_t *options;
    tutti_comm_t *world;
    tutti_comm_t *endpoints; /* NULL on the other ranks, as are the buffers */
    perf_buffers_t buffers;
    pair_t *pairs; /* for each round */
    perf_links_t links;
} survey_t;

/* The reply keeps the sender from running ahead into the network's buffers. */
static tutti_status_t send_and_await_reply(const perf_call_t *call, tutti_request_t **request)
{
    char reply[LATENCY_BYTES] = {0};

    perf_must(call->operation->start(call, NULL));
    return tutti_broadcast(call->comm, reply, reply, sizeof reply, TUTTI_UINT8, 1 - call->root,
                           request);
}

/* The seconds for which this thread has been ready to run while another had its CPU. */
static double time_in_run_queue(void)
{
    FILE *file = fopen("/proc/thread-self/schedstat", "re");
    char line[128];
    const char *second_field = file && fgets(line, sizeof line, file) ? strchr(line, ' ') : NULL;

    if (file)
        fclose(file);
    return second_field ? strtod(second_field, NULL) / 1e9 : 0;
}

/* The seconds that a message from `root` and its reply take. */
static perf_figure_t time_message(survey_t *survey, tutti_comm_t *comm, int root, size_t bytes)
{
    const perf_timing_t timing = {.comm = comm, .seconds = SECONDS_EACH};
    perf_variant_t variant = {.call = {.operation = perf_find_operation("broadcast"),
                                       .comm = comm,
                                       .type = TUTTI_UINT8,
                                       .root = root,
                                       .in_place = true}};
    double begin = perf_now();
    double queued = time_in_run_queue();

    perf_call_prepare(&variant.call, &survey->buffers, bytes);
    variant.call.start = send_and_await_reply;
    perf_time_and_check(&timing, &variant, 1);
    queued = (time_in_run_queue() - queued) / (perf_now() - begin);
    survey->links.wrong += variant.call.rank == 0 ? variant.wrong : 0;
    perf_call_release(&variant.call);
    return (perf_figure_t){variant.seconds,
                           perf_allreduce(comm, queued, TUTTI_SUM) > CONTENDED_SHARE};
}

/* Takes the first, which carries the messages. A device's name may hold characters that mean
 * something in CSV, JSON or SVG. */
static void note_transport(perf_path_t *path, const tutti_peer_info_t *peer)
{
    const char *name = peer->link == TUTTI_LINK_MAPPED ? "" : peer->transports;

    path->link = peer->link;
    for (size_t i = 0; name[i] && name[i] != ' ' && i < sizeof path->transport - 1; i++)
        path->transport[i] =
            (char)(isalnum((unsigned char)name[i]) || strchr("/:.-_", name[i]) ? name[i] : '?');
}

/* Keeps the better of the new figures and the pair's earlier ones. */
static void measure_pair(survey_t *survey, tutti_comm_t *comm, pair_t *pair)
{
    int rank = tutti_comm_rank(comm);
    perf_figure_t latency = time_message(survey, comm, 0, LATENCY_BYTES);
    tutti_peer_info_t peer = perf_peer_info(comm, 1 - rank);

    note_transport(&pair->out, &peer);
    pair->out.on_one_host = pair->in.on_one_host = peer.host == perf_peer_info(comm, rank).host;
    latency.value *= 1e6 / 2;
    if (latency.value < pair->out.latency.value)
        pair->out.latency = latency;
    for (int root = 0; root < 2; root++) {
        perf_path_t *path = root == rank ? &pair->out : &pair->in;
        perf_figure_t rate = time_message(survey, comm, root, survey->links.bytes);

        rate.value = (double)survey->links.bytes / rate.value / 1e9;
        if (rate.value > path->rate.value)
            path->rate = rate;
    }
}

/* Collective over the world. The split also keeps the rounds apart in time. */
static void run_round(survey_t *survey, pair_t *pair, bool takes_part)
{
    int color = takes_part ? MIN(pair->out.from, pair->out.to) : TUTTI_NO_COLOR;
    tutti_comm_t *comm;

    perf_must(tutti_comm_split(survey->world, color, 0, &comm));
    if (comm)
        measure_pair(survey, comm, pair);
    perf_must(tutti_comm_destroy(comm));
}

static int compare_paths(const void *left, const void *right)
{
    const perf_path_t *a = left;
    const perf_path_t *b = right;

    return a->from != b->from ? a->from - b->from : a->to - b->to;
}

/* Gives rank 0 the paths, and every rank the typical figures. */
static void gather_paths(survey_t *survey)
{
    perf_links_t *links = &survey->links;
    pair_t *all = survey->endpoints
                      ? perf_gather(survey->endpoints, survey->pairs, links->rounds, sizeof *all)
                      : NULL;

    if (all) {
        size_t count = (size_t)links->endpoints * links->rounds;

        free(links->paths);
        links->paths = perf_allocate(count, sizeof *links->paths);
        links->path_count = 0;
        for (size_t i = 0; i < count; i++)
            if (all[i].out.to != PERF_NOBODY)
                links->paths[links->path_count++] = all[i].out;
        qsort(links->paths, links->path_count, sizeof *links->paths, compare_paths);
        links->typical = perf_find_typical(links->paths, links->path_count);
    }
    free(all);
    perf_must(tutti_broadcast(survey->world, &links->typical, &links->typical,
                              sizeof links->typical, TUTTI_UINT8, 0, NULL));
}

static bool seems_slow(const perf_typical_t *typical, const pair_t *pair)
{
    return perf_rate_share(typical, &pair->out) < PERF_SLOW_RATE ||
           perf_rate_share(typical, &pair->in) < PERF_SLOW_RATE ||
           perf_latency_share(typical, &pair->out) < PERF_SLOW_LATENCY;
}

/* Only the pairs that seem slow run, so they have the network to themselves. `typical` stays as the
 * first pass found it, so that a pair that has passed is not judged again by a higher bar. */
static void retry_slow_pairs(survey_t *survey)
{
    const perf_typical_t typical = survey->links.typical;

    for (int retry = 0; retry < RETRIES; retry++) {
        for (pair_t *pair = survey->pairs; pair < survey->pairs + survey->links.rounds; pair++) {
            bool is_slow = pair->out.to != PERF_NOBODY && seems_slow(&typical, pair);

            if (perf_allreduce(survey->world, is_slow, TUTTI_MAX) > 0)
                run_round(survey, pair, is_slow);
        }
    }
    gather_paths(survey);
    survey->links.typical = typical;
}

static bool is_first_on_its_host(tutti_comm_t *world, const perf_process_t *process)
{
    for (int rank = 0; rank < process->rank; rank++)
        if (perf_peer_info(world, rank).host == process->host_number)
            return false;
    return true;
}

static void choose_endpoints(survey_t *survey)
{
    const perf_options_t *options = survey->options;
    perf_process_t process = perf_this_process(survey->world);
    perf_links_t *links = &survey->links;
    int hosts = perf_count_hosts(survey->world);
    bool takes_part;

    links->by_rank =
        options->pairs == PERF_PAIR_RANKS || (options->pairs == PERF_PAIR_AUTO && hosts == 1);
    links->endpoints = links->by_rank ? tutti_comm_size(survey->world) : hosts;
    if (links->endpoints < 2)
        perf_exit(PERF_EXIT_USAGE, "links measures pairs, and this job has only one %s",
                  links->by_rank ? "rank; start more with tutti-run -n"
                                 : "host; try --pairs ranks");
    takes_part = links->by_rank || is_first_on_its_host(survey->world, &process);
    perf_must(
        tutti_comm_split(survey->world, takes_part ? 0 : TUTTI_NO_COLOR, 0, &survey->endpoints));
    if (takes_part) {
        links->processes = perf_gather(survey->endpoints, &process, 1, sizeof process);
        survey->buffers = perf_buffers_create(survey->endpoints, links->bytes, false);
    }
}

/* A sample takes rounds that lie evenly apart, and so partners from all over the job. */
static void plan_rounds(survey_t *survey)
{
    perf_links_t *links = &survey->links;
    int all = perf_all_rounds(links->endpoints);
    int self = tutti_comm_rank(survey->endpoints);

    links->rounds = survey->options->sample ? MIN(survey->options->sample, all) : all;
    survey->pairs = perf_allocate(links->rounds, sizeof *survey->pairs);
    for (int i = 0; i < links->rounds; i++) {
        int round = (int)((int64_t)i * all / links->rounds);
        int partner = survey->endpoints ? perf_partner(links->endpoints, round, self) : PERF_NOBODY;

        survey->pairs[i].out =
            (perf_path_t){.from = self, .to = partner, .latency.value = INFINITY};
    }
}

static void report(const perf_options_t *options, perf_links_t *links, FILE *json, FILE *heat_map)
{
    perf_find_slow(links);
    if (options->format == PERF_CSV)
        perf_links_csv(links);
    else if (options->format == PERF_JSON)
        perf_links_json(links, stdout);
    else
        perf_links_table(links);
    if (json)
        perf_links_json(links, json);
    if (heat_map)
        perf_links_heat_map(links, heat_map);
    perf_flush_outputs();
    if (json)
        fclose(json);
    if (heat_map)
        fclose(heat_map);
    if (links->wrong)
        fprintf(stderr, "tutti-perf: %ju bytes were wrong\n", (uintmax_t)links->wrong);
    perf_free_findings(links);
}

int perf_links(const perf_options_t *options, tutti_comm_t *world)
{
    survey_t survey = {.options = options, .world = world, .links.bytes = options->max_bytes};
    perf_links_t *links = &survey.links;
    bool reports = tutti_comm_rank(world) == 0;
    /* Opened now, so that a mistake in a path does not cost the whole measurement. */
    FILE *json = perf_open_output(reports ? options->json_path : NULL);
    FILE *heat_map = perf_open_output(reports ? options->heat_map_path : NULL);

    choose_endpoints(&survey);
    plan_rounds(&survey);
    for (pair_t *pair = survey.pairs; pair < survey.pairs + links->rounds; pair++)
        run_round(&survey, pair, pair->out.to != PERF_NOBODY);
    gather_paths(&survey);
    retry_slow_pairs(&survey);
    perf_must(
        tutti_allreduce(world, &links->wrong, &links->wrong, 1, TUTTI_UINT64, TUTTI_SUM, NULL));
    if (reports)
        report(options, links, json, heat_map);
    perf_buffers_destroy(&survey.buffers);
    perf_must(tutti_comm_destroy(survey.endpoints));
    free(survey.pairs);
    free(links->paths);
    free(links->processes);
    return links->wrong ? PERF_EXIT_WRONG : 0;
}
