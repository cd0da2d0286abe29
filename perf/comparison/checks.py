"""Measurements beside the sweeps. Each check yields figures, the same ones in every run."""

import json
import shutil
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from . import perftest
from .bench import Bench, Task, Timing, Variant, setup_environment
from .commands import run
from .setups import (
    CROWDED,
    KIB,
    MAIN_OPERATIONS,
    MIB,
    ORDINARY,
    REGISTERED,
    microseconds,
    size_name,
)

LARGE = [MIB, 4 * MIB, 32 * MIB]

Sizes = list[int] | None  # the user's, in place of the check's own


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    detail: str


def _times(ours: float, theirs: float) -> str:
    return f"{microseconds(ours)} µs against {microseconds(theirs)}"


def bare_loop(bench: Bench, _: Sizes) -> Iterator[Figure]:
    variants = [Variant("tutti", 32), Variant("shm", 32)]
    [[ours, bare]] = bench.time(ORDINARY, [("allreduce", variants)])
    name = "32 B allreduce, ns over the bare loop"
    extra = (ours.seconds - bare.seconds) * 1e9
    yield Figure(name, extra, _times(ours.seconds, bare.seconds))


def ucx_perftest(bench: Bench, sizes: Sizes) -> Iterator[Figure]:
    """Its buffers are registered memory, so Tutti's are too. The two cannot share processes."""
    if shutil.which("ucx_perftest") is None:
        print("Skipped: there is no ucx_perftest (Debian: ucx-utils)", file=sys.stderr)
        return
    for operation, test in (("pingpong", "tag_lat"), ("read", "ucp_get")):
        for size in sizes or [8, 16 * KIB, MIB]:
            [[ours]] = bench.time(REGISTERED, [(operation, [Variant("tutti", size)])])
            iterations = max(200, int(bench.seconds / ours.seconds))
            theirs = perftest.seconds_per_call(test, size, iterations)
            name = f"{size_name(size)} {operation}, time over ucx_perftest {test}"
            yield Figure(name, ours.seconds / theirs, _times(ours.seconds, theirs))


def half_floats(bench: Bench, sizes: Sizes) -> Iterator[Figure]:
    types = ["float32", "bfloat16", "float16"]
    tasks = [
        ("allreduce", [Variant("tutti", size, datatype) for datatype in types])
        for size in sizes or LARGE
    ]
    for single, *halves in bench.time(ORDINARY, tasks):
        for datatype, half in zip(types[1:], halves, strict=True):
            name = f"{size_name(single.bytes)} {datatype} allreduce, bytes a second over float32"
            detail = _times(half.seconds, single.seconds)
            yield Figure(name, half.rate / single.rate, detail)


def reproducible(bench: Bench, sizes: Sizes) -> Iterator[Figure]:
    for setup in (ORDINARY, replace(CROWDED, ranks=5)):
        tasks = [
            ("allreduce", [usual, replace(usual, setting="TUTTI_REPRODUCIBLE=1")])
            for usual in (Variant("tutti", size) for size in sizes or LARGE)
        ]
        for usual, fixed in bench.time(setup, tasks):
            name = (
                f"{size_name(usual.bytes)} on {setup.ranks} ranks, reproducible over default time"
            )
            detail = _times(fixed.seconds, usual.seconds)
            yield Figure(name, fixed.seconds / usual.seconds, detail)


