#include "control/message.h"

#include <string.h>

#include "control/survey.h"

static const struct {
    size_t head_bytes;
    size_t item_bytes; /* 0 if there is no tail */
} layouts[TT_MESSAGE_TYPES] = {
    [TT_JOIN_REQUEST] = {sizeof(tt_join_request_t), 1},
    [TT_JOIN_REPLY] = {sizeof(tt_join_reply_t), 0},
    [TT_JOIN_FAILURE] = {sizeof(tt_join_failure_t), 0},
    [TT_ORIGIN] = {sizeof(uint64_t), 0},
    [TT_HELLO] = {TT_HOST_NAME_BYTES, 0},
    [TT_PROCS] = {sizeof(uint64_t), sizeof(tt_proc_t)},
    [TT_DEATH] = {sizeof(tt_death_t), 0},
    [TT_DEPARTURES] = {0, sizeof(tt_update_t)},
    [TT_SURVEY_QUESTION] = {sizeof(tt_survey_head_t), 0},
    [TT_SURVEY_ANSWER] = {sizeof(tt_survey_head_t), 1},
    [TT_SURVEY_RESULT] = {sizeof(tt_survey_head_t), 1},
    [TT_SURVEY_END] = {sizeof(tt_survey_head_t), 0},
    [TT_SUMMARY] = {0, 1},
    [TT_FAULT] = {sizeof(tt_fault_t), 0},
    [TT_MEMBERS] = {0, sizeof(tt_update_t)},
    [TT_CHUNK] = {sizeof(tt_chunk_header_t), 1},
    [TT_LAST_CALL] = {sizeof(tt_last_call_t), 0},
    [TT_HISTORY] = {sizeof(uint64_t), sizeof(tt_record_t)},
    [TT_COMPARISON] = {sizeof(tt_ballot_t), 1},
    [TT_PROPOSAL] = {sizeof(tt_proposal_t), 1},
};

_Static_assert(sizeof(uint64_t) + sizeof(tt_proposal_t) + 2 * TUTTI_MAX_RANKS / 8 <=
                   TT_MAX_FRAME_BYTES,
               "the largest message must fit a frame");

#define IS_STRING(array) (memchr(array, '\0', sizeof(array)) != NULL)

void tt_control_message_send(tt_connection_t *connection, tt_control_message_type_t type,
                             const void *head, const void *tail, size_t tail_bytes)
{
    TT_ASSERT(!tt_is_about_a_comm(type));
    tt_connection_send(connection, type, head, layouts[type].head_bytes, tail, tail_bytes);
}

void tt_comm_message_send(tt_connection_t *connection, uint64_t comm,
                          tt_control_message_type_t type, const void *head, const void *tail,
                          size_t tail_bytes)
{
    uint8_t whole_head[sizeof comm + sizeof(((tt_control_message_t *)0)->head)];
    size_t head_bytes = layouts[type].head_bytes;

    TT_ASSERT(tt_is_about_a_comm(type));
    memcpy(whole_head, &comm, sizeof comm);
    if (head_bytes)
        memcpy(whole_head + sizeof comm, head, head_bytes);
    tt_connection_send(connection, type, whole_head, sizeof comm + head_bytes, tail, tail_bytes);
}

static bool is_rank(int64_t rank, int size)
{
    return rank >= 0 && rank < size;
}

static bool fault_is_sound(const tt_fault_t *fault, int size)
{
    return fault->from > 0 && fault->status > TUTTI_OK && fault->status <= TUTTI_ERR_ABORTED &&
           (fault->culprit == TT_NOBODY || is_rank(fault->culprit, size)) &&
           (fault->waiter == TT_NOBODY || is_rank(fault->waiter, size)) &&
           IS_STRING(fault->why.text);
}

static bool procs_are_sound(const tt_control_message_t *message, int size)
{
    for (size_t i = 0; i < message->items; i++) {
        tt_proc_t proc;

        memcpy(&proc, message->tail + i * sizeof proc, sizeof proc);
        if (!IS_STRING(proc.host_name))
            return false;
    }
    return message->head.first < (size_t)size &&
           message->items <= (size_t)size - message->head.first;
}

