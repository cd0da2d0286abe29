/* Tutti inside someone else's process, and on someone else's machine. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "faults/fixture.h"

#define LARGE (512 * TT_KIB)

static void work(tutti_comm_t *comm, memory_t memory)
{
    static char out[LARGE];
    static char in[LARGE];
    int rank = tutti_comm_rank(comm);
    int size = tutti_comm_size(comm);
    int previous = (rank + size - 1) % size;
    tutti_message_t messages[] = {
        {sizeof *messages, true, out, LARGE, TUTTI_UINT8, (rank + 1) % size, 0},
        {sizeof *messages, false, in, LARGE, TUTTI_UINT8, previous, 0}};

    run_case(comm, (case_t){TUTTI_ALLREDUCE, LARGE / 4, TUTTI_INT32, .memory = memory});
    out[LARGE - 1] = (char)(rank + 1);
    CHECK_OK(tutti_batch(comm, messages, TT_COUNT(messages), NULL));
    CHECK(in[LARGE - 1] == previous + 1);
}

static void live_a_life(const tutti_comm_params_t *params, fixture_t *fixture)
{
    tutti_comm_t *comm = join(params);

    work(comm, fixture->memory);
    CHECK_OK(tutti_comm_destroy(comm));
}

/* ---- /dev/shm ---- */

typedef struct {
    const char *options; /* of the tmpfs */
    void (*test)(void);
} sandbox_t;

static bool enter_sandbox(int index, void *argument)
{
    const sandbox_t *sandbox = argument;
    unsigned failures = CU_get_number_of_failures();

    (void)index;
    if (unshare(CLONE_NEWNS | CLONE_NEWIPC) != 0 ||
        mount("none", "/", "none", MS_REC | MS_PRIVATE, NULL) != 0 ||
        mount("tmpfs", "/dev/shm", "tmpfs", 0, sandbox->options) != 0)
        return false;
    if (sandbox->test)
        sandbox->test();
    return CU_get_number_of_failures() == failures;
}

/* Runs the test with a /dev/shm and System V segments of its own. */
static void in_sandbox(const char *options, void (*test)(void))
{
    if (run_side_by_side(1, 1, enter_sandbox, &(sandbox_t){options, NULL}) != 0)
        skip_test("no permission to make a mount namespace");
    else
        CU_ASSERT_EQUAL(run_side_by_side(1, 1, enter_sandbox, &(sandbox_t){options, test}), 0);
}

static void live_on_every_mode(void)
{
    run_in_every_mode((job_t){.size = 3}, live_a_life);
}

static void live_as_eight(void)
{
    run_faulty_job(MODE_COUNT, (job_t){.size = 8}, live_a_life);
    run_faulty_job(MODE_TAG, (job_t){.size = 8}, live_a_life);
}

static void a_small_dev_shm_will_do(void)
{
    in_sandbox("size=64m", live_as_eight);
}

static void a_full_dev_shm_will_do(void)
{
    in_sandbox("size=4k", live_on_every_mode);
}

static void all_die(const tutti_comm_params_t *params, fixture_t *fixture)
{
    tutti_comm_t *comm = join(params);

    work(comm, fixture->memory);
    fixture_buffer(fixture, comm, LARGE);
    gate_meet(&fixture->gate, params->size);
    if (params->rank == 0)
        _exit(EXIT_SUCCESS); /* as abrupt as a kill, and the job then kills the others */
    for (;;)
        pause();
}

static void die_and_look(void)
{
    struct statvfs usage;

    run_in_every_mode((job_t){.size = 3, .doomed = 2 | 4}, all_die);
    CHECK(statvfs("/dev/shm", &usage) == 0);
    CU_ASSERT_EQUAL(usage.f_bfree, usage.f_blocks);
    CU_ASSERT_EQUAL(usage.f_files - usage.f_ffree, 1);
    CU_ASSERT_EQUAL(count_lines("/proc/sysvipc/shm", ""), 1);
}

static void nothing_is_left_after_a_kill(void)
{
    in_sandbox("size=1g", die_and_look);
}

/* ---- process_vm_readv ---- */

static bool deny_kernel_copies(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_writev, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM)};
    struct sock_fprog program = {TT_COUNT(rules), rules};

    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

static bool can_deny(int index, void *unused)
{
    (void)index, (void)unused;
    return deny_kernel_copies();
}

static void live_denied(const tutti_comm_params_t *params, fixture_t *fixture)
{
    tutti_comm_t *comm;

    CHECK(params->rank != 1 || deny_kernel_copies());
    if (fixture->mode != MODE_KERNEL) {
        live_a_life(params, fixture);
        return;
    }
    CHECK_ERROR(tutti_comm_create(params, &comm), TUTTI_ERR_UNSUPPORTED, "process_vm_readv");
    check_error_has("rank 1");
}

static void a_denied_kernel_copy_is_done_without(void)
{
    if (run_side_by_side(1, 1, can_deny, NULL) != 0)
        skip_test("no seccomp filters");
    else
        run_in_every_mode((job_t){.size = 3}, live_denied);
}

/* ---- Signals ---- */

static const int handled_signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGHUP};

static void host_handler(int number)
{
    signal(number, SIG_DFL);
    raise(number);
}

static void install_handlers(void)
{
    for (size_t i = 0; i < TT_COUNT(handled_signals); i++)
        sigaction(handled_signals[i], &(struct sigaction){.sa_handler = host_handler}, NULL);
}

/* Before any library's constructor, as in a program that loads Tutti later. */
__attribute__((used, section(".preinit_array"))) static void (*const before_loading)(void) =
    install_handlers;

static void newer_handler(int number)
{
    host_handler(number);
}

