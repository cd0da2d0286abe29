/* An SPMD block. Its images are threads. They bootstrap their communicator with an allgather that
 * goes through memory inside a rank, and through the parent communicator between ranks. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "layers/common.h"
#include "layers/waiting.h"
#include "util/system.h"

typedef struct block block_t;

typedef struct {
    block_t *block;
    int number;
    pthread_t thread;
    const void *mine; /* these two during an exchange */
    void *all;
    bool ended; /* guarded by the lock */
} image_t;

/* Why an image failed. The block reports the failure that comes first here, since an image's own
 * error is the cause of those that the others then get from their communicator. */
enum { OWN_FAULT, FAULT_IN_PARENT, FAULT_IN_COMM, NO_FAULT };

struct block {
    tutti_spmd_params_t params;
    tutti_spmd_fn body;
    void *context;
    int ranks; /* of the parent; 1 without one */
    image_t *images;

    pthread_mutex_t lock;       /* guards the rest */
    pthread_cond_t changed;     /* the images wait on this one */
    pthread_cond_t image_ended; /* and the caller on this one */
    bool released;              /* every rank has all of its threads */
    bool broken;                /* an image will not come to the next exchange */
    int arrived;
    unsigned exchanges;
    int ended;
    int blame;
    tt_outcome_t outcome;
};

/* Called with the lock held. */
static void keep_failure(block_t *block, int blame, tutti_status_t status)
{
    if (status == TUTTI_OK)
        return;
    if (blame < block->blame) {
        block->blame = blame;
        block->outcome.status = TUTTI_OK;
        tt_outcome_keep(&block->outcome, status);
    }
    block->broken = true;
    pthread_cond_broadcast(&block->changed);
}

static void note_failure(block_t *block, int blame, tutti_status_t status)
{
    pthread_mutex_lock(&block->lock);
    keep_failure(block, blame, status);
    pthread_mutex_unlock(&block->lock);
}

/* The last of this rank's images to arrive runs it for all of them. */
static tutti_status_t exchange_for_all(block_t *block, size_t bytes)
{
    const image_t *images = block->images;
    size_t share = bytes * (size_t)block->params.images;
    char *all = images[0].all;

    for (int i = 0; i < block->params.images; i++)
        memmove(all + bytes * (size_t)images[i].number, images[i].mine, bytes);
    if (block->params.comm)
        TT_TRY(tutti_allgather(block->params.comm, all + bytes * (size_t)images[0].number, all,
                               share, TUTTI_UINT8, NULL));
    for (int i = 1; i < block->params.images; i++)
        memcpy(images[i].all, all, share * (size_t)block->ranks);
    return TUTTI_OK;
}

static int exchange(const void *mine, void *all, size_t bytes, void *context)
{
    image_t *image = context;
    block_t *block = image->block;

    pthread_mutex_lock(&block->lock);
    unsigned before = block->exchanges;
    image->mine = mine;
    image->all = all;
    if (!block->broken && ++block->arrived == block->params.images) {
        block->arrived = 0;
        keep_failure(block, FAULT_IN_PARENT, exchange_for_all(block, bytes));
        block->exchanges += !block->broken;
        pthread_cond_broadcast(&block->changed);
    }
    while (block->exchanges == before && !block->broken)
        pthread_cond_wait(&block->changed, &block->lock);
    bool failed = block->exchanges == before;
    pthread_mutex_unlock(&block->lock);
    return failed;
}

/* Only the parent knows of a rank that dies before its images have contacted image 0. */
static tutti_status_t watch_parent(void *parent)
{
    return parent ? tutti_comm_status(parent) : TUTTI_OK;
}

static bool await_release(block_t *block)
{
    pthread_mutex_lock(&block->lock);
    while (!block->released && !block->broken)
        pthread_cond_wait(&block->changed, &block->lock);
    bool released = block->released;
    pthread_mutex_unlock(&block->lock);
    return released;
}

static void run_body(const image_t *image, tutti_comm_t *comm)
{
    block_t *block = image->block;
    tt_outcome_t outcome = {TUTTI_OK, ""};
    char who[32];

    snprintf(who, sizeof who, "image %d", image->number);
    tt_before_user_code();
    tt_outcome_keep(&outcome, tt_after_user_code(block->body(comm, block->context), who));
    if (outcome.status == TUTTI_OK)
        return;

    int blame = tutti_comm_status(comm) == outcome.status ? FAULT_IN_COMM : OWN_FAULT;
    note_failure(block, blame, tt_outcome_give(&outcome));
    (void)tutti_comm_abort(comm);
}

static void *run_image(void *argument)
{
    image_t *image = argument;
    block_t *block = image->block;
    tutti_comm_params_t params = {.struct_size = sizeof params,
                                  .rank = image->number,
                                  .size = block->ranks * block->params.images,
                                  .allgather = exchange,
                                  .allgather_context = image,
                                  .name = block->params.name,
                                  .timeout = block->params.timeout,
                                  .settings = block->params.settings,
                                  .watch = watch_parent,
                                  .watch_context = block->params.comm};
    tutti_comm_t *comm;

    if (!await_release(block))
        return NULL;

    tutti_status_t status = tutti_comm_create(&params, &comm);
    if (status == TUTTI_OK) {
        run_body(image, comm);
        status = tutti_comm_destroy(comm);
    }
    pthread_mutex_lock(&block->lock);
    keep_failure(block, FAULT_IN_COMM, status);
    image->ended = true;
    block->ended++;
    pthread_cond_signal(&block->image_ended);
    pthread_mutex_unlock(&block->lock);
    return NULL;
}

