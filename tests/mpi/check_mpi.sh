#!/bin/bash
# Runs unmodified MPI programs under tutti-mpi. Run by "make check-mpi", in the build directory.
# Usage: check_mpi.sh [PREFIX]...
#
# Tests Debian's Open MPI and MPICH, with its hpcc and python3-mpi4py, and then the MPI under each
# PREFIX with the same libraries of Tutti.
set -euo pipefail
sources=$(cd "$(dirname "$0")" && pwd)
tutti_mpi=$PWD/tutti-mpi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

export UCX_NET_DEVICES=lo FI_TCP_IFACE=lo OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_CC=gcc OMPI_FC=gfortran MPICH_CC=gcc MPICH_FC=gfortran
passed=0 failed=0 skipped=0

# Arguments: the test's name, and a command. What the command writes is shown if it fails.
check() {
    local name="$family: $1"
    shift

    truncate -s 0 out err
    if "$@" >log 2>&1; then
        echo "PASS: $name"
        passed=$((passed + 1))
    else
        cat log out err
        echo "FAIL: $name"
        failed=$((failed + 1))
    fi
    sed -n "s/^SKIPPED/SKIPPED in $name/p" out
}

skip() {
    echo "SKIPPED: $family: $*"
    skipped=$((skipped + 1))
}

# Arguments: the number of ranks, and a command. Leaves its output in the files out and err.
launch() {
    timeout "${PATIENCE:-120}" "${launcher[@]}" -n "$@" >out 2>err </dev/null
}

# Arguments: the number of ranks, and tutti-mpi's. The program says how many calls it expects served.
serves() {
    launch "$1" "${before[@]}" "$tutti_mpi" --report "${@:2}" &&
        grep -qxF "$(sed -n 's/^expect:/tutti-mpi:/p' out | grep .)" <(tail -n 1 err)
}

verifies() {
    serves "$1" --verify "${@:2}" &&
        grep -qE '^tutti-mpi: verified [1-9][0-9]* calls on all ranks: 0 differ' err
}

# Arguments: a pattern for the error, and a command that must fail, and not by hanging.
fails_with() {
    local status=0

    "${@:2}" || status=$?
    ((status != 0 && status != 124)) && grep -qE "$1" err
}

# Arguments: variables for the ranks, then "--", and one of the functions above.
with() {
    local before=(env)

    while [[ $1 != -- ]]; do
        before+=("$1")
        shift
    done
    "${@:2}"
}

says_why() {
    serves 2 ./conformance communicators user_operators &&
        grep -q 'left 1 of MPI_Allreduce to MPI, because .* intercommunicator' err &&
        grep -q 'left 1 of MPI_Allreduce to MPI, because .* 4096 bytes' err
}

finds_a_difference() {
    with FAULT=wrong LD_PRELOAD=./faults.so -- serves 2 --verify ./conformance rounding &&
        grep -q 'MPI_Scan differs on world rank 1: real number 7 ' err &&
        grep -q 'verified 8 calls on all ranks: 1 differ' err
}

steps_aside_for_a_gpu() {
    launch 2 env FAULT=gpu LD_PRELOAD=./faults.so "$tutti_mpi" --report ./conformance rounding &&
        grep -q 'leaving every call to MPI, because .* GPU' err && grep -q 'served 0 of 4' err &&
        with FAULT=gpu LD_PRELOAD=./faults.so -- serves 2 --host-memory ./conformance rounding
}

is_silent() {
    launch 2 "$tutti_mpi" sh -c './conformance rounding' && ! grep tutti err
}

build_c() {
    "$cc" -std=c11 -D_GNU_SOURCE -O1 -Wall -Wextra -pthread -o conformance \
        "$sources"/{conformance,communicators,memory,moves,reductions}.c &&
        "$cc" -D_GNU_SOURCE -shared -fPIC -o faults.so "$sources/faults.c"
}

fortran_passes() {
    "$fc" "-D$1" -w -fallow-argument-mismatch -o fortran "$sources/conformance.F90" &&
        serves 3 ./fortran
}

