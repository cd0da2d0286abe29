/* An allgather between partners, by the steps of allgather_plan.h. */
#include <stdlib.h>
#include <string.h>

#include "control/allgather_plan.h"
#include "control/monitor_state.h"

#define CHUNK_BYTES (64 * TT_KIB)
/* A rank that has finished may fail at once. That must not fail the ranks that can still finish. */
#define GRACE_SECONDS 0.5

typedef struct tt_chunk {
    STAILQ_ENTRY(tt_chunk) link;
    int sender;
    tt_chunk_header_t head;
    size_t bytes;
    uint8_t data[];
} tt_chunk_t;

typedef struct {
    tt_monitor_t *monitor;
    const tt_monitor_t *parent;
    tt_chunk_header_t head;
    uint8_t *all;
    double began_at;
    double give_up_at;
    bool warned;
    bool timed_out;
} exchange_t;

void tt_hear_chunk(tt_monitor_t *monitor, int sender, const tt_control_message_t *message)
{
    tt_chunk_t *chunk = malloc(sizeof *chunk + message->items);

    if (!chunk) {
        tt_break_down(monitor->control, tt_no_memory("a control message"));
        return;
    }
    *chunk = (tt_chunk_t){.sender = sender, .head = message->head.chunk, .bytes = message->items};
    memcpy(chunk->data, message->tail, message->items);
    STAILQ_INSERT_TAIL(&monitor->allgathers.chunks, chunk, link);
    monitor->control->must_signal = true;
}

static tt_chunk_t *take_chunk(tt_monitor_t *monitor, int sender)
{
    tt_chunk_t *chunk = STAILQ_FIRST(&monitor->allgathers.chunks);

    while (chunk && chunk->sender != sender)
        chunk = STAILQ_NEXT(chunk, link);
    if (chunk)
        STAILQ_REMOVE(&monitor->allgathers.chunks, chunk, tt_chunk, link);
    return chunk;
}

void tt_free_chunks(tt_monitor_t *monitor)
{
    for (tt_chunk_t *chunk = STAILQ_FIRST(&monitor->allgathers.chunks), *next; chunk;
         chunk = next) {
        next = STAILQ_NEXT(chunk, link);
        free(chunk);
    }
}

static void check_timeouts(exchange_t *exchange, int peer)
{
    tt_monitor_t *monitor = exchange->monitor;
    double waited = monitor->control->now - exchange->began_at;
    bool timed_out = waited >= monitor->control->settings.timeout;
    bool *done = timed_out ? &exchange->timed_out : &exchange->warned;

    if (!*done && (timed_out || waited >= monitor->control->settings.warn_after)) {
        *done = true;
        tt_begin_stall(monitor, &(tt_wait_t){.peer = peer}, exchange->head.sequence, waited,
                       timed_out);
    }
}

static tutti_status_t wait_for(exchange_t *exchange, int peer)
{
    tt_monitor_t *monitor = exchange->monitor;
    /* What a peer sent before it left may still be in its connection. */
    bool hopeless = !monitor->control->thread.running ||
                    (tt_member_is_gone(monitor, peer) &&
                     !tt_mesh_find(monitor->control, monitor->job_ranks[peer]));

    /* A rank that has already got through may have failed the parent since. */
    if (exchange->parent && tt_has_failed(exchange->parent))
        exchange->give_up_at = fmin(exchange->give_up_at, monitor->control->now + GRACE_SECONDS);
    if (monitor->control->now >= exchange->give_up_at && !tt_has_failed(monitor)) {
        tutti_status_t status = tt_report_fault(exchange->parent);
        tt_fault_t fault = tt_make_fault(status, 1, "%s", tutti_last_error());

        tt_take_fault(monitor, &fault);
    }
    if (hopeless && !tt_has_failed(monitor)) {
        tt_fault_t fault =
            tt_make_fault(TUTTI_ERR_PEER_FAILED, 1, "%s left while the others were setting up",
                          tt_who_and_where(monitor, peer).text);

        fault.culprit = peer;
        tt_take_fault(monitor, &fault);
    }
    if (tt_has_failed(monitor)) {
        exchange->give_up_at = fmin(exchange->give_up_at, monitor->control->now + GRACE_SECONDS);
        if (hopeless || monitor->control->now >= exchange->give_up_at ||
            monitor->fault.status == TUTTI_ERR_TIMEOUT)
            return tt_report_fault(monitor);
    }
    check_timeouts(exchange, peer);
    tt_monitor_wait(monitor);
    return TUTTI_OK;
}

