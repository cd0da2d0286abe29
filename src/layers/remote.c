#include "layers/remote.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    uint64_t survey;
    int32_t index;
    int32_t status;
    uint64_t is_answer;
} envelope_t;

static tutti_status_t post(tt_remote_t *remote, int peer, envelope_t envelope, const void *head,
                           size_t head_bytes, const void *body, size_t body_bytes)
{
    char *end = mempcpy(remote->letter, &envelope, sizeof envelope);

    if (head_bytes)
        end = mempcpy(end, head, head_bytes);
    if (body_bytes)
        end = mempcpy(end, body, body_bytes);
    return tt_comm_send_am(remote->comm, peer, remote->service->layer, remote->letter,
                           (size_t)(end - remote->letter));
}

/* An answer that cannot be sent ends the communicator, or the asker would sit out its timeout. */
static void reply(tt_remote_t *remote, tt_ticket_t ticket, tutti_status_t outcome, const void *data,
                  size_t bytes)
{
    envelope_t envelope = {ticket.survey, ticket.index, (int32_t)outcome, true};
    tutti_status_t status = post(remote, ticket.asker, envelope, data, bytes, NULL, 0);

    if (status != TUTTI_OK)
        tt_comm_fail(remote->comm, status);
}

void tt_remote_answer(tt_remote_t *remote, tt_ticket_t ticket, const void *answer, size_t bytes)
{
    reply(remote, ticket, TUTTI_OK, answer, bytes);
}

void tt_remote_refuse(tt_remote_t *remote, tt_ticket_t ticket, tutti_status_t status)
{
    reply(remote, ticket, status, tutti_last_error(), strlen(tutti_last_error()));
}

static void take_answer(tt_remote_t *remote, envelope_t envelope, const char *data, size_t bytes)
{
    tt_survey_t *survey = remote->surveys;

    while (survey && survey->number != envelope.survey)
        survey = survey->next;
    if (!survey || envelope.index < 0 || envelope.index >= survey->count)
        return; /* the asker has given up */
    survey->answered[envelope.index] = true;
    if (envelope.status == TUTTI_OK) {
        if (bytes && bytes == survey->answer_bytes)
            memcpy(survey->answers + (size_t)envelope.index * bytes, data, bytes);
    } else if (survey->failure.status == TUTTI_OK || envelope.index < survey->failed_index) {
        survey->failed_index = envelope.index;
        survey->failure.status = (tutti_status_t)envelope.status;
        snprintf(survey->failure.text, sizeof survey->failure.text, "%.*s", (int)bytes, data);
    }
}

static void on_am(tt_extension_t *extension, int peer, const void *data, size_t bytes)
{
    tt_remote_t *remote = TT_CONTAINER(extension, tt_remote_t, extension);
    envelope_t envelope;

    if (bytes < sizeof envelope)
        return;
    memcpy(&envelope, data, sizeof envelope);

    const char *content = (const char *)data + sizeof envelope;
    if (envelope.is_answer) {
        take_answer(remote, envelope, content, bytes - sizeof envelope);
        return;
    }

    /* A refusal is the asker's failure, not that of whichever thread is serving it. */
    char last_error[TT_ERROR_BYTES];
    snprintf(last_error, sizeof last_error, "%s", tutti_last_error());
    remote->service->serve(remote, (tt_ticket_t){envelope.survey, envelope.index, peer}, content,
                           bytes - sizeof envelope);
    tt_set_error("%s", last_error);
}

static void destroy(tt_extension_t *extension)
{
    tt_remote_t *remote = TT_CONTAINER(extension, tt_remote_t, extension);

    remote->service->release(remote);
    free(remote);
}

tutti_status_t tt_remote_attach(tutti_comm_t *comm, const tt_service_t *service,
                                tt_remote_t **remote)
{
    tt_extension_t *extension = tt_comm_extension(comm, service->layer);

    if (extension) {
        *remote = TT_CONTAINER(extension, tt_remote_t, extension);
        return TUTTI_OK;
    }

    tt_remote_t *made = calloc(1, service->state_bytes);
    if (!made)
        return tt_no_memory("a mailbox");
    made->extension = (tt_extension_t){on_am, destroy};
    made->service = service;
    made->comm = comm;

    tutti_status_t status = tt_comm_extend(comm, service->layer, &made->extension);
    if (status == TUTTI_OK)
        *remote = made;
    else
        free(made);
    return status;
}

static int peer_at(const tt_survey_t *survey, int index)
{
    return survey->peers ? survey->peers[index] : index;
}

static bool is_set(void *flag)
{
    return *(bool *)flag;
}

tutti_status_t tt_remote_ask(tt_remote_t *remote, tt_survey_t *survey, const void *head,
                             size_t head_bytes, const void *body, size_t body_bytes)
{
    tutti_status_t status = TUTTI_OK;

    survey->answered = calloc((size_t)survey->count + 1, sizeof(bool));
    if (!survey->answered)
        return tt_no_memory("the answers of other ranks");
    survey->number = ++remote->surveys_made;
    survey->next = remote->surveys;
    remote->surveys = survey;

    for (int i = 0; i < survey->count && status == TUTTI_OK; i++)
        status = post(remote, peer_at(survey, i), (envelope_t){survey->number, i, TUTTI_OK, false},
                      head, head_bytes, body, body_bytes);
    for (int i = 0; i < survey->count && status == TUTTI_OK; i++)
        status = tt_comm_await(remote->comm, peer_at(survey, i), "an answer", is_set,
                               &survey->answered[i]);

    tt_survey_t **link = &remote->surveys;
    while (*link != survey)
        link = &(*link)->next;
    *link = survey->next;
    free(survey->answered);
    return status == TUTTI_OK ? tt_outcome_give(&survey->failure) : status;
}
