/* A bad argument gets an error that names it, and costs neither data nor the communicator. */
#include <math.h>
#include <string.h>

#include "collectives/support/link_modes.h"
#include "collectives/support/pattern.h"

#define SIZE 3
#define WORDS 64

static _Alignas(8) uint32_t in[WORDS];
static _Alignas(8) uint32_t out[WORDS];

static void refuse_types_and_reductions(tutti_comm_t *comm)
{
    REFUSED(tutti_allreduce(comm, in, out, 1, (tutti_type_t)18, TUTTI_SUM, NULL), "18");
    REFUSED(tutti_allgather(comm, in, out, 0, (tutti_type_t)4242, NULL), "4242");
    REFUSED(tutti_broadcast(comm, in, out, 1, tutti_type_record(0), 0, NULL), "type");
    REFUSED(tutti_broadcast(comm, in, out, 1, tutti_type_record(4097), 0, NULL), "4096");
    REFUSED(tutti_allreduce(comm, in, out, 1, TUTTI_INT32, (tutti_op_t)77, NULL), "77");
    REFUSED(tutti_scan(comm, in, out, 1, TUTTI_INT32, TUTTI_FIRST_USER_OP, NULL), "256");
    REFUSED(tutti_reduce(comm, in, out, 1, tutti_type_record(4), TUTTI_SUM, 0, NULL), "record");
    for (tutti_type_t type = TUTTI_INT8; type <= TUTTI_FLOAT64_LOC; type++) {
        for (tutti_op_t op = TUTTI_SUM; op <= TUTTI_MAXLOC; op++) {
            if (op_takes_type(op, type))
                continue;
            REFUSED(tutti_allreduce(comm, in, out, 1, type, op, NULL), tutti_op_name(op));
            REFUSED(tutti_exscan(comm, in, out, 0, type, op, NULL), tutti_type_name(type));
        }
    }
}

static void refuse_roots_and_peers(tutti_comm_t *comm)
{
    REFUSED(tutti_broadcast(comm, in, out, 1, TUTTI_INT32, SIZE, NULL), "root 3");
    REFUSED(tutti_reduce(comm, in, out, 1, TUTTI_INT32, TUTTI_SUM, -1, NULL), "-1");
    REFUSED(tutti_gather(comm, in, out, 0, TUTTI_INT32, 55, NULL), "55");
    REFUSED(tutti_scatter(comm, in, out, 1, TUTTI_INT32, 55, NULL), "0 to 2");
    REFUSED(tutti_permute(comm, in, out, 1, TUTTI_INT32, (const int[]){0, 1, 55}, NULL), "55");
    REFUSED(tutti_permute(comm, in, out, 1, TUTTI_INT32, (const int[]){2, 0, 2}, NULL), "2");
    REFUSED(tutti_permute(comm, in, out, 1, TUTTI_INT32, NULL, NULL), "NULL");
    REFUSED(tutti_send(comm, in, 1, TUTTI_INT32, 55, 0, NULL), "55");
    REFUSED(tutti_recv(comm, out, 1, TUTTI_INT32, -1, 0, NULL), "-1");
    REFUSED(tutti_send(comm, in, 1, TUTTI_INT32, 0, -9, NULL), "-9");
    REFUSED(tutti_recv(comm, out, 1, (tutti_type_t)99, 0, 0, NULL), "99");
    REFUSED(tutti_recv(comm, NULL, 1, TUTTI_INT32, 0, 0, NULL), "NULL");
    REFUSED(tutti_batch(comm, NULL, 1, NULL), "NULL");
    REFUSED(tutti_batch(comm, &(tutti_message_t){0}, 1, NULL), "struct_size");
}

