/* Ranks that disagree about a call, or are late for one. */
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "control/member.h"

static void repeat(member_t *member, int calls)
{
    while (calls-- > 0)
        allreduce(member, 4, TUTTI_SUM);
}

/* Each rank runs a different distance past the call, as the root of a broadcast may. */
static void one_is_odd(const tutti_comm_params_t *params, void *unused)
{
    member_t *member = join(params);

    (void)unused;
    repeat(member, 2000);
    allreduce(member, 4, member->rank == 5 ? TUTTI_MAX : TUTTI_SUM);
    repeat(member, 30 * member->rank);
    CHECK_ERROR(await_fault(member), TUTTI_ERR_MISMATCH,
                "call 2001: rank 5 called allreduce(count=4, float32, max), but ");
    check_words("other ranks called allreduce(count=4, float32, sum)");
    check_no_words("rank 0");
    CHECK(member->watch.failed_from == 2001);
    leave_failed(member);
}

static void the_odd_rank_and_the_first_differing_call_are_named(void)
{
    run_ranks((job_t){.size = 17}, one_is_odd);
    run_ranks((job_t){.size = 6, .threads = true}, one_is_odd);
}

static void halves_differ(const tutti_comm_params_t *params, void *unused)
{
    member_t *member = join(params);

    (void)unused;
    allreduce(member, (size_t)member->rank % 2, TUTTI_SUM);
    if (member->rank == 0)
        tt_monitor_suspect(member->monitor, TUTTI_ERR_MISMATCH, 1, "a vague complaint");
    CHECK_ERROR(await_fault(member), TUTTI_ERR_MISMATCH,
                "rank 0 and rank 2 called allreduce(count=0,");
    check_words("rank 1 and rank 3 called allreduce(count=1,");
    leave_failed(member);
}

static void without_a_majority_both_sides_are_named(void)
{
    run_ranks((job_t){.size = 4}, halves_differ);
}

static void one_is_refused(const tutti_comm_params_t *params, void *unused)
{
    member_t *member = join(params);

    (void)unused;
    if (member->rank == 1) {
        tt_monitor_note_refusal(member->monitor, 1, "recv is NULL");
        tt_journal_append(&member->watch.journal, &(tt_call_t){.kind = TT_CALL_REFUSED},
                          &(uint64_t){0});
    } else {
        repeat(member, 1);
    }
    CHECK_ERROR(try_leave(member, false), TUTTI_ERR_MISMATCH,
                "rank 1 had the call refused (recv is NULL)");
    free_member(member);
}

static void leaving_unverified_reveals_a_refusal(void)
{
    run_ranks((job_t){.size = 12}, one_is_refused);
}

static void one_makes_a_call_more(const tutti_comm_params_t *params, void *called)
{
    member_t *member = join(params);

    repeat(member, member->rank == 0 ? 2 : 1);
    ++*(atomic_int *)called;
    await_count(called, member->size);

    tutti_status_t status = try_leave(member, false);
    if (member->rank == 0)
        CHECK_ERROR(status, TUTTI_ERR_PEER_FAILED, "after 1 collective calls");
    free_member(member);
}

static void leaving_reveals_a_call_that_nobody_joined(void)
{
    for (int size = 2; size <= 5; size++)
        run_ranks((job_t){.size = size, .argument = shared_memory(sizeof(atomic_int))},
                  one_makes_a_call_more);
}

static void all_agree(const tutti_comm_params_t *params, void *unused)
{
    member_t *member = join(params);

    (void)unused;
    for (int burst = 0; burst < 50; burst++) {
        repeat(member, 700);
        sleep_seconds(0.002 * member->rank);
    }
    CHECK_OK(try_leave(member, false));
    free_member(member);
}

static void ranks_far_apart_in_the_same_calls_agree(void)
{
    run_ranks((job_t){.size = 4}, all_agree);
}

static void leaver_was_odd(const tutti_comm_params_t *params, void *gone)
{
    member_t *member = join(params);

    if (member->rank == 0) {
        allreduce(member, 9, TUTTI_SUM);
        repeat(member, 3);
        CHECK_OK(try_leave(member, false));
        free_member(member);
        ++*(atomic_int *)gone;
        return;
    }
    await_count(gone, 1);
    repeat(member, 1);
    CHECK_ERROR(await_fault(member), TUTTI_ERR_MISMATCH, "call 1: rank 0 called allreduce(count=9");
    leave_failed(member);
}

