/* The paths as matrices, CSV or JSON. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "perf/common/fields.h"
#include "perf/links/links.h"

/* More endpoints than this get a line each, since nobody could read their matrix. */
#define WIDEST_MATRIX 32

typedef enum { RATES, LATENCIES, LINKS, TRANSPORTS } matrix_t;

static int host_width(const perf_links_t *links)
{
    size_t width = strlen("host");

    for (int i = 0; i < links->endpoints; i++)
        width = MAX(width, strlen(links->processes[i].host));
    return (int)width;
}

static char mark(bool is_slow, perf_figure_t figure)
{
    return (char)(is_slow ? '*' : figure.contended ? '~' : ' ');
}

static void print_cell(const perf_links_t *links, const perf_path_t *path, matrix_t matrix)
{
    const perf_typical_t *typical = &links->typical;

    if (matrix == RATES)
        printf(" %8.3f%c", path->rate.value, mark(perf_has_low_rate(typical, path), path->rate));
    else if (matrix == LATENCIES)
        printf(" %8.2f%c", path->latency.value,
               mark(perf_has_high_latency(typical, path), path->latency));
    else if (matrix == TRANSPORTS && *path->transport)
        printf(" %8.*s ", (int)strcspn(path->transport, "/"), path->transport);
    else
        printf(" %8s ", matrix == LINKS ? tutti_link_name(path->link) : "none");
}

static void print_matrix(const perf_links_t *links, matrix_t matrix, const char *title)
{
    const perf_path_t *path = links->paths;
    const perf_path_t *end = path + links->path_count;
    int width = host_width(links);

    printf("#\n# %s\n# %-*s %6s", title, width, "host", "rank");
    for (int to = 0; to < links->endpoints; to++)
        printf(" %8d ", links->processes[to].rank);
    for (int from = 0; from < links->endpoints; from++) {
        printf("\n  %-*s %6d", width, links->processes[from].host, links->processes[from].rank);
        for (int to = 0; to < links->endpoints; to++) {
            if (path < end && path->from == from && path->to == to)
                print_cell(links, path++, matrix);
            else
                printf(" %8s ", "-");
        }
    }
    putchar('\n');
}

static void print_means(const perf_links_t *links)
{
    struct {
        int peers;
        unsigned links;
        double sent, received, latency;
    } *sums = perf_allocate(links->endpoints, sizeof *sums);
    int width = host_width(links);

    for (const perf_path_t *path = links->paths; path < links->paths + links->path_count; path++) {
        sums[path->from].peers++;
        sums[path->from].links |= 1U << path->link;
        sums[path->from].sent += path->rate.value;
        sums[path->from].latency += path->latency.value;
        sums[path->to].received += path->rate.value;
    }
    printf("#\n# Means over the peers; --format csv has every pair\n");
    printf("# %-*s   rank  peers  sent GB/s  received GB/s  latency us  link\n", width, "host");
    for (int i = 0; i < links->endpoints; i++) {
        double peers = MAX(sums[i].peers, 1);
        char names[PERF_LINK_NAMES_BYTES];

        perf_name_links(sums[i].links, names);
        printf("  %-*s %6d %6d %10.3f %14.3f %11.2f  %s\n", width, links->processes[i].host,
               links->processes[i].rank, sums[i].peers, sums[i].sent / peers,
               sums[i].received / peers, sums[i].latency / peers, names);
    }
    free(sums);
}

static void print_findings(const perf_links_t *links, FILE *file)
{
    for (size_t i = 0; i < links->finding_count; i++)
        fprintf(file, "# Slow: %s\n", links->findings[i]);
}

