/* Communicators, threads, progress and errors. */
#include <pthread.h>
#include <unistd.h>

#include "conformance.h"

static void check_ranks(MPI_Comm comm, int mark)
{
    int all[MOST_RANKS];
    int mine;
    int count;

    MPI_Comm_rank(comm, &mine);
    MPI_Comm_size(comm, &count);
    mine += mark;
    SERVED(MPI_Allgather(&mine, 1, MPI_INT, all, 1, MPI_INT, comm));
    for (int r = 0; r < count; r++)
        CHECK(all[r] == r + mark);
}

static void leave_an_intercommunicator(void)
{
    MPI_Comm half;
    MPI_Comm inter;
    MPI_Comm merged;
    int others;
    int one = 1;

    MPI_Comm_split(WORLD, rank == 0, 0, &half);
    MPI_Intercomm_create(half, 0, WORLD, rank == 0, 0, &inter);
    LEFT(MPI_Allreduce(&one, &others, 1, MPI_INT, MPI_SUM, inter));
    CHECK(others == (rank == 0 ? size - 1 : 1));
    MPI_Intercomm_merge(inter, rank == 0, &merged);
    check_ranks(merged, 0);
    MPI_Comm_free(&merged);
    MPI_Comm_free(&inter);
    MPI_Comm_free(&half);
}

/* The root has freed the communicator before the others come for its data. */
static void free_ahead_of_the_others(void)
{
    MPI_Comm comm;
    int value = rank + 5;

    MPI_Comm_dup(WORLD, &comm);
    check_ranks(comm, 0);
    if (rank > 0)
        usleep(300000);
    SERVED(MPI_Bcast(&value, 1, MPI_INT, 0, comm));
    CHECK(value == 5);
    MPI_Comm_free(&comm);
}

static int call_inside_finalize(MPI_Comm self, int keyval, void *value, void *context)
{
    (void)self, (void)keyval, (void)value, (void)context;
    check_ranks(WORLD, 1);
    return MPI_SUCCESS;
}

void test_communicators(void)
{
    MPI_Comm comm;
    int keyval;

    check_ranks(MPI_COMM_SELF, 0);
    /* MPI gives each the handle of the one before, for other ranks in another order. */
    for (int i = 0; i < 6; i++) {
        MPI_Comm_split(WORLD, rank < i % 3, i % 2 ? rank : -rank, &comm);
        check_ranks(comm, i);
        MPI_Comm_free(&comm);
    }
    leave_an_intercommunicator();
    free_ahead_of_the_others();

    MPI_Comm_dup(WORLD, &comm); /* which is never freed */
    check_ranks(comm, 0);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, call_inside_finalize, &keyval, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, keyval, NULL);
    served++;
}

enum { THREADS = 4, ROUNDS = 40 };
static MPI_Comm copies[THREADS][ROUNDS];

static void *use_own_communicators(void *argument)
{
    MPI_Comm *own = argument;

    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < 5; i++)
            check_ranks(own[round], (int)(own + round - copies[0]) * 100 + i);
        MPI_Comm_free(&own[round]);
    }
    return NULL;
}

/* All have the same ranks, and are first used at once. Their data must not cross. */
void test_threads(void)
{
    pthread_t threads[THREADS];

    for (int i = 0; i < THREADS * ROUNDS; i++)
        MPI_Comm_dup(WORLD, &copies[i / ROUNDS][i % ROUNDS]);
    for (int i = 0; i < THREADS; i++)
        CHECK(!pthread_create(&threads[i], NULL, use_own_communicators,
                              copies[(i + rank) % THREADS]));
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

/* Rank 1 comes to the barrier only after a message that rank 0 must push from inside it. The second
 * time, the barrier is its communicator's first call. */
void test_progress(void)
{
    static char message[8 << 20];
    MPI_Comm comms[] = {WORLD, MPI_COMM_NULL};

    MPI_Comm_dup(WORLD, &comms[1]);
    for (size_t i = 0; i < COUNT_OF(comms); i++) {
        MPI_Request request = MPI_REQUEST_NULL;

        if (rank == 0)
            MPI_Isend(message, sizeof message, MPI_BYTE, 1, 0, WORLD, &request);
        if (rank == 1)
            MPI_Recv(message, sizeof message, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
        SERVED(MPI_Barrier(comms[i]));
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Comm_free(&comms[1]);
}

static int handled;

static void count_error(MPI_Comm *comm, int *code, ...)
{
    (void)comm, (void)code;
    handled++;
}

static void expect_error(int code, int class, const char *words)
{
    char text[MPI_MAX_ERROR_STRING];
    int length;
    int found;

    MPI_Error_class(code, &found);
    MPI_Error_string(code, text, &length);
#ifdef MPICH
    if (found > MPI_ERR_LASTCODE) /* the layer's own class */
        class = found;
#endif
    CHECK_THAT(found == class && strstr(text, words) && handled == 1,
               "class %d, handled %d times: \"%s\"; expected class %d and \"%s\"", found, handled,
               text, class, words);
    handled = 0;
}

void test_errors(void)
{
    MPI_Errhandler handler;
    MPI_Comm comm;
    int in[2 * MOST_RANKS] = {0};
    int out[2 * MOST_RANKS];

    MPI_Comm_create_errhandler(count_error, &handler);
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, handler);
    expect_error(SERVED(MPI_Bcast(in, 1, MPI_INT, 77, comm)), MPI_ERR_ROOT, "root 77");
    expect_error(SERVED(MPI_Bcast(in, -3, MPI_INT, 0, comm)), MPI_ERR_COUNT, "-3");
    expect_error(SERVED(MPI_Bcast(in, 1, MPI_DATATYPE_NULL, 0, comm)), MPI_ERR_TYPE, "datatype");
    expect_error(SERVED(MPI_Allreduce(in, MPI_IN_PLACE, 1, MPI_INT, MPI_SUM, comm)), MPI_ERR_BUFFER,
                 "MPI_IN_PLACE");
    expect_error(SERVED(MPI_Allgather(in, 2, MPI_INT, out, 1, MPI_INT, comm)), MPI_ERR_TRUNCATE,
                 "8 bytes");
    expect_error(SERVED(MPI_Allgatherv(in, 1, MPI_INT, out, NULL, NULL, MPI_INT, comm)),
                 MPI_ERR_ARG, "NULL");
    LEFT(MPI_Allreduce(in, out, 1, MPI_FLOAT, MPI_BAND, comm)); /* for MPI's own error */
    CHECK(handled-- == 1);
    check_ranks(comm, 0);

    expect_error(SERVED(MPI_Allreduce(in, out, 1, MPI_INT, rank == 1 ? MPI_MAX : MPI_SUM, comm)),
                 MPI_ERR_OTHER, "rank 1");
    MPI_Comm_free(&comm);
    MPI_Errhandler_free(&handler);
    check_ranks(WORLD, 0);
}

/* Each of these two must end the job. */
void test_mismatch(void)
{
    double values[2] = {0};

    MPI_Allreduce(MPI_IN_PLACE, values, rank == 1 ? 2 : 1, MPI_DOUBLE, MPI_SUM, WORLD);
}

void test_missing_rank(void)
{
    if (rank != 1)
        MPI_Barrier(WORLD);
}
