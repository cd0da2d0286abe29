#include "engine/executor.h"

#include <stdlib.h>

#include "engine/geometry.h"

/* Large blocks of a vector begin on a cache line if the vector does. */
#define BLOCK_MULTIPLE 64
#define BLOCK_MULTIPLE_FROM 4096
/* With its input, this much data outgrows a core's share of any cache. */
#define NON_TEMPORAL_FROM (12 * TT_MIB)
/* Beyond this, memory is too busy for a detour that only spares a peer some dirty lines. */
#define CACHED_UP_TO (4 * TT_MIB)

static void free_arrays(tt_executor_t *executor)
{
    free(executor->tasks);
    free(executor->active);
    free(executor->iovs);
    free(executor->scratch);
    executor->task_capacity = executor->iov_capacity = executor->scratch_capacity = 0;
}

static TT_COLD tutti_status_t grow(tt_executor_t *executor, size_t tasks, size_t iovs,
                                   size_t scratch)
{
    tasks = tt_max(tasks, executor->task_capacity);
    iovs = tt_max(iovs, executor->iov_capacity);
    if (scratch > executor->scratch_capacity && scratch < TT_SCRATCH_LIMIT / 2)
        scratch *= 2;
    scratch = tt_round_up(tt_max(scratch, executor->scratch_capacity), TT_CACHE_LINE);

    free_arrays(executor);
    executor->tasks = malloc((tasks + 1) * sizeof *executor->tasks);
    executor->active = malloc((tasks + 1) * sizeof(tt_task_t *));
    executor->iovs = malloc((iovs + 1) * sizeof *executor->iovs);
    executor->scratch = aligned_alloc(TT_CACHE_LINE, scratch + TT_CACHE_LINE);
    if (!executor->tasks || !executor->active || !executor->iovs || !executor->scratch)
        return tt_no_memory("a collective's scratch");
    executor->task_capacity = tasks;
    executor->iov_capacity = iovs;
    executor->scratch_capacity = scratch;
    return TUTTI_OK;
}

void tt_executor_free(tt_executor_t *executor)
{
    free_arrays(executor);
    tt_schedules_free(&executor->schedules);
}

static void cut(tt_executor_t *executor, const tt_operation_t *operation, size_t blocks)
{
    size_t slice_bytes = operation->plan.slice_bytes;

    executor->elements = executor->block = operation->count;
    if (tt_collective_is_per_rank(operation->plan.shape.collective)) {
        executor->elements *= blocks;
    } else if (blocks > 1) {
        executor->block = tt_divide_up(operation->count, blocks);
        if (executor->block >= BLOCK_MULTIPLE_FROM)
            executor->block = tt_round_up(executor->block, BLOCK_MULTIPLE);
    }
    executor->slice = executor->block;
    executor->slices = 1;
    if (executor->block * operation->plan.unit > slice_bytes) {
        executor->slice = tt_divide_up(slice_bytes, operation->plan.unit);
        executor->slices = tt_divide_up(executor->block, executor->slice);
    }
}

TT_INLINE size_t call_bytes(const tt_executor_t *executor, const tt_operation_t *operation)
{
    return executor->elements * operation->plan.unit;
}

static void find_last_writes(tt_executor_t *executor, const tt_schedule_t *schedule)
{
    for (int i = 0; i < schedule->action_count; i++) {
        const tt_action_t *action = &schedule->actions[i];

        executor->tasks[i].transfer.non_temporal =
            action->kind != TT_SEND && action->piece_count &&
            schedule->pieces[action->first_piece].to.buffer == TT_OUTPUT;
        for (int d = 0; d < action->dependency_count; d++)
            executor->tasks[schedule->dependencies[action->first_dependency + d]]
                .transfer.non_temporal = false;
    }
}