static tutti_status_t start_images(block_t *block, int *started)
{
    const tutti_spmd_params_t *params = &block->params;
    int most = (int)tt_min(TUTTI_MAX_IMAGES, (size_t)(TUTTI_MAX_RANKS / block->ranks));
    int first = params->comm ? tutti_comm_rank(params->comm) : 0;

    if (!block->body)
        return tt_fail(TUTTI_ERR_INVALID, "the block's body is NULL");
    if (params->images < 1 || params->images > most)
        return tt_fail(TUTTI_ERR_INVALID, "images is %d; allowed: 1 to %d", params->images, most);
    block->images = calloc((size_t)params->images, sizeof *block->images);
    if (!block->images)
        return tt_no_memory("a block's images");
    for (; *started < params->images; ++*started) {
        image_t *image = &block->images[*started];

        image->block = block;
        image->number = first * params->images + *started;
        /* Not tt_thread_start: the program's code runs here, with the program's signal mask. */
        int error = pthread_create(&image->thread, NULL, run_image, image);
        if (error)
            return tt_fail(TUTTI_ERR_SYSTEM, "cannot start a thread for image %d: %s",
                           image->number, strerror(error));
    }
    return TUTTI_OK;
}

/* Called with the lock held. The images may run for any time, but once one has ended, the others
 * are late. A thread cannot be interrupted, so there is a warning and no timeout. */
static void await_images(block_t *block)
{
    const tutti_spmd_params_t *params = &block->params;
    tt_settings_t settings;

    while (block->ended == 0)
        pthread_cond_wait(&block->image_ended, &block->lock);
    if (tt_settings_load(params->settings, &settings) != TUTTI_OK)
        return; /* the images fail for the same reason */

    tt_waiting_t waiting =
        tt_waiting_begin(&settings, tutti_comm_rank(params->comm), params->name, INFINITY);
    for (const image_t *image = block->images; image < block->images + params->images; image++)
        while (!image->ended && tt_waiting_goes_on(&waiting, "image %d to return", image->number))
            tt_cond_wait_until(&block->image_ended, &block->lock, tt_now() + TT_LONGEST_SLEEP);
}

/* Returns whether the images ran. */
static bool run_images(block_t *block)
{
    char images[16];
    int started = 0;
    tutti_status_t status = start_images(block, &started);

    snprintf(images, sizeof images, "%d", block->params.images);
    if (block->params.comm)
        status = status == TUTTI_OK
                     ? tutti_comm_agree(block->params.comm, "the number of images", images)
                     : tt_comm_refuse(block->params.comm, status);
    note_failure(block, OWN_FAULT, status);
    pthread_mutex_lock(&block->lock);
    block->released = status == TUTTI_OK;
    pthread_cond_broadcast(&block->changed);
    if (block->released)
        await_images(block);
    pthread_mutex_unlock(&block->lock);
    for (int i = 0; i < started; i++)
        pthread_join(block->images[i].thread, NULL);
    free(block->images);
    return status == TUTTI_OK;
}

/* Gives every rank the failure with the least blame, of the lowest rank that has one. */
static tutti_status_t share_outcome(block_t *block)
{
    tutti_comm_t *comm = block->params.comm;
    int least = block->blame * block->ranks + tutti_comm_rank(comm);

    TT_TRY(tutti_allreduce(comm, &least, &least, 1, TUTTI_INT32, TUTTI_MIN, NULL));
    if (least / block->ranks == NO_FAULT)
        return TUTTI_OK;

    tt_outcome_t shared = block->outcome;
    TT_TRY(tutti_broadcast(comm, &shared, &shared, sizeof shared, TUTTI_UINT8, least % block->ranks,
                           NULL));
    block->outcome = shared;
    return TUTTI_OK;
}

tutti_status_t tutti_spmd_run(const tutti_spmd_params_t *params, tutti_spmd_fn body, void *context)
{
    block_t block = {.body = body, .context = context, .blame = NO_FAULT};

    TT_TRY(tt_take_struct(tutti_spmd_params_t, settings, &block.params, params));
    block.ranks = params->comm ? tutti_comm_size(params->comm) : 1;
    pthread_mutex_init(&block.lock, NULL);
    pthread_cond_init(&block.changed, NULL);
    tt_cond_init(&block.image_ended);
    /* The parent's error wins over the images' communicator's, whose "rank N" is an image. */
    if (run_images(&block) && params->comm)
        note_failure(&block, FAULT_IN_PARENT, share_outcome(&block));
    pthread_cond_destroy(&block.image_ended);
    pthread_cond_destroy(&block.changed);
    pthread_mutex_destroy(&block.lock);
    return tt_outcome_give(&block.outcome);
}
