/* A call of an operator: what is allowed, and the text that ranks compare. */
#ifndef TT_HCCL_CALL_H
#define TT_HCCL_CALL_H

#include "hccl/task.h"

typedef struct {
    tt_hccl_site_t site;
    tt_hccl_task_kind_t kind;
    bool is_orchestrated;
} tt_hccl_operator_t;

/* Gives the bytes that the call covers at sendBuf and recvBuf. */
HcclResult tt_hccl_check_call(const tt_hccl_operator_t *callee, const tt_hccl_arguments_t *call,
                              size_t *send_size, size_t *recv_size);

/* Everything that ranks must agree on, for a checked call of a collective operator. */
void tt_hccl_describe_call(const tt_hccl_operator_t *callee, const tt_hccl_arguments_t *call,
                           char text[HCCL_MAX_DESCRIPTION + 1]);

#endif
