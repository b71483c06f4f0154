"""Find single columns, or links, that give the label away.

Each input is binned, and an example is predicted from the labels of the other examples that
share its bins. Honest signals can score as high as leaks, so the result is only reported.
The inputs at which relnet stops are found in `giveaways.py`.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from relnet.array_types import Floats, Ints
from relnet.batching.rows import VisitRows
from relnet.batching.unreached import without_nodes
from relnet.batching.walk import Visit, Walker
from relnet.features.arrays import Arrays
from relnet.features.examples import Examples
from relnet.leaks.giveaways import Giveaway, IsKept, source_of, source_of_link
from relnet.tasks.task import Task

SAMPLED_EXAMPLES = 2000
SAMPLED_SET_ROWS = 16
N_BINS = 16
# An input is named once it explains this share of the label's variance.
SUSPECT_SHARE = 0.85


@dataclass(frozen=True)
class SuspectedLeak:
    """A column or a table, as the option `ignore` takes it, and the share that it explains."""

    name: str
    explained: float


def find_suspected_leaks(
    arrays: Arrays, examples: Examples, task: Task, kept: list[Giveaway], is_kept: IsKept
) -> list[SuspectedLeak]:
    """Return the inputs that each nearly predict the label alone, and that the user has not kept.

    Whoever keeps a link that gives the label away also vouches for the rows that it leads to.
    """
    kept_paths = {node.path for giveaway in kept for node in giveaway.nodes}
    root = without_nodes(arrays.plan.root, kept_paths)
    arrays = replace(arrays, plan=replace(arrays.plan, root=root))
    sample = examples.take(np.random.default_rng(0).permutation(len(examples))[:SAMPLED_EXAMPLES])
    assert sample.labels is not None
    indicators = task.as_indicators(sample.labels)
    indicators -= indicators.mean(axis=0)
    walker = Walker(arrays, sample, SAMPLED_SET_ROWS)
    shares: dict[str, float] = {}
    for visit in walker.walk(np.arange(len(sample), dtype=np.int32)[None]).descend():
        example_ids = visit.example_ids[0]
        class_ids = indicators[example_ids].argmax(axis=1)
        for name, bins in _binned_inputs(arrays, visit, class_ids, is_kept):
            share = _explained_share(bins, example_ids, indicators)
            shares[name] = max(shares.get(name, 0), share)
    return [SuspectedLeak(name, share) for name, share in shares.items() if share >= SUSPECT_SHARE]


def _binned_inputs(
    arrays: Arrays, visit: Visit, class_ids: Ints, is_kept: IsKept
) -> Iterator[tuple[str, Ints]]:
    """Yield the source of each input, and the bin of each of the visit's rows."""
    node = visit.node
    rows = VisitRows(arrays, visit)
    if not rows.present.any():
        return
    if node.edge and node.edge.cardinality == "S01" and not is_kept(*source_of_link(node)):
        link = node.edge.link
        yield f"{link.table}.{link.columns[0]}", rows.present[0].astype(int)
    for categorical in node.categorical_inputs:
        if not is_kept(*source_of(categorical)):
            yield categorical.source, categorical.codes(rows)[0].astype(int)
    for numeric, numbers in zip(node.number_sources, rows.numbers()[0], strict=True):
        if not is_kept(*source_of(numeric)):
            yield numeric.source, _bin_numbers(numbers, class_ids)


def _bin_numbers(numbers: Floats, class_ids: Ints) -> Ints:
    # A threshold that separates a rare class lies at that class's least or greatest value.
    minima, maxima = np.full((2, class_ids.max() + 1), np.nan, np.float32)
    np.fmin.at(minima, class_ids, numbers)
    np.fmax.at(maxima, class_ids, numbers)
    quantiles = np.sort(numbers)[:: 1 + len(numbers) // N_BINS]
    edges = np.unique(np.concatenate([quantiles, minima, np.nextafter(maxima, np.inf), [np.nan]]))
    return np.searchsorted(edges, numbers, side="right")


def _explained_share(bins: Ints, example_ids: Ints, indicators: Floats) -> float:
    """Return the share of the centred indicators' variance that leave-one-out bin means explain."""
    n_examples = len(indicators)
    n_bins = int(bins.max()) + 1
    # An example counts once in a bin, however many of its rows lie there.
    # Sorting and dropping repeats is several times as fast as np.unique, which hashes.
    pairs = np.sort(example_ids.astype(np.int64) * n_bins + bins)
    pairs = pairs[np.diff(pairs, prepend=-1) > 0]
    example_of_pair, bin_of_pair = np.divmod(pairs, n_bins)
    n_others = np.bincount(bin_of_pair)[bin_of_pair] - 1
    n_shared_bins = np.bincount(example_of_pair, n_others > 0, n_examples)
    squared_error = 0.0
    for indicator in indicators.T:
        values = indicator[example_of_pair]
        sum_of_others = np.bincount(bin_of_pair, values)[bin_of_pair] - values
        votes = sum_of_others / np.maximum(n_others, 1)
        guesses = np.bincount(example_of_pair, votes, n_examples) / np.maximum(n_shared_bins, 1)
        squared_error += ((guesses - indicator) ** 2).sum()
    return float(1 - squared_error / max((indicators**2).sum(), 1e-9))
