libcore_la_SOURCES += \
	ucx_transport/shm/channel.h \
	ucx_transport/shm/doorbell.c ucx_transport/shm/doorbell.h \
	ucx_transport/shm/host.c ucx_transport/shm/host.h \
	ucx_transport/shm/mapped.c \
	ucx_transport/shm/reference.c ucx_transport/shm/reference.h \
	ucx_transport/shm/segment.c ucx_transport/shm/segment.h \
	ucx_transport/shm/store_mode.h
