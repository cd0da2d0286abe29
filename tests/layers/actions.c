#include <signal.h>
#include <string.h>
#include <sys/resource.h>

#include "layers/setups.h"

#define RANKS 3
#define CALL(...) (&(tutti_action_call_t){.struct_size = sizeof(tutti_action_call_t), __VA_ARGS__})
#define ONE_INT .count = 1, .type = TUTTI_INT32

/* Gives {rank + argument, caller, index}, as far as they are asked for. */
static tutti_status_t report(const tutti_action_run_t *run, void *comm)
{
    int offset = run->argument_bytes ? *(const int *)run->argument : 0;
    int facts[] = {tutti_comm_rank(comm) + offset, run->caller, run->index};

    memcpy(run->result, facts, run->count * sizeof(int));
    return TUTTI_OK;
}

static tutti_status_t echo(const tutti_action_run_t *run, void *context)
{
    (void)context;
    memcpy(run->result, run->argument, run->argument_bytes);
    return TUTTI_OK;
}

static void append_digit(void *out, const void *left, const void *right, size_t count,
                         tutti_type_t type, void *context)
{
    (void)type, (void)context;
    for (size_t i = 0; i < count; i++)
        ((int *)out)[i] = ((const int *)left)[i] * 10 + ((const int *)right)[i];
}

static void collect_results(tutti_comm_t *comm, tutti_op_t append)
{
    static const int chosen[] = {2, 0, 2, 1}, five = 5;
    int facts[4][3], result = 0;

    CHECK_OK(tutti_action_broadcast(
        comm,
        CALL(.name = "report", .ranks = chosen, .rank_count = 4, .count = 3, .type = TUTTI_INT32),
        facts));
    for (int i = 0; i < 4; i++)
        CHECK(facts[i][0] == chosen[i] && facts[i][1] == 1 && facts[i][2] == i);
    CHECK_OK(tutti_action_broadcast(comm, CALL(.name = "report"), NULL));
    CHECK_OK(tutti_action_reduce(
        comm, CALL(.name = "report", .argument = &five, .argument_bytes = sizeof five, ONE_INT),
        TUTTI_SUM, &result));
    CHECK(result == 18);
    CHECK_OK(tutti_action_reduce(comm,
                                 CALL(.name = "report", .ranks = chosen, .rank_count = 1, ONE_INT),
                                 TUTTI_LOR, &result));
    CHECK(result == 1);
    CHECK_OK(tutti_action_fold(comm,
                               CALL(.name = "report", .ranks = chosen, .rank_count = 4, ONE_INT),
                               append, &five, &result));
    CHECK(result == 52021);
    CHECK_OK(tutti_action_fold(comm, CALL(.name = "report", .ranks = chosen, ONE_INT), append,
                               &five, &result));
    CHECK(result == 5);
}

static void echo_the_largest_payload(tutti_comm_t *comm)
{
    static unsigned char sent[TUTTI_MAX_ACTION_BYTES], received[RANKS][sizeof sent];

    for (size_t i = 0; i < sizeof sent; i++)
        sent[i] = (unsigned char)(i % 251);
    CHECK_OK(
        tutti_action_broadcast(comm,
                               CALL(.name = "echo", .argument = sent, .argument_bytes = sizeof sent,
                                    .count = sizeof sent, .type = TUTTI_UINT8),
                               received));
    for (int r = 0; r < RANKS; r++)
        CHECK(memcmp(received[r], sent, sizeof sent) == 0);
}

static void call_idle_ranks(tutti_comm_t *comm, void *argument)
{
    _Atomic int *done = argument;
    tutti_op_t append;
    int total;

    CHECK_OK(tutti_op_create(comm, append_digit, NULL, false, &append));
    CHECK_OK(tutti_action_register(comm, "report", report, comm));
    CHECK_OK(tutti_action_register(comm, "echo", echo, NULL));
    if (tutti_comm_rank(comm) == 1) {
        collect_results(comm, append);
        echo_the_largest_payload(comm);
        *done = 1;
    }
    await_counter(done, 1);
    for (int i = 0; i < 5; i++) { /* and now all at once */
        CHECK_OK(tutti_action_reduce(comm, CALL(.name = "report", ONE_INT), TUTTI_SUM, &total));
        CHECK(total == 3);
    }
    CHECK_OK(tutti_barrier(comm, NULL));
}

