/* Launchers' variables, and how far up the tree of processes they were set. */
#ifndef TT_BOOTSTRAP_ENVIRONMENT_H
#define TT_BOOTSTRAP_ENVIRONMENT_H

#include <sys/types.h>

#include "util/settings.h"

typedef struct {
    char text[TT_TEXT_BYTES];
} tt_launcher_variable_t;

/* The value without the blanks around it; "" if it is not set. */
tt_launcher_variable_t tt_variable(const char *name);
bool tt_variable_is_set(const char *name);

/* -1 unless the value is a number, 0 or more. */
int tt_variable_number(const char *name);

/* The oldest of this process and its ancestors that was started with the values that some variables
 * have now. */
typedef struct {
    int depth; /* 1 for this process, 2 for its parent; 0 if none was started with them */
    pid_t pid;
} tt_origin_t;

/* `names` ends with NULL. Processes whose environment cannot be read are passed over. */
tt_origin_t tt_variables_origin(const char *const *names);

#endif
