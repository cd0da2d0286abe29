#include "engine/schedules.h"

#include <stdlib.h>

/* Only a program that goes through many roots or permutations has more. */
#define MOST_KEPT 256

static void evict_one(tt_schedules_t *schedules)
{
    tt_kept_schedule_t **bucket;

    do
        bucket = &schedules->buckets[schedules->next_to_evict++ % TT_COUNT(schedules->buckets)];
    while (!*bucket);

    tt_kept_schedule_t *kept = *bucket;
    *bucket = kept->next;
    schedules->count--;
    tt_schedule_free(&kept->schedule);
    free(kept);
}

tutti_status_t tt_schedules_add(tt_schedules_t *schedules, const tt_plan_t *plan,
                                const tt_topology_t *topology, tt_transport_t *transport,
                                const tt_kept_schedule_t **kept)
{
    tt_kept_schedule_t *made = malloc(sizeof *made);
    tutti_status_t status =
        made ? tt_schedule_build(plan->algorithm, topology, &plan->shape, &made->schedule)
             : tt_no_memory("a schedule");

    if (status != TUTTI_OK) {
        free(made);
        return status;
    }
    tt_fast_path_make(&made->schedule, &plan->shape, transport, &made->fast_path);
    if (schedules->count == MOST_KEPT)
        evict_one(schedules);
    made->key = tt_schedule_key(plan);

    tt_kept_schedule_t **bucket = &schedules->buckets[tt_schedule_bucket(made->key)];
    made->next = *bucket;
    *kept = *bucket = made;
    schedules->count++;
    return TUTTI_OK;
}

void tt_schedules_free(tt_schedules_t *schedules)
{
    while (schedules->count)
        evict_one(schedules);
}
