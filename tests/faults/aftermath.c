/* What holds after an error or a goodbye: for buffers, earlier calls, destroy and shrink. */
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "faults/fixture.h"

#define LARGE (2 * TT_MIB)
#define GOOD 0x11
#define GARBAGE 0x77

typedef enum { BY_BROADCAST, BY_MESSAGE, WAYS } way_t;

static bool holds_only(const char *data, size_t bytes, char value)
{
    return *data == value && memcmp(data, data + 1, bytes - 1) == 0;
}

/* From rank 0 to rank 1. */
static tutti_status_t pass(tutti_comm_t *comm, way_t way, char *data, size_t bytes,
                           tutti_request_t **request)
{
    if (way == BY_BROADCAST)
        return tutti_broadcast(comm, data, data, bytes, TUTTI_UINT8, 0, request);
    return tutti_comm_rank(comm) == 0 ? tutti_send(comm, data, bytes, TUTTI_UINT8, 1, 0, request)
                                      : tutti_recv(comm, data, bytes, TUTTI_UINT8, 0, 0, request);
}

static void freeze_in_a_call(tutti_comm_t *comm, way_t way, char *data)
{
    tutti_request_t *request;

    CHECK_OK(pass(comm, way, data, LARGE, &request));
    raise(SIGSTOP);
    tutti_status_t status = tutti_wait(request);
    if (status == TUTTI_OK)
        CHECK_THAT(holds_only(data, LARGE, GOOD), "TUTTI_OK on garbage");
    else
        CHECK_ERROR(status, TUTTI_ERR_ABORTED, "called tutti_comm_abort");
}

static void give_up(tutti_comm_t *comm, way_t way, char *data)
{
    tutti_request_t *request;
    bool done;

    CHECK_OK(pass(comm, way, data, LARGE, &request));
    CHECK_OK(tutti_wait_for(request, 0.02, &done));
    CHECK_OK(tutti_comm_abort(comm));
    if (!done && tutti_wait(request) != TUTTI_OK)
        check_error_has("called tutti_comm_abort");
}

/* One rank is frozen inside its call, while the other fails, takes its buffer back and spoils it.
 */
static void reuse_buffer(const tutti_comm_params_t *params, fixture_t *fixture, way_t way,
                         int frozen, bool unmap)
{
    tutti_comm_t *comm = join(params);
    char *data = fixture_buffer(fixture, comm, LARGE);

    CHECK_OK(pass(comm, way, data, LARGE, NULL));
    memset(data, params->rank == 0 ? GOOD : 0, LARGE);
    gate_meet(&fixture->gate, 2);
    if (params->rank == frozen) {
        freeze_in_a_call(comm, way, data);
        gate_meet(&fixture->gate, 2);
    } else {
        await_stop(fixture, frozen);
        give_up(comm, way, data);
        memset(data, GARBAGE, LARGE);
        unmap &= fixture->memory == MEMORY_ORDINARY;
        CHECK(!unmap || munmap(data, LARGE) == 0);
        resume(fixture, frozen);
        gate_meet(&fixture->gate, 2);
        tutti_progress(comm);
        CHECK_THAT(unmap || holds_only(data, LARGE, GARBAGE), "written after the error");
    }
    tutti_comm_destroy(comm);
}

static void reuse_buffers(const tutti_comm_params_t *params, fixture_t *fixture)
{
    for (int way = 0; way < WAYS; way++)
        for (int frozen = 0; frozen < 2; frozen++)
            reuse_buffer(params, fixture, (way_t)way, frozen, *(bool *)fixture->argument);
}

static void buffers_are_the_callers_again_after_an_error(void)
{
    run_in_every_mode((job_t){.size = 2, .argument = &(bool){false}}, reuse_buffers);
    run_in_every_mode((job_t){.size = 2, .argument = &(bool){true}}, reuse_buffers);
}

/* The origin's request is on its way when it dies, so the target answers a closed connection. */
static void serve_the_dead(const tutti_comm_params_t *params, fixture_t *fixture)
{
    bool writes = *(const bool *)fixture->argument;
    tutti_comm_t *comm = join(params);
    char *data = fixture_buffer(fixture, comm, LARGE);
    tutti_request_t *request;
    tutti_window_t *window;

    CHECK_OK(tutti_window_create(comm, data, LARGE, 0, &window));
    if (params->rank == 1 && fixture->mode >= MODE_TAG_TCP)
        CHECK_OK(tutti_window_read(window, data, 1, TUTTI_UINT8, 0, 0, NULL));
    gate_meet(&fixture->gate, 2);
    if (params->rank == 1) {
        await_stop(fixture, 0);
        for (size_t bytes = 8; bytes <= LARGE; bytes *= 8)
            CHECK_OK(writes ? tutti_window_write(window, data, bytes, TUTTI_UINT8, 0, 0, &request)
                            : tutti_window_read(window, data, bytes, TUTTI_UINT8, 0, 0, &request));
        pid_t origin = getpid();
        if (fork() == 0) {
            closefrom(3);
            while (getppid() == origin)
                sleep_seconds(0.002);
            resume(fixture, 0);
            _exit(0);
        }
        raise(SIGKILL);
    }
    raise(SIGSTOP);
    while (tutti_progress(comm) == TUTTI_OK)
        sleep_seconds(0.001);
    check_error_has("rank 1");
    CHECK_OK(tutti_comm_destroy(comm));
}

