"""Run an ensemble on one walk again and again, with rows removed or features silenced."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import jax
import numpy as np
from jax import Array
from numpy.typing import NDArray

from relnet.array_types import Floats, Mask
from relnet.batching.gather import Batch
from relnet.batching.rows import VisitRows
from relnet.batching.walk import Visit, Walker
from relnet.explaining.removal import without
from relnet.features.examples import Examples
from relnet.inference.predictor import Ensemble, Predictor
from relnet.inference.reading import ScoringData
from relnet.inference.scorer import Scorer
from relnet.network.network import Network, Weights, batch_at

# Gradients are also taken with every feature moved this far toward saying nothing.
FADING = 0.7

Probes = dict[str, NDArray[np.float32]]  # By path, these are [batches, rows, features].


class Explainer:
    """A fitted ensemble on one device, with the data that it is explained on."""

    def __init__(self, network: Network, ensemble: Ensemble, data: ScoringData) -> None:
        self.network = Network(network.plan, network.config, network.layers, on_one_device=True)
        self.task = ensemble.task
        self.data = data
        self.predictor = Predictor(self.network, ensemble, data.arrays)
        self.probed_outputs = jax.jit(self._outputs)
        self.probe_grads = jax.jit(jax.grad(self._projected_outputs))

    def scorer(self, examples: Examples, max_at_once: int | None = None) -> Scorer:
        """Return a scorer for some examples, which it counts from 0."""
        config = self.network.config
        walker = Walker(self.data.arrays, examples, config.max_rows, config.max_latest_rows)
        return Scorer(self.network, walker, np.arange(len(examples)), max_at_once)

    def ablations(self, examples: Examples) -> Iterator["Ablation"]:
        """Yield one ablation for each walk that the examples need."""
        scorer = self.scorer(examples)
        for walk, _ in scorer.walks(np.arange(len(examples), dtype=np.int32)):
            yield Ablation(self, scorer, walk)

    def _outputs(self, probes: Any, weights: Weights, scales: Any, batch: Batch) -> Array:
        return self.network.outputs(weights, scales, batch, probes=probes)

    def _projected_outputs(
        self, probes: Any, weights: Weights, scales: Any, batch: Batch, direction: Array
    ) -> Array:
        return (self._outputs(probes, weights, scales, batch) * direction).sum()


class Ablation:
    """One walk. Its results are [batches, slots], and mean nothing where a slot is empty."""

    def __init__(self, explainer: Explainer, scorer: Scorer, walk: Visit) -> None:
        self.explainer = explainer
        self.walk = walk
        self.visits = {visit.node.path: visit for visit in walk.descend()}
        arrays = explainer.data.arrays
        self.rows = {path: VisitRows(arrays, visit) for path, visit in self.visits.items()}
        self._scorer = scorer

    def blank_probes(self) -> Probes:
        """Return probes that leave every feature as it is."""
        return {
            path: np.zeros((*visit.rows.shape, len(visit.node.features)), np.float32)
            for path, visit in self.visits.items()
        }

    def effects(self, removed: dict[str, Mask], probes: Probes | None = None) -> Floats:
        """Return how much higher each prediction is with some rows and features than without."""
        batches = self._gather(without(self.walk, removed))
        changes = self._predictions - self._predict(batches, probes or self.blank_probes())
        explained = self.explainer.task.explained_column(self._predictions)
        return np.take_along_axis(changes, explained[..., None], axis=-1)[..., 0]

    def grads(self) -> Probes:
        """Return a first guess at each feature's effect, for all features of all rows at once."""
        direction = self.explainer.task.output_direction(self._predictions)
        as_they_are = self.blank_probes()
        # A unit that a strong row saturates has no gradient left until the features fade.
        faded = {path: probes - FADING for path, probes in as_they_are.items()}
        grads = []
        for probes in (as_they_are, faded):
            grads += self._run_members(self.explainer.probe_grads, probes, self._batches, direction)
        return jax.tree.map(lambda *parts: sum(parts), *grads)

    @cached_property
    def _batches(self) -> Batch:
        return self._gather(self.walk)

    @cached_property
    def _predictions(self) -> Floats:
        return self._predict(self._batches, self.blank_probes())

    def _gather(self, walk: Visit) -> Batch:
        return self._scorer.gather(self.explainer.predictor.gatherer, walk)

    def _predict(self, batches: Batch, probes: Probes) -> Floats:
        outputs = np.stack(self._run_members(self.explainer.probed_outputs, probes, batches))
        n_members, n_batches, n_slots, n_outputs = outputs.shape
        predictions = self.explainer.task.predict(outputs.reshape(n_members, -1, n_outputs))
        return predictions.reshape(n_batches, n_slots, -1)

    def _run_members(self, program: Callable[..., Any], *arguments: Any) -> list[Any]:
        """Return for each member the program's results on all batches. The probes come first."""
        predictor = self.explainer.predictor
        devices = self.explainer.network.devices
        steps = devices.shared([batch_at(arguments, step) for step in range(len(self.walk.rows))])

        def run_member(weights: Weights) -> Any:
            results = [program(probes, weights, predictor.scales, *rest) for probes, *rest in steps]
            return jax.tree.map(lambda *parts: np.stack(parts), *results)

        return devices.start_members(run_member, predictor.members)()
