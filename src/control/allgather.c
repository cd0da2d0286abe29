/* Bruck's allgather between neighbours: in round k a rank sends all that it has to rank - 2^k. */
#include <stdlib.h>
#include <string.h>

#include "control/state.h"

#define CHUNK_BYTES (64 * TT_KIB)
/* A rank that has finished may fail at once. That must not fail the ranks that can still finish. */
#define GRACE_SECONDS 0.5

struct tt_chunk {
    tt_chunk_t *next;
    int sender;
    tt_chunk_header_t head;
    size_t bytes;
    uint8_t data[];
};

typedef struct {
    tt_control_t *control;
    tt_chunk_header_t head;
    uint8_t *all;
    double began_at;
    double give_up_at;
    bool warned;
    bool timed_out;
} exchange_t;

void tt_hear_data(tt_control_t *control, int sender, const tt_control_message_t *message)
{
    tt_chunk_t **end = &control->chunks;

    while (*end)
        end = &(*end)->next;
    *end = malloc(sizeof **end + message->items);
    if (!*end) {
        tt_break_down(control, tt_no_memory("a control message"));
        return;
    }
    **end = (tt_chunk_t){.sender = sender, .head = message->head.data, .bytes = message->items};
    memcpy((*end)->data, message->tail, message->items);
    control->must_signal = true;
}

static tt_chunk_t *take_chunk(tt_control_t *control, int sender)
{
    for (tt_chunk_t **place = &control->chunks; *place; place = &(*place)->next) {
        tt_chunk_t *chunk = *place;

        if (chunk->sender == sender) {
            *place = chunk->next;
            return chunk;
        }
    }
    return NULL;
}

void tt_free_chunks(tt_control_t *control)
{
    while (control->chunks)
        free(take_chunk(control, control->chunks->sender));
}

static void watch_the_time(exchange_t *exchange, int peer)
{
    tt_control_t *control = exchange->control;
    double waited = control->clock - exchange->began_at;
    bool timed_out = waited >= control->options.settings->timeout;
    bool *done = timed_out ? &exchange->timed_out : &exchange->warned;

    if (!*done && (timed_out || waited >= control->options.settings->warn_after)) {
        *done = true;
        tt_begin_stall(control, 0, exchange->head.sequence, peer, waited, timed_out);
    }
}

static tutti_status_t wait_for(exchange_t *exchange, int peer)
{
    tt_control_t *control = exchange->control;
    bool hopeless =
        !control->running || (tt_is_gone(control, peer) && !tt_mesh_find(control, peer));

    if (hopeless && !tt_has_failed(control)) {
        tt_fault_t fault = tt_make_fault(TUTTI_ERR_PEER_FAILED, 1,
                                         "rank %d on host %s left while the others were setting up",
                                         peer, control->procs[peer].host_name);

        fault.culprit = peer;
        tt_take_fault(control, &fault);
    }
    if (tt_has_failed(control)) {
        exchange->give_up_at = fmin(exchange->give_up_at, control->clock + GRACE_SECONDS);
        if (hopeless || control->clock >= exchange->give_up_at ||
            control->fault.status == TUTTI_ERR_TIMEOUT)
            return tt_report_fault(control);
    }
    watch_the_time(exchange, peer);
    tt_control_wait(control);
    return TUTTI_OK;
}

/* Blocks wrap round the end of the array, so a chunk stops there. */
static size_t chunk_bytes(const exchange_t *exchange, size_t *offset, size_t remaining)
{
    size_t total = exchange->head.bytes_per_rank * (size_t)exchange->control->size;

    *offset %= total;
    return tt_min(tt_min(remaining, total - *offset), CHUNK_BYTES);
}

static tutti_status_t send_blocks(exchange_t *exchange, int peer, size_t remaining)
{
    size_t offset = (size_t)exchange->control->rank * exchange->head.bytes_per_rank;
    tt_neighbour_t *neighbour;

    while (!(neighbour = tt_mesh_find(exchange->control, peer)) || !neighbour->greeted)
        TT_TRY(wait_for(exchange, peer));
    while (remaining > 0) {
        size_t bytes = chunk_bytes(exchange, &offset, remaining);

        tt_control_message_send(&neighbour->connection, TT_CHUNK, &exchange->head,
                                exchange->all + offset, bytes);
        offset += bytes;
        remaining -= bytes;
    }
    return TUTTI_OK;
}

static tutti_status_t receive_blocks(exchange_t *exchange, int peer, size_t remaining)
{
    tt_control_t *control = exchange->control;
    size_t offset = (size_t)peer * exchange->head.bytes_per_rank;

    while (remaining > 0) {
        size_t bytes = chunk_bytes(exchange, &offset, remaining);
        tt_chunk_t *chunk;

        while (!(chunk = take_chunk(control, peer)))
            TT_TRY(wait_for(exchange, peer));

        bool fits =
            chunk->bytes == bytes && memcmp(&chunk->head, &exchange->head, sizeof chunk->head) == 0;
        if (fits)
            memcpy(exchange->all + offset, chunk->data, bytes);
        free(chunk);
        if (!fits) {
            tt_text_t text = {0};

            tt_append(&text, "rank %d and rank %d are setting up different things", peer,
                      control->rank);
            tt_suspect(control, TUTTI_ERR_MISMATCH, tt_calls_started(control), text.text);
            while (!tt_has_failed(control))
                tt_control_wait(control);
            return tt_report_fault(control);
        }
        offset += bytes;
        remaining -= bytes;
    }
    return TUTTI_OK;
}

static tutti_status_t run_rounds(exchange_t *exchange)
{
    int rank = exchange->control->rank;
    int size = exchange->control->size;

    for (int distance = 1; distance < size; distance *= 2) {
        size_t bytes =
            tt_min((size_t)distance, (size_t)(size - distance)) * exchange->head.bytes_per_rank;

        TT_TRY(send_blocks(exchange, (rank - distance + size) % size, bytes));
        TT_TRY(receive_blocks(exchange, (rank + distance) % size, bytes));
    }
    return TUTTI_OK;
}

tutti_status_t tt_control_allgather(tt_control_t *control, const void *mine, size_t bytes,
                                    void *all)
{
    exchange_t exchange = {.control = control, .all = all, .give_up_at = TT_NEVER};

    if (bytes > 0)
        memmove(exchange.all + (size_t)control->rank * bytes, mine, bytes);
    tt_control_lock(control);
    exchange.began_at = control->clock;

    tutti_status_t status = tt_report_fault(control);
    if (status == TUTTI_OK && bytes > 0) {
        exchange.head = (tt_chunk_header_t){++control->allgathers, bytes};
        status = run_rounds(&exchange);
    }
    tt_control_unlock(control);
    return status;
}
