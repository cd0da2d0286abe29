/* Lets heat spread along a ring, loses ranks on the way, and ends with the bits of an undisturbed
 * run:
 *
 *     tutti-run -n 4 examples/heat
 *     tutti-run -n 4 --respawn 3 examples/heat 2 0 3
 *     tutti-run -n 7 --keep-going examples/heat --spares 3 2 0 3
 *
 * The ranks listed kill themselves, one after another. Every few steps, each rank saves its cells
 * and gives its right neighbour a copy. After a failure all go back to the last such checkpoint,
 * and a replacement gets its cells from that neighbour. */
#include <inttypes.h>
#include <signal.h>
#include <string.h>

#include "check.h"

#define CELLS 1000
#define STEPS 200
#define STEPS_PER_CHECKPOINT 10
#define STEPS_BETWEEN_DEATHS 47
#define PATIENCE_SECONDS 60
#define NONE (-1)

#define TRY(call)                                                                                  \
    do {                                                                                           \
        tutti_status_t tried = (call);                                                             \
        if (tried != TUTTI_OK)                                                                     \
            return tried;                                                                          \
    } while (0)

typedef struct {
    int step; /* NONE until there is a state */
    int replacements;
    double cells[CELLS];
} state_t;

typedef struct {
    state_t own;
    state_t left; /* the left neighbour's */
} checkpoint_t;

static tutti_comm_t *comm;
static state_t now;
/* A failure can strike while the newer checkpoint is half made, so the one before it is kept. */
static checkpoint_t newer = {.own.step = NONE}, older = {.own.step = NONE};

/* Sends to the rank at that distance, and receives from the one as far in the other direction. */
static tutti_status_t shift(const void *out, void *in, size_t bytes, int distance)
{
    int rank = tutti_comm_rank(comm);
    int size = tutti_comm_size(comm);
    tutti_request_t *sending;

    TRY(tutti_send(comm, out, bytes, TUTTI_UINT8, (rank + size + distance) % size, 0, &sending));

    tutti_status_t received =
        tutti_recv(comm, in, bytes, TUTTI_UINT8, (rank + size - distance) % size, 0, NULL);
    TRY(tutti_wait(sending));
    return received;
}

static tutti_status_t advance(void)
{
    double old[CELLS + 2];

    memcpy(old + 1, now.cells, sizeof now.cells);
    TRY(shift(&old[CELLS], &old[0], sizeof *old, 1));
    TRY(shift(&old[1], &old[CELLS + 1], sizeof *old, -1));
    for (int i = 0; i < CELLS; i++)
        now.cells[i] += 0.3 * (old[i] - 2 * old[i + 1] + old[i + 2]);
    now.step++;
    return TUTTI_OK;
}

/* After the barrier every rank has this checkpoint, so nobody will need the one before it. */
static tutti_status_t save(void)
{
    checkpoint_t next = {.own = now};

    TRY(shift(&next.own, &next.left, sizeof now, 1));
    if (newer.own.step != now.step)
        older = newer;
    newer = next;
    return tutti_barrier(comm, NULL);
}

/* Goes back to the latest checkpoint that all survivors have. */
static tutti_status_t roll_back(void)
{
    int own_step = newer.own.step == NONE ? STEPS : newer.own.step;
    int lost = newer.own.step == NONE;
    state_t returned;
    int step;

    TRY(tutti_allreduce(comm, &own_step, &step, 1, TUTTI_INT32, TUTTI_MIN, NULL));
    TRY(tutti_allreduce(comm, &lost, &lost, 1, TUTTI_INT32, TUTTI_SUM, NULL));
    if (newer.own.step > step)
        newer = older;
    if (newer.own.step == NONE)
        newer.left.step = NONE;
    TRY(shift(&newer.left, &returned, sizeof returned, -1));
    now = newer.own.step == NONE ? returned : newer.own;
    if (now.step != step) {
        fprintf(stderr, "the cells of rank %d are lost, since no neighbour has a copy\n",
                tutti_comm_rank(comm));
        exit(EXIT_FAILURE);
    }
    now.replacements += lost;
    return TUTTI_OK;
}

static tutti_status_t report(void)
{
    uint64_t hash = (uint64_t)tutti_comm_rank(comm);

    for (int i = 0; i < CELLS; i++) {
        uint64_t bits;

        memcpy(&bits, &now.cells[i], sizeof bits);
        hash = (hash ^ bits) * 0x100000001b3;
    }
    TRY(tutti_allreduce(comm, &hash, &hash, 1, TUTTI_UINT64, TUTTI_BXOR, NULL));
    if (tutti_comm_rank(comm) == 0)
        printf("after %d replacements, the cells have the bits %016" PRIx64 "\n", now.replacements,
               hash);
    return TUTTI_OK;
}

static tutti_status_t solve(bool has_restored, int fatal_step)
{
    if (has_restored)
        TRY(roll_back());
    while (now.step < STEPS) {
        if (now.step % STEPS_PER_CHECKPOINT == 0)
            TRY(save());
        if (now.step == fatal_step)
            raise(SIGKILL);
        TRY(advance());
    }
    return report();
}

int main(int argc, char **argv)
{
    bool has_spares = argc > 2 && strcmp(argv[1], "--spares") == 0;
    tutti_comm_params_t params = {.struct_size = sizeof params,
                                  .spares = has_spares ? strtoul(argv[2], NULL, 10) : 0};
    char **victims = argv + (has_spares ? 3 : 1);
    int fatal_step = NONE;
    tutti_status_t status;

    check(tutti_comm_create(&params, &comm));
    if (!comm)
        return EXIT_SUCCESS; /* a spare that was not needed */

    bool has_restored = tutti_comm_is_replacement(comm);
    for (int i = 0; !has_restored && victims[i]; i++)
        if (strtol(victims[i], NULL, 10) == tutti_comm_rank(comm))
            fatal_step = (i + 1) * STEPS_BETWEEN_DEATHS;
    for (int i = 0; i < CELLS; i++)
        now.cells[i] = (tutti_comm_rank(comm) * CELLS + i) % 97;

    while ((status = solve(has_restored, fatal_step)) == TUTTI_ERR_PEER_FAILED) {
        tutti_comm_t *whole;

        if (tutti_comm_rank(comm) == 0)
            fprintf(stderr, "step %d: %s\n", now.step, tutti_last_error());
        check(tutti_comm_restore(comm, PATIENCE_SECONDS, &whole));
        tutti_comm_destroy(comm);
        comm = whole;
        has_restored = true;
    }
    check(status);
    check(tutti_comm_destroy(comm));
    return EXIT_SUCCESS;
}
