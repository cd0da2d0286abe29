/* Gathers a snapshot of the job.
 *
 * 1. The collector, which is whichever rank needs one, floods a question over the mesh.
 * 2. Each rank answers the neighbour from which it heard the question first, and passes on the
 *    answers of those that heard it first from this rank. Nobody waits for anybody, and a stopped
 *    rank passes no question on, so the tree grows around it.
 * 3. When all have answered, or no more answers come, the snapshot goes down the same tree to the
 *    ranks that have asked for it.
 *
 * Ranks stall together, and so begin surveys together. The one with the latest epoch and then the
 * lowest collector displaces the others, so that thousands of ranks share it. */
#include <stdlib.h>
#include <string.h>

#include "control/monitor_state.h"

#define QUIET_SECONDS 0.5
#define LONGEST_SECONDS 1.5
/* After this long, the collector is taken to have stopped. */
#define ABANDONED_SECONDS 2.0
#define KEPT_SECONDS 1.0
/* A neighbour that has not read this much is stopped, and questions would only pile up for it. */
#define MOST_BACKLOG (64 * TT_KIB)

static int compare_heads(const tt_survey_head_t *a, const tt_survey_head_t *b)
{
    if (a->epoch != b->epoch)
        return a->epoch < b->epoch ? -1 : 1;
    return b->collector - a->collector;
}

static void send_to(tt_control_t *control, int rank, tt_control_message_type_t type,
                    const tt_survey_head_t *head, const uint8_t *tail, size_t bytes)
{
    tt_connection_t *connection = tt_mesh_connection(control, rank);

    if (connection)
        tt_control_message_send(connection, type, head, tail, bytes);
}

void tt_send_items(tt_control_t *control, int rank, tt_control_message_type_t type,
                   const tt_survey_head_t *head, const uint8_t *items, size_t length)
{
    for (size_t bytes; length > 0 && (bytes = tt_items_for_message(items, length)) > 0;
         items += bytes, length -= bytes)
        send_to(control, rank, type, head, items, bytes);
}

static void close_survey(tt_survey_t *survey)
{
    tt_stream_free(&survey->stream);
    free(survey->children);
    free(survey->answered);
    survey->children = NULL;
    survey->answered = NULL;
    survey->child_count = 0;
    survey->is_running = false;
}

void tt_survey_free(tt_survey_t *survey)
{
    close_survey(survey);
    tt_stream_free(&survey->result);
}

static void collect(tt_control_t *control, const uint8_t *items, size_t length, uint32_t wants)
{
    tt_survey_t *survey = &control->survey;
    size_t offset = 0;

    if (length > 0)
        survey->heard_at = control->now;
    if (wants > survey->most_wanted)
        survey->most_wanted = (tt_survey_want_t)wants;
    tt_stream_append(&survey->stream, items, length);
    for (tt_item_t item; tt_item_read(items, length, &offset, &item);)
        if (item.kind == TT_ITEM_PROCESS && item.rank < survey->size)
            tt_set_add(survey->answered, item.rank);
}

static void pass_up(tt_control_t *control, const tt_survey_head_t *head, const uint8_t *items,
                    size_t length)
{
    int parent = control->survey.parent;

    if (parent == TT_NOBODY)
        collect(control, items, length, head->wants);
    else if (length == 0)
        send_to(control, parent, TT_SURVEY_ANSWER, head, NULL, 0);
    else
        tt_send_items(control, parent, TT_SURVEY_ANSWER, head, items, length);
}

static void answer(tt_control_t *control)
{
    tt_survey_t *survey = &control->survey;
    tt_survey_head_t head = survey->head;
    tt_stream_t own = {0};
    uint32_t omitted = 0;
    bool waits = tt_describe_members(control, head.comm, &own, &omitted);

    tt_describe_process(control, omitted, &own);
    /* If another rank's wait is overdue, this one's is about to be. */
    survey->own_want = tt_queries_are_waiting(&control->queries) ? TT_WANTS_ALL
                       : waits && head.wants == TT_WANTS_WAITS   ? TT_WANTS_WAITS
                                                                 : TT_WANTS_NOTHING;
    head.wants = survey->own_want;
    pass_up(control, &head, own.bytes, own.length);
    tt_stream_free(&own);
}

