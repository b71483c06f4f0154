"""Run an ensemble's members side by side, each on a thread, through one compiled program.

On a CPU this is about twice as fast as `vmap`: the steps are too small for XLA to share out well.
"""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax

_THREADS = ThreadPoolExecutor(max(8, os.cpu_count() or 1), thread_name_prefix="relnet-member")


def start_members(work: Callable[..., Any], *by_member: Iterable[Any]) -> Callable[[], list[Any]]:
    """Like `map`, but returns at once, with a function that waits for the results."""
    running = _THREADS.map(lambda *own: jax.block_until_ready(work(*own)), *by_member)
    return lambda: list(running)
