/* Leaves nothing behind. */
#include <dirent.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/run/run.h"
#include "util/parse.h"
#include "util/process.h"

/* A child keeps its number until it is reaped, so no other process can be hit. */
static int kill_children(void)
{
    DIR *processes = opendir("/proc");
    const struct dirent *entry;
    int killed = 0;
    int pid;

    if (!processes)
        return 0;
    while ((entry = readdir(processes)))
        if (tt_parse_int(entry->d_name, 1, INT_MAX, &pid) && tt_parent_of(pid) == getpid())
            killed += kill(pid, SIGKILL) == 0;
    closedir(processes);
    return killed;
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place)
{
    (void)facts;
    (void)kind;
    (void)place;
    remove(path);
    return 0;
}

void run_clean_up(const char *directory)
{
    int killed;

    /* The orphans of one round are the children of the next. */
    while ((killed = kill_children()) > 0)
        while (killed-- > 0)
            wait(NULL);
    nftw(directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}
