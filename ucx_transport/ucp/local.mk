libcore_la_SOURCES += \
	ucx_transport/ucp/am.c ucx_transport/ucp/am.h \
	ucx_transport/ucp/bounce.c ucx_transport/ucp/bounce.h \
	ucx_transport/ucp/config.c ucx_transport/ucp/config.h \
	ucx_transport/ucp/emulated_rma.c ucx_transport/ucp/emulated_rma.h \
	ucx_transport/ucp/generic.c ucx_transport/ucp/generic.h \
	ucx_transport/ucp/hooks.c ucx_transport/ucp/hooks.h \
	ucx_transport/ucp/memh.c \
	ucx_transport/ucp/op.c ucx_transport/ucp/op.h \
	ucx_transport/ucp/peer.h \
	ucx_transport/ucp/pinning.c ucx_transport/ucp/pinning.h \
	ucx_transport/ucp/pipeline.c ucx_transport/ucp/pipeline.h \
	ucx_transport/ucp/read.c \
	ucx_transport/ucp/short.c ucx_transport/ucp/short.h \
	ucx_transport/ucp/tag.c \
	ucx_transport/ucp/worker.c ucx_transport/ucp/worker.h
