"""Rows to and from PostgreSQL by COPY, which makes no Python object for a value."""

from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv
import sqlalchemy as sa

from relnet.sources.catalog import QualifiedName
from relnet.sources.server_catalog import ServerTable
from relnet.sources.server_types import BINARY, INTERVAL, TEXT, transfer_type
from relnet.sources.sql import literal, quote, quote_all


def supports_copy(connection: sa.Connection) -> bool:
    """Tell whether the connection's driver is the one whose COPY interface is used here."""
    return connection.dialect.driver == "psycopg"


def copy_out(
    connection: sa.Connection, table: ServerTable, columns: dict[str, str], file: Path
) -> str:
    """Save columns to a CSV file, and return the SQL with which DuckDB reads it.

    `columns` gives relnet's name for each of them.
    """
    selected = []
    declared = []
    for column, name in columns.items():
        type_ = transfer_type(table.columns[column])
        if type_ == INTERVAL:
            # DuckDB does not read all of PostgreSQL's ways to write an interval.
            microseconds = f"(1000000 * extract(epoch FROM {quote(column)}))::bigint"
            selected.append(f"{microseconds} || ' microseconds'")
        elif isinstance(table.columns[column], sa.ARRAY):
            selected.append(f"to_json({quote(column)})")
        else:
            selected.append(quote(column))
        # Bytes stay in PostgreSQL's hexadecimal, in which they can also be written back.
        declared.append(f"{literal(name)}: '{(TEXT if type_ == BINARY else type_).duckdb}'")
    query = f"SELECT {', '.join(selected)} FROM {qualified(table.name)}"
    statement = f"COPY ({query}) TO STDOUT (FORMAT csv, NULL '\\N')"
    with _start_copy(connection, statement) as copy, file.open("wb") as output:
        output.writelines(copy)
    return f"""read_csv({literal(str(file))}, columns = {{{", ".join(declared)}}},
        auto_detect = false, header = false, quote = '"', escape = '"', nullstr = '\\N',
        allow_quoted_nulls = false, new_line = '\\n', max_line_size = 100_000_000)"""


def copy_in(connection: sa.Connection, table: sa.Table, batch: pa.RecordBatch) -> None:
    """Add a batch of rows to a table that has its columns."""
    csv = pa.BufferOutputStream()
    pyarrow.csv.write_csv(batch, csv)
    name = qualified(QualifiedName(table.schema or "pg_temp", table.name))
    statement = f"COPY {name} ({quote_all(batch.schema.names)}) FROM STDIN (FORMAT csv, HEADER)"
    with _start_copy(connection, statement) as copy:
        copy.write(memoryview(csv.getvalue()))


def qualified(name: QualifiedName) -> str:
    """Return the name of a table, with that of its schema, as SQL."""
    return f"{quote(name.schema)}.{quote(name.table)}"


def _start_copy(connection: sa.Connection, statement: str) -> Any:
    """Return psycopg's context manager for a COPY, which SQLAlchemy does not wrap."""
    return connection.connection.cursor().copy(statement)
