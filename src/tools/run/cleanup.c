/* Leaves nothing behind. */
#include <dirent.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/run/run.h"
#include "util/parse.h"

static pid_t parent_of(int pid)
{
    char text[256];
    const char *name_end = NULL;
    FILE *file;

    snprintf(text, sizeof(text), "/proc/%d/stat", pid);
    file = fopen(text, "re");
    if (!file)
        return 0;
    text[fread(text, 1, sizeof(text) - 1, file)] = '\0';
    fclose(file);
    name_end = strrchr(text, ')');
    return name_end ? (pid_t)strtol(name_end + strlen(") S "), NULL, 10) : 0;
}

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
        if (tt_parse_int(entry->d_name, 1, INT_MAX, &pid) && parent_of(pid) == getpid())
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
