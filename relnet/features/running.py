"""Running sums and extremes along each ordered set, from which any cutoff reads exact summaries."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relnet.array_types import Floats, Ints
from relnet.features.joins import ChildIndex
from relnet.features.store import Store, smallest_integer
from relnet.inputs.base import Statistic

CHUNK_CELLS = 2**19


@dataclass(frozen=True)
class RunningTotals:
    """Totals over each row and the earlier ones of its set, as [rows in set order, columns]."""

    sums: NDArray[np.float64]
    counts: Ints  # These count the values that are not NULL.
    minima: NDArray[np.float32]
    maxima: NDArray[np.float32]

    def statistic(
        self, name: Statistic, starts: Ints, ends: Ints, latest_rows: int | None = None
    ) -> Floats:
        """Return [..., columns] over the sets that begin at `starts`, up to `ends`."""
        if name == "mean":
            counts = self.statistic("count", starts, ends, latest_rows)
            with np.errstate(invalid="ignore", divide="ignore"):
                means = self.statistic("sum", starts, ends, latest_rows) / counts
            return np.where(counts > 0, means, np.nan)
        if name in ("min", "max"):
            assert latest_rows is None, "Running extremes cannot forget earlier rows."
            extremes = self.minima if name == "min" else self.maxima
            return _total_before(extremes, starts, ends, empty=np.nan)
        running = self.sums if name == "sum" else self.counts
        total = _total_before(running, starts, ends, empty=0)
        if latest_rows is None:
            return total
        return total - _total_before(running, starts, ends - latest_rows, empty=0)


def running_totals(store: Store, numbers: NDArray[np.float32], index: ChildIndex) -> RunningTotals:
    """Accumulate a table's numbers along the sets of `index`, some whole sets at a time."""
    shape = (len(index.rows), numbers.shape[1])
    largest_set = int((index.ends - index.starts).max())
    dtypes = (np.float64, smallest_integer(largest_set), np.float32, np.float32)
    totals = [store.full(shape, 0, dtype) for dtype in dtypes]

    chunk_starts = np.arange(0, len(index.rows), max(1, CHUNK_CELLS // shape[1]), dtype=np.int32)
    first_sets = np.unique([*np.searchsorted(index.starts, chunk_starts), len(index.starts)])
    for first, stop in store.filling(pairwise(first_sets)):
        positions = slice(index.starts[first], index.ends[stop - 1])
        sizes = index.ends[first:stop] - index.starts[first:stop]
        chunk_totals = _accumulate(numbers.take(index.rows[positions], axis=0), sizes)
        for total, chunk_total in zip(totals, chunk_totals, strict=True):
            total[positions] = chunk_total
    return RunningTotals(*totals)


def _total_before(running: NDArray[Any], starts: Ints, ends: Ints, empty: float) -> NDArray[Any]:
    has_rows = (ends > starts)[..., None]
    return np.where(has_rows, running.take(ends - 1, axis=0, mode="clip"), empty)


def _accumulate(numbers: NDArray[np.float32], sizes: Ints) -> list[NDArray[Any]]:
    """Return the fields of `RunningTotals`, by a prefix scan that doubles its step in each set.

    One cumulative sum over all sets would let a huge value in another set, or after the cutoff,
    round this one's.
    """
    is_filled = ~np.isnan(numbers)
    sums = np.where(is_filled, numbers, np.float64(0))
    running = [sums, is_filled.astype(np.int32), numbers.copy(), numbers.copy()]
    position_in_set = np.arange(len(numbers)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    unfinished = np.flatnonzero(position_in_set)
    step = 1
    while len(unfinished):
        for array, combine in zip(running, (np.add, np.add, np.fmin, np.fmax), strict=True):
            earlier = array.take(unfinished - step, axis=0)
            combined = combine(array.take(unfinished, axis=0), earlier)
            # Viewed as records, whole rows move at once.
            records = array.view(f"V{array.strides[0]}")[:, 0]
            records[unfinished] = combined.view(records.dtype)[:, 0]
        step *= 2
        unfinished = unfinished[position_in_set[unfinished] >= step]
    return running
