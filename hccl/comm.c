#include "hccl/comm.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "hccl/channel.h"
#include "hccl/failure.h"
#include "hccl/memory.h"
#include "hccl/thread.h"

#define DESTROY_GRACE_SECONDS 1.0
#define MAX_STRUCT_BYTES 4096
#define FIRST_PARAMS_SIZE (offsetof(tutti_comm_params_t, settings) + sizeof(char **))
#define FIRST_CONFIG_SIZE (offsetof(HcclCommConfig, bufferSize) + sizeof(uint64_t))

/* A caller of another release may pass a shorter struct, or a longer one with the rest unset. */
static HcclResult copy_struct(const char *name, const void *given, size_t first_size, void *known,
                              size_t size)
{
    size_t given_size = *(const size_t *)given;

    if (given_size < first_size || given_size > MAX_STRUCT_BYTES)
        return tt_hccl_refuse("%s is %zu; set it to the struct's sizeof, %zu", name, given_size,
                              size);
    for (size_t i = size; i < given_size; i++)
        if (((const char *)given)[i])
            return tt_hccl_fail(HCCL_E_UNSUPPORTED, "%s is %zu; this release knows %zu bytes", name,
                                given_size, size);
    memcpy(known, given, MIN(given_size, size));
    return HCCL_SUCCESS;
}

/* The progress thread makes the core thread-safe, and serves reads while this rank is busy. */
static HcclResult create_core(const tutti_comm_params_t *given, tutti_comm_t **core)
{
    tutti_comm_params_t params = {0};
    size_t count = 0;

    if (given)
        TT_HCCL_TRY(
            copy_struct("params->struct_size", given, FIRST_PARAMS_SIZE, &params, sizeof params));
    while (params.settings && params.settings[count])
        count++;

    const char **settings = calloc(count + 2, sizeof *settings);
    if (!settings)
        return tt_hccl_no_memory("the settings");
    for (size_t i = 0; i < count; i++)
        settings[i] = params.settings[i];
    settings[count] = "TUTTI_PROGRESS_THREAD=1";
    params.struct_size = sizeof params;
    params.settings = settings;

    HcclResult result = tt_hccl_result(tutti_comm_create(&params, core));
    free(settings);
    return result;
}

/* Agreement comes first, so that every rank refuses or none does. */
static HcclResult check_sizes(HcclComm comm, uint64_t buffer_size)
{
    uint64_t least = (uint64_t)comm->size * HCCL_MIN_BUFFER_PER_RANK;
    char description[64];

    snprintf(description, sizeof description, "HcclCommInit(bufferSize %" PRIu64 ")", buffer_size);
    TT_HCCL_TRY(tt_hccl_result(tutti_comm_agree(comm->core, NULL, description)));
    if (comm->size > HCCL_MAX_RANKS)
        return tt_hccl_fail(HCCL_E_UNSUPPORTED, "the job has %u ranks; at most %d are allowed",
                            comm->size, HCCL_MAX_RANKS);
    if (buffer_size < least || buffer_size > PTRDIFF_MAX)
        return tt_hccl_refuse("bufferSize is %" PRIu64 "; allowed for %u ranks: %" PRIu64 " to %td",
                              buffer_size, comm->size, least, PTRDIFF_MAX);
    return HCCL_SUCCESS;
}

static HcclResult read_settings(HcclComm comm)
{
    char value[TUTTI_MAX_SETTING_BYTES];

    TT_HCCL_TRY(tt_hccl_result(tutti_comm_setting(comm->core, "TUTTI_TRACE", value, sizeof value)));
    comm->tracing = *value != '\0';
    return HCCL_SUCCESS;
}