def _ladder(operation: str, start: int) -> Task:
    """From a size to its double: one element more, then steps of a fifth."""
    steps = [int(start * 2 ** (quarter / 4)) // 8 * 8 for quarter in (1, 2, 3)]
    sizes = [start, start + 8, *steps, 2 * start]
    return operation, [Variant("tutti", size) for size in sorted(set(sizes))]


def _evenness(pair: tuple[Timing, Timing]) -> float:
    return min(timing.rate for timing in pair) / max(timing.rate for timing in pair)


def size_cliffs(bench: Bench, sizes: Sizes) -> Iterator[Figure]:
    starts = [max(size, 8) for size in sizes or [1 << power for power in range(8, 25)]]
    brief = replace(bench, seconds=bench.seconds / 4)
    for operation in MAIN_OPERATIONS:
        [thresholds] = bench.ask(ORDINARY, [f"thresholds,{operation}"], 2 * max(starts))
        tasks = [_ladder(operation, start) for start in starts]
        tasks += [
            (operation, [Variant("tutti", size - 8), Variant("tutti", size)])
            for size in thresholds
            if size > min(starts)
        ]
        pairs = [pair for row in brief.time(ORDINARY, tasks) for pair in pairwise(row)]
        worst = min(pairs, key=_evenness)
        detail = ", ".join(f"{t.bytes} B {t.algorithm} {t.rate / 1e9:.2f} GB/s" for t in worst)
        name = f"{operation}, worst bandwidth over a neighbouring size's"
        yield Figure(name, _evenness(worst), detail)


def rank_cliffs(bench: Bench, sizes: Sizes) -> Iterator[Figure]:
    tasks: list[Task] = [
        (operation, [Variant("tutti", max(size, 64))])
        for operation in MAIN_OPERATIONS
        for size in sizes or [16 * KIB, 4 * MIB]
    ]
    jobs = {ranks: bench.time(replace(CROWDED, ranks=ranks), tasks) for ranks in range(2, 10)}
    for index, (operation, [variant]) in enumerate(tasks):
        bus = {ranks: job[index][0].rate * (ranks - 1) / ranks for ranks, job in jobs.items()}
        shares = {n: bus[n] / min(bus[n - 1], bus[n + 1]) for n in range(3, 9)}
        worst = min(shares, key=shares.__getitem__)
        name = (
            f"{size_name(variant.size)} {operation}, worst bandwidth over neighbouring rank counts'"
        )
        yield Figure(name, shares[worst], f"{worst} ranks on 2 cores")


def _tune(bench: Bench, ranks: int, operation: str, sizes: list[int]) -> list[tuple[float, str]]:
    setup = replace(CROWDED, ranks=ranks)
    flags = ["--tune", "--format", "json", "-b", min(sizes), "-e", max(sizes), "-f", 4]
    flags += ["--rewrite"] * bench.rewrite
    command = [*bench.launcher(setup), bench.build / "tutti-perf", operation, *flags]
    results = json.loads(run(command, setup_environment(setup)).stdout)["results"]
    losses = []
    for auto in (result for result in results if not result["forced"]):
        forced = [r for r in results if r["forced"] and r["size"] == auto["size"]]
        best = min(forced, key=lambda result: result["time_us"])
        detail = f"{size_name(auto['size'])}: {auto['algorithm']} against {best['algorithm']}"
        losses.append((auto["time_us"] / best["time_us"], detail))
    return losses


def auto_choice(bench: Bench, sizes: Sizes) -> Iterator[Figure]:
    for setup in (ORDINARY, CROWDED):
        for operation in MAIN_OPERATIONS:
            span = sizes or [64, min(setup.largest, 16 * MIB)]
            loss, detail = max(_tune(bench, setup.ranks, operation, span))
            name = f"{operation} on {setup.ranks} ranks, worst time of auto over the best forced"
            yield Figure(name, loss, detail)


def overlap(bench: Bench, sizes: Sizes) -> Iterator[Figure]:
    size = max(sizes or [32 * MIB])
    [times] = bench.ask(ORDINARY, ["overlap"], size)
    name = f"{size_name(size)} allreduce with the progress thread, share left after a sleep"
    detail = _times(times["left"], times["blocking"])
    yield Figure(name, times["left"] / times["blocking"], detail)


def allocation(bench: Bench, sizes: Sizes) -> Iterator[Figure]:
    sizes = sizes or [64, 16 * KIB, MIB, 128 * MIB]
    answers = bench.ask(ORDINARY, [f"alloc,{size}" for size in sizes], KIB)
    for size, times in zip(sizes, answers, strict=True):
        name = f"{size_name(size)} tutti_alloc and tutti_free, time over malloc and free"
        detail = _times(times["tutti"], times["malloc"])
        yield Figure(name, times["tutti"] / times["malloc"], detail)


def split(bench: Bench, _: Sizes) -> Iterator[Figure]:
    setup = replace(CROWDED, ranks=4)
    peer = next((peer for peer in bench.peers if peer.takes_part_in(setup)), None)
    if peer is None:
        print("Skipped: the check split needs Open MPI, or --tutti", file=sys.stderr)
        return
    ways = {"alone": "split", "destroy": "split and destroy", "use": "split, allreduce and destroy"}
    longer = replace(bench, seconds=bench.seconds * 5)
    timings = longer.time_libraries(setup, [f"split,{way}" for way in ways], peer)
    for words, (ours, theirs) in zip(ways.values(), timings, strict=True):
        name = f"{words} on 4 ranks, time over {peer.name}'s"
        yield Figure(name, ours.seconds / theirs.seconds, _times(ours.seconds, theirs.seconds))


def layer_cost(bench: Bench, _: Sizes) -> Iterator[Figure]:
    """Under tutti-mpi, the peer's calls are served by Tutti too."""
    setup = replace(ORDINARY, under_layer=True)
    peer = next((peer for peer in bench.peers if peer.takes_part_in(setup)), None)
    if peer is None or not bench.has_layer:
        print("Skipped: the check layer needs an MPI, and a build with it", file=sys.stderr)
        return
    tasks = [(name, [Variant("tutti", 32), Variant("peer", 32)]) for name in MAIN_OPERATIONS]
    for operation, (direct, served) in zip(
        MAIN_OPERATIONS, bench.time(setup, tasks, peer), strict=True
    ):
        name = f"32 B {operation}, ns that tutti-mpi adds"
        extra = (served.seconds - direct.seconds) * 1e9
        yield Figure(name, extra, _times(served.seconds, direct.seconds))


CHECKS: dict[str, Callable[[Bench, Sizes], Iterator[Figure]]] = {
    "bare": bare_loop,
    "perftest": ucx_perftest,
    "half": half_floats,
    "reproducible": reproducible,
    "sizes": size_cliffs,
    "ranks": rank_cliffs,
    "auto": auto_choice,
    "overlap": overlap,
    "alloc": allocation,
    "split": split,
    "layer": layer_cost,
}
