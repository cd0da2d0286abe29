/* Reads the files of src/job/trace.c, which have one event on each line. They can be far larger
 * than memory, and cut off anywhere if a host went down, so they are not parsed as a whole. */
#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "tools/trace/merge.h"

#define BEGINNING "{\"traceEvents\":[\n"

void trace_open(trace_reader_t *reader, const char *path)
{
    char first[sizeof BEGINNING];

    *reader = (trace_reader_t){.path = path, .file = fopen(path, "re")};
    if (!reader->file)
        err(EXIT_FAILURE, "cannot read %s", path);
    if (!fgets(first, sizeof first, reader->file) || strcmp(first, BEGINNING) != 0)
        errx(EXIT_FAILURE, "%s is no file that TUTTI_TRACE has written", path);
}

void trace_close(trace_reader_t *reader)
{
    if (ferror(reader->file))
        err(EXIT_FAILURE, "cannot read %s", reader->path);
    fclose(reader->file);
    free(reader->line);
}

/* The length of the object at the front, or 0 if it does not end. */
static size_t object_length(const char *text)
{
    bool in_string = false;
    int depth = 0;

    for (size_t i = 0; (unsigned char)text[i] >= ' '; i++) {
        if (in_string && text[i] == '\\' && text[i + 1])
            i++;
        else if (text[i] == '"')
            in_string = !in_string;
        else if (!in_string && text[i] == '{')
            depth++;
        else if (!in_string && text[i] == '}' && --depth == 0)
            return i + 1;
    }
    return 0;
}

const char *trace_next(trace_reader_t *reader)
{
    while (getline(&reader->line, &reader->capacity, reader->file) > 0) {
        char *event = reader->line + strspn(reader->line, " ,");
        size_t length = strncmp(event, "{\"ph\":", 6) == 0 ? object_length(event) : 0;

        if (length > 0) {
            event[length] = '\0';
            return event;
        }
        reader->broken += event[strspn(event, "]} \n")] != '\0';
    }
    return NULL;
}

/* Inside a string every quote is escaped, so a user's text cannot pass for a key. */
const char *trace_field(const char *event, const char *key)
{
    size_t length = strlen(key);

    for (const char *at = event; (at = strstr(at + 1, key));)
        if (at - event >= 2 && at[-1] == '"' && at[-2] != '\\' &&
            strncmp(at + length, "\":", 2) == 0)
            return at + length + 2;
    return NULL;
}

const char *trace_time(const char *text, int64_t *time)
{
    size_t digits = text ? strspn(text, "0123456789") : 0;

    if (digits == 0 || digits > 15 || text[digits] != '.' ||
        strspn(text + digits + 1, "0123456789") != 3)
        return NULL;
    *time = strtoll(text, NULL, 10) * 1000 + strtoll(text + digits + 1, NULL, 10);
    return text + digits + 4;
}