# Arguments: a name, the compilers for C and Fortran, and the launcher.
choose() {
    # Open MPI's AVX kernels saturate short sums, and its tuned collectives deadlock when ranks
    # describe the same data with different datatypes.
    local common=(--oversubscribe --bind-to none --mca mpi_yield_when_idle 1 --mca pml ob1
        --mca btl_tcp_if_include lo --mca op ^avx --mca coll ^tuned)

    family=$1 cc=$2 fc=$3 launcher=("$4") before=()
    # Version 5 refuses loopback here, but on one host its launcher has nobody to connect to.
    [[ $("$4" --version) != *' 4.'* ]] || common+=(--mca oob_tcp_if_include lo)
    if [[ $("$4" --version) == *Open* ]]; then
        launcher+=("${common[@]}")
        over_tcp=("OMPI_MCA_btl=self,tcp" "UCX_TLS=tcp,self")
    else
        launcher+=(-iface lo)
        over_tcp=(MPIR_CVAR_NOLOCAL=1 "UCX_TLS=tcp,self")
    fi
}

test_calls() {
    check "the C program builds" build_c
    check "data moves" serves 3 ./conformance moves large_counts alloc_mem
    check "--share-heap" serves 2 --share-heap ./conformance threads shared_heap moves
    check "reductions" verifies 2 ./conformance reductions
    check "user operators, communicators and errors" \
        serves 3 ./conformance user_operators unsigned_order communicators errors
    check "threads" serves 2 ./conformance threads
    check "MPI's messages move over TCP" \
        with "${over_tcp[@]}" -- serves 2 ./conformance progress communicators user_operators
    check "Fortran's mpif.h" fortran_passes MPIF_H
}

test_the_rest() {
    check "Fortran's mpi module" fortran_passes USE_MPI
    check "Fortran's mpi_f08 module" fortran_passes USE_MPI_F08
    check "one rank" verifies 1 ./conformance moves reductions
    check "an element of over 2 GiB" serves 2 ./conformance beyond_2_gib
    check "--verify passes data that moves" verifies 2 ./conformance moves
    check "--verify allows for rounding" verifies 3 ./conformance rounding
    check "--verify finds a difference" finds_a_difference
    check "--report says why" says_why
    check "no option, no output" is_silent
    check "a GPU on one rank" steps_aside_for_a_gpu
    check "a mismatch names its rank" \
        fails_with 'MPI_Allreduce failed.*rank 1.*count=2' serves 3 ./conformance mismatch
    check "a missing rank is named" \
        fails_with 'MPI_Barrier failed.*rank 1' serves 2 ./conformance missing_rank
    check "a bad setting is an error" \
        fails_with 'TUTTI_ALGO=rnig' with TUTTI_ALGO=rnig -- serves 2 ./conformance
}

# On a grid of 1 by 2. It makes calls until times run out, so their number varies.
hpcc_succeeds() {
    sed '/ Ps$/s/^2/1/; / Ns$/s/^1000/400 /' /usr/share/doc/hpcc/examples/_hpccinf.txt >hpccinf.txt
    launch 2 "$tutti_mpi" --report --share-heap hpcc && grep -x Success=1 hpccoutf.txt &&
        tail -n 1 err | grep -qE 'served ([0-9]{3,}) of \1 blocking'
}

refuses() {
    local status=0

    "$tutti_mpi" "${@:3}" 2>err || status=$?
    ((status == $1)) && grep -q -- "$2" err
}

family=tutti-mpi
check "no program" refuses 2 'program is missing' --report
check "an unknown option" refuses 2 --reprot --reprot true
check "an unknown program" refuses 127 no-such-program no-such-program
check "a program's own options and status" refuses 7 --help sh -c 'echo --help >&2; exit 7'

for family in openmpi mpich; do
    if ! command -v "mpicc.$family" gfortran >/dev/null; then
        skip "mpicc.$family or gfortran is missing"
        continue
    fi
    choose "$family" "mpicc.$family" "mpif90.$family" "mpiexec.$family"
    test_calls
    test_the_rest
    [[ $family == openmpi ]] || continue
    if command -v hpcc >/dev/null; then
        check hpcc hpcc_succeeds
    else
        skip "hpcc is missing"
    fi
    if /usr/bin/python3 -c 'import mpi4py' 2>/dev/null; then
        check mpi4py verifies 3 --share-heap /usr/bin/python3 "$sources/program.py"
    else
        skip "python3-mpi4py is missing"
    fi
done

# Their Fortran modules are for another compiler.
for prefix; do
    choose "$(basename "$prefix")" "$prefix"/bin/{mpicc,mpif90,mpiexec}
    LD_RUN_PATH=$prefix/lib test_calls
done

echo "$passed passed, $failed failed, $skipped skipped"
((failed == 0 && passed > 4))
