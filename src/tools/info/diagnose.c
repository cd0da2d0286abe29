/* --check: the usual troubles, each with its remedy. */
#include <stdarg.h>
#include <string.h>

#include "tools/info/info.h"

/* Rules of thumb with room to spare, not limits of the library. */
#define ENOUGH_LOCKABLE_BYTES (1024 * TT_MIB)
#define SHM_BYTES_PER_RANK (16 * TT_MIB)
#define FEW_DESCRIPTORS 1024
#define FEWEST_RANKS_ASSUMED 8

typedef enum { OK, NOTE, PROBLEM } verdict_t;

typedef struct {
    const info_host_t *host;
    FILE *out;
    bool has_active_port;
    int problems;
} diagnosis_t;

TT_PRINTF(3, 4) static void say(diagnosis_t *diagnosis, verdict_t verdict, const char *format, ...)
{
    static const char *const words[] = {[OK] = "ok", [NOTE] = "note", [PROBLEM] = "PROBLEM"};
    va_list values;

    fprintf(diagnosis->out, "%-8s", words[verdict]);
    va_start(values, format);
    vfprintf(diagnosis->out, format, values);
    va_end(values);
    /* A launcher mixes the lines of many hosts. */
    if (verdict == PROBLEM)
        fprintf(diagnosis->out, " [on %s]", diagnosis->host->name);
    fputc('\n', diagnosis->out);
    diagnosis->problems += verdict == PROBLEM;
}

static bool is_offered(const info_host_t *host, const char *device)
{
    for (size_t i = 0; i < host->resource_count; i++)
        if (strcmp(host->resources[i].device, device) == 0)
            return true;
    return false;
}

static void check_port(diagnosis_t *diagnosis, const tt_port_t *port)
{
    info_text_t name = info_port_name(port);
    /* An adapter's second port is often left without a cable. */
    verdict_t unusable = diagnosis->has_active_port ? NOTE : PROBLEM;

    if (port->error)
        say(diagnosis, unusable, "%s cannot be queried (%s): check access to /dev/infiniband",
            name.text, strerror(port->error));
    else if (strcmp(port->state, "init") == 0)
        say(diagnosis, unusable, "%s is in state init: start a subnet manager, such as opensm",
            name.text);
    else if (!port->active)
        say(diagnosis, unusable,
            "%s is %s: check the cable and the switch, and for RoCE that its interface is up",
            name.text, port->state);
    else if (diagnosis->host->is_starved)
        say(diagnosis, NOTE, "%s is active", name.text);
    else if (!is_offered(diagnosis->host, name.text))
        say(diagnosis, PROBLEM,
            "%s is active, but UCX %s offers no transport on it: use a UCX built with verbs "
            "(libuct_ib.so); UCX_LOG_LEVEL=debug shows why a port is skipped",
            name.text, diagnosis->host->ucx_version);
    else
        say(diagnosis, OK, "%s is active, and UCX can use it", name.text);
}

static void check_ports(diagnosis_t *diagnosis)
{
    const info_host_t *host = diagnosis->host;

    if (host->port_count == 0 && host->kernel_devices > 0)
        say(diagnosis, PROBLEM,
            "the kernel has RDMA devices, but libibverbs finds none: install ibverbs-providers, "
            "load the ib_uverbs module, and give a container /dev/infiniband");
    else if (host->port_count == 0)
        say(diagnosis, NOTE, "no RDMA device: ranks use shared memory here, and TCP between hosts");
    for (size_t i = 0; i < host->port_count; i++)
        check_port(diagnosis, &host->ports[i]);
}

static void check_memlock(diagnosis_t *diagnosis)
{
    size_t limit = diagnosis->host->lockable_bytes;

    if (limit == INFO_UNLIMITED)
        say(diagnosis, OK, "locked memory is unlimited");
    else if (diagnosis->host->port_count == 0)
        say(diagnosis, OK, "the memlock limit is %s, which matters only with RDMA",
            info_bytes(limit).text);
    else
        say(diagnosis, limit < ENOUGH_LOCKABLE_BYTES ? PROBLEM : NOTE,
            "the memlock limit is %s, and RDMA locks every buffer that it moves: set "
            "\"ulimit -l unlimited\" (limits.conf, systemd's LimitMEMLOCK, Docker's --ulimit)",
            info_bytes(limit).text);
}

static void check_shm(diagnosis_t *diagnosis)
{
    size_t ranks = tt_max(diagnosis->host->cpus, FEWEST_RANKS_ASSUMED);
    size_t free_bytes = diagnosis->host->shm_free_bytes;

    if (free_bytes >= ranks * SHM_BYTES_PER_RANK)
        say(diagnosis, OK, "/dev/shm has %s free", info_bytes(free_bytes).text);
    else
        say(diagnosis, PROBLEM,
            "/dev/shm has %s free; allow UCX's posix transport %s for %zu ranks: enlarge it "
            "(mount -o remount,size=..., Docker's --shm-size) or set UCX_TLS=^posix",
            info_bytes(free_bytes).text, info_bytes(ranks * SHM_BYTES_PER_RANK).text, ranks);
}

static void check_limits(diagnosis_t *diagnosis)
{
    const info_host_t *host = diagnosis->host;

    for (int limit = 0; limit < INFO_LIMITS; limit++)
        if (host->limit_errors[limit][0])
            say(diagnosis, PROBLEM, "%s: raise the limit where the ranks start",
                host->limit_errors[limit]);
    if (host->is_starved)
        return;
    say(diagnosis, OK, "descriptors, threads and memory suffice for a small job");
    if (host->descriptor_limit <= FEW_DESCRIPTORS)
        say(diagnosis, NOTE,
            "ulimit -n is %zu, and over TCP a rank needs descriptors for each peer: raise it for "
            "large jobs",
            host->descriptor_limit);
}

static void check_settings(diagnosis_t *diagnosis)
{
    if (diagnosis->host->launcher_error[0])
        say(diagnosis, PROBLEM, "%s", diagnosis->host->launcher_error);
    if (diagnosis->host->settings_error[0])
        say(diagnosis, PROBLEM, "%s", diagnosis->host->settings_error);
    else if (diagnosis->host->trial_error[0])
        say(diagnosis, PROBLEM, "no communicator can be made: %s", diagnosis->host->trial_error);
    else if (!diagnosis->host->is_starved)
        say(diagnosis, OK, "the settings are valid, and a communicator of one rank starts");
}

int info_diagnose(const info_host_t *host, FILE *out)
{
    diagnosis_t diagnosis = {.host = host, .out = out};

    for (size_t i = 0; i < host->port_count; i++)
        diagnosis.has_active_port |= host->ports[i].active;
    say(&diagnosis, NOTE, "this is host %s", host->name);
    check_ports(&diagnosis);
    check_memlock(&diagnosis);
    check_shm(&diagnosis);
    check_limits(&diagnosis);
    check_settings(&diagnosis);
    return diagnosis.problems;
}
