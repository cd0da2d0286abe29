from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from torch._C._distributed_c10d import Backend, Store

torch_version: str

def create(
    store: Store,
    rank: int,
    size: int,
    name: str,
    global_ranks: Sequence[int],
    timeout: timedelta,
    /,
) -> Backend: ...
def watch_interrupts() -> None: ...
def answer_interrupt() -> None: ...
def recorded_groups() -> list[dict[str, Any]]: ...
def recorded_entries(with_frames: bool, /) -> list[dict[str, Any]]: ...
def close_all() -> None: ...
