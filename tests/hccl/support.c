#include "support.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    uint64_t buffer_size;
    device_body_t body;
    void *argument;
} device_job_t;

void check_result(const char *file, int line, HcclResult got, HcclResult expected,
                  const char *words)
{
    if (got != expected || !strstr(HcclGetLastError(), words))
        fail_rank(file, line, "expected result %d (%s), got %d (%s)", (int)expected, words,
                  (int)got, HcclGetLastError());
}

static void with_device(const tutti_comm_params_t *params, void *argument)
{
    const device_job_t *job = argument;
    HcclCommConfig config = {sizeof config, params, job->buffer_size};
    device_t device = {.params = params, .argument = job->argument};
    void *buffer;

    SUCCEEDS(HcclCommInit(&config, &device.comm));
    SUCCEEDS(HcclGetRankId(device.comm, &device.rank));
    SUCCEEDS(HcclGetRankSize(device.comm, &device.size));
    CHECK(device.rank == (uint32_t)params->rank && device.size == (uint32_t)params->size);
    SUCCEEDS(HcclGetBuffer(device.comm, &buffer, &device.buffer_size));
    device.buffer = buffer;
    SUCCEEDS(HcclStreamCreate(device.comm, &device.stream));
    SUCCEEDS(HcclStreamGetThread(device.stream, &device.primary));
    job->body(&device);
    SUCCEEDS(HcclCommDestroy(device.comm));
}

bool run_devices(job_t job, uint64_t buffer_size, device_body_t body)
{
    device_job_t inner = {buffer_size, body, job.argument};

    job.argument = &inner;
    return run_ranks(job, with_device);
}

job_t job_with_counter(int size, const char *env)
{
    return (job_t){.size = size, .env = env, .argument = shared_memory(sizeof(atomic_uint))};
}

void run_everywhere(uint64_t buffer_size, device_body_t body)
{
    static const int sizes[] = {2, 3, 8};

    for (size_t i = 0; i < TT_COUNT(sizes); i++) {
        for (int threads = 0; threads <= 1; threads++) {
            job_t job = job_with_counter(sizes[i], NULL);

            job.threads = threads;
            run_devices(job, buffer_size, body);
            job = job_with_counter(sizes[i], OVER_TCP);
            job.threads = threads;
            run_devices(job, buffer_size, body);
        }
    }
}

#define ERROR_BYTES 4096

typedef struct {
    device_body_t body;
    void *argument;
    char errors[8][ERROR_BYTES];
} outcome_t;

static void keep_error(device_t *device)
{
    outcome_t *outcome = device->argument;
    char *error = outcome->errors[device->rank];

    device->argument = outcome->argument;
    outcome->body(device);
    if (HcclStreamSynchronize(device->stream) != HCCL_SUCCESS)
        snprintf(error, ERROR_BYTES, "%s\n", HcclGetLastError());
    if (HcclCommDestroy(device->comm) != HCCL_SUCCESS)
        snprintf(error, ERROR_BYTES, "HcclCommDestroy: %s\n", HcclGetLastError());
    device->comm = NULL;
}

const char *outcome_of(job_t job, uint64_t buffer_size, device_body_t body)
{
    static outcome_t *outcome;
    static char text[2 * sizeof outcome->errors];
    char path[PATH_MAX];
    char *end = text;

    if (!outcome)
        outcome = shared_memory(sizeof *outcome);
    *outcome = (outcome_t){.body = body, .argument = job.argument};
    snprintf(path, sizeof path, "%s/printed", scratch_directory());
    job.argument = outcome;
    job.output = path;

    bool passed = run_devices(job, buffer_size, keep_error);
    for (int rank = 0; rank < job.size; rank++)
        end = stpcpy(end, outcome->errors[rank]);

    FILE *file = fopen(path, "r");
    CHECK(file);
    end[fread(end, 1, sizeof outcome->errors, file)] = '\0';
    fclose(file);
    remove(path);
    if (!passed)
        fputs(text, stderr);
    return text;
}

