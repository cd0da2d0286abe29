"""Operations that complete while nobody waits for them."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
from torch import Tensor
from torch.futures import Future

from jobs import PATIENCE, Job, gloo
from operations import strided


def start_sum(tensor: Tensor) -> dist.Work:
    work: dist.Work = dist.all_reduce(tensor, async_op=True)
    return work


def check_a_future_completes_by_itself() -> None:
    tensor, called = strided(torch.ones(100_000)), threading.Event()
    if dist.get_rank() != 0:
        dist.barrier(gloo())
    future = start_sum(tensor).get_future()
    future.add_done_callback(lambda _: called.set())
    if dist.get_rank() == 0:
        assert not future.done()
        dist.barrier(gloo())
    assert called.wait(PATIENCE)
    assert future.value()[0] is tensor
    assert tensor.eq(3).all()


def check_a_small_operation_goes_on_unattended() -> None:
    """Rank 0 starts first, so it can send its second tensor only after it has left the call."""
    tensors = [torch.ones(1), torch.ones(1)]
    if dist.get_rank() != 0:
        dist.barrier(gloo())
    work = dist.group.WORLD.allreduce_coalesced(tensors)  # type: ignore[union-attr]
    if dist.get_rank() == 0:
        dist.barrier(gloo())
    else:
        work.wait()
    dist.barrier(gloo())
    work.wait()
    assert [tensor.item() for tensor in work.get_future().value()] == [3, 3]


def check_futures_race_with_waits() -> None:
    with ThreadPoolExecutor(1) as pool:
        for _ in range(200):
            work = start_sum(torch.ones(1))
            other = pool.submit(work.get_future)
            work.wait()
            assert other.result().wait()[0].item() == 3


def check_a_callback_may_wait_for_another_operation() -> None:
    def again(future: Future[list[Tensor]]) -> Tensor:
        result: Tensor = start_sum(future.value()[0]).get_future().wait()[0]
        return result

    # Rank 0's callback is attached before its operation can end, so it runs on another thread.
    if dist.get_rank() != 0:
        dist.barrier(gloo())
    future = start_sum(torch.ones(4)).get_future().then(again)
    if dist.get_rank() == 0:
        dist.barrier(gloo())
    assert future.wait().eq(9).all()


def check_many_in_flight() -> None:
    tensors = [torch.full((size,), float(size)) for size in range(200)]
    works = [start_sum(tensor) for tensor in tensors]
    start_sum(torch.ones(100_000))  # neither the Work nor the tensor is kept
    while not works[0].is_completed():
        time.sleep(0.001)
    for work, tensor in reversed(list(zip(works, tensors, strict=True))):
        assert work.wait()
        assert work.get_future().done()
        assert work.result()[0].eq(3 * len(tensor)).all()
    dist.barrier()


def check_a_timed_wait_can_be_repeated() -> None:
    tensor = torch.ones(1)
    if dist.get_rank() == 0:
        work = start_sum(tensor)
        with pytest.raises(dist.DistBackendError, match="timed out after 20 ms"):
            work.wait(timedelta(milliseconds=20))
    dist.barrier(gloo())
    if dist.get_rank() != 0:
        work = start_sum(tensor)
    work.wait()
    assert tensor.item() == 3


def check_threads_share_a_group() -> None:
    after, before = ((dist.get_rank() + step) % 3 for step in (1, -1))

    def pass_on(tag: int) -> list[int]:
        received = torch.zeros(20, dtype=torch.int64)
        for i in range(20):
            work = dist.isend(torch.tensor(100 * tag + i), after, tag=tag)
            dist.recv(received[i], before, tag=tag)
            assert work is not None
            work.wait()
        return received.tolist()

    with ThreadPoolExecutor(4) as pool:
        for tag, received in enumerate(pool.map(pass_on, range(4))):
            assert received == [100 * tag + i for i in range(20)]


def check_the_profiler_sees_operations() -> None:
    activities = [torch.profiler.ProfilerActivity.CPU]
    with torch.profiler.profile(activities=activities, record_shapes=True) as profile:
        dist.all_reduce(torch.ones(2, 5))
        dist.all_gather_into_tensor(torch.ones(21), torch.ones(7))
    shapes = {event.name: event.input_shapes for event in profile.events()}
    assert shapes["tutti:all_reduce"] == [[2, 5]]
    assert shapes["tutti:all_gather"] == [[7]]


def check_a_receive_can_be_polled() -> None:
    tensor = strided(torch.zeros(4))
    work = dist.irecv(tensor, (dist.get_rank() - 1) % 3)
    assert work is not None
    dist.send(torch.ones(4), (dist.get_rank() + 1) % 3)
    while not work.is_completed():
        time.sleep(0.001)
    assert tensor.eq(1).all()


def check_a_receive_from_any_source() -> None:
    if dist.get_rank() != 1:
        dist.send(torch.full((4,), float(dist.get_rank())), 1, tag=5)
        return
    tensors = [torch.ones(4), strided(torch.ones(4))]
    received = {dist.recv(tensor, tag=5): tensor.tolist() for tensor in tensors}
    assert received == {0: [0] * 4, 2: [2] * 4}


def check_a_callback_holds_up_no_other_group() -> None:
    groups = [dist.new_group() for _ in range(3)]
    everyone = threading.Barrier(len(groups))
    # Rank 0's callbacks are attached before their operations can end.
    if dist.get_rank() != 0:
        dist.barrier()
    futures = [
        dist.all_reduce(torch.ones(1), group=group, async_op=True).get_future() for group in groups
    ]
    if dist.get_rank() == 0:
        futures = [future.then(lambda _: everyone.wait(PATIENCE)) for future in futures]
        dist.barrier()
    for future, group in zip(futures, groups, strict=True):
        future.wait()
        dist.destroy_process_group(group)


@pytest.mark.parametrize(
    "check",
    [
        check_a_future_completes_by_itself,
        check_a_callback_may_wait_for_another_operation,
        check_a_small_operation_goes_on_unattended,
        check_futures_race_with_waits,
        check_many_in_flight,
        check_a_timed_wait_can_be_repeated,
        check_threads_share_a_group,
        check_the_profiler_sees_operations,
        check_a_receive_can_be_polled,
        check_a_receive_from_any_source,
        check_a_callback_holds_up_no_other_group,
    ],
)
def test_futures(job: Job, check: Callable[[], None]) -> None:
    job.run(check)
