/* A view as text. What explains a hang comes first, since a screen may have no room for the rest.
 */
#include <inttypes.h>
#include <string.h>

#include "tools/top/top.h"

#define SHOWN_COMMS 8
#define SHOWN_GROUPS 6
#define SHOWN_PROCESSES 4
#define RANGES_BYTES 24
#define ODD_RANKS 3

/* "0-2,4,6-9", with "..." for what does not fit or is not known. */
static tt_text_t ranges_of(const int *ranks, int count, bool is_partial, size_t room)
{
    tt_text_t text = {0};

    for (int first = 0, last = 0; first < count; first = ++last) {
        if (strlen(text.text) >= room) {
            is_partial = true;
            break;
        }
        while (last + 1 < count && ranks[last + 1] == ranks[last] + 1)
            last++;
        tt_append(&text, first ? ",%d" : "%d", ranks[first]);
        if (last > first)
            tt_append(&text, "-%d", ranks[last]);
    }
    tt_append(&text, "%s", is_partial ? ",..." : count ? "" : "-");
    return text;
}

static void print_causes(FILE *file, const top_view_t *view)
{
    for (const tt_cause_t *cause = view->causes; cause < view->causes + view->cause_count;
         cause++) {
        fprintf(file, "Cause: %s\n", cause->text.text);
        for (int step = 0; step < cause->step_count && step < TT_CAUSE_STEPS; step++) {
            tt_text_t text = {0};

            tt_append_step(&text, cause, step);
            if (cause->kind != TT_CAUSE_CYCLE)
                fprintf(file, "  %s\n", text.text);
        }
        if (cause->step_count > TT_CAUSE_STEPS && cause->kind != TT_CAUSE_CYCLE)
            fprintf(file, "  and so on, through %d waits\n", cause->step_count);
    }
    if (view->cause_count == 0)
        fprintf(file, "No rank has waited for more than %g s.\n", TT_STALLED_SECONDS);
}

static void print_processes(FILE *file, const tt_snapshot_t *snapshot, tt_process_state_t state,
                            const char *heading, bool shows_all)
{
    int count = 0;

    for (int rank = 0; rank < snapshot->size; rank++)
        if (snapshot->processes[rank].process.state == state &&
            (count++ < SHOWN_PROCESSES || shows_all))
            fprintf(file, "%s: %s\n", heading, tt_snapshot_who(snapshot, rank).text);
    if (count > SHOWN_PROCESSES && !shows_all)
        fprintf(file, "%s: %d more\n", heading, count - SHOWN_PROCESSES);
}

/* The columns before the last. */
typedef struct {
    tt_text_t cells[5];
} line_t;

static line_t make_line(const top_group_t *group, bool shows_all)
{
    size_t room = shows_all ? TT_ERROR_BYTES - RANGES_BYTES : RANGES_BYTES / 2;
    bool is_absent = strcmp(group->state, "absent") == 0;
    bool is_timed = strcmp(group->state, "waiting") == 0 || strcmp(group->state, "outside") == 0;
    line_t line = {0};

    tt_append(&line.cells[0], "%d", group->count);
    line.cells[1] =
        ranges_of(group->ranks, group->rank_count, group->rank_count < group->count, room);
    tt_append(&line.cells[2], is_absent ? "-" : "%" PRIu64, group->fewest_calls);
    if (group->most_calls > group->fewest_calls)
        tt_append(&line.cells[2], "-%" PRIu64, group->most_calls);
    tt_append(&line.cells[3], "%s", is_timed ? tt_duration(group->longest).text : "-");
    line.cells[4] = ranges_of(group->awaited, group->awaited_count, false, room);
    return line;
}

/* With too many groups, the smallest are the ones of interest, beside the largest. */
static bool is_shown(const top_comm_t *comm, size_t group, bool shows_all)
{
    return shows_all || group < SHOWN_GROUPS / 2 || group + SHOWN_GROUPS / 2 >= comm->group_count;
}

static void print_comm(FILE *file, const top_view_t *view, const top_comm_t *comm, bool shows_all)
{
    static const char *const headings[] = {"RANKS", "JOB RANKS", "CALLS", "FOR", "WAITS FOR"};
    int size = comm->first->member.comm_size;
    int widths[TT_COUNT(headings)];

    fprintf(file, "\n%s, %d rank%s\n", tt_comm_label(comm->first).text, size, size == 1 ? "" : "s");
    for (size_t column = 0; column < TT_COUNT(headings); column++) {
        size_t width = strlen(headings[column]);

        for (size_t i = 0; i < comm->group_count; i++)
            if (is_shown(comm, i, shows_all))
                width = tt_max(width,
                               strlen(make_line(&comm->groups[i], shows_all).cells[column].text));
        widths[column] = (int)width;
        fprintf(file, "  %-*s", widths[column], headings[column]);
    }
    fputs("  DOING\n", file);
    for (size_t i = 0; i < comm->group_count; i++) {
        const top_group_t *group = &comm->groups[i];
        bool is_odd = group->count <= ODD_RANKS && 2 * group->count <= size &&
                      strcmp(group->state, "elsewhere") != 0;

        if (!is_shown(comm, i, shows_all)) {
            if (i == SHOWN_GROUPS / 2)
                fprintf(file, "  (%zu more groups)\n", comm->group_count - SHOWN_GROUPS);
            continue;
        }

        line_t line = make_line(group, shows_all);
        for (size_t column = 0; column < TT_COUNT(headings); column++)
            fprintf(file, "  %-*s", widths[column], line.cells[column].text);
        fprintf(file, "  %s\n", group->doing.text);
        for (int r = 0; is_odd && r < group->rank_count && r < ODD_RANKS; r++)
            fprintf(file, "  %*s  %s\n", widths[0], "",
                    tt_snapshot_who(view->snapshot, group->ranks[r]).text);
    }
}

void top_print_table(FILE *file, const top_view_t *view, bool shows_all)
{
    const tt_snapshot_t *snapshot = view->snapshot;
    size_t shown = 0;
    uint32_t omitted = 0;

    fprintf(file, "Job %016llx of user %u, with pid %d here", view->name->job, view->name->uid,
            view->name->pid);
    if (snapshot)
        fprintf(file, ": %d ranks on %d host%s", snapshot->size, view->hosts,
                view->hosts == 1 ? "" : "s");
    fputc('\n', file);
    print_causes(file, view);
    if (!snapshot)
        return;
    print_processes(file, snapshot, TT_PROCESS_SILENT, "No answer", shows_all);
    print_processes(file, snapshot, TT_PROCESS_DEAD, "Dead", shows_all);
    if (view->cause_count == 0) {
        fputc('\n', file);
        tt_print_stragglers(file, snapshot, &view->stragglers, view->period);
    }
    for (; shown < view->comm_count &&
           (shows_all || (shown < SHOWN_COMMS && !view->comms[shown].is_unused));
         shown++)
        print_comm(file, view, &view->comms[shown], shows_all);
    if (shown < view->comm_count)
        fprintf(file, "\nFurther communicators, which --all shows: %zu\n",
                view->comm_count - shown);
    for (int rank = 0; rank < snapshot->size; rank++)
        omitted = (uint32_t)tt_max(omitted, snapshot->processes[rank].process.omitted);
    if (omitted > 0)
        fprintf(file, "\nA rank had no room in its answer for %u more communicators.\n", omitted);
    if (view->cause_count > 0) {
        fputc('\n', file);
        tt_print_stragglers(file, snapshot, &view->stragglers, view->period);
    }
}
