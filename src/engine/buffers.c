/* Tells the transport which whole buffers a collective works on, so that it registers each once
 * and not slice by slice. */
#include "engine/geometry.h"

/* Empty unless each block follows the last, since there may be no memory in a gap. */
static tt_span_t span_of(const tt_executor_t *executor, tt_buffer_t buffer)
{
    const tt_plan_t *plan = &executor->operation->plan;
    tt_span_t span = {0};

    for (tt_place_t place = {.buffer = buffer}; place.block < executor->schedule->blocks;
         place.block++) {
        bool is_held =
            (buffer == TT_INPUT ? tt_has_input : tt_has_output)(&plan->shape, place.block);
        size_t bytes = is_held ? tt_block_length(executor, place) * plan->unit : 0;

        if (!bytes)
            continue;

        const char *data = tt_address(executor, place, 0);
        if (!span.bytes)
            span.data = data;
        if (data != span.data + span.bytes)
            return (tt_span_t){0};
        span.bytes += bytes;
    }
    return span;
}

void tt_executor_declare_buffers(const tt_executor_t *executor, tt_transport_t *transport)
{
    const tt_buffers_t buffers = {{span_of(executor, TT_INPUT),
                                   span_of(executor, TT_OUTPUT),
                                   {executor->scratch, executor->scratch_capacity}}};

    tt_transport_declare_buffers(transport, &buffers);
}
