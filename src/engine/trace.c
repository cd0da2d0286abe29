/* Written without stdio, whose buffer a forked child would flush a second time. */
#include "engine/trace.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define NAME_BYTES 256
#define EVENT_BYTES (8 * (size_t)NAME_BYTES)
#define KNOWN_TRACKS 1024

struct tt_trace {
    pthread_mutex_t lock;
    const tt_log_t *log;
    int rank;
    int fd; /* -1 after a failed write */
    uint32_t known_tracks[KNOWN_TRACKS];
    size_t used;
    char buffer[64 * TT_KIB];
};

static void write_out(tt_trace_t *trace)
{
    for (size_t written = 0; written < trace->used && trace->fd >= 0;) {
        ssize_t bytes = write(trace->fd, trace->buffer + written, trace->used - written);

        if (bytes >= 0) {
            written += (size_t)bytes;
        } else if (errno != EINTR) {
            tt_log(trace->log, TT_LOG_WARN, "TUTTI_TRACE's file ends early: %m");
            close(trace->fd);
            trace->fd = -1;
        }
    }
    trace->used = 0;
}

static TT_PRINTF(2, 3) void append(tt_trace_t *trace, const char *format, ...)
{
    va_list values;

    if (trace->used + EVENT_BYTES > sizeof trace->buffer)
        write_out(trace);
    va_start(values, format);
    trace->used += (size_t)vsnprintf(trace->buffer + trace->used, EVENT_BYTES, format, values);
    va_end(values);
}

static const char *escape(const char *text, char escaped[static 2 * NAME_BYTES])
{
    char *next = escaped;

    for (size_t i = 0; text[i] && i < NAME_BYTES - 1; i++) {
        if (text[i] == '"' || text[i] == '\\')
            *next++ = '\\';
        *next++ = (char)(text[i] >= ' ' && text[i] <= '~' ? text[i] : '?');
    }
    *next = '\0';
    return escaped;
}

static int create_file(const char *prefix, int rank, char path[static PATH_MAX])
{
    snprintf(path, PATH_MAX, "%s.%d.json", prefix, rank);
    for (int copy = 2;; copy++) {
        int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);

        if (fd >= 0 || errno != EEXIST)
            return fd;
        snprintf(path, PATH_MAX, "%s.%d.%d.json", prefix, rank, copy);
    }
}

tutti_status_t tt_trace_open(const char *prefix, int rank, const char *name, const tt_log_t *log,
                             tt_trace_t **result)
{
    tt_trace_t *trace = calloc(1, sizeof *trace);
    char escaped[2 * NAME_BYTES];
    char path[PATH_MAX];

    if (!trace)
        return tt_no_memory("the trace");
    trace->fd = create_file(prefix, rank, path);
    if (trace->fd < 0) {
        tt_set_system_error("TUTTI_TRACE: cannot create %s", path);
        free(trace);
        return TUTTI_ERR_SYSTEM;
    }
    trace->log = log;
    trace->rank = rank;
    pthread_mutex_init(&trace->lock, NULL);
    append(trace,
           "{\"traceEvents\":[\n"
           "{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":%d,\"args\":{\"name\":\"rank %d %s\"}}",
           rank + 1, rank, escape(name, escaped));
    *result = trace;
    return TUTTI_OK;
}

void tt_trace_close(tt_trace_t *trace)
{
    if (!trace)
        return;
    append(trace, "\n]}\n");
    write_out(trace);
    if (trace->fd >= 0)
        close(trace->fd);
    pthread_mutex_destroy(&trace->lock);
    free(trace);
}

static uint32_t row_of(const char *track)
{
    return (uint32_t)(tt_mix_text(0, track) >> 34) + 1;
}

void tt_trace_span(tt_trace_t *trace, const char *track, const char *name, const char *algorithm,
                   double begin, double end)
{
    uint32_t row = row_of(track);
    long long start = (long long)(begin * 1e9);
    long long length = (long long)(end * 1e9) - start;
    int process = trace->rank + 1;
    char text[2 * NAME_BYTES];

    pthread_mutex_lock(&trace->lock);
    if (trace->known_tracks[row % KNOWN_TRACKS] != row)
        append(trace,
               ",\n{\"ph\":\"M\",\"name\":\"thread_name\",\"pid\":%d,\"tid\":%u,"
               "\"args\":{\"name\":\"%s\"}}",
               process, row, escape(track, text));
    trace->known_tracks[row % KNOWN_TRACKS] = row;
    /* Times are in microseconds. %f would follow the host program's locale. */
    append(trace,
           ",\n{\"ph\":\"X\",\"name\":\"%s\",\"pid\":%d,\"tid\":%u,\"ts\":%lld.%03lld,"
           "\"dur\":%lld.%03lld",
           escape(name, text), process, row, start / 1000, start % 1000, length / 1000,
           length % 1000);
    if (algorithm)
        append(trace, ",\"args\":{\"algorithm\":\"%s\"}", algorithm);
    append(trace, "}");
    pthread_mutex_unlock(&trace->lock);
}

/* A viewer attaches each end to the span around it, so the end moves a little way into its span. */
void tt_trace_arrow(tt_trace_t *trace, const char *track, uint64_t id, bool is_head, double time)
{
    long long at = (long long)(time * 1e9) + (is_head ? -5 : 5);

    pthread_mutex_lock(&trace->lock);
    append(trace,
           ",\n{\"ph\":%s,\"cat\":\"arrow\",\"name\":\"arrow\",\"id\":\"%#llx\",\"pid\":%d,"
           "\"tid\":%u,\"ts\":%lld.%03lld}",
           is_head ? "\"f\",\"bp\":\"e\"" : "\"s\"", (unsigned long long)id, trace->rank + 1,
           row_of(track), at / 1000, at % 1000);
    pthread_mutex_unlock(&trace->lock);
}
