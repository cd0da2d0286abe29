#include "util/fork.h"

#include <pthread.h>
#include <stdatomic.h>

unsigned tt_fork_depth;

static void in_child(void)
{
    tt_fork_depth++;
}

tutti_status_t tt_fork_mark(unsigned *mark)
{
    /* Two threads may both add the handler, which does no harm. */
    static atomic_bool hooked;

    if (!hooked && pthread_atfork(NULL, NULL, in_child) != 0)
        return tt_no_memory("a fork handler");
    hooked = true;
    *mark = tt_fork_depth;
    return TUTTI_OK;
}
