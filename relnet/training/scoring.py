"""Run fitted networks over examples, a batch at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import jax
import numpy as np

from relnet.batching.gather import Batch, Gatherer
from relnet.batching.lanes import with_lanes
from relnet.batching.packing import Packer
from relnet.batching.walk import Ints, Walker
from relnet.features.encoders import Encoder, Scales
from relnet.features.labels import Floats
from relnet.network.ensemble import Ensemble, Weights
from relnet.progress import progress_bar
from relnet.training.objectives import Objective

ROWS_PER_BATCH = 16_384


@dataclass(frozen=True)
class Fitted:
    """All that one fit learns."""

    encoders: dict[str, Encoder]
    weights: Weights
    objective: Objective


def scales_of(encoders: dict[str, Encoder]) -> dict[str, Scales]:
    return {path: encoder.scales for path, encoder in encoders.items()}


class Scorer:
    """Its batches have one shape for any of these examples, so it compiles once."""

    def __init__(
        self, ensemble: Ensemble, walker: Walker, examples: Ints, rounded: bool = False
    ) -> None:
        self._ensemble, self._walker = ensemble, walker
        self._packer = Packer(walker, examples)
        batch_size = max(1, int(ROWS_PER_BATCH / self._packer.rows_per_example))
        self._capacities = self._packer.capacities(batch_size, rounded)

    def batches(self, gatherer: Gatherer, examples: Ints) -> Iterator[tuple[Batch, int]]:
        """Each batch, and how many examples it holds."""
        for slots in self._packer.pack(examples, self._capacities):
            batch = gatherer.gather(self._walker.walk(slots[None], self._capacities))
            if self._ensemble.design.is_recurrent:
                batch = with_lanes(self._ensemble.plan.root, batch, self._packer.longest, None)
            yield jax.tree.map(lambda part: part[0], batch), int(np.count_nonzero(slots >= 0))

    def outputs(
        self, weights: Weights, scales: dict[str, Scales], batches: Iterable[tuple[Batch, int]]
    ) -> Iterator[Floats]:
        """[members, examples, outputs] for each batch. The next is gathered while one runs."""
        weights, scales = jax.device_put((weights, scales))
        running = None
        for batch, count in batches:
            finished, running = running, (self._ensemble.forward(weights, scales, batch), count)
            if finished:
                yield np.asarray(finished[0])[:, : finished[1]]
        if running:
            yield np.asarray(running[0])[:, : running[1]]

    def predict(self, fitted: Fitted, examples: Ints) -> Floats:
        batches = self.batches(Gatherer(self._walker.arrays, fitted.encoders), examples)
        predictions = []
        with progress_bar("scoring", len(examples), "row") as bar:
            for outputs in self.outputs(fitted.weights, scales_of(fitted.encoders), batches):
                predictions.append(fitted.objective.predict(outputs))
                bar.update(outputs.shape[1])
        return np.concatenate(predictions)
