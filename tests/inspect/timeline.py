"""Checks the traces of tests/inspect/troubled. Usage: timeline.py ends|killed|limited FILE..."""

import json
import sys
from pathlib import Path
from typing import Any

Event = dict[str, Any]

events: list[Event] = [
    event
    for path in sys.argv[2:]
    for event in json.loads(Path(path).read_bytes())["traceEvents"]
]
rows = {(each["pid"], each["tid"]) for each in events if each["name"] == "thread_name"}
labels = {
    each["pid"]: each["args"]["name"]
    for each in events
    if each["name"] == "process_name"
}


def spans(rank: int, name: str, **args: object) -> list[Event]:
    return [
        each
        for each in events
        if each["ph"] == "X"
        and labels[each["pid"]].split() == ["rank", str(rank)]
        and each["name"] == name
        and args.items() <= each["args"].items()
    ]


def check_ends() -> None:
    for call in range(4, 124):
        each = [
            span for rank in range(4) for span in spans(rank, "allreduce", call=call)
        ]
        assert [span["args"]["bytes"] for span in each] == 4 * [
            4096 if call < 24 else 16
        ]
        # With aligned clocks, nobody ends the call before all have begun it.
        assert max(span["ts"] for span in each) <= min(
            span["ts"] + span["dur"] for span in each
        )
    for rank in range(4):
        (in_row,) = spans(rank, "allreduce", call=1, bytes=262144)
        assert in_row["args"]["comm"] in ('a "row"\\\n', f"world/color{rank // 2}")
    assert len(spans(0, "send", peer=1, tag=6, bytes=4, comm="world")) == 1
    assert len(spans(1, "recv", peer=0, tag=6, bytes=4, comm="world")) == 1


def check_killed() -> None:
    assert all(spans(rank, "barrier", call=3) for rank in range(4))
    assert len(spans(0, "allreduce", call=1, outcome="unfinished")) == 1
    assert len(spans(1, "recv", peer=2, tag=5, outcome="unfinished")) == 1
    assert not spans(3, "allreduce")


def check_limited() -> None:
    calls = sorted(span["args"]["call"] for span in spans(0, "allreduce"))
    assert 100 < len(calls) < 500
    assert calls == list(range(1004 - len(calls), 1004))


assert all((each["pid"], each["tid"]) in rows for each in events if each["ph"] == "X")
{"ends": check_ends, "killed": check_killed, "limited": check_limited}[sys.argv[1]]()
