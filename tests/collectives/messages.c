/* Send, receive and batches. */
#include "collectives/support/link_modes.h"
#include "collectives/support/pattern.h"

#define UNWRITTEN (-1)
#define LARGE ((size_t)1000003)

static void run_over_memory_and_tcp(job_t job, body_t body)
{
    run_in_mode(MODE_MAPPED, job, body);
    run_in_mode(MODE_TAG_TCP, job, body);
}

static void check_and_free(uint32_t *words, size_t count, int name)
{
    CHECK_THAT(has_pattern(words, count, name, 0), "message %d of %zu words", name, count);
    CHECK(words[count] == pattern_word(UNWRITTEN, count));
    free(words);
}

static void receive_pattern(tutti_comm_t *comm, size_t count, int name, int peer, int tag)
{
    uint32_t *words = new_pattern(count, UNWRITTEN);

    CHECK_OK(tutti_recv(comm, count ? words : NULL, count, TUTTI_UINT32, peer, tag, NULL));
    check_and_free(words, count, name);
}

static void send_pattern(tutti_comm_t *comm, size_t count, int name, int peer, int tag)
{
    uint32_t *words = new_pattern(count, name);

    CHECK_OK(tutti_send(comm, count ? words : NULL, count, TUTTI_UINT32, peer, tag, NULL));
    fill_pattern(words, count, UNWRITTEN);
    free(words);
}

static void play_ping_pong(tutti_comm_t *comm, void *argument)
{
    int rank = tutti_comm_rank(comm);
    int turn = 0;

    (void)argument;
    for (size_t middle = 1; middle <= TT_MIB; middle *= 2) {
        for (size_t count = middle - 1; count <= middle + 1; count++, turn++) {
            if (turn % 2 == rank)
                send_pattern(comm, count, turn, !rank, 0);
            else
                receive_pattern(comm, count, turn, !rank, 0);
        }
    }
}

static void sizes_from_nothing_to_megabytes(void)
{
    run_on_every_link((job_t){.size = 2}, play_ping_pong);
    run_in_mode(MODE_MAPPED, (job_t){.size = 2, .threads = true}, play_ping_pong);
}

/* Tags that would meet if any of their bits were dropped. */
static const int tags[] = {0, 1, 1 << 16, (1 << 24) - 1, 1 << 24, 1 << 30, TUTTI_MAX_TAG};
#define TAGS ((int)TT_COUNT(tags))
#define PER_TAG 4

static size_t count_in_order(int number)
{
    return number % 3 == 1 ? 50000 : (size_t)number;
}

/* Everyone sends to rank 0, itself too, which takes the peers and tags in the other order. */
static void send_on_many_tags(tutti_comm_t *comm, void *argument)
{
    tutti_request_t *requests[TAGS * PER_TAG];
    uint32_t *sent[TAGS * PER_TAG];
    int rank = tutti_comm_rank(comm);

    (void)argument;
    for (int i = 0; i < TAGS * PER_TAG; i++) {
        sent[i] = new_pattern(count_in_order(i), 100 * rank + i);
        CHECK_OK(tutti_send(comm, sent[i], count_in_order(i), TUTTI_UINT32, 0, tags[i % TAGS],
                            &requests[i]));
    }
    run_case(comm, (case_t){.collective = TUTTI_ALLTOALL, .count = 5});
    for (int peer = tutti_comm_size(comm) - 1; peer >= 0 && rank == 0; peer--)
        for (int tag = TAGS - 1; tag >= 0; tag--)
            for (int i = tag; i < TAGS * PER_TAG; i += TAGS)
                receive_pattern(comm, count_in_order(i), 100 * peer + i, peer, tags[tag]);
    for (int i = 0; i < TAGS * PER_TAG; i++) {
        CHECK_OK(tutti_wait(requests[i]));
        free(sent[i]);
    }
}

static void a_receive_takes_the_oldest_of_its_peer_and_tag(void)
{
    run_over_memory_and_tcp((job_t){.size = 3}, send_on_many_tags);
    run_job((job_t){.size = 1}, send_on_many_tags);
}

