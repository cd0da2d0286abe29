/* Reading a neighbour's memory in place: mapped if it came from tutti_mem_alloc, and otherwise
 * through the kernel. */
#ifndef TT_TRANSPORT_SHM_REFERENCE_H
#define TT_TRANSPORT_SHM_REFERENCE_H

#include "ucx_transport/state.h"

/* Returns whether the data is in shared memory. If not, only the kernel can read it. */
bool tt_reference_make(const tt_transport_t *transport, const void *data, size_t bytes,
                       tt_reference_t *reference);

/* Absorbs the data into the transfer, then confirms that its owner has not abandoned it meanwhile.
 * Gives TT_DONE or TT_FAILED. */
tt_progress_t tt_reference_pull(tt_transport_t *transport, const tt_reference_t *reference,
                                tt_transfer_t *transfer);

/* After a failed tt_kernel_read or tt_kernel_write. */
tt_progress_t tt_failed_kernel_copy(tt_transport_t *transport, int peer) TT_COLD;

#endif
