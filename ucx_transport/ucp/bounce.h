/* Staging memory for the UCX links: slots of one size, each made and registered once. */
#ifndef TT_TRANSPORT_UCP_BOUNCE_H
#define TT_TRANSPORT_UCP_BOUNCE_H

#include "ucx_transport/state.h"

struct tt_slot {
    SLIST_ENTRY(tt_slot) link, free_link;
    tt_segment_t segment;
    tt_memh_t memh;
};

/* The same on every rank: it is also the size of a fragment. */
size_t tt_slot_bytes(int ranks);

/* Whether a transfer that has a slot already may take another. */
bool tt_slot_to_spare(const tt_transport_t *transport);

/* Gives TT_DONE or TT_FAILED. */
tt_progress_t tt_slot_take(tt_transport_t *transport, tt_slot_t **slot);
/* Clears *slot, which may be NULL. */
void tt_slot_give_back(tt_transport_t *transport, tt_slot_t **slot);
void tt_slots_free(tt_transport_t *transport);

#endif
