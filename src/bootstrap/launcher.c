/* Launchers nest, so the innermost kinds are tried first. */
#include "bootstrap/launcher.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "util/parse.h"

static const char *variable(const char *name)
{
    const char *value = getenv(name);

    return value ? value : "";
}

static bool is_set(const char *name)
{
    return *variable(name) != '\0';
}

static bool equals(const char *name, int expected)
{
    int value;

    return tt_parse_int(variable(name), 0, INT_MAX, &value) && value == expected;
}

static tutti_status_t read_ranks(tt_launcher_t *launcher, const char *name, const char *rank,
                                 const char *size)
{
    launcher->name = name;
    if (!tt_parse_int(variable(size), 1, TUTTI_MAX_RANKS, &launcher->size))
        return tt_fail(TUTTI_ERR_INVALID, "%s's %s=%.100s is not valid; allowed: 1 to %d", name,
                       size, variable(size), TUTTI_MAX_RANKS);
    if (!tt_parse_int(variable(rank), 0, launcher->size - 1, &launcher->rank))
        return tt_fail(TUTTI_ERR_INVALID, "%s's %s=%.100s is not valid; allowed: 0 to %d", name,
                       rank, variable(rank), launcher->size - 1);
    return TUTTI_OK;
}

static tutti_status_t read_settings(const tt_settings_t *settings, tt_launcher_t *launcher)
{
    if (settings->rank < 0 || settings->size < 0)
        return tt_fail(TUTTI_ERR_INVALID, "%s is set, so %s must be too",
                       settings->rank < 0 ? "TUTTI_SIZE" : "TUTTI_RANK",
                       settings->rank < 0 ? "TUTTI_RANK" : "TUTTI_SIZE");
    if (settings->rank >= settings->size)
        return tt_fail(TUTTI_ERR_INVALID,
                       "TUTTI_RANK=%d is not valid; allowed with TUTTI_SIZE=%d: 0 to %d",
                       settings->rank, settings->size, settings->size - 1);
    launcher->name = "TUTTI_RANK and TUTTI_SIZE";
    launcher->rank = settings->rank;
    launcher->size = settings->size;
    launcher->why_unusable = "they name no root address";
    return TUTTI_OK;
}

static tutti_status_t read_torchrun(tt_launcher_t *launcher)
{
    TT_TRY(read_ranks(launcher, "torchrun", "RANK", "WORLD_SIZE"));
    launcher->on_one_host = equals("LOCAL_WORLD_SIZE", launcher->size);
    launcher->why_unusable = "MASTER_ADDR is not set";
    snprintf(launcher->root_host, sizeof launcher->root_host, "%s", variable("MASTER_ADDR"));
    snprintf(launcher->job, sizeof launcher->job, "torchrun %s %s %s",
             variable("TORCHELASTIC_RUN_ID"), variable("TORCHELASTIC_RESTART_COUNT"),
             variable("MASTER_PORT"));
    return TUTTI_OK;
}

static bool has_mpi_library(void)
{
    return dlsym(RTLD_DEFAULT, "PMPI_Init") != NULL;
}

/* libpmix counts its users, so it can be shared with an MPI library; but where there is no need for
 * it, it is left to that library. */
static void offer_pmix(tt_launcher_t *launcher)
{
    if (launcher->size == 1 || (launcher->on_one_host && has_mpi_library()))
        return;
    launcher->why_unusable = is_set("PMIX_NAMESPACE") ? tt_pmix_load() : "it offers no PMIx server";
    if (!launcher->why_unusable)
        launcher->exchange_id = tt_pmix_exchange_id;
}

