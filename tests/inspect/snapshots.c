/* What is concluded from snapshots that no job on one machine could give, and from unsound ones. */
#include <stdlib.h>
#include <string.h>

#include "support/harness.h"
#include "tools/top/top.h"

#define MANY 10000

static tt_stream_t stream;

static void add_process(int rank, double waited)
{
    tt_stream_add(&stream, &(tt_item_t){TT_ITEM_PROCESS, rank,
                                        .process = {1000 + rank, waited, TT_PROCESS_ANSWERED, 0},
                                        .name = "node"});
}

/* In the world, after `calls` barriers. */
static tt_item_t member(int rank, int size, tt_member_state_t state, uint64_t calls)
{
    return (tt_item_t){TT_ITEM_MEMBER, rank,
                       .member = {.started = calls + (state == TT_MEMBER_IN_CALL),
                                  .completed = calls,
                                  .last.kind = TUTTI_BARRIER,
                                  .running.kind = TUTTI_BARRIER,
                                  .seconds = 10,
                                  .comm_rank = rank,
                                  .comm_size = size,
                                  .next = (rank + 1) % size,
                                  .peer = TT_NOBODY,
                                  .state = state}};
}

static void add_receive(int rank, int size, int peer, bool has_other_tag)
{
    tt_item_t item = member(rank, size, TT_MEMBER_IN_REQUEST, 7);
    char what[64];

    snprintf(what, sizeof what, "a receive from rank %d with tag 5", peer);
    item.text = what;
    item.member.peer = peer;
    item.member.has_other_tag = has_other_tag;
    tt_stream_add(&stream, &item);
    add_process(rank, 0);
}

static void add_member(int rank, int size, tt_member_state_t state)
{
    tt_item_t item = member(rank, size, state, 7);

    tt_stream_add(&stream, &item);
    add_process(rank, 0);
}

/* The table of a stream, or NULL if it is refused. It lasts until the next call. */
static const char *table_of(const tt_stream_t *items)
{
    static char text[1 << 16];
    tt_snapshot_t snapshot;
    top_view_t view;
    bool is_sound = tt_snapshot_decode(items, &snapshot) == TUTTI_OK;

    if (is_sound) {
        FILE *file = fmemopen(text, sizeof text, "w");

        CHECK(file);
        top_make_view(&(top_job_t){&(tt_query_name_t){0}, 1}, &snapshot, NULL, &view);
        top_print_table(file, &view, false);
        top_free_view(&view);
        fclose(file);
    }
    tt_snapshot_free(&snapshot);
    return is_sound ? text : NULL;
}

/* Takes the stream. The table has one cause, and fits a screen. */
static void expect(const char *cause, const char *words)
{
    const char *text = table_of(&stream);
    const char *found = text ? strstr(text, "Cause: ") : NULL;
    int lines = 0;

    for (const char *at = text; at && *at; at++)
        lines += *at == '\n';

    bool holds = found && strncmp(found + strlen("Cause: "), cause, strlen(cause)) == 0 &&
                 !strstr(found + 1, "Cause: ") && strstr(text, words) && lines < 24;
    if (!holds)
        printf("\nexpected \"%s\" and \"%s\" in:\n%s", cause, words, text ? text : "nothing");
    CU_ASSERT(holds);
    tt_stream_free(&stream);
}

static void one_of_many_ranks_stands_out(void)
{
    for (int rank = 0; rank < MANY; rank++)
        add_member(rank, MANY, rank == 4711 ? TT_MEMBER_IDLE : TT_MEMBER_IN_CALL);
    expect("job rank 4711 (pid 5711 on host node) is not in Tutti\n", "9999   0-4710,4712-9999");
}

static void a_rank_that_has_finished_is_not_blamed(void)
{
    add_receive(0, 3, TT_NOBODY, false);
    tt_stream_add(&stream, &(tt_item_t){TT_ITEM_PROCESS, 1,
                                        .process = {1001, 0, TT_PROCESS_LEFT, 0}, .name = "node"});
    add_member(2, 3, TT_MEMBER_IDLE);
    expect("job rank 2 (pid 1002 on host node) is not in Tutti\n", "");
}

static void a_long_chain_of_receives_is_one_group(void)
{
    for (int rank = 0; rank < MANY - 1; rank++)
        add_receive(rank, MANY, rank + 1, false);
    add_member(MANY - 1, MANY, TT_MEMBER_IDLE);
    expect("job rank 9999 ", "waits in a receive from rank * with tag 5");
    for (int rank = 0; rank < MANY; rank++)
        add_receive(rank, MANY, (rank + MANY - 1) % MANY, false);
    expect("a cycle of waits", "through 10000 ranks");
}

static void a_wait_for_anyone_is_no_cycle_while_a_rank_computes(void)
{
    add_receive(0, 3, TT_NOBODY, false);
    add_receive(1, 3, 0, false);
    add_member(2, 3, TT_MEMBER_IDLE);
    expect("job rank 2 ", "not in Tutti");
}

