"""The tables of docs/performance.md, padded so that they also read well on a terminal."""

import os
import platform
import re
import shlex
import statistics
import sys
from pathlib import Path

from .checks import Figure
from .setups import HABITS, MAIN_OPERATIONS, microseconds, size_name
from .versus import Point, Series

LEGEND = "Microseconds a call; in brackets, over Tutti's time in the same processes."


def table(titles: list[str], rows: list[list[str]], words: int) -> str:
    """The first `words` columns align to the left, and the rest to the right."""
    widths = [max(3, *map(len, column)) for column in zip(titles, *rows, strict=True)]
    rule = ["-" * (width - 1) + ("-" if i < words else ":") for i, width in enumerate(widths)]
    lines = [
        " | ".join(
            cell.ljust(width) if i < words else cell.rjust(width)
            for i, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        for row in (titles, rule, *rows)
    ]
    return "".join(f"| {line} |\n" for line in lines)


def heading(versions: list[str], rewrite: bool, runs: int) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    settings = [f"{n}={v}" for n, v in os.environ.items() if n.startswith(("TUTTI_", "UCX_"))]
    settings = [setting for setting in settings if not setting.startswith("TUTTI_SECRET")]
    facts = [
        f"Command: `{shlex.join([*settings, 'perf/compare', *sys.argv[1:]])}`",
        f"Machine: {model[1] if model else platform.machine()}, "
        f"{len(os.sched_getaffinity(0))} CPUs, Linux {platform.release()}",
        f"Input {'rewritten' if rewrite else 'unchanged'} between calls; "
        f"{runs} run{'s' if runs > 1 else ''}",
        *versions,
    ]
    return "# Tutti side by side\n\n" + "".join(f"- {fact}\n" for fact in facts)


def _rival_cell(point: Point, rival: str) -> str:
    if rival not in point.pairs:
        return ""
    return f"{microseconds(point.seconds(rival))} ({point.ratio([rival]):.2f})"


def points_table(series: Series) -> str:
    rivals = series.peer_names + series.floors
    rows = [
        [
            point.operation,
            point.algorithm,
            size_name(point.size),
            microseconds(point.own_seconds()),
            f"{point.ratio(series.peer_names):.2f}" if series.peers else "",
            *(_rival_cell(point, rival) for rival in rivals),
        ]
        for point in series.points
    ]
    titles = ["operation", "algorithm", "size", "Tutti", "ratio", *rivals]
    return f"## {series.setup.title}\n\n{LEGEND}\n\n{table(titles, rows, words=2)}"


def habits_table(series: Series) -> str:
    rows = [
        [
            HABITS[point.operation],
            f"{point.ratio(series.peer_names):.2f}",
            microseconds(point.own_seconds()),
            *(_rival_cell(point, peer) for peer in series.peer_names),
        ]
        for point in series.points
    ]
    titles = ["Habit", "Ratio", "Tutti", *(f"`{peer}`" for peer in series.peer_names)]
    return f"## As applications call it\n\n{LEGEND}\n\n{table(titles, rows, words=1)}"


def _means_row(series: Series, operation: str) -> list[str]:
    means = series.means(operation)
    worst = min(point.ratio(series.peer_names) for point in series.points_of(operation))
    return [
        f"`{series.setup.name}`",
        operation,
        f"{statistics.median(means):.2f}",
        ", ".join(f"{mean:.2f}" for mean in means),
        f"{worst:.2f}",
    ]


def means_table(all_series: list[Series]) -> str:
    rows = [_means_row(s, operation) for s in all_series for operation in s.operations]
    titles = ["Set-up", "Operation", "Mean", "Each run", "Worst point"]
    legend = "The fastest peer's time over Tutti's: geometric means over the sizes."
    return f"## Means\n\n{legend}\n\n{table(titles, rows, words=2)}"


def _by_size(titles: list[str], rows: list[tuple[list[str], dict[int, str]]]) -> str:
    sizes = sorted({size for _, cells in rows for size in cells})
    lines = [[*words, *(cells.get(size, "") for size in sizes)] for words, cells in rows]
    return table([*titles, *map(size_name, sizes)], lines, words=len(titles))


def sizes_table(all_series: list[Series]) -> str:
    rows = [
        (
            [f"`{series.setup.name}`", operation],
            {
                point.size: f"{point.ratio(series.peer_names):.2f} "
                f"({microseconds(point.own_seconds())})"
                for point in series.points_of(operation)
            },
        )
        for series in all_series
        for operation in series.operations
        if operation in MAIN_OPERATIONS
    ]
    legend = "Each point's ratio, and in brackets Tutti's microseconds."
    return f"## By size\n\n{legend}\n\n{_by_size(['Set-up', 'Operation'], rows)}" if rows else ""


def floors_table(all_series: list[Series]) -> str:
    rows = [
        (
            [f"`{series.setup.name}`", operation, f"`{floor}`"],
            {point.size: f"{point.ratio([floor]):.2f}" for point in series.points_of(operation)},
        )
        for series in all_series
        for operation in series.operations
        if operation in MAIN_OPERATIONS
        for floor in series.floors
    ]
    body = _by_size(["Set-up", "Operation", "Floor"], rows)
    return f"## Against the floors\n\nThe floor's time over Tutti's.\n\n{body}" if rows else ""


def figures_table(runs: list[list[Figure]]) -> str:
    """Each figure comes from its middle run, so that one disturbed run of three does not count."""
    rows = []
    for figures in zip(*runs, strict=True):
        figure = sorted(figures, key=lambda each: each.value)[len(figures) // 2]
        digits = 0 if figure.value >= 10 else 2 if figure.value >= 0.1 else 4
        rows.append([figure.name, figure.detail, f"{figure.value:.{digits}f}"])
    return f"## Checks\n\n{table(['Check', 'Detail', 'Figure'], rows, words=2)}"
