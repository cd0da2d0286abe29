/* Allocated and registered memory. */
#include "ucx_transport/memory.h"

#include "api/check.h"
#include "ucx_transport/heap.h"

tutti_status_t tutti_alloc(size_t bytes, void **memory)
{
    TT_TRY(tt_check_given("memory", memory));
    return tt_heap_allocate(bytes, memory);
}

tutti_status_t tutti_free(void *memory)
{
    return memory ? tt_heap_free(memory) : TUTTI_OK;
}

size_t tutti_alloc_size(const void *memory)
{
    return tt_heap_size(memory);
}

tutti_status_t tutti_mem_alloc(tutti_comm_t *comm, size_t bytes, void **memory)
{
    tt_memory_t *made;
    tt_setup_t setup;

    TT_TRY(tt_check_comm("comm", comm));
    if (!memory)
        return tt_comm_refuse(comm, tt_failed_in("mem_alloc", tt_check_given("memory", NULL)));
    tt_engine_enter(&comm->engine);
    tt_setup_begin(&setup, &comm->engine, TT_CALL_MEM_ALLOC, 0);
    tutti_status_t status = tt_setup_end(
        &setup, tt_memory_allocate(comm->engine.transport, &setup.exchange, bytes, &made));
    tt_engine_leave(&comm->engine);
    *memory = status == TUTTI_OK ? tt_memory_data(made) : NULL;
    return status;
}

tutti_status_t tutti_mem_free(tutti_comm_t *comm, void *memory)
{
    tt_memory_t *found;
    tt_setup_t setup;

    TT_TRY(tt_check_comm("comm", comm));
    tt_engine_t *engine = &comm->engine;
    tt_engine_enter(engine);
    tutti_status_t status = tt_memory_find(engine->transport, memory, true, &found);
    if (status == TUTTI_OK) {
        /* Behind the barrier, no collective on any rank reads the memory any more. */
        tt_setup_begin(&setup, engine, TT_CALL_MEM_FREE, tt_memory_id(found));
        status = tt_setup_end(&setup, tt_setup_barrier(&setup));
        if (status == TUTTI_OK)
            tt_memory_release(engine->transport, found);
    } else {
        tt_failed_in("mem_free", status);
        tt_engine_refuse(engine);
    }
    tt_engine_leave(engine);
    return status;
}

tutti_status_t tutti_mem_register(tutti_comm_t *comm, void *memory, size_t bytes)
{
    TT_TRY(tt_check_comm("comm", comm));
    TT_TRY(tt_check_array("memory", memory, bytes, TUTTI_UINT8));
    tt_engine_enter(&comm->engine);
    tutti_status_t status = tt_memory_register(comm->engine.transport, memory, bytes);
    tt_engine_leave(&comm->engine);
    return status;
}

tutti_status_t tutti_mem_deregister(tutti_comm_t *comm, void *memory)
{
    tt_memory_t *found;

    TT_TRY(tt_check_comm("comm", comm));
    tt_engine_enter(&comm->engine);
    tutti_status_t status = tt_memory_find(comm->engine.transport, memory, false, &found);
    if (status == TUTTI_OK)
        tt_memory_release(comm->engine.transport, found);
    tt_engine_leave(&comm->engine);
    return status;
}
