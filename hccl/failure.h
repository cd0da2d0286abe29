/* The first failure ends the communicator, and is kept with what every thread was doing. */
#ifndef TT_HCCL_FAILURE_H
#define TT_HCCL_FAILURE_H

#include "hccl/comm.h"

/* Takes the reason from HcclGetLastError(), and wakes the threads that wait for each other.
 * `culprit` is the thread whose running task failed. False if it was not the first. */
bool tt_hccl_note_failure(HcclComm comm, ThreadHandle culprit, HcclResult result);

/* After a failure was noted. Ends the waits for peers, here and on every other rank, with its
 * reason. */
void tt_hccl_abort_core(HcclComm comm);

/* Both, for a failure that is no task's. */
void tt_hccl_end_comm(HcclComm comm, HcclResult result);

/* With the lock held. Hands the failure, if there is one, to the calling host thread. */
HcclResult tt_hccl_report_failure(HcclComm comm);

/* With the lock held. These add the running task of one thread, and a line for every thread. */
void tt_hccl_append_task(char *text, ThreadHandle thread);
void tt_hccl_append_threads(char *text, HcclComm comm);

/* Prints to standard error, unless TUTTI_LOG=error. */
void tt_hccl_warn(HcclComm comm, const char *text);

#endif
