/* What code on top of Tutti uses to compare arguments and to read settings. */
#include <stdio.h>
#include <string.h>

#include "layers/setups.h"

static void compare(tutti_comm_t *comm, void *argument)
{
    int rank = tutti_comm_rank(comm);
    int64_t generation = tutti_comm_generation(comm);
    char lengthy[2000] = "";

    (void)argument;
    CHECK_OK(tutti_comm_agree(comm, NULL, "solve(3)"));
    CHECK(tutti_comm_generation(comm) == generation + 1);
    for (int odd = 0; odd < 3; odd++) {
        char words[64];

        snprintf(words, sizeof words, "rank %d called solve(4), but rank ", odd);
        CHECK_ERROR(tutti_comm_agree(comm, NULL, rank == odd ? "solve(4)" : "solve(3)"),
                    TUTTI_ERR_MISMATCH, words);
        CHECK(strstr(tutti_last_error(), "called solve(3)"));
    }
    CHECK_ERROR(tutti_comm_agree(comm, rank == 2 ? "the width" : "the height", "7"),
                TUTTI_ERR_MISMATCH, "rank 2 has 7 as the width, but rank 0 has 7 as the height");
    memset(lengthy, 'x', sizeof lengthy - 1);
    lengthy[sizeof lengthy - 2] = rank == 1 ? 'y' : 'x';
    CHECK_ERROR(tutti_comm_agree(comm, "a path", lengthy), TUTTI_ERR_MISMATCH, "rank 1 has xxx");
    CHECK_ERROR(tutti_comm_agree(comm, "a path", NULL), TUTTI_ERR_INVALID, "text is NULL");
    CHECK_ERROR(tutti_comm_agree(NULL, NULL, ""), TUTTI_ERR_INVALID, "comm is NULL");
    CHECK_OK(tutti_comm_agree(comm, "a path", ""));
}

static void the_odd_rank_is_named(void)
{
    run_job(setup(0, 3), compare);
}

static void expect_setting(tutti_comm_t *comm, const char *name, const char *expected)
{
    char text[TUTTI_MAX_SETTING_BYTES];

    CHECK_OK(tutti_comm_setting(comm, name, text, sizeof text));
    CHECK_THAT(strcmp(text, expected) == 0, "%s is \"%s\", not \"%s\"", name, text, expected);
}

static void read_settings(const tutti_comm_params_t *given, void *argument)
{
    tutti_comm_params_t params = *given;
    tutti_comm_t *comm;
    char text[4] = "old";

    (void)argument;
    params.timeout = 90;
    params.settings = (const char *const[]){"TUTTI_SYNC_SEND=yes", "TUTTI_SECRET=hush", NULL};
    CHECK_OK(tutti_comm_create(&params, &comm));
    expect_setting(comm, "TUTTI_WARN_AFTER", "120s");
    expect_setting(comm, "TUTTI_TIMEOUT", "90s");
    expect_setting(comm, "TUTTI_SYNC_SEND", "1");
    expect_setting(comm, "TUTTI_SECRET", "(set)");
    expect_setting(comm, "TUTTI_TRACE", "");
    CHECK_ERROR(tutti_comm_setting(comm, "TUTTI_WARN_AFTER", text, sizeof text), TUTTI_ERR_INVALID,
                "takes 5 bytes");
    CHECK(strcmp(text, "old") == 0);
    CHECK_ERROR(tutti_comm_setting(comm, "TUTTI_TIMOUT", text, sizeof text), TUTTI_ERR_INVALID,
                "the nearest is TUTTI_TIMEOUT");
    CHECK_ERROR(tutti_comm_setting(comm, NULL, text, sizeof text), TUTTI_ERR_INVALID, "NULL");
    CHECK_ERROR(tutti_comm_set_timeout(comm, -1), TUTTI_ERR_INVALID, "0 or more");
    CHECK_OK(tutti_comm_set_timeout(comm, 0));
    expect_setting(comm, "TUTTI_TIMEOUT", "300s");
    CHECK_OK(tutti_comm_destroy(comm));
}

static void settings_have_one_spelling(void)
{
    run_ranks((job_t){.size = 1, .env = "TUTTI_WARN_AFTER=2m TUTTI_TIMEOUT=5m"}, read_settings);
}

static void lose_patience(const tutti_comm_params_t *params, void *timed_out)
{
    tutti_comm_t *comm, *part;
    tutti_request_t *request;

    CHECK_OK(tutti_comm_create(params, &comm));
    CHECK_OK(tutti_comm_split(comm, 0, 0, &part));
    CHECK_OK(tutti_barrier(comm, NULL));
    if (params->rank == 0) {
        CHECK_OK(tutti_barrier(part, &request));
        CHECK_OK(tutti_comm_set_timeout(part, 0.05));
        CHECK_ERROR(tutti_wait(request), TUTTI_ERR_TIMEOUT, "rank 1");
        expect_setting(comm, "TUTTI_TIMEOUT", "1800s");
        *(_Atomic int *)timed_out = 1;
    }
    await_counter(timed_out, 1);
    (void)tutti_comm_destroy(part);
    CHECK_OK(tutti_barrier(comm, NULL));
    CHECK_OK(tutti_comm_destroy(comm));
}

static void a_new_timeout_holds_for_its_communicator_alone(void)
{
    run_ranks(
        (job_t){.size = 2, .env = "TUTTI_TIMEOUT=30m", .argument = shared_memory(sizeof(int))},
        lose_patience);
}

TEST_MAIN(TEST(a_new_timeout_holds_for_its_communicator_alone), TEST(the_odd_rank_is_named),
          TEST(settings_have_one_spelling))
