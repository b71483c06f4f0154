"""Links as arrays of row numbers. DuckDB joins once, and batches then only index."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from relnet.errors import RelnetError
from relnet.features.tables import to_numpy
from relnet.plan.tree import Edge, TablePlan
from relnet.schema import values
from relnet.schema.columns import column_sql
from relnet.schema.links import count_link, join_condition
from relnet.sources.catalog import Link
from relnet.sources.database import Database
from relnet.sources.sql import ROW, quote


@dataclass(frozen=True)
class Parents:
    rows: NDArray[np.int32]  # by child row; -1 where there is no parent


@dataclass(frozen=True)
class Children:
    """The children of parent row p are rows[starts[p]:ends[p]]."""

    starts: NDArray[np.int32]
    ends: NDArray[np.int32]
    rows: NDArray[np.int32]  # ends with -1, where padding points


def join_upward(database: Database, link: Link) -> Parents:
    children, parents = _pairs(database, link, "")
    rows = np.full(database.row_count(link.table) + 1, -1, np.int32)
    rows[children] = parents
    if np.count_nonzero(rows >= 0) < len(children):
        count_link(database, link)  # raises the error for a repeated parent key
    return Parents(rows)


def join_downward(database: Database, edge: Edge, table: TablePlan) -> Children:
    link = edge.link
    order = f"ORDER BY parent.{ROW}, {row_order(database, link.table, table, 'child')}"
    children, parents = _pairs(database, link, order)
    sizes = np.bincount(parents, minlength=database.row_count(link.parent) + 1).astype(np.int32)
    if edge.cardinality != "Sn" and sizes.max() > 1:
        raise RelnetError(
            f"The link {link} was one-to-one when the model was fitted, but a row of {link.parent} "
            f"now has {sizes.max()} rows in {link.table}. Remove the extra rows, or fit again."
        )
    ends = np.cumsum(sizes, dtype=np.int32)
    return Children(ends - sizes, ends, np.append(children, np.int32(-1)))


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


def _pairs(database: Database, link: Link, order: str) -> list[NDArray[np.int32]]:
    joined = database.arrow(
        f"""SELECT child.{ROW}::INTEGER AS child, parent.{ROW}::INTEGER AS parent
            FROM {quote(link.table)} child JOIN {quote(link.parent)} parent
            ON {join_condition(database, link)} {order}"""
    )
    return [to_numpy(column) for column in joined.columns]
