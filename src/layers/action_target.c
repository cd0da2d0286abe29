/* The target's side of actions: the table, and the thread that runs them in order of arrival. */
#include <errno.h>
#include <semaphore.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "layers/actions.h"
#include "layers/waiting.h"
#include "util/system.h"

typedef struct {
    char name[TUTTI_MAX_ACTION_NAME + 1]; /* first, as the key in the tree */
    tutti_action_fn function;
    void *context;
} action_t;

/* A run that waits for its turn, with its argument and result. */
typedef struct pending {
    struct pending *next;
    action_t action;
    tt_rpc_origin_t origin;
    tutti_action_run_t run;
    alignas(max_align_t) char buffers[];
} pending_t;

/* A communicator's actions. Used only inside tt_comm_enter. */
typedef struct {
    tt_rpc_t rpc;
    void *table; /* a tree of action_t */
    pending_t *first, *last;
    char running[TUTTI_MAX_ACTION_NAME + 1]; /* the name of the last run to start */
    bool started, stopping;
    sem_t work;
    pthread_t runner;
    int rank;
} actions_t;

static action_t *find(const actions_t *actions, const char *name)
{
    return tt_tree_find(name, &actions->table, tt_compare_names);
}

static size_t result_bytes(const tutti_action_run_t *run)
{
    return run->count * tutti_type_size(run->type);
}

static tutti_status_t enqueue(actions_t *actions, tt_rpc_origin_t origin,
                              const tt_action_header_t *header, const char *argument, size_t bytes)
{
    const action_t *action = find(actions, header->name);
    tutti_action_run_t run = {.struct_size = sizeof run,
                              .caller = origin.rank,
                              .index = origin.index,
                              .argument_bytes = bytes,
                              .count = header->count,
                              .type = header->type};
    size_t result_at = tt_round_up(bytes, alignof(max_align_t));

    if (!action || !action->function)
        return tt_fail(TUTTI_ERR_INVALID, "rank %d has no action \"%s\"", actions->rank,
                       header->name);

    pending_t *pending = calloc(1, sizeof *pending + result_at + result_bytes(&run));
    if (!pending)
        return tt_fail(TUTTI_ERR_NO_MEMORY, "rank %d is out of memory for action \"%s\"",
                       actions->rank, header->name);
    pending->action = *action;
    pending->origin = origin;
    pending->run = run;
    pending->run.argument = memcpy(pending->buffers, argument, bytes);
    pending->run.result = pending->buffers + result_at;
    *(actions->first ? &actions->last->next : &actions->first) = pending;
    actions->last = pending;
    sem_post(&actions->work);
    return TUTTI_OK;
}

static void serve(tt_rpc_t *rpc, tt_rpc_origin_t origin, const char *data, size_t bytes)
{
    tt_action_header_t header;

    if (bytes < sizeof header)
        return;
    memcpy(&header, data, sizeof header);
    header.name[TUTTI_MAX_ACTION_NAME] = '\0';

    tutti_status_t status =
        enqueue((actions_t *)rpc, origin, &header, data + sizeof header, bytes - sizeof header);
    if (status != TUTTI_OK)
        tt_rpc_reply_error(rpc, origin, status);
}

/* Waits for the next run. Gives NULL once the communicator is being destroyed. */
static pending_t *next_pending(actions_t *actions)
{
    while (sem_wait(&actions->work) != 0)
        continue;
    tt_comm_enter(actions->rpc.comm);
    pending_t *pending = actions->stopping ? NULL : actions->first;
    if (pending) {
        actions->first = pending->next;
        memcpy(actions->running, pending->action.name, sizeof actions->running);
    }
    tt_comm_leave(actions->rpc.comm);
    return pending;
}

static void *run_actions(void *argument)
{
    actions_t *actions = argument;
    char who[128];

    for (pending_t *pending; (pending = next_pending(actions)); free(pending)) {
        snprintf(who, sizeof who, "action \"%s\" on rank %d", pending->action.name, actions->rank);
        tt_before_user_code();
        tutti_status_t status = tt_after_user_code(
            pending->action.function(&pending->run, pending->action.context), who);

        tt_comm_enter(actions->rpc.comm);
        if (status == TUTTI_OK)
            tt_rpc_reply(&actions->rpc, pending->origin, pending->run.result,
                         result_bytes(&pending->run));
        else
            tt_rpc_reply_error(&actions->rpc, pending->origin, status);
        tt_comm_leave(actions->rpc.comm);
    }
    return NULL;
}

