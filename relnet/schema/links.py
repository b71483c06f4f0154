"""Links measured against the data, their classes, and the SQL that joins along them.

From one row, a link leads to exactly one row (S1), at most one (S01), or any number (Sn).
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from relnet.errors import RelnetError, option
from relnet.schema import values
from relnet.sources.catalog import Link
from relnet.sources.database import Database
from relnet.sources.sql import quote

Cardinality = Literal["S1", "S01", "Sn"]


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
        pairs.append(KeyPair(child_key, parent_key))
    return pairs


def join_condition(database: Database, link: Link, child: str, parent: str) -> str:
    """Return the ON condition of a link, over the aliases of its two tables."""
    pairs = key_pairs(database, link, child, parent)
    return " AND ".join(f"{pair.child} = {pair.parent}" for pair in pairs)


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
    linked_children, linked_parents, largest_set, duplicate_key = database.row(
        f"""SELECT coalesce(sum(c.n), 0), count(*), coalesce(max(c.n), 0),
                   min(p.k0) FILTER (p.n > 1)
            FROM {join_key_counts(database, link, "JOIN")}"""
    )
    if duplicate_key is not None:
        ignore = option("ignore", f"{link.table}.{link.columns[0]}")
        raise RelnetError(
            f"{link.parent}.{'+'.join(link.parent_columns)} is referenced by {link.table} but "
            f"holds duplicate values, such as {duplicate_key}. Make it unique, or cut the link "
            f"with {ignore}."
        )
    return LinkCounts(
        child_rows=database.row_count(link.table),
        parent_rows=database.row_count(link.parent),
        linked_children=linked_children,
        linked_parents=linked_parents,
        largest_set=largest_set,
    )


def _key_counts(table: str, alias: str, keys: list[str]) -> str:
    selected = ", ".join(f"{key} AS k{i}" for i, key in enumerate(keys))
    return f"(SELECT {selected}, count(*) AS n FROM {quote(table)} {alias} GROUP BY ALL)"
