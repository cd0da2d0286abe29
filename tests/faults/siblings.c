/* A fault ends one communicator of a job, and says which process it is about. */
#include <signal.h>

#include "collectives/support/pattern.h"
#include "faults/fixture.h"

#define LARGE 1000000

static tutti_status_t sum(tutti_comm_t *comm, uint32_t *words, size_t count,
                          tutti_request_t **request)
{
    return tutti_allreduce(comm, words, words, count, TUTTI_UINT32, TUTTI_SUM, request);
}

/* Ranks 0 and 1 are in the middle of a large call, and rank 2 spoils it. */
static tutti_status_t spoil(tutti_comm_t *comm, tutti_status_t fault, uint32_t *words,
                            fixture_t *fixture)
{
    if (fault == TUTTI_ERR_TIMEOUT)
        CHECK_OK(tutti_comm_set_timeout(comm, 0.2));
    if (tutti_comm_rank(comm) != 2)
        return sum(comm, words, LARGE, NULL);
    if (fault == TUTTI_ERR_MISMATCH)
        return sum(comm, words, LARGE - 1000, NULL);
    if (fault == TUTTI_ERR_ABORTED) {
        sleep_seconds(0.02);
        CHECK_OK(tutti_comm_abort(comm));
    } else {
        gate_await(&fixture->gate, 2);
    }
    return sum(comm, words, LARGE, NULL);
}

static void fail_beside_others(const tutti_comm_params_t *params, fixture_t *fixture)
{
    static const tutti_status_t faults[] = {TUTTI_ERR_TIMEOUT, TUTTI_ERR_MISMATCH,
                                            TUTTI_ERR_ABORTED};
    tutti_comm_t *comm = join(params);
    uint32_t *words = fixture_buffer(fixture, comm, LARGE * sizeof *words);
    tutti_comm_t *sibling, *doomed;

    CHECK_OK(tutti_comm_split(comm, 0, -params->rank, &sibling));
    for (int i = 0; i < (int)TT_COUNT(faults); i++) {
        case_t c = {TUTTI_ALLREDUCE, LARGE / 4, .type = TUTTI_INT32, .seed = (uint64_t)i};
        tutti_request_t *request;
        trial_t *beside;

        CHECK_OK(trial_prepare(sibling, c, &beside));
        CHECK_OK(tutti_comm_dup(comm, &doomed));
        /* The sibling's call cannot end before the fault. */
        if (params->rank != 0)
            CHECK_OK(trial_start(beside, &request));
        CHECK_ERROR(spoil(doomed, faults[i], words, fixture), faults[i], "job rank");
        gate_step(&fixture->gate);
        fill_pattern(words, LARGE, i);
        if (params->rank == 0)
            CHECK_OK(trial_start(beside, &request));
        CHECK_OK(tutti_wait(request));
        trial_check(beside);
        CHECK_OK(trial_free(beside));
        CHECK_OK(tutti_comm_destroy(doomed));
        run_case(comm, c);
        CHECK_THAT(has_pattern(words, LARGE, i, 0), "a buffer was written after its error");
    }
    CHECK_OK(tutti_comm_destroy(sibling));
    CHECK_OK(tutti_comm_destroy(comm));
}

static void a_timeout_mismatch_or_abort_spares_siblings_and_parent(void)
{
    run_in_every_mode((job_t){.size = 3}, fail_beside_others);
}

static void fail_the_parent(const tutti_comm_params_t *params, fixture_t *fixture)
{
    tutti_comm_t *comm = join(params);
    tutti_comm_t *part;

    CHECK_OK(tutti_comm_dup(comm, &part));
    gate_meet(&fixture->gate, params->size);
    if (params->rank == 0)
        CHECK_OK(tutti_comm_abort(comm));
    CHECK_ERROR(tutti_barrier(comm, NULL), TUTTI_ERR_ABORTED, "rank 0");
    CHECK_OK(tutti_comm_destroy(comm));
    run_case(part, (case_t){TUTTI_ALLREDUCE, LARGE, .type = TUTTI_INT32});
    CHECK_OK(tutti_comm_destroy(part));
}

static void a_part_outlives_a_failed_parent(void)
{
    run_in_every_mode((job_t){.size = 3}, fail_the_parent);
}

