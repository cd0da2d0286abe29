/* The communicator, and what the files of the interface share. */
#ifndef TT_API_COMM_H
#define TT_API_COMM_H

#include "api/extension.h"
#include "engine/collective.h"
#include "util/map.h"

struct tutti_comm {
    tt_engine_t engine;
    _Atomic int64_t generation;
    LIST_HEAD(, tutti_window) windows;
    tt_extension_t *extensions[TT_LAYER_COUNT];
    pthread_mutex_t lock; /* for the next, since threads may make subsets at once */
    tt_map_t subset_counts;
    /* These two are hidden, and need no data path. They end with this communicator. */
    tutti_comm_t *survivors; /* those left by a restore that has failed, or NULL */
    tutti_comm_t *pool;      /* these ranks and their spares, or NULL */
    bool is_replacement;
};

/* The collective exchanges inside a call such as tutti_mem_alloc, which they are journalled as. */
typedef struct {
    tt_exchange_t exchange;
    tt_engine_t *engine;
    tt_call_kind_t kind;
    uint64_t detail; /* what the ranks must agree on */
} tt_setup_t;

/* These three are called inside tt_engine_enter. */
void tt_setup_begin(tt_setup_t *setup, tt_engine_t *engine, tt_call_kind_t kind, uint64_t detail);
tutti_status_t tt_setup_barrier(tt_setup_t *setup);
/* Returns `status`. A failure that the other ranks may not share ends the communicator. */
tutti_status_t tt_setup_end(tt_setup_t *setup, tutti_status_t status);

/* Holds the job. A part, which has a parent, inherits its user reductions and its idle hook.
 * *result may be set even if this fails, and must then go to tt_comm_deliver. */
tutti_status_t tt_comm_new(tt_job_t *job, tutti_comm_t *parent, const char *name,
                           tutti_comm_t **result, tt_monitor_options_t *options);

/* Gives the caller the communicator, or frees what there is of it. Returns `status`. */
tutti_status_t tt_comm_deliver(tutti_comm_t *comm, tutti_status_t status, tutti_comm_t **result);

/* Leaves a hidden communicator, frees it and clears the pointer, which may be NULL already. Keeps
 * the last error. */
void tt_comm_discard(tutti_comm_t **comm);

/* Local. A part without a monitor, named after its parent. Otherwise as tt_comm_new. */
tutti_status_t tt_comm_new_part(tutti_comm_t *parent, const char *suffix, tutti_comm_t **part,
                                tt_monitor_options_t *options);

/* One bootstrap, which gives the world of a new job. `parent` is as in tt_comm_new. */
tutti_status_t tt_comm_join(tt_bootstrap_t *bootstrap, tutti_comm_t *parent, tutti_comm_t **world);

/* One tt_monitor_shrink of *survivors or, if that is NULL, of `failed`. The result, which has no
 * data path yet, replaces *survivors. It is NULL after an error. */
tutti_status_t tt_comm_regroup(tutti_comm_t *failed, tutti_comm_t **survivors, tt_motion_t *motion);

void tt_comm_free_subset_counts(tutti_comm_t *comm);
void tt_comm_deliver_am(tt_engine_t *engine, int peer, int layer, const void *data, size_t bytes);
void tt_comm_destroy_extensions(tutti_comm_t *comm);
void tt_comm_free_windows(tutti_comm_t *comm);

#endif
