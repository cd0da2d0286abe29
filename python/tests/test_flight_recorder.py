"""Tutti's calls in the dumps of PyTorch's flight recorder."""

import json
import pickle
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import pytest
import torch
import torch.distributed as dist
from torch._C import _distributed_c10d

from jobs import Job, gloo

Fields = dict[str, Any]


def dump(as_json: bool = False, **options: bool) -> Fields:
    name, load = (
        ("_dump_fr_trace_json", json.loads) if as_json else ("_dump_fr_trace", pickle.loads)
    )
    fields: Fields = load(getattr(_distributed_c10d, name)(**options))
    return fields


def entries(group: dist.ProcessGroup, as_json: bool = False, **options: bool) -> list[Fields]:
    everyone = dump(as_json, **options)["entries"]
    return [entry for entry in everyone if entry["process_group"][0] == group.group_name]


def check_entries_are_like_gloos(as_json: bool) -> None:
    groups = [
        dist.new_group(backend=name, timeout=timedelta(minutes=3), group_desc="recorded")
        for name in ("tutti", "gloo")
    ]
    for group in groups:
        dist.all_reduce(torch.ones(2, 5), group=group)
        dist.all_gather([torch.ones(3).int() for _ in range(3)], torch.ones(3).int(), group)
    ours, theirs = (entries(group, as_json) for group in groups)
    assert [entry["profiling_name"] for entry in ours] == ["tutti:all_reduce", "tutti:all_gather"]
    for mine, reference in zip(ours, theirs, strict=True):
        assert (mine["state"], mine["retired"]) == ("completed", True)
        assert mine["process_group"][1] == "recorded"
        assert mine["time_created_ns"] < reference["time_created_ns"]
        assert mine.keys() == reference.keys()
        for key in ("collective_seq_id", "timeout_ms", "input_sizes", "input_dtypes", "is_p2p"):
            assert mine[key] == reference[key], key
    assert ours[1]["output_sizes"] == [[3]] * 3

    summary = dump(as_json, includeCollectives=False)
    assert "entries" not in summary
    assert summary["pg_config"][groups[0].group_name]["ranks"] == "[0, 1, 2]"
    assert int(summary["pg_status"][str(ours[0]["pg_id"])]["last_completed_collective"]) == 2
    for group in groups:
        dist.destroy_process_group(group)


@pytest.mark.parametrize("as_json", [False, True])
def test_entries_are_like_gloos(job: Job, as_json: bool) -> None:
    job.run(check_entries_are_like_gloos, as_json)


def check_calls_that_do_not_complete() -> None:
    group = dist.new_group()
    dist.barrier(group)
    dist.barrier(gloo())
    if dist.get_rank() == 0:
        work = dist.irecv(torch.ones(7), 1, group)
        assert work is not None
        (pending,) = entries(group, onlyActive=True)
        assert (pending["profiling_name"], pending["output_sizes"]) == ("tutti:recv", [[7]])
        assert (pending["is_p2p"], pending["p2p_seq_id"], pending["retired"]) == (True, 1, False)
        group.abort()
        with pytest.raises(dist.DistBackendError, match="abort"):
            work.wait()
        (failed,) = entries(group, onlyActive=True)
        assert (failed["state"], failed["retired"]) == ("scheduled", True)
    dist.barrier(gloo())
    dist.destroy_process_group(group)


def test_calls_that_do_not_complete_stay_active(job: Job) -> None:
    job.run(check_calls_that_do_not_complete)


def record_ten_calls() -> list[tuple[int, bool]]:
    for size in range(10):
        dist.all_reduce(torch.ones(size))
    return [
        (entry["input_sizes"][0][0], "record_ten_calls" in [f["name"] for f in entry["frames"]])
        for entry in dump()["entries"]
    ]


@pytest.mark.parametrize(("size", "kept"), [("3", [7, 8, 9]), ("0", [])])
def test_a_set_size_is_obeyed_and_gives_stacks(
    launch: Callable[..., Job], size: str, kept: list[int]
) -> None:
    job = launch(1, TORCH_FR_BUFFER_SIZE=size)
    assert job.run(record_ten_calls) == [[(elements, True) for elements in kept]]
