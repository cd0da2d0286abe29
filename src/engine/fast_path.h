/* A small collective, worked out to byte offsets so that a blocking call can run it straight
 * through. Whatever is unusual (a late peer, a full channel, a wrong signature) stops it, and the
 * executor takes over from there. */
#ifndef TT_ENGINE_FAST_PATH_H
#define TT_ENGINE_FAST_PATH_H

#include "algo/schedule.h"
#include "ucx_transport/shm/channel.h"
#include "ucx_transport/transfer.h"

#define TT_FAST_PATH_STEPS 32

typedef struct {
    uint32_t buffer : 2, offset : 30;
} tt_operand_t;

typedef struct {
    tt_shm_peer_t *neighbour; /* NULL for a far peer: one on the tag link */
    int peer;
    uint8_t kind; /* a tt_action_kind_t */
    uint8_t action;
    bool incoming_first;
    uint32_t bytes;
    tt_operand_t to, from, other;
} tt_fast_step_t;

typedef struct {
    int step_count;
    bool is_far; /* some of its peers are */
    tt_fast_step_t steps[TT_FAST_PATH_STEPS];
} tt_fast_path_t;

TT_INLINE char *tt_operand(char *const *buffers, tt_operand_t operand)
{
    return buffers[operand.buffer] + operand.offset;
}

TT_INLINE bool tt_move_is_far(const tt_fast_step_t *move)
{
    return move->kind <= TT_RECV_REDUCE && !move->neighbour;
}

TT_INLINE bool tt_move_send(const tt_fast_step_t *move, char *const *buffers, uint64_t signature)
{
    tt_cell_t *cell = tt_cell_to_fill(move->neighbour);
    char *room = cell ? tt_cell_make_room(move->neighbour, cell, move->bytes) : NULL;

    if (TT_UNLIKELY(!room))
        return false;
    if (move->bytes)
        memcpy(room, tt_operand(buffers, move->from), move->bytes);
    tt_cell_publish(move->neighbour, cell, room, move->bytes, signature);
    move->neighbour->fast_path_bytes += move->bytes;
    return true;
}

/* `incoming` is what a receive got; the other kinds ignore it. */
TT_INLINE void tt_move_store(const tt_fast_step_t *move, char *const *buffers,
                             const tt_reducer_t *reducer, const char *incoming)
{
    char *to = tt_operand(buffers, move->to);
    const char *from = tt_operand(buffers, move->from);

    if (move->kind == TT_RECV_REDUCE)
        tt_reduce(reducer, to, move->incoming_first ? incoming : from,
                  move->incoming_first ? from : incoming, move->bytes);
    else if (move->kind == TT_REDUCE)
        tt_reduce(reducer, to, from, tt_operand(buffers, move->other), move->bytes);
    else
        memmove(to, move->kind == TT_RECV ? incoming : from, move->bytes);
}

TT_INLINE bool tt_move_recv(const tt_fast_step_t *move, char *const *buffers,
                            const tt_reducer_t *reducer, uint64_t signature, unsigned spins)
{
    const tt_cell_t *cell;

    while (!(cell = tt_cell_arrived(move->neighbour)))
        if (TT_UNLIKELY(spins-- == 0))
            return false;
    if (TT_UNLIKELY(cell->signature != signature || cell->bytes != move->bytes))
        return false;
    if (move->bytes)
        tt_move_store(move, buffers, reducer, tt_cell_data(move->neighbour, cell));
    tt_cell_consume(move->neighbour);
    return true;
}

/* Any move but a far one. `buffers` is indexed by tt_buffer_t. */
TT_INLINE bool tt_move_make(const tt_fast_step_t *move, char *const *buffers,
                            const tt_reducer_t *reducer, uint64_t signature, unsigned spins)
{
    if (move->kind == TT_SEND)
        return tt_move_send(move, buffers, signature);
    if (move->kind <= TT_RECV_REDUCE)
        return tt_move_recv(move, buffers, reducer, signature, spins);
    if (move->bytes)
        tt_move_store(move, buffers, reducer, NULL);
    return true;
}

/* Returns how many of the moves it made. */
TT_INLINE int tt_fast_path_run(const tt_fast_path_t *fast_path, char *const *buffers,
                               const tt_reducer_t *reducer, uint64_t call_signature, unsigned spins)
{
    int made = 0;

    for (; made < fast_path->step_count; made++) {
        const tt_fast_step_t *move = &fast_path->steps[made];

        if (!tt_move_make(move, buffers, reducer,
                          tt_transfer_signature(call_signature, move->bytes), spins))
            break;
    }
    return made;
}

#endif
