"""Find single columns, or links, that give the label away.

Each input is binned, and an example is predicted from the labels of the other examples that
share its bins. Honest signals can score as high as leaks, so the result is only reported.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from relnet.array_types import Floats
from relnet.batching.gather import raw_numbers
from relnet.batching.walk import Visit, Walker
from relnet.features.arrays import Arrays
from relnet.features.examples import Examples
from relnet.features.labels import Label
from relnet.plan.numbers import number_inputs

SAMPLED_EXAMPLES = 2000
SAMPLED_SET_ROWS = 16
COMMONEST_CLASSES = 20
BINS = 16
TELLING = 0.85  # share of the label's variance that one input explains


@dataclass(frozen=True)
class SuspectedLeak:
    name: str  # as --ignore takes it
    explained: float


def find_suspected_leaks(arrays: Arrays, examples: Examples, label: Label) -> list[SuspectedLeak]:
    assert examples.labels is not None
    chosen = np.random.default_rng(0).permutation(len(examples))[:SAMPLED_EXAMPLES]
    labels = examples.labels[chosen]
    walker = Walker(arrays, examples.take(chosen), SAMPLED_SET_ROWS)
    targets = _targets(label, labels)
    found: dict[str, float] = {}
    for visit in walker.walk(np.arange(len(chosen), dtype=np.int32)[None]).descend():
        example_ids = visit.example_ids[0]
        for name, bins in _binned_inputs(arrays, visit, targets[example_ids].argmax(axis=1)):
            found[name] = max(found.get(name, 0), _explained(bins, example_ids, targets))
    return [SuspectedLeak(name, share) for name, share in found.items() if share >= TELLING]


def _targets(label: Label, labels: Floats) -> Floats:
    """[examples, columns], centred: ranks for numbers, and indicators for classes."""
    _, position, counts = np.unique(labels, return_inverse=True, return_counts=True)
    if label.kind == "regression":
        targets = (np.cumsum(counts) - counts / 2)[position, None]
    else:
        targets = 1.0 * (position[:, None] == np.argsort(-counts)[:COMMONEST_CLASSES])
    return targets - targets.mean(axis=0)


def _binned_inputs(
    arrays: Arrays, visit: Visit, classes: NDArray[np.intp]
) -> Iterator[tuple[str, NDArray[np.integer]]]:
    node, rows = visit.node, visit.rows[0]
    if node.edge and node.edge.cardinality == "S01":
        link = node.edge.link
        yield f"{link.table}.{link.columns[0]}", (rows >= 0).astype(int)
    if not (rows >= 0).any():
        return
    table, codes = arrays.plan.tables[node.table], arrays.tables[node.table].codes[rows].T
    for column, own in zip(table.categories, codes.astype(int), strict=True):
        is_table = column.kind == "identity" or table.is_words
        yield node.table if is_table else f"{node.table}.{column.name}", own
    numbers = raw_numbers(arrays, visit)[0].T
    for number, values in zip(number_inputs(arrays.plan, node), numbers, strict=True):
        # A threshold that separates a rare class lies at that class's least or greatest value.
        lows, highs = np.full((2, classes.max() + 1), np.nan, np.float32)
        np.fmin.at(lows, classes, values)
        np.fmax.at(highs, classes, values)
        quantiles = np.sort(values)[:: 1 + len(values) // BINS]
        edges = np.unique(np.concatenate([quantiles, lows, np.nextafter(highs, np.inf), [np.nan]]))
        name = f"{number.table}.{number.column}" if number.column else number.table
        yield name, np.searchsorted(edges, values, side="right")


def _explained(bins: NDArray[np.integer], example_ids: NDArray[np.int32], targets: Floats) -> float:
    width = int(bins.max()) + 1
    example, bin_ = np.divmod(np.unique(example_ids.astype(np.int64) * width + bins), width)
    others = np.maximum(np.bincount(bin_)[bin_] - 1, 1)
    shared = np.bincount(example, np.bincount(bin_)[bin_] > 1, len(targets))
    missed = 0.0
    for target in targets.T:
        votes = (np.bincount(bin_, target[example])[bin_] - target[example]) / others
        guesses = np.bincount(example, votes, len(targets)) / np.maximum(shared, 1)
        missed += ((guesses - target) ** 2).sum()
    return float(1 - missed / max((targets**2).sum(), 1e-9))
