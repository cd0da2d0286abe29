/* One rank of the jobs in check_cluster.sh. It learns its place from the launcher alone.
 * Usage: rank collectives HOSTS | allreduce BYTES | start | share_a_core | partition | railN */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "api/comm.h"
#include "collectives/support/link_modes.h"
#include "util/parse.h"

static void check_links(tutti_comm_t *comm, int hosts)
{
    static char names[CASE_MAX_RANKS][HOST_NAME_MAX + 1];
    bool all_read = getenv("TUTTI_LINK") != NULL;
    int rank = tutti_comm_rank(comm);
    int last_host = 0;

    CHECK(gethostname(names[rank], sizeof *names) == 0);
    CHECK_OK(tutti_allgather(comm, names[rank], names, sizeof *names, TUTTI_UINT8, NULL));
    for (int peer = 0; peer < tutti_comm_size(comm); peer++) {
        tutti_peer_info_t info = peer_info(comm, peer);
        bool is_near = strcmp(names[peer], names[rank]) == 0;
        tutti_link_t link = is_near ? TUTTI_LINK_MAPPED : TUTTI_LINK_TAG;

        CHECK(is_near == (info.host == peer_info(comm, rank).host));
        CHECK(info.link == (all_read ? TUTTI_LINK_READ : link));
        if (info.host > last_host)
            last_host = info.host;
    }
    CHECK_THAT(last_host + 1 == hosts, "%d hosts, not %d", last_host + 1, hosts);
}

static void run_collectives(tutti_comm_t *comm, int hosts)
{
    tutti_comm_t *second;

    check_links(comm, hosts);
    add_user_ops(comm);
    run_random_cases(comm, 2, 128 * TT_KIB, (uint64_t)hosts);
    CHECK_OK(tutti_comm_create(NULL, &second));
    run_case(second, (case_t){.collective = TUTTI_ALLREDUCE, .count = TT_MIB});
    CHECK_OK(tutti_comm_destroy(second));
}

/* Gives what is left of the communicator after an error that has those words. */
static tutti_comm_t *work_until_cut(tutti_comm_t *comm, const char *words)
{
    static char data[TT_MIB];
    tutti_comm_t *rest;
    tutti_status_t status;

    CHECK_OK(tutti_barrier(comm, NULL));
    puts("running");
    do
        status = tutti_allreduce(comm, data, data, sizeof data, TUTTI_UINT8, TUTTI_SUM, NULL);
    while (status == TUTTI_OK);
    CHECK_ERROR(status, TUTTI_ERR_PEER_FAILED, words);
    CHECK_OK(tutti_comm_shrink(comm, &rest));
    return rest;
}

static void outlive_rail(tutti_comm_t *comm, const char *rail)
{
    tutti_comm_t *all = work_until_cut(comm, rail);

    CHECK(tutti_comm_size(all) == tutti_comm_size(comm));
    add_user_ops(all);
    run_random_cases(all, 1, 128 * TT_KIB, 1);
    CHECK_OK(tutti_comm_destroy(all));
}

/* Once the link between the two hosts is cut, it goes on with its own host's ranks. */
static void outlive_partition(tutti_comm_t *comm)
{
    tutti_comm_t *side = work_until_cut(comm, "rank");

    CHECK(tutti_comm_size(side) == tutti_comm_size(comm) / 2);
    check_links(side, 1);
    CHECK_OK(tutti_comm_destroy(side));
}

/* Keeps the job as it is after its start, until the file `counted` is there. */
static void await_count(void)
{
    puts("running");
    while (access("counted", F_OK) != 0)
        usleep(200000);
}

int main(int argc, char **argv)
{
    tutti_comm_t *comm;
    int number = 0;

    CHECK(argc == 2 || (argc == 3 && tt_parse_int(argv[2], 1, INT_MAX, &number)));
    setvbuf(stdout, NULL, _IOLBF, 0);
    CHECK_OK(tutti_comm_create(NULL, &comm));

    int rank = tutti_comm_rank(comm);
    int size = tutti_comm_size(comm);
    if (strcmp(argv[1], "collectives") == 0)
        run_collectives(comm, number);
    else if (strcmp(argv[1], "allreduce") == 0)
        run_case(comm, (case_t){.collective = TUTTI_ALLREDUCE, .count = (size_t)number});
    else if (strcmp(argv[1], "start") == 0)
        await_count();
    else if (strcmp(argv[1], "share_a_core") == 0)
        CHECK(tt_transport_facts(comm->engine.transport)->oversubscribed);
    else if (strstr(argv[1], "rail"))
        outlive_rail(comm, argv[1]);
    else
        outlive_partition(comm);
    CHECK_OK(tutti_comm_destroy(comm));
    printf("rank %d of %d passed\n", rank, size);
    return EXIT_SUCCESS;
}
