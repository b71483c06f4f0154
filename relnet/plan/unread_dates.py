"""Stop a fit whose cutoff would be lost, or would hide nothing, because a date is not read."""

from collections.abc import Iterator

from relnet.errors import RelnetError, listing, option
from relnet.plan.tree import Forecast, Node
from relnet.schema import names
from relnet.schema.date_patterns import looks_like_date
from relnet.schema.date_suspects import (
    Suspect,
    misplaced_dates,
    open_columns,
    possible_dates,
    unread_dates,
)
from relnet.schema.day_counts import names_a_unit, unit_of
from relnet.schema.profile import profile_text
from relnet.schema.ranges import date_range, number_ranges
from relnet.schema.schema import Schema
from relnet.schema.spellings import DAY_COUNT
from relnet.schema.times import Times, TimeSource
from relnet.schema.values import DAY
from relnet.settings import Settings

# Counts up to this may be days of the month or of the week.
LONGEST_MONTH = 31 * DAY


def check_dates_are_read(
    schema: Schema,
    times: Times,
    settings: Settings,
    root: Node,
    cutoff: TimeSource | None,
    forecast: Forecast | None,
) -> None:
    """Fail if the tables below `root` have dates that a cutoff needs and cannot use."""
    if (settings.time or "").casefold() == "none":
        return
    check = _DateCheck(schema, times, settings, root)
    if forecast and forecast.time_sources[0].column.format == DAY_COUNT:
        _check_counts_days(forecast.time_sources[0])
    if reference := (forecast.time_sources[0] if forecast else cutoff):
        check.against(reference)
    else:
        check.without_cutoff()


def check_table_is_read(schema: Schema, table: str) -> None:
    """Fail if a table that has to be dated, and is not, has a column that looks like dates."""
    for suspect in unread_dates(schema, table, None):
        raise _unread_error(schema, suspect, choices="")


