"""Tensors from the backend's allocator, by hand and in DDP and FSDP2."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import pytest
import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.distributed.fsdp import FSDPModule
from torch.nn.parallel import DistributedDataParallel

from jobs import Job
from test_training import check_losses, ddp, fsdp2

CPU = torch.device("cpu")


def is_in_shared_memory(tensor: Tensor) -> bool:
    for line in Path("/proc/self/maps").read_text().splitlines():
        addresses, permissions = line.split()[:2]
        if tensor.data_ptr() in range(*(int(end, 16) for end in addresses.split("-"))):
            return permissions.endswith("s")
    return False


def allocate(size: int, dtype: torch.dtype = torch.float32, device: torch.device = CPU) -> Tensor:
    assert dist.group.WORLD is not None
    return dist.group.WORLD._get_backend(CPU).allocate_tensor(size, dtype=dtype, device=device)


def check_tensors() -> None:
    for size, dtype in ((1, torch.int8), (300_001, torch.bfloat16), (1 << 20, torch.float64)):
        tensor = allocate(size, dtype)
        assert (tensor.shape, tensor.dtype) == ((size,), dtype)
        assert is_in_shared_memory(tensor)
        assert not is_in_shared_memory(tensor.clone())
        dist.all_reduce(tensor.fill_(dist.get_rank() + 1))
        assert tensor.eq(6).all()

    grown = allocate(0).resize_(3).fill_(7).resize_(100_000)
    assert is_in_shared_memory(grown)
    assert grown[:3].eq(7).all()


def check_refusals() -> None:
    with pytest.raises(ValueError, match="the size is -1"):
        allocate(-1)
    with pytest.raises(ValueError, match="CPU tensors only, not on meta"):
        allocate(1, device=torch.device("meta"))
    with pytest.raises(ValueError, match="quantized"):
        allocate(1, torch.qint8)
    with pytest.raises(torch.OutOfMemoryError, match="Tutti: "):
        allocate(1 << 55)


def check_a_tensor_outlives_its_group() -> None:
    group = dist.new_group()
    backend = group._get_backend(CPU)
    assert backend.supports_tensor_alloc(CPU)
    assert not backend.supports_tensor_alloc(torch.device("cuda", 0))
    assert backend.mem_allocator is not None
    tensor = backend.allocate_tensor(100_000, dtype=torch.int32, device=CPU).fill_(1)
    dist.all_reduce(tensor, group=group)
    dist.destroy_process_group(group)
    dist.all_reduce(tensor)
    assert tensor.eq(9).all()


def check_ddp() -> None:
    with mock.patch.dict(os.environ, DDP_DISABLE_COMM_MEM="0"):
        check_losses(ddp, ddp)
        layer = nn.Linear(2, 2)
        model = DistributedDataParallel(layer, gradient_as_bucket_view=True)
        model(torch.ones(2)).sum().backward()
    assert layer.weight.grad is not None
    assert is_in_shared_memory(layer.weight.grad)


def fsdp2_in_place(model: nn.Sequential, group: dist.ProcessGroup) -> nn.Module:
    sharded = fsdp2(model, group)
    for module in sharded.modules():
        if isinstance(module, FSDPModule):
            module.set_allocate_memory_from_process_group_for_comm(True)
    return sharded


def check_fsdp2() -> None:
    assert dist.group.WORLD is not None
    backend = type(dist.group.WORLD._get_backend(CPU))
    original, sizes = backend.allocate_tensor, []

    def spy(self: torch._C._distributed_c10d.Backend, size: int, **options: Any) -> Tensor:  # noqa: ANN401
        sizes.append(size)
        return original(self, size, **options)

    with mock.patch.object(backend, "allocate_tensor", spy):
        check_losses(fsdp2_in_place, fsdp2)
    assert sizes


@pytest.mark.parametrize(
    "check",
    [check_tensors, check_refusals, check_a_tensor_outlives_its_group, check_ddp, check_fsdp2],
)
def test_memory(job: Job, check: Callable[[], None]) -> None:
    job.run(check)
