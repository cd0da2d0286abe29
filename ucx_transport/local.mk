libcore_la_SOURCES += \
	ucx_transport/access.c ucx_transport/access.h \
	ucx_transport/am.c ucx_transport/am.h \
	ucx_transport/doorbell.c ucx_transport/doorbell.h \
	ucx_transport/error.c \
	ucx_transport/exchange.c \
	ucx_transport/exposure.c \
	ucx_transport/heap.h \
	ucx_transport/job.c \
	ucx_transport/link.h \
	ucx_transport/matching.c ucx_transport/matching.h \
	ucx_transport/memory.c ucx_transport/memory.h \
	ucx_transport/message.c ucx_transport/message.h \
	ucx_transport/message_flow.c \
	ucx_transport/state.h \
	ucx_transport/transfer.h \
	ucx_transport/transport.c ucx_transport/transport.h \
	ucx_transport/window.c ucx_transport/window.h
