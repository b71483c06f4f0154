"""Running sums and extremes along each ordered set, from which any cutoff reads exact summaries."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relnet.features.joins import ChildIndex
from relnet.features.store import Store, smallest_integer
from relnet.plan.numbers import RECENT_ROWS

CHUNK_CELLS = 2**19
Places = NDArray[np.signedinteger[Any]]


@dataclass(frozen=True)
class RunningTotals:
    """[rows in set order, numbers]: over each row and the earlier ones of its own set."""

    sums: NDArray[np.float64]
    filled: NDArray[Any]
    lows: NDArray[np.float32]
    highs: NDArray[np.float32]

    def summaries(self, starts: Places, ends: Places) -> NDArray[np.float32]:
        """[..., numbers * summaries] of rows starts to ends, in the order of `SUMMARIES`."""

        def before(running: NDArray[Any], end: Places, empty: float) -> NDArray[Any]:
            return np.where(
                (end > starts)[..., None], running.take(end - 1, axis=0, mode="clip"), empty
            )

        total, filled = before(self.sums, ends, 0), before(self.filled, ends, 0)
        parts = [total, before(self.lows, ends, np.nan), before(self.highs, ends, np.nan)]
        with np.errstate(invalid="ignore", divide="ignore"):
            parts.append(total / filled)
            for rows in RECENT_ROWS:
                recent = filled - before(self.filled, ends - rows, 0)
                parts.append(
                    (total - before(self.sums, ends - rows, 0)) / np.where(recent, recent, np.nan)
                )
        return np.stack(parts, axis=-1, dtype=np.float32).reshape(*starts.shape, -1)


def running_totals(store: Store, numbers: NDArray[np.float32], link: ChildIndex) -> RunningTotals:
    """A run of whole sets at a time."""
    shape = len(link.rows), numbers.shape[1]
    types = np.float64, smallest_integer(int((link.ends - link.starts).max())), "f4", "f4"
    whole = [store.full(shape, 0, type_) for type_ in types]
    marks = np.arange(0, len(link.rows), max(1, CHUNK_CELLS // shape[1]))
    firsts = np.unique([*np.searchsorted(link.starts, marks.astype(np.int32)), len(link.starts)])
    for first, stop in store.filling(pairwise(firsts)):
        places = slice(link.starts[first], link.ends[stop - 1])
        sizes = link.ends[first:stop] - link.starts[first:stop]
        parts = _accumulate(numbers.take(link.rows[places], axis=0), sizes)
        for array, part in zip(whole, parts, strict=True):
            array[places] = part
    return RunningTotals(*whole)


def _accumulate(numbers: NDArray[np.float32], sizes: Places) -> list[NDArray[Any]]:
    """By doubling within each set. One cumulative sum over all sets would let a huge value in
    another set, or after the cutoff, round this one's."""
    is_filled = ~np.isnan(numbers)
    sums = np.where(is_filled, numbers, np.float64(0))
    running = [sums, is_filled.astype(np.int32), numbers.copy(), numbers.copy()]
    within = np.arange(len(numbers)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    places, shift = np.flatnonzero(within), 1
    while len(places):
        for array, combine in zip(running, (np.add, np.add, np.fmin, np.fmax), strict=True):
            # As records, whole rows move at once.
            rows = array.view(f"V{array.strides[0]}")[:, 0]
            combined = combine(array.take(places, axis=0), array.take(places - shift, axis=0))
            rows[places] = combined.view(rows.dtype)[:, 0]
        shift *= 2
        places = places[within[places] >= shift]
    return running
