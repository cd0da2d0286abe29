/* The file is whole JSON at every moment, so that it needs no closing by a process that is killed.
 * It is an array padded with blanks, and each event is written over some of them, on a line of its
 * own. No event crosses the border between two blocks: a signal cannot cut a write within one page,
 * and at the size limit the oldest block can be overwritten. Viewers sort events by their times. */
#include "job/trace.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "net/address.h"
#include "util/system.h"
#include "util/text.h"

#define BLOCK_BYTES (4 * TT_KIB)
#define MOST_NEW_BLOCKS 64
#define KNOWN_TRACKS 1024
#define ENDING "]}\n"
#define ENDING_BYTES (sizeof ENDING - 1)
#define LEAST_LIMIT (64 * TT_KIB)

struct tt_trace {
    pthread_mutex_t lock;
    const tt_log_t *log;
    int process;
    int fd;             /* -1 after a failed write */
    size_t blocks;      /* in the file; the ending follows them */
    size_t most_blocks; /* within the limit */
    size_t block;       /* the one being filled; block 0 names the process, and is never reused */
    size_t used;        /* of that block */
    size_t dirty;       /* from `used` up to here, it holds text that must be blanked */
    bool has_wrapped;
    uint32_t known_tracks[KNOWN_TRACKS];
    char line[BLOCK_BYTES];
};

static void write_at(tt_trace_t *trace, size_t offset, const char *text, size_t bytes)
{
    for (size_t written = 0; written < bytes && trace->fd >= 0;) {
        ssize_t more =
            pwrite(trace->fd, text + written, bytes - written, (off_t)(offset + written));

        if (more >= 0) {
            written += (size_t)more;
        } else if (errno != EINTR) {
            tt_log(trace->log, TT_LOG_WARN, "TUTTI_TRACE's file ends early: %m");
            close(trace->fd);
            trace->fd = -1;
        }
    }
}

/* The new blanks go after the old ending, so the file lacks an ending only between two short
 * writes.
 */
static void grow(tt_trace_t *trace)
{
    size_t end = trace->blocks * BLOCK_BYTES;
    size_t more =
        tt_min(tt_clamp(trace->blocks, 1, MOST_NEW_BLOCKS), trace->most_blocks - trace->blocks);
    char blanks[BLOCK_BYTES];

    memset(blanks, ' ', sizeof blanks);
    for (size_t i = 0; i < more; i++)
        write_at(trace, end + ENDING_BYTES + i * BLOCK_BYTES, blanks, BLOCK_BYTES);
    trace->blocks += more;
    write_at(trace, end, blanks, ENDING_BYTES);
    write_at(trace, trace->blocks * BLOCK_BYTES, ENDING, ENDING_BYTES);
}

static void blank_rest(tt_trace_t *trace)
{
    char blanks[BLOCK_BYTES];

    memset(blanks, ' ', trace->dirty - trace->used);
    write_at(trace, trace->block * BLOCK_BYTES + trace->used, blanks, trace->dirty - trace->used);
}

static void go_to_next_block(tt_trace_t *trace)
{
    blank_rest(trace);
    if (++trace->block == trace->most_blocks) {
        if (!trace->has_wrapped)
            tt_log(trace->log, TT_LOG_WARN,
                   "the trace has reached TUTTI_TRACE_LIMIT; new events now replace the oldest");
        trace->has_wrapped = true;
        trace->block = 1;
        memset(trace->known_tracks, 0, sizeof trace->known_tracks);
    } else if (trace->block == trace->blocks) {
        grow(trace);
    }
    trace->used = 0;
    trace->dirty = trace->has_wrapped ? BLOCK_BYTES : 0;
}

