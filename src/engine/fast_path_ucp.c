/* Runs a fast path some of whose peers are on the tag link. While it waits for one of those, it
 * polls the engine as any wait does, since UCX also brings what other requests need. */
#include "engine/collective.h"
#include "ucx_transport/ucp/short.h"

static bool await(tt_engine_t *engine, const tt_op_t *op)
{
    for (unsigned polls = 0; op->request; polls++) {
        if (polls > engine->spins ||
            atomic_load_explicit(&engine->contenders, memory_order_relaxed))
            return false;
        tt_engine_poll(engine, false);
        if (TT_UNLIKELY(engine->abandoned))
            return false;
    }
    return true;
}

static bool make_far_move(tt_engine_t *engine, const tt_fast_step_t *move, char *const *buffers,
                          const tt_reducer_t *reducer, uint64_t signature)
{
    tt_transport_t *transport = engine->transport;
    const char *incoming;

    if (move->kind == TT_SEND)
        return tt_short_send(transport, move->peer,
                             move->bytes ? tt_operand(buffers, move->from) : NULL, move->bytes,
                             signature);

    const tt_op_t *op = tt_short_expect(transport, move->peer, move->bytes, signature);
    if (!op || !await(engine, op) || !tt_short_take(transport, move->peer, signature, &incoming))
        return false;
    if (move->bytes)
        tt_move_store(move, buffers, reducer, incoming);
    return true;
}

int tt_engine_run_far_fast_path(tt_engine_t *engine, const tt_cached_plan_t *prepared,
                                char *const *buffers, uint64_t call_signature)
{
    const tt_reducer_t *reducer = &prepared->plan.reducer;
    int made = 0;

    for (; made < prepared->fast_path.step_count; made++) {
        const tt_fast_step_t *move = &prepared->fast_path.steps[made];
        uint64_t signature = tt_transfer_signature(call_signature, move->bytes);

        if (tt_move_is_far(move) ? !make_far_move(engine, move, buffers, reducer, signature)
                                 : !tt_move_make(move, buffers, reducer, signature,
                                                 engine->spins * TT_LOOKS_PER_POLL))
            return made;
    }
    tt_engine_stop_polling(engine);
    return made;
}
