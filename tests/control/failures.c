/* Ranks that die, stop, abort or leave, and survivors that go on. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "control/member.h"

typedef struct {
    int victim;
    int second_victim;
    double delay;
    atomic_int step;
    atomic_int pids[16];
    _Atomic uint64_t survivors;
} plot_t;

static void run_plot(job_t job, int victim, void (*body)(const tutti_comm_params_t *, void *))
{
    plot_t *plot = shared_memory(sizeof *plot);

    plot->victim = victim;
    job.argument = plot;
    run_ranks(job, body);
}

static void check_blame(member_t *member, int rank, const char *words)
{
    char name[64];
    int failed[4];

    snprintf(name, sizeof name, "rank %d on host ", rank);
    CHECK_ERROR(await_fault(member), TUTTI_ERR_PEER_FAILED, name);
    check_words(tt_control_host_name(member->control, rank));
    check_words(words);
    CHECK(tt_monitor_failed_ranks(member->monitor, failed, 4) == 1 && failed[0] == rank);
}

/* Until the test ends, a forked child would hold every socket that it inherited. */
static void fork_and_die(member_t *member, plot_t *plot)
{
    if (fork() != 0)
        raise(SIGKILL);
    await_count(&plot->step, 2 * member->size - 1);
    _exit(0);
}

static void one_dies(const tutti_comm_params_t *params, void *argument)
{
    member_t *member = join(params);
    plot_t *plot = argument;

    plot->step++;
    await_count(&plot->step, member->size);
    if (member->rank == plot->victim)
        fork_and_die(member, plot);
    check_blame(member, plot->victim, "died");
    CHECK(member->watch.failed_from == 1);
    leave_failed(member);
    plot->step++;
}

static void a_death_is_named_everywhere_despite_a_forked_child(void)
{
    run_plot((job_t){.size = 2, .doomed = 2}, 1, one_dies);
    run_plot((job_t){.size = 24, .doomed = 1}, 0, one_dies);
    if (can_fake_hosts())
        run_plot(
            (job_t){.size = 12, .doomed = 1 << 5, .ranks_per_host = 2, .env = "TUTTI_INTERFACE=lo"},
            5, one_dies);
}

static void one_aborts(const tutti_comm_params_t *params, void *unused)
{
    member_t *member = join(params);

    (void)unused;
    if (member->rank == 3) {
        tt_monitor_raise(member->monitor, TUTTI_ERR_ABORTED, "rank 3 aborted");
        CHECK(member->watch.failed_from == 1);
    }
    CHECK_ERROR(await_fault(member), TUTTI_ERR_ABORTED, "rank 3 aborted");
    /* Some go without a word, which must not hide the first fault. */
    if (member->rank % 2)
        free_member(member);
    else
        leave_failed(member);
}

static void the_first_fault_reaches_everyone(void)
{
    run_ranks((job_t){.size = 13}, one_aborts);
    run_ranks((job_t){.size = 5, .threads = true}, one_aborts);
}

/* Ranks 0 and 11 are no neighbours, and lose all that they had. */
static void most_leave(const tutti_comm_params_t *params, void *argument)
{
    member_t *member = join(params);
    plot_t *plot = argument;

    if (member->rank != 0 && member->rank != 11) {
        leave(member);
        return;
    }
    for (int rank = 1; rank < member->size; rank++)
        while (rank != 11 && !tt_monitor_has_left(member->monitor, rank))
            sleep_seconds(0.002);
    CHECK_OK(tt_monitor_fault(member->monitor));
    plot->step++;
    await_count(&plot->step, 2);
    if (member->rank == 11)
        tt_monitor_raise(member->monitor, TUTTI_ERR_ABORTED, "rank 11 is still here");
    CHECK_ERROR(await_fault(member), TUTTI_ERR_ABORTED, "rank 11");
    plot->step++;
    await_count(&plot->step, 4);
    leave_failed(member);
}

static void leaving_is_no_fault_and_the_rest_stay_connected(void)
{
    run_plot((job_t){.size = 24}, 0, most_leave);
}

static void one_leaves_early(const tutti_comm_params_t *params, void *unused)
{
    member_t *member = join(params);

    (void)unused;
    allreduce(member, 4, TUTTI_SUM);
    if (member->rank == 2) {
        leave(member);
        return;
    }
    allreduce(member, 4, TUTTI_SUM);
    check_blame(member, 2, "after 1 collective calls");
    CHECK(member->watch.failed_from == 2);
    leave_failed(member);
}

static void leaving_early_fails_only_later_calls(void)
{
    run_ranks((job_t){.size = 9}, one_leaves_early);
}

