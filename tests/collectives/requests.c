/* Operations in flight: waiting, testing, callbacks, progress and threads. */
#include <string.h>

#include "collectives/support/gate.h"
#include "collectives/support/link_modes.h"
#include "collectives/support/reference.h"
#include "util/names.h"

#define IN_FLIGHT 45
#define WITH_THREAD "TUTTI_PROGRESS_THREAD=1"

typedef struct {
    trial_t *trial;
    tutti_request_t *request;
} flight_t;

static flight_t take_off(tutti_comm_t *comm, case_t c)
{
    flight_t flight;

    c.memory = MEMORY_ORDINARY;
    CHECK_OK(trial_prepare(comm, c, &flight.trial));
    CHECK_OK(trial_start(flight.trial, &flight.request));
    return flight;
}

static void check_landed(flight_t flight)
{
    trial_check(flight.trial);
    CHECK_OK(trial_free(flight.trial));
}

static void land(flight_t flight, int way)
{
    bool done = false;

    if (way % 3 == 0)
        CHECK_OK(tutti_wait(flight.request));
    while (way % 3 == 1 && !done)
        CHECK_OK(tutti_test(flight.request, &done));
    while (way % 3 == 2 && !done)
        CHECK_OK(tutti_wait_for(flight.request, 0.001, &done));
    check_landed(flight);
}

static case_t numbered_case(tutti_comm_t *comm, int number)
{
    return random_case((tutti_collective_t)(number % TT_COLLECTIVE_COUNT), tutti_comm_size(comm),
                       128 * TT_KIB, (uint64_t)number);
}

static case_t sum_of(size_t count)
{
    return (case_t){.collective = TUTTI_ALLREDUCE, .count = count, .type = TUTTI_INT32};
}

static void run_many_in_flight(tutti_comm_t *comm, void *argument)
{
    flight_t flights[IN_FLIGHT];
    int order[IN_FLIGHT];

    (void)argument;
    for (int i = 0; i < IN_FLIGHT; i++) {
        flights[i] = take_off(comm, numbered_case(comm, i));
        if (i % 20 == 19)
            run_case(comm, sum_of(2));
    }
    shuffle((uint64_t)tutti_comm_rank(comm), IN_FLIGHT, order);
    for (int i = 0; i < IN_FLIGHT; i++)
        land(flights[order[i]], i);
}

static void many_in_flight_ended_in_any_order(void)
{
    run_on_every_link((job_t){.size = 3}, run_many_in_flight);
    run_in_mode(MODE_MAPPED, (job_t){.size = 4, .env = WITH_THREAD}, run_many_in_flight);
}

static void run_on_two_communicators(tutti_comm_t *comm, void *argument)
{
    int first = tutti_comm_rank(comm) % 2;
    tutti_comm_t *comms[2] = {comm};
    flight_t flights[2];

    (void)argument;
    CHECK_OK(tutti_comm_split(comm, 0, 0, &comms[1]));
    for (int round = 0; round < 3; round++) {
        flights[first] = take_off(comms[first], sum_of(300000));
        flights[!first] = take_off(comms[!first], sum_of(300000));
        land(flights[first], round);
        land(flights[!first], round);
    }
    CHECK_OK(tutti_comm_destroy(comms[1]));
}

static void two_communicators_waited_for_in_opposite_orders(void)
{
    run_on_every_link((job_t){.size = 2, .seconds = 30}, run_on_two_communicators);
}

/* A rank leaves Tutti alone from the end of its call until the others have ended theirs. */
static void run_and_walk_away(tutti_comm_t *comm, void *gate)
{
    for (int i = 0; i < 2 * TT_COLLECTIVE_COUNT; i++) {
        case_t c = numbered_case(comm, i);

        c.memory = MEMORY_ORDINARY;
        run_case(comm, c);
        gate_meet(gate, tutti_comm_size(comm));
    }
}

static void an_ended_call_needs_no_more_progress(void)
{
    run_on_every_link((job_t){.size = 3, .seconds = 30, .argument = shared_memory(sizeof(gate_t))},
                      run_and_walk_away);
}

static void wait_for_a_late_rank(tutti_comm_t *comm, void *gate)
{
    bool done = true;

    if (tutti_comm_rank(comm) == 1)
        gate_await(gate, 1);

    flight_t flight = take_off(comm, sum_of(10));
    if (tutti_comm_rank(comm) == 0) {
        double start = tt_now();

        CHECK_OK(tutti_wait_for(flight.request, 0.05, &done));
        CHECK(!done && tt_now() - start >= 0.05);
        CHECK_OK(tutti_wait_for(flight.request, 0, &done));
        CHECK(!done);
        CHECK_OK(tutti_test(flight.request, &done));
        CHECK(!done && tutti_comm_status(comm) == TUTTI_OK);
        gate_step(gate);
    }
    CHECK_OK(tutti_wait_for(flight.request, 1000, &done));
    CHECK(done);
    check_landed(flight);
}

