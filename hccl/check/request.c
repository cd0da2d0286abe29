/* The check's messages to other ranks, and the words for a race. */
#include <stdlib.h>
#include <string.h>

#include "hccl/check/state.h"

_Static_assert(sizeof(tt_hccl_request_t) + HCCL_MAX_CHECKED_THREADS * sizeof(tt_hccl_tick_t) <=
                   TUTTI_MAX_ACTION_BYTES,
               "a full clock must fit in an action's argument");

HcclResult tt_hccl_check_ask(HcclComm comm, const char *action, const int *ranks, size_t count,
                             const tt_hccl_request_t *request, const tt_hccl_clock_t *clock,
                             void *answers, size_t answer_size)
{
    size_t clock_size = clock->count * sizeof *clock->ticks;
    tt_hccl_request_t *argument = malloc(sizeof *request + clock_size);
    tutti_action_call_t call = {.struct_size = sizeof call,
                                .name = action,
                                .ranks = ranks,
                                .rank_count = (int)count,
                                .argument = argument,
                                .argument_bytes = sizeof *request + clock_size,
                                .count = answer_size,
                                .type = TUTTI_UINT8};

    if (!argument)
        return tt_hccl_no_memory("a message of TUTTI_HCCL_CHECK");
    *argument = *request;
    if (clock_size > 0)
        memcpy(argument + 1, clock->ticks, clock_size);

    HcclResult result = tt_hccl_result(tutti_action_broadcast(comm->core, &call, answers));
    free(argument);
    return result;
}

tt_hccl_clock_t tt_hccl_clock_of_request(const tutti_action_run_t *run)
{
    const tt_hccl_request_t *request = run->argument;

    return (tt_hccl_clock_t){(tt_hccl_tick_t *)(request + 1),
                             (run->argument_bytes - sizeof *request) / sizeof(tt_hccl_tick_t)};
}

HcclResult tt_hccl_report_race(const tt_hccl_conflict_t *conflict, const tt_hccl_access_t *later,
                               const char *reason)
{
    static const char *const modes[] = {
        [TT_HCCL_READS] = "read", [TT_HCCL_WRITES] = "written", [TT_HCCL_REDUCES] = "reduced into"};

    return tt_hccl_refuse("race on %s\n    %s by %s\n    %s by %s\n    %s", conflict->place,
                          modes[conflict->earlier.mode], conflict->earlier.origin.text,
                          modes[later->mode], later->origin.text, reason);
}
