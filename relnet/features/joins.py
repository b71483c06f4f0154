"""Links as arrays of row numbers. DuckDB joins once, and batches then only index."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from relnet.array_types import Ints
from relnet.errors import RelnetError
from relnet.features.store import Store, smallest_integer
from relnet.features.tables import to_numpy
from relnet.plan.tree import Edge, TablePlan
from relnet.schema import values
from relnet.schema.columns import column_sql
from relnet.schema.links import count_link, is_of_type_sql, join_condition
from relnet.schema.times import NEG_INF_TIME, POS_INF_TIME, timestamp_sql
from relnet.sources.catalog import Link
from relnet.sources.database import Database
from relnet.sources.sql import ROW, quote


@dataclass(frozen=True)
class ParentIndex:
    """The parent of each child row.

    Attributes:
        rows: The parent's row number by child row, or -1 where there is no parent.
        timestamps: The time of each of those parents, if a cutoff may hide them.
        n_of_type: How many child rows are of the link's type, if it has one.
    """

    rows: NDArray[Any]
    timestamps: NDArray[np.int64] | None = None
    n_of_type: int | None = None


@dataclass(frozen=True)
class ChildIndex:
    """The children of parent row p are rows[starts[p]:ends[p]], oldest first if they are dated.

    Attributes:
        starts: The position in `rows` of each parent's first child.
        ends: The position just after each parent's last child.
        rows: The children's row numbers, and then a -1, at which padding points.
        timestamps: The time of each of `rows`, if a cutoff may hide them.
        n_of_type: How many child rows are of the link's type, if it has one.
    """

    starts: NDArray[np.int32]
    ends: NDArray[np.int32]
    rows: NDArray[np.int32]
    timestamps: NDArray[np.int64] | None = None
    n_of_type: int | None = None


class _JoinedChunk(NamedTuple):
    """Some of the pairs of rows that a link joins. Only a dated edge has timestamps."""

    child_rows: Ints
    parent_rows: Ints
    timestamps: NDArray[np.int64] | None


def join_upward(database: Database, store: Store, edge: Edge) -> ParentIndex:
    """Return the parent of every row of the link's child table."""
    link = edge.link
    shape = (database.row_count(link.table) + 1,)
    rows = store.full(shape, -1, smallest_integer(database.row_count(link.parent)))
    timestamps = store.full(shape, POS_INF_TIME, np.int64) if edge.time_sources else None

    n_pairs = 0
    for chunk in store.filling(_join_in_chunks(database, edge, dated_side="parent")):
        rows[chunk.child_rows] = chunk.parent_rows
        if timestamps is not None:
            timestamps[chunk.child_rows] = chunk.timestamps
        n_pairs += len(chunk.child_rows)

    if n_pairs > np.count_nonzero(rows >= 0):
        _fail_on_repeated_parent_key(database, edge)
    return ParentIndex(rows, timestamps, _count_of_type(database, link))


def join_downward(
    database: Database, store: Store, edge: Edge, table: TablePlan, timed: bool
) -> ChildIndex:
    """Return the children of every row of the link's parent table.

    `table` is the plan of the child table, and `timed` says whether the examples have cutoffs.
    """
    link = edge.link
    n_children = database.row_count(link.table)
    rows = store.full((n_children + 1,), -1, np.int32)
    timestamps = None
    if edge.time_sources and timed:
        timestamps = store.full((n_children + 1,), POS_INF_TIME, np.int64)
    # Entry p + 1 counts the children of parent p, until a running sum turns counts into offsets.
    # The last entry gives parent -1, the row that does not exist, an empty set.
    offsets = store.full((database.row_count(link.parent) + 2,), 0, np.int32)

    order_by = _children_order(database, edge, table, timed)
    n_pairs = 0
    for chunk in store.filling(_join_in_chunks(database, edge, "child", order_by)):
        start = n_pairs
        n_pairs += len(chunk.child_rows)
        if n_pairs > n_children:
            # The join must be read to its end before another query can name the key.
            continue
        rows[start:n_pairs] = chunk.child_rows
        if timestamps is not None:
            timestamps[start:n_pairs] = chunk.timestamps
        first_parent = chunk.parent_rows[0]
        last_parent = chunk.parent_rows[-1]
        offsets[first_parent + 1 : last_parent + 2] += np.bincount(chunk.parent_rows - first_parent)

    if n_pairs > n_children:
        _fail_on_repeated_parent_key(database, edge)
    if edge.cardinality != "Sn" and offsets.max() > 1:
        raise RelnetError(
            f"The link {link} was one-to-one when the model was fitted, but a row of {link.parent} "
            f"now has {offsets.max()} rows in {link.table}. Remove the extra rows, or fit again."
        )
    np.cumsum(offsets, out=offsets)
    return ChildIndex(
        starts=offsets[:-1],
        ends=offsets[1:],
        rows=rows[: n_pairs + 1],
        timestamps=None if timestamps is None else timestamps[: n_pairs + 1],
        n_of_type=_count_of_type(database, link),
    )


