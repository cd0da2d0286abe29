"""An mpi4py program. Python loads its MPI late, and outside the global scope."""

import importlib
from array import array

MPI = importlib.import_module("mpi4py.MPI")  # by name, so that mypy needs no MPI
world = MPI.COMM_WORLD
rank, size = world.Get_rank(), world.Get_size()


def add(left: memoryview, right: memoryview, _datatype: object) -> None:
    terms, sums = memoryview(left).cast("d"), memoryview(right).cast("d")
    for i, term in enumerate(terms):
        sums[i] += term


for op in MPI.SUM, MPI.Op.Create(add, commute=True):
    values = array("d", [rank, 1])
    world.Allreduce(MPI.IN_PLACE, values, op)
    assert list(values) == [sum(range(size)), size]

# A pickled object takes two collectives: one for its length, and one for its bytes.
assert world.bcast({"from": rank}, root=1) == {"from": 1}
assert world.allgather("x" * rank) == ["x" * r for r in range(size)]
reverse = world.Split(0, -rank)
assert reverse.gather(rank, root=size - 1) == (
    list(range(size))[::-1] if rank == 0 else None
)
reverse.Free()
world.Barrier()

if rank == 0:
    print("expect: served 9 of 9 blocking collectives")
