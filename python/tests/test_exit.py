"""Real interpreters, from the entry point to their exit."""

import os
import socket
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import pytest
import torch
import torch.distributed as dist

from jobs import PATIENCE, Job


def test_a_script_needs_no_import_and_no_destroy() -> None:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    rendezvous = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "WORLD_SIZE": "2"}
    ranks = [
        subprocess.Popen(
            [
                sys.executable,
                "-W",
                "ignore::DeprecationWarning",
                Path(__file__).with_name("script.py"),
            ],
            env={**os.environ, **rendezvous, "RANK": str(rank)},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        for rank in range(2)
    ]
    try:
        for process in ranks:
            output, errors = process.communicate(timeout=PATIENCE)
            assert (process.returncode, output) == (0, "sum 3\ncallback 2.0\n"), errors
            assert "tutti" not in errors.lower()
    finally:
        for process in ranks:
            process.kill()


def tell(value: int) -> float:
    tensor = torch.tensor([value])
    dist.broadcast(tensor, 0)
    return tensor.item()


def test_a_forked_rank_that_returns_is_no_death(launch: Callable[..., Job]) -> None:
    job = launch(2)
    job.start(0, tell, 7)
    job.result(0)
    assert job.end(0) == 0
    job.start(1, tell, 0)
    assert job.result(1) == 7


def tell_another_dtype() -> None:
    dist.broadcast(torch.ones(1, dtype=torch.int32 if dist.get_rank() else torch.float32), 0)
    dist.destroy_process_group()


def hear_of_the_mismatch() -> None:
    with pytest.raises(dist.DistBackendError, match="rank 1"):
        tell_another_dtype()


def test_the_root_hears_of_a_mismatch_by_its_destroy(launch: Callable[..., Job]) -> None:
    launch(2).run(hear_of_the_mismatch)


def leave_a_receive() -> None:
    work = dist.irecv(torch.ones(1), 1)
    assert work is not None
    dist.destroy_process_group()
    with pytest.raises(dist.DistBackendError, match="abort"):
        work.wait()


def test_destroy_ends_a_receive_that_nobody_answers(launch: Callable[..., Job]) -> None:
    job = launch(2)
    job.start(0, leave_a_receive)
    job.result(0)