/* After UCX's constructor and before Tutti's, as when an MPI library has loaded UCX earlier. */
__attribute__((constructor(101))) static void between_loadings(void)
{
    sigaction(SIGBUS, &(struct sigaction){.sa_handler = newer_handler}, NULL);
}

static void check_handlers(void)
{
    struct sigaction action;
    sigset_t blocked;

    for (size_t i = 0; i < TT_COUNT(handled_signals); i++) {
        CHECK(sigaction(handled_signals[i], NULL, &action) == 0);
        CHECK_THAT(action.sa_handler ==
                       (handled_signals[i] == SIGBUS ? newer_handler : host_handler),
                   "signal %d was taken", handled_signals[i]);
    }
    CHECK(sigaction(SIGPIPE, NULL, &action) == 0 && action.sa_handler == SIG_DFL);
    CHECK(pthread_sigmask(SIG_BLOCK, NULL, &blocked) == 0 && !sigismember(&blocked, SIGPIPE));
}

static void send_to_the_dead(const tutti_comm_params_t *params, fixture_t *fixture)
{
    tutti_status_t status;

    signal(SIGPIPE, SIG_DFL);
    check_handlers();
    tutti_comm_t *comm = join(params);
    work(comm, fixture->memory);
    gate_meet(&fixture->gate, params->size);
    if (params->rank == 1)
        raise(SIGKILL);
    do
        status = tutti_send(comm, params, sizeof *params, TUTTI_UINT8, 1, 0, NULL);
    while (status == TUTTI_OK);
    CHECK_ERROR(status, TUTTI_ERR_PEER_FAILED, "rank 1");
    check_handlers();
    CHECK_OK(tutti_comm_destroy(comm));
    check_handlers();
}

static void handlers_survive_and_no_sigpipe_comes(void)
{
    run_in_every_mode((job_t){.size = 2, .doomed = 2}, send_to_the_dead);
}

static void do_nothing(int number)
{
    (void)number;
}

static void live_interrupted(const tutti_comm_params_t *params, fixture_t *fixture)
{
    struct itimerspec often = {tt_timespec(0.001), tt_timespec(0.001)};
    timer_t timer;

    CHECK(sigaction(SIGALRM, &(struct sigaction){.sa_handler = do_nothing}, NULL) == 0);
    CHECK(timer_create(CLOCK_MONOTONIC, NULL, &timer) == 0);
    CHECK(timer_settime(timer, 0, &often, NULL) == 0);
    live_a_life(params, fixture);
    timer_delete(timer);
}

static void the_hosts_timer_disturbs_nothing(void)
{
    run_in_every_mode((job_t){.size = 2}, live_interrupted);
}

/* ---- fork ---- */

/* The first child destroys its copy, as an exit handler would. The second outlives its parent. */
static void fork_twice(const tutti_comm_params_t *params, fixture_t *fixture)
{
    tutti_comm_t *comm = join(params);
    int status;

    work(comm, fixture->memory);
    pid_t child = fork();
    if (child == 0) {
        tutti_comm_abort(comm);
        _exit(tutti_comm_destroy(comm) != TUTTI_OK);
    }
    CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
    work(comm, fixture->memory);
    gate_meet(&fixture->gate, params->size);
    if (params->rank == 1) {
        if (fork() == 0) {
            while (kill(fixture->pids[0], 0) == 0)
                sleep_seconds(0.01);
            _exit(EXIT_SUCCESS);
        }
        raise(SIGKILL);
    }
    fixture->struck_at = tt_now();
    CHECK_ERROR(tutti_barrier(comm, NULL), TUTTI_ERR_PEER_FAILED, "rank 1");
    check_within(fixture, 1);
    CHECK_OK(tutti_comm_destroy(comm));
}

static void a_fork_harms_nobody_and_hides_no_death(void)
{
    run_in_every_mode((job_t){.size = 2, .doomed = 2}, fork_twice);
}

/* ---- Cores ---- */

/* A wait that kept its core would spend a whole time slice, milliseconds, on each of these calls.
 */
static void share_two_cores(const tutti_comm_params_t *params, fixture_t *fixture)
{
    cpu_set_t cores;
    int calls = 1000;

    (void)fixture;
    CHECK(sched_getaffinity(0, sizeof cores, &cores) == 0);
    for (int core = 0; CPU_COUNT(&cores) > 2; core++)
        CPU_CLR(core, &cores);
    CHECK(sched_setaffinity(0, sizeof cores, &cores) == 0);
    tutti_comm_t *comm = join(params);
    double before = processor_seconds();
    for (int i = 0; i < calls; i++) {
        int value = i;

        CHECK_OK(tutti_allreduce(comm, &value, &value, 1, TUTTI_INT32, TUTTI_SUM, NULL));
        CHECK(value == i * params->size);
    }
    double each = (processor_seconds() - before) / calls;
    CHECK_THAT(each < 1e-3, "a call cost %.0f us of processor time", each * 1e6);
    CHECK_OK(tutti_comm_destroy(comm));
}

static void eight_ranks_share_two_cores(void)
{
    run_faulty_job(MODE_COUNT, (job_t){.size = 8, .seconds = 120}, share_two_cores);
}

TEST_MAIN(TEST(a_small_dev_shm_will_do), TEST(a_full_dev_shm_will_do),
          TEST(nothing_is_left_after_a_kill), TEST(a_denied_kernel_copy_is_done_without),
          TEST(handlers_survive_and_no_sigpipe_comes), TEST(the_hosts_timer_disturbs_nothing),
          TEST(a_fork_harms_nobody_and_hides_no_death), TEST(eight_ranks_share_two_cores))
