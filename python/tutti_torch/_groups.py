"""Loads the extension, and makes the backend of each process group."""

import multiprocessing
import multiprocessing.util
import signal
import threading

import torch
from torch._C._distributed_c10d import Backend, _DistributedBackendOptions

_REBUILD = "uninstall it, and build it again with pip install --no-build-isolation --no-cache-dir"

try:
    from tutti_torch import _backend
except ImportError as error:
    raise ImportError(
        f"tutti-torch cannot load its extension: {error}. It needs the UCX, verbs, hwloc and "
        f"Nettle libraries, and the PyTorch that it was built with; after changing that, {_REBUILD}"
    ) from error

if not torch.__version__.startswith(_backend.torch_version):
    raise ImportError(
        f"tutti-torch was built with PyTorch {_backend.torch_version}, but this is "
        f"{torch.__version__}; {_REBUILD}"
    )


def create(options: _DistributedBackendOptions) -> Backend:
    _watch_interrupts()
    # A process that multiprocessing forked skips atexit, and its peers would see a death.
    if multiprocessing.parent_process() and multiprocessing.get_start_method() != "spawn":
        multiprocessing.util.Finalize(None, _backend.close_all, exitpriority=0)
    return _backend.create(
        options.store,
        options.group_rank,
        options.group_size,
        options.group_id,
        options.global_ranks_in_group,
        options.timeout,
    )


def _watch_interrupts() -> None:
    # A program with a handler of its own may mean to go on after Ctrl-C.
    is_usual = signal.getsignal(signal.SIGINT) in (signal.default_int_handler, _on_interrupt)
    if is_usual and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGINT, _on_interrupt)
        _backend.watch_interrupts()


def _on_interrupt(_number: int, _frame: object) -> None:
    _backend.answer_interrupt()
    raise KeyboardInterrupt