static void one_stops(const tutti_comm_params_t *params, void *argument)
{
    plot_t *plot = argument;

    /* Only rank 0 loses patience with the stopped rank, whose own limit is shorter still. */
    setenv("TUTTI_SILENCE", params->rank == 0 ? "1" : params->rank == 1 ? "0.9" : "off", 1);

    member_t *member = join(params);
    plot->pids[member->rank] = getpid();
    check_allgather(member, 1);
    if (member->rank == 1) {
        member_t *next = new_member(NULL);

        raise(SIGSTOP);
        CHECK_ERROR(try_shrink(member, next), TUTTI_ERR_PEER_FAILED, "rank 1 was expelled");
        check_blame(member, 1, "silent");
        free_member(next);
        leave_failed(member);
        return;
    }

    check_blame(member, 1, "silent for 1 s");

    member_t *next = shrink(member);
    CHECK(next->size == member->size - 1 && next->rank == member->rank - (member->rank > 1));
    leave_failed(member);
    /* A second SIGCONT could cancel LeakSanitizer's stop at that rank's exit. */
    if (next->rank == 0)
        kill(plot->pids[1], SIGCONT);
    check_allgather(next, 8);
    leave(next);
}

static void a_stopped_rank_is_expelled_and_blames_nobody(void)
{
    run_plot((job_t){.size = 6, .seconds = 60}, 1, one_stops);
}

/* The last rank stands outside the job, and suspends it for longer than the silence allowed. */
static void all_stop(const tutti_comm_params_t *params, void *argument)
{
    tutti_comm_params_t own = *params;
    plot_t *plot = argument;

    if (params->rank == --own.size) {
        await_count(&plot->step, own.size);
        for (int rank = 0; rank < own.size; rank++) {
            kill(plot->pids[rank], SIGSTOP);
            sleep_seconds(rank == 0 ? 0.3 : 0); /* so that pings are outstanding */
        }
        sleep_seconds(1.2);
        for (int rank = own.size - 1; rank >= 0; rank--) {
            kill(plot->pids[rank], SIGCONT);
            sleep_seconds(0.02);
        }
        plot->step++;
        return;
    }

    member_t *member = join(&own);
    plot->pids[member->rank] = getpid();
    plot->step++;
    await_count(&plot->step, params->size);
    check_allgather(member, 1);
    leave(member);
}

static void a_suspended_job_resumes(void)
{
    run_plot((job_t){.size = 4, .env = "TUTTI_SILENCE=1.2"}, 0, all_stop);
}

/* Gives the old ranks of the members, after shrinking as often as it takes. */
static uint64_t shrink_until_sound(member_t **member, int old_rank)
{
    int old_ranks[64];
    uint64_t set = 0;

    do {
        member_t *next = shrink(*member);

        leave_failed(*member);
        *member = next;
    } while (tt_monitor_allgather((*member)->monitor, NULL, &old_rank, sizeof old_rank, old_ranks));
    CHECK(old_ranks[(*member)->rank] == old_rank);
    for (int rank = 0; rank < (*member)->size; rank++) {
        CHECK(rank == 0 || old_ranks[rank - 1] < old_ranks[rank]);
        set |= (uint64_t)1 << old_ranks[rank];
    }
    return set;
}

static void one_stops_in_a_shrink(const tutti_comm_params_t *params, void *argument)
{
    member_t *member = join(params);
    plot_t *plot = argument;

    plot->pids[member->rank] = getpid();
    plot->step++;
    await_count(&plot->step, member->size);
    if (member->rank == 2) {
        member_t *next = shrink(member);
        member_t *last = new_member(NULL);

        raise(SIGSTOP);
        CHECK_ERROR(try_shrink(next, last), TUTTI_ERR_PEER_FAILED, "was expelled");
        free_member(last);
        leave_failed(next);
        leave_failed(member);
        return;
    }
    CHECK(shrink_until_sound(&member, params->rank) == 3);
    check_allgather(member, 1);
    if (member->rank == 0)
        kill(plot->pids[2], SIGCONT);
    leave(member);
}

static void a_rank_expelled_in_a_shrink_does_not_go_on_alone(void)
{
    run_plot((job_t){.size = 3, .env = "TUTTI_SILENCE=1.5", .seconds = 60}, 2,
             one_stops_in_a_shrink);
}

/* Stopped ranks look like ranks behind a partition. One after another, they would outlast the
 * timeout. */
static void all_but_one_stop(const tutti_comm_params_t *params, void *argument)
{
    plot_t *plot = argument;

    setenv("TUTTI_SILENCE", params->rank == 0 ? "1" : "off", 1);
    member_t *member = join(params);
    plot->step++;
    await_count(&plot->step, member->size);
    if (member->rank != 0)
        raise(SIGSTOP);
    await_fault(member);
    CHECK(shrink_until_sound(&member, 0) == 1);
    leave(member);
}