/* A running action cannot be interrupted, so this wait has no timeout. */
static void join_runner(actions_t *actions)
{
    tt_waiting_t waiting = tt_waiting_begin_on(actions->rpc.comm);
    struct timespec until;

    do {
        tt_waiting_goes_on(&waiting, "action \"%s\" to return, in tutti_comm_destroy",
                           actions->running);
        clock_gettime(CLOCK_REALTIME, &until);
        until = tt_timespec((double)until.tv_sec + (double)until.tv_nsec * 1e-9 + TT_LONGEST_SLEEP);
    } while (pthread_timedjoin_np(actions->runner, NULL, &until) == ETIMEDOUT);
}

/* Runs that never started get no reply. Their callers learn that this rank has left. */
static void release(tt_rpc_t *rpc)
{
    actions_t *actions = (actions_t *)rpc;

    if (!actions->started)
        return;
    tt_comm_enter(rpc->comm);
    actions->stopping = true;
    tt_comm_leave(rpc->comm);
    sem_post(&actions->work);
    join_runner(actions);
    sem_destroy(&actions->work);
    for (pending_t *pending; (pending = actions->first); free(pending))
        actions->first = pending->next;
    tdestroy(actions->table, free);
}

tutti_status_t tt_action_check_name(const char *name)
{
    if (!name)
        return tt_fail(TUTTI_ERR_INVALID, "the action's name is NULL");
    if (!*name || strlen(name) > TUTTI_MAX_ACTION_NAME)
        return tt_fail(TUTTI_ERR_INVALID, "action name \"%.100s\" has %zu bytes; allowed: 1 to %d",
                       name, strlen(name), TUTTI_MAX_ACTION_NAME);
    return TUTTI_OK;
}

/* Called inside tt_comm_enter. */
static tutti_status_t add_action(actions_t *actions, action_t action)
{
    if (find(actions, action.name))
        return tt_fail(TUTTI_ERR_INVALID, "action \"%s\" is already registered", action.name);
    if (!actions->started) {
        sem_init(&actions->work, 0, 0);
        TT_TRY(tt_thread_start(&actions->runner, "tutti-actions", run_actions, actions));
        actions->started = true;
    }

    action_t *added = malloc(sizeof *added);
    if (added) {
        *added = action;
        if (tsearch(added, &actions->table, tt_compare_names))
            return TUTTI_OK;
    }
    free(added);
    return tt_no_memory("an action");
}

static tutti_status_t register_here(tutti_comm_t *comm, const char *name, action_t action,
                                    actions_t **added_to)
{
    static const tt_rpc_service_t service = {TT_LAYER_ACTIONS, sizeof(actions_t), serve, release};
    int rank = tutti_comm_rank(comm);
    tt_rpc_t *rpc;

    TT_TRY(tt_action_check_name(name));
    TT_TRY(tt_rpc_attach(comm, &service, &rpc));
    snprintf(action.name, sizeof action.name, "%s", name);

    actions_t *actions = (actions_t *)rpc;
    tt_comm_enter(comm);
    if (!actions->started)
        actions->rank = rank;
    tutti_status_t status = add_action(actions, action);
    tt_comm_leave(comm);
    *added_to = status == TUTTI_OK ? actions : NULL;
    return status;
}

tutti_status_t tutti_action_register(tutti_comm_t *comm, const char *name, tutti_action_fn function,
                                     void *context)
{
    action_t action = {.function = function, .context = context};
    actions_t *actions = NULL;

    TT_TRY(tt_need(comm));

    tutti_status_t status = register_here(comm, name, action, &actions);
    if (status != TUTTI_OK)
        return tt_comm_refuse(comm, status);
    status = tutti_comm_agree(comm, "an action's name", name);
    if (status != TUTTI_OK) {
        tt_comm_enter(comm);
        action_t *added = find(actions, name);
        tdelete(added, &actions->table, tt_compare_names);
        tt_comm_leave(comm);
        free(added);
    }
    return status;
}

tutti_status_t tt_action_rpc(tutti_comm_t *comm, const char *name, tt_rpc_t **rpc)
{
    tt_extension_t *extension = tt_comm_extension(comm, TT_LAYER_ACTIONS);
    actions_t *actions = extension ? TT_CONTAINER(extension, actions_t, rpc.extension) : NULL;

    if (!actions || !actions->started)
        return tt_fail(
            TUTTI_ERR_INVALID,
            "there is no action \"%s\"; every rank must call tutti_action_register first", name);
    if (pthread_equal(pthread_self(), actions->runner))
        return tt_fail(TUTTI_ERR_UNSUPPORTED,
                       "action \"%s\" is called from inside an action, which could wait for itself",
                       name);
    *rpc = &actions->rpc;
    return TUTTI_OK;
}
