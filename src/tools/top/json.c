/* A view as a JSON object, which tutti-top.1 describes. Nothing is cut short. */
#include <inttypes.h>

#include "tools/top/top.h"

static void print_ranks(FILE *file, const char *key, const int *ranks, int count)
{
    fprintf(file, ", \"%s\": [", key);
    for (int i = 0; i < count; i++)
        fprintf(file, "%s%d", i ? ", " : "", ranks[i]);
    fputc(']', file);
}

static void print_process(FILE *file, const tt_item_t *process)
{
    fprintf(file, "\"job_rank\": %d, \"host\": \"%s\", \"pid\": %" PRId64, process->rank,
            tt_json(process->name).text, process->process.pid);
}

static void print_cause(FILE *file, const tt_cause_t *cause)
{
    static const char *const kinds[] = {[TT_CAUSE_DEAD] = "dead",
                                        [TT_CAUSE_SILENT] = "silent",
                                        [TT_CAUSE_LEFT] = "left",
                                        [TT_CAUSE_OUTSIDE] = "outside",
                                        [TT_CAUSE_NOT_WAITING] = "not_waiting",
                                        [TT_CAUSE_BUSY] = "busy",
                                        [TT_CAUSE_DATA_PATH] = "data_path",
                                        [TT_CAUSE_TAG] = "tag",
                                        [TT_CAUSE_CYCLE] = "cycle"};

    fprintf(file, "{\"kind\": \"%s\", \"job_rank\": %d, \"text\": \"%s\", \"waits\": [",
            kinds[cause->kind], cause->rank, tt_json(cause->text.text).text);
    for (int step = 0; step < cause->step_count && step < TT_CAUSE_STEPS; step++) {
        const tt_item_t *wait = cause->steps[step].wait;
        tt_text_t what = {0};

        tt_append_member_wait(&what, wait);
        fprintf(file,
                "%s{\"job_rank\": %d, \"waits_for\": %d, \"communicator\": \"%s\", \"in\": \"%s\"}",
                step ? ", " : "", wait->rank, cause->steps[step].awaited,
                tt_json(*wait->name ? wait->name : "world").text, tt_json(what.text).text);
    }
    fputs("]}", file);
}

static void print_comm(FILE *file, const top_comm_t *comm)
{
    const tt_item_t *first = comm->first;

    fprintf(file, "{\"name\": \"%s\", \"size\": %d, \"groups\": [",
            tt_json(*first->name ? first->name : "world").text, first->member.comm_size);
    for (size_t i = 0; i < comm->group_count; i++) {
        const top_group_t *group = &comm->groups[i];

        fprintf(file,
                "%s\n    {\"state\": \"%s\", \"doing\": \"%s\", \"count\": %d, "
                "\"min_seconds\": %.3f, \"max_seconds\": %.3f, \"min_calls\": %" PRIu64
                ", \"max_calls\": %" PRIu64,
                i ? "," : "", group->state, tt_json(group->doing.text).text, group->count,
                group->shortest, group->longest, group->fewest_calls, group->most_calls);
        print_ranks(file, "job_ranks", group->ranks, group->rank_count);
        print_ranks(file, "waits_for", group->awaited, group->awaited_count);
        fputc('}', file);
    }
    fputs("]}", file);
}

void top_print_json(FILE *file, const top_view_t *view)
{
    static const char *const states[] = {[TT_PROCESS_SILENT] = "silent",
                                         [TT_PROCESS_ANSWERED] = "answered",
                                         [TT_PROCESS_LEFT] = "left",
                                         [TT_PROCESS_DEAD] = "dead"};
    int size = view->snapshot ? view->snapshot->size : 0;

    fprintf(file, "{\"id\": \"%016llx\", \"uid\": %u, \"size\": %d, \"hosts\": %d,\n \"causes\": [",
            view->name->job, view->name->uid, size, view->hosts);
    for (int i = 0; i < view->cause_count; i++) {
        fputs(i ? ",\n  " : "\n  ", file);
        print_cause(file, &view->causes[i]);
    }
    fputs("],\n \"stragglers\": [", file);
    for (int i = 0; view->snapshot && i < view->stragglers.count; i++) {
        fputs(i ? ",\n  {" : "\n  {", file);
        print_process(file, &view->snapshot->processes[view->stragglers.ranks[i].rank]);
        fprintf(file, ", \"others_waited_seconds\": %.6f, \"waited_seconds\": %.6f}",
                view->stragglers.ranks[i].caused, view->stragglers.ranks[i].waited);
    }
    fputs("],\n \"communicators\": [", file);
    for (size_t i = 0; i < view->comm_count; i++) {
        fputs(i ? ",\n  " : "\n  ", file);
        print_comm(file, &view->comms[i]);
    }
    fputs("],\n \"ranks\": [", file);
    for (int rank = 0; rank < size; rank++) {
        const tt_item_t *process = &view->snapshot->processes[rank];

        fputs(rank ? ",\n  {" : "\n  {", file);
        print_process(file, process);
        fprintf(file, ", \"state\": \"%s\", \"waited_seconds\": %.6f}",
                states[process->process.state], process->process.waited);
    }
    fputs("]}", file);
}
