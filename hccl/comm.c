#include "hccl/comm.h"

#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "hccl/channel.h"
#include "hccl/check/check.h"
#include "hccl/failure.h"
#include "hccl/memory.h"
#include "hccl/monitor.h"
#include "hccl/probe.h"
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

/* The progress thread makes the core thread-safe, and serves reads while this rank is busy.
 * `extra` is one more setting, or NULL. */
static HcclResult create_core(tutti_comm_params_t params, const char *extra, tutti_comm_t **core)
{
    size_t count = 0;

    while (params.settings && params.settings[count])
        count++;

    const char **settings = calloc(count + 3, sizeof *settings);
    if (!settings)
        return tt_hccl_no_memory("the settings");
    for (size_t i = 0; i < count; i++)
        settings[i] = params.settings[i];
    settings[count] = "TUTTI_PROGRESS_THREAD=1";
    settings[count + 1] = extra;
    params.struct_size = sizeof params;
    params.settings = settings;

    HcclResult result = tt_hccl_result(tutti_comm_create(&params, core));
    free(settings);
    return result;
}

static int allgather_on(const void *mine, void *all, size_t bytes, void *core)
{
    return (int)tutti_allgather(core, mine, all, bytes, TUTTI_UINT8, NULL);
}

/* A split is cheaper than a new communicator, but its messages would fill the timeline. */
static HcclResult create_probes(HcclComm comm, const tutti_comm_params_t *given)
{
    tutti_comm_params_t params = {.rank = (int)comm->rank,
                                  .size = (int)comm->size,
                                  .allgather = allgather_on,
                                  .allgather_context = comm->core,
                                  .timeout = given->timeout,
                                  .settings = given->settings};
    uint8_t tracing = comm->tracing;

    TT_HCCL_TRY(tt_hccl_result(
        tutti_allreduce(comm->core, &tracing, &tracing, 1, TUTTI_UINT8, TUTTI_MAX, NULL)));
    if (tracing)
        TT_HCCL_TRY(create_core(params, "TUTTI_TRACE=", &comm->probes));
    else
        TT_HCCL_TRY(tt_hccl_result(tutti_comm_split(comm->core, 0, 0, &comm->probes)));
    return tt_hccl_serve_probes(comm);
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

/* For a setting that libtutti is known to have. */
static const char *setting(HcclComm comm, const char *name, char value[TUTTI_MAX_SETTING_BYTES])
{
    *value = '\0';
    tutti_comm_setting(comm->core, name, value, TUTTI_MAX_SETTING_BYTES);
    return value;
}

static HcclResult apply_settings(HcclComm comm)
{
    char value[TUTTI_MAX_SETTING_BYTES];

    comm->tracing = *setting(comm, "TUTTI_TRACE", value) != '\0';
    comm->warns = strcmp(setting(comm, "TUTTI_LOG", value), "error") != 0;
    comm->algorithm = tt_hccl_find_algorithm(setting(comm, "TUTTI_HCCL_ALGO", value));
    comm->warn_after = INFINITY;
    if (strcmp(setting(comm, "TUTTI_WARN_AFTER", value), "off") != 0) {
        locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);

        if (!plain)
            return tt_hccl_no_memory("the settings");
        comm->warn_after = strtod_l(value, NULL, plain);
        freelocale(plain);
    }
    if (strcmp(setting(comm, "TUTTI_HCCL_CHECK", value), "1") == 0)
        return tt_hccl_start_check(comm);
    return HCCL_SUCCESS;
}

static HcclResult expose_buffer(HcclComm comm, size_t size)
{
    comm->buffer_size = size;
    TT_HCCL_TRY(tt_hccl_result(tutti_mem_alloc(comm->core, size, &comm->buffer)));
    TT_HCCL_TRY(
        tt_hccl_add_region(comm, TT_HCCL_OWN_BUFFER, comm->buffer, size, &comm->buffer_region));
    return tt_hccl_result(tutti_window_create(comm->core, comm->buffer, size,
                                              (int)comm->size * TT_HCCL_NOTIFIES_PER_PEER,
                                              &comm->window));
}

