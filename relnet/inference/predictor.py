"""Run all the members of a fitted ensemble, and join their outputs into predictions."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from relnet.array_types import Floats, Ints
from relnet.batching.encoders import Encoder, scales_of
from relnet.batching.gather import Gatherer
from relnet.features.arrays import Arrays
from relnet.inference.scorer import Scorer, ScoringBatch
from relnet.network.network import Network, Weights
from relnet.tasks.task import Task


@dataclass(frozen=True)
class Ensemble:
    """All that one fit learns: the encoders, each member's weights, and the calibrated task."""

    encoders: dict[str, Encoder]
    members: list[Weights]
    task: Task


class Predictor:
    """Holds an ensemble on the devices, to run it over one database's arrays."""

    def __init__(self, network: Network, ensemble: Ensemble, arrays: Arrays) -> None:
        self.ensemble = ensemble
        self.gatherer = Gatherer(arrays, ensemble.encoders)
        self._devices = network.devices
        self.members = self._devices.shared(ensemble.members)
        self.scales = self._devices.shared(scales_of(ensemble.encoders))

    def predict(
        self, scorer: Scorer, examples: Ints, rng: np.random.Generator | None = None
    ) -> Floats:
        """Return the task's predictions for some examples."""
        return self.predict_batches(scorer, scorer.batches(self.gatherer, examples, rng))

    def predict_batches(self, scorer: Scorer, batches: Iterator[list[ScoringBatch]]) -> Floats:
        """Return the task's predictions for batches that the caller has gathered."""
        parts = self._run(scorer, batches, embed=False)
        return np.concatenate([self.ensemble.task.predict(np.stack(part)) for part in parts])

    def embed(self, scorer: Scorer, examples: Ints) -> Floats:
        """Return the members' last hidden layers side by side, as [examples, width]."""
        parts = self._run(scorer, scorer.batches(self.gatherer, examples), embed=True)
        return np.concatenate([np.hstack(part) for part in parts])

    def _run(
        self, scorer: Scorer, parts: Iterator[list[ScoringBatch]], embed: bool
    ) -> Iterator[list[Floats]]:
        """Yield each member's results on each part. The next part is gathered while they work."""
        batches = next(parts, None)
        while batches:
            run_member = partial(scorer.outputs, scales=self.scales, batches=batches, embed=embed)
            wait_for_results = self._devices.start_members(run_member, self.members)
            batches = next(parts, None)
            yield wait_for_results()
