/* Compares ranks' arguments. Agreement costs one small allreduce; texts travel only if they differ.
 */
#include <stdio.h>
#include <stdlib.h>

#include "layers/common.h"

#define CLAUSE_BYTES 384

/* Boyer and Moore's vote: a rank of the majority, if there is one. */
static int usual_rank(const uint64_t *hashes, int size)
{
    int candidate = 0;
    int lead = 0;

    for (int rank = 0; rank < size; rank++) {
        if (lead == 0)
            candidate = rank;
        lead += hashes[rank] == hashes[candidate] ? 1 : -1;
    }
    return candidate;
}

static tutti_status_t find_sides(tutti_comm_t *comm, uint64_t hash, int *odd, int *usual)
{
    int size = tutti_comm_size(comm);
    uint64_t *hashes = calloc((size_t)size, sizeof *hashes);

    if (!hashes)
        return tt_comm_refuse(comm, tt_no_memory("the arguments of ranks that disagree"));

    tutti_status_t status = tutti_allgather(comm, &hash, hashes, 1, TUTTI_UINT64, NULL);
    *usual = usual_rank(hashes, size);
    for (*odd = 0; *odd < size - 1 && hashes[*odd] == hashes[*usual];)
        ++*odd;
    free(hashes);
    return status;
}

static tutti_status_t name_odd_rank(tutti_comm_t *comm, uint64_t hash, const char *what,
                                    const char *text)
{
    char clauses[2][CLAUSE_BYTES] = {"", ""};
    int ranks[2] = {0, 0};

    TT_TRY(find_sides(comm, hash, &ranks[0], &ranks[1]));
    for (int side = 0; side < 2; side++) {
        if (what)
            snprintf(clauses[side], CLAUSE_BYTES, "has %.255s as %.100s", text, what);
        else
            snprintf(clauses[side], CLAUSE_BYTES, "called %.255s", text);
        TT_TRY(tutti_broadcast(comm, clauses[side], clauses[side], CLAUSE_BYTES, TUTTI_UINT8,
                               ranks[side], NULL));
    }
    return tt_fail(TUTTI_ERR_MISMATCH, "ranks disagree: rank %d %s, but rank %d %s", ranks[0],
                   clauses[0], ranks[1], clauses[1]);
}

tutti_status_t tutti_comm_agree(tutti_comm_t *comm, const char *what, const char *text)
{
    TT_TRY(tt_need(comm));
    if (!text)
        return tt_comm_refuse(comm, tt_need(text));

    uint64_t hash = tt_mix_text(what ? tt_mix_text(0, what) : 0, text);
    /* The two maxima give the greatest hash and the least. */
    uint64_t bounds[2] = {hash, ~hash};

    TT_TRY(tutti_allreduce(comm, bounds, bounds, 2, TUTTI_UINT64, TUTTI_MAX, NULL));
    return bounds[0] == ~bounds[1] ? TUTTI_OK : name_odd_rank(comm, hash, what, text);
}
