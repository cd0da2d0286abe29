#include "support/harness.h"

#include <CUnit/Basic.h>
#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define AUTOMAKE_SKIP 77

static char scratch[PATH_MAX];
static unsigned skipped;

void skip_test(const char *reason)
{
    static CU_pTest last;
    CU_pTest test = CU_get_current_test();

    if (skipped > 0 && test == last)
        return;
    last = test;
    printf("SKIPPED (%s) ", reason);
    skipped++;
}

void fail_rank(const char *file, int line, const char *format, ...)
{
    const char *rank = getenv("TUTTI_RANK");
    char text[2048];
    va_list values;

    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    fprintf(stderr, "%s:%d: rank %s: %s\n", file, line, rank ? rank : "in a thread", text);
    _exit(EXIT_FAILURE);
}

void check_status(const char *file, int line, tutti_status_t got, tutti_status_t expected,
                  const char *words)
{
    if (got != expected || !strstr(tutti_last_error(), words))
        fail_rank(file, line, "expected \"%s\" (%s), got \"%s\" (%s)",
                  tutti_status_string(expected), words, tutti_status_string(got),
                  tutti_last_error());
}

void *shared_memory(size_t bytes)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    CHECK(memory != MAP_FAILED);
    return memory;
}

const char *scratch_directory(void)
{
    return scratch;
}

void sleep_seconds(double seconds)
{
    struct timespec left = tt_timespec(seconds);

    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

int run_tests(int argc, char **argv, const test_t *tests, size_t count)
{
    const char *temporary = getenv("TMPDIR");

    snprintf(scratch, sizeof scratch, "%s/tutti-test-XXXXXX", temporary ? temporary : "/tmp");
    CHECK(mkdtemp(scratch) && CU_initialize_registry() == CUE_SUCCESS);
    setenv("UCX_NET_DEVICES", "lo", 0);
    setvbuf(stdout, NULL, _IONBF, 0);

    CU_pSuite suite = CU_add_suite(program_invocation_short_name, NULL, NULL);
    for (size_t i = 0; i < count; i++)
        if (argc < 2 || strstr(tests[i].name, argv[1]))
            CU_add_test(suite, tests[i].name, tests[i].run);
    CU_basic_set_mode(CU_BRM_VERBOSE);
    CU_basic_run_tests();

    unsigned ran = CU_get_number_of_tests_run();
    bool failed = ran == 0 || CU_get_number_of_failures() > 0;
    if (skipped > 0)
        printf("%u of %u tests were skipped, wholly or in part\n", skipped, ran);
    CU_cleanup_registry();
    nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    return failed ? EXIT_FAILURE : skipped == ran ? AUTOMAKE_SKIP : EXIT_SUCCESS;
}