static void running_out_of_time_is_no_error(void)
{
    run_job((job_t){.size = 2, .argument = shared_memory(sizeof(gate_t))}, wait_for_a_late_rank);
    run_job((job_t){.size = 2, .env = WITH_THREAD, .argument = shared_memory(sizeof(gate_t))},
            wait_for_a_late_rank);
}

static void count_call(tutti_status_t status, void *calls)
{
    CHECK_OK(status);
    gate_step(calls);
}

/* `argument` is not NULL if the rank must drive progress itself. */
static void run_with_callbacks(tutti_comm_t *comm, void *argument)
{
    flight_t flights[TT_COLLECTIVE_COUNT];
    gate_t calls[TT_COLLECTIVE_COUNT] = {0};

    for (int i = 0; i < TT_COLLECTIVE_COUNT; i++) {
        flights[i] = take_off(comm, numbered_case(comm, i));
        CHECK_OK(tutti_on_completion(flights[i].request, count_call, &calls[i]));
    }
    for (int i = 0; i < TT_COLLECTIVE_COUNT; i++) {
        while (argument && atomic_load(&calls[i]) == 0)
            CHECK_OK(tutti_progress(comm));
        gate_await(&calls[i], 1);
        check_landed(flights[i]);
    }
    CHECK_OK(tutti_barrier(comm, NULL));
    for (int i = 0; i < TT_COLLECTIVE_COUNT; i++)
        CHECK(atomic_load(&calls[i]) == 1);
}

static void callbacks_run_once(void)
{
    run_in_mode(MODE_MAPPED, (job_t){.size = 1, .argument = "polls"}, run_with_callbacks);
    run_in_mode(MODE_MAPPED, (job_t){.size = 2, .argument = "polls"}, run_with_callbacks);
}

static void the_progress_thread_needs_no_calls(void)
{
    run_on_every_link((job_t){.size = 3, .env = WITH_THREAD, .seconds = 30}, run_with_callbacks);
}

static void note_status(tutti_status_t status, void *result)
{
    *(tutti_status_t *)result = status;
}

static void destroy_with_a_receive_pending(const tutti_comm_params_t *params, void *argument)
{
    tutti_status_t result = TUTTI_OK;
    tutti_request_t *requests[2];
    tutti_comm_t *comm;
    int values[2];

    (void)argument;
    CHECK_OK(tutti_comm_create(params, &comm));
    for (int tag = 0; tag < 2; tag++)
        CHECK_OK(tutti_recv(comm, &values[tag], 1, TUTTI_INT32, 0, tag, &requests[tag]));
    CHECK_OK(tutti_on_completion(requests[0], note_status, &result));
    tutti_comm_destroy(comm);
    CHECK(result == TUTTI_ERR_ABORTED);
}

static void destroy_aborts_what_is_in_flight(void)
{
    run_ranks((job_t){.size = 1}, destroy_with_a_receive_pending);
}

typedef struct {
    tutti_comm_t *comm;
    int index;
    pthread_t thread;
} worker_t;

/* One thread makes the collective calls, and each other one plays ping-pong on its own tag. */
static void *work(void *argument)
{
    const worker_t *worker = argument;
    int rank = tutti_comm_rank(worker->comm);

    if (worker->index == 0) {
        run_random_cases(worker->comm, 3, 64 * TT_KIB, 5);
        return NULL;
    }
    for (int turn = 0; turn < 100; turn++) {
        int expected = 1000 * worker->index + turn;
        int value = turn % 2 == rank ? expected : -1;

        if (turn % 2 == rank)
            CHECK_OK(tutti_send(worker->comm, &value, 1, TUTTI_INT32, !rank, worker->index, NULL));
        else
            CHECK_OK(tutti_recv(worker->comm, &value, 1, TUTTI_INT32, !rank, worker->index, NULL));
        CHECK(value == expected);
    }
    return NULL;
}

static void run_workers(worker_t *workers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        CHECK(pthread_create(&workers[i].thread, NULL, work, &workers[i]) == 0);
    for (size_t i = 0; i < count; i++)
        pthread_join(workers[i].thread, NULL);
}

static void share_one_communicator(tutti_comm_t *comm, void *argument)
{
    worker_t workers[6];

    (void)argument;
    for (size_t i = 0; i < TT_COUNT(workers); i++)
        workers[i] = (worker_t){.comm = comm, .index = (int)i};
    run_workers(workers, TT_COUNT(workers));
}

