/* One-sided windows, on every link, over ordinary and allocated memory. */
#include <string.h>

#include "collectives/support/gate.h"
#include "collectives/support/link_modes.h"
#include "collectives/support/pattern.h"

#define WORDS ((size_t)300000)
#define WORD sizeof(uint32_t)
#define NOTIFIES 3

/* Each rank's range starts as the pattern of its rank, one word into its memory. */
typedef struct {
    tutti_comm_t *comm;
    tutti_window_t *window;
    gate_t *gate;
    bool allocated;
    uint32_t *range;
    uint32_t *local;
    int rank;
    int next;
    int previous;
} exposed_t;

typedef void (*window_body_t)(const exposed_t *e);

typedef struct {
    window_body_t body;
    gate_t *gate;
} window_job_t;

static void expose_and_run(tutti_comm_t *comm, const window_job_t *job, bool allocated)
{
    int rank = tutti_comm_rank(comm);
    int size = tutti_comm_size(comm);
    exposed_t e = {.comm = comm,
                   .gate = job->gate,
                   .allocated = allocated,
                   .local = new_pattern(WORDS, -1),
                   .rank = rank,
                   .next = (rank + 1) % size,
                   .previous = (rank + size - 1) % size};
    void *memory = allocated ? NULL : malloc((WORDS + 2) * WORD);

    if (allocated)
        CHECK_OK(tutti_mem_alloc(comm, (WORDS + 2) * WORD, &memory));
    CHECK(memory);
    e.range = (uint32_t *)memory + 1;
    e.range[-1] = e.range[WORDS] = 42;
    fill_pattern(e.range, WORDS, rank);
    CHECK_OK(tutti_window_create(comm, e.range, WORDS * WORD, NOTIFIES, &e.window));
    job->body(&e);
    CHECK_OK(tutti_window_destroy(e.window));
    CHECK(e.range[-1] == 42 && e.range[WORDS] == 42);
    if (allocated)
        CHECK_OK(tutti_mem_free(comm, memory));
    else
        free(memory);
    free(e.local);
}

static void with_each_memory(tutti_comm_t *comm, void *job)
{
    expose_and_run(comm, job, false);
    expose_and_run(comm, job, true);
    expose_and_run(comm, job, false);
}

static void run_with_windows(int size, window_body_t body)
{
    window_job_t job = {body, shared_memory(sizeof(gate_t))};

    run_on_every_link((job_t){.size = size, .seconds = 60, .argument = &job}, with_each_memory);
}

static void read_and_check(const exposed_t *e, int peer, size_t first, size_t count)
{
    fill_pattern(e->local, count + 1, -1);
    CHECK_OK(tutti_window_read(e->window, e->local, count, TUTTI_UINT32, peer, first * WORD, NULL));
    CHECK(has_pattern(e->local, count, peer, first) && e->local[count] == pattern_word(-1, count));
}

static void read_and_reduce(const exposed_t *e, int peer, size_t first, size_t count)
{
    fill_pattern(e->local, count + 1, -1);
    CHECK_OK(tutti_window_read_reduce(e->window, e->local, count, TUTTI_UINT32, TUTTI_SUM, peer,
                                      first * WORD, NULL));
    for (size_t i = 0; i <= count; i++)
        CHECK(e->local[i] == pattern_word(-1, i) + (i < count ? pattern_word(peer, first + i) : 0));
}

static void read_from_everyone(const exposed_t *e)
{
    static const size_t counts[] = {0, 1, 15, 4097, WORDS};

    for (int peer = 0; peer < tutti_comm_size(e->comm); peer++) {
        for (size_t i = 0; i < TT_COUNT(counts); i++) {
            read_and_check(e, peer, WORDS - counts[i], counts[i]);
            read_and_reduce(e, peer, (WORDS - counts[i]) / 3, counts[i]);
        }
    }
    CHECK(has_pattern(e->range, WORDS, e->rank, 0));
}

static void reads_and_read_reduces(void)
{
    window_job_t job = {read_from_everyone, NULL};

    run_with_windows(3, read_from_everyone);
    run_job((job_t){.size = 1, .argument = &job}, with_each_memory);
    run_job((job_t){.size = 2, .threads = true, .argument = &job}, with_each_memory);
    if (can_fake_hosts())
        run_job((job_t){.size = 3, .ranks_per_host = 2, .argument = &job}, with_each_memory);
}

static void reduce_in_order(const exposed_t *e)
{
    tutti_type_t type = tutti_type_record(12);
    uint32_t *expected = new_pattern(WORDS, -1);
    uint32_t *remote = new_pattern(WORDS, e->next);

    CHECK_OK(tutti_window_read_reduce(e->window, e->local, WORDS / 3, type, OP_COMPOSE, e->next, 0,
                                      NULL));
    for (size_t i = 0; i < WORDS; i += 3)
        combine_bytes(&expected[i], &remote[i], type, OP_COMPOSE);
    CHECK(memcmp(e->local, expected, WORDS * WORD) == 0);
    free(expected);
    free(remote);
}

