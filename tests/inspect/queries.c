/* Only the owner and root can ask a job, and no client can disturb it. The job's ranks are threads,
 * and one more thread of their process plays the clients. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "api/comm.h"
#include "faults/fixture.h"
#include "tools/top/top.h"

#define RANKS 3
/* With long names, so many make an answer larger than a socket's buffer or a control message. */
#define PARTS 200
#define IDLE_CLIENTS 20

static _Atomic int is_over;

static int connect_to(const tt_query_name_t *name)
{
    struct sockaddr_un address;
    socklen_t length = tt_query_address(name, &address);
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);

    CHECK(fd >= 0 && connect(fd, (struct sockaddr *)&address, length) == 0);
    return fd;
}

static size_t count_members(const top_job_t *job)
{
    tt_stream_t answer = {0};
    tt_snapshot_t snapshot = {0};
    size_t members = 0;

    if (top_ask(job, &answer) == TOP_ANSWERED) {
        CHECK_OK(tt_snapshot_decode(&answer, &snapshot));
        members = snapshot.counts[TT_ITEM_MEMBER];
    }
    tt_snapshot_free(&snapshot);
    tt_stream_free(&answer);
    return members;
}

/* The system call changes only this thread's user, unlike the C library's function. */
static void ask_as_another_user(const top_job_t *job)
{
    tt_query_greeting_t greeting;
    tt_stream_t answer = {0};

    CHECK(syscall(SYS_setresuid, -1, 1000000 + getpid(), -1) == 0);
    CHECK(top_ask(job, &answer) == TOP_FAILED && strstr(tutti_last_error(), "owner and root"));

    int fd = connect_to(job->names);
    CHECK(syscall(SYS_setresuid, -1, 0, -1) == 0);
    CHECK(recv(fd, &greeting, sizeof greeting, MSG_WAITALL) == sizeof greeting);
    CHECK(!greeting.is_allowed && recv(fd, &greeting, 1, 0) == 0);
    close(fd);
}

static void *play_clients(void *may_change_user)
{
    static const char noise[1 << 20] = "STATUS\n";
    top_jobs_t found = top_find_jobs(getpid());
    int idle[IDLE_CLIENTS];

    CHECK(found.count == 1 && found.jobs->count == RANKS);
    for (int i = 0; i < 300; i++)
        close(connect_to(&found.jobs->names[i % RANKS]));
    for (int i = 0; i < IDLE_CLIENTS; i++) {
        idle[i] = connect_to(found.jobs->names);
        send(idle[i], noise, sizeof noise, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (i % 2)
            shutdown(idle[i], i % 4 == 1 ? SHUT_RD : SHUT_WR);
    }
    /* On a busy machine, a rank may miss a survey. */
    while (count_members(found.jobs) != RANKS * (PARTS + 1))
        continue;
    if (*(bool *)may_change_user)
        ask_as_another_user(found.jobs);
    for (int i = 0; i < IDLE_CLIENTS; i++)
        close(idle[i]);
    top_free_jobs(&found);
    is_over = 1;
    return NULL;
}

static void work_under_queries(tutti_comm_t *comm, void *may_change_user)
{
    tutti_comm_t *parts[PARTS];
    bool plays = tutti_comm_rank(comm) == 0;
    char name[TT_NAME_BYTES] = "";
    pthread_t clients;

    memset(name, 'n', sizeof name - 1);
    CHECK_OK(tutti_comm_set_name(comm, name));
    for (int i = 0; i < PARTS; i++)
        CHECK_OK(tutti_comm_dup(comm, &parts[i]));
    if (plays)
        CHECK(pthread_create(&clients, NULL, play_clients, may_change_user) == 0);
    for (int sums[2] = {0}, step = 0; sums[0] == 0; step++) {
        sleep_seconds(0.001 * tutti_comm_rank(comm));
        CHECK_OK(tutti_allreduce(parts[step % PARTS], (int[]){is_over, step}, sums, 2, TUTTI_INT32,
                                 TUTTI_SUM, NULL));
        CHECK(sums[1] == RANKS * step);
    }
    if (plays)
        pthread_join(clients, NULL);
    for (int i = 0; i < PARTS; i++)
        CHECK_OK(tutti_comm_destroy(parts[i]));
}

static void no_client_disturbs_the_job(void)
{
    bool may_change_user = geteuid() == 0 && syscall(SYS_setresuid, -1, 1000000, -1) == 0 &&
                           syscall(SYS_setresuid, -1, 0, -1) == 0;

    if (!may_change_user)
        skip_test("no permission to become another user");
    run_job((job_t){.size = RANKS, .threads = true, .argument = &may_change_user},
            work_under_queries);
}

/* With one rank no peer is ever late, so the path of each call is certain. */
static void call_under_trace(tutti_comm_t *comm, void *path)
{
    const tt_engine_t *engine = &comm->engine;
    char byte;

    for (int i = 0; i < 10; i++)
        CHECK_OK(tutti_allreduce(comm, &i, &(int){0}, 1, TUTTI_INT32, TUTTI_SUM, NULL));
    CHECK(engine->fast_calls >= 8 &&
          (uint64_t)count_lines(path, "\"path\":\"fast\"") == engine->fast_calls);

    CHECK_OK(tutti_comm_abort(comm));
    CHECK_ERROR(tutti_barrier(comm, NULL), TUTTI_ERR_ABORTED, "");
    CHECK_ERROR(tutti_recv(comm, &byte, 1, TUTTI_INT8, 0, 0, NULL), TUTTI_ERR_ABORTED, "");
    CHECK(count_lines(path, "\"outcome\":\"failed\"") == 2);
}

static void a_trace_has_fast_calls_and_those_that_a_fault_refuses(void)
{
    char env[PATH_MAX];
    char path[PATH_MAX];

    snprintf(env, sizeof env, "TUTTI_TRACE=%s/run", scratch_directory());
    snprintf(path, sizeof path, "%s/run.0.json", scratch_directory());
    run_job((job_t){.size = 1, .env = env, .argument = path}, call_under_trace);
}

TEST_MAIN(TEST(no_client_disturbs_the_job),
          TEST(a_trace_has_fast_calls_and_those_that_a_fault_refuses))
