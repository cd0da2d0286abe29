"""Bad calls, bad peers and Ctrl-C all end in an exception that says what happened."""

import os
import signal
import threading
import time
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
from torch import Tensor
from torch.distributed import ReduceOp
from torch.nn.parallel import DistributedDataParallel

from jobs import PATIENCE, Job

Launch = Callable[..., Job]


def blocking(tensor: Tensor) -> None:
    dist.all_reduce(tensor)


def through_work(tensor: Tensor) -> None:
    dist.all_reduce(tensor, async_op=True).wait()


def through_future(tensor: Tensor) -> None:
    dist.all_reduce(tensor, async_op=True).get_future().wait()


def receiving(tensor: Tensor) -> None:
    dist.recv(tensor, 1)


def error_of(call: Callable[[Tensor], None], count: int = 4, dtype: str = "float32") -> str:
    with pytest.raises((RuntimeError, ValueError)) as caught:
        call(torch.ones(count, dtype=getattr(torch, dtype)))
    return f"{caught.typename}: {caught.value}"


def check_refusals() -> None:
    ones, world = torch.ones(6), dist.group.WORLD
    assert world is not None
    # No test machine has a GPU: the backend that CUDA tensors would reach gets another device's.
    for_cuda = world._get_backend(torch.device("cuda"))
    freed = torch.ones(6)
    freed.untyped_storage().resize_(0)
    refusals: dict[str, Callable[[], object]] = {
        "on meta, but Tutti takes CPU tensors only": lambda: for_cuda.allreduce([ones.to("meta")]),  # type: ignore[attr-defined]
        "moved but not reduced": lambda: dist.all_reduce(ones.to(torch.float8_e5m2)),
        "complex tensors take SUM": lambda: dist.reduce_scatter_tensor(
            ones[:2] * 1j, ones * 1j, ReduceOp.PRODUCT
        ),
        "avg": lambda: dist.all_reduce(ones.long(), ReduceOp.AVG),
        "band": lambda: dist.all_reduce(ones, ReduceOp.BAND),
        "sparse tensors take only SUM": lambda: dist.all_reduce(ones.to_sparse(), ReduceOp.MAX),
        "share memory": lambda: dist.all_reduce(torch.ones(1).expand(4)),
        "no memory behind it": lambda: dist.all_reduce(freed),
        "need a tensor of 18, not of 6": lambda: dist.all_gather_into_tensor(ones.clone(), ones),
        "one dtype": lambda: dist.all_gather_into_tensor(torch.ones(18).int(), ones),
        "2 tensors, but the group has 3": lambda: dist.all_gather([ones, ones], ones),
        r"splits \[7, -1, 0\]": lambda: dist.all_to_all_single(ones.clone(), ones, [7, -1, 0]),
        "the root is 3": lambda: dist.broadcast(ones, group_src=3),
        "the tag is -1": lambda: dist.recv(ones, tag=-1),
        "tag": lambda: dist.send(ones, (dist.get_rank() + 1) % 3, tag=-1),
    }
    for message, call in refusals.items():
        with pytest.raises(ValueError, match=f"(?i)^Tutti: .*{message}"):
            call()
    dist.all_reduce(ones)
    assert ones.eq(3).all()


def test_a_call_refused_everywhere_leaves_the_group_usable(job: Job) -> None:
    job.run(check_refusals)


def refused_and_then_valid(tensor: Tensor) -> None:
    with pytest.raises(ValueError, match="not reduced"):
        dist.all_reduce(tensor.to(torch.float8_e5m2))
    dist.all_reduce(tensor)


def test_a_call_refused_on_one_rank_fails_the_others(launch: Launch) -> None:
    job = launch(2)
    job.start(0, error_of, blocking)
    job.start(1, error_of, refused_and_then_valid)
    message = job.result(0)
    assert "rank 1" in message
    assert "moved but not reduced" in message