static void actions_run_on_ranks_that_are_not_calling(void)
{
    for (int i = 0; i < SETUP_COUNT; i++) {
        job_t job = setup(i, RANKS);

        job.argument = shared_memory(sizeof(int));
        run_job(job, call_idle_ranks);
    }
}

static tutti_status_t linger(const tutti_action_run_t *run, void *stage)
{
    (void)run;
    ++*(_Atomic int *)stage;
    await_counter(stage, 2);
    return TUTTI_OK;
}

static tutti_status_t count_down(const tutti_action_run_t *run, void *latch)
{
    (void)run;
    return tutti_latch_count_down(latch, 1);
}

static void talk_past_an_action(tutti_comm_t *comm, void *argument)
{
    _Atomic int *stage = argument;
    int rank = tutti_comm_rank(comm), word = 42 * rank;
    tutti_latch_t *latch;

    CHECK_OK(tutti_latch_create(comm, RANKS, &latch));
    CHECK_OK(tutti_action_register(comm, "linger", linger, argument));
    CHECK_OK(tutti_action_register(comm, "count down", count_down, latch));
    if (rank == 0) {
        CHECK_OK(tutti_action_broadcast(
            comm, CALL(.name = "linger", .ranks = (int[]){1}, .rank_count = 1), NULL));
        CHECK_OK(tutti_action_broadcast(comm, CALL(.name = "count down"), NULL));
    } else {
        await_counter(stage, 1);
        CHECK_OK(rank == 2 ? tutti_send(comm, &word, 1, TUTTI_INT32, 1, 0, NULL)
                           : tutti_recv(comm, &word, 1, TUTTI_INT32, 2, 0, NULL));
        CHECK(word == 84);
        *stage += rank == 1;
    }
    CHECK_OK(tutti_latch_wait(latch));
    CHECK_OK(tutti_latch_destroy(latch));
}

static void a_slow_action_does_not_block_its_rank(void)
{
    run_job((job_t){.size = RANKS, .argument = shared_memory(sizeof(int))}, talk_past_an_action);
}

static tutti_status_t call_again(const tutti_action_run_t *run, void *comm)
{
    (void)run;
    return tutti_action_broadcast(comm, CALL(.name = "again"), NULL);
}

static void refuse_arguments(tutti_comm_t *comm)
{
    int result = 9;

    CHECK_ERROR(tutti_action_broadcast(comm,
                                       CALL(.name = "report", .argument = "",
                                            .argument_bytes = TUTTI_MAX_ACTION_BYTES + 1),
                                       NULL),
                TUTTI_ERR_INVALID, "61441 bytes; at most 61440");
    CHECK_ERROR(tutti_action_broadcast(
                    comm, CALL(.name = "report", .count = SIZE_MAX / 2, .type = TUTTI_INT32), NULL),
                TUTTI_ERR_INVALID, "at most 61440");
    CHECK_ERROR(tutti_action_broadcast(
                    comm, CALL(.name = "report", .ranks = (int[]){0, 3}, .rank_count = 2), NULL),
                TUTTI_ERR_INVALID, "ranks[1] is 3");
    CHECK_ERROR(tutti_action_broadcast(comm, CALL(.name = "report", .rank_count = 2), NULL),
                TUTTI_ERR_INVALID, "rank_count is 2");
    CHECK_ERROR(tutti_action_broadcast(comm, &(tutti_action_call_t){0}, NULL), TUTTI_ERR_INVALID,
                "struct_size");
    CHECK_ERROR(tutti_action_reduce(comm, CALL(.name = "report", .ranks = &result, ONE_INT),
                                    TUTTI_SUM, &result),
                TUTTI_ERR_INVALID, "rank_count is 0");
    CHECK_ERROR(tutti_action_reduce(comm, CALL(.name = "report", ONE_INT), (tutti_op_t)55, &result),
                TUTTI_ERR_INVALID, "55");
    CHECK_ERROR(tutti_action_fold(comm, CALL(.name = "report", ONE_INT), TUTTI_SUM, NULL, &result),
                TUTTI_ERR_INVALID, "initial is NULL");
    CHECK(result == 9);
}

