#include "job/progress.h"

#include <math.h>
#include <sched.h>

#define FIRST_LOOK 1e-3
#define RAREST_LOOK 8e-3
/* A caller who polls more rarely is computing, and only tests now and then. */
#define SLOWEST_POLL 100e-6
/* The thread shares a core with the program, which has better uses for it. */
#define YIELDS_FOR 50e-6
/* A client's lock may be held by a user's slow reduction, and the other clients must not wait. */
#define LOCK_SECONDS 1e-3

/* What the thread remembers from one round to the next. */
typedef struct {
    double period;
    double looked_at;
    unsigned seen_polls; /* of the job's transport */
    double idle_since;
    double backoff;
    bool any_adopted, any_attended;
} rounds_t;

tutti_status_t tt_progress_init(tt_progress_thread_t *thread)
{
    pthread_mutex_init(&thread->lock, NULL);
    tt_cond_init(&thread->kick);
    tt_cond_init(&thread->visited);
    TAILQ_INIT(&thread->clients);
    return tt_sleep_init(&thread->sleep);
}

void tt_progress_free(tt_progress_thread_t *thread)
{
    tt_sleep_free(&thread->sleep);
    pthread_cond_destroy(&thread->visited);
    pthread_cond_destroy(&thread->kick);
    pthread_mutex_destroy(&thread->lock);
}

/* ---- From here to `run`, the thread's lock is held. ---- */

static void kick_and_unlock(tt_progress_thread_t *thread)
{
    bool sleeps = thread->state == TT_THREAD_SLEEPS;

    thread->was_kicked = true;
    if (thread->state == TT_THREAD_STANDS_BY)
        pthread_cond_signal(&thread->kick);
    pthread_mutex_unlock(&thread->lock);
    if (sleeps)
        tt_sleep_wake_all(&thread->sleep);
}

static void list(tt_progress_thread_t *thread, tt_client_t *client)
{
    if (client->is_listed || client->is_removed)
        return;
    /* A thread that is awake may already be past this client, and must not sleep without it. */
    thread->was_kicked = true;
    TAILQ_INSERT_TAIL(&thread->clients, client, link);
    thread->client_count++;
    client->seen_polls = client->polls;
    client->is_listed = true;
}

static void unlist(tt_progress_thread_t *thread, tt_client_t *client)
{
    if (!client->is_listed)
        return;
    TAILQ_REMOVE(&thread->clients, client, link);
    thread->client_count--;
    client->is_listed = client->is_adopted = false;
}

static bool lock_client(tt_client_t *client)
{
    struct timespec now;

    if (pthread_mutex_trylock(&client->lock) == 0)
        return true;
    clock_gettime(CLOCK_REALTIME, &now);

    struct timespec until =
        tt_timespec((double)now.tv_sec + (double)now.tv_nsec * 1e-9 + LOCK_SECONDS);
    client->contenders++;

    bool locked = pthread_mutex_timedlock(&client->lock, &until) == 0;
    client->contenders--;
    return locked;
}

static bool visit(tt_progress_thread_t *thread, tt_client_t *client, bool before_sleep)
{
    thread->visiting = client;
    pthread_mutex_unlock(&thread->lock);

    bool locked = lock_client(client);
    bool moved = locked && client->poll(client, before_sleep);
    pthread_mutex_lock(&thread->lock);
    if (locked && !client->has_work(client)) {
        unlist(thread, client);
        /* Work that came just now may have found the client still listed. */
        tt_fence(memory_order_seq_cst);
        if (client->has_work(client)) {
            list(thread, client);
            client->is_adopted = moved = true;
        }
    }
    if (locked)
        pthread_mutex_unlock(&client->lock);
    thread->visiting = NULL;
    pthread_cond_broadcast(&thread->visited);
    return moved;
}

/* `most_polls` is as many as a caller may have made since the last look and still count as absent,
 * or negative between looks, when a caller's poll can only end an adoption. */
static void judge(tt_client_t *client, double most_polls)
{
    unsigned polls = client->polls;

    if (client->waiters > 0 || client->is_eager)
        client->is_adopted = client->waiters == 0;
    else if (most_polls >= 0)
        client->is_adopted = polls - client->seen_polls < most_polls;
    else if (polls != client->seen_polls)
        client->is_adopted = false;
    if (most_polls >= 0)
        client->seen_polls = polls;
}

static double look(tt_progress_thread_t *thread, rounds_t *rounds, double now)
{
    unsigned polls = thread->transport_polls;
    double most_polls = rounds->period / SLOWEST_POLL;

    if (now < rounds->looked_at + rounds->period) {
        if (thread->is_serving && (polls != rounds->seen_polls || thread->sleeping_callers > 0))
            thread->is_serving = false;
        return -1;
    }
    thread->is_serving = thread->is_needed && polls - rounds->seen_polls < most_polls &&
                         thread->sleeping_callers == 0;
    rounds->seen_polls = polls;
    rounds->looked_at = now;
    rounds->period = thread->is_serving && !rounds->any_attended
                         ? FIRST_LOOK
                         : fmin(2 * rounds->period, RAREST_LOOK);
    return most_polls;
}

