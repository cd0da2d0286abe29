/* Questions about a communicator. */
#include <inttypes.h>

#include "api/check.h"

#define FIRST_PEER_INFO_SIZE TT_SIZE_THROUGH(tutti_peer_info_t, bytes_sent)

int tutti_comm_rank(const tutti_comm_t *comm)
{
    return comm ? comm->engine.rank : -1;
}

int tutti_comm_size(const tutti_comm_t *comm)
{
    return comm ? comm->engine.size : -1;
}

tutti_status_t tutti_comm_status(tutti_comm_t *comm)
{
    TT_TRY(tt_check_comm("comm", comm));
    return tt_engine_has_fault(&comm->engine) ? tt_engine_report_fault(&comm->engine) : TUTTI_OK;
}

tutti_status_t tutti_comm_failed_ranks(tutti_comm_t *comm, int *ranks, int capacity, int *count)
{
    TT_TRY(tt_check_comm("comm", comm));
    TT_TRY(tt_check_given("count", count));
    if (capacity < 0)
        return tt_fail(TUTTI_ERR_INVALID, "capacity %d is not valid; allowed: 0 or more", capacity);
    if (capacity > 0)
        TT_TRY(tt_check_given("ranks", ranks));
    *count = tt_monitor_failed_ranks(comm->engine.monitor, ranks, capacity);
    return TUTTI_OK;
}

int64_t tutti_comm_generation(const tutti_comm_t *comm)
{
    return comm ? atomic_load(&comm->generation) : -1;
}

tutti_status_t tutti_comm_expect_generation(tutti_comm_t *comm, int64_t generation)
{
    TT_TRY(tt_check_comm("comm", comm));
    int64_t next = tutti_comm_generation(comm) + 1;
    if (generation == next)
        return TUTTI_OK;
    return tt_fail(TUTTI_ERR_INVALID, "generation %" PRId64 " is not %s; the next one is %" PRId64,
                   generation, generation > 0 ? "consecutive" : "positive", next);
}

static tutti_status_t find_algorithm(tt_planner_t *planner, tutti_collective_t collective,
                                     size_t count, tutti_type_t type, tutti_op_t op,
                                     const char **algorithm)
{
    tt_call_t call = {.kind = (uint8_t)collective};

    if (!tutti_collective_name(collective))
        return tt_fail(TUTTI_ERR_INVALID, "collective %d is none; allowed: 0 to %d",
                       (int)collective, TT_COLLECTIVE_COUNT - 1);
    if (collective != TUTTI_BARRIER) {
        TT_TRY(tt_check_type(type));
        TT_TRY(tt_check_count(count, 1, type));
        call.type = type;
    }
    if (tt_collective_reduces(collective)) {
        TT_TRY(tt_check_op(planner, type, op));
        call.op = op;
    }
    bool counted = collective != TUTTI_BARRIER && !tt_collective_has_private_counts(collective);
    tt_plan_t plan;
    TT_TRY(tt_plan_make(
        planner, &(tt_plan_key_t){.what = call.words[0], .count = counted ? count : 0}, &plan));
    *algorithm = tt_algorithm_name(plan.algorithm);
    return TUTTI_OK;
}

tutti_status_t tutti_comm_algorithm(tutti_comm_t *comm, tutti_collective_t collective, size_t count,
                                    tutti_type_t type, tutti_op_t op, const char **algorithm)
{
    TT_TRY(tt_check_comm("comm", comm));
    TT_TRY(tt_check_given("algorithm", algorithm));
    tt_engine_enter(&comm->engine);
    tutti_status_t status =
        find_algorithm(&comm->engine.planner, collective, count, type, op, algorithm);
    tt_engine_leave(&comm->engine);
    return status;
}

tutti_status_t tutti_comm_peer_info(tutti_comm_t *comm, int peer, tutti_peer_info_t *info)
{
    TT_TRY(tt_check_comm("comm", comm));
    TT_TRY(tt_check_given("info", info));
    TT_TRY(tt_check_rank(&comm->engine, "peer", peer));
    if (info->struct_size < FIRST_PEER_INFO_SIZE)
        return tt_fail(TUTTI_ERR_INVALID,
                       "struct_size is %zu; set it to sizeof(tutti_peer_info_t), which is %zu",
                       info->struct_size, sizeof *info);

    tutti_peer_info_t full = {.struct_size = tt_min(info->struct_size, sizeof full)};
    tt_engine_enter(&comm->engine);
    tt_transport_describe(comm->engine.transport, peer, &full);
    tt_engine_leave(&comm->engine);
    memcpy(info, &full, full.struct_size);
    return TUTTI_OK;
}

tutti_status_t tutti_trace_span(tutti_comm_t *comm, const char *track, const char *name,
                                double begin, double end)
{
    TT_TRY(tt_check_comm("comm", comm));
    TT_TRY(tt_check_given("track", track));
    TT_TRY(tt_check_given("name", name));
    if (!(0 <= begin && begin <= end && end < 9e9))
        return tt_fail(TUTTI_ERR_INVALID,
                       "a span from %g to %g is not valid; allowed: rising CLOCK_MONOTONIC seconds",
                       begin, end);
    if (comm->engine.job->trace)
        tt_trace_span(comm->engine.job->trace, tt_engine_track(&comm->engine, track),
                      &(tt_trace_span_t){.name = name, .begin = begin, .end = end});
    return TUTTI_OK;
}

tutti_status_t tutti_trace_arrow(tutti_comm_t *comm, const char *track, uint64_t id, bool is_head,
                                 double time)
{
    TT_TRY(tt_check_comm("comm", comm));
    TT_TRY(tt_check_given("track", track));
    if (!(0 < time && time < 9e9))
        return tt_fail(TUTTI_ERR_INVALID, "time %g is not valid; allowed: CLOCK_MONOTONIC seconds",
                       time);
    if (comm->engine.job->trace)
        tt_trace_arrow(comm->engine.job->trace, tt_engine_track(&comm->engine, track), id, is_head,
                       time);
    return TUTTI_OK;
}
