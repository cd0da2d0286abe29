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

#define MAX_PROBED_DESCRIPTORS 64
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

tutti_status_t tt_probe_descriptors(int count)
{
    int fds[MAX_PROBED_DESCRIPTORS];
    int opened = 0;

    TT_ASSERT(count <= MAX_PROBED_DESCRIPTORS);
    while (opened < count && (fds[opened] = open("/", O_PATH | O_CLOEXEC)) >= 0)
        opened++;

    tutti_status_t status = opened < count && (errno == EMFILE || errno == ENFILE)
                                ? tt_fail_errno("cannot open %d more descriptors", count)
                                : TUTTI_OK;
    while (opened > 0)
        close(fds[--opened]);
    return status;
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

static void *note_thread_id(void *id)
{
    *(long *)id = syscall(SYS_gettid);
    return NULL;
}

tutti_status_t tt_probe_thread(void)
{
    pthread_t thread;
    long id = 0;

    TT_TRY(tt_thread_start(&thread, "tutti-probe", note_thread_id, &id));
    pthread_join(thread, NULL);

    /* The kernel counts a thread against the limit for a moment after it has been joined. */
    double deadline = tt_now() + THREAD_EXIT_SECONDS;
    while (syscall(SYS_tgkill, getpid(), id, 0) == 0 && tt_now() < deadline)
        nanosleep(&(struct timespec){.tv_nsec = 10000}, NULL);
    return TUTTI_OK;
}
