/* One rank of a job that hangs or is slow in a known way. It learns its place from the launcher.
 * Usage: troubled SCENARIO
 * It prints its process id, and any error. After an error it stays, so that it can be looked at.
 * SIGUSR1 makes its wait time out. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support/harness.h"

static tutti_comm_t *world;
static tutti_comm_t *row; /* ranks 0 and 1, ranks 2 and 3, and so on */
static int rank;
static float data[1 << 16];

static _Noreturn void stay(void)
{
    for (;;)
        pause();
}

static void must(tutti_status_t status)
{
    if (status == TUTTI_OK)
        return;
    printf("error: %s\n", tutti_last_error());
    stay();
}

static void sum(tutti_comm_t *comm, size_t count)
{
    must(tutti_allreduce(comm, data, data, count, TUTTI_FLOAT32, TUTTI_SUM, NULL));
}

static void receive(int peer, int tag)
{
    must(tutti_recv(world, data, 1, TUTTI_FLOAT32, peer, tag, NULL));
}

static void send_to(int peer, int tag)
{
    must(tutti_send(world, data, 1, TUTTI_FLOAT32, peer, tag, NULL));
}

/* The waits lead through two communicators and a message to rank 3. */
static void outside(void)
{
    if (rank == 1)
        receive(2, 5);
    if (rank == 3)
        stay();
    sum(row, 1024);
}

static void stopped(void)
{
    if (rank == 2 || rank % 50 == 49)
        raise(SIGSTOP);
    sum(world, 1024);
}

static void dead(void)
{
    if (rank == 2)
        raise(SIGKILL);
    sum(world, 1024);
}

/* Rank 1 makes its two calls in the wrong order. */
static void cycle(void)
{
    sum(rank == 1 ? world : row, 1024);
    sum(rank == 1 ? row : world, 1024);
}

static void tag(void)
{
    if (rank == 0)
        receive(3, 8);
    if (rank == 3)
        send_to(0, 7);
    must(tutti_barrier(world, NULL));
}

/* Nobody sends anything, and rank 0 would take it from anyone. */
static void unsent(void)
{
    if (rank == 0)
        must(tutti_probe(world, TUTTI_ANY_PEER, 8, NULL, NULL));
    must(tutti_barrier(world, NULL));
}

static void busy(void)
{
    for (; rank >= 2; sleep_seconds(0.01))
        sum(row, 4);
    sum(world, 1024);
}

static void subset(void)
{
    tutti_comm_t *part;

    if (rank == 0 || rank == 2)
        must(tutti_comm_subset(world, (int[]){2, 3, 0}, 3, &part));
    stay();
}

static void late(void)
{
    for (;; sum(world, 1024))
        if (rank == 2)
            sleep_seconds(0.005);
}

static void ends(void)
{
    for (int step = 0; step < 20; step++) {
        if (rank == 2)
            sleep_seconds(0.03);
        sum(world, 1024);
    }
    for (int step = 0; step < 100; step++)
        sum(world, 4);
    sum(row, TT_COUNT(data));
    if (rank == 0)
        send_to(1, 6);
    if (rank == 1)
        receive(0, 6);
    CHECK_OK(tutti_comm_destroy(row));
    CHECK_OK(tutti_comm_destroy(world));
}

/* Rank 3 ends only when it is told to, by a file of that name. */
static void lingers(void)
{
    while (rank == 3 && access("go", F_OK) != 0)
        sleep_seconds(0.01);
    CHECK_OK(tutti_comm_destroy(row));
    CHECK_OK(tutti_comm_destroy(world));
}

static void many(void)
{
    for (int step = 0; step < 1000; step++)
        sum(world, 4);
    _exit(EXIT_SUCCESS);
}

static void *time_out_on_signal(void *signals)
{
    int number;

    CHECK(sigwait(signals, &number) == 0);
    CHECK_OK(tutti_comm_set_timeout(world, 1));
    CHECK_OK(tutti_comm_set_timeout(row, 1));
    return NULL;
}

int main(int argc, char **argv)
{
    const test_t scenarios[] = {TEST(outside), TEST(stopped), TEST(dead),    TEST(cycle),
                                TEST(tag),     TEST(unsent),  TEST(busy),    TEST(subset),
                                TEST(late),    TEST(ends),    TEST(lingers), TEST(many)};
    static sigset_t signals;
    pthread_t thread;
    size_t chosen = 0;

    while (argc == 2 && chosen < TT_COUNT(scenarios) &&
           strcmp(argv[1], scenarios[chosen].name) != 0)
        chosen++;
    CHECK(argc == 2 && chosen < TT_COUNT(scenarios));
    setvbuf(stdout, NULL, _IOLBF, 0);
    sigaddset(&signals, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    printf("pid %d\n", (int)getpid());
    CHECK_OK(tutti_comm_create(NULL, &world));
    rank = tutti_comm_rank(world);
    must(tutti_comm_split(world, rank / 2, 0, &row));
    if (getenv("ROW_NAME"))
        CHECK_OK(tutti_comm_set_name(row, getenv("ROW_NAME")));
    CHECK(pthread_create(&thread, NULL, time_out_on_signal, &signals) == 0);
    must(tutti_barrier(world, NULL));
    scenarios[chosen].run();
    return EXIT_SUCCESS;
}
