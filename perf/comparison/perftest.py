"""UCX's own benchmark, between two cores of this host."""

import math
import os
import socket
import subprocess
import time

from .bench import first_cores, setup_environment
from .commands import CompareError, run
from .setups import REGISTERED


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def _is_listening(port: int) -> bool:
    """Looks instead of connecting, since the server takes its first connection for the client."""
    with open("/proc/net/tcp", encoding="ascii") as table:
        rows = [line.split() for line in table]
    return any(row[1].endswith(f":{port:04X}") and row[3] == "0A" for row in rows)


def seconds_per_call(test: str, size: int, iterations: int) -> float:
    env = setup_environment(REGISTERED)
    cpus = first_cores(2)
    port = _free_port()
    command = ["ucx_perftest", "-p", str(port), "-c"]
    flags = ["-t", test, "-s", size, "-n", iterations, "-w", iterations, "-O", 1, "-f", "-v"]
    with subprocess.Popen(
        [*command, str(cpus[0])], env=os.environ | env, stdout=subprocess.DEVNULL
    ) as server:
        try:
            while not _is_listening(port):
                if server.poll() is not None:
                    raise CompareError("the server of ucx_perftest did not start")
                time.sleep(0.01)
            output = run([*command, cpus[-1], *flags, "127.0.0.1"], env).stdout
            server.wait()
        finally:
            server.kill()
    _, median, *_, rate = map(float, output.strip().splitlines()[-1].replace(",", " ").split())
    # The median resists noise, and the rate leaves out the clock: UCX gets the better of the two.
    return min(median * 1e-6 or math.inf, 1 / rate)
