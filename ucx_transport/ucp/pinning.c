#include "ucx_transport/ucp/pinning.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <ucs/debug/log_def.h>
#include <unistd.h>

#include "util/system.h"

/* UCX's own queues take 77 MiB at the start on Soft-RoCE, and grow as they are used. */
#define FOR_STARTING (128 * TT_MIB)
#define RESERVE (64 * TT_MIB)
#define READING_SECONDS 0.1
/* Linux gives the first user namespace this inode. */
#define FIRST_USER_NAMESPACE 0xEFFFFFFDU

#define REMEDY                                                                                     \
    "the memlock limit is %zu KiB; raise it with \"ulimit -l unlimited\" where the ranks start"

static _Thread_local unsigned failures;

static ucs_log_func_rc_t count_failure(const char *file, unsigned line, const char *function,
                                       ucs_log_level_t level,
                                       const ucs_log_component_config_t *component,
                                       const char *format, va_list values)
{
    char text[256];

    (void)file, (void)line, (void)function, (void)component;
    if (level == UCS_LOG_LEVEL_ERROR && vsnprintf(text, sizeof text, format, values) > 0)
        failures += strstr(text, "ibv_reg_mr") || strstr(text, "max locked memory");
    return UCS_LOG_FUNC_RC_CONTINUE;
}

static void start_counting(void)
{
    ucs_log_push_handler(count_failure);
}

unsigned tt_pinning_failures(void)
{
    return failures;
}

tutti_status_t tt_pinning_explain_exhaustion(const tt_pinning_t *pinning)
{
    return tt_fail(TUTTI_ERR_NO_MEMORY, "UCX cannot lock memory for its queues, as " REMEDY,
                   pinning->limit / TT_KIB);
}

/* The root of a rootless container has the capability too, but the kernel does not honour it. */
static bool is_exempt(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    struct stat users;

    if (stat("/proc/self/ns/user", &users) == 0 && users.st_ino != FIRST_USER_NAMESPACE)
        return false;
    return syscall(SYS_capget, &header, sets) == 0 &&
           (sets[CAP_TO_INDEX(CAP_IPC_LOCK)].effective & CAP_TO_MASK(CAP_IPC_LOCK));
}

/* What the kernel holds against the limit: the whole process's, with other libraries'. */
static size_t pinned_bytes(void)
{
    static const char label[] = "VmPin:";
    char status[4096] = "";
    int file = open("/proc/self/status", O_RDONLY | O_CLOEXEC);

    if (file < 0)
        return 0;
    const char *line = read(file, status, sizeof status - 1) > 0 ? strstr(status, label) : NULL;
    close(file);
    return line ? strtoull(line + strlen(label), NULL, 10) * TT_KIB : 0;
}

tutti_status_t tt_pinning_plan(bool needed, tt_pinning_t *pinning)
{
    size_t memory = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct rlimit limit;

    *pinning = (tt_pinning_t){.needed = needed};
    if (needed && getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_cur < memory && !is_exempt())
        pinning->limit = tt_max(limit.rlim_cur, 1);
    if (pinning->limit)
        pthread_once(&once, start_counting);

    tutti_status_t status = tt_pinning_check(pinning, FOR_STARTING);
    pinning->read_at = -READING_SECONDS; /* UCX will not take exactly that much */
    return status;
}

static void read_pinned(tt_pinning_t *pinning)
{
    pinning->pinned = pinned_bytes();
    pinning->read_at = tt_now();
    pinning->readings++;
}

tutti_status_t tt_pinning_check(tt_pinning_t *pinning, size_t bytes)
{
    if (!pinning->limit)
        return TUTTI_OK;
    read_pinned(pinning);

    size_t in_use = pinning->pinned + RESERVE;
    if (in_use > pinning->limit || bytes > pinning->limit - in_use)
        return tt_fail(TUTTI_ERR_NO_MEMORY, "RDMA needs to lock %zu KiB, but " REMEDY,
                       in_use / TT_KIB + bytes / TT_KIB, pinning->limit / TT_KIB);
    pinning->pinned += bytes;
    return TUTTI_OK;
}

bool tt_pinning_can_spare(tt_pinning_t *pinning, size_t bytes)
{
    if (!pinning->limit)
        return true;
    if (tt_now() >= pinning->read_at + READING_SECONDS)
        read_pinned(pinning);
    if (pinning->pinned + bytes > pinning->limit / 2)
        return false;
    pinning->pinned += bytes;
    return true;
}
