#include <stdatomic.h>

#include "util/system.h"

#define LONGEST_GAP (2 * TT_LONGEST_SLEEP)

/* No lock, which a forked child could inherit in any state. */
double tt_run_time(void)
{
    static _Atomic double left_out, latest;

    for (;;) {
        double skipped = left_out;
        double last = latest;
        double now = tt_now() - skipped;

        if (now <= last)
            return last;
        if (now > last + LONGEST_GAP)
            atomic_compare_exchange_strong(&left_out, &skipped,
                                           skipped + (now - last - TT_LONGEST_SLEEP));
        else if (atomic_compare_exchange_strong(&latest, &last, now))
            return now;
    }
}

double tutti_run_time(void)
{
    return tt_run_time();
}
