/* How the ranks agree on their links, and take them down. */
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "ucx_transport/ucp/am.h"
#include "ucx_transport/ucp/bounce.h"
#include "ucx_transport/ucp/config.h"
#include "ucx_transport/ucp/peer.h"
#include "ucx_transport/window_state.h"

/* What each rank says first. */
typedef struct {
    tt_segment_handle_t segment; /* from the leader of a host */
    uint64_t doorbell;
    uint64_t doorbell_address; /* reading it through the kernel proves that that works */
    double net_rate;
    int32_t pid;
    int32_t allows_shared_memory;
    cpu_set_t cores;
} card_t;

/* What each rank found when it tried its neighbours' cards. */
enum { CAN_MAP = 1, CAN_COPY = 2 };

static bool wants_mapped(const tt_settings_t *settings)
{
    return settings->link == TT_LINK_AUTO || settings->link == TT_LINK_MAPPED;
}

static void write_card(tt_transport_t *transport, size_t segment_bytes, card_t *card)
{
    const tt_transport_params_t *params = &transport->params;

    card->doorbell = params->doorbell->name;
    card->doorbell_address = (uintptr_t)&params->doorbell->name;
    card->net_rate = tt_ucx_allows_rdma() ? transport->net.rdma.rate : 0;
    card->pid = getpid();
    card->allows_shared_memory = tt_ucx_allows_shared_memory();
    if (sched_getaffinity(0, sizeof card->cores, &card->cores) != 0)
        memset(&card->cores, 0xff, sizeof card->cores);
    if (card->allows_shared_memory && wants_mapped(params->settings) &&
        transport->host.index == 0 &&
        tt_segment_create(segment_bytes, &transport->host.segment, &card->segment) != TUTTI_OK)
        tt_log(params->log, TT_LOG_WARN, "no mapped link: %s", tutti_last_error());
}

static uint8_t try_neighbours(tt_transport_t *transport, size_t segment_bytes, const card_t *cards)
{
    const tt_transport_params_t *params = &transport->params;
    const tt_segment_handle_t *offer = &cards[transport->host.leader].segment;
    int next = params->rank;
    uint64_t name = 0;

    if (!offer->name || !cards[params->rank].allows_shared_memory)
        return 0;
    if (transport->host.index != 0 &&
        tt_segment_attach(offer, segment_bytes, &transport->host.segment) != TUTTI_OK) {
        tt_log(params->log, TT_LOG_WARN, "no mapped link: %s", tutti_last_error());
        return 0;
    }
    do
        next = (next + 1) % params->size;
    while (params->host_of[next] != params->host_of[params->rank]);
    if (params->settings->copy != TT_COPY_STAGED && tt_ucx_allows_kernel_copy())
        tt_kernel_read(cards[next].pid, &name, cards[next].doorbell_address, sizeof name);
    return CAN_MAP | (name == cards[next].doorbell ? CAN_COPY : 0);
}

static tutti_status_t find_oversubscription(tt_transport_t *transport, const card_t *cards)
{
    const tt_transport_params_t *params = &transport->params;
    struct {
        cpu_set_t cores;
        int ranks;
    } *hosts = calloc((size_t)params->hosts, sizeof *hosts);

    if (!hosts)
        return tt_no_memory("the table of hosts");
    for (int r = 0; r < params->size; r++) {
        cpu_set_t *cores = &hosts[params->host_of[r]].cores;

        CPU_OR(cores, cores, &cards[r].cores);
        hosts[params->host_of[r]].ranks++;
    }
    for (int h = 0; h < params->hosts; h++)
        transport->facts.oversubscribed |= hosts[h].ranks > CPU_COUNT(&hosts[h].cores);
    free(hosts);
    return TUTTI_OK;
}

/* Every rank sees the same cards and findings, so all decide, or refuse, alike. */
static tutti_status_t decide(tt_transport_t *transport, const card_t *cards,
                             const uint8_t *findings)
{
    const tt_transport_params_t *params = &transport->params;
    const tt_settings_t *settings = params->settings;
    tt_transport_facts_t *facts = &transport->facts;

    facts->mapped = transport->host.kernel_copy = true;
    facts->net_rate = cards[0].net_rate;
    for (int r = 0; r < params->size; r++) {
        if (settings->link == TT_LINK_MAPPED && params->host_of[r] != 0)
            return tt_fail(TUTTI_ERR_UNSUPPORTED,
                           "TUTTI_LINK=mapped needs one host, but rank %d and rank 0 are on "
                           "different hosts",
                           r);
        if (settings->link == TT_LINK_MAPPED && !(findings[r] & CAN_MAP))
            return tt_fail(
                TUTTI_ERR_UNSUPPORTED, "TUTTI_LINK=mapped needs shared memory, but rank %d %s", r,
                cards[r].allows_shared_memory ? "cannot map it" : "has a UCX_TLS without it");
        if (settings->copy == TT_COPY_KERNEL && findings[r] == CAN_MAP)
            return tt_fail(TUTTI_ERR_UNSUPPORTED,
                           "TUTTI_COPY=kernel needs process_vm_readv, which the system or UCX_TLS "
                           "denies to rank %d",
                           r);
        facts->mapped &= (findings[r] & CAN_MAP) != 0;
        transport->host.kernel_copy &= (findings[r] & CAN_COPY) != 0;
        if (cards[r].net_rate < facts->net_rate)
            facts->net_rate = cards[r].net_rate;
    }
    facts->networked = params->size > 1 && (!facts->mapped || params->hosts > 1);
    return find_oversubscription(transport, cards);
}

