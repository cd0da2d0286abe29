"""Each collective against Gloo. Gloo always gets contiguous tensors of a dtype that it has."""

from dataclasses import replace

import pytest
import torch
import torch.distributed as dist
from torch import Tensor
from torch.distributed import ReduceOp

import operations
from jobs import Job, gloo
from operations import LAYOUTS, MOVES, REDUCTIONS, Case, Operation, ranks

INTEGERS = [torch.int8, torch.uint8, torch.int16, torch.int32, torch.int64]
UNSIGNED = [torch.uint16, torch.uint32, torch.uint64]
FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
COMPLEX = [torch.complex32, torch.complex64, torch.complex128]
FLOAT8 = [torch.float8_e4m3fn, torch.float8_e5m2, torch.float8_e4m3fnuz, torch.float8_e5m2fnuz]


def same(ours: list[Tensor], theirs: list[Tensor], about: object = "") -> None:
    wide = [[tensor.to(torch.complex128) for tensor in side] for side in (ours, theirs)]
    torch.testing.assert_close(*wide, rtol=0, atol=0, msg=lambda text: f"{about}: {text}")


def from_gloo(operation: Operation, case: Case) -> list[Tensor]:
    wide = torch.float64 if case.dtype.is_floating_point or case.dtype.is_complex else torch.int64
    plain = replace(case, group=gloo(), dtype=wide, layout=torch.clone)
    outputs = operation(plain)
    if case.dtype.is_complex:
        outputs = list(map(torch.complex, outputs, operation(replace(plain, part=1))))
    return outputs


def compare(operation: Operation, case: Case) -> None:
    same(operation(case), [tensor.to(case.dtype) for tensor in from_gloo(operation, case)], case)


def check_dtypes(operation: Operation) -> None:
    for dtype in INTEGERS + UNSIGNED + FLOATS + COMPLEX + (FLOAT8 if operation in MOVES else []):
        compare(operation, Case(dtype=dtype))
    compare(operation, Case(dtype=torch.bool, highest=1))


def check_layouts(operation: Operation) -> None:
    for async_op in (False, True):
        for layout in LAYOUTS:
            compare(operation, Case(layout=layout, async_op=async_op))
        with torch.inference_mode():
            compare(operation, Case(layout=operations.strided, async_op=async_op))


def check_sizes(operation: Operation) -> None:
    for async_op in (False, True):
        compare(operation, Case(columns=1, async_op=async_op))
        compare(operation, Case(columns=70_001, async_op=async_op))
        assert all(t.numel() == 0 for t in operation(Case(columns=0, async_op=async_op)))


@pytest.mark.parametrize("check", [check_dtypes, check_layouts, check_sizes])
@pytest.mark.parametrize("operation", REDUCTIONS + MOVES)
def test_equals_gloo(job: Job, operation: Operation, check: Operation) -> None:
    job.run(check, operation)


def check_reduce_ops(operation: Operation) -> None:
    ordered = [ReduceOp.PRODUCT, ReduceOp.MIN, ReduceOp.MAX]
    for op in ordered:
        compare(operation, Case(op=op))
    for op in [*ordered, ReduceOp.BAND, ReduceOp.BOR, ReduceOp.BXOR]:
        compare(operation, Case(op=op, dtype=torch.int32))
        compare(operation, Case(op=op, dtype=torch.bool, highest=1))

    sums = from_gloo(operation, Case())
    for dtype in FLOATS:
        means = [(tensor / len(ranks())).to(dtype) for tensor in sums]
        torch.testing.assert_close(operation(Case(op=ReduceOp.AVG, dtype=dtype)), means)
    for factor in (0.5, torch.tensor([0.5])):
        halves = operation(Case(op=dist._make_nccl_premul_sum(factor)))
        same(halves, [tensor / 2 for tensor in sums])


@pytest.mark.parametrize("operation", REDUCTIONS)
def test_reduce_ops(job: Job, operation: Operation) -> None:
    job.run(check_reduce_ops, operation)


