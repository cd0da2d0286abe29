/* Nothing leaks, and every allocation may fail. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "control/member.h"
#include "support/scarcity.h"

#define PAIRS 64

typedef struct {
    int victim;
    atomic_int ready;
} trials_t;

static tutti_status_t live_a_life(const tutti_comm_params_t *params, member_t *members[3])
{
    TT_TRY(try_join(members[0], params));
    TT_TRY(try_derive(members[0], (int[]){1, 0}, 2, members[1]));
    TT_TRY(try_shrink(members[1], members[2]));
    allreduce(members[2], 1, TUTTI_SUM);
    return try_leave(members[2], false);
}

/* The trials run side by side: in pair k, the victim's allocation k fails. */
static void lose_one_allocation(const tutti_comm_params_t *params, void *argument)
{
    member_t *members[] = {new_member(params), new_member(params), new_member(params)};
    int descriptors = count_entries("/proc/self/fd");
    int allocation = params->rank / 2;
    char path[PATH_MAX];
    tutti_comm_params_t own = {.rank = params->rank % 2, .size = 2, .address = path};
    trials_t *trials = argument;
    bool is_victim = own.rank == trials->victim;

    snprintf(path, sizeof path, "%s-%d", params->address, allocation);
    trials->ready++;
    await_count(&trials->ready, params->size);
    if (is_victim)
        fail_allocation_of_process(allocation);

    tutti_status_t status = live_a_life(&own, members);
    bool was_reached = allocation_failed();
    /* The first fault may be that the other rank has begun to shrink. */
    bool is_explained = status == TUTTI_ERR_NO_MEMORY || status == TUTTI_ERR_PEER_FAILED ||
                        status == TUTTI_ERR_ABORTED;
    CHECK_THAT(status == TUTTI_OK || (was_reached && is_explained), "allocation %d: %s", allocation,
               tutti_last_error());
    if (is_victim && allocation == 0)
        CHECK(status == TUTTI_ERR_NO_MEMORY);
    if (is_victim && allocation == PAIRS - 1)
        CHECK_THAT(!was_reached, "there are more allocations than trials");
    for (size_t i = 0; i < TT_COUNT(members); i++)
        free_member(members[i]);
    CHECK(count_entries("/proc/self/fd") == descriptors);
    /* Exiting is slow under a sanitizer, and would hold up the pairs that are still joining. */
    trials->ready++;
    await_count(&trials->ready, 2 * params->size);
}

static void every_failing_allocation_ends_in_an_error(void)
{
    for (int victim = 0; victim < 2; victim++) {
        trials_t *trials = shared_memory(sizeof *trials);

        trials->victim = victim;
        run_ranks((job_t){.size = 2 * PAIRS, .argument = trials, .env = "TUTTI_TIMEOUT=20"},
                  lose_one_allocation);
    }
}

static void cycle(const tutti_comm_params_t *params, void *unused)
{
    leave(join(params)); /* a sanitizer starts a thread of its own along with the first */

    int descriptors = count_entries("/proc/self/fd");
    int threads = count_entries("/proc/self/task");

    (void)unused;
    for (int i = 0; i < 100; i++)
        leave(join(params));
    CHECK(count_entries("/proc/self/fd") == descriptors);
    /* A thread stays listed for a moment after it is joined. */
    for (int tries = 0; count_entries("/proc/self/task") > threads; tries++) {
        CHECK(tries < 1000);
        sleep_seconds(0.01);
    }
}

static void descriptors_and_threads_stay_flat(void)
{
    run_ranks((job_t){.size = 3}, cycle);
}

static void live_alone(const tutti_comm_params_t *params, void *unused)
{
    int descriptors = count_entries("/proc/self/fd");
    int threads = count_entries("/proc/self/task");
    member_t *member = join(params);

    (void)unused;
    CHECK(count_entries("/proc/self/fd") == descriptors);
    CHECK(count_entries("/proc/self/task") == threads);
    tt_monitor_stalled(member->monitor, &(tt_wait_t){.what = "a receive from rank 0"}, 1, true);
    CHECK_ERROR(tt_monitor_fault(member->monitor), TUTTI_ERR_TIMEOUT, "rank 0");
    leave_failed(member);
}

static void a_job_of_one_needs_no_socket_or_thread(void)
{
    run_ranks((job_t){.size = 1}, live_alone);
}

TEST_MAIN(TEST(every_failing_allocation_ends_in_an_error), TEST(descriptors_and_threads_stay_flat),
          TEST(a_job_of_one_needs_no_socket_or_thread))