static void open_survey(tt_control_t *control, const tt_survey_head_t *head, int parent)
{
    tt_survey_t *survey = &control->survey;

    close_survey(survey);
    survey->head = *head;
    survey->parent = parent;
    survey->opened_at = control->now;
    survey->size = control->size;
    survey->gone_count = control->roster.gone_count;
    survey->most_wanted = TT_WANTS_NOTHING;
    survey->is_repeat = false;
    if (parent == TT_NOBODY && !(survey->answered = calloc(tt_set_bytes(survey->size), 1)))
        return;
    survey->is_running = true;
    for (tt_neighbour_t *each = control->mesh.neighbours; each; each = each->next) {
        const tt_byte_queue_t *out = &each->connection.out;

        if (each->rank != parent && each->greeted && !each->dropped &&
            out->end - out->start < MOST_BACKLOG)
            tt_control_message_send(&each->connection, TT_SURVEY_QUESTION, head, NULL, 0);
    }
    answer(control);
}

static void begin(tt_control_t *control, uint64_t comm, uint32_t wants)
{
    tt_survey_head_t head = {.epoch = control->survey.head.epoch + 1,
                             .comm = comm,
                             .collector = control->rank,
                             .wants = wants};

    open_survey(control, &head, TT_NOBODY);
}

static void wake_stalls(tt_control_t *control)
{
    tt_monitor_t *monitor;

    LIST_FOREACH(monitor, &control->monitors.all, link)
        if (monitor->stall.report_at != TT_NEVER)
            tt_monitor_arm(monitor, &monitor->stall.look_at, 0);
}

/* Tells the children that the survey is over, and keeps the stream if it is the whole snapshot. */
static void end(tt_control_t *control, uint64_t bytes, uint32_t contents)
{
    tt_survey_t *survey = &control->survey;
    tt_survey_head_t head = survey->head;

    head.bytes = bytes;
    head.wants = contents;
    for (int i = 0; i < survey->child_count; i++)
        send_to(control, survey->children[i].rank, TT_SURVEY_END, &head, NULL, 0);
    if (bytes > 0 && survey->stream.length == bytes) {
        if (contents == TT_WANTS_ALL)
            tt_queries_answer(&control->queries, &survey->stream);
        tt_stream_free(&survey->result);
        survey->result = survey->stream;
        survey->stream = (tt_stream_t){0};
        survey->result_from = survey->opened_at;
        survey->drop_at = control->now + KEPT_SECONDS;
    }
    close_survey(survey);
    wake_stalls(control);
}

static void pass_down(tt_control_t *control, const uint8_t *items, size_t length)
{
    const tt_survey_t *survey = &control->survey;

    for (int i = 0; i < survey->child_count; i++)
        if (survey->children[i].wants)
            tt_send_items(control, survey->children[i].rank, TT_SURVEY_RESULT, &survey->head, items,
                          length);
}

static bool is_waited_in(tt_comm_view_t view)
{
    for (size_t i = 0; i < view.count; i++)
        if (tt_member_waits(&view.members[i]))
            return true;
    return false;
}

/* Every stalled rank gets a copy, so it is cut down to what a cause is found from: the processes,
 * the communicators in which some rank waits, and what else each rank has done last. */
static void keep_only_waits(tt_stream_t *stream)
{
    tt_stream_t brief = {0};
    tt_snapshot_t all;

    if (tt_snapshot_decode(stream, &all) == TUTTI_OK) {
        tt_comm_view_t view;

        for (size_t first = 0; first < all.counts[TT_ITEM_MEMBER]; first += view.count) {
            view = tt_snapshot_comm(&all, all.items[TT_ITEM_MEMBER][first].member.comm);

            bool keeps_all = is_waited_in(view);
            for (const tt_item_t *item = view.members; item < view.members + view.count; item++)
                if (keeps_all || item == tt_latest_member(&all, item->rank))
                    tt_stream_add(&brief, item);
        }
        for (int rank = 0; rank < all.size; rank++)
            tt_stream_add(&brief, &all.processes[rank]);
        tt_stream_free(stream);
        *stream = brief;
    }
    tt_snapshot_free(&all);
}

static bool all_have_answered(const tt_control_t *control)
{
    for (int rank = 0; rank < control->survey.size; rank++)
        if (!tt_set_has(control->survey.answered, rank) && !tt_is_gone(&control->roster, rank))
            return false;
    return true;
}

