/* A thread that looks at the queues four times a second, for long waits and for deadlocks. Tasks
 * pay nothing for it. */
#ifndef TT_HCCL_MONITOR_H
#define TT_HCCL_MONITOR_H

#include "hccl/comm.h"

HcclResult tt_hccl_start_monitor(HcclComm comm);

/* Does nothing if it was never started. */
void tt_hccl_stop_monitor(HcclComm comm);

#endif
