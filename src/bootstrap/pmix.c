/* PMIx, for Open MPI's mpirun and for srun --mpi=pmix. The library is loaded only when needed. */
#include "bootstrap/launcher.h"

#ifdef HAVE_PMIX

#include <dlfcn.h>
#include <pmix.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/system.h"

static const pmix_key_t key = "tutti.handout";

static struct {
    char failure[128]; /* empty once connected */
    pmix_proc_t self;
    __typeof__(PMIx_Init) *init;
    __typeof__(PMIx_Finalize) *finalize;
    __typeof__(PMIx_Put) *put;
    __typeof__(PMIx_Commit) *commit;
    __typeof__(PMIx_Fence_nb) *fence;
    __typeof__(PMIx_Get) *get;
    __typeof__(PMIx_Error_string) *error_string;
    pid_t user; /* the process that must finalize */
} pmix;

/* Static, since a fence that has timed out may still end later. */
static struct {
    pthread_mutex_t lock;
    pthread_cond_t ended;
    pmix_info_t collect;
    bool done;
    pmix_status_t status;
} fence = {.lock = PTHREAD_MUTEX_INITIALIZER};

#define FIND(library, field, name) (pmix.field = (__typeof__(pmix.field))dlsym(library, name))

static bool load(void)
{
    void *library = dlopen("libpmix.so.2", RTLD_NOW | RTLD_GLOBAL);

    if (!library)
        library = dlopen(TT_PMIX_LIBDIR "/libpmix.so.2", RTLD_NOW | RTLD_GLOBAL);
    return library && FIND(library, init, "PMIx_Init") &&
           FIND(library, finalize, "PMIx_Finalize") && FIND(library, put, "PMIx_Put") &&
           FIND(library, commit, "PMIx_Commit") && FIND(library, fence, "PMIx_Fence_nb") &&
           FIND(library, get, "PMIx_Get") && FIND(library, error_string, "PMIx_Error_string");
}

static tutti_status_t check(pmix_status_t status, const char *call)
{
    if (status == PMIX_SUCCESS)
        return TUTTI_OK;
    return tt_fail(TUTTI_ERR_SYSTEM, "%s failed: %s; TUTTI_ADDRESS bootstraps without PMIx", call,
                   pmix.error_string(status));
}

/* PMIx is finalized only at exit, because an MPI library may initialize it later, and some versions
 * cannot be initialized again after they were finalized. */
static void finalize_at_exit(void)
{
    if (pmix.user == getpid())
        pmix.finalize(NULL, 0);
}

static void connect_once(void)
{
    if (!load()) {
        snprintf(pmix.failure, sizeof pmix.failure, "libpmix.so.2 cannot be loaded");
        return;
    }

    pmix_status_t status = pmix.init(&pmix.self, NULL, 0);
    if (status != PMIX_SUCCESS) {
        snprintf(pmix.failure, sizeof pmix.failure, "PMIx_Init failed: %s",
                 pmix.error_string(status));
        return;
    }
    pmix.user = getpid();
    if (atexit(finalize_at_exit) != 0)
        snprintf(pmix.failure, sizeof pmix.failure, "out of memory for an exit handler");
}

const char *tt_pmix_connect(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, connect_once);
    return *pmix.failure ? pmix.failure : NULL;
}

static void end_fence(pmix_status_t status, void *unused)
{
    (void)unused;
    pthread_mutex_lock(&fence.lock);
    fence.done = true;
    fence.status = status;
    pthread_cond_signal(&fence.ended);
    pthread_mutex_unlock(&fence.lock);
}

static tutti_status_t run_fence(double timeout)
{
    double deadline = tt_run_time() + timeout;

    tt_cond_init(&fence.ended);
    memcpy(fence.collect.key, PMIX_COLLECT_DATA, sizeof PMIX_COLLECT_DATA);
    fence.collect.value = (pmix_value_t){.type = PMIX_BOOL, .data.flag = true};

    pmix_status_t status = pmix.fence(NULL, 0, &fence.collect, 1, end_fence, NULL);
    if (status == PMIX_OPERATION_SUCCEEDED)
        return TUTTI_OK;
    TT_TRY(check(status, "PMIx_Fence"));
    pthread_mutex_lock(&fence.lock);
    while (!fence.done && tt_run_time() < deadline)
        tt_cond_wait_until(&fence.ended, &fence.lock, tt_now() + TT_LONGEST_SLEEP);
    bool done = fence.done;
    status = fence.status;
    pthread_mutex_unlock(&fence.lock);
    if (!done)
        return tt_fail(TUTTI_ERR_TIMEOUT,
                       "timed out waiting for PMIx: not every rank has called tutti_comm_create");
    return check(status, "PMIx_Fence");
}

static tutti_status_t get(int rank, void *bytes, size_t count)
{
    pmix_proc_t process = pmix.self;
    pmix_value_t *value = NULL;

    process.rank = (pmix_rank_t)rank;
    TT_TRY(check(pmix.get(&process, key, NULL, 0, &value), "PMIx_Get"));

    bool fits = value->type == PMIX_BYTE_OBJECT && value->data.bo.size == count;
    if (fits) {
        memcpy(bytes, value->data.bo.bytes, count);
        free(value->data.bo.bytes);
    }
    free(value);
    return fits ? TUTTI_OK
                : tt_fail(TUTTI_ERR_SYSTEM, "PMIx returned a garbled value from rank %d", rank);
}

tutti_status_t tt_pmix_exchange_id(tt_id_exchange_t *exchange)
{
    pmix_value_t mine = {.type = PMIX_BYTE_OBJECT,
                         .data.bo = {(char *)&exchange->netns, sizeof exchange->netns}};

    if (exchange->rank == 0)
        mine.data.bo =
            (pmix_byte_object_t){(char *)&exchange->unique_id, sizeof exchange->unique_id};
    TT_TRY(check(pmix.put(PMIX_GLOBAL, key, &mine), "PMIx_Put"));
    TT_TRY(check(pmix.commit(), "PMIx_Commit"));
    TT_TRY(run_fence(exchange->timeout));
    if (exchange->rank > 0)
        return get(0, &exchange->unique_id, sizeof exchange->unique_id);
    for (int rank = 1; rank < exchange->size && !exchange->spans_hosts; rank++) {
        uint64_t netns;

        TT_TRY(get(rank, &netns, sizeof netns));
        exchange->spans_hosts = netns != exchange->netns;
    }
    return TUTTI_OK;
}

#else

const char *tt_pmix_connect(void)
{
    return "Tutti was built without PMIx (install libpmix-dev and build it again)";
}

tutti_status_t tt_pmix_exchange_id(tt_id_exchange_t *exchange)
{
    (void)exchange;
    return tt_fail(TUTTI_ERR_UNSUPPORTED, "%s", tt_pmix_connect());
}

#endif