@pytest.mark.parametrize(("count", "dtype"), [(4, "int32"), (5, "float32"), (0, "float32")])
def test_a_mismatch_names_the_odd_rank(launch: Launch, count: int, dtype: str) -> None:
    job = launch(3)
    job.start(0, error_of, blocking)
    job.start(1, error_of, through_work)
    job.start(2, error_of, blocking, count, dtype)
    for rank in range(3):
        message = job.result(rank)
        assert message.startswith("DistBackendError: Tutti: ")
        assert "rank 2" in message


@pytest.mark.parametrize("call", [blocking, through_work, through_future, receiving])
def test_a_dead_rank_is_named(launch: Launch, call: Callable[[Tensor], None]) -> None:
    job = launch(2)
    job.run(dist.barrier)
    job.start(0, error_of, call)
    job.send_signal(1, signal.SIGKILL)
    assert "rank 1" in job.result(0)
    job.start(0, dist.destroy_process_group)
    job.result(0)
    assert job.end(0) == 0


def time_out() -> None:
    group = dist.new_group([1, 2], timeout=timedelta(seconds=2))
    if dist.get_rank() == 1:
        with pytest.raises(dist.DistBackendError, match=r"global ranks \[1, 2\]: .*rank 1"):
            dist.barrier(group)


def test_a_late_rank_is_named_at_the_timeout(launch: Launch) -> None:
    job = launch(3)
    job.run(dist.barrier)
    job.run(time_out)


def join_alone() -> None:
    with pytest.raises(dist.DistBackendError, match="rank 1 of 2 did not join within 100 ms"):
        dist.new_group(timeout=timedelta(milliseconds=100))


def test_a_rank_that_never_joins_is_named(launch: Launch) -> None:
    job = launch(2)
    job.start(0, join_alone)
    job.result(0)


def joining(_tensor: Tensor) -> None:
    dist.new_group()


def interrupt(call: Callable[[Tensor], None]) -> None:
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        call(torch.ones(4))


@pytest.mark.parametrize("call", [blocking, through_work, receiving, joining])
def test_ctrl_c_ends_a_wait(launch: Launch, call: Callable[[Tensor], None]) -> None:
    job = launch(2)
    job.start(0, interrupt, call)
    job.result(0)
    assert job.end(0) == 0
    job.start(1, error_of, blocking)
    assert "rank 0" in job.result(1)


def interrupt_backward() -> None:
    model = DistributedDataParallel(torch.nn.Linear(2, 2))
    loss = model(torch.ones(2)).sum()
    if dist.get_rank() == 0:
        threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
        with pytest.raises(KeyboardInterrupt):
            backward_and_clean_up(loss)


def backward_and_clean_up(loss: Tensor) -> None:
    try:
        loss.backward()
    finally:
        dist.destroy_process_group()


def test_ctrl_c_ends_a_wait_inside_ddp(launch: Launch) -> None:
    launch(2).run(interrupt_backward)


def survive_a_handled_interrupt() -> None:
    if dist.get_rank() == 0:
        future = dist.all_reduce(torch.ones(1), async_op=True).get_future()
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
        assert future.wait()[0].item() == 2
    else:
        time.sleep(2)
        dist.all_reduce(torch.ones(1))


def test_a_handled_ctrl_c_outside_a_wait_harms_nothing(launch: Launch) -> None:
    launch(2).run(survive_a_handled_interrupt)


def start_again(path: Path) -> None:
    rank, store = dist.get_rank(), dist.FileStore(str(path), 2)
    threads = []
    for _ in range(3):
        old = dist.group.WORLD
        work = dist.all_reduce(torch.ones(1), async_op=True)
        dist.destroy_process_group()
        assert work.get_future().wait()[0].item() == 2
        threads.append(len(os.listdir("/proc/self/task")))
        dist.init_process_group("cpu:tutti", store=store, rank=rank, world_size=2)
        assert old is not None
        with pytest.raises(dist.DistBackendError, match="has been destroyed"):
            old.barrier()
    deadline = time.monotonic() + PATIENCE
    dist.destroy_process_group()
    while len(os.listdir("/proc/self/task")) > threads[0]:  # a joined thread lingers there briefly
        assert time.monotonic() < deadline


def test_a_store_serves_one_group_after_another(launch: Launch, tmp_path: Path) -> None:
    launch(2).run(start_again, tmp_path / "store")