static void refuse_buffers(tutti_comm_t *comm)
{
    size_t other = (size_t)(tutti_comm_rank(comm) + 1) % SIZE;
    tutti_request_t *request;

    REFUSED(tutti_allreduce(comm, NULL, out, 1, TUTTI_INT32, TUTTI_SUM, NULL), "send");
    REFUSED(tutti_allreduce(comm, in, NULL, 1, TUTTI_INT32, TUTTI_SUM, &request), "recv");
    REFUSED(tutti_broadcast(comm, in, NULL, 1, TUTTI_INT32, 0, NULL), "NULL");
    REFUSED(tutti_allreduce(comm, (char *)in + 1, out, 1, TUTTI_INT32, TUTTI_SUM, NULL), "align");
    REFUSED(tutti_allreduce(comm, in, out, SIZE_MAX / 2, TUTTI_INT32, TUTTI_SUM, NULL),
            "9223372036854775807");
    REFUSED(tutti_allgather(comm, in, out, SIZE_MAX / 3 + 1, TUTTI_INT8, NULL),
            "6148914691236517206");
    REFUSED(tutti_allreduce(comm, out, out + 1, 2, TUTTI_INT32, TUTTI_SUM, NULL), "overlap");
    REFUSED(tutti_scan(comm, out + 1, out, 2, TUTTI_INT32, TUTTI_SUM, NULL), "overlap");
    REFUSED(tutti_allgather(comm, out + 2 * other, out, 2, TUTTI_INT32, NULL), "overlap");
    REFUSED(tutti_reduce_scatter(comm, out, out + other, 1, TUTTI_INT32, TUTTI_SUM, NULL),
            "overlap");
    REFUSED(tutti_alltoall(comm, out, out + 1, 1, TUTTI_INT32, NULL), "overlap");
    REFUSED(tutti_permute(comm, out, out, 1, TUTTI_INT32, (const int[]){1, 2, 0}, NULL), "overlap");
}

static void refuse_ranges(tutti_comm_t *comm)
{
    static const size_t counts[SIZE] = {2, 2, 2};
    static const size_t packed[SIZE] = {0, 2, 4};
    static const size_t crossing[SIZE] = {4, 0, 3};
    static const size_t beyond[SIZE] = {0, 2, SIZE_MAX - 1};
    static const size_t reversed[SIZE] = {4, 2, 0};
    static const size_t same[SIZE] = {0, 0, 0};
    const tutti_type_t type = TUTTI_INT32;
    int rank = tutti_comm_rank(comm);

    REFUSED(tutti_allgatherv(comm, in, out, NULL, packed, type, NULL), "counts");
    REFUSED(tutti_allgatherv(comm, in, out, counts, NULL, type, NULL), "displs");
    REFUSED(tutti_allgatherv(comm, in, out, counts, crossing, type, NULL), "overlap");
    REFUSED(tutti_allgatherv(comm, in, out, counts, beyond, type, NULL), "18446744073709551614");
    REFUSED(tutti_allgatherv(comm, out + 1, out, counts, packed, type, NULL), "overlap");
    REFUSED(tutti_reduce_scatterv(comm, out, counts, packed, out + 1, type, TUTTI_SUM, NULL),
            "overlap");
    REFUSED(tutti_reduce_scatterv(comm, out, counts, same, out, type, TUTTI_SUM, NULL), "overlap");
    REFUSED(tutti_alltoallv(comm, out, counts, packed, out, counts, reversed, type, NULL),
            "overlap");
    /* Only a root reads the arrays, so each rank names itself. */
    REFUSED(tutti_gatherv(comm, in, 2, out, NULL, packed, type, rank, NULL), "counts");
    REFUSED(tutti_gatherv(comm, in, 2, out, counts, crossing, type, rank, NULL), "overlap");
    REFUSED(tutti_gatherv(comm, in, 1, out, counts, packed, type, rank, NULL), "itself 1");
    REFUSED(tutti_gatherv(comm, in, 2, out, counts, packed, type, SIZE, NULL), "root 3");
    REFUSED(tutti_scatterv(comm, in, counts, NULL, out, 2, type, rank, NULL), "displs");
    REFUSED(tutti_scatterv(comm, in, counts, packed, out, 3, type, rank, NULL), "receives 3");
    REFUSED(tutti_scatterv(comm, out, counts, packed, out + 1, 2, type, rank, NULL), "overlap");
    REFUSED(tutti_reduce_scatterv(comm, in, counts, beyond, out, type, TUTTI_SUM, NULL), "");
    REFUSED(tutti_alltoallv(comm, in, counts, packed, out, counts, crossing, type, NULL),
            "overlap");
    REFUSED(tutti_alltoallv(comm, out, counts, packed, out + 5, counts, packed, type, NULL),
            "overlap");
    REFUSED(tutti_alltoallv(comm, in, counts, packed, out, NULL, packed, type, NULL), "NULL");
}

