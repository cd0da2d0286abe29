/* The table of docs/faults.md, row by row, on every mode. */
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "faults/fixture.h"
#include "faults/loopback.h"

#define LARGE (256 * TT_KIB) /* elements */

static tutti_status_t sum(tutti_comm_t *comm, int32_t *data, size_t count)
{
    return tutti_allreduce(comm, data, data, count, TUTTI_INT32, TUTTI_SUM, NULL);
}

static tutti_status_t sum_until_failure(tutti_comm_t *comm, int32_t *data, size_t count)
{
    for (;;) {
        for (size_t i = 0; i < count; i++)
            data[i] = 1;
        TT_TRY(sum(comm, data, count));
        for (size_t i = 0; i < count; i++)
            CHECK(data[i] == tutti_comm_size(comm));
    }
}

static void check_failed_rank(tutti_comm_t *comm, int victim)
{
    char host[256];
    int failed[FIXTURE_MAX_RANKS];
    int count;

    CHECK(gethostname(host, sizeof host) == 0);
    check_error_has("rank %d on host %.32s", victim, host);
    CHECK_OK(tutti_comm_failed_ranks(comm, failed, TT_COUNT(failed), &count));
    CHECK(count == 1 && failed[0] == victim);
    CHECK(tutti_comm_status(comm) == TUTTI_ERR_PEER_FAILED);
}

typedef struct {
    int victim;
    size_t count;
} death_t;

static void die_at_work(const tutti_comm_params_t *params, fixture_t *fixture)
{
    const death_t *death = fixture->argument;
    tutti_comm_t *comm = join(params);
    int32_t *data = fixture_buffer(fixture, comm, death->count * sizeof *data);

    gate_meet(&fixture->gate, params->size);
    if (params->rank == death->victim)
        fixture->struck_at = strike_after(0.03, SIGKILL);
    CHECK_ERROR(sum_until_failure(comm, data, death->count), TUTTI_ERR_PEER_FAILED, "died");
    check_within(fixture, 1);
    check_failed_rank(comm, death->victim);
    CHECK_ERROR(tutti_send(comm, data, 1, TUTTI_INT32, params->rank, 0, NULL),
                TUTTI_ERR_PEER_FAILED, "died");
    CHECK_OK(tutti_comm_destroy(comm));
}

static void a_death_is_named_on_every_rank(void)
{
    run_in_every_mode(
        (job_t){.size = 4, .doomed = 1, .env = "TUTTI_ALGO=ring", .argument = &(death_t){0, LARGE}},
        die_at_work);
    run_in_every_mode((job_t){.size = 2, .doomed = 2, .argument = &(death_t){1, 1}}, die_at_work);
}

/* Rank 0 cannot tell one that dies before it has come from one that is late. */
static void die_at_either_end(const tutti_comm_params_t *params, fixture_t *fixture)
{
    tutti_comm_t *comm;
    tutti_status_t status;

    gate_meet(&fixture->gate, params->size);
    if (params->rank == 1)
        strike_after(0.002 * (1 << fixture->mode), SIGKILL);
    do {
        status = tutti_comm_create(params, &comm);
        if (status == TUTTI_OK)
            status = tutti_comm_destroy(comm);
    } while (status == TUTTI_OK);
    CHECK_THAT(status == TUTTI_ERR_PEER_FAILED || status == TUTTI_ERR_TIMEOUT, "%s",
               tutti_last_error());
    check_error_has("rank 1");
}

static void a_death_in_create_or_destroy_is_named(void)
{
    run_in_every_mode((job_t){.size = 2, .doomed = 2, .env = "TUTTI_TIMEOUT=1"}, die_at_either_end);
}

#define CALL(kind, ...)                                                                            \
    {                                                                                              \
        .collective = TUTTI_##kind, .type = TUTTI_INT32, __VA_ARGS__                               \
    }

