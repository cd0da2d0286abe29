#!/bin/bash
# tutti-top and the causes of hangs, on one host.
# shellcheck disable=SC2317 # the tests are called by name
set -euo pipefail
# shellcheck source=tests/inspect/jobs.sh
source "${srcdir:?run this through make check}/tests/inspect/jobs.sh"
# shellcheck source=tests/inspect/causes.sh
source "$srcdir/tests/inspect/causes.sh"

host_of() {
    uname -n
}

test_names_stay_text() {
    needs_python
    ROW_NAME=$'"\\\e[2J\n\xc2\x9b\xff\xc3\xa9' start 4 outside
    soon top_says 0 "$(who 3) is not in Tutti"
    LC_ALL=C has top '^"\\\?\[2J\?\?\?\?é, 2 ranks$'
    top 0 --json
    python3 -c '
import json
job, = json.load(open("top", encoding="utf-8"))["jobs"]
assert [each["name"] for each in job["communicators"]] == ["world"] + 2 * ["\"\\\x1b[2J\n???\xe9"]
assert [(each["kind"], each["job_rank"]) for each in job["causes"]] == [("outside", 3)]'
}

# refuses STATUS WORDS ARGUMENT...
refuses() {
    local status=0

    tutti-top "${@:3}" 2>top || status=$?
    ((status == $1)) && has top "$2"
}

test_bad_arguments() {
    refuses 1 "process $$ is no rank" $$
    refuses 1 "there is no process" 2000000000
    refuses 2 '"x" is no process id' x
    refuses 2 "too many" $$ $$
    refuses 2 "allowed: a time from 200ms" --delay 0 $$
}

run_causes names_stay_text bad_arguments
