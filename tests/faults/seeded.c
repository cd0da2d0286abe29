/* Kills, stops, mismatches, memory limits and cut data links at random ranks, moments, sizes,
 * algorithms and links. Survivors check every result, recover, and work on.
 *
 * Usage: seeded [TRIALS [SEED [any|shrink|elastic]]]. Trial i has seed SEED + i, so `seeded 1 N`
 * repeats the one with seed N. The last argument limits the ways to recover.
 *
 * The job's processes beyond the communicator's size are the replacements, spares and newcomers. */
#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "faults/loopback.h"
#include "faults/workload.h"
#include "support/usage.h"
#include "util/names.h"

#define SIDE_BY_SIDE 8
#define SILENCE_SECONDS 2
#define LARGEST_BLOCK (2 * TT_MIB)
#define NOBODY (-1)
#define STEPS_UNDER_LIMIT 8
#define GENEROUS_LIMIT ((rlim_t)1 << 40)

typedef enum { KILL, STOP, MISMATCH, MEMORY, CUT, FAULT_KINDS } fault_t;

static const char *const fault_names[] = {"kill", "stop", "mismatch", "memory", "cut"};

/* GROW shrinks first. */
typedef enum { SHRINK, RESTORE, SPARES, GROW, RECOVERY_KINDS } recovery_t;

static const char *const recovery_names[] = {"shrink", "restore", "spares", "grow"};

typedef struct {
    uint64_t seed;
    fault_t fault;
    int size;
    int victim;
    int second_victim; /* is killed while it recovers */
    int odd_call;      /* at which any fault but a kill or a stop begins */
    recovery_t recovery;
    int newcomers;
    bool loses_newcomer; /* the first is killed as it joins, and a last process takes its place */
    tutti_id_t id;       /* to grow by */
    atomic_bool has_id;
    bool has_parts, has_steps;
    bool patient; /* nobody shrinks before all have their error */
    /* From the fault, or from the start of the call if that is later, to its error. */
    double detection[FIXTURE_MAX_RANKS];
} plan_t;

/* The trial whose call failed. Its buffers are scribbled on, and must then stay as they are. */
typedef struct {
    tutti_status_t status;
    int call;
    bool is_step;
    double began;
    double ended;
    trial_t *trial;
    uint64_t digest;
} failure_t;

static int trials = 24;
static uint64_t first_seed = 1;
static bool can_cut;
static bool draws_shrink = true, draws_elastic = true;

static int pick(uint64_t seed, unsigned topic, int limit)
{
    return (int)(draw(seed, topic, 0) % (unsigned)limit);
}

/* From 10 us to 50 ms, evenly in the logarithm. */
static double pick_delay(uint64_t seed, unsigned topic)
{
    return 1e-5 * pow(5000, pick(seed, topic, 1000) / 1000.0);
}

static case_t pick_case(const plan_t *plan, int size, int call)
{
    /* Some trials repeat one small call, which takes the fast path. */
    bool repeats = pick(plan->seed, 8, 4) == 0;
    uint64_t seed = draw(plan->seed, (uint64_t)size, repeats ? 0 : (uint64_t)call);
    case_t c = random_case((tutti_collective_t)pick(seed, 0, TT_COLLECTIVE_COUNT), size,
                           repeats ? 256 : LARGEST_BLOCK / (size_t)size, seed);

    /* Not every algorithm keeps the order that a user's reduction may need, and a pair does not
     * take the reductions that distort() gives it. */
    if (c.op >= TUTTI_FIRST_USER_OP || tt_type_is_pair(c.type)) {
        c.count = c.count * tutti_type_size(c.type) / sizeof(int32_t);
        c.type = TUTTI_INT32;
        c.op = TUTTI_SUM;
    }
    if (!repeats && pick(seed, 1, 3) == 0)
        c.count = LARGEST_BLOCK / (size_t)size / tutti_type_size(c.type) >> pick(seed, 2, 4);
    c.seed += (uint64_t)call;
    return c;
}

