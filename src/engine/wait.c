/* A wait spins, then yields, then sleeps. */
#include <math.h>
#include <sched.h>

#include "engine/engine.h"

#define YIELDS_FOR 2e-3

/* A yield this long gave a whole time slice to someone who is busy. A sleeper would have been woken
 * sooner, so waits go straight to sleep for several times as long. That does not hold on an
 * oversubscribed host, where the busy ones are the peers. */
#define COSTLY_YIELD 1e-3
#define LONGEST_NO_YIELDS 50e-3

/* How long a test goes on while things keep moving. */
#define CATCH_UP_FOR 500e-6
/* A caller who tests more rarely is computing in between, and not waiting. */
#define LONGEST_BETWEEN_TESTS 200e-6

typedef struct {
    tutti_request_t *const *requests;
    size_t count;
    double until;
    uint64_t ended_count; /* of the engine, when the requests were last looked at */
    /* How long it has been without progress. */
    unsigned polls;
    double idle_since;
    double backoff;
} wait_t;

void tt_engine_lock(tt_engine_t *engine)
{
    tt_client_t *client = &engine->client;

    if (TT_LIKELY(pthread_mutex_trylock(&client->lock) == 0))
        return;
    /* In a forked child, its holder may be a thread that does not exist there. */
    if (tt_is_inherited(engine->fork_mark)) {
        client->is_shared = false;
        return;
    }
    atomic_fetch_add(&client->contenders, 1);
    pthread_mutex_lock(&client->lock);
    atomic_fetch_sub(&client->contenders, 1);
}

static void yield(tt_engine_t *engine)
{
    tt_engine_leave(engine);
    sched_yield();
    tt_engine_enter(engine);
}

TT_INLINE bool is_over(const tt_engine_t *engine, wait_t *wait)
{
    if (wait->ended_count == engine->ended_count)
        return false;
    for (size_t i = 0; i < wait->count; i++)
        if (wait->requests[i] && wait->requests[i]->done)
            return true;
    wait->ended_count = engine->ended_count;
    return false;
}

TT_INLINE void note_progress(tt_engine_t *engine, wait_t *wait)
{
    if (TT_UNLIKELY(engine->sample.is_open))
        tt_engine_end_sample(engine);
    wait->polls = 0;
    wait->idle_since = wait->backoff = 0;
}

static void sleep_once(tt_engine_t *engine, wait_t *wait, double now)
{
    tt_progress_thread_t *progress = &engine->job->progress;

    engine->client.sleepers++;
    progress->sleeping_callers++;

    uint64_t ticket = tt_sleep_prepare(&progress->sleep, true);
    tt_transport_expect_ring(engine->transport);
    if (tt_engine_poll(engine, true) || is_over(engine, wait)) {
        note_progress(engine, wait);
    } else {
        wait->backoff = fmin(fmax(2 * wait->backoff, TT_FIRST_BACKOFF),
                             engine->idle ? TT_FIRST_BACKOFF : TT_LONGEST_BACKOFF);
        tt_engine_leave(engine);
        if (tt_sleep(&progress->sleep, ticket, true, fmin(wait->until - now, wait->backoff)))
            wait->backoff = 0;
        tt_engine_enter(engine);
    }
    progress->sleeping_callers--;
    engine->client.sleepers--;
}

static void call_idle_hook(tt_engine_t *engine)
{
    tutti_idle_fn idle = engine->idle;
    void *context = engine->idle_context;

    tt_engine_leave(engine);
    idle(context);
    tt_engine_enter(engine);
}

static __attribute__((noinline)) void rest(tt_engine_t *engine, wait_t *wait)
{
    if (engine->idle)
        call_idle_hook(engine);

    double now = tt_now();
    if (wait->idle_since == 0)
        wait->idle_since = now;
    tt_engine_check(engine, now);
    if (now >= wait->until || is_over(engine, wait))
        return;
    for (size_t i = 0; i < wait->count; i++) {
        if (wait->requests[i]) {
            tt_engine_sample(engine, wait->requests[i], now, TT_LONGEST_SAMPLE);
            break;
        }
    }
    if (now < engine->yields_resume || now - wait->idle_since >= YIELDS_FOR) {
        sleep_once(engine, wait, now);
        return;
    }
    yield(engine);

    double lost = tt_now() - now;
    if (lost > COSTLY_YIELD && engine->spins > 0)
        engine->yields_resume = now + fmin(10 * lost, LONGEST_NO_YIELDS);
}

/* Only the thread that has entered writes the counts. */
TT_INLINE void count_waiter(tt_engine_t *engine, const wait_t *wait, int change)
{
    _Atomic int *waiters = &engine->client.waiters;

    atomic_store_explicit(waiters, atomic_load_explicit(waiters, memory_order_relaxed) + change,
                          memory_order_relaxed);
    for (size_t i = 0; i < wait->count; i++) {
        if (wait->requests[i]) {
            wait->requests[i]->waiters += change;
            wait->requests[i]->watched = wait->requests[i]->was_tested = true;
        }
    }
}

void tt_engine_wait(tt_engine_t *engine, tutti_request_t *const *requests, size_t count,
                    double until)
{
    wait_t wait = {requests, count, until, .ended_count = engine->ended_count - 1};

    count_waiter(engine, &wait, 1);
    while (!is_over(engine, &wait)) {
        bool spinning = wait.polls < engine->spins;

        if (tt_engine_poll(engine, !spinning && tt_engine_is_shared(engine)))
            note_progress(engine, &wait);
        else if (spinning)
            wait.polls++;
        else
            rest(engine, &wait);
        if (TT_UNLIKELY(atomic_load_explicit(&engine->client.contenders, memory_order_relaxed)))
            yield(engine);
        if (until != INFINITY && tt_now() >= until)
            break;
    }
    note_progress(engine, &wait);
    count_waiter(engine, &wait, -1);
    tt_engine_hand_over(engine);
}

void tt_engine_catch_up(tt_engine_t *engine, tutti_request_t *request)
{
    double now = tt_now();
    bool moved = tt_engine_poll(engine, true);

    if (request)
        request->watched = request->was_tested = true;
    if (request && !request->done && !moved)
        tt_engine_sample(engine, request, now, LONGEST_BETWEEN_TESTS);
    if (!moved && engine->spins == 0)
        yield(engine);
    while (moved && !(request && request->done) && tt_now() < now + CATCH_UP_FOR)
        moved = tt_engine_poll(engine, true);
    tt_engine_check(engine, now);
    tt_engine_hand_over(engine);
}