static HcclResult set_up(HcclComm comm, const HcclCommConfig *config)
{
    uint64_t buffer_size = config->bufferSize ? config->bufferSize : HCCL_DEFAULT_BUFFER_SIZE;
    tutti_comm_params_t params = {0};

    if (config->params)
        TT_HCCL_TRY(copy_struct("params->struct_size", config->params, FIRST_PARAMS_SIZE, &params,
                                sizeof params));
    TT_HCCL_TRY(create_core(params, NULL, &comm->core));
    comm->rank = (uint32_t)tutti_comm_rank(comm->core);
    comm->size = (uint32_t)tutti_comm_size(comm->core);
    comm->turns = (tt_hccl_notify_t){.peer = comm->rank, .id = TT_HCCL_TURN};
    comm->arrivals = (tt_hccl_notify_t){.peer = comm->rank, .id = TT_HCCL_ARRIVAL};
    TT_HCCL_TRY(check_sizes(comm, buffer_size));
    comm->peers = calloc(comm->size, sizeof(tt_hccl_peer_t *));
    if (!comm->peers)
        return tt_hccl_no_memory("the table of peers");

    TT_HCCL_TRY(expose_buffer(comm, buffer_size));
    TT_HCCL_TRY(apply_settings(comm));
    if (comm->size > 1)
        TT_HCCL_TRY(create_probes(comm, &params));
    return tt_hccl_start_monitor(comm);
}

static tutti_status_t tear_down(HcclComm comm)
{
    tt_hccl_stop_monitor(comm);
    tt_hccl_stop_threads(comm);
    tt_hccl_free_peers(comm);
    tt_hccl_free_regions(comm);
    tutti_comm_destroy(comm->probes);

    tutti_status_t status = tutti_comm_destroy(comm->core);
    if (comm->checker)
        tt_hccl_free_check(comm);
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
    made->process = getpid();
    pthread_mutex_init(&made->lock, NULL);

    HcclResult result = set_up(made, &known);
    if (result == HCCL_SUCCESS)
        *comm = made;
    else
        tear_down(made);
    return result;
}

/* A peer's late access or record must still find this rank's checker, so all ranks leave together.
 * Few programs look at the result of HcclCommDestroy, so what is found here is printed too. */
static void finish_check(HcclComm comm)
{
    HcclResult result = tt_hccl_compare_call(comm, NULL, "HcclCommDestroy");

    if (result != HCCL_SUCCESS) {
        tt_hccl_end_comm(comm, result);
        return;
    }
    pthread_mutex_lock(&comm->lock);
    result = tt_hccl_check_leftovers(comm);
    pthread_mutex_unlock(&comm->lock);
    if (result != HCCL_SUCCESS) {
        tt_hccl_warn(comm, HcclGetLastError());
        tt_hccl_note_failure(comm, NULL, result);
    }
}

HcclResult HcclCommDestroy(HcclComm comm)
{
    /* A forked child, say in an exit handler, leaves its parent's communicator alone. */
    if (!comm || comm->process != getpid())
        return HCCL_SUCCESS;

    /* A task whose effect the caller has already seen, through a peer, may still be returning. */
    pthread_mutex_lock(&comm->lock);
    bool drained = tt_hccl_drain_threads(comm, tutti_run_time() + DESTROY_GRACE_SECONDS);
    comm->leaving = drained && comm->checker && comm->failure == HCCL_SUCCESS;
    pthread_mutex_unlock(&comm->lock);
    if (!drained)
        tt_hccl_end_comm(comm,
                         tt_hccl_fail(HCCL_E_ABORTED, "HcclCommDestroy found unfinished tasks"));
    if (comm->leaving)
        finish_check(comm);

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
