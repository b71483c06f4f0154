"""Run fitted networks over examples, a batch at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import NamedTuple

import jax
import numpy as np

from relnet.batching.gather import Batch, Gatherer
from relnet.batching.lanes import with_lanes
from relnet.batching.packing import Packer
from relnet.batching.walk import Ints, Walker
from relnet.features.encoders import Encoder, Scales
from relnet.features.labels import Floats
from relnet.network.ensemble import Ensemble, Weights
from relnet.network.members import start_members
from relnet.progress import progress_bar
from relnet.training.objectives import Objective

ROWS_PER_BATCH = 16_384
BATCHES_PER_RUN = 16


@dataclass(frozen=True)
class Fitted:
    """All that one fit learns."""

    encoders: dict[str, Encoder]
    members: list[Weights]
    objective: Objective


class ScoringBatch(NamedTuple):
    batch: Batch
    examples: int
    rows: list[Ints]  # for each node, in the order of `descend`, the rows of its table


def scales_of(encoders: dict[str, Encoder]) -> dict[str, Scales]:
    return {path: encoder.scales for path, encoder in encoders.items()}


class Scorer:
    """Its batches have one shape for any of these examples, so it compiles once."""

    def __init__(
        self, ensemble: Ensemble, walker: Walker, examples: Ints, at_once: int | None = None
    ) -> None:
        """`at_once` is the most examples that one call will bring, if known ahead."""
        self.ensemble, self._walker = ensemble, walker
        self._packer = Packer(walker, examples)
        batch_size = max(1, int(ROWS_PER_BATCH / self._packer.rows_per_example))
        batch_size = min(batch_size, at_once or batch_size)
        self._capacities = self._packer.capacities(batch_size, rounded=at_once is None)

    def batches(
        self, encoders: dict[str, Encoder], examples: Ints, rng: np.random.Generator | None = None
    ) -> Iterator[list[ScoringBatch]]:
        """A few batches at a time. With `rng`, a recurrent component reads sets in random order."""
        gatherer = Gatherer(self._walker.arrays, encoders)
        packed = self._packer.pack(examples, self._capacities)
        for slots in np.split(packed, range(BATCHES_PER_RUN, len(packed), BATCHES_PER_RUN)):
            walk = self._walker.walk(slots, self._capacities)
            run = gatherer.gather(walk)
            if self.ensemble.design.is_recurrent:
                run = with_lanes(self.ensemble.plan.root, run, self._packer.longest, rng)
            yield [
                ScoringBatch(
                    jax.device_put(jax.tree.map(itemgetter(i), run)),
                    int(count),
                    [visit.rows[i] for visit in walk.descend()],
                )
                for i, count in enumerate(np.count_nonzero(slots >= 0, axis=1))
            ]

    def outputs(
        self, weights: Weights, scales: dict[str, Scales], batches: list[ScoringBatch]
    ) -> Floats:
        """One member's [examples, outputs]."""
        forward = self.ensemble.forward
        return np.vstack(
            [np.asarray(forward(weights, scales, b.batch))[: b.examples] for b in batches]
        )

    def predict(
        self, fitted: Fitted, examples: Ints, rng: np.random.Generator | None = None
    ) -> Floats:
        runs = self.batches(fitted.encoders, examples, rng)
        members, scales = jax.device_put((fitted.members, scales_of(fitted.encoders)))
        predictions, run = [], next(runs, None)
        with progress_bar("scoring", len(examples), "row") as bar:
            while run:
                outputs = start_members(partial(self.outputs, scales=scales, batches=run), members)
                run = next(runs, None)  # while the members work
                predictions.append(fitted.objective.predict(np.stack(outputs())))
                bar.update(len(predictions[-1]))
        return np.concatenate(predictions)
