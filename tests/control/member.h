/* A rank that has a control plane and no engine. */
#ifndef TEST_MEMBER_H
#define TEST_MEMBER_H

#include "bootstrap/bootstrap.h"
#include "control/control.h"
#include "support/harness.h"

typedef struct {
    tt_settings_t settings;
    tt_watch_t watch;
    tt_monitor_options_t options;
    tt_control_t *control;
    int *holders; /* how many members share the control plane */
    tt_monitor_t *monitor;
    atomic_int wakes;
    int rank;
    int size;
} member_t;

/* Loads the settings of the environment and of `params`, which may be NULL. */
member_t *new_member(const tutti_comm_params_t *params);
void free_member(member_t *member);

tutti_status_t try_join(member_t *member, const tutti_comm_params_t *params);
member_t *join(const tutti_comm_params_t *params);
/* `ranks` are the parent's. */
tutti_status_t try_derive(member_t *parent, const int *ranks, int size, member_t *part);
member_t *derive(member_t *parent, const int *ranks, int size);
tutti_status_t try_shrink(member_t *failed, member_t *next);
member_t *shrink(member_t *failed);

/* The last member to leave takes the process out of the job. */
tutti_status_t try_leave(member_t *member, bool verified);

/* Leaves without a fault, and frees the member. */
void leave(member_t *member);
/* The same after a fault. */
void leave_failed(member_t *member);

/* Checks an allgather of `bytes` from each rank, which is also a barrier. */
void check_allgather(member_t *member, size_t bytes);

/* Journals an allreduce of float32 as started and completed. */
uint64_t allreduce(member_t *member, size_t count, tutti_op_t op);

tutti_status_t await_fault(member_t *member);
void check_words(const char *words);
void check_no_words(const char *words);

/* For ranks to wait for each other through shared_memory(). */
void await_count(atomic_int *counter, int count);

/* A loopback port that was free a moment ago. */
int free_port(void);

int count_entries(const char *directory);

/* Listening TCP sockets of this process, and how many of them are not on loopback. */
int count_tcp_listeners(int *exposed);

#endif
