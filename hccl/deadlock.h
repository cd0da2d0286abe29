/* Finds waits that no enqueued task can end. */
#ifndef TT_HCCL_DEADLOCK_H
#define TT_HCCL_DEADLOCK_H

#include "hccl/comm.h"

/* On the monitor's thread, without the lock. If this stalled thread was deadlocked at the last look
 * too, ends the communicator under TUTTI_HCCL_CHECK, and otherwise warns. */
void tt_hccl_look_for_deadlock(ThreadHandle thread);

#endif
