/* What this process's cgroups allow it, in either version of them. `root` is put before each path,
 * and is "" except in tests. */
#ifndef TT_UTIL_CGROUP_H
#define TT_UTIL_CGROUP_H

#include "util/base.h"

typedef struct {
    double cores;    /* 0 without a quota */
    uint64_t cgroup; /* the same for the processes of a host that share the quota */
} tt_cpu_quota_t;

tt_cpu_quota_t tt_cgroup_cpu_quota(const char *root);

/* In bytes; SIZE_MAX without a limit. */
size_t tt_cgroup_memory_limit(const char *root);

#endif
