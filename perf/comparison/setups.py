"""What is measured."""

from dataclasses import dataclass, field, replace

KIB = 1 << 10
MIB = 1 << 20

SIZES = [32, KIB, 16 * KIB, 256 * KIB, MIB, 4 * MIB, 32 * MIB, 128 * MIB]
MAIN_OPERATIONS = ["allreduce", "allgather", "reduce_scatter"]
OTHER_OPERATIONS = ["broadcast", "reduce", "alltoall", "barrier"]
OPERATIONS = MAIN_OPERATIONS + OTHER_OPERATIONS

# perf/side_by_side/habits.c and solver.c have the code.
HABITS = {
    "mixed_allreduce": "36 kinds of small allreduce in turn",
    "growing_allreduce": "allreduce of 1 to 100 doubles, as in GMRES",
    "changing_allgatherv": "small allgatherv with changing counts",
    "changing_alltoallv": "small alltoallv with changing counts",
    "nonblocking": "non-blocking allreduce of 32 B, then wait",
    "small_halo": "halo exchange of 64 B",
    "large_halo": "halo exchange of 64 KiB",
    "alternating": "six small collectives and their roots in turn",
    "communicators": "small allreduce on four communicators in turn",
    "in_place": "allreduce and allgather in place",
    "conjugate_gradient": "an iteration of the conjugate-gradient example",
}


@dataclass(frozen=True)
class Setup:
    name: str
    title: str
    operations: list[str]  # or habits
    ranks: int = 2
    largest: int = 128 * MIB
    registered: bool = False
    tcp: bool = False
    under_layer: bool = False  # tutti-mpi starts the ranks
    through_layer: bool = False  # Tutti gets the MPI_ calls, and the peer the PMPI_ ones
    shared_heap: bool = False  # with tutti-mpi --share-heap
    cores: int = 0  # that the ranks share; 0 pins each rank to its own
    floors: list[str] = field(default_factory=list)

    @property
    def has_habits(self) -> bool:
        return self.operations[0] in HABITS


APPLICATIONS = Setup("applications", "2 pinned ranks, as applications call", list(HABITS))
ORDINARY = Setup(
    "ordinary", "2 pinned ranks, ordinary buffers", OPERATIONS, floors=["shm", "ucp", "memcpy"]
)
REGISTERED = Setup(
    "registered",
    "2 pinned ranks, tutti_mem_alloc buffers",
    MAIN_OPERATIONS,
    registered=True,
    floors=["shm", "ucp", "memcpy"],
)
TCP = Setup("tcp", "2 ranks over TCP", MAIN_OPERATIONS, largest=32 * MIB, tcp=True, floors=["ucp"])
CROWDED = Setup("crowded", "8 ranks on 2 cores", MAIN_OPERATIONS, ranks=8, largest=4 * MIB, cores=2)
LAYER = Setup(
    "layer", "2 pinned ranks under tutti-mpi", OPERATIONS, under_layer=True, through_layer=True
)
SHARED_HEAP = replace(
    LAYER,
    name="shared_heap",
    title="2 pinned ranks under tutti-mpi --share-heap",
    operations=MAIN_OPERATIONS,
    shared_heap=True,
)
SETUPS = {
    setup.name: setup
    for setup in (APPLICATIONS, ORDINARY, REGISTERED, TCP, CROWDED, LAYER, SHARED_HEAP)
}


def size_name(size: int) -> str:
    for unit, name in ((MIB, "MiB"), (KIB, "KiB")):
        if size >= unit and size % unit == 0:
            return f"{size // unit} {name}"
    return f"{size} B"


def microseconds(seconds: float) -> str:
    value = seconds * 1e6
    return f"{value:.{3 if value < 1 else 2 if value < 10 else 1 if value < 1000 else 0}f}"
