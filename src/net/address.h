/* Where sockets listen, and how to open them. */
#ifndef TT_NET_ADDRESS_H
#define TT_NET_ADDRESS_H

#include "util/error.h"

#define TT_HOST_NAME_BYTES 70
#define TT_MAX_IPS 11

/* IPv4 is held as ::ffff:a.b.c.d. All zeros means unknown or, to a listener, every interface. */
typedef struct {
    uint8_t bytes[16];
} tt_ip_t;

typedef struct {
    tt_ip_t ips[TT_MAX_IPS];
    int32_t count;
} tt_ip_list_t;

/* An abstract Unix socket if local_name is not 0, and a TCP port otherwise. */
typedef struct {
    uint64_t local_name;
    tt_ip_t ip;
    int port;
} tt_address_t;

/* Processes are on one host if their host name, boot id and network namespace match. Containers
 * with networks of their own are thus different hosts: neither Unix sockets nor loopback join them.
 */
typedef struct {
    uint64_t host;
    uint64_t netns;   /* equal to `host` */
    uint64_t machine; /* the same for all hosts that run on one kernel, and so share its cores */
    char name[TT_HOST_NAME_BYTES];
} tt_identity_t;

void tt_identify(tt_identity_t *identity);

bool tt_ip_is_unknown(const tt_ip_t *ip);
bool tt_ip_is_loopback(const tt_ip_t *ip);

/* Takes "host:port" or "[v6]:port". */
tutti_status_t tt_split_address(const char *text, char *host, size_t capacity, int *port);

/* TUTTI_ERR_INVALID says that the name is unknown, at least for now. */
tutti_status_t tt_resolve(const char *host, tt_ip_list_t *list);

/* The addresses of one interface or, for "", of all that other hosts might reach. IPv4 first. */
tutti_status_t tt_interface_ips(const char *interface, tt_ip_list_t *list);

/* The address to bind for `interface`: for "", every interface. */
tutti_status_t tt_interface_ip(const char *interface, tt_ip_t *ip);

/* Each gives a socket, or -1 and errno. Binding port 0 stores the port chosen. */
int tt_bind(tt_address_t *address);
int tt_listen(tt_address_t *address);
int tt_connect(const tt_address_t *address);

/* Unknown for a Unix socket. */
tt_ip_t tt_peer_ip(int fd);
bool tt_is_connected(int fd);

#endif
