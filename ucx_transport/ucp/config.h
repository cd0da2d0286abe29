/* Tutti's defaults for UCX. UCX's own variables win over them. */
#ifndef TT_TRANSPORT_UCP_CONFIG_H
#define TT_TRANSPORT_UCP_CONFIG_H

#include "ucx_transport/ucp/worker.h"

/* Whether UCX_TLS lets ranks share memory, and read each other's through the kernel. */
bool tt_ucx_allows_shared_memory(void);
bool tt_ucx_allows_kernel_copy(void);
bool tt_ucx_allows_rdma(void);

/* Whether UCX will be given an RDMA port, in a job on that many hosts. */
bool tt_ucx_uses_rdma(const tt_rdma_summary_t *rdma, int hosts);

ucs_status_t tt_ucx_config_read(const tt_net_t *net, ucp_config_t **config);

#endif
