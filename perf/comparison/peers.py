"""The libraries that Tutti is compared with: where they come from, and how each is started."""

import hashlib
import os
import shutil
import sys
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from .commands import CompareError, run
from .setups import Setup

SOURCE = Path(__file__).resolve().parents[2]
PACKAGES = {"openmpi": ["openmpi", "ucx", "ucc"], "mpich": ["mpich"]}

# Open MPI takes UCX only for InfiniBand devices unless it is told otherwise.
PML_UCX = {"pml": "ucx", "pml_ucx_tls": "any", "pml_ucx_devices": "any"}
UCC = PML_UCX | {"coll_ucc_enable": "1", "coll_ucc_priority": "100"}
BTL_TCP = {"pml": "ob1", "btl": "tcp,self"}
CONDA_PEERS = {
    "ompi": ("openmpi", {}),
    "ompi-ucx": ("openmpi", PML_UCX),
    "ucc": ("openmpi", UCC),
    "mpich": ("mpich", {}),
}

COLLECTIVES = ["Allreduce", "Allgather", "Reduce_scatter_block", "Bcast", "Reduce", "Alltoall"]
BYPASS_LAYER = [f"-DMPI_{name}=PMPI_{name}" for name in (*COLLECTIVES, "Barrier")]


class Installation:
    """One mpicc, the launcher beside it, and the plug-in that it builds."""

    def __init__(self, mpicc: str, work: Path) -> None:
        found = shutil.which(mpicc)
        if found is None:
            raise CompareError(f"there is no {mpicc}")
        self.mpicc = Path(found).absolute()
        self.prefix = self.mpicc.parent.parent
        self.mpiexec = self.mpicc.with_name(self.mpicc.name.replace("mpicc", "mpiexec"))
        if self.mpiexec == self.mpicc or not self.mpiexec.exists():
            raise CompareError(f"{self.mpicc} has no mpiexec beside it")
        self._work = work

    @cached_property
    def _banner(self) -> list[str]:
        return run([self.mpiexec, "--version"]).stdout.splitlines()

    @property
    def is_open_mpi(self) -> bool:
        return any("open-mpi" in line or "Open MPI" in line for line in self._banner)

    @property
    def version(self) -> str:
        if self.is_open_mpi:
            return f"Open MPI {self._banner[0].split()[-1]}"
        numbers = [line.split()[-1] for line in self._banner if "Version:" in line]
        return f"MPICH {numbers[0]}" if numbers else " ".join(self._banner[:1])

    @cached_property
    def plug_in(self) -> Path:
        return self._build("peer", [])

    @cached_property
    def bypassing_plug_in(self) -> Path:
        return self._build("bypass", BYPASS_LAYER)

    def _build(self, kind: str, flags: list[str]) -> Path:
        name = hashlib.sha256(bytes(self.mpicc)).hexdigest()[:12]
        path = self._work / f"{kind}-{name}.so"
        # A conda mpicc names a compiler that its package does not bring.
        conda = (self.prefix / "conda-meta").is_dir()
        includes = [f"-I{SOURCE / part}" for part in ("", "include")]
        source = SOURCE / "perf/side_by_side/mpi_peer.c"
        run(
            [self.mpicc, "-O2", "-shared", "-fPIC", *flags, *includes, source, "-o", path],
            dict.fromkeys(["OMPI_CC", "MPICH_CC"], "cc") if conda else None,
        )
        return path

    @property
    def loader(self) -> list[str]:
        """A process holds one UCX, so Tutti runs on the peer's if the peer brings its own."""
        libraries = self.prefix / "lib"
        if not (libraries / "libucp.so.0").exists():
            return []
        path = filter(None, [str(libraries), os.environ.get("LD_LIBRARY_PATH")])
        return ["env", "LD_LIBRARY_PATH=" + ":".join(path)]


@dataclass(frozen=True)
class Mpi:
    name: str
    installation: Installation
    parameters: dict[str, str] = field(default_factory=dict)  # Open MPI's

    @property
    def version(self) -> str:
        return self.installation.version

    def flags(self, setup: Setup) -> list[object]:
        if setup.through_layer:
            return ["-p", self.installation.bypassing_plug_in, "-l", self.installation.plug_in]
        return ["-p", self.installation.plug_in]

    def takes_part_in(self, setup: Setup) -> bool:
        """MPICH spins, so it crawls when ranks share cores."""
        return self.installation.is_open_mpi or not setup.cores

    def launcher(self, setup: Setup) -> list[str]:
        command = [str(self.installation.mpiexec), "-n", str(setup.ranks)]
        command += ["--bind-to", "none" if setup.cores else "core"]
        if setup.cores:
            command.append("--oversubscribe")
        return command + self.installation.loader

    def environment(self, setup: Setup) -> dict[str, str]:
        if not self.installation.is_open_mpi:
            return {"MPIR_CVAR_NOLOCAL": "1", "FI_PROVIDER": "tcp"} if setup.tcp else {}
        parameters = {"btl_tcp_if_include": "lo"}
        parameters |= self.parameters or (BTL_TCP if setup.tcp else {})
        if setup.cores:
            parameters["mpi_yield_when_idle"] = "1"
        env = {f"OMPI_MCA_{name}": value for name, value in parameters.items()}
        if setup.tcp:
            env["UCC_TLS"] = "ucp,self"
        if os.geteuid() == 0:
            env |= dict.fromkeys(["OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM"], "1")
        return env


@dataclass(frozen=True)
class OtherTutti:
    """Another installation, which is loaded beside this build. tutti-run starts the ranks."""

    prefix: Path
    name: str = "other"

    @cached_property
    def library(self) -> Path:
        for pattern in ("lib*/libtutti.so.1", "lib/*/libtutti.so.1"):
            for path in sorted(self.prefix.glob(pattern)):
                return path.resolve()
        raise CompareError(f"{self.prefix} has no lib/libtutti.so.1")

    @property
    def version(self) -> str:
        return str(self.library)

    def flags(self, _: Setup) -> list[object]:
        return ["-t", self.library]

    def takes_part_in(self, setup: Setup) -> bool:
        return not setup.under_layer


Peer = Mpi | OtherTutti


def _conda_prefix(library: str) -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    prefix = cache / "tutti" / library
    if (prefix / ".complete").exists():
        return prefix
    if shutil.which("micromamba") is None:
        raise CompareError(
            f"install micromamba, or name an installation with --{library} PREFIX or --mpicc"
        )
    packages = PACKAGES[library]
    print(f"Installing {', '.join(packages)} from conda-forge in {prefix}", file=sys.stderr)
    shutil.rmtree(prefix, ignore_errors=True)
    channel = ["--override-channels", "--channel", "conda-forge"]
    run(["micromamba", "create", "--yes", "--prefix", prefix, *channel, *packages])
    (prefix / ".complete").touch()
    return prefix


def find_peers(
    names: list[str], prefixes: dict[str, Path | None], compilers: list[str], work: Path
) -> list[Peer]:
    installations: dict[str, Installation] = {}
    peers: list[Peer] = []
    for name in names:
        library, parameters = CONDA_PEERS[name]
        if library not in installations:
            prefix = prefixes[library] or _conda_prefix(library)
            installations[library] = Installation(str(prefix / "bin/mpicc"), work)
        peers.append(Mpi(name, installations[library], parameters))
    for number, mpicc in enumerate(compilers, 1):
        peers.append(Mpi(f"mpi{number if len(compilers) > 1 else ''}", Installation(mpicc, work)))
    return peers
