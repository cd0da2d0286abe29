/* The job's key. Ranks prove to each other that they hold it, without sending it. */
#ifndef TT_NET_AUTH_H
#define TT_NET_AUTH_H

#include "util/base.h"

#define TT_AUTH_KEY_BYTES 32

typedef struct {
    uint8_t key[TT_AUTH_KEY_BYTES];
    uint64_t job;    /* public: it tells another job from a wrong secret */
    bool has_secret; /* if not, Unix sockets at least admit only this user */
} tt_auth_t;

/* `secret` may be empty. */
tt_auth_t tt_auth_make(const char *job, const char *secret);

/* The key of a job that derives from this one. */
tt_auth_t tt_auth_derive(const tt_auth_t *auth, uint64_t label);

void tt_auth_add_secret(tt_auth_t *auth, const void *secret, size_t bytes);

/* HMAC-SHA-256. */
void tt_auth_sign(const tt_auth_t *auth, const void *data, size_t bytes,
                  uint8_t proof[TT_AUTH_KEY_BYTES]);
bool tt_auth_verify(const tt_auth_t *auth, const void *data, size_t bytes,
                    const uint8_t proof[TT_AUTH_KEY_BYTES]);

#endif