static const struct {
    case_t usual, odd;
    const char *usual_words, *odd_words;
} disputes[] = {
    {CALL(ALLREDUCE, .count = 1), CALL(ALLREDUCE, .count = 0), "count=1,", "count=0,"},
    {CALL(ALLREDUCE, .count = 8), CALL(ALLREDUCE, .count = 100000), "count=8,", "count=100000,"},
    {CALL(ALLREDUCE, .count = 8), CALL(BARRIER, .count = 0), "allreduce(", "barrier("},
    {CALL(ALLREDUCE, .count = 8), CALL(ALLREDUCE, .count = 8, .op = TUTTI_MAX), "sum", "max"},
    {CALL(ALLGATHER, .count = 50000),
     {.collective = TUTTI_ALLGATHER, .count = 50000, .type = TUTTI_FLOAT32},
     "int32",
     "float32"},
    {CALL(BROADCAST, .count = 8), CALL(BROADCAST, .count = 8, .root = 2), "root=0", "root=2"},
    {CALL(ALLGATHERV, .count = 900), CALL(ALLGATHERV, .count = 900, .seed = 1), "allgatherv(",
     "layout"},
};

/* The usual call runs twice first, which puts a small one on the engine's short path. */
static void disagree(const tutti_comm_params_t *params, fixture_t *fixture)
{
    for (size_t i = 0; i < TT_COUNT(disputes); i++) {
        tutti_comm_t *comm = join(params);
        trial_t *trial;

        run_case(comm, disputes[i].usual);
        run_case(comm, disputes[i].usual);
        CHECK_OK(
            trial_prepare(comm, params->rank == 2 ? disputes[i].odd : disputes[i].usual, &trial));
        fixture->struck_at = tt_now();
        tutti_status_t status = trial_run(trial);
        if (status == TUTTI_OK) {
            trial_check(trial);
            status = tutti_barrier(comm, NULL);
        } else {
            trial_check_bounds(trial);
        }
        CHECK_ERROR(status, TUTTI_ERR_MISMATCH, "on call 3: ");
        check_within(fixture, 2);
        check_error_has("rank 2 called");
        check_error_has("%s", disputes[i].usual_words);
        check_error_has("%s", disputes[i].odd_words);
        CHECK_OK(trial_free(trial));
        CHECK_OK(tutti_comm_destroy(comm));
    }
}

static void a_mismatch_names_the_odd_rank_and_both_calls(void)
{
    run_in_every_mode((job_t){.size = 3}, disagree);
}

static void both_broadcast(const tutti_comm_params_t *params, fixture_t *fixture)
{
    tutti_comm_t *comm = join(params);
    int32_t value = params->rank;

    gate_meet(&fixture->gate, params->size);
    tutti_status_t called =
        tutti_broadcast(comm, &value, &value, 1, TUTTI_INT32, params->rank, NULL);
    gate_meet(&fixture->gate, params->size);
    tutti_status_t destroyed = tutti_comm_destroy(comm);
    CHECK((called == TUTTI_OK) != (destroyed == TUTTI_OK));
    CHECK_ERROR(called != TUTTI_OK ? called : destroyed, TUTTI_ERR_MISMATCH, "rank 0 called");
    check_error_has("rank 1 called");
}

static void a_rank_that_hears_from_nobody_learns_by_destroy(void)
{
    run_in_every_mode((job_t){.size = 2}, both_broadcast);
}

static void be_refused(const tutti_comm_params_t *params, fixture_t *fixture)
{
    tutti_comm_t *comm = join(params);
    int32_t value = 1;

    fixture->struck_at = tt_now();
    if (params->rank == 1) {
        CHECK_ERROR(sum(comm, NULL, 1), TUTTI_ERR_INVALID, "NULL");
    } else {
        CHECK_ERROR(sum(comm, &value, 1), TUTTI_ERR_MISMATCH, "rank 1 had the call refused");
        check_error_has("NULL");
        check_within(fixture, 2);
    }
    gate_meet(&fixture->gate, params->size);
    tutti_comm_destroy(comm);
}

static void a_refusal_reaches_the_ranks_that_entered(void)
{
    run_in_every_mode((job_t){.size = 3}, be_refused);
}

static void spoil_creation(const tutti_comm_params_t *params, fixture_t *fixture)
{
    tutti_comm_t *comm;

    (void)fixture;
    CHECK_ERROR(create_with(params, params->rank == 1 ? "TUTTI_ALGO=ring" : NULL, &comm),
                TUTTI_ERR_MISMATCH, "rank 1");
    if (params->rank == 2)
        setenv("UCX_TLS", "no_such_transport", 1);
    CHECK_ERROR(tutti_comm_create(params, &comm), TUTTI_ERR_SYSTEM, "UCX cannot start");
    if (params->rank != 2)
        check_error_has("rank 2");
    CHECK(!comm);
}

