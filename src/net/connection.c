#include "net/connection.h"

#include <errno.h>
#include <linux/sockios.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#define READ_BYTES (4 * TT_KIB)

static void end_with_errno(tt_connection_t *connection)
{
    bool starved = errno == ENOMEM || errno == ENOBUFS || errno == EMFILE || errno == ENFILE;

    connection->error = errno;
    connection->state = errno == ECONNREFUSED ? TT_CONNECTION_REFUSED
                        : starved             ? TT_CONNECTION_STARVED
                                              : TT_CONNECTION_LOST;
}

static bool is_live(const tt_connection_t *connection)
{
    return connection->state != TT_CONNECTION_IDLE && !tt_connection_has_ended(connection);
}

static bool make_room(tt_connection_t *connection, tt_byte_queue_t *buffer, size_t bytes)
{
    if (buffer->start > 0 && buffer->start >= buffer->end - buffer->start) {
        memmove(buffer->bytes, buffer->bytes + buffer->start, buffer->end - buffer->start);
        buffer->end -= buffer->start;
        buffer->start = 0;
    }
    if (buffer->end + bytes <= buffer->capacity)
        return true;

    size_t capacity = 2 * (buffer->end + bytes);
    uint8_t *grown = realloc(buffer->bytes, capacity);
    if (!grown) {
        errno = ENOMEM;
        end_with_errno(connection);
        return false;
    }
    buffer->bytes = grown;
    buffer->capacity = capacity;
    return true;
}

void tt_connection_dial(tt_connection_t *connection, const tt_address_t *address,
                        const tt_auth_t *auth, int claim)
{
    *connection = (tt_connection_t){.state = TT_CONNECTION_AWAITS_GREETING,
                                    .fd = tt_connect(address),
                                    .slot = TT_NOT_POLLED,
                                    .auth = *auth,
                                    .transcript.claim = claim};
    if (connection->fd < 0)
        end_with_errno(connection);
}

void tt_connection_adopt(tt_connection_t *connection, int accepted_fd, const tt_auth_t *auth)
{
    *connection = (tt_connection_t){.state = TT_CONNECTION_AWAITS_ANSWER,
                                    .fd = accepted_fd,
                                    .slot = TT_NOT_POLLED,
                                    .auth = *auth};
    tt_handshake_greet(connection);
    tt_connection_flush(connection);
}

void tt_connection_close(tt_connection_t *connection)
{
    if (connection->state != TT_CONNECTION_IDLE)
        tt_close(&connection->fd);
    free(connection->in.bytes);
    free(connection->out.bytes);
    *connection = (tt_connection_t){0};
}

tutti_status_t tt_connection_starvation(const tt_connection_t *connection)
{
    errno = connection->error;
    return errno == ENOMEM ? tt_no_memory("a control connection")
                           : tt_fail_errno("cannot open a control connection");
}

void tt_connection_watch(tt_connection_t *connection, tt_poll_t *set)
{
    short events = connection->out.start < connection->out.end ? POLLIN | POLLOUT : POLLIN;

    connection->slot =
        is_live(connection) ? tt_poll_add(set, connection->fd, events) : TT_NOT_POLLED;
}

bool tt_connection_read(tt_connection_t *connection)
{
    tt_byte_queue_t *in = &connection->in;

    if (!is_live(connection) || !make_room(connection, in, READ_BYTES))
        return false;

    ssize_t got = recv(connection->fd, in->bytes + in->end, in->capacity - in->end, 0);
    if (got > 0)
        in->end += (size_t)got;
    else if (got == 0)
        connection->state = TT_CONNECTION_LOST;
    else if (errno != EAGAIN && errno != EINTR)
        end_with_errno(connection);
    if (connection->state < TT_CONNECTION_OPEN)
        tt_handshake_advance(connection);
    return got > 0;
}

void tt_connection_serve(tt_connection_t *connection, const tt_poll_t *set)
{
    if (!is_live(connection) || !tt_poll_is_ready(set, connection->slot))
        return;
    connection->slot = TT_NOT_POLLED;
    tt_connection_read(connection);
    tt_connection_flush(connection);
}

bool tt_connection_receive(tt_connection_t *connection, tt_frame_t *frame)
{
    tt_byte_queue_t *in = &connection->in;
    tt_frame_header_t header;

    if (connection->state != TT_CONNECTION_OPEN || in->end - in->start < sizeof header)
        return false;
    memcpy(&header, in->bytes + in->start, sizeof header);
    if (header.version != TT_PROTOCOL_VERSION || header.bytes > TT_MAX_FRAME_BYTES) {
        connection->state = TT_CONNECTION_FOREIGN;
        return false;
    }
    if (in->end - in->start < sizeof header + header.bytes)
        return false;
    *frame = (tt_frame_t){header.type, in->bytes + in->start + sizeof header, header.bytes};
    in->start += sizeof header + header.bytes;
    return true;
}

void tt_connection_queue(tt_connection_t *connection, const void *bytes, size_t count)
{
    if (count > 0 && is_live(connection) && make_room(connection, &connection->out, count)) {
        memcpy(connection->out.bytes + connection->out.end, bytes, count);
        connection->out.end += count;
    }
}

void tt_connection_send(tt_connection_t *connection, unsigned type, const void *head,
                        size_t head_bytes, const void *tail, size_t tail_bytes)
{
    tt_frame_header_t header = {TT_PROTOCOL_VERSION, (uint16_t)type,
                                (uint32_t)(head_bytes + tail_bytes)};

    if (connection->state != TT_CONNECTION_OPEN)
        return;
    tt_connection_queue(connection, &header, sizeof header);
    tt_connection_queue(connection, head, head_bytes);
    tt_connection_queue(connection, tail, tail_bytes);
}

/* A failed write does not end the connection: the peer's last frames may still be unread. */
bool tt_connection_flush(tt_connection_t *connection)
{
    tt_byte_queue_t *out = &connection->out;

    while (out->start < out->end) {
        ssize_t sent =
            send(connection->fd, out->bytes + out->start, out->end - out->start, MSG_NOSIGNAL);

        if (sent < 0 && (errno == EAGAIN || errno == EINTR || errno == ENOBUFS || errno == ENOMEM))
            return false;
        out->start = sent < 0 ? out->end : out->start + (size_t)sent;
    }
    return true;
}

/* Closing a TCP socket with unread input resets it, which drops what is not yet acknowledged. */
bool tt_connection_is_delivered(const tt_connection_t *connection)
{
    int unacknowledged = 0;

    if (connection->state != TT_CONNECTION_OPEN)
        return true;

    tt_ip_t peer = tt_peer_ip(connection->fd);
    if (!tt_ip_is_unknown(&peer))
        ioctl(connection->fd, SIOCOUTQ, &unacknowledged);
    return connection->out.start == connection->out.end && unacknowledged == 0;
}