static void receive_from_self_first(tutti_comm_t *comm, void *argument)
{
    uint32_t *words = new_pattern(LARGE, UNWRITTEN);
    tutti_request_t *request;

    (void)argument;
    CHECK_OK(tutti_recv(comm, words, LARGE, TUTTI_UINT32, tutti_comm_rank(comm), 3, &request));
    send_pattern(comm, LARGE, 8, tutti_comm_rank(comm), 3);
    CHECK_OK(tutti_wait(request));
    check_and_free(words, LARGE, 8);
}

static void a_rank_may_send_to_itself(void)
{
    run_over_memory_and_tcp((job_t){.size = 2}, receive_from_self_first);
}

static void send_on_two_communicators(tutti_comm_t *comm, void *argument)
{
    uint32_t word = pattern_word(1, 0);
    tutti_request_t *request;
    tutti_comm_t *other;

    (void)argument;
    CHECK_OK(tutti_comm_split(comm, 0, 0, &other));
    if (tutti_comm_rank(comm) == 0) {
        CHECK_OK(tutti_send(comm, &word, 1, TUTTI_UINT32, 1, 0, &request));
        send_pattern(other, 1, 2, 1, 0);
        CHECK_OK(tutti_wait(request));
    } else {
        receive_pattern(other, 1, 2, 0, 0);
        receive_pattern(comm, 1, 1, 0, 0);
    }
    CHECK_OK(tutti_comm_destroy(other));
}

static void communicators_do_not_share_messages(void)
{
    run_job((job_t){.size = 2}, send_on_two_communicators);
}

/* Rank 1 is busy in Tutti all the while, so only the missing receive can hold the send up. */
static void send_before_the_receive(tutti_comm_t *comm, void *argument)
{
    uint32_t word = pattern_word(4, 0);
    tutti_request_t *request;
    bool done;

    (void)argument;
    for (size_t count = 0; count <= 1; count++) {
        if (tutti_comm_rank(comm) == 1) {
            CHECK_OK(tutti_barrier(comm, NULL));
            receive_pattern(comm, count, 4, 0, 0);
            continue;
        }
        CHECK_OK(tutti_send(comm, &word, count, TUTTI_UINT32, 1, 0, &request));
        CHECK_OK(tutti_wait_for(request, 0.05, &done));
        CHECK(!done);
        CHECK_OK(tutti_barrier(comm, NULL));
        CHECK_OK(tutti_wait(request));
    }
}

static void a_synchronous_send_waits_for_its_receive(void)
{
    run_over_memory_and_tcp((job_t){.size = 2, .env = "TUTTI_SYNC_SEND=1"},
                            send_before_the_receive);
}

static void send_and_leave(tutti_comm_t *comm, void *argument)
{
    (void)argument;
    for (int i = 0; i < 300; i++) {
        if (tutti_comm_rank(comm) == 0)
            send_pattern(comm, 3, i, 1, 0);
        else
            receive_pattern(comm, 3, i, 0, 0);
        if (tutti_comm_rank(comm) == 1 && i == 0)
            sleep_seconds(0.1);
    }
}

static void messages_outlive_their_senders_communicator(void)
{
    run_over_memory_and_tcp((job_t){.size = 2}, send_and_leave);
}

typedef struct {
    size_t sent;
    size_t expected;
    tutti_type_t expected_type;
    const char *words;
} mismatch_t;

static void disagree(const tutti_comm_params_t *params, void *argument)
{
    const mismatch_t *mismatch = argument;
    size_t room = tt_max(mismatch->sent, mismatch->expected);
    uint32_t *words = new_pattern(room, params->rank);
    tutti_comm_t *comm;

    CHECK_OK(tutti_comm_create(params, &comm));
    if (params->rank == 0) {
        tutti_status_t status = tutti_send(comm, words, mismatch->sent, TUTTI_UINT32, 1, 0, NULL);

        CHECK(status == TUTTI_OK || status == TUTTI_ERR_MISMATCH);
    } else {
        tutti_status_t status =
            tutti_recv(comm, words, mismatch->expected, mismatch->expected_type, 0, 0, NULL);

        CHECK_ERROR(status, TUTTI_ERR_MISMATCH, "rank 0");
        CHECK_ERROR(status, TUTTI_ERR_MISMATCH, mismatch->words);
        CHECK(has_pattern(words + mismatch->expected, room + 1 - mismatch->expected, 1,
                          mismatch->expected));
    }
    tutti_comm_destroy(comm);
    free(words);
}

