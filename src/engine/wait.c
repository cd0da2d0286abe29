/* A wait spins, then yields, then sleeps. Of several threads, one sleeps on the doorbell and UCX's
 * descriptor, and the others follow it on a condition variable. */
#include <math.h>
#include <poll.h>
#include <sched.h>

#include "engine/engine.h"

#define CALLER_YIELDS_FOR 2e-3
/* The progress thread shares a core with the program, which has better uses for it. */
#define THREAD_YIELDS_FOR 50e-6
/* A yield this long gave a whole time slice to someone who is busy. A sleeper would have been woken
 * sooner, so waits go straight to sleep for several times as long. Not on a oversubscribed host,
 * where the busy ones are the peers. */
#define COSTLY_YIELD 1e-3
#define LONGEST_NO_YIELDS 50e-3
/* How long a test goes on while things keep moving. */
#define CATCH_UP_FOR 500e-6
/* Sleeps double, from a first one that is short because its ring can be missed. */
#define FIRST_BACKOFF 200e-6
#define LONGEST_BACKOFF 20e-3

void tt_engine_lock(tt_engine_t *engine)
{
    if (TT_LIKELY(pthread_mutex_trylock(&engine->lock) == 0))
        return;
    atomic_fetch_add(&engine->contenders, 1);
    pthread_mutex_lock(&engine->lock);
    atomic_fetch_sub(&engine->contenders, 1);
}

void tt_engine_wake(tt_engine_t *engine)
{
    if (engine->sleeper)
        tt_doorbell_ring(&engine->doorbell, engine->doorbell.name);
    if (engine->followers)
        pthread_cond_broadcast(&engine->woken);
}

static void yield(tt_engine_t *engine)
{
    tt_engine_leave(engine);
    sched_yield();
    tt_engine_enter(engine);
}

static void follow(tt_engine_t *engine, const tt_idleness_t *idleness, double until)
{
    /* The sleeper may have gone to sleep before this thread's work began. */
    if (idleness->backoff == FIRST_BACKOFF)
        tt_doorbell_ring(&engine->doorbell, engine->doorbell.name);
    engine->followers++;
    tt_cond_wait_until(&engine->woken, &engine->lock, until);
    engine->followers--;
}

/* Returns whether something other than the clock ended the sleep. */
static bool sleep_on_descriptors(tt_engine_t *engine, double seconds)
{
    struct pollfd fds[] = {{engine->doorbell.fd, POLLIN, 0}, {-1, POLLIN, 0}};

    if (!engine->abandoned && !tt_transport_arm(engine->transport, &fds[1].fd)) {
        fds[1].fd = -1;
        seconds = fmin(seconds, FIRST_BACKOFF);
    }
    struct timespec timeout = tt_timespec(seconds);
    engine->sleeper = true;
    tt_engine_leave(engine);
    int ready = ppoll(fds, TT_COUNT(fds), &timeout, NULL);
    tt_engine_enter(engine);
    engine->sleeper = false;
    if (fds[0].revents)
        tt_doorbell_drain(&engine->doorbell);
    return ready > 0;
}

static bool has_work(const tt_engine_t *engine)
{
    return !TAILQ_EMPTY(&engine->collectives) || !TAILQ_EMPTY(&engine->others);
}

static void take_backoff(tt_engine_t *engine, tutti_request_t *request, tt_idleness_t *idleness,
                         double now, double until)
{
    if (has_work(engine))
        tt_transport_expect_ring(engine->transport);
    if (tt_engine_poll(engine, true) || (request && request->done)) {
        *idleness = (tt_idleness_t){0};
        return;
    }
    idleness->backoff = fmin(fmax(2 * idleness->backoff, FIRST_BACKOFF), LONGEST_BACKOFF);
    if (has_work(engine))
        until = fmin(until, now + idleness->backoff);
    if (request)
        request->waiter_asleep = true;
    if (engine->sleeper)
        follow(engine, idleness, until);
    else if (sleep_on_descriptors(engine, until - now))
        idleness->backoff = 0;
    if (request)
        request->waiter_asleep = false;
}

static __attribute__((noinline)) bool rest(tt_engine_t *engine, tutti_request_t *request,
                                           tt_idleness_t *idleness, double until)
{
    double now = tt_now();

    if (idleness->since == 0)
        idleness->since = now;
    tt_engine_check(engine, now);
    if (now >= until || (request && request->done))
        return now < until;
    if (now < engine->yields_resume ||
        now - idleness->since >= (request ? CALLER_YIELDS_FOR : THREAD_YIELDS_FOR)) {
        take_backoff(engine, request, idleness, now, until);
        return true;
    }
    yield(engine);
    double lost = tt_now() - now;
    if (lost > COSTLY_YIELD && engine->spins > 0)
        engine->yields_resume = now + fmin(10 * lost, LONGEST_NO_YIELDS);
    return true;
}

/* `request` is NULL on the progress thread. Returns false once it is past `until`. */
TT_INLINE bool turn(tt_engine_t *engine, tutti_request_t *request, tt_idleness_t *idleness,
                    double until)
{
    bool spinning = idleness->polls < engine->spins;

    if (tt_engine_poll(engine, !request || (!spinning && engine->shared)))
        *idleness = (tt_idleness_t){0};
    else if (!spinning)
        return rest(engine, request, idleness, until);
    else
        idleness->polls++;
    if (TT_UNLIKELY(atomic_load_explicit(&engine->contenders, memory_order_relaxed)))
        yield(engine);
    return until == INFINITY || tt_now() < until;
}

void tt_engine_turn(tt_engine_t *engine, tt_idleness_t *idleness)
{
    turn(engine, NULL, idleness, INFINITY);
}

void tt_engine_catch_up(tt_engine_t *engine, tutti_request_t *request)
{
    double until = tt_now() + CATCH_UP_FOR;
    bool moved = tt_engine_poll(engine, true);

    if (request)
        request->watched = true;
    if (!moved && engine->spins == 0)
        yield(engine);
    while (moved && !(request && request->done) && tt_now() < until)
        moved = tt_engine_poll(engine, true);
    tt_engine_check(engine, until - CATCH_UP_FOR);
    /* A progress thread that was asked for goes on; otherwise it looks how often this is called. */
    engine->thread.relieved |= !engine->settings.progress_thread;
}

/* Only the thread that has entered writes the count. */
TT_INLINE void count_waiter(tt_engine_t *engine, int change)
{
    int waiters = atomic_load_explicit(&engine->waiters, memory_order_relaxed);

    atomic_store_explicit(&engine->waiters, waiters + change, memory_order_relaxed);
}

void tt_engine_stop_polling(tt_engine_t *engine)
{
    engine->thread.relieved = true;
    if (engine->followers && !engine->sleeper)
        pthread_cond_broadcast(&engine->woken);
    else if (has_work(engine) && !atomic_load_explicit(&engine->waiters, memory_order_relaxed))
        tt_engine_hand_over(engine);
}

void tt_engine_wait(tt_engine_t *engine, tutti_request_t *request, double until)
{
    tt_idleness_t idleness = {0};

    request->watched = true;
    count_waiter(engine, 1);
    while (!request->done && turn(engine, request, &idleness, until))
        continue;
    count_waiter(engine, -1);
    if (engine->shared)
        tt_engine_stop_polling(engine);
}