static void another_tag_is_the_cause_only_if_its_sender_has_moved_on(void)
{
    add_receive(0, 3, 1, true);
    add_receive(1, 3, 2, false);
    add_member(2, 3, TT_MEMBER_IDLE);
    expect("job rank 2 ", "not in Tutti");
    add_receive(0, 2, 1, true);
    add_member(1, 2, TT_MEMBER_IDLE);
    expect("job rank 0 (pid 1000 on host node) waits for a tag", "; job rank 1 (pid 1001 ");
}

static void with_nobody_missing_the_cause_is_inside_the_call(void)
{
    tt_item_t unattended = member(2, 3, TT_MEMBER_IN_CALL, 7);

    for (int rank = 0; rank < 3; rank++)
        add_member(rank, 3, TT_MEMBER_IN_CALL);
    expect("the data path is stuck or slow", "call 8, barrier()");
    add_member(0, 3, TT_MEMBER_IN_CALL);
    add_member(1, 3, TT_MEMBER_IN_CALL);
    unattended.member.state = TT_MEMBER_IDLE;
    tt_stream_add(&stream, &unattended);
    add_process(2, 0);
    expect("job rank 2 ", "user reduction");
}

static void add_delay(int rank, int peer, double seconds)
{
    tt_stream_add(&stream, &(tt_item_t){TT_ITEM_DELAY, rank, .delay = {seconds, peer}});
    add_process(rank, seconds);
}

/* All leaves wait for the root, and so far more time is spent waiting for it than for rank 5. */
static void a_rank_that_passes_a_delay_on_is_no_straggler(void)
{
    tt_snapshot_t before;
    tt_snapshot_t after;

    for (int rank = 0; rank < 100; rank++)
        add_delay(rank, rank ? 0 : 5, rank == 5 ? 0 : 50);

    tt_stream_t earlier = stream;
    stream = (tt_stream_t){0};
    CHECK_OK(tt_snapshot_decode(&earlier, &before));

    tt_stragglers_t found = tt_find_stragglers(&before, NULL);
    CU_ASSERT(found.count == 1 && found.ranks[0].rank == 5 && found.ranks[0].caused == 50);

    /* Since then, only rank 9 has been late. */
    tt_stream_add(&stream, &(tt_item_t){TT_ITEM_DELAY, 0, .delay = {2, 9}});
    for (int rank = 0; rank < 100; rank++)
        add_delay(rank, rank ? 0 : 5, rank == 5 ? 2 : rank == 9 || rank == 0 ? 50 : 52);
    add_process(0, 52);
    CHECK_OK(tt_snapshot_decode(&stream, &after));
    found = tt_find_stragglers(&after, &before);
    CU_ASSERT(found.count == 1 && found.ranks[0].rank == 9 && found.ranks[0].caused == 2);
    tt_snapshot_free(&before);
    tt_snapshot_free(&after);
    tt_stream_free(&earlier);
    tt_stream_free(&stream);
}

static void a_late_peer_is_not_lost_among_many(void)
{
    tt_delays_t delays = {0};
    int worst = 0;

    for (int i = 0; i < 100 * MANY; i++)
        tt_delays_add(&delays, i > MANY && i % 10 == 0 ? 77 : i % MANY, 1e-3);
    for (int i = 0; i < delays.count; i++)
        if (delays.peers[i].seconds > delays.peers[worst].seconds)
            worst = i;
    CU_ASSERT_EQUAL(delays.peers[worst].rank, 77);
}

/* Root may ask a socket that any user has made. The sanitizers see what this test cannot. */
static void a_damaged_answer_is_refused_or_shown_as_text(void)
{
    int refused = 0;

    add_receive(0, 3, 1, true);
    add_member(1, 3, TT_MEMBER_IN_CALL);
    add_delay(2, 0, 1);
    for (size_t at = 0; at < stream.length; at++) {
        for (uint8_t change = 1; change; change <<= 1) {
            size_t offset = 0;
            bool is_small = true;

            stream.bytes[at] ^= change;
            for (tt_item_t item; tt_item_read(stream.bytes, stream.length, &offset, &item);)
                is_small &= item.rank < 1000 &&
                            (item.kind != TT_ITEM_DELAY || item.delay.peer < 1000) &&
                            (item.kind != TT_ITEM_MEMBER ||
                             (item.member.next < 1000 && item.member.peer < 1000));

            const char *text = is_small ? table_of(&stream) : "";
            refused += !text;
            for (; text && *text; text++)
                CHECK(*text == '\n' || (*text >= ' ' && *text < 0x7f));
            stream.bytes[at] ^= change;
        }
    }
    stream.length--;
    CU_ASSERT(refused > 0 && !table_of(&stream));
    tt_stream_free(&stream);
}

TEST_MAIN(TEST(one_of_many_ranks_stands_out), TEST(a_rank_that_has_finished_is_not_blamed),
          TEST(a_long_chain_of_receives_is_one_group),
          TEST(a_wait_for_anyone_is_no_cycle_while_a_rank_computes),
          TEST(another_tag_is_the_cause_only_if_its_sender_has_moved_on),
          TEST(with_nobody_missing_the_cause_is_inside_the_call),
          TEST(a_rank_that_passes_a_delay_on_is_no_straggler),
          TEST(a_late_peer_is_not_lost_among_many),
          TEST(a_damaged_answer_is_refused_or_shown_as_text))
