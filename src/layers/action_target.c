/* The target's side of actions: the table, and the thread that runs them in order of arrival. */
#include <semaphore.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "layers/actions.h"
#include "util/system.h"

typedef struct action {
    struct action *next;
    char name[TUTTI_MAX_ACTION_NAME + 1];
    tutti_action_fn function;
    void *context;
} action_t;

typedef struct job {
    struct job *next;
    action_t action;
    tt_ticket_t ticket;
    tutti_action_run_t run;
    alignas(max_align_t) char buffers[];
} job_t;

/* tt_comm_enter guards it. */
typedef struct {
    tt_remote_t remote;
    action_t *table;
    job_t *first, *last;
    bool started, stopping;
    sem_t work;
    pthread_t runner;
    int rank;
} actions_t;

static const action_t *find(const actions_t *actions, const char *name)
{
    const action_t *action = actions->table;

    while (action && strcmp(action->name, name) != 0)
        action = action->next;
    return action;
}

static size_t result_bytes(const tutti_action_run_t *run)
{
    return run->count * tutti_type_size(run->type);
}

static tutti_status_t enqueue(actions_t *actions, tt_ticket_t ticket,
                              const tt_action_order_t *order, const char *argument, size_t bytes)
{
    const action_t *action = find(actions, order->name);
    tutti_action_run_t run = {.struct_size = sizeof run,
                              .caller = ticket.asker,
                              .index = ticket.index,
                              .argument_bytes = bytes,
                              .count = order->count,
                              .type = order->type};
    size_t result_at = tt_round_up(bytes, alignof(max_align_t));

    if (!action || !action->function)
        return tt_fail(TUTTI_ERR_INVALID, "rank %d has no action \"%s\"", actions->rank,
                       order->name);

    job_t *job = calloc(1, sizeof *job + result_at + result_bytes(&run));
    if (!job)
        return tt_fail(TUTTI_ERR_NO_MEMORY, "rank %d is out of memory for action \"%s\"",
                       actions->rank, order->name);
    job->action = *action;
    job->ticket = ticket;
    job->run = run;
    job->run.argument = memcpy(job->buffers, argument, bytes);
    job->run.result = job->buffers + result_at;
    *(actions->first ? &actions->last->next : &actions->first) = job;
    actions->last = job;
    sem_post(&actions->work);
    return TUTTI_OK;
}

static void serve(tt_remote_t *remote, tt_ticket_t ticket, const char *data, size_t bytes)
{
    tt_action_order_t order;

    if (bytes < sizeof order)
        return;
    memcpy(&order, data, sizeof order);
    order.name[TUTTI_MAX_ACTION_NAME] = '\0';

    tutti_status_t status =
        enqueue((actions_t *)remote, ticket, &order, data + sizeof order, bytes - sizeof order);
    if (status != TUTTI_OK)
        tt_remote_refuse(remote, ticket, status);
}

/* NULL means stop. */
static job_t *next_job(actions_t *actions)
{
    while (sem_wait(&actions->work) != 0)
        continue;
    tt_comm_enter(actions->remote.comm);
    job_t *job = actions->stopping ? NULL : actions->first;
    if (job)
        actions->first = job->next;
    tt_comm_leave(actions->remote.comm);
    return job;
}

static void *run_jobs(void *argument)
{
    actions_t *actions = argument;
    char who[128];

    for (job_t *job; (job = next_job(actions)); free(job)) {
        snprintf(who, sizeof who, "action \"%s\" on rank %d", job->action.name, actions->rank);
        tt_before_user_code();
        tutti_status_t status =
            tt_after_user_code(job->action.function(&job->run, job->action.context), who);

        tt_comm_enter(actions->remote.comm);
        if (status == TUTTI_OK)
            tt_remote_answer(&actions->remote, job->ticket, job->run.result,
                             result_bytes(&job->run));
        else
            tt_remote_refuse(&actions->remote, job->ticket, status);
        tt_comm_leave(actions->remote.comm);
    }
    return NULL;
}

/* The callers of the jobs that never ran learn that this rank has left. */
static void release(tt_remote_t *remote)
{
    actions_t *actions = (actions_t *)remote;

    if (!actions->started)
        return;
    tt_comm_enter(remote->comm);
    actions->stopping = true;
    tt_comm_leave(remote->comm);
    sem_post(&actions->work);
    pthread_join(actions->runner, NULL);
    sem_destroy(&actions->work);
    for (job_t *job; (job = actions->first); free(job))
        actions->first = job->next;
    for (action_t *action; (action = actions->table); free(action))
        actions->table = action->next;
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
        TT_TRY(tt_thread_start(&actions->runner, "tutti-actions", run_jobs, actions));
        actions->started = true;
    }
    action.next = actions->table;

    action_t *added = malloc(sizeof *added);
    if (!added)
        return tt_no_memory("an action");
    *added = action;
    actions->table = added;
    return TUTTI_OK;
}

static tutti_status_t register_here(tutti_comm_t *comm, const char *name, action_t action,
                                    actions_t **added_to)
{
    static const tt_service_t service = {TT_LAYER_ACTIONS, sizeof(actions_t), serve, release};
    int rank = tutti_comm_rank(comm);
    tt_remote_t *remote;

    TT_TRY(tt_action_check_name(name));
    TT_TRY(tt_remote_attach(comm, &service, &remote));
    snprintf(action.name, sizeof action.name, "%s", name);

    actions_t *actions = (actions_t *)remote;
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
        action_t *added = actions->table;
        actions->table = added->next;
        tt_comm_leave(comm);
        free(added);
    }
    return status;
}

tutti_status_t tt_action_remote(tutti_comm_t *comm, const char *name, tt_remote_t **remote)
{
    tt_extension_t *extension = tt_comm_extension(comm, TT_LAYER_ACTIONS);
    actions_t *actions = extension ? TT_CONTAINER(extension, actions_t, remote.extension) : NULL;

    if (!actions || !actions->started)
        return tt_fail(
            TUTTI_ERR_INVALID,
            "there is no action \"%s\"; every rank must call tutti_action_register first", name);
    if (pthread_equal(pthread_self(), actions->runner))
        return tt_fail(TUTTI_ERR_UNSUPPORTED,
                       "action \"%s\" is called from inside an action, which could wait for itself",
                       name);
    *remote = &actions->remote;
    return TUTTI_OK;
}
