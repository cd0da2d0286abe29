#include "algo/simulator.h"

#include <stdlib.h>

#include "util/names.h"

#define MOST_ACTIONS_A_RUN 1500000

typedef struct {
    double time;
    int rank, action;
    bool is_arrival; /* or else the action ends */
} event_t;

typedef struct {
    double out, in, processor; /* when each is next free */
} ports_t;

typedef struct {
    machine_t *machine;
    tt_model_t model;
    double block_bytes, now;
    ports_t *ranks, *adapters;
    int **arrived; /* slices, for each receive */
    event_t *heap; /* counted from 1 */
    size_t events, capacity;
} simulation_t;

cluster_t cluster_create(int ranks, int per_host)
{
    return (cluster_t){make_topology(ranks, (int[]){per_host, 0}, false, TT_HIERARCHY_AUTO),
                       per_host};
}

void cluster_destroy(cluster_t *cluster)
{
    free((void *)cluster->topology.host_of);
}

machine_t simulator_build(const cluster_t *cluster, const tt_algorithm_t *algorithm,
                          tutti_collective_t collective, bool enumerate)
{
    const tt_topology_t *topology = &cluster->topology;
    bool is_tree = tt_collective_has_root(collective) || algorithm == &tt_double_tree_allreduce ||
                   algorithm == &tt_binomial_barrier || collective == TUTTI_SCAN ||
                   collective == TUTTI_EXSCAN;
    sample_t sample = {cluster->per_host, 1}; /* all hosts are alike */

    if (enumerate || is_tree)
        sample = (sample_t){topology->size, 1};
    else if (algorithm == &tt_hier_tree_allreduce) /* all lanes are alike */
        sample = (sample_t){topology->hosts, cluster->per_host};
    machine_t machine = machine_build(
        algorithm, topology, (tt_shape_t){.collective = collective, .destination = 1}, 0, sample);

    if (!machine_match(&machine))
        give_up(machine.fault);
    return machine;
}

static void post(simulation_t *simulation, event_t event)
{
    size_t i = ++simulation->events;

    if (i >= simulation->capacity) {
        simulation->capacity = 2 * i;
        event_t *grown = realloc(simulation->heap, simulation->capacity * sizeof event);

        if (!grown)
            give_up("out of memory");
        simulation->heap = grown;
    }
    for (; i > 1 && simulation->heap[i / 2].time > event.time; i /= 2)
        simulation->heap[i] = simulation->heap[i / 2];
    simulation->heap[i] = event;
}

static event_t take_earliest(simulation_t *simulation)
{
    event_t *heap = simulation->heap;
    event_t earliest = heap[1], last = heap[simulation->events--];
    size_t i = 1;

    for (size_t child = 2; child <= simulation->events; i = child, child *= 2) {
        child += child < simulation->events && heap[child + 1].time < heap[child].time;
        if (last.time <= heap[child].time)
            break;
        heap[i] = heap[child];
    }
    heap[i] = last;
    return earliest;
}

static double occupy(const simulation_t *simulation, double *free_at, double seconds)
{
    *free_at = fmax(*free_at, simulation->now) + seconds;
    return *free_at;
}

/* A message streams through both ports and both adapters, and is as slow as the busiest. */
static void transmit(simulation_t *simulation, int index, int number)
{
    const machine_t *machine = simulation->machine;
    const rank_t *rank = &machine->ranks[index];
    const tt_action_t *action = &rank->schedule.actions[number];
    const progress_t *progress = &rank->progress[number];
    const int *host_of = machine->topology->host_of;
    bool far = host_of[rank->shape.rank] != host_of[action->peer];
    const tt_wire_t *wire = far ? &simulation->model.far : &simulation->model.near;
    double bytes = action->piece_count * simulation->block_bytes;
    double busy = wire->overhead + bytes * wire->per_byte;
    double end = fmax(occupy(simulation, &simulation->ranks[index].out, busy),
                      occupy(simulation, &simulation->ranks[progress->peer].in, busy));

    if (far) {
        double shared = bytes * machine->sample.stride * simulation->model.adapter_per_byte;
        ports_t *from = &simulation->adapters[host_of[rank->shape.rank]];
        ports_t *to = &simulation->adapters[host_of[machine->ranks[progress->peer].shape.rank]];

        end = fmax(end, occupy(simulation, &from->out, shared));
        end = fmax(end, occupy(simulation, &to->in, shared));
    }
    end += tt_rendezvous(&simulation->model, bytes, far);
    post(simulation, (event_t){end, index, number, false});
    post(simulation, (event_t){end + wire->latency, progress->peer, progress->peer_action, true});
}

