#include "net/address.h"

#include <errno.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <inttypes.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "net/descriptor.h"
#include "util/parse.h"
#include "util/process.h"

typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    struct sockaddr_un local;
} socket_address_t;

static const uint8_t v4_prefix[12] = {[10] = 0xff, [11] = 0xff};

void tt_identify(tt_identity_t *identity)
{
    char boot_id[64] = "";
    struct stat network = {0};
    int file = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);

    memset(identity, 0, sizeof *identity);
    gethostname(identity->name, sizeof identity->name - 1);
    if (file >= 0) {
        if (read(file, boot_id, sizeof boot_id - 1) < 0)
            *boot_id = '\0';
        close(file);
    }
    stat("/proc/thread-self/ns/net", &network);
    identity->netns = tt_mix(tt_mix_text(tt_mix_text(0, identity->name), boot_id), network.st_ino);
    identity->host = identity->netns;
    identity->machine = *boot_id ? tt_mix_text(0, boot_id) : identity->host;
}

static bool is_v4(const tt_ip_t *ip)
{
    return memcmp(ip->bytes, v4_prefix, sizeof v4_prefix) == 0;
}

bool tt_ip_is_unknown(const tt_ip_t *ip)
{
    return memcmp(ip->bytes, &in6addr_any, sizeof ip->bytes) == 0;
}

bool tt_ip_is_loopback(const tt_ip_t *ip)
{
    return is_v4(ip) ? ip->bytes[12] == IN_LOOPBACKNET
                     : memcmp(ip->bytes, &in6addr_loopback, sizeof ip->bytes) == 0;
}

static tt_ip_t ip_of(const struct sockaddr *address)
{
    tt_ip_t ip = {0};

    if (address->sa_family == AF_INET) {
        memcpy(ip.bytes, v4_prefix, sizeof v4_prefix);
        memcpy(ip.bytes + 12, &((const struct sockaddr_in *)address)->sin_addr, 4);
    } else if (address->sa_family == AF_INET6) {
        memcpy(ip.bytes, &((const struct sockaddr_in6 *)address)->sin6_addr, 16);
    }
    return ip;
}

static void add_ip(tt_ip_list_t *list, tt_ip_t ip)
{
    for (int i = 0; i < list->count; i++)
        if (memcmp(&list->ips[i], &ip, sizeof ip) == 0)
            return;
    if (list->count < TT_MAX_IPS)
        list->ips[list->count++] = ip;
}

tutti_status_t tt_split_address(const char *text, char *host, size_t capacity, int *port)
{
    bool bracketed = *text == '[';
    const char *start = text + bracketed;
    size_t length = strcspn(start, bracketed ? "]" : ":");
    const char *colon = start + length + (start[length] == ']');

    if (length == 0 || length >= capacity || *colon != ':' ||
        !tt_parse_int(colon + 1, 1, UINT16_MAX, port))
        return tt_fail(TUTTI_ERR_INVALID,
                       "the address \"%.300s\" is not valid; allowed: host:port or [v6]:port with "
                       "a port from 1 to 65535, or a path with a / in it",
                       text);
    snprintf(host, capacity, "%.*s", (int)length, start);
    return TUTTI_OK;
}

tutti_status_t tt_resolve(const char *host, tt_ip_list_t *list)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    struct addrinfo *found;
    int error = getaddrinfo(host, NULL, &hints, &found);

    if (error == EAI_MEMORY)
        return tt_no_memory("a host name");
    /* Without a descriptor to read its files with, the resolver says that the name is unknown. */
    if (error && tt_probe_descriptors(1) != TUTTI_OK)
        return tt_fail(TUTTI_ERR_SYSTEM, "cannot resolve the host name \"%s\": %s", host,
                       tutti_last_error());
    if (error)
        return tt_fail(TUTTI_ERR_INVALID, "cannot resolve the host name \"%s\": %s", host,
                       gai_strerror(error));
    list->count = 0;
    for (const struct addrinfo *entry = found; entry; entry = entry->ai_next)
        add_ip(list, ip_of(entry->ai_addr));
    freeaddrinfo(found);
    return TUTTI_OK;
}

static void add_interfaces(const struct ifaddrs *entry, const char *name, int family,
                           tt_ip_list_t *list)
{
    for (; entry; entry = entry->ifa_next) {
        if (!entry->ifa_addr || entry->ifa_addr->sa_family != family ||
            !(entry->ifa_flags & IFF_UP))
            continue;

        tt_ip_t ip = ip_of(entry->ifa_addr);
        bool link_local = ip.bytes[0] == 0xfe && (ip.bytes[1] & 0xc0) == 0x80;
        if (!link_local && (*name ? strcmp(entry->ifa_name, name) == 0 : !tt_ip_is_loopback(&ip)))
            add_ip(list, ip);
    }
}

