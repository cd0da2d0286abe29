#include "util/settings.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/c_locale.h"
#include "util/log.h"
#include "util/parse.h"
#include "util/setting_kinds.h"

#define FIELD(kind, field) &tt_##kind##_setting, offsetof(tt_settings_t, field)
#define AGREED true
#define LOCAL false

const tt_setting_t tt_setting_table[] = {
    {"TUTTI_RANK", "", "0 to 1048575", FIELD(rank, rank), LOCAL,
     "This process's rank, to start ranks by hand."},
    {"TUTTI_SIZE", "", "1 to 1048576", FIELD(size, size), LOCAL,
     "The number of ranks, to start ranks by hand."},
    {"TUTTI_ADDRESS", "", "host:port, [v6]:port or a path", FIELD(text, address), LOCAL,
     "The root address: rank 0's host and port, or a path on a shared file system."},
    {"TUTTI_SECRET", "", "any text", FIELD(secret, secret), LOCAL,
     "The job secret that members prove to each other. tutti-run makes one."},
    {"TUTTI_RESPAWNED", "0", "0, 1", FIELD(flag, respawned), LOCAL,
     "Says that this process takes a failed one's place, so that its first bootstrap begins again "
     "if another rank fails meanwhile. tutti-run sets it."},
    {"TUTTI_INTERFACE", "", "an interface's name", FIELD(text, interface), LOCAL,
     "The network interface of the control plane, when the one found is wrong."},
    {"TUTTI_RAILS", "", "up to 4 interfaces, such as eth0,eth1", FIELD(text, rails), AGREED,
     "Spreads collectives over these networks by TCP, in place of UCX_NET_DEVICES."},
    {"TUTTI_FABRIC", "",
     "a list such as latency=12us,overhead=3us,rendezvous=0us,rank_rate=1.1GB/s,"
     "host_rate=2.3GB/s,local_rate=8GB/s,incast=5%; each at most once, with times up to 1000ms, "
     "rates from 0.01MB/s to 10000GB/s, and incast up to 1000%",
     FIELD(calibration, fabric), AGREED,
     "The network between hosts, for the cost model. tutti-perf calibrate measures it."},
    {"TUTTI_ALGO", "auto", "auto, an algorithm, or a list of rules", FIELD(text, algo), AGREED,
     "Forces algorithms: ring, or allreduce=ring,allgather=tree, also by size range."},
    {"TUTTI_HIERARCHY", "auto", "auto, off, host, or an arity from 2 to 1024",
     FIELD(hierarchy, hierarchy), AGREED,
     "Groups ranks by host, or as a tree of that arity. auto groups by cache, socket and host "
     "where it pays."},
    {"TUTTI_LINK", "auto", "auto, tag, read, mapped", FIELD(choice, link), AGREED,
     "How collectives travel. auto takes mapped inside a host and tag between hosts."},
    {"TUTTI_COPY", "auto", "auto, staged, kernel", FIELD(choice, copy), AGREED,
     "How ordinary buffers move inside a host. If process_vm_readv is allowed, auto uses it "
     "for large messages and windows, and for collectives where it measures faster than staging. "
     "staged never calls it; kernel uses it for all collectives."},
    {"TUTTI_SLICE", "0", "a size such as 256k, or 0", FIELD(bytes, slice), AGREED,
     "The most bytes of a block that one pipeline step moves. 0 leaves it to the cost model."},
    {"TUTTI_REPRODUCIBLE", "0", "0, 1", FIELD(flag, reproducible), AGREED,
     "Makes a reduced element depend only on its inputs and the number of ranks."},
    {"TUTTI_SYNC_SEND", "0", "0, 1", FIELD(flag, sync_send), LOCAL,
     "Makes every send wait until its receive has been called."},
    {"TUTTI_PROGRESS_THREAD", "0", "0, 1", FIELD(flag, progress_thread), LOCAL,
     "Runs non-blocking operations on a thread at once, and makes the communicator thread-safe."},
    {"TUTTI_TIMEOUT", "30m", "a time above 0 such as 90, 500ms or 2m, or off",
     FIELD(limit, timeout), LOCAL, "The longest wait for a live peer."},
    {"TUTTI_WARN_AFTER", "60s", "a time above 0 such as 90, 500ms or 2m, or off",
     FIELD(limit, warn_after), LOCAL,
     "The wait after which one warning says who is missing, and why."},
    {"TUTTI_SILENCE", "30s", "a time such as 90, 500ms or 2m; off or 0", FIELD(period, silence),
     LOCAL, "How long a stopped or cut-off rank may stay silent. Turn it off under a debugger."},
    {"TUTTI_LOG", "warn", "error, warn, info, debug", FIELD(choice, log), LOCAL,
     "What goes to standard error. info prints each choice of algorithm, link and UCX transport."},
    {"TUTTI_TRACE", "", "a path prefix", FIELD(text, trace), LOCAL,
     "Writes a timeline of each rank as Chrome trace JSON, to PREFIX.RANK.json. If that exists, "
     "to PREFIX.RANK.2.json, and so on. tutti-trace merges the files."},
    {"TUTTI_TRACE_LIMIT", "256M", "a size from 64k, such as 1G", FIELD(bytes, trace_limit), LOCAL,
     "The most bytes of a rank's trace. Beyond it, new events replace the oldest."},
    {"TUTTI_SUMMARY", "0", "0, 1", FIELD(flag, summary), AGREED,
     "Prints calls, bytes and time for each operation and size range, and the stragglers, to "
     "standard error when the job ends."},
    {"TUTTI_HCCL_ALGO", "mesh", "mesh, ring, tree", FIELD(choice, hccl_algo), AGREED,
     "The algorithm of the HCCL-style layer's orchestrated operators."},
    {"TUTTI_HCCL_CHECK", "0", "0, 1", FIELD(flag, hccl_check), AGREED,
     "Makes the HCCL-style layer give an error for a race, a deadlock, a read of unwritten memory "
     "or a record that nobody waited for."},
};

