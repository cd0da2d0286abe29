/* Which launcher started this process, when the variables of several are set.
 *
 * An inner launcher inherits the variables of an outer one and adds its own. So the innermost is
 * the one whose variables reach the least far up the tree of processes. Two are tied if their
 * variables appear in the same process: a script has set one of them before exec, or a daemon has
 * brought both from another host, or a container hides the ancestors. */
#include <stdio.h>
#include <string.h>

#include "bootstrap/environment.h"
#include "bootstrap/launcher.h"
#include "util/log.h"

static const struct {
    const char *name;
    const char *variables[5]; /* rank, size, and any others that tell one launch from the next */
} kinds[] = {
    [TT_LAUNCHER_TUTTI] = {"tutti-run", {"TUTTI_RANK", "TUTTI_SIZE"}},
    [TT_LAUNCHER_TORCHRUN] = {"torchrun", {"RANK", "WORLD_SIZE", "TORCHELASTIC_RUN_ID"}},
    [TT_LAUNCHER_OPEN_MPI] = {"mpirun",
                              {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "PMIX_NAMESPACE"}},
    [TT_LAUNCHER_PMI] = {"mpiexec", {"PMI_RANK", "PMI_SIZE", "PMI_FD", "MPI_LOCALNRANKS"}},
    [TT_LAUNCHER_PMI_PORT] = {"mpiexec", {"PMI_ID", "PMI_PORT"}},
    [TT_LAUNCHER_SLURM] = {"srun",
                           {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_STEP_ID",
                            "SLURM_JOB_ID"}},
    [TT_LAUNCHER_RANK_ONLY] = {"torchrun", {"RANK", "WORLD_SIZE"}},
};

/* What one launcher's variables say. Rank and size are -1 if they are not numbers. */
typedef struct {
    tt_launcher_kind_t kind;
    int rank;
    int size;
    tt_origin_t origin;
} claim_t;

typedef struct {
    claim_t list[TT_COUNT(kinds)];
    int count;
} claims_t;

/* A batch script and salloc's shell have a task id too, but are no step. */
static bool is_slurm_step(void)
{
    return tt_variable_is_set("SLURM_STEP_NUM_TASKS") && tt_variable_number("SLURM_STEP_ID") >= 0;
}

/* srun --mpi=pmi2 sets PMI_JOBID, and needs no PMI. mpiexec's ranks inherit that variable from a
 * proxy that srun has started, but unless there is one rank for each proxy their number differs. */
static bool is_pmi_from_srun(void)
{
    return tt_variable_is_set("PMI_JOBID") && is_slurm_step() &&
           tt_variable_number("PMI_SIZE") == tt_variable_number("SLURM_STEP_NUM_TASKS") &&
           tt_variable_number("MPI_LOCALNRANKS") <= 1;
}

static bool is_present(tt_launcher_kind_t kind, const tt_settings_t *settings)
{
    switch (kind) {
    case TT_LAUNCHER_TUTTI:
        return settings->rank >= 0 || settings->size >= 0;
    case TT_LAUNCHER_TORCHRUN:
    case TT_LAUNCHER_RANK_ONLY:
        return tt_variable_is_set("RANK") && tt_variable_is_set("WORLD_SIZE") &&
               tt_variable_is_set("MASTER_ADDR") == (kind == TT_LAUNCHER_TORCHRUN);
    case TT_LAUNCHER_OPEN_MPI:
        return tt_variable_is_set("OMPI_COMM_WORLD_RANK");
    case TT_LAUNCHER_PMI:
        return tt_variable_is_set("PMI_RANK") && !is_pmi_from_srun();
    case TT_LAUNCHER_PMI_PORT:
        return tt_variable_is_set("PMI_PORT") && tt_variable_is_set("PMI_ID");
    default:
        return is_slurm_step();
    }
}

static void collect_claims(const tt_settings_t *settings, claims_t *claims)
{
    claims->count = 0;
    for (tt_launcher_kind_t kind = 0; kind < TT_LAUNCHER_NONE; kind++) {
        /* RANK and WORLD_SIZE alone name no root address, so they only count without a rival. */
        if (!is_present(kind, settings) || (kind == TT_LAUNCHER_RANK_ONLY && claims->count > 0))
            continue;

        claim_t *claim = &claims->list[claims->count++];
        *claim = (claim_t){.kind = kind,
                           .rank = tt_variable_number(kinds[kind].variables[0]),
                           .size = tt_variable_number(kinds[kind].variables[1])};
        if (kind == TT_LAUNCHER_PMI_PORT) /* its size is not in the environment */
            claim->size = 2;
    }
}

