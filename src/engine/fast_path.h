/* A small collective, worked out to byte offsets so that a blocking call can run it straight
 * through. Whatever is unusual (a late peer, a full channel, a wrong signature) stops it, and the
 * executor takes over from there. */
#ifndef TT_ENGINE_FAST_PATH_H
#define TT_ENGINE_FAST_PATH_H

#include "algo/schedule.h"
#include "ucx_transport/link.h"

#define TT_FAST_PATH_STEPS 32

typedef struct {
    uint32_t buffer : 2, offset : 30;
} tt_operand_t;

typedef struct {
    tt_peer_t *peer; /* NULL in a local step */
    uint8_t kind;    /* a tt_action_kind_t */
    uint8_t action;
    bool incoming_first;
    uint32_t bytes;
    tt_operand_t to, from, other;
} tt_fast_step_t;

typedef struct {
    int step_count;
    tt_fast_step_t steps[TT_FAST_PATH_STEPS];
} tt_fast_path_t;

TT_INLINE char *tt_operand(char *const *buffers, tt_operand_t operand)
{
    return buffers[operand.buffer] + operand.offset;
}

/* `incoming` is what a receive got; the other kinds ignore it. */
TT_INLINE void tt_fast_store(const tt_fast_step_t *step, char *const *buffers,
                             const tt_reducer_t *reducer, const char *incoming)
{
    if (!step->bytes)
        return;

    char *to = tt_operand(buffers, step->to);
    const char *from = tt_operand(buffers, step->from);
    if (step->kind == TT_RECV_REDUCE)
        tt_reduce(reducer, to, step->incoming_first ? incoming : from,
                  step->incoming_first ? from : incoming, step->bytes);
    else if (step->kind == TT_REDUCE)
        tt_reduce(reducer, to, from, tt_operand(buffers, step->other), step->bytes);
    else
        memmove(to, step->kind == TT_RECV ? incoming : from, step->bytes);
}

/* `buffers` is indexed by tt_buffer_t. Returns how many of the steps it made. */
TT_INLINE int tt_fast_path_run(const tt_fast_path_t *path, char *const *buffers,
                               const tt_reducer_t *reducer, uint64_t call_signature, unsigned spins)
{
    int made = 0;

    for (; made < path->step_count; made++) {
        const tt_fast_step_t *step = &path->steps[made];
        uint64_t signature = tt_transfer_signature(call_signature, step->bytes);
        tt_peer_t *peer = step->peer;

        if (step->kind == TT_SEND) {
            const char *data = step->bytes ? tt_operand(buffers, step->from) : NULL;

            if (TT_UNLIKELY(!peer->link->fast_send(peer, data, step->bytes, signature)))
                break;
            peer->bytes_sent += step->bytes;
        } else if (step->kind <= TT_RECV_REDUCE) {
            const char *incoming = peer->link->fast_recv(peer, step->bytes, signature, spins);

            if (TT_UNLIKELY(!incoming))
                break;
            tt_fast_store(step, buffers, reducer, incoming);
            peer->link->fast_release(peer);
        } else {
            tt_fast_store(step, buffers, reducer, NULL);
        }
    }
    return made;
}

#endif