static void keep_left(void *result, const void *left, const void *right, size_t count,
                      tutti_type_t type, void *context)
{
    (void)right, (void)context;
    memmove(result, left, count * tutti_type_size(type));
}

static void refuse_the_rest(tutti_comm_t *comm)
{
    tutti_peer_info_t info = {.struct_size = sizeof info};
    tutti_comm_t *part;
    const char *name;
    tutti_op_t op;

    REFUSED(tutti_comm_split(comm, -2, 0, &part), "-2");
    REFUSED(tutti_comm_split(comm, 0, 0, NULL), "NULL");
    REFUSED(tutti_comm_peer_info(comm, 55, &info), "55");
    REFUSED(tutti_comm_peer_info(comm, 0, &(tutti_peer_info_t){0}), "struct_size");
    REFUSED(tutti_comm_algorithm(comm, (tutti_collective_t)55, 1, TUTTI_INT8, TUTTI_SUM, &name),
            "55");
    REFUSED(tutti_op_create(comm, NULL, NULL, true, &op), "NULL");
    for (int i = 0; i < TUTTI_MAX_USER_OPS; i++)
        CHECK_OK(tutti_op_create(comm, keep_left, NULL, false, &op));
    CHECK(tutti_op_create(comm, keep_left, NULL, false, &op) != TUTTI_OK);
    CHECK(strstr(tutti_last_error(), "256"));
    REFUSED(tutti_op_free(comm, TUTTI_MAX), "op 3");
    CHECK_OK(tutti_op_free(comm, op));
    REFUSED(tutti_op_free(comm, op), "freed");
    REFUSED(tutti_allreduce(comm, in, out, 1, TUTTI_INT32, op, NULL), "511");
}

static void refuse_everything(tutti_comm_t *comm, void *argument)
{
    static void (*const groups[])(tutti_comm_t *) = {refuse_types_and_reductions,
                                                     refuse_roots_and_peers, refuse_buffers,
                                                     refuse_ranges, refuse_the_rest};

    (void)argument;
    fill_pattern(out, WORDS, 1);
    for (size_t i = 0; i < TT_COUNT(groups); i++) {
        groups[i](comm);
        CHECK(has_pattern(out, WORDS, 1, 0));
        CHECK_OK(tutti_comm_status(comm));
        run_case(comm, (case_t){.collective = TUTTI_ALLREDUCE, .count = 10, .seed = i});
    }
}

static void a_refusal_on_all_ranks_leaves_the_communicator_usable(void)
{
    run_job((job_t){.size = SIZE}, refuse_everything);
    run_job((job_t){.size = SIZE, .env = OVER_TCP}, refuse_everything);
}

/* Rank 1 gives its count as *argument, where the root has 2. Only the link between them can tell.
 */
static void disagree_with_the_root(tutti_comm_t *comm, void *argument)
{
    static const size_t counts[SIZE] = {2, 2, 2};
    static const size_t displs[SIZE] = {0, 2, 4};
    int rank = tutti_comm_rank(comm);

    for (int gathers = 0; gathers < 2; gathers++) {
        size_t count = rank == 1 ? *(const size_t *)argument : 2;
        tutti_comm_t *part;

        CHECK_OK(tutti_comm_split(comm, 0, 0, &part));
        fill_pattern(out, WORDS, 1);
        tutti_status_t status =
            gathers ? tutti_gatherv(part, in, count, out, counts, displs, TUTTI_INT32, 0, NULL)
                    : tutti_scatterv(part, in, counts, displs, out, count, TUTTI_INT32, 0, NULL);
        if (status == TUTTI_OK && rank != !gathers) /* only the receiver must learn of it at once */
            status = tutti_barrier(part, NULL);
        CHECK_ERROR(status, TUTTI_ERR_MISMATCH, "rank 1");
        CHECK(has_pattern(out + 6, WORDS - 6, 1, 6));
        tutti_comm_destroy(part);
    }
}

