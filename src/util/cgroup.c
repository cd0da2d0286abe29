#include "util/cgroup.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef void (*visit_fn)(const char *directory, void *least);

/* Reads up to two numbers from a file. "max", -1 and a missing file give 0. */
static void read_numbers(const char *directory, const char *name, long long numbers[2])
{
    char path[PATH_MAX + 32];
    char line[64] = "";
    char *end;

    snprintf(path, sizeof path, "%s/%s", directory, name);

    FILE *file = fopen(path, "re");
    if (file && !fgets(line, sizeof line, file))
        *line = '\0';
    if (file)
        fclose(file);
    numbers[0] = strtoll(line, &end, 10);
    numbers[1] = strtoll(end, NULL, 10);
    numbers[0] = numbers[0] < 0 ? 0 : numbers[0];
}

static bool lists(const char *controllers, const char *controller)
{
    char list[256];
    char item[32];

    snprintf(list, sizeof list, ",%s,", controllers);
    snprintf(item, sizeof item, ",%s,", controller);
    return strstr(list, item) != NULL;
}

/* A limit can be set on the process's cgroup or on any above it. In a container the lower
 * directories may be missing, and the top one is then the container's own. */
static void visit_cgroups(const char *root, const char *controller, visit_fn visit, void *least)
{
    char line[PATH_MAX];
    char directory[PATH_MAX];

    snprintf(line, sizeof line, "%s/proc/self/cgroup", root);

    FILE *file = fopen(line, "re");
    while (file && fgets(line, sizeof line, file)) {
        char *path = line;

        strsep(&path, ":");

        const char *controllers = strsep(&path, ":");
        if (!path || (*controllers && !lists(controllers, controller)))
            continue;
        path[strcspn(path, "\n")] = '\0';
        for (char *slash = path + strlen(path); slash; slash = strrchr(path, '/')) {
            *slash = '\0';
            snprintf(directory, sizeof directory, "%s/sys/fs/cgroup/%s%s", root,
                     *controllers ? controller : "", path);
            visit(directory, least);
        }
    }
    if (file)
        fclose(file);
}

static void take_least_quota(const char *directory, void *least)
{
    tt_cpu_quota_t *quota = least;
    long long time[2];
    long long period[2];
    struct stat status;

    read_numbers(directory, "cpu.max", time);
    period[0] = time[1];
    if (time[0] == 0) {
        read_numbers(directory, "cpu.cfs_quota_us", time);
        read_numbers(directory, "cpu.cfs_period_us", period);
    }
    if (time[0] == 0 || period[0] <= 0 || stat(directory, &status) != 0)
        return;

    double cores = (double)time[0] / (double)period[0];
    if (quota->cores == 0 || cores <= quota->cores)
        *quota = (tt_cpu_quota_t){cores, status.st_ino};
}

tt_cpu_quota_t tt_cgroup_cpu_quota(const char *root)
{
    tt_cpu_quota_t quota = {0};

    visit_cgroups(root, "cpu", take_least_quota, &quota);
    return quota;
}

static void take_least_memory(const char *directory, void *least)
{
    long long bytes[2];

    read_numbers(directory, "memory.max", bytes);
    if (bytes[0] == 0)
        read_numbers(directory, "memory.limit_in_bytes", bytes);
    if (bytes[0] > 0)
        *(size_t *)least = tt_min(*(size_t *)least, (size_t)bytes[0]);
}

size_t tt_cgroup_memory_limit(const char *root)
{
    size_t limit = SIZE_MAX;

    visit_cgroups(root, "memory", take_least_memory, &limit);
    return limit;
}
