"""The time that a table's rows cover."""

import time
from typing import NamedTuple

from relnet.schema.times import POS_INF_TIME, TimeSource, timestamp_sql
from relnet.schema.values import DAY
from relnet.sources.database import Database
from relnet.sources.sql import quote

# A date from this one on is a placeholder, even in data that lie in the future.
YEAR_2200 = 84_006 * DAY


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
    first, last = database.row(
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
            SELECT min(row_time),
                   max(row_time) FILTER (row_time <= ends[2] + (ends[2] - ends[1]) // 2)
            FROM past, bulk"""
    )
    if first is None:
        return None
    return Span(first, last + 1)