def row_order(database: Database, name: str, table: TablePlan, alias: str) -> str:
    """Return SQL that sorts rows by key, or else by their inputs, and not by storage order."""
    terms = []
    if table.key:
        for key_column in table.key:
            value = f"{alias}.{quote(key_column)}"
            if values.is_textual(database.stored_type(name, key_column)):
                # Integers sort in the same way whether they are stored as numbers or as text.
                terms.append(f"TRY_CAST({value}::VARCHAR AS BIGINT)")
            terms.append(value)
    else:
        columns = table.of_kind("number", "category")
        inputs = [column_sql(database, name, column, alias) for column in columns]
        inputs += [f"{alias}.{quote(reference)}" for reference in table.references]
        if inputs:
            terms.append(f"hash({', '.join(inputs)})")
    terms.append(f"{alias}.{ROW}")
    return ", ".join(terms)


def _count_of_type(database: Database, link: Link) -> int | None:
    if link.of_type is None:
        return None
    is_of_type = is_of_type_sql(database, link, "child")
    (n_rows,) = database.row(f"SELECT count(*) FROM {quote(link.table)} child WHERE {is_of_type}")
    return n_rows


def _children_order(database: Database, edge: Edge, table: TablePlan, timed: bool) -> str:
    """Return the ORDER BY clause that sorts joined rows by parent, then by time, then by key."""
    terms = ['"#parent_row"']
    if edge.time_sources and timed:
        terms.append('"#timestamp"')
    elif edge.time_sources:
        # With no cutoff to hide them, undated rows count as the oldest.
        terms.append(f'nullif("#timestamp", {POS_INF_TIME}) NULLS FIRST')
    terms.append(row_order(database, edge.link.table, table, "child"))
    return f"ORDER BY {', '.join(terms)}"


def _join_in_chunks(
    database: Database, edge: Edge, dated_side: Literal["child", "parent"], order_by: str = ""
) -> Iterator[_JoinedChunk]:
    """Yield the pairs of rows that the edge joins, and one side's timestamps if it is dated."""
    link = edge.link
    columns = [f'child.{ROW} AS "#child_row"', f'parent.{ROW} AS "#parent_row"']
    time_joins = ""
    if edge.time_sources:
        time_joins, timestamp = timestamp_sql(database, edge.time_sources, dated_side)
        columns.append(f'coalesce({timestamp}, {NEG_INF_TIME}) AS "#timestamp"')
    query = f"""SELECT {", ".join(columns)}
                FROM {quote(link.table)} child JOIN {quote(link.parent)} parent
                ON {join_condition(database, link, "child", "parent")} {time_joins} {order_by}"""
    for chunk in database.stream(query):
        yield _JoinedChunk(
            child_rows=to_numpy(chunk["#child_row"]),
            parent_rows=to_numpy(chunk["#parent_row"]),
            timestamps=to_numpy(chunk["#timestamp"]) if edge.time_sources else None,
        )


def _fail_on_repeated_parent_key(database: Database, edge: Edge) -> None:
    """Raise the error for a child with two parents. Counting the link finds the key to name."""
    count_link(database, edge.link)