static void a_target_outlives_the_origin_of_an_access(void)
{
    for (int writes = 0; writes < 2; writes++)
        run_in_every_mode((job_t){.size = 2, .doomed = 2, .argument = &(bool){writes}},
                          serve_the_dead);
}

static void write_to_the_departed(const tutti_comm_params_t *params, fixture_t *fixture)
{
    static char data[64];
    tutti_comm_t *comm = join(params);
    tutti_window_t *window;

    CHECK_OK(tutti_window_create(comm, data, sizeof data, 0, &window));
    gate_meet(&fixture->gate, 2);
    if (params->rank == 0)
        CHECK_OK(tutti_comm_destroy(comm));
    gate_meet(&fixture->gate, 2);
    if (params->rank == 1) {
        memset(data, GARBAGE, sizeof data);
        CHECK_ERROR(tutti_window_write(window, data, sizeof data, TUTTI_UINT8, 0, 0, NULL),
                    TUTTI_ERR_PEER_FAILED, "rank 0");
        CHECK_OK(tutti_comm_destroy(comm));
    }
    gate_meet(&fixture->gate, 2);
    CHECK(params->rank == 1 || holds_only(data, sizeof data, 0));
}

static void destroy_closes_a_window(void)
{
    run_in_every_mode((job_t){.size = 2}, write_to_the_departed);
}

/* Ranks 1 and 2 disagree on call 2, and destroy with call 1 in flight. */
static void drop_a_spared_call(const tutti_comm_params_t *params, fixture_t *fixture)
{
    tutti_comm_t *comm = join(params);
    tutti_request_t *request;
    int32_t values[2] = {0};

    if (params->rank == 0) {
        gate_await(&fixture->gate, 2);
        CHECK_ERROR(tutti_barrier(comm, NULL), TUTTI_ERR_MISMATCH, "on call 2");
    } else {
        CHECK_OK(tutti_barrier(comm, &request));
        tutti_allreduce(comm, values, values, (size_t)params->rank, TUTTI_INT32, TUTTI_SUM,
                        &request);
        while (tutti_comm_status(comm) == TUTTI_OK)
            sleep_seconds(0.01);
    }
    tutti_comm_destroy(comm);
    gate_step(&fixture->gate);
}

static void nobody_waits_in_a_call_that_others_have_dropped(void)
{
    run_faulty_job(MODE_COUNT, (job_t){.size = 3, .env = "TUTTI_ALGO=tree"}, drop_a_spared_call);
}

/* Ranks 1 and 2 disagree on call 2 before the root has come to call 1. */
static void gather_late(const tutti_comm_params_t *params, fixture_t *fixture)
{
    size_t count = *(const size_t *)fixture->argument;
    tutti_comm_t *comm = join(params);
    char *data = fixture_buffer(fixture, comm, 3 * count);
    tutti_request_t *earlier;
    int32_t values[2] = {0};

    memset(data, GOOD, count);
    while (params->rank == 0 && tutti_comm_status(comm) == TUTTI_OK)
        sleep_seconds(0.01);
    if (params->rank == 0)
        sleep_seconds(0.3);
    CHECK_OK(tutti_gather(comm, data, data, count, TUTTI_UINT8, 0, &earlier));
    CHECK_ERROR(tutti_allreduce(comm, values, values, params->rank == 2 ? 2 : 1, TUTTI_INT32,
                                TUTTI_SUM, NULL),
                TUTTI_ERR_MISMATCH, "ranks disagree");
    CHECK_OK(tutti_wait(earlier));
    CHECK(params->rank != 0 || holds_only(data, 3 * count, GOOD));
    CHECK_OK(tutti_comm_destroy(comm));
}

static void an_error_spares_an_earlier_call(void)
{
    for (size_t count = 8; count <= LARGE; count *= 100000)
        run_in_every_mode((job_t){.size = 3, .env = "TUTTI_ALGO=direct", .argument = &count},
                          gather_late);
}

