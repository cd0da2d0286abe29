#include "algo/select.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "algo/algorithm.h"
#include "algo/rules.h"
#include "util/names.h"

/* A pipeline gains nothing from slices below this. */
#define SMALLEST_SLICE (4 * TT_KIB)

/* On one host, or with one rank on each, auto tries two levels from this many ranks. */
#define MANY_RANKS 32

struct tt_selector {
    const tt_topology_t *topology;
    tt_model_t model;
    tt_levels_t levels[2]; /* without domains, and with */
    tt_rules_t rules;
    size_t slice; /* TUTTI_SLICE */
};

static bool is_hierarchical(const char *name)
{
    return name && strncmp(name, TT_HIERARCHICAL_PREFIX, strlen(TT_HIERARCHICAL_PREFIX)) == 0;
}

static tutti_status_t read_rules(const tt_settings_t *settings, tt_rules_t *rules)
{
    TT_TRY(tt_rules_parse(settings->algo, rules));
    for (int i = 0; i < rules->count && settings->hierarchy == TT_HIERARCHY_OFF; i++)
        if (is_hierarchical(rules->list[i].algorithm))
            return tt_fail(TUTTI_ERR_INVALID,
                           "TUTTI_ALGO forces %s, which TUTTI_HIERARCHY=off forbids; drop either",
                           rules->list[i].algorithm);
    return TUTTI_OK;
}

tutti_status_t tt_selector_check(const tt_settings_t *settings)
{
    tt_rules_t rules;

    return read_rules(settings, &rules);
}

tutti_status_t tt_selector_create(const tt_settings_t *settings, const tt_topology_t *topology,
                                  const tt_fabric_t *fabric, tt_selector_t **selector)
{
    tt_selector_t made = {topology, tt_model(topology, fabric), .slice = settings->slice};

    TT_TRY(read_rules(settings, &made.rules));
    int *host_sizes = calloc(2 * (size_t)topology->hosts, sizeof *host_sizes);

    *selector = host_sizes ? malloc(sizeof made) : NULL;
    if (*selector) {
        tt_levels_find(topology, false, host_sizes, &made.levels[false]);
        tt_levels_find(topology, true, host_sizes + topology->hosts, &made.levels[true]);
        **selector = made;
    }
    free(host_sizes);
    return *selector ? TUTTI_OK : tt_no_memory("the algorithm selector");
}

void tt_selector_destroy(tt_selector_t *selector)
{
    free(selector);
}

static const tt_levels_t *levels_for(const tt_selector_t *selector, const tt_shape_t *shape)
{
    return &selector->levels[tt_shape_takes_domains(shape)];
}

/* One call, run by one algorithm. */
typedef struct {
    const tt_algorithm_t *algorithm;
    tt_model_t model;
    size_t block; /* elements in the longest */
    size_t element_bytes;
    double bytes; /* of all the blocks */
} trial_t;

static double time_with(const trial_t *trial, size_t slice)
{
    double slices = (double)tt_divide_up(trial->block, slice);
    tt_cost_t cost = trial->algorithm->cost(&trial->model, trial->bytes / slices);

    return cost.pass +
           (slices - 1) * cost.per_slice * (cost.stages ? trial->model.staged_slowdown : 1);
}

static size_t longest_slice(const tt_selector_t *selector, const trial_t *trial)
{
    tt_cost_t needs = trial->algorithm->cost(&trial->model, 0);
    size_t bytes = selector->slice ? selector->slice : tt_model_slice(&trial->model);

    if (needs.slots > 0)
        bytes = tt_min(bytes, TT_SCRATCH_LIMIT / (size_t)needs.slots / ((size_t)needs.stages + 2));
    if (bytes > SMALLEST_SLICE && !selector->slice)
        bytes -= bytes % SMALLEST_SLICE; /* keeps slices aligned */
    return tt_clamp(bytes / trial->element_bytes, 1, trial->block);
}

/* Shortens the slice for as long as that fills a pipeline sooner. */
static double find_slice(const tt_selector_t *selector, const trial_t *trial, size_t *slice)
{
    *slice = longest_slice(selector, trial);
    double best = time_with(trial, *slice);

    while (*slice / 2 * trial->element_bytes >= SMALLEST_SLICE) {
        size_t half = tt_divide_up(*slice, 2);
        double time = time_with(trial, half);

        if (time > (1 - trial->model.least_gain) * best)
            break;
        best = time;
        *slice = half;
    }
    return best;
}