static void many_threads_on_one_communicator(void)
{
    run_on_every_link((job_t){.size = 2, .env = WITH_THREAD}, share_one_communicator);
}

static void use_a_communicator_each(tutti_comm_t *comm, void *argument)
{
    worker_t workers[3] = {0};

    (void)argument;
    for (size_t i = 0; i < TT_COUNT(workers); i++)
        CHECK_OK(tutti_comm_split(comm, 0, 0, &workers[i].comm));
    run_workers(workers, TT_COUNT(workers));
    for (size_t i = 0; i < TT_COUNT(workers); i++)
        CHECK_OK(tutti_comm_destroy(workers[i].comm));
}

static void a_communicator_for_each_thread(void)
{
    run_in_mode(MODE_MAPPED, (job_t){.size = 2}, use_a_communicator_each);
    run_in_mode(MODE_TAG, (job_t){.size = 2}, use_a_communicator_each);
}

typedef struct {
    pthread_t caller;
    size_t elsewhere; /* elements that another thread reduced */
} witness_t;

static void keep_left(void *out, const void *left, const void *right, size_t count,
                      tutti_type_t type, void *context)
{
    witness_t *witness = context;

    (void)right;
    memmove(out, left, count * tutti_type_size(type));
    if (!pthread_equal(pthread_self(), witness->caller))
        witness->elsewhere += count;
}

static void test_between_computations(tutti_comm_t *comm, void *argument)
{
    static char data[64 * TT_MIB];
    witness_t witness = {.caller = pthread_self()};
    tutti_request_t *request;
    tutti_op_t op;

    (void)argument;
    CHECK_OK(tutti_op_create(comm, keep_left, &witness, true, &op));
    CHECK_OK(tutti_allreduce(comm, data, data, sizeof data, TUTTI_UINT8, op, &request));
    for (bool done = false; !done; sleep_seconds(0.002))
        CHECK_OK(tutti_test(request, &done));
    CHECK(witness.elsewhere > 0);
}

static void rare_tests_leave_the_work_to_the_thread(void)
{
    run_job((job_t){.size = 2}, test_between_computations);
}

/* Rank 0 switches while its operation is in flight, and then makes no call. */
static void switch_eagerness(tutti_comm_t *comm, void *gate)
{
    CHECK(tutti_comm_set_eager(NULL, true) == TUTTI_ERR_INVALID);
    for (int eager = 0; eager < 2; eager++) {
        gate_t calls = 0;

        CHECK_OK(tutti_comm_set_eager(comm, !eager));
        if (tutti_comm_rank(comm) == 1)
            gate_await(gate, eager + 1);

        flight_t flight = take_off(comm, sum_of(10));
        CHECK_OK(tutti_on_completion(flight.request, count_call, &calls));
        CHECK_OK(tutti_comm_set_eager(comm, eager));
        if (tutti_comm_rank(comm) == 0)
            gate_step(gate);
        gate_await(&calls, 1);
        check_landed(flight);
    }
}

static void switching_eagerness_loses_no_work(void)
{
    run_job((job_t){.size = 2, .env = WITH_THREAD, .argument = shared_memory(sizeof(gate_t))},
            switch_eagerness);
}

static void start_what_the_algorithm_cannot_serve(tutti_comm_t *comm, void *argument)
{
    const size_t counts[] = {1, 1, 1}, displs[] = {0, 1, 2};
    float send[3] = {0}, recv;
    tutti_request_t *request;

    (void)argument;
    CHECK_ERROR(tutti_reduce_scatterv(comm, send, counts, displs, &recv, TUTTI_FLOAT32, TUTTI_SUM,
                                      &request),
                TUTTI_ERR_UNSUPPORTED, "tutti_reduce_scatterv: ");
    CHECK(request == NULL);
}

static void a_refused_start_leaves_no_request(void)
{
    run_job((job_t){.size = 3, .env = "TUTTI_ALGO=ring TUTTI_REPRODUCIBLE=1"},
            start_what_the_algorithm_cannot_serve);
}

TEST_MAIN(TEST(many_in_flight_ended_in_any_order), TEST(rare_tests_leave_the_work_to_the_thread),
          TEST(a_refused_start_leaves_no_request),
          TEST(two_communicators_waited_for_in_opposite_orders),
          TEST(an_ended_call_needs_no_more_progress), TEST(running_out_of_time_is_no_error),
          TEST(callbacks_run_once), TEST(the_progress_thread_needs_no_calls),
          TEST(destroy_aborts_what_is_in_flight), TEST(many_threads_on_one_communicator),
          TEST(a_communicator_for_each_thread), TEST(switching_eagerness_loses_no_work))
