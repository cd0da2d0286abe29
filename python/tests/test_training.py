"""Training over Tutti reaches the losses that it reaches over Gloo."""

from collections.abc import Callable
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as checkpoint
from torch import Tensor, nn
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks, powerSGD_hook
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, distribute_tensor
from torch.nn.parallel import DistributedDataParallel

from jobs import Job, gloo

Wrap = Callable[[nn.Sequential, dist.ProcessGroup], nn.Module]


def make_model() -> nn.Sequential:
    return nn.Sequential(
        nn.Embedding(20, 8), nn.Linear(8, 50), nn.BatchNorm1d(50), nn.Tanh(), nn.Linear(50, 1)
    )


def ddp(model: nn.Sequential, group: dist.ProcessGroup) -> nn.Module:
    return DistributedDataParallel(model, process_group=group, bucket_cap_mb=1e-3)


def ddp_with_unused_parameters(model: nn.Sequential, group: dist.ProcessGroup) -> nn.Module:
    model.register_parameter("unused", nn.Parameter(torch.ones(3)))
    return DistributedDataParallel(model, process_group=group, find_unused_parameters=True)


def ddp_with_sparse_gradients(model: nn.Sequential, group: dist.ProcessGroup) -> nn.Module:
    model[0] = nn.Embedding(20, 8, sparse=True)
    return DistributedDataParallel(model, process_group=group)


def ddp_with_a_python_hook(model: nn.Sequential, group: dist.ProcessGroup) -> nn.Module:
    wrapped = DistributedDataParallel(model, process_group=group)
    wrapped.register_comm_hook(group, default_hooks.allreduce_hook)
    return wrapped


def ddp_with_power_sgd(model: nn.Sequential, group: dist.ProcessGroup) -> nn.Module:
    wrapped = DistributedDataParallel(model, process_group=group)
    state = powerSGD_hook.PowerSGDState(group, matrix_approximation_rank=2, start_powerSGD_iter=2)
    wrapped.register_comm_hook(state, powerSGD_hook.powerSGD_hook)
    return wrapped


def shard(model: nn.Sequential, mesh: DeviceMesh) -> nn.Module:
    for module in (model[1], model[4], model):
        fully_shard(module, mesh=mesh)
    return model


def fsdp2(model: nn.Sequential, group: dist.ProcessGroup) -> nn.Module:
    return shard(model, DeviceMesh.from_group(group, "cpu"))


def losses(wrap: Wrap, group: dist.ProcessGroup) -> Tensor:
    torch.manual_seed(0)
    model = wrap(make_model(), group)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
    torch.manual_seed(1 + dist.get_rank())
    history = []
    for _ in range(10):
        words = torch.randint(20, (32,))
        loss = (model(words).squeeze(1) - words / 10).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        history.append(loss.detach())
    return torch.stack(history)


def check_losses(wrap: Wrap, reference: Wrap) -> None:
    assert dist.group.WORLD is not None
    ours = losses(wrap, dist.group.WORLD)
    torch.testing.assert_close(ours, losses(reference, gloo()), rtol=1e-4, atol=1e-5)
    assert ours[-1] < ours[0] / 2


@pytest.mark.parametrize(
    "wrap",
    [
        ddp,
        ddp_with_unused_parameters,
        ddp_with_sparse_gradients,
        ddp_with_a_python_hook,
        ddp_with_power_sgd,
        fsdp2,
    ],
)
def test_loss_equals_gloo(job: Job, wrap: Wrap) -> None:
    job.run(check_losses, wrap, wrap)


def hsdp(model: nn.Sequential, _group: dist.ProcessGroup) -> nn.Module:
    return shard(model, init_device_mesh("cpu", (2, 2), mesh_dim_names=("replicate", "shard")))


def test_sharding_on_a_2d_mesh_equals_gloo(launch: Callable[..., Job]) -> None:
    launch(4).run(check_losses, hsdp, ddp)


def check_dtensor(directory: Path) -> None:
    mesh = init_device_mesh("cpu", (3,))
    whole = torch.arange(35.0).view(7, 5)
    rows = distribute_tensor(whole + dist.get_rank(), mesh, [Shard(0)])
    assert rows.full_tensor().equal(whole)
    assert rows.redistribute(mesh, [Shard(1)]).full_tensor().equal(whole)
    for placement in (Shard(0), Replicate()):
        summed = DTensor.from_local(whole, mesh, [Partial()]).redistribute(mesh, [placement])
        assert summed.full_tensor().equal(3 * whole)

    loaded = distribute_tensor(torch.zeros(7, 5), mesh, [Shard(1)])
    checkpoint.save({"weight": rows}, checkpoint_id=directory)
    checkpoint.load({"weight": loaded}, checkpoint_id=directory)
    assert loaded.full_tensor().equal(whole)


def test_dtensor_and_its_checkpoint(job: Job, tmp_path: Path) -> None:
    job.run(check_dtensor, tmp_path)


def ddp_losses(backend: str) -> list[float]:
    return losses(ddp, dist.new_group(backend=backend)).tolist()


def test_ddp_under_the_debug_wrapper(job: Job, launch: Callable[..., Job]) -> None:
    ours = launch(3, TORCH_DISTRIBUTED_DEBUG="DETAIL").run(ddp_losses, "tutti")
    torch.testing.assert_close(ours, job.run(ddp_losses, "gloo"), rtol=1e-4, atol=1e-5)
