/* What the program that started this process says about the job. */
#ifndef TT_BOOTSTRAP_LAUNCHER_H
#define TT_BOOTSTRAP_LAUNCHER_H

#include "bootstrap/root.h"

/* What a launcher's key-value service carries. Rank 0 publishes a unique id, which the others
 * get. They publish their network namespaces, from which rank 0 learns whether it needs TCP. */
typedef struct {
    int rank;
    int size;
    double timeout;
    uint64_t netns;
    bool spans_hosts;
    tt_unique_id_t unique_id;
} tt_id_exchange_t;

typedef struct {
    const char *name; /* NULL if there is no launcher */
    int rank;
    int size;
    bool on_one_host;
    const char *address;     /* TUTTI_ADDRESS, or "" if that is not meant for this job */
    char job[TT_TEXT_BYTES]; /* the same on all ranks, and different for each job */
    char root_host[256];     /* rank 0's, or "" */
    /* NULL if it has no key-value service that Tutti can use. */
    tutti_status_t (*exchange_id)(tt_id_exchange_t *exchange);
    const char *why_unusable;
} tt_launcher_t;

tutti_status_t tt_detect_launcher(const tt_settings_t *settings, tt_launcher_t *launcher);

/* Where it is unknown which of two is the inner one, the earlier is preferred. */
typedef enum {
    TT_LAUNCHER_TUTTI,
    TT_LAUNCHER_TORCHRUN,
    TT_LAUNCHER_OPEN_MPI,
    TT_LAUNCHER_PMI,
    TT_LAUNCHER_PMI_PORT,
    TT_LAUNCHER_SLURM,
    TT_LAUNCHER_RANK_ONLY, /* RANK and WORLD_SIZE without MASTER_ADDR */
    TT_LAUNCHER_NONE
} tt_launcher_kind_t;

/* nesting.c. Gives the innermost launcher, and the address for tt_launcher_t. */
tutti_status_t tt_choose_launcher(const tt_settings_t *settings, tt_launcher_kind_t *kind,
                                  const char **address);

/* The first host of a Slurm list such as "node[03-05,9],login". */
bool tt_first_slurm_host(const char *list, char *host, size_t capacity);

/* Each may be used once in a process. */
tutti_status_t tt_pmi_exchange_id(tt_id_exchange_t *exchange);
tutti_status_t tt_pmix_exchange_id(tt_id_exchange_t *exchange);

/* Loads libpmix and connects to its server, once. Returns NULL, or why that failed. */
const char *tt_pmix_connect(void);

#endif
