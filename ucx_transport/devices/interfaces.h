/* The network interfaces over which UCX may try TCP to other hosts. */
#ifndef TT_TRANSPORT_DEVICES_INTERFACES_H
#define TT_TRANSPORT_DEVICES_INTERFACES_H

#include <stdbool.h>
#include <stddef.h>

/* Adds their names to a list with commas, as far as they fit. A bridge, such as docker0, mostly
 * leads to no other host, so it is named only where there is nothing else. */
void tt_interfaces_append(char *list, size_t capacity);

/* Whether a value of UCX_NET_DEVICES, such as "mlx5_0:1,eth0" or "^mlx5_1", lets UCX use that port
 * or interface. */
bool tt_devices_allow(const char *devices, const char *name);

/* Bytes a second of the fastest of those interfaces that `devices` allows, unless that is "". It is
 * 0 if none says how fast it is. */
double tt_interfaces_rate(const char *devices);

#endif
