# shellcheck shell=bash
# Starts jobs of tests/inspect/troubled, each in a directory of its own, and runs tests side by side.
# Before it is sourced, a script may define `at RANK COMMAND...`, which runs it on that rank's host.
build=$PWD
PATH=$build:$PATH
if ! declare -F at >/dev/null; then
    at() {
        "${@:2}"
    }
    export UCX_NET_DEVICES=lo TUTTI_INTERFACE=lo
fi

# soon COMMAND...: repeats it until it succeeds, for up to a minute.
soon() {
    local deadline=$((SECONDS + 60))

    until "$@"; do
        ((SECONDS < deadline)) || { echo "this never held: $*" && return 1; }
        sleep 0.1
    done
}

# start SIZE SCENARIO: rank R's output goes to log.R.
start() {
    local r

    for ((r = 0; r < $1; r++)); do
        TUTTI_RANK=$r TUTTI_SIZE=$1 TUTTI_ADDRESS=$PWD/bootstrap \
            at "$r" "$build/tests/inspect/troubled" "$2" &>"log.$r" &
    done
    for ((r = 0; r < $1; r++)); do
        soon grep -qs '^pid' "log.$r"
    done
}

pid_of() {
    sed -n 's/^pid //p' "log.$1"
}

# Only ranks that still run in this directory, since the id of one that has ended may be reused.
kill_job() {
    local pid

    while read -r pid; do
        [[ ! /proc/$pid/cwd -ef . ]] || kill -KILL "$pid" 2>/dev/null || true
    done < <(sed -n 's/^pid //p' log.* 2>/dev/null)
    wait 2>/dev/null
}

# top RANK OPTION...: asks through that rank, on its host. The output goes to the file "top".
top() {
    at "$1" tutti-top "${@:2}" "$(pid_of "$1")" >top
}

# has FILE PATTERN
has() {
    grep -qE -- "$2" "$1" || { echo "$1 lacks: $2" && return 1; }
}

needs_python() {
    command -v python3 >/dev/null || { echo "needs python3" && exit 77; }
}

# run_side_by_side NAME...: runs the functions test_NAME, and fails if one of them does.
run_side_by_side() {
    local directory name running=() failed=0

    directory=$(mktemp -d)
    for name; do
        mkdir "$directory/$name"
        (cd "$directory/$name" && trap kill_job EXIT && "test_$name") &>"$directory/$name/test" &
        running+=($!)
    done
    for name; do
        local status=0

        wait "${running[0]}" || status=$?
        running=("${running[@]:1}")
        case $status in
        0) echo "$name: passed" && sed -n 's/^note:/ /p' "$directory/$name/test" ;;
        77) echo "$name: SKIPPED ($(<"$directory/$name/test"))" ;;
        *)
            echo "$name: FAILED"
            failed=1
            tail -n 30 "$directory/$name"/{test,top,log.?} 2>/dev/null || true
            ;;
        esac
    done
    rm -rf "$directory"
    return $failed
}
