/* A forked child inherits copies of its parent's objects, but neither the threads nor the sockets
 * behind them, and their locks in any state. This tells such objects from its own. */
#ifndef TT_UTIL_FORK_H
#define TT_UTIL_FORK_H

#include "util/error.h"

/* It changes only in a new child, which then has one thread. */
extern unsigned tt_fork_depth;

/* Gives the mark for an object that is being made. */
tutti_status_t tt_fork_mark(unsigned *mark);

TT_INLINE bool tt_is_inherited(unsigned mark)
{
    return mark != tt_fork_depth;
}

#endif