static void another_count_or_type_is_a_mismatch(void)
{
    mismatch_t mismatches[] = {{20, 17, TUTTI_UINT32, "17"},
                               {17, 20, TUTTI_UINT32, "20"},
                               {0, 23, TUTTI_UINT32, "23"},
                               {LARGE, 4321, TUTTI_UINT32, "4321"},
                               {5, 5, TUTTI_FLOAT32, "float32"}};

    for (size_t i = 0; i < TT_COUNT(mismatches); i++) {
        run_ranks((job_t){.size = 2, .argument = &mismatches[i]}, disagree);
        run_ranks((job_t){.size = 2, .env = OVER_TCP, .argument = &mismatches[i]}, disagree);
    }
}

static tutti_message_t message(bool is_send, void *buffer, size_t count, int peer)
{
    return (tutti_message_t){
        sizeof(tutti_message_t), is_send, buffer, count, TUTTI_UINT32, peer, 0};
}

#define BATCH_RANKS 4

/* Every rank lists its sends first, and each of them waits for its receive. */
static void exchange_in_a_batch(tutti_comm_t *comm, void *argument)
{
    tutti_message_t messages[2 * BATCH_RANKS];
    int rank = tutti_comm_rank(comm);
    tutti_request_t *request;

    (void)argument;
    for (int peer = 0; peer < BATCH_RANKS; peer++) {
        size_t count = 70000 * (size_t)((rank + peer) % 3);

        messages[peer] = message(true, new_pattern(count, 10 * rank + peer), count, peer);
        messages[BATCH_RANKS + peer] = message(false, new_pattern(count, UNWRITTEN), count, peer);
    }
    CHECK_OK(tutti_batch(comm, messages, TT_COUNT(messages), rank % 2 ? &request : NULL));
    if (rank % 2)
        CHECK_OK(tutti_wait(request));
    for (int peer = 0; peer < BATCH_RANKS; peer++) {
        check_and_free(messages[BATCH_RANKS + peer].buffer, messages[peer].count, 10 * peer + rank);
        free(messages[peer].buffer);
    }
    CHECK_OK(tutti_batch(comm, NULL, 0, NULL));
}

static void a_batch_cannot_deadlock(void)
{
    run_over_memory_and_tcp((job_t){.size = BATCH_RANKS, .env = "TUTTI_SYNC_SEND=1"},
                            exchange_in_a_batch);
}

static void refuse_a_batch(tutti_comm_t *comm, void *argument)
{
    uint32_t word = pattern_word(1, 0);
    tutti_message_t messages[] = {message(true, &word, 1, 1), message(true, &word, 1, 77)};

    (void)argument;
    if (tutti_comm_rank(comm) == 1) {
        receive_pattern(comm, 1, 2, 0, 0);
        return;
    }
    CHECK_ERROR(tutti_batch(comm, messages, 2, NULL), TUTTI_ERR_INVALID, "77");
    send_pattern(comm, 1, 2, 1, 0);
}

static void a_refused_batch_starts_nothing(void)
{
    run_job((job_t){.size = 2}, refuse_a_batch);
}

TEST_MAIN(TEST(sizes_from_nothing_to_megabytes),
          TEST(a_receive_takes_the_oldest_of_its_peer_and_tag), TEST(a_rank_may_send_to_itself),
          TEST(communicators_do_not_share_messages), TEST(a_synchronous_send_waits_for_its_receive),
          TEST(messages_outlive_their_senders_communicator),
          TEST(another_count_or_type_is_a_mismatch), TEST(a_batch_cannot_deadlock),
          TEST(a_refused_batch_starts_nothing))