static void refusals(tutti_comm_t *comm, void *argument)
{
    int rank = tutti_comm_rank(comm), result = 9;

    (void)argument;
    CHECK_ERROR(tutti_action_broadcast(comm, CALL(.name = "report"), NULL), TUTTI_ERR_INVALID,
                "tutti_action_register");
    CHECK_ERROR(tutti_action_register(comm, "", report, comm), TUTTI_ERR_INVALID, "1 to 63");
    CHECK_ERROR(tutti_action_register(comm, rank == 2 ? "retort" : "report", report, comm),
                TUTTI_ERR_MISMATCH, "rank 2 has retort");
    CHECK_OK(tutti_action_register(comm, "report", rank == 2 ? NULL : report, comm));
    CHECK_ERROR(tutti_action_register(comm, "report", report, comm), TUTTI_ERR_INVALID, "already");
    CHECK_OK(tutti_action_register(comm, "again", call_again, comm));
    refuse_arguments(comm);
    CHECK_ERROR(tutti_action_broadcast(comm, CALL(.name = "retort"), NULL), TUTTI_ERR_INVALID,
                "rank 0 has no action \"retort\"");
    CHECK_ERROR(tutti_action_reduce(comm, CALL(.name = "report", ONE_INT), TUTTI_SUM, &result),
                TUTTI_ERR_INVALID, "rank 2 has no action \"report\"");
    CHECK(result == 9);
    CHECK_ERROR(tutti_action_broadcast(comm, CALL(.name = "again"), NULL), TUTTI_ERR_UNSUPPORTED,
                "action \"again\" on rank 0 returned");
    CHECK(strstr(tutti_last_error(), "inside an action"));
    CHECK_OK(tutti_barrier(comm, NULL));
}

static void bad_calls_leave_the_communicator_usable(void)
{
    run_job(setup(0, RANKS), refusals);
}

static tutti_status_t die(const tutti_action_run_t *run, void *context)
{
    (void)run, (void)context;
    raise(SIGKILL);
    return TUTTI_OK;
}

/* Rank 1 dies in the action, or has left before it. */
static void call_the_departed(const tutti_comm_params_t *params, void *left)
{
    tutti_comm_t *comm;

    CHECK_OK(tutti_comm_create(params, &comm));
    CHECK_OK(tutti_action_register(comm, "die", die, NULL));
    if (params->rank == 1 && left) {
        CHECK_OK(tutti_comm_destroy(comm));
        ++*(_Atomic int *)left;
        return;
    }
    if (params->rank == 1)
        sleep_seconds(100);
    if (left)
        await_counter(left, 1);
    CHECK_ERROR(tutti_action_broadcast(
                    comm, CALL(.name = "die", .ranks = (int[]){1}, .rank_count = 1), NULL),
                TUTTI_ERR_PEER_FAILED, "rank 1");
    (void)tutti_comm_destroy(comm);
}

static void a_target_that_is_gone_is_named(void)
{
    run_ranks((job_t){.size = 2, .doomed = 1 << 1}, call_the_departed);
    run_ranks((job_t){.size = 2, .argument = shared_memory(sizeof(int))}, call_the_departed);
}

typedef struct {
    _Atomic int *stage;
    tutti_latch_t *latch;
} straggler_t;

