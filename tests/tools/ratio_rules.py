"""How perf/compare turns times into figures."""

import unittest

from comparison.bench import Timing
from comparison.checks import Figure
from comparison.report import figures_table
from comparison.versus import Point


def point_of(**runs: list[tuple[float, float]]) -> Point:
    point = Point("allreduce", 32)
    for rival, pairs in runs.items():
        for theirs, ours in pairs:
            point.record(rival, Timing(theirs), Timing(ours))
    return point


class Rules(unittest.TestCase):
    def test_each_peer_is_compared_within_its_own_processes(self) -> None:
        point = point_of(quick_machine=[(3, 1)], slow_machine=[(8, 4)])
        assert point.ratio(["quick_machine", "slow_machine"]) == 2

    def test_a_point_is_low_in_two_runs_of_three(self) -> None:
        assert point_of(peer=[(1, 2), (2, 1), (3, 1)]).ratio(["peer"]) == 2
        assert point_of(peer=[(1, 2), (1, 4), (3, 1)]).ratio(["peer"]) == 0.5

    def test_a_figure_comes_from_its_middle_run(self) -> None:
        runs = [[Figure("name", value, f"run of {value}")] for value in (9, 1, 2)]
        assert figures_table(runs).endswith("| run of 2 |   2.00 |\n")


if __name__ == "__main__":
    unittest.main()
