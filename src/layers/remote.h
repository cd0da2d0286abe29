/* Questions and answers between ranks, over mail. The latch and the actions are built on it.
 * All but tt_remote_attach is called inside tt_comm_enter. */
#ifndef TT_LAYERS_REMOTE_H
#define TT_LAYERS_REMOTE_H

#include "api/extension.h"
#include "layers/common.h"

typedef struct tt_remote tt_remote_t;
typedef struct tt_survey tt_survey_t;

/* Where an answer goes. */
typedef struct {
    uint64_t survey;
    int index; /* in the asker's list of peers */
    int asker;
} tt_ticket_t;

/* One question, put to a list of peers. The asker fills the first part and zeroes the rest. */
struct tt_survey {
    const int *peers; /* NULL means 0, 1, ... */
    int count;
    char *answers; /* answer_bytes for each peer */
    size_t answer_bytes;

    tt_survey_t *next;
    uint64_t number;
    bool *answered;
    int failed_index;
    tt_outcome_t failure;
};

typedef struct {
    tt_layer_t layer;
    size_t state_bytes; /* of the layer's state, which begins with a tt_remote_t */
    /* Answers now or later. `question` is not aligned. */
    void (*serve)(tt_remote_t *remote, tt_ticket_t ticket, const char *question, size_t bytes);
    /* Outside tt_comm_enter; frees what the state holds. */
    void (*release)(tt_remote_t *remote);
} tt_service_t;

struct tt_remote {
    tt_extension_t extension;
    const tt_service_t *service;
    tutti_comm_t *comm;
    tt_survey_t *surveys;
    uint64_t surveys_made;
    char letter[TT_AM_BYTES];
};

/* The communicator's state for this service, zeroed on first use. */
tutti_status_t tt_remote_attach(tutti_comm_t *comm, const tt_service_t *service,
                                tt_remote_t **remote);

/* Sends `head` and then `body` as one question, and waits for every answer. Gives the
 * communicator's failure, or else that of the first peer in the list that answered with one. */
tutti_status_t tt_remote_ask(tt_remote_t *remote, tt_survey_t *survey, const void *head,
                             size_t head_bytes, const void *body, size_t body_bytes);

void tt_remote_answer(tt_remote_t *remote, tt_ticket_t ticket, const void *answer, size_t bytes);

/* Answers with `status` and this thread's last error. */
void tt_remote_refuse(tt_remote_t *remote, tt_ticket_t ticket, tutti_status_t status);

#endif
