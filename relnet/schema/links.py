"""Links measured against the data, their classes, and the SQL that joins along them.

From one row, a link leads to exactly one row (S1), at most one (S01), or any number (Sn).
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple
from weakref import WeakKeyDictionary

from relnet.errors import RelnetError, option
from relnet.schema import values
from relnet.schema.columns import Column, column_sql, redetect_format
from relnet.schema.spellings import NUMERIC_SPELLINGS
from relnet.sources.catalog import DateColumn, Link
from relnet.sources.database import Database
from relnet.sources.sql import ROW, literal, quote

Cardinality = Literal["S1", "S01", "Sn"]

# A version with no start or no end reaches this far, in microseconds.
_ENDLESS = 2**62
# Each open database has its own spellings of the dates that pick versions, and they are found once.
_DATES: WeakKeyDictionary[Database, dict[tuple[str, DateColumn], Column]] = WeakKeyDictionary()


@dataclass(frozen=True)
class LinkCounts:
    """How many rows each side of a link has, and how many of them the link connects."""

    child_rows: int
    parent_rows: int
    linked_children: int
    linked_parents: int
    largest_set: int  # The most children that any one parent has.

    @property
    def upward(self) -> Cardinality:
        """Return the link's class from a child to its parent."""
        return "S1" if self.linked_children == self.child_rows else "S01"

    @property
    def downward(self) -> Cardinality:
        """Return the link's class from a parent to its children."""
        if self.largest_set > 1:
            return "Sn"
        return "S1" if self.linked_parents == self.parent_rows else "S01"

    @property
    def unlinked_share(self) -> float:
        """Return the number of children that have no parent, for each one that has."""
        return (self.child_rows - self.linked_children) / max(self.linked_children, 1)

    @property
    def mean_set(self) -> float:
        """Return the mean number of children among the parents that have any."""
        return self.linked_children / max(self.linked_parents, 1)


class KeyPair(NamedTuple):
    """SQL for one column of a link on both sides, in forms that can be compared."""

    child: str
    parent: str


class JoinChain(NamedTuple):
    """SQL that joins one table after another, and the alias of the last."""

    joins: str
    last_alias: str


def key_pairs(
    database: Database, link: Link, child: str = "child", parent: str = "parent"
) -> list[KeyPair]:
    """Return SQL for each column of a link, over the aliases of its two tables."""
    pairs = []
    for column, parent_column in zip(link.columns, link.parent_columns, strict=True):
        child_key = f"{child}.{quote(column)}"
        parent_key = f"{parent}.{quote(parent_column)}"
        child_type = database.stored_type(link.table, column)
        parent_type = database.stored_type(link.parent, parent_column)
        if not (values.is_integer(child_type) and values.is_integer(parent_type)):
            child_key = values.as_key(child_key, child_type)
            parent_key = values.as_key(parent_key, parent_type)
        if child_type == "BLOB" and values.is_textual(parent_type):
            parent_key = _as_hex(parent_key)
        if parent_type == "BLOB" and values.is_textual(child_type):
            child_key = _as_hex(child_key)
        if link.of_type:
            child_key = f"CASE WHEN {is_of_type_sql(database, link, child)} THEN {child_key} END"
        pairs.append(KeyPair(child_key, parent_key))
    return pairs


def is_of_type_sql(database: Database, link: Link, child: str) -> str:
    """Return a condition that holds unless the row `child` points into another table."""
    if link.of_type is None:
        return "true"
    column = link.of_type.column
    type_ = values.as_key(f"{child}.{quote(column)}", database.stored_type(link.table, column))
    return f"{type_} IN ({', '.join(map(literal, link.of_type.values))})"


def period_sql(
    database: Database, table: str, start: DateColumn, end: DateColumn, alias: str
) -> tuple[str, str]:
    """Return SQL for the start and the end of a version, in microseconds."""
    first = _as_spelled(database, table, start)
    if first.format in NUMERIC_SPELLINGS and end.format == start.format:
        # Numbers such as 99991231 are no dates by themselves, and read as no end.
        last = replace(first, name=end.name)
    else:
        last = _as_spelled(database, table, end)
    return (
        f"({column_sql(database, table, first, alias)})",
        f"({column_sql(database, table, last, alias)})",
    )


def row_date_sql(database: Database, link: Link, child: str) -> str:
    """Return SQL for the date on which the version that the row `child` names was in force."""
    assert link.versions is not None
    at, via = link.versions.at, link.versions.via
    if via is None:
        return column_sql(database, link.table, _as_spelled(database, link.table, at), child)
    dated = f"{child}_dated"
    date = column_sql(database, via.parent, _as_spelled(database, via.parent, at), dated)
    return f"""(SELECT min({date})
                FROM {quote(via.parent)} {dated}
                WHERE {join_condition(database, via, child, dated)})"""


