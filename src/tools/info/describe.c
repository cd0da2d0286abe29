/* The listing. */
#include <string.h>
#include <unistd.h>

#include "reduce/reduce.h"
#include "tools/info/info.h"

#define PORT_COLUMNS "  %-16s %-8s %-10s %-11s %-5s %-5s %s\n"
#define SETTING_COLUMNS "  %-22s %-12s %s\n"

info_text_t info_bytes(size_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    info_text_t shown = {"unlimited"};
    double value = (double)bytes;
    size_t unit = 0;

    for (; value >= 1024 && unit + 1 < TT_COUNT(units); unit++)
        value /= 1024;
    if (bytes != INFO_UNLIMITED)
        snprintf(shown.text, sizeof shown.text, "%.4g %s", value, units[unit]);
    return shown;
}

info_text_t info_port_name(const tt_port_t *port)
{
    info_text_t name;

    if (port->number)
        snprintf(name.text, sizeof name.text, "%s:%d", port->device, port->number);
    else
        snprintf(name.text, sizeof name.text, "%s", port->device);
    return name;
}

static void describe_kernels(FILE *out)
{
    const tt_kernels_t *kernels;

    fprintf(out, "Reduction kernels: %s (this CPU runs", tt_kernels()->name);
    for (size_t i = 0; (kernels = tt_kernels_supported(i)); i++)
        fprintf(out, "%s %s", i ? "," : "", kernels->name);
    fputs(")\n", out);
}

static void describe_port(const tt_port_t *port, FILE *out)
{
    char rate[32] = "-", mtu[16], node[16] = "-";

    if (port->error) {
        fprintf(out, "  %-16s %s\n", info_port_name(port).text, strerror(port->error));
        return;
    }
    if (port->rate > 0)
        snprintf(rate, sizeof rate, "%g Gb/s", port->rate * 8 / 1e9);
    if (port->numa_node >= 0)
        snprintf(node, sizeof node, "%d", port->numa_node);
    snprintf(mtu, sizeof mtu, "%d", port->mtu);
    fprintf(out, PORT_COLUMNS, info_port_name(port).text, port->state, rate, port->link_layer, mtu,
            node, port->gid[0] ? port->gid : "-");
}

static void describe_ports(const info_host_t *host, FILE *out)
{
    fputs("\nRDMA ports\n", out);
    if (host->port_count == 0)
        fputs("  none\n", out);
    else
        fprintf(out, PORT_COLUMNS, "port", "state", "rate", "link layer", "MTU", "NUMA", "GID");
    for (size_t i = 0; i < host->port_count; i++)
        describe_port(&host->ports[i], out);
}

static bool same_transport(const info_host_t *host, size_t a, size_t b)
{
    return strcmp(host->resources[a].transport, host->resources[b].transport) == 0;
}

static void describe_resources(const info_host_t *host, FILE *out)
{
    fprintf(out, "\nTransports and devices that UCX %s offers\n", host->ucx_version);
    if (host->is_starved)
        fputs("  unknown: the limits leave UCX no room to start; see tutti-info --check\n", out);
    for (size_t i = 0; i < host->resource_count; i++) {
        size_t first = 0;

        while (!same_transport(host, first, i))
            first++;
        if (first < i)
            continue;
        fprintf(out, "  %-16s", host->resources[i].transport);
        for (size_t j = i; j < host->resource_count; j++)
            if (same_transport(host, i, j))
                fprintf(out, " %s", host->resources[j].device);
        fputc('\n', out);
    }
}

static void describe_ucx_variables(FILE *out)
{
    const char *heading = "\nUCX variables in the environment\n";

    for (char **variable = environ; *variable; variable++) {
        if (strncmp(*variable, "UCX_", 4) == 0) {
            fprintf(out, "%s  %s\n", heading, *variable);
            heading = "";
        }
    }
}

static void describe_settings(const info_host_t *host, FILE *out)
{
    char value[TT_TEXT_BYTES] = "?";

    fputs("\nSettings\n", out);
    fprintf(out, SETTING_COLUMNS, "name", "in force", "allowed");
    for (size_t i = 0; i < tt_setting_count; i++) {
        const tt_setting_t *setting = &tt_setting_table[i];

        if (!host->settings_error[0])
            tt_setting_format(setting, &host->settings, value, sizeof value);
        fprintf(out, SETTING_COLUMNS, setting->name, value[0] ? value : "-", setting->allowed);
    }
}

void info_describe(const info_host_t *host, FILE *out)
{
    fprintf(out, "Tutti %s\n", tutti_version());
    fprintf(out, "Host: %s\n", host->name);
    describe_kernels(out);
    fprintf(out, "Lockable memory: %s\n", info_bytes(host->lockable_bytes).text);
    fprintf(out, "Free in /dev/shm: %s\n", info_bytes(host->shm_free_bytes).text);
    describe_ports(host, out);
    describe_resources(host, out);
    describe_ucx_variables(out);
    describe_settings(host, out);
}