static tutti_status_t read_open_mpi(tt_launcher_t *launcher)
{
    TT_TRY(read_ranks(launcher, "mpirun", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"));
    launcher->on_one_host =
        equals("OMPI_COMM_WORLD_LOCAL_SIZE", launcher->size) && is_set("PMIX_NAMESPACE");
    snprintf(launcher->job, sizeof launcher->job, "mpirun %s %s", variable("PMIX_NAMESPACE"),
             variable("OMPI_MCA_orte_precondition_transports"));
    offer_pmix(launcher);
    return TUTTI_OK;
}

/* On one host, the process at the other end of PMI_FD tells this job from others. */
static tutti_status_t read_pmi(tt_launcher_t *launcher)
{
    struct ucred proxy = {0};
    socklen_t length = sizeof proxy;
    int fd;

    TT_TRY(read_ranks(launcher, "mpiexec", "PMI_RANK", "PMI_SIZE"));
    if (!tt_parse_int(variable("PMI_FD"), 0, INT_MAX, &fd)) {
        launcher->why_unusable = "PMI_FD is not set";
    } else if (!has_mpi_library()) {
        launcher->exchange_id = tt_pmi_exchange_id;
    } else {
        launcher->why_unusable =
            "its PMI connection belongs to the MPI library in this process (give "
            "MPI_Allgather as params.allgather)";
        if (equals("MPI_LOCALNRANKS", launcher->size)) {
            static _Atomic pid_t proxy_id; /* MPI_Finalize closes the descriptor */

            if (!proxy_id && getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &proxy, &length) == 0)
                proxy_id = proxy.pid;
            launcher->on_one_host = proxy_id > 0;
            snprintf(launcher->job, sizeof launcher->job, "mpiexec %d", (int)proxy_id);
        }
    }
    return TUTTI_OK;
}

bool tt_first_slurm_host(const char *list, char *host, size_t capacity)
{
    size_t length = 0;

    while (*list && *list != ',') {
        bool is_range = *list == '[';
        size_t part = is_range ? strspn(++list, "0123456789") : strcspn(list, "[,");

        if (part == 0 || length + part >= capacity || (is_range && !strchr(list, ']')))
            return false;
        memcpy(host + length, list, part);
        length += part;
        list = is_range ? strchr(list, ']') + 1 : list + part;
    }
    host[length] = '\0';
    return length > 0;
}

/* A batch script and salloc's shell have a task id too, but are no step. */
static bool is_slurm_step(void)
{
    int step;

    return is_set("SLURM_STEP_NUM_TASKS") &&
           tt_parse_int(variable("SLURM_STEP_ID"), 0, INT_MAX, &step);
}

static tutti_status_t read_slurm(tt_launcher_t *launcher)
{
    TT_TRY(read_ranks(launcher, "srun", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS"));
    launcher->on_one_host = equals("SLURM_STEP_NUM_NODES", 1);
    snprintf(launcher->job, sizeof launcher->job, "srun %s %s %s", variable("SLURM_JOB_ID"),
             variable("SLURM_STEP_ID"), variable("SLURM_RESTART_COUNT"));
    if (!tt_first_slurm_host(variable("SLURM_STEP_NODELIST"), launcher->root_host,
                             sizeof launcher->root_host))
        *launcher->root_host = '\0';
    offer_pmix(launcher);
    launcher->why_unusable = "SLURM_STEP_NODELIST names no host";
    return TUTTI_OK;
}

tutti_status_t tt_detect_launcher(const tt_settings_t *settings, tt_launcher_t *launcher)
{
    *launcher = (tt_launcher_t){.size = 1};
    if (settings->rank >= 0 || settings->size >= 0)
        return read_settings(settings, launcher);
    if (is_set("RANK") && is_set("WORLD_SIZE") && is_set("MASTER_ADDR"))
        return read_torchrun(launcher);
    if (is_set("OMPI_COMM_WORLD_RANK"))
        return read_open_mpi(launcher);
    /* srun --mpi=pmi2 sets PMI_JOBID, and needs no PMI. */
    if (is_set("PMI_RANK") && !(is_set("PMI_JOBID") && is_slurm_step()))
        return read_pmi(launcher);
    if (is_set("PMI_PORT") && is_set("PMI_ID"))
        return tt_fail(TUTTI_ERR_UNSUPPORTED,
                       "mpiexec's PMI_PORT mode is not supported; run it without -pmi-port");
    if (is_slurm_step())
        return read_slurm(launcher);
    if (is_set("RANK") && is_set("WORLD_SIZE"))
        return read_torchrun(launcher);
    if (is_set("PMIX_RANK"))
        return tt_fail(TUTTI_ERR_UNSUPPORTED,
                       "a PMIx launcher other than mpirun and srun started this process; set "
                       "TUTTI_RANK, TUTTI_SIZE and TUTTI_ADDRESS");
    if (*settings->address)
        return tt_fail(TUTTI_ERR_INVALID, "TUTTI_ADDRESS is set, but there is no launcher; set "
                                          "TUTTI_RANK and TUTTI_SIZE too");
    return TUTTI_OK;
}
