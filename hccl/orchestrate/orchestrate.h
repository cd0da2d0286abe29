/* Collective operators written with the public primitives alone. */
#ifndef TT_HCCL_ORCHESTRATE_H
#define TT_HCCL_ORCHESTRATE_H

#include <tutti/hccl.h>

/* An operator's arguments, as its caller gave them. */
typedef struct {
    HcclComm comm;
    aclrtStream stream;
    char *send;
    char *recv;
    uint64_t count;
    const uint64_t *counts; /* these two: ReduceScatterV alone */
    const uint64_t *displs;
    HcclDataType type;
    HcclReduceOp op;
    uint32_t peer; /* or the root */
} tt_hccl_arguments_t;

typedef struct tt_hccl_algorithm tt_hccl_algorithm_t;

/* For a value of TUTTI_HCCL_ALGO. */
const tt_hccl_algorithm_t *tt_hccl_find_algorithm(const char *name);

/* Each takes valid arguments, and runs between HcommOperatorBeginOnThread and its End. The last
 * serves ReduceScatterV too. */
HcclResult tt_orchestrate_allreduce(const tt_hccl_algorithm_t *algorithm,
                                    const tt_hccl_arguments_t *call);
HcclResult tt_orchestrate_allgather(const tt_hccl_algorithm_t *algorithm,
                                    const tt_hccl_arguments_t *call);
HcclResult tt_orchestrate_reduce_scatter(const tt_hccl_algorithm_t *algorithm,
                                         const tt_hccl_arguments_t *call);

#endif
