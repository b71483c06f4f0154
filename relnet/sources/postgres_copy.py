"""Rows to and from PostgreSQL by COPY, which makes no Python object for a value."""

from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv
import sqlalchemy as sa

from relnet.sources.server_types import TransferType
from relnet.sources.sql import literal, quote, quote_all


def supports_copy(connection: sa.Connection) -> bool:
    """Tell whether the connection's driver is the one whose COPY interface is used here."""
    return connection.dialect.driver == "psycopg"


def copy_out(
    connection: sa.Connection, table: sa.Table, types: dict[str, TransferType], file: Path
) -> str:
    """Save the columns in `types` to a CSV file, and return the SQL with which DuckDB reads it."""
    query = f"SELECT {quote_all(types)} FROM {_sql_name(table)}"
    statement = f"COPY ({query}) TO STDOUT (FORMAT csv, NULL '\\N')"
    with _start_copy(connection, statement) as copy, file.open("wb") as output:
        output.writelines(copy)
    columns = ", ".join(f"{literal(name)}: '{type_.duckdb}'" for name, type_ in types.items())
    return f"""read_csv({literal(str(file))}, columns = {{{columns}}}, auto_detect = false,
        header = false, quote = '"', escape = '"', nullstr = '\\N', allow_quoted_nulls = false,
        new_line = '\\n', max_line_size = 100_000_000)"""


def copy_in(connection: sa.Connection, table: sa.Table, batch: pa.RecordBatch) -> None:
    """Add a batch of rows to a table that has the same columns."""
    csv = pa.BufferOutputStream()
    pyarrow.csv.write_csv(batch, csv)
    statement = f"COPY {_sql_name(table)} FROM STDIN (FORMAT csv, HEADER)"
    with _start_copy(connection, statement) as copy:
        copy.write(memoryview(csv.getvalue()))


def _start_copy(connection: sa.Connection, statement: str) -> Any:
    """Return psycopg's context manager for a COPY, which SQLAlchemy does not wrap."""
    return connection.connection.cursor().copy(statement)


def _sql_name(table: sa.Table) -> str:
    if table.schema:
        return f"{quote(table.schema)}.{quote(table.name)}"
    return quote(table.name)
