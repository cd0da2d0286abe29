/* Communicators that derive from another, and share its job. */
#include <stdio.h>
#include <stdlib.h>

#include "api/check.h"

/* What each rank of the parent says. */
typedef union {
    struct {
        int32_t color;
        int32_t key;
        int32_t rank;
    } choice;
    struct {
        tt_transport_address_t address;
        int64_t status;
    } readiness;
} entry_t;

/* How often this rank has made a subset with one list of ranks. */
typedef struct {
    tt_range_t list;
    uint64_t count;
} subset_count_t;

tutti_status_t tt_comm_new_part(tutti_comm_t *parent, const char *suffix, tutti_comm_t **part,
                                tt_monitor_options_t *options)
{
    tt_engine_t *engine = &parent->engine;
    char name[TT_NAME_BYTES];

    tt_engine_enter(engine);
    snprintf(name, sizeof name, "%.*s%s", (int)(sizeof name - 1 - strlen(suffix)),
             *engine->name ? engine->name : "world", suffix);
    tt_engine_leave(engine);
    return tt_comm_new(engine->job, parent, name, part, options);
}

static int compare_choices(const void *left, const void *right)
{
    const entry_t *a = left;
    const entry_t *b = right;

    if (a->choice.key != b->choice.key)
        return a->choice.key < b->choice.key ? -1 : 1;
    return a->choice.rank - b->choice.rank;
}

/* The state of a split or a duplication on one rank. */
typedef struct {
    tt_setup_t setup;
    tutti_comm_t *part; /* NULL for a rank that gets none */
    tt_monitor_options_t options;
    entry_t *entries; /* by the parent's ranks */
    tt_transport_address_t *addresses;
    int *ranks; /* of the part's members in the parent */
    int count;
} split_t;

static tutti_status_t gather(split_t *split, entry_t mine)
{
    tt_exchange_t *exchange = &split->setup.exchange;

    return exchange->allgather(exchange->context, &mine, sizeof mine, split->entries);
}

static tutti_status_t choose_members(split_t *split, int color, int key)
{
    const tt_engine_t *parent = split->setup.engine;
    entry_t mine = {.readiness.status = TUTTI_OK};

    mine.choice.color = color;
    mine.choice.key = key;
    mine.choice.rank = parent->rank;
    TT_TRY(gather(split, mine));
    for (int rank = 0; rank < parent->size; rank++)
        if (split->entries[rank].choice.color == color)
            split->entries[split->count++] = split->entries[rank];
    qsort(split->entries, (size_t)split->count, sizeof(entry_t), compare_choices);
    for (int i = 0; i < split->count; i++)
        split->ranks[i] = split->entries[i].choice.rank;
    return TUTTI_OK;
}

/* The parent's data path carries the addresses, so a part costs two small collectives. All ranks of
 * the parent succeed here, or none. */
static tutti_status_t open_part(split_t *split)
{
    tt_engine_t *parent = split->setup.engine;
    entry_t mine = {.readiness.status = TUTTI_OK};
    tutti_status_t own = TUTTI_OK;
    bool all_are_ready = true;

    if (split->part) {
        tt_engine_t *engine = &split->part->engine;
        uint64_t call = atomic_load(&parent->watch.journal.started);

        own = tt_monitor_open(parent->monitor, call, split->ranks, split->count, &split->options,
                              &engine->monitor);
        if (own == TUTTI_OK)
            own = tt_engine_open(engine, &mine.readiness.address);
    }
    mine.readiness.status = own;
    TT_TRY(gather(split, mine));
    for (int rank = 0; rank < parent->size; rank++)
        all_are_ready &= split->entries[rank].readiness.status == TUTTI_OK;
    for (int i = 0; i < split->count; i++)
        split->addresses[i] = split->entries[split->ranks[i]].readiness.address;
    return all_are_ready ? TUTTI_OK
                         : tt_exchange_verdict(parent->transport, &split->setup.exchange, own);
}

