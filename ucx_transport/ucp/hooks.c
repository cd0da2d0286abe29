#include "ucx_transport/ucp/hooks.h"

#include <dlfcn.h>
#include <fenv.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucs/debug/debug.h>
#include <ucs/debug/log_def.h>

#include "util/c_locale.h"
#include "util/process.h"

/* What a context and a worker take. The base covers shared memory and loopback. */
#define BASE_DESCRIPTORS 16
#define INTERFACE_DESCRIPTORS 3
#define RDMA_PORT_DESCRIPTORS 16
#define WORKER_BYTES (12 * TT_MIB)

#define MOST_SPARE_DESCRIPTORS 32

static _Thread_local const tt_log_t *muted_to;
static _Thread_local char muted_error[256];
static _Thread_local tt_ucx_unknown_t muted_unknown;
static _Thread_local locale_t own_locale;
static _Thread_local fenv_t own_fenv;

static atomic_int workers;
static atomic_uint descriptor_shortages;

/* What UCX prints, on any thread, when it tries to reach a process that has gone. The operation
 * fails as well, or was not needed. */
static bool is_about_a_lost_peer(const char *text)
{
    static const char *const words[] = {
        "connection establishment for", "mm ep failed to connect",
        "shmat(shmid=", "open(file_name=/proc/", "failed to send wakeup signal",
        "Connection refused", "Connection reset by", "failed to prepare AM data", "Broken pipe",
        /* 1.22's keepalive has found the same death as TCP, a moment later. */
        "isn't associated with any UCP endpoint",
        /* A packet of the TCP handshake could not be sent; 1.13 has lost its name. */
        ": UCT_TCP_CM_CONN_", ": UNKNOWN ("};

    for (size_t i = 0; i < TT_COUNT(words); i++)
        if (strstr(text, words[i]))
            return true;
    return false;
}

static void note_unknown_names(const char *text)
{
    if (!strstr(text, "not available, please use"))
        return;
    if (strstr(text, "network device") == text)
        snprintf(muted_unknown.devices, sizeof muted_unknown.devices, "%s", text);
    else if (strstr(text, "transport") == text)
        snprintf(muted_unknown.transports, sizeof muted_unknown.transports, "%s", text);
}

static ucs_log_func_rc_t filter(const char *file, unsigned line, const char *function,
                                ucs_log_level_t level, const ucs_log_component_config_t *component,
                                const char *format, va_list values)
{
    char text[sizeof muted_error];

    (void)file, (void)line, (void)function, (void)component;
    if (level != UCS_LOG_LEVEL_ERROR && level != UCS_LOG_LEVEL_WARN)
        return UCS_LOG_FUNC_RC_CONTINUE;
    tt_vformat(text, sizeof text, format, values);
    if (strstr(text, "open files"))
        descriptor_shortages++;
    if (!muted_to)
        return workers > 0 && is_about_a_lost_peer(text) && !getenv("UCX_LOG_LEVEL")
                   ? UCS_LOG_FUNC_RC_STOP
                   : UCS_LOG_FUNC_RC_CONTINUE;
    if (!*muted_error)
        snprintf(muted_error, sizeof muted_error, "%s", text);
    note_unknown_names(text);
    tt_log(muted_to, TT_LOG_DEBUG, "UCX: %s", text);
    return UCS_LOG_FUNC_RC_STOP;
}

/* UCX reads its settings with sscanf and strcasecmp, and computes with infinities. */
void tt_ucx_mute(const tt_log_t *log)
{
    if (log && !muted_to) {
        tt_reserve_standard_streams();
        own_locale = uselocale(tt_c_locale());
        feholdexcept(&own_fenv);
    } else if (!log && muted_to) {
        fesetenv(&own_fenv);
        uselocale(own_locale);
    }
    muted_to = log;
    if (log)
        *muted_error = *muted_unknown.devices = *muted_unknown.transports = '\0';
}

void tt_ucx_count_workers(int change)
{
    workers += change;
}

unsigned tt_ucx_descriptor_shortages(void)
{
    return atomic_load_explicit(&descriptor_shortages, memory_order_relaxed);
}

bool tt_ucx_has_room_to_connect(int peers)
{
    bool has_room =
        tt_probe_descriptors(1 + (int)tt_min((size_t)peers, MOST_SPARE_DESCRIPTORS)) == TUTTI_OK;

    descriptor_shortages += !has_room;
    return has_room;
}

tutti_status_t tt_ucx_check_limits(int interfaces, int rdma_ports)
{
    tutti_status_t status = tt_probe_descriptors(
        BASE_DESCRIPTORS + interfaces * INTERFACE_DESCRIPTORS + rdma_ports * RDMA_PORT_DESCRIPTORS);

    if (status == TUTTI_OK)
        status = tt_probe_threads(1);
    if (status == TUTTI_OK)
        status = tt_probe_memory(WORKER_BYTES);
    return status == TUTTI_OK ? status
                              : tt_fail(status, "no room to start UCX: %s", tutti_last_error());
}

const char *tt_ucx_muted_error(void)
{
    return muted_error;
}

const tt_ucx_unknown_t *tt_ucx_muted_unknown(void)
{
    return &muted_unknown;
}

static const void *library_of(const void *code)
{
    Dl_info found;

    return dladdr(code, &found) ? found.dli_fbase : NULL;
}

/* UCX puts back the handler that it replaced, whatever is installed now. If another library loaded
 * UCX earlier, the program may have installed a newer one since. */
static void take_back_signal(int number)
{
    struct sigaction action;

    if (sigaction(number, NULL, &action) == 0 &&
        library_of((const void *)action.sa_handler) ==
            library_of((const void *)ucs_debug_disable_signal))
        ucs_debug_disable_signal(number);
}

/* UCX takes these signals as it loads. They go back to their earlier handlers, unless the user has
 * asked for UCX's. */
__attribute__((constructor)) static void on_load(void)
{
    static const int error_signals[] = {SIGILL, SIGSEGV, SIGBUS, SIGFPE};
    static const tt_log_t silent = {.level = TT_LOG_ERROR};

    ucs_log_push_handler(filter);
    muted_to = &silent; /* not tt_ucx_mute: merely loading Tutti opens no descriptor */
    if (!getenv("UCX_ERROR_SIGNALS") && !getenv("UCX_HANDLE_ERRORS"))
        for (size_t i = 0; i < TT_COUNT(error_signals); i++)
            take_back_signal(error_signals[i]);
    if (!getenv("UCX_DEBUG_SIGNO"))
        take_back_signal(SIGHUP);
    muted_to = NULL;
}
