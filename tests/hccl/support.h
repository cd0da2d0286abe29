/* Jobs whose ranks are handed an HCCL-style communicator and a stream. */
#ifndef TEST_HCCL_SUPPORT_H
#define TEST_HCCL_SUPPORT_H

#include <tutti/hccl.h>

#include "support/harness.h"

/* Longer than any job may run, so a wait that sits out this timeout fails its test. */
#define PATIENCE 1800

typedef struct {
    HcclComm comm; /* a body that destroys it sets it to NULL */
    aclrtStream stream;
    ThreadHandle primary;
    char *buffer;
    uint64_t buffer_size;
    uint32_t rank;
    uint32_t size;
    const tutti_comm_params_t *params;
    void *argument;
} device_t;

typedef void (*device_body_t)(device_t *device);

bool run_devices(job_t job, uint64_t buffer_size, device_body_t body);

/* Its argument is an atomic_uint that the ranks share. */
job_t job_with_counter(int size, const char *env);

/* Such jobs of 2, 3 and 8 ranks, as processes and as threads, over shared memory and TCP. */
void run_everywhere(uint64_t buffer_size, device_body_t body);

#define CHECKED "TUTTI_HCCL_CHECK=1"

/* Runs a job of up to 8 ranks, which synchronize their stream and destroy their communicator after
 * `body`. Gives all their errors, then all that they printed. The text stays until the next call.
 */
const char *outcome_of(job_t job, uint64_t buffer_size, device_body_t body);

/* In the test's own process. With words == NULL, the text must be empty. */
void check_outcome(const char *file, int line, const char *outcome, const char *words);
#define SAYS(outcome, words) check_outcome(__FILE__, __LINE__, outcome, words)
#define IS_CLEAN(outcome) SAYS(outcome, NULL)

/* A barrier that the layer knows nothing of, for jobs from job_with_counter. Once a job. */
void meet(const device_t *device);

ThreadHandle thread_of(const device_t *device, uint32_t index);
ChannelHandle channel_to(const device_t *device, uint32_t peer, uint32_t index);
char *buffer_of(ChannelHandle channel);
char *allocate(const device_t *device, size_t size);
void synchronize(const device_t *device);
void barrier(const device_t *device);

/* Elements [first, first + count) of the sequence that `seed` names, in new host memory. Any
 * reduction of up to 8 such sequences is exact, in any order. */
char *sequence(HcclDataType type, uint64_t seed, size_t first, size_t count);

/* The same elements of the reduction of the sequences 0 to ranks - 1. */
char *reduced_sequence(HcclDataType type, HcclReduceOp op, uint32_t ranks, size_t first,
                       size_t count);

/* Both free the host memory. */
void upload(const device_t *device, void *dst, char *host, size_t size);
void expect_bytes(const char *file, int line, const device_t *device, const void *src, char *host,
                  size_t size);
#define EXPECT_BYTES(...) expect_bytes(__FILE__, __LINE__, __VA_ARGS__)

void check_result(const char *file, int line, HcclResult got, HcclResult expected,
                  const char *words);

#define SUCCEEDS(call) check_result(__FILE__, __LINE__, call, HCCL_SUCCESS, "")
/* HcclGetLastError() must contain `words`. */
#define FAILS(call, result, words) check_result(__FILE__, __LINE__, call, result, words)
#define REFUSED(call, words) FAILS(call, HCCL_E_INVALID, words)
#define ERROR_SAYS(words) FAILS(HCCL_SUCCESS, HCCL_SUCCESS, words)

#endif
