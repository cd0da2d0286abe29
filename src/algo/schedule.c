/* Runs an algorithm, and writes out its actions with their dependencies. */
#include "algo/schedule.h"

#include <stdlib.h>
#include <string.h>

#include "algo/algorithm.h"
#include "algo/program.h"
#include "util/names.h"

/* Actions and readers are counted from 1 here, so that 0 means none. */
typedef struct {
    int writer, last_reader;
} cell_t;

typedef struct {
    int action, previous;
} reader_t;

typedef struct {
    const tt_builder_t *builder;
    tt_schedule_t *schedule;
    const int *host_of;
    cell_t *cells;
    reader_t *readers;
    cell_t signals; /* its readers are the empty receives since the last empty send */
    int *needed_by; /* the latest action to depend on each action */
    int remote_receives[TT_REMOTE_RECEIVES]; /* a ring of the latest */
    int reader_count, dependency_count, remote_receive_count;
} writer_t;

bool tt_has_input(const tt_shape_t *shape, int block)
{
    switch (shape->collective) {
    case TUTTI_ALLGATHER:
    case TUTTI_ALLGATHERV:
    case TUTTI_GATHER:
    case TUTTI_GATHERV:
        return block == shape->rank;
    case TUTTI_BROADCAST:
    case TUTTI_SCATTER:
    case TUTTI_SCATTERV:
        return shape->rank == shape->root;
    default:
        return shape->collective != TUTTI_BARRIER;
    }
}

bool tt_has_output(const tt_shape_t *shape, int block)
{
    switch (shape->collective) {
    case TUTTI_REDUCE_SCATTER:
    case TUTTI_REDUCE_SCATTERV:
    case TUTTI_SCATTER:
    case TUTTI_SCATTERV:
        return block == shape->rank;
    case TUTTI_REDUCE:
    case TUTTI_GATHER:
    case TUTTI_GATHERV:
        return shape->rank == shape->root;
    case TUTTI_EXSCAN:
        return shape->rank > 0;
    default:
        return shape->collective != TUTTI_BARRIER;
    }
}

static cell_t *cell_of(const writer_t *writer, int value)
{
    const tt_builder_t *builder = writer->builder;
    tt_place_t place = builder->values[value].place;

    if (place.buffer == TT_SCRATCH)
        return &writer->cells[2 * builder->blocks + place.slot];
    if (place.buffer == TT_INPUT && !builder->shape->in_place)
        return &writer->cells[builder->blocks + place.block];
    return &writer->cells[place.block];
}

static void depend_on(writer_t *writer, int earlier)
{
    tt_schedule_t *schedule = writer->schedule;
    int action = schedule->action_count;

    if (earlier == 0 || earlier == action || writer->needed_by[earlier] == action)
        return;
    writer->needed_by[earlier] = action;
    schedule->dependencies[writer->dependency_count++] = earlier - 1;
    schedule->actions[action - 1].dependency_count++;
}

static void note_read(writer_t *writer, cell_t *cell)
{
    depend_on(writer, cell->writer);
    writer->readers[++writer->reader_count] =
        (reader_t){writer->schedule->action_count, cell->last_reader};
    cell->last_reader = writer->reader_count;
}

static void note_write(writer_t *writer, cell_t *cell)
{
    if (cell->last_reader == 0) /* or else the readers have waited for it */
        depend_on(writer, cell->writer);
    for (int i = cell->last_reader; i != 0; i = writer->readers[i].previous)
        depend_on(writer, writer->readers[i].action);
    *cell = (cell_t){.writer = writer->schedule->action_count};
}

static void begin_action(writer_t *writer, const tt_step_t *step)
{
    tt_schedule_t *schedule = writer->schedule;
    bool is_message = step->kind <= TT_RECV_REDUCE;

    schedule->actions[schedule->action_count++] = (tt_action_t){
        .kind = step->kind == TT_RECV_REDUCE ? TT_RECV : step->kind, /* until it has a piece */
        .peer = is_message ? step->peer : -1,
        .stage = step->stage,
        .incoming_first = step->incoming_first,
        .first_piece = schedule->piece_count,
        .first_dependency = writer->dependency_count,
    };
    schedule->stages = step->stage + 1;
}

static void limit_remote_receives(writer_t *writer, const tt_step_t *step)
{
    if ((step->kind != TT_RECV && step->kind != TT_RECV_REDUCE) ||
        writer->host_of[step->peer] == writer->host_of[writer->builder->shape->rank])
        return;

    int *oldest = &writer->remote_receives[writer->remote_receive_count++ % TT_REMOTE_RECEIVES];
    depend_on(writer, *oldest);
    *oldest = writer->schedule->action_count;
}

static void add_piece(writer_t *writer, const tt_step_t *step)
{
    tt_schedule_t *schedule = writer->schedule;
    tt_action_t *action = &schedule->actions[schedule->action_count - 1];
    const tt_value_t *values = writer->builder->values;

    action->kind = step->kind;
    action->piece_count++;
    schedule->pieces[schedule->piece_count++] =
        (tt_piece_t){values[step->to].place, values[step->from].place, values[step->other].place};
    if (step->from != TT_UNSET)
        note_read(writer, cell_of(writer, step->from));
    if (step->other != TT_UNSET)
        note_read(writer, cell_of(writer, step->other));
    if (step->to != TT_UNSET)
        note_write(writer, cell_of(writer, step->to));
}

