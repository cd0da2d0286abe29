/* Makes benchmarks whose library gives wrong results. The linker sends their calls here. */
#include <string.h>
#include <tutti.h>

#define REAL(name) __typeof__(name) real_##name __asm__("__real_" #name)
#define WRAP(name) __typeof__(name) faulty_##name __asm__("__wrap_" #name)

REAL(tutti_reduce_scatter);
WRAP(tutti_reduce_scatter);
REAL(tutti_alltoall);
WRAP(tutti_alltoall);
WRAP(tutti_window_read);
REAL(tutti_batch);
WRAP(tutti_batch);
REAL(tutti_broadcast);
WRAP(tutti_broadcast);
REAL(tutti_scan);
WRAP(tutti_scan);

/* One bit of the last element, on the last rank, in place only. */
tutti_status_t faulty_tutti_reduce_scatter(tutti_comm_t *comm, const void *send, void *recv,
                                           size_t count, tutti_type_t type, tutti_op_t op,
                                           tutti_request_t **request)
{
    tutti_status_t status = real_tutti_reduce_scatter(comm, send, recv, count, type, op, request);
    size_t bytes = count * tutti_type_size(type);
    int rank = tutti_comm_rank(comm);

    if (rank == tutti_comm_size(comm) - 1 && recv == (const char *)send + rank * bytes)
        ((char *)recv)[bytes - 1] ^= 1;
    return status;
}

/* Right data in the wrong place: the start of the output comes twice, up to 4 KiB of it. */
tutti_status_t faulty_tutti_alltoall(tutti_comm_t *comm, const void *send, void *recv, size_t count,
                                     tutti_type_t type, tutti_request_t **request)
{
    tutti_status_t status = real_tutti_alltoall(comm, send, recv, count, type, request);
    size_t bytes = count * tutti_type_size(type) < 4096 ? tutti_type_size(type) : 4096;

    if (tutti_comm_rank(comm) == 0)
        memcpy((char *)recv + bytes, recv, bytes);
    return status;
}

/* Each message lacks its last element. */
tutti_status_t faulty_tutti_batch(tutti_comm_t *comm, const tutti_message_t *messages, size_t count,
                                  tutti_request_t **request)
{
    tutti_message_t shortened[count + 1];

    for (size_t i = 0; i < count; i++) {
        shortened[i] = messages[i];
        shortened[i].count--;
    }
    return real_tutti_batch(comm, shortened, count, request);
}

/* One bit of a broadcast of 999 elements, from rank 1. */
tutti_status_t faulty_tutti_broadcast(tutti_comm_t *comm, const void *send, void *recv,
                                      size_t count, tutti_type_t type, int root,
                                      tutti_request_t **request)
{
    tutti_status_t status = real_tutti_broadcast(comm, send, recv, count, type, root, request);

    if (count == 999 && root == 1 && tutti_comm_rank(comm) == 0)
        *(char *)recv ^= 1;
    return status;
}

/* Refuses the buffers that the call before it had. */
tutti_status_t faulty_tutti_scan(tutti_comm_t *comm, const void *send, void *recv, size_t count,
                                 tutti_type_t type, tutti_op_t op, tutti_request_t **request)
{
    static const void *previous[2];
    bool is_reused = send == previous[0] && recv == previous[1];

    previous[0] = send;
    previous[1] = recv;
    return is_reused ? tutti_comm_refuse(comm, "the buffer is not fresh")
                     : real_tutti_scan(comm, send, recv, count, type, op, request);
}

/* Nothing moves. */
tutti_status_t faulty_tutti_window_read(tutti_window_t *window, void *recv, size_t count,
                                        tutti_type_t type, int peer, size_t offset,
                                        tutti_request_t **request)
{
    (void)window, (void)recv, (void)count, (void)type, (void)peer, (void)offset, (void)request;
    return TUTTI_OK;
}
