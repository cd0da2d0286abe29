/* What the program that started this process says about the job. */
#ifndef TT_BOOTSTRAP_LAUNCHER_H
#define TT_BOOTSTRAP_LAUNCHER_H

#include "bootstrap/root.h"

/* What a launcher's key-value service carries. Every rank gives its place, and rank 0 an
 * unique id. Rank 0 learns whether any rank is elsewhere, and the others get the unique id. */
typedef struct {
    int rank;
    int size;
    double timeout;
    uint64_t netns;
    bool spans_hosts;
    tt_unique_id_t unique_id;
} tt_handout_t;

typedef struct {
    const char *name; /* NULL if there is no launcher */
    int rank;
    int size;
    bool on_one_host;
    char job[TT_TEXT_BYTES]; /* the same on all ranks, and different for each job */
    char root_host[256];     /* rank 0's, or "" */
    tutti_status_t (*hand_out)(
        tt_handout_t *handout); /* NULL if it has no service that we can use */
    const char *obstacle;       /* why not */
} tt_launcher_t;

tutti_status_t tt_detect_launcher(const tt_settings_t *settings, tt_launcher_t *launcher);

/* The first host of a Slurm list such as "node[03-05,9],login". */
bool tt_first_slurm_host(const char *list, char *host, size_t capacity);

/* Each may be used once in a process. */
tutti_status_t tt_pmi_hand_out(tt_handout_t *handout);
tutti_status_t tt_pmix_hand_out(tt_handout_t *handout);

/* NULL if libpmix is there; otherwise why it is not. */
const char *tt_pmix_load(void);

#endif
