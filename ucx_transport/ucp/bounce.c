#include "ucx_transport/ucp/bounce.h"

#include <stdlib.h>

/* One slot for each peer fits in this, and so do the slots that only deepen a pipeline. */
#define BUDGET (8 * TT_MIB)

size_t tt_slot_bytes(int ranks)
{
    size_t bytes = 512 * TT_KIB;

    while (bytes * (size_t)ranks > BUDGET && bytes > 64 * TT_KIB)
        bytes /= 2;
    return bytes;
}

bool tt_slot_to_spare(const tt_transport_t *transport)
{
    return !SLIST_EMPTY(&transport->free_slots) ||
           transport->slot_count * transport->slot_bytes < BUDGET;
}

static void free_slot(tt_transport_t *transport, tt_slot_t *slot)
{
    tt_memh_close(&transport->net, &slot->memh);
    tt_segment_unmap(&slot->segment);
    free(slot);
}

static TT_COLD tutti_status_t add_slot(tt_transport_t *transport)
{
    tt_slot_t *slot = calloc(1, sizeof *slot);

    if (!slot)
        return tt_no_memory("a staging slot");
    tutti_status_t status = tt_segment_create_private(transport->slot_bytes, &slot->segment);
    if (status == TUTTI_OK)
        status =
            tt_memh_open(&transport->net, slot->segment.base, slot->segment.bytes, &slot->memh);
    if (status != TUTTI_OK) {
        free_slot(transport, slot);
        transport->slot_refused = true;
        return status;
    }
    SLIST_INSERT_HEAD(&transport->slots, slot, link);
    transport->slot_count++;
    tt_slot_give_back(transport, &slot);
    return TUTTI_OK;
}

tt_progress_t tt_slot_take(tt_transport_t *transport, tt_slot_t **slot)
{
    tutti_status_t status = SLIST_EMPTY(&transport->free_slots) ? add_slot(transport) : TUTTI_OK;

    if (status != TUTTI_OK)
        return tt_failed_here(transport, status);
    *slot = SLIST_FIRST(&transport->free_slots);
    SLIST_REMOVE_HEAD(&transport->free_slots, free_link);
    return TT_DONE;
}

void tt_slot_give_back(tt_transport_t *transport, tt_slot_t **slot)
{
    if (*slot)
        SLIST_INSERT_HEAD(&transport->free_slots, *slot, free_link);
    *slot = NULL;
}

void tt_slots_free(tt_transport_t *transport)
{
    while (!SLIST_EMPTY(&transport->slots)) {
        tt_slot_t *slot = SLIST_FIRST(&transport->slots);

        SLIST_REMOVE_HEAD(&transport->slots, link);
        free_slot(transport, slot);
    }
}
