"""The command line."""

import argparse
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from . import wire
from .checks import CHECKS
from .peers import CONDA_PEERS, SOURCE
from .setups import HABITS, OPERATIONS, SETUPS

LARGEST = 1 << 31


def _names(allowed: Iterable[str]) -> Callable[[str], list[str]]:
    known = {name.replace("-", "_"): name for name in allowed}

    def parse(text: str) -> list[str]:
        if text in ("all", "none"):
            return list(known.values()) if text == "all" else []
        try:
            return list(dict.fromkeys(known[word] for word in text.replace("-", "_").split(",")))
        except KeyError as word:
            choices = ", ".join([*known.values(), "all", "none"])
            raise argparse.ArgumentTypeError(f"{word} is none of {choices}") from None

    return parse


def _size(text: str) -> int:
    match = re.fullmatch(r"(\d+)([KMG]?)(I?B)?", text.upper())
    size = int(match[1]) << 10 * " KMG".index(match[2] or " ") if match else 0
    if not 4 <= size <= LARGEST:
        raise argparse.ArgumentTypeError(f"'{text}' is no size from 4 to 2G, such as 64K")
    return size


def _sizes(text: str) -> list[int]:
    sizes = set()
    for word in text.split(","):
        first, dots, last = word.partition("..")
        size, largest = _size(first), _size(last if dots else first)
        if size > largest:
            raise argparse.ArgumentTypeError(f"'{word}' runs backwards")
        while size <= largest:
            sizes.add(size)
            size *= 2
    return sorted(sizes)


def _settle_wire(parser: argparse.ArgumentParser, options: argparse.Namespace) -> None:
    if options.setups or options.checks or options.runs > 1 or options.rewrite:
        parser.error("--wire takes none of --setups, --checks, --runs and --rewrite")
    if not 10 <= options.megabits <= 100_000:
        parser.error("--megabits takes 10 to 100000")
    if set(options.operations or []) - set(wire.OPERATIONS) or min(options.sizes or [32]) < 32:
        parser.error(f"--wire takes sizes from 32, and only {', '.join(wire.OPERATIONS)}")
    options.setups, options.checks = [], []
    if options.peers is None and not options.mpicc:
        options.peers = ["ompi", "ucc"] if "limit" in options.wire else []


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="perf/compare",
        description="Measure Tutti side by side with MPI libraries, or with another Tutti. "
        "With no flags, all but --wire runs. Lists take commas, all or none.",
    )
    add = parser.add_argument
    for flags, allowed in (
        (("-s", "--setups"), list(SETUPS)),
        (("-o", "--operations"), [*OPERATIONS, *HABITS]),
        (("-p", "--peers"), list(CONDA_PEERS)),
        (("-c", "--checks"), list(CHECKS)),
        (("-w", "--wire"), list(wire.PARTS)),
    ):
        add(*flags, type=_names(allowed), metavar="LIST", help=", ".join(allowed))
    add("-z", "--sizes", type=_sizes, metavar="LIST", help="such as 32,1M, or 8..128M by doubling")
    add("-r", "--runs", type=int, default=1, help="a point is low if it is low in most (1)")
    add("--megabits", type=int, default=1000, help="a second, on each link of --wire (1000)")
    add("--rewrite", action="store_true", help="rewrite the input before each call")
    add("--no-floors", action="store_true", help="leave out the bare loops and memcpy")
    add("--seconds", type=float, default=0.04, help="for each side at each point (0.04)")
    add("--openmpi", type=Path, metavar="PREFIX", help="an Open MPI with UCX and UCC")
    add("--mpich", type=Path, metavar="PREFIX", help="an MPICH")
    add("--mpicc", action="append", default=[], help="a peer of your own; may be repeated")
    add("--tutti", type=Path, metavar="PREFIX", help="another installed Tutti, as the only peer")
    add("--build", type=Path, default=SOURCE / "build", metavar="DIR", help="Tutti's (build)")
    add("--no-make", action="store_true", help="do not bring that build up to date first")
    add("--output", type=Path, metavar="DIR", help="for table and chart (BUILD/comparison)")
    options = parser.parse_args()
    if options.runs < 1 or not 0 < options.seconds <= 10:
        parser.error("--runs takes 1 or more, and --seconds more than 0 and at most 10")
    if options.tutti and (options.peers or options.mpicc):
        parser.error("--tutti names the only peer, so it takes neither --peers nor --mpicc")

    if options.wire:
        _settle_wire(parser, options)
    own_peer = options.mpicc or options.tutti
    narrowed = options.setups is not None or options.operations or options.peers
    if options.setups is None:
        options.setups = list(SETUPS) if narrowed or options.mpicc or options.checks is None else []
    if options.checks is None:
        options.checks = [] if narrowed or own_peer else list(CHECKS)
    if options.peers is None:
        for_checks = ["ompi"] if {"split", "layer"} & set(options.checks) else []
        options.peers = [] if own_peer else list(CONDA_PEERS) if options.setups else for_checks
    options.build = options.build.absolute()
    options.output = (options.output or options.build / "comparison").absolute()
    return options
