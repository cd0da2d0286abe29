#include "ucx_transport/shm/segment.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "util/system.h"

#define NAME_FORMAT "tutti-%016" PRIx64

static tutti_status_t map(int fd, int flags, size_t bytes, tt_segment_t *segment)
{
    char *base = mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags, fd, 0);

    if (base == MAP_FAILED) {
        tt_set_system_error("cannot map %zu bytes", bytes);
        return errno == ENOMEM ? TUTTI_ERR_NO_MEMORY : TUTTI_ERR_SYSTEM;
    }
    *segment = (tt_segment_t){base, bytes};
    return TUTTI_OK;
}

tutti_status_t tt_segment_create(size_t bytes, tt_segment_t *segment, tt_segment_handle_t *offer)
{
    struct rlimit limit;
    uint64_t name;
    char text[32];

    /* Beyond the limit, ftruncate raises SIGXFSZ. */
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes > limit.rlim_cur)
        return tt_fail(TUTTI_ERR_NO_MEMORY,
                       "%zu bytes of shared memory exceed the file size limit; raise ulimit -f",
                       bytes);
    TT_TRY(tt_random(&name, sizeof name));
    name |= 1;
    snprintf(text, sizeof text, NAME_FORMAT, name);
    int fd = memfd_create(text, MFD_CLOEXEC);
    if (fd < 0)
        return tt_fail_errno("cannot create shared memory");
    *offer = (tt_segment_handle_t){name, getpid(), fd};
    tutti_status_t status = ftruncate(fd, (off_t)bytes) == 0
                                ? map(fd, MAP_SHARED, bytes, segment)
                                : tt_fail_errno("cannot create %zu bytes of shared memory", bytes);
    if (status != TUTTI_OK)
        tt_segment_handle_close(offer);
    return status;
}

tutti_status_t tt_segment_attach(const tt_segment_handle_t *offer, size_t bytes,
                                 tt_segment_t *segment)
{
    char path[64];
    char target[64] = "";
    char expected[32];

    snprintf(path, sizeof path, "/proc/%d/fd/%d", offer->pid, offer->fd);
    snprintf(expected, sizeof expected, NAME_FORMAT, offer->name);
    /* In another process id namespace, the path leads to someone else's file. */
    if (readlink(path, target, sizeof target - 1) < 0)
        return tt_fail_errno("cannot reach the shared memory at %s", path);
    if (!strstr(target, expected))
        return tt_fail(TUTTI_ERR_SYSTEM, "the ranks do not share a process id namespace");
    int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return tt_fail_errno("cannot open the shared memory at %s", path);
    tutti_status_t status = map(fd, MAP_SHARED, bytes, segment);
    close(fd);
    return status;
}

void tt_segment_handle_close(tt_segment_handle_t *offer)
{
    if (offer->name)
        close(offer->fd);
    offer->name = 0;
}

tutti_status_t tt_segment_create_private(size_t bytes, tt_segment_t *segment)
{
    TT_TRY(map(-1, MAP_PRIVATE | MAP_ANONYMOUS, bytes, segment));
    madvise(segment->base, bytes, MADV_HUGEPAGE);
    return TUTTI_OK;
}

void tt_segment_unmap(tt_segment_t *segment)
{
    if (segment->base)
        munmap(segment->base, segment->bytes);
    segment->base = NULL;
}
