#include "algo/machine.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

_Noreturn void give_up(const char *why)
{
    fprintf(stderr, "%s\n", why);
    abort();
}

void *allocate(size_t count, size_t each)
{
    void *memory = calloc(count + 1, each);

    if (!memory)
        give_up("out of memory");
    return memory;
}

tt_topology_t make_topology(int size, const int *host_sizes, bool scattered, int hierarchy)
{
    int *host_of = allocate((size_t)size, sizeof *host_of);
    int hosts = 0;

    for (int rank = 0, next = 0; rank < size; hosts++) {
        for (int i = 0; i < host_sizes[next] && rank < size; i++)
            host_of[rank++] = hosts;
        next = host_sizes[next + 1] ? next + 1 : 0;
    }
    for (int rank = 0; rank < size && scattered; rank++)
        host_of[rank] = rank % hosts;
    return (tt_topology_t){size, hosts, host_of, .hierarchy = hierarchy};
}

tt_selector_t *make_selector(const tt_topology_t *topology, const tt_fabric_t *fabric,
                             const char *algo, size_t slice)
{
    tt_settings_t settings = {.hierarchy = topology->hierarchy, .slice = slice};
    tt_selector_t *selector;

    snprintf(settings.algo, sizeof settings.algo, "%s", algo);
    if (tt_selector_create(&settings, topology, fabric, &selector) != TUTTI_OK)
        give_up(tutti_last_error());
    return selector;
}

bool machine_fail(machine_t *machine, const char *format, ...)
{
    va_list values;

    va_start(values, format);
    if (!machine->fault[0])
        vsnprintf(machine->fault, sizeof machine->fault, format, values);
    va_end(values);
    return false;
}

machine_t machine_build(const tt_algorithm_t *algorithm, const tt_topology_t *topology,
                        tt_shape_t shape, uint64_t in_place, sample_t sample)
{
    machine_t machine = {topology, sample, .ranks = allocate((size_t)sample.count, sizeof(rank_t))};
    int size = topology->size, shift = shape.destination % size;

    for (int i = 0; i < sample.count; i++) {
        rank_t *rank = &machine.ranks[i];

        rank->shape = shape;
        rank->shape.rank = i * sample.stride;
        rank->shape.in_place = in_place >> (rank->shape.rank % 64) & 1;
        rank->shape.destination = (rank->shape.rank + shift) % size;
        rank->shape.source = (rank->shape.rank + size - shift) % size;
        if (tt_schedule_build(algorithm, topology, &rank->shape, &rank->schedule) != TUTTI_OK)
            give_up(tutti_last_error());
        rank->progress = allocate((size_t)rank->schedule.action_count, sizeof(progress_t));
    }
    return machine;
}

void machine_free(machine_t *machine)
{
    for (int i = 0; i < machine->sample.count; i++) {
        tt_schedule_free(&machine->ranks[i].schedule);
        free(machine->ranks[i].progress);
    }
    free(machine->ranks);
}

/* Sends are listed from 1, so that 0 ends a list. */
typedef struct {
    int rank, action, channel, next;
} send_t;

typedef struct {
    machine_t *machine;
    send_t *sends;
    int *to_rank;    /* for each rank, the sends to it, last first */
    int *in_channel; /* for each channel to one rank, its sends, first first */
} matcher_t;

static int stand_in(const machine_t *machine, int rank)
{
    if (machine->sample.count == machine->topology->size)
        return rank;
    return rank / machine->sample.stride % machine->sample.count;
}

/* In a sample, one rank also stands for its like on other hosts, whose messages are kept apart. */
static int channel(const machine_t *machine, int from, int to)
{
    const int *host_of = machine->topology->host_of;

    return 2 * stand_in(machine, from) + (host_of[from] != host_of[to]);
}

static bool list_sends(matcher_t *matcher)
{
    machine_t *machine = matcher->machine;
    int count = 0;

    for (int i = 0; i < machine->sample.count; i++) {
        const rank_t *rank = &machine->ranks[i];

        for (int j = 0; j < rank->schedule.action_count; j++) {
            const tt_action_t *action = &rank->schedule.actions[j];
            int self = rank->shape.rank, peer = action->peer;

            if (is_message(action) && (peer < 0 || peer >= machine->topology->size || peer == self))
                return machine_fail(machine, "rank %d has the bad peer %d", self, peer);
            if (action->kind != TT_SEND)
                continue;
            int *list = &matcher->to_rank[stand_in(machine, peer)];

            matcher->sends[++count] = (send_t){i, j, channel(machine, self, peer), *list};
            *list = count;
        }
    }
    return true;
}

