/* What UCX registers and which transports it takes, on verbs. Two ranks. */
#include <dlfcn.h>
#include <limits.h>
#include <sys/mman.h>

#include "cluster/device.h"
#include "collectives/support/link_modes.h"
#include "faults/fixture.h"
#include "ucx_transport/ucp/worker.h"

#define BYTES (2 * TT_MIB)
#define PIECES 32

/* Registrations that touch this range are counted. */
static struct {
    const char *data;
    size_t count, bytes;
} watched;

typedef void *register_fn(void *domain, void *data, size_t bytes, uint64_t address,
                          unsigned access);

/* UCX finds these two in place of those of libibverbs. */
#pragma GCC visibility push(default)
register_fn ibv_reg_mr_iova2;
void *ibv_reg_mr(void *domain, void *data, size_t bytes, int access);
#pragma GCC visibility pop

void *ibv_reg_mr_iova2(void *domain, void *data, size_t bytes, uint64_t address, unsigned access)
{
    register_fn *real = (register_fn *)dlsym(RTLD_NEXT, "ibv_reg_mr_iova2");

    if ((uintptr_t)data < (uintptr_t)watched.data + BYTES &&
        (uintptr_t)watched.data < (uintptr_t)data + bytes) {
        watched.count++;
        watched.bytes += bytes;
    }
    return real(domain, data, bytes, address, access);
}

void *ibv_reg_mr(void *domain, void *data, size_t bytes, int access)
{
    return ibv_reg_mr_iova2(domain, data, bytes, (uintptr_t)data, (unsigned)access);
}

static char *watch_new_buffer(void)
{
    char *pages = mmap(NULL, BYTES + 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    CHECK(pages != MAP_FAILED);
    watched.data = pages + 1;
    watched.count = watched.bytes = 0;
    return pages + 1;
}

static void check_registered_once(void)
{
    CHECK_THAT(watched.count == 1 && watched.bytes >= BYTES && watched.bytes <= BYTES + 8 * TT_KIB,
               "%zu registrations of %zu bytes", watched.count, watched.bytes);
}

static void count_registrations(tutti_comm_t *comm, void *argument)
{
    const size_t piece = BYTES / PIECES;
    char *data = watch_new_buffer();
    int rank = tutti_comm_rank(comm);

    (void)argument;
    CHECK_OK(
        tutti_allgather(comm, data + (size_t)rank * BYTES / 2, data, BYTES / 2, TUTTI_UINT8, NULL));
    check_registered_once();
    CHECK_OK(tutti_allreduce(comm, data + 3, data + 3, BYTES / 3, TUTTI_UINT8, TUTTI_SUM, NULL));
    check_registered_once();

    /* Here no call shows the whole buffer. */
    data = watch_new_buffer();
    memset(data, rank, BYTES);
    for (char *at = data; at < data + BYTES; at += piece)
        CHECK_OK(tutti_broadcast(comm, at, at, piece, TUTTI_UINT8, 1, NULL));
    CHECK(!memchr(data, 0, BYTES));
    CHECK_THAT(watched.bytes >= BYTES / 2 && watched.bytes <= 2 * BYTES,
               "%zu registrations of %zu bytes", watched.count, watched.bytes);
}

static void a_buffer_at_an_odd_address_is_registered_once(void)
{
    job_t job = {.size = 2, .env = OVER_VERBS " TUTTI_SLICE=64k"};

    run_in_mode(MODE_TAG, job, count_registrations);
    run_in_mode(MODE_READ, job, count_registrations);
}

static void use_transport(tutti_comm_t *comm, void *transport)
{
    run_case(comm, (case_t){.collective = TUTTI_ALLGATHER, .count = 64 * TT_KIB});

    tutti_peer_info_t peer = peer_info(comm, 1 - tutti_comm_rank(comm));
    CHECK_THAT(strstr(peer.transports, transport) == peer.transports, "%s", peer.transports);
}

/* How many of the two ranks print those words, if UCX expects that many endpoints. */
static int ranks_saying(const char *words, size_t endpoints, const char *transport)
{
    char path[PATH_MAX], env[256];

    snprintf(path, sizeof path, "%s/%zu", scratch_directory(), endpoints);
    snprintf(env, sizeof env, OVER_VERBS " TUTTI_LINK=read TUTTI_LOG=info UCX_NUM_EPS=%zu",
             endpoints);
    run_job((job_t){.size = 2,
                    .ranks_per_host = 1,
                    .env = env,
                    .output = path,
                    .argument = (void *)transport},
            use_transport);
    return count_lines(path, words);
}

static void the_largest_job_keeps_rdma(void)
{
    size_t endpoints = tt_ucx_expected_endpoints(TUTTI_MAX_RANKS);

    CU_ASSERT_EQUAL(ranks_saying(", with RDMA", endpoints, "rc_verbs/rxe0:1"), 2);
}

static void datagrams_work_and_are_warned_of(void)
{
    CU_ASSERT_EQUAL(ranks_saying("without RDMA", 257, "ud_verbs/rxe0:1"), 2);
}

TEST_MAIN(TEST(a_buffer_at_an_odd_address_is_registered_once), TEST(the_largest_job_keeps_rdma),
          TEST(datagrams_work_and_are_warned_of))
