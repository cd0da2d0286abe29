/* What the files of tutti-top share. It exits if memory runs out. */
#ifndef TT_TOOLS_TOP_H
#define TT_TOOLS_TOP_H

#include "control/cause.h"
#include "control/query.h"
#include "control/stragglers.h"

#define TOP_CAUSES 4

void *top_allocate(size_t count, size_t bytes);

/* ---- attach.c ---- */

/* A job's ranks on this host, in the order in which they are asked. */
typedef struct {
    tt_query_name_t *names;
    size_t count;
} top_job_t;

typedef struct {
    top_job_t *jobs;
    size_t count;
    tt_query_name_t *names;
} top_jobs_t;

/* The jobs of which that process is a rank or, for 0, the user's jobs. Root's are all jobs. */
top_jobs_t top_find_jobs(int pid);
void top_free_jobs(top_jobs_t *jobs);

typedef enum {
    TOP_ANSWERED,
    TOP_STOPPED, /* no rank on this host answers */
    TOP_FAILED,  /* tutti_last_error() says why */
} top_outcome_t;

top_outcome_t top_ask(const top_job_t *job, tt_stream_t *answer);

/* ---- view.c ---- */

/* Ranks that are doing the same in one communicator. */
typedef struct {
    const char *state; /* one word */
    tt_text_t doing;
    int *ranks; /* job ranks, rising; of absent members, only those that are known */
    int rank_count;
    int count;
    int *awaited;
    int awaited_count;
    double shortest, longest;
    uint64_t fewest_calls, most_calls; /* completed */
} top_group_t;

typedef struct {
    const tt_item_t *first;
    bool is_stalled;
    bool is_unused;      /* just now: all its ranks are occupied with other communicators */
    top_group_t *groups; /* the largest first */
    size_t group_count;
} top_comm_t;

typedef struct {
    const tt_query_name_t *name;
    const tt_snapshot_t *snapshot; /* NULL if no rank on this host answers */
    int hosts;
    int cause_count;
    tt_cause_t causes[TOP_CAUSES];
    top_comm_t *comms; /* the stalled ones first and the unused last; otherwise by size */
    size_t comm_count;
    tt_stragglers_t stragglers;
    const char *period; /* that they are of */
} top_view_t;

/* `snapshot` and `earlier` may be NULL. */
void top_make_view(const top_job_t *job, const tt_snapshot_t *snapshot,
                   const tt_snapshot_t *earlier, top_view_t *view);
void top_free_view(top_view_t *view);

/* ---- table.c, json.c ---- */

/* Without `shows_all`, long lists are cut short. */
void top_print_table(FILE *file, const top_view_t *view, bool shows_all);
void top_print_json(FILE *file, const top_view_t *view);

/* ---- screen.c ---- */

void top_open_screen(void);
void top_close_screen(void);
/* Shows as much of the text as fits. */
void top_draw(const char *text);
/* Returns false if the user has quit meanwhile. */
bool top_pause(double seconds);

#endif