/* Whether TUTTI_RANK or TUTTI_SIZE come from params.settings, which no launcher overrides. */
static bool is_given_by_program(const tt_settings_t *settings)
{
    return settings->rank != tt_variable_number("TUTTI_RANK") ||
           settings->size != tt_variable_number("TUTTI_SIZE");
}

/* Whether a launcher's own process has set the variables, as opposed to a script or an image. */
static bool is_from_a_launcher(const claim_t *claim)
{
    return claim->kind != TT_LAUNCHER_TUTTI &&
           (claim->kind != TT_LAUNCHER_TORCHRUN || tt_variable_is_set("TORCHELASTIC_RUN_ID"));
}

/* A launcher inside a Slurm task would be a process between the task and this one. So if its
 * variables are already in the task, srun has brought them along. */
static bool is_inside(const claim_t *inner, const claim_t *outer)
{
    if (inner->origin.depth != outer->origin.depth)
        return inner->origin.depth < outer->origin.depth;
    return inner->kind == TT_LAUNCHER_SLURM && is_from_a_launcher(outer) &&
           inner->origin.pid == tt_variable_number("SLURM_TASK_PID");
}

/* Whether `first` may be taken although `other` might be the innermost. A script that computes
 * ranks from those of a launcher repeats them, or starts more, or uses Tutti's own variables. */
static bool wins_tie(const claim_t *first, const claim_t *other)
{
    return (first->rank == other->rank && first->size == other->size) ||
           first->size > other->size || (first->kind == TT_LAUNCHER_TUTTI && first->size != 1);
}

static tt_launcher_variable_t describe(const claim_t *claim)
{
    const char *const *names = kinds[claim->kind].variables;
    tt_launcher_variable_t words;

    snprintf(words.text, sizeof words.text, "%s (%s=%.40s %s=%.40s)", kinds[claim->kind].name,
             names[0], tt_variable(names[0]).text, names[1], tt_variable(names[1]).text);
    return words;
}

static tutti_status_t check_rival(const claim_t *chosen, const claim_t *other,
                                  const tt_settings_t *settings)
{
    bool leaves_alone = chosen->size == 1 && other->size > 1;
    /* A container's image may set these after the launcher has set its own. */
    bool may_be_stale = chosen->kind == TT_LAUNCHER_TORCHRUN && !is_from_a_launcher(chosen);

    if (is_inside(chosen, other) ? leaves_alone && may_be_stale : !wins_tie(chosen, other))
        return tt_fail(TUTTI_ERR_INVALID,
                       "cannot tell whether %.200s or %.200s started this process; unset the "
                       "variables of the one that did not",
                       describe(chosen).text, describe(other).text);
    if (leaves_alone)
        tt_log(&(tt_log_t){.level = (tt_log_level_t)settings->log, .rank = -1}, TT_LOG_WARN,
               "this is a job of one rank: %s started it, inside %s", describe(chosen).text,
               describe(other).text);
    return TUTTI_OK;
}

/* The address that an outer tutti-run has set would be shared by all the jobs inside it. */
static bool is_address_of(const claim_t *outer, const tt_settings_t *settings)
{
    static const char *const names[] = {"TUTTI_ADDRESS", NULL};

    return outer->kind == TT_LAUNCHER_TUTTI &&
           strcmp(settings->address, tt_variable(names[0]).text) == 0 &&
           tt_variables_origin(names).depth == outer->origin.depth;
}

tutti_status_t tt_choose_launcher(const tt_settings_t *settings, tt_launcher_kind_t *kind,
                                  const char **address)
{
    claims_t claims;
    const claim_t *chosen = claims.list;

    collect_claims(settings, &claims);
    *kind = claims.count > 0 ? chosen->kind : TT_LAUNCHER_NONE;
    *address = settings->address;
    if (claims.count < 2 || (*kind == TT_LAUNCHER_TUTTI && is_given_by_program(settings)))
        return TUTTI_OK;
    for (claim_t *claim = claims.list; claim < claims.list + claims.count; claim++) {
        claim->origin = tt_variables_origin(kinds[claim->kind].variables);
        if (is_inside(claim, chosen))
            chosen = claim;
    }
    for (const claim_t *other = claims.list; other < claims.list + claims.count; other++) {
        if (other == chosen)
            continue;
        TT_TRY(check_rival(chosen, other, settings));
        if (is_address_of(other, settings))
            *address = "";
    }
    *kind = chosen->kind;
    return TUTTI_OK;
}
