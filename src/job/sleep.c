#include "job/sleep.h"

#include <math.h>
#include <poll.h>

tutti_status_t tt_sleep_init(tt_sleep_t *sleep)
{
    pthread_mutex_init(&sleep->lock, NULL);
    tt_cond_init(&sleep->woken);
    return tt_doorbell_open(&sleep->doorbell);
}

void tt_sleep_free(tt_sleep_t *sleep)
{
    tt_doorbell_close(&sleep->doorbell);
    pthread_cond_destroy(&sleep->woken);
    pthread_mutex_destroy(&sleep->lock);
}

uint64_t tt_sleep_prepare(tt_sleep_t *sleep, bool listens)
{
    uint64_t ticket = atomic_load(&sleep->wakes);

    if (listens)
        tt_job_transport_expect_ring(sleep->transport);
    return ticket;
}

static void ring(const tt_sleep_t *sleep)
{
    tt_doorbell_ring(&sleep->doorbell, sleep->doorbell.name);
}

/* Called with the lock, as is the next function. */
static void lead(tt_sleep_t *sleep, bool listens, double seconds)
{
    struct pollfd fds[] = {{sleep->doorbell.fd, POLLIN, 0}, {-1, POLLIN, 0}};

    sleep->has_leader = true;
    sleep->leader_listens = listens = listens || sleep->listening_followers > 0;
    pthread_mutex_unlock(&sleep->lock);
    if (listens && !tt_job_transport_arm(sleep->transport, &fds[1].fd))
        seconds = fmin(seconds, TT_FIRST_BACKOFF);

    struct timespec timeout = tt_timespec(seconds);
    bool has_news = ppoll(fds, TT_COUNT(fds), &timeout, NULL) > 0;
    if (fds[0].revents)
        tt_doorbell_drain(&sleep->doorbell);
    pthread_mutex_lock(&sleep->lock);
    sleep->has_leader = false;
    sleep->wakes += has_news;
    pthread_cond_broadcast(&sleep->woken);
}

static void follow(tt_sleep_t *sleep, bool listens, double seconds)
{
    if (listens && !sleep->leader_listens)
        ring(sleep);
    sleep->listening_followers += listens;
    tt_cond_wait_until(&sleep->woken, &sleep->lock, tt_now() + seconds);
    sleep->listening_followers -= listens;
}

bool tt_sleep(tt_sleep_t *sleep, uint64_t ticket, bool listens, double seconds)
{
    pthread_mutex_lock(&sleep->lock);
    if (sleep->wakes == ticket && sleep->has_leader)
        follow(sleep, listens, seconds);
    else if (sleep->wakes == ticket)
        lead(sleep, listens, seconds);

    bool was_woken = sleep->wakes != ticket;
    pthread_mutex_unlock(&sleep->lock);
    return was_woken;
}

void tt_sleep_wake_all(tt_sleep_t *sleep)
{
    pthread_mutex_lock(&sleep->lock);
    sleep->wakes++;
    if (sleep->has_leader)
        ring(sleep);
    pthread_cond_broadcast(&sleep->woken);
    pthread_mutex_unlock(&sleep->lock);
}
