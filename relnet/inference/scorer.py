"""Pack examples into batches for prediction, and run one member over them."""

from collections.abc import Iterator
from typing import NamedTuple

import jax
import numpy as np

from relnet.array_types import Floats, Ints, Mask
from relnet.batching.encoders import Scales
from relnet.batching.gather import Batch, Gatherer
from relnet.batching.packing import Packer
from relnet.batching.walk import Visit, Walker
from relnet.network.network import Network, Weights, batch_at

ROWS_PER_BATCH = 32_768
INPUTS_PER_BATCH = 2_000_000
BATCHES_PER_WALK = 8


class ScoringWalk(NamedTuple):
    """A walk over a few steps. In each step, every device of this process gets one batch."""

    walk: Visit
    is_filled: Mask  # [steps, the slots of all devices]. It says which hold an example.


class ScoringBatch(NamedTuple):
    """One step, with its batches on their devices."""

    batch: Batch
    is_filled: Mask  # [the slots of all devices]


class Scorer:
    """Packs any of `examples` into batches of one shape, so that the network compiles once.

    `max_at_once` is the most examples that one call will bring, if that is known ahead.
    """

    def __init__(
        self, network: Network, walker: Walker, examples: Ints, max_at_once: int | None = None
    ) -> None:
        self.network = network
        self._walker = walker
        self._packer = Packer(walker, examples)
        n_rows = min(ROWS_PER_BATCH, INPUTS_PER_BATCH / self._packer.inputs_per_row)
        # Every batch has room for the largest example, and had better fill it.
        n_rows = max(n_rows, self._packer.rows_of_largest_example)
        examples_per_device = -(-(max_at_once or len(examples)) // network.devices.count)
        batch_size = min(int(n_rows / self._packer.rows_per_example), examples_per_device)
        self._capacities = self._packer.capacities(max(batch_size, 1), rounded=max_at_once is None)

    def walks(self, examples: Ints, for_all_processes: bool = False) -> Iterator[ScoringWalk]:
        """Walk from the examples, a few steps at a time."""
        devices = self.network.devices
        packed = self._packer.pack(examples, self._capacities)
        n_slots = packed.shape[1]
        n_empty_batches = -len(packed) % devices.count
        packed = np.pad(packed, ((0, n_empty_batches), (0, 0)), constant_values=-1)
        steps = packed.reshape(-1, devices.count, n_slots)
        for start in range(0, len(steps), BATCHES_PER_WALK):
            slots = steps[start : start + BATCHES_PER_WALK]
            local_slots = slots if for_all_processes else slots[:, devices.local]
            walk = self._walker.walk(local_slots.reshape(-1, n_slots), self._capacities)
            yield ScoringWalk(walk, slots.reshape(len(slots), -1) >= 0)

    def gather(
        self, gatherer: Gatherer, walk: Visit, rng: np.random.Generator | None = None
    ) -> Batch:
        """Gather a walk's batches. With `rng`, a network that minds gets sets in random order."""
        batches = gatherer.gather(walk)
        return self.network.layers.arrange(walk.node, batches, self._packer.longest_sets, rng)

    def place(self, batches: Batch, is_filled: Mask) -> list[ScoringBatch]:
        """Put a walk's batches on their devices."""
        devices = self.network.devices
        shape = (len(is_filled), len(devices.local))
        steps = jax.tree.map(lambda array: array.reshape(*shape, *array.shape[1:]), batches)
        return [
            ScoringBatch(devices.divided(batch_at(steps, step)), is_filled[step])
            for step in range(len(is_filled))
        ]

    def batches(
        self, gatherer: Gatherer, examples: Ints, rng: np.random.Generator | None = None
    ) -> Iterator[list[ScoringBatch]]:
        """Yield the examples' batches, a few at a time."""
        for walk, is_filled in self.walks(examples):
            yield self.place(self.gather(gatherer, walk, rng), is_filled)

    def outputs(
        self,
        weights: Weights,
        scales: dict[str, Scales],
        batches: list[ScoringBatch],
        embed: bool = False,
    ) -> Floats:
        """Return one member's [examples, outputs], or with `embed` what its last layer reads."""
        forward = self.network.embed if embed else self.network.forward
        results = [
            np.asarray(forward(weights, scales, batch))[is_filled] for batch, is_filled in batches
        ]
        return np.vstack(results)
