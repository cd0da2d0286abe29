/* The refreshing display. It only ever redraws the whole screen, for which a few escape sequences
 * that every terminal knows are enough. */
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "tools/top/top.h"
#include "util/system.h"

#define ENTER "\033[?1049h\033[?25l"
#define LEAVE "\033[?25h\033[?1049l"
#define INDENT 7
#define NARROWEST_COLUMN 24

static struct termios saved;
static bool has_keyboard;
static volatile sig_atomic_t is_open;

/* These two are safe in a signal handler. */
static void enter(void)
{
    struct termios raw = saved;

    raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    if (has_keyboard)
        tcsetattr(STDIN_FILENO, TCSANOW, &raw);
    is_open = write(STDOUT_FILENO, ENTER, sizeof ENTER - 1) > 0;
}

static void leave(void)
{
    if (has_keyboard)
        tcsetattr(STDIN_FILENO, TCSANOW, &saved);
    if (is_open)
        is_open = write(STDOUT_FILENO, LEAVE, sizeof LEAVE - 1) < 0;
}

/* Any of these signals also ends a pause, and so redraws the screen. */
static void on_signal(int number)
{
    if (number == SIGWINCH)
        return;
    leave();
    if (number != SIGTSTP)
        _exit(128 + number);
    kill(getpid(), SIGSTOP);
    enter();
}

void top_open_screen(void)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH};

    has_keyboard = tcgetattr(STDIN_FILENO, &saved) == 0;
    for (size_t i = 0; i < TT_COUNT(signals); i++)
        sigaction(signals[i], &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART},
                  NULL);
    enter();
}

void top_close_screen(void)
{
    leave();
}

/* How many bytes of the line go in one row. It ends between words if it can, and never inside a
 * character. No character is wider than it has bytes. */
static size_t fit(const char *line, size_t length, size_t columns)
{
    size_t end = columns;

    if (length <= columns)
        return length;
    while (end > columns / 2 && line[end] != ' ')
        end--;
    if (line[end] == ' ')
        return end;
    for (end = columns; end > 1 && (line[end] & 0xc0) == 0x80;)
        end--;
    return end;
}

/* The rest of a table's line stays in its last column, if that is wide enough. */
static int indent_after(const char *row, size_t length, int columns)
{
    int indent = INDENT;

    for (int i = INDENT; i < (int)length; i++)
        if (row[i - 2] == ' ' && row[i - 1] == ' ' && row[i] != ' ')
            indent = i;
    return indent + NARROWEST_COLUMN <= columns ? indent : INDENT;
}

void top_draw(const char *text)
{
    struct winsize window = {0};

    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) != 0 || window.ws_row < 2 ||
        window.ws_col < 2 * INDENT)
        window = (struct winsize){.ws_row = 24, .ws_col = 80};
    fputs("\033[H", stdout);

    int indent = 0;
    bool is_bold = false;
    for (int row = 1; row < window.ws_row && *text; row++) {
        size_t length = strcspn(text, "\n");
        size_t shown = fit(text, length, (size_t)(window.ws_col - 1 - indent));

        is_bold = indent ? is_bold : strncmp(text, "Cause:", 6) == 0;
        printf("%s%*s%.*s\033[m\033[K\n", is_bold ? "\033[1m" : "", indent, "", (int)shown, text);
        indent = shown == length ? 0 : indent ? indent : indent_after(text, shown, window.ws_col);
        text += shown + (text[shown] == '\n' || text[shown] == ' ');
    }
    printf("\033[J\033[%dH\033[7m%.*s\033[m", window.ws_row, window.ws_col - 1,
           *text ? " q quits. There is more; --once prints all of it. " : " q quits. ");
    fflush(stdout);
}

bool top_pause(double seconds)
{
    struct pollfd keyboard = {has_keyboard ? STDIN_FILENO : -1, POLLIN, 0};
    struct timespec limit = tt_timespec(seconds);
    char key;

    return ppoll(&keyboard, 1, &limit, NULL) <= 0 ||
           (read(STDIN_FILENO, &key, 1) == 1 && key != 'q');
}