static void read_reduce_puts_the_remote_record_on_the_right(void)
{
    run_with_windows(2, reduce_in_order);
}

/* The notify is started before any of the writes is waited for. */
static void write_then_notify(const exposed_t *e)
{
    enum { PARTS = 10 };
    const size_t part = WORDS / PARTS;

    for (int round = 1; round <= 3; round++) {
        tutti_request_t *requests[PARTS + 1];

        fill_pattern(e->local, WORDS, 10 * round + e->rank);
        for (size_t i = 0; i < PARTS; i++)
            CHECK_OK(tutti_window_write(e->window, e->local + i * part, part, TUTTI_UINT32, e->next,
                                        i * part * WORD, &requests[i]));
        CHECK_OK(tutti_window_notify(e->window, e->next, 0, &requests[PARTS]));
        CHECK_OK(tutti_window_wait(e->window, 0, 0, NULL));
        CHECK(e->range[WORDS - 1] == pattern_word(10 * round + e->previous, WORDS - 1));
        CHECK(has_pattern(e->range, WORDS, 10 * round + e->previous, 0));
        for (int i = PARTS; i >= 0; i--)
            CHECK_OK(tutti_wait(requests[i]));
        CHECK_OK(tutti_window_notify(e->window, e->previous, 2, NULL));
        CHECK_OK(tutti_window_wait(e->window, 2, 0, NULL));
    }
}

static void a_notify_follows_earlier_writes(void)
{
    run_with_windows(3, write_then_notify);
}

static void count_notifies(const exposed_t *e)
{
    tutti_request_t *request;
    bool done;

    CHECK_OK(tutti_window_wait(e->window, 0, 0, &request));
    for (int i = 0; i < 5; i++)
        for (int peer = 0; peer < 2; peer++)
            CHECK_OK(tutti_window_notify(e->window, peer, 1, NULL));
    for (int i = 0; i < 10; i++)
        CHECK_OK(tutti_window_wait(e->window, 1, 0, NULL));
    CHECK_ERROR(tutti_window_wait(e->window, 1, 0.01, NULL), TUTTI_ERR_TIMEOUT, "");
    CHECK_OK(tutti_comm_status(e->comm));
    CHECK_OK(tutti_test(request, &done));
    CHECK(!done);
    CHECK_ERROR(tutti_window_destroy(e->window), TUTTI_ERR_INVALID, "in flight");
    CHECK_OK(tutti_barrier(e->comm, NULL));
    CHECK_OK(tutti_window_notify(e->window, e->next, 0, NULL));
    CHECK_OK(tutti_wait(request));
}

static void each_wait_takes_one_notify_of_its_counter(void)
{
    run_with_windows(2, count_notifies);
}

/* Rank 1 makes no call to Tutti while rank 0 works on its memory. */
static void access_a_busy_rank(const exposed_t *e)
{
    gate_meet(e->gate, 2);
    if (e->rank == 0) {
        read_and_check(e, 1, 0, WORDS);
        read_and_reduce(e, 1, 7, 1000);
        fill_pattern(e->local, WORDS, 9);
        CHECK_OK(tutti_window_write(e->window, e->local, WORDS, TUTTI_UINT32, 1, 0, NULL));
        CHECK_OK(tutti_window_notify(e->window, 1, 0, NULL));
    }
    gate_meet(e->gate, 2);
    if (e->rank == 1) {
        CHECK(has_pattern(e->range, WORDS, 9, 0));
        CHECK_OK(tutti_window_wait(e->window, 0, 0, NULL));
    }
}

static void the_target_need_not_call_tutti(void)
{
    run_with_windows(2, access_a_busy_rank);
}

static void check_query(const exposed_t *e)
{
    bool is_mapped = peer_info(e->comm, e->next).link == TUTTI_LINK_MAPPED;
    void *address;
    size_t bytes;

    CHECK_OK(tutti_window_query(e->window, e->rank, NULL, &address));
    CHECK(address == e->range);
    CHECK_OK(tutti_window_query(e->window, e->next, &bytes, &address));
    CHECK(bytes == WORDS * WORD);
    CHECK(address || !(e->allocated && is_mapped));
    CHECK(!address || has_pattern(address, WORDS, e->next, 0));
    CHECK_ERROR(tutti_window_query(e->window, 22, &bytes, NULL), TUTTI_ERR_INVALID, "22");
    if (e->allocated)
        CHECK_ERROR(tutti_mem_free(e->comm, e->range - 1), TUTTI_ERR_INVALID, "window");
}

