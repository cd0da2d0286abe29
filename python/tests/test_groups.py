"""Making groups: again after a failed attempt, and out of other groups."""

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


def attempt(path: Path, rank: int, seconds: float) -> int | str:
    """The store keeps what every attempt has left, as torchrun's does."""
    if dist.is_initialized():
        dist.destroy_process_group()
    store, timeout = dist.FileStore(str(path)), timedelta(seconds=seconds)
    try:
        dist.init_process_group("tutti", store=store, rank=rank, world_size=3, timeout=timeout)
    except dist.DistBackendError as error:
        # A new process would count its groups from 0 again.
        dist.distributed_c10d._world.group_count = 0
        return str(error)
    return sum_of_ranks()


def test_earlier_attempts_do_not_matter(launch: Launch, tmp_path: Path) -> None:
    job, store = launch(3), tmp_path / "store"
    keeper = dist.FileStore(str(store))  # the file goes with its last user
    for early, missing in ((0, 1), (2, 0), (1, 0)):
        job.start(early, attempt, store, early, 0.1)
        assert f"rank {missing} of 3 did not join" in job.result(early)
        for rank in range(3):
            job.start(rank, attempt, store, rank, 60)
        assert [job.result(rank) for rank in range(3)] == [3, 3, 3]
    assert keeper.num_keys() > 0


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
