/* One UCX operation. Free of UCX's headers, so that requests can hold one. */
#ifndef TT_TRANSPORT_UCP_OP_H
#define TT_TRANSPORT_UCP_OP_H

#include <sys/queue.h>

#include "util/base.h"

typedef struct tt_rkey tt_rkey_t;

typedef struct tt_op {
    LIST_ENTRY(tt_op) link;
    void *request; /* NULL once it has ended */
    int status;    /* a ucs_status_t */
    bool is_receive;
    uint64_t tag; /* this and `bytes` tell what a receive got */
    size_t bytes;
    char *copied; /* see copied.h */
} tt_op_t;

#endif
