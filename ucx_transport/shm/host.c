/* The job's processes on this host, and how they come to share memory. */
#include "ucx_transport/shm/host.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "util/system.h"

/* The kernel limits the descriptors that are in flight, so each holder passes on only this many. */
#define FAN_OUT 16

tutti_status_t tt_host_create(tt_job_transport_t *job, tt_host_contact_t *contact,
                              tt_host_t **result)
{
    const tt_job_transport_params_t *params = &job->params;
    tt_host_t *host = *result = calloc(1, sizeof *host);
    size_t count = 1;

    if (!host)
        return tt_no_memory("the mapped link");
    host->job = job;
    host->arena.fd = host->mailbox.fd = -1;
    STAILQ_INIT(&host->arena.lent);
    for (int r = 0; r < params->size; r++)
        count += r != params->rank && params->host_of[r] == params->host_of[params->rank];
    host->locals = calloc(count, sizeof *host->locals);
    host->senders = calloc(count, sizeof *host->senders);
    if (!host->locals || !host->senders)
        return tt_no_memory("the mapped link");
    TT_TRY(tt_doorbell_open(&host->mailbox));
    *contact = (tt_host_contact_t){.doorbell = params->doorbell->name,
                                   .mailbox = host->mailbox.name,
                                   .doorbell_address = (uintptr_t)&params->doorbell->name,
                                   .pid = getpid()};
    return tt_random(&contact->cookie, sizeof contact->cookie);
}

void tt_host_add(tt_host_t *host, int job_rank, const tt_host_contact_t *contact)
{
    if (job_rank == host->job->params.rank)
        host->index = host->count;
    host->locals[host->count++] = (tt_local_t){job_rank, *contact, .heap_fd = -1};
}

static void warn(const tt_host_t *host)
{
    tt_log(host->job->params.log, TT_LOG_WARN, "no mapped link: %s", tutti_last_error());
}

/* The descriptor spreads over the mailboxes, which works whatever namespaces of users and
 * process ids the ranks have. Before each round, the first `holders` ranks have it. */
static tutti_status_t spread_descriptor(tt_host_t *host, tt_exchange_t *exchange, uint8_t *holds)
{
    const tt_job_transport_params_t *params = &host->job->params;
    int *fd = &host->arena.fd;

    for (int holders = 1; holders < params->size; holders *= FAN_OUT) {
        uint8_t mine = *fd >= 0;

        for (int to = host->index + holders; mine && to < host->count && to < holders * FAN_OUT;
             to += holders) {
            const tt_host_contact_t *contact = &host->locals[to].contact;

            if (!tt_doorbell_pass(&host->mailbox, contact->mailbox,
                                  (tt_label_t){contact->cookie, (uint64_t)host->index}, *fd)) {
                tt_set_system_error("cannot pass the shared memory to rank %d",
                                    host->locals[to].job_rank);
                warn(host);
            }
        }
        TT_TRY(exchange->allgather(exchange->context, &mine, sizeof mine, holds));
        if (host->index < holders || host->index >= holders * FAN_OUT ||
            !holds[host->locals[host->index % holders].job_rank])
            continue;
        *fd = tt_doorbell_take(&host->mailbox,
                               &(tt_label_t){host->locals[host->index].contact.cookie, 0});
        if (*fd < 0) {
            tt_set_system_error("cannot receive the shared memory");
            warn(host);
        }
    }
    return TUTTI_OK;
}

static tutti_status_t map_table(tt_host_t *host, size_t job_bytes)
{
    char *table;

    TT_TRY(tt_arena_divide(&host->arena, job_bytes, host->index, host->count));
    TT_TRY(tt_memfd_map(host->arena.fd, 0, host->table_bytes, &table));
    madvise(table, host->table_bytes, MADV_DONTFORK);
    host->presences = (tt_presence_t *)table;
    host->seats = (tt_seat_t *)(host->presences + host->count);
    host->has_sent = (_Atomic bool *)(host->seats + host->count);
    sched_getaffinity(0, sizeof(cpu_set_t), &host->seats[host->index].cores);
    return TUTTI_OK;
}

tutti_status_t tt_host_share(tt_host_t *host, tt_exchange_t *exchange, bool is_allowed,
                             bool *is_mapped)
{
    size_t count = (size_t)host->count;
    size_t page = tt_page_bytes();
    uint8_t *holds = malloc((size_t)host->job->params.size);

    if (!holds)
        return tt_no_memory("the mapped link");
    host->table_bytes =
        tt_round_up(count * (sizeof(tt_presence_t) + sizeof(tt_seat_t) + count), page);

    size_t job_bytes = host->table_bytes + tt_host_am_bytes(host);
    size_t least_share = tt_channels_bytes(host->count, false) + 2 * page;
    uint64_t file_bytes;
    if (is_allowed && host->index == 0 &&
        tt_memfd_create("tutti", job_bytes + count * least_share, TT_ARENA_BYTES, &host->arena.fd,
                        &file_bytes) != TUTTI_OK)
        warn(host);

    tutti_status_t status = spread_descriptor(host, exchange, holds);
    free(holds);
    if (status == TUTTI_OK && is_allowed && host->arena.fd >= 0 &&
        map_table(host, job_bytes) != TUTTI_OK)
        warn(host);
    *is_mapped = host->presences != NULL;
    return status;
}

bool tt_host_probe_kernel_copy(const tt_host_t *host)
{
    const tt_host_contact_t *next = &host->locals[(host->index + 1) % host->count].contact;
    uint64_t name = 0;

    return tt_kernel_read(next->pid, &name, next->doorbell_address, sizeof name) &&
           name == next->doorbell;
}

void tt_host_allow_kernel_copy(tt_host_t *host, bool allowed)
{
    host->kernel_copy = allowed;
}

void tt_host_expect_ring(tt_host_t *host)
{
    atomic_store(&host->presences[host->index].expects_ring, true);
}

void tt_host_destroy(tt_host_t *host)
{
    if (!host)
        return;
    tt_host_close_ams(host);
    if (host->presences)
        munmap(host->presences, host->table_bytes);
    tt_arena_close(&host->arena);
    tt_doorbell_close(&host->mailbox);
    for (int i = 0; i < host->count; i++)
        if (host->locals[i].heap_fd >= 0)
            close(host->locals[i].heap_fd);
    free(host->senders);
    free(host->locals);
    free(host);
}