static void compute(simulation_t *simulation, int index, int number)
{
    const tt_action_t *action = &simulation->machine->ranks[index].schedule.actions[number];
    double seconds = tt_reducing(&simulation->model, action->piece_count * simulation->block_bytes);
    double end = action->kind == TT_RECV
                     ? simulation->now
                     : occupy(simulation, &simulation->ranks[index].processor, seconds);

    post(simulation, (event_t){end, index, number, false});
}

static void on_start(void *context, int index, int number)
{
    simulation_t *simulation = context;
    const rank_t *rank = &simulation->machine->ranks[index];
    const tt_action_t *action = &rank->schedule.actions[number];

    if (action->kind == TT_SEND)
        transmit(simulation, index, number);
    else if (!is_message(action) ||
             simulation->arrived[index][number] >= rank->progress[number].started)
        compute(simulation, index, number);
}

static void handle(simulation_t *simulation, event_t event)
{
    const rank_t *rank = &simulation->machine->ranks[event.rank];

    simulation->now = event.time;
    if (!event.is_arrival)
        machine_end(simulation->machine, event.rank, event.action);
    else if (++simulation->arrived[event.rank][event.action] ==
             rank->progress[event.action].started)
        compute(simulation, event.rank, event.action);
}

static double run(simulation_t simulation, int slices)
{
    machine_t *machine = simulation.machine;
    size_t ranks = (size_t)machine->sample.count;

    simulation.ranks = allocate(ranks, sizeof(ports_t));
    simulation.adapters = allocate((size_t)machine->topology->hosts, sizeof(ports_t));
    simulation.arrived = allocate(ranks, sizeof(int *));
    for (size_t i = 0; i < ranks; i++)
        simulation.arrived[i] =
            allocate((size_t)machine->ranks[i].schedule.action_count, sizeof(int));
    machine->slices = slices;
    machine->on_start = on_start;
    machine->context = &simulation;
    machine_start(machine);
    while (simulation.events > 0)
        handle(&simulation, take_earliest(&simulation));
    machine->context = NULL;
    if (!machine_finished(machine))
        give_up(machine->fault);
    for (size_t i = 0; i < ranks; i++)
        free(simulation.arrived[i]);
    free(simulation.arrived);
    free(simulation.adapters);
    free(simulation.ranks);
    free(simulation.heap);
    return simulation.now;
}

/* Once the pipeline is full, every slice adds the same time. A huge job is extended sooner. */
static double run_or_extend(simulation_t simulation, size_t slices)
{
    int stages = 1, actions = 1;

    for (int i = 0; i < simulation.machine->sample.count; i++) {
        stages = tt_most(stages, simulation.machine->ranks[i].schedule.stages);
        actions += simulation.machine->ranks[i].schedule.action_count;
    }
    int affordable = tt_most(1, MOST_ACTIONS_A_RUN / actions);
    int full = tt_least(stages + 2, affordable), more = tt_least(8, affordable);

    if (slices <= 2 * (size_t)full + (size_t)more)
        return run(simulation, (int)slices);
    double first = run(simulation, full), second = run(simulation, full + more);

    return first + (second - first) / more * ((double)slices - full);
}

size_t count_for(const tt_topology_t *topology, tutti_collective_t collective, size_t bytes)
{
    size_t shares = tt_collective_is_per_rank(collective) ? (size_t)topology->size : 1;

    return collective == TUTTI_BARRIER ? 0 : tt_divide_up(bytes, sizeof(float) * shares);
}

