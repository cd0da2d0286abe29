/* The ways to end a request. */
#include <math.h>
#include <stdlib.h>

#include "api/check.h"

#define SHORTEST_TURN 1e-6
#define LONGEST_TURN 5e-3

static tutti_status_t wait_for(tutti_request_t *request, double seconds, bool *done)
{
    tt_engine_t *engine = request->engine;
    tutti_status_t status = TUTTI_OK;

    tt_engine_enter(engine);
    if (!request->done && seconds > 0)
        tt_engine_wait(engine, &request, 1, seconds < INFINITY ? tt_now() + seconds : INFINITY);
    else if (!request->done)
        tt_engine_catch_up(engine, request);
    *done = request->done;
    if (*done) {
        status = tt_request_collect(request);
        free(request);
    }
    tt_engine_leave(engine);
    return status;
}

tutti_status_t tutti_wait(tutti_request_t *request)
{
    bool done;

    TT_TRY(tt_check_request(request));
    return wait_for(request, INFINITY, &done);
}

tutti_status_t tutti_test(tutti_request_t *request, bool *done)
{
    return tutti_wait_for(request, 0, done);
}

tutti_status_t tutti_wait_for(tutti_request_t *request, double seconds, bool *done)
{
    TT_TRY(tt_check_given("done", done));
    *done = false;
    TT_TRY(tt_check_request(request));
    if (!(seconds >= 0))
        return tt_fail(TUTTI_ERR_INVALID, "seconds is %g; allowed: 0 or more", seconds);
    return wait_for(request, seconds, done);
}

tutti_status_t tutti_wait_all(tutti_request_t **requests, size_t count)
{
    tutti_status_t first = TUTTI_OK;
    tt_text_t reason;

    if (count)
        TT_TRY(tt_check_given("requests", requests));
    for (size_t i = 0; i < count; i++) {
        tutti_status_t status = requests[i] ? tutti_wait(requests[i]) : TUTTI_OK;

        requests[i] = NULL;
        if (status != TUTTI_OK && first == TUTTI_OK) {
            first = status;
            *reason.text = '\0';
            tt_append(&reason, "%s", tutti_last_error());
        }
    }
    return first == TUTTI_OK ? TUTTI_OK : tt_fail(first, "%s", reason.text);
}

/* Waits for a run of requests that are all of one engine, or NULL. Returns whether one has ended.
 */
static bool wait_for_one(tt_engine_t *engine, tutti_request_t **requests, size_t count,
                         double until, size_t *index)
{
    tt_engine_enter(engine);
    tt_engine_wait(engine, requests, count, until);
    for (*index = 0; *index < count && !(requests[*index] && requests[*index]->done);)
        ++*index;
    tt_engine_leave(engine);
    return *index < count;
}

tutti_status_t tutti_wait_any(tutti_request_t **requests, size_t count, size_t *index)
{
    size_t first = 0;
    double turn = 0;

    TT_TRY(tt_check_given("index", index));
    *index = count;
    if (count)
        TT_TRY(tt_check_given("requests", requests));
    while (first < count && !requests[first])
        first++;
    /* Requests of several communicators take turns, which get longer while nothing ends. */
    while (first < count) {
        for (size_t begin = first, end = first, found; begin < count; begin = end) {
            tt_engine_t *engine = requests[begin]->engine;

            TT_TRY(tt_check_not_forked(engine));
            while (end < count && (!requests[end] || requests[end]->engine == engine))
                end++;
            if (!wait_for_one(engine, requests + begin, end - begin,
                              begin == first && end == count ? INFINITY : tt_now() + turn, &found))
                continue;
            *index = begin + found;

            tutti_request_t *ended = requests[*index];
            requests[*index] = NULL;
            return tutti_wait(ended);
        }
        turn = fmin(2 * turn + SHORTEST_TURN, LONGEST_TURN);
    }
    return TUTTI_OK;
}

tutti_status_t tutti_on_completion(tutti_request_t *request, tutti_callback_fn callback,
                                   void *context)
{
    TT_TRY(tt_check_request(request));
    if (!callback)
        return tt_fail(TUTTI_ERR_INVALID, "callback is NULL");

    tt_engine_t *engine = request->engine;
    tt_engine_enter(engine);
    request->callback = callback;
    request->callback_context = context;
    request->watched = true;
    if (request->done)
        tt_request_call_back(request);
    tt_engine_leave(engine);
    return TUTTI_OK;
}

tutti_status_t tutti_progress(tutti_comm_t *comm)
{
    TT_TRY(tt_check_comm("comm", comm));
    tt_engine_t *engine = &comm->engine;
    tt_engine_enter(engine);
    tt_engine_catch_up(engine, NULL);
    /* Not before the requests have failed, and so given their buffers back. */
    tutti_status_t status = engine->abandoned ? tt_engine_report_fault(engine) : TUTTI_OK;
    tt_engine_leave(engine);
    return status;
}
