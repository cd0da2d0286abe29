#include "engine/fast_path.h"

/* ---- Making one ---- */

/* Whether the place of an action's i-th piece continues those before it. */
static bool continues(tt_place_t place, int i, tt_operand_t *operand)
{
    int index = place.buffer == TT_SCRATCH ? place.slot : place.block;

    if (i == 0)
        *operand = (tt_operand_t){place.buffer, (uint32_t)index};
    return operand->buffer == place.buffer && operand->index + i == index;
}

/* False unless each of the action's operands is one contiguous range. */
static bool make_step(const tt_schedule_t *schedule, bool are_blocks_equal, int index,
                      tt_fast_step_t *step)
{
    const tt_action_t *action = &schedule->actions[index];
    const tt_piece_t *piece = schedule->pieces + action->first_piece;
    tt_action_kind_t kind = action->kind;

    *step = (tt_fast_step_t){.kind = (uint8_t)kind,
                             .action = (uint8_t)index,
                             .incoming_first = action->incoming_first,
                             .blocks = (uint32_t)action->piece_count};
    for (int i = 0; i < action->piece_count; i++, piece++) {
        int block = kind == TT_SEND ? piece->from.block : piece->to.block;

        if (i == 0)
            step->block = (uint32_t)block;
        if ((!are_blocks_equal && block != (int)step->block + i) ||
            (kind != TT_SEND && !continues(piece->to, i, &step->to)) ||
            (kind != TT_RECV && !continues(piece->from, i, &step->from)) ||
            (kind == TT_REDUCE && !continues(piece->other, i, &step->other)))
            return false;
    }
    return true;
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

void tt_fast_path_make(const tt_schedule_t *schedule, const tt_shape_t *shape,
                       tt_transport_t *transport, tt_fast_path_t *path)
{
    uint32_t made = 0;

    path->step_count = -1;
    path->blocks = schedule->blocks;
    if (schedule->stages != 1 || schedule->action_count > TT_FAST_PATH_STEPS || shape->widened)
        return;
    for (int i = 0; i < schedule->action_count; i++) {
        int index = next_action(schedule, made);
        tt_fast_step_t *step = &path->steps[i];

        if (!make_step(schedule, tt_collective_is_per_rank(shape->collective), index, step))
            return;
        if (step->kind <= TT_RECV_REDUCE) {
            step->peer = tt_transport_peer(transport, schedule->actions[index].peer);
            if (!step->peer || !step->peer->link->fast_send)
                return;
        }
        made |= (uint32_t)1 << index;
    }
    path->step_count = schedule->action_count;
}

/* ---- Running one. It finds the same addresses as geometry.h does for a single slice. ---- */

typedef struct {
    const tt_operation_t *operation;
    bool is_uneven; /* each block has its own address and length */
    char *bases[3]; /* by tt_buffer_t, like the next */
    size_t strides[3];
    size_t block_bytes;
    size_t vector_bytes; /* SIZE_MAX if every block is whole */
} view_t;

TT_INLINE char *address(const view_t *view, tt_operand_t operand)
{
    if (view->is_uneven && operand.buffer != TT_SCRATCH)
        return view->operation->layouts[operand.buffer].blocks[operand.index];
    return view->bases[operand.buffer] + operand.index * view->strides[operand.buffer];
}

/* TT_SHORT_BYTES or more if the step is not for the fast path. */
TT_INLINE size_t length(const view_t *view, const tt_fast_step_t *step)
{
    if (view->is_uneven) {
        tt_buffer_t buffer = step->kind == TT_SEND ? step->from.buffer : step->to.buffer;
        const size_t *lengths = view->operation->layouts[buffer == TT_OUTPUT].lengths;

        return step->blocks == 1 ? lengths[step->block] * view->operation->plan.unit
                                 : step->blocks * TT_SHORT_BYTES;
    }

    size_t before = tt_min(step->block * view->block_bytes, view->vector_bytes);
    return tt_min(step->blocks * view->block_bytes, view->vector_bytes - before);
}

/* `incoming` is what a receive got; the other kinds ignore it. */
TT_INLINE void store(const view_t *view, const tt_fast_step_t *step, const char *incoming,
                     size_t bytes)
{
    const tt_plan_t *plan = &view->operation->plan;

    if (!bytes)
        return;

    char *to = address(view, step->to);
    const char *from = step->kind == TT_RECV ? incoming : address(view, step->from);
    if (step->kind == TT_RECV_REDUCE)
        tt_reduce(&plan->reducer, to, step->incoming_first ? incoming : from,
                  step->incoming_first ? from : incoming, bytes);
    else if (step->kind == TT_REDUCE)
        tt_reduce(&plan->reducer, to, from, address(view, step->other), bytes);
    else if (TT_UNLIKELY(step->kind == TT_FINISH))
        plan->finish(to, from, bytes / plan->unit, plan->divisor);
    else
        memmove(to, from, bytes);
}

TT_INLINE int run(const tt_fast_path_t *path, const view_t *view, unsigned spins)
{
    int made = 0;

    for (; made < path->step_count; made++) {
        const tt_fast_step_t *step = &path->steps[made];
        size_t bytes = length(view, step);
        uint64_t signature = tt_transfer_signature(view->operation->signature, bytes);
        tt_peer_t *peer = step->peer;

        if (TT_UNLIKELY(bytes >= TT_SHORT_BYTES))
            break;
        if (step->kind == TT_SEND) {
            const char *data = bytes ? address(view, step->from) : NULL;

            if (TT_UNLIKELY(!peer->link->fast_send(peer, data, bytes, signature)))
                break;
            peer->bytes_sent += bytes;
        } else if (step->kind <= TT_RECV_REDUCE) {
            const char *incoming = peer->link->fast_recv(peer, bytes, signature, spins);

            if (TT_UNLIKELY(!incoming))
                break;
            store(view, step, incoming, bytes);
            peer->link->fast_release(peer);
        } else {
            store(view, step, NULL, bytes);
        }
    }
    return made;
}

int tt_fast_path_run(const tt_fast_path_t *path, const tt_operation_t *operation, char *scratch,
                     unsigned spins)
{
    const tt_plan_t *plan = &operation->plan;
    const tt_layout_t *in = &operation->layouts[TT_INPUT];
    const tt_layout_t *out = &operation->layouts[TT_OUTPUT];
    bool is_cut = path->blocks > 1 && !tt_collective_is_per_rank(plan->shape.collective);
    size_t bytes = operation->count * plan->unit;
    size_t block =
        is_cut ? tt_divide_up(operation->count, (size_t)path->blocks) * plan->unit : bytes;

    if (block >= TT_SHORT_BYTES || block > plan->slice_bytes)
        return 0;
    if (in->blocks)
        return run(
            path,
            &(view_t){operation, true, .bases[TT_SCRATCH] = scratch, .strides[TT_SCRATCH] = block},
            spins);
    return run(path,
               &(view_t){operation,
                         false,
                         {in->base, out->base, scratch},
                         {in->single ? 0 : block, out->single ? 0 : block, block},
                         block,
                         is_cut ? bytes : SIZE_MAX},
               spins);
}