void perf_links_table(const perf_links_t *links)
{
    const char *endpoint = links->by_rank ? "rank" : "host";
    size_t contended = 0;
    bool uses_ucx = false;

    for (size_t i = 0; i < links->path_count; i++) {
        contended += links->paths[i].latency.contended || links->paths[i].rate.contended;
        uses_ucx |= *links->paths[i].transport != '\0';
    }
    printf(
        "# tutti-perf %s: links, %d %ss, %zu of %jd pairs in %d round%s, messages of %zu bytes\n",
        tutti_version(), links->endpoints, endpoint, links->path_count / 2,
        (intmax_t)links->endpoints * (links->endpoints - 1) / 2, links->rounds,
        links->rounds > 1 ? "s" : "", links->bytes);
    if (links->endpoints <= WIDEST_MATRIX) {
        print_matrix(links, RATES, "Bandwidth (GB/s), from the row to the column");
        print_matrix(links, LATENCIES, "Latency (us), as half a round trip");
        print_matrix(links, LINKS, "Transport");
        if (uses_ucx)
            print_matrix(links, TRANSPORTS, "What UCX uses for it");
    } else {
        print_means(links);
    }
    puts("#");
    if (contended)
        printf("# In %zu of %zu directions the ranks waited for a CPU (~), which makes links look "
               "slower\n",
               contended, links->path_count);
    print_findings(links, stdout);
    if (links->finding_count == 0)
        printf("# No %s or pair stands out\n", endpoint);
}

static void write_fields(perf_writer_t out, const perf_links_t *links, const perf_path_t *path)
{
    const perf_process_t *from = &links->processes[path->from];
    const perf_process_t *to = &links->processes[path->to];
    bool is_slow =
        perf_has_low_rate(&links->typical, path) || perf_has_high_latency(&links->typical, path);

    perf_field(&out, "from_rank", PERF_BARE, "%d", from->rank);
    perf_field(&out, "from_host", PERF_QUOTED, "%s", from->host);
    perf_field(&out, "to_rank", PERF_BARE, "%d", to->rank);
    perf_field(&out, "to_host", PERF_QUOTED, "%s", to->host);
    perf_field(&out, "link", PERF_QUOTED, "%s", tutti_link_name(path->link));
    perf_field(&out, "bandwidth_gbs", PERF_BARE, "%.6g", path->rate.value);
    perf_field(&out, "latency_us", PERF_BARE, "%.4f", path->latency.value);
    perf_field(&out, "contended", PERF_BARE, "%s",
               path->rate.contended || path->latency.contended ? "true" : "false");
    perf_field(&out, "slow", PERF_BARE, "%s", is_slow ? "true" : "false");
    perf_field(&out, "transport", PERF_QUOTED, "%s", path->transport);
}

void perf_links_csv(const perf_links_t *links)
{
    write_fields((perf_writer_t){.file = stdout, .style = PERF_CSV_NAMES}, links, links->paths);
    for (size_t i = 0; i < links->path_count; i++) {
        putchar('\n');
        write_fields((perf_writer_t){.file = stdout, .style = PERF_CSV_VALUES}, links,
                     &links->paths[i]);
    }
    putchar('\n');
    perf_flush_outputs();
    print_findings(links, stderr);
}

void perf_links_json(const perf_links_t *links, FILE *file)
{
    const perf_writer_t object = {.file = file, .style = PERF_JSON_MEMBERS};
    perf_writer_t out = object;

    fputc('{', file);
    perf_field(&out, "version", PERF_QUOTED, "%s", tutti_version());
    perf_field(&out, "pairs", PERF_QUOTED, "%s", links->by_rank ? "ranks" : "hosts");
    perf_field(&out, "rounds", PERF_BARE, "%d", links->rounds);
    perf_field(&out, "size", PERF_BARE, "%zu", links->bytes);
    perf_field(&out, "wrong", PERF_BARE, "%" PRIu64, links->wrong);
    fputs(",\n \"results\": [", file);
    for (size_t i = 0; i < links->path_count; i++) {
        fputs(i ? ",\n  {" : "\n  {", file);
        write_fields(object, links, &links->paths[i]);
        fputc('}', file);
    }
    fputs("\n ],\n \"slow\": [", file);
    for (size_t i = 0; i < links->finding_count; i++)
        fprintf(file, "%s\n  \"%s\"", i ? "," : "", links->findings[i]);
    fputs("]}\n", file);
}
