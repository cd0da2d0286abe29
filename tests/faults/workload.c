#include "faults/workload.h"

#include <tutti/latch.h>

#include "collectives/support/pattern.h"

#define WORDS 400000
#define MOST_SENDS 200
#define PART_WORDS 50000

static uint32_t outgoing[WORDS], incoming[WORDS];
static size_t words_used;

/* Evenly in the logarithm. */
static size_t pick_count(uint64_t seed, size_t most)
{
    return most >> draw(seed, 1, 0) % 18;
}

static void prepare(size_t words, int name)
{
    words_used = tt_max(words_used, words);
    fill_pattern(outgoing, words, name);
    memset(incoming, 0, words * sizeof *incoming);
}

/* A ring, in which each rank starts all its sends before it receives. */
static tutti_status_t run_sends(tutti_comm_t *comm, int rank, int size, uint64_t seed)
{
    size_t sends = draw(seed, 2, 0) % 2 ? 1 : MOST_SENDS;
    size_t count = pick_count(seed, WORDS / sends);
    tutti_request_t *requests[MOST_SENDS] = {NULL};
    int left = (rank + size - 1) % size;
    tutti_status_t status = TUTTI_OK;

    prepare(sends * count, rank);
    for (size_t i = 0; i < sends && status == TUTTI_OK; i++)
        status = tutti_send(comm, outgoing + i * count, count, TUTTI_UINT32, (rank + 1) % size, 0,
                            &requests[i]);
    for (size_t i = 0; i < sends && status == TUTTI_OK; i++) {
        status = tutti_recv(comm, incoming + i * count, count, TUTTI_UINT32, left, 0, NULL);
        CHECK(status != TUTTI_OK || has_pattern(incoming + i * count, count, left, i * count));
    }
    /* Running out of memory for a request is no fault, so the others would wait for this rank. */
    if (status != TUTTI_OK && tutti_comm_status(comm) == TUTTI_OK)
        CHECK_OK(tutti_comm_abort(comm));

    tutti_status_t sent = tutti_wait_all(requests, sends);
    return status == TUTTI_OK ? sent : tutti_comm_status(comm);
}

static tutti_status_t run_batch(tutti_comm_t *comm, int rank, int size, uint64_t seed)
{
    size_t count = pick_count(seed, WORDS / (size_t)size);
    tutti_message_t messages[2 * FIXTURE_MAX_RANKS];

    prepare((size_t)size * count, rank);
    for (int i = 0; i < 2 * size; i++)
        messages[i] = (tutti_message_t){.struct_size = sizeof *messages,
                                        .is_send = i % 2,
                                        .buffer = (i % 2 ? outgoing : incoming) + i / 2 * count,
                                        .count = count,
                                        .type = TUTTI_UINT32,
                                        .peer = i / 2,
                                        .tag = 1};
    TT_TRY(tutti_batch(comm, messages, 2 * (size_t)size, NULL));
    for (int peer = 0; peer < size; peer++)
        CHECK(has_pattern(incoming + peer * count, count, peer, (size_t)rank * count));
    return TUTTI_OK;
}

static tutti_status_t run_window(tutti_comm_t *comm, int rank, int size, uint64_t seed)
{
    static uint32_t ordinary[WORDS];
    size_t count = pick_count(seed, WORDS);
    bool allocates = draw(seed, 2, 0) % 2;
    int right = (rank + 1) % size;
    int left = (rank + size - 1) % size;
    void *memory = ordinary;
    tutti_window_t *window;

    prepare(count, rank + (int)(seed % 1000));
    if (allocates)
        TT_TRY(tutti_mem_alloc(comm, count * sizeof *ordinary, &memory));
    TT_TRY(tutti_window_create(comm, memory, count * sizeof *ordinary, 1, &window));
    TT_TRY(tutti_window_write(window, outgoing, count, TUTTI_UINT32, right, 0, NULL));
    TT_TRY(tutti_window_notify(window, right, 0, NULL));
    TT_TRY(tutti_window_wait_from(window, left, 0, 0, NULL));
    CHECK(has_pattern(memory, count, left + (int)(seed % 1000), 0));
    TT_TRY(tutti_window_read(window, incoming, count, TUTTI_UINT32, right, 0, NULL));
    CHECK(memcmp(incoming, outgoing, count * sizeof *incoming) == 0);
    TT_TRY(tutti_window_destroy(window));
    return allocates ? tutti_mem_free(comm, memory) : TUTTI_OK;
}

