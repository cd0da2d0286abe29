/* Aligns the hosts' clocks. No rank ends a collective such as an allreduce before every rank has
 * begun it. So each such call bounds the difference between two clocks from both sides, to within
 * the call's length. The wall clocks are believed if they lie within the tightest bounds; otherwise
 * the middle of those is taken. */
#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "tools/trace/merge.h"
#include "util/map.h"
#include "util/names.h"
#include "util/text.h"

#define MOST_CALLS 1000000
#define NO_BOUND (INT64_MAX / 2)

/* When all the ranks that are aligned so far were inside one call. */
typedef struct {
    tt_range_t key;
    int64_t latest_begin, earliest_end;
} call_t;

typedef struct {
    int64_t low, high;
    size_t calls;
} bounds_t;

/* Unless the call moves data between all its ranks, some may end it before others begin. */
static bool synchronizes(const char *event)
{
    static const tutti_collective_t collectives[] = {
        TUTTI_ALLREDUCE, TUTTI_ALLGATHER, TUTTI_REDUCE_SCATTER, TUTTI_ALLTOALL, TUTTI_BARRIER};
    const char *name = trace_field(event, "name");

    for (size_t i = 0; name && *name == '"' && i < TT_COUNT(collectives); i++) {
        const char *wanted = tutti_collective_name(collectives[i]);

        if (strncmp(name + 1, wanted, strlen(wanted)) == 0 && name[1 + strlen(wanted)] == '"')
            return !trace_field(event, "outcome");
    }
    return false;
}

static bool read_call(const char *event, call_t *call)
{
    const char *comm = trace_field(event, "comm_id");
    const char *number = trace_field(event, "call");
    int64_t length;

    if (!comm || *comm != '"' || !number || !synchronizes(event) ||
        !trace_time(trace_field(event, "ts"), &call->latest_begin) ||
        !trace_time(trace_field(event, "dur"), &length))
        return false;
    call->key = (tt_range_t){tt_mix(strtoull(comm + 1, NULL, 16), strtoull(number, NULL, 10)), 1};
    call->earliest_end = call->latest_begin + length;
    return true;
}

static call_t *find(const tt_map_t *calls, const call_t *like)
{
    tt_range_t *key = tt_map_find(calls, like->key.start, 1);

    return key ? TT_CONTAINER(key, call_t, key) : NULL;
}

static int64_t later(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static int64_t earlier(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static void tighten(const tt_map_t *calls, const trace_input_t *input, bounds_t *bounds)
{
    trace_reader_t reader;
    call_t own;

    trace_open(&reader, input->path);
    for (const char *event; (event = trace_next(&reader));) {
        const call_t *known = read_call(event, &own) ? find(calls, &own) : NULL;

        if (!known)
            continue;
        bounds->low = later(bounds->low, known->latest_begin - own.earliest_end);
        bounds->high = earlier(bounds->high, known->earliest_end - own.latest_begin);
        bounds->calls++;
    }
    trace_close(&reader);
}

static void remember(tt_map_t *calls, const trace_input_t *input)
{
    trace_reader_t reader;
    call_t own;

    trace_open(&reader, input->path);
    for (const char *event; (event = trace_next(&reader));) {
        if (!read_call(event, &own))
            continue;
        own.latest_begin += input->shift;
        own.earliest_end += input->shift;

        call_t *known = find(calls, &own);
        if (known) {
            known->latest_begin = later(known->latest_begin, own.latest_begin);
            known->earliest_end = earlier(known->earliest_end, own.earliest_end);
        } else if (calls->count < MOST_CALLS) {
            known = malloc(sizeof *known);
            if (!known || (*known = own, !tt_map_add(calls, &known->key)))
                errx(EXIT_FAILURE, "out of memory");
        }
    }
    trace_close(&reader);
}

/* The events that describe the process come first. A file that lacks them gets clock 0. */
static void read_clock(trace_input_t *input)
{
    trace_reader_t reader;
    const char *event;

    tt_copy_printable(input->label, sizeof input->label, input->path);
    trace_open(&reader, input->path);
    while ((event = trace_next(&reader)) && !trace_field(event, "ts") && !input->clock) {
        const char *clock = trace_field(event, "clock");
        const char *ahead = trace_field(event, "wall_ahead_ns");

        if (clock && *clock == '"' && ahead) {
            input->clock = strtoull(clock + 1, NULL, 16);
            input->wall_ahead = later(earlier(strtoll(ahead, NULL, 10), NO_BOUND), -NO_BOUND / 4);
        }
    }
    trace_close(&reader);
}

static int64_t choose_shift(const trace_input_t *input, int64_t by_wall, const bounds_t *bounds)
{
    if (bounds->calls == 0) {
        warnx("the clock of %s is aligned by the time of day alone: it shares no collective with "
              "the files before it",
              input->label);
        return by_wall;
    }

    bool wall_fits = bounds->low <= by_wall && by_wall <= bounds->high;
    int64_t shift = wall_fits ? by_wall : bounds->low / 2 + bounds->high / 2;
    int64_t error = later(llabs(shift - bounds->low), llabs(bounds->high - shift));
    warnx("the clock of %s is aligned to %s %s by %zu collectives%s", input->label,
          bounds->low <= bounds->high ? "within" : "about", tt_duration((double)error * 1e-9).text,
          bounds->calls, bounds->low <= bounds->high ? "" : "; it drifts");
    return shift;
}

/* One clock at a time, each against all those before it. */
void trace_align(trace_input_t *inputs, size_t count)
{
    tt_map_t calls = {0};
    bool all_share_one = true;

    for (size_t i = 0; i < count; i++) {
        read_clock(&inputs[i]);
        all_share_one &= inputs[i].clock == inputs->clock;
    }
    for (size_t first = 0; first < count && !all_share_one; first++) {
        const trace_input_t *input = &inputs[first];
        bounds_t bounds = {-NO_BOUND, NO_BOUND, 0};
        size_t before = 0;

        while (inputs[before].clock != input->clock)
            before++;
        if (before < first)
            continue;
        for (size_t i = first; first > 0 && i < count; i++)
            if (inputs[i].clock == input->clock)
                tighten(&calls, &inputs[i], &bounds);

        int64_t by_wall =
            input->clock && inputs->clock ? input->wall_ahead - inputs->wall_ahead : 0;
        int64_t shift = first > 0 ? choose_shift(input, by_wall, &bounds) : 0;
        for (size_t i = first; i < count; i++) {
            if (inputs[i].clock == input->clock) {
                inputs[i].shift = shift;
                remember(&calls, &inputs[i]);
            }
        }
    }
    for (tt_range_t *key; (key = tt_map_any(&calls));) {
        tt_map_remove(&calls, key);
        free(TT_CONTAINER(key, call_t, key));
    }
}