static bool poll_all(tt_progress_thread_t *thread, rounds_t *rounds, double most_polls,
                     bool before_sleep)
{
    bool moved = false;

    if (thread->is_serving) {
        pthread_mutex_unlock(&thread->lock);
        moved = tt_job_transport_poll(thread->sleep.transport);
        pthread_mutex_lock(&thread->lock);
    }
    rounds->any_adopted = rounds->any_attended = false;
    for (size_t left = thread->client_count; left > 0 && thread->client_count > 0; left--) {
        tt_client_t *client = TAILQ_FIRST(&thread->clients);

        TAILQ_REMOVE(&thread->clients, client, link);
        TAILQ_INSERT_TAIL(&thread->clients, client, link);
        judge(client, most_polls);
        rounds->any_attended |= !client->is_adopted;
        if (client->is_adopted) {
            moved |= visit(thread, client, before_sleep);
            rounds->any_adopted |= client->is_listed;
        }
    }
    return moved;
}

static void rest(tt_progress_thread_t *thread, rounds_t *rounds, uint64_t ticket, bool listens)
{
    bool will_look = rounds->any_attended || (thread->is_needed && !thread->is_serving);
    double seconds = will_look ? rounds->looked_at + rounds->period - tt_now() : INFINITY;

    thread->will_look = will_look;
    if (!thread->is_serving && !rounds->any_adopted) {
        thread->state = TT_THREAD_STANDS_BY;
        tt_cond_wait_until(&thread->kick, &thread->lock, tt_now() + seconds);
    } else {
        rounds->backoff = fmin(fmax(2 * rounds->backoff, TT_FIRST_BACKOFF), TT_LONGEST_BACKOFF);
        if (rounds->any_adopted || rounds->backoff == TT_FIRST_BACKOFF)
            seconds = fmin(seconds, rounds->backoff);
        thread->state = TT_THREAD_SLEEPS;
        pthread_mutex_unlock(&thread->lock);
        if (tt_sleep(&thread->sleep, ticket, listens, seconds))
            rounds->backoff = 0;
        pthread_mutex_lock(&thread->lock);
    }
    thread->state = TT_THREAD_AWAKE;
    /* After an open-ended sleep, callers get a whole period to show that they are polling. */
    if (!will_look)
        rounds->looked_at = tt_now();
}

static void *run(void *argument)
{
    tt_progress_thread_t *thread = argument;
    rounds_t rounds = {.period = FIRST_LOOK};

    pthread_mutex_lock(&thread->lock);
    while (!thread->is_stopping) {
        double now = tt_now();
        double most_polls = look(thread, &rounds, now);
        bool listens = thread->is_serving;
        bool is_tired = now - rounds.idle_since >= YIELDS_FOR;
        uint64_t ticket = is_tired ? tt_sleep_prepare(&thread->sleep, listens) : 0;

        thread->was_kicked = false;
        if (poll_all(thread, &rounds, most_polls, is_tired)) {
            rounds.idle_since = tt_now();
            rounds.backoff = 0;
        } else if (!is_tired) {
            pthread_mutex_unlock(&thread->lock);
            sched_yield();
            pthread_mutex_lock(&thread->lock);
        } else if (!thread->was_kicked) {
            rest(thread, &rounds, ticket, listens);
        }
    }
    pthread_mutex_unlock(&thread->lock);
    return NULL;
}

tutti_status_t tt_progress_start(tt_progress_thread_t *thread, tt_job_transport_t *transport)
{
    thread->sleep.transport = transport;
    TT_TRY(tt_thread_start(&thread->id, "tutti-progress", run, thread));
    thread->exists = true;
    return TUTTI_OK;
}

void tt_progress_stop(tt_progress_thread_t *thread)
{
    if (!thread->exists)
        return;
    pthread_mutex_lock(&thread->lock);
    thread->is_stopping = true;
    kick_and_unlock(thread);
    pthread_join(thread->id, NULL);
}

void tt_progress_share(tt_progress_thread_t *thread, tt_client_t *client)
{
    client->is_shared = true;
    pthread_mutex_lock(&thread->lock);
    /* Active messages may have come while it was private. */
    list(thread, client);
    thread->is_needed = true;
    if (thread->will_look)
        pthread_mutex_unlock(&thread->lock);
    else
        kick_and_unlock(thread);
}

void tt_progress_remove(tt_progress_thread_t *thread, tt_client_t *client)
{
    pthread_mutex_lock(&thread->lock);
    client->is_removed = true;
    unlist(thread, client);
    while (thread->visiting == client)
        pthread_cond_wait(&thread->visited, &thread->lock);
    pthread_mutex_unlock(&thread->lock);
}

void tt_progress_hand_over(tt_progress_thread_t *thread, tt_client_t *client)
{
    /* A thread that stands by for this client will look at it soon enough. */
    if (TT_LIKELY(atomic_load_explicit(&client->is_listed, memory_order_relaxed) &&
                  !atomic_load_explicit(&client->is_adopted, memory_order_relaxed) &&
                  !client->is_eager))
        return;
    pthread_mutex_lock(&thread->lock);
    list(thread, client);
    if (thread->will_look && !client->is_eager && !client->is_adopted)
        pthread_mutex_unlock(&thread->lock);
    else
        kick_and_unlock(thread);
}

void tt_progress_notify(tt_progress_thread_t *thread, tt_client_t *client)
{
    tt_fence(memory_order_seq_cst);
    if (client->sleepers > 0)
        tt_sleep_wake_all(&thread->sleep);
    if (!client->is_shared || (client->is_listed && client->waiters > 0))
        return;
    pthread_mutex_lock(&thread->lock);
    if (!client->is_listed && thread->is_serving && client->waiters == 0) {
        list(thread, client);
        client->is_adopted = client->is_listed;
    }
    list(thread, client);
    if (thread->will_look && !client->is_adopted)
        pthread_mutex_unlock(&thread->lock);
    else
        kick_and_unlock(thread);
}