/* Whatever rank 0 has completed before its exit must arrive. */
static void leave_first(const tutti_comm_params_t *params, fixture_t *fixture)
{
    tutti_comm_t *comm = join(params);
    char data[1000] = {0};
    way_t way = *(const way_t *)fixture->argument;

    /* The read link completes no collective without the receiver. */
    if (fixture->mode == MODE_READ || fixture->mode == MODE_READ_TCP)
        way = BY_MESSAGE;
    if (params->rank == 0) {
        memset(data, GOOD, sizeof data);
    } else {
        while (kill(fixture->pids[0], 0) == 0)
            sleep_seconds(0.01);
        sleep_seconds(0.6);
    }
    for (int i = 0; i < 3; i++) {
        CHECK_OK(pass(comm, way, data, sizeof data, NULL));
        CHECK(holds_only(data, sizeof data, GOOD));
        memset(data, params->rank == 0 ? GOOD : 0, sizeof data);
    }
    CHECK_OK(tutti_comm_destroy(comm));
}

static void exit_after_destroy_is_no_failure(void)
{
    for (way_t way = 0; way < WAYS; way++)
        run_in_every_mode((job_t){.size = 2, .argument = &way}, leave_first);
}

static void leave_early(const tutti_comm_params_t *params, fixture_t *fixture)
{
    for (int way = 0; way < WAYS; way++) {
        tutti_comm_t *comm = join(params);
        char data[8];

        fixture->struck_at = tt_now();
        if (params->rank == 1) {
            CHECK_ERROR(pass(comm, (way_t)way, data, sizeof data, NULL), TUTTI_ERR_PEER_FAILED,
                        "destroyed");
            check_error_has("rank 0");
            check_within(fixture, 1);
        }
        tutti_comm_destroy(comm);
    }
}

static void a_wait_for_a_rank_that_has_left_ends(void)
{
    run_in_every_mode((job_t){.size = 2}, leave_early);
}

static void destroy_alone(const tutti_comm_params_t *params, fixture_t *fixture)
{
    tutti_comm_t *comm = join(params);
    char *data = fixture_buffer(fixture, comm, 2 * LARGE);
    tutti_request_t *request;

    CHECK_OK(pass(comm, BY_MESSAGE, data, LARGE, NULL));
    if (params->rank == 1)
        for (;;)
            raise(SIGSTOP);
    await_stop(fixture, 1);
    CHECK_OK(pass(comm, BY_MESSAGE, data, LARGE, &request));
    if (*(const bool *)fixture->argument)
        CHECK_OK(pass(comm, BY_BROADCAST, data + LARGE, LARGE, &request));
    fixture->struck_at = tt_now();
    tutti_comm_destroy(comm);
    check_within(fixture, 5);
}

static void destroy_needs_no_help(void)
{
    for (int collective = 0; collective < 2; collective++)
        run_in_every_mode((job_t){.size = 2,
                                  .doomed = 2,
                                  .env = "TUTTI_SILENCE=off",
                                  .argument = &(bool){collective}},
                          destroy_alone);
}

/* Rank 0 dies first. Rank 2 follows in the middle of the shrink, at a moment that the mode sets.
 */
static void lose_two(const tutti_comm_params_t *params, fixture_t *fixture)
{
    tutti_comm_t *comm = join(params);
    int members[5];

    gate_meet(&fixture->gate, params->size);
    if (params->rank == 0)
        raise(SIGKILL);
    while (tutti_comm_size(comm) > 3) {
        tutti_comm_t *failed = comm;
        tutti_status_t status;

        while ((status = tutti_barrier(failed, NULL)) == TUTTI_OK)
            continue;
        CHECK_ERROR(status, TUTTI_ERR_PEER_FAILED, "rank ");
        if (params->rank == 2)
            strike_after(0.0005 * (1 << fixture->mode), SIGKILL);
        CHECK_OK(tutti_comm_shrink(failed, &comm));
        CHECK_OK(tutti_comm_destroy(failed));
    }
    CHECK_OK(tutti_allgather(comm, &params->rank, members, 1, TUTTI_INT32, NULL));
    CHECK(tutti_comm_size(comm) == 3 && members[0] == 1 && members[1] == 3 && members[2] == 4);
    CHECK_OK(tutti_comm_destroy(comm));
}

static void survivors_shrink_past_a_second_death(void)
{
    run_in_every_mode((job_t){.size = 5, .doomed = 1 | 4}, lose_two);
}

TEST_MAIN(TEST(buffers_are_the_callers_again_after_an_error),
          TEST(a_target_outlives_the_origin_of_an_access), TEST(destroy_closes_a_window),
          TEST(nobody_waits_in_a_call_that_others_have_dropped),
          TEST(an_error_spares_an_earlier_call), TEST(exit_after_destroy_is_no_failure),
          TEST(a_wait_for_a_rank_that_has_left_ends), TEST(destroy_needs_no_help),
          TEST(survivors_shrink_past_a_second_death))
