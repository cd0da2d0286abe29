"""Tutti as a torch.distributed backend: ``dist.init_process_group("tutti")``.

PyTorch calls `register` in every ``import torch``, so the extension loads only for the first group.
"""

from __future__ import annotations

import atexit
import sys
from typing import TYPE_CHECKING

from tutti_torch import _flight_recorder

if TYPE_CHECKING:
    from torch._C._distributed_c10d import Backend, _DistributedBackendOptions

__all__ = ["register"]


def register() -> None:
    """Add the backend "tutti". Call it yourself only with TORCH_DEVICE_BACKEND_AUTOLOAD=0."""
    import torch.distributed as dist

    if not dist.is_available() or "tutti" in dist.Backend.backend_list:
        return
    # Claiming "cuda" brings such tensors to the backend, which tells the user what to do.
    dist.Backend.register_backend("tutti", _create, extended_api=True, devices=["cpu", "cuda"])
    _flight_recorder.extend_dumps()
    # Registered this early, it runs after the program's own handlers, which may still communicate.
    atexit.register(_close_groups)


def _create(options: _DistributedBackendOptions, _backend_options: object) -> Backend:
    from tutti_torch._groups import create

    return create(options)


def _close_groups() -> None:
    if backend := sys.modules.get("tutti_torch._backend"):
        backend.close_all()
