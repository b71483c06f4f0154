"""The time that a table's rows cover."""

import time
from typing import NamedTuple

import numpy as np

from relnet.array_types import Ints
from relnet.schema.times import POS_INF_TIME, TimeSource, timestamp_sql
from relnet.schema.values import DAY
from relnet.sources.database import Database
from relnet.sources.sql import quote

# A date from this one on is a placeholder, even in data that lie in the future.
YEAR_2200 = 84_006 * DAY
# Up to this many rows at an end of the data can be typing errors, or this share if it is more.
FEW_ROWS = 5
FEW_ROWS_SHARE = 0.001
# They are, if a silence sets them apart in which this many rows would have been expected.
MIN_MISSING_ROWS = 20
# A silence is compared with the pace of this many days that have rows, just before it.
RECENT_DAYS = 10


class Span(NamedTuple):
    """The time of a table's first row, and the time just after its last."""

    start: int
    end: int


def data_span(database: Database, table: str, time_sources: tuple[TimeSource, ...]) -> Span | None:
    """Return the time that a table's rows cover, or None if none of them has a date."""
    joins, timestamp = timestamp_sql(database, time_sources, "t")
    now = int(time.time() * 1e6)
    # A few rows far out, or dated after today, are typing errors and plans: not where data ends.
    # Dates after today count only if most of the rows have one.
    days = database.arrow(
        f"""WITH dated AS (
                FROM (SELECT {timestamp} AS row_time FROM {quote(table)} t {joins})
                WHERE row_time < {POS_INF_TIME}
            ), past AS (
                FROM dated
                WHERE row_time < {now + DAY}
                   OR (row_time < {YEAR_2200} AND (SELECT median(row_time) FROM dated) > {now})
            ), bulk AS (
                SELECT quantile_disc(row_time, [0.01, 0.99]) AS ends FROM past
            )
            SELECT floor(row_time / {DAY})::BIGINT AS day, count(*), min(row_time), max(row_time)
            FROM past, bulk WHERE row_time <= ends[2] + (ends[2] - ends[1]) // 2
            GROUP BY day ORDER BY day"""
    )
    if not len(days):
        return None
    day, n_rows, first, last = (column.to_numpy() for column in days.columns)
    n_early = _count_stray_days(-day[::-1], n_rows[::-1])
    n_late = _count_stray_days(day, n_rows)
    return Span(int(first[n_early]), int(last[-1 - n_late]) + 1)


def _count_stray_days(days: Ints, n_rows: Ints) -> int:
    """Count the last of these ascending days that hold nothing but mistyped dates.

    Those are a few rows, fewer than on a usual day, after a silence that is far longer than the
    pauses before it. A tail that thins out, a quiet week and a season's first day are not.
    """
    few = max(FEW_ROWS, FEW_ROWS_SHARE * n_rows.sum())
    n_candidates = int(np.searchsorted(np.cumsum(n_rows[::-1]), few, side="right"))
    for n_days in range(min(n_candidates, len(days) // 3), 0, -1):
        cut = len(days) - n_days
        recent = slice(max(0, cut - RECENT_DAYS), cut)
        pauses = np.diff(days[recent])
        silence = days[cut] - days[cut - 1]
        n_missing = (silence - 1) * n_rows[recent][1:].sum() / pauses.sum()
        is_thin = n_rows[cut:].max() <= max(FEW_ROWS, np.median(n_rows[recent]) / 2)
        if is_thin and silence > 2 * pauses.max() and n_missing >= MIN_MISSING_ROWS:
            return n_days
    return 0