static TT_PRINTF(3, 4) void add(tt_trace_t *trace, bool is_kept, const char *format, ...)
{
    va_list values;

    va_start(values, format);

    size_t length = (size_t)vsnprintf(trace->line, sizeof trace->line, format, values);
    va_end(values);
    TT_ASSERT(length < BLOCK_BYTES);
    if (trace->used + length > BLOCK_BYTES)
        go_to_next_block(trace);

    size_t padded = tt_max(length, trace->dirty - trace->used);
    memset(trace->line + length, ' ', padded - length);
    write_at(trace, trace->block * BLOCK_BYTES + trace->used, trace->line, padded);
    trace->dirty = trace->used + length;
    if (is_kept)
        trace->used += length;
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

/* tutti-trace reads from this which files share a clock, and roughly how their clocks differ. */
static void describe_clock(tt_trace_t *trace)
{
    struct stat time_namespace = {0};
    struct timespec wall;
    tt_identity_t identity;

    tt_identify(&identity);
    stat("/proc/self/ns/time", &time_namespace);
    clock_gettime(CLOCK_REALTIME, &wall);

    long long ahead = wall.tv_sec * 1000000000LL + wall.tv_nsec - (long long)(tt_now() * 1e9);
    add(trace, true,
        ",{\"ph\":\"M\",\"name\":\"process_labels\",\"pid\":%d,\"args\":{\"labels\":\"pid %d on "
        "host %s\"}}\n"
        ",{\"ph\":\"M\",\"name\":\"tutti_clock\",\"pid\":%d,\"args\":{\"clock\":\"%016" PRIx64
        "\",\"wall_ahead_ns\":%lld}}\n",
        trace->process, (int)getpid(), tt_json(identity.name).text, trace->process,
        tt_mix(identity.host, time_namespace.st_ino), ahead);
}

tutti_status_t tt_trace_open(const tt_settings_t *settings, const tt_log_t *log,
                             tt_trace_t **result)
{
    char path[PATH_MAX];

    if (settings->trace_limit < LEAST_LIMIT)
        return tt_fail(TUTTI_ERR_INVALID,
                       "TUTTI_TRACE_LIMIT=%zu is not valid; allowed: 64k or more",
                       settings->trace_limit);

    tt_trace_t *trace = calloc(1, sizeof *trace);
    if (!trace)
        return tt_no_memory("the trace");
    trace->fd = create_file(settings->trace, log->rank, path);
    if (trace->fd < 0) {
        tt_set_system_error("TUTTI_TRACE: cannot create %s", path);
        free(trace);
        return TUTTI_ERR_SYSTEM;
    }
    trace->log = log;
    trace->process = log->rank + 1;
    trace->most_blocks = (settings->trace_limit - ENDING_BYTES) / BLOCK_BYTES;
    pthread_mutex_init(&trace->lock, NULL);
    grow(trace);
    add(trace, true,
        "{\"traceEvents\":[\n"
        "{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":%d,\"args\":{\"name\":\"rank %d %s\"}}\n",
        trace->process, log->rank, tt_json(log->name).text);
    describe_clock(trace);
    go_to_next_block(trace);
    *result = trace;
    return TUTTI_OK;
}

void tt_trace_close(tt_trace_t *trace)
{
    if (!trace)
        return;

    size_t end = trace->block * BLOCK_BYTES + trace->used;
    blank_rest(trace);
    if (!trace->has_wrapped && trace->fd >= 0 && ftruncate(trace->fd, (off_t)end) == 0)
        write_at(trace, end, ENDING, ENDING_BYTES);
    if (trace->fd >= 0)
        close(trace->fd);
    pthread_mutex_destroy(&trace->lock);
    free(trace);
}

static uint32_t row_of(tt_track_t track)
{
    return (uint32_t)(tt_mix_text(track.comm, track.name) >> 34) + 1;
}

void tt_trace_span(tt_trace_t *trace, tt_track_t track, const tt_trace_span_t *span)
{
    uint32_t row = row_of(track);
    long long start = (long long)(span->begin * 1e9);
    long long length = (long long)(span->end * 1e9) - start;

    pthread_mutex_lock(&trace->lock);
    if (trace->known_tracks[row % KNOWN_TRACKS] != row)
        add(trace, true,
            ",{\"ph\":\"M\",\"name\":\"thread_name\",\"pid\":%d,\"tid\":%u,"
            "\"args\":{\"name\":\"%s\"}}\n",
            trace->process, row, tt_json(track.name).text);
    trace->known_tracks[row % KNOWN_TRACKS] = row;
    /* Times are in microseconds. %f would follow the host program's locale. */
    add(trace, !span->is_unfinished,
        ",{\"ph\":\"X\",\"name\":\"%s\",\"pid\":%d,\"tid\":%u,\"ts\":%lld.%03lld,"
        "\"dur\":%lld.%03lld%s%s%s}\n",
        tt_json(span->name).text, trace->process, row, start / 1000, start % 1000, length / 1000,
        length % 1000, span->args ? ",\"args\":{" : "", span->args ? span->args : "",
        span->args ? "}" : "");
    pthread_mutex_unlock(&trace->lock);
}

/* A viewer attaches each end to the span around it, so the end moves a little way into its span. */
void tt_trace_arrow(tt_trace_t *trace, tt_track_t track, uint64_t id, bool is_head, double time)
{
    long long at = (long long)(time * 1e9) + (is_head ? -5 : 5);

    pthread_mutex_lock(&trace->lock);
    add(trace, true,
        ",{\"ph\":%s,\"cat\":\"arrow\",\"name\":\"arrow\",\"id\":\"%#llx\",\"pid\":%d,"
        "\"tid\":%u,\"ts\":%lld.%03lld}\n",
        is_head ? "\"f\",\"bp\":\"e\"" : "\"s\"", (unsigned long long)id, trace->process,
        row_of(track), at / 1000, at % 1000);
    pthread_mutex_unlock(&trace->lock);
}
