"""Compare the numbers of a summary with the totals of the detail rows that it may add up.

The comparison is by correlation, since a summary may count only some rows, or price their units.
"""

from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from relnet.array_types import Floats
from relnet.schema.columns import column_sql
from relnet.schema.links import join_condition
from relnet.schema.samples import sampled_sets_sql
from relnet.schema.schema import Schema
from relnet.schema.timestamps import TimeSource, known_timestamp_sql, nearest_midnight_sql
from relnet.schema.values import DAY
from relnet.sources.catalog import Link
from relnet.sources.sql import ROW, quote

# At most this many of each table's numbers are compared.
MAX_NUMBERS = 32
# The comparison needs this many periods, and takes no more than that many.
MIN_PERIODS = 20
MAX_PERIODS = 2000
# A number adds up a window if a total explains this share of its variance.
MIN_EXPLAINED = 0.3
# The other window must also leave this many times as much of it unexplained.
MIN_ADVANTAGE = 1.5

# A window is a row's period, or the equally long time just before it.
Window = Literal["within", "before"]


class Period(NamedTuple):
    """SQL for the start of a row's period, and for the first moment after it."""

    start: str
    stop: str


def windows_added_up(
    schema: Schema, owner: Link, period: Period, detail: Link, time_sources: tuple[TimeSource, ...]
) -> set[Window]:
    """Return each window whose totals explain a number clearly better than the other's do.

    `owner` leads from the summary, and `detail` from the rows that `time_sources` date, to the
    same parent.
    """
    if not _numbers_sql(schema, owner.table, "s"):
        return set()
    schema.load(owner.parent)
    totals = schema.database.arrow(_totals_sql(schema, owner, period, detail, time_sources))
    if totals.num_rows < MIN_PERIODS:
        return set()
    within, before = (_explained(totals, window) for window in ("within", "before"))
    windows: set[Window] = set()
    if _is_clearly_better(within, before):
        windows.add("within")
    if _is_clearly_better(before, within):
        windows.add("before")
    return windows


def _totals_sql(
    schema: Schema, owner: Link, period: Period, detail: Link, time_sources: tuple[TimeSource, ...]
) -> str:
    """Return a query with a row for each owner and period: its numbers, and its windows' totals."""
    database = schema.database
    numbers = _numbers_sql(schema, owner.table, "s")
    addends = ["1", *_numbers_sql(schema, detail.table, "d")]
    number_sums = ", ".join(f'sum({sql}) AS "#number{i}"' for i, sql in enumerate(numbers))
    addend_sums = ", ".join(f'sum({sql})::DOUBLE AS "#x{i}"' for i, sql in enumerate(addends))
    time_joins, timestamp = known_timestamp_sql(database, time_sources, "d")
    parents = f"{quote(owner.parent)} p"
    # The details are added up by day first, so that an owner of millions of rows costs no more.
    return f"""
        WITH periods AS (
            SELECT p.{ROW} AS "#parent", "#start", "#stop", {number_sums}
            FROM (SELECT *, {nearest_midnight_sql(period.start)} AS "#start",
                         {nearest_midnight_sql(period.stop)} AS "#stop"
                  FROM {sampled_sets_sql(owner)}) s
            JOIN {parents} ON {join_condition(database, owner, "s", "p")}
            WHERE "#stop" > "#start" GROUP BY ALL ORDER BY 1, 2, 3 LIMIT {MAX_PERIODS}
        ), days AS (
            SELECT p.{ROW} AS "#parent", {timestamp} // {DAY} * {DAY} AS "#day", {addend_sums}
            FROM {parents} JOIN {quote(detail.table)} d
            ON {join_condition(database, detail, "d", "p")} {time_joins}
            WHERE p.{ROW} IN (SELECT "#parent" FROM periods) GROUP BY ALL
        )
        SELECT any_value(COLUMNS('^#number')),
               sum(COLUMNS('^#x.*') * ("#day" >= "#start")::INTEGER) AS '#within\\0',
               sum(COLUMNS('^#x.*') * ("#day" < "#start")::INTEGER) AS '#before\\0'
        FROM periods LEFT JOIN days ON periods."#parent" = days."#parent"
             AND "#day" >= 2 * "#start" - "#stop" AND "#day" < "#stop"
        GROUP BY periods."#parent", "#start", "#stop" """


def _numbers_sql(schema: Schema, table: str, alias: str) -> list[str]:
    numbers = [column for column in schema.columns(table).values() if column.kind == "number"]
    return [column_sql(schema.database, table, column, alias) for column in numbers[:MAX_NUMBERS]]


def _explained(totals: pa.Table, window: str) -> Floats:
    """Return the share of each number's variance that the best total of a window explains."""
    numbers, window_totals = _columns(totals, "#number"), _columns(totals, f"#{window}")
    # A constant has no correlation, and explains nothing.
    with np.errstate(invalid="ignore", divide="ignore"):
        correlations = np.corrcoef(numbers, window_totals)[: len(numbers), len(numbers) :]
    return np.square(np.nan_to_num(correlations)).max(axis=1)


def _columns(totals: pa.Table, prefix: str) -> Floats:
    names = [name for name in totals.column_names if name.startswith(prefix)]
    return np.array([totals[name].fill_null(0).to_numpy() for name in names])


def _is_clearly_better(explained: Floats, by_other_window: Floats) -> bool:
    """Tell whether one window explains any of the numbers clearly better than the other."""
    # The small margin keeps rounding from deciding between two perfect fits.
    unexplained = 1 - explained + 1e-6
    is_better = 1 - by_other_window > MIN_ADVANTAGE * unexplained
    return bool(np.any(is_better & (explained >= MIN_EXPLAINED)))