tutti_status_t tt_executor_begin(tt_executor_t *executor, const tt_topology_t *topology,
                                 tt_transport_t *transport, const tt_operation_t *operation)
{
    const tt_kept_schedule_t *kept = tt_schedules_find(&executor->schedules, &operation->plan);

    if (TT_UNLIKELY(!kept))
        TT_TRY(
            tt_schedules_add(&executor->schedules, &operation->plan, topology, transport, &kept));

    const tt_schedule_t *schedule = &kept->schedule;
    cut(executor, operation, (size_t)schedule->blocks);

    size_t tasks = (size_t)schedule->action_count;
    size_t iovs = (size_t)schedule->piece_count;
    size_t scratch = (size_t)schedule->scratch_slots * executor->slice *
                     operation->plan.reducer.unit *
                     tt_min(executor->slices, (size_t)schedule->stages + 1);
    /* The fast path counts on this, whatever the size of the call that built the schedule. */
    if (kept->fast_path.step_count >= 0)
        scratch = tt_max(scratch, (size_t)schedule->scratch_slots * TT_SHORT_BYTES);
    if (TT_UNLIKELY(tasks > executor->task_capacity || iovs > executor->iov_capacity ||
                    scratch > executor->scratch_capacity))
        TT_TRY(grow(executor, tasks, iovs, scratch));
    for (size_t i = 0; i < tasks; i++) {
        executor->tasks[i].slices_ended = 0;
        executor->tasks[i].transfer.non_temporal = false;
    }
    if (call_bytes(executor, operation) >= NON_TEMPORAL_FROM && !operation->plan.shape.in_place)
        find_last_writes(executor, schedule);
    executor->operation = operation;
    executor->schedule = schedule;
    executor->fast_path = &kept->fast_path;
    executor->pipeline_step = 0;
    executor->next_action = executor->active_count = 0;
    return TUTTI_OK;
}

void tt_executor_skip(tt_executor_t *executor, int steps)
{
    for (int i = 0; i < steps; i++)
        executor->tasks[executor->fast_path->steps[i].action].slices_ended = 1;
}

static void run_locally(const tt_executor_t *executor, const tt_action_t *action, bool non_temporal,
                        size_t slice)
{
    const tt_plan_t *plan = &executor->operation->plan;
    const tt_piece_t *piece = executor->schedule->pieces + action->first_piece;

    for (int i = 0; i < action->piece_count; i++, piece++) {
        size_t count = tt_extent(executor, piece->to, slice);

        if (!count)
            continue;
        char *to = tt_address(executor, piece->to, slice);
        const char *from = tt_address(executor, piece->from, slice);
        if (action->kind == TT_COPY)
            tt_store(NULL, non_temporal, to, NULL, from, count * plan->reducer.unit);
        else if (action->kind == TT_REDUCE)
            tt_store(&plan->reducer, non_temporal, to, from,
                     tt_address(executor, piece->other, slice), count * plan->reducer.unit);
        else if (action->kind == TT_WIDEN)
            plan->widen(to, from, count);
        else
            plan->finish(to, from, count, plan->divisor);
    }
}

/* Turns the action's pieces into runs of memory, joining neighbours. */
TT_INLINE tt_iov_iter_t find_iovs(const tt_executor_t *executor, const tt_action_t *action,
                                  size_t slice)
{
    const tt_piece_t *piece = executor->schedule->pieces + action->first_piece;
    tt_iov_t *next = executor->iovs + action->first_piece;
    tt_iov_iter_t iter = {next, 0, 0};
    bool reduces = action->kind == TT_RECV_REDUCE;

    for (int i = 0; i < action->piece_count; i++, piece++) {
        tt_place_t place = action->kind == TT_SEND ? piece->from : piece->to;
        size_t bytes = tt_extent(executor, place, slice) * executor->operation->plan.reducer.unit;

        if (!bytes)
            continue;
        char *data = tt_address(executor, place, slice);
        const char *own = reduces ? tt_address(executor, piece->from, slice) : data;
        if (iter.left && next[-1].data + next[-1].bytes == data &&
            next[-1].own + next[-1].bytes == own)
            next[-1].bytes += bytes;
        else
            *next++ = (tt_iov_t){data, own, bytes};
        iter.left += bytes;
    }
    return iter;
}

/* What the link learns of a send's first slice holds for the later ones too. */
TT_INLINE void describe_send(const tt_executor_t *executor, const tt_action_t *action,
                             tt_transfer_t *transfer)
{
    const tt_shape_t *shape = &executor->operation->plan.shape;
    bool is_cached = call_bytes(executor, executor->operation) <= CACHED_UP_TO;
    bool is_overwritten = shape->collective == TUTTI_ALLREDUCE && shape->in_place;

    transfer->is_hot = is_overwritten || (is_cached && action->dependency_count > 0);
    transfer->may_be_rewritten = is_cached && !transfer->is_hot;
    transfer->is_exchanged = transfer->may_be_rewritten &&
                             tt_collective_synchronizes(shape->collective) &&
                             !tt_collective_reduces(shape->collective);
}

