#include "util/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include "util/c_locale.h"

static _Thread_local char last_error[TT_ERROR_BYTES];

/* Adds the limit unless it is infinite. The shell counts memory in KiB. */
static void add_limit(tt_limit_words_t *words, int resource, char option, rlim_t unit)
{
    size_t length = strlen(words->text);
    struct rlimit limit;

    if (getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
        snprintf(words->text + length, sizeof words->text - length, "%sulimit -%c is %llu",
                 length ? ", " : "", option, (unsigned long long)(limit.rlim_cur / unit));
}

tt_limit_words_t tt_limit_behind(int error)
{
    tt_limit_words_t limits = {""};
    tt_limit_words_t words = {""};

    if (error == ENFILE)
        return (tt_limit_words_t){" (the limit is the sysctl fs.file-max)"};
    if (error == EMFILE)
        add_limit(&limits, RLIMIT_NOFILE, 'n', 1);
    if (error == EAGAIN)
        add_limit(&limits, RLIMIT_NPROC, 'u', 1);
    if (error == EAGAIN || error == ENOMEM) {
        add_limit(&limits, RLIMIT_AS, 'v', TT_KIB);
        add_limit(&limits, RLIMIT_DATA, 'd', TT_KIB);
    }
    if (error == EAGAIN)
        snprintf(words.text, sizeof words.text, " (%.110s%sa cgroup's pids.max also counts)",
                 limits.text, *limits.text ? "; " : "");
    else if (*limits.text)
        snprintf(words.text, sizeof words.text, " (%.110s)", limits.text);
    return words;
}

static void record(const char *cause, const char *format, va_list values)
{
    char text[TT_ERROR_BYTES];
    int saved_errno = errno;
    size_t length = (size_t)tt_vformat(text, sizeof text, format, values);

    if (cause && length < sizeof text)
        snprintf(text + length, sizeof text - length, ": %s", cause);
    memcpy(last_error, text, strlen(text) + 1);
    errno = saved_errno;
}

void tt_set_error(const char *format, ...)
{
    va_list values;

    va_start(values, format);
    record(NULL, format, values);
    va_end(values);
}

void tt_set_system_error(const char *format, ...)
{
    int error = errno;
    char cause[256];
    va_list values;

    /* Only the caller knows whether EAGAIN comes from a limit. */
    snprintf(cause, sizeof cause, "%s%s", strerror_l(error, tt_c_locale()),
             error == EAGAIN ? "" : tt_limit_behind(error).text);
    errno = error;
    va_start(values, format);
    record(cause, format, values);
    va_end(values);
}

void tt_set_memory_error(const char *what)
{
    tt_set_error("out of memory for %s%s", what, tt_limit_behind(ENOMEM).text);
}

const char *tutti_last_error(void)
{
    return last_error;
}

const char *tutti_status_string(tutti_status_t status)
{
    static const char *const strings[] = {
        [TUTTI_OK] = "success",
        [TUTTI_ERR_INVALID] = "invalid argument or setting",
        [TUTTI_ERR_UNSUPPORTED] = "not supported",
        [TUTTI_ERR_NO_MEMORY] = "out of memory",
        [TUTTI_ERR_SYSTEM] = "system error",
        [TUTTI_ERR_TIMEOUT] = "timed out",
        [TUTTI_ERR_PEER_FAILED] = "a peer failed",
        [TUTTI_ERR_MISMATCH] = "ranks disagree",
        [TUTTI_ERR_ABORTED] = "aborted",
    };

    return (size_t)status < TT_COUNT(strings) ? strings[status] : "unknown status";
}