static case_t distort(case_t c, int size)
{
    bool is_uneven = c.collective == TUTTI_ALLGATHERV || c.collective == TUTTI_REDUCE_SCATTERV ||
                     tt_collective_has_private_counts(c.collective);
    int how = c.collective == TUTTI_BARRIER ? 0 : pick(c.seed, 3, 6);

    if (how == 1 && !is_uneven) {
        c.count++;
    } else if (how == 2 && !is_uneven) {
        c.count = c.count > 100 ? c.count / 100 : 10000;
    } else if (how == 3 && tt_collective_reduces(c.collective)) {
        c.op = c.op == TUTTI_SUM ? TUTTI_MAX : TUTTI_SUM;
    } else if (how == 4 && tt_collective_has_root(c.collective)) {
        c.root = (c.root + 1) % size;
    } else if (how == 5) {
        c.type = c.type == TUTTI_INT8 ? TUTTI_UINT8 : TUTTI_INT8;
        c.op = TUTTI_SUM;
    } else {
        c.collective = (c.collective + 1 + (unsigned)pick(c.seed, 4, TT_COLLECTIVE_COUNT - 1)) %
                       TT_COLLECTIVE_COUNT;
    }
    return c;
}

static tutti_status_t try_case(tutti_comm_t *comm, case_t c, failure_t *failure)
{
    trial_t *trial;

    tutti_status_t status = trial_prepare(comm, c, &trial);
    if (status != TUTTI_OK) {
        failure->ended = tt_now();
        trial_free(trial);
        return status;
    }
    failure->began = tt_now();
    status = trial_run(trial);
    failure->ended = tt_now();
    if (status != TUTTI_OK) {
        trial_check_bounds(trial);
        failure->trial = trial;
        failure->digest = trial_digest(trial);
        return status;
    }
    trial_check(trial);
    failure->began = tt_now();
    status = trial_free(trial);
    failure->ended = tt_now();
    return status;
}

static void limit_memory(rlim_t bytes)
{
    struct rlimit limit;

    CHECK(getrlimit(RLIMIT_AS, &limit) == 0);
    limit.rlim_cur = bytes < limit.rlim_max ? bytes : limit.rlim_max;
    CHECK(setrlimit(RLIMIT_AS, &limit) == 0);
}

static void strike(tutti_comm_t *comm, fixture_t *fixture, int call, case_t *c)
{
    const plan_t *plan = fixture->argument;
    size_t room = (size_t)pick(plan->seed, 22, pick(plan->seed, 24, 2) ? 4 * TT_MIB : 256 * TT_MIB);

    /* The limit may never be reached. */
    if (plan->fault == MEMORY && call == plan->odd_call + STEPS_UNDER_LIMIT)
        CHECK_OK(tutti_comm_abort(comm));
    if (call != plan->odd_call)
        return;
    fixture->struck_at = tt_now();
    if (plan->fault == MISMATCH)
        *c = distort(*c, plan->size);
    else if (plan->fault == MEMORY)
        limit_memory((size_t)process_status("VmSize") * TT_KIB + room);
    else
        cut_loopback();
}

/* STEP_KINDS stands for a collective. */
static step_t pick_step(const plan_t *plan, int call)
{
    uint64_t seed = draw(plan->seed, 23, (uint64_t)call);

    if (plan->fault == MEMORY && call >= plan->odd_call)
        return pick(seed, 0, 2) ? STEP_SENDS : STEP_BATCH;
    if (!plan->has_steps || (plan->fault == MISMATCH && call == plan->odd_call))
        return STEP_KINDS;
    return (step_t)pick(seed, 0, STEP_KINDS + 1);
}

static failure_t work_until_failure(tutti_comm_t *comm, fixture_t *fixture, bool strikes)
{
    const plan_t *plan = fixture->argument;
    failure_t failure = {.call = -1};

    while (failure.status == TUTTI_OK) {
        case_t c = pick_case(plan, tutti_comm_size(comm), ++failure.call);
        step_t step = pick_step(plan, failure.call);

        if (strikes)
            strike(comm, fixture, failure.call, &c);
        if (tutti_comm_status(comm) == TUTTI_OK)
            keep_parts_busy();
        failure.is_step = step != STEP_KINDS;
        failure.began = tt_now();
        failure.status =
            failure.is_step ? run_step(comm, step, c.seed) : try_case(comm, c, &failure);
        if (failure.is_step)
            failure.ended = tt_now();
    }
    if (plan->fault == MEMORY)
        limit_memory(GENEROUS_LIMIT);
    scribble_on_buffers();
    return failure;
}

