/* The serial reference: what each rank puts in, and what must come out. */
#ifndef TEST_REFERENCE_H
#define TEST_REFERENCE_H

#include "collectives/support/case.h"

/* A range of a buffer. It holds one block of the ranks first to last, reduced if it is an output.
 */
typedef struct {
    size_t offset; /* in elements */
    size_t count;
    int block;
    int first;
    int last;
    bool reduced;
} piece_t;

typedef struct {
    bool used;     /* if not, this rank may pass NULL */
    bool is_split; /* it has a piece for each rank */
    size_t extent;
    int count;
    piece_t pieces[CASE_MAX_RANKS];
} layout_t;

void lay_out(const case_t *c, int rank, int size, layout_t *input, layout_t *output);

/* A permutation of 0 to size - 1. The case's own seed gives the destinations of a permute. */
void shuffle(uint64_t seed, int size, int *order);

/* `data` is the piece's first element. */
void fill_piece(const case_t *c, const piece_t *piece, void *data);

/* The index of the first element that is not as it must be, or the piece's count. */
size_t first_wrong_element(const case_t *c, const piece_t *piece, const void *data);

/* Stores the element that belongs at an index. */
void expected_element(const case_t *c, const piece_t *piece, size_t index, void *element);

#endif
