#include <errno.h>
#include <string.h>

#include "bootstrap/bootstrap.h"
#include "util/parse.h"
#include "util/system.h"

/* A unique id does not say whether any rank is on another host. A job on one host has usually
 * finished its bootstrap by this time, and so never opens a TCP port. */
#define TCP_DELAY_SECONDS 0.25
#define RESOLVE_POLL_MILLISECONDS 50

/* A name may also resolve to addresses that this host lacks; one that works is enough. */
static bool listen_on_port(tt_root_listener_t *listener, const tt_ip_list_t *ips, int port)
{
    int fds[TT_MAX_IPS];
    int count = 0;
    int error = 0;

    for (int i = 0; i < ips->count && error != EADDRINUSE; i++) {
        fds[count] = tt_listen(&(tt_address_t){.ip = ips->ips[i], .port = port});
        if (fds[count] >= 0)
            count++;
        else
            error = errno;
    }

    bool listening = count > 0 && error != EADDRINUSE;
    for (int i = 0; i < count; i++) {
        if (listening)
            tt_acceptor_add(&listener->acceptor, fds[i]);
        else
            tt_close(&fds[i]);
    }
    errno = error;
    return listening;
}

/* Debian resolves a host's own name to 127.0.1.1, where other hosts would not find it. */
static bool is_own_name_on_loopback(const tt_bootstrap_t *bootstrap)
{
    const char *host = bootstrap->root.host;
    const char *own = bootstrap->identity.name;
    size_t length = strcspn(host, ".");

    return tt_ip_is_loopback(&bootstrap->root.ips.ips[0]) &&
           !tt_same_letters(host, "localhost", length) && length == strcspn(own, ".") &&
           tt_same_letters(host, own, length);
}

/* Whether rank 0 binds the addresses of root.host, and not every interface. A launcher's name for
 * the host, which comes with derived ports, may be an address that only the others can use. */
static bool binds_by_name(const tt_bootstrap_t *bootstrap)
{
    const tt_root_t *root = &bootstrap->root;

    if (!*root->host || (root->port_count > 1 && !tt_ip_is_loopback(&root->ips.ips[0])))
        return false;
    return root->on_one_host || !is_own_name_on_loopback(bootstrap);
}

static tutti_status_t await_own_name(tt_bootstrap_t *bootstrap)
{
    for (;;) {
        TT_TRY(tt_root_resolve_if_due(bootstrap));
        if (!*bootstrap->root.host || bootstrap->root.ips.count > 0)
            return TUTTI_OK;
        poll(NULL, 0, RESOLVE_POLL_MILLISECONDS);
    }
}

static tutti_status_t open_tcp(tt_bootstrap_t *bootstrap, tt_root_listener_t *listener, bool *taken)
{
    const tt_root_t *root = &bootstrap->root;
    tt_ip_list_t ips = {.count = 1};

    TT_TRY(await_own_name(bootstrap));
    if (binds_by_name(bootstrap))
        ips = root->ips;
    else if (root->local_name)
        TT_TRY(tt_interface_ip(bootstrap->settings->interface, &ips.ips[0]));
    listener->has_tcp = true;
    for (int i = 0; i < root->port_count; i++)
        if (listen_on_port(listener, &ips, root->port + i))
            return TUTTI_OK;
    *taken = errno == EADDRINUSE;
    return tt_fail_errno("rank 0 cannot listen at %.300s%s", root->text,
                         *taken ? " (the port is in use; TUTTI_ADDRESS can name another)"
                         : errno == EADDRNOTAVAIL ? " (it must be an address of rank 0's host)"
                                                  : "");
}

tutti_status_t tt_root_listen(tt_bootstrap_t *bootstrap, tt_root_listener_t *listener, bool *taken)
{
    tt_root_t *root = &bootstrap->root;

    listener->file = -1;
    if (root->is_file)
        TT_TRY(tt_post_bootstrap_file(root, bootstrap->settings, &listener->file, taken));
    listener->acceptor.auth = root->auth;
    if (root->local_name &&
        !tt_acceptor_add(&listener->acceptor,
                         tt_listen(&(tt_address_t){.local_name = root->local_name}))) {
        *taken = errno == EADDRINUSE;
        return tt_fail_errno("rank 0 cannot listen at %.300s", root->text);
    }
    return root->tcp == TT_TCP_AT_ONCE ? open_tcp(bootstrap, listener, taken) : TUTTI_OK;
}

tutti_status_t tt_root_listen_on_tcp_if_due(tt_bootstrap_t *bootstrap, tt_root_listener_t *listener)
{
    tt_tcp_t tcp = bootstrap->root.tcp;
    bool taken;

    if (listener->has_tcp)
        return TUTTI_OK;
    if ((tcp == TT_TCP_DELAYED && tt_run_time() > bootstrap->began_at + TCP_DELAY_SECONDS) ||
        (tcp == TT_TCP_ON_REQUEST && tt_is_tcp_requested(&bootstrap->root)))
        return open_tcp(bootstrap, listener, &taken);
    return TUTTI_OK;
}

void tt_root_stop_listening(const tt_bootstrap_t *bootstrap, tt_root_listener_t *listener)
{
    tt_acceptor_close(&listener->acceptor);
    tt_remove_bootstrap_file(&bootstrap->root, &listener->file);
}
