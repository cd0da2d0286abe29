/* tutti-info gathers facts about the host, and then describes or diagnoses them. */
#ifndef TT_TOOLS_INFO_INFO_H
#define TT_TOOLS_INFO_INFO_H

#include <stdio.h>

#include "net/address.h"
#include "ucx_transport/devices/ports.h"
#include "ucx_transport/devices/resources.h"
#include "util/settings.h"

#define INFO_UNLIMITED SIZE_MAX

typedef enum { INFO_DESCRIPTORS, INFO_THREADS, INFO_MEMORY, INFO_LIMITS } info_limit_t;

typedef struct {
    char name[TT_HOST_NAME_BYTES];
    char limit_errors[INFO_LIMITS][TT_ERROR_BYTES]; /* empty where a small job has room */
    bool is_starved;         /* one of those is set, so UCX was not started */
    size_t descriptor_limit; /* or INFO_UNLIMITED */
    tt_port_t ports[TT_MAX_PORTS];
    size_t port_count;
    size_t kernel_devices; /* RDMA devices in sysfs, whether or not libibverbs can use them */
    tt_resource_t resources[TT_MAX_RESOURCES];
    size_t resource_count;
    const char *ucx_version;
    size_t lockable_bytes; /* or INFO_UNLIMITED */
    size_t shm_free_bytes; /* or INFO_UNLIMITED; 0 if /dev/shm cannot be written */
    size_t cpus;
    tt_settings_t settings;
    char settings_error[TT_ERROR_BYTES]; /* empty if the settings are valid */
    char launcher_error[TT_ERROR_BYTES]; /* empty unless two launchers contradict each other */
    char trial_error[TT_ERROR_BYTES];    /* empty unless info_try_communicator failed */
} info_host_t;

void info_gather(info_host_t *host);

/* A communicator of one rank starts UCX, and reads the settings that only it understands. */
void info_try_communicator(info_host_t *host);

void info_describe(const info_host_t *host, FILE *out);

/* Prints a line for each finding, and returns how many are problems. */
int info_diagnose(const info_host_t *host, FILE *out);

typedef struct {
    char text[96];
} info_text_t;

/* "64 MiB", or "unlimited". */
info_text_t info_bytes(size_t bytes);

/* "mlx5_0:1", as UCX names it. */
info_text_t info_port_name(const tt_port_t *port);

#endif
