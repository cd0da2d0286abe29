/* Limits are read from either version of cgroups, also from inside a container. */
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "support/harness.h"
#include "util/cgroup.h"

static char root[PATH_MAX];

static void put(const char *name, const char *text)
{
    char path[2 * PATH_MAX];

    snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }

    FILE *file = fopen(path, "w");
    CHECK(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void the_least_limit_above_the_process_counts(void)
{
    snprintf(root, sizeof root, "%s/version2", scratch_directory());
    put("proc/self/cgroup", "0::/job/step\n");
    put("sys/fs/cgroup/job/step/cpu.max", "max 100000\n");
    put("sys/fs/cgroup/job/step/memory.max", "max\n");
    CU_ASSERT(tt_cgroup_cpu_quota(root).cores == 0 && tt_cgroup_memory_limit(root) == SIZE_MAX);
    put("sys/fs/cgroup/job/cpu.max", "150000 100000\n");
    put("sys/fs/cgroup/cpu.max", "400000 100000\n");
    put("sys/fs/cgroup/job/memory.max", "4096\n");
    CU_ASSERT(tt_cgroup_cpu_quota(root).cores == 1.5 && tt_cgroup_memory_limit(root) == 4096);
}

static void a_container_sees_only_the_top_directory(void)
{
    snprintf(root, sizeof root, "%s/version1", scratch_directory());
    put("proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/abc\n");
    put("sys/fs/cgroup/cpu/cpu.cfs_period_us", "50000\n");
    put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
    CU_ASSERT(tt_cgroup_cpu_quota(root).cores == 0);
    put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "100000\n");
    CU_ASSERT(tt_cgroup_cpu_quota(root).cores == 2);
}

TEST_MAIN(TEST(the_least_limit_above_the_process_counts),
          TEST(a_container_sees_only_the_top_directory))
