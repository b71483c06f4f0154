"""Find the columns of a set's rows that tell of the rows after them, as `days_to_next` does."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from relnet.array_types import Floats, Mask
from relnet.hindsight.aggregates import MAX_NUMBERS
from relnet.hindsight.exactness import (
    EARLIER_SHARE,
    MIN_ROWS,
    SAFETY_FACTOR,
    Misfit,
    fits_only_the_end,
    misfit,
    sort_orders,
)
from relnet.hindsight.samples import SetSample, Source, Values
from relnet.schema.values import DAY

MAX_COMPARED_ROWS = 3000


class _Misfits(NamedTuple):
    """How well the later rows explain a column: by their times alone, and with their values."""

    by_times: Misfit
    by_values: Misfit


class _Sequence:
    """The rows of some sets as events. Rows with equal times are one, as an invoice's lines are."""

    def __init__(self, sets: SetSample) -> None:
        self._sets = sets
        self._set_starts = sets.starts[sets.owner_ids]
        self._set_ends = self._set_starts + sets.sizes[sets.owner_ids]
        self._opens_event = np.diff(sets.timestamps, prepend=np.nan) != 0
        self._opens_event[self._set_starts] = True
        event_starts = np.flatnonzero(self._opens_event)
        event_ids = np.cumsum(self._opens_event) - 1
        self._event_starts = event_starts[event_ids]
        self._next_rows = np.append(event_starts[1:], len(event_ids))[event_ids]

    def misfits(self, suspects: list[Values]) -> dict[Source, _Misfits]:
        """Measure how nearly each suspect is a function of what follows its row."""
        is_compared = self._compared_rows()
        by_times = sort_orders(np.array([array[is_compared] for array in self._later_times()]))
        sources, arrays = zip(*self._later_values(), strict=True)
        by_values = sort_orders(np.array([array[is_compared] for array in arrays]))
        misfits = {}
        for values in suspects:
            compared = values.take(is_compared)
            of_times = misfit(compared, by_times)
            of_others = misfit(compared, by_values[[source != values.source for source in sources]])
            misfits[values.source] = _Misfits(of_times, min(of_times, of_others))
        return misfits

    def _compared_rows(self) -> Mask:
        is_compared = np.zeros(len(self._next_rows), bool)
        is_compared[:: 1 + len(is_compared) // MAX_COMPARED_ROWS] = True
        # A look ahead differs from a plan only in a set's last rows, so all of those count.
        is_compared |= self._next_rows == self._set_ends
        is_alone = self._next_rows - self._event_starts == 1
        # Where rows only happen to share a day, nothing tells which of them was the later one.
        return is_compared & (is_alone if is_alone.mean() > 0.5 else self._opens_event)

    def _later_times(self) -> Iterator[Floats]:
        timestamps = self._sets.timestamps
        # The first two need no later row. They keep a column that they explain from being blamed.
        yield timestamps
        yield (self._event_starts - self._set_starts).astype(float)
        yield (self._set_ends - self._next_rows).astype(float)
        yield self._of_next_row(timestamps) - timestamps
        yield self._of_next_row(timestamps) // DAY - timestamps // DAY
        yield timestamps[self._set_ends - 1] - timestamps
        yield (self._next_rows - self._set_starts) / (self._set_ends - self._set_starts)

    def _later_values(self) -> Iterator[tuple[Source, Floats]]:
        columns = [values for values in self._sets.columns if values.kind != "date"]
        for values in columns[:MAX_NUMBERS]:
            yield values.source, self._of_next_row(values.array)
            if values.kind == "number":
                yield from ((values.source, array) for array in self._window_values(values.array))

    def _window_values(self, numbers: Floats) -> Iterator[Floats]:
        """Yield what window functions make of a number and the later numbers of its set."""
        sums = np.append(0, np.cumsum(np.nan_to_num(numbers)))
        totals = sums[self._set_ends] - sums[self._set_starts]
        sizes = self._set_ends - self._set_starts
        yield sums[self._set_ends] - sums[self._next_rows]
        yield self._of_next_row(numbers) - numbers
        yield totals - numbers
        yield numbers - totals / sizes
        yield (totals - numbers) / np.where(sizes == 1, np.nan, sizes - 1)
        yield numbers / np.where(totals == 0, np.nan, totals)
        yield numbers * sizes / np.where(totals == 0, np.nan, totals)
        ranks_from_top = np.empty(len(numbers))
        # One key that is nearly in order sorts several times faster than two keys do.
        filled = np.nan_to_num(numbers)
        key = self._set_starts - 0.4 * filled / (np.abs(filled).max() + 1e-30)
        ranks_from_top[np.argsort(key, kind="stable")] = np.arange(len(numbers))
        ranks_from_top -= self._set_starts
        yield ranks_from_top
        yield sizes - ranks_from_top
        rows = np.arange(len(numbers))
        first, last = np.maximum(rows - 1, self._set_starts), np.minimum(rows + 2, self._set_ends)
        yield (sums[last] - sums[first]) / (last - first)

    def _of_next_row(self, array: Floats) -> Floats:
        has_next = self._next_rows < self._set_ends
        return np.where(has_next, array.take(self._next_rows, mode="clip"), np.nan)


def split_off_look_aheads(
    sets: SetSample, suspected: set[Source]
) -> tuple[SetSample, list[Source]]:
    """Take out the suspected columns that tell of the later rows of their set, and return them."""
    blamed: list[Source] = []
    # One such column explains another at all times, and so covers for it while it is there.
    while look_aheads := _find_look_aheads(sets, suspected):
        blamed += look_aheads
        sets = replace(sets, columns=[v for v in sets.columns if v.source not in look_aheads])
    return sets, blamed


def _find_look_aheads(sets: SetSample, suspected: set[Source]) -> list[Source]:
    # The cutoff hides a later date by itself.
    suspects = [v for v in sets.columns if v.source in suspected and v.kind != "date"]
    has_next = (np.diff(sets.owner_ids) == 0) & (np.diff(sets.timestamps) > 0)
    if not suspects or np.count_nonzero(has_next) < MIN_ROWS:
        return []
    at_end = _Sequence(sets).misfits(suspects)
    suspects = [v for v in suspects if at_end[v.source].by_values.share < SAFETY_FACTOR]
    is_earlier = sets.timestamps < np.quantile(sets.timestamps, EARLIER_SHARE)
    if not suspects or not is_earlier.any():
        return []
    earlier = _Sequence(sets.take(is_earlier)).misfits([v.take(is_earlier) for v in suspects])
    return [
        source for source in earlier if any(map(fits_only_the_end, at_end[source], earlier[source]))
    ]
