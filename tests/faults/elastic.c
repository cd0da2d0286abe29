/* Restoring and growing. A job here has more processes than its communicator has ranks: the further
 * ones wait until they are needed, and then call tutti_comm_create as a newly started one would. */
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bootstrap/root.h"
#include "control/monitor.h"
#include "faults/fixture.h"

#define RANKS 4
#define LONG_SECONDS 50.0
#define SHORT_SECONDS 0.2

typedef enum { AT_PATH, AT_PORT, AT_ID } way_t;
typedef enum { NO_MISHAP, DIES_BEFORE_COMMIT, DIES_AFTER_COMMIT, VOTES_TO_RETRY } mishap_t;

typedef struct {
    faulty_body_t body;
    int processes;
    uint64_t doomed;
    way_t way;
    mishap_t mishap;
    int unlucky; /* the rank that has the mishap */
    tutti_id_t id;
    char port[32];
} scene_t;

static mishap_t mishap;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap sets these names. */
__typeof__(tt_monitor_shrink) __real_tt_monitor_shrink, __wrap_tt_monitor_shrink;

tutti_status_t __wrap_tt_monitor_shrink(tt_monitor_t *failed, tt_motion_t *motion,
                                        const tt_monitor_options_t *options,
                                        tt_monitor_t **survivors)
{
    mishap_t now = *motion == TT_MOTION_COMMIT ? mishap : NO_MISHAP;

    if (now == DIES_BEFORE_COMMIT)
        raise(SIGKILL);
    if (now == VOTES_TO_RETRY) {
        *motion = TT_MOTION_RETRY;
        mishap = NO_MISHAP;
    }

    tutti_status_t status = __real_tt_monitor_shrink(failed, motion, options, survivors);
    if (now == DIES_AFTER_COMMIT)
        raise(SIGKILL);
    return status;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static tutti_comm_params_t as_rank(const tutti_comm_params_t *process, const fixture_t *fixture,
                                   int rank)
{
    const scene_t *scene = fixture->argument;
    tutti_comm_params_t params = *process;

    params.rank = rank;
    params.size = RANKS;
    params.name = "elastic";
    params.id = scene->way == AT_ID ? &scene->id : NULL;
    if (scene->way != AT_PATH)
        params.address = scene->way == AT_PORT ? scene->port : NULL;
    return params;
}

static tutti_comm_t *join_as(const tutti_comm_params_t *process, const fixture_t *fixture, int rank)
{
    tutti_comm_params_t params = as_rank(process, fixture, rank);
    tutti_comm_t *comm = join(&params);

    CHECK(tutti_comm_is_replacement(comm) == (process->rank >= RANKS));
    return comm;
}

static void check_whole(tutti_comm_t *comm, int rank, int size)
{
    CHECK(tutti_comm_rank(comm) == rank && tutti_comm_size(comm) == size);
    run_case(comm, (case_t){.collective = TUTTI_ALLREDUCE, .count = 1000});
}

static void finish(tutti_comm_t *comm, int rank, int size)
{
    check_whole(comm, rank, size);
    CHECK_OK(tutti_comm_destroy(comm));
}

static void await_failure(tutti_comm_t *comm)
{
    CHECK_ERROR(tutti_barrier(comm, NULL), TUTTI_ERR_PEER_FAILED, "rank ");
}

/* Returns on the survivors, once they have their error. */
static tutti_comm_t *lose(const tutti_comm_params_t *process, fixture_t *fixture, uint64_t victims)
{
    tutti_comm_t *comm = join_as(process, fixture, process->rank);

    gate_meet(&fixture->gate, RANKS);
    if (victims >> process->rank & 1)
        raise(SIGKILL);
    await_failure(comm);
    return comm;
}

static tutti_comm_t *restore(tutti_comm_t *failed)
{
    tutti_comm_t *whole;

    CHECK_OK(tutti_comm_restore(failed, LONG_SECONDS, &whole));
    CHECK(!tutti_comm_is_replacement(whole));
    CHECK_OK(tutti_comm_destroy(failed));
    return whole;
}

static tutti_comm_t *shrink(tutti_comm_t *failed)
{
    tutti_comm_t *survivors;

    CHECK_OK(tutti_comm_shrink(failed, &survivors));
    CHECK_OK(tutti_comm_destroy(failed));
    return survivors;
}

static tutti_comm_t *replace(const tutti_comm_params_t *process, fixture_t *fixture, int rank)
{
    await_death(fixture, rank);
    return join_as(process, fixture, rank);
}

static bool play_scene(int index, void *scenes)
{
    scene_t *scene = (scene_t *)scenes + index;
    job_t job = {.size = scene->processes, .doomed = scene->doomed, .argument = scene};
    tt_unique_id_t other_id; /* its port is free, and none that the kernel hands out */

    CHECK_OK(tutti_id_create(&scene->id));
    CHECK_OK(tt_make_unique_id("lo", &other_id));
    snprintf(scene->port, sizeof scene->port, "127.0.0.1:%d", other_id.port);
    return run_faulty_job(MODE_COUNT, job, scene->body);
}

#define PLAY(...)                                                                                  \
    do {                                                                                           \
        scene_t scenes[] = {__VA_ARGS__};                                                          \
        setenv("TUTTI_INTERFACE", "lo", 1);                                                        \
        CU_ASSERT_EQUAL(run_side_by_side(TT_COUNT(scenes), TT_COUNT(scenes), play_scene, scenes),  \
                        0);                                                                        \
    } while (0)

static int nth_victim(uint64_t victims, int n)
{
    while (n-- > 0)
        victims &= victims - 1;
    return __builtin_ctzll(victims);
}

static void replace_all(const tutti_comm_params_t *process, fixture_t *fixture)
{
    uint64_t victims = ((scene_t *)fixture->argument)->doomed;
    tutti_comm_t *whole;
    tutti_comm_t *none;

    if (process->rank >= RANKS) {
        int rank = nth_victim(victims, process->rank - RANKS);

        finish(replace(process, fixture, rank), rank, RANKS);
        return;
    }

    tutti_comm_t *failed = lose(process, fixture, victims);
    CHECK_OK(tutti_comm_restore(failed, 0, &whole));
    CHECK_ERROR(tutti_comm_restore(failed, 0, &none), TUTTI_ERR_INVALID, "restored once");
    CHECK_OK(tutti_comm_destroy(failed));
    finish(whole, process->rank, RANKS);
}

static void any_ranks_can_be_replaced_at_any_address(void)
{
    PLAY({replace_all, 5, .doomed = 0x1}, {replace_all, 5, .doomed = 0x4, .way = AT_ID},
         {replace_all, 7, .doomed = 0xb, .way = AT_PORT},
         {replace_all, 6, .doomed = 0x9, .way = AT_ID});
}

static void wait_in_vain(const tutti_comm_params_t *process, fixture_t *fixture)
{
    uint64_t victims = ((scene_t *)fixture->argument)->doomed;
    tutti_comm_t *failed = lose(process, fixture, victims);
    tutti_comm_t *whole;

    for (int tries = 0; tries < 2; tries++) {
        double began = tt_now();

        CHECK_ERROR(tutti_comm_restore(failed, SHORT_SECONDS, &whole), TUTTI_ERR_TIMEOUT,
                    "within 0.2 s");
        check_error_has("could not replace rank %d ", nth_victim(victims, 0));
        CHECK(!whole && tt_now() - began < SLACK_SECONDS);
    }
    finish(shrink(failed), process->rank - (process->rank > nth_victim(victims, 0)), RANKS - 1);
}

/* Rank 1's replacement waits through a restore that times out for lack of rank 2's. */
static void come_late(const tutti_comm_params_t *process, fixture_t *fixture)
{
    int rank = process->rank < RANKS ? process->rank : process->rank - RANKS + 1;
    tutti_comm_t *comm;

    if (process->rank < RANKS) {
        tutti_comm_t *failed = lose(process, fixture, 0x6);

        CHECK_ERROR(tutti_comm_restore(failed, 2 * SHORT_SECONDS, &comm), TUTTI_ERR_TIMEOUT, "");
        gate_step(&fixture->gate);
        comm = restore(failed);
    } else {
        gate_await(&fixture->gate, rank == 2 ? RANKS + 2 : 0);
        comm = replace(process, fixture, rank);
    }
    finish(comm, rank, RANKS);
}

static void after_a_timeout_survivors_shrink_or_try_again(void)
{
    PLAY({wait_in_vain, 4, .doomed = 0x1}, {wait_in_vain, 4, .doomed = 0x4},
         {come_late, 6, .doomed = 0x6});
}

/* Rank 3 dies first, and the unlucky rank during the restore. */
static void lose_another(const tutti_comm_params_t *process, fixture_t *fixture)
{
    const scene_t *scene = fixture->argument;
    int rank = process->rank < RANKS ? process->rank : process->rank == RANKS ? 3 : scene->unlucky;
    tutti_comm_t *comm;

    if (process->rank < RANKS) {
        comm = lose(process, fixture, 0x8);
        mishap = rank == scene->unlucky ? scene->mishap : NO_MISHAP;
        comm = restore(comm);
    } else {
        comm = replace(process, fixture, rank);
    }
    /* A death after the commit is one in the new communicator. */
    while (scene->mishap != VOTES_TO_RETRY && tutti_barrier(comm, NULL) != TUTTI_OK)
        comm = restore(comm);
    finish(comm, rank, RANKS);
}

/* Ranks 2 and 3 die, and the unlucky one while all wait for the second replacement. */
static void lose_one_that_waits(const tutti_comm_params_t *process, fixture_t *fixture)
{
    const scene_t *scene = fixture->argument;
    int ranks[] = {0, 1, 2, 3, 2, 3, scene->unlucky};
    int rank = ranks[process->rank];
    tutti_comm_t *comm;

    if (process->rank < RANKS) {
        comm = lose(process, fixture, 0xc);
        if (rank == scene->unlucky)
            strike_after(SHORT_SECONDS, SIGKILL);
        comm = restore(comm);
    } else {
        /* Rank 0 may die before it has told a newcomer that it is one. */
        setenv("TUTTI_RESPAWNED", scene->unlucky == 0 ? "1" : "0", 1);
        if (process->rank > RANKS)
            await_death(fixture, scene->unlucky);
        comm = replace(process, fixture, rank);
    }
    finish(comm, rank, RANKS);
}

static void another_rank_may_die_during_the_restore(void)
{
    PLAY({lose_one_that_waits, 7, .doomed = 0xd, .unlucky = 0},
         {lose_one_that_waits, 7, .doomed = 0xe, .unlucky = 1},
         {lose_another, 6, .doomed = 0x9, .mishap = DIES_BEFORE_COMMIT, .unlucky = 0},
         {lose_another, 6, .doomed = 0xa, .mishap = DIES_AFTER_COMMIT, .unlucky = 1},
         {lose_another, 5, .doomed = 0x8, .mishap = VOTES_TO_RETRY, .unlucky = 2});
}

static void meet_strangers(const tutti_comm_params_t *process, fixture_t *fixture)
{
    tutti_comm_params_t params = as_rank(process, fixture, 2);
    tutti_comm_t *comm;

    setenv("TUTTI_SECRET", "right", 1);
    if (process->rank < RANKS) {
        finish(restore(lose(process, fixture, 0x4)), process->rank, RANKS);
        return;
    }
    await_death(fixture, 2);
    params.settings = (const char *[]){"TUTTI_SECRET=wrong", NULL};
    CHECK_ERROR(tutti_comm_create(&params, &comm), TUTTI_ERR_MISMATCH, "TUTTI_SECRET differs");
    params.settings = (const char *[]){"TUTTI_ALGO=ring", "TUTTI_SLICE=12345", NULL};
    CHECK_ERROR(tutti_comm_create(&params, &comm), TUTTI_ERR_MISMATCH, "disagree on TUTTI_");
    params.settings = (const char *[]){"TUTTI_LOG=loud", NULL};
    CHECK_ERROR(tutti_comm_create(&params, &comm), TUTTI_ERR_INVALID, "TUTTI_LOG");
    finish(join_as(process, fixture, 2), 2, RANKS);
    CHECK(count_lines(fixture->output, "has refused a newcomer") == 2);
}

static void strangers_are_refused_and_do_no_harm(void)
{
    PLAY({meet_strangers, 5, .doomed = 0x4}, {meet_strangers, 5, .doomed = 0x4, .way = AT_PORT});
}

static void misuse(const tutti_comm_params_t *process, fixture_t *fixture)
{
    const tutti_id_t *id = &((scene_t *)fixture->argument)->id;
    tutti_comm_t *comm = join_as(process, fixture, process->rank);
    tutti_comm_t *other;
    tutti_comm_t *part;

    CHECK_ERROR(tutti_comm_restore(NULL, 1, &other), TUTTI_ERR_INVALID, "failed is NULL");
    CHECK_ERROR(tutti_comm_restore(comm, 1, NULL), TUTTI_ERR_INVALID, "whole is NULL");
    CHECK_ERROR(tutti_comm_restore(comm, NAN, &other), TUTTI_ERR_INVALID, "seconds nan");
    CHECK_ERROR(tutti_comm_grow(comm, id, RANKS, 1, &other), TUTTI_ERR_INVALID, "allowed: 5 to");
    CHECK_ERROR(tutti_comm_grow(comm, id, 5, -1, &other), TUTTI_ERR_INVALID, "seconds -1");
    CHECK_ERROR(tutti_comm_grow(comm, id, process->rank == 2 ? 6 : 5, LONG_SECONDS, &other),
                TUTTI_ERR_MISMATCH, "");
    if (process->rank == 2)
        check_error_has("rank 2 has 6, but rank 0 has 5");
    CHECK_ERROR(tutti_comm_grow(comm, id, 5, SHORT_SECONDS, &other), TUTTI_ERR_TIMEOUT,
                "could not grow to 5 ranks");
    CHECK_OK(tutti_comm_dup(comm, &part));
    CHECK_ERROR(tutti_comm_restore(part, 1, &other), TUTTI_ERR_INVALID, "a part");
    finish(part, process->rank, RANKS);
    check_whole(comm, process->rank, RANKS);

    /* With nobody gone, a restore needs no replacement. */
    gate_meet(&fixture->gate, RANKS);
    comm = restore(comm);
    gate_meet(&fixture->gate, RANKS);
    CHECK_ERROR(process->rank == 1 ? tutti_comm_shrink(comm, &other)
                                   : tutti_comm_restore(comm, LONG_SECONDS, &other),
                TUTTI_ERR_MISMATCH, "others tutti_comm_shrink");
    CHECK_OK(tutti_comm_destroy(comm));
}

static int gather_through(const void *mine, void *all, size_t bytes, void *comm)
{
    return (int)tutti_allgather(comm, mine, all, bytes, TUTTI_UINT8, NULL);
}

static void hide_the_root(const tutti_comm_params_t *process, fixture_t *fixture)
{
    tutti_comm_t *outer = join(process);
    tutti_comm_t *comm =
        join(&(tutti_comm_params_t){sizeof *process, process->rank, process->size,
                                    .allgather = gather_through, .allgather_context = outer});
    tutti_comm_t *whole;

    CHECK_OK(tutti_comm_destroy(outer));
    gate_meet(&fixture->gate, process->size);
    if (process->rank == 1)
        raise(SIGKILL);
    CHECK_ERROR(tutti_comm_restore(comm, INFINITY, &whole), TUTTI_ERR_TIMEOUT, "params.allgather");
    comm = shrink(comm);
    finish(comm, 0, 1);
}

static void be_alone(const tutti_comm_params_t *process, fixture_t *fixture)
{
    tutti_comm_params_t params = *process;
    tutti_comm_t *other;

    (void)fixture;
    params.spares = 1;
    CHECK_ERROR(tutti_comm_create(&params, &other), TUTTI_ERR_INVALID, "params.spares 1");

    tutti_comm_t *comm = join(process);
    CHECK_ERROR(tutti_comm_grow(comm, NULL, 2, 1, &other), TUTTI_ERR_INVALID, "id is NULL");
    CHECK_ERROR(tutti_comm_grow(comm, &(tutti_id_t){{0}}, 2, 1, &other), TUTTI_ERR_INVALID,
                "tutti_id_create");
    finish(restore(comm), 0, 1);
}

static void mistakes_are_explained(void)
{
    PLAY({misuse, .processes = 4}, {hide_the_root, 2, .doomed = 0x2}, {be_alone, .processes = 1});
}

static tutti_comm_t *join_by_id(const fixture_t *fixture, int rank, int size)
{
    tutti_comm_t *comm = join(&(tutti_comm_params_t){sizeof(tutti_comm_params_t), rank, size,
                                                     .id = &((scene_t *)fixture->argument)->id});

    CHECK(tutti_comm_is_replacement(comm));
    return comm;
}

/* Rank 0 grows by one rank. Those two grow by two more, with calls in flight. */
static void grow_twice(const tutti_comm_params_t *process, fixture_t *fixture)
{
    const tutti_id_t *id = &((scene_t *)fixture->argument)->id;
    int rank = process->rank;
    tutti_request_t *requests[2];
    tutti_comm_t *pair;
    tutti_comm_t *grown;
    int sum = rank + 1;
    int received;

    if (rank >= 2) {
        gate_await(&fixture->gate, 2);
        finish(join_by_id(fixture, rank, 4), rank, 4);
        return;
    }
    if (rank == 0) {
        tutti_comm_t *alone = join(&(tutti_comm_params_t){sizeof *process, 0, 1, .id = id});

        CHECK_OK(tutti_comm_grow(alone, id, 2, 0, &pair));
        finish(alone, 0, 1);
    } else {
        pair = join_by_id(fixture, 1, 2);
    }
    gate_step(&fixture->gate);
    CHECK_OK(tutti_recv(pair, &received, 1, TUTTI_INT32, 1 - rank, 0, &requests[0]));
    CHECK_OK(tutti_allreduce(pair, &sum, &sum, 1, TUTTI_INT32, TUTTI_SUM, &requests[1]));
    CHECK_OK(tutti_comm_grow(pair, rank == 0 ? id : NULL, 4, LONG_SECONDS, &grown));
    CHECK_OK(tutti_send(pair, &rank, 1, TUTTI_INT32, 1 - rank, 0, NULL));
    CHECK_OK(tutti_wait(requests[0]));
    CHECK_OK(tutti_wait(requests[1]));
    CHECK(sum == 3 && received == 1 - rank);
    finish(pair, rank, 2);
    finish(grown, rank, 4);
}

static void lose_a_growing_member(const tutti_comm_params_t *process, fixture_t *fixture)
{
    tutti_comm_t *comm = join_as(process, fixture, process->rank);
    tutti_comm_t *grown;

    gate_meet(&fixture->gate, RANKS);
    if (process->rank == 3)
        strike_after(SHORT_SECONDS, SIGKILL);
    CHECK_ERROR(tutti_comm_grow(comm, &((scene_t *)fixture->argument)->id, 5, INFINITY, &grown),
                TUTTI_ERR_PEER_FAILED, "rank 3 ");
    finish(shrink(comm), process->rank, RANKS - 1);
}

/* Only a grow that waits for newcomers calls the hook once its copy has been made. */
static void abort_when_idle(void *comm)
{
    static double first_call;

    if (first_call == 0)
        first_call = tt_now();
    if (tt_now() > first_call + SHORT_SECONDS)
        tutti_comm_abort(comm);
}

static void abort_a_grow(const tutti_comm_params_t *process, fixture_t *fixture)
{
    tutti_comm_t *comm = join(process);
    tutti_comm_t *grown;
    tutti_id_t id;

    (void)fixture;
    CHECK_OK(tutti_id_create(&id));
    if (process->rank == 1)
        CHECK_OK(tutti_comm_set_idle(comm, abort_when_idle, comm));
    CHECK(tutti_comm_grow(comm, &id, 3, INFINITY, &grown) == TUTTI_ERR_ABORTED && !grown);
    tutti_comm_destroy(comm);
}

static void a_busy_communicator_grows(void)
{
    PLAY({abort_a_grow, .processes = 2}, {grow_twice, .processes = 4},
         {lose_a_growing_member, 4, .doomed = 0x8});
}

/* Rank 1 begins anew, while rank 0 has made a communicator before. */
static void respawn_between_phases(const tutti_comm_params_t *process, fixture_t *fixture)
{
    tutti_comm_params_t params = *process;
    const char *const settings[] = {"TUTTI_RESPAWNED=1", "TUTTI_TIMEOUT=2", NULL};
    tutti_comm_t *comm;
    tutti_id_t id;

    (void)fixture;
    CHECK_OK(tutti_id_create(&id));
    if (process->rank == 0)
        CHECK_OK(
            tutti_comm_destroy(join(&(tutti_comm_params_t){sizeof params, .size = 1, .id = &id})));
    else
        params.settings = settings;

    tutti_status_t status = tutti_comm_create(&params, &comm);
    if (process->rank == 0)
        CHECK_ERROR(status, TUTTI_ERR_MISMATCH, "other ranks a later one");
    CHECK(status != TUTTI_OK);
}

static void a_replacement_cannot_join_a_later_communicator(void)
{
    PLAY({respawn_between_phases, .processes = 2});
}

/* Of 3 ranks and 3 spares, the first spare dies, then rank 0, its replacement, and rank 1. */
static void use_up_spares(const tutti_comm_params_t *process, fixture_t *fixture)
{
    tutti_comm_params_t params = *process;
    tutti_comm_t *whole;

    params.spares = 3;

    tutti_comm_t *comm = join(&params);
    CHECK(comm && tutti_comm_is_replacement(comm) == (process->rank >= 3));
    CHECK(process->rank != 3);
    if (process->rank < 3)
        check_whole(comm, process->rank, 3);
    if (process->rank == 0) {
        CHECK(kill(fixture->pids[3], SIGKILL) == 0);
        await_death(fixture, 3);
    }

    int rank = process->rank < 3 ? process->rank : 0;
    const int victims[] = {0, 4, 1};
    for (int round = process->rank < 3 ? 0 : process->rank - 3; round < 3; round++) {
        check_whole(comm, rank, 3);
        gate_meet(&fixture->gate, 3);
        if (process->rank == victims[round])
            raise(SIGKILL);
        await_failure(comm);
        if (round < 2)
            comm = restore(comm);
    }
    CHECK_ERROR(tutti_comm_restore(comm, INFINITY, &whole), TUTTI_ERR_TIMEOUT,
                "no spare is left to replace rank 1");
    finish(shrink(comm), rank / 2, 2);
}

static void keep_a_spare_in_vain(const tutti_comm_params_t *process, fixture_t *fixture)
{
    tutti_comm_params_t params = *process;
    tutti_comm_t *comm;

    gate_meet(&fixture->gate, process->size);
    params.spares = 1 + (process->rank == 1);
    CHECK_ERROR(tutti_comm_create(&params, &comm), TUTTI_ERR_MISMATCH, "disagree on spares");
    params.spares = 1;
    comm = join(&params);
    CHECK((comm == NULL) == (process->rank == 2));
    if (comm)
        finish(restore(comm), process->rank, 2);
}

static void outlive_every_rank(const tutti_comm_params_t *process, fixture_t *fixture)
{
    tutti_comm_params_t params = *process;
    tutti_comm_t *comm;

    params.spares = 1;
    if (process->rank == 2) {
        CHECK_ERROR(tutti_comm_create(&params, &comm), TUTTI_ERR_PEER_FAILED, "has died");
        return;
    }
    check_whole(join(&params), process->rank, 2);
    gate_meet(&fixture->gate, 2);
    raise(SIGKILL);
}

static void spares_wait_in_the_job(void)
{
    PLAY({outlive_every_rank, 3, .doomed = 0x3}, {use_up_spares, 6, .doomed = 0x1b},
         {keep_a_spare_in_vain, .processes = 3});
}

TEST_MAIN(TEST(any_ranks_can_be_replaced_at_any_address),
          TEST(after_a_timeout_survivors_shrink_or_try_again),
          TEST(another_rank_may_die_during_the_restore), TEST(strangers_are_refused_and_do_no_harm),
          TEST(a_replacement_cannot_join_a_later_communicator), TEST(mistakes_are_explained),
          TEST(a_busy_communicator_grows), TEST(spares_wait_in_the_job))