void check_outcome(const char *file, int line, const char *outcome, const char *words)
{
    bool holds = words ? strstr(outcome, words) != NULL : !*outcome;

    if (!holds)
        fprintf(stderr, "%s:%d: expected \"%s\", got:\n%s\n", file, line, words ? words : "",
                outcome);
    CU_ASSERT(holds);
}

void meet(const device_t *device)
{
    atomic_uint *arrived = device->argument;

    atomic_fetch_add(arrived, 1);
    while (atomic_load(arrived) < device->size)
        sleep_seconds(0.001);
}

ThreadHandle thread_of(const device_t *device, uint32_t index)
{
    ThreadHandle thread;

    SUCCEEDS(HcclGetThread(device->comm, index, &thread));
    return thread;
}

ChannelHandle channel_to(const device_t *device, uint32_t peer, uint32_t index)
{
    ChannelHandle channel;

    SUCCEEDS(HcclGetChannel(device->comm, peer, index, &channel));
    return channel;
}

char *buffer_of(ChannelHandle channel)
{
    void *buffer;
    uint64_t size;

    SUCCEEDS(HcclChannelGetBuffer(channel, &buffer, &size));
    return buffer;
}

char *allocate(const device_t *device, size_t size)
{
    void *memory;

    SUCCEEDS(HcclMemAlloc(device->comm, size, &memory));
    return memory;
}

void synchronize(const device_t *device)
{
    SUCCEEDS(HcclStreamSynchronize(device->stream));
}

void barrier(const device_t *device)
{
    SUCCEEDS(HcommOperatorBeginOnThread(device->primary, "barrier"));
    SUCCEEDS(HcommOperatorEndOnThread(device->primary));
    synchronize(device);
}

/* Integers take any bits. Floats are 1 or 2, of either sign. */
static void store_element(void *element, HcclDataType type, uint64_t bits)
{
    double value = (bits & 1 ? 2 : 1) * (bits & 2 ? -1 : 1);
    uint16_t sign = bits & 2 ? 0x8000 : 0;

    if (type == HCCL_DATA_TYPE_FP64)
        *(double *)element = value;
    else if (type == HCCL_DATA_TYPE_FP32)
        *(float *)element = (float)value;
    else if (type == HCCL_DATA_TYPE_FP16)
        *(uint16_t *)element = sign | (bits & 1 ? 0x4000 : 0x3c00);
    else if (type == HCCL_DATA_TYPE_BFP16)
        *(uint16_t *)element = sign | (bits & 1 ? 0x4000 : 0x3f80);
    else
        memcpy(element, &bits, HcclDataTypeSize(type));
}

char *sequence(HcclDataType type, uint64_t seed, size_t first, size_t count)
{
    size_t element = HcclDataTypeSize(type);
    char *data = malloc(count * element + 1);

    CHECK(data);
    for (size_t i = 0; i < count; i++)
        store_element(data + i * element, type, tt_mix(tt_mix(1, seed), first + i));
    return data;
}

char *reduced_sequence(HcclDataType type, HcclReduceOp op, uint32_t ranks, size_t first,
                       size_t count)
{
    char *total = sequence(type, 0, first, count);

    for (uint32_t rank = 1; rank < ranks; rank++) {
        char *next = sequence(type, rank, first, count);

        CHECK_OK(tutti_reduce_local(total, total, next, count, (tutti_type_t)type, (tutti_op_t)op));
        free(next);
    }
    return total;
}

void upload(const device_t *device, void *dst, char *host, size_t size)
{
    SUCCEEDS(HcclMemcpy(device->comm, dst, host, size, HCCL_MEMCPY_HOST_TO_DEVICE));
    free(host);
}

void expect_bytes(const char *file, int line, const device_t *device, const void *src, char *host,
                  size_t size)
{
    char *got = malloc(size + 1);

    CHECK(got);
    SUCCEEDS(HcclMemcpy(device->comm, got, src, size, HCCL_MEMCPY_DEVICE_TO_HOST));
    if (memcmp(got, host, size) != 0)
        fail_rank(file, line, "rank %u has wrong data in a range of %zu bytes", device->rank, size);
    free(got);
    free(host);
}