static HcclResult set_up(HcclComm comm, const HcclCommConfig *config)
{
    uint64_t buffer_size = config->bufferSize ? config->bufferSize : HCCL_DEFAULT_BUFFER_SIZE;

    TT_HCCL_TRY(create_core(config->params, &comm->core));
    TT_HCCL_TRY(read_settings(comm));
    comm->rank = (uint32_t)tutti_comm_rank(comm->core);
    comm->size = (uint32_t)tutti_comm_size(comm->core);
    TT_HCCL_TRY(check_sizes(comm, buffer_size));
    comm->peers = calloc(comm->size, sizeof(tt_hccl_peer_t *));
    if (!comm->peers)
        return tt_hccl_no_memory("the table of peers");

    comm->buffer_size = buffer_size;
    TT_HCCL_TRY(tt_hccl_result(tutti_mem_alloc(comm->core, buffer_size, &comm->buffer)));
    TT_HCCL_TRY(tt_hccl_add_region(comm, TT_HCCL_OWN_BUFFER, comm->buffer, buffer_size));
    return tt_hccl_result(tutti_window_create(comm->core, comm->buffer, buffer_size,
                                              (int)comm->size * TT_HCCL_NOTIFIES_PER_PEER,
                                              &comm->window));
}

static tutti_status_t tear_down(HcclComm comm)
{
    tt_hccl_stop_threads(comm);
    tt_hccl_free_channels(comm);
    tt_hccl_free_regions(comm);

    tutti_status_t status = tutti_comm_destroy(comm->core);
    pthread_mutex_destroy(&comm->lock);
    free(comm);
    return status;
}

HcclResult HcclCommInit(const HcclCommConfig *config, HcclComm *comm)
{
    HcclCommConfig known = {0};

    TT_HCCL_NEED(comm);
    *comm = NULL;
    if (config)
        TT_HCCL_TRY(
            copy_struct("config->structSize", config, FIRST_CONFIG_SIZE, &known, sizeof known));

    HcclComm made = calloc(1, sizeof *made);
    if (!made)
        return tt_hccl_no_memory("a communicator");
    pthread_mutex_init(&made->lock, NULL);

    HcclResult result = set_up(made, &known);
    if (result == HCCL_SUCCESS)
        *comm = made;
    else
        tear_down(made);
    return result;
}

HcclResult HcclCommDestroy(HcclComm comm)
{
    if (!comm)
        return HCCL_SUCCESS;

    /* A task whose effect the caller has already seen, through a peer, may still be returning. */
    pthread_mutex_lock(&comm->lock);
    bool drained = tt_hccl_drain_threads(comm, tt_hccl_now() + DESTROY_GRACE_SECONDS);
    pthread_mutex_unlock(&comm->lock);
    if (!drained)
        tt_hccl_end_comm(comm,
                         tt_hccl_fail(HCCL_E_ABORTED, "HcclCommDestroy found unfinished tasks"));

    pthread_mutex_lock(&comm->lock);
    bool failed = comm->failure != HCCL_SUCCESS;
    HcclResult result = comm->failure_reported ? HCCL_SUCCESS : tt_hccl_report_failure(comm);
    pthread_mutex_unlock(&comm->lock);

    tutti_status_t status = tear_down(comm);
    return failed ? result : tt_hccl_result(status);
}

HcclResult HcclGetRankId(HcclComm comm, uint32_t *rank)
{
    TT_HCCL_NEED(comm);
    TT_HCCL_NEED(rank);
    *rank = comm->rank;
    return HCCL_SUCCESS;
}

HcclResult HcclGetRankSize(HcclComm comm, uint32_t *rankSize)
{
    TT_HCCL_NEED(comm);
    TT_HCCL_NEED(rankSize);
    *rankSize = comm->size;
    return HCCL_SUCCESS;
}

HcclResult HcclGetBuffer(HcclComm comm, void **buffer, uint64_t *size)
{
    TT_HCCL_NEED(comm);
    TT_HCCL_NEED(buffer);
    TT_HCCL_NEED(size);
    *buffer = comm->buffer;
    *size = comm->buffer_size;
    return HCCL_SUCCESS;
}
