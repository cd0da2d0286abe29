libcore_la_SOURCES += \
	ucx_transport/shm/am.c \
	ucx_transport/shm/arena.c \
	ucx_transport/shm/channel.h \
	ucx_transport/shm/channels.c \
	ucx_transport/shm/domains.c \
	ucx_transport/shm/heap.c \
	ucx_transport/shm/heap_chunk.c ucx_transport/shm/heap_chunk.h \
	ucx_transport/shm/heap_fork.c \
	ucx_transport/shm/host.c ucx_transport/shm/host.h \
	ucx_transport/shm/mapped.c \
	ucx_transport/shm/mappings.c \
	ucx_transport/shm/memfd.c \
	ucx_transport/shm/places.c \
	ucx_transport/shm/pool.c ucx_transport/shm/pool.h \
	ucx_transport/shm/reference.c \
	ucx_transport/shm/rewrites.h \
	ucx_transport/shm/route.h \
	ucx_transport/shm/shm.h \
	ucx_transport/shm/store_mode.h
