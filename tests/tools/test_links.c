/* tutti-perf links: the pairs, the verdicts on figures that are made up, and the output. */
#include <stdlib.h>
#include <string.h>

#include "perf/links/links.h"
#include "tools/shell.h"

#define LINKS(ranks) "tutti-run --no-bind -n " #ranks " tutti-perf links -e 1K "

enum { MOST = 40, EVERYONE = -1 };

static void every_pair_meets_once_in_disjoint_rounds(void)
{
    for (int size = 2; size <= MOST; size++) {
        int meetings[MOST][MOST] = {0};

        CU_ASSERT(perf_all_rounds(size) == (size % 2 ? size : size - 1));
        for (int round = 0; round < perf_all_rounds(size); round++) {
            for (int self = 0; self < size; self++) {
                int partner = perf_partner(size, round, self);

                if (partner != PERF_NOBODY && perf_partner(size, round, partner) == self)
                    meetings[self][partner]++;
            }
        }
        for (int i = 0; i < size * size; i++)
            CHECK(meetings[i / size][i % size] == (i / size != i % size));
    }
}

static perf_process_t processes[MOST];
static perf_path_t paths[MOST * MOST];
static perf_links_t links;

static void make_healthy_fabric(int hosts)
{
    links = (perf_links_t){.endpoints = hosts, .processes = processes, .paths = paths};
    for (int from = 0; from < hosts; from++) {
        processes[from].rank = from;
        snprintf(processes[from].host, sizeof processes->host, "node%d", from);
        for (int to = 0; to < hosts; to++)
            if (to != from)
                paths[links.path_count++] =
                    (perf_path_t){from, to, .rate.value = 10, .latency.value = 2};
    }
}

static void set_paths(int from, int to, double rate, double latency)
{
    for (perf_path_t *path = paths; path < paths + links.path_count; path++) {
        if ((from == EVERYONE || path->from == from) && (to == EVERYONE || path->to == to)) {
            path->rate.value = rate;
            path->latency.value = latency;
        }
    }
}

/* `expected` has a line for each finding. */
static bool findings_are(const char *expected)
{
    char text[1024] = "";

    links.typical = perf_find_typical(paths, links.path_count);
    perf_find_slow(&links);
    for (size_t i = 0; i < links.finding_count; i++)
        snprintf(text + strlen(text), sizeof text - strlen(text), "%s\n", links.findings[i]);
    perf_free_findings(&links);
    if (strcmp(text, expected) != 0)
        printf("\nthe findings are:\n%s", text);
    return strcmp(text, expected) == 0;
}

static void ordinary_differences_name_nobody(void)
{
    make_healthy_fabric(8);
    set_paths(3, EVERYONE, 7, 6);
    CU_ASSERT(findings_are(""));

    /* Shared memory is far faster than the network, and must not make it look slow. */
    make_healthy_fabric(4);
    for (perf_path_t *path = paths; path < paths + links.path_count; path++)
        if (path->from / 2 == path->to / 2)
            *path = (perf_path_t){path->from,   path->to, TUTTI_LINK_MAPPED, true, {100, false},
                                  {0.1, false}, ""};
    CU_ASSERT(findings_are(""));
}

static void a_wait_for_a_cpu_excuses_latency_and_some_bandwidth(void)
{
    make_healthy_fabric(4);
    set_paths(0, 1, 5, 500);
    set_paths(1, 0, 2, 500);
    for (size_t i = 0; i < links.path_count; i++)
        paths[i].rate.contended = paths[i].latency.contended = true;
    CU_ASSERT(
        findings_are("node1 (rank 1) sends at 2 GB/s to node0 (rank 0); typical is 10 GB/s\n"));
}

static void a_slow_host_is_named_in_place_of_its_pairs(void)
{
    make_healthy_fabric(3);
    set_paths(1, EVERYONE, 2, 2);
    set_paths(EVERYONE, 1, 1, 2);
    CU_ASSERT(
        findings_are("node1 (rank 1) sends at 2 GB/s to 2 of 2 peers; typical is 10 GB/s\n"
                     "node1 (rank 1) receives at 1 GB/s from 2 of 2 peers; typical is 10 GB/s\n"));

    make_healthy_fabric(5);
    set_paths(4, EVERYONE, 10, 30);
    set_paths(EVERYONE, 4, 10, 30);
    CU_ASSERT(
        findings_are("node4 (rank 4) has a latency of 30 us to 4 of 4 peers; typical is 2 us\n"));
}

