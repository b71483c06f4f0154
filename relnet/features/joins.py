"""Links as arrays of row numbers. DuckDB joins once, and batches then only index."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relnet.errors import RelnetError
from relnet.features.tables import to_numpy
from relnet.plan.tree import Edge, TablePlan
from relnet.schema import values
from relnet.schema.columns import column_sql
from relnet.schema.links import count_link, join_condition
from relnet.schema.times import ALWAYS, NEVER, moment_sql
from relnet.sources.database import Database
from relnet.sources.sql import ROW, quote


@dataclass(frozen=True)
class Parents:
    rows: NDArray[np.int32]  # by child row; -1 where there is no parent
    moments: NDArray[np.int64] | None = None  # of those parents, if a cutoff may hide them


@dataclass(frozen=True)
class Children:
    """The children of parent row p are rows[starts[p]:ends[p]], oldest first if they are dated."""

    starts: NDArray[np.int32]
    ends: NDArray[np.int32]
    rows: NDArray[np.int32]  # ends with -1, where padding points
    moments: NDArray[np.int64] | None = None  # beside `rows`, if a cutoff may hide them


def join_upward(database: Database, edge: Edge) -> Parents:
    children, parents, *dated = _pairs(database, edge, "parent", "")
    rows = np.full(database.row_count(edge.link.table) + 1, -1, np.int32)
    rows[children] = parents
    if np.count_nonzero(rows >= 0) < len(children):
        count_link(database, edge.link)  # raises the error for a repeated parent key
    if not dated:
        return Parents(rows)
    moments = np.full(len(rows), NEVER)
    moments[children] = dated[0]
    return Parents(rows, moments)


def join_downward(database: Database, edge: Edge, table: TablePlan, timed: bool) -> Children:
    link = edge.link
    # With no cutoff to hide them, undated rows count as the oldest.
    by_time = '"#moment",' if timed else f'nullif("#moment", {NEVER}) NULLS FIRST,'
    order = f"ORDER BY 2, {by_time if edge.clocks else ''} "
    order += row_order(database, link.table, table, "child")
    children, parents, *dated = _pairs(database, edge, "child", order)
    sizes = np.bincount(parents, minlength=database.row_count(link.parent) + 1).astype(np.int32)
    if edge.cardinality != "Sn" and sizes.max() > 1:
        raise RelnetError(
            f"The link {link} was one-to-one when the model was fitted, but a row of {link.parent} "
            f"now has {sizes.max()} rows in {link.table}. Remove the extra rows, or fit again."
        )
    ends = np.cumsum(sizes, dtype=np.int32)
    moments = np.append(dated[0], NEVER) if dated and timed else None
    return Children(ends - sizes, ends, np.append(children, np.int32(-1)), moments)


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


def _pairs(database: Database, edge: Edge, reached: str, order: str) -> list[NDArray[Any]]:
    """Child rows, parent rows and, if the edge has clocks, the moments of the side it reaches."""
    link, columns, joins = (
        edge.link,
        f"child.{ROW}::INTEGER AS child, parent.{ROW}::INTEGER AS parent",
        "",
    )
    if edge.clocks:
        joins, moment = moment_sql(database, edge.clocks, reached)
        columns += f', coalesce({moment}, {ALWAYS}) AS "#moment"'
    joined = database.arrow(
        f"""SELECT {columns} FROM {quote(link.table)} child JOIN {quote(link.parent)} parent
            ON {join_condition(database, link, "child", "parent")} {joins} {order}"""
    )
    return [to_numpy(column) for column in joined.columns]