def columns_of(link: Link) -> list[tuple[str, str]]:
    """Return all the (table, column) pairs that a join along a link reads."""
    pairs = [(link.table, column) for column in (*link.columns, *link.deciding_columns)]
    pairs += [(link.parent, column) for column in link.parent_columns]
    if versions := link.versions:
        pairs += [(link.parent, versions.start.name), (link.parent, versions.end.name)]
        if versions.via:
            pairs += [*columns_of(versions.via), (versions.via.parent, versions.at.name)]
    return pairs


def join_condition(database: Database, link: Link, child: str, parent: str) -> str:
    """Return the ON condition of a link, over the aliases of its two tables."""
    pairs = key_pairs(database, link, child, parent)
    conditions = [f"{pair.child} = {pair.parent}" for pair in pairs]
    if versions := link.versions:
        at = row_date_sql(database, link, child)
        start, end = period_sql(database, link.parent, versions.start, versions.end, parent)
        conditions.append(f"({at}) >= coalesce({start}, {-_ENDLESS})")
        conditions.append(f"({at}) < coalesce({end} + {versions.gap}, {_ENDLESS})")
    return " AND ".join(conditions)


def chain_sql(database: Database, steps: Iterable[tuple[Link, bool]], alias: str) -> JoinChain:
    """Join from the rows called `alias` along each link, upward where its flag is true."""
    joins = []
    for link, upward in steps:
        next_alias = f"{alias}_"
        if upward:
            table = link.parent
            condition = join_condition(database, link, child=alias, parent=next_alias)
        else:
            table = link.table
            condition = join_condition(database, link, child=next_alias, parent=alias)
        joins.append(f"JOIN {quote(table)} {next_alias} ON {condition}")
        alias = next_alias
    return JoinChain(" ".join(joins), alias)


def join_key_counts(database: Database, link: Link, join: Literal["JOIN", "LEFT JOIN"]) -> str:
    """Return SQL that joins the distinct keys of the child, `c`, to those of the parent, `p`.

    Each side has the key's columns as `k0`, `k1` and so on, and its count of rows as `n`.
    """
    pairs = key_pairs(database, link)
    children = _key_counts(link.table, "child", [pair.child for pair in pairs])
    parents = _key_counts(link.parent, "parent", [pair.parent for pair in pairs])
    key = ", ".join(f"k{i}" for i in range(len(pairs)))
    return f"{children} c {join} {parents} p USING ({key})"


def count_link(database: Database, link: Link) -> LinkCounts:
    """Measure a link between two loaded tables, and fail if a child has several parents."""
    joined = (
        _version_counts(database, link)
        if link.versions
        else join_key_counts(database, link, "JOIN")
    )
    linked_children, linked_parents, largest_set, duplicate_key = database.row(
        f"""SELECT coalesce(sum(c.n), 0), count(*), coalesce(max(c.n), 0),
                   min(p.k0) FILTER (p.n > 1)
            FROM {joined}"""
    )
    if duplicate_key is not None:
        ignore = option("ignore", f"{link.table}.{link.columns[0]}")
        raise RelnetError(
            f"{link.parent}.{'+'.join(link.parent_columns)} is referenced by {link.table} but "
            f"holds duplicate values, such as {duplicate_key}. Make it unique, or fit without "
            f"the link: {ignore}."
        )
    return LinkCounts(
        child_rows=database.row_count(link.table),
        parent_rows=database.row_count(link.parent),
        linked_children=linked_children,
        linked_parents=linked_parents,
        largest_set=largest_set,
    )


def _as_spelled(database: Database, table: str, date: DateColumn) -> Column:
    """Return a date that picks versions, with the spellings that it has in this database."""
    columns = _DATES.setdefault(database, {})
    if (table, date) not in columns:
        column = Column(date.name, "date", date.format)
        columns[table, date] = redetect_format(database, table, column)
    return columns[table, date]


def _as_hex(text: str) -> str:
    """Return SQL for the text of a UUID in the form that its bytes have as a key."""
    return f"upper(replace({text}, '-', ''))"


def _version_counts(database: Database, link: Link) -> str:
    """Return SQL like that of `join_key_counts`, with a row for each version that has children."""
    key = key_pairs(database, link)[0].parent
    pairs = f"""SELECT parent.{ROW} AS version, {key} AS k0,
                       count(*) OVER (PARTITION BY child.{ROW}) AS n_parents
                FROM {quote(link.table)} child JOIN {quote(link.parent)} parent
                ON {join_condition(database, link, "child", "parent")}"""
    return f"""(SELECT k0, count(*) AS n, max(n_parents) AS n_parents
                FROM ({pairs}) GROUP BY version, k0) c, (SELECT c.k0, c.n_parents AS n) p"""


def _key_counts(table: str, alias: str, keys: list[str]) -> str:
    selected = ", ".join(f"{key} AS k{i}" for i, key in enumerate(keys))
    return f"(SELECT {selected}, count(*) AS n FROM {quote(table)} {alias} GROUP BY ALL)"
