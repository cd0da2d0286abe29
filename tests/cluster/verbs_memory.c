/* Messages, windows and collectives on verbs, from memory that is hard to pin. Two ranks. */
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cluster/device.h"
#include "collectives/support/link_modes.h"
#include "collectives/support/pattern.h"

#define WORD sizeof(uint32_t)
#define BYTES (5 * TT_MIB / 4)
#define WORDS (BYTES / WORD)

typedef enum { BY_COLLECTIVE, BY_MESSAGE, BY_WINDOW_WRITE, BY_WINDOW_READ, WAY_COUNT } way_t;

/* Each rank's window holds an inbox, and then the pattern 0. */
typedef struct {
    tutti_comm_t *comm;
    tutti_window_t *window;
    uint32_t *inbox;
    int rank;
} pair_t;

/* With an address, the pages there are replaced by new ones. */
static uint32_t *map_pattern(void *address, int name, int protection)
{
    uint32_t *words = mmap(address, BYTES, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0), -1, 0);

    CHECK(words != MAP_FAILED);
    fill_pattern(words, WORDS, name);
    CHECK(mprotect(words, BYTES, protection) == 0);
    return words;
}

static pair_t open_pair(tutti_comm_t *comm)
{
    pair_t pair = {.comm = comm, .rank = tutti_comm_rank(comm)};
    void *memory;

    CHECK_OK(tutti_mem_alloc(comm, 2 * BYTES, &memory));
    pair.inbox = memory;
    fill_pattern(pair.inbox + WORDS, WORDS, 0);
    CHECK_OK(tutti_window_create(comm, memory, 2 * BYTES, 1, &pair.window));
    return pair;
}

static void write_and_notify(const pair_t *pair, const uint32_t *send, size_t count)
{
    if (pair->rank == 0) {
        CHECK_OK(tutti_window_write(pair->window, send, count, TUTTI_UINT32, 1, 0, NULL));
        CHECK_OK(tutti_window_notify(pair->window, 1, 0, NULL));
    } else {
        CHECK_OK(tutti_window_wait(pair->window, 0, 0, NULL));
    }
}

/* Moves rank 0's `send`, which holds the pattern `name`, to rank 1, and checks it there. */
static void move(const pair_t *pair, way_t way, const uint32_t *send, int name, uint32_t *recv,
                 size_t count)
{
    bool is_sender = pair->rank == 0;

    recv = way == BY_WINDOW_WRITE ? pair->inbox : recv;
    memset(recv, 0xff, count * WORD);

    size_t before = packets_sent(pair->comm);
    if (way == BY_COLLECTIVE)
        CHECK_OK(tutti_broadcast(pair->comm, send, recv, count, TUTTI_UINT32, 0, NULL));
    else if (way == BY_MESSAGE && is_sender)
        CHECK_OK(tutti_send(pair->comm, send, count, TUTTI_UINT32, 1, 0, NULL));
    else if (way == BY_MESSAGE)
        CHECK_OK(tutti_recv(pair->comm, recv, count, TUTTI_UINT32, 0, 0, NULL));
    else if (way == BY_WINDOW_WRITE)
        write_and_notify(pair, send, count);
    else if (!is_sender)
        CHECK_OK(tutti_window_read(pair->window, recv, count, TUTTI_UINT32, 0, BYTES, NULL));
    CHECK_THAT(is_sender || has_pattern(recv, count, way == BY_WINDOW_READ ? 0 : name, 0),
               "way %d: %zu words are wrong", (int)way, count);
    check_device_carried(pair->comm, before, count * WORD);
}

static void move_every_way(const pair_t *pair, int protection)
{
    static const size_t counts[] = {1, 32, 33, 300, 2047, 2048, 9000, WORDS};
    uint32_t *send = map_pattern(NULL, 1, protection);
    uint32_t *recv = map_pattern(NULL, 2, PROT_READ | PROT_WRITE);

    for (way_t way = 0; way < WAY_COUNT; way++)
        for (size_t i = 0; i < TT_COUNT(counts); i++)
            move(pair, way, send, 1, recv, counts[i]);
}