const size_t tt_setting_count = TT_COUNT(tt_setting_table);

static const tt_setting_t *find(const char *assignment)
{
    size_t length = strcspn(assignment, "=");

    for (size_t i = 0; i < tt_setting_count; i++) {
        const char *name = tt_setting_table[i].name;

        if (strlen(name) == length && strncmp(name, assignment, length) == 0)
            return &tt_setting_table[i];
    }
    return NULL;
}

static size_t edit_distance(const char *name, const char *typed, size_t typed_length)
{
    size_t row[32];
    size_t length = strlen(name);

    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (size_t i = 0; i < typed_length; i++) {
        size_t diagonal = row[0]++;

        for (size_t j = 1; j <= length; j++) {
            size_t replaced = diagonal + !tt_same_letters(&name[j - 1], &typed[i], 1);

            diagonal = row[j];
            row[j] = tt_min(replaced, tt_min(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

static void describe_unknown(const char *assignment, char *text, size_t capacity)
{
    size_t length = strcspn(assignment, "=");
    const char *nearest = tt_setting_table[0].name;

    for (size_t i = 1; i < tt_setting_count; i++) {
        const char *name = tt_setting_table[i].name;

        if (edit_distance(name, assignment, length) < edit_distance(nearest, assignment, length))
            nearest = name;
    }
    snprintf(text, capacity, "%.*s is no setting; the nearest is %s, and tutti-info lists them all",
             (int)tt_min(length, 100), assignment, nearest);
}

tutti_status_t tt_setting_find(const char *name, const tt_setting_t **setting)
{
    char text[256];

    *setting = find(name);
    if (*setting)
        return TUTTI_OK;
    describe_unknown(name, text, sizeof text);
    return tt_fail(TUTTI_ERR_INVALID, "%s", text);
}

static tutti_status_t assign(const tt_setting_t *setting, const char *value,
                             tt_settings_t *settings)
{
    char trimmed[TT_TEXT_BYTES];
    size_t length = tt_trim(value, trimmed, sizeof trimmed);

    if (length >= sizeof trimmed)
        return tt_fail(TUTTI_ERR_INVALID, "%s has %zu bytes; at most %zu are allowed",
                       setting->name, length, sizeof trimmed - 1);
    if (!setting->kind->parse(setting, length ? trimmed : setting->fallback,
                              (char *)settings + setting->offset))
        return tt_fail(TUTTI_ERR_INVALID, "%s=%.200s is not valid; allowed: %s", setting->name,
                       trimmed, setting->allowed);
    return TUTTI_OK;
}

static void warn_of_unknown_variables(const tt_settings_t *settings)
{
    static atomic_bool warned;
    tt_log_t log = {.level = (tt_log_level_t)settings->log, .rank = settings->rank};
    char text[256];

    if (atomic_load(&warned))
        return;
    for (char **variable = environ; variable && *variable; variable++) {
        if (strncmp(*variable, "TUTTI_", 6) != 0 || find(*variable))
            continue;
        describe_unknown(*variable, text, sizeof text);
        tt_log(&log, TT_LOG_WARN, "%s", text);
        atomic_store(&warned, true);
    }
}

tutti_status_t tt_settings_load(const char *const *overrides, tt_settings_t *settings)
{
    const char *values[TT_COUNT(tt_setting_table)];

    for (size_t i = 0; i < tt_setting_count; i++)
        values[i] = getenv(tt_setting_table[i].name);
    for (; overrides && *overrides; overrides++) {
        const tt_setting_t *setting;
        const char *equals = strchr(*overrides, '=');

        TT_TRY(tt_setting_find(*overrides, &setting));
        if (!equals)
            return tt_fail(TUTTI_ERR_INVALID, "%s has no value; write NAME=value", *overrides);
        values[setting - tt_setting_table] = equals + 1;
    }
    memset(settings, 0, sizeof *settings);
    for (size_t i = 0; i < tt_setting_count; i++)
        TT_TRY(assign(&tt_setting_table[i], values[i] ? values[i] : "", settings));
    warn_of_unknown_variables(settings);
    return TUTTI_OK;
}

void tt_setting_format(const tt_setting_t *setting, const tt_settings_t *settings, char *text,
                       size_t capacity)
{
    locale_t own = uselocale(tt_c_locale());

    setting->kind->format(setting, (const char *)settings + setting->offset, text, capacity);
    uselocale(own);
}
