# shellcheck shell=bash
# What scripts/demo, scripts/test and .ci/run share. They run from the top of the source tree.

jobs=$(nproc)

say() {
    printf '== %s\n' "$*" >&2
}

# The help is the comment at the top of the script, which is the first argument.
help_if_asked() {
    if [[ ${2-} == -h || ${2-} == --help ]]; then
        sed -n '1d; /^#/!q; s/^# \?//p' "$1"
        exit 0
    fi
}

# Installs those of the named Debian packages that are missing.
install_packages() {
    local package missing=() as_root=()

    if ! command -v apt-get >/dev/null; then
        say "Install these yourself if they are missing (Debian's names): $*"
        return
    fi
    for package; do
        if [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) != installed* ]]; then
            missing+=("$package")
        fi
    done
    ((${#missing[@]})) || return 0

    if ((EUID != 0)); then
        if ! command -v sudo >/dev/null; then
            say "Missing packages. As root, run: apt-get install ${missing[*]}"
            return 1
        fi
        as_root=(sudo)
    fi
    say "Installing with ${as_root[*]:+sudo }apt-get: ${missing[*]}"
    "${as_root[@]}" apt-get -qq update >&2 || say "Going on with the package lists as they are"
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get -qq install --no-install-recommends "${missing[@]}" >&2
}

# Arguments: configure's options.
install_build_packages() {
    local packages=(gcc libc6-dev make autoconf automake libtool pkg-config libibverbs-dev
        libhwloc-dev nettle-dev libpmix-dev libcunit1-dev)

    [[ $* == *--with-ucx=* ]] || packages+=(libucx-dev)
    install_packages "${packages[@]}"
}

# Arguments: a directory just under the top, and configure's options. A directory that is already
# configured is kept, unless other options are given.
configure_in() {
    local directory=$1
    shift

    [[ -x configure ]] || autoreconf --install >/dev/null 2>&1 || autoreconf --install
    if [[ -f $directory/Makefile ]]; then
        [[ $# -eq 0 || $* == "$(cat "$directory/options" 2>/dev/null)" ]] && return
        make -s -C "$directory" clean >/dev/null
    fi
    say "Configuring in $directory/"
    mkdir -p "$directory"
    rm -f "$directory/Makefile"
    (cd "$directory" && ../configure --quiet "$@")
    echo "$*" >"$directory/options"
}

build_in() {
    configure_in "$@"
    say "Building in $1/"
    make -s -j"$jobs" -C "$1" >/dev/null
}

# Prints "passed failed skipped" for one test program: its CUnit cases, or else itself as one.
count_cases() {
    awk '$1 == "tests" && NF == 6 { passed += $4; failed += $5 }
         /SKIPPED \(/ { skipped++ }
         $1 == ":test-result:" { result = $2 }
         END {
             if (passed + failed) passed -= skipped
             else if (result == "PASS") passed = 1
             if (result == "SKIP" && !skipped) skipped = 1
             if (result == "PASS" || result == "SKIP") failed = 0
             else if (!failed) failed = 1
             print passed + 0, failed + 0, skipped + 0
         }' "$1.log" "$1.trs"
}

# Prints the logs of the tests that failed, and the totals.
summarize_tests() {
    local result name one passed=0 failed=0 skipped=0

    while IFS= read -r result; do
        name=${result%.trs}
        read -ra one < <(count_cases "$name")
        if ((one[1])); then
            printf '\n== %s failed; its log:\n' "$name"
            cat "$name.log"
        fi
        passed=$((passed + one[0])) failed=$((failed + one[1])) skipped=$((skipped + one[2]))
    done < <(find "$1" -name '*.trs' | sort)
    echo "$passed passed, $failed failed, $skipped skipped"
}

# Arguments: a build directory, and more arguments for make.
check_in() {
    local directory=$1 status=0
    shift

    say "Testing in $directory/"
    find "$directory" -name '*.trs' -delete
    # Many tests mostly sleep, so more of them run at once than there are cores.
    make -s -j$((jobs + 2)) -C "$directory" check "$@" || status=$?
    summarize_tests "$directory"
    return $status
}