static void a_count_that_is_not_the_roots_is_a_mismatch(void)
{
    size_t none = 0;
    size_t more = 5;

    run_job((job_t){.size = SIZE, .argument = &none}, disagree_with_the_root);
    run_job((job_t){.size = SIZE, .env = OVER_TCP, .argument = &more}, disagree_with_the_root);
}

static void pass_null_handles(tutti_comm_t *comm, void *argument)
{
    tutti_request_t *request;
    void *memory;
    bool done;

    (void)argument;
    CHECK(tutti_comm_rank(NULL) == -1 && tutti_comm_size(NULL) == -1);
    CHECK(tutti_comm_generation(NULL) == -1);
    CHECK_OK(tutti_comm_destroy(NULL));
    REFUSED(tutti_comm_create(NULL, NULL), "NULL");
    REFUSED(tutti_id_create(NULL), "NULL");
    REFUSED(tutti_allreduce(NULL, in, out, 1, TUTTI_INT32, TUTTI_SUM, NULL), "NULL");
    REFUSED(tutti_allgatherv(NULL, in, out, NULL, NULL, TUTTI_INT32, NULL), "NULL");
    REFUSED(tutti_scatter_buffers(NULL, NULL, out, 1, TUTTI_INT32, 0, NULL), "NULL");
    REFUSED(tutti_scatter_buffers(comm, NULL, out, 1, TUTTI_INT32, 0, NULL), "NULL");
    REFUSED(tutti_barrier(NULL, NULL), "NULL");
    REFUSED(tutti_send(NULL, in, 1, TUTTI_INT32, 0, 0, NULL), "NULL");
    REFUSED(tutti_mem_alloc(NULL, 1, &memory), "NULL");
    REFUSED(tutti_comm_abort(NULL), "NULL");
    REFUSED(tutti_comm_status(NULL), "NULL");
    REFUSED(tutti_progress(NULL), "NULL");
    REFUSED(tutti_wait(NULL), "NULL");
    REFUSED(tutti_test(NULL, &done), "NULL");

    CHECK_OK(tutti_barrier(comm, &request));
    REFUSED(tutti_test(request, NULL), "NULL");
    REFUSED(tutti_wait_for(request, NAN, &done), "nan");
    REFUSED(tutti_on_completion(request, NULL, NULL), "NULL");
    CHECK_OK(tutti_wait(request));
}

static void null_handles_are_refused(void)
{
    run_job((job_t){.size = 1}, pass_null_handles);
}

static void create_with_bad_params(const tutti_comm_params_t *params, void *argument)
{
    static const char *const words[] = {"struct_size", "77", "-5", "1048577", "-1.5", "255", "id"};
    tutti_comm_params_t bad[TT_COUNT(words)];
    char long_name[257] = {0};
    tutti_id_t id = {0};
    tutti_comm_t *comm;

    (void)argument;
    for (size_t i = 0; i < TT_COUNT(bad); i++)
        bad[i] = *params;
    bad[0].struct_size = 0;
    bad[1].rank = 77;
    bad[2].size = -5;
    bad[3].size = TUTTI_MAX_RANKS + 1;
    bad[4].timeout = -1.5;
    bad[5].name = memset(long_name, 'n', sizeof long_name - 1);
    bad[6].id = &id;
    for (size_t i = 0; i < TT_COUNT(bad); i++)
        REFUSED(tutti_comm_create(&bad[i], &comm), words[i]);
}

static void bad_params_are_refused(void)
{
    run_ranks((job_t){.size = 1}, create_with_bad_params);
}

TEST_MAIN(TEST(a_refusal_on_all_ranks_leaves_the_communicator_usable),
          TEST(a_count_that_is_not_the_roots_is_a_mismatch), TEST(null_handles_are_refused),
          TEST(bad_params_are_refused))
