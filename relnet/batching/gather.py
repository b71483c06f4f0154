"""Turn the row numbers of a walk into a batch: the tree of arrays that a network reads."""

from typing import Any, NamedTuple

import numpy as np

from relnet.batching.encoders import Encoder, category_ids_of
from relnet.batching.rows import VisitRows
from relnet.batching.walk import Visit
from relnet.features.arrays import Arrays
from relnet.plan.tree import Node

Array = Any  # This is NumPy's array on the host, and JAX's inside a compiled program.


class Batch(NamedTuple):
    """One node's rows. The host holds several batches at once, along an extra first axis."""

    present: Array  # [rows]. It is False for padding, and where an S01 link leads nowhere.
    numbers: Array  # [numbers, rows]. These are the node's numeric inputs, not yet scaled.
    category_ids: Array  # [categorical inputs, rows]. These are positions in the vocabularies.
    children: tuple["Batch", ...]
    # Only a set has the next three, which are as in `Segments`.
    segment_ids: Array = None
    n_sampled: Array = None
    sizes: Array = None
    lanes: Any = None  # A recurrent network adds the order in which it reads a set.


class Gatherer:
    """Gathers batches from one database's arrays, with one fit's vocabularies."""

    def __init__(self, arrays: Arrays, encoders: dict[str, Encoder]) -> None:
        self._arrays = arrays
        self._ids_by_code: dict[str, list[Array]] = {}
        for node in arrays.plan.nodes:
            no_rows = np.zeros((1, 0), np.intp)
            rows = VisitRows(arrays, Visit(node, no_rows, no_rows, None, ()))
            pairs = zip(node.categorical_inputs, encoders[node.path].vocabularies, strict=True)
            self._ids_by_code[node.path] = [
                category_ids_of(spec.values(rows), vocabulary) for spec, vocabulary in pairs
            ]

    def gather(self, visit: Visit) -> Batch:
        """Gather the inputs of a node's rows, and of all the nodes below it."""
        node = visit.node
        rows = VisitRows(self._arrays, visit)
        n_batches, n_rows = visit.rows.shape
        category_ids = np.empty((n_batches, len(node.categorical_inputs), n_rows), np.int32)
        for position, spec in enumerate(node.categorical_inputs):
            ids_by_code = self._ids_by_code[node.path][position]
            category_ids[:, position] = ids_by_code.take(spec.codes(rows))
        children = tuple(map(self.gather, visit.children))
        batch = Batch(rows.present, rows.numbers(), category_ids, children)

        segments = visit.segments
        if segments is None:
            return batch
        # The latest rows of a set are no sample of it, so their sum is not scaled up.
        sizes = segments.n_sampled if node.is_ordered else segments.sizes
        return batch._replace(
            segment_ids=segments.segment_ids, n_sampled=segments.n_sampled, sizes=sizes
        )


def blank_batch(node: Node) -> Batch:
    """Return one batch with one row in every node. It has a plan's shapes without any data."""
    batch = Batch(
        present=np.ones((1, 1), bool),
        numbers=np.zeros((1, len(node.number_sources), 1), np.float32),
        category_ids=np.zeros((1, len(node.categorical_inputs), 1), np.int32),
        children=tuple(map(blank_batch, node.children)),
    )
    if not node.is_set:
        return batch
    one_row = np.ones((1, 1), np.int32)
    return batch._replace(segment_ids=np.zeros((1, 1), np.int32), n_sampled=one_row, sizes=one_row)