static void judge(const failure_t *failure, fixture_t *fixture, int rank)
{
    plan_t *plan = fixture->argument;

    if (plan->fault == MEMORY)
        CHECK_ERROR(failure->status,
                    failure->status == TUTTI_ERR_ABORTED ? TUTTI_ERR_ABORTED : TUTTI_ERR_NO_MEMORY,
                    "");
    else
        CHECK_ERROR(failure->status,
                    plan->fault == MISMATCH ? TUTTI_ERR_MISMATCH : TUTTI_ERR_PEER_FAILED, "");
    /* A second death can be the first that a slow rank hears of. */
    if (plan->fault <= MISMATCH && (plan->patient || plan->second_victim == NOBODY))
        check_error_has("rank %d ", plan->victim);
    if (plan->fault == CUT)
        check_error_has("link");
    if (plan->patient && plan->fault == MISMATCH && !failure->is_step)
        CHECK_THAT(failure->call >= plan->odd_call, "case %d failed before the odd one: %s",
                   failure->call, tutti_last_error());
    plan->detection[rank] = failure->ended - fmax(fixture->struck_at, failure->began);
    CHECK(plan->detection[rank] < SILENCE_SECONDS + SLACK_SECONDS);
}

static tutti_comm_t *recover(tutti_comm_t *failed, const failure_t *failure, bool restores)
{
    tutti_comm_t *next;

    CHECK_OK(restores ? tutti_comm_restore(failed, 0, &next) : tutti_comm_shrink(failed, &next));
    check_scribbles();
    if (failure->trial) {
        CHECK_THAT(trial_digest(failure->trial) == failure->digest, "written after the error");
        trial_free(failure->trial);
    }
    CHECK_OK(tutti_comm_destroy(failed));
    return next;
}

static bool is_fatal(fault_t fault)
{
    return fault == KILL || fault == STOP;
}

static uint64_t doomed_ranks(const plan_t *plan)
{
    return (is_fatal(plan->fault) ? 1U << plan->victim : 0) |
           (plan->second_victim == NOBODY ? 0 : 1U << plan->second_victim);
}

static int process_count(const plan_t *plan)
{
    return plan->size + plan->newcomers + plan->loses_newcomer;
}

static uint64_t doomed_processes(const plan_t *plan)
{
    return doomed_ranks(plan) | (uint64_t)plan->loses_newcomer << plan->size;
}

static int survivor_count(const plan_t *plan)
{
    return plan->size - __builtin_popcountll(doomed_ranks(plan));
}

static int final_size(const plan_t *plan)
{
    if (plan->recovery == RESTORE || plan->recovery == SPARES)
        return plan->size;
    return survivor_count(plan) + plan->newcomers;
}

/* The rank that a process should end with, unless it is a spare. */
static int final_rank(const plan_t *plan, int process)
{
    int newcomer = process == plan->size + plan->newcomers ? 0 : process - plan->size;

    if (plan->recovery == RESTORE && newcomer >= 0)
        return newcomer == 0 ? plan->victim : plan->second_victim;
    if (plan->recovery == RESTORE || plan->recovery == SPARES)
        return process;
    if (newcomer >= 0)
        return survivor_count(plan) + newcomer;
    return process - __builtin_popcountll(doomed_ranks(plan) & ((1U << process) - 1));
}

/* TCP tries again about as much later as it has tried so far. */
static void await_repair(const fixture_t *fixture, bool repairs)
{
    if (repairs)
        mend_loopback();
    sleep_seconds(tt_now() - fixture->struck_at + 0.5);
}

/* A process that is doomed may still be in the communicator, and then its death has to be awaited.
 */