/* Blocks wrap round the end of the array, so a chunk stops there. */
static size_t chunk_bytes(const exchange_t *exchange, size_t *offset, size_t remaining)
{
    size_t total = exchange->head.bytes_per_rank * (size_t)exchange->monitor->size;

    if (*offset == total)
        *offset = 0;
    return tt_min(tt_min(remaining, total - *offset), CHUNK_BYTES);
}

static tutti_status_t send_blocks(exchange_t *exchange, int peer, size_t remaining)
{
    size_t offset = (size_t)exchange->monitor->rank * exchange->head.bytes_per_rank;

    while (!tt_mesh_connection(exchange->monitor->control, exchange->monitor->job_ranks[peer]))
        TT_TRY(wait_for(exchange, peer));
    do {
        size_t bytes = chunk_bytes(exchange, &offset, remaining);

        tt_overlay_send(exchange->monitor, peer, TT_CHUNK, &exchange->head, exchange->all + offset,
                        bytes);
        offset += bytes;
        remaining -= bytes;
    } while (remaining > 0);
    return TUTTI_OK;
}

static tutti_status_t receive_blocks(exchange_t *exchange, int peer, size_t remaining)
{
    tt_monitor_t *monitor = exchange->monitor;
    size_t offset = (size_t)peer * exchange->head.bytes_per_rank;

    do {
        size_t bytes = chunk_bytes(exchange, &offset, remaining);
        tt_chunk_t *chunk;

        while (!(chunk = take_chunk(monitor, peer)))
            TT_TRY(wait_for(exchange, peer));

        bool fits =
            chunk->bytes == bytes && memcmp(&chunk->head, &exchange->head, sizeof chunk->head) == 0;
        if (fits)
            memcpy(exchange->all + offset, chunk->data, bytes);
        free(chunk);
        if (!fits) {
            tt_text_t text = {0};

            tt_append(&text, "%s and %s are setting up different things",
                      tt_who(monitor, peer).text, tt_who(monitor, monitor->rank).text);
            tt_suspect(monitor, TUTTI_ERR_MISMATCH, tt_calls_started(monitor), text.text);
            while (!tt_has_failed(monitor))
                tt_monitor_wait(monitor);
            return tt_report_fault(monitor);
        }
        offset += bytes;
        remaining -= bytes;
    } while (remaining > 0);
    return TUTTI_OK;
}

static tutti_status_t run_rounds(exchange_t *exchange)
{
    const tt_monitor_t *monitor = exchange->monitor;
    tt_allgather_plan_t plan =
        tt_allgather_plan(monitor->rank, monitor->size, exchange->head.bytes_per_rank,
                          monitor->job_ranks, monitor->control->procs.hosts);

    for (const tt_allgather_step_t *step = plan.steps; step < plan.steps + plan.count; step++)
        TT_TRY((step->is_send ? send_blocks : receive_blocks)(
            exchange, step->peer, (size_t)step->blocks * exchange->head.bytes_per_rank));
    return TUTTI_OK;
}

tutti_status_t tt_monitor_allgather(tt_monitor_t *monitor, tt_monitor_t *parent, const void *mine,
                                    size_t bytes, void *all)
{
    exchange_t exchange = {
        .monitor = monitor, .parent = parent, .all = all, .give_up_at = TT_NEVER};

    if (bytes > 0)
        memmove(exchange.all + (size_t)monitor->rank * bytes, mine, bytes);
    tt_control_lock(monitor->control);
    exchange.began_at = monitor->control->now;

    tutti_status_t status = tt_report_fault(monitor);
    if (status == TUTTI_OK) {
        exchange.head = (tt_chunk_header_t){++monitor->allgathers.count, bytes};
        monitor->allgathers.is_running = true;
        status = run_rounds(&exchange);
        monitor->allgathers.is_running = false;
    }
    tt_control_unlock(monitor->control);
    return status;
}

tutti_status_t tt_monitor_barrier(tt_monitor_t *monitor)
{
    char nothing = 0;

    return tt_monitor_allgather(monitor, NULL, &nothing, 0, &nothing);
}
