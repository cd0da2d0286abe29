"""Four hosts whose links are so slow that the network is the limit, and not the cores."""

import argparse
import json
import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from .bench import Bench, Timing, Variant, parse_answers, task_text
from .commands import CompareError, run
from .peers import Mpi
from .report import table
from .setups import KIB, MIB, Setup, size_name

Layout = tuple[int, ...]  # the ranks of each host

EVEN: list[Layout] = [(1, 1, 1, 1), (2, 2, 2, 2)]
LAYOUTS: list[Layout] = [*EVEN, (1, 2, 2, 3)]
OPERATIONS = ["allreduce", "allgather", "reduce_scatter", "broadcast", "alltoall"]
LARGE = 8 * MIB
CONGESTION = Path("/proc/sys/net/ipv4/tcp_congestion_control")
SCRIPT = Path(__file__).with_name("hosts.sh")


def least_bytes(operation: str, layout: Layout, size: int) -> float:
    """What must cross the busiest link in one direction, whatever the algorithm."""
    hosts, ranks = len(layout), sum(layout)
    shares = {
        "allreduce": 2 * (hosts - 1) / hosts,
        "allgather": 1 - min(layout) / ranks,
        "reduce_scatter": 1 - min(layout) / ranks,
        "broadcast": 1,
        "alltoall": max(here * (ranks - here) for here in layout) / ranks,
    }
    return size * shares[operation]


def _name(layout: Layout) -> str:
    return "+".join(map(str, layout))


def _milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:.{2 if seconds < 0.01 else 1}f}"


@dataclass(frozen=True)
class Cluster:
    bench: Bench
    layout: Layout
    megabits: int
    rails: int = 1
    fabric: str = ""

    def least_seconds(self, operation: str, size: int) -> float:
        return least_bytes(operation, self.layout, size) * 8 / (self.megabits * 1e6 * self.rails)

    def _mpiexec(self, peer: Mpi) -> list[object]:
        hosts = ",".join(f"host{host}:{ranks}" for host, ranks in enumerate(self.layout))
        options = {"plm_ssh_agent": "@RSH@", "plm_rsh_agent": "@RSH@", "oob_tcp_if_include": "eth0"}
        options["plm_ssh_no_tree_spawn"] = "1"
        words = [word for name, value in options.items() for word in ("--mca", name, value)]
        flags = ["--allow-run-as-root", "--bind-to", "none", "--host", hosts, *words]
        return [peer.installation.mpiexec, *flags, *peer.installation.loader]

    def run(self, command: list[object], peer: Mpi | None = None) -> str:
        env = {"UCX_NET_DEVICES": "rail0", "TUTTI_INTERFACE": "eth0", "TUTTI_FABRIC": self.fabric}
        if self.rails > 1:
            env["TUTTI_RAILS"] = ",".join(f"rail{rail}" for rail in range(self.rails))
        if peer:
            env |= peer.environment(Setup("wire", "", OPERATIONS, cores=1))
            env["OMPI_MCA_btl_tcp_if_include"] = "rail0"
            env.setdefault("OMPI_MCA_pml", "ob1")
        placement = " ".join(str(host) for host, n in enumerate(self.layout) for _ in range(n))
        start = ["", *self._mpiexec(peer)] if peer else [placement]
        settings = [f"{name}={value}" for name, value in env.items()]
        ended = run([SCRIPT, self.megabits, self.rails, *start, "env", *settings, *command])
        sys.stderr.write(ended.stderr)
        return ended.stdout

    def calibrated(self) -> "Cluster":
        print(f"Measuring {_name(self.layout)} ranks", file=sys.stderr, flush=True)
        output = self.run([self.bench.build / "tutti-perf", "calibrate"])
        return replace(self, fabric=output.split("TUTTI_FABRIC=")[-1].strip())

    def time(
        self, points: list[tuple[str, int]], kinds: list[tuple[str, str]], peer: Mpi | None = None
    ) -> list[list[Timing]]:
        """For each point, the time of each kind of variant, with its setting."""
        tasks = [
            task_text((operation, [Variant(kind, size, setting=text) for kind, text in kinds]))
            for operation, size in points
        ]
        flags: list[object] = ["-b", max(size for _, size in points), "-s", self.bench.seconds]
        flags += ["-p", peer.installation.plug_in] if peer else []
        output = self.run([self.bench.build / "perf/side-by-side", *flags, *tasks], peer)
        return [[Timing(**each) for each in row] for row in parse_answers(output, len(tasks))]


