"""Run fitted networks over examples, a batch at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray

from relnet.array_types import Floats, Ints
from relnet.batching.gather import Batch, Gatherer
from relnet.batching.lanes import with_lanes
from relnet.batching.packing import Packer
from relnet.batching.walk import Visit, Walker
from relnet.features.arrays import Arrays
from relnet.features.encoders import Encoder, Scales
from relnet.network.ensemble import Ensemble, Weights
from relnet.training.objectives import Objective

ROWS_PER_BATCH, INPUTS_PER_BATCH = 32_768, 2_000_000
BATCHES_PER_RUN = 8


@dataclass(frozen=True)
class Fitted:
    """All that one fit learns."""

    encoders: dict[str, Encoder]
    members: list[Weights]
    objective: Objective


class ScoringBatch(NamedTuple):
    batch: Batch  # one for each device
    is_filled: NDArray[np.bool_]  # [the slots of all devices]


def scales_of(encoders: dict[str, Encoder]) -> dict[str, Scales]:
    return {path: encoder.scales for path, encoder in encoders.items()}


class Scorer:
    """Its batches have one shape for any of these examples, so it compiles once."""

    def __init__(
        self, ensemble: Ensemble, walker: Walker, examples: Ints, at_once: int | None = None
    ) -> None:
        """`at_once` is the most examples that one call will bring, if known ahead."""
        self.ensemble, self._walker = ensemble, walker
        self._packer = packer = Packer(walker, examples)
        rows = min(ROWS_PER_BATCH, INPUTS_PER_BATCH / packer.inputs_per_row)
        # Every batch has room for the largest example, and had better fill it.
        batch_size = max(1, int(max(rows, packer.most_rows) / packer.rows_per_example))
        batch_size = min(batch_size, -(-(at_once or len(examples)) // ensemble.devices.count))
        self._capacities = packer.capacities(max(batch_size, 1), rounded=at_once is None)

    def walks(
        self, examples: Ints, every_process: bool = False
    ) -> Iterator[tuple[Visit, NDArray[np.bool_]]]:
        """Runs of this process's batches, and which slots of all processes hold an example."""
        devices, packed = self.ensemble.devices, self._packer.pack(examples, self._capacities)
        packed = np.pad(packed, ((0, -len(packed) % devices.count), (0, 0)), constant_values=-1)
        packed = packed.reshape(-1, devices.count, packed.shape[1])
        for slots in np.split(packed, range(BATCHES_PER_RUN, len(packed), BATCHES_PER_RUN)):
            own = (slots if every_process else slots[:, devices.own]).reshape(-1, slots.shape[2])
            yield self._walker.walk(own, self._capacities), slots.reshape(len(slots), -1) >= 0

    def gather(
        self, gatherer: Gatherer, walk: Visit, rng: np.random.Generator | None = None
    ) -> Batch:
        """With `rng`, a recurrent component reads sets in random order."""
        run = gatherer.gather(walk)
        if self.ensemble.design.is_recurrent:
            return with_lanes(self.ensemble.plan.root, run, self._packer.longest, rng)
        return run

    def place(self, run: Batch, is_filled: NDArray[np.bool_]) -> list[ScoringBatch]:
        devices = self.ensemble.devices
        run = jax.tree.map(lambda a: a.reshape(len(is_filled), len(devices.own), *a.shape[1:]), run)
        return [
            ScoringBatch(devices.divided(jax.tree.map(itemgetter(i), run)), own)
            for i, own in enumerate(is_filled)
        ]

    def batches(
        self, gatherer: Gatherer, examples: Ints, rng: np.random.Generator | None = None
    ) -> Iterator[list[ScoringBatch]]:
        """A few batches at a time."""
        for walk, is_filled in self.walks(examples):
            yield self.place(self.gather(gatherer, walk, rng), is_filled)

    def outputs(
        self,
        weights: Weights,
        scales: dict[str, Scales],
        batches: list[ScoringBatch],
        embed: bool = False,
    ) -> Floats:
        """One member's [examples, outputs], or what its last layer reads."""
        forward = self.ensemble.embed if embed else self.ensemble.forward
        return np.vstack(
            [np.asarray(forward(weights, scales, b.batch))[b.is_filled] for b in batches]
        )


class Predictor:
    """A fitted ensemble, held on the devices, over one database's arrays."""

    def __init__(self, ensemble: Ensemble, fitted: Fitted, arrays: Arrays) -> None:
        self.fitted, self.gatherer = fitted, Gatherer(arrays, fitted.encoders)
        self._devices = ensemble.devices
        self.members, self.scales = self._devices.shared(
            (fitted.members, scales_of(fitted.encoders))
        )

    def predict(
        self, scorer: Scorer, examples: Ints, rng: np.random.Generator | None = None
    ) -> Floats:
        outputs = self._outputs(scorer, scorer.batches(self.gatherer, examples, rng), False)
        return np.concatenate([self.fitted.objective.predict(np.stack(run)) for run in outputs])

    def embed(self, scorer: Scorer, examples: Ints) -> Floats:
        """[examples, width]: the members' last hidden layers, side by side."""
        hidden = self._outputs(scorer, scorer.batches(self.gatherer, examples), True)
        return np.concatenate([np.hstack(run) for run in hidden])

    def _outputs(
        self, scorer: Scorer, runs: Iterator[list[ScoringBatch]], embed: bool
    ) -> Iterator[list[Floats]]:
        run = next(runs, None)
        while run:
            work = partial(scorer.outputs, scales=self.scales, batches=run, embed=embed)
            waiting = self._devices.start_members(work, self.members)
            run = next(runs, None)  # while the members work
            yield waiting()
