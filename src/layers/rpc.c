#include "layers/rpc.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Begins every active message. */
typedef struct {
    uint64_t call;
    int32_t index;
    int32_t status;
    uint64_t is_reply;
} header_t;

_Static_assert(sizeof(header_t) + TT_RPC_MAX_BYTES == TT_AM_BYTES, "the header has its room");

/* One entry of a call's list of peers. */
typedef struct {
    bool held; /* its peer's window is full of earlier entries */
    bool replied;
    int successor; /* the held entry that this one's reply lets go, or 0 for none */
} entry_t;

typedef struct {
    uint64_t number; /* first, as the key in the tree */
    const tt_rpc_request_t *request;
    entry_t *entries;
    int *queue; /* the indices of the entries that may be sent, in that order */
    int queued, sent;
    int awaited; /* the first entry with no reply */
    int failed_index;
    tt_outcome_t failure;
} call_t;

static tutti_status_t send_am(tt_rpc_t *rpc, int peer, header_t header, struct iovec first,
                              struct iovec second)
{
    char *end = mempcpy(rpc->am, &header, sizeof header);

    if (first.iov_len)
        end = mempcpy(end, first.iov_base, first.iov_len);
    if (second.iov_len)
        end = mempcpy(end, second.iov_base, second.iov_len);
    return tt_comm_send_am(rpc->comm, peer, rpc->service->layer, rpc->am, (size_t)(end - rpc->am));
}

/* A reply that cannot be sent ends the communicator, or the caller would sit out its timeout. */
static void send_reply(tt_rpc_t *rpc, tt_rpc_origin_t origin, tutti_status_t outcome,
                       const void *data, size_t bytes)
{
    header_t header = {origin.call, origin.index, (int32_t)outcome, true};
    tutti_status_t status =
        send_am(rpc, origin.rank, header, (struct iovec){(void *)data, bytes}, (struct iovec){0});

    if (status != TUTTI_OK)
        tt_comm_fail(rpc->comm, status);
}

void tt_rpc_reply(tt_rpc_t *rpc, tt_rpc_origin_t origin, const void *reply, size_t bytes)
{
    send_reply(rpc, origin, TUTTI_OK, reply, bytes);
}

void tt_rpc_reply_error(tt_rpc_t *rpc, tt_rpc_origin_t origin, tutti_status_t status)
{
    send_reply(rpc, origin, status, tutti_last_error(), strlen(tutti_last_error()));
}

static void take_reply(tt_rpc_t *rpc, header_t header, const char *data, size_t bytes)
{
    call_t *call = tt_tree_find(&header.call, &rpc->calls, tt_compare_numbers);

    /* A call that has failed no longer waits for its replies. */
    if (!call || header.index < 0 || header.index >= call->request->count)
        return;

    entry_t *entry = &call->entries[header.index];
    if (entry->successor && !entry->replied)
        call->queue[call->queued++] = entry->successor;
    entry->replied = true;
    if (header.status == TUTTI_OK) {
        if (bytes && bytes == call->request->reply_bytes)
            memcpy(call->request->replies + (size_t)header.index * bytes, data, bytes);
    } else if (call->failure.status == TUTTI_OK || header.index < call->failed_index) {
        call->failed_index = header.index;
        call->failure.status = (tutti_status_t)header.status;
        snprintf(call->failure.text, sizeof call->failure.text, "%.*s", (int)bytes, data);
    }
}

static void on_am(tt_extension_t *extension, int peer, const void *data, size_t bytes)
{
    tt_rpc_t *rpc = TT_CONTAINER(extension, tt_rpc_t, extension);
    header_t header;

    if (bytes < sizeof header)
        return;
    memcpy(&header, data, sizeof header);

    const char *content = (const char *)data + sizeof header;
    if (header.is_reply) {
        take_reply(rpc, header, content, bytes - sizeof header);
        return;
    }

    /* An error here belongs to the caller, so this thread's last error must survive it. */
    char last_error[TT_ERROR_BYTES];
    snprintf(last_error, sizeof last_error, "%s", tutti_last_error());
    rpc->service->serve(rpc, (tt_rpc_origin_t){header.call, header.index, peer}, content,
                        bytes - sizeof header);
    tt_set_error("%s", last_error);
}

