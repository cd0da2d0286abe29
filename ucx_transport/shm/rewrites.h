/* Whether the program has rewritten a buffer since it last went to a peer. If the peer reads it
 * where it lies, the program's next writes must take each line back from that peer's cache, which
 * can cost several times what staging does. No trial can time that, since it happens after the
 * call. So a few words of the latest buffers are remembered. A wrong guess costs only time. */
#ifndef TT_TRANSPORT_SHM_REWRITES_H
#define TT_TRANSPORT_SHM_REWRITES_H

#include <string.h>

#include "util/base.h"

#define TT_REWRITES_KEPT 16

typedef struct {
    struct {
        uint64_t range; /* a hash of the address and the length */
        uint64_t sample;
    } latest[TT_REWRITES_KEPT];
    unsigned next;
} tt_rewrites_t;

static inline uint64_t tt_rewrites_sample(const char *data, size_t bytes)
{
    enum { WORDS = 8 };
    uint64_t sample = 0;
    uint64_t word;

    for (size_t i = 0; i < WORDS; i++) {
        memcpy(&word, data + (bytes - sizeof word) / (WORDS - 1) * i, sizeof word);
        sample = tt_mix(sample, word);
    }
    return sample;
}

/* Notes a send of at least a word. A buffer that is not among the latest counts as not rewritten.
 */
static inline bool tt_rewrites_note(tt_rewrites_t *rewrites, const char *data, size_t bytes)
{
    uint64_t sample = tt_rewrites_sample(data, bytes);
    uint64_t range = tt_mix(tt_mix(0, (uintptr_t)data), bytes);
    unsigned at = 0;

    while (at < TT_REWRITES_KEPT && rewrites->latest[at].range != range)
        at++;

    bool is_rewritten = at < TT_REWRITES_KEPT && rewrites->latest[at].sample != sample;
    if (at == TT_REWRITES_KEPT)
        at = rewrites->next++ % TT_REWRITES_KEPT;
    rewrites->latest[at].range = range;
    rewrites->latest[at].sample = sample;
    return is_rewritten;
}

#endif
