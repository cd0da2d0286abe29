"""Making groups: again after a failed attempt, and out of other groups."""

import os
import signal
import time
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
from torch.distributed.distributed_c10d import GroupName

from jobs import Job

Launch = Callable[..., Job]


def sum_of_ranks(group: dist.ProcessGroup | None = None) -> int:
    total = torch.tensor(dist.get_rank())
    dist.all_reduce(total, group=group)
    return int(total)


def open_store(place: Path | int) -> dist.Store:
    if isinstance(place, Path):
        return dist.FileStore(str(place))
    return dist.TCPStore("127.0.0.1", place, wait_for_workers=False)


def attempt(place: Path | int, rank: int, seconds: float) -> int | str:
    """The store keeps what every attempt has left, as torchrun's does."""
    if dist.is_initialized():
        dist.destroy_process_group()
    store, timeout = open_store(place), timedelta(seconds=seconds)
    try:
        dist.init_process_group("tutti", store=store, rank=rank, world_size=3, timeout=timeout)
    except dist.DistBackendError as error:
        # A new process would count its groups from 0 again.
        dist.distributed_c10d._world.group_count = 0
        return str(error)
    return sum_of_ranks()


@pytest.mark.parametrize("over_tcp", [False, True])
def test_earlier_attempts_do_not_matter(launch: Launch, tmp_path: Path, over_tcp: bool) -> None:
    job = launch(3)
    server = dist.TCPStore("127.0.0.1", 0, is_master=True, wait_for_workers=False)
    store = server.port if over_tcp else tmp_path / "store"
    keeper = open_store(store)  # a file goes with its last user
    for early, missing in ((0, 1), (2, 0), (1, 0)):
        job.start(early, attempt, store, early, 0.1)
        assert f"rank {missing} of 3 did not join" in job.result(early)
        for rank in range(3):
            job.start(rank, attempt, store, rank, 60)
        assert [job.result(rank) for rank in range(3)] == [3, 3, 3]
    assert keeper.num_keys() > 3


def split_the_world() -> None:
    world = dist.group.WORLD
    assert world is not None
    backend = world._get_backend(torch.device("cpu"))
    before = backend.options._timeout
    part = world.split_group([0, 2], timedelta(minutes=2), None, GroupName("outer"), None)
    assert (backend.options.backend, backend.options._timeout) == ("tutti", before)
    with pytest.raises(ValueError, match="no rank 3 in a group of 3"):
        world.split_group([0, 3], None, None, GroupName("bad"), None)
    if dist.get_rank() == 1:
        assert part is None
        return
    assert part is not None
    options = part._get_backend(torch.device("cpu")).options
    assert options._timeout == timedelta(minutes=2)
    assert options.global_ranks_in_group == [0, 2]
    total = torch.tensor([10 + dist.get_rank()])
    part.allreduce(total).wait()
    assert (part.rank(), part.size(), total.item()) == (dist.get_rank() // 2, 2, 22)
    part.shutdown()


def test_a_group_can_be_split(job: Job) -> None:
    job.run(split_the_world)


def merge_through(path: Path, value: int) -> tuple[int, int]:
    world, total = dist.group.WORLD, torch.tensor([value])
    assert world is not None
    merged = world.merge_remote_group(dist.FileStore(str(path)), 2, timedelta(minutes=1))
    merged._enable_collectives_timing()  # type: ignore[attr-defined]
    merged.allreduce(total).wait()
    return merged.rank(), int(total)


def test_two_jobs_can_merge(launch: Launch, tmp_path: Path) -> None:
    jobs = [launch(1), launch(1)]
    for value, job in enumerate(jobs, 1):
        job.start(0, merge_through, tmp_path / "store", value)
    assert sorted(job.result(0) for job in jobs) == [(0, 3), (1, 3)]


def go_on_without(dead: int) -> tuple[int, int]:
    with pytest.raises(dist.DistBackendError, match=f"rank {dead}"):
        dist.barrier()
    dist.shrink_group([dead])
    return dist.get_rank(), sum_of_ranks()


def test_survivors_shrink_the_group(launch: Launch) -> None:
    job = launch(3)
    job.run(sum_of_ranks)
    job.send_signal(1, signal.SIGKILL)
    for rank in (0, 2):
        job.start(rank, go_on_without, 1)
    assert [job.result(rank) for rank in (0, 2)] == [(0, 1), (1, 1)]


def receive_after_the_timeout() -> None:
    dist.barrier()
    group, tensor = dist.new_group(timeout=timedelta(seconds=2)), torch.zeros(1)
    work = dist.irecv(tensor, 1, group) if dist.get_rank() == 0 else None
    time.sleep(3)
    if dist.get_rank() == 1:
        dist.send(torch.ones(1), 0, group)
    dist.barrier()
    if work:
        work.wait()
        assert tensor.item() == 1


def test_the_timeout_of_a_receive_counts_from_its_wait(launch: Launch) -> None:
    launch(2).run(receive_after_the_timeout)


def count_in_proc(kind: str) -> int:
    return len(os.listdir(f"/proc/self/{kind}"))


def make_many_groups() -> None:
    def make(index: int) -> dist.ProcessGroup:
        timeout = timedelta(minutes=1 + index) if index % 2 else None
        group: dist.ProcessGroup = dist.new_group([index % 3, (index + 1) % 3], timeout=timeout)
        if dist.get_rank(group) >= 0:
            assert sum_of_ranks(group) == index % 3 + (index + 1) % 3
            dist.all_reduce(torch.ones(1), group=group, async_op=True).get_future().wait()
        return group

    groups = [make(index) for index in range(3)]
    threads, descriptors = count_in_proc("task"), count_in_proc("fd")
    groups += [make(index) for index in range(30)]
    assert count_in_proc("task") < threads + 10
    assert count_in_proc("fd") < descriptors + 10


def test_groups_share_threads_and_descriptors(launch: Launch) -> None:
    launch(3).run(make_many_groups)


def outlive_other_groups() -> None:
    world, first, second = dist.group.WORLD, dist.new_group(), dist.new_group()
    assert world is not None
    for doomed in (first, world):
        dist.barrier(second)
        doomed.abort()
        assert sum_of_ranks(second) == 1
    assert sum_of_ranks(dist.new_group()) == 1


def test_a_group_outlives_its_sibling_and_its_parent(launch: Launch) -> None:
    launch(2).run(outlive_other_groups)


def wait_alone(monitored: bool) -> None:
    group, brief = dist.new_group(), timedelta(milliseconds=200)
    group.monitored_barrier(timedelta(minutes=1))
    if dist.get_rank() == 0 and monitored:
        with pytest.raises(dist.DistBackendError, match=r"timed out .*waiting for rank.* 1\b.*\b2"):
            group.monitored_barrier(brief)
    elif dist.get_rank() == 0:
        group.set_timeout(brief)
        assert group._get_backend(torch.device("cpu")).options._timeout == brief
        with pytest.raises(dist.DistBackendError, match=r"timed out .*waiting for rank.* 1\b.*\b2"):
            dist.barrier(group)
    assert sum_of_ranks() == 3
    dist.destroy_process_group(group)


@pytest.mark.parametrize("monitored", [False, True])
def test_a_short_timeout_names_the_missing_ranks(job: Job, monitored: bool) -> None:
    job.run(wait_alone, monitored)