/* The first calls and the lowest ranks are the likeliest to give two communicators one id. */
static void shrink_after_many_parts(const tutti_comm_params_t *params, fixture_t *fixture)
{
    tutti_comm_t *comm = join(params);
    tutti_comm_t *parts[6], *survivors;

    (void)fixture;
    for (int i = 0; i < (int)TT_COUNT(parts); i++)
        CHECK_OK(tutti_comm_split(comm, (params->rank + i) / (1 + i % 3), 0, &parts[i]));
    for (size_t i = 0; i < TT_COUNT(parts); i++)
        CHECK_OK(tutti_comm_destroy(parts[i]));
    sleep_seconds(0.1);
    CHECK_OK(tutti_comm_shrink(comm, &survivors));
    CHECK(tutti_comm_size(survivors) == params->size);
    CHECK_OK(tutti_comm_destroy(survivors));
    CHECK_OK(tutti_comm_destroy(comm));
}

static void no_part_is_taken_for_another(void)
{
    run_faulty_job(MODE_COUNT, (job_t){.size = 8}, shrink_after_many_parts);
}

/* Rank 3 is rank 1 of its row. The other row has no part in its death. */
static void die_in_a_row(const tutti_comm_params_t *params, fixture_t *fixture)
{
    tutti_comm_t *comm = join(params);
    tutti_comm_t *row;
    uint32_t word = 0;

    CHECK_OK(tutti_comm_split(comm, params->rank / 2, 0, &row));
    if (params->rank == 2)
        CHECK_OK(tutti_comm_set_name(row, "south"));
    gate_meet(&fixture->gate, params->size);
    if (params->rank == 3) {
        while (!count_lines(fixture->output, "has waited"))
            sleep_seconds(0.01);
        raise(SIGKILL);
    }
    if (params->rank == 2) {
        CHECK_ERROR(sum(row, &word, 1, NULL), TUTTI_ERR_PEER_FAILED, "died");
        check_error_has("rank 1 of south (job rank 3, pid %d on host ", (int)fixture->pids[3]);
        CHECK(count_lines(fixture->output, "rank 0 of south (job rank 2, pid ") == 1);
    } else {
        while (tutti_comm_status(comm) == TUTTI_OK)
            sleep_seconds(0.01);
        sleep_seconds(0.2);
        CHECK_OK(sum(row, &word, 1, NULL));
    }
    CHECK_OK(tutti_comm_destroy(row));
    tutti_comm_destroy(comm);
}

static void messages_in_a_part_name_the_process(void)
{
    run_faulty_job(MODE_COUNT, (job_t){.size = 4, .doomed = 1 << 3, .env = "TUTTI_WARN_AFTER=0.1"},
                   die_in_a_row);
}

/* Rank 0 shares no part with rank 3, and waits in one for a rank that is already shrinking. */
static void lose_a_corner(const tutti_comm_params_t *params, fixture_t *fixture)
{
    tutti_comm_t *comm = join(params);
    tutti_comm_t *lines[2], *survivors;
    uint32_t word = 0;

    CHECK_OK(tutti_comm_split(comm, params->rank / 2, 0, &lines[0]));
    CHECK_OK(tutti_comm_split(comm, params->rank % 2, 0, &lines[1]));
    gate_meet(&fixture->gate, params->size);
    if (params->rank == 3)
        fixture->struck_at = strike_after(0.02, SIGKILL);

    tutti_status_t status = TUTTI_OK;
    for (int i = 0; status == TUTTI_OK; i++)
        status = sum(lines[i % 2], &word, 1, NULL);
    CHECK_ERROR(status, TUTTI_ERR_PEER_FAILED, params->rank ? "job rank 3" : "rank 3");
    CHECK_OK(tutti_comm_shrink(comm, &survivors));
    check_within(fixture, 2);
    word = 1;
    CHECK_OK(sum(survivors, &word, 1, NULL));
    CHECK(word == 3);
    CHECK_OK(tutti_comm_destroy(survivors));
    tutti_comm_destroy(lines[0]);
    tutti_comm_destroy(lines[1]);
    CHECK_OK(tutti_comm_destroy(comm));
}

static void a_grid_shrinks_without_destroying_its_rows_and_columns(void)
{
    run_in_every_mode((job_t){.size = 4, .doomed = 1 << 3}, lose_a_corner);
}

TEST_MAIN(TEST(a_timeout_mismatch_or_abort_spares_siblings_and_parent),
          TEST(a_part_outlives_a_failed_parent), TEST(no_part_is_taken_for_another),
          TEST(messages_in_a_part_name_the_process),
          TEST(a_grid_shrinks_without_destroying_its_rows_and_columns))
