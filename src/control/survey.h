/* The job's part in looking inside it: the survey that gathers a snapshot, the socket on which
 * tutti-top asks for one, and the summary. The lock of control/state.h guards all of it. */
#ifndef TT_CONTROL_SURVEY_H
#define TT_CONTROL_SURVEY_H

#include "control/message.h"
#include "control/snapshot.h"
#include "net/descriptor.h"

#define TT_QUERY_CLIENTS 4

/* How much of a snapshot a rank wants. */
typedef enum {
    TT_WANTS_NOTHING,
    TT_WANTS_WAITS, /* the communicators in which some rank waits */
    TT_WANTS_ALL,
} tt_survey_want_t;

typedef struct {
    int rank;
    bool wants;
} tt_survey_child_t;

/* It starts zeroed. */
typedef struct {
    tt_survey_head_t head; /* of the latest one */
    bool is_running;
    double opened_at;
    double heard_at;
    int parent;
    tt_survey_child_t *children;
    int child_count;
    tt_survey_want_t own_want;
    tt_stream_t stream;

    /* The collector's. */
    uint8_t *answered;
    int size;
    int gone_count; /* when it began */
    bool is_repeat;
    tt_survey_want_t most_wanted;

    /* The outcome, which is kept for a moment. */
    tt_stream_t result;
    double result_from; /* when its survey reached this rank */
    double drop_at;
} tt_survey_t;

typedef struct {
    int fd;
    int slot;
    double since;
    tt_stream_t out; /* empty while it waits for a survey */
    size_t sent;
} tt_query_client_t;

/* It starts zeroed. */
typedef struct {
    bool has_tried;
    bool listens;
    int listener;
    int slot;
    double accept_at;
    double survey_at;
    int client_count;
    tt_query_client_t clients[TT_QUERY_CLIENTS]; /* oldest first */
} tt_queries_t;

/* It starts zeroed. */
typedef struct {
    tt_delays_t delays; /* in the communicators that this rank has destroyed */
    tt_stream_t items;  /* this rank's tallies, and all that has come from other ranks */
    bool is_closed;     /* it is passing them on, and takes no more */
    int above;          /* the rank that it passes them to */
} tt_summary_t;

/* ---- survey.c ---- */

/* Asks for the result of the running survey, or else starts one, in which ranks will not leave
 * `comm` out of their answers. */
void tt_survey_request(tt_control_t *control, uint64_t comm);
void tt_hear_survey(tt_control_t *control, int sender, const tt_control_message_t *message);
void tt_poll_survey(tt_control_t *control);
void tt_survey_free(tt_survey_t *survey);

/* Sends items in as many messages as they need. */
void tt_send_items(tt_control_t *control, int rank, tt_control_message_type_t type,
                   const tt_survey_head_t *head, const uint8_t *items, size_t length);

/* ---- answer.c ---- */

/* Adds this rank's communicators, and returns whether it waits in any. */
bool tt_describe_members(tt_control_t *control, uint64_t first_comm, tt_stream_t *stream,
                         uint32_t *omitted);
/* Adds this rank's delays, and then its process. */
void tt_describe_process(tt_control_t *control, uint32_t omitted, tt_stream_t *stream);
/* Adds the process of a rank that has not answered. */
void tt_describe_absentee(const tt_control_t *control, int rank, tt_stream_t *stream);

/* ---- query_server.c ---- */

void tt_queries_watch(tt_control_t *control, tt_poll_t *set);
void tt_queries_serve(tt_control_t *control, const tt_poll_t *set);
void tt_poll_queries(tt_control_t *control);
bool tt_queries_are_waiting(const tt_queries_t *queries);
void tt_queries_answer(tt_queries_t *queries, const tt_stream_t *snapshot);
void tt_queries_close(tt_queries_t *queries);

/* ---- summary.c ---- */

void tt_hear_summary(tt_control_t *control, int sender, const tt_control_message_t *message);

#endif
