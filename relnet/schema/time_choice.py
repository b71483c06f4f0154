"""Choose the date that marks a row's making: the earliest that is the row's own.

A date that is too early shows a row to examples that could not have seen it. So a date that the
row only repeats from its parent or from the row before it, or one such as a birth, gives way to a
later one.
"""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import product
from typing import NamedTuple

from relnet.schema import names
from relnet.schema.columns import Column, column_sql
from relnet.schema.samples import OWNER, sampled_rows_sql, sampled_sets_sql
from relnet.schema.schema import Schema
from relnet.schema.timestamps import TimeSource, known_timestamp_sql
from relnet.schema.values import DAY
from relnet.sources.catalog import Link
from relnet.sources.sql import quote

# A date can stand for its table if more than this share of the rows have it.
MOST_ROWS = 0.5
# What holds in this share of the cases holds in all but the mistakes.
NEARLY_ALL = 0.95
# Sets tell whether a date is copied once this many rows, and this share of them, have siblings.
MIN_ROWS_WITH_SIBLINGS = 10
MIN_SHARE_WITH_SIBLINGS = 0.1
# Rows whose dates lie no further apart than this were written together.
ONE_WRITE = 5_000_000
# A date that follows another within this time, in nine rows of ten, may be its next step.
NEXT_STEP = 60 * DAY
# A date is far earlier than another if it is typically this much earlier.
FAR_EARLIER = 730 * DAY
# An end moves with its start, day for day. An event moves with a birth by less than this.
MAX_SLOPE_AFTER_BIRTH = 0.5
# Periods are still running if this share of the sets end after the last start of any.
RUNNING_SHARE = 0.1


class TimeChoice(NamedTuple):
    """The date that marks a row's making, and in words why any earlier date does not."""

    column: Column | None
    passed_over: tuple[str, ...] = ()


class _Lag(NamedTuple):
    """How another date lies to a copied one."""

    is_later: bool
    is_next_step: bool


