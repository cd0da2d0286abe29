/* Runs the schedules of all ranks by the engine's rules, with no network and no data. The checker
 * and the simulator each say what an action does and when it ends. */
#ifndef TEST_MACHINE_H
#define TEST_MACHINE_H

#include "algo/algorithm.h"

typedef struct {
    int started, ended;    /* slices */
    int peer, peer_action; /* the other end of a message; peer indexes machine_t.ranks */
} progress_t;

typedef struct {
    tt_shape_t shape;
    tt_schedule_t schedule;
    progress_t *progress;
    int pipeline_step, next; /* the action to start next */
} rank_t;

/* Ranks 0, stride, 2 * stride, ... stand for all. Each other rank acts like the one at
 * rank / stride % count. */
typedef struct {
    int count, stride;
} sample_t;

typedef struct machine {
    const tt_topology_t *topology;
    sample_t sample;
    rank_t *ranks;
    int slices;
    void (*on_start)(void *context, int rank, int action);
    void *context;
    char fault[160]; /* the first thing found wrong */
} machine_t;

/* The shape is every rank's, but for the fields that name ranks. Rank r is in place if bit r % 64
 * is set. A permutation sends each rank's data `shape.destination` ahead. */
machine_t machine_build(const tt_algorithm_t *algorithm, const tt_topology_t *topology,
                        tt_shape_t shape, uint64_t in_place, sample_t sample);
void machine_free(machine_t *machine);

/* Finds the other end of each message. */
bool machine_match(machine_t *machine);

/* Starts a run of machine->slices slices. */
void machine_start(machine_t *machine);

/* Ends an action's slice, and starts whatever that allows. */
void machine_end(machine_t *machine, int rank, int action);

/* Whether every action has ended every slice. */
bool machine_finished(machine_t *machine);

/* Records the fault, and gives false. */
bool machine_fail(machine_t *machine, const char *format, ...) TT_PRINTF(2, 3);

_Noreturn void give_up(const char *why);

/* Zeroed. Ends the program if there is no memory. */
void *allocate(size_t count, size_t each);

/* Hosts of those sizes in turn, until 0, and again. With `scattered`, ranks are dealt to the hosts
 * like cards. Free host_of. */
tt_topology_t make_topology(int size, const int *host_sizes, bool scattered, int hierarchy);

/* Ends the program if it fails. */
tt_selector_t *make_selector(const tt_topology_t *topology, const tt_fabric_t *fabric,
                             const char *algo, size_t slice);

static inline bool is_message(const tt_action_t *action)
{
    return action->kind <= TT_RECV_REDUCE;
}

#endif
