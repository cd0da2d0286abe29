#include "hccl/check/access.h"

#include <inttypes.h>
#include <stdio.h>

#include "hccl/check/order.h"
#include "hccl/check/unwritten.h"

#define ACTION "hccl access"
#define MAX_RELIANCES 16
#define WRITE_AWAITED_SECONDS 1.0

/* The owner's answer. */
typedef struct {
    enum { CLEAN, RACE, UNWRITTEN, NO_MEMORY } verdict;
    tt_hccl_conflict_t culprit; /* an unwritten range has only the place */
    uint32_t reliance_count;
    tt_hccl_conflict_t reliances[MAX_RELIANCES]; /* conflicts whose order hangs on one wait */
} findings_t;

typedef struct {
    const tt_hccl_clock_t *clock;
    findings_t *findings;
} search_t;

static bool needs_hop(const tt_hccl_tick_t *known, int hop, const tt_hccl_access_t *earlier)
{
    return earlier->origin.time > known->time - known->hops[hop].gain;
}

static void judge_conflict(const tt_hccl_access_t *earlier, void *context)
{
    const search_t *search = context;
    findings_t *findings = search->findings;
    tt_hccl_tick_t known = tt_hccl_clock_find(search->clock, earlier->origin.actor);
    uint32_t i = 0;

    if (findings->verdict == RACE)
        return;
    if (earlier->origin.time > known.time) {
        findings->verdict = RACE;
        findings->culprit.earlier = *earlier;
        return;
    }

    if (!needs_hop(&known, TT_HCCL_FIRST_HOP, earlier) &&
        !needs_hop(&known, TT_HCCL_LAST_HOP, earlier))
        return;

    /* An actor's latest access stands for its others. */
    while (i < findings->reliance_count &&
           findings->reliances[i].earlier.origin.actor != known.actor)
        i++;
    if (i == MAX_RELIANCES || findings->reliances[i].earlier.origin.time >= earlier->origin.time)
        return;
    findings->reliances[i].earlier = *earlier;
    findings->reliance_count += i == findings->reliance_count;
}

static void name_place(HcclComm comm, const tt_hccl_region_t *region, tt_hccl_conflict_t *conflict)
{
    tt_hccl_range_t range = conflict->earlier.range;
    char whole[48] = "the HCCL buffer";

    if (!region) {
        snprintf(conflict->place, sizeof conflict->place,
                 "%" PRIuPTR " bytes of host memory at %#" PRIxPTR " on rank %u",
                 range.end - range.begin, range.begin, comm->rank);
        return;
    }
    if (region->kind == TT_HCCL_ALLOCATION)
        snprintf(whole, sizeof whole, "the allocation at %p", region->base);
    snprintf(conflict->place, sizeof conflict->place,
             "bytes %" PRIuPTR " to %" PRIuPTR " of %.40s of rank %u",
             range.begin - (uintptr_t)region->base, range.end - 1 - (uintptr_t)region->base, whole,
             comm->rank);
}

/* With the lock held. `findings` starts as all zeros. */
static void examine(HcclComm comm, tt_hccl_region_t *region, const tt_hccl_access_t *access,
                    const tt_hccl_clock_t *clock, findings_t *findings)
{
    tt_hccl_shadow_t *shadow = &comm->checker->shadow;

    tt_hccl_shadow_conflicts(shadow, access, judge_conflict, &(search_t){clock, findings});
    if (findings->verdict == CLEAN && tt_hccl_shadow_add(shadow, access) != HCCL_SUCCESS)
        findings->verdict = NO_MEMORY;
    if (findings->verdict == CLEAN && region && access->mode == TT_HCCL_WRITES) {
        tt_hccl_mark_written(region, access->range);
    } else if (findings->verdict == CLEAN && region) {
        tt_hccl_range_t unwritten = tt_hccl_find_unwritten(region, access->range);

        findings->culprit.earlier.range = unwritten;
        findings->verdict = unwritten.begin < unwritten.end ? UNWRITTEN : CLEAN;
    }
    if (findings->verdict == RACE || findings->verdict == UNWRITTEN)
        name_place(comm, region, &findings->culprit);
    for (uint32_t i = 0; i < findings->reliance_count; i++)
        name_place(comm, region, &findings->reliances[i]);
}

