/* Stops and deaths at chosen moments, which random trials would hardly ever hit. */
#include <signal.h>
#include <tutti/hccl.h>

#include "api/comm.h"
#include "faults/fixture.h"

#define PATIENCE 3

typedef enum { IN_BOOTSTRAP, IN_COLLECTIVE, IN_WINDOW, IN_HCCL_THREAD, WAITS } wait_t;

/* Rank 2 stands outside the job. It suspends the other two for longer than they would wait, and
 * lets rank 1 come only afterwards. */
static void suspend_the_job(fixture_t *fixture)
{
    gate_await(&fixture->gate, 2);
    sleep_seconds(0.2);
    kill(fixture->pids[0], SIGSTOP);
    kill(fixture->pids[1], SIGSTOP);
    sleep_seconds(PATIENCE + 0.5);
    resume(fixture, 0);
    resume(fixture, 1);
    sleep_seconds(0.2);
    gate_step(&fixture->gate);
}

static void hold_back(fixture_t *fixture, bool is_late)
{
    gate_step(&fixture->gate);
    if (is_late)
        gate_await(&fixture->gate, 3);
}

static void wait_in_hccl_thread(const tutti_comm_params_t *params, fixture_t *fixture)
{
    ThreadHandle waiter, recorder;
    HcclComm comm;

    CHECK(HcclCommInit(&(HcclCommConfig){sizeof(HcclCommConfig), params, 4096}, &comm) ==
          HCCL_SUCCESS);
    CHECK(HcclGetThread(comm, 0, &waiter) == HCCL_SUCCESS);
    CHECK(HcclGetThread(comm, 1, &recorder) == HCCL_SUCCESS);
    CHECK(HcommThreadNotifyWaitOnThread(waiter, 0, PATIENCE) == HCCL_SUCCESS);
    hold_back(fixture, true);
    CHECK(HcommThreadNotifyRecordOnThread(recorder, waiter, 0) == HCCL_SUCCESS);
    CHECK_THAT(HcclThreadSynchronize(waiter) == HCCL_SUCCESS, "%s", HcclGetLastError());
    CHECK(HcclCommDestroy(comm) == HCCL_SUCCESS);
}

static void wait_through_a_suspension(const tutti_comm_params_t *params, fixture_t *fixture)
{
    wait_t wait = *(wait_t *)fixture->argument;
    tutti_comm_params_t own = *params;
    tutti_window_t *window;

    own.size = 2;
    own.timeout = PATIENCE;
    if (own.rank == 2) {
        suspend_the_job(fixture);
        return;
    }
    if (wait == IN_HCCL_THREAD) {
        wait_in_hccl_thread(&own, fixture);
        return;
    }
    if (wait == IN_BOOTSTRAP)
        hold_back(fixture, own.rank == 1);
    tutti_comm_t *comm = join(&own);
    CHECK_OK(tutti_window_create(comm, NULL, 0, 1, &window));
    if (wait != IN_BOOTSTRAP)
        hold_back(fixture, own.rank == 1);
    if (wait == IN_WINDOW)
        CHECK_OK(own.rank == 0 ? tutti_window_wait(window, 0, PATIENCE, NULL)
                               : tutti_window_notify(window, 0, 0, NULL));
    CHECK_OK(tutti_barrier(comm, NULL));
    CHECK_OK(tutti_comm_destroy(comm));
}

static bool suspend_during(int wait, void *unused)
{
    (void)unused;
    return run_faulty_job(MODE_COUNT, (job_t){.size = 3, .argument = &(wait_t){wait}},
                          wait_through_a_suspension);
}

static void a_suspension_counts_towards_no_timeout(void)
{
    CU_ASSERT_EQUAL(run_side_by_side(WAITS, WAITS, suspend_during, NULL), 0);
}

static bool dies_before_opening;

// NOLINTBEGIN(bugprone-reserved-identifier)
tutti_status_t __real_tt_engine_open(tt_engine_t *engine, tt_transport_address_t *address);
tutti_status_t __wrap_tt_engine_open(tt_engine_t *engine, tt_transport_address_t *address);

tutti_status_t __wrap_tt_engine_open(tt_engine_t *engine, tt_transport_address_t *address)
{
    if (dies_before_opening) {
        sleep_seconds(0.2); /* the others get to the same point */
        raise(SIGKILL);
    }
    return __real_tt_engine_open(engine, address);
}
// NOLINTEND(bugprone-reserved-identifier)

/* Rank 2 would be rank 0 of the part. */
static void die_in_a_split(const tutti_comm_params_t *params, fixture_t *fixture)
{
    tutti_comm_t *comm = join(params);
    tutti_comm_t *part;

    (void)fixture;
    dies_before_opening = params->rank == 2;
    CHECK_ERROR(tutti_comm_split(comm, 0, -params->rank, &part), TUTTI_ERR_PEER_FAILED,
                "rank 2 on host");
    CHECK_OK(tutti_comm_destroy(comm));
}

static void a_failed_split_names_the_parents_rank(void)
{
    run_faulty_job(MODE_COUNT, (job_t){.size = 3, .doomed = 1 << 2}, die_in_a_split);
}

/* Rank 1 holds its engine still while rank 0 asks UCX to connect, and leaves. One turn of progress
 * then gives UCX an endpoint that it could not finish. */
static void answer_a_peer_that_has_gone(const tutti_comm_params_t *params, fixture_t *fixture)
{
    static char data[TT_MIB];
    tutti_comm_t *comm = join(params);
    tutti_request_t *request;

    if (params->rank == 0) {
        gate_await(&fixture->gate, 1);
        CHECK_OK(tutti_send(comm, data, sizeof data, TUTTI_UINT8, 1, 0, &request));
        CHECK_OK(tutti_comm_abort(comm));
        CHECK_ERROR(tutti_wait(request), TUTTI_ERR_ABORTED, "rank 0");
        CHECK_OK(tutti_comm_destroy(comm));
        gate_step(&fixture->gate);
        return;
    }
    tt_engine_enter(&comm->engine);
    gate_step(&fixture->gate);
    gate_await(&fixture->gate, 2);
    for (int turn = 0; turn < *(int *)fixture->argument; turn++)
        tt_transport_progress(comm->engine.transport, true);
    CHECK_OK(tt_transport_send_am(comm->engine.transport, 0, 0, data, 8));
    tt_engine_leave(&comm->engine);
    CHECK_ERROR(tutti_barrier(comm, NULL), TUTTI_ERR_ABORTED, "rank 0");
    CHECK_OK(tutti_comm_destroy(comm));
}

static void a_half_made_endpoint_is_never_used(void)
{
    for (int turns = 0; turns <= 3; turns++)
        run_faulty_job(MODE_TAG, (job_t){.size = 2, .env = "TUTTI_SYNC_SEND=1", .argument = &turns},
                       answer_a_peer_that_has_gone);
}

TEST_MAIN(TEST(a_suspension_counts_towards_no_timeout), TEST(a_failed_split_names_the_parents_rank),
          TEST(a_half_made_endpoint_is_never_used))
