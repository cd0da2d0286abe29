/* The connections between the job's processes. Rank r's neighbours are r + 2^k and r - 2^k, whoever
 * it attached to as it joined, and its partners in other communicators. When a neighbour goes, the
 * next rank after it takes its place. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "control/state.h"

#define REDIAL_SECONDS 0.05
/* A rank that refuses a connection may have left because of a fault, which is still on its way. */
#define REFUSAL_SECONDS 0.3
#define SALVAGE_READS 64
/* A process that has just been resumed cannot tell for how long it was stopped. So a neighbour is
 * silent only once this thread has also run for several ticks without hearing from it. */
#define SILENT_TICKS 6
#define UNREACHABLE_SECONDS 30.0
#define MOST_DIALS_A_DISTANCE 64
/* A dialler adds this to its rank while it has no table of processes. */
#define CLAIM_IS_JOINING TUTTI_MAX_RANKS

tutti_status_t tt_mesh_listen(tt_control_t *control, bool may_span_hosts)
{
    tt_address_t local = {0};
    tt_address_t remote = {0};

    TT_TRY(tt_random(&local.local_name, sizeof local.local_name));
    control->procs.self.local_name = local.local_name |= 1;
    if (!tt_acceptor_add(&control->mesh.acceptor, tt_listen(&local)))
        return tt_fail_errno("cannot listen on a Unix socket");
    if (!may_span_hosts)
        return TUTTI_OK;
    TT_TRY(tt_interface_ip(control->settings.interface, &remote.ip));
    control->mesh.reserved_port = tt_bind(&remote);
    if (control->mesh.reserved_port < 0)
        return tt_fail_errno("cannot reserve a TCP port");
    control->procs.self.ip = remote.ip;
    control->procs.self.port = (uint16_t)remote.port;
    return TUTTI_OK;
}

tutti_status_t tt_mesh_listen_on_tcp(tt_control_t *control)
{
    if (control->mesh.listens_on_tcp || control->mesh.reserved_port < 0)
        return TUTTI_OK;
    if (listen(control->mesh.reserved_port, SOMAXCONN) != 0)
        return tt_fail_errno("cannot listen on TCP port %d", control->procs.self.port);
    tt_acceptor_add(&control->mesh.acceptor, control->mesh.reserved_port);
    control->mesh.reserved_port = -1;
    control->mesh.listens_on_tcp = true;
    tt_control_wake_thread(control);
    return TUTTI_OK;
}

tt_neighbour_t *tt_mesh_find(tt_control_t *control, int rank)
{
    for (tt_neighbour_t *neighbour = control->mesh.neighbours; neighbour;
         neighbour = neighbour->next)
        if (neighbour->rank == rank && !neighbour->dropped)
            return neighbour;
    return NULL;
}

tt_connection_t *tt_mesh_connection(tt_control_t *control, int rank)
{
    tt_neighbour_t *neighbour = tt_mesh_find(control, rank);

    return neighbour && neighbour->greeted ? &neighbour->connection : NULL;
}

void tt_mesh_send(tt_control_t *control, const tt_neighbour_t *except,
                  tt_control_message_type_t type, const void *head, const void *tail,
                  size_t tail_bytes)
{
    for (tt_neighbour_t *neighbour = control->mesh.neighbours; neighbour;
         neighbour = neighbour->next)
        if (neighbour != except && neighbour->greeted && !neighbour->dropped)
            tt_control_message_send(&neighbour->connection, type, head, tail, tail_bytes);
}

/* New neighbours go last, so that a rank's data keeps to one connection. */
static tt_neighbour_t *add_neighbour(tt_control_t *control, int rank)
{
    tt_neighbour_t **end = &control->mesh.neighbours;

    while (*end)
        end = &(*end)->next;
    *end = malloc(sizeof **end);
    if (*end)
        **end = (tt_neighbour_t){.rank = rank,
                                 .heard_at = control->now,
                                 .heard_in_tick = control->thread.ticks,
                                 .pinged_at = TT_NEVER,
                                 .redial_at = TT_NEVER};
    else
        tt_break_down(control, tt_no_memory("a control connection"));
    return *end;
}

static void connect_neighbour(tt_control_t *control, tt_neighbour_t *neighbour)
{
    const tt_proc_t *proc = &control->procs.all[neighbour->rank];
    tt_address_t address = {.ip = proc->ip, .port = proc->port};

    if (proc->netns == control->procs.self.netns)
        address.local_name = proc->local_name;
    neighbour->redial_at = TT_NEVER;
    tt_connection_dial(&neighbour->connection, &address, &control->mesh.acceptor.auth,
                       control->rank |
                           (control->procs.known < control->size ? CLAIM_IS_JOINING : 0));
}

void tt_mesh_dial(tt_control_t *control, int rank, bool required)
{
    if (tt_is_quitting(control) || tt_mesh_find(control, rank))
        return;

    tt_neighbour_t *neighbour = add_neighbour(control, rank);
    if (!neighbour)
        return;
    neighbour->dialled = true;
    neighbour->required = required;
    connect_neighbour(control, neighbour);
    tt_control_wake_thread(control);
}

