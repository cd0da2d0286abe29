"""Tutti against the peers and the floors, in one set-up."""

import statistics
from collections import defaultdict
from dataclasses import dataclass, field

from .bench import Bench, Timing, Variant
from .peers import Peer
from .setups import HABITS, MAIN_OPERATIONS, Setup


@dataclass
class Point:
    """A habit, or an operation at one size. For each run, a rival has its time and Tutti's."""

    operation: str
    size: int
    algorithm: str = ""
    pairs: dict[str, list[tuple[float, float]]] = field(default_factory=lambda: defaultdict(list))

    @property
    def has_floors(self) -> bool:
        return self.operation in MAIN_OPERATIONS

    def record(self, rival: str, theirs: Timing, ours: Timing) -> None:
        self.algorithm = ours.algorithm
        self.pairs[rival].append((theirs.seconds, ours.seconds))

    def seconds(self, rival: str) -> float:
        return statistics.median(theirs for theirs, _ in self.pairs[rival])

    def own_seconds(self) -> float:
        return statistics.median(ours for pairs in self.pairs.values() for _, ours in pairs)

    def ratios(self, rivals: list[str]) -> list[float]:
        """For each run, the ratio to the rival that did best against Tutti in its own processes."""
        runs = zip(*(self.pairs[rival] for rival in rivals), strict=True)
        return [min(theirs / ours for theirs, ours in run) for run in runs]

    def ratio(self, rivals: list[str]) -> float:
        """Low only if it is low in most runs: in two of three."""
        return statistics.median_high(self.ratios(rivals))


@dataclass
class Series:
    setup: Setup
    peers: list[Peer]
    floors: list[str]
    points: list[Point]

    @property
    def peer_names(self) -> list[str]:
        return [peer.name for peer in self.peers]

    @property
    def operations(self) -> list[str]:
        return list(dict.fromkeys(point.operation for point in self.points))

    def points_of(self, operation: str) -> list[Point]:
        return [point for point in self.points if point.operation == operation]

    def means(self, operation: str) -> list[float]:
        """The geometric mean of each run."""
        ratios = [point.ratios(self.peer_names) for point in self.points_of(operation)]
        return [statistics.geometric_mean(run) for run in zip(*ratios, strict=True)]

    def measure(self, bench: Bench) -> None:
        """Add one run."""
        for peer in self.peers:
            if self.setup.has_habits:
                self._time_habits(bench, peer)
            else:
                self._time(bench, self.points, {peer.name: "peer"}, peer)
        if self.floors:
            floored = [point for point in self.points if point.has_floors]
            self._time(bench, floored, {floor: floor for floor in self.floors}, None)

    def _time_habits(self, bench: Bench, peer: Peer) -> None:
        tasks = [f"habit,{point.operation}" for point in self.points]
        timings = bench.time_libraries(self.setup, tasks, peer)
        for point, (ours, theirs) in zip(self.points, timings, strict=True):
            point.record(peer.name, theirs, ours)

    def _time(
        self, bench: Bench, points: list[Point], kinds: dict[str, str], peer: Peer | None
    ) -> None:
        tasks = [
            (point.operation, [Variant(kind, point.size) for kind in ("tutti", *kinds.values())])
            for point in points
        ]
        for point, (ours, *theirs) in zip(points, bench.time(self.setup, tasks, peer), strict=True):
            for rival, timing in zip(kinds, theirs, strict=True):
                point.record(rival, timing, ours)


def plan_points(setup: Setup, operations: list[str], sizes: list[int]) -> list[Point]:
    """Sizes that would leave a rank's block without an element are left out."""
    if setup.has_habits:
        return [Point(habit, 0) for habit in operations if habit in HABITS]
    points = []
    for operation in (name for name in operations if name not in HABITS):
        blocks = setup.ranks if operation in ("allgather", "reduce_scatter", "alltoall") else 1
        fitting = [size for size in sizes if size >= 4 * blocks]
        points += [Point(operation, size) for size in ([0] if operation == "barrier" else fitting)]
    return points
