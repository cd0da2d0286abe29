/* Processes that cannot look into each other, and children that must not act for their parents. */
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collectives/support/pattern.h"
#include "faults/fixture.h"

#define COUNT 300000

static void work_on_the_mapped_link(const tutti_comm_params_t *params)
{
    tutti_comm_t *comm = join(params);
    tutti_comm_t *copy;

    CHECK(peer_info(comm, 1 - params->rank).link == TUTTI_LINK_MAPPED);
    CHECK_OK(tutti_comm_dup(comm, &copy));
    run_case(comm, (case_t){TUTTI_ALLREDUCE, COUNT, .type = TUTTI_INT32});
    run_case(copy, (case_t){TUTTI_ALLGATHER, COUNT, TUTTI_INT32, .memory = MEMORY_ALLOCATED});
    CHECK_OK(tutti_comm_destroy(copy));
    CHECK_OK(tutti_comm_destroy(comm));
}

static bool enter_user_namespace(int index, void *unused)
{
    (void)index, (void)unused;
    return unshare(CLONE_NEWUSER) == 0;
}

/* As "unshare -r" does, for whichever user runs the test. */
static void become_root_there(uid_t user, gid_t group)
{
    static const char *const files[] = {"setgroups", "uid_map", "gid_map"};

    for (size_t i = 0; i < TT_COUNT(files); i++) {
        char path[32];

        snprintf(path, sizeof path, "/proc/self/%s", files[i]);

        FILE *file = fopen(path, "w");
        CHECK(file);
        if (i == 0)
            fputs("deny", file);
        else
            fprintf(file, "0 %u 1", i == 1 ? user : group);
        CHECK(fclose(file) == 0);
    }
}

static void hide(const tutti_comm_params_t *params, fixture_t *fixture)
{
    uid_t user = getuid();
    gid_t group = getgid();

    CHECK(enter_user_namespace(0, NULL));
    become_root_there(user, group);
    CHECK(prctl(PR_SET_DUMPABLE, *(int *)fixture->argument) == 0);
    work_on_the_mapped_link(params);
    _exit(0); /* LeakSanitizer cannot inspect a hidden process either */
}

static void user_namespaces_and_undumpable_ranks_keep_the_mapped_link(void)
{
    if (run_side_by_side(1, 1, enter_user_namespace, NULL) != 0) {
        skip_test("no permission to make a user namespace");
        return;
    }
    for (int dumpable = 0; dumpable < 2; dumpable++)
        run_faulty_job(MODE_COUNT, (job_t){.size = 2, .argument = &dumpable}, hide);
}

/* Like a driver's mapping, it is readable for its owner and not for process_vm_readv. */
static uint32_t *map_secret(void)
{
    int fd = (int)syscall(SYS_memfd_secret, 0);
    void *words =
        fd < 0 || ftruncate(fd, COUNT * sizeof(uint32_t)) != 0
            ? MAP_FAILED
            : mmap(NULL, COUNT * sizeof(uint32_t), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    close(fd);
    return words == MAP_FAILED ? NULL : words;
}

static void share_a_secret(const tutti_comm_params_t *params, fixture_t *fixture)
{
    tutti_comm_t *comm = join(params);
    uint32_t *got = new_pattern(COUNT, 9);
    uint32_t *words = map_secret();
    tutti_window_t *window;

    (void)fixture;
    CHECK(words);
    fill_pattern(words, COUNT, params->rank);
    CHECK_OK(tutti_window_create(comm, words, COUNT * sizeof *words, 0, &window));
    CHECK_OK(tutti_window_read(window, got, COUNT, TUTTI_UINT32, 1 - params->rank, 0, NULL));
    CHECK(has_pattern(got, COUNT, 1 - params->rank, 0));
    CHECK_OK(tutti_window_destroy(window));
    CHECK_OK(params->rank ? tutti_recv(comm, words, COUNT, TUTTI_UINT32, 0, 0, NULL)
                          : tutti_send(comm, words, COUNT, TUTTI_UINT32, 1, 0, NULL));
    CHECK(has_pattern(words, COUNT, 0, 0));
    CHECK_OK(tutti_broadcast(comm, words, got, COUNT, TUTTI_UINT32, 1, NULL));
    CHECK(has_pattern(got, COUNT, 0, 0));
    CHECK_OK(tutti_comm_destroy(comm));
    free(got);
}

static void memory_that_the_kernel_cannot_read_still_travels(void)
{
    uint32_t *words = map_secret();

    if (!words) {
        skip_test("no memfd_secret");
        return;
    }
    munmap(words, COUNT * sizeof *words);
    run_faulty_job(MODE_MAPPED, (job_t){.size = 2}, share_a_secret);
    run_faulty_job(MODE_TAG, (job_t){.size = 2}, share_a_secret);
}

static void try_everything(tutti_comm_t *comm, tutti_window_t *window, tutti_request_t *request)
{
    tutti_comm_t *part;
    void *memory;
    int value = 0;

    REFUSED(tutti_allreduce(comm, &value, &value, 1, TUTTI_INT32, TUTTI_SUM, NULL), "forked");
    REFUSED(tutti_barrier(comm, NULL), "forked");
    REFUSED(tutti_send(comm, &value, 1, TUTTI_INT32, 0, 0, NULL), "forked");
    REFUSED(tutti_window_notify(window, 0, 0, NULL), "forked");
    REFUSED(tutti_wait(request), "forked");
    REFUSED(tutti_mem_alloc(comm, 8, &memory), "forked");
    REFUSED(tutti_comm_dup(comm, &part), "forked");
    REFUSED(tutti_comm_shrink(comm, &part), "forked");
    REFUSED(tutti_comm_abort(comm), "forked");
    tutti_comm_destroy(comm);
}

static void fork_at_work(const tutti_comm_params_t *params, fixture_t *fixture)
{
    tutti_comm_t *comm = join(params);
    tutti_request_t *request;
    tutti_window_t *window;
    int value = 0, got, status;

    (void)fixture;
    CHECK_OK(tutti_window_create(comm, NULL, 0, 1, &window));
    CHECK_OK(tutti_recv(comm, &got, 1, TUTTI_INT32, 1 - params->rank, 0, &request));
    for (int i = 0; i < 3; i++) /* so that the child's call would take the fast path */
        CHECK_OK(tutti_allreduce(comm, &value, &value, 1, TUTTI_INT32, TUTTI_SUM, NULL));

    pid_t child = fork();
    if (child == 0) {
        try_everything(comm, window, request);
        _exit(0);
    }
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    CHECK_OK(tutti_send(comm, &params->rank, 1, TUTTI_INT32, 1 - params->rank, 0, NULL));
    CHECK_OK(tutti_wait(request));
    CHECK(got == 1 - params->rank);
    run_case(comm, (case_t){TUTTI_ALLREDUCE, COUNT, .type = TUTTI_INT32});
    CHECK_OK(tutti_comm_destroy(comm));
}

static void a_forked_child_is_refused_and_harms_nobody(void)
{
    run_in_every_mode((job_t){.size = 2}, fork_at_work);
}

TEST_MAIN(TEST(user_namespaces_and_undumpable_ranks_keep_the_mapped_link),
          TEST(memory_that_the_kernel_cannot_read_still_travels),
          TEST(a_forked_child_is_refused_and_harms_nobody))