static void on_both_links(body_t body)
{
    run_in_mode(MODE_TAG, (job_t){.size = 2, .env = OVER_VERBS}, body);
    run_in_mode(MODE_READ, (job_t){.size = 2, .env = OVER_VERBS}, body);
}

static void send_from_any_memory(tutti_comm_t *comm, void *argument)
{
    pair_t pair = open_pair(comm);

    (void)argument;
    move_every_way(&pair, PROT_READ);
    move_every_way(&pair, PROT_READ | PROT_WRITE);
}

static void read_only_and_writable_buffers(void)
{
    on_both_links(send_from_any_memory);
}

/* A stale key would reach the old pages, which hold an older pattern. */
static void reuse_addresses(tutti_comm_t *comm, void *argument)
{
    pair_t pair = open_pair(comm);
    uint32_t *send = NULL;
    uint32_t *recv = NULL;

    (void)argument;
    for (int name = 1; name <= 2 * WAY_COUNT; name++) {
        send = map_pattern(send, name, PROT_READ | PROT_WRITE);
        recv = map_pattern(recv, -1, PROT_READ | PROT_WRITE);
        if (name % 3 == 0)
            CHECK_OK(tutti_mem_register(comm, send, BYTES));
        move(&pair, BY_COLLECTIVE, send, name, recv, WORDS / 8);
        move(&pair, (way_t)((name - 1) / 2), send, name, recv, WORDS / 8);
        if (name % 3 == 0)
            CHECK_OK(tutti_mem_deregister(comm, send));
    }
}

static void a_reused_address_meets_no_stale_key(void)
{
    on_both_links(reuse_addresses);
}

static size_t pinned_bytes(void)
{
    return number_in("/proc/self/status", "VmPin:") * TT_KIB;
}

/* The adapter works on the caller's pages if those get pinned. And it needs no copy on arrival if
 * the data does not come as messages, of which UCX makes one for each 8 KiB. */
static void watch_large_transfers(tutti_comm_t *comm, void *argument)
{
    bool on_read_link = peer_info(comm, 1 - tutti_comm_rank(comm)).link == TUTTI_LINK_READ;
    pair_t pair = open_pair(comm);

    (void)argument;
    for (way_t way = 0; way < WAY_COUNT; way++) {
        uint32_t *send = map_pattern(NULL, 1, PROT_READ | PROT_WRITE);
        uint32_t *recv = map_pattern(NULL, 2, PROT_READ | PROT_WRITE);
        bool is_one_sided = way >= BY_WINDOW_WRITE || (way == BY_COLLECTIVE && on_read_link);
        bool uses_own_buffer =
            pair.rank == 0 ? way != BY_WINDOW_READ : is_one_sided && way != BY_WINDOW_WRITE;
        size_t messages = device_counter(comm, "rdma_recvs");
        size_t pinned = pinned_bytes();

        move(&pair, way, send, 1, recv, WORDS);
        messages = device_counter(comm, "rdma_recvs") - messages;
        CHECK_THAT(!uses_own_buffer || pinned_bytes() >= pinned + BYTES, "way %d copies", (int)way);
        CHECK_THAT(!is_one_sided || messages < BYTES / (16 * TT_KIB), "way %d takes %zu messages",
                   (int)way, messages);
    }
}

static void large_transfers_are_zero_copy(void)
{
    on_both_links(watch_large_transfers);
}

/* Root is above the limit until it gives up its capabilities. */
static void limit_memlock(size_t bytes)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};

    CHECK(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){bytes, bytes}) == 0);
    CHECK(syscall(SYS_capset, &header, none) == 0);
}

static void start_under_a_low_limit(const tutti_comm_params_t *params, void *argument)
{
    tutti_comm_t *comm;

    (void)argument;
    if (params->rank == 1)
        limit_memlock(8 * TT_MIB);

    tutti_status_t status = tutti_comm_create(params, &comm);
    CHECK(status == TUTTI_ERR_NO_MEMORY || (params->rank == 0 && status != TUTTI_OK));
    CHECK_ERROR(status, status, "memlock limit is 8192 KiB; raise it with \"ulimit -l unlimited\"");
}