class _DateCheck:
    def __init__(self, schema: Schema, times: Times, settings: Settings, root: Node) -> None:
        self._schema = schema
        self._times = times
        self._settings = settings
        self._target = root.table
        self._linked = list(dict.fromkeys(_tables_that_may_follow(root, is_ancestor=True)))
        self._ancestors = list(dict.fromkeys(_ancestors(root)))

    def against(self, reference: TimeSource) -> None:
        """Fail unless every linked table can be compared with the dates of a cutoff."""
        is_count = reference.column.format == DAY_COUNT
        for table in self._linked:
            if column := self._times.column(table):
                self._check_comparable(TimeSource(table, column), reference)
            if is_count and table != reference.table:
                self._check_count_is_clear(table, reference)
        # A parent's date is the cutoff only for want of the target's own.
        is_inherited = reference.links and not (self._settings.time or self._settings.forecast)
        tables = [self._target, *self._linked] if is_inherited and self._linked else self._linked
        self._refuse(self._first_suspect(tables, reference))

    def without_cutoff(self) -> None:
        """Fail if the fit would have a cutoff, were the dates on both sides of a link read."""
        if not self._linked:
            return
        if dates := self._times.time_sources(self._target):
            cutoffs = [each for each in dates if not names.names_a_beginning(each.column.name)]
            if cutoffs:
                self._refuse(self._first_suspect(self._linked, cutoffs[0]))
            return
        dated = next(filter(None, map(self._times.reliable, self._linked)), None)
        suspect = self._first_suspect(self._ancestors, dated)
        is_cutoff = suspect and not names.names_a_beginning(suspect.column)
        if is_cutoff and (dated or self._first_suspect(self._linked, None)):
            self._refuse(suspect)
        if not dated and not self._is_settled(self._target):
            # Both sides may hold bare numbers, under names that say nothing.
            for source in possible_dates(self._schema, self._target):
                if self._first_suspect(self._linked, source):
                    problem = "has numbers that could be dates, as a linked table has"
                    self._refuse(Suspect(source.table, source.column.name, problem))

    def _first_suspect(self, tables: list[str], reference: TimeSource | None) -> Suspect | None:
        for table in tables:
            if not self._is_settled(table):
                for suspect in unread_dates(self._schema, table, reference):
                    return suspect
        return None

    def _is_settled(self, table: str) -> bool:
        """Tell whether the user has spoken for a table, or another column dates it well."""
        if self._schema.stated[table].time or self._schema.is_kept(table):
            return True
        source = self._times.reliable(table)
        return source is not None and names.AUDIT_WORDS.isdisjoint(names.words(source.column.name))

    def _refuse(self, suspect: Suspect | None) -> None:
        if suspect:
            raise _unread_error(self._schema, suspect, self._ways_round(suspect.table))

    def _check_comparable(self, source: TimeSource, reference: TimeSource) -> None:
        """Fail unless both are dates in the same era, or both count in the same unit."""
        counts = [each for each in (reference, source) if each.column.format == DAY_COUNT]
        if not counts:
            self._refuse(next(misplaced_dates(self._schema, source, reference), None))
        elif len(counts) == 1 or unit_of(source.column.name) != unit_of(reference.column.name):
            other = source if counts[0] == reference else reference
            raise self._count_error(counts[0], f"{other} does not", source.table)

    def _check_count_is_clear(self, table: str, reference: TimeSource) -> None:
        settings = self._settings.tables
        if any(
            each.time and name.casefold() == table.casefold() for name, each in settings.items()
        ):
            return
        if candidates := self._possible_counts(table, reference):
            doubt = (
                f"it is not clear whether one of these does so in {table}: {listing(candidates)}"
            )
            raise self._count_error(reference, doubt, table)

    def _possible_counts(self, table: str, reference: TimeSource) -> list[str]:
        """Name the columns that may count as the reference does, unless one clearly does."""
        database = self._schema.database
        counts = date_range(database, reference.table, reference.column)
        if counts is None or self._schema.is_kept(table):
            return []
        if column := self._times.column(table):
            if not self._schema.stated[table].time:
                return [date.name for date in self._times.dates(table)]
            days = date_range(database, table, column)
            is_within_a_month = days is not None and days.low >= 0 and days.high <= LONGEST_MONTH
            return [column.name] if is_within_a_month and counts.high > 2 * LONGEST_MONTH else []

        # A row that belongs to a counted one, as an item does to its order, needs no count.
        owners = {source.table for source in self._times.inherited(table)} - {*self._ancestors}
        in_days = counts._replace(low=counts.low / DAY, high=counts.high / DAY)
        candidates = []
        ranges = number_ranges(database, table, open_columns(self._schema, table))
        for name, numbers in ranges.items():
            is_alike = numbers.is_whole or reference.column.has_hours
            is_near = is_alike and numbers.gap_to(in_days) <= 0
            if names.names_a_date(name) or names_a_unit(name) or (is_near and not owners):
                candidates.append(name)
        return candidates

    def _count_error(self, count: TimeSource, doubt: str, table: str) -> RelnetError:
        return RelnetError(
            f"{count} counts {unit_of(count.column.name)}s from a start, and {doubt}. Choose one:\n"
            f'  time = "COLUMN" in the TOML, under [tables."{table}"]: a column that counts alike'
            + self._ways_round(table)
        )

    def _ways_round(self, table: str) -> str:
        """Return the lines that offer to do without the dates of a table."""
        if table in self._ancestors:
            return f"\n  {option('time', 'none')}: see all linked rows, whatever their dates"
        return (
            f'\n  time = "none" there: the rows of {table} are all known before a prediction'
            f"\n  {option('ignore', table)}: leave the table out"
        )


def _unread_error(schema: Schema, suspect: Suspect, choices: str) -> RelnetError:
    table, column, problem = suspect
    example = max(profile_text(schema.database, table, column).sample, key=looks_like_date)
    return RelnetError(
        f"{table}.{column} {problem}, such as '{example[:60]}'. Without these dates, a prediction "
        "would see later rows. Correct the values, or choose one:\n"
        f'  kinds."{column}" = "KIND" in the TOML, under [tables."{table}"]: a format such as '
        '"date-%d/%m/%Y %H:%M", a unit such as "date-seconds" or "date-ticks", or "number" or '
        f'"category" if these are no dates{choices}'
    )


def _check_counts_days(count: TimeSource) -> None:
    unit = unit_of(count.column.name)
    if unit != "day":
        raise RelnetError(
            f"{count} counts {unit}s, and a forecast needs dates or days. Convert it."
        )


def _tables_that_may_follow(node: Node, is_ancestor: bool) -> Iterator[str]:
    """Yield the tables whose rows a cutoff can hide: not the target's parents, nor any S1 one."""
    for child in node.children:
        assert child.edge is not None
        is_parent = child.edge.upward
        if not is_parent or not (is_ancestor or child.edge.cardinality == "S1"):
            yield child.table
        yield from _tables_that_may_follow(child, is_ancestor and is_parent)


def _ancestors(node: Node) -> Iterator[str]:
    """Yield the node's table, and those of the rows that it belongs to."""
    yield node.table
    for child in node.children:
        if child.edge and child.edge.upward:
            yield from _ancestors(child)