static bool updates_are_sound(const tt_control_message_t *message, int size)
{
    for (size_t i = 0; i < message->items; i++) {
        tt_update_t update;

        memcpy(&update, message->tail + i * sizeof update, sizeof update);
        if (!is_rank(update.rank, size) || update.state > TT_DEAD ||
            (update.state == TT_SHRINKING && update.calls > TT_MOTION_SHRINK))
            return false;
    }
    return true;
}

bool tt_control_message_is_sound(const tt_control_message_t *message, int size)
{
    switch (message->type) {
    case TT_JOIN_REQUEST:
        return is_rank(message->head.request.rank, TUTTI_MAX_RANKS) &&
               IS_STRING(message->head.request.proc.host_name) && message->items > 0 &&
               message->tail[message->items - 1] == '\0';
    case TT_JOIN_REPLY:
        return is_rank(message->head.reply.parent, size) &&
               IS_STRING(message->head.reply.proc.host_name);
    case TT_JOIN_FAILURE:
        return fault_is_sound(&message->head.failure.fault, TUTTI_MAX_RANKS);
    case TT_ORIGIN:
        return message->head.origin != 0;
    case TT_HELLO:
        return IS_STRING(message->head.host_name);
    case TT_PROCS:
        return procs_are_sound(message, size);
    case TT_FAULT:
        return fault_is_sound(&message->head.fault, size);
    case TT_DEATH:
        return is_rank(message->head.death.rank, size) &&
               IS_STRING(message->head.death.host_name) && IS_STRING(message->head.death.why);
    case TT_DEPARTURES:
    case TT_MEMBERS:
        return updates_are_sound(message, size);
    case TT_SURVEY_QUESTION:
    case TT_SURVEY_ANSWER:
    case TT_SURVEY_RESULT:
    case TT_SURVEY_END:
        return is_rank(message->head.survey.collector, size) &&
               message->head.survey.wants <= TT_WANTS_ALL &&
               tt_items_are_sound(message->tail, message->tail_bytes);
    case TT_SUMMARY:
        return tt_items_are_sound(message->tail, message->tail_bytes);
    case TT_HISTORY:
        return message->head.first > 0 && message->head.first < INT64_MAX &&
               message->items <= TT_JOURNAL_CALLS;
    case TT_COMPARISON:
        return message->head.ballot.topic > 0 && IS_STRING(message->head.ballot.reply.reason) &&
               message->items == tt_set_bytes(size);
    case TT_PROPOSAL:
        return is_rank(message->head.proposal.proposer, size) &&
               message->head.proposal.motion <= TT_MOTION_SHRINK &&
               message->items == 2 * tt_set_bytes(size);
    default:
        return true;
    }
}

bool tt_control_message_decode(const tt_frame_t *frame, int size, tt_control_message_t *message)
{
    if (frame->type >= TT_MESSAGE_TYPES)
        return false;
    message->type = (tt_control_message_type_t)frame->type;
    message->comm = 0;

    size_t id_bytes = tt_is_about_a_comm(message->type) ? sizeof message->comm : 0;
    size_t head_bytes = layouts[frame->type].head_bytes;
    size_t item_bytes = layouts[frame->type].item_bytes;

    if (frame->bytes < id_bytes + head_bytes)
        return false;
    memcpy(&message->comm, frame->body, id_bytes);
    memcpy(&message->head, frame->body + id_bytes, head_bytes);
    message->tail = frame->body + id_bytes + head_bytes;
    message->tail_bytes = frame->bytes - id_bytes - head_bytes;
    message->items = item_bytes ? message->tail_bytes / item_bytes : 0;
    return message->items * item_bytes == message->tail_bytes &&
           (id_bytes || tt_control_message_is_sound(message, size));
}

bool tt_control_message_receive(tt_connection_t *connection, int size,
                                tt_control_message_t *message)
{
    tt_frame_t frame;

    if (!tt_connection_receive(connection, &frame))
        return false;
    if (tt_control_message_decode(&frame, size, message))
        return true;
    connection->state = TT_CONNECTION_FOREIGN;
    return false;
}
