#include <stdlib.h>

#include "control/state.h"

typedef struct {
    int32_t color;
    int32_t key;
    int32_t rank;
    uint32_t port;
    uint64_t local_name;
} ticket_t;

static int compare_tickets(const void *left, const void *right)
{
    const ticket_t *a = left;
    const ticket_t *b = right;

    return a->key != b->key ? (a->key > b->key) - (a->key < b->key) : a->rank - b->rank;
}

static void seat_members(const tt_control_t *parent, ticket_t *tickets, int color,
                         tt_control_t *part)
{
    part->size = 0;
    for (int rank = 0; rank < parent->size; rank++) {
        tickets[rank].rank = rank;
        if (tickets[rank].color == color)
            tickets[part->size++] = tickets[rank];
    }
    qsort(tickets, (size_t)part->size, sizeof *tickets, compare_tickets);
    for (int rank = 0; rank < part->size; rank++) {
        if (tickets[rank].rank == parent->rank)
            part->rank = rank;
        part->procs[rank] = parent->procs[tickets[rank].rank];
        part->procs[rank].local_name = tickets[rank].local_name;
        part->procs[rank].port = (uint16_t)tickets[rank].port;
    }
    part->proc_count = part->size;
    part->acceptor.auth = tt_auth_derive(&parent->acceptor.auth, tickets[0].local_name);
}

static tutti_status_t exchange_tickets(tt_control_t *parent, int color, int key, ticket_t *tickets,
                                       tt_control_t *part)
{
    ticket_t mine = {.color = color, .key = key};

    if (part) {
        mine.port = part->self.port;
        mine.local_name = part->self.local_name;
    }
    TT_TRY(tt_control_allgather(parent, &mine, sizeof mine, tickets));
    if (!part)
        return TUTTI_OK;
    seat_members(parent, tickets, color, part);
    return tt_control_connect(part, 0);
}

tutti_status_t tt_control_split(tt_control_t *parent, int color, int key,
                                const tt_control_options_t *options, tt_control_t **part)
{
    ticket_t *tickets = malloc((size_t)parent->size * sizeof *tickets);
    tutti_status_t status = tickets ? TUTTI_OK : tt_no_memory("splitting a communicator");
    tt_control_t *control = NULL;

    if (status == TUTTI_OK && color != TUTTI_NO_COLOR)
        status = tt_control_new_child(parent, options, &control);
    if (status == TUTTI_OK) {
        status = exchange_tickets(parent, color, key, tickets, control);
    } else {
        tt_text_t text = {0};

        tt_append(&text, "rank %d could not split: %s", parent->rank, tutti_last_error());
        tt_control_raise(parent, TUTTI_ERR_PEER_FAILED, text.text);
    }
    free(tickets);
    *part = status == TUTTI_OK ? control : NULL;
    return status == TUTTI_OK ? TUTTI_OK : tt_control_abandon(control, status);
}
