#!/bin/bash
# Builds and runs outside programs against an installed Tutti. Run by "make installcheck".
# Usage: check_install.sh BINDIR LIBDIR INCLUDEDIR
set -euo pipefail
bindir=$1 libdir=$2 includedir=$3
read -ra cc <<<"${CC:-cc}"
read -ra cxx <<<"${CXX:-c++}"
strict=(-Wall -Wextra -Wundef -pedantic -Werror)
export PKG_CONFIG_PATH=$libdir/pkgconfig UCX_NET_DEVICES=lo

build_directory=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp "$(dirname "$0")"/outside/* "$work"
cd "$work"

fail() {
    echo "FAIL: $*"
    exit 1
}

# Arguments: how the program was built, the program, shared or static, and what each rank prints.
check_program() {
    local linked=static output

    [[ $(readelf -d "$2") != *libtutti* ]] || linked=shared
    [[ $linked == "$3" ]] || fail "$1: $2 is $linked, not $3"
    output=$("$bindir/tutti-run" -n 2 "$2") || fail "$1: $2 failed"
    [[ $output == "$4"$'\n'"$4" ]] || fail "$1: $2 printed \"$output\", not $4 twice"
    echo "PASS: $1, $3: $(basename "$2")"
}

check_headers() {
    local header

    for header in "$includedir"/tutti.h "$includedir"/tutti/*.h; do
        header=${header#"$includedir"/}
        printf '#include <%s>\n' "$header" "$header" >alone.c
        "${cc[@]}" -std=c11 "${strict[@]}" -Wstrict-prototypes -I"$includedir" -c alone.c
        "${cxx[@]}" -x c++ -std=c++11 "${strict[@]}" -I"$includedir" -c alone.c
        "${cxx[@]}" -x c++ -std=c++20 "${strict[@]}" -I"$includedir" -c alone.c
        echo "PASS: <$header> alone, as C and C++"
    done
}

# Arguments: the package, the program, what it prints, and its static libraries.
check_pkg_config() {
    local package=$1 program=$2 answer=$3 shared static
    shift 3

    read -ra shared <<<"$(pkg-config --cflags --libs "$package") -Wl,-rpath,$libdir"
    read -ra static <<<"$(pkg-config --static --cflags --libs "$package")"
    "${cc[@]}" "$program.c" "${shared[@]}" -o "$program"
    check_program "pkg-config, C" "./$program" shared "$answer"
    "${cxx[@]}" -x c++ "$program.c" "${shared[@]}" -o "$program"
    check_program "pkg-config, C++" "./$program" shared "$answer"
    "${cc[@]}" "$program.c" -Wl,--as-needed "$@" "${static[@]}" -o "$program"
    check_program "pkg-config, C" "./$program" static "$answer"
}

check_cmake() {
    if ! cmake -S . -B cmake -DCMAKE_PREFIX_PATH="$libdir/cmake" >cmake.log 2>&1 ||
        ! cmake --build cmake >>cmake.log 2>&1; then
        fail "CMake: $(cat cmake.log)"
    fi
    check_program CMake cmake/sum shared 3
    check_program CMake cmake/sum_static static 3
    check_program CMake cmake/ranks shared 2
    check_program CMake cmake/ranks_static static 2
}

check_programs() {
    local program

    for program in tutti-info tutti-perf tutti-run tutti-top tutti-trace; do
        "$bindir/$program" --help >/dev/null || fail "$program does not start"
    done
    if { readelf -d "$bindir"/tutti-* "$libdir"/libtutti*.so &&
        cat "$libdir"/pkgconfig/tutti*.pc "$libdir"/cmake/Tutti/*; } | grep -F "$build_directory/"; then
        fail "an installed file names the build directory"
    fi
    echo "PASS: the programs start, and nothing needs the build directory"
}

check_headers
check_programs
check_pkg_config tutti sum 3 -l:libtutti.a
check_pkg_config tutti-hccl ranks 2 -l:libtutti-hccl.a -l:libtutti.a
check_cmake