static void a_rank_that_cannot_join_is_named(void)
{
    run_faulty_job(MODE_COUNT, (job_t){.size = 3}, spoil_creation);
}

/* The ranks share no transport of UCX. */
static void write_in_vain(const tutti_comm_params_t *params, fixture_t *fixture)
{
    setenv("UCX_TLS", params->rank == 0 ? "posix,self" : "sysv,self", 1);
    tutti_comm_t *comm = join(params);
    gate_meet(&fixture->gate, params->size);
    tutti_status_t status = tutti_send(comm, "", 1, TUTTI_UINT8, 1 - params->rank, 0, NULL);
    CHECK_ERROR(status, TUTTI_ERR_PEER_FAILED, "no UCX transport");
    CHECK_OK(tutti_comm_destroy(comm));
}

static void a_message_that_cannot_travel_is_an_error(void)
{
    run_faulty_job(MODE_TAG, (job_t){.size = 2}, write_in_vain);
}

/* Rank 1 has a large send stuck, and rank 2 waits to receive. */
static void come_late(const tutti_comm_params_t *params, fixture_t *fixture)
{
    tutti_comm_t *comm = join(params);
    int32_t *data = fixture_buffer(fixture, comm, 3 * LARGE * sizeof *data);
    tutti_request_t *request;
    bool done;

    CHECK_OK(tutti_alltoall(comm, data, data + LARGE, LARGE / 3, TUTTI_INT32, NULL));
    if (params->rank == 0) {
        gate_await(&fixture->gate, 2);
        while (count_lines(fixture->output, "waiting for rank 0") < 2)
            sleep_seconds(0.01);
    }
    CHECK_OK(tutti_allreduce(comm, data, data, LARGE, TUTTI_INT32, TUTTI_SUM, &request));
    if (params->rank != 0) {
        CHECK_OK(tutti_wait_for(request, 0.2, &done));
        double before = processor_seconds();
        CHECK_OK(tutti_wait_for(request, 1, &done));
        double used = processor_seconds() - before;
        CHECK_THAT(!done && used < 0.05, "a second of waiting cost %.3f s", used);
        gate_step(&fixture->gate);
    }
    CHECK_OK(tutti_wait(request));
    CHECK(count_lines(fixture->output, "waiting for rank 0") == 2);
    CHECK(count_lines(fixture->output, "alltoall(") == 2);
    CHECK_OK(tutti_comm_destroy(comm));
}

static void waiters_sleep_and_warn_once(void)
{
    run_in_every_mode((job_t){.size = 3, .env = "TUTTI_WARN_AFTER=1"}, come_late);
}

static void never_come(const tutti_comm_params_t *params, fixture_t *fixture)
{
    tutti_comm_params_t impatient = *params;
    int32_t value = 1;

    impatient.timeout = params->rank == 0 ? 1.5 : 0;
    gate_meet(&fixture->gate, params->size);
    tutti_comm_t *comm = join(&impatient);
    CHECK_OK(tutti_barrier(comm, NULL));
    fixture->struck_at = tt_now();
    if (params->rank != 1) {
        CHECK_ERROR(sum(comm, &value, 1), TUTTI_ERR_TIMEOUT, "waiting for rank 1");
        check_error_has("last completed call 1, barrier");
        check_within(fixture, 2.5);
    }
    gate_meet(&fixture->gate, params->size);
    CHECK_ERROR(sum(comm, &value, 1), TUTTI_ERR_TIMEOUT, "waiting for rank 1");
    CHECK_OK(tutti_comm_destroy(comm));
}

static void a_timeout_says_who_is_missing(void)
{
    run_in_every_mode((job_t){.size = 3}, never_come);
}

static void stop_at_work(const tutti_comm_params_t *params, fixture_t *fixture)
{
    tutti_comm_t *comm = join(params);
    int32_t *data = fixture_buffer(fixture, comm, LARGE * sizeof *data);

    if (params->rank == 1)
        fixture->struck_at = strike_after(0.03, SIGSTOP);
    CHECK_ERROR(sum_until_failure(comm, data, LARGE), TUTTI_ERR_PEER_FAILED, "rank 1 on host");
    if (params->rank != 1) {
        check_error_has("silent");
        check_within(fixture, 2);
        check_failed_rank(comm, 1);
        memset(data, 0xff, LARGE * sizeof *data);
        gate_meet(&fixture->gate, 2);
        if (params->rank == 0)
            resume(fixture, 1);
    } else {
        tutti_comm_t *survivors;

        CHECK_ERROR(tutti_comm_shrink(comm, &survivors), TUTTI_ERR_PEER_FAILED, "expelled");
    }
    CHECK_OK(tutti_comm_destroy(comm));
}