static bool match_rank(matcher_t *matcher, int index)
{
    machine_t *machine = matcher->machine;
    const rank_t *rank = &machine->ranks[index];
    int self = rank->shape.rank, unmatched = 0;

    for (int i = matcher->to_rank[index], next; i != 0; i = next, unmatched++) {
        next = matcher->sends[i].next;
        matcher->sends[i].next = matcher->in_channel[matcher->sends[i].channel];
        matcher->in_channel[matcher->sends[i].channel] = i;
    }
    for (int j = 0; j < rank->schedule.action_count; j++) {
        const tt_action_t *action = &rank->schedule.actions[j];

        if (action->kind != TT_RECV && action->kind != TT_RECV_REDUCE)
            continue;
        int *list = &matcher->in_channel[channel(machine, action->peer, self)];
        send_t send = matcher->sends[*list];

        if (*list == 0)
            return machine_fail(machine, "a receive of rank %d has no send", self);
        *list = send.next;
        unmatched--;
        rank->progress[j] = (progress_t){.peer = send.rank, .peer_action = send.action};
        machine->ranks[send.rank].progress[send.action] =
            (progress_t){.peer = index, .peer_action = j};
    }
    return unmatched == 0 || machine_fail(machine, "a send to rank %d has no receive", self);
}

bool machine_match(machine_t *machine)
{
    size_t ranks = (size_t)machine->sample.count, actions = 0;

    for (size_t i = 0; i < ranks; i++)
        actions += (size_t)machine->ranks[i].schedule.action_count;
    matcher_t matcher = {machine, allocate(actions, sizeof(send_t)), allocate(ranks, sizeof(int)),
                         allocate(2 * ranks, sizeof(int))};
    bool matched = list_sends(&matcher);

    for (int i = 0; i < machine->sample.count && matched; i++)
        matched = match_rank(&matcher, i);
    free(matcher.sends);
    free(matcher.to_rank);
    free(matcher.in_channel);
    return matched;
}

static bool may_start(const rank_t *rank, int slice)
{
    const tt_action_t *action = &rank->schedule.actions[rank->next];
    const int *dependencies = rank->schedule.dependencies + action->first_dependency;

    for (int i = 0; i < action->dependency_count; i++)
        if (rank->progress[dependencies[i]].ended <= slice)
            return false;
    return rank->progress[rank->next].ended == slice;
}

static void advance(machine_t *machine, int index)
{
    rank_t *rank = &machine->ranks[index];

    for (; rank->pipeline_step < machine->slices + rank->schedule.stages - 1;
         rank->pipeline_step++, rank->next = 0) {
        for (; rank->next < rank->schedule.action_count; rank->next++) {
            int slice = rank->pipeline_step - rank->schedule.actions[rank->next].stage;

            if (slice < 0 || slice >= machine->slices)
                continue;
            if (!may_start(rank, slice))
                return;
            rank->progress[rank->next].started++;
            machine->on_start(machine->context, index, rank->next);
        }
    }
}

void machine_start(machine_t *machine)
{
    for (int i = 0; i < machine->sample.count; i++) {
        rank_t *rank = &machine->ranks[i];

        rank->pipeline_step = rank->next = 0;
        for (int j = 0; j < rank->schedule.action_count; j++)
            rank->progress[j].started = rank->progress[j].ended = 0;
    }
    for (int i = 0; i < machine->sample.count; i++)
        advance(machine, i);
}

void machine_end(machine_t *machine, int rank, int action)
{
    machine->ranks[rank].progress[action].ended++;
    advance(machine, rank);
}

bool machine_finished(machine_t *machine)
{
    for (int i = 0; i < machine->sample.count; i++)
        for (int j = 0; j < machine->ranks[i].schedule.action_count; j++)
            if (machine->ranks[i].progress[j].ended < machine->slices)
                return machine_fail(machine, "deadlock: action %d of rank %d never ends", j,
                                    machine->ranks[i].shape.rank);
    return true;
}
