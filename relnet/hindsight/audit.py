"""Sample the tables of a task, and run the checks on each."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import chain, product

import numpy as np

from relnet.hindsight.checks import TableChecks, TableSample, Timeline
from relnet.hindsight.samples import RowSample, Sampler, SetSample, Source
from relnet.schema.schema import Schema
from relnet.schema.times import Times, TimeSource
from relnet.settings import as_list
from relnet.sources.catalog import Link

# The data ends at this quantile of the latest table's dates, which leaves typing errors aside.
END_QUANTILE = 0.999
# Dates are compared at the end of the data, and this share of its span before the end.
EARLIER_SPAN_SHARE = 0.1
# Where more of the target's rows share a parent, its totals are found as values that they repeat.
MAX_SIBLINGS = 20


@dataclass(frozen=True)
class Hindsight:
    """What the checks found."""

    # These columns and tables hold values from after the cutoff, each for the reason given.
    reasons: dict[Source, str] = field(default_factory=dict)
    # These links may name a row that is later than their own, which a cutoff must then hide.
    late_links: frozenset[Link] = frozenset()


class Audit:
    """Checks tables along `links`. `cutoff` dates the target's rows, and a forecast has none."""

    def __init__(
        self,
        schema: Schema,
        times: Times,
        links: list[Link],
        target: str,
        cutoff: TimeSource | None,
    ) -> None:
        self._schema = schema
        self._times = times
        self._links = links
        self._target = target
        self._cutoff = cutoff
        self._sampler = Sampler(schema, times, links)

    def run(self, suspected: set[Source]) -> Hindsight:
        """Return those of the suspected columns and tables that know the future."""
        tables = {source.table for source in suspected} | {self._target}
        # A column of a set's rows is checked with the rows that share their owner.
        owner_tables = tables | {link.parent for link in self._links if link.table in tables}
        samples = [self._sample(table, tables) for table in sorted(owner_tables)]
        timeline = _timeline(samples)
        if timeline is None:
            return Hindsight()

        known_in_advance = self._known_in_advance()
        checks = [TableChecks(sample, suspected, known_in_advance, timeline) for sample in samples]
        reasons: dict[Source, str] = {}
        # NumPy lets other threads run while it sorts, which is most of the work.
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            for source, reason in chain.from_iterable(pool.map(TableChecks.findings, checks)):
                reasons.setdefault(source, reason)
        late_links = frozenset(link for table in checks for link in table.late_links())
        return Hindsight(reasons, late_links)

    def _sample(self, table: str, checked_tables: set[str]) -> TableSample:
        rows = self._sampler.rows(table, self._time_sources(table))
        sets = []
        side_links = []
        for link in self._links:
            if link.parent != table or checked_tables.isdisjoint((table, link.table)):
                continue
            time_sources = self._time_sources(link.table, apart_from=link)
            if link.table in checked_tables and (self._is_one_to_one(link) or not time_sources):
                side_links.append(link)
            if time_sources:
                sets.append(self._sampler.dated_set(rows, (link,), time_sources))
            if time_sources and table in checked_tables:
                sets += self._details(rows, link)
        dated_sets = [sample for sample in sets if sample and len(sample.timestamps)]

        side_values = []
        for link in side_links:
            if link.table != table and dated_sets:
                side_values += self._sampler.side_table(rows, link)
        pointers = [dates for link, dates in rows.parent_dates.items() if self._is_one_to_one(link)]
        is_dated_by_cutoff = self._cutoff is not None and table == self._target
        parents_sets = list(filter(None, self._parents_sets(rows))) if is_dated_by_cutoff else []
        return TableSample(
            rows, is_dated_by_cutoff, dated_sets, parents_sets, pointers, side_values
        )

    def _parents_sets(self, rows: RowSample) -> Iterator[SetSample | None]:
        """Yield the other sets of a row's parent: a loan may count its customer's orders."""
        for up, down in product(self._links, self._links):
            if up.table != rows.table or down.parent != up.parent or down.table == rows.table:
                continue
            is_small = self._schema.counts(up).largest_set <= MAX_SIBLINGS
            if not is_small or not self._sampler.has_small_sets(up.parent, down):
                continue
            if time_sources := self._time_sources(down.table, apart_from=down):
                yield self._sampler.dated_set(rows, (down,), time_sources, up)

    def _details(self, owners: RowSample, link: Link) -> Iterator[SetSample | None]:
        """Yield the sets below a dated one: a customer's total adds up orders' items or refunds."""
        for below in self._links:
            if below.parent != link.table or below.table in (owners.table, link.table):
                continue
            is_dated = self._times.column(below.table) is not None
            if is_dated and not self._sampler.has_small_sets(owners.table, below):
                continue
            if time_sources := self._time_sources(below.table):
                yield self._sampler.dated_set(owners, (link, below), time_sources)

    def _is_one_to_one(self, link: Link) -> bool:
        return self._schema.counts(link).largest_set <= 1

    def _time_sources(self, table: str, apart_from: Link | None = None) -> tuple[TimeSource, ...]:
        if table == self._target and self._cutoff:
            return (self._cutoff,)
        return self._times.time_sources(table, apart_from)

    def _known_in_advance(self) -> set[Source]:
        known = {
            Source(table, column)
            for table, stated in self._schema.stated.items()
            for column in as_list(stated.known_in_advance)
        }
        if self._cutoff:
            known.add(Source(self._cutoff.table, self._cutoff.column.name))
        return known


def _timeline(samples: list[TableSample]) -> Timeline | None:
    """Return the times that the samples span, or None if none of their rows has a date."""
    timestamps = [sets.timestamps for sample in samples for sets in sample.sets]
    timestamps += [sample.rows.timestamps for sample in samples]
    timestamps = [array[~np.isnan(array)] for array in timestamps if np.isfinite(array).any()]
    if not timestamps:
        return None
    # The busiest table tells how long the data is. The day on which an old shop opened does not.
    start = float(np.quantile(max(timestamps, key=len), 1 - END_QUANTILE))
    end = max(float(np.quantile(array, END_QUANTILE, method="lower")) for array in timestamps)
    cutoffs = [sample.rows.timestamps for sample in samples if sample.is_dated_by_cutoff]
    first_cutoff = float(np.nanmin(cutoffs, initial=end)) if cutoffs else -np.inf
    return Timeline(first_cutoff, end - EARLIER_SPAN_SHARE * (end - start), end)
