/* Works a schedule out into a fast path. */
#include "engine/geometry.h"

static bool extend(const tt_executor_t *executor, tt_place_t place, size_t bytes_so_far,
                   tt_operand_t *operand)
{
    size_t offset = tt_offset(executor, place, 0);

    if (bytes_so_far == 0)
        *operand = (tt_operand_t){place.buffer, (uint32_t)offset};
    return operand->buffer == place.buffer && operand->offset + bytes_so_far == offset;
}

/* False unless the action is short, and each of its operands one contiguous range. */
static bool make_step(const tt_executor_t *executor, tt_transport_t *transport, int index,
                      tt_fast_step_t *step)
{
    const tt_action_t *action = &executor->schedule->actions[index];
    const tt_piece_t *piece = executor->schedule->pieces + action->first_piece;
    tt_action_kind_t kind = action->kind;

    *step = (tt_fast_step_t){
        .kind = (uint8_t)kind, .action = (uint8_t)index, .incoming_first = action->incoming_first};
    for (int i = 0; i < action->piece_count; i++, piece++) {
        size_t bytes = tt_extent(executor, kind == TT_SEND ? piece->from : piece->to, 0) *
                       executor->operation->plan.unit;

        if (!bytes)
            continue;
        if (step->bytes + bytes >= TT_SHORT_BYTES ||
            (kind != TT_SEND && !extend(executor, piece->to, step->bytes, &step->to)) ||
            (kind != TT_RECV && !extend(executor, piece->from, step->bytes, &step->from)) ||
            (kind == TT_REDUCE && !extend(executor, piece->other, step->bytes, &step->other)))
            return false;
        step->bytes += (uint32_t)bytes;
    }
    if (kind > TT_RECV_REDUCE)
        return kind <= TT_REDUCE;
    step->peer = tt_transport_peer(transport, action->peer);
    return step->peer && step->peer->link->fast_send;
}

static bool may_go_first(const tt_schedule_t *schedule, int index, uint32_t made)
{
    const tt_action_t *action = &schedule->actions[index];

    for (int i = 0; i < action->dependency_count; i++)
        if (!(made >> schedule->dependencies[action->first_dependency + i] & 1))
            return false;
    return true;
}

/* A fast path waits at each receive, so the sends that need nothing from it go ahead of it. */
static int next_action(const tt_schedule_t *schedule, uint32_t made)
{
    int first = __builtin_ctz(~made);

    for (int i = first; i < schedule->action_count; i++)
        if (schedule->actions[i].kind == TT_SEND && !(made >> i & 1))
            return may_go_first(schedule, i, made) ? i : first;
    return first;
}

bool tt_executor_make_fast_path(const tt_executor_t *executor, tt_transport_t *transport,
                                tt_fast_path_t *fast_path)
{
    const tt_schedule_t *schedule = executor->schedule;
    uint32_t made = 0;

    if (executor->slices != 1 || schedule->stages != 1 ||
        schedule->action_count > TT_FAST_PATH_STEPS)
        return false;
    for (fast_path->step_count = 0; fast_path->step_count < schedule->action_count;) {
        int index = next_action(schedule, made);
        tt_fast_step_t *step = &fast_path->steps[fast_path->step_count++];

        if (!make_step(executor, transport, index, step))
            return false;
        made |= (uint32_t)1 << index;
    }
    return true;
}