static void destroy(tt_extension_t *extension)
{
    tt_rpc_t *rpc = TT_CONTAINER(extension, tt_rpc_t, extension);

    rpc->service->release(rpc);
    free(rpc);
}

tutti_status_t tt_rpc_attach(tutti_comm_t *comm, const tt_rpc_service_t *service, tt_rpc_t **rpc)
{
    tt_extension_t *extension = tt_comm_extension(comm, service->layer);

    if (extension) {
        *rpc = TT_CONTAINER(extension, tt_rpc_t, extension);
        return TUTTI_OK;
    }

    tt_rpc_t *made = calloc(1, service->state_bytes);
    if (!made)
        return tt_no_memory("calls to other ranks");
    made->extension = (tt_extension_t){.on_am = on_am, .destroy = destroy};
    made->service = service;
    made->comm = comm;

    tutti_status_t status = tt_comm_extend(comm, service->layer, &made->extension);
    if (status == TUTTI_OK)
        *rpc = made;
    else
        free(made);
    return status;
}

static int peer_at(const call_t *call, int index)
{
    return call->request->peers ? call->request->peers[index] : index;
}

static int compare_by_peer(const void *left, const void *right, void *call)
{
    int a = *(const int *)left, b = *(const int *)right;

    return peer_at(call, a) != peer_at(call, b) ? peer_at(call, a) - peer_at(call, b) : a - b;
}

/* Each peer has a window of its own, so a slow peer never holds up the requests to another. */
static void hold_back_repeats(call_t *call)
{
    int count = call->request->count;
    int *by_peer = call->queue; /* which is not in use yet */

    for (int i = 0; i < count; i++)
        by_peer[i] = i;
    qsort_r(by_peer, (size_t)count, sizeof *by_peer, compare_by_peer, call);
    for (int i = TT_RPC_WINDOW; i < count; i++) {
        int earlier = by_peer[i - TT_RPC_WINDOW], later = by_peer[i];

        if (peer_at(call, earlier) == peer_at(call, later)) {
            call->entries[earlier].successor = later;
            call->entries[later].held = true;
        }
    }
}

static bool can_go_on(void *context)
{
    const call_t *call = context;

    return call->sent < call->queued || call->entries[call->awaited].replied;
}

static tutti_status_t exchange(tt_rpc_t *rpc, call_t *call)
{
    const tt_rpc_request_t *request = call->request;

    if (request->peers)
        hold_back_repeats(call);
    for (int i = 0; i < request->count; i++)
        if (!call->entries[i].held)
            call->queue[call->queued++] = i;
    while (call->awaited < request->count) {
        if (call->sent < call->queued) {
            int index = call->queue[call->sent++];

            TT_TRY(send_am(rpc, peer_at(call, index), (header_t){call->number, index, 0, false},
                           request->header, request->payload));
        } else if (call->entries[call->awaited].replied) {
            call->awaited++;
        } else {
            TT_TRY(tt_comm_await(rpc->comm, peer_at(call, call->awaited), request->awaited,
                                 can_go_on, call));
        }
    }
    return tt_outcome_give(&call->failure);
}

tutti_status_t tt_rpc_call(tt_rpc_t *rpc, const tt_rpc_request_t *request)
{
    call_t call = {.number = ++rpc->calls_made,
                   .request = request,
                   .entries = calloc((size_t)request->count + 1, sizeof *call.entries),
                   .queue = calloc((size_t)request->count + 1, sizeof *call.queue)};
    tutti_status_t status;

    if (call.entries && call.queue && tsearch(&call, &rpc->calls, tt_compare_numbers)) {
        status = exchange(rpc, &call);
        tdelete(&call, &rpc->calls, tt_compare_numbers);
    } else {
        status = tt_no_memory("the replies of other ranks");
    }
    free(call.entries);
    free(call.queue);
    return status;
}
