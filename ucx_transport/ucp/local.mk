libcore_la_SOURCES += \
	ucx_transport/ucp/am.c \
	ucx_transport/ucp/bounce.c \
	ucx_transport/ucp/config.c \
	ucx_transport/ucp/endpoint.c \
	ucx_transport/ucp/hooks.c ucx_transport/ucp/hooks.h \
	ucx_transport/ucp/lanes.c ucx_transport/ucp/lanes.h \
	ucx_transport/ucp/memh.c \
	ucx_transport/ucp/op.c \
	ucx_transport/ucp/options.c ucx_transport/ucp/options.h \
	ucx_transport/ucp/peer.c ucx_transport/ucp/peer.h \
	ucx_transport/ucp/pinning.c ucx_transport/ucp/pinning.h \
	ucx_transport/ucp/pipeline.c \
	ucx_transport/ucp/probe.c \
	ucx_transport/ucp/rails.c \
	ucx_transport/ucp/rdma.c \
	ucx_transport/ucp/read.c \
	ucx_transport/ucp/regions.c ucx_transport/ucp/regions.h \
	ucx_transport/ucp/tag.c \
	ucx_transport/ucp/ucp.h \
	ucx_transport/ucp/worker.c ucx_transport/ucp/worker.h
