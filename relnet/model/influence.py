"""How far a path or a column moves the predictions, as a share of the predictions' own spread."""

from collections.abc import Callable, Iterator

import numpy as np

from relnet.array_types import Floats, Ints
from relnet.batching.encoders import Encoder
from relnet.batching.gather import Batch
from relnet.batching.walk import Visit
from relnet.explaining.removal import without
from relnet.inference.predictor import Predictor
from relnet.inference.scorer import Scorer
from relnet.plan.tree import Node

SAMPLED_EXAMPLES = 512


class Influence:
    """Predicts a few examples as they are, and again with one thing changed."""

    def __init__(
        self, predictor: Predictor, scorer: Scorer, examples: Ints, held_out_predictions: Floats
    ) -> None:
        self._predictor = predictor
        self._scorer = scorer
        self._walks = list(scorer.walks(examples))
        self._spread = max(float(np.sqrt(held_out_predictions.var(axis=0).sum())), 1e-9)
        self._predictions = self._predict(self._gather)

    def of_path(self, path: str) -> float:
        """Measure what taking away all rows of a node does."""
        all_rows = {path: np.ones((1, 1), bool)}
        return self._shift(lambda walk: self._gather(without(walk, all_rows)))

    def of_columns(self, columns: set[tuple[str, str]]) -> float:
        """Measure what it does to give columns, by table and name, values like those of the fit.

        The true values are gone, so these are drawn from the scales and the vocabularies.
        """
        encoders = self._predictor.ensemble.encoders
        rng = np.random.default_rng(0)

        def redrawn(walk: Visit) -> Batch:
            batches = self._gather(walk)
            for node, batch in _by_node(walk.node, batches):
                _redraw(node, batch, encoders[node.path], columns, rng)
            return batches

        return self._shift(redrawn)

    def _shift(self, gather: Callable[[Visit], Batch]) -> float:
        squares = (self._predict(gather) - self._predictions) ** 2
        return float(np.sqrt(squares.sum(axis=1).mean())) / self._spread

    def _gather(self, walk: Visit) -> Batch:
        return self._scorer.gather(self._predictor.gatherer, walk)

    def _predict(self, gather: Callable[[Visit], Batch]) -> Floats:
        parts = (self._scorer.place(gather(walk), is_filled) for walk, is_filled in self._walks)
        return self._predictor.predict_batches(self._scorer, parts)


def sampled_examples(n_examples: int) -> Ints:
    """Return the positions of the examples on which influence is measured."""
    size = min(n_examples, SAMPLED_EXAMPLES)
    return np.sort(np.random.default_rng(0).choice(n_examples, size, replace=False))


def _by_node(node: Node, batch: Batch) -> Iterator[tuple[Node, Batch]]:
    yield node, batch
    for child, child_batch in zip(node.children, batch.children, strict=True):
        yield from _by_node(child, child_batch)


def _redraw(
    node: Node,
    batch: Batch,
    encoder: Encoder,
    columns: set[tuple[str, str]],
    rng: np.random.Generator,
) -> None:
    shape = batch.present.shape
    for position, number in enumerate(node.number_sources):
        if (number.table, number.column) in columns:
            inv_std = encoder.scales.inv_std[position]
            std = 1 / inv_std if inv_std else 0
            batch.numbers[:, position] = rng.normal(encoder.scales.mean[position], std, shape)
    for position, category in enumerate(node.categorical_inputs):
        n_values = len(encoder.vocabularies[position])
        if (category.table, category.column) in columns and n_values:
            batch.category_ids[:, position] = batch.present * (
                1 + rng.integers(n_values, size=shape)
            )
