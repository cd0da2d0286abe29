/* Times a communicator's operations, for TUTTI_TRACE and TUTTI_SUMMARY. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "control/ranks.h"
#include "engine/engine.h"
#include "ucx_transport/message.h"

#define UNFINISHED_SECONDS 0.05

typedef struct {
    double began, ended;
    const char *outcome; /* NULL for a success */
    bool is_unfinished;
} timing_t;

void tt_recorder_init(tt_engine_t *engine)
{
    tt_recorder_t *recorder = &engine->recorder;

    recorder->comm = tt_monitor_number(engine->monitor);
    recorder->is_world = tt_monitor_is_world(engine->monitor);
    engine->is_recorded = engine->job->trace || engine->settings->summary;
}

/* A part's rows begin with its name. `args` lacks what all spans have. */
static void add_span(tt_engine_t *engine, const char *track, const char *name,
                     const timing_t *timing, const char *args)
{
    const tt_recorder_t *recorder = &engine->recorder;
    const char *comm = *engine->name ? engine->name : "world";
    char row[TT_NAME_BYTES + 32];
    char all_args[2 * TT_ERROR_BYTES];

    snprintf(row, sizeof row, "%s%s%s", recorder->is_world ? "" : comm,
             recorder->is_world ? "" : ": ", track);
    snprintf(all_args, sizeof all_args, "\"comm_id\":\"%016" PRIx64 "\",%s,\"comm\":\"%s\"%s%s%s",
             recorder->comm, args, tt_json(comm).text, timing->outcome ? ",\"outcome\":\"" : "",
             timing->outcome ? timing->outcome : "", timing->outcome ? "\"" : "");
    tt_trace_span(
        engine->job->trace, tt_engine_track(engine, row),
        &(tt_trace_span_t){name, timing->began, timing->ended, all_args, timing->is_unfinished});
}

/* The size as tutti-perf counts it: that of the vector, or of all ranks' blocks together. */
static size_t bytes_of(const tt_engine_t *engine, const tt_operation_t *operation)
{
    const tt_plan_t *plan = &operation->plan;
    size_t most = 0;

    if (!operation->layouts[TT_INPUT].lengths)
        return operation->count * plan->unit *
               (tt_collective_is_per_rank(plan->shape.collective) ? (size_t)engine->size : 1);
    for (size_t side = 0; side < TT_COUNT(operation->layouts); side++) {
        size_t sum = 0;

        for (int rank = 0; rank < engine->size; rank++)
            sum += operation->layouts[side].lengths[rank];
        most = tt_max(most, sum);
    }
    return most * plan->unit;
}

static void record_collective(tt_engine_t *engine, uint64_t number, const tt_operation_t *operation,
                              const char *path, timing_t timing)
{
    const tt_plan_t *plan = &operation->plan;
    const tt_journal_t *journal = &engine->watch.journal;
    bool is_journalled = journal->started - number < TT_JOURNAL_CALLS;
    tt_call_t call = {.kind = plan->shape.collective};
    size_t bytes = bytes_of(engine, operation);

    for (int i = 0; is_journalled && i < TT_CALL_WORDS; i++)
        call.words[i] = journal->entries[number % TT_JOURNAL_CALLS].words[i];
    /* Collectives run one at a time, so one that was queued begins when its turn comes. */
    timing.began = fmin(fmax(timing.began, engine->recorder.collectives_end), timing.ended);
    if (!timing.is_unfinished)
        engine->recorder.collectives_end = timing.ended;
    if (engine->settings->summary && !timing.outcome)
        tt_tally_add(&engine->job->tally, call.kind, bytes, timing.ended - timing.began);
    if (!engine->job->trace)
        return;

    tt_text_t arguments;
    char args[512];
    *arguments.text = '\0';
    if (is_journalled)
        tt_append_call(&arguments, &call);
    snprintf(args, sizeof args,
             "\"call\":%" PRIu64 ",\"bytes\":%zu,\"arguments\":\"%.200s\",\"algorithm\":\"%s\","
             "\"path\":\"%s\"",
             number, bytes, arguments.text, tt_algorithm_name(plan->algorithm), path);
    add_span(engine, "collectives", tt_operation_name(call.kind), &timing, args);
}

void tt_record_fast_call(tt_engine_t *engine, uint64_t number, const tt_operation_t *operation)
{
    record_collective(engine, number, operation, "fast",
                      (timing_t){.began = engine->recorder.call_began, .ended = tt_now()});
}

/* Spans that overlap cannot share a row. With too few rows, the last takes the rest. */
static int find_lane(tt_recorder_t *recorder, const timing_t *timing)
{
    int lane = 0;

    while (lane < TT_MESSAGE_LANES - 1 && recorder->lane_ends[lane] > timing->began)
        lane++;
    if (!timing->is_unfinished)
        recorder->lane_ends[lane] = timing->ended;
    return lane;
}

static void trace_message(tt_engine_t *engine, const tt_message_t *message, const timing_t *timing)
{
    const tt_envelope_t *envelope = &message->envelope;
    const int *job_ranks = tt_monitor_job_ranks(engine->monitor);
    char track[32];
    char args[128];

    snprintf(track, sizeof track, "messages %d", find_lane(&engine->recorder, timing) + 1);
    snprintf(args, sizeof args, "\"peer\":%d,\"peer_job_rank\":%d,\"tag\":%d,\"bytes\":%zu",
             envelope->peer, envelope->peer == TT_ANY ? TT_ANY : job_ranks[envelope->peer],
             envelope->tag, envelope->bytes);
    add_span(engine, track, message->is_send ? "send" : "recv", timing, args);
}

static void record_messages(tt_engine_t *engine, tutti_request_t *request, const timing_t *timing)
{
    size_t count;
    const tt_message_t *messages = request->kind->messages(request, &count);
    size_t bytes = 0;

    /* A receive that ends well without a message has been cancelled. */
    if (count == 0 || (count == 1 && !timing->outcome && !messages->has_ended))
        return;
    for (size_t i = 0; i < count; i++) {
        bytes += messages[i].envelope.bytes;
        if (!engine->job->trace || (timing->is_unfinished && messages[i].has_ended))
            continue;
        trace_message(engine, &messages[i], timing);
        if (timing->is_unfinished)
            return;
    }

    unsigned operation = messages->is_send ? TT_TALLY_SEND : TT_TALLY_RECV;
    if (engine->settings->summary && !timing->outcome)
        tt_tally_add(&engine->job->tally, count > 1 ? TT_TALLY_BATCH : operation, bytes,
                     timing->ended - timing->began);
}

static void record(tt_engine_t *engine, tutti_request_t *request, timing_t timing)
{
    if (request->call) {
        const tt_operation_t *operation = &((tt_collective_t *)request)->operation;

        record_collective(engine, request->call, operation, "executor", timing);
    } else if (request->kind->messages) {
        record_messages(engine, request, &timing);
    }
}

void tt_record_request(tt_engine_t *engine, tutti_request_t *request)
{
    record(
        engine, request,
        (timing_t){request->began, tt_now(), request->status == TUTTI_OK ? NULL : "failed", false});
}

void tt_record_unfinished(tt_engine_t *engine, tutti_request_t *request)
{
    double now = tt_now();

    if (!engine->job->trace || now < engine->recorder.unfinished_at + UNFINISHED_SECONDS)
        return;
    engine->recorder.unfinished_at = now;
    record(engine, request, (timing_t){request->began, now, "unfinished", true});
}
