/* Numbers that the kernel gives about devices. */
#ifndef TT_TRANSPORT_DEVICES_SYSFS_H
#define TT_TRANSPORT_DEVICES_SYSFS_H

#include <stdio.h>
#include <stdlib.h>

#include "util/c_locale.h"

/* The number with which the file begins, or 0. */
static inline double tt_sysfs_number(const char *path)
{
    FILE *file = fopen(path, "re");
    char line[64];
    double number =
        file && fgets(line, sizeof line, file) ? strtod_l(line, NULL, tt_c_locale()) : 0;

    if (file)
        fclose(file);
    return number;
}

#endif
