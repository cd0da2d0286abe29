#include "perf/common/check.h"

#include <string.h>

#include "perf/common/pattern.h"

#define POISON 0xa5

typedef struct {
    int first;
    int count;
} ranks_t;

static perf_pattern_t pattern_of(const perf_call_t *call, unsigned seed)
{
    return (perf_pattern_t){.type = call->type,
                            .op = call->op,
                            .reduces = perf_has(call->operation, PERF_REDUCES),
                            .ranks = call->size,
                            .seed = seed};
}

static void repeat_input(const perf_call_t *call, char *buffer)
{
    size_t element = tutti_type_size(call->type);

    for (size_t done = 0; done < call->send_count; done += PERF_PERIOD)
        memcpy(buffer + done * element, call->input,
               MIN(call->send_count - done, PERF_PERIOD) * element);
}

void perf_rewrite(const perf_call_t *call)
{
    repeat_input(call, call->send);
}

void perf_fill(perf_call_t *call, unsigned seed)
{
    perf_pattern_t pattern = pattern_of(call, seed);
    size_t element = tutti_type_size(call->type);
    size_t period = MIN(call->send_count, PERF_PERIOD);

    if (!call->input)
        call->input = perf_allocate(period, element);
    perf_pattern_store(&pattern, call->rank, 1, 0, period, call->input);
    if (call->operation->origin == PERF_FROM_SELF_AND_NEXT)
        repeat_input(call, call->recv);
    else
        memset(call->recv, POISON, call->recv_count * element);
    repeat_input(call, call->send);
}

static ranks_t sources_of(const perf_call_t *call, int block)
{
    if (perf_has(call->operation, PERF_TO_A_ROOT) && call->rank != call->root)
        return (ranks_t){0, 0};
    switch (call->operation->origin) {
    case PERF_FROM_ALL:
        return (ranks_t){0, call->size};
    case PERF_FROM_OWNER:
        return (ranks_t){block, 1};
    case PERF_FROM_ROOT:
        return (ranks_t){call->root, 1};
    case PERF_FROM_UP_TO_SELF:
        return (ranks_t){0, call->rank + 1};
    case PERF_FROM_BELOW_SELF:
        return (ranks_t){0, call->rank};
    case PERF_FROM_PREVIOUS:
        return (ranks_t){perf_previous_rank(call), 1};
    case PERF_FROM_NEXT:
        return (ranks_t){perf_next_rank(call), 1};
    case PERF_FROM_SELF_AND_NEXT:
        return (ranks_t){call->rank, 2};
    case PERF_FROM_PARTNER:
        return (ranks_t){call->rank ^ 1, 1};
    default:
        return (ranks_t){0, 0};
    }
}

/* Where this rank's share begins in the input of `source`. */
static size_t offset_in(const perf_call_t *call, int source)
{
    size_t offset = 0;

    for (int block = 0; perf_has(call->operation, PERF_SEND_BLOCKS) && block < call->rank; block++)
        offset += perf_block_count(call, source, block);
    return offset;
}

static uint64_t count_differences(const perf_pattern_t *pattern, const char *got,
                                  const char *expected, size_t count)
{
    size_t element = tutti_type_size(pattern->type);
    uint64_t wrong = 0;

    if (memcmp(got, expected, count * element) == 0)
        return 0;
    for (size_t at = 0; at < count * element; at += element)
        wrong += memcmp(got + at, expected + at, element) != 0 &&
                 !perf_pattern_tolerates(pattern, got + at, expected + at);
    return wrong;
}

static uint64_t check_block(const perf_call_t *call, unsigned seed, int block, const char *got)
{
    perf_pattern_t pattern = pattern_of(call, seed);
    ranks_t sources = sources_of(call, block);
    size_t count = sources.count > 0 ? call->counts[block] : 0;
    size_t element = tutti_type_size(call->type);
    uint64_t expected[PERF_PERIOD];
    uint64_t wrong = 0;

    perf_pattern_store(&pattern, sources.first, sources.count, offset_in(call, sources.first),
                       MIN(count, PERF_PERIOD), expected);
    for (size_t done = 0; done < count; done += PERF_PERIOD)
        wrong += count_differences(&pattern, got + done * element, (const char *)expected,
                                   MIN(count - done, PERF_PERIOD));
    return wrong;
}

uint64_t perf_count_wrong(const perf_call_t *call, unsigned seed)
{
    size_t element = tutti_type_size(call->type);
    uint64_t wrong = 0;

    if (!perf_has(call->operation, PERF_RECV_BLOCKS))
        return check_block(call, seed, call->rank, call->recv);
    for (int block = 0; block < call->size; block++)
        wrong += check_block(call, seed, block, call->recv + call->displs[block] * element);
    return wrong;
}

uint64_t perf_check(perf_call_t *call, unsigned seed)
{
    uint64_t wrong;

    /* The barriers keep one-sided accesses apart from their target's own. */
    perf_must(call->barrier(call, NULL));
    perf_fill(call, seed);
    perf_must(call->barrier(call, NULL));
    perf_must(call->start(call, NULL));
    if (call->drain)
        call->drain(call);
    perf_must(call->barrier(call, NULL));
    wrong = perf_count_wrong(call, seed);
    perf_must(tutti_allreduce(call->comm, &wrong, &wrong, 1, TUTTI_UINT64, TUTTI_SUM, NULL));
    return wrong;
}