/* One rank of each pair of neighbours dials. Every rank is dialled by the one before it, which thus
 * notices if it has died before dialling anyone. Ranks in rank 0's network namespace may not listen
 * on TCP yet, so they dial those outside it. */
static bool should_dial(const tt_control_t *control, int rank, uint64_t root_netns)
{
    bool with_root = control->procs.self.netns == root_netns;
    int ahead = (rank - control->rank + control->size) % control->size;
    int behind = control->size - ahead;

    if (with_root != (control->procs.all[rank].netns == root_netns))
        return with_root;
    if ((ahead & (ahead - 1)) != 0)
        return false;
    return ahead == 1 || (behind & (behind - 1)) != 0 || ahead < behind ||
           (ahead == behind && control->rank < rank);
}

void tt_mesh_connect(tt_control_t *control, uint64_t root_netns)
{
    for (int distance = 1; distance < control->size; distance *= 2) {
        for (int sign = -1; sign <= 1; sign += 2) {
            int rank = (control->rank + sign * distance + control->size) % control->size;

            if (!tt_is_gone(&control->roster, rank) && should_dial(control, rank, root_netns))
                tt_mesh_dial(control, rank, true);
        }
    }
}

/* Behind a partition, each dial takes a whole TUTTI_SILENCE to fail. So the more of them have
 * failed, the more run at once. */
static void repair_from(tt_control_t *control, int low)
{
    int dials = (int)tt_min(1 + (size_t)control->mesh.unreachable_count, MOST_DIALS_A_DISTANCE);

    for (int distance = low; distance < 2 * low && distance < control->size; distance++) {
        int rank = (control->rank + distance) % control->size;

        if (tt_is_gone(&control->roster, rank))
            continue;
        const tt_neighbour_t *known = tt_mesh_find(control, rank);
        tt_mesh_dial(control, rank, false);
        if ((known && known->greeted) || --dials == 0)
            return;
    }
}

/* Links to the first rank still there at a distance from 2^k to 2^(k+1) - 1, for each k. One of
 * them is this rank's successor, so the survivors stay connected. */
static void repair(tt_control_t *control)
{
    control->mesh.repair_at = TT_NEVER;
    for (int low = 1; low < control->size; low *= 2)
        repair_from(control, low);
}

static void listen_to(tt_control_t *control, tt_neighbour_t *neighbour)
{
    tt_control_message_t message;

    if (!neighbour->greeted && neighbour->connection.state == TT_CONNECTION_OPEN) {
        neighbour->greeted = control->must_signal = true;
        neighbour->heard_at = control->now;
        tt_sync_neighbour(control, neighbour);
    }
    while (!neighbour->dropped &&
           tt_control_message_receive(&neighbour->connection, control->size, &message)) {
        bool is_dead = control->roster.ranks[neighbour->rank].state == TT_DEAD;

        neighbour->answered = true;
        neighbour->heard_in_tick = control->thread.ticks;
        neighbour->heard_at = control->now;
        neighbour->pinged_at = TT_NEVER;
        /* News of a death can overtake what that rank sent, such as that it had left a part. */
        bool outlives_sender = message.type == TT_CHUNK || message.type == TT_MEMBERS;
        if (!tt_is_quitting(control) && (!is_dead || outlives_sender))
            tt_dispatch(control, neighbour, &message);
    }
}

void tt_mesh_serve(tt_control_t *control, const tt_poll_t *set)
{
    tutti_status_t status = tt_acceptor_serve(&control->mesh.acceptor, set, control->now);
    tt_connection_t connection;

    if (status != TUTTI_OK)
        tt_break_down(control, status);
    while (tt_acceptor_take(&control->mesh.acceptor, &connection)) {
        int rank = connection.transcript.claim & ~CLAIM_IS_JOINING;
        bool is_peer = rank >= 0 && rank < control->size && rank != control->rank;
        tt_neighbour_t *neighbour = is_peer ? add_neighbour(control, rank) : NULL;

        if (neighbour) {
            neighbour->connection = connection;
            neighbour->is_child = rank != connection.transcript.claim;
        } else {
            tt_connection_close(&connection);
        }
    }
    for (tt_neighbour_t *neighbour = control->mesh.neighbours; neighbour;
         neighbour = neighbour->next) {
        tt_connection_serve(&neighbour->connection, set);
        listen_to(control, neighbour);
    }
}

static void handle_failed_dial(tt_control_t *control, tt_neighbour_t *neighbour)
{
    bool refused = neighbour->connection.state != TT_CONNECTION_LOST;

    if (refused && !neighbour->required) {
        tt_take_departure(control, neighbour->rank, TT_VANISHED);
    } else if (refused && control->now > neighbour->heard_at + REFUSAL_SECONDS) {
        tt_declare_dead(control, neighbour->rank, "died while joining");
    } else {
        tt_connection_close(&neighbour->connection);
        tt_timer_arm(control, &neighbour->redial_at, REDIAL_SECONDS);
    }
}

