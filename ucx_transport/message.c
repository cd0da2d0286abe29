/* In peer error mode, UCX copies twice inside a host. So a large message to a neighbour is matched
 * as a reference, read in place, and acknowledged. */
#include "ucx_transport/message.h"

#include "ucx_transport/memory_state.h"
#include "ucx_transport/shm/reference.h"

#define REFERENCE_FROM (10 * TT_KIB)
#define COOKIE 3

/* A tag's body is the user's tag (31 bits), by_reference (1) and the type (9). Only the first is
 * matched, so that a difference in the others is an error and not a wait. */
#define FORM_MASK ((uint64_t)0x3ff)
#define BY_REFERENCE ((uint64_t)0x200)

_Static_assert(sizeof(tt_reference_t) == COOKIE * sizeof(uint64_t), "the cookie follows it");

static uint64_t tag_of(const tt_message_t *message, int source)
{
    uint64_t type =
        message->type < TUTTI_FIRST_RECORD ? message->type : TT_TYPE_COUNT + message->type % 499;

    return tt_tag(TT_TAG_MESSAGE, source,
                  (uint64_t)message->tag << 10 | (message->by_reference ? BY_REFERENCE : 0) | type);
}

static void offer(tt_transport_t *transport, tt_message_t *message)
{
    tt_reference_t reference;

    tt_reference_make(transport, message->buffer, message->bytes, &reference);
    memcpy(message->offer, &reference, sizeof reference);
    message->offer[COOKIE] = ++transport->messages_offered;
    tt_net_recv(&transport->net, &message->reply, NULL, 0,
                tt_tag(TT_TAG_RECEIVED, message->peer, message->offer[COOKIE]), UINT64_MAX, NULL);
}

void tt_message_start(tt_transport_t *transport, tt_message_t *message)
{
    const tt_transport_params_t *params = &transport->params;
    bool by_reference = message->bytes >= REFERENCE_FROM && transport->host.kernel_copy &&
                        transport->peers[message->peer].neighbour;
    void *data = by_reference ? message->offer : message->buffer;
    size_t bytes = by_reference ? sizeof message->offer : message->bytes;
    const tt_memh_t *memh = tt_memory_memh(transport, data, bytes);

    message->by_reference = by_reference;
    message->phase = TT_MESSAGE_MATCHING;
    if (!message->is_send) {
        tt_net_expect(&transport->net, message->peer);
        tt_net_recv(&transport->net, &message->op, data, bytes, tag_of(message, message->peer),
                    ~FORM_MASK, memh);
        return;
    }
    if (by_reference)
        offer(transport, message);
    tt_net_send(&transport->net, &message->op, message->peer, data, bytes,
                tag_of(message, params->rank), memh, params->settings->sync_send && !by_reference);
}

static TT_COLD tt_progress_t mismatch(tt_transport_t *transport, const tt_message_t *message)
{
    return tt_failed(transport, TUTTI_ERR_MISMATCH, message->peer,
                     "rank %d expects %zu %s with tag %d, but rank %d sent another "
                     "count or type",
                     transport->params.rank,
                     message->bytes / tt_max(tt_type_size(message->type), 1),
                     tutti_type_name(message->type), message->tag, message->peer);
}

static tt_progress_t take_offer(tt_transport_t *transport, tt_message_t *message)
{
    tt_iov_t run = {message->buffer, message->buffer, message->bytes};
    tt_transfer_t transfer = {
        .iter = {&run, 0, run.bytes}, .unit = 1, .peer = &transport->peers[message->peer]};
    tt_reference_t reference;

    memcpy(&reference, message->offer, sizeof reference);
    if (reference.bytes != message->bytes)
        return mismatch(transport, message);
    if (tt_reference_pull(transport, &reference, &transfer) == TT_FAILED)
        return TT_FAILED;
    tt_net_send(&transport->net, &message->reply, message->peer, NULL, 0,
                tt_tag(TT_TAG_RECEIVED, transport->params.rank, message->offer[COOKIE]), NULL,
                false);
    return TT_MOVED;
}

static bool is_as_expected(const tt_message_t *message)
{
    return message->op.tag == tag_of(message, message->peer) &&
           message->op.bytes == (message->by_reference ? sizeof message->offer : message->bytes);
}

tt_progress_t tt_message_advance(tt_transport_t *transport, tt_message_t *message)
{
    const tt_op_t *op = message->phase == TT_MESSAGE_MATCHING ? &message->op : &message->reply;

    if (message->phase == TT_MESSAGE_DONE)
        return TT_DONE;
    if (op->request)
        return TT_IDLE;
    if (op->status == UCS_ERR_MESSAGE_TRUNCATED)
        return mismatch(transport, message);
    if (op->status != UCS_OK)
        return tt_failed_op(transport, message->peer, op);
    if (message->phase == TT_MESSAGE_MATCHING && !message->is_send && !is_as_expected(message))
        return mismatch(transport, message);
    if (message->phase == TT_MESSAGE_REPLYING || !message->by_reference) {
        message->phase = TT_MESSAGE_DONE;
        return TT_DONE;
    }
    message->phase = TT_MESSAGE_REPLYING;
    return message->is_send ? TT_MOVED : take_offer(transport, message);
}
