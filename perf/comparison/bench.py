"""Starts the measuring program, whose tasks perf/side_by_side/bench.h describes."""

import json
import os
import re
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from .commands import CompareError, run
from .peers import UCC, Mpi, Peer
from .setups import MIB, Setup


@dataclass(frozen=True)
class Variant:
    kind: str
    size: int
    datatype: str = "float32"
    setting: str = ""

    def __str__(self) -> str:
        return f"{self.kind}:{self.size}:{self.datatype}:{self.setting}".rstrip(":")


@dataclass(frozen=True)
class Timing:
    seconds: float
    bytes: int = 0
    algorithm: str = ""

    @property
    def rate(self) -> float:
        return self.bytes / self.seconds


Task = tuple[str, list[Variant]]


def first_cores(count: int) -> list[int]:
    """One CPU of each of this process's first cores."""
    cores: dict[str, int] = {}
    for cpu in sorted(os.sched_getaffinity(0)):
        siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
        cores.setdefault(siblings.read_text() if siblings.exists() else str(cpu), cpu)
    return list(cores.values())[:count]


def setup_environment(setup: Setup, peer: Peer | None = None) -> dict[str, str]:
    env = {"UCX_NET_DEVICES": "lo"}
    if setup.tcp:
        env["UCX_TLS"] = "tcp,self"
    return env | (peer.environment(setup) if isinstance(peer, Mpi) else {})


@dataclass(frozen=True)
class Bench:
    build: Path
    seconds: float
    rewrite: bool
    peers: list[Peer]

    @property
    def has_layer(self) -> bool:
        return (self.build / "tutti-mpi").exists()

    def launcher(self, setup: Setup, peer: Peer | None = None) -> list[object]:
        cpus = ",".join(map(str, first_cores(setup.cores or setup.ranks)))
        confine = ["taskset", "-c", cpus]
        if isinstance(peer, Mpi):
            layer = [self.build / "tutti-mpi", "--host-memory"] if setup.under_layer else []
            layer += ["--share-heap"] * setup.shared_heap
            return [*(confine if setup.cores else []), *peer.launcher(setup), *layer]
        return [*confine, self.build / "tutti-run", "-n", setup.ranks]

    def _command(
        self, setup: Setup, tasks: list[str], largest: int, peer: Peer | None
    ) -> list[object]:
        flags: list[object] = ["-b", largest, "-s", self.seconds]
        flags += peer.flags(setup) if peer else []
        flags += ["-R"] * setup.registered + ["-w"] * self.rewrite
        return [*self.launcher(setup, peer), self.build / "perf/side-by-side", *flags, *tasks]

    def ask(
        self, setup: Setup, tasks: list[str], largest: int, peer: Peer | None = None
    ) -> list[Any]:
        """One answer for each task. Whatever else the ranks print is passed on."""
        ended = run(self._command(setup, tasks, largest, peer), setup_environment(setup, peer))
        sys.stderr.write(ended.stderr)
        return parse_answers(ended.stdout, len(tasks))

    def time(self, setup: Setup, tasks: list[Task], peer: Peer | None = None) -> list[list[Timing]]:
        if not tasks:
            return []
        largest = max(variant.size for _, variants in tasks for variant in variants)
        answers = self.ask(setup, [task_text(task) for task in tasks], largest, peer)
        return [[Timing(**timing) for timing in answer] for answer in answers]

    def time_libraries(self, setup: Setup, tasks: list[str], peer: Peer) -> list[list[Timing]]:
        """For habits and splits: Tutti's time and the peer's."""
        answers = self.ask(setup, tasks, MIB, peer)
        return [[Timing(**timing) for timing in answer] for answer in answers]

    def confirm_ucc(self, setup: Setup, operations: list[str], peer: Peer) -> None:
        """Open MPI falls back to its own collectives without a word, so ask what it runs."""
        if not isinstance(peer, Mpi) or peer.parameters != UCC or setup.has_habits:
            return
        tasks = [task_text((operation, [Variant("peer", 1024)])) for operation in operations]
        env = setup_environment(setup, peer)
        brief = replace(self, seconds=1e-9)
        ended = run(
            brief._command(setup, tasks, 1024, peer), env | {"OMPI_MCA_coll_ucc_verbose": "3"}
        )
        log = re.sub("reduce.scatter.block", "reduce_scatter", ended.stdout + ended.stderr)
        log = log.replace("bcast", "broadcast")
        tried = set(re.findall(r"running ucc (\w+)", log))
        fallen_back = set(re.findall(r"running fallback (\w+)", log))
        if missing := set(operations) - (tried - fallen_back):
            raise CompareError(
                f"{peer.installation.prefix} does not run {', '.join(sorted(missing))} on UCC; "
                "leave ucc out of --peers"
            )


def parse_answers(output: str, tasks: int) -> list[Any]:
    answers = []
    for line in output.splitlines():
        try:
            answers.append(json.loads(line))
        except ValueError:
            print(line, file=sys.stderr)
    if len(answers) != tasks:
        raise CompareError(f"{tasks} tasks got {len(answers)} answers")
    return answers


def task_text(task: Task) -> str:
    operation, variants = task
    return ",".join([operation, *map(str, variants)])
