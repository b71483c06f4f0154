"""Recognise dates that lie on a regular grid, such as the first of each month, or Mondays."""

from typing import NamedTuple

import numpy as np

from relnet.array_types import Ints, Mask
from relnet.schema.columns import Column, column_sql
from relnet.schema.timestamps import nearest_midnight_sql
from relnet.schema.values import DAY
from relnet.sources.database import Database
from relnet.sources.sql import quote, quote_all

# This share of the rows must lie on the grid.
MIN_SHARE_ON_GRID = 0.9
# This many rows tell whether a column's dates have a time of day.
SAMPLED_ROWS = 1000
# Midnight in any time zone is a multiple of this in UTC.
QUARTER_HOUR = DAY // 96
DAYS_PER_MONTH = 30.44


class Grid(NamedTuple):
    """The step between a column's dates, in months or in days."""

    n_units: int
    unit: str
    is_first_of_month: bool = False

    @property
    def interval(self) -> str:
        """Return the step as an SQL interval."""
        return f"{self.n_units} {self.unit}" + ("s" if self.n_units > 1 else "")

    @property
    def n_days(self) -> float:
        """Return the mean length of the step."""
        return self.n_units * (DAYS_PER_MONTH if self.unit == "month" else 1)


def find_grid(database: Database, table: str, date: Column) -> Grid | None:
    """Return the grid, coarser than days, on which nearly all of a column's dates lie."""
    timestamp = column_sql(database, table, date)
    if date.has_hours:
        (round_share,) = database.row(
            f"""SELECT avg((ts % {QUARTER_HOUR} = 0)::INTEGER)
                FROM (SELECT {timestamp} AS ts FROM {quote(table)} LIMIT {SAMPLED_ROWS})"""
        )
        if (round_share or 0) < MIN_SHARE_ON_GRID:
            return None
    stored = quote_all(date.parts or [date.name])
    # Equal values are counted first, so that each is parsed once.
    counted = database.arrow(
        f"""SELECT {nearest_midnight_sql(timestamp)} // {DAY} AS "#day", sum("#n")::BIGINT AS n
            FROM (SELECT {stored}, count(*) AS "#n" FROM {quote(table)} GROUP BY ALL)
            WHERE "#day" IS NOT NULL GROUP BY 1 ORDER BY 1"""
    )
    days, n_rows = (column.to_numpy() for column in counted.columns)
    if len(days) < 2:
        return None
    return _grid_of_months(days, n_rows) or _grid_of_days(days, n_rows)


def _grid_of_months(days: Ints, n_rows: Ints) -> Grid | None:
    months = days.astype("M8[D]").astype("M8[M]")
    days_into_month = days - months.astype("M8[D]").astype(np.int64)
    on_grid = _commonest(days_into_month, n_rows)
    if on_grid is None:
        return None
    # A period divides a year, whatever gaps the data has.
    step = np.gcd.reduce(np.diff(months[on_grid].astype(np.int64)), initial=12)
    return Grid(int(step), "month", is_first_of_month=not days_into_month[on_grid].any())


def _grid_of_days(days: Ints, n_rows: Ints) -> Grid | None:
    step = int(np.median(np.diff(days)))
    if step < 2 or _commonest(days % step, n_rows) is None:
        return None
    return Grid(step, "day")


def _commonest(offsets: Ints, n_rows: Ints) -> Mask | None:
    """Mark the dates with the commonest offset, if they are several and hold nearly all rows."""
    is_commonest = offsets == np.bincount(offsets, n_rows).argmax()
    holds_rows = n_rows[is_commonest].sum() >= MIN_SHARE_ON_GRID * n_rows.sum()
    return is_commonest if holds_rows and is_commonest.sum() > 1 else None
