/* Every algorithm goes through the checker, for every rank count up to 130. Few ranks get every
 * layout, variant and root. More get one of each, which changes with the rank count. */
#include <stdio.h>
#include <stdlib.h>

#include "algo/checker.h"
#include "algo/levels.h"
#include "support/harness.h"
#include "util/names.h"

#define MOST_RANKS 130
#ifndef FEW_RANKS
#define FEW_RANKS 9
#endif

typedef struct {
    int host_sizes[4];
    bool scattered;
    int hierarchy;
    int domains[TT_MAX_DEPTH]; /* how many ranks each kind holds; if negative, how many a host deals
                                  its ranks to */
} layout_t;

static const layout_t layouts[] = {
    {{MOST_RANKS}, false, .hierarchy = TT_HIERARCHY_AUTO},
    {{4}, false, .hierarchy = TT_HIERARCHY_AUTO},
    {{1, 3}, false, .hierarchy = TT_HIERARCHY_HOST},
    {{3}, true, .hierarchy = TT_HIERARCHY_AUTO},
    {{5, 2, 20}, false, .hierarchy = TT_HIERARCHY_AUTO},
    {{32}, false, .hierarchy = TT_HIERARCHY_HOST},
    {{1}, false, .hierarchy = TT_HIERARCHY_HOST},
    {{2}, false, .hierarchy = 2},
    {{MOST_RANKS}, false, .hierarchy = 3},
    {{7}, true, .hierarchy = 4},
    {{MOST_RANKS}, false, .hierarchy = 18},
    {{MOST_RANKS}, false, TT_HIERARCHY_AUTO, {2, 4, 8}},
    {{MOST_RANKS}, false, TT_HIERARCHY_AUTO, {-4, -2}},
    {{6, 2, 4}, false, TT_HIERARCHY_AUTO, {2}},
    {{12}, false, TT_HIERARCHY_AUTO, {3, 6}},
};

typedef struct {
    uint64_t in_place;
    bool widened, divided;
} variant_t;

#define MIXED 0x5a3c96e1d2b4871eU

static const variant_t variants[] = {
    {0, false, false}, {UINT64_MAX, false, false}, {MIXED, false, false}, {~MIXED, false, true},
    {0, false, true},  {MIXED, true, false},       {~MIXED, true, true},
};

typedef struct {
    const tt_algorithm_t *algorithm;
    tt_shape_t shape;
    int size;
    size_t layout, variant;
} case_t;

/* An in-place alltoall copies its input, and then has the schedule of any other. */
static bool may_be_in_place(tutti_collective_t collective)
{
    return collective != TUTTI_ALLTOALL && collective != TUTTI_ALLTOALLV &&
           collective != TUTTI_PERMUTE && collective != TUTTI_BARRIER;
}

/* The slice of a huge call shows how many slots the selector allowed for. */
static bool check_scratch(machine_t *machine, const tt_selector_t *selector, const case_t *test)
{
    tt_choice_t choice = {.algorithm = test->algorithm};

    tt_estimate(selector, &test->shape, (size_t)1 << 40, 4, &choice);
    for (int i = 0; i < test->size; i++) {
        const tt_schedule_t *schedule = &machine->ranks[i].schedule;
        size_t slots = (size_t)schedule->scratch_slots * ((size_t)schedule->stages + 1);

        if (slots > 0 && choice.slice > TT_SCRATCH_LIMIT / 4 / slots)
            return machine_fail(machine, "rank %d needs %d slots in %d stages, at %zu elements", i,
                                schedule->scratch_slots, schedule->stages, choice.slice);
    }
    return true;
}

static void report(const case_t *test, const char *fault)
{
    printf("%s %s, %d ranks, root %d, layout %zu, variant %zu%s: %s\n",
           tutti_collective_name(test->shape.collective), test->algorithm->name, test->size,
           test->shape.root, test->layout, test->variant, test->shape.ordered ? ", ordered" : "",
           fault);
    CU_FAIL("a schedule is wrong");
}

static void add_domains(tt_topology_t *topology, const layout_t *layout, int part_of[][MOST_RANKS])
{
    for (int kind = 0; kind < TT_MAX_DEPTH && layout->domains[kind]; kind++) {
        int each = layout->domains[kind];
        int sizes[MOST_RANKS];
        int count = 0;

        for (int rank = 0; rank < topology->size; rank++) {
            part_of[kind][rank] = each > 0 ? rank / each : rank % -each;
            count += part_of[kind][rank] == count;
        }
        tt_topology_add_level(topology, part_of[kind], count, sizes);
    }
}