static tutti_status_t run_layer(tutti_comm_t *comm, int size)
{
    tutti_latch_t *latch;

    TT_TRY(tutti_latch_create(comm, size, &latch));
    TT_TRY(tutti_latch_count_down(latch, 1));
    TT_TRY(tutti_latch_wait(latch));
    return tutti_latch_destroy(latch);
}

tutti_status_t run_step(tutti_comm_t *comm, step_t step, uint64_t seed)
{
    int rank = tutti_comm_rank(comm);
    int size = tutti_comm_size(comm);

    switch (step) {
    case STEP_SENDS:
        return run_sends(comm, rank, size, seed);
    case STEP_BATCH:
        return run_batch(comm, rank, size, seed);
    case STEP_WINDOW:
        return run_window(comm, rank, size, seed);
    default:
        return run_layer(comm, size);
    }
}

void scribble_on_buffers(void)
{
    fill_pattern(outgoing, words_used, -1);
    fill_pattern(incoming, words_used, -2);
}

void check_scribbles(void)
{
    CHECK_THAT(has_pattern(outgoing, words_used, -1, 0) && has_pattern(incoming, words_used, -2, 0),
               "written after the error");
}

typedef struct {
    tutti_comm_t *comm;
    int index; /* among the job's three parts */
    uint64_t members;
    uint64_t seed;
    int started;
    size_t count;
    tutti_request_t *request;
    tutti_status_t status;
    uint32_t words[PART_WORDS];
} busy_part_t;

static busy_part_t parts[2];

void open_parts(tutti_comm_t *comm, uint64_t seed)
{
    int color = tutti_comm_rank(comm) % 2;

    CHECK_OK(tutti_comm_split(comm, color, -tutti_comm_rank(comm), &parts[0].comm));
    CHECK_OK(tutti_comm_dup(comm, &parts[1].comm));
    parts[0].index = color;
    parts[0].members = (uint64_t)0x55 << color;
    parts[1].index = 2;
    parts[1].members = UINT64_MAX;
    parts[0].seed = parts[1].seed = seed;
}

static void start_call(busy_part_t *part)
{
    part->count = pick_count(draw(part->seed, 0, (uint64_t)part->started++), PART_WORDS);
    fill_pattern(part->words, part->count, part->started);
    part->status = tutti_allreduce(part->comm, part->words, part->words, part->count, TUTTI_UINT32,
                                   TUTTI_SUM, &part->request);
}

static void end_call(busy_part_t *part)
{
    uint32_t size = (uint32_t)tutti_comm_size(part->comm);

    part->request = NULL;
    for (size_t i = 0; part->status == TUTTI_OK && i < part->count; i++)
        CHECK(part->words[i] == size * pattern_word(part->started, i));
}

void keep_parts_busy(void)
{
    for (busy_part_t *part = parts; part < parts + TT_COUNT(parts) && part->comm; part++) {
        bool done = false;

        if (part->request)
            part->status = tutti_test(part->request, &done);
        if (done)
            end_call(part);
        if (!part->request && part->status == TUTTI_OK)
            start_call(part);
    }
}

void close_parts(tutti_comm_t *survivors, uint64_t harmed)
{
    int most_started[3] = {0};

    for (const busy_part_t *part = parts; part < parts + TT_COUNT(parts) && part->comm; part++)
        most_started[part->index] = part->started;
    CHECK_OK(tutti_allreduce(survivors, most_started, most_started, TT_COUNT(most_started),
                             TUTTI_INT32, TUTTI_MAX, NULL));
    for (busy_part_t *part = parts; part < parts + TT_COUNT(parts) && part->comm; part++) {
        while (part->status == TUTTI_OK &&
               (part->request || part->started <= most_started[part->index])) {
            if (!part->request)
                start_call(part);
            if (part->request)
                part->status = tutti_wait(part->request);
            end_call(part);
        }
        if (!(part->members & harmed))
            CHECK_OK(part->status == TUTTI_OK ? TUTTI_OK : tutti_comm_status(part->comm));
        tutti_comm_destroy(part->comm);
    }
}