static tutti_comm_t *outlive_the_doomed(tutti_comm_t *comm, fixture_t *fixture, int process,
                                        bool restores)
{
    const plan_t *plan = fixture->argument;

    for (;;) {
        int doomed = (int)(doomed_processes(plan) >> process & 1);
        failure_t failure = {
            .status = tutti_allreduce(comm, &doomed, &doomed, 1, TUTTI_INT32, TUTTI_MAX, NULL)};

        if (failure.status == TUTTI_OK && !doomed)
            return comm;
        if (failure.status == TUTTI_OK)
            failure = work_until_failure(comm, fixture, false);
        else
            scribble_on_buffers();
        CHECK_ERROR(failure.status, TUTTI_ERR_PEER_FAILED, "rank ");
        comm = recover(comm, &failure, restores);
    }
}

static tutti_comm_t *grow(tutti_comm_t *comm, plan_t *plan)
{
    tutti_comm_t *grown;

    if (tutti_comm_rank(comm) == 0) {
        CHECK_OK(tutti_id_create(&plan->id));
        plan->has_id = true;
    }
    CHECK_OK(tutti_comm_grow(comm, &plan->id, final_size(plan), 0, &grown));
    run_case(comm, pick_case(plan, survivor_count(plan), -3));
    CHECK_OK(tutti_comm_destroy(comm));
    return grown;
}

static tutti_comm_t *live_through_fault(tutti_comm_t *comm, fixture_t *fixture, int rank)
{
    plan_t *plan = fixture->argument;
    bool restores = plan->recovery == RESTORE || plan->recovery == SPARES;
    bool is_victim = rank == plan->victim;

    if (plan->has_parts)
        open_parts(comm, plan->seed);
    gate_meet(&fixture->gate, plan->size);
    if (is_victim && is_fatal(plan->fault)) {
        double delay = pick_delay(plan->seed, 20);

        fixture->struck_at = tt_now() + delay;
        strike_after(delay, plan->fault == KILL ? SIGKILL : SIGSTOP);
    }
    failure_t failure = work_until_failure(comm, fixture, is_victim && !is_fatal(plan->fault));
    judge(&failure, fixture, rank);
    if (plan->patient) {
        gate_step(&fixture->gate);
        gate_await(&fixture->gate, 2 * plan->size - is_fatal(plan->fault));
    }
    if (plan->fault == CUT)
        await_repair(fixture, is_victim);
    if (rank == plan->second_victim)
        strike_after(pick_delay(plan->seed, 21) * (restores ? 4 : 1), SIGKILL);
    comm = recover(comm, &failure, restores);
    return plan->recovery == GROW ? grow(outlive_the_doomed(comm, fixture, rank, false), plan)
                                  : comm;
}

static tutti_comm_t *come_later(tutti_comm_params_t params, fixture_t *fixture)
{
    plan_t *plan = fixture->argument;
    int process = params.rank;

    params.rank = final_rank(plan, process);
    params.size = final_size(plan);
    if (process == plan->size + plan->newcomers)
        await_death(fixture, plan->size);
    if (plan->recovery == GROW) {
        while (!plan->has_id)
            sleep_seconds(0.002);
        params.address = NULL;
        params.id = &plan->id;
    } else if (plan->fault == STOP && params.rank == plan->victim) {
        gate_await(&fixture->gate, plan->size);
        await_stop(fixture, params.rank);
    } else {
        await_death(fixture, params.rank);
    }
    sleep_seconds(pick_delay(plan->seed, 30 + (unsigned)process) * 4);
    /* Without the setting, a newcomer gives up if rank 0 dies before it has said anything. */
    if (plan->loses_newcomer || plan->second_victim != NOBODY || pick(plan->seed, 28, 2))
        setenv("TUTTI_RESPAWNED", "1", 1);
    if (plan->loses_newcomer && process == plan->size)
        strike_after(pick_delay(plan->seed, 29) * 4, SIGKILL);
    return join(&params);
}

