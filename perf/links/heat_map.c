/* Bandwidth and latency as two heat maps in one SVG file. The shade is a path's speed as a share of
 * the typical one, so that slow paths are the dark ones on any fabric. */
#include <math.h>
#include <string.h>

#include "perf/links/links.h"

enum {
    MARGIN = 20,
    LINE = 18,
    LETTER = 7, /* about the width of one */
    LARGEST_CELL = 56,
    CELL_WITH_TEXT = 40,
    USUAL_SIDE = 640,
    SHORTEST_TITLE = 300,
    SHOWN_FINDINGS = 8,
    GREY = 0xdde3e8,
};

typedef struct {
    const perf_links_t *links;
    FILE *file;
    int cell; /* in pixels, as are the rest */
    int side;
    int labels;
} canvas_t;

static unsigned shade(double share)
{
    static const int slow[] = {0x99, 0x1b, 0x1e};
    static const int typical[] = {0xfd, 0xee, 0xdc};
    unsigned color = 0;

    for (int i = 0; i < 3; i++)
        color = color << 8 | (unsigned)lround(slow[i] + (typical[i] - slow[i]) * fmin(share, 1));
    return color;
}

static void print_name(const canvas_t *canvas, int endpoint)
{
    const perf_process_t *process = &canvas->links->processes[endpoint];

    fputs(process->host, canvas->file);
    if (canvas->links->by_rank)
        fprintf(canvas->file, ":%d", process->rank);
}

static void draw_labels(const canvas_t *canvas)
{
    for (int i = 0; i < canvas->links->endpoints; i += howmany(LINE, canvas->cell)) {
        int middle = i * canvas->cell + canvas->cell / 2 + 4;

        fprintf(canvas->file, "<text x='-6' y='%d' text-anchor='end'>", middle);
        print_name(canvas, i);
        fprintf(canvas->file, "</text><text x='6' y='%d' transform='rotate(-90)'>", middle);
        print_name(canvas, i);
        fputs("</text>\n", canvas->file);
    }
}

static void draw_cell(const canvas_t *canvas, const perf_path_t *path, bool by_latency)
{
    const perf_typical_t *typical = &canvas->links->typical;
    double share = by_latency ? perf_latency_share(typical, path) : perf_rate_share(typical, path);
    double figure = by_latency ? path->latency.value : path->rate.value;
    bool is_judged = !by_latency || !path->latency.contended;
    int inner = canvas->cell - (canvas->cell >= 8);
    int x = path->to * canvas->cell;
    int y = path->from * canvas->cell;

    fprintf(canvas->file, "<rect x='%d' y='%d' width='%d' height='%d' fill='#%06x'><title>", x, y,
            inner, inner, is_judged ? shade(share) : GREY);
    print_name(canvas, path->from);
    fputs(" to ", canvas->file);
    print_name(canvas, path->to);
    fprintf(canvas->file, ": %.4g %s, %s%s%s</title></rect>\n", figure, by_latency ? "us" : "GB/s",
            tutti_link_name(path->link), *path->transport ? " over " : "", path->transport);
    if (canvas->cell >= CELL_WITH_TEXT)
        fprintf(canvas->file, "<text x='%d' y='%d' text-anchor='middle' fill='%s'>%.*f</text>\n",
                x + inner / 2, y + inner / 2 + 4, is_judged && share < 0.45 ? "white" : "black",
                (figure < 1) + (figure < 10) + (figure < 100), figure);
}

static void draw_panel(const canvas_t *canvas, int left, bool by_latency)
{
    const perf_links_t *links = canvas->links;

    fprintf(canvas->file, "<text x='%d' y='%d' font-weight='bold'>%s</text>\n", left, MARGIN + 8,
            by_latency ? "Latency (us)" : "Bandwidth (GB/s), from row to column");
    fprintf(canvas->file, "<g transform='translate(%d %d)'>\n", left + canvas->labels,
            MARGIN + LINE + canvas->labels);
    fprintf(canvas->file, "<rect width='%d' height='%d' fill='#%06x'/>\n", canvas->side - 1,
            canvas->side - 1, GREY);
    draw_labels(canvas);
    for (size_t i = 0; i < links->path_count; i++)
        draw_cell(canvas, &links->paths[i], by_latency);
    fputs("</g>\n", canvas->file);
}

static void draw_legend(const canvas_t *canvas, int top)
{
    const perf_links_t *links = canvas->links;
    int left = MARGIN + 190;

    fprintf(canvas->file, "<text x='%d' y='%d'>Share of the typical speed:</text>\n", MARGIN, top);
    for (int percent = 0; percent <= 100; percent += 25, left += 64)
        fprintf(canvas->file,
                "<rect x='%d' y='%d' width='14' height='14' fill='#%06x'/>"
                "<text x='%d' y='%d'>%d%%</text>\n",
                left, top - 12, shade(percent / 100.0), left + 18, top, percent);
    fprintf(canvas->file,
            "<rect x='%d' y='%d' width='14' height='14' fill='#%06x'/>"
            "<text x='%d' y='%d'>not judged</text>\n",
            left, top - 12, GREY, left + 18, top);
    top += LINE / 2;
    for (size_t i = 0; i < MIN(links->finding_count, SHOWN_FINDINGS); i++)
        fprintf(canvas->file, "<text x='%d' y='%d'>Slow: %s</text>\n", MARGIN, top += LINE,
                links->findings[i]);
    if (links->finding_count > SHOWN_FINDINGS)
        fprintf(canvas->file, "<text x='%d' y='%d'>and %zu more</text>\n", MARGIN, top + LINE,
                links->finding_count - SHOWN_FINDINGS);
}

void perf_links_heat_map(const perf_links_t *links, FILE *file)
{
    canvas_t canvas = {links, file, MAX(MIN(USUAL_SIDE / links->endpoints, LARGEST_CELL), 1), 0, 0};
    int lines = 1 + (int)MIN(links->finding_count, SHOWN_FINDINGS + 1);
    size_t letters = 0;

    for (int i = 0; i < links->endpoints; i++)
        letters = MAX(letters, strlen(links->processes[i].host) + (links->by_rank ? 6 : 2));
    canvas.labels = (int)letters * LETTER;
    canvas.side = canvas.cell * links->endpoints;

    int panel = MAX(canvas.labels + canvas.side, SHORTEST_TITLE) + MARGIN;
    int legend = 2 * MARGIN + LINE + canvas.labels + canvas.side + 8;
    int width = MARGIN + 2 * panel;

    for (size_t i = 0; i < MIN(links->finding_count, SHOWN_FINDINGS); i++)
        width = MAX(width, 2 * MARGIN + (int)strlen(links->findings[i]) * LETTER);
    fprintf(file,
            "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' "
            "font-family='sans-serif' font-size='12'>\n"
            "<rect width='100%%' height='100%%' fill='white'/>\n",
            width, legend + lines * LINE + MARGIN / 2);
    draw_panel(&canvas, MARGIN, false);
    draw_panel(&canvas, MARGIN + panel, true);
    draw_legend(&canvas, legend);
    fputs("</svg>\n", file);
}
