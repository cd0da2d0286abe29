#include "net/auth.h"

#include <nettle/hmac.h>
#include <nettle/memops.h>
#include <nettle/version.h>
#include <string.h>

void tt_auth_sign(const tt_auth_t *auth, const void *data, size_t bytes,
                  uint8_t proof[TT_AUTH_KEY_BYTES])
{
    struct hmac_sha256_ctx context;

    hmac_sha256_set_key(&context, TT_AUTH_KEY_BYTES, auth->key);
    hmac_sha256_update(&context, bytes, data);
#if NETTLE_VERSION_MAJOR >= 4
    hmac_sha256_digest(&context, proof);
#else
    hmac_sha256_digest(&context, TT_AUTH_KEY_BYTES, proof);
#endif
}

bool tt_auth_verify(const tt_auth_t *auth, const void *data, size_t bytes,
                    const uint8_t proof[TT_AUTH_KEY_BYTES])
{
    uint8_t expected[TT_AUTH_KEY_BYTES];

    tt_auth_sign(auth, data, bytes, expected);
    return memeql_sec(expected, proof, sizeof expected);
}

void tt_auth_add_secret(tt_auth_t *auth, const void *secret, size_t bytes)
{
    tt_auth_sign(auth, secret, bytes, auth->key);
    auth->has_secret |= bytes > 0;
}

tt_auth_t tt_auth_make(const char *job, const char *secret)
{
    tt_auth_t auth = {.job = tt_mix_text(0, job)};

    tt_auth_add_secret(&auth, secret, strlen(secret));
    return auth;
}

tt_auth_t tt_auth_derive(const tt_auth_t *auth, uint64_t label)
{
    tt_auth_t derived = {.job = tt_mix(auth->job, label), .has_secret = auth->has_secret};

    tt_auth_sign(auth, &label, sizeof label, derived.key);
    return derived;
}