static void live_through(const tutti_comm_params_t *process, fixture_t *fixture)
{
    const plan_t *plan = fixture->argument;
    bool is_original = process->rank < plan->size;
    tutti_comm_params_t params = *process;

    /* Limits are set before a program starts. Lowering it later stands in for using memory up. */
    if (plan->fault == MEMORY)
        limit_memory(GENEROUS_LIMIT);
    if (plan->recovery == SPARES)
        params.spares = (size_t)plan->newcomers;
    else
        params.size = plan->size;

    tutti_comm_t *comm = is_original || params.spares ? join(&params) : come_later(params, fixture);
    /* Spares are taken in order. */
    CHECK(!comm == (params.spares && process->rank >= 2 * plan->size - survivor_count(plan)));
    if (!comm)
        return;
    CHECK(tutti_comm_is_replacement(comm) == !is_original);
    if (is_original)
        comm = live_through_fault(comm, fixture, process->rank);
    comm = outlive_the_doomed(comm, fixture, process->rank, plan->recovery != SHRINK);
    CHECK(tutti_comm_size(comm) == final_size(plan));
    CHECK(params.spares && !is_original ? doomed_ranks(plan) >> tutti_comm_rank(comm) & 1
                                        : tutti_comm_rank(comm) == final_rank(plan, process->rank));
    close_parts(comm, plan->fault >= MEMORY ? UINT64_MAX : doomed_ranks(plan));
    for (int call = 0; call < 2; call++)
        run_case(comm, pick_case(plan, final_size(plan), -1 - call));
    CHECK_OK(tutti_comm_destroy(comm));
}

static void pick_settings(const plan_t *plan, char *env, size_t capacity)
{
    static const char *const slices[] = {"0", "0", "4k", "64k"};
    uint64_t seed = plan->seed;
    int algorithms = 0;

    while (tutti_algorithm_name(TUTTI_ALLREDUCE, algorithms))
        algorithms++;
    const char *algorithm = tutti_algorithm_name(TUTTI_ALLREDUCE, pick(seed, 10, algorithms + 2));
    snprintf(
        env, capacity, "TUTTI_ALGO=%s TUTTI_SLICE=%s TUTTI_PROGRESS_THREAD=%d TUTTI_SILENCE=%d",
        algorithm ? algorithm : "auto", slices[pick(seed, 11, TT_COUNT(slices))],
        pick(seed, 12, 4) == 0, plan->fault == STOP || plan->fault == CUT ? SILENCE_SECONDS : 30);
}

static fault_t pick_fault(uint64_t seed)
{
    static const fault_t faults[] = {KILL,     KILL,     KILL,   KILL,   KILL, KILL, MISMATCH,
                                     MISMATCH, MISMATCH, MEMORY, MEMORY, STOP, CUT};
    fault_t fault = faults[pick(seed, 1, TT_COUNT(faults))];

    return (fault == CUT && !can_cut) || (fault == MEMORY && IS_SANITIZED) ? KILL : fault;
}

static void pick_recovery(plan_t *plan)
{
    static const recovery_t elastic[] = {RESTORE, RESTORE, RESTORE, SPARES, GROW, GROW};
    int dead = plan->size - survivor_count(plan);

    if (!draws_elastic || (draws_shrink && pick(plan->seed, 16, 2)))
        return;
    plan->recovery = elastic[pick(plan->seed, 17, TT_COUNT(elastic))];
    if (plan->recovery == GROW)
        plan->newcomers = 1 + pick(plan->seed, 18, 2);
    else
        plan->newcomers = dead + (plan->recovery == SPARES && (!dead || pick(plan->seed, 18, 2)));
    plan->loses_newcomer =
        plan->recovery != SPARES && plan->newcomers > 0 && pick(plan->seed, 19, 3) == 0;
}

