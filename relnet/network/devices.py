"""The devices that share a job's batches: those of this process, or of a whole cluster.

Each device takes its own ragged batch, and all hold the same weights. One device is a mesh of one.
"""

import atexit
import os
import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np
from jax.experimental.multihost_utils import broadcast_one_to_all, process_allgather
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from relnet.errors import RelnetError
from relnet.settings import Resources
from relnet.sources.sql import first_line

AXIS = "batches"
JOIN_SECONDS, HEARTBEAT_SECONDS = 300, 30

_THREADS = ThreadPoolExecutor(max(8, os.cpu_count() or 1), thread_name_prefix="relnet-member")


class Devices:
    def __init__(self, alone: bool = False) -> None:
        """All devices, or with `alone` the first of this process."""
        chosen = jax.local_devices()[:1] if alone else jax.devices()
        self.count = len(chosen)
        self.own = np.flatnonzero([d.process_index == jax.process_index() for d in chosen])
        self._mesh = Mesh(np.array(chosen), (AXIS,))

    def shared(self, tree: Any) -> Any:
        """A copy on every device."""
        return self._place(tree, PartitionSpec())

    def divided(self, tree: Any, axis: int = 0, once: bool = False) -> Any:
        """`axis` has one entry for each of this process's devices, which takes it as its own.

        What is used only `once` is left for the program to fetch, which is quicker.
        """

        def joined(array: Any) -> Any:
            before, (devices, size, *after) = array.shape[:axis], array.shape[axis:]
            return array.reshape(*before, devices * size, *after)

        return self._place(jax.tree.map(joined, tree), _along(axis), once)

    def program(self, function: Callable[..., Any], shared: int, axis: int = 0) -> Any:
        """Compiled for some shared arguments and then a divided one. Its result is shared."""
        specs = (*[PartitionSpec()] * shared, _along(axis))
        mapped = jax.shard_map(
            function, mesh=self._mesh, in_specs=specs, out_specs=specs[0], check_vma=False
        )
        return jax.jit(mapped, in_shardings=[NamedSharding(self._mesh, spec) for spec in specs])

    def start_members(
        self, work: Callable[..., Any], *by_member: Iterable[Any]
    ) -> Callable[[], list[Any]]:
        """Like `map`, but returns at once, with a function that waits for the results.

        On one CPU, a thread for each member is twice as fast as `vmap`: the steps are too small
        for XLA to share out. Several devices must meet in the same order, so members take turns.
        """

        def finish(*own: Any) -> Any:
            return jax.block_until_ready(work(*own))

        if self.count > 1:
            return _THREADS.submit(lambda: list(map(finish, *by_member))).result
        running = _THREADS.map(finish, *by_member)
        return lambda: list(running)

    def _place(self, tree: Any, spec: PartitionSpec, once: bool = False) -> Any:
        sharding = NamedSharding(self._mesh, spec)
        if sharding.is_fully_addressable:
            return tree if once else jax.device_put(tree, sharding)
        return jax.make_array_from_process_local_data(sharding, jax.tree.map(np.asarray, tree))


def _along(axis: int) -> PartitionSpec:
    return PartitionSpec(*[None] * axis, AXIS)


def is_first_process() -> bool:
    return not jax.distributed.is_initialized() or jax.process_index() == 0


def broadcast_from_first_process(data: bytes) -> bytes:
    """What must be the same everywhere, but rests on one machine's clock or disk."""
    if jax.process_count() == 1:
        return data
    size = int(broadcast_one_to_all(np.int32(len(data))))
    own = _bytes(data[:size].ljust(size))
    return np.asarray(broadcast_one_to_all(own), np.uint8).tobytes() if size else b""


def check_agreement(digest: Callable[[], str]) -> None:
    if jax.process_count() > 1 and np.ptp(process_allgather(_bytes(digest().encode())), 0).any():
        raise RelnetError(
            "The processes differ in their data, their settings or their model. "
            "Give every process the same database and flags."
        )


def _bytes(data: bytes) -> Any:
    return np.frombuffer(data, np.uint8)


@contextmanager
def cluster(resources: Resources) -> Iterator[None]:
    """Joins the other processes, if there are any, and explains the loss of one."""
    named = [resources.get(name) for name in ("coordinator", "processes", "process_id")]
    is_wanted = resources.get("distributed") or any(value is not None for value in named)
    if is_wanted and not jax.distributed.is_initialized():
        _join(resources)
    try:
        yield
    except BaseException as error:
        if not jax.distributed.is_initialized():
            raise
        # At exit JAX would wait for the others, who are gone or are waiting for this one.
        atexit.register(os._exit, 1)
        if not re.search("gloo|nccl", str(error), re.IGNORECASE):
            raise
        raise RelnetError(
            f"Another process of this job has stopped ({first_line(error)}). "
            "Run the same commands again: a fit resumes from its checkpoint."
        ) from error


def _join(resources: Resources) -> None:
    try:
        jax.distributed.initialize(
            resources.get("coordinator"),
            resources.get("processes"),
            resources.get("process_id"),
            coordinator_bind_address=resources.get("coordinator"),  # not on every interface
            initialization_timeout=JOIN_SECONDS,
            heartbeat_timeout_seconds=HEARTBEAT_SECONDS,
        )
    except (ValueError, RuntimeError) as error:
        raise RelnetError(
            f"Cannot join the other processes: {first_line(error)}. Give each process "
            "--coordinator HOST:PORT, --processes N and its own --process-id from 0, or start "
            "them with Slurm, Open MPI or Kubernetes."
        ) from error
