/* Small steps that several layers take. */
#ifndef TT_LAYERS_COMMON_H
#define TT_LAYERS_COMMON_H

#include <search.h>

#include "api/extension.h"

#define tt_need(pointer) tt_check_given(#pointer, pointer)

/* Copies a caller's struct of type T, whose last field in the first release is `last`. */
#define tt_take_struct(T, last, copy, given)                                                       \
    ((given) ? tt_read_struct(#T, given, TT_SIZE_THROUGH(T, last), copy, sizeof(T))                \
             : tt_need(given))

/* A step's outcome, kept with its text while other calls run or for another thread. */
typedef struct {
    tutti_status_t status;
    char text[TT_ERROR_BYTES];
} tt_outcome_t;

/* Keeps the first failure only. */
void tt_outcome_keep(tt_outcome_t *outcome, tutti_status_t status);
tutti_status_t tt_outcome_give(const tt_outcome_t *outcome);

/* Called around a user's function, which `who` names. The text of its failure includes the last
 * error only if the function itself caused one. */
void tt_before_user_code(void);
tutti_status_t tt_after_user_code(tutti_status_t status, const char *who);

/* For the trees of <search.h>. Each item in them begins with its key. */
static inline void *tt_tree_find(const void *key, void *const *tree,
                                 int (*compare)(const void *, const void *))
{
    void **node = tfind(key, tree, compare);

    return node ? *node : NULL;
}

/* Any one item, or NULL if the tree is empty. */
static inline void *tt_tree_any(void *tree)
{
    return tree ? *(void **)tree : NULL;
}

/* For keys that are a uint64_t, and keys that are an array of char. */
int tt_compare_numbers(const void *left, const void *right);
int tt_compare_names(const void *left, const void *right);

#endif
