"""Which columns and paths matter: how much the error on held-out examples grows without them.

A column is shuffled among the rows of its node, with its summaries. A path is taken away.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import repeat

import numpy as np

from relnet.array_types import Floats
from relnet.batching.gather import Batch
from relnet.batching.walk import Visit, Walker
from relnet.explaining.removal import without
from relnet.explaining.trial import Subject
from relnet.features.examples import Examples
from relnet.network.ensemble import Weights
from relnet.plan.tree import Node
from relnet.training.scoring import Scorer

Name = tuple[str, str, str]  # path, table, and a column or nothing


@dataclass(frozen=True)
class PathImportance:
    path: str
    table: str
    score: float  # the growth of the error, as a share of the trivial prediction's error


@dataclass(frozen=True)
class Importance(PathImportance):
    column: str


class Judges:
    """Networks, each with examples that it never learned from."""

    def __init__(
        self, subject: Subject, examples: Examples, members: list[Weights], judge: np.ndarray
    ) -> None:
        """`judge` says which of the members scores each example."""
        assert examples.labels is not None
        self._subject, design = subject, subject.ensemble.design
        shares = [np.flatnonzero(judge == member) for member in np.unique(judge)]
        self._members = subject.ensemble.devices.shared([members[i] for i in np.unique(judge)])
        walker = Walker(subject.arrays, examples, design.max_rows, design.latest)
        everyone = np.arange(len(examples))
        self._scorer = scorer = Scorer(subject.ensemble, walker, everyone, max(map(len, shares)))
        self._walks = [list(scorer.walks(share)) for share in shares]
        self._runs = [[self._gather(walk) for walk, _ in walks] for walks in self._walks]
        self._labels = examples.labels[np.concatenate(shares)]
        self._order = np.argsort(np.concatenate(shares))

    def outputs(self) -> Floats:
        return self._outputs(self._runs)[self._order]

    def importance(self) -> tuple[list[Importance], list[PathImportance]]:
        objective, outputs = self._subject.predictor.fitted.objective, self._outputs(self._runs)
        own = objective.errors(outputs, self._labels).mean()
        trivial = objective.errors(0 * outputs, self._labels).mean()

        def score(runs: list[list[Batch]]) -> float:
            error = objective.errors(self._outputs(runs), self._labels).mean()
            return float((error - own) / max(trivial, 1e-9))

        columns = [
            Importance(path, table, score(self._shuffled(places)), column)
            for (path, table, column), places in self._places().items()
        ]

        def below(node: Node, most: float) -> Iterator[PathImportance]:
            # Rows that have lost their links confuse a network more than no rows at all.
            for child in node.children:
                own = min(most, score(self._without(child.path)))
                yield PathImportance(child.path, child.table, own)
                yield from below(child, own)

        paths = below(self._subject.arrays.plan.root, math.inf)
        return sorted(columns, key=lambda c: -c.score), sorted(paths, key=lambda p: -p.score)

    def _places(self) -> dict[Name, dict[str, tuple[list[int], list[int]]]]:
        """For each column, the numbers and categories that it feeds, by the node that has them."""
        found: dict[Name, dict[str, tuple[list[int], list[int]]]] = defaultdict(dict)
        for path, fields in self._subject.fields.items():
            for kind, of_inputs in enumerate((fields.of_numbers, fields.of_categories)):
                for place, field in enumerate(fields.listed[i] for i in of_inputs):
                    if field.column:
                        found[field[:3]].setdefault(path, ([], []))[kind].append(place)
        return found

    def _shuffled(self, places: dict[str, tuple[list[int], list[int]]]) -> list[list[Batch]]:
        rng = np.random.default_rng(0)

        def shuffle(visit: Visit, run: Batch) -> Batch:
            run = run._replace(children=tuple(map(shuffle, visit.children, run.children)))
            batch, row = (axis[:, None] for axis in np.nonzero(run.present))
            order = rng.permutation(len(row)) if visit.node.path in places else None
            for name, own in zip(
                ("numbers", "slots"), places.get(visit.node.path, ()), strict=False
            ):
                if own:
                    values = getattr(run, name).copy()
                    values[batch, own, row] = values[batch[order], own, row[order]]
                    run = run._replace(**{name: values})
            return run

        return [
            [shuffle(walk, run) for (walk, _), run in zip(walks, runs, strict=True)]
            for walks, runs in zip(self._walks, self._runs, strict=True)
        ]

    def _without(self, path: str) -> list[list[Batch]]:
        gone = {path: np.ones((1, 1), bool)}
        return [[self._gather(without(walk, gone)) for walk, _ in walks] for walks in self._walks]

    def _gather(self, walk: Visit) -> Batch:
        return self._scorer.gather(self._subject.predictor.gatherer, walk)

    def _outputs(self, runs: list[list[Batch]]) -> Floats:
        batches = [
            [
                b
                for run, (_, is_filled) in zip(*own, strict=True)
                for b in self._scorer.place(run, is_filled)
            ]
            for own in zip(runs, self._walks, strict=True)
        ]
        scales = repeat(self._subject.predictor.scales)
        devices = self._subject.ensemble.devices
        return np.vstack(
            devices.start_members(self._scorer.outputs, self._members, scales, batches)()
        )
