"""When a row came to be: by its table's time column, or by the dated row that it belongs to."""

from dataclasses import dataclass
from typing import NamedTuple

from relnet.schema import names, values
from relnet.schema.columns import Column, column_sql, judge_columns, state_column
from relnet.schema.links import join_condition
from relnet.schema.schema import Schema
from relnet.settings import as_list
from relnet.sources.catalog import Link
from relnet.sources.database import Database
from relnet.sources.sql import ROW, quote

# This is the timestamp of a NULL date, which is later than any cutoff.
POS_INF_TIME = 2**62
# This is the timestamp of a row that belongs to no dated row, which is earlier than any cutoff.
NEG_INF_TIME = -POS_INF_TIME
# A date can serve as a cutoff if more than this share of the rows have it.
MOSTLY_FILLED = 0.9
# A row inherits a date across at most this many links.
INHERITED_HOPS = 3


@dataclass(frozen=True)
class TimeSource:
    """A date column, of the row itself or of the row that these links lead up to."""

    table: str
    column: Column
    links: tuple[Link, ...] = ()

    def __str__(self) -> str:
        return f"{self.table}.{self.column.name}"


class TimestampSql(NamedTuple):
    """SQL for a row's timestamp, and the joins that it needs in the FROM clause."""

    joins: str
    timestamp: str


class Times:
    """The time column of each table, and the dates that rows inherit along `links`."""

    def __init__(self, schema: Schema, links: list[Link]) -> None:
        self._schema = schema
        self._links = links
        self._time_columns: dict[str, Column | None] = {}

    def dates(self, table: str) -> list[Column]:
        """Return every date column of a table.

        Ignored columns and keys are among them: they are no inputs, but still date the row.
        """
        database = self._schema.database
        attributes = self._schema.columns(table)
        key_names = [
            name
            for name in database.tables[table].types
            if name not in attributes and self._schema.may_date(table, name)
        ]
        keys = judge_columns(database, table, key_names, stated={}, trusted=tuple(key_names))
        return [column for column in (attributes | keys).values() if column.kind == "date"]

    def column(self, table: str) -> Column | None:
        """Return the column that tells when a table's rows came to be, if it has one."""
        if table not in self._time_columns:
            # The choice is stored before it is checked, because the check asks for it again.
            self._time_columns[table] = self._choose_time_column(table)
            if self._has_only_a_rare_ending(table) and self.inherited(table):
                # An item is as old as its order, not as its rare `returned_at`.
                self._time_columns[table] = None
        return self._time_columns[table]

    def filled_share(self, table: str, column: Column) -> float:
        """Return the share of a table's rows that have a value in this column."""
        if not column.has_missing:
            return 1.0
        database = self._schema.database
        timestamp = column_sql(database, table, column)
        (n_filled,) = database.row(f"SELECT count({timestamp}) FROM {quote(table)}")
        return n_filled / database.row_count(table)

    def reliable(self, table: str, share: float = 0.5) -> TimeSource | None:
        """Return a table's time column if more than `share` of its rows have a date there.

        A date that most rows lack marks something that befell them, not their beginning.
        """
        column = self.column(table)
        if column and self.filled_share(table, column) > share:
            return TimeSource(table, column)
        return None

    def time_sources(self, table: str, apart_from: Link | None = None) -> tuple[TimeSource, ...]:
        """Return a table's time column, or else its inherited dates, of which the latest counts."""
        if column := self.column(table):
            return (TimeSource(table, column),)
        return self.inherited(table, apart_from)

    def inherited(
        self, table: str, apart_from: Link | None = None, via: tuple[Link, ...] = ()
    ) -> tuple[TimeSource, ...]:
        """Return the nearest reliable date up each of a table's links, except `apart_from`.

        `via` holds the links that have been climbed to reach this table.
        """
        time_sources: list[TimeSource] = []
        visited = {table, *(link.table for link in via)}
        for link in self._links:
            if link.table != table or link == apart_from or link.parent in visited:
                continue
            links = (*via, link)
            if parent_time := self.reliable(link.parent):
                time_sources.append(TimeSource(link.parent, parent_time.column, links))
            elif len(links) < INHERITED_HOPS:
                time_sources.extend(self.inherited(link.parent, via=links))
        return tuple(time_sources)

    def _has_only_a_rare_ending(self, table: str) -> bool:
        """Tell whether the inferred time column marks an ending that most rows have not had."""
        column = self.column(table)
        if column is None or self._schema.stated[table].time:
            return False
        return names.names_an_ending(column.name) and not self.reliable(table)

    def _choose_time_column(self, table: str) -> Column | None:
        """Return the stated time column, or else the earliest date that can mark a row's making."""
        stated = self._schema.stated[table]
        if stated.time == "none":
            return None
        dates = self.dates(table)
        if stated.time:
            for column in dates:
                if column.name == stated.time:
                    return column
            return state_column(self._schema.database, table, stated.time, "date")
        candidates = [
            column
            for column in dates
            if column.spans_days
            and not names.names_an_audit_or_birth(column.name)
            and column.name not in as_list(stated.known_in_advance)
        ]
        if not candidates:
            return None
        return self._most_often_earliest(table, candidates)

    def _most_often_earliest(self, table: str, dates: list[Column]) -> Column:
        if len(dates) == 1:
            return dates[0]
        database = self._schema.database
        timestamps = ", ".join(
            f"{column_sql(database, table, column)} AS c{i}" for i, column in enumerate(dates)
        )
        n_rows_earliest = database.row(
            f"""SELECT count_if(COLUMNS('^c') = earliest) FROM
                (SELECT *, least(*COLUMNS(*)) AS earliest
                 FROM (SELECT {timestamps} FROM {quote(table)}))"""
        )
        return dates[n_rows_earliest.index(max(n_rows_earliest))]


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
        if as_seen:
            timestamp = _end_of_day_sql(timestamp)
        is_unlinked = " OR ".join(null_links) or "false"
        timestamps.append(
            f"CASE WHEN NOT ({is_unlinked}) THEN coalesce({timestamp}, {POS_INF_TIME}) END"
        )
    return TimestampSql(" ".join(joins), f"greatest({', '.join(timestamps)})")


def _is_null_link_sql(database: Database, link: Link, alias: str) -> str:
    """Return a condition that holds where the row `alias` exists and its link names no parent."""
    null_keys = []
    for column in link.columns:
        key = values.as_key(f"{alias}.{quote(column)}", database.stored_type(link.table, column))
        null_keys.append(f"{key} IS NULL")
    return f"({alias}.{ROW} IS NOT NULL AND ({' OR '.join(null_keys)}))"


def _end_of_day_sql(timestamp: str) -> str:
    """Move a timestamp at midnight to the last microsecond of its day, and leave any other."""
    is_midnight = f"({timestamp}) % {values.DAY} = 0"
    return f"({timestamp}) + CASE WHEN {is_midnight} THEN {values.DAY - 1} ELSE 0 END"
