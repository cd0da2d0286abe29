/* Bad settings, and what the library prints. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "collectives/support/link_modes.h"

static const struct {
    const char *name;
    const char *value;
    const char *allowed; /* a part of what the error must offer instead */
} bad_settings[] = {
    {"TUTTI_ALGO", "spiral", "ring"},
    {"TUTTI_ALGO", "allreduce=spiral", "tree"},
    {"TUTTI_ALGO", "allreduse=ring", "allreduce"},
    {"TUTTI_FABRIC", "latency=5", "latency=12us"},
    {"TUTTI_LINK", "pigeon", "mapped"},
    {"TUTTI_COPY", "twice", "staged"},
    {"TUTTI_HIERARCHY", "1025", "1024"},
    {"TUTTI_SLICE", "-4k", "256k"},
    {"TUTTI_REPRODUCIBLE", "maybe", "0, 1"},
    {"TUTTI_SYNC_SEND", "22", "0, 1"},
    {"TUTTI_PROGRESS_THREAD", "22", "0, 1"},
    {"TUTTI_TIMEOUT", "soon", "500ms"},
    {"TUTTI_WARN_AFTER", "-3", "500ms"},
    {"TUTTI_SILENCE", "5x", "500ms"},
    {"TUTTI_LOG", "loud", "debug"},
    {"TUTTI_RANK", "first", "1048575"},
    {"TUTTI_SIZE", "-2", "1048576"},
};

static void check_refusal(tutti_status_t status, size_t row)
{
    REFUSED(status, bad_settings[row].name);
    REFUSED(status, bad_settings[row].value);
    REFUSED(status, bad_settings[row].allowed);
}

static void create_with_bad_settings(const tutti_comm_params_t *params, void *argument)
{
    tutti_comm_t *comm;
    char setting[128];

    (void)argument;
    for (size_t i = 0; i < TT_COUNT(bad_settings); i++) {
        snprintf(setting, sizeof setting, "%s=%s", bad_settings[i].name, bad_settings[i].value);
        check_refusal(create_with(params, setting, &comm), i);
        setenv(bad_settings[i].name, bad_settings[i].value, 1);
        check_refusal(tutti_comm_create(params, &comm), i);
        unsetenv(bad_settings[i].name);
    }
    REFUSED(create_with(params, "TUTTI_LINK", &comm), "NAME=value");
    REFUSED(create_with(params, "TUTTI_LNK=tag", &comm), "TUTTI_LINK");
    CHECK_OK(tutti_comm_create(params, &comm));
    CHECK_OK(tutti_comm_destroy(comm));
}

static void a_bad_setting_is_named_with_what_is_allowed(void)
{
    run_ranks((job_t){.size = 1}, create_with_bad_settings);
}

typedef struct {
    char path[PATH_MAX];
    char text[1 << 16];
} stream_t;

static stream_t standard_output;
static stream_t standard_error;

static void redirect(const stream_t *stream, int descriptor)
{
    int file = open(stream->path, O_WRONLY | O_APPEND);

    CHECK(file >= 0 && dup2(file, descriptor) >= 0);
    close(file);
}

static void work_with_streams_redirected(const tutti_comm_params_t *params, void *argument)
{
    tutti_comm_t *comm;

    (void)argument;
    redirect(&standard_output, STDOUT_FILENO);
    redirect(&standard_error, STDERR_FILENO);
    CHECK_OK(tutti_comm_create(params, &comm));
    run_case(comm, (case_t){.collective = TUTTI_ALLREDUCE, .count = 100});
    add_user_ops(comm);
    run_random_cases(comm, 1, 256 * TT_KIB, 3);
    CHECK_OK(tutti_comm_destroy(comm));
}

static FILE *open_stream(stream_t *stream, const char *name)
{
    snprintf(stream->path, sizeof stream->path, "%s/%s", scratch_directory(), name);

    FILE *file = fopen(stream->path, "w+");
    CHECK(file);
    return file;
}

static void read_stream(stream_t *stream, FILE *file)
{
    stream->text[fread(stream->text, 1, sizeof stream->text - 1, file)] = '\0';
    fclose(file);
}

/* Fails the test if anything goes to standard output. Returns what goes to standard error. */
static const char *errors_of_a_job(const char *env)
{
    FILE *output = open_stream(&standard_output, "stdout");
    FILE *errors = open_stream(&standard_error, "stderr");
    bool passed = run_ranks((job_t){.size = 2, .env = env}, work_with_streams_redirected);

    read_stream(&standard_output, output);
    read_stream(&standard_error, errors);
    CU_ASSERT_STRING_EQUAL(standard_output.text, "");
    if (!passed || *standard_output.text)
        fprintf(stderr, "%s%s", standard_output.text, standard_error.text);
    return standard_error.text;
}

static void a_healthy_job_prints_nothing(void)
{
    for (link_mode_t mode = 0; mode < MODE_COUNT; mode++)
        CU_ASSERT_STRING_EQUAL(errors_of_a_job(mode_env(mode)), "");
}

static void a_misspelt_variable_gets_a_warning(void)
{
    const char *text = errors_of_a_job("TUTTI_TIMOUT=5");

    CU_ASSERT(strstr(text, "TUTTI_TIMOUT") && strstr(text, "TUTTI_TIMEOUT"));
    CU_ASSERT_STRING_EQUAL(errors_of_a_job("TUTTI_TIMOUT=5 TUTTI_LOG=error"), "");
}

static void the_log_tells_algorithm_link_and_transport(void)
{
    const char *text =
        errors_of_a_job("TUTTI_LOG=info TUTTI_ALGO=allreduce=ring TUTTI_LINK=read " OVER_TCP);

    CU_ASSERT(strstr(text, "allreduce") && strstr(text, "ring"));
    CU_ASSERT(strstr(text, "read") && strstr(text, "tcp"));
    CU_ASSERT(strlen(errors_of_a_job("TUTTI_LOG=debug")) > 0);
}

TEST_MAIN(TEST(a_bad_setting_is_named_with_what_is_allowed), TEST(a_healthy_job_prints_nothing),
          TEST(a_misspelt_variable_gets_a_warning),
          TEST(the_log_tells_algorithm_link_and_transport))
