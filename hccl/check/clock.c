#include "hccl/check/clock.h"

#include <stdlib.h>
#include <string.h>

/* The first place whose actor is not below the given one. */
static size_t place_of(const tt_hccl_clock_t *clock, uint32_t actor)
{
    size_t low = 0;

    for (size_t high = clock->count; low < high;) {
        size_t middle = (low + high) / 2;

        if (clock->ticks[middle].actor < actor)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool holds(const tt_hccl_clock_t *clock, size_t place, uint32_t actor)
{
    return place < clock->count && clock->ticks[place].actor == actor;
}

tt_hccl_tick_t tt_hccl_clock_find(const tt_hccl_clock_t *clock, uint32_t actor)
{
    size_t place = place_of(clock, actor);

    return holds(clock, place, actor) ? clock->ticks[place] : (tt_hccl_tick_t){.actor = actor};
}

static HcclResult insert(tt_hccl_clock_t *clock, size_t place, uint32_t actor)
{
    if (clock->count == HCCL_MAX_CHECKED_THREADS)
        return tt_hccl_fail(HCCL_E_UNSUPPORTED,
                            "TUTTI_HCCL_CHECK follows at most %d streams, threads and hosts",
                            HCCL_MAX_CHECKED_THREADS);

    tt_hccl_tick_t *ticks = realloc(clock->ticks, (clock->count + 1) * sizeof *ticks);
    if (!ticks)
        return tt_hccl_no_memory("a vector clock");
    memmove(&ticks[place + 1], &ticks[place], (clock->count - place) * sizeof *ticks);
    ticks[place] = (tt_hccl_tick_t){.actor = actor};
    clock->ticks = ticks;
    clock->count++;
    return HCCL_SUCCESS;
}

/* What the tick would know without that wait. */
static uint64_t time_without(const tt_hccl_tick_t *tick, const tt_hccl_hop_t *wait)
{
    for (const tt_hccl_hop_t *hop = tick->hops; hop < tick->hops + TT_HCCL_HOPS; hop++)
        if (hop->gain > 0 && hop->waiter == wait->waiter && hop->task == wait->task)
            return tick->time - hop->gain;
    return tick->time;
}

/* The later time wins, but its waits gain only what the other way does not give as well. */
static HcclResult learn(tt_hccl_clock_t *clock, tt_hccl_tick_t other)
{
    size_t place = place_of(clock, other.actor);

    if (!holds(clock, place, other.actor))
        TT_HCCL_TRY(insert(clock, place, other.actor));

    tt_hccl_tick_t *tick = &clock->ticks[place];
    if (other.time > tick->time) {
        tt_hccl_tick_t later = other;

        other = *tick;
        *tick = later;
    }
    for (tt_hccl_hop_t *hop = tick->hops; hop < tick->hops + TT_HCCL_HOPS; hop++)
        hop->gain = (uint32_t)MIN(hop->gain, tick->time - time_without(&other, hop));
    return HCCL_SUCCESS;
}

HcclResult tt_hccl_clock_join(tt_hccl_clock_t *clock, const tt_hccl_clock_t *other)
{
    for (size_t i = 0; i < other->count; i++)
        TT_HCCL_TRY(learn(clock, other->ticks[i]));
    return HCCL_SUCCESS;
}

HcclResult tt_hccl_clock_join_at(tt_hccl_clock_t *clock, const tt_hccl_clock_t *other,
                                 tt_hccl_hop_t wait)
{
    for (size_t i = 0; i < other->count; i++) {
        tt_hccl_tick_t tick = other->ticks[i];

        if (tick.hops[TT_HCCL_FIRST_HOP].gain == 0)
            tick.hops[TT_HCCL_FIRST_HOP] = tick.hops[TT_HCCL_LAST_HOP];
        wait.gain = (uint32_t)MIN(tick.time, UINT32_MAX);
        tick.hops[TT_HCCL_LAST_HOP] = wait;
        TT_HCCL_TRY(learn(clock, tick));
    }
    return HCCL_SUCCESS;
}

HcclResult tt_hccl_clock_advance(tt_hccl_clock_t *clock, uint32_t actor, uint64_t time)
{
    return learn(clock, (tt_hccl_tick_t){.actor = actor, .time = time});
}
