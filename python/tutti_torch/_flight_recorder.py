"""Adds Tutti's calls to the dumps of PyTorch's flight recorder, which is closed to extensions."""

import functools
import json
import pickle
import sys
from collections.abc import Callable
from typing import Any

Dump = dict[str, Any]


def extend_dumps() -> None:
    """Until the process makes a Tutti group, the dumps stay PyTorch's own."""
    from torch._C import _distributed_c10d as c10d

    for name, extend in (("_dump_fr_trace", _extend_pickle), ("_dump_fr_trace_json", _extend_json)):
        if original := getattr(c10d, name, None):
            setattr(c10d, name, functools.wraps(original)(extend(original)))


# The arguments have PyTorch's names, and None stands for their defaults.
def _extend_pickle(original: Callable[..., bytes]) -> Callable[..., bytes]:
    def dump(
        includeCollectives: bool | None = None,
        includeStackTraces: bool | None = None,
        onlyActive: bool | None = None,
    ) -> bytes:
        theirs = original(includeCollectives, includeStackTraces, onlyActive)
        if "tutti_torch._backend" not in sys.modules:
            return theirs
        both: Dump = pickle.loads(theirs)
        _add_groups(both, int)
        if includeCollectives is not False:
            _add_entries(both, includeStackTraces is not False, bool(onlyActive), None)
        return pickle.dumps(both)

    return dump


def _extend_json(original: Callable[..., bytes]) -> Callable[..., bytes]:
    def dump(includeCollectives: bool | None = None, onlyActive: bool | None = None) -> bytes:
        theirs = original(includeCollectives, onlyActive)
        if "tutti_torch._backend" not in sys.modules:
            return theirs
        both: Dump = json.loads(theirs)
        _add_groups(both, str)
        if includeCollectives is not False:
            _add_entries(both, False, bool(onlyActive), 0)
        return json.dumps(both).encode()

    return dump


def _add_groups(dump: Dump, number: Callable[[int], object]) -> None:
    for group in sys.modules["tutti_torch._backend"].recorded_groups():
        name = group["name"]
        dump["pg_config"][name] = {
            "name": name,
            "desc": group["desc"],
            "ranks": str(group["ranks"]),
        }
        dump["pg_status"][str(group["id"])] = {
            "last_enqueued_collective": number(group["last_enqueued"]),
            "last_started_collective": number(group["last_enqueued"]),
            "last_completed_collective": number(group["last_completed"]),
        }


def _add_entries(dump: Dump, with_frames: bool, only_active: bool, no_time: int | None) -> None:
    entries = dump.setdefault("entries", [])
    for entry in sys.modules["tutti_torch._backend"].recorded_entries(with_frames):
        if not (only_active and entry["state"] == "completed"):
            entries.append({key: no_time if v is None else v for key, v in entry.items()})
    entries.sort(key=lambda entry: entry["time_created_ns"])
