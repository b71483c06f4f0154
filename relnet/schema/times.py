"""When a row came to be: by its table's time column, or by the dated row that it belongs to."""

from dataclasses import replace
from functools import cache

from relnet.schema import names
from relnet.schema.columns import Column, column_sql, judge_columns, state_column
from relnet.schema.periods import Periods
from relnet.schema.schema import Schema
from relnet.schema.time_choice import MOST_ROWS, TimeChoice, TimeChooser
from relnet.schema.timestamps import NEG_INF_TIME, POS_INF_TIME, TimeSource, timestamp_sql
from relnet.settings import as_list
from relnet.sources.catalog import Link
from relnet.sources.sql import quote

__all__ = ["MOSTLY_FILLED", "NEG_INF_TIME", "POS_INF_TIME", "TimeSource", "Times", "timestamp_sql"]

# A date can serve as a cutoff if more than this share of the rows have it.
MOSTLY_FILLED = 0.9
# A row inherits a date across at most this many links.
INHERITED_HOPS = 3
# A parent with more rows below it than this, on average, is older than they are, as a shop is.
MAX_ROWS_MADE_TOGETHER = 32


class Times:
    """The time column of each table, and the dates that rows inherit along `links`.

    The `barred` pairs of a table and a column date no rows, unless the user states that they do.
    """

    def __init__(
        self, schema: Schema, links: list[Link], barred: frozenset[tuple[str, str]] = frozenset()
    ) -> None:
        self._schema = schema
        self._links = links
        self._barred = barred
        self._chooser = TimeChooser(schema, links, self.reliable)
        self._periods = Periods(schema, links, self._detail_time_sources)
        self._choices: dict[str, TimeChoice] = {}
        self._time_sources: dict[str, TimeSource | None] = {}
        # Many paths ask about the same table.
        self._usable_dates = cache(self._find_usable_dates)
        self._audit_stamp = cache(self._choose_audit_stamp)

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
        """Return the column that tells when a table's rows came to be, if it has one.

        An audit stamp is none, unless the user states it.
        """
        column = self._choice(table).column
        # With a single date, there is no end of a period to look for.
        if column is None or len(self._usable_dates(table)) == 1:
            return column
        time_source = self._time_source(table)
        return time_source.column if time_source else None

    def start(self, time_source: TimeSource) -> TimeSource:
        """Return the date on which a time source's period starts, or else the date as it stands."""
        column = self._choice(time_source.table).column
        assert column is not None
        return TimeSource(time_source.table, column, time_source.links)

    def passed_over(self, table: str) -> tuple[str, ...]:
        """Say in words why each date that is earlier than the time column does not date a table."""
        return self._choice(table).passed_over

    def filled_share(self, table: str, column: Column) -> float:
        """Return the share of a table's rows that have a value in this column."""
        if not column.has_missing:
            return 1.0
        database = self._schema.database
        timestamp = column_sql(database, table, column)
        (n_filled,) = database.row(f"SELECT count({timestamp}) FROM {quote(table)}")
        return n_filled / database.row_count(table)

    def reliable(self, table: str, share: float = MOST_ROWS) -> TimeSource | None:
        """Return a table's time column if more than `share` of its rows have a date there.

        A date that most rows lack marks something that befell them, not their beginning.
        """
        time_source = self._time_source(table)
        if time_source and self.filled_share(table, time_source.column) > share:
            return time_source
        return None

    def time_sources(
        self, table: str, apart_from: Link | None = None, owner: Link | None = None
    ) -> tuple[TimeSource, ...]:
        """Return a table's time column, or else its inherited dates, of which the latest counts.

        `owner` is the link down which the rows are reached, and is `apart_from` unless given.
        Only where there is one can an audit stamp be among the dates.
        """
        if time_source := self._time_source(table):
            return (time_source,)
        inherited = self.inherited(table, apart_from)
        owner = owner or apart_from
        stamp = self.audit_stamp(owner) if owner else None
        return (*inherited, stamp) if stamp else inherited

    def audit_stamp(self, owner: Link) -> TimeSource | None:
        """Return the audit stamp that dates the sets below a link, if nothing better does.

        A row is never newer than its stamp, so the stamp may hide it too long, but cannot leak it.
        """
        return self._audit_stamp(owner)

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
                time_sources.append(replace(parent_time, links=links))
            elif len(links) < INHERITED_HOPS:
                time_sources.extend(self.inherited(link.parent, via=links))
        return tuple(time_sources)

    def _time_source(self, table: str) -> TimeSource | None:
        """Return the table's own time source, which for a summary is the end of its period."""
        if table not in self._time_sources:
            column = self._choice(table).column
            time_source = TimeSource(table, column) if column else None
            # It is stored before it is checked, because the check may ask for it again.
            self._time_sources[table] = time_source
            if time_source and not self._schema.stated[table].time:
                time_source = self._periods.known_from(time_source, self._usable_dates(table))
            self._time_sources[table] = time_source
        return self._time_sources[table]

    def _choice(self, table: str) -> TimeChoice:
        if table not in self._choices:
            # Where links form a cycle, the table inherits nothing from itself meanwhile.
            self._choices[table] = TimeChoice(None)
            self._choices[table] = self._choose_time_column(table)
            self._time_sources.pop(table, None)
        return self._choices[table]

    def _choose_time_column(self, table: str) -> TimeChoice:
        """Return the stated time column, or else the earliest date that can mark a row's making."""
        stated = self._schema.stated[table].time
        if stated == "none":
            return TimeChoice(None)
        if stated:
            for column in self.dates(table):
                if column.name == stated:
                    return TimeChoice(column)
            return TimeChoice(state_column(self._schema.database, table, stated, "date"))
        choice = self._chooser.choose(table, self._usable_dates(table))
        if choice.column and self._is_rare_ending(table, choice.column) and self.inherited(table):
            # An item is as old as its order, not as its rare `returned_at`.
            return choice._replace(column=None)
        return choice

    def _is_rare_ending(self, table: str, column: Column) -> bool:
        """Tell whether a date marks an ending that most rows have not had."""
        return names.names_an_ending(column.name) and self.filled_share(table, column) <= MOST_ROWS

    def _find_usable_dates(self, table: str) -> list[Column]:
        """Return the dates that could tell when a row is known, audit stamps among them."""
        known_in_advance = as_list(self._schema.stated[table].known_in_advance)
        return [
            column
            for column in self.dates(table)
            if column.spans_days
            and not names.names_a_birth(column.name)
            and column.name not in known_in_advance
            and (table, column.name) not in self._barred
        ]

    def _choose_audit_stamp(self, owner: Link) -> TimeSource | None:
        table = owner.table
        if self._schema.stated[table].time or self.column(table):
            return None
        stamp = self._chooser.choose_audit_stamp(owner, self._usable_dates(table))
        if stamp is None:
            return None
        row_count = self._schema.database.row_count
        for source in self.inherited(table, apart_from=owner):
            # An item is as old as its order, whenever it was last touched.
            if row_count(table) <= MAX_ROWS_MADE_TOGETHER * row_count(source.table):
                return None
        return TimeSource(table, stamp)

    def _detail_time_sources(self, owner: Link) -> tuple[TimeSource, ...]:
        """Return the dates, as they stand, of the rows below a link that a summary may add up."""
        if column := self._choice(owner.table).column:
            return (TimeSource(owner.table, column),)
        return self.inherited(owner.table, apart_from=owner)