class TimeChooser:
    """Tests of a table's dates on their values. `reliable` gives the date of a parent table."""

    def __init__(
        self,
        schema: Schema,
        links: list[Link],
        reliable: Callable[[str], TimeSource | None],
    ) -> None:
        self._schema = schema
        self._database = schema.database
        self._links = links
        self._reliable = reliable
        self._lag = cache(self._query_lag)
        self._share_varying = cache(self._query_share_varying)

    def choose(self, table: str, dates: list[Column]) -> TimeChoice:
        """Return the earliest of these dates that is no audit stamp, no copy and no birth."""
        stamps = [column for column in dates if names.names_an_audit_stamp(column.name)]
        candidates = [column for column in dates if column not in stamps]
        passed_over: list[str] = []
        while candidates:
            earliest = self._most_often_earliest(table, candidates)
            candidates.remove(earliest)
            reason = self._why_copied(table, earliest, candidates, stamps)
            reason = reason or self._why_previous(table, earliest, candidates)
            reason = reason or self._why_far_earlier(table, earliest, candidates)
            if not reason:
                return TimeChoice(earliest, tuple(passed_over))
            passed_over.append(f"{table}.{earliest.name} does not date its rows: {reason}")
        return TimeChoice(None, tuple(passed_over))

    def choose_audit_stamp(self, owner: Link, dates: list[Column]) -> Column | None:
        """Return the earliest audit stamp among these dates that tells the rows of a set apart."""
        stamps = [
            column
            for column in dates
            if names.names_an_audit_stamp(column.name)
            and self._is_spread_out(owner.table, column)
            and (self._share_varying(owner, column) or 0) > MOST_ROWS
        ]
        return self._most_often_earliest(owner.table, stamps) if stamps else None

    def _most_often_earliest(self, table: str, dates: list[Column]) -> Column:
        if len(dates) == 1:
            return dates[0]
        timestamps = ", ".join(
            f"{column_sql(self._database, table, column)} AS c{i}" for i, column in enumerate(dates)
        )
        n_rows_earliest = self._database.row(
            f"""SELECT count_if(COLUMNS('^c') = earliest) FROM
                (SELECT *, least(*COLUMNS(*)) AS earliest
                 FROM (SELECT {timestamps} FROM {quote(table)}))"""
        )
        return dates[n_rows_earliest.index(max(n_rows_earliest))]

    def _why_copied(
        self, table: str, date: Column, others: list[Column], stamps: list[Column]
    ) -> str | None:
        """Say that a date belongs to a parent, if it does and the rows have a better one."""
        link = self._copied_along(table, date)
        if link is None:
            return None
        rivals = [other for other in others if self._lag(table, date, TimeSource(table, other))]
        if not rivals and self._schema.is_target(link.parent):
            rivals = stamps
        has_better_date = any(self._is_better(link, date, other) for other in rivals)
        if has_better_date or self._belongs_to_later_row(link, date):
            return f"it is the same in all that belong to one row of {link.parent}"
        return None

    def _is_better(self, link: Link, copied: Column, other: Column) -> bool:
        """Tell whether another date of the rows dates them better than one copied along a link."""
        lag = self._lag(link.table, copied, TimeSource(link.table, other))
        n_parents = self._database.row_count(link.parent)
        if lag is None or self._n_values(link.table, other) <= n_parents:
            return False
        # An item is made with its order, and shipped soon after. But a cutoff falls within the
        # life of a target, so that there even a short lag can leak.
        may_be_step = not self._schema.is_target(link.parent) or names.names_an_ending(other.name)
        return not (lag.is_next_step and may_be_step)

    def _belongs_to_later_row(self, link: Link, copied: Column) -> bool:
        """Tell whether rows belong to a later row, as items with their product's date to orders."""
        row_count = self._database.row_count
        for other in self._links_up(link.table):
            self._schema.load(other.parent)
            # The date of a smaller table, such as a customer's, says less of when a row was made.
            if row_count(other.parent) < row_count(link.parent):
                continue
            if source := self._reliable(other.parent):
                lag = self._lag(link.table, copied, replace(source, links=(other,)))
                if lag and lag.is_later and not lag.is_next_step:
                    return True
        return False

    def _links_up(self, table: str) -> list[Link]:
        links = [link for link in self._links if link.table == table and link.parent != table]
        return [link for link in links if not self._schema.exclusion(link.parent)]

    def _copied_along(self, table: str, date: Column) -> Link | None:
        """Return the link to the smallest parent among whose rows a date does not vary."""
        links = []
        for link in self._links_up(table):
            share_varying = self._share_varying(link, date)
            if share_varying is not None and share_varying <= 1 - NEARLY_ALL:
                self._schema.load(link.parent)
                links.append(link)
        return min(links, key=lambda link: self._database.row_count(link.parent), default=None)

    def _n_values(self, table: str, date: Column) -> float:
        """Return how many parents a date is copied from, or infinity if it is the row's own."""
        link = self._copied_along(table, date)
        return self._database.row_count(link.parent) if link else math.inf

    def _query_share_varying(self, link: Link, date: Column) -> float | None:
        """Return the share of a link's sets in which a date varies, or None if few have two."""
        timestamp = column_sql(self._database, link.table, date)
        share_varying, n_with_siblings, n_rows = self._database.row(
            f"""SELECT avg(varies::INTEGER) FILTER (n > 1), sum(n) FILTER (n > 1), sum(n)
                FROM (SELECT count(ts) AS n, max(ts) - min(ts) > {ONE_WRITE} AS varies
                      FROM (SELECT {OWNER}, {timestamp} AS ts FROM {sampled_sets_sql(link)})
                      GROUP BY {OWNER})"""
        )
        if share_varying is None:
            return None
        needed = max(MIN_ROWS_WITH_SIBLINGS, MIN_SHARE_WITH_SIBLINGS * n_rows)
        return share_varying if n_with_siblings >= needed else None

    def _query_lag(self, table: str, copied: Column, other: TimeSource) -> _Lag | None:
        """Compare another date with one that may be copied. It is no rival if most rows lack it."""
        joins, timestamp = known_timestamp_sql(self._database, (other,), "t")
        copied_timestamp = column_sql(self._database, table, copied, "t")
        filled_share, lags = self._database.row(
            f"""SELECT count(ts) / count(*), quantile_disc(ts - copied, [0.05, 0.5, 0.9])
                FROM (SELECT {timestamp} AS ts, {copied_timestamp} AS copied
                      FROM {sampled_rows_sql(self._database, table)} t {joins})"""
        )
        if lags is None or filled_share <= MOST_ROWS:
            return None
        shortest, typical, long = lags
        return _Lag(is_later=typical > DAY, is_next_step=shortest > -DAY and long <= NEXT_STEP)

    def _why_previous(self, table: str, date: Column, others: list[Column]) -> str | None:
        """Say that a date is that of the row before, if it is, as `previous_order_at` is."""
        for link, other in product(self._links_up(table), others):
            if self._repeats_previous(link, date, other):
                return f"it repeats {other.name} of the row before"
        return None

    def _repeats_previous(self, link: Link, date: Column, other: Column) -> bool:
        """Tell whether a date is another date of the row before it in its set.

        A period starts when the one before it ends, too. But the first period has a start, and
        the last one has no end yet, or one that lies ahead.
        """
        early, late = (column_sql(self._database, link.table, column) for column in (date, other))
        (repeats,) = self._database.row(
            f"""SELECT count(previous) >= {MIN_ROWS_WITH_SIBLINGS}
                   AND avg((early = previous)::INTEGER) FILTER (previous < late) > {NEARLY_ALL}
                   AND count(late) > {NEARLY_ALL} * count(*)
                   AND (avg((early IS NULL)::INTEGER) FILTER (previous IS NULL) > {MOST_ROWS}
                        OR count_if(late > last_early) < {RUNNING_SHARE} * count(DISTINCT {OWNER}))
                FROM (SELECT *, lag(late) OVER (PARTITION BY {OWNER} ORDER BY late, early)
                                AS previous, max(early) OVER () AS last_early
                      FROM (SELECT {OWNER}, {early} // {DAY} AS early, {late} // {DAY} AS late
                            FROM {sampled_sets_sql(link)}))"""
        )
        return bool(repeats)

    def _why_far_earlier(self, table: str, date: Column, others: list[Column]) -> str | None:
        """Say that a date is like a birth, if it is: long before an event, and no start of it."""
        for other in others:
            if not self._is_birth_before(table, date, other):
                continue
            # An item's copy of its order's date is no birth, whatever its product's dates are.
            is_coarser = self._n_values(table, other) < self._n_values(table, date) < math.inf
            if not is_coarser and self._is_spread_out(table, other):
                return f"it lies years before {other.name}, and has no bearing on it"
        return None

    def _is_birth_before(self, table: str, date: Column, event: Column) -> bool:
        """Tell whether a date lies in another era than a past event, which does not move with it.

        A loan's maturity is far later than its start too, but moves with it or lies in the future.
        """
        early, late = (column_sql(self._database, table, column) for column in (date, event))
        # The slope is raised by twice its standard error, so that chance does not decide.
        error = "stddev(late) / stddev(early) / sqrt(count(late))"
        (is_birth,) = self._database.row(
            f"""SELECT avg((late - early > {FAR_EARLIER})::INTEGER) > {MOST_ROWS}
                   AND avg((late > ?)::INTEGER) < {1 - NEARLY_ALL}
                   AND avg(early) + stddev(early) < avg(late) - stddev(late)
                   AND regr_slope(late, early) + 2 * {error} < {MAX_SLOPE_AFTER_BIRTH}
                FROM (SELECT {early}::DOUBLE AS early, {late}::DOUBLE AS late
                      FROM {sampled_rows_sql(self._database, table)})""",
            [time.time() * 1e6],
        )
        return bool(is_birth)

    def _is_spread_out(self, table: str, date: Column) -> bool:
        """Tell whether most rows have a date, and it is not one day's load of nearly all."""
        timestamp = column_sql(self._database, table, date)
        n_filled, n_on_one_day = self._database.row(
            f"""SELECT sum(n), max(n)
                FROM (SELECT {timestamp} // {DAY} AS day, count(*) AS n
                      FROM {quote(table)} GROUP BY 1)
                WHERE day IS NOT NULL"""
        )
        is_filled = n_filled > MOST_ROWS * self._database.row_count(table)
        return is_filled and n_on_one_day < NEARLY_ALL * n_filled