static void handle_end(tt_control_t *control, tt_neighbour_t *neighbour)
{
    tt_connection_state_t state = neighbour->connection.state;

    if (state == TT_CONNECTION_STARVED) {
        tt_break_down(control, tt_connection_starvation(&neighbour->connection));
    } else if (!neighbour->greeted) {
        handle_failed_dial(control, neighbour);
        return;
    } else if (!neighbour->dialled && !neighbour->answered) {
        tt_timer_arm(control, &control->mesh.repair_at, 0); /* it may have left in mid-handshake */
    } else if (control->roster.ranks[neighbour->rank].state < TT_LEFT) {
        tt_declare_dead(control, neighbour->rank,
                        state == TT_CONNECTION_LOST
                            ? "died, or exited without destroying the communicator"
                            : "sent a malformed control message");
    }
    neighbour->dropped = true;
}

/* Silence counts from a ping that got no reply, so each rank can have a limit of its own. */
static void check_liveness(tt_control_t *control, tt_neighbour_t *neighbour)
{
    double silence = control->settings.silence;
    bool has_listened = control->thread.ticks >= neighbour->heard_in_tick + SILENT_TICKS;
    char text[200];

    if (!neighbour->greeted) {
        double limit = neighbour->connection.state == TT_CONNECTION_IDLE
                           ? fmin(silence, UNREACHABLE_SECONDS)
                           : silence;

        if (control->now <= neighbour->heard_at + limit || !has_listened)
            return;
        control->mesh.unreachable_count++;
        tt_declare_dead(control, neighbour->rank,
                        "cannot be reached: it is stopped or cut off, or TUTTI_INTERFACE must "
                        "name another network");
    } else if (neighbour->pinged_at == TT_NEVER) {
        if (silence != TT_NEVER && control->now > neighbour->heard_at + fmin(silence / 8, 2)) {
            neighbour->pinged_at = control->now;
            tt_control_message_send(&neighbour->connection, TT_PING, NULL, NULL, 0);
        }
    } else if (tt_timer_is_due(control, neighbour->pinged_at + silence) && has_listened) {
        snprintf(text, sizeof text,
                 "has been silent for %g s: it is stopped, or its network is cut (under a "
                 "debugger, set TUTTI_SILENCE=off)",
                 silence);
        tt_declare_dead(control, neighbour->rank, text);
    }
}

static void poll_neighbour(tt_control_t *control, tt_neighbour_t *neighbour)
{
    if (tt_timer_is_due(control, neighbour->redial_at))
        connect_neighbour(control, neighbour);
    if (tt_connection_has_ended(&neighbour->connection))
        handle_end(control, neighbour);
    if (!neighbour->dropped && !tt_is_gone(&control->roster, neighbour->rank))
        check_liveness(control, neighbour);
}

/* The connection to a rank that has left stays until its end: data may still be in it. */
static bool is_useless(const tt_control_t *control, const tt_neighbour_t *neighbour)
{
    return neighbour->dropped || control->roster.ranks[neighbour->rank].state == TT_DEAD ||
           (!neighbour->greeted && tt_is_gone(&control->roster, neighbour->rank));
}

static void remove_neighbour(tt_control_t *control, tt_neighbour_t **place)
{
    tt_neighbour_t *neighbour = *place;

    *place = neighbour->next;
    tt_connection_flush(&neighbour->connection);
    tt_connection_close(&neighbour->connection);
    free(neighbour);
    control->must_signal = true;
}

/* The notice of a rank's death can overtake the last data that it sent. */
static void salvage_data(tt_control_t *control, tt_neighbour_t *neighbour)
{
    for (int reads = 0;
         reads < SALVAGE_READS && !neighbour->dropped && tt_connection_read(&neighbour->connection);
         reads++)
        listen_to(control, neighbour);
}

void tt_mesh_poll(tt_control_t *control)
{
    if (control->procs.known == control->size && tt_timer_is_due(control, control->mesh.repair_at))
        repair(control);
    for (tt_neighbour_t *neighbour = control->mesh.neighbours; neighbour;
         neighbour = neighbour->next)
        if (!tt_is_quitting(control) && !is_useless(control, neighbour))
            poll_neighbour(control, neighbour);
    for (tt_neighbour_t **place = &control->mesh.neighbours; *place;) {
        if (is_useless(control, *place)) {
            salvage_data(control, *place);
            remove_neighbour(control, place);
        } else {
            place = &(*place)->next;
        }
    }
}

void tt_mesh_close(tt_control_t *control)
{
    tt_acceptor_close(&control->mesh.acceptor);
    tt_close(&control->mesh.reserved_port);
    while (control->mesh.neighbours)
        remove_neighbour(control, &control->mesh.neighbours);
}
