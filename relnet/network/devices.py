"""The devices that share a job's batches: those of this process, or of a whole cluster.

Each device takes its own ragged batch, and all hold the same weights. One device is a mesh of one.
"""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

# This names the only axis of the mesh, along which the batches are divided.
AXIS = "batches"

_MEMBER_THREADS = ThreadPoolExecutor(
    max_workers=max(8, os.cpu_count() or 1), thread_name_prefix="relnet-member"
)


class Devices:
    """A data-parallel mesh of all devices, or with `alone` of only the first of this process.

    Attributes:
        count: The number of devices in the mesh, over all processes.
        local: The positions in the mesh of the devices that belong to this process.
    """

    def __init__(self, alone: bool = False) -> None:
        devices = jax.local_devices()[:1] if alone else jax.devices()
        is_local = [device.process_index == jax.process_index() for device in devices]
        self.count = len(devices)
        self.local = np.flatnonzero(is_local)
        self._mesh = Mesh(np.array(devices), (AXIS,))

    def shared(self, tree: Any) -> Any:
        """Replicate a tree of arrays, so that every device has a copy."""
        return self._place(tree, PartitionSpec())

    def divided(self, tree: Any, axis: int = 0, once: bool = False) -> Any:
        """Shard a tree of arrays whose `axis` has one entry for each device of this process.

        That axis is merged with the next, so a device sees its entry without the axis. What is
        used only `once` is left for the program to fetch, which is quicker.
        """

        def merge_with_next_axis(array: Any) -> Any:
            merged_size = array.shape[axis] * array.shape[axis + 1]
            return array.reshape(*array.shape[:axis], merged_size, *array.shape[axis + 2 :])

        merged = jax.tree.map(merge_with_next_axis, tree)
        return self._place(merged, _sharded_along(axis), once)

    def program(self, function: Callable[..., Any], shared: int, axis: int = 0) -> Any:
        """Compile a function to run on every device.

        Its first `shared` arguments are replicated, and the last one is sharded along `axis`.
        Its result must be the same on every device.
        """
        replicated = PartitionSpec()
        in_specs = (replicated,) * shared + (_sharded_along(axis),)
        mapped = jax.shard_map(
            function, mesh=self._mesh, in_specs=in_specs, out_specs=replicated, check_vma=False
        )
        return jax.jit(mapped, in_shardings=[NamedSharding(self._mesh, spec) for spec in in_specs])

    def start_members(
        self, work: Callable[..., Any], *by_member: Iterable[Any]
    ) -> Callable[[], list[Any]]:
        """Start `map(work, *by_member)`, and return a function that waits for the results.

        On one CPU, a thread for each member is twice as fast as `vmap`: the steps are too small
        for XLA to share out. Several devices must meet in the same order, so members take turns.
        """

        def run_member(*arguments: Any) -> Any:
            return jax.block_until_ready(work(*arguments))

        def run_in_turn() -> list[Any]:
            return list(map(run_member, *by_member))

        if self.count > 1:
            return _MEMBER_THREADS.submit(run_in_turn).result
        results = _MEMBER_THREADS.map(run_member, *by_member)
        return lambda: list(results)

    def _place(self, tree: Any, spec: PartitionSpec, once: bool = False) -> Any:
        sharding = NamedSharding(self._mesh, spec)
        if not sharding.is_fully_addressable:
            # Other processes hold some of the devices, and each supplies its part of the arrays.
            return jax.make_array_from_process_local_data(sharding, jax.tree.map(np.asarray, tree))
        if once:
            return tree
        return jax.device_put(tree, sharding)


def _sharded_along(axis: int) -> PartitionSpec:
    leading_axes = [None] * axis
    return PartitionSpec(*leading_axes, AXIS)
