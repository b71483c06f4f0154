"""Recognise rows that sum up a period, which are known only at its end.

A subscription or a version has a start and an end too, but is known from its start. A summary
differs in that its periods divide the calendar evenly, or its numbers add up the rows within them.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache

from relnet.schema.columns import Column, column_sql
from relnet.schema.grids import Grid, find_grid
from relnet.schema.period_totals import Period, Window, windows_added_up
from relnet.schema.samples import OWNER, sampled_rows_sql, sampled_sets_sql
from relnet.schema.schema import Schema
from relnet.schema.timestamps import TimeSource, shifted_sql
from relnet.schema.values import DAY
from relnet.sources.catalog import Link

# Periods divide the calendar if this share of the rows have one that does.
MIN_SHARE_REGULAR = 0.8
# A period with under this share of the rows of the commonest was cut short, as by a sign-up.
RARE_PERIOD = 0.1
# Regular periods differ from their median length by at most this share of it.
LENGTH_TOLERANCE = 0.25
# Periods recur if this share of the rows are followed at once by another of the same owner.
MIN_SHARE_FOLLOWED = 0.25
# Regularity is measured on about this many rows.
SAMPLED_ROWS = 20_000


class Periods:
    """Tests of whether a table's rows are summaries.

    `detail_times` gives the dates of the rows below a link, which a summary may add up.
    """

    def __init__(
        self,
        schema: Schema,
        links: list[Link],
        detail_times: Callable[[Link], tuple[TimeSource, ...]],
    ) -> None:
        self._schema = schema
        self._database = schema.database
        self._links = links
        self._detail_times = detail_times
        self._grid = cache(lambda table, date: find_grid(schema.database, table, date))

    def known_from(self, start: TimeSource, dates: list[Column]) -> TimeSource:
        """Return the end of the period that `start` begins, or else `start` itself.

        `dates` holds the table's dates, of which one may be that end.
        """
        table = start.table
        start_sql = column_sql(self._database, table, start.column)
        ends = [column for column in dates if column != start.column]
        for end in ends:
            period = Period(start_sql, column_sql(self._database, table, end))
            if end_source := self._as_end(TimeSource(table, end, ends_period=True), period):
                return end_source

        grid = self._grid(table, start.column)
        if grid is None:
            return start
        period = Period(start_sql, shifted_sql(start_sql, grid.interval))
        window = self._window_added_up(table, period, grid)
        if window is None and grid.is_first_of_month:
            # Nothing tells, so the choice is the one that cannot leak. But with an end beside it,
            # the first of a month that does not recur is the start of a contract.
            is_summary = not ends or self._recurs(table, period)
        else:
            is_summary = window == "within"
        if not is_summary:
            return start
        return replace(start, ends_period=True, shift=f"{grid.interval} -1 day")

    def _as_end(self, end: TimeSource, period: Period) -> TimeSource | None:
        """Return the time source of a summary if `end` closes one's period, and else None."""
        regular_share, is_next_start = self._regularity(end.table, period)
        if regular_share >= MIN_SHARE_REGULAR:
            # A day on which the next period starts is no part of this one.
            is_exclusive = is_next_start and not end.column.has_hours
            return replace(end, shift="-1 day") if is_exclusive else end
        if not end.column.has_hours:
            period = period._replace(stop=f"{period.stop} + {DAY}")
        # A loan's amount adds up its repayments too, but no next loan starts as it ends.
        if not self._recurs(end.table, period):
            return None
        # A version may repeat a number of the event that began it, so its first day is left out.
        later_days = period._replace(start=f"{period.start} + {DAY}")
        return end if self._window_added_up(end.table, later_days) == "within" else None

    def _regularity(self, table: str, period: Period) -> tuple[float, bool]:
        """Return the share of rows whose periods divide the calendar evenly, without overlap.

        The flag tells whether each period ends at the very moment at which the next one starts.
        """
        # Both dates of an order that is always shipped the next day would divide it too.
        is_next_day = f"length = {DAY} AND start % {DAY} = 0"
        is_regular = f"""gap BETWEEN 0 AND length / 2 AND NOT ({is_next_day})
                         AND abs(length - usual) <= {LENGTH_TOLERANCE} * usual"""
        # The last period has no gap after it, and may have been cut short by the end of the data.
        regular_share, is_next_start = self._database.row(
            f"""WITH sampled AS (
                    SELECT {period.start} AS "#start", {period.stop} AS "#stop"
                    FROM {sampled_rows_sql(self._database, table, SAMPLED_ROWS)}
                ), periods AS (
                    SELECT "#start" AS start, "#stop" AS stop, count(*) AS n
                    FROM sampled WHERE stop > start GROUP BY ALL
                ), common AS (
                    SELECT n, start, stop - start AS length, median(length) OVER () AS usual,
                           lead(start) OVER (ORDER BY start, stop) - stop AS gap
                    FROM periods WHERE n >= {RARE_PERIOD} * (SELECT max(n) FROM periods)
                )
                SELECT sum(n) / (SELECT count(*) FROM sampled), max(gap) = 0
                FROM common WHERE gap IS NULL OR ({is_regular})"""
        )
        # Without a gap to measure, there is only one period, which divides nothing.
        return (0.0, False) if is_next_start is None else (regular_share, is_next_start)

    def _recurs(self, table: str, period: Period) -> bool:
        """Tell whether a period is often followed at once by another of the same owner."""
        for link in self._owners(table):
            (followed_share,) = self._database.row(
                f"""WITH periods AS (
                        SELECT {OWNER}, {period.start} AS start, {period.stop} AS stop
                        FROM {sampled_sets_sql(link)}
                    ), starts AS (
                        SELECT {OWNER}, start // {DAY} + slack AS day, max(start) AS next_start
                        FROM periods, range(-1, 2) t(slack) GROUP BY ALL
                    )
                    SELECT count_if(next_start > start AND stop - start > {2 * DAY}) / count(*)
                    FROM periods LEFT JOIN starts
                    ON periods.{OWNER} = starts.{OWNER} AND stop // {DAY} = day"""
            )
            if (followed_share or 0) >= MIN_SHARE_FOLLOWED:
                return True
        return False

    def _window_added_up(
        self, table: str, period: Period, grid: Grid | None = None
    ) -> Window | None:
        """Tell whether a table's numbers add up its owners' rows within its period or before it."""
        windows: set[Window] = set()
        for owner in self._owners(table):
            for detail, time_sources in self._details(owner, grid):
                windows |= windows_added_up(self._schema, owner, period, detail, time_sources)
        # One number that looks ahead is enough to leak.
        if "within" in windows:
            return "within"
        return "before" if "before" in windows else None

    def _owners(self, table: str) -> list[Link]:
        return [link for link in self._links if link.table == table and link.parent != table]

    def _details(
        self, owner: Link, grid: Grid | None
    ) -> Iterator[tuple[Link, tuple[TimeSource, ...]]]:
        """Yield the links from the owner's other rows that are dated more finely than `grid`."""
        for link in self._links:
            if link.parent != owner.parent or link.table in (owner.table, owner.parent):
                continue
            if self._schema.exclusion(link.table):
                continue
            time_sources = self._detail_times(link)
            grids = [self._grid(source.table, source.column) for source in time_sources]
            if any(not grid or not other or other.n_days < grid.n_days for other in grids):
                yield link, time_sources