timing_t simulate(machine_t *machine, const tt_algorithm_t *algorithm, const tt_fabric_t *fabric,
                  size_t bytes)
{
    const rank_t *first = &machine->ranks[0];
    tt_selector_t *selector = make_selector(machine->topology, fabric, "auto", 0);
    tt_choice_t choice = {.algorithm = algorithm};
    size_t count = count_for(machine->topology, first->shape.collective, bytes);
    double modelled = tt_estimate(selector, &first->shape, count, sizeof(float), &choice);
    size_t cut =
        tt_collective_is_per_rank(first->shape.collective) ? 1 : (size_t)first->schedule.blocks;
    size_t slices = tt_max(1, tt_divide_up(tt_divide_up(count, cut), choice.slice));
    simulation_t simulation = {
        .machine = machine,
        .model = tt_model(machine->topology, fabric),
        .block_bytes = (double)(count * sizeof(float)) / (double)cut / (double)slices,
    };

    tt_selector_destroy(selector);
    return (timing_t){run_or_extend(simulation, slices), modelled};
}

const tt_fabric_t survey_fabrics[SURVEY_FABRICS] = {{.mapped = true, .net_rate = 100e9 / 8},
                                                    {.mapped = true, .net_rate = 400e9 / 8}};

static void start_point(point_t *point, const cluster_t *cluster, tutti_collective_t collective,
                        const tt_fabric_t *fabric)
{
    tt_selector_t *selector = make_selector(&cluster->topology, fabric, "auto", 0);
    tt_choice_t choice;

    if (tt_select(selector, &(tt_shape_t){.collective = collective},
                  count_for(&cluster->topology, collective, point->bytes), sizeof(float),
                  &choice) != TUTTI_OK)
        give_up(tutti_last_error());
    *point = (point_t){point->bytes, choice.algorithm, .best_time = INFINITY};
    tt_selector_destroy(selector);
}

/* By the model, how many times slower than auto's choice the algorithm is. */
static double handicap(const point_t *point, const cluster_t *cluster,
                       tutti_collective_t collective, const tt_fabric_t *fabric,
                       const tt_algorithm_t *algorithm)
{
    tt_selector_t *selector = make_selector(&cluster->topology, fabric, "auto", 0);
    tt_shape_t shape = {.collective = collective};
    size_t count = count_for(&cluster->topology, collective, point->bytes);
    double ratio =
        tt_estimate(selector, &shape, count, sizeof(float), &(tt_choice_t){algorithm, 0}) /
        tt_estimate(selector, &shape, count, sizeof(float), &(tt_choice_t){point->chosen, 0});

    tt_selector_destroy(selector);
    return ratio;
}

static void record(survey_t *survey, point_t *point, const tt_algorithm_t *algorithm,
                   timing_t timing)
{
    survey->lowest_ratio = fmin(survey->lowest_ratio, timing.modelled / timing.simulated);
    survey->highest_ratio = fmax(survey->highest_ratio, timing.modelled / timing.simulated);
    if (algorithm == point->chosen)
        point->timing = timing;
    if (timing.simulated < point->best_time) {
        point->best = algorithm;
        point->best_time = timing.simulated;
    }
}

static void try_algorithm(survey_t *survey, const cluster_t *cluster, tutti_collective_t collective,
                          const tt_algorithm_t *algorithm, double worst_handicap)
{
    machine_t machine = {0};

    for (int i = 0; i < SURVEY_FABRICS; i++) {
        for (int j = 0; j < SURVEY_SIZES; j++) {
            point_t *point = &survey->points[i][j];

            if (handicap(point, cluster, collective, &survey_fabrics[i], algorithm) >
                worst_handicap)
                continue;
            if (!machine.ranks)
                machine = simulator_build(cluster, algorithm, collective, false);
            record(survey, point, algorithm,
                   simulate(&machine, algorithm, &survey_fabrics[i], point->bytes));
        }
    }
    machine_free(&machine);
}

survey_t survey_collective(const cluster_t *cluster, tutti_collective_t collective,
                           double worst_handicap)
{
    survey_t survey = {.lowest_ratio = INFINITY};

    for (int i = 0; i < SURVEY_FABRICS; i++) {
        for (int j = 0; j < SURVEY_SIZES; j++) {
            survey.points[i][j].bytes = (size_t)256 << 4 * j;
            start_point(&survey.points[i][j], cluster, collective, &survey_fabrics[i]);
        }
    }
    for (const tt_algorithm_t *const *each = tt_algorithms(collective); *each; each++)
        try_algorithm(&survey, cluster, collective, *each, worst_handicap);
    return survey;
}
