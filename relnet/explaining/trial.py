"""Run an ensemble on one walk again and again, with rows removed or fields silenced."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter
from typing import Any

import jax
import numpy as np
import pyarrow as pa
from jax import Array
from numpy.typing import NDArray

from relnet.array_types import Floats, Mask
from relnet.batching.gather import Batch
from relnet.batching.walk import Visit, Walker
from relnet.explaining.removal import without
from relnet.features.arrays import Arrays
from relnet.features.examples import Examples
from relnet.network.ensemble import Ensemble, Weights
from relnet.plan.fields import fields_of
from relnet.training.objectives import Regression
from relnet.training.scoring import Fitted, Predictor, Scorer

FADED = 0.7

Probes = dict[str, NDArray[np.float32]]  # [batches, rows, fields], by path


class Subject:
    """A fitted ensemble on one device, with the data that it is explained on."""

    def __init__(
        self, ensemble: Ensemble, fitted: Fitted, arrays: Arrays, keys: dict[str, pa.Table]
    ) -> None:
        self.ensemble = Ensemble(ensemble.plan, ensemble.design, alone=True)
        self.predictor, self.arrays, self.keys = (
            Predictor(self.ensemble, fitted, arrays),
            arrays,
            keys,
        )
        self.gives_probabilities = not isinstance(fitted.objective, Regression)
        self.fields = {n.path: fields_of(arrays.plan, n) for n in arrays.plan.root.descend()}
        self.forward, self.slopes = jax.jit(self._outputs), jax.jit(jax.grad(self._leaning))

    def trials(self, examples: Examples, at_once: int | None = None) -> Iterator["Trial"]:
        design, everyone = self.ensemble.design, np.arange(len(examples), dtype=np.int32)
        walker = Walker(self.arrays, examples, design.max_rows, design.latest)
        scorer = Scorer(self.ensemble, walker, everyone, at_once)
        return (Trial(self, scorer, walk) for walk, _ in scorer.walks(everyone))

    def _outputs(self, probes: Any, weights: Weights, scales: Any, batch: Batch) -> Array:
        return self.ensemble.outputs(weights, scales, batch, probes=probes)

    def _leaning(self, probes: Any, weights: Weights, scales: Any, batch: Batch, to: Any) -> Array:
        return (self._outputs(probes, weights, scales, batch) * to).sum()


@dataclass
class Trial:
    """Arrays are [batches, slots], with rubbish in the slots that hold no example."""

    subject: Subject
    scorer: Scorer
    walk: Visit

    @cached_property
    def run(self) -> Batch:
        return self.scorer.gather(self.subject.predictor.gatherer, self.walk)

    def blank_probes(self) -> Probes:
        fields = self.subject.fields
        return {
            v.node.path: np.zeros((*v.rows.shape, len(fields[v.node.path].listed)), np.float32)
            for v in self.walk.descend()
        }

    def effects(self, gone: dict[str, Mask], silenced: Probes | None = None) -> Floats:
        """How much higher each prediction is with these rows and fields than without them.

        A prediction is a value, the probability of the positive class, or that of the likeliest.
        """
        run = self.scorer.gather(self.subject.predictor.gatherer, without(self.walk, gone))
        change = self._predictions - self._predict(run, silenced or self.blank_probes())
        return np.take_along_axis(change, self._watched[..., None], axis=-1)[..., 0]

    def slopes(self) -> Probes:
        """A first guess at each field's effect, for all fields of all rows at once."""
        count = self.subject.ensemble.design.outputs
        towards = np.eye(count, dtype=np.float32)[np.minimum(self._watched, count - 1)]
        if count > 1 and self.subject.gives_probabilities:
            towards -= self._predictions.astype(np.float32)
        # Also with all fields faint: a unit that a strong row saturates has no slope left.
        points = self.blank_probes(), jax.tree.map(lambda p: p - FADED, self.blank_probes())
        found = [
            s for p in points for s in self._on_each(self.subject.slopes, p, self.run, towards)
        ]
        return jax.tree.map(lambda *own: sum(own), *found)

    @cached_property
    def _predictions(self) -> Floats:
        return self._predict(self.run, self.blank_probes())

    @cached_property
    def _watched(self) -> NDArray[np.intp]:
        if self.subject.gives_probabilities and self._predictions.shape[-1] > 2:
            return self._predictions.argmax(axis=-1)
        return np.full(self.walk.rows.shape, int(self.subject.gives_probabilities))

    def _predict(self, run: Batch, probes: Probes) -> Floats:
        outputs = np.stack(self._on_each(self.subject.forward, probes, run))
        flat = outputs.reshape(len(outputs), -1, outputs.shape[-1])
        objective = self.subject.predictor.fitted.objective
        return objective.predict(flat).reshape(*self.walk.rows.shape, -1)

    def _on_each(self, program: Any, *arguments: Any) -> list[Any]:
        """For each member, the program's results on all batches."""
        predictor = self.subject.predictor
        steps = [jax.tree.map(itemgetter(i), arguments) for i in range(len(self.walk.rows))]
        steps = self.subject.ensemble.devices.shared(steps)

        def work(weights: Weights) -> Any:
            found = [program(probes, weights, predictor.scales, *rest) for probes, *rest in steps]
            return jax.tree.map(lambda *parts: np.stack(parts), *found)

        return self.subject.ensemble.devices.start_members(work, predictor.members)()
