#include "util/process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "util/system.h"

#define DESCRIPTOR_BATCH 64
#define THREAD_EXIT_SECONDS 1.0

pid_t tt_parent_of(pid_t pid)
{
    char text[256];

    snprintf(text, sizeof text, "/proc/%d/stat", (int)pid);

    FILE *file = fopen(text, "re");
    if (!file)
        return 0;
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);

    const char *name_end = strrchr(text, ')');
    return name_end ? (pid_t)strtol(name_end + strlen(") S "), NULL, 10) : 0;
}

/* open takes the lowest free number. Each stream is opened for the direction that it is not used
 * in. */
void tt_reserve_standard_streams(void)
{
    struct pollfd streams[] = {{.fd = STDIN_FILENO}, {.fd = STDOUT_FILENO}, {.fd = STDERR_FILENO}};

    if (poll(streams, TT_COUNT(streams), 0) <= 0)
        return;
    for (size_t i = 0; i < TT_COUNT(streams); i++) {
        if (!(streams[i].revents & POLLNVAL))
            continue;

        int fd = open("/dev/null", (i == STDIN_FILENO ? O_WRONLY : O_RDONLY) | O_CLOEXEC);
        if (fd > STDERR_FILENO) /* another thread came first */
            close(fd);
    }
}

/* It opens none, which could make another thread run short. poll marks the numbers that are free,
 * and the highest are the likeliest to be. */
tutti_status_t tt_probe_descriptors(int count)
{
    struct pollfd batch[DESCRIPTOR_BATCH];
    long next = sysconf(_SC_OPEN_MAX);
    int found = 0;

    while (found < count && next > 0) {
        nfds_t length = 0;

        while (length < TT_COUNT(batch) && next > 0)
            batch[length++] = (struct pollfd){.fd = (int)--next};
        if (poll(batch, length, 0) < 0)
            return TUTTI_OK; /* nothing is known */
        for (nfds_t i = 0; i < length; i++)
            found += (batch[i].revents & POLLNVAL) != 0;
    }
    if (found >= count)
        return TUTTI_OK;
    errno = EMFILE;
    return tt_fail_errno("cannot open %d more descriptors", count);
}

/* No page is touched, so this sees ulimit -v and -d and strict overcommit, but not a cgroup. */
tutti_status_t tt_probe_memory(size_t bytes)
{
    void *range = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (range == MAP_FAILED)
        return tt_fail(TUTTI_ERR_NO_MEMORY, "out of memory for %zu MiB more%s",
                       tt_divide_up(bytes, TT_MIB), tt_limit_behind(ENOMEM).text);
    munmap(range, bytes);
    return TUTTI_OK;
}

typedef struct {
    pthread_t thread;
    pthread_mutex_t *gate;
    long id;
} probe_t;

static void *wait_at_gate(void *argument)
{
    probe_t *probe = argument;

    probe->id = syscall(SYS_gettid);
    pthread_mutex_lock(probe->gate);
    pthread_mutex_unlock(probe->gate);
    return NULL;
}

/* The kernel counts a thread against the limit for a moment after it has been joined. */
static void await_exit(probe_t *probe)
{
    double deadline = tt_now() + THREAD_EXIT_SECONDS;

    pthread_join(probe->thread, NULL);
    while (syscall(SYS_tgkill, getpid(), probe->id, 0) == 0 && tt_now() < deadline)
        nanosleep(&(struct timespec){.tv_nsec = 10000}, NULL);
}

tutti_status_t tt_probe_threads(int count)
{
    pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
    probe_t probes[TT_MAX_PROBED_THREADS];
    tutti_status_t status = TUTTI_OK;
    int started = 0;

    TT_ASSERT(count <= TT_MAX_PROBED_THREADS);
    pthread_mutex_lock(&gate);
    while (started < count && status == TUTTI_OK) {
        probes[started].gate = &gate;
        status =
            tt_thread_start(&probes[started].thread, "tutti-probe", wait_at_gate, &probes[started]);
        started += status == TUTTI_OK;
    }
    if (status != TUTTI_OK)
        tt_set_system_error("cannot start %d more thread%s%s", count, count == 1 ? "" : "s",
                            tt_limit_behind(errno).text);
    pthread_mutex_unlock(&gate);
    while (started > 0)
        await_exit(&probes[--started]);
    return status;
}
