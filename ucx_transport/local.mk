libcore_la_SOURCES += \
	ucx_transport/access.c \
	ucx_transport/error.c \
	ucx_transport/exchange.c \
	ucx_transport/memory.c ucx_transport/memory.h \
	ucx_transport/memory_state.h \
	ucx_transport/message.c ucx_transport/message.h \
	ucx_transport/setup.c \
	ucx_transport/state.h \
	ucx_transport/transfer.h \
	ucx_transport/transport.c ucx_transport/transport.h \
	ucx_transport/window.c ucx_transport/window.h \
	ucx_transport/window_state.h
