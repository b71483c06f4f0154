"""Parents that keep a row for each version, with the dates between which it was in force."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from relnet.errors import RelnetError, option
from relnet.schema import key_names, names
from relnet.schema.columns import judge_column, state_column
from relnet.schema.key_names import NameMatch
from relnet.schema.links import join_condition, period_sql, row_date_sql
from relnet.schema.profile import count_distinct
from relnet.schema.samples import sampled_rows_sql
from relnet.schema.values import DAY
from relnet.settings import TableSetting
from relnet.sources.catalog import DateColumn, Link, Versions
from relnet.sources.database import Database
from relnet.sources.sql import ROW, quote, quote_all

START_WORDS = {"from", "start", "starts", "started", "begin", "since", "effective", "eff"}
END_WORDS = {"to", "end", "ends", "ended", "until", "till", "thru", "through", "expiry"}
END_WORDS |= {"expiration", "expires", "expired"}
VALIDITY_WORDS = {"valid", "validity", "effective", "eff", "version", "scd"}
# An end this long after the last start stands for none, as 9999-12-31 does.
FAR_FUTURE = 20 * 365 * DAY
# Unless names speak of validity, this share of the keys must have a version with no end.
MIN_SHARE_OPEN = 0.5
# If more rows than this overlap the next, they are versions only if the key is their table's.
MAX_SHARE_OVERLAPPING = 0.2
# A date can pick the versions if it finds nearly as many as the date that finds the most.
MIN_SHARE_OF_BEST = 0.9


class _Period(NamedTuple):
    start: DateColumn
    end: DateColumn


class VersionFinder:
    """Turns a link to a key that repeats into a link to the version in force.

    `columns` holds the columns that may be read, by table, and `load` makes a table readable.
    """

    def __init__(
        self,
        database: Database,
        columns: dict[str, list[str]],
        stated: dict[str, TableSetting],
        load: Callable[[str], None],
    ) -> None:
        self._database = database
        self._columns = columns
        self._stated = stated
        self._load = load

    def proposals(self) -> Iterator[Link]:
        """Propose, from names alone, the links to tables that have a start and an end."""
        for parent, parent_columns in self._columns.items():
            if not all(self._named_bounds(parent)):
                continue
            keys = [
                name
                for name in parent_columns
                if key_names.is_key_like(name) or names.names_a_code(name)
            ]
            for table, columns in self._columns.items():
                for column, key in product(columns, keys):
                    if table != parent and _suggests_link(table, column, parent, key):
                        yield Link(table, (column,), parent, (key,), declared=False)

    def by_version(self, link: Link, others: list[Link], target: str | None) -> Link | None:
        """Return the link to the version in force, or None if the parent holds no versions.

        A row with no date takes that of a parent along one of the `others`. The result is an
        error if the parent holds versions, and nothing tells which of them a row means.
        """
        period = self._period(link)
        gap = self._gap(link, period) if period else None
        if period is None or gap is None:
            return None
        holds = (
            f"{link.parent} holds versions from {period.start.name} to {period.end.name}, so the "
            f"link {link} leads to the version in force."
        )
        cut = f"cut the link with {option('ignore', f'{link.table}.{link.columns[0]}')}"
        if link.parent == target:
            raise RelnetError(
                f"{target} holds versions from {period.start.name} to {period.end.name}, so "
                f"{link.table}.{link.columns[0]} names several of its rows. Predict for a table "
                f"or a view that has one row for each {link.parent_columns[0]}, or {cut}."
            )
        if gap < 0:
            raise RelnetError(f"{holds} But some versions overlap. Correct their dates, or {cut}.")
        upward = [other for other in others if other.table == link.table and not other.of_type]
        # Of an item's parents, its order tells better when it was made than its shop does.
        for via in [None, *sorted(upward, key=self._parent_rows, reverse=True)]:
            choices = [
                replace(link, versions=Versions(*period, gap, at, via))
                for at in self._dates(via.parent if via else link.table)
            ]
            if choices:
                return self._earliest_that_fits(choices)
        raise RelnetError(
            f"{holds} But {link.table} has no date that tells which that is. Give it one, keep "
            f"one row for each key in {link.parent}, or {cut}."
        )

    def later_columns(self, link: Link) -> list[str]:
        """Return the columns that are written when a version ends: the end, and `is_current`."""
        assert link.versions is not None
        table, start, end = link.parent, link.versions.start, link.versions.end
        is_open = self._is_open_sql(table, _Period(start, end))
        later = [end.name]
        for column in self._columns[table]:
            (is_flag,) = self._database.row(
                f"""SELECT count(*) = 2 AND count(DISTINCT is_open) = 2 AND count(DISTINCT [v]) = 2
                    FROM (SELECT DISTINCT {is_open} AS is_open, t.{quote(column)} AS v
                          FROM {quote(table)} t)"""
            )
            if is_flag and column not in (start.name, end.name):
                later.append(column)
        return later

    def _parent_rows(self, link: Link) -> int:
        if link.parent not in self._columns:
            return 0
        self._load(link.parent)
        return self._database.row_count(link.parent)

    def _named_bounds(self, table: str) -> tuple[list[str], list[str]]:
        """Return the columns named like a start, and like an end, those of a validity first."""
        columns = sorted(self._database.tables[table].types, key=_names_validity, reverse=True)
        ends = [name for name in columns if _has_word(name, END_WORDS)]
        starts = [name for name in columns if name not in ends and _has_word(name, START_WORDS)]
        return starts, ends

    def _period(self, link: Link) -> _Period | None:
        """Return the start and the end of the parent's rows, if it has them and its key repeats."""
        table = link.parent
        starts, ends = self._named_bounds(table)
        if not starts or not ends:
            return None
        self._load(table)
        n_keys = count_distinct(self._database, table, link.parent_columns)
        if n_keys == self._database.row_count(table):
            return None
        self._database.load(table, starts + ends)
        start = next(filter(None, (self._date(table, name) for name in starts)), None)
        end = next(filter(None, (self._date(table, name) for name in ends)), None)
        if start and not end and _names_validity(ends[0]):
            # Where it cannot be read like the start, reading it names the values at fault.
            end = DateColumn(ends[0], start.format)
        return _Period(start, end) if start and end else None

    def _date(self, table: str, name: str) -> DateColumn | None:
        # A column that cannot be read is reported if a task uses it.
        with suppress(RelnetError):
            # A warehouse writes the bounds of a validity as numbers, such as 20240131.
            is_bound = _names_validity(name) and _has_word(name, START_WORDS | END_WORDS)
            if kind := self._stated[table].kinds.get(name, "date" if is_bound else None):
                column = state_column(self._database, table, name, kind)
            else:
                column = judge_column(self._database, table, name, trusted=True)
            if column.kind == "date" and not column.parts:
                return DateColumn(name, column.format)
        return None

    def _dates(self, table: str) -> list[DateColumn]:
        """Return the dates that could tell when a table's rows were made."""
        stated = self._stated[table].time
        if stated == "none" or table not in self._columns:
            return []
        self._load(table)
        candidates = [
            name
            for name in self._columns[table]
            if not names.names_an_audit_stamp(name) and not names.names_a_birth(name)
        ]
        dates = (self._date(table, name) for name in ([stated] if stated else candidates))
        return list(filter(None, dates))

    def _is_open_sql(self, table: str, period: _Period) -> str:
        start, end = period_sql(self._database, table, period.start, period.end, "t")
        last_start = f"(SELECT max({start}) FROM {quote(table)} t)"
        return f"coalesce({end} > {last_start} + {FAR_FUTURE}, true)"

    def _gap(self, link: Link, period: _Period) -> int | None:
        """Return the time from a version's end to the next start, which is negative in an overlap.

        It is None unless the rows are versions, and no monthly totals or concurrent contracts.
        """
        table = link.parent
        start, end = period_sql(self._database, table, period.start, period.end, "t")
        key = quote_all(link.parent_columns, "t")
        shortest_gap, share_overlapping, share_open = self._database.row(
            f"""SELECT min(gap), avg((gap < 0)::INTEGER),
                       avg(is_open::INTEGER) FILTER (next_start IS NULL)
                FROM (SELECT {self._is_open_sql(table, period)} AS is_open,
                             lead({start}) OVER (PARTITION BY {key}
                                 ORDER BY {start} NULLS FIRST, {end} NULLS LAST) AS next_start,
                             next_start - coalesce({end}, next_start + 1) AS gap
                      FROM {quote(table)} t WHERE ({key}) IS NOT NULL)"""
        )
        if shortest_gap is None:
            return None
        is_named = key_names.is_key_of(link.parent_columns[0], table)
        if share_overlapping > MAX_SHARE_OVERLAPPING and not is_named:
            return None
        if not _names_validity(period.start.name) and share_open < MIN_SHARE_OPEN:
            return None
        return min(shortest_gap, DAY)

    def _earliest_that_fits(self, choices: list[Link]) -> Link:
        """Of links that differ in their date, return the earliest that finds its versions."""
        if len(choices) == 1:
            return choices[0]
        n_linked, mean_date = {}, {}
        for link in choices:
            n_linked[link], mean_date[link] = self._database.row(
                f"""SELECT count(parent.{ROW}), avg({row_date_sql(self._database, link, "child")})
                    FROM {sampled_rows_sql(self._database, link.table)} child
                    LEFT JOIN {quote(link.parent)} parent
                    ON {join_condition(self._database, link, "child", "parent")}"""
            )
        enough = MIN_SHARE_OF_BEST * max(n_linked.values())
        fitting = [link for link in choices if n_linked[link] >= enough]
        return min(fitting, key=lambda link: mean_date[link] or 0)


def _suggests_link(table: str, column: str, parent: str, key: str) -> bool:
    if key_names.name_match(column, table, parent, key) == NameMatch.NONE:
        return False
    return key_names.terms(column) == key_names.terms(key) or key_names.is_key_of(key, parent)


def _has_word(name: str, words: set[str]) -> bool:
    # Some databases run the words together, as in VALIDFROM and enddate.
    parts = [word.removeprefix("valid").removesuffix("date") for word in names.words(name)]
    return not words.isdisjoint(parts)


def _names_validity(name: str) -> bool:
    return name.casefold().startswith("valid") or _has_word(name, VALIDITY_WORDS)
