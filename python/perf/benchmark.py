"""Tutti, Gloo and PyTorch's fake backend, in alternating batches in the same processes.

    torchrun --nproc-per-node 2 --master-addr 127.0.0.1 python/perf/benchmark.py

A batch's time is that of its slowest rank, and each figure is the median over the batches. The
fake backend does not communicate, so it shows PyTorch's own share. "In place" is Tutti with tensors
from its allocate_tensor.
"""

import argparse
import os
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

import torch
import torch.distributed as dist
import torch.testing._internal.distributed.fake_pg
from torch import Tensor, nn
from torch.distributed.algorithms.ddp_comm_hooks.debugging_hooks import noop_hook
from torch.nn.parallel import DistributedDataParallel

Step = Callable[[], object]
MakeStep = Callable[[dist.ProcessGroup], Step]
BACKENDS = ("fake", "gloo", "tutti")
MIB = 1 << 20


def is_fake(group: dist.ProcessGroup) -> bool:
    return bool(dist.get_backend(group) == "fake")


def checked_zeros(tensor: Tensor, group: dist.ProcessGroup) -> Tensor:
    """Zeros stay finite however often they are summed."""
    dist.all_reduce(tensor.fill_(1), group=group)
    if not is_fake(group) and not tensor.eq(group.size()).all():
        raise SystemExit(f"all_reduce of {tensor.nbytes} B is wrong over {dist.get_backend(group)}")
    return tensor.zero_()