static void a_stopped_rank_is_named_and_expelled(void)
{
    run_in_every_mode((job_t){.size = 3, .env = "TUTTI_SILENCE=1"}, stop_at_work);
}

static void lose_the_network(const tutti_comm_params_t *params, fixture_t *fixture)
{
    tutti_comm_t *comm = join(params);
    int32_t *data = fixture_buffer(fixture, comm, LARGE * sizeof *data);
    int members[2];
    tutti_comm_t *side;

    CHECK_OK(sum(comm, data, LARGE));
    gate_meet(&fixture->gate, params->size);
    if (params->rank == 0)
        cut_loopback();
    CHECK_ERROR(sum_until_failure(comm, data, LARGE), TUTTI_ERR_PEER_FAILED, "network is cut");
    check_error_has("on host host%d", 1 - params->rank / 2);
    CHECK_OK(tutti_comm_shrink(comm, &side));
    CHECK(tutti_comm_size(side) == 2);
    CHECK_OK(tutti_allgather(side, &params->rank, members, 1, TUTTI_INT32, NULL));
    CHECK(members[0] == params->rank / 2 * 2 && members[1] == members[0] + 1);
    CHECK_OK(tutti_comm_destroy(side));
    CHECK_OK(tutti_comm_destroy(comm));
}

static bool partition(int index, void *unused)
{
    (void)index, (void)unused;
    enter_own_network();
    return run_faulty_job(MODE_COUNT,
                          (job_t){.size = 4, .ranks_per_host = 2, .env = "TUTTI_SILENCE=1"},
                          lose_the_network);
}

static void each_side_of_a_partition_goes_on_alone(void)
{
    if (can_own_a_network())
        CU_ASSERT_EQUAL(run_side_by_side(1, 1, partition, NULL), 0);
}

static void *abort_soon(void *comm)
{
    sleep_seconds(0.1);
    CHECK_OK(tutti_comm_abort(comm));
    return NULL;
}

static void abort_from_a_thread(const tutti_comm_params_t *params, fixture_t *fixture)
{
    tutti_comm_t *comm = join(params);
    tutti_request_t *request;
    int32_t values[2];
    pthread_t thread;

    CHECK_OK(tutti_recv(comm, values, 1, TUTTI_INT32, params->rank ^ 1, 0, &request));
    gate_meet(&fixture->gate, params->size);
    fixture->struck_at = tt_now();
    if (params->rank == 0) {
        CHECK_ERROR(tutti_barrier(comm, NULL), TUTTI_ERR_ABORTED, "rank 1 called tutti_comm_abort");
    } else {
        CHECK(pthread_create(&thread, NULL, abort_soon, comm) == 0);
        CHECK_ERROR(tutti_recv(comm, values + 1, 1, TUTTI_INT32, 0, 1, NULL), TUTTI_ERR_ABORTED,
                    "rank 1");
        pthread_join(thread, NULL);
    }
    CHECK_ERROR(tutti_wait(request), TUTTI_ERR_ABORTED, "rank 1");
    check_within(fixture, 1);
    CHECK_OK(tutti_comm_destroy(comm));
}

static void an_abort_ends_every_wait(void)
{
    run_in_every_mode((job_t){.size = 2}, abort_from_a_thread);
}

TEST_MAIN(TEST(a_death_is_named_on_every_rank), TEST(a_death_in_create_or_destroy_is_named),
          TEST(a_mismatch_names_the_odd_rank_and_both_calls),
          TEST(a_rank_that_hears_from_nobody_learns_by_destroy),
          TEST(a_refusal_reaches_the_ranks_that_entered), TEST(a_rank_that_cannot_join_is_named),
          TEST(a_message_that_cannot_travel_is_an_error), TEST(waiters_sleep_and_warn_once),
          TEST(a_timeout_says_who_is_missing), TEST(a_stopped_rank_is_named_and_expelled),
          TEST(each_side_of_a_partition_goes_on_alone), TEST(an_abort_ends_every_wait))
