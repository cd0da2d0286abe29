/* Challenge and response. The listener speaks first, so a dialler sends nothing to a program that
 * is not its job. The dialler proves first, so an outsider gets nothing to guess the secret from.
 */
#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "net/connection.h"
#include "util/system.h"

#define MAGIC 0x54555454U /* in the sender's byte order, which must be ours */

enum { LISTENER, DIALLER };

typedef struct {
    uint32_t magic;
    uint32_t version;
    uint64_t job;
    uint8_t nonce[16];
} greeting_t;

typedef struct {
    uint32_t magic;
    int32_t claim;
    uint8_t nonce[16];
    uint8_t proof[TT_AUTH_KEY_BYTES];
} answer_t;

static bool take(tt_connection_t *connection, void *message, size_t bytes)
{
    tt_byte_queue_t *in = &connection->in;

    if (in->end - in->start < bytes)
        return false;
    memcpy(message, in->bytes + in->start, bytes);
    in->start += bytes;
    return true;
}

static void make_nonce(tt_connection_t *connection, int side, uint8_t nonce[16])
{
    if (tt_random(nonce, 16) != TUTTI_OK) {
        connection->error = errno;
        connection->state = TT_CONNECTION_STARVED;
    }
    memcpy(connection->transcript.nonces[side], nonce, 16);
    connection->transcript.job = connection->auth.job;
}

static void sign(tt_connection_t *connection, uint32_t signer, uint8_t proof[TT_AUTH_KEY_BYTES])
{
    connection->transcript.signer = signer;
    tt_auth_sign(&connection->auth, &connection->transcript, sizeof connection->transcript, proof);
}

static bool is_other_user(int fd)
{
    struct ucred peer;
    socklen_t length = sizeof peer;

    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &length) == 0 && peer.uid != (uid_t)-1 &&
           peer.uid != geteuid();
}

static bool verify(tt_connection_t *connection, uint32_t signer,
                   const uint8_t proof[TT_AUTH_KEY_BYTES])
{
    connection->transcript.signer = signer;
    return tt_auth_verify(&connection->auth, &connection->transcript, sizeof connection->transcript,
                          proof) &&
           (connection->auth.has_secret || !is_other_user(connection->fd));
}

void tt_handshake_greet(tt_connection_t *connection)
{
    greeting_t greeting = {MAGIC, TT_PROTOCOL_VERSION, connection->auth.job, {0}};

    make_nonce(connection, LISTENER, greeting.nonce);
    tt_connection_queue(connection, &greeting, sizeof greeting);
}

static void answer_greeting(tt_connection_t *connection, const greeting_t *greeting)
{
    answer_t answer = {.magic = MAGIC, .claim = connection->transcript.claim};

    if (greeting->magic != MAGIC) {
        connection->state = TT_CONNECTION_FOREIGN;
    } else if (greeting->version != TT_PROTOCOL_VERSION) {
        connection->state = TT_CONNECTION_OTHER_VERSION;
    } else if (greeting->job != connection->auth.job) {
        connection->state = TT_CONNECTION_OTHER_JOB;
    } else {
        connection->state = TT_CONNECTION_AWAITS_PROOF;
        memcpy(connection->transcript.nonces[LISTENER], greeting->nonce, sizeof greeting->nonce);
        make_nonce(connection, DIALLER, answer.nonce);
        sign(connection, DIALLER, answer.proof);
        tt_connection_queue(connection, &answer, sizeof answer);
    }
}

/* A wrong answer gets zeros for a proof, which tells the dialler that its secret is wrong. */
static void check_answer(tt_connection_t *connection, const answer_t *answer)
{
    uint8_t proof[TT_AUTH_KEY_BYTES] = {0};

    memcpy(connection->transcript.nonces[DIALLER], answer->nonce, sizeof answer->nonce);
    connection->transcript.claim = answer->claim;

    bool admitted = answer->magic == MAGIC && verify(connection, DIALLER, answer->proof);
    if (admitted)
        sign(connection, LISTENER, proof);
    tt_connection_queue(connection, proof, sizeof proof);
    if (!tt_connection_has_ended(connection))
        connection->state = admitted ? TT_CONNECTION_OPEN : TT_CONNECTION_OTHER_SECRET;
}

void tt_handshake_advance(tt_connection_t *connection)
{
    greeting_t greeting;
    answer_t answer;
    uint8_t proof[TT_AUTH_KEY_BYTES];

    if (connection->state == TT_CONNECTION_AWAITS_GREETING &&
        take(connection, &greeting, sizeof greeting))
        answer_greeting(connection, &greeting);
    if (connection->state == TT_CONNECTION_AWAITS_ANSWER &&
        take(connection, &answer, sizeof answer))
        check_answer(connection, &answer);
    if (connection->state == TT_CONNECTION_AWAITS_PROOF && take(connection, proof, sizeof proof))
        connection->state =
            verify(connection, LISTENER, proof) ? TT_CONNECTION_OPEN : TT_CONNECTION_OTHER_SECRET;
}
