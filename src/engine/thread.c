/* The progress thread. While a caller polls, it stands by, and looks now and then whether they
 * still do. When they stop, it takes over: it ends unattended requests, and serves peers' one-sided
 * reads and mail. With TUTTI_PROGRESS_THREAD=1 it takes over as soon as a request is left alone. */
#include <math.h>

#include "engine/engine.h"

#define FIRST_LOOK 1e-3
#define RAREST_LOOK 8e-3
/* A caller who polls more rarely is computing, and only tests now and then. */
#define SLOWEST_POLL 100e-6

static unsigned polls_of(const tt_engine_t *engine)
{
    return atomic_load_explicit(&engine->polls, memory_order_relaxed);
}

static bool may_drive(const tt_engine_t *engine)
{
    return !atomic_load_explicit(&engine->waiters, memory_order_relaxed) &&
           !atomic_load(&engine->thread.stopping);
}

static void drive(tt_engine_t *engine)
{
    tt_idleness_t idleness = {0};

    tt_engine_enter(engine);
    engine->thread.driving = true;
    engine->thread.relieved = false;
    while (may_drive(engine) && !engine->thread.relieved)
        tt_engine_turn(engine, &idleness);
    engine->thread.driving = false;
    if (engine->followers)
        pthread_cond_broadcast(&engine->woken);
    tt_engine_leave(engine);
}

/* Returns whether it was kicked. */
static bool stand_by(tt_progress_thread_t *thread, double seconds)
{
    pthread_mutex_lock(&thread->lock);
    if (!thread->kicked)
        tt_cond_wait_until(&thread->kick, &thread->lock, tt_now() + seconds);
    bool kicked = thread->kicked;
    thread->kicked = false;
    pthread_mutex_unlock(&thread->lock);
    return kicked;
}

static void *run(void *argument)
{
    tt_engine_t *engine = argument;

    for (double period = FIRST_LOOK; !atomic_load(&engine->thread.stopping);) {
        unsigned polls = polls_of(engine);
        double enough_polls = period / SLOWEST_POLL;
        bool kicked = stand_by(&engine->thread, period);

        period = fmin(2 * period, RAREST_LOOK);
        if (may_drive(engine) && (kicked || polls_of(engine) - polls < enough_polls)) {
            drive(engine);
            period = FIRST_LOOK;
        }
    }
    return NULL;
}

static void kick(tt_progress_thread_t *thread)
{
    pthread_mutex_lock(&thread->lock);
    thread->kicked = true;
    pthread_mutex_unlock(&thread->lock);
    pthread_cond_signal(&thread->kick);
}

void tt_engine_hand_over(tt_engine_t *engine)
{
    if (engine->sleeper)
        tt_doorbell_ring(&engine->doorbell, engine->doorbell.name);
    if (!engine->settings.progress_thread)
        return;
    engine->thread.relieved = false;
    if (!engine->thread.driving)
        kick(&engine->thread);
}

tutti_status_t tt_engine_start_thread(tt_engine_t *engine)
{
    engine->shared = true;
    tutti_status_t status = tt_thread_start(&engine->thread.id, "tutti-progress", run, engine);
    if (status != TUTTI_OK)
        engine->shared = false;
    return status;
}

void tt_engine_stop_thread(tt_engine_t *engine)
{
    if (!engine->shared)
        return;
    tt_engine_enter(engine);
    atomic_store(&engine->thread.stopping, true);
    tt_engine_wake(engine);
    tt_engine_leave(engine);
    kick(&engine->thread);
    pthread_join(engine->thread.id, NULL);
    engine->shared = false;
}
