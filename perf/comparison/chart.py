"""One panel for each set-up: the ratio to the fastest peer, by size."""

import shutil
import sys
from pathlib import Path

from .commands import run
from .setups import MAIN_OPERATIONS, OPERATIONS, size_name
from .versus import Series

# Okabe and Ito's palette, which colour-blind readers can tell apart.
PALETTE = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"]
COLOURS = dict(zip((name for name in OPERATIONS if name != "barrier"), PALETTE, strict=True))


def _panel(series: Series) -> list[str]:
    operations = [operation for operation in series.operations if operation in MAIN_OPERATIONS]
    operations = operations or [name for name in series.operations if name in COLOURS]
    curves = {operation: series.points_of(operation) for operation in operations}
    sizes = sorted({point.size for points in curves.values() for point in points})
    ticks = sizes[:: (len(sizes) + 7) // 8]
    labels = ", ".join(
        f'"{size_name(size).replace(" ", "").removesuffix("iB")}" {size}' for size in ticks
    )
    plots = [
        f'"-" with linespoints lw 2 pt 7 ps 0.5 lc "{COLOURS[operation]}" title "{operation}"'
        for operation in curves
    ]
    lines = [
        f'set title "{series.setup.title}"',
        f"set xrange [{sizes[0] / 2}:{sizes[-1] * 2}]",
        f"set xtics ({labels})",
        "plot " + ", ".join(['1 lc "black" dt 2 notitle', *plots]),
    ]
    for points in curves.values():
        lines += [f"{point.size} {point.ratio(series.peer_names)}" for point in points] + ["e"]
    return lines


def draw(all_series: list[Series], path: Path) -> bool:
    """False if there is nothing to draw, or nothing to draw it with."""
    panels = [_panel(series) for series in all_series if series.operations != ["barrier"]]
    if not panels:
        return False
    if shutil.which("gnuplot") is None:
        print("No chart: install gnuplot", file=sys.stderr)
        return False
    columns = min(len(panels), 2)
    rows = (len(panels) + 1) // 2
    quoted = str(path).replace("'", "''")
    script = [
        f'set terminal svg size {500 * columns},{360 * rows} noenhanced font "sans,12" '
        'background "white"',
        f"set output '{quoted}'",
        "set logscale x 2",
        "set yrange [0:*]",
        "set offsets 0, 0, graph 0.1, 0",
        'set ylabel "speed-up over the fastest peer"',
        'set grid ytics lc "gray"',
        "set key below horizontal samplen 2",
        f"set multiplot layout {rows},{columns}",
        *(line for panel in panels for line in panel),
        "unset multiplot",
    ]
    source = path.with_suffix(".gnuplot")
    source.write_text("\n".join(script) + "\n")
    run(["gnuplot", source])
    return True
