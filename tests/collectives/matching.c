/* Receives that leave the peer, the tag or the count open, and waits for several requests. */
#include "collectives/support/gate.h"
#include "collectives/support/link_modes.h"
#include "collectives/support/pattern.h"

#define ROOM 400000

static size_t count_of(int tag)
{
    return tag % 3 == 2 ? ROOM - (size_t)tag : (size_t)tag;
}

static void take_whatever_comes(tutti_comm_t *comm, void *unused)
{
    enum { EACH = 9 };
    int rank = tutti_comm_rank(comm);
    uint32_t *words = new_pattern(ROOM, rank);
    int next_tag[3] = {0};

    (void)unused;
    for (int tag = 0; rank != 0 && tag < EACH; tag++)
        CHECK_OK(tutti_send(comm, words, count_of(tag), TUTTI_UINT32, 0, tag, NULL));
    for (int i = 0; rank == 0 && i < 2 * EACH; i++) {
        tutti_envelope_t seen = {.struct_size = sizeof seen}, got = seen;

        if (i % 2)
            CHECK_OK(tutti_probe(comm, TUTTI_ANY_PEER, TUTTI_ANY_TAG, NULL, &seen));
        CHECK_OK(tutti_recv_up_to(comm, words, ROOM, TUTTI_UINT32, TUTTI_ANY_PEER, TUTTI_ANY_TAG,
                                  &got, NULL));
        CHECK(i % 2 == 0 ||
              (seen.peer == got.peer && seen.tag == got.tag && seen.count == got.count));
        CHECK(got.tag == next_tag[got.peer]++ && got.count == count_of(got.tag));
        CHECK(has_pattern(words, got.count, got.peer, 0));
    }
    free(words);
}

static void open_receives_keep_each_senders_order(void)
{
    run_on_every_link((job_t){.size = 3}, take_whatever_comes);
}

static void cancel_one(tutti_comm_t *comm, void *unused)
{
    int peer = 1 - tutti_comm_rank(comm);
    int got[3] = {-1, -1, -1};
    tutti_request_t *requests[3];
    size_t index;
    bool yes;

    (void)unused;
    for (int i = 0; i < 3; i++)
        CHECK_OK(tutti_recv_up_to(comm, &got[i], 1, TUTTI_INT32, i == 1 ? TUTTI_ANY_PEER : peer, 5,
                                  NULL, &requests[i]));
    CHECK_OK(tutti_cancel(requests[0], &yes));
    CHECK(yes);
    requests[0] = NULL;
    CHECK_OK(tutti_probe(comm, peer, 6, &yes, NULL));
    CHECK(!yes);
    for (size_t i = 1; i < 3; i++) {
        CHECK_OK(tutti_barrier(comm, NULL));
        CHECK_OK(tutti_send(comm, &(int){(int)i}, 1, TUTTI_INT32, peer, 5, NULL));
        CHECK_OK(tutti_wait_any(requests, 3, &index));
        CHECK(index == i && got[i] == (int)i && !requests[i]);
    }
    CHECK_OK(tutti_wait_any(requests, 3, &index));
    CHECK(index == 3 && got[0] == -1);
    CHECK_OK(tutti_barrier(comm, &requests[0]));
    REFUSED(tutti_cancel(requests[0], &yes), "a single receive");
    CHECK_OK(tutti_wait(requests[0]));
}

static void the_oldest_receive_that_is_not_cancelled_wins(void)
{
    run_on_every_link((job_t){.size = 2}, cancel_one);
}

static void stand_for_long(tutti_comm_t *comm, void *unused)
{
    tutti_request_t *request;
    int value = 7;

    (void)unused;
    if (tutti_comm_rank(comm) == 0) {
        sleep_seconds(0.8);
        CHECK_OK(tutti_send(comm, &value, 1, TUTTI_INT32, 1, 0, NULL));
        return;
    }
    CHECK_OK(tutti_comm_set_timeout(comm, 0.05));
    CHECK_OK(tutti_recv(comm, &value, 1, TUTTI_INT32, 0, 0, &request));
    CHECK_OK(tutti_make_standing(request));
    CHECK_OK(tutti_wait(request));
}

static void a_standing_receive_has_no_timeout(void)
{
    run_job((job_t){.size = 2}, stand_for_long);
}

static void step(void *gate)
{
    gate_step(gate);
}

/* Rank 1 comes only after rank 0's hook has run, as if it waited for rank 0 in another library. */
static void wait_with_a_hook(tutti_comm_t *comm, void *gate)
{
    if (tutti_comm_rank(comm) == 0)
        CHECK_OK(tutti_comm_set_idle(comm, step, gate));
    else
        gate_await(gate, 100);
    CHECK_OK(tutti_barrier(comm, NULL));
}

static void a_wait_calls_the_idle_hook(void)
{
    run_job((job_t){.size = 2, .argument = shared_memory(sizeof(gate_t))}, wait_with_a_hook);
}

TEST_MAIN(TEST(open_receives_keep_each_senders_order),
          TEST(the_oldest_receive_that_is_not_cancelled_wins),
          TEST(a_standing_receive_has_no_timeout), TEST(a_wait_calls_the_idle_hook))
