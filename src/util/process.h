/* The process that Tutti runs in: its ancestors, its standard streams and its limits. */
#ifndef TT_UTIL_PROCESS_H
#define TT_UTIL_PROCESS_H

#include <sys/types.h>

#include "util/error.h"

#define TT_MAX_PROBED_THREADS 4

/* 0 if it has no parent, or /proc does not show it. */
pid_t tt_parent_of(pid_t pid);

/* Fills those of descriptors 0 to 2 that are closed, so that no connection gets their numbers and
 * with them the program's output. Using such a stream still fails with EBADF, and a program that is
 * exec'ed finds it closed. */
void tt_reserve_standard_streams(void);

/* Each fails, naming the limit, unless the process can have that much more just now. They are for
 * use before a library that aborts when it runs short. */
tutti_status_t tt_probe_descriptors(int count);
tutti_status_t tt_probe_memory(size_t bytes);
tutti_status_t tt_probe_threads(int count);

#endif