def check_aliasing() -> None:
    case, rows = Case(), 2 * len(ranks())
    for start in (2 * dist.get_rank(), 1):  # in place, and overlapping in another way
        whole = case.blank(rows)
        dist.all_gather_into_tensor(whole, whole[start : start + 2].copy_(case.values()))
        same([whole], from_gloo(operations.all_gather_into_tensor, case))

        whole = case.values(rows)
        dist.reduce_scatter_tensor(whole[start : start + 2], whole)
        same([whole[start : start + 2]], from_gloo(operations.reduce_scatter_tensor, case))

    whole = case.values(rows)
    dist.all_to_all_single(whole, whole)
    same([whole], from_gloo(operations.all_to_all_single, case))

    parts = [case.values() for _ in ranks()]
    dist.all_gather(parts, parts[0])
    same(parts, from_gloo(operations.all_gather, case))

    parts = [case.values(salt=rank) for rank in ranks()]
    dist.scatter(parts[0], parts if dist.get_rank() == operations.ROOT else None, operations.ROOT)
    same(parts[:1], from_gloo(operations.scatter, case))


def check_aliasing_in_lists() -> None:
    case, me = Case(), dist.get_rank()
    gathered = from_gloo(operations.all_gather, case)
    parts = [case.values() for _ in ranks()]
    dist.all_gather(parts, parts[me])
    same(parts, gathered)

    parts = [case.values() for _ in ranks()]
    dist.gather(parts[0], parts if me == operations.ROOT else None, operations.ROOT)
    same(parts, gathered if me == operations.ROOT else [case.values()] * len(parts))

    shared = case.blank()
    dist.all_gather([shared] * len(ranks()), case.values())
    same([shared], gathered[-1:])

    for output in (me, 0):
        parts = [case.values(salt=rank) for rank in ranks()]
        dist.reduce_scatter(parts[output], parts)
        same([parts[output]], from_gloo(operations.reduce_scatter, case))

    parts = list(case.values(2 * len(ranks())).split(2))
    dist.all_to_all(parts[::-1], parts)
    same([torch.cat(parts[::-1])], from_gloo(operations.all_to_all_single, case))


def check_lists_of_any_memory() -> None:
    case = Case()
    original = case.blank()
    misaligned = torch.frombuffer(bytearray(41), dtype=torch.float32, offset=1).view(2, 5)
    parts = [misaligned, original._lazy_clone(), operations.strided(original)]
    dist.all_gather(parts, case.values())
    same([*parts, original], [*from_gloo(operations.all_gather, case), case.blank()])


def check_a_list_meets_a_tensor() -> None:
    case = Case()
    operation = operations.all_gather if dist.get_rank() else operations.all_gather_into_tensor
    same([torch.cat(operation(case))], from_gloo(operations.all_gather_into_tensor, case))

    parts, output = [case.values(salt=rank) for rank in ranks()], case.blank()
    if dist.get_rank():
        dist.reduce_scatter(output, parts)
    else:
        dist.reduce_scatter_tensor(output, torch.cat(parts))
    same([output], from_gloo(operations.reduce_scatter, case))


def check_lists_are_not_copied() -> None:
    own, inputs, outputs = torch.ones(4), *([torch.ones(4) for _ in ranks()] for _ in range(2))
    is_root = dist.get_rank() == 0
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        dist.all_gather(outputs, own)
        dist.reduce_scatter(own, inputs)
        dist.all_to_all(outputs, inputs)
        dist.gather(own, outputs if is_root else None, 0)
        dist.scatter(own, inputs if is_root else None, 0)
    names = {event.name for event in profile.events()}
    assert "tutti:all_to_all" in names
    assert not names & {"aten::copy_", "aten::empty"}