static void a_rank_cut_off_from_many_shrinks_in_time(void)
{
    run_plot((job_t){.size = 64, .doomed = ~(uint64_t)1, .env = "TUTTI_TIMEOUT=20"}, 0,
             all_but_one_stop);
}

static void *die_soon(void *plot)
{
    sleep_seconds(((plot_t *)plot)->delay);
    raise(SIGKILL);
    return NULL;
}

static void two_die(const tutti_comm_params_t *params, void *argument)
{
    member_t *member = join(params);
    plot_t *plot = argument;
    pthread_t killer;

    plot->step++;
    await_count(&plot->step, params->size);
    if (params->rank == plot->victim)
        raise(SIGKILL);
    await_fault(member);
    if (params->rank == plot->second_victim)
        CHECK(pthread_create(&killer, NULL, die_soon, plot) == 0);

    /* Whatever the moment, ranks agree on the first set that they are given. */
    member_t *next = shrink(member);
    uint64_t size = 0;
    if (params->rank != plot->second_victim)
        CHECK(atomic_compare_exchange_strong(&plot->survivors, &size, (uint64_t)next->size) ||
              size == (uint64_t)next->size);
    leave_failed(member);
    if (params->rank == plot->second_victim)
        pause();
    if (next->size == params->size - 1)
        await_fault(next);
    CHECK(shrink_until_sound(&next, params->rank) ==
          (((uint64_t)1 << params->size) - 1 - (1U << plot->victim) - (1U << plot->second_victim)));
    leave(next);
}

static void survivors_agree_when_a_second_rank_dies_meanwhile(void)
{
    for (int trial = 0; trial < 8; trial++) {
        plot_t *plot = shared_memory(sizeof *plot);

        plot->victim = trial % 2 ? 0 : 5;
        plot->second_victim = trial % 3 ? trial % 2 : 8;
        plot->delay = trial * 0.001;
        run_ranks((job_t){.size = 10,
                          .doomed = 1U << plot->victim | 1U << plot->second_victim,
                          .argument = plot,
                          .seconds = 60},
                  two_die);
    }
}

static void some_will_not_shrink(const tutti_comm_params_t *params, void *unused)
{
    member_t *member = join(params);

    (void)unused;
    if (params->rank != 1) {
        CHECK_ERROR(await_fault(member), TUTTI_ERR_ABORTED, "rank 1 has shrunk");
        leave_failed(member);
        return;
    }

    member_t *alone = shrink(member);
    member_t *again = new_member(NULL);
    CHECK(alone->size == 1 && alone->rank == 0);
    CHECK_ERROR(try_shrink(member, again), TUTTI_ERR_INVALID, "only once");
    CHECK(shrink_until_sound(&alone, 1) == 2);
    free_member(again);
    leave(alone);
    leave_failed(member);
}

static void ranks_that_leave_are_no_survivors(void)
{
    run_ranks((job_t){.size = 4, .threads = true}, some_will_not_shrink);
}

static void one_is_slow_to_shrink(const tutti_comm_params_t *params, void *unused)
{
    (void)unused;
    setenv("TUTTI_TIMEOUT", params->rank == 0 ? "2" : "60", 1);

    member_t *member = join(params);
    if (params->rank == 0) {
        member_t *next = new_member(NULL);

        CHECK_ERROR(try_shrink(member, next), TUTTI_ERR_TIMEOUT, "rank 2 to shrink");
        free_member(next);
        leave_failed(member);
        return;
    }
    while (params->rank == 2 && !tt_monitor_has_left(member->monitor, 0))
        sleep_seconds(0.002);
    CHECK(shrink_until_sound(&member, params->rank) == 6);
    leave(member);
}

static void a_rank_that_tires_of_shrinking_lets_the_others_go_on(void)
{
    run_ranks((job_t){.size = 3, .seconds = 60}, one_is_slow_to_shrink);
}

TEST_MAIN(TEST(a_rank_that_tires_of_shrinking_lets_the_others_go_on),
          TEST(a_death_is_named_everywhere_despite_a_forked_child),
          TEST(the_first_fault_reaches_everyone),
          TEST(leaving_is_no_fault_and_the_rest_stay_connected),
          TEST(leaving_early_fails_only_later_calls),
          TEST(a_stopped_rank_is_expelled_and_blames_nobody), TEST(a_suspended_job_resumes),
          TEST(a_rank_expelled_in_a_shrink_does_not_go_on_alone),
          TEST(a_rank_cut_off_from_many_shrinks_in_time),
          TEST(survivors_agree_when_a_second_rank_dies_meanwhile),
          TEST(ranks_that_leave_are_no_survivors))