static void slow_senders_do_not_incriminate_their_receivers(void)
{
    make_healthy_fabric(4);
    set_paths(2, EVERYONE, 2, 2);
    set_paths(3, EVERYONE, 2, 2);
    CU_ASSERT(findings_are("node2 (rank 2) sends at 2 GB/s to 3 of 3 peers; typical is 10 GB/s\n"
                           "node3 (rank 3) sends at 2 GB/s to 3 of 3 peers; typical is 10 GB/s\n"));
}

static void a_slow_pair_is_named(void)
{
    make_healthy_fabric(2);
    set_paths(1, 0, 5, 2);
    CU_ASSERT(
        findings_are("node1 (rank 1) sends at 5 GB/s to node0 (rank 0); typical is 10 GB/s\n"));

    make_healthy_fabric(MOST);
    set_paths(7, 30, 10, 9);
    set_paths(30, 7, 10, 9);
    CU_ASSERT(findings_are(
        "node7 (rank 7) has a latency of 9 us to node30 (rank 30); typical is 2 us\n"));
}

static void the_table_has_each_pair_and_its_transport(void)
{
    EXPECT(shell("TUTTI_LINK=tag " LINKS(
               3) ">out && grep -o '3 ranks, 3 of 3 pairs' out &&"
                  "grep -A4 Transport out | awk '/^ / { print $2, $3, $4, $5 }'"),
           0, "3 ranks, 3 of 3 pairs\n0 - tag tag\n1 tag - tag\n2 tag tag -\n");
    EXPECT(shell("TUTTI_LINK=tag UCX_TLS=tcp UCX_NET_DEVICES=lo " LINKS(
               2) "-J out.json >out && "
                  "grep -A3 'What UCX' out | awk '/^ / { print $3, $4 }' && grep -c "
                  "'\"transport\": \"tcp/lo' out.json"),
           0, "- tcp\ntcp -\n2\n");
}

static void a_sample_gives_each_rank_that_many_partners(void)
{
    EXPECT(shell(LINKS(4) "--sample 2 --format csv 2>errors | cut -d, -f1,3 | xargs"), 0,
           "from_rank,to_rank 0,1 0,3 1,0 1,2 2,1 2,3 3,0 3,2\n");
}

static void a_strange_host_name_stays_text(void)
{
    if (shell("unshare --uts python3 -c ''") != 0) {
        skip_test("needs python3, and the right to make namespaces");
        return;
    }
    EXPECT(
        shell(
            "unshare --uts python3 -c 'import os, socket, sys;"
            "socket.sethostname(\"a<\\\"&,\\033\"); os.execvp(sys.argv[1], sys.argv[1:])' " LINKS(
                2) "-J out.json --heat-map out.svg >table && python3 -c '"
                   "import json, xml.dom.minidom as xml;"
                   "print([r[\"to_host\"] for r in json.load(open(\"out.json\"))[\"results\"]][1],"
                   "len(xml.parse(\"out.svg\").getElementsByTagName(\"title\")))'"),
        0, "a%3C%22%26%2C%1B 4\n");
}

static void wrong_data_fails_the_run(void)
{
    EXPECT(shell("tutti-run --no-bind -n 2 faulty-perf links -e 999"), 1, "bytes were wrong");
}

static void mistakes_are_explained(void)
{
    EXPECT(shell("tutti-perf links"), 2, "only one rank");
    EXPECT(shell(LINKS(2) "--pairs hosts"), 2, "only one host");
    EXPECT(shell("tutti-perf links -d int8"), 2, "links takes no --datatype");
    EXPECT(shell("tutti-perf links --format nccl-tests"), 2, "table, csv or json");
    EXPECT(shell("tutti-perf links --heat-map absent/map.svg"), 3, "absent/map.svg");
    EXPECT(shell("tutti-perf allreduce --sample 3"), 2, "only links takes --sample");
}

TEST_MAIN(TEST(every_pair_meets_once_in_disjoint_rounds), TEST(ordinary_differences_name_nobody),
          TEST(a_wait_for_a_cpu_excuses_latency_and_some_bandwidth),
          TEST(a_slow_host_is_named_in_place_of_its_pairs),
          TEST(slow_senders_do_not_incriminate_their_receivers), TEST(a_slow_pair_is_named),
          TEST(the_table_has_each_pair_and_its_transport),
          TEST(a_sample_gives_each_rank_that_many_partners), TEST(a_strange_host_name_stays_text),
          TEST(wrong_data_fails_the_run), TEST(mistakes_are_explained))