static void a_low_limit_is_named_on_every_rank(void)
{
    run_ranks((job_t){.size = 2, .env = OVER_VERBS}, start_under_a_low_limit);
}

static void work_on_one_host(const tutti_comm_params_t *params, void *argument)
{
    tutti_comm_t *comm;

    (void)argument;
    limit_memlock(64 * TT_KIB);
    unsetenv("UCX_NET_DEVICES");
    CHECK_OK(tutti_comm_create(params, &comm));

    pair_t pair = open_pair(comm);
    run_case(comm, (case_t){.collective = TUTTI_ALLREDUCE, .count = TT_MIB});
    write_and_notify(&pair, pair.inbox + WORDS, WORDS);
    CHECK_OK(tutti_comm_destroy(comm));
}

static void the_limit_does_not_matter_on_one_host(void)
{
    run_ranks((job_t){.size = 2}, work_on_one_host);
}

static void use_up_the_limit(tutti_comm_t *comm)
{
    const size_t step = 16 * TT_MIB;
    tutti_status_t status = TUTTI_OK;

    while (status == TUTTI_OK) {
        void *pages = mmap(NULL, step, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

        CHECK(pages != MAP_FAILED);
        status = tutti_mem_register(comm, pages, step);
    }
    CHECK_ERROR(status, TUTTI_ERR_NO_MEMORY, "memlock limit is 262144 KiB");
}

static void work_near_the_limit(const tutti_comm_params_t *params, void *argument)
{
    tutti_comm_t *comm;

    (void)argument;
    limit_memlock(256 * TT_MIB);
    CHECK_OK(tutti_comm_create(params, &comm));

    /* With over half of the limit in use, the caller's memory is copied and not pinned. */
    pair_t pair = open_pair(comm);
    void *ballast;
    CHECK_OK(tutti_barrier(comm, NULL));
    CHECK_OK(tutti_mem_alloc(comm, 129 * TT_MIB - pinned_bytes(), &ballast));
    move_every_way(&pair, PROT_READ | PROT_WRITE);

    /* With all of it in use, no more can be had, and what is there still works. */
    use_up_the_limit(comm);
    CHECK_ERROR(tutti_mem_alloc(comm, 16 * TT_MIB, &ballast), TUTTI_ERR_NO_MEMORY, "memlock limit");
    move(&pair, BY_MESSAGE, pair.inbox + WORDS, 0, pair.inbox, WORDS);
    CHECK_OK(tutti_comm_destroy(comm));
}

static void near_the_limit_transfers_copy_and_then_fail_clearly(void)
{
    run_ranks((job_t){.size = 2, .env = OVER_VERBS " TUTTI_LINK=tag"}, work_near_the_limit);
    run_ranks((job_t){.size = 2, .env = OVER_VERBS " TUTTI_LINK=read"}, work_near_the_limit);
}

static void outgrow_the_limit(const tutti_comm_params_t *params, void *argument)
{
    tutti_comm_t *comm = NULL;

    (void)argument;
    limit_memlock(256 * TT_MIB);

    tutti_status_t status = tutti_comm_create(params, &comm);
    if (status == TUTTI_OK)
        status = tutti_barrier(comm, NULL);
    CHECK(status != TUTTI_OK);
    CHECK_ERROR(status, status, "memlock limit is 262144 KiB");
    tutti_comm_destroy(comm);
}

static void the_limit_is_named_when_ucx_itself_meets_it(void)
{
    const char *env = OVER_VERBS " UCX_RC_VERBS_RX_BUFS_GROW=40000 UCX_IB_RX_MAX_CHUNK_SIZE=1g";

    run_ranks((job_t){.size = 2, .env = env}, outgrow_the_limit);
}

TEST_MAIN(TEST(read_only_and_writable_buffers), TEST(a_reused_address_meets_no_stale_key),
          TEST(large_transfers_are_zero_copy), TEST(a_low_limit_is_named_on_every_rank),
          TEST(the_limit_does_not_matter_on_one_host),
          TEST(near_the_limit_transfers_copy_and_then_fail_clearly),
          TEST(the_limit_is_named_when_ucx_itself_meets_it))