TT_INLINE tt_progress_t start(tt_executor_t *executor, tt_transport_t *transport,
                              const tt_action_t *action, tt_transfer_t *transfer, size_t slice)
{
    const tt_operation_t *operation = executor->operation;

    if (action->kind > TT_RECV_REDUCE) {
        run_locally(executor, action, transfer->non_temporal, slice);
        return TT_DONE;
    }
    transfer->iter = find_iovs(executor, action, slice);
    /* An empty message travels once, for the sake of its signature. */
    if (!transfer->iter.left && slice > 0)
        return TT_DONE;
    transfer->reducer = action->kind == TT_RECV_REDUCE ? &operation->plan.reducer : NULL;
    transfer->signature = operation->signature;
    transfer->unit = operation->plan.reducer.unit;
    transfer->incoming_first = action->incoming_first;
    if (action->kind != TT_SEND)
        return tt_transport_recv(transport, action->peer, transfer);

    transfer->is_first_slice = slice == 0;
    if (slice == 0)
        describe_send(executor, action, transfer);
    transfer->readers = executor->schedule->actions[action->original].readers;
    transfer->content = slice * (size_t)executor->schedule->action_count + (size_t)action->original;
    return tt_transport_send(transport, action->peer, transfer);
}

TT_INLINE bool is_ready(const tt_executor_t *executor, const tt_action_t *action,
                        const tt_task_t *task, size_t slice)
{
    for (int i = 0; i < action->dependency_count; i++) {
        int dependency = executor->schedule->dependencies[action->first_dependency + i];

        if (executor->tasks[dependency].slices_ended <= slice)
            return false;
    }
    return task->slices_ended == slice;
}

/* Starts what it can of this pipeline step. Gives TT_DONE once all of it has started. */
TT_INLINE tt_progress_t start_beat(tt_executor_t *executor, tt_transport_t *transport)
{
    const tt_schedule_t *schedule = executor->schedule;
    tt_progress_t result = TT_IDLE;

    for (; executor->next_action < schedule->action_count; executor->next_action++) {
        const tt_action_t *action = &schedule->actions[executor->next_action];
        tt_task_t *task = &executor->tasks[executor->next_action];
        size_t slice = executor->pipeline_step -
                       (size_t)action->stage; /* wraps before its first pipeline step */

        if (slice >= executor->slices || task->slices_ended > slice)
            continue;
        if (!is_ready(executor, action, task, slice))
            return result;
        tt_progress_t step = start(executor, transport, action, &task->transfer, slice);
        if (step == TT_DONE)
            task->slices_ended++;
        else if (TT_LIKELY(step != TT_FAILED))
            executor->active[executor->active_count++] = task;
        else
            return TT_FAILED;
        result = TT_MOVED;
    }
    executor->next_action = 0;
    executor->pipeline_step++;
    return TT_DONE;
}

TT_INLINE tt_progress_t advance_active(tt_executor_t *executor, tt_transport_t *transport)
{
    tt_progress_t result = TT_IDLE;
    int kept = 0;

    for (int i = 0; i < executor->active_count; i++) {
        tt_task_t *task = executor->active[i];
        tt_progress_t step = task->transfer.advance(transport, &task->transfer);

        if (TT_UNLIKELY(step == TT_FAILED))
            return TT_FAILED;
        if (step == TT_DONE)
            task->slices_ended++;
        else
            executor->active[kept++] = task;
        if (step != TT_IDLE)
            result = TT_MOVED;
    }
    executor->active_count = kept;
    return result;
}

tt_progress_t tt_executor_advance(tt_executor_t *executor, tt_transport_t *transport)
{
    size_t pipeline_steps = executor->slices + (size_t)executor->schedule->stages - 1;
    tt_progress_t result = advance_active(executor, transport);

    if (result != TT_FAILED && executor->pipeline_step < pipeline_steps) {
        tt_progress_t step = start_beat(executor, transport);

        if (step != TT_IDLE)
            result = step == TT_FAILED ? TT_FAILED : TT_MOVED;
    }
    return result != TT_FAILED && executor->pipeline_step >= pipeline_steps &&
                   !executor->active_count
               ? TT_DONE
               : result;
}
