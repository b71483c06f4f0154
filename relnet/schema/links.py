"""Links measured against the data, and their classes.

From one row, a link leads to exactly one row (S1), at most one (S01), or any number (Sn).
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from relnet.errors import RelnetError
from relnet.schema import values
from relnet.sources.catalog import Link
from relnet.sources.database import Database
from relnet.sources.sql import quote

Cardinality = Literal["S1", "S01", "Sn"]


@dataclass(frozen=True)
class LinkCounts:
    child_rows: int
    parent_rows: int
    linked_children: int
    linked_parents: int
    largest_set: int

    @property
    def upward(self) -> Cardinality:
        return "S1" if self.linked_children == self.child_rows else "S01"

    @property
    def downward(self) -> Cardinality:
        if self.largest_set > 1:
            return "Sn"
        return "S1" if self.linked_parents == self.parent_rows else "S01"

    @property
    def mean_set(self) -> float:
        return self.linked_children / max(self.linked_parents, 1)


def key_pairs(
    database: Database, link: Link, child: str = "child", parent: str = "parent"
) -> list[tuple[str, str]]:
    """SQL for both sides of each column of a link, over the aliases of its two tables."""
    pairs = []
    for own, referenced in zip(link.columns, link.parent_columns, strict=True):
        pair = f"{child}.{quote(own)}", f"{parent}.{quote(referenced)}"
        types = database.stored_type(link.table, own), database.stored_type(link.parent, referenced)
        if not all(map(values.is_integer, types)):
            pair = values.as_key(pair[0], types[0]), values.as_key(pair[1], types[1])
        pairs.append(pair)
    return pairs


def join_condition(database: Database, link: Link, child: str, parent: str) -> str:
    return " AND ".join(map(" = ".join, key_pairs(database, link, child, parent)))


def chain_sql(
    database: Database, steps: Iterable[tuple[Link, bool]], alias: str
) -> tuple[str, str]:
    """Joins from the rows `alias` along links, each upward or not, and the last table's alias."""
    joins = []
    for link, upward in steps:
        here, alias = alias, f"{alias}_"
        table, ends = (link.parent, (here, alias)) if upward else (link.table, (alias, here))
        joins.append(f"JOIN {quote(table)} {alias} ON {join_condition(database, link, *ends)}")
    return " ".join(joins), alias


def grouped_by_key(table: str, alias: str, keys: tuple[str, ...]) -> str:
    named = ", ".join(f"{key} AS k{i}" for i, key in enumerate(keys))
    return f"(SELECT {named}, count(*) AS n FROM {quote(table)} {alias} GROUP BY ALL)"


def count_link(database: Database, link: Link) -> LinkCounts:
    child_keys, parent_keys = zip(*key_pairs(database, link), strict=True)
    key = ", ".join(f"k{i}" for i in range(len(child_keys)))
    *counts, repeated = database.row(
        f"""SELECT coalesce(sum(c.n), 0), count(*), coalesce(max(c.n), 0),
                   min(p.k0) FILTER (p.n > 1)
            FROM {grouped_by_key(link.table, "child", child_keys)} c
            JOIN {grouped_by_key(link.parent, "parent", parent_keys)} p USING ({key})"""
    )
    if repeated is not None:
        raise RelnetError(
            f"{link.parent}.{'+'.join(link.parent_columns)} is referenced by {link.table} but "
            f"holds duplicate values, such as {repeated}. Make it unique, or cut the link with "
            f"--ignore {link.table}.{link.columns[0]}."
        )
    return LinkCounts(database.row_count(link.table), database.row_count(link.parent), *counts)
