"""The rows of a walk as inputs read them. This is where a cutoff hides later dates."""

from collections.abc import Sequence
from functools import cached_property
from itertools import groupby
from typing import Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from relnet.array_types import Floats, Ints, Mask
from relnet.batching.walk import Visit
from relnet.features.arrays import Arrays
from relnet.inputs.base import Statistic, Visibility
from relnet.schema.times import NEG_INF_TIME, POS_INF_TIME
from relnet.schema.values import DAY


class VisitRows:
    """One node's rows in a walk, as `NodeRows`. It keeps what several inputs ask for."""

    def __init__(self, arrays: Arrays, visit: Visit) -> None:
        self._visit = visit
        self._table = arrays.tables[visit.node.table]
        self._timestamps: dict[tuple[str, Visibility], Ints] = {}
        self._sets = {
            child.node.path: _VisitSet(arrays, child) for child in visit.children if child.segments
        }

    def numbers(self) -> NDArray[np.float32]:
        """Gather all numeric inputs as [batches, numbers, rows], with NaN for missing ones."""
        node = self._visit.node
        n_batches, n_rows = self._visit.rows.shape
        numbers = np.empty((n_batches, len(node.number_sources), n_rows), np.float32)
        start = 0
        for _, neighbours in groupby(node.numeric_inputs, type):
            inputs = list(neighbours)
            stop = start + sum(spec.width for spec in inputs)
            type(inputs[0]).gather_all(inputs, self, numbers[:, start:stop])
            start = stop
        return numbers

    @cached_property
    def present(self) -> Mask:
        return self._visit.rows >= 0

    @property
    def cutoffs(self) -> Ints:
        assert self._visit.cutoffs is not None
        return self._visit.cutoffs

    @property
    def n_later(self) -> Ints:
        segments = self._visit.segments
        assert segments is not None and segments.n_later is not None
        return segments.n_later

    def copy_numbers(self, columns: Sequence[str], out: Floats) -> None:
        stored = self._table.numbers
        positions = [self._table.number_positions[column] for column in columns]
        is_whole_row = positions == list(range(stored.shape[1]))
        selection = slice(None) if is_whole_row else positions
        # One batch at a time is small enough to be transposed within the cache.
        for batch, rows in zip(out, self._visit.rows, strict=True):
            batch[:] = stored.take(rows, axis=0)[:, selection].T

    def timestamps(self, column: str, visibility: Visibility) -> Ints:
        if (column, visibility) not in self._timestamps:
            timestamps = self._table.dates[column].take(self._visit.rows)
            if visibility == "before_cutoff":
                timestamps[_known_at(timestamps) >= self.cutoffs] = POS_INF_TIME
            elif visibility == "up_to_cutoff":
                timestamps[timestamps > self.cutoffs] = POS_INF_TIME
            self._timestamps[column, visibility] = timestamps
        return self._timestamps[column, visibility]

    def codes(self, column: str) -> Ints:
        return self._table.categories[column].codes.take(self._visit.rows)

    def category_values(self, column: str) -> pa.Array:
        return self._table.categories[column].values

    def spellings(self, column: str) -> pa.Array:
        return self._table.categories[column].spellings

    def set_below(self, path: str) -> "_VisitSet":
        return self._sets[path]


class _VisitSet:
    """The sets of one node in a walk, as `SetRows` of the node above it."""

    def __init__(self, arrays: Arrays, visit: Visit) -> None:
        assert visit.segments is not None and visit.node.edge is not None
        self._arrays = arrays
        self._edge = visit.node.edge
        self._segments = visit.segments
        self._statistics: dict[tuple[Statistic, int | None], Floats] = {}

    @property
    def sizes(self) -> Ints:
        return self._segments.sizes

    def timestamps(self, end: Literal["first", "last"]) -> Ints:
        in_set_order = self._arrays.edges[self._edge].timestamps
        assert in_set_order is not None
        positions = self._segments.starts if end == "first" else self._segments.ends - 1
        timestamps = in_set_order.take(positions)
        is_dated = (self.sizes > 0) & (timestamps != NEG_INF_TIME)
        return np.where(is_dated, timestamps, POS_INF_TIME)

    def statistic(self, name: Statistic, column: str, latest_rows: int | None = None) -> Floats:
        if (name, latest_rows) not in self._statistics:
            totals = self._arrays.running_totals[self._edge]
            self._statistics[name, latest_rows] = totals.statistic(
                name, self._segments.starts, self._segments.ends, latest_rows
            )
        position = self._arrays.tables[self._edge.table].number_positions[column]
        return self._statistics[name, latest_rows][..., position]


def _known_at(timestamps: Ints) -> Ints:
    """Move a date with no time of day to that day's end, as `timestamp_sql` does for rows."""
    is_midnight = timestamps // DAY * DAY == timestamps
    return np.where(is_midnight, timestamps + DAY - 1, timestamps)
