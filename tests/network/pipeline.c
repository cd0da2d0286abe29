/* How much the tag link has under way from one peer, in jobs that no test could start. No data
 * arrives, so what has been posted is what would be in flight. */
#include <stdlib.h>

#include "support/harness.h"
#include "ucx_transport/ucp/peer.h"

#define ROUND_TRIP_BYTES 800000 /* 16 us at 400 Gb/s */

static size_t posted_bytes;

__typeof__(ucp_tag_recv_nbx) post_receive __asm__("__wrap_ucp_tag_recv_nbx");

ucs_status_ptr_t post_receive(ucp_worker_h worker, void *buffer, size_t count, ucp_tag_t tag,
                              ucp_tag_t mask, const ucp_request_param_t *param)
{
    (void)worker, (void)tag, (void)mask, (void)param;
    posted_bytes += count;
    return buffer;
}

static size_t post_transfers(int size, size_t bytes, int count)
{
    static char data[8 * TT_MIB];
    tt_worker_t *worker = calloc(1, sizeof *worker);
    tt_job_transport_t job = {
        .worker = worker, .ucx_link = &tt_tag_link, .lock = PTHREAD_MUTEX_INITIALIZER};
    tt_transport_t transport = {
        .job = &job,
        .params = {.size = size, .job_ranks = (int[]){0, 1}, .host_of = (int[]){0, 1}},
        .address = &(tt_range_t){0},
        .peer_addresses = (uint32_t[2]){0},
        .peers = (tt_peer_t *[2]){0}};
    tt_iov_t iov = {data, data, bytes};
    tt_transfer_t transfers[16];

    posted_bytes = 0;
    for (int i = 0; i < count; i++) {
        transfers[i] = (tt_transfer_t){.iter = {&iov, 0, bytes}, .unit = 1};
        CU_ASSERT(tt_transport_recv(&transport, 1, &transfers[i]) <= TT_MOVED);
    }
    tt_ops_free(worker);
    free(transport.peers[1]);
    free(worker);
    return posted_bytes;
}

static void a_round_trip_is_covered_at_any_size(void)
{
    for (int size = 2; size <= TUTTI_MAX_RANKS; size *= 2) {
        size_t bytes = post_transfers(size, 8 * TT_MIB, 1);

        CU_ASSERT(bytes >= ROUND_TRIP_BYTES && bytes <= TT_BYTES_IN_FLIGHT);
    }
}

static void a_transfer_does_not_wait_for_the_last_to_end(void)
{
    CU_ASSERT_EQUAL(post_transfers(2, 100000, 16), 16 * (size_t)100000);
    CU_ASSERT_EQUAL(post_transfers(1024, 100000, 16), 16 * (size_t)100000);
}

TEST_MAIN(TEST(a_round_trip_is_covered_at_any_size),
          TEST(a_transfer_does_not_wait_for_the_last_to_end))
