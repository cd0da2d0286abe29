libcore_la_SOURCES += \
	ucx_transport/devices/devices.c ucx_transport/devices/devices.h \
	ucx_transport/devices/interfaces.c ucx_transport/devices/interfaces.h \
	ucx_transport/devices/ports.c ucx_transport/devices/ports.h \
	ucx_transport/devices/sysfs.h