static void check_refusals(const exposed_t *e)
{
    tutti_window_t *w = e->window;
    uint32_t *data = e->local;

    check_query(e);
    REFUSED(tutti_window_read(w, data, 1, TUTTI_UINT8, e->next, 1200000, NULL), "1200000");
    REFUSED(tutti_window_read(w, data, 0, TUTTI_UINT8, e->next, 1200001, NULL), "1200001");
    REFUSED(tutti_window_write(w, data, 2, TUTTI_UINT32, e->next, 1199996, NULL), "1199996");
    REFUSED(tutti_window_write(w, data, 2, TUTTI_UINT32, e->next, SIZE_MAX - 3, NULL), "");
    REFUSED(tutti_window_read(w, data, SIZE_MAX / 4 + 2, TUTTI_UINT32, e->next, 0, NULL), "");
    REFUSED(tutti_window_read_reduce(w, data, WORDS, TUTTI_INT32, TUTTI_SUM, 0, 4, NULL),
            "1200000");
    REFUSED(tutti_window_read_reduce(w, data, 1, TUTTI_FLOAT32, TUTTI_AVG, 0, 0, NULL), "avg");
    REFUSED(tutti_window_read_reduce(w, data, 1, TUTTI_FLOAT32, TUTTI_BOR, 0, 0, NULL), "bor");
    REFUSED(tutti_window_read(w, data, 1, TUTTI_UINT32, -3, 0, NULL), "-3");
    REFUSED(tutti_window_read(w, data, 1, (tutti_type_t)99, 0, 0, NULL), "99");
    REFUSED(tutti_window_read(w, NULL, 1, TUTTI_UINT32, 0, 0, NULL), "NULL");
    REFUSED(tutti_window_write(NULL, data, 1, TUTTI_UINT32, 0, 0, NULL), "NULL");
    REFUSED(tutti_window_notify(w, 22, 0, NULL), "22");
    REFUSED(tutti_window_notify(w, 0, NOTIFIES, NULL), "3");
    REFUSED(tutti_window_read_reduce(w, e->local, 1, TUTTI_UINT32, TUTTI_SUM, 0, 2, NULL),
            "offset 2 is not aligned");
    REFUSED(tutti_window_wait_from(w, -1, 0, 0, NULL), "peer -1");
    REFUSED(tutti_window_wait(w, -7, 0, NULL), "-7");
    REFUSED(tutti_window_wait(w, 0, -2.5, NULL), "-2.5");
    CHECK(has_pattern(data, WORDS, -1, 0));
    read_and_check(e, e->next, 0, WORDS);
}

static void bounds_and_arguments_are_checked(void)
{
    run_with_windows(2, check_refusals);
}

/* Rank r exposes r words, and the windows are left to tutti_comm_destroy. */
static void expose_uneven_ranges(tutti_comm_t *comm, void *argument)
{
    static uint32_t words[2][2];
    int rank = tutti_comm_rank(comm);
    tutti_window_t *windows[2];
    uint32_t got[3];

    (void)argument;
    REFUSED(tutti_window_create(comm, words, 4, 1048577, windows), "1048577");
    REFUSED(tutti_window_create(comm, NULL, 4, 0, windows), "NULL");
    for (int i = 0; i < 2; i++) {
        fill_pattern(words[i], 2, 10 * i + rank);
        CHECK_OK(tutti_window_create(comm, rank ? words[i] : NULL, (size_t)rank * WORD, i * 1048576,
                                     &windows[i]));
    }
    for (int i = 0; i < 6; i++) {
        size_t count = (size_t)i / 2;

        REFUSED(tutti_window_read(windows[i % 2], got, count + 1, TUTTI_UINT32, i / 2, 0, NULL),
                "");
        CHECK_OK(tutti_window_read(windows[i % 2], got, count, TUTTI_UINT32, i / 2, 0, NULL));
        CHECK(has_pattern(got, count, 10 * (i % 2) + i / 2, 0));
    }
    CHECK_OK(tutti_window_notify(windows[1], (rank + 1) % 3, 1048575, NULL));
    CHECK_OK(tutti_window_wait(windows[1], 1048575, 0, NULL));
    CHECK_OK(tutti_barrier(comm, NULL));
}

static void ranges_may_differ_and_be_empty(void)
{
    run_on_every_link((job_t){.size = 3}, expose_uneven_ranges);
}

TEST_MAIN(TEST(reads_and_read_reduces), TEST(read_reduce_puts_the_remote_record_on_the_right),
          TEST(a_notify_follows_earlier_writes), TEST(each_wait_takes_one_notify_of_its_counter),
          TEST(the_target_need_not_call_tutti), TEST(bounds_and_arguments_are_checked),
          TEST(ranges_may_differ_and_be_empty))
