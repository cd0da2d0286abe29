/* The network interfaces over which UCX may try TCP to other hosts. */
#ifndef TT_TRANSPORT_DEVICES_INTERFACES_H
#define TT_TRANSPORT_DEVICES_INTERFACES_H

#include <stddef.h>

/* Adds their names to a list with commas, as far as they fit. A bridge, such as docker0, mostly
 * leads to no other host, so it is named only where there is nothing else. */
void tt_interfaces_append(char *list, size_t capacity);

#endif
