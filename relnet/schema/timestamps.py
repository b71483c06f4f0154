"""The date from which a row is known, and the SQL that reads it."""

from dataclasses import dataclass
from typing import NamedTuple

from relnet.schema import values
from relnet.schema.columns import Column, column_sql
from relnet.schema.links import is_of_type_sql, join_condition
from relnet.sources.catalog import Link
from relnet.sources.database import Database
from relnet.sources.sql import ROW, literal, quote

# This is the timestamp of a NULL date, which is later than any cutoff.
POS_INF_TIME = 2**62
# This is the timestamp of a row that belongs to no dated row, which is earlier than any cutoff.
NEG_INF_TIME = -POS_INF_TIME


@dataclass(frozen=True)
class TimeSource:
    """A date column, of the row itself or of the row that these links lead up to."""

    table: str
    column: Column
    links: tuple[Link, ...] = ()
    ends_period: bool = False  # The row sums up a period, which may still be open.
    shift: str = ""  # This SQL interval leads from the date to that period's last day.

    def __str__(self) -> str:
        return f"{self.table}.{self.column.name}"


class TimestampSql(NamedTuple):
    """SQL for a row's timestamp, and the joins that it needs in the FROM clause."""

    joins: str
    timestamp: str


def timestamp_sql(
    database: Database, time_sources: tuple[TimeSource, ...], alias: str, as_seen: bool = True
) -> TimestampSql:
    """Return SQL for the timestamp of the row `alias`, which is the latest of its time sources.

    It is POS_INF_TIME where a date is NULL or a link dangles, and NULL where every link is NULL.
    `as_seen` moves a date with no time of day to that day's end.
    """
    joins = []
    timestamps = []
    for number, time_source in enumerate(time_sources):
        row = alias
        null_links = []
        for hop, link in enumerate(time_source.links):
            parent = f"{alias}_{number}_{hop}"
            condition = join_condition(database, link, row, parent)
            joins.append(f"LEFT JOIN {quote(link.parent)} {parent} ON {condition}")
            null_links.append(_is_null_link_sql(database, link, row))
            row = parent
        timestamp = column_sql(database, time_source.table, time_source.column, row)
        if time_source.shift:
            timestamp = shifted_sql(timestamp, time_source.shift)
        if as_seen:
            timestamp = _end_of_day_sql(timestamp)
        is_unlinked = " OR ".join(null_links) or "false"
        timestamps.append(
            f"CASE WHEN NOT ({is_unlinked}) THEN coalesce({timestamp}, {POS_INF_TIME}) END"
        )
    return TimestampSql(" ".join(joins), f"greatest({', '.join(timestamps)})")


def nearest_midnight_sql(timestamp: str) -> str:
    """Round a timestamp to a day, because a period may begin at midnight in another time zone."""
    return f"(round(({timestamp}) / {values.DAY})::BIGINT * {values.DAY})"


def shifted_sql(timestamp: str, interval: str) -> str:
    """Move the day of a timestamp by an SQL interval, such as "3 months"."""
    day = f"make_timestamp({nearest_midnight_sql(timestamp)})"
    return f"epoch_us({day} + {literal(interval)}::INTERVAL)"


def _is_null_link_sql(database: Database, link: Link, alias: str) -> str:
    """Return a condition that holds where the row `alias` exists and its link names no parent."""
    null_keys = []
    for column in link.columns:
        key = values.as_key(f"{alias}.{quote(column)}", database.stored_type(link.table, column))
        null_keys.append(f"{key} IS NULL")
    if link.of_type:
        null_keys.append(f"({is_of_type_sql(database, link, alias)}) IS NOT TRUE")
    return f"({alias}.{ROW} IS NOT NULL AND ({' OR '.join(null_keys)}))"


def _end_of_day_sql(timestamp: str) -> str:
    """Move a timestamp at midnight to the last microsecond of its day, and leave any other."""
    is_midnight = f"({timestamp}) % {values.DAY} = 0"
    return f"({timestamp}) + CASE WHEN {is_midnight} THEN {values.DAY - 1} ELSE 0 END"


def known_timestamp_sql(
    database: Database, time_sources: tuple[TimeSource, ...], alias: str
) -> TimestampSql:
    """Return SQL for a row's timestamp as it is stored, which is NULL where it has none."""
    joins, timestamp = timestamp_sql(database, time_sources, alias, as_seen=False)
    return TimestampSql(joins, f"nullif({timestamp}, {POS_INF_TIME})")
