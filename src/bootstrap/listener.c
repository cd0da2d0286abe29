#include <errno.h>

#include "bootstrap/bootstrap.h"
#include "util/system.h"

/* A unique id does not say whether any rank is on another host. A job on one host has usually
 * finished its bootstrap by this time, and so never opens a TCP port. */
#define TCP_DELAY_SECONDS 0.25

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

static tutti_status_t open_tcp(tt_bootstrap_t *bootstrap, tt_root_listener_t *listener, bool *taken)
{
    const tt_root_t *root = &bootstrap->root;
    tt_ip_list_t ips = {.count = 1};

    if (root->is_exact)
        ips = root->ips;
    else if (root->local_name)
        TT_TRY(tt_interface_ip(bootstrap->settings->interface, &ips.ips[0]));
    listener->has_tcp = true;
    for (int i = 0; i < root->port_count; i++)
        if (listen_on_port(listener, &ips, root->port + i))
            return TUTTI_OK;
    *taken = errno == EADDRINUSE;
    return tt_fail_errno("rank 0 cannot listen at %.300s (%s)", root->text,
                         *taken ? "the port is in use; TUTTI_ADDRESS can name another"
                                : "it must be an address of rank 0's host");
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
