"""When a row came to be: by its table's time column, or by the dated row that it belongs to."""

from dataclasses import dataclass

from relnet.schema import names, values
from relnet.schema.columns import Column, column_sql, judge_columns, state_column
from relnet.schema.links import join_condition
from relnet.schema.schema import Schema
from relnet.settings import as_list
from relnet.sources.catalog import Link
from relnet.sources.database import Database
from relnet.sources.sql import ROW, quote

POS_INF_TIME = 2**62  # the moment of a NULL date: later than any cutoff
NEG_INF_TIME = -POS_INF_TIME  # and of a row that belongs to no dated row
MOSTLY_FILLED = 0.9
INHERITED_HOPS = 3


@dataclass(frozen=True)
class TimeSource:
    """A date column, of the row itself or of the row that these links lead up to."""

    table: str
    column: Column
    links: tuple[Link, ...] = ()

    def __str__(self) -> str:
        return f"{self.table}.{self.column.name}"


class Times:
    def __init__(self, schema: Schema, links: list[Link]) -> None:
        self._schema, self._links = schema, links
        self._columns: dict[str, Column | None] = {}

    def dates(self, table: str) -> list[Column]:
        """Ignored columns and keys are among them: they are no inputs, but still date the row."""
        schema, judged = self._schema, self._schema.columns(table)
        keys = [
            c
            for c in schema.database.tables[table].types
            if c not in judged and schema.may_date(table, c)
        ]
        judged = judged | judge_columns(schema.database, table, keys, {}, tuple(keys))
        return [column for column in judged.values() if column.kind == "date"]

    def column(self, table: str) -> Column | None:
        if table not in self._columns:
            self._columns[table] = column = self._earliest(table)
            # An item is as old as its order, not as its rare `returned_at`.
            befalls = (
                column
                and names.names_an_ending(column.name)
                and not self._schema.stated[table].time
            )
            if befalls and not self.reliable(table) and self.inherited(table):
                self._columns[table] = None
        return self._columns[table]

    def filled_share(self, table: str, column: Column) -> float:
        if not column.has_missing:
            return 1.0
        database = self._schema.database
        query = f"SELECT count({column_sql(database, table, column)}) FROM {quote(table)}"
        return database.row(query)[0] / database.row_count(table)

    def reliable(self, table: str, share: float = 0.5) -> TimeSource | None:
        """A date that most rows lack marks something that befell them, not their beginning."""
        column = self.column(table)
        return (
            TimeSource(table, column)
            if column and self.filled_share(table, column) > share
            else None
        )

    def time_sources(self, table: str, apart_from: Link | None = None) -> tuple[TimeSource, ...]:
        """A row is as late as the latest of these."""
        if column := self.column(table):
            return (TimeSource(table, column),)
        return self.inherited(table, apart_from)

    def inherited(
        self, table: str, apart_from: Link | None = None, via: tuple[Link, ...] = ()
    ) -> tuple[TimeSource, ...]:
        found: list[TimeSource] = []
        visited = {table, *(link.table for link in via)}
        for link in self._links:
            if link.table != table or link == apart_from or link.parent in visited:
                continue
            if own := self.reliable(link.parent):
                found.append(TimeSource(own.table, own.column, (*via, link)))
            elif len(via) + 1 < INHERITED_HOPS:
                found += self.inherited(link.parent, None, (*via, link))
        return tuple(found)

    def _earliest(self, table: str) -> Column | None:
        database, stated = self._schema.database, self._schema.stated[table]
        if stated.time == "none":
            return None
        dates = self.dates(table)
        if stated.time:
            known = [column for column in dates if column.name == stated.time]
            return known[0] if known else state_column(database, table, stated.time, "date")
        dates = [
            column
            for column in dates
            if column.spans_days
            and not names.names_an_audit_or_birth(column.name)
            and column.name not in as_list(stated.known_in_advance)
        ]
        if len(dates) < 2:
            return next(iter(dates), None)
        moments = ", ".join(
            f"{column_sql(database, table, c)} AS c{i}" for i, c in enumerate(dates)
        )
        firsts = database.row(
            f"""SELECT count_if(COLUMNS('^c') = first) FROM
                (SELECT *, least(*COLUMNS(*)) AS first
                 FROM (SELECT {moments} FROM {quote(table)}))"""
        )
        return dates[firsts.index(max(firsts))]


def timestamp_sql(
    database: Database, time_sources: tuple[TimeSource, ...], alias: str, as_seen: bool = True
) -> tuple[str, str]:
    """The joins that the time_sources need, and SQL for the moment of the row `alias`.

    It is POS_INF_TIME where a date is NULL or a link dangles, and NULL where every link is NULL.
    `as_seen` moves a date with no time of day to that day's end.
    """
    joins, moments = [], []
    for number, clock in enumerate(time_sources):
        here, unlinked = alias, ["false"]
        for hop, link in enumerate(clock.links):
            there = f"{alias}_{number}_{hop}"
            condition = join_condition(database, link, here, there)
            joins.append(f"LEFT JOIN {quote(link.parent)} {there} ON {condition}")
            keys = (
                values.as_key(f"{here}.{quote(c)}", database.stored_type(link.table, c))
                for c in link.columns
            )
            unlinked.append(
                f"({here}.{ROW} IS NOT NULL AND ({' OR '.join(f'{key} IS NULL' for key in keys)}))"
            )
            here = there
        moment = column_sql(database, clock.table, clock.column, here)
        if as_seen:
            moment = f"({moment}) + ({values.DAY} - 1) * (({moment}) % {values.DAY} = 0)::BIGINT"
        moments.append(
            f"CASE WHEN NOT ({' OR '.join(unlinked)}) THEN coalesce({moment}, {POS_INF_TIME}) END"
        )
    return " ".join(joins), f"greatest({', '.join(moments)})"
