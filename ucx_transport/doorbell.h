/* Wakes a rank of this host from its sleep. A socket rather than a futex, so that one poll covers
 * it and UCX; in the abstract namespace, so that nothing outlives the process. */
#ifndef TT_TRANSPORT_DOORBELL_H
#define TT_TRANSPORT_DOORBELL_H

#include "util/error.h"

typedef struct {
    int fd; /* readable once rung; -1 when closed */
    uint64_t name;
} tt_doorbell_t;

tutti_status_t tt_doorbell_open(tt_doorbell_t *bell);
void tt_doorbell_close(tt_doorbell_t *bell);

/* Rings the bell called `name`, which may be `own`. Never blocks. Safe from any thread. */
void tt_doorbell_ring(const tt_doorbell_t *own, uint64_t name);

/* Any local process can send to a bell, so a descriptor comes with a cookie that only the job
 * knows. */
typedef struct {
    uint64_t cookie;
    uint64_t sender;
} tt_label_t;

/* Passes a descriptor to the bell called `name`. False, with errno, on failure. */
bool tt_doorbell_pass(const tt_doorbell_t *own, uint64_t name, tt_label_t label, int fd);

/* The next descriptor that has come with the label's cookie, or -1 and errno. Sets the sender. */
int tt_doorbell_take(const tt_doorbell_t *bell, tt_label_t *label);

void tt_doorbell_drain(const tt_doorbell_t *bell);

#endif