static tutti_status_t prepare(tutti_comm_t *comm, tt_call_kind_t kind, int color, split_t *split)
{
    size_t size = (size_t)comm->engine.size;
    char suffix[32] = "/dup";

    if (color < TUTTI_NO_COLOR)
        return tt_fail(TUTTI_ERR_INVALID,
                       "color %d is not valid; allowed: 0 or more, or TUTTI_NO_COLOR", color);
    split->entries = malloc(size * sizeof *split->entries);
    split->addresses = malloc(size * sizeof *split->addresses);
    split->ranks = malloc(size * sizeof *split->ranks);
    if (!split->entries || !split->addresses || !split->ranks)
        return tt_no_memory("splitting a communicator");
    if (kind == TT_CALL_SPLIT)
        snprintf(suffix, sizeof suffix, "/color%d", color);
    for (; kind == TT_CALL_DUP && split->count < comm->engine.size; split->count++)
        split->ranks[split->count] = split->count;
    return color == TUTTI_NO_COLOR ? TUTTI_OK
                                   : tt_comm_new_part(comm, suffix, &split->part, &split->options);
}

static tutti_status_t derive(tutti_comm_t *comm, tt_call_kind_t kind, int color, int key,
                             tutti_comm_t **part)
{
    split_t split = {0};

    if (part)
        *part = NULL;
    TT_TRY(tt_check_comm("comm", comm));

    tutti_status_t status = tt_check_given(kind == TT_CALL_DUP ? "copy" : "part", part);
    if (status == TUTTI_OK)
        status = prepare(comm, kind, color, &split);
    if (status == TUTTI_OK) {
        tt_engine_enter(&comm->engine);
        tt_setup_begin(&split.setup, &comm->engine, kind, 0);
        if (kind == TT_CALL_SPLIT)
            status = choose_members(&split, color, key);
        status = tt_setup_end(&split.setup, status == TUTTI_OK ? open_part(&split) : status);
        tt_engine_leave(&comm->engine);
    } else {
        tt_comm_refuse(comm, tt_failed_in(kind == TT_CALL_DUP ? "comm_dup" : "comm_split", status));
    }
    if (status == TUTTI_OK && split.part)
        status = tt_engine_connect(&split.part->engine, split.addresses);
    free(split.entries);
    free(split.addresses);
    free(split.ranks);
    return tt_comm_deliver(split.part, status, part);
}

tutti_status_t tutti_comm_split(tutti_comm_t *comm, int color, int key, tutti_comm_t **part)
{
    return derive(comm, TT_CALL_SPLIT, color, key, part);
}

tutti_status_t tutti_comm_dup(tutti_comm_t *comm, tutti_comm_t **copy)
{
    return derive(comm, TT_CALL_DUP, 0, 0, copy);
}

static tutti_status_t check_members(const tt_engine_t *engine, const int *ranks, int count,
                                    bool *is_listed)
{
    for (int i = 0; i < count; i++) {
        TT_TRY(tt_check_rank(engine, "rank", ranks[i]));
        if (is_listed[ranks[i]])
            return tt_fail(TUTTI_ERR_INVALID, "rank %d is listed twice", ranks[i]);
        is_listed[ranks[i]] = true;
    }
    if (!is_listed[engine->rank])
        return tt_fail(TUTTI_ERR_INVALID, "rank %d is not listed, and only listed ranks may call",
                       engine->rank);
    return TUTTI_OK;
}

static tutti_status_t check_subset(const tt_engine_t *engine, const int *ranks, int count)
{
    TT_TRY(tt_check_given("ranks", ranks));
    if (count < 1 || count > engine->size)
        return tt_fail(TUTTI_ERR_INVALID, "count %d is not valid; allowed: 1 to %d", count,
                       engine->size);

    bool *is_listed = calloc((size_t)engine->size, sizeof *is_listed);
    tutti_status_t status =
        is_listed ? check_members(engine, ranks, count, is_listed) : tt_no_memory("a subset");
    free(is_listed);
    return status;
}

/* The listed ranks have no call in common that could tell this subset from others. But each of them
 * has made the same number of subsets with this very list. */
