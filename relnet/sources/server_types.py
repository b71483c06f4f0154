"""How the column types of a server map to those of DuckDB and Arrow, and back."""

from typing import Any, NamedTuple

import pyarrow as pa
import sqlalchemy as sa


class TransferType(NamedTuple):
    """The type in which a column's values leave the server, as DuckDB and Arrow name it."""

    duckdb: str
    arrow: pa.DataType


TEXT = TransferType("VARCHAR", pa.string())


def catalog_type(column: sa.Column[Any]) -> str:
    """Return a column's type for the catalog, where every type of opaque values is a BLOB."""
    if isinstance(column.type, sa.LargeBinary | sa.JSON | sa.ARRAY):
        return "BLOB"
    return type(column.type).__name__


def transfer_type(column: sa.Column[Any]) -> TransferType:
    """Return the type in which to read a column."""
    if isinstance(column.type, sa.Boolean):
        return TransferType("BOOLEAN", pa.bool_())
    if isinstance(column.type, sa.Integer):
        return TransferType("BIGINT", pa.int64())
    if isinstance(column.type, sa.Float):
        return TransferType("DOUBLE", pa.float64())
    # All else is read as text, which loses nothing: NUMERIC, money, dates, UUIDs.
    return TEXT


def declared_type(arrow_type: pa.DataType) -> sa.types.TypeEngine[Any]:
    """Return the type with which to declare a column that will hold values of this Arrow type."""
    if arrow_type == pa.bool_():
        return sa.Boolean()
    if arrow_type == pa.int64():
        return sa.BigInteger()
    if arrow_type == pa.float64():
        return sa.Double()
    if arrow_type == pa.timestamp("us"):
        return sa.DateTime()
    return sa.Text()
