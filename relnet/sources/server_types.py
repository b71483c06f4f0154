"""How the column types of a server map to those of DuckDB and Arrow, and back."""

from typing import Any, NamedTuple, TypeAlias

import pyarrow as pa
import sqlalchemy as sa
from sqlalchemy.dialects import mysql, postgresql

ServerType: TypeAlias = sa.types.TypeEngine[Any]


class TransferType(NamedTuple):
    """The type in which a column's values leave the server, as DuckDB and Arrow name it."""

    duckdb: str
    arrow: pa.DataType


TEXT = TransferType("VARCHAR", pa.string())
BINARY = TransferType("BLOB", pa.binary())
INTERVAL = TransferType("INTERVAL", pa.duration("us"))


def catalog_type(type_: ServerType) -> str:
    """Return a column's type for the catalog, where bytes are a BLOB and arrays are JSON."""
    if isinstance(type_, sa.LargeBinary | sa.BINARY | sa.VARBINARY):
        return "BLOB"
    if isinstance(type_, sa.JSON | sa.ARRAY):
        return "JSON"
    if transfer_type(type_) == INTERVAL:
        return "INTERVAL"
    return type(type_).__name__


def transfer_type(type_: ServerType) -> TransferType:
    """Return the type in which to read a column."""
    if isinstance(type_, sa.Boolean):
        return TransferType("BOOLEAN", pa.bool_())
    if isinstance(type_, mysql.BIT) or (isinstance(type_, mysql.BIGINT) and type_.unsigned):
        return TransferType("UBIGINT", pa.uint64())
    if isinstance(type_, sa.Integer):
        return TransferType("BIGINT", pa.int64())
    if isinstance(type_, sa.Float):
        return TransferType("DOUBLE", pa.float64())
    if isinstance(type_, sa.LargeBinary | sa.BINARY | sa.VARBINARY):
        return BINARY
    underlying = type_.data_type if isinstance(type_, postgresql.DOMAIN) else type_
    # MySQL's TIME is its interval, and reaches 838 hours.
    if isinstance(underlying, postgresql.INTERVAL | mysql.TIME):
        return INTERVAL
    # All else is read as text, which loses nothing: NUMERIC, money, dates, UUIDs.
    return TEXT


def declared_type(arrow_type: pa.DataType) -> ServerType:
    """Return the type with which to declare a column that will hold values of this Arrow type."""
    if arrow_type == pa.bool_():
        return sa.Boolean()
    if arrow_type == pa.int64():
        return sa.BigInteger()
    if arrow_type == pa.float64():
        return sa.Double()
    if arrow_type == pa.timestamp("us"):
        return sa.DateTime().with_variant(mysql.DATETIME(fsp=6), "mysql", "mariadb")
    return sa.Text().with_variant(mysql.TEXT(charset="utf8mb4"), "mysql", "mariadb")