def all_reduce_step(size: int, group: dist.ProcessGroup) -> Step:
    return partial(dist.all_reduce, checked_zeros(torch.empty(size // 4), group), group=group)


def all_reduce_in_place_step(size: int, group: dist.ProcessGroup) -> Step:
    cpu = torch.device("cpu")
    tensor = group._get_backend(cpu).allocate_tensor(size // 4, dtype=torch.float32, device=cpu)
    return partial(dist.all_reduce, checked_zeros(tensor, group), group=group)


def async_step(group: dist.ProcessGroup) -> Step:
    tensor = checked_zeros(torch.empty(2), group)
    return lambda: dist.all_reduce(tensor, group=group, async_op=True).wait()


def blocks_step(call: Callable[..., object], forms: str, group: dist.ProcessGroup) -> Step:
    """`forms` names the output and the input. A block has 4 MiB, and a list one for each rank."""
    make: dict[str, Callable[[], object]] = {
        "block": lambda: torch.zeros(MIB),
        "whole": lambda: torch.zeros(MIB * group.size()),
        "list": lambda: [torch.zeros(MIB) for _ in range(group.size())],
    }
    return partial(call, *(make[form]() for form in forms.split()), group=group)


def sparse_step(rows: int, group: dist.ProcessGroup) -> Step:
    torch.manual_seed(group.rank())
    indices = torch.randperm(10 * rows)[None, :rows]
    gradient = torch.sparse_coo_tensor(
        indices, torch.ones(rows, 64), (10 * rows, 64), check_invariants=True
    ).coalesce()
    return lambda: dist.all_reduce(gradient.clone(), group=group)


def ddp_step(batch: int, group: dist.ProcessGroup, in_place: bool = False) -> Step:
    os.environ["DDP_DISABLE_COMM_MEM"] = "0" if in_place else "1"
    torch.manual_seed(0)
    layers = [layer for _ in range(6) for layer in (nn.Linear(2048, 2048), nn.ReLU())]
    model = DistributedDataParallel(nn.Sequential(*layers), process_group=group)
    if is_fake(group):
        model.register_comm_hook(None, noop_hook)  # its futures hold no tensors for DDP
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    torch.manual_seed(1 + group.rank())
    inputs = torch.randn(batch, 2048)

    def step() -> None:
        optimizer.zero_grad()
        model(inputs).square().mean().backward()
        optimizer.step()

    # DDP reads the variable again in its second step, when it makes its buckets for good.
    step()
    step()
    return step


@dataclass
class Workload:
    name: str
    steps_per_batch: int
    make_step: MakeStep
    make_step_in_place: MakeStep | None = None


def workloads(samples: int) -> list[Workload]:
    large, ddp = 25 * MIB, partial(ddp_step, samples)
    forms: list[tuple[str, Callable[..., object], str]] = [
        ("all_gather, tensor", dist.all_gather_single, "whole block"),
        ("all_gather, list", dist.all_gather, "list block"),
        ("reduce_scatter, tensor", dist.reduce_scatter_single, "block whole"),
        ("reduce_scatter, list", dist.reduce_scatter, "block list"),
        ("all_to_all, tensor", dist.all_to_all_single, "whole whole"),
        ("all_to_all, list", dist.all_to_all, "list list"),
    ]
    return [
        Workload("all_reduce, 8 B", 500, partial(all_reduce_step, 8)),
        Workload("all_reduce, 8 B, async_op", 500, async_step),
        Workload(
            "all_reduce, 25 MiB",
            5,
            partial(all_reduce_step, large),
            partial(all_reduce_in_place_step, large),
        ),
        *(Workload(name, 5, partial(blocks_step, call, form)) for name, call, form in forms),
        Workload("sparse, 100 rows", 20, partial(sparse_step, 100)),
        Workload("sparse, 20,000 rows", 2, partial(sparse_step, 20_000)),
        Workload("DDP step, 25M parameters", 3, ddp, partial(ddp, in_place=True)),
    ]


def largest(*values: float) -> list[float]:
    tensor = torch.tensor(values, dtype=torch.float64)
    dist.all_reduce(tensor, dist.ReduceOp.MAX)
    return tensor.tolist()


def time_batch(step: Step, steps: int) -> float:
    dist.barrier()
    began = time.perf_counter()
    for _ in range(steps):
        step()
    return largest((time.perf_counter() - began) / steps)[0]


def measure(workload: Workload, groups: list[dist.ProcessGroup], batches: int) -> list[float]:
    steps = [workload.make_step(group) for group in groups]
    if workload.make_step_in_place:
        steps.append(workload.make_step_in_place(groups[-1]))
    times: list[list[float]] = [[] for _ in steps]
    for _ in range(1 + batches):
        for step, samples in zip(steps, times, strict=True):
            samples.append(time_batch(step, workload.steps_per_batch))
    return [statistics.median(samples[1:]) for samples in times]  # the first one warms up


def usage() -> list[float]:
    """Seconds, MiB with shared pages divided among their users, descriptors and threads."""
    kib = Path("/proc/self/smaps_rollup").read_text().split("\nPss:")[1].split()[0]
    counts = [len(os.listdir(f"/proc/self/{kind}")) for kind in ("fd", "task")]
    return [time.perf_counter(), int(kib) / 1024, *counts]


def cost_of_groups(backend: str, count: int) -> tuple[list[float], list[dist.ProcessGroup]]:
    """Each group makes one small call, so that nothing is left for later."""
    tensor, groups = torch.zeros(2), []
    dist.barrier()
    before = usage()
    for _ in range(count):
        groups.append(dist.new_group(backend=backend))
        dist.all_reduce(tensor, group=groups[-1])
    return largest(*(now - then for now, then in zip(usage(), before, strict=True))), groups


def compare_groups(report: Callable[[str], object]) -> None:
    """All stay until the end, so that no backend gets the memory that another has freed."""
    costs, groups = zip(*(cost_of_groups(backend, 100) for backend in BACKENDS), strict=True)
    report(f"{'100 groups':26}{'fake':>11}{'Gloo':>11}{'Tutti':>11}")
    for unit, digits, *row in zip(
        ("seconds", "MiB", "descriptors", "threads"), (3, 1, 0, 0), *costs, strict=True
    ):
        report(f"  {unit:24}" + "".join(f"{value:11.{digits}f}" for value in row))
    for group in chain(*groups):
        dist.destroy_process_group(group)


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not 1 or more")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--batches", type=positive, default=15, help="timed batches of each backend"
    )
    parser.add_argument(
        "--samples", type=positive, default=32, help="a rank's inputs to a DDP step"
    )
    parser.add_argument("--pin", action="store_true", help="keep each rank's threads on one core")
    parser.add_argument("--only", default="", help="only the rows whose names hold this text")
    arguments = parser.parse_args()

    if arguments.pin:
        cores = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, {cores[int(os.environ["LOCAL_RANK"]) % len(cores)]})
    torch.set_num_threads(1)
    dist.init_process_group("tutti")
    groups = [dist.new_group(backend=name) for name in BACKENDS]
    report = print if dist.get_rank() == 0 else lambda _: None
    report(f"PyTorch {torch.__version__}, {dist.get_world_size()} ranks, float32")
    if arguments.only in "100 groups":
        compare_groups(report)
    titles = ("fake", "Gloo", "Tutti", "speed-up", "in place", "speed-up")
    report(f"{'Microseconds':26}" + "".join(f"{title:>11}" for title in titles))
    for workload in workloads(arguments.samples):
        if arguments.only in workload.name:
            fake, gloo, *ours = measure(workload, groups, arguments.batches)
            columns = "".join(f"{tutti * 1e6:11.1f}{gloo / tutti:11.2f}" for tutti in ours)
            report(f"{workload.name:26}{fake * 1e6:11.1f}{gloo * 1e6:11.1f}{columns}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