/* Most such reads have only overtaken their write. The read is in the shadow by now, so that write
 * will be reported as a race that names both tasks, which is the better report. */
static HcclResult report_unwritten(HcclComm comm, const tt_hccl_access_t *access, const char *place)
{
    double deadline = tutti_run_time() + WRITE_AWAITED_SECONDS;

    while (tutti_run_time() < deadline) {
        TT_HCCL_TRY(tt_hccl_result(tutti_comm_status(comm->core)));
        nanosleep(&(struct timespec){.tv_nsec = 5000000}, NULL);
    }
    return tt_hccl_refuse("read of uninitialized memory: nothing has written %s\n    read by %s\n"
                          "    a write is missing, or is still to come and would be a race",
                          place, access->origin.text);
}

static HcclResult conclude(HcclComm comm, const findings_t *findings,
                           const tt_hccl_access_t *access, const tt_hccl_clock_t *clock)
{
    if (findings->verdict == RACE)
        return tt_hccl_report_race(&findings->culprit, access, "no chain of notifies orders them");
    if (findings->verdict == UNWRITTEN)
        return report_unwritten(comm, access, findings->culprit.place);
    if (findings->verdict == NO_MEMORY)
        return tt_hccl_no_memory("the accesses that TUTTI_HCCL_CHECK remembers");

    for (uint32_t i = 0; i < findings->reliance_count; i++) {
        const tt_hccl_conflict_t *conflict = &findings->reliances[i];
        tt_hccl_tick_t known = tt_hccl_clock_find(clock, conflict->earlier.origin.actor);

        for (int hop = 0; hop < TT_HCCL_HOPS; hop++)
            if (needs_hop(&known, hop, &conflict->earlier))
                TT_HCCL_TRY(tt_hccl_rely_on_wait(comm, known.hops[hop], conflict, access, clock));
    }
    return HCCL_SUCCESS;
}

HcclResult tt_hccl_check_local(HcclComm comm, tt_hccl_region_t *region,
                               const tt_hccl_access_t *access, const tt_hccl_clock_t *clock)
{
    findings_t findings = {.verdict = CLEAN};

    if (access->range.begin == access->range.end)
        return HCCL_SUCCESS;
    pthread_mutex_lock(&comm->lock);
    examine(comm, region, access, clock, &findings);
    pthread_mutex_unlock(&comm->lock);
    return conclude(comm, &findings, access, clock);
}

static tutti_status_t serve(const tutti_action_run_t *run, void *context)
{
    HcclComm comm = context;
    tt_hccl_access_t access = ((const tt_hccl_request_t *)run->argument)->access;
    tt_hccl_clock_t clock = tt_hccl_clock_of_request(run);

    access.range.begin += (uintptr_t)comm->buffer;
    access.range.end += (uintptr_t)comm->buffer;
    pthread_mutex_lock(&comm->lock);
    if (!comm->stopping)
        examine(comm, comm->buffer_region, &access, &clock, run->result);
    pthread_mutex_unlock(&comm->lock);
    return TUTTI_OK;
}

HcclResult tt_hccl_serve_accesses(HcclComm comm)
{
    return tt_hccl_result(tutti_action_register(comm->core, ACTION, serve, comm));
}

HcclResult tt_hccl_check_remote(HcclComm comm, int peer, const tt_hccl_access_t *access,
                                const tt_hccl_clock_t *clock)
{
    findings_t findings;

    TT_HCCL_TRY(tt_hccl_check_ask(comm, ACTION, &peer, 1, &(tt_hccl_request_t){.access = *access},
                                  clock, &findings, sizeof findings));
    return conclude(comm, &findings, access, clock);
}