def check_uneven_lists() -> None:
    """Gloo has none of these, so the same data goes through what it has."""
    case, me = Case(), dist.get_rank()
    outputs = [case.blank(rank) for rank in ranks()]
    dist.all_gather(outputs, case.values(me))
    expected = [case.values(rank) for rank in ranks()]
    for rank in ranks()[1:]:
        dist.broadcast(expected[rank], rank, gloo())
    same(outputs, expected)

    whole, output = case.values(sum(ranks())), case.blank(me)
    dist.reduce_scatter(output, list(whole.split(list(ranks()))))
    dist.all_reduce(whole, group=gloo())
    same([output], [whole.split(list(ranks()))[me]])

    incoming, outgoing = operations.uneven_splits()
    outputs = [case.blank(rows) for rows in incoming]
    dist.all_to_all(outputs, list(case.values(sum(outgoing)).split(outgoing)))
    same([torch.cat(outputs)], from_gloo(operations.all_to_all_uneven, case))


def check_sparse() -> None:
    def scattered(dtype: torch.dtype, dimensions: int, rank_0_is_empty: bool) -> Tensor:
        dense = Case(dtype=dtype, highest=1).values(20) * Case(dtype=dtype, highest=1).values(20, 1)
        if rank_0_is_empty and dist.get_rank() == 0:
            dense.zero_()
        return dense.to_sparse(dimensions)

    indices = torch.tensor([[3, dist.get_rank(), 3]])
    repeated = torch.sparse_coo_tensor(indices, torch.ones(3), (5,), check_invariants=True)
    tensors = [repeated, torch.zeros(4, 2).to_sparse(1), torch.tensor(2.0).to_sparse()]
    for dtype in (torch.float32, torch.bfloat16, torch.int64, torch.bool):
        tensors += [scattered(dtype, 1, True), scattered(dtype, 2, False)]
    for tensor in tensors:
        expected = tensor.to_dense().double()
        dist.all_reduce(expected, group=gloo())
        dist.all_reduce(tensor)
        same([tensor.to_dense()], [expected.to(tensor.dtype)], tensor)
        # This checks that the indices are sorted and unique.
        parts = (tensor.indices(), tensor.values(), tensor.shape)
        torch.sparse_coo_tensor(*parts, is_coalesced=True, check_invariants=True)

    ours, theirs = (scattered(torch.float32, 1, True) for _ in range(2))
    dist.all_reduce(ours)
    dist.all_reduce(theirs, group=gloo())
    same([ours.indices(), ours.values()], [theirs.indices(), theirs.values()])


def exchange_objects(group: dist.ProcessGroup | None) -> list[list[object]]:
    me = dist.get_rank()
    mine = {"rank": me, "text": "x" * 1000 * me}
    everyone: list[object] = [None for _ in ranks()]
    gathered: list[object] = [None for _ in ranks() if me == 0]
    told, part, received = [[mine] for _ in range(3)]
    dist.all_gather_object(everyone, mine, group)
    dist.gather_object(mine, gathered, 0, group)
    dist.broadcast_object_list(told, 2, group)
    dist.scatter_object_list(part, everyone[::-1], 1, group)
    if me == 2:
        dist.send_object_list([mine], 0, group)
    elif me == 0:
        dist.recv_object_list(received, 2, group)
    return [everyone, gathered, [*told, *part, *received]]


def check_objects() -> None:
    assert exchange_objects(None) == exchange_objects(gloo())


def check_subgroups() -> None:
    for members in ([0, 2], [1]):
        group, tensor = dist.new_group(members), torch.tensor([dist.get_rank() + 1])
        if dist.get_rank() in members:
            assert dist.get_backend(group) == "tutti"
            dist.all_reduce(tensor, group=group)
            dist.barrier(group)
            assert tensor.item() == sum(members) + len(members)
            dist.destroy_process_group(group)


@pytest.mark.parametrize(
    "check",
    [
        check_aliasing,
        check_aliasing_in_lists,
        check_lists_of_any_memory,
        check_a_list_meets_a_tensor,
        check_lists_are_not_copied,
        check_uneven_lists,
        check_sparse,
        check_objects,
        check_subgroups,
    ],
)
def test_other_forms(job: Job, check: Operation) -> None:
    job.run(check)