tutti_status_t tt_interface_ips(const char *interface, tt_ip_list_t *list)
{
    static const tt_ip_t loopback = {{[10] = 0xff, 0xff, IN_LOOPBACKNET, 0, 0, 1}};
    struct ifaddrs *interfaces;

    list->count = 0;
    if (getifaddrs(&interfaces) == 0) {
        add_interfaces(interfaces, interface, AF_INET, list);
        add_interfaces(interfaces, interface, AF_INET6, list);
        freeifaddrs(interfaces);
    } else if (errno == ENOMEM || *interface) {
        return tt_fail_errno("cannot list the network interfaces");
    }
    if (list->count == 0 && *interface)
        return tt_fail(TUTTI_ERR_INVALID,
                       "TUTTI_INTERFACE=%.100s is not valid; allowed: an interface that is up and "
                       "has an address, as \"ip address\" lists them",
                       interface);
    if (list->count == 0)
        add_ip(list, loopback);
    return TUTTI_OK;
}

tutti_status_t tt_interface_ip(const char *interface, tt_ip_t *ip)
{
    tt_ip_list_t list = {0};

    if (*interface)
        TT_TRY(tt_interface_ips(interface, &list));
    *ip = list.ips[0];
    return TUTTI_OK;
}

static socklen_t convert(const tt_address_t *address, socket_address_t *result)
{
    memset(result, 0, sizeof *result);
    if (address->local_name) {
        int length = snprintf(result->local.sun_path + 1, sizeof result->local.sun_path - 1,
                              "tutti-%016" PRIx64, address->local_name);

        result->local.sun_family = AF_UNIX;
        return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
    }
    if (is_v4(&address->ip)) {
        result->v4.sin_family = AF_INET;
        result->v4.sin_port = htons((uint16_t)address->port);
        memcpy(&result->v4.sin_addr, address->ip.bytes + 12, 4);
        return sizeof result->v4;
    }
    result->v6.sin6_family = AF_INET6;
    result->v6.sin6_port = htons((uint16_t)address->port);
    memcpy(&result->v6.sin6_addr, address->ip.bytes, 16);
    return sizeof result->v6;
}

static void set_option(int fd, int level, int name, int value)
{
    setsockopt(fd, level, name, &value, sizeof value);
}

/* SO_REUSEADDR keeps old connections from holding the root's port. It stays off when the kernel
 * picks the port, which would otherwise be shared until somebody listens. */
static int open_for(const socket_address_t *address, int port)
{
    int family = address->any.sa_family;
    int fd = tt_open_socket(family);

    if (fd >= 0 && family != AF_UNIX) {
        set_option(fd, SOL_SOCKET, SO_REUSEADDR, port != 0);
        set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
        if (family == AF_INET6)
            set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    }
    return fd;
}

int tt_bind(tt_address_t *address)
{
    socket_address_t bound;
    socklen_t length = convert(address, &bound);
    int fd = open_for(&bound, address->port);

    if (fd < 0 && errno == EAFNOSUPPORT && tt_ip_is_unknown(&address->ip)) {
        tt_address_t any_v4 = *address;

        memcpy(any_v4.ip.bytes, v4_prefix, sizeof v4_prefix);
        length = convert(&any_v4, &bound);
        fd = open_for(&bound, address->port);
    }
    if (fd >= 0 && (bind(fd, &bound.any, length) || getsockname(fd, &bound.any, &length)))
        tt_close(&fd);
    if (fd >= 0 && !address->local_name)
        address->port =
            ntohs(bound.any.sa_family == AF_INET ? bound.v4.sin_port : bound.v6.sin6_port);
    return fd;
}

int tt_listen(tt_address_t *address)
{
    int fd = tt_bind(address);

    if (fd >= 0 && listen(fd, SOMAXCONN) != 0)
        tt_close(&fd);
    return fd;
}

int tt_connect(const tt_address_t *address)
{
    socket_address_t peer;
    socklen_t length = convert(address, &peer);
    int fd = open_for(&peer, address->port);

    if (fd >= 0 && connect(fd, &peer.any, length) != 0 && errno != EINPROGRESS)
        tt_close(&fd);
    return fd;
}

tt_ip_t tt_peer_ip(int fd)
{
    socket_address_t peer = {0};
    socklen_t length = sizeof peer;

    getpeername(fd, &peer.any, &length);
    return ip_of(&peer.any);
}

bool tt_is_connected(int fd)
{
    socket_address_t peer;
    socklen_t length = sizeof peer;

    return getpeername(fd, &peer.any, &length) == 0;
}
