"""Plans the runs, makes them and writes the results."""

import argparse
import sys

from . import chart, report, wire
from .bench import Bench
from .checks import CHECKS, Figure
from .commands import CompareError, run
from .options import parse
from .peers import OtherTutti, find_peers
from .setups import ORDINARY, SETUPS, SIZES
from .versus import Series, plan_points


def _plan(options: argparse.Namespace, bench: Bench) -> list[Series]:
    planned = []
    for setup in (SETUPS[name] for name in options.setups):
        sizes = options.sizes or [size for size in SIZES if size <= setup.largest]
        points = plan_points(setup, options.operations or setup.operations, sizes)
        rivals = [peer for peer in bench.peers if peer.takes_part_in(setup)]
        if setup.under_layer and not bench.has_layer:
            print(f"Skipped: the set-up {setup.name} needs a build with MPI", file=sys.stderr)
            continue
        no_floors = options.no_floors or options.tutti
        floored = [] if no_floors else [point for point in points if point.has_floors]
        floors = setup.floors if floored else []
        if not rivals:
            points = floored
        if points:
            planned.append(Series(setup, rivals, floors, points))
        else:
            print(f"Skipped: the set-up {setup.name} has nothing to compare", file=sys.stderr)
    return planned


def _versions(bench: Bench) -> list[str]:
    [[own]] = bench.ask(ORDINARY, ["ucx"], 0)
    lines = [f"Floors, checks without MPI, and Tutti under --wire: UCX {own}"]
    for version, peer in {peer.version: peer for peer in bench.peers}.items():
        names = ", ".join(other.name for other in bench.peers if other.version == version)
        [[shared]] = bench.ask(ORDINARY, ["ucx"], 0, peer)
        lines.append(f"{names}: {version}, with Tutti on UCX {shared}")
    return lines


def _progress(text: str) -> None:
    print(f"Measuring {text}", file=sys.stderr, flush=True)


def _compare(options: argparse.Namespace) -> None:
    if not (options.build / "Makefile").exists():
        raise CompareError(f"{options.build} holds no build; run scripts/demo, or name --build")
    if not options.no_make:
        run(["make", "-s", "-C", options.build])
    options.output.mkdir(parents=True, exist_ok=True)
    prefixes = {"openmpi": options.openmpi, "mpich": options.mpich}
    peers = find_peers(options.peers, prefixes, options.mpicc, options.output)
    peers += [OtherTutti(options.tutti)] if options.tutti else []
    bench = Bench(options.build, options.seconds, options.rewrite, peers)
    planned = _plan(options, bench)
    sections: list[str] = []

    def publish(section: str) -> None:
        if not section:
            return
        print(section, flush=True)
        sections.append(section)
        (options.output / "results.md").write_text("\n".join(sections))

    publish(report.heading(_versions(bench), options.rewrite, options.runs))
    for series in planned:
        for peer in series.peers:
            bench.confirm_ucc(series.setup, series.operations, peer)
    # Runs of one set-up lie apart in time, so that one disturbance cannot spoil them all.
    for number in range(1, options.runs + 1):
        for series in planned:
            _progress(f"{series.setup.name}, run {number}")
            series.measure(bench)
            if number == options.runs and not series.setup.has_habits:
                publish(report.points_table(series))
    for series in planned:
        if series.setup.has_habits:
            publish(report.habits_table(series))
    if sweeps := [series for series in planned if series.peers and not series.setup.has_habits]:
        publish(report.means_table(sweeps))
        publish(report.sizes_table(sweeps))
        if chart.draw(sweeps, options.output / "chart.svg"):
            print(f"Wrote {options.output / 'chart.svg'}", file=sys.stderr)
    publish(report.floors_table(planned))
    for section in wire.sections(options, bench) if options.wire else []:
        publish(section)
    if options.checks:
        publish(report.figures_table([_check(options, bench) for _ in range(options.runs)]))
    print(f"Wrote {options.output / 'results.md'}", file=sys.stderr)


def _check(options: argparse.Namespace, bench: Bench) -> list[Figure]:
    figures: list[Figure] = []
    for name in options.checks:
        _progress(f"the check {name}")
        figures += CHECKS[name](bench, options.sizes)
    return figures


def main() -> int:
    try:
        _compare(parse())
    except (CompareError, OSError) as error:
        print(f"perf/compare: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
