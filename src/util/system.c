#include "util/system.h"

#include <errno.h>
#include <fenv.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>

struct timespec tt_timespec(double seconds)
{
    double bounded = seconds < 0 ? 0 : seconds < 1e9 ? seconds : 1e9;
    time_t whole = (time_t)bounded;

    return (struct timespec){whole, (long)((bounded - (double)whole) * 1e9)};
}

void tt_cond_init(pthread_cond_t *cond)
{
    pthread_condattr_t attributes;

    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(cond, &attributes);
    pthread_condattr_destroy(&attributes);
}

void tt_cond_wait_until(pthread_cond_t *cond, pthread_mutex_t *mutex, double deadline)
{
    struct timespec until = tt_timespec(deadline);

    pthread_cond_timedwait(cond, mutex, &until);
}

void *tt_calloc_sparse(size_t bytes)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *memory = calloc(1, bytes);
    size_t head = -(uintptr_t)memory % page;

    /* Pages that are given back read as zeros. */
    if (memory && bytes >= head + page)
        madvise(memory + head, (bytes - head) / page * page, MADV_DONTNEED);
    return memory;
}

tutti_status_t tt_random(void *bytes, size_t count)
{
    for (size_t filled = 0; filled < count;) {
        ssize_t got = getrandom((char *)bytes + filled, count - filled, 0);

        if (got < 0 && errno != EINTR)
            return tt_fail_errno("cannot get random bytes");
        filled += got > 0 ? (size_t)got : 0;
    }
    return TUTTI_OK;
}

tutti_status_t tt_thread_start(pthread_t *thread, const char *name, void *(*body)(void *),
                               void *argument)
{
    sigset_t all;
    sigset_t before;
    fenv_t own;

    /* A new thread inherits the signal mask and the floating-point environment. */
    feholdexcept(&own);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(thread, NULL, body, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    fesetenv(&own);
    if (error) {
        errno = error;
        return tt_fail_errno("cannot start the thread %s%s", name, tt_limit_behind(error).text);
    }
    pthread_setname_np(*thread, name);
    return TUTTI_OK;
}