static size_t kernel_copy_from(const tt_transport_t *transport)
{
    if (!transport->host.kernel_copy)
        return SIZE_MAX;
    return transport->params.settings->copy == TT_COPY_KERNEL ? 0 : SIZE_MAX;
}

static tutti_status_t assign_links(tt_transport_t *transport, const card_t *cards)
{
    const tt_transport_params_t *params = &transport->params;
    tutti_link_t over_ucx =
        params->settings->link == TT_LINK_READ ? TUTTI_LINK_READ : TUTTI_LINK_TAG;
    bool mapped = transport->facts.mapped;
    int neighbours = 0;

    if (mapped)
        TT_TRY(tt_host_open(&transport->host, transport->facts.oversubscribed));
    transport->host.kernel_copy_from = kernel_copy_from(transport);
    for (int r = 0; r < params->size; r++) {
        tt_peer_t *peer = &transport->peers[r];

        peer->rank = r;
        peer->link = over_ucx;
        if (!mapped || params->host_of[r] != params->host_of[params->rank])
            continue;
        peer->link = TUTTI_LINK_MAPPED;
        peer->neighbour = &transport->host.neighbours[neighbours++];
        peer->neighbour->pid = cards[r].pid;
        peer->neighbour->doorbell = cards[r].doorbell;
        peer->neighbour->own_doorbell = params->doorbell;
    }
    tt_log(params->log, TT_LOG_INFO, "link on this host: %s%s; to other hosts: %s",
           tutti_link_name(transport->peers[params->rank].link),
           transport->host.kernel_copy ? ", with process_vm_readv" : "", tutti_link_name(over_ucx));
    return TUTTI_OK;
}

static tutti_status_t open_net(tt_net_t *net, const tt_transport_params_t *params)
{
    unsigned failures = tt_pinning_failures();

    tt_rdma_summarize(&net->rdma);
    TT_TRY(tt_pinning_plan(tt_ucx_uses_rdma(&net->rdma, params->hosts), &net->pinning));

    tutti_status_t status = tt_net_open(net, params);
    return tt_pinning_failures() == failures ? status
                                             : tt_pinning_explain_exhaustion(&net->pinning);
}

static tutti_status_t meet(tt_transport_t *transport, tt_exchange_t *exchange, card_t *card,
                           card_t *cards, uint8_t *findings)
{
    const tt_transport_params_t *params = &transport->params;
    size_t segment_bytes =
        tt_host_plan(&transport->host, params->rank, params->size, params->host_of);

    TT_TRY(open_net(&transport->net, params));
    TT_TRY(tt_am_open(transport));
    write_card(transport, segment_bytes, card);
    TT_TRY(exchange->allgather(exchange->context, card, sizeof *card, cards));
    uint8_t found = try_neighbours(transport, segment_bytes, cards);
    TT_TRY(exchange->allgather(exchange->context, &found, sizeof found, findings));
    TT_TRY(decide(transport, cards, findings));
    TT_TRY(assign_links(transport, cards));
    return tt_net_meet(&transport->net, exchange);
}

tutti_status_t tt_transport_create(const tt_transport_params_t *params, tt_exchange_t *exchange,
                                   tt_transport_t **result)
{
    size_t size = (size_t)params->size;
    tt_transport_t *transport = calloc(1, sizeof *transport);
    card_t card = {0};

    if (!transport)
        return tt_no_memory("the transport");
    transport->params = *params;
    transport->slot_bytes = tt_slot_bytes(params->size);
    STAILQ_INIT(&transport->inbox);
    transport->peers = calloc(size, sizeof *transport->peers);

    card_t *cards = malloc(size * sizeof *cards);
    uint8_t *findings = malloc(size);
    tutti_status_t status = transport->peers && cards && findings
                                ? meet(transport, exchange, &card, cards, findings)
                                : tt_no_memory("the table of peers");
    tt_segment_handle_close(&card.segment);
    free(cards);
    free(findings);
    if (status == TUTTI_OK)
        *result = transport;
    else
        tt_transport_destroy(transport);
    return status;
}

void tt_transport_destroy(tt_transport_t *transport)
{
    if (!transport)
        return;
    tt_net_stop(&transport->net);
    while (!LIST_EMPTY(&transport->windows))
        tt_window_close(transport, LIST_FIRST(&transport->windows));
    while (!LIST_EMPTY(&transport->memories))
        tt_memory_release(transport, LIST_FIRST(&transport->memories));
    for (int r = 0; transport->peers && r < transport->params.size; r++) {
        if (transport->peers[r].stream)
            tt_memh_close(&transport->net, &transport->peers[r].stream->exposer.borrowed);
        free(transport->peers[r].stream);
    }
    tt_slots_free(transport);
    tt_am_close(transport);
    tt_net_close(&transport->net);
    tt_host_close(&transport->host);
    free(transport->peers);
    free(transport);
}