/* Gives false if there is no such case. */
static bool prove(case_t test)
{
    const layout_t *layout = &layouts[test.layout];
    const variant_t *variant = &variants[test.variant];
    tt_topology_t topology =
        make_topology(test.size, layout->host_sizes, layout->scattered, layout->hierarchy);
    int part_of[TT_MAX_DEPTH][MOST_RANKS];

    add_domains(&topology, layout, part_of);

    tt_selector_t *selector = make_selector(&topology, &(tt_fabric_t){0}, "auto", (size_t)1 << 30);
    bool exists = tt_can_serve(selector, test.algorithm, &test.shape);

    test.shape.widened = variant->widened;
    test.shape.divided = variant->divided;
    test.shape.destination = test.shape.root;
    if (exists) {
        machine_t machine =
            machine_build(test.algorithm, &topology, test.shape,
                          may_be_in_place(test.shape.collective) ? variant->in_place : 0,
                          (sample_t){test.size, 1});

        if (!check_schedules(&machine) || !check_scratch(&machine, selector, &test))
            report(&test, machine.fault);
        machine_free(&machine);
    }
    tt_selector_destroy(selector);
    free((void *)topology.host_of);
    return exists;
}

static size_t variant_count(tutti_collective_t collective)
{
    if (tt_collective_reduces(collective))
        return TT_COUNT(variants);
    return may_be_in_place(collective) ? 3 : 1;
}

static void prove_every_case(case_t test)
{
    tutti_collective_t collective = test.shape.collective;
    size_t layout_count = test.algorithm->across ? TT_COUNT(layouts) : 1;
    int roots = tt_collective_has_root(collective) || collective == TUTTI_PERMUTE ? test.size : 1;

    for (test.layout = 0; test.layout < layout_count; test.layout++)
        for (test.variant = 0; test.variant < variant_count(collective); test.variant++)
            for (test.shape.root = 0; test.shape.root < roots; test.shape.root++)
                prove(test);
}

static void prove_one_case(case_t test)
{
    test.variant = (size_t)test.size % variant_count(test.shape.collective);
    test.shape.root = (int)(tt_mix(0, (uint64_t)test.size) % (uint64_t)test.size);
    test.layout = (size_t)test.size % TT_COUNT(layouts);
    while (!prove(test)) /* the first layout can always keep the order */
        test.layout = (test.layout + 1) % TT_COUNT(layouts);
}

static void prove_collective(tutti_collective_t collective, int most_ranks)
{
    for (const tt_algorithm_t *const *each = tt_algorithms(collective); *each; each++) {
        int orders = (*each)->keeps_order ? 2 : 1;

        for (int size = 1; size <= most_ranks && CU_get_number_of_failures() < 20; size++)
            for (int ordered = 0; ordered < orders; ordered++)
                (size <= FEW_RANKS ? prove_every_case : prove_one_case)(
                    (case_t){*each, {.collective = collective, .ordered = ordered}, .size = size});
    }
}

static void allreduce(void)
{
    prove_collective(TUTTI_ALLREDUCE, MOST_RANKS);
}

static void allgather_and_reduce_scatter(void)
{
    prove_collective(TUTTI_ALLGATHER, MOST_RANKS);
    prove_collective(TUTTI_REDUCE_SCATTER, MOST_RANKS);
}

/* These have the schedules of the plain collectives, which are proved for blocks of any lengths. */
static void uneven_shares(void)
{
    CU_ASSERT_PTR_EQUAL(tt_algorithms(TUTTI_ALLGATHERV), tt_algorithms(TUTTI_ALLGATHER));
    CU_ASSERT_PTR_EQUAL(tt_algorithms(TUTTI_REDUCE_SCATTERV), tt_algorithms(TUTTI_REDUCE_SCATTER));
    prove_collective(TUTTI_ALLGATHERV, FEW_RANKS);
    prove_collective(TUTTI_REDUCE_SCATTERV, FEW_RANKS);
}

static void rooted(void)
{
    for (int collective = TUTTI_BROADCAST; collective <= TUTTI_SCATTER; collective++)
        prove_collective((tutti_collective_t)collective, MOST_RANKS);
}

static void the_rest(void)
{
    for (int collective = TUTTI_ALLTOALL; collective < TT_COLLECTIVE_COUNT; collective++)
        prove_collective((tutti_collective_t)collective, MOST_RANKS);
}

static int posted[MOST_RANKS];

static void count_receive(void *context, int rank, int action)
{
    const machine_t *machine = context;

    posted[rank] += machine->ranks[rank].schedule.actions[action].kind == TT_RECV;
}

static void receives_from_other_hosts_are_posted_a_few_at_a_time(void)
{
    enum { PER_HOST = 10 };
    tt_topology_t topology =
        make_topology(MOST_RANKS, (int[]){PER_HOST, 0}, false, TT_HIERARCHY_AUTO);
    machine_t machine =
        machine_build(&tt_direct_alltoall, &topology, (tt_shape_t){.collective = TUTTI_ALLTOALL}, 0,
                      (sample_t){MOST_RANKS, 1});

    CU_ASSERT(check_schedules(&machine));
    machine.on_start = count_receive;
    machine.context = &machine;
    machine_start(&machine);
    for (int rank = 0; rank < MOST_RANKS; rank++)
        CU_ASSERT(posted[rank] == TT_REMOTE_RECEIVES + rank % PER_HOST);
    machine_free(&machine);
    free((void *)topology.host_of);
}

TEST_MAIN(TEST(allreduce), TEST(allgather_and_reduce_scatter), TEST(uneven_shares), TEST(rooted),
          TEST(the_rest), TEST(receives_from_other_hosts_are_posted_a_few_at_a_time))