double tt_estimate(const tt_selector_t *selector, const tt_shape_t *shape, size_t count,
                   size_t element_bytes, tt_choice_t *choice)
{
    bool per_rank = tt_collective_is_per_rank(shape->collective);
    int size = selector->model.size;
    size_t blocks =
        (size_t)tt_algorithm_blocks(choice->algorithm, levels_for(selector, shape)->list, size);
    trial_t trial = {
        .algorithm = choice->algorithm,
        .model = selector->model,
        .block = tt_max(1, per_rank ? count : tt_divide_up(count, blocks)),
        .element_bytes = shape->widened ? sizeof(float) : tt_max(1, element_bytes),
    };

    trial.model.algorithm = choice->algorithm;
    trial.model.level = levels_for(selector, shape)->list;
    trial.model.ordered = shape->ordered;
    trial.model.widened = shape->widened;
    trial.bytes = (double)count * (double)trial.element_bytes * (per_rank ? size : 1);
    double time = find_slice(selector, &trial, &choice->slice);

    if (tt_collective_has_private_counts(shape->collective))
        choice->slice = SIZE_MAX;
    return time;
}

bool tt_can_serve(const tt_selector_t *selector, const tt_algorithm_t *algorithm,
                  const tt_shape_t *shape)
{
    if (!shape->ordered || !tt_collective_reduces(shape->collective))
        return true;
    return algorithm->keeps_order && (!algorithm->across || levels_for(selector, shape)->aligned);
}

static tutti_status_t refuse(const tt_selector_t *selector, const tt_shape_t *shape,
                             const char *name)
{
    char allowed[256] = "auto";

    for (const tt_algorithm_t *const *each = tt_algorithms(shape->collective); *each; each++)
        if (tt_can_serve(selector, *each, shape))
            snprintf(allowed + strlen(allowed), sizeof allowed - strlen(allowed), ", %s",
                     (*each)->name);
    return tt_fail(TUTTI_ERR_UNSUPPORTED,
                   "TUTTI_ALGO forces %s for %s, which cannot keep the order of ranks that "
                   "reproducible mode and non-commutative reductions need%s; allowed: %s",
                   name, tutti_collective_name(shape->collective),
                   tt_algorithm_find(shape->collective, name)->keeps_order
                       ? " unless each group is a power of two of consecutive ranks"
                       : "",
                   allowed);
}

/* How well an algorithm answers TUTTI_ALGO and TUTTI_HIERARCHY: 0 if it may not run. Costs decide
 * between those that answer best. */
static int preference(const tt_selector_t *selector, const tt_algorithm_t *algorithm,
                      const tt_shape_t *shape, const char *forced)
{
    const tt_topology_t *topology = selector->topology;
    const char *name = algorithm->name;

    if (forced && strcmp(forced, name) == 0)
        return 1;
    if (!algorithm->across)
        return !forced;
    if (topology->hierarchy >= TT_HIERARCHY_HOST)
        return !forced || strcmp(forced, name + strlen(TT_HIERARCHICAL_PREFIX)) == 0 ? 2 : 0;
    return !forced && topology->hierarchy == TT_HIERARCHY_AUTO &&
           (levels_for(selector, shape)->list[0].arity == 0 || topology->size >= MANY_RANKS);
}

/* The size column of tutti-perf. */
static size_t call_bytes(const tt_selector_t *selector, tutti_collective_t collective, size_t count,
                         size_t element_bytes)
{
    size_t shares = tt_collective_is_per_rank(collective) ? (size_t)selector->model.size : 1;
    size_t bytes;

    return __builtin_mul_overflow(count, element_bytes * shares, &bytes) ? SIZE_MAX : bytes;
}

void tt_selector_narrow(const tt_selector_t *selector, tutti_collective_t collective, size_t bytes,
                        size_t *low, size_t *high)
{
    size_t shares = call_bytes(selector, collective, 1, 1);
    size_t call_low = 0;
    size_t call_high = SIZE_MAX;

    tt_rules_narrow(&selector->rules, call_bytes(selector, collective, bytes, 1), &call_low,
                    &call_high);
    *low = tt_max(*low, tt_divide_up(call_low, shares));
    *high = tt_clamp(call_high / shares, bytes, *high);
}

tutti_status_t tt_select(const tt_selector_t *selector, const tt_shape_t *shape, size_t count,
                         size_t element_bytes, tt_choice_t *choice)
{
    const char *forced =
        tt_rules_apply(&selector->rules, shape->collective,
                       call_bytes(selector, shape->collective, count, element_bytes));
    double best_time = INFINITY;
    int best_score = 1;

    for (const tt_algorithm_t *const *each = tt_algorithms(shape->collective); *each; each++) {
        tt_choice_t candidate = {.algorithm = *each};
        int score = preference(selector, *each, shape, forced);

        if (score < best_score || !tt_can_serve(selector, *each, shape))
            continue;
        double time = tt_estimate(selector, shape, count, element_bytes, &candidate);

        if (score > best_score || time < best_time * (1 - 1e-9)) {
            best_time = time;
            best_score = score;
            *choice = candidate;
        }
    }
    return best_time < INFINITY ? TUTTI_OK : refuse(selector, shape, forced);
}
