/* The life of the checker, and the host's side of it. */
#include "hccl/check/check.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "hccl/check/access.h"
#include "hccl/check/order.h"
#include "hccl/check/unwritten.h"
#include "hccl/thread.h"

HcclResult tt_hccl_start_check(HcclComm comm)
{
    comm->checker = calloc(1, sizeof *comm->checker);
    if (!comm->checker)
        return tt_hccl_no_memory("TUTTI_HCCL_CHECK");
    tt_hccl_shadow_init(&comm->checker->shadow);
    TT_HCCL_TRY(tt_hccl_watch_region(comm->buffer_region));
    TT_HCCL_TRY(tt_hccl_serve_records(comm));
    return tt_hccl_serve_accesses(comm);
}

void tt_hccl_free_check(HcclComm comm)
{
    tt_hccl_checker_t *checker = comm->checker;

    for (size_t id = 0; id < TT_HCCL_ACTORS_PER_RANK; id++)
        free(checker->clocks[id].ticks);
    free(checker->last_operator.ticks);
    tt_hccl_shadow_free(&checker->shadow);
    tt_hccl_free_records(comm);
    free(checker);
}

/* The same addresses serve as host memory and as device memory in turn. */
static void forget(const tt_hccl_region_t *region)
{
    HcclComm comm = region->comm;
    uintptr_t base = (uintptr_t)region->base;

    pthread_mutex_lock(&comm->lock);
    tt_hccl_shadow_forget(&comm->checker->shadow, (tt_hccl_range_t){base, base + region->size});
    pthread_mutex_unlock(&comm->lock);
}

HcclResult tt_hccl_check_allocated(tt_hccl_region_t *region)
{
    forget(region);
    return tt_hccl_watch_region(region);
}

void tt_hccl_check_freed(tt_hccl_region_t *region)
{
    forget(region);
}

HcclResult tt_hccl_check_prepare(tt_hccl_task_t *task)
{
    task->checked = calloc(1, sizeof *task->checked);
    if (!task->checked)
        return tt_hccl_no_memory("a task");
    tt_hccl_describe_site(task->site, task->checked->site);
    return HCCL_SUCCESS;
}

HcclResult tt_hccl_check_enqueue(ThreadHandle thread, const tt_hccl_task_t *task)
{
    HcclComm comm = thread->comm;
    tt_hccl_checker_t *checker = comm->checker;
    tt_hccl_origin_t *origin = &task->checked->origin;

    if (task->kind == TT_TASK_BEGIN && !comm->open_operator) {
        snprintf(checker->open_operator, sizeof checker->open_operator,
                 "in operator %" PRIu64 ", %.75s", comm->operators_begun + 1, task->description);
        tt_hccl_make_printable(checker->open_operator);
    }
    origin->actor = comm->rank * TT_HCCL_ACTORS_PER_RANK + thread->id;
    origin->time = thread->enqueued + 1;
    tt_hccl_format(origin->text, sizeof origin->text, "rank %u, %s, task %" PRIu64 " (%s): %s, %s",
                   comm->rank, thread->name, origin->time, tt_hccl_task_name(task),
                   task->checked->site,
                   comm->open_operator ? checker->open_operator : "outside any operator");
    return tt_hccl_clock_join(&task->checked->host, &checker->clocks[TT_HCCL_HOST_ID]);
}

void tt_hccl_check_release(const tt_hccl_task_t *task)
{
    free(task->checked->host.ticks);
    free(task->checked);
}

/* With the lock held. The copy gets a clock of its own, as other host threads change the host's. */
static HcclResult stamp_host_copy(HcclComm comm, tt_hccl_origin_t *origin, tt_hccl_clock_t *clock)
{
    tt_hccl_clock_t *host = &comm->checker->clocks[TT_HCCL_HOST_ID];

    origin->actor = comm->rank * TT_HCCL_ACTORS_PER_RANK + TT_HCCL_HOST_ID;
    origin->time = ++comm->checker->host_time;
    TT_HCCL_TRY(tt_hccl_clock_advance(host, origin->actor, origin->time));
    return tt_hccl_clock_join(clock, host);
}

HcclResult tt_hccl_check_host_copy(HcclComm comm, const tt_hccl_task_t *copy)
{
    tt_hccl_access_t access = {0};
    tt_hccl_clock_t clock = {0};
    char site[TT_HCCL_SITE_BYTES];

    tt_hccl_describe_site(copy->site, site);
    snprintf(access.origin.text, sizeof access.origin.text, "rank %u, the host: %s", comm->rank,
             site);
    pthread_mutex_lock(&comm->lock);
    HcclResult result = stamp_host_copy(comm, &access.origin, &clock);
    pthread_mutex_unlock(&comm->lock);

    access.mode = TT_HCCL_READS;
    access.range = tt_hccl_range(copy->src, copy->count);
    if (result == HCCL_SUCCESS)
        result = tt_hccl_check_local(comm, copy->src_region, &access, &clock);
    access.mode = TT_HCCL_WRITES;
    access.range = tt_hccl_range(copy->dst, copy->count);
    if (result == HCCL_SUCCESS)
        result = tt_hccl_check_local(comm, copy->dst_region, &access, &clock);
    free(clock.ticks);
    return result;
}

HcclResult tt_hccl_check_synchronized(ThreadHandle thread)
{
    tt_hccl_clock_t *clocks = thread->comm->checker->clocks;

    return tt_hccl_clock_join(&clocks[TT_HCCL_HOST_ID], &clocks[thread->id]);
}

HcclResult tt_hccl_check_leftovers(HcclComm comm)
{
    char lines[TT_HCCL_ERROR_BYTES] = "";

    if (comm->open_operator)
        return tt_hccl_refuse("%s is still %s; HcommOperatorEndOnThread is missing",
                              comm->open_operator->name, comm->checker->open_operator);
    tt_hccl_append_unwaited(lines, comm);
    if (*lines)
        return tt_hccl_refuse("records that nobody waited for; each would release a later wait "
                              "too early, into a race%s",
                              lines);
    return HCCL_SUCCESS;
}
