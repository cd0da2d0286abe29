/* The caller's side of actions: broadcast, reduce and fold. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "layers/actions.h"

typedef struct {
    tutti_comm_t *comm;
    tutti_action_call_t call; /* with rank_count filled in */
    size_t result_bytes;
    tt_rpc_t *rpc;
} invocation_t;

static tutti_status_t check_ranks(tutti_action_call_t *call, int size)
{
    if (call->rank_count < 0 || (!call->ranks && call->rank_count != 0))
        return tt_fail(TUTTI_ERR_INVALID,
                       "rank_count is %d; allowed: the length of ranks, or 0 if that is NULL",
                       call->rank_count);
    if (!call->ranks)
        call->rank_count = size;
    for (int i = 0; call->ranks && i < call->rank_count; i++)
        if (call->ranks[i] < 0 || call->ranks[i] >= size)
            return tt_fail(TUTTI_ERR_INVALID, "ranks[%d] is %d; allowed: 0 to %d", i,
                           call->ranks[i], size - 1);
    return TUTTI_OK;
}

static tutti_status_t check_payload(const tutti_action_call_t *call)
{
    size_t element = tutti_type_size(call->type);

    if (call->argument_bytes > TUTTI_MAX_ACTION_BYTES)
        return tt_fail(TUTTI_ERR_INVALID,
                       "an action's argument has %zu bytes; at most %d are allowed",
                       call->argument_bytes, TUTTI_MAX_ACTION_BYTES);
    if (element == 0)
        return tt_fail(TUTTI_ERR_INVALID, "the result's type is %d, which is no tutti_type_t",
                       (int)call->type);
    if (call->count > TUTTI_MAX_ACTION_BYTES / element)
        return tt_fail(
            TUTTI_ERR_INVALID,
            "an action's result has %zu elements of %zu bytes; at most %d bytes are allowed",
            call->count, element, TUTTI_MAX_ACTION_BYTES);
    return call->argument_bytes ? tt_need(call->argument) : TUTTI_OK;
}

static tutti_status_t prepare(invocation_t *invocation, tutti_comm_t *comm,
                              const tutti_action_call_t *call)
{
    TT_TRY(tt_need(comm));
    TT_TRY(tt_take_struct(tutti_action_call_t, type, &invocation->call, call));
    TT_TRY(tt_action_check_name(call->name));
    TT_TRY(check_ranks(&invocation->call, tutti_comm_size(comm)));
    TT_TRY(check_payload(call));
    invocation->comm = comm;
    invocation->result_bytes = call->count * tutti_type_size(call->type);
    TT_TRY(tt_action_rpc(comm, call->name, &invocation->rpc));
    return tutti_comm_status(comm);
}

/* Room for every result, and for a fold's initial value. */
static char *allocate_results(const invocation_t *invocation)
{
    return calloc((size_t)invocation->call.rank_count + 1, tt_max(invocation->result_bytes, 1));
}

/* Called inside tt_comm_enter. */
static tutti_status_t collect(const invocation_t *invocation, void *results)
{
    const tutti_action_call_t *call = &invocation->call;
    tt_action_header_t header = {.count = (uint32_t)call->count, .type = call->type};
    char awaited[sizeof header.name + 32];
    tt_rpc_request_t request = {.peers = call->ranks,
                                .count = call->rank_count,
                                .header = {&header, sizeof header},
                                .payload = {(void *)call->argument, call->argument_bytes},
                                .replies = results,
                                .reply_bytes = invocation->result_bytes,
                                .awaited = awaited};

    snprintf(header.name, sizeof header.name, "%s", call->name);
    snprintf(awaited, sizeof awaited, "the result of action \"%s\"", header.name);
    return tt_rpc_call(invocation->rpc, &request);
}

tutti_status_t tutti_action_broadcast(tutti_comm_t *comm, const tutti_action_call_t *call,
                                      void *results)
{
    invocation_t invocation;

    TT_TRY(prepare(&invocation, comm, call));

    char *all = allocate_results(&invocation);
    if (!all)
        return tt_no_memory("an action's results");
    tt_comm_enter(comm);
    tutti_status_t status = collect(&invocation, all);
    tt_comm_leave(comm);
    if (status == TUTTI_OK && results)
        memcpy(results, all, (size_t)invocation.call.rank_count * invocation.result_bytes);
    free(all);
    return status;
}

/* Called inside tt_comm_enter. `terms` starts with the initial value, if there is one, and ends up
 * starting with the result. */
static tutti_status_t collect_and_combine(const invocation_t *invocation, tutti_op_t op,
                                          char *terms, bool has_initial)
{
    size_t bytes = invocation->result_bytes, count = invocation->call.count;
    size_t term_count = (size_t)invocation->call.rank_count + has_initial;
    tutti_type_t type = invocation->call.type;

    /* A wrong reduction is refused before any action runs. */
    TT_TRY(tt_comm_combine(invocation->comm, terms, terms, terms, 0, type, op));
    TT_TRY(collect(invocation, terms + (has_initial ? bytes : 0)));
    if (op == TUTTI_LAND || op == TUTTI_LOR || op == TUTTI_LXOR) /* a lone term is 0 or 1 too */
        TT_TRY(tt_comm_combine(invocation->comm, terms, terms, terms, count, type, TUTTI_LOR));
    for (size_t i = 1; i < term_count; i++)
        TT_TRY(tt_comm_combine(invocation->comm, terms, terms, terms + i * bytes, count, type, op));
    return TUTTI_OK;
}

static tutti_status_t combine(const invocation_t *invocation, tutti_op_t op, const void *initial,
                              void *result)
{
    if (invocation->result_bytes)
        TT_TRY(tt_need(result));
    if (op == TUTTI_AVG)
        return tt_fail(TUTTI_ERR_INVALID,
                       "actions cannot be combined with avg; use sum and divide");

    char *terms = allocate_results(invocation);
    if (!terms)
        return tt_no_memory("an action's results");
    if (initial)
        memcpy(terms, initial, invocation->result_bytes);
    tt_comm_enter(invocation->comm);
    tutti_status_t status = collect_and_combine(invocation, op, terms, initial != NULL);
    tt_comm_leave(invocation->comm);
    if (status == TUTTI_OK && result)
        memcpy(result, terms, invocation->result_bytes);
    free(terms);
    return status;
}

tutti_status_t tutti_action_reduce(tutti_comm_t *comm, const tutti_action_call_t *call,
                                   tutti_op_t op, void *result)
{
    invocation_t invocation;

    TT_TRY(prepare(&invocation, comm, call));
    if (invocation.call.rank_count == 0)
        return tt_fail(TUTTI_ERR_INVALID,
                       "rank_count is 0; a reduction needs a rank, a fold does not");
    return combine(&invocation, op, NULL, result);
}

tutti_status_t tutti_action_fold(tutti_comm_t *comm, const tutti_action_call_t *call, tutti_op_t op,
                                 const void *initial, void *result)
{
    invocation_t invocation;

    TT_TRY(prepare(&invocation, comm, call));
    if (invocation.result_bytes)
        TT_TRY(tt_need(initial));
    return combine(&invocation, op, initial, result);
}