static void finish_collecting(tt_control_t *control)
{
    tt_survey_t *survey = &control->survey;

    for (int rank = 0; rank < survey->size; rank++)
        if (!tt_set_has(survey->answered, rank))
            tt_describe_absentee(control, rank, &survey->stream);
    if (survey->most_wanted != TT_WANTS_ALL && !survey->stream.is_cut)
        keep_only_waits(&survey->stream);
    if (survey->stream.is_cut)
        survey->stream.length = 0;
    pass_down(control, survey->stream.bytes, survey->stream.length);
    end(control, survey->stream.length, survey->most_wanted);
}

static void poll_collector(tt_control_t *control)
{
    tt_survey_t *survey = &control->survey;
    double due = fmin(survey->heard_at + QUIET_SECONDS, survey->opened_at + LONGEST_SECONDS);

    if (!control->thread.running || all_have_answered(control)) {
        finish_collecting(control);
    } else if (tt_timer_is_due(control, due)) {
        /* A rank that has gone meanwhile may have taken others' answers with it. */
        if (survey->is_repeat || survey->gone_count == control->roster.gone_count) {
            finish_collecting(control);
        } else {
            begin(control, survey->head.comm, survey->head.wants);
            survey->is_repeat = true;
        }
    }
}

void tt_poll_survey(tt_control_t *control)
{
    tt_survey_t *survey = &control->survey;

    if (survey->result.bytes && tt_timer_is_due(control, survey->drop_at))
        tt_stream_free(&survey->result);
    if (!survey->is_running)
        return;
    if (survey->parent == TT_NOBODY)
        poll_collector(control);
    else if (!tt_mesh_connection(control, survey->parent) ||
             tt_timer_is_due(control, survey->opened_at + ABANDONED_SECONDS))
        end(control, 0, TT_WANTS_NOTHING);
}

void tt_survey_request(tt_control_t *control, uint64_t comm)
{
    tt_survey_t *survey = &control->survey;
    tt_survey_head_t head = survey->head;

    head.wants = tt_queries_are_waiting(&control->queries) ? TT_WANTS_ALL : TT_WANTS_WAITS;
    if (!survey->is_running) {
        begin(control, comm, head.wants);
        tt_poll_survey(control);
    } else if (head.wants > survey->own_want) {
        survey->own_want = (tt_survey_want_t)head.wants;
        pass_up(control, &head, NULL, 0);
    }
}

static void note_child(tt_survey_t *survey, int rank, bool wants)
{
    int i = 0;

    while (i < survey->child_count && survey->children[i].rank != rank)
        i++;
    if (i == survey->child_count) {
        tt_survey_child_t *grown = realloc(survey->children, (size_t)(i + 1) * sizeof *grown);

        if (!grown)
            return;
        survey->children = grown;
        survey->children[survey->child_count++] = (tt_survey_child_t){rank, false};
    }
    survey->children[i].wants |= wants;
}

void tt_hear_survey(tt_control_t *control, int sender, const tt_control_message_t *message)
{
    tt_survey_t *survey = &control->survey;
    const tt_survey_head_t *head = &message->head.survey;
    int order = compare_heads(head, &survey->head);
    bool is_current = order == 0 && survey->is_running;

    if (message->type == TT_SURVEY_QUESTION && order > 0) {
        open_survey(control, head, sender);
    } else if (message->type == TT_SURVEY_END && order > 0) {
        end(control, 0, TT_WANTS_NOTHING);
        survey->head = *head;
    } else if (message->type == TT_SURVEY_END && is_current && sender == survey->parent) {
        end(control, head->bytes, head->wants);
    } else if (message->type == TT_SURVEY_RESULT && is_current && sender == survey->parent) {
        pass_down(control, message->tail, message->tail_bytes);
        if (survey->own_want != TT_WANTS_NOTHING)
            tt_stream_append(&survey->stream, message->tail, message->tail_bytes);
    } else if (message->type == TT_SURVEY_ANSWER && is_current) {
        note_child(survey, sender, head->wants != TT_WANTS_NOTHING);
        pass_up(control, head, message->tail, message->tail_bytes);
    } else if (!survey->is_running && (message->type == TT_SURVEY_ANSWER ||
                                       (message->type == TT_SURVEY_QUESTION && order < 0))) {
        /* The sender is late, or is new to the job and does not know how far the epochs are. */
        tt_survey_head_t latest = survey->head;

        latest.bytes = 0;
        send_to(control, sender, TT_SURVEY_END, &latest, NULL, 0);
    }
}