/* An empty message touches no memory, but a signal must pass on those that came before it. */
static void add_signal(writer_t *writer, const tt_step_t *step)
{
    if (step->kind == TT_SEND) {
        note_write(writer, &writer->signals);
        writer->signals.writer = 0;
    } else {
        note_read(writer, &writer->signals);
    }
}

static void write_actions(tt_builder_t *builder, const int *host_of, tt_schedule_t *schedule)
{
    writer_t writer = {
        .builder = builder,
        .schedule = schedule,
        .host_of = host_of,
        .cells = tt_allocate(builder, 2 * builder->blocks + builder->slot_count, sizeof(cell_t)),
        .readers = tt_allocate(builder, 2 * builder->step_count + 1, sizeof(reader_t)),
        .needed_by = tt_allocate(builder, builder->action_count + 1, sizeof(int)),
    };
    int open_action = -1;

    for (int i = 0; i < builder->step_count; i++) {
        const tt_step_t *step = &builder->steps[i];

        if (step->kind == TT_COPY && cell_of(&writer, step->to) == cell_of(&writer, step->from))
            continue;
        if (step->action != open_action) {
            begin_action(&writer, step);
            limit_remote_receives(&writer, step);
        }
        open_action = step->action;
        if (step->to != TT_UNSET || step->from != TT_UNSET)
            add_piece(&writer, step);
        else
            add_signal(&writer, step);
    }
}

static bool carry_the_same(const tt_schedule_t *schedule, const tt_action_t *a,
                           const tt_action_t *b)
{
    if (a->stage != b->stage || a->piece_count != b->piece_count ||
        a->dependency_count != b->dependency_count)
        return false;
    for (int i = 0; i < a->piece_count; i++) {
        const tt_place_t *from_a = &schedule->pieces[a->first_piece + i].from;
        const tt_place_t *from_b = &schedule->pieces[b->first_piece + i].from;

        if (from_a->buffer != from_b->buffer || from_a->block != from_b->block ||
            from_a->slot != from_b->slot)
            return false;
    }
    /* Whatever wrote to those places in between would be a dependency of the later one alone. */
    return memcmp(schedule->dependencies + a->first_dependency,
                  schedule->dependencies + b->first_dependency,
                  (size_t)a->dependency_count * sizeof(int)) == 0;
}

static void count_readers(tt_schedule_t *schedule, const tt_topology_t *topology, int rank)
{
    tt_action_t *original = NULL;

    for (int i = 0; i < schedule->action_count; i++) {
        tt_action_t *action = &schedule->actions[i];

        if (action->kind != TT_SEND)
            continue;
        if (!original || !carry_the_same(schedule, original, action))
            original = action;
        action->original = (int)(original - schedule->actions);
        original->readers += topology->host_of[action->peer] == topology->host_of[rank];
    }
}

/* An operand adds at most two dependencies: on its writer, and of the next writer on it. A receive
 * has an operand less than a reduction, which leaves room for its limit. */
static void make_room(tt_builder_t *builder, tt_schedule_t *schedule)
{
    size_t steps = (size_t)builder->step_count + 1;

    schedule->actions = calloc((size_t)builder->action_count + 1, sizeof(tt_action_t));
    schedule->pieces = malloc(steps * sizeof(tt_piece_t));
    schedule->dependencies = malloc(5 * steps * sizeof(int));
    if (!schedule->actions || !schedule->pieces || !schedule->dependencies)
        longjmp(builder->out_of_memory, 1);
}

static void build(tt_builder_t *builder, const tt_algorithm_t *algorithm,
                  const tt_topology_t *topology, tt_schedule_t *schedule)
{
    const tt_shape_t *shape = builder->shape;
    tt_levels_t levels;
    tt_team_t team = {
        .builder = builder,
        .topology = topology,
        .shape = shape,
        .algorithm = algorithm,
        .level = levels.list,
        .size = topology->size,
        .rank = shape->rank,
        .root = tt_collective_has_root(shape->collective) ? shape->root : 0,
    };

    if (algorithm->across)
        tt_levels_find(topology, tt_shape_takes_domains(shape),
                       tt_allocate(builder, topology->hosts, sizeof(int)), &levels);
    schedule->blocks = tt_algorithm_blocks(algorithm, team.level, team.size);
    team.data = tt_builder_begin(builder, schedule->blocks);
    algorithm->run(&team);
    tt_builder_end(builder);
    tt_place_values(builder);
    make_room(builder, schedule);
    write_actions(builder, topology->host_of, schedule);
    count_readers(schedule, topology, shape->rank);
    schedule->scratch_slots = builder->slot_count;
}

tutti_status_t tt_schedule_build(const tt_algorithm_t *algorithm, const tt_topology_t *topology,
                                 const tt_shape_t *shape, tt_schedule_t *schedule)
{
    tt_builder_t *volatile builder = calloc(1, sizeof(tt_builder_t));

    *schedule = (tt_schedule_t){.stages = 1};
    if (!builder)
        return tt_no_memory("a schedule");
    builder->shape = shape;
    if (setjmp(builder->out_of_memory)) {
        tt_builder_free(builder);
        tt_schedule_free(schedule);
        return tt_no_memory("a schedule");
    }
    build(builder, algorithm, topology, schedule);
    tt_builder_free(builder);
    return TUTTI_OK;
}

void tt_schedule_free(tt_schedule_t *schedule)
{
    free(schedule->actions);
    free(schedule->pieces);
    free(schedule->dependencies);
    *schedule = (tt_schedule_t){0};
}
