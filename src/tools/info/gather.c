/* Asks the system. */
#include <glob.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "bootstrap/launcher.h"
#include "tools/info/info.h"
#include "util/process.h"

/* What a rank of a small job takes. The threads are UCX's, and those for control and progress. */
#define SMALL_JOB_DESCRIPTORS 64
#define SMALL_JOB_THREADS 3
#define SMALL_JOB_BYTES (64 * TT_MIB)

static size_t count_kernel_devices(void)
{
    glob_t found;

    if (glob("/sys/class/infiniband/*", GLOB_NOSORT, NULL, &found) != 0)
        return 0;
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

/* Touches no page. Trying is the only sure test, since root in a container may lack the right. */
static bool can_lock(size_t bytes)
{
    void *range = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    if (range == MAP_FAILED)
        return false;
    bool locked = mlock2(range, bytes, MLOCK_ONFAULT) == 0;
    munmap(range, bytes);
    return locked;
}

static size_t lockable_bytes(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY ||
        can_lock(limit.rlim_cur + TT_MIB))
        return INFO_UNLIMITED;
    return limit.rlim_cur;
}

static size_t shm_free_bytes(void)
{
    struct statvfs shm;

    if (access("/dev/shm", W_OK) != 0 || statvfs("/dev/shm", &shm) != 0)
        return 0;
    return shm.f_blocks == 0 ? INFO_UNLIMITED : shm.f_bavail * shm.f_frsize;
}

/* Returns whether it is a success. */
static bool keep_error(tutti_status_t status, char error[TT_ERROR_BYTES])
{
    snprintf(error, TT_ERROR_BYTES, "%s", status == TUTTI_OK ? "" : tutti_last_error());
    return status == TUTTI_OK;
}

/* Returns whether UCX has room to start. Without it, UCX may abort. */
static bool gather_limits(info_host_t *host)
{
    long descriptors = sysconf(_SC_OPEN_MAX);
    bool has_room = keep_error(tt_probe_descriptors(SMALL_JOB_DESCRIPTORS),
                               host->limit_errors[INFO_DESCRIPTORS]);

    has_room &= keep_error(tt_probe_threads(SMALL_JOB_THREADS), host->limit_errors[INFO_THREADS]);
    has_room &= keep_error(tt_probe_memory(SMALL_JOB_BYTES), host->limit_errors[INFO_MEMORY]);
    host->descriptor_limit = descriptors < 0 ? INFO_UNLIMITED : (size_t)descriptors;
    return has_room;
}

void info_gather(info_host_t *host)
{
    long cpus = sysconf(_SC_NPROCESSORS_ONLN);
    tt_launcher_kind_t launcher;
    const char *address;

    gethostname(host->name, sizeof host->name - 1);
    host->is_starved = !gather_limits(host);
    host->port_count = tt_ports_list(host->ports, TT_COUNT(host->ports));
    host->kernel_devices = count_kernel_devices();
    if (!host->is_starved)
        host->resource_count = tt_resources_list(host->resources, TT_COUNT(host->resources));
    host->ucx_version = tt_ucx_version();
    host->lockable_bytes = lockable_bytes();
    host->shm_free_bytes = shm_free_bytes();
    host->cpus = cpus > 0 ? (size_t)cpus : 1;
    if (keep_error(tt_settings_load(NULL, &host->settings), host->settings_error))
        keep_error(tt_choose_launcher(&host->settings, &launcher, &address), host->launcher_error);
}

static int allgather_alone(const void *mine, void *all, size_t bytes, void *context)
{
    (void)context;
    memmove(all, mine, bytes);
    return 0;
}

void info_try_communicator(info_host_t *host)
{
    static const char *const no_records[] = {"TUTTI_TRACE=", "TUTTI_SUMMARY=0", NULL};
    const tutti_comm_params_t params = {.struct_size = sizeof params,
                                        .size = 1,
                                        .allgather = allgather_alone,
                                        .settings = no_records};
    tutti_comm_t *comm;

    if (tutti_comm_create(&params, &comm) != TUTTI_OK || tutti_comm_destroy(comm) != TUTTI_OK)
        snprintf(host->trial_error, sizeof host->trial_error, "%s", tutti_last_error());
}