static bool run_trial(int index, void *plans)
{
    static const int sizes[] = {2, 2, 3, 3, 3, 4, 4, 5, 6, 8};
    uint64_t seed = first_seed + (uint64_t)index;
    plan_t *plan = (plan_t *)plans + index;
    link_mode_t mode = (link_mode_t)pick(seed, 0, MODE_COUNT + 1);
    char env[256];

    *plan = (plan_t){.seed = seed,
                     .fault = pick_fault(seed),
                     .size = sizes[pick(seed, 2, TT_COUNT(sizes))],
                     .second_victim = NOBODY,
                     .odd_call = pick(seed, 3, 6),
                     .has_parts = pick(seed, 13, 2),
                     .has_steps = pick(seed, 14, 2),
                     .patient = pick(seed, 4, 2)};
    plan->victim = pick(seed, 5, plan->size);
    if (is_fatal(plan->fault) && plan->size > 2 && pick(seed, 6, 3) == 0)
        plan->second_victim = (plan->victim + 1 + pick(seed, 7, plan->size - 1)) % plan->size;
    pick_recovery(plan);
    pick_settings(plan, env, sizeof env);
    if (plan->fault == CUT) {
        plan->patient = true;
        mode = pick(seed, 15, 2) ? MODE_TAG_TCP : MODE_READ_TCP;
        enter_own_network();
    }

    job_t job = {.size = process_count(plan),
                 .env = env,
                 .doomed = doomed_processes(plan),
                 .argument = plan};
    if (mode == MODE_COUNT && can_fake_hosts())
        job.ranks_per_host = 2;
    if (run_faulty_job(mode, job, live_through))
        return true;
    fprintf(stderr, "seed %" PRIu64 " failed: %s of rank %d of %d, second victim %d, mode %d, %s\n",
            seed, fault_names[plan->fault], plan->victim, plan->size, plan->second_victim, mode,
            recovery_names[plan->recovery]);
    return false;
}

static void report(const plan_t *plans, fault_t fault)
{
    double *slowest = calloc((size_t)trials, sizeof *slowest);
    size_t count = 0;

    CHECK(slowest);
    for (const plan_t *plan = plans; plan < plans + trials; count += plan++->fault == fault)
        for (int rank = 0; plan->fault == fault && rank < plan->size; rank++)
            slowest[count] = fmax(slowest[count], plan->detection[rank]);
    sort_times(slowest, count);
    if (count)
        printf("%-9s %6zu %8.3f %8.3f %8.3f\n", fault_names[fault], count, slowest[count / 2],
               slowest[count * 99 / 100], slowest[count - 1]);
    free(slowest);
}

static void survivors_get_an_error_and_work_on(void)
{
    plan_t *plans = shared_memory((size_t)trials * sizeof *plans);

    can_cut = can_own_a_network();
    if (IS_SANITIZED)
        skip_test("a sanitizer cannot run under a memory limit");

    int failures = run_side_by_side(trials, SIDE_BY_SIDE, run_trial, plans);

    printf("\n%d of %d trials failed. Seconds until the last rank had its error, with "
           "TUTTI_SILENCE=%d for stops and cuts:\n%-9s %6s %8s %8s %8s\n",
           failures, trials, SILENCE_SECONDS, "fault", "trials", "median", "99%", "most");
    for (int fault = 0; fault < FAULT_KINDS; fault++)
        report(plans, (fault_t)fault);
    for (recovery_t recovery = 0; recovery < RECOVERY_KINDS; recovery++) {
        int count = 0;

        for (int i = 0; i < trials; i++)
            count += plans[i].recovery == recovery;
        printf("%-9s %6d\n", recovery_names[recovery], count);
    }
    CU_ASSERT_EQUAL(failures, 0);
}

static uint64_t number(const char *name, const char *text, uint64_t most)
{
    char *end;
    uint64_t value = strtoull(text, &end, 0);

    if (!*end && value >= 1 && value <= most)
        return value;
    fprintf(stderr, "%s=%s is not valid; allowed: 1 to %" PRIu64 "\n", name, text, most);
    exit(EXIT_FAILURE);
}

int main(int argc, char **argv)
{
    if (argc > 1)
        trials = (int)number("TRIALS", argv[1], 1000000);
    if (argc > 2)
        first_seed = number("SEED", argv[2], INT64_MAX);
    if (argc > 3 && strcmp(argv[3], "any") != 0) {
        draws_shrink = strcmp(argv[3], "shrink") == 0;
        draws_elastic = strcmp(argv[3], "elastic") == 0;
    }
    if (!draws_shrink && !draws_elastic) {
        fprintf(stderr, "RECOVERY=%s is not valid; allowed: any, shrink, elastic\n", argv[3]);
        return EXIT_FAILURE;
    }
    setenv("TUTTI_INTERFACE", "lo", 0);
    return run_tests(1, argv, &TEST(survivors_get_an_error_and_work_on), 1);
}