static tutti_status_t count_down_late(const tutti_action_run_t *run, void *context)
{
    const straggler_t *straggler = context;

    (void)run;
    ++*straggler->stage;
    await_counter(straggler->stage, 2);
    sleep_seconds(0.05);
    return tutti_latch_count_down(straggler->latch, 1);
}

static void destroy_under_an_action(tutti_comm_t *comm, void *stage)
{
    static straggler_t straggler;

    straggler.stage = stage;
    CHECK_OK(tutti_latch_create(comm, 1, &straggler.latch));
    CHECK_OK(tutti_action_register(comm, "late", count_down_late, &straggler));
    if (tutti_comm_rank(comm) == 1) {
        await_counter(stage, 1);
        ++*straggler.stage;
        return;
    }
    CHECK_OK(tutti_action_broadcast(
        comm, CALL(.name = "late", .ranks = (int[]){1}, .rank_count = 1), NULL));
    CHECK_OK(tutti_latch_wait(straggler.latch));
}

static void destroy_lets_the_running_action_finish(void)
{
    run_job((job_t){.size = 2, .seconds = 30, .argument = shared_memory(sizeof(int))},
            destroy_under_an_action);
}

#define BACKLOG 2000 /* runs, whose arguments take 117 MiB together */

typedef struct {
    _Atomic int *all_sent;
    tutti_latch_t *latch;
    int runs;
    long peak_kib;
} slow_target_t;

static long peak_kib(void)
{
    struct rusage usage;

    CHECK(getrusage(RUSAGE_SELF, &usage) == 0);
    return usage.ru_maxrss;
}

/* The last run of the list is rank 2's. Rank 1 is stuck in its first until then. */
static tutti_status_t run_late(const tutti_action_run_t *run, void *context)
{
    slow_target_t *target = context;
    bool open;

    if (run->index == BACKLOG) {
        *target->all_sent = 1;
    } else if (run->index == 0) {
        await_counter(target->all_sent, 1);
        /* This reply comes from the caller, behind all that it has sent here. */
        CHECK_OK(tutti_latch_test(target->latch, &open));
        CHECK_THAT(peak_kib() - target->peak_kib < 60 * 1024L, "the backlog took %ld KiB",
                   peak_kib() - target->peak_kib);
    }
    *(int *)run->result = target->runs++;
    return TUTTI_OK;
}

static void flood(tutti_comm_t *comm, void *all_sent)
{
    static char argument[TUTTI_MAX_ACTION_BYTES];
    static int ranks[BACKLOG + 1], results[BACKLOG + 1];
    static slow_target_t target;

    target = (slow_target_t){.all_sent = all_sent};
    CHECK_OK(tutti_latch_create(comm, 1, &target.latch));
    target.peak_kib = peak_kib();
    CHECK_OK(tutti_action_register(comm, "late", run_late, &target));
    if (tutti_comm_rank(comm) == 0) {
        for (int i = 0; i <= BACKLOG; i++)
            ranks[i] = i < BACKLOG ? 1 : 2;
        CHECK_OK(tutti_action_broadcast(comm,
                                        CALL(.name = "late", .ranks = ranks,
                                             .rank_count = BACKLOG + 1, .argument = argument,
                                             .argument_bytes = sizeof argument, ONE_INT),
                                        results));
        for (int i = 0; i <= BACKLOG; i++)
            CHECK(results[i] == i % BACKLOG);
    }
    CHECK_OK(tutti_barrier(comm, NULL));
}

static void a_slow_target_has_a_bounded_backlog_and_delays_no_other(void)
{
    run_job((job_t){.size = RANKS, .argument = shared_memory(sizeof(int))}, flood);
}

TEST_MAIN(TEST(a_slow_target_has_a_bounded_backlog_and_delays_no_other),
          TEST(destroy_lets_the_running_action_finish),
          TEST(actions_run_on_ranks_that_are_not_calling),
          TEST(a_slow_action_does_not_block_its_rank),
          TEST(bad_calls_leave_the_communicator_usable), TEST(a_target_that_is_gone_is_named))
