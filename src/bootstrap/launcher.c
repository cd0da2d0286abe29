/* Reads each launcher's variables. */
#include "bootstrap/launcher.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "bootstrap/environment.h"
#include "util/parse.h"

static tutti_status_t read_ranks(tt_launcher_t *launcher, const char *name, const char *rank,
                                 const char *size)
{
    launcher->name = name;
    if (!tt_parse_int(tt_variable(size).text, 1, TUTTI_MAX_RANKS, &launcher->size))
        return tt_fail(TUTTI_ERR_INVALID, "%s's %s=%.100s is not valid; allowed: 1 to %d", name,
                       size, tt_variable(size).text, TUTTI_MAX_RANKS);
    if (!tt_parse_int(tt_variable(rank).text, 0, launcher->size - 1, &launcher->rank))
        return tt_fail(TUTTI_ERR_INVALID, "%s's %s=%.100s is not valid; allowed: 0 to %d", name,
                       rank, tt_variable(rank).text, launcher->size - 1);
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
    launcher->on_one_host = tt_variable_number("LOCAL_WORLD_SIZE") == launcher->size;
    launcher->why_unusable = "MASTER_ADDR is not set";
    tt_trim(tt_variable("MASTER_ADDR").text, launcher->root_host, sizeof launcher->root_host);
    snprintf(launcher->job, sizeof launcher->job, "torchrun %.900s %.20s %.20s",
             tt_variable("TORCHELASTIC_RUN_ID").text,
             tt_variable("TORCHELASTIC_RESTART_COUNT").text, tt_variable("MASTER_PORT").text);
    return TUTTI_OK;
}

static bool has_mpi_library(void)
{
    return dlsym(RTLD_DEFAULT, "PMPI_Init") != NULL;
}

/* libpmix counts its users, so it can be shared with an MPI library; but where there is no need for
 * it, it is left to that library. If its server cannot be reached, as from a container, the job id
 * may still do. */
static void offer_pmix(tt_launcher_t *launcher, bool has_server)
{
    if (launcher->size == 1 || *launcher->address || (launcher->on_one_host && has_mpi_library()))
        return;
    launcher->why_unusable = has_server ? tt_pmix_connect() : "it offers no PMIx server";
    if (!launcher->why_unusable)
        launcher->exchange_id = tt_pmix_exchange_id;
}

static tutti_status_t read_open_mpi(tt_launcher_t *launcher)
{
    TT_TRY(read_ranks(launcher, "mpirun", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"));
    launcher->on_one_host = tt_variable_number("OMPI_COMM_WORLD_LOCAL_SIZE") == launcher->size &&
                            tt_variable_is_set("PMIX_NAMESPACE");
    snprintf(launcher->job, sizeof launcher->job, "mpirun %.500s %.500s",
             tt_variable("PMIX_NAMESPACE").text,
             tt_variable("OMPI_MCA_orte_precondition_transports").text);
    offer_pmix(launcher, tt_variable_is_set("PMIX_NAMESPACE"));
    return TUTTI_OK;
}

/* On one host, the process at the other end of PMI_FD tells this job from others. */
static tutti_status_t read_pmi(tt_launcher_t *launcher)
{
    struct ucred proxy = {0};
    socklen_t length = sizeof proxy;
    int fd = tt_variable_number("PMI_FD");

    TT_TRY(read_ranks(launcher, "mpiexec", "PMI_RANK", "PMI_SIZE"));
    if (fd < 0) {
        launcher->why_unusable = "PMI_FD is not set";
    } else if (!has_mpi_library()) {
        launcher->exchange_id = tt_pmi_exchange_id;
    } else {
        launcher->why_unusable =
            "its PMI connection belongs to the MPI library in this process (give "
            "MPI_Allgather as params.allgather)";
        if (tt_variable_number("MPI_LOCALNRANKS") == launcher->size) {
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

    list += strspn(list, TT_BLANKS);
    while (*list && !strchr("," TT_BLANKS, *list)) {
        bool is_range = *list == '[';
        size_t part = is_range ? strspn(++list, "0123456789") : strcspn(list, "[," TT_BLANKS);

        if (part == 0 || length + part >= capacity || (is_range && !strchr(list, ']')))
            return false;
        memcpy(host + length, list, part);
        length += part;
        list = is_range ? strchr(list, ']') + 1 : list + part;
    }
    host[length] = '\0';
    return length > 0;
}

static tutti_status_t read_slurm(tt_launcher_t *launcher)
{
    const char *hosts = getenv("SLURM_STEP_NODELIST"); /* may be too long for tt_variable */

    TT_TRY(read_ranks(launcher, "srun", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS"));
    launcher->on_one_host = tt_variable_number("SLURM_STEP_NUM_NODES") == 1;
    snprintf(launcher->job, sizeof launcher->job, "srun %.20s %.20s %.20s",
             tt_variable("SLURM_JOB_ID").text, tt_variable("SLURM_STEP_ID").text,
             tt_variable("SLURM_RESTART_COUNT").text);
    if (!hosts || !tt_first_slurm_host(hosts, launcher->root_host, sizeof launcher->root_host))
        *launcher->root_host = '\0';
    /* Any other namespace is that of an mpirun around this srun. */
    offer_pmix(launcher, strstr(tt_variable("PMIX_NAMESPACE").text, "slurm.pmix.") != NULL);
    launcher->why_unusable = "SLURM_STEP_NODELIST names no host";
    return TUTTI_OK;
}

tutti_status_t tt_detect_launcher(const tt_settings_t *settings, tt_launcher_t *launcher)
{
    tt_launcher_kind_t kind;

    *launcher = (tt_launcher_t){.size = 1};
    TT_TRY(tt_choose_launcher(settings, &kind, &launcher->address));
    switch (kind) {
    case TT_LAUNCHER_TUTTI:
        return read_settings(settings, launcher);
    case TT_LAUNCHER_TORCHRUN:
    case TT_LAUNCHER_RANK_ONLY:
        TT_TRY(read_torchrun(launcher));
        if (launcher->size == 1 && tt_variable_number("PMIX_RANK") > 0 &&
            !tt_variable_is_set("TORCHELASTIC_RUN_ID"))
            return tt_fail(TUTTI_ERR_INVALID,
                           "WORLD_SIZE=1 contradicts a PMIx launcher's PMIX_RANK=%d; unset one",
                           tt_variable_number("PMIX_RANK"));
        return TUTTI_OK;
    case TT_LAUNCHER_OPEN_MPI:
        return read_open_mpi(launcher);
    case TT_LAUNCHER_PMI:
        return read_pmi(launcher);
    case TT_LAUNCHER_PMI_PORT:
        return tt_fail(TUTTI_ERR_UNSUPPORTED,
                       "mpiexec's PMI_PORT mode is not supported; run it without -pmi-port");
    case TT_LAUNCHER_SLURM:
        return read_slurm(launcher);
    case TT_LAUNCHER_NONE:
        break;
    }
    if (tt_variable_is_set("PMIX_RANK"))
        return tt_fail(TUTTI_ERR_UNSUPPORTED,
                       "a PMIx launcher other than mpirun and srun started this process; set "
                       "TUTTI_RANK, TUTTI_SIZE and TUTTI_ADDRESS");
    if (*settings->address)
        return tt_fail(TUTTI_ERR_INVALID, "TUTTI_ADDRESS is set, but there is no launcher; set "
                                          "TUTTI_RANK and TUTTI_SIZE too");
    return TUTTI_OK;
}