static tutti_status_t label_subset(tutti_comm_t *comm, const int *ranks, int count, uint64_t *label)
{
    uint64_t list = tt_mix_text(0, "subset");

    for (int i = 0; i < count; i++)
        list = tt_mix(list + 1, (uint64_t)ranks[i]);
    pthread_mutex_lock(&comm->lock);

    tt_range_t *found = tt_map_find(&comm->subset_counts, list, 1);
    subset_count_t *entry =
        found ? TT_CONTAINER(found, subset_count_t, list) : malloc(sizeof *entry);
    if (entry && !found) {
        *entry = (subset_count_t){{list, 1}, 0};
        if (!tt_map_add(&comm->subset_counts, &entry->list)) {
            free(entry);
            entry = NULL;
        }
    }
    if (entry)
        *label = tt_mix(list, entry->count++);
    pthread_mutex_unlock(&comm->lock);
    return entry ? TUTTI_OK : tt_no_memory("a subset");
}

void tt_comm_free_subset_counts(tutti_comm_t *comm)
{
    for (tt_range_t *list; (list = tt_map_any(&comm->subset_counts));) {
        tt_map_remove(&comm->subset_counts, list);
        free(TT_CONTAINER(list, subset_count_t, list));
    }
}

tutti_status_t tutti_comm_subset(tutti_comm_t *comm, const int *ranks, int count,
                                 tutti_comm_t **part)
{
    tt_monitor_options_t options;
    tutti_comm_t *made = NULL;
    uint64_t label = 0;

    if (part)
        *part = NULL;
    TT_TRY(tt_check_comm("comm", comm));
    TT_TRY(tt_check_given("part", part));

    tt_engine_t *parent = &comm->engine;
    tutti_status_t status = check_subset(parent, ranks, count);
    if (status == TUTTI_ERR_INVALID)
        return tt_failed_in("comm_subset", status);
    if (tt_engine_has_fault(parent))
        return tt_engine_report_fault(parent);
    if (status == TUTTI_OK)
        status = label_subset(comm, ranks, count, &label);
    if (status == TUTTI_OK)
        status = tt_comm_new_part(comm, "/subset", &made, &options);
    if (status == TUTTI_OK)
        status =
            tt_monitor_open(parent->monitor, label, ranks, count, &options, &made->engine.monitor);
    /* Without a monitor, only the parent can tell the others that this rank will not come. */
    if (status != TUTTI_OK)
        tt_comm_fail(comm, status);
    else
        status = tt_engine_connect_out_of_band(&made->engine, parent->monitor);
    return tt_comm_deliver(made, status, part);
}

tutti_status_t tt_comm_regroup(tutti_comm_t *failed, tutti_comm_t **survivors, tt_motion_t *motion)
{
    tutti_comm_t *from = *survivors ? *survivors : failed;
    tt_monitor_options_t options;
    tutti_comm_t *made = NULL;

    tutti_status_t status = tt_comm_new_part(from, "", &made, &options);
    if (status == TUTTI_OK)
        status = tt_monitor_shrink(from->engine.monitor, motion, &options, &made->engine.monitor);
    tt_comm_discard(survivors);
    return tt_comm_deliver(made, status, survivors);
}

tutti_status_t tutti_comm_shrink(tutti_comm_t *failed, tutti_comm_t **survivors)
{
    TT_TRY(tt_check_comm("failed", failed));
    TT_TRY(tt_check_given("survivors", survivors));
    *survivors = NULL;
    atomic_store(&failed->engine.fault_reported, true);
    for (;;) {
        TT_TRY(tt_comm_regroup(failed, &failed->survivors, &(tt_motion_t){TT_MOTION_SHRINK}));

        tutti_comm_t *made = failed->survivors;
        tutti_status_t status = tt_engine_connect_out_of_band(&made->engine, NULL);

        /* Another round leaves out a rank that has died meanwhile. It is also needed if a faster
         * rank has already got the new communicator and begun to shrink that. */
        bool is_overtaken =
            status == TUTTI_ERR_ABORTED && tt_monitor_is_shrinking(made->engine.monitor);
        if (status != TUTTI_ERR_PEER_FAILED && !is_overtaken) {
            failed->survivors = NULL;
            return tt_comm_deliver(made, status, survivors);
        }
    }
}