def _points(options: argparse.Namespace, sizes: list[int]) -> list[tuple[str, int]]:
    return [
        (op, size) for op in options.operations or OPERATIONS for size in options.sizes or sizes
    ]


def _limit(options: argparse.Namespace, bench: Bench) -> str:
    peers = [peer for peer in bench.peers if isinstance(peer, Mpi)]
    points = _points(options, [64 * KIB, MIB, LARGE])
    rows, fabrics = [], []
    for layout in LAYOUTS:
        cluster = Cluster(bench, layout, options.megabits).calibrated()
        fabrics.append(f"- {_name(layout)}: `TUTTI_FABRIC={cluster.fabric}`\n")
        own = cluster.time(points, [("tutti", ""), ("tutti", "TUTTI_FABRIC=")])
        rivals = [cluster.time(points, [("peer", "")], peer) for peer in peers]
        for (operation, size), ours, *theirs in zip(points, own, *rivals, strict=True):
            least = cluster.least_seconds(operation, size)
            cells = [
                f"{_milliseconds(timing.seconds)} ({least / timing.seconds:.0%})"
                for timing in (*ours, *(row[0] for row in theirs))
            ]
            names = [_name(layout), operation, ours[0].algorithm]
            rows.append([*names, size_name(size), _milliseconds(least), *cells])
    congestion = CONGESTION.read_text().strip()
    titles = ["Ranks", "Operation", "Algorithm", "Size", "Limit", "Tutti", "Uncalibrated"]
    return (
        f"## At the wire's limit: {options.megabits} Mb/s, TCP with {congestion}\n\n"
        "Milliseconds a call; in brackets, the least time that the wire allows over that.\n\n"
        f"{table([*titles, *(peer.name for peer in peers)], rows, words=3)}\n{''.join(fabrics)}"
    )


def _choices(options: argparse.Namespace, bench: Bench) -> str:
    rows = []
    for layout in LAYOUTS:
        cluster = Cluster(bench, layout, options.megabits).calibrated()
        for operation, size in _points(options, [64 * KIB, MIB]):
            flags = ["--tune", "--format", "json", "-b", size, "-e", size]
            output = cluster.run([bench.build / "tutti-perf", operation, *flags])
            auto, *forced = json.loads(output)["results"]
            best = min(forced, key=lambda result: result["time_us"])
            names = [_name(layout), operation, auto["algorithm"], best["algorithm"]]
            rows.append([*names, size_name(size), f"{auto['time_us'] / best['time_us']:.2f}"])
    titles = ["Ranks", "Operation", "auto", "Fastest", "Size", "Ratio"]
    return (
        f"## The calibrated model's choices, {options.megabits} Mb/s\n\n"
        f"The time of auto over that of the fastest forced algorithm.\n\n{table(titles, rows, 4)}"
    )


def _rails(options: argparse.Namespace, bench: Bench) -> str:
    points = [
        (op, size)
        for op in options.operations or OPERATIONS[:1]
        for size in options.sizes or [LARGE]
    ]
    rows = []
    for layout in EVEN:
        clusters = [Cluster(bench, layout, options.megabits, rails) for rails in (1, 2)]
        times = [cluster.calibrated().time(points, [("tutti", "")]) for cluster in clusters]
        for (operation, size), [one], [two] in zip(points, *times, strict=True):
            cells = [_milliseconds(one.seconds), _milliseconds(two.seconds)]
            gain = f"{one.seconds / two.seconds:.2f}"
            rows.append([_name(layout), operation, size_name(size), *cells, gain])
    titles = ["Ranks", "Operation", "Size", "One rail", "Two rails", "Speed-up"]
    return (
        f"## Two rails of {options.megabits} Mb/s\n\n"
        f"Milliseconds a call.\n\n{table(titles, rows, words=2)}"
    )


PARTS: dict[str, Callable[[argparse.Namespace, Bench], str]] = {
    "limit": _limit,
    "choices": _choices,
    "rails": _rails,
}


def sections(options: argparse.Namespace, bench: Bench) -> Iterator[str]:
    if os.geteuid() != 0:
        raise CompareError("--wire makes network namespaces, so it needs root")
    for peer in bench.peers:
        if not isinstance(peer, Mpi) or not peer.installation.is_open_mpi:
            raise CompareError(f"--wire starts only Open MPI's peers, and {peer.name} is none")
        bench.confirm_ucc(Setup("wire", "", OPERATIONS), options.operations or OPERATIONS, peer)
    for part in options.wire:
        yield PARTS[part](options, bench)
