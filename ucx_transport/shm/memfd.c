/* Sparse files in memory. /dev/shm does not limit them, and they have no name to leave behind. */
#include <errno.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "ucx_transport/shm/host.h"

tutti_status_t tt_mapping_failure(size_t bytes)
{
    tt_set_system_error("cannot map %zu bytes", bytes);
    return errno == ENOMEM ? TUTTI_ERR_NO_MEMORY : TUTTI_ERR_SYSTEM;
}

tutti_status_t tt_memfd_create(const char *name, uint64_t least_bytes, uint64_t most_bytes, int *fd,
                               uint64_t *bytes)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};

    /* Beyond the limit, ftruncate raises SIGXFSZ. */
    getrlimit(RLIMIT_FSIZE, &limit);
    if (least_bytes > limit.rlim_cur)
        return tt_fail(TUTTI_ERR_NO_MEMORY,
                       "%zu bytes of shared memory exceed the file size limit; raise ulimit -f",
                       (size_t)least_bytes);
    *bytes = tt_min(limit.rlim_cur, most_bytes);

    int made = memfd_create(name, MFD_CLOEXEC);
    if (made >= 0 && ftruncate(made, (off_t)*bytes) == 0) {
        *fd = made;
        return TUTTI_OK;
    }
    tt_set_system_error("cannot create shared memory");
    if (made >= 0)
        close(made);
    return TUTTI_ERR_SYSTEM;
}

tutti_status_t tt_memfd_map(int fd, uint64_t offset, size_t bytes, char **base)
{
    char *mapped = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)offset);

    if (mapped == MAP_FAILED)
        return tt_mapping_failure(bytes);
    *base = mapped;
    return TUTTI_OK;
}

bool tt_memfd_is_hole(int fd, uint64_t offset, size_t bytes)
{
    off_t data = lseek(fd, (off_t)offset, SEEK_DATA);

    return data < 0 || (uint64_t)data - offset >= bytes;
}
