"""The batches that a fit learns from. They depend only on the seed, the step and the process."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray

from relnet.array_types import Floats, Ints, Mask
from relnet.batching.gather import Batch, Gatherer
from relnet.batching.packing import Packer
from relnet.batching.walk import Capacities, Walker
from relnet.network.network import Network
from relnet.training.config import TrainConfig
from relnet.training.gradient import TrainBatch

MIN_BATCH_SIZE_PER_DEVICE = 8


@dataclass(frozen=True)
class TrainingSetup:
    """What all the fits of one job share. It fixes the shapes of the batches."""

    network: Network
    config: TrainConfig
    walker: Walker
    packer: Packer

    @property
    def batch_size_per_device(self) -> int:
        return max(self.config.batch_size // self.network.devices.count, MIN_BATCH_SIZE_PER_DEVICE)

    @cached_property
    def capacities(self) -> Capacities:
        return self.packer.capacities(self.batch_size_per_device)


class SharedSteps(NamedTuple):
    """The steps of one call of the compiled program. All members see the same examples."""

    example_slots: Ints  # [steps, this process's devices, slots]
    batch: Batch
    scaled_labels: Floats
    noise: NDArray[np.uint32]  # [members, steps, this process's devices, slots]
    n_rows: int  # This counts the rows of all nodes, without padding.


class BatchStream:
    """Gathers endless shuffled batches of some training examples."""

    def __init__(
        self,
        setup: TrainingSetup,
        gatherer: Gatherer,
        training: Ints,
        scaled_labels: Floats,
        seed: int,
    ) -> None:
        self._setup = setup
        self._devices = setup.network.devices
        self._gatherer = gatherer
        self._training = training
        self._scaled_labels = scaled_labels
        self._seed = seed
        self.seek(0)

    def seek(self, call: int) -> None:
        """Go to the steps of a call, counted from the start of training."""
        self._calls = self._gather_calls(call)
        self.advance()

    def advance(self) -> None:
        """Gather the steps of the next call as `current`."""
        self.current = next(self._calls)

    def for_members(self, train_mask: Mask) -> list[TrainBatch]:
        """Return the current steps for each row of `train_mask`, which is [members, examples]."""
        steps = self.current
        is_learned = train_mask[:, steps.example_slots] & (steps.example_slots >= 0)
        batch_size = np.float32(self._setup.batch_size_per_device * self._devices.count)
        sample_weights = is_learned.astype(np.float32) / batch_size
        by_member = list(zip(sample_weights, steps.noise[: len(train_mask)], strict=True))
        return [
            TrainBatch(steps.batch, steps.scaled_labels, sample_weight, noise)
            for sample_weight, noise in self._devices.divided(by_member, axis=1, once=True)
        ]

    def _gather_calls(self, first_call: int) -> Iterator[SharedSteps]:
        setup = self._setup
        n_steps = setup.config.steps_per_call
        calls = setup.packer.shuffled(
            self._training, setup.capacities, n_steps * self._devices.count, self._seed
        )
        for call, all_slots in islice(enumerate(calls), first_call, None):
            slots = all_slots.reshape(n_steps, self._devices.count, -1)[:, self._devices.local]
            rng = np.random.default_rng([self._seed, 4, call, self._devices.local[0]])
            yield self._gather_steps(slots, rng)

    def _gather_steps(self, slots: Ints, rng: np.random.Generator) -> SharedSteps:
        setup = self._setup
        n_steps, n_devices, n_slots = slots.shape
        walk = setup.walker.walk(slots.reshape(-1, n_slots), setup.capacities, rng)
        batch = self._gatherer.gather(walk)
        batch = setup.network.layers.arrange(walk.node, batch, setup.packer.longest_sets, rng)
        n_rows = _count_rows(batch)
        batch = jax.tree.map(lambda part: part.reshape(n_steps, n_devices, *part.shape[1:]), batch)
        noise = rng.integers(2**32, size=(setup.config.n_members, *slots.shape), dtype=np.uint32)
        scaled_labels = np.where(slots >= 0, self._scaled_labels[slots], 0)
        batch, scaled_labels = self._devices.divided((batch, scaled_labels), axis=1)
        return SharedSteps(slots, batch, scaled_labels, noise, n_rows)


def _count_rows(batch: Batch) -> int:
    return int(np.count_nonzero(batch.present)) + sum(map(_count_rows, batch.children))
