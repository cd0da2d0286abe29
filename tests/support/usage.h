/* What this process uses. */
#ifndef TEST_USAGE_H
#define TEST_USAGE_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/harness.h"

/* A sanitizer takes memory of its own, and cannot do without it. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define IS_SANITIZED true
#else
#define IS_SANITIZED false
#endif

/* For a test whose ranks leave out their bound on memory under a sanitizer. */
static inline void say_if_memory_is_unchecked(void)
{
    if (IS_SANITIZED)
        skip_test("a sanitizer takes memory of its own, so the bound on memory is not checked");
}

/* A number from /proc/self/status, such as "Threads". Memory is in KiB. */
static inline long process_status(const char *field)
{
    FILE *file = fopen("/proc/self/status", "r");
    size_t length = strlen(field);
    char line[256];

    CHECK(file);
    do
        CHECK_THAT(fgets(line, sizeof line, file), "the status has no %s", field);
    while (strncmp(line, field, length) != 0 || line[length] != ':');
    fclose(file);
    return strtol(line + length + 1, NULL, 10);
}

#endif
