#include "ucx_transport/ucp/lanes.h"

#include <stdio.h>
#include <string.h>

static bool is_reliable_adapter(const char *name)
{
    return strncmp(name, "rc_", 3) == 0 || strncmp(name, "dc_", 3) == 0;
}

/* UCX's old protocols list each kind of send, and the lanes of gets as "get[N]". The new ones list
 * nothing, and get over the lanes of the rendezvous. */
static bool serves_gets(const char *report, const char *line, const char *number)
{
    char label[32];

    snprintf(label, sizeof label, " get[%s]:", number);
    return strstr(report, "tag_send:") ? strstr(report, label) : strstr(line, " rma_bw#");
}

tt_lanes_t tt_lanes_parse(const char *report)
{
    tt_lanes_t lanes = {0};
    bool adapter_serves_gets = false;

    for (const char *at = report; (at = strstr(at, "lane[")); at++) {
        size_t used = strlen(lanes.names);
        char line[256], number[16], name[64];

        snprintf(line, sizeof line, "%.*s ", (int)strcspn(at, "\n"), at);
        if (sscanf(line, "lane[%15[0-9]]: %*[0-9]:%63s", number, name) != 2)
            continue;
        snprintf(lanes.names + used, sizeof lanes.names - used, "%s%s", used ? " " : "", name);
        if (strstr(line, " am "))
            snprintf(lanes.messages, sizeof lanes.messages, "%.*s", (int)strcspn(name, "/"), name);
        adapter_serves_gets |= is_reliable_adapter(name) && serves_gets(report, line, number);
    }
    lanes.has_rdma = adapter_serves_gets && is_reliable_adapter(lanes.messages);
    return lanes;
}
