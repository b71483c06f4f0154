"""The checks on one table's sample. Each yields what it blames, with the reason in words."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from relnet.array_types import Floats, Ints
from relnet.hindsight.dates import MIN_EVENTS, HiddenDate, is_fixed_term, is_overwritten
from relnet.hindsight.look_aheads import split_off_look_aheads
from relnet.hindsight.samples import RowSample, SetSample, Source, Values, united
from relnet.hindsight.totals import find_later_totals, find_totals, split_off_repeated
from relnet.schema.values import DAY
from relnet.sources.catalog import Link

# The details of a row, such as an order's items, may be written this much after the row itself.
DETAIL_DELAY = DAY
# A link leads to later rows if it does so for this share of its rows.
LATE_SHARE = 0.01

Finding = tuple[Source, str]


class Timeline(NamedTuple):
    """The times at which a database is compared with itself."""

    first_cutoff: float
    earlier: float
    end: float


@dataclass(frozen=True)
class TableSample:
    """A sample of a table's rows, with all that belongs to them."""

    rows: RowSample
    is_dated_by_cutoff: bool
    sets: list[SetSample]
    parents_sets: list[SetSample]
    # A key that no other row shares, such as `last_order_id`, counts as the date that it leads to.
    pointer_dates: list[Values]
    side_values: list[Values]  # These come from its one-to-one and its undated tables.


class TableChecks:
    """Blames only what is `suspected`. No cutoff hides the dates that are `known_in_advance`."""

    def __init__(
        self,
        sample: TableSample,
        suspected: set[Source],
        known_in_advance: set[Source],
        timeline: Timeline,
    ) -> None:
        self._sample = sample
        self._rows = sample.rows
        self._suspected = suspected
        self._known_in_advance = known_in_advance
        self._timeline = timeline
        all_values = [*sample.rows.columns, *sample.pointer_dates, *sample.side_values]
        self._suspects = [values for values in all_values if values.source in suspected]
        self._births = _births(sample)
        self._row_times = np.where(
            np.isnan(self._rows.timestamps), self._births, self._rows.timestamps
        )

    def findings(self) -> list[Finding]:
        """Return what all the checks blame, with the most telling reason first."""
        return [*self._computed_columns(), *self._overwritten_dates(), *self._repeated_dates()]

    def _computed_columns(self) -> Iterator[Finding]:
        """Yield the columns that aggregate the later rows of a set."""
        if self._sample.is_dated_by_cutoff:
            seen_from = np.nan_to_num(self._rows.timestamps, nan=self._timeline.end)
        else:
            seen_from = np.fmax(self._births + DETAIL_DELAY, self._timeline.first_cutoff)
        # A date that never lies after the cutoff was not taken from a later row.
        owner_suspects = [
            values
            for values in self._suspects
            if values.kind != "date" or np.count_nonzero(values.array > seen_from) >= MIN_EVENTS
        ]
        all_sets = []
        copies = []
        for sets in self._sample.sets:
            sets, repeated = split_off_repeated(sets)
            sets, look_aheads = split_off_look_aheads(sets, self._suspected)
            yield from _computed_from(sets, look_aheads)
            all_sets.append(sets)
            copies.append([values for values in repeated if values.source in self._suspected])

        for sets, repeated in zip(all_sets, copies, strict=True):
            owners = np.arange(sets.n_owners)
            suspects = [values.take(owners) for values in owner_suspects]
            if sets.table != self._rows.table:
                # A one-to-one table is a set too, and says nothing against itself.
                suspects = [values for values in suspects if values.source.table != sets.table]
            yield from self._totals(suspects + repeated, sets, owners, seen_from)
            if self._sample.is_dated_by_cutoff:
                yield from _computed_from(sets, find_later_totals(suspects, sets, seen_from))

        for sets in self._sample.parents_sets:
            owners = np.arange(sets.n_owners)
            suspects = [v.take(owners) for v in owner_suspects if v in self._rows.columns]
            yield from self._totals(suspects, sets, owners, seen_from)
            yield from _computed_from(sets, find_later_totals(suspects, sets, seen_from))

        # A customer's count of orders may have been copied to each of their loans.
        for (holder, repeated), sets in product(zip(all_sets, copies, strict=True), all_sets):
            if repeated and sets.table != holder.table:
                owners = np.flatnonzero(holder.sizes[: sets.n_owners])
                suspects = [values.take(owners) for values in repeated]
                yield from self._totals(suspects, sets.of_owners(owners), owners, seen_from)

        # A balance is the total of one set less that of another.
        numbers = [v for v in owner_suspects if v.kind == "number" and v in self._rows.columns]
        summed = [sets for sets in all_sets if any(v.kind == "number" for v in sets.columns)]
        if numbers and len(summed) > 1:
            sets = united(summed)
            owners = np.arange(sets.n_owners)
            yield from self._totals([v.take(owners) for v in numbers], sets, owners, seen_from)

    def _totals(
        self, suspects: list[Values], sets: SetSample, owners: Ints, seen_from: Floats
    ) -> Iterator[Finding]:
        totals = find_totals(
            suspects, sets, self._births[owners], seen_from[owners], self._timeline.end
        )
        return _computed_from(sets, totals)

    def _overwritten_dates(self) -> Iterator[Finding]:
        """Yield the dates that held another value at the cutoff."""
        for values in filter(self._may_be_hidden, self._suspects):
            if not is_fixed_term(values.array, self._rows.timestamps) and is_overwritten(
                values.array, self._births, self._timeline.earlier, self._timeline.end
            ):
                yield values.source, "overwritten over time, so its earlier values are lost"

    def _repeated_dates(self) -> Iterator[Finding]:
        """Yield the columns that tell of a date in their row which a cutoff may hide."""
        timeline = self._timeline
        first_time = max(timeline.first_cutoff, np.nanmin(self._row_times, initial=timeline.end))
        seen_from = np.nan_to_num(self._row_times, nan=first_time)
        suspects = [
            values
            for values in self._rows.columns
            if values.source in self._suspected and values.kind != "date"
        ]
        all_dates = [*self._rows.columns, *self._rows.parent_dates.values()]
        for dates in filter(self._may_be_hidden, all_dates):
            hidden_date = HiddenDate(dates.array, seen_from, timeline.earlier, timeline.end)
            if not hidden_date.is_ever_hidden:
                continue
            for values in suspects:
                if values.source != dates.source and hidden_date.is_told_by(values):
                    yield values.source, f"tells of {dates.source.column}, which a cutoff may hide"

    def late_links(self) -> set[Link]:
        """Return the links that name a row which is later than their own."""
        n_rows = len(self._row_times)
        n_needed = max(LATE_SHARE * n_rows, min(MIN_EVENTS, n_rows / 10))
        return {
            link
            for link, dates in self._rows.parent_dates.items()
            if np.count_nonzero(dates.array > self._row_times) >= n_needed
        }

    def _may_be_hidden(self, values: Values) -> bool:
        return values.kind == "date" and values.source not in self._known_in_advance


def _computed_from(sets: SetSample, sources: list[Source]) -> Iterator[Finding]:
    for source in sources:
        yield source, f"computed from rows of {sets.table} after the cutoff"


def _births(sample: TableSample) -> Floats:
    """Return when each row is first known to exist: at its date, or at its first linked row."""
    births = sample.rows.timestamps.copy()
    for sets in sample.sets:
        owners = np.flatnonzero(sets.sizes)
        births[owners] = np.fmin(births[owners], sets.timestamps[sets.starts[owners]])
    return births
