/* TUTTI_TRACE holds the tasks, their arrows and the native collectives, as JSON. */
#include <glob.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support.h"

static void run_tasks(device_t *d)
{
    char *memory = allocate(d, 512);

    SUCCEEDS(HcclOrchestratedAllReduce(memory, memory, 128, HCCL_DATA_TYPE_INT32, HCCL_REDUCE_SUM,
                                       d->comm, d->stream));
    SUCCEEDS(HcclBroadcast(memory, 128, HCCL_DATA_TYPE_INT32, 0, d->comm, d->stream));
    SUCCEEDS(HcommOperatorBeginOnThread(d->primary, "a \"quoted\\\n name"));
    SUCCEEDS(HcommOperatorEndOnThread(d->primary));
    synchronize(d);
}

static void expect_spans(const char *path)
{
    static const char *const expected[] = {
        "\"stream 0\"",
        "\"thread 60\"",
        "begin operator 1, HcclOrchestratedAllReduce(128 int32, sum)",
        "copy 256 bytes",
        "read-reduce 256 bytes",
        "record notify index 63 of thread 60",
        "wait for notify index 0 on channel 3",
        "HcclBroadcast 128 int32",
        "broadcast", /* the native collective's own span */
    };
    static char text[1 << 16];
    FILE *file = fopen(path, "r");

    CHECK(file);
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    for (size_t i = 0; i < TT_COUNT(expected); i++)
        CHECK_THAT(strstr(text, expected[i]), "%s lacks %s", path, expected[i]);
}

/* Each record is the tail of one arrow, whose head is in a wait for the same notify. */
static char arrow_check[] =
    "import json, sys\n"
    "events = [e for path in sys.argv[1:] for e in json.load(open(path))['traceEvents']]\n"
    "spans = [e for e in events if e['ph'] == 'X' and 'notify' in e['name']]\n"
    "def words(e):\n"
    "    name, = [s['name'] for s in spans if (s['pid'], s['tid']) == (e['pid'], e['tid'])\n"
    "             and s['ts'] <= e['ts'] < s['ts'] + s['dur']]\n"
    "    return name.replace('wait for', 'wait').split()\n"
    "tails, heads = ({e['id']: e for e in events if e['ph'] == ph} for ph in 'sf')\n"
    "assert tails.keys() == heads.keys() and 2 * len(tails) == len(spans) > 0\n"
    "for tail, head in ((tails[id], heads[id]) for id in tails):\n"
    "    record, wait = words(tail), words(head)\n"
    "    assert (record[0], wait[0]) == ('record', 'wait') and record[1:5] == wait[1:5]\n"
    "    assert tail['ts'] <= head['ts'] and (tail['pid'] != head['pid']) == ('channel' in wait)\n";

static void expect_json_with_arrows(char **paths)
{
    char *command[] = {"python3", "-c", arrow_check, paths[0], paths[1], NULL};
    pid_t child;
    int status;

    if (posix_spawnp(&child, command[0], NULL, NULL, command, environ) != 0)
        skip_test("parsing the JSON needs python3");
    else
        CU_ASSERT(waitpid(child, &status, 0) == child && status == 0);
}

static void the_timeline_holds_tasks_and_native_collectives(void)
{
    char env[PATH_MAX];
    char pattern[PATH_MAX];
    glob_t files;

    snprintf(env, sizeof env, "TUTTI_TRACE=%s/timeline", scratch_directory());
    snprintf(pattern, sizeof pattern, "%s/timeline*", scratch_directory());
    run_devices((job_t){.size = 2, .env = env}, TT_MIB, run_tasks);
    CHECK(glob(pattern, 0, NULL, &files) == 0 && files.gl_pathc == 2);
    for (size_t i = 0; i < files.gl_pathc; i++)
        expect_spans(files.gl_pathv[i]);
    expect_json_with_arrows(files.gl_pathv);
    globfree(&files);
}

TEST_MAIN(TEST(the_timeline_holds_tasks_and_native_collectives))
