/* UCX looks for ucx.conf in five places, and has no call that says what it found there. So Tutti
 * has it print its options twice: as they are, and under a prefix that nobody uses. */
#include "ucx_transport/ucp/options.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucs/config/parser.h>

#include "ucx_transport/ucp/hooks.h"

#define IN_FORCE "UCX_"
#define UNUSED "UCXDEFAULT_"

/* Later versions of UCX take the last argument, a filter, and earlier ones ignore it. */
typedef void (*print_fn)(FILE *stream, const char *prefix, ucs_config_print_flags_t flags,
                         ucs_list_link_t *tables, const char *filter);

static char *print_options(const char *prefix)
{
    void (*volatile print)(void) = (void (*)(void))ucs_config_parser_print_all_opts;
    char *text = NULL;
    size_t bytes;
    FILE *stream = open_memstream(&text, &bytes);

    if (!stream)
        return NULL;
    fputc('\n', stream);
    ((print_fn)print)(stream, prefix, UCS_CONFIG_PRINT_CONFIG, &ucs_config_global_list, NULL);
    fclose(stream);
    return text;
}

/* The value ends with its line. It is "" if UCX has no such option. */
static const char *value_in(const char *text, const char *prefix, const char *name)
{
    char start[96];

    snprintf(start, sizeof start, "\n%s%s=", prefix, name);
    text = strstr(text, start);
    return text ? text + strlen(start) : "";
}

static const char *variable(const char *name)
{
    char full[96];

    snprintf(full, sizeof full, IN_FORCE "%s", name);
    return getenv(full);
}

/* The environment comes first, since UCX prints only the start of a long value. */
static void copy_value(const char *text, const char *name, char *copy, size_t capacity)
{
    const char *value = variable(name);

    if (!value)
        value = value_in(text, IN_FORCE, name);
    snprintf(copy, capacity, "%.*s", (int)strcspn(value, "\n"), value);
}

tutti_status_t tt_ucx_selection_read(const tt_log_t *log, tt_ucx_selection_t *selection)
{
    tt_ucx_mute(log);

    char *text = print_options(IN_FORCE);
    tt_ucx_mute(NULL);
    if (!text)
        return tt_no_memory("UCX's options");
    copy_value(text, "TLS", selection->transports, sizeof selection->transports);
    copy_value(text, "NET_DEVICES", selection->devices, sizeof selection->devices);
    free(text);
    if (!*selection->transports)
        snprintf(selection->transports, sizeof selection->transports, "all");
    if (strcmp(selection->devices, "all") == 0 && !variable("NET_DEVICES"))
        *selection->devices = '\0';
    return TUTTI_OK;
}

bool tt_ucx_options_read(tt_ucx_options_t *options)
{
    *options = (tt_ucx_options_t){print_options(IN_FORCE), print_options(UNUSED)};
    return options->in_force && options->defaults;
}

void tt_ucx_options_free(tt_ucx_options_t *options)
{
    free(options->in_force);
    free(options->defaults);
}

bool tt_ucx_option_is_set(const tt_ucx_options_t *options, const char *name)
{
    const char *value = value_in(options->in_force, IN_FORCE, name);

    return variable(name) ||
           strncmp(value, value_in(options->defaults, UNUSED, name), strcspn(value, "\n") + 1) != 0;
}

/* Whether a list such as "rc_verbs,sm" has an entry that begins with one of `prefixes`. */
static bool lists(const char *list, const char *const *prefixes)
{
    for (; *list; list += strcspn(list, ",")) {
        list += strspn(list, ",^\\ ");
        for (const char *const *prefix = prefixes; *prefix; prefix++)
            if (strncmp(list, *prefix, strlen(*prefix)) == 0)
                return true;
    }
    return false;
}

#define LISTS(...) lists(selection->transports, (const char *const[]){__VA_ARGS__, NULL})

static bool excludes(const tt_ucx_selection_t *selection)
{
    return *selection->transports == '^';
}

bool tt_ucx_allows_shared_memory(const tt_ucx_selection_t *selection)
{
    if (excludes(selection))
        return !LISTS("sm", "shm", "mm") && !(LISTS("posix") && LISTS("sysv"));
    return LISTS("all", "sm", "shm", "mm", "posix", "sysv", "xpmem");
}

bool tt_ucx_allows_kernel_copy(const tt_ucx_selection_t *selection)
{
    return LISTS("all", "sm", "shm", "cma") != excludes(selection);
}

bool tt_ucx_allows_rdma(const tt_ucx_selection_t *selection)
{
    return excludes(selection) ? !LISTS("ib") : LISTS("all", "ib", "rc", "ud", "dc", "srd");
}

bool tt_ucx_allows_network(const tt_ucx_selection_t *selection)
{
    return excludes(selection) ? !LISTS("tcp") : LISTS("tcp") || tt_ucx_allows_rdma(selection);
}
