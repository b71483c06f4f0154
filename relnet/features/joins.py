"""Links as arrays of row numbers. DuckDB joins once, and batches then only index."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relnet.errors import RelnetError
from relnet.features.store import Store, smallest_integer
from relnet.features.tables import to_numpy
from relnet.plan.tree import Edge, TablePlan
from relnet.schema import values
from relnet.schema.columns import column_sql
from relnet.schema.links import count_link, join_condition
from relnet.schema.times import NEG_INF_TIME, POS_INF_TIME, timestamp_sql
from relnet.sources.database import Database
from relnet.sources.sql import ROW, quote


@dataclass(frozen=True)
class ParentIndex:
    rows: NDArray[Any]  # by child row; -1 where there is no parent
    timestamps: NDArray[np.int64] | None = None  # of those parents, if a cutoff may hide them


@dataclass(frozen=True)
class ChildIndex:
    """The children of parent row p are rows[starts[p]:ends[p]], oldest first if they are dated."""

    starts: NDArray[np.int32]
    ends: NDArray[np.int32]
    rows: NDArray[np.int32]  # ends with -1, where padding points
    timestamps: NDArray[np.int64] | None = None  # beside `rows`, if a cutoff may hide them


def join_upward(database: Database, store: Store, edge: Edge) -> ParentIndex:
    shape = (database.row_count(edge.link.table) + 1,)
    rows = store.full(shape, -1, smallest_integer(database.row_count(edge.link.parent)))
    moments, joined = store.full(shape, POS_INF_TIME, np.int64) if edge.time_sources else None, 0
    for children, parents, *dated in store.filling(_pairs(database, edge, "parent", "")):
        rows[children] = parents
        joined += len(children)
        if moments is not None:
            moments[children] = dated[0]
    if np.count_nonzero(rows >= 0) < joined:
        count_link(database, edge.link)  # raises the error for a repeated parent key
    return ParentIndex(rows, moments)


def join_downward(
    database: Database, store: Store, edge: Edge, table: TablePlan, timed: bool
) -> ChildIndex:
    link = edge.link
    # With no cutoff to hide them, undated rows count as the oldest.
    by_time = '"#moment",' if timed else f'nullif("#moment", {POS_INF_TIME}) NULLS FIRST,'
    order = f"ORDER BY 2, {by_time if edge.time_sources else ''} "
    order += row_order(database, link.table, table, "child")
    count, joined = database.row_count(link.table), 0
    rows = store.full((count + 1,), -1, np.int32)
    moments = (
        store.full((count + 1,), POS_INF_TIME, np.int64) if edge.time_sources and timed else None
    )
    bounds = store.full((database.row_count(link.parent) + 2,), 0, np.int32)
    for children, parents, *dated in store.filling(_pairs(database, edge, "child", order)):
        places = slice(joined, joined := joined + len(children))
        if joined > count:
            count_link(database, link)  # as above
        rows[places] = children
        bounds[parents[0] + 1 : parents[-1] + 2] += np.bincount(parents - parents[0])
        if moments is not None:
            moments[places] = dated[0]
    if edge.cardinality != "Sn" and bounds.max() > 1:
        raise RelnetError(
            f"The link {link} was one-to-one when the model was fitted, but a row of {link.parent} "
            f"now has {bounds.max()} rows in {link.table}. Remove the extra rows, or fit again."
        )
    np.cumsum(bounds, out=bounds)
    used = slice(joined + 1)
    return ChildIndex(
        bounds[:-1], bounds[1:], rows[used], None if moments is None else moments[used]
    )


def row_order(database: Database, name: str, table: TablePlan, alias: str) -> str:
    """SQL to sort rows by key, or else by their inputs, and so never by how they are stored."""
    terms = []
    for column in table.key:
        value = f"{alias}.{quote(column)}"
        if values.is_textual(database.stored_type(name, column)):
            terms.append(f"TRY_CAST({value}::VARCHAR AS BIGINT)")
        terms.append(value)
    if not terms:
        inputs = [column_sql(database, name, c, alias) for c in table.of_kind("number", "category")]
        inputs += [f"{alias}.{quote(column)}" for column in table.references]
        terms = [f"hash({', '.join(inputs)})"] if inputs else []
    return ", ".join([*terms, f"{alias}.{ROW}"])


def _pairs(
    database: Database, edge: Edge, reached: str, order: str
) -> Iterator[list[NDArray[Any]]]:
    """Chunks of child rows, parent rows and, with time_sources, the moments of the side reached."""
    link, columns, joins = edge.link, f"child.{ROW} AS child, parent.{ROW} AS parent", ""
    if edge.time_sources:
        joins, moment = timestamp_sql(database, edge.time_sources, reached)
        columns += f', coalesce({moment}, {NEG_INF_TIME}) AS "#moment"'
    for chunk in database.stream(
        f"""SELECT {columns} FROM {quote(link.table)} child JOIN {quote(link.parent)} parent
            ON {join_condition(database, link, "child", "parent")} {joins} {order}"""
    ):
        yield [to_numpy(column) for column in chunk.columns]