static void a_rank_that_has_left_is_still_compared(void)
{
    run_ranks((job_t){.size = 3, .argument = shared_memory(sizeof(atomic_int))}, leaver_was_odd);
}

static void differ_long_ago(const tutti_comm_params_t *params, void *unused)
{
    member_t *member = join(params);

    (void)unused;
    allreduce(member, (size_t)member->rank, TUTTI_SUM);
    repeat(member, 3 * TT_JOURNAL_CALLS);
    CHECK_ERROR(await_fault(member), TUTTI_ERR_MISMATCH, "rank 1");
    CHECK(member->watch.failed_from == 1);
    leave_failed(member);
}

static void a_mismatch_beyond_the_journal_is_not_missed(void)
{
    run_ranks((job_t){.size = 2}, differ_long_ago);
}

static void complain(const tutti_comm_params_t *params, void *unused)
{
    member_t *member = join(params);

    (void)unused;
    if (member->rank == 0)
        tt_monitor_suspect(member->monitor, TUTTI_ERR_PEER_FAILED, 0, "no link to rank 1");
    CHECK_ERROR(await_fault(member), TUTTI_ERR_PEER_FAILED, "no link to rank 1");
    leave_failed(member);
}

static void a_suspicion_with_no_other_cause_becomes_the_fault(void)
{
    run_ranks((job_t){.size = 3}, complain);
}

static void one_is_late(const tutti_comm_params_t *params, void *ready)
{
    member_t *member = join(params);

    allreduce(member, 7, TUTTI_MIN);
    if (member->rank != 5)
        repeat(member, 1);
    ++*(atomic_int *)ready;
    await_count(ready, member->size);
    if (member->rank == 0) {
        tt_monitor_stalled(member->monitor, &(tt_wait_t){.call = 2}, 60, false);
        sleep_seconds(0.6);
        CHECK_OK(tt_monitor_fault(member->monitor));
        tt_monitor_stalled(member->monitor, &(tt_wait_t){.call = 2}, 90, true);
    }
    CHECK_ERROR(await_fault(member), TUTTI_ERR_TIMEOUT, "waiting for rank 5 on host");
    check_words("last completed call 1, allreduce(count=7, float32, min)");
    leave_failed(member);
}

static void a_stall_says_who_is_missing(void)
{
    char path[PATH_MAX];
    char output[1024] = "";

    snprintf(path, sizeof path, "%s/output", scratch_directory());
    bool passed = run_ranks(
        (job_t){.size = 12, .output = path, .argument = shared_memory(sizeof(atomic_int))},
        one_is_late);

    FILE *file = fopen(path, "r");
    CHECK(file && fread(output, 1, sizeof output - 1, file) > 0 && fclose(file) == 0);
    CHECK_THAT(passed, "%s", output);
    CU_ASSERT_PTR_NOT_NULL(strstr(output, "warning: has waited 60 s in call 2"));
    CU_ASSERT_PTR_NOT_NULL(strstr(output, "waiting for rank 5"));
}

static void one_skips_an_allgather(const tutti_comm_params_t *params, void *unused)
{
    member_t *member = join(params);
    char all[8];

    (void)unused;
    if (member->rank == 3)
        await_fault(member);
    CHECK_ERROR(tt_monitor_allgather(member->monitor, NULL, "x", 1, all), TUTTI_ERR_TIMEOUT,
                "waiting for rank 3 on host");
    leave_failed(member);
}

static void an_allgather_times_out_naming_the_absent_rank(void)
{
    run_ranks((job_t){.size = 5, .env = "TUTTI_TIMEOUT=1"}, one_skips_an_allgather);
}

TEST_MAIN(TEST(the_odd_rank_and_the_first_differing_call_are_named),
          TEST(without_a_majority_both_sides_are_named), TEST(leaving_unverified_reveals_a_refusal),
          TEST(leaving_reveals_a_call_that_nobody_joined),
          TEST(ranks_far_apart_in_the_same_calls_agree),
          TEST(a_rank_that_has_left_is_still_compared),
          TEST(a_mismatch_beyond_the_journal_is_not_missed),
          TEST(a_suspicion_with_no_other_cause_becomes_the_fault),
          TEST(a_stall_says_who_is_missing), TEST(an_allgather_times_out_naming_the_absent_rank))
