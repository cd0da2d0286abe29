#include "bootstrap/environment.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/parse.h"
#include "util/process.h"

#define MAX_ANCESTORS 64

tt_launcher_variable_t tt_variable(const char *name)
{
    const char *value = getenv(name);
    tt_launcher_variable_t variable;

    tt_trim(value ? value : "", variable.text, sizeof variable.text);
    return variable;
}

bool tt_variable_is_set(const char *name)
{
    return *tt_variable(name).text != '\0';
}

int tt_variable_number(const char *name)
{
    int value;

    return tt_parse_int(tt_variable(name).text, 0, INT_MAX, &value) ? value : -1;
}

static bool is_current_value(const char *assignment, const char *name)
{
    const char *value = getenv(name);
    size_t length = strlen(name);

    return value && strncmp(assignment, name, length) == 0 && assignment[length] == '=' &&
           strcmp(assignment + length + 1, value) == 0;
}

/* /proc/PID/environ holds the environment as it was at exec. */
static bool was_started_with(pid_t pid, const char *const *names)
{
    char path[32];
    char *assignment = NULL;
    size_t capacity = 0;
    unsigned missing = 0;

    snprintf(path, sizeof path, "/proc/%d/environ", (int)pid);

    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    for (int i = 0; names[i]; i++)
        missing |= getenv(names[i]) ? 1U << i : 0;
    while (missing && getdelim(&assignment, &capacity, '\0', file) > 0)
        for (int i = 0; names[i]; i++)
            if (is_current_value(assignment, names[i]))
                missing &= ~(1U << i);
    free(assignment);
    fclose(file);
    return !missing;
}

/* This process's id as /proc knows it. getpid differs if /proc is that of an outer namespace. */
static pid_t id_in_proc(void)
{
    char text[16] = "";
    int pid;

    if (readlink("/proc/self", text, sizeof text - 1) < 0 || !tt_parse_int(text, 1, INT_MAX, &pid))
        return 0;
    return pid;
}

tt_origin_t tt_variables_origin(const char *const *names)
{
    tt_origin_t origin = {0};
    pid_t pid = id_in_proc();

    for (int depth = 1; pid > 0 && depth <= MAX_ANCESTORS; depth++, pid = tt_parent_of(pid))
        if (was_started_with(pid, names))
            origin = (tt_origin_t){depth, pid};
    return origin;
}
