#include "perf/common/call.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static char *allocate_buffer(tutti_comm_t *owner, size_t bytes)
{
    void *memory = NULL;

    if (owner)
        perf_must(tutti_mem_alloc(owner, bytes, &memory));
    else if (posix_memalign(&memory, PERF_CACHE_LINE, bytes) != 0)
        perf_exit(PERF_EXIT_FAILED, "out of memory for a buffer of %zu bytes", bytes);
    return memory;
}

perf_buffers_t perf_buffers_create(tutti_comm_t *comm, size_t bytes, bool registered)
{
    perf_buffers_t buffers = {.owner = registered ? comm : NULL};

    buffers.send = allocate_buffer(buffers.owner, MAX(bytes, 1));
    buffers.recv = allocate_buffer(buffers.owner, MAX(bytes, 1));
    /* Untouched pages all read from one page of zeros, which would flatter a copy. */
    memset(buffers.send, 1, bytes);
    memset(buffers.recv, 1, bytes);
    return buffers;
}

void perf_buffers_create_window(perf_buffers_t *buffers, tutti_comm_t *comm, size_t bytes,
                                const perf_operation_t *operation)
{
    char *exposed = perf_has(operation, PERF_EXPOSES_SEND) ? buffers->send : buffers->recv;

    if (perf_has(operation, PERF_ONE_SIDED))
        perf_must(tutti_window_create(comm, exposed, bytes, 0, &buffers->window));
}

void perf_buffers_destroy_window(perf_buffers_t *buffers)
{
    if (buffers->window)
        perf_must(tutti_window_destroy(buffers->window));
    buffers->window = NULL;
}

void perf_buffers_destroy(perf_buffers_t *buffers)
{
    perf_buffers_destroy_window(buffers);
    if (buffers->owner) {
        perf_must(tutti_mem_free(buffers->owner, buffers->send));
        perf_must(tutti_mem_free(buffers->owner, buffers->recv));
    } else {
        free(buffers->send);
        free(buffers->recv);
    }
}

/* Uneven blocks alternate between one and a half times and half the mean. In alltoallv the pattern
 * moves with the rank, so that what r sends to s is as long as what s sends to r. */
size_t perf_block_count(const perf_call_t *call, int rank, int block)
{
    int turn = call->operation->collective == TUTTI_ALLTOALLV ? (rank + block) % call->size : block;

    if (!perf_has(call->operation, PERF_UNEVEN) || (turn ^ 1) >= call->size)
        return call->count;
    return turn % 2 ? call->count - call->count / 2 : call->count + call->count / 2;
}

static void lay_out_blocks(perf_call_t *call)
{
    size_t end = 0;

    call->counts = perf_allocate(call->size, sizeof *call->counts);
    call->displs = perf_allocate(call->size, sizeof *call->displs);
    call->destinations = perf_allocate(call->size, sizeof *call->destinations);
    for (int block = 0; block < call->size; block++) {
        call->counts[block] = perf_block_count(call, call->rank, block);
        call->displs[block] = end;
        call->destinations[block] = (block + 1) % call->size;
        end += call->counts[block];
    }
    call->send_count = perf_has(call->operation, PERF_SEND_BLOCKS) ? end : call->counts[call->rank];
    call->recv_count = perf_has(call->operation, PERF_RECV_BLOCKS) ? end : call->counts[call->rank];
}

static void place_buffers(perf_call_t *call, const perf_buffers_t *buffers)
{
    size_t own_block = call->displs[call->rank] * tutti_type_size(call->type);

    call->window = buffers->window;
    call->send = (call->in_place ? buffers->recv : buffers->send) + call->offset;
    call->recv = buffers->recv + call->offset;
    if (call->in_place && perf_has(call->operation, PERF_RECV_BLOCKS))
        call->send += own_block;
    if (call->in_place && perf_has(call->operation, PERF_SEND_BLOCKS))
        call->recv += own_block;
    call->send_blocks = perf_allocate(call->size, sizeof *call->send_blocks);
    for (int block = 0; perf_has(call->operation, PERF_SEND_BLOCKS) && block < call->size; block++)
        call->send_blocks[block] = call->send + call->displs[block] * tutti_type_size(call->type);
}

void perf_call_prepare(perf_call_t *call, const perf_buffers_t *buffers, size_t bytes)
{
    size_t unit = tutti_type_size(call->type);

    call->rank = tutti_comm_rank(call->comm);
    call->size = tutti_comm_size(call->comm);
    if (perf_has(call->operation, PERF_BLOCKS))
        unit *= call->size;
    call->count = call->operation->origin == PERF_FROM_NOBODY ? 0 : bytes / unit;
    call->bytes = call->count * unit;
    call->start = call->operation->start;
    call->barrier = perf_find_operation("barrier")->start;
    call->input = NULL;
    call->fresh = NULL;
    lay_out_blocks(call);
    place_buffers(call, buffers);
}

void perf_call_release(perf_call_t *call)
{
    free(call->counts);
    free(call->displs);
    free(call->destinations);
    free(call->send_blocks);
    free(call->input);
    if (call->fresh)
        munmap(call->fresh, call->fresh_bytes);
}

void perf_call_renew(perf_call_t *call)
{
    size_t page = sysconf(_SC_PAGESIZE);
    size_t elements = MAX(call->send_count, call->recv_count);
    size_t half = roundup(elements * tutti_type_size(call->type) + page, page);
    char *fresh = mmap(NULL, 2 * half, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (fresh == MAP_FAILED)
        perf_exit(PERF_EXIT_FAILED, "out of memory for two buffers of %zu bytes", half);
    if (call->fresh)
        munmap(call->fresh, call->fresh_bytes);
    call->fresh = fresh;
    call->fresh_bytes = 2 * half;
    call->offset %= page;
    free(call->send_blocks);
    place_buffers(call, &(perf_buffers_t){.send = fresh, .recv = fresh + half});
}

tutti_status_t perf_call_algorithm(const perf_call_t *call, const char **algorithm)
{
    *algorithm = "-";
    if (call->operation->collective == PERF_NO_COLLECTIVE)
        return TUTTI_OK;
    return tutti_comm_algorithm(call->comm, call->operation->collective,
                                perf_block_count(call, 0, 0), call->type, call->op, algorithm);
}
