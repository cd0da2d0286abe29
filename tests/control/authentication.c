/* Connections that are no part of the job, made here to the job's own loopback port. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "control/member.h"
#include "control/message.h"
#include "net/acceptor.h"

#define OUTSIDERS (2 * TT_ACCEPTOR_CAPACITY)

typedef struct {
    tt_address_t address;
    char text[32];
} root_address_t;

static root_address_t choose_root(void)
{
    root_address_t root = {.address.port = free_port()};
    tt_ip_list_t loopback;

    CHECK_OK(tt_resolve("127.0.0.1", &loopback));
    root.address.ip = loopback.ips[0];
    snprintf(root.text, sizeof root.text, "127.0.0.1:%d", root.address.port);
    return root;
}

static void step(tt_connection_t *connection)
{
    tt_poll_t set = {0};

    tt_connection_watch(connection, &set);
    tt_poll_wait(&set, 1);
    tt_connection_serve(connection, &set);
    tt_poll_free(&set);
}

/* Waits until rank 0 listens. */
static tt_connection_state_t shake_hands(tt_connection_t *connection, const root_address_t *root,
                                         tt_auth_t auth)
{
    do {
        tt_connection_close(connection);
        sleep_seconds(0.002);
        tt_connection_dial(connection, &root->address, &auth, 1);
        while (connection->state < TT_CONNECTION_OPEN)
            step(connection);
    } while (connection->state == TT_CONNECTION_REFUSED || connection->state == TT_CONNECTION_LOST);
    return connection->state;
}

static void expect_hang_up(tt_connection_t *connection, tt_frame_header_t header)
{
    tt_connection_queue(connection, &header, sizeof header);
    while (connection->state == TT_CONNECTION_OPEN)
        step(connection);
    CHECK(connection->state == TT_CONNECTION_LOST);
}

static void try_bad_keys_and_frames(const root_address_t *root, const tutti_comm_params_t *params)
{
    static const tt_frame_header_t headers[] = {{TT_PROTOCOL_VERSION, TT_JOIN_REQUEST, UINT32_MAX},
                                                {TT_PROTOCOL_VERSION + 1, TT_PING, 0},
                                                {TT_PROTOCOL_VERSION, TT_MESSAGE_TYPES, 0},
                                                {TT_PROTOCOL_VERSION, TT_JOIN_REQUEST, 0}};
    tt_connection_t connection = {0};

    CHECK(shake_hands(&connection, root, tt_auth_make("", "")) == TT_CONNECTION_OTHER_SECRET);
    CHECK(shake_hands(&connection, root, tt_auth_make("next", "sesame")) ==
          TT_CONNECTION_OTHER_JOB);
    for (size_t i = 0; i < TT_COUNT(headers); i++) {
        CHECK(shake_hands(&connection, root, tt_auth_make("", "sesame")) == TT_CONNECTION_OPEN);
        expect_hang_up(&connection, headers[i]);
    }
    tt_connection_close(&connection);

    tutti_comm_params_t impostor = *params;
    impostor.settings = (const char *const[]){"TUTTI_SECRET=barley", NULL};

    member_t *member = new_member(&impostor);
    CHECK_ERROR(try_join(member, &impostor), TUTTI_ERR_MISMATCH, "TUTTI_SECRET differs");
    free_member(member);
}

static void bootstrap_among_outsiders(const tutti_comm_params_t *params, void *argument)
{
    static const char noise[4096] = "GET / HTTP/1.1\r\n";
    tutti_comm_params_t own = *params;
    const root_address_t *root = argument;
    int outsiders[OUTSIDERS];

    own.address = root->text;
    if (own.rank == 0) {
        leave(join(&own));
        return;
    }
    try_bad_keys_and_frames(root, &own);
    for (int i = 0; i < OUTSIDERS; i++) {
        outsiders[i] = tt_connect(&root->address);
        CHECK(outsiders[i] >= 0);
        if (i % 8 == 0)
            send(outsiders[i], noise, i % 16 ? 3 : sizeof noise, MSG_NOSIGNAL);
    }
    leave(join(&own));
    for (int i = 0; i < OUTSIDERS; i++)
        tt_close(&outsiders[i]);
}

static void only_ranks_with_the_key_get_in(void)
{
    root_address_t root = choose_root();

    run_ranks((job_t){.size = 2, .env = "TUTTI_SECRET=sesame", .argument = &root, .seconds = 60},
              bootstrap_among_outsiders);
}

/* It knows the job's id, which is public, and claims that any answer was right. */
static void pose_as_rank_zero(const tutti_comm_params_t *params, void *argument)
{
    root_address_t *root = argument;

    if (params->rank == 1) {
        tt_connection_t connection = {0};

        CHECK(shake_hands(&connection, root, tt_auth_make("", "sesame")) ==
              TT_CONNECTION_OTHER_SECRET);
        tt_connection_close(&connection);
        return;
    }

    tt_auth_t auth = tt_auth_make("", "barley");
    int listener = tt_listen(&root->address);
    tt_connection_t connection;
    const uint8_t forged[TT_AUTH_KEY_BYTES] = {1};

    CHECK(poll(&(struct pollfd){.fd = listener, .events = POLLIN}, 1, -1) == 1);
    tt_connection_adopt(&connection, tt_open_accepted(listener), &auth);
    tt_connection_queue(&connection, forged, sizeof forged);
    while (!tt_connection_has_ended(&connection))
        step(&connection);
    tt_connection_close(&connection);
    tt_close(&listener);
}

static void a_listener_must_prove_itself_too(void)
{
    root_address_t root = choose_root();

    run_ranks((job_t){.size = 2, .argument = &root, .seconds = 60}, pose_as_rank_zero);
}

static void request_as_another_version(const tutti_comm_params_t *params, void *argument)
{
    static const char config[] = "version=99.0.0";
    const root_address_t *root = argument;
    tt_connection_t connection = {0};

    if (params->rank == 0) {
        tutti_comm_params_t own = {.size = 2, .address = root->text};
        member_t *member = new_member(&own);

        CHECK_ERROR(try_join(member, &own), TUTTI_ERR_MISMATCH,
                    "rank 1 on host future has version=99.0.0");
        free_member(member);
        return;
    }
    CHECK(shake_hands(&connection, root, tt_auth_make("", "")) == TT_CONNECTION_OPEN);
    tt_control_message_send(&connection, TT_JOIN_REQUEST,
                            &(tt_join_request_t){.rank = 1, .size = 2, .proc.host_name = "future"},
                            config, sizeof config);
    while (connection.state == TT_CONNECTION_OPEN)
        step(&connection);
    tt_connection_close(&connection);
}

static void another_version_is_named(void)
{
    root_address_t root = choose_root();

    run_ranks((job_t){.size = 2, .argument = &root, .seconds = 60}, request_as_another_version);
}

TEST_MAIN(TEST(another_version_is_named), TEST(only_ranks_with_the_key_get_in),
          TEST(a_listener_must_prove_itself_too))
