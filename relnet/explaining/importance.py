"""Which columns and paths matter: how much the error on held-out examples grows without them.

A column is shuffled among the rows of its node, with its summaries. A path is taken away.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import repeat
from typing import Any, NamedTuple, Self

import numpy as np

from relnet.array_types import Floats, Ints
from relnet.batching.gather import Batch
from relnet.batching.walk import Visit
from relnet.explaining.ablation import Explainer
from relnet.explaining.removal import without
from relnet.features.examples import Examples
from relnet.inference.predictor import Predictor
from relnet.inference.scorer import Scorer, ScoringBatch
from relnet.inputs.base import Input
from relnet.network.network import Weights
from relnet.plan.tree import Node
from relnet.tasks.task import Scores


@dataclass(frozen=True)
class PathImportance:
    """The growth of the error without a path, as a share of the trivial prediction's error."""

    path: str
    table: str
    score: float


@dataclass(frozen=True)
class Importance(PathImportance):
    """The growth of the error when one column of a path is shuffled, as the same share."""

    column: str


class _Column(NamedTuple):
    path: str
    table: str
    name: str

    def feeds(self, spec: Input) -> bool:
        return spec.path == self.path and spec.column == self.name


class _Gathered(NamedTuple):
    walk: Visit
    batches: Batch
    is_filled: Any


class PermutationImportance:
    """Scores each network on its own examples, which are positions in `labels`."""

    def __init__(
        self,
        predictor: Predictor,
        scorer: Scorer,
        labels: Floats,
        networks: list[Weights],
        examples_by_network: list[Ints],
    ) -> None:
        self._predictor = predictor
        self._scorer = scorer
        self._task = predictor.ensemble.task
        self._plan = scorer.network.plan
        self._networks = scorer.network.devices.shared(networks)
        self._gathered = [
            [
                _Gathered(walk, self._gather(walk), is_filled)
                for walk, is_filled in self._scorer.walks(positions)
            ]
            for positions in examples_by_network
        ]
        positions = np.concatenate(examples_by_network)
        self._example_order = np.argsort(positions)
        self._labels = labels[np.sort(positions)]
        self.outputs = self._run(lambda gathered: gathered.batches)
        self._error = self._mean_error(self.outputs)
        self._trivial_error = max(self._mean_error(np.zeros_like(self.outputs)), 1e-9)

    @classmethod
    def of_explainer(
        cls, explainer: Explainer, examples: Examples, networks: list[Weights], network_ids: Ints
    ) -> Self:
        """Score each example with the one of `networks` that `network_ids` names for it."""
        assert examples.labels is not None
        used_ids = np.unique(network_ids)
        examples_by_network = [np.flatnonzero(network_ids == i) for i in used_ids]
        scorer = explainer.scorer(examples, max(map(len, examples_by_network)))
        used = [networks[i] for i in used_ids]
        return cls(explainer.predictor, scorer, examples.labels, used, examples_by_network)

    def of_columns(self, path: str | None = None) -> list[Importance]:
        """Return the importance of every column on one path or on all, the greatest first."""
        inputs = [spec for spec in self._plan.inputs if path in (None, spec.path)]
        columns = dict.fromkeys(_Column(s.path, s.table, s.column) for s in inputs if s.column)
        scores = [
            Importance(column.path, column.table, self._shuffled_score(column), column.name)
            for column in columns
        ]
        return sorted(scores, key=lambda importance: -importance.score)

    def of_paths(self) -> list[PathImportance]:
        """Return the importance of every path, the greatest first."""
        scores = self._paths_below(self._plan.root, math.inf)
        return sorted(scores, key=lambda importance: -importance.score)

    def scores_without_links(self) -> Scores:
        """Return the task's metrics when only the target's own row is left."""
        outputs = self._run(self._removal([child.path for child in self._plan.root.children]))
        return self._task.score(self._labels, self._task.predict(outputs[None]))

    def _paths_below(self, node: Node, max_score: float) -> Iterator[PathImportance]:
        for child in node.children:
            # Rows that have lost their links confuse a network more than no rows at all. So no
            # path may score above the one that leads to it.
            score = min(max_score, self._score(self._removal([child.path])))
            yield PathImportance(child.path, child.table, score)
            yield from self._paths_below(child, score)

    def _shuffled_score(self, column: _Column) -> float:
        rng = np.random.default_rng(0)
        return self._score(lambda gathered: _shuffle(column, gathered.walk, gathered.batches, rng))

    def _removal(self, paths: list[str]) -> Callable[[_Gathered], Batch]:
        all_rows = {path: np.ones((1, 1), bool) for path in paths}
        return lambda gathered: self._gather(without(gathered.walk, all_rows))

    def _score(self, change: Callable[[_Gathered], Batch]) -> float:
        return (self._mean_error(self._run(change)) - self._error) / self._trivial_error

    def _mean_error(self, outputs: Floats) -> float:
        return float(self._task.errors(outputs, self._labels).mean())

    def _gather(self, walk: Visit) -> Batch:
        return self._scorer.gather(self._predictor.gatherer, walk)

    def _run(self, change: Callable[[_Gathered], Batch]) -> Floats:
        """Return the outputs for all examples, on the batches that `change` gives."""
        batches_by_network = []
        for parts in self._gathered:
            batches: list[ScoringBatch] = []
            for gathered in parts:
                batches += self._scorer.place(change(gathered), gathered.is_filled)
            batches_by_network.append(batches)
        scales = repeat(self._predictor.scales)
        wait_for_outputs = self._scorer.network.devices.start_members(
            self._scorer.outputs, self._networks, scales, batches_by_network
        )
        return np.vstack(wait_for_outputs())[self._example_order]


def _shuffle(column: _Column, visit: Visit, batches: Batch, rng: np.random.Generator) -> Batch:
    """Shuffle all the inputs that a column feeds, among the rows of each node that has any."""
    children = [
        _shuffle(column, child, child_batches, rng)
        for child, child_batches in zip(visit.children, batches.children, strict=True)
    ]
    batches = batches._replace(children=tuple(children))
    node = visit.node
    numbers = [i for i, spec in enumerate(node.number_sources) if column.feeds(spec)]
    categories = [i for i, spec in enumerate(node.categorical_inputs) if column.feeds(spec)]
    if not numbers and not categories:
        return batches
    steps, rows = (axis[:, None] for axis in np.nonzero(batches.present))
    order = rng.permutation(len(rows))

    def shuffled(values: Any, positions: list[int]) -> Any:
        if not positions:
            return values
        values = values.copy()
        values[steps, positions, rows] = values[steps[order], positions, rows[order]]
        return values

    return batches._replace(
        numbers=shuffled(batches.numbers, numbers),
        category_ids=shuffled(batches.category_ids, categories),
    )
