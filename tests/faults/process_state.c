/* Programs that have set a locale or floating-point traps, or closed their standard streams. */
#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "faults/fixture.h"
#include "tools/shell.h"

#define COUNT (128 * TT_KIB)
#define TRAPS (FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW)

/* Small and large calls, blocking and not, whose own arithmetic raises nothing. */
static void work(tutti_comm_t *comm)
{
    static float in[COUNT];
    static float out[COUNT];
    int rank = tutti_comm_rank(comm);
    int size = tutti_comm_size(comm);
    tutti_request_t *request;

    for (size_t count = 1; count <= COUNT; count = count * 17 + 2) {
        in[count - 1] = 1;
        CHECK_OK(tutti_allreduce(comm, in, out, count, TUTTI_FLOAT32, TUTTI_SUM, NULL));
        CHECK(out[count - 1] == (float)size);
        CHECK_OK(tutti_allreduce(comm, in, out, count, TUTTI_FLOAT32, TUTTI_MAX, &request));
        CHECK_OK(tutti_wait(request));
        CHECK_OK(tutti_recv(comm, out, count, TUTTI_FLOAT32, (rank + 1) % size, 0, &request));
        CHECK_OK(tutti_send(comm, in, count, TUTTI_FLOAT32, (rank + size - 1) % size, 0, NULL));
        CHECK_OK(tutti_wait(request));
        CHECK(out[count - 1] == 1);
    }
}

/* Turkish writes 0,5, and its capital of "i" is not "I". */
static void speak_turkish(const tutti_comm_params_t *params, fixture_t *fixture)
{
    tutti_comm_params_t own = *params;
    tutti_comm_t *comm;
    char text[16];

    (void)fixture;
    setenv("LOCPATH", scratch_directory(), 1);
    CHECK(setlocale(LC_ALL, "tr_TR"));
    own.settings = (const char *const[]){"TUTTI_TIMEOUT=1.5MIN", "TUTTI_SLICE=64KIB",
                                         "TUTTI_ALGO=RING", "TUTTI_WARN_AFTER=70.5", NULL};
    CHECK_OK(tutti_comm_create(&own, &comm));
    work(comm);
    CHECK_OK(tutti_comm_setting(comm, "TUTTI_WARN_AFTER", text, sizeof text));
    CHECK_THAT(strcmp(text, "70.5s") == 0, "%s", text);
    CHECK_OK(tutti_comm_destroy(comm));

    own = (tutti_comm_params_t){.struct_size = sizeof own, .size = 1, .address = "a:1"};
    own.timeout = -0.5;
    CHECK_ERROR(tutti_comm_create(&own, &comm), TUTTI_ERR_INVALID, "-0.5");
    snprintf(text, sizeof text, "%g", 0.5);
    CHECK(strcmp(text, "0,5") == 0);
}

static void any_locale_will_do(void)
{
    if (shell("localedef -i tr_TR -f ISO-8859-9 '%s/tr_TR'", scratch_directory()) != 0) {
        skip_test("localedef cannot make a Turkish locale; install the package \"locales\"");
        return;
    }
    run_faulty_job(MODE_MAPPED, (job_t){.size = 2}, speak_turkish);
    run_faulty_job(MODE_TAG_TCP, (job_t){.size = 2}, speak_turkish);
}

static void trap(const tutti_comm_params_t *params, fixture_t *fixture)
{
    (void)fixture;
    feclearexcept(FE_ALL_EXCEPT);
    feenableexcept(TRAPS);

    int traps = fegetexcept(); /* most ARM processors have none, and only raise the flags */
    tutti_comm_t *comm = join(params);
    work(comm);
    CHECK_OK(tutti_comm_destroy(comm));
    CHECK(fegetexcept() == traps && !fetestexcept(TRAPS));
}

static void floating_point_traps_stay_on_and_never_fire(void)
{
    run_in_every_mode((job_t){.size = 3}, trap);
    run_faulty_job(MODE_TAG,
                   (job_t){.size = 2,
                           .env = "TUTTI_PROGRESS_THREAD=1 TUTTI_TIMEOUT=off TUTTI_SILENCE=off "
                                  "TUTTI_WARN_AFTER=off"},
                   trap);
}

static void *read_mode(void *mode)
{
    ((int *)mode)[0] = fegetround();
    ((int *)mode)[1] = fegetexcept();
    return NULL;
}

static void a_thread_keeps_the_rounding_but_not_the_traps(void)
{
    int mode[2] = {0};
    pthread_t thread;
    fenv_t own;

    fegetenv(&own);
    fesetround(FE_UPWARD);
    feenableexcept(FE_DIVBYZERO);
    CHECK_OK(tt_thread_start(&thread, "mode", read_mode, mode));
    fesetenv(&own);
    pthread_join(thread, NULL);
    CU_ASSERT(mode[0] == FE_UPWARD && mode[1] == 0);
}

static bool streams_act_closed(void)
{
    char byte;

    return read(STDIN_FILENO, &byte, 1) < 0 && errno == EBADF && write(STDOUT_FILENO, "x", 1) < 0 &&
           errno == EBADF && write(STDERR_FILENO, "x", 1) < 0 && errno == EBADF;
}

static void close_streams(const tutti_comm_params_t *params, fixture_t *fixture)
{
    int report = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

    (void)fixture;
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        close(stream);

    tutti_comm_t *comm = join(params);
    work(comm);

    bool are_closed = streams_act_closed();
    CHECK(dup2(report, STDERR_FILENO) >= 0 && are_closed);
    work(comm);
    CHECK_OK(tutti_comm_destroy(comm));
}

static void closed_streams_stay_closed(void)
{
    run_faulty_job(MODE_TAG, (job_t){.size = 1}, close_streams);
    run_faulty_job(MODE_MAPPED, (job_t){.size = 3}, close_streams);
    run_faulty_job(MODE_TAG_TCP, (job_t){.size = 3}, close_streams);
}

TEST_MAIN(TEST(any_locale_will_do), TEST(floating_point_traps_stay_on_and_never_fire),
          TEST(a_thread_keeps_the_rounding_but_not_the_traps), TEST(closed_streams_stay_closed))
