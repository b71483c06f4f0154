"""Read any server in the way that SQLAlchemy offers for all. The tested dialects refine it."""

import warnings
from pathlib import Path
from typing import Any

import pyarrow as pa
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql
from sqlalchemy.engine import ObjectKind

from relnet.sources.catalog import OnRelation, QualifiedName
from relnet.sources.server_catalog import Contents, ForeignKey, ServerTable
from relnet.sources.server_types import TEXT, ServerType, transfer_type

# Rows are fetched and inserted this many at a time.
BATCH_ROWS = 100_000
# A lock that another session holds is waited for this long.
LOCK_TIMEOUT_SECONDS = 5
SYSTEM_SCHEMAS = {"information_schema", "mysql", "performance_schema", "sys"}


class Reader:
    """Lists and reads the tables behind a connection."""

    def __init__(self, connection: sa.Connection, scratch_folder: Path) -> None:
        self._connection = connection
        self._scratch_folder = scratch_folder

    def begin(self, writable: bool) -> None:
        """Start the one transaction. SQLAlchemy does so by itself, with the server's defaults."""

    def contents(self) -> Contents:
        """Describe every table and view outside the server's own schemas."""
        inspector = sa.inspect(self._connection)
        schemas = sorted(set(inspector.get_schema_names()) - SYSTEM_SCHEMAS)
        with warnings.catch_warnings(action="ignore", category=sa.exc.SAWarning):
            tables = [table for schema in schemas for table in _reflect(inspector, schema)]
        current_schema = inspector.default_schema_name or ""
        return Contents(current_schema, schemas, {table.name: table for table in tables})

    def read(self, table: ServerTable, columns: dict[str, str], on_relation: OnRelation) -> None:
        """Pass on the rows. `columns` gives relnet's name for each of the columns to read."""
        types = {column: table.columns[column] for column in columns}
        selected = [self._select(sa.column(column), type_) for column, type_ in types.items()]
        query = sa.select(*selected).select_from(
            sa.table(table.name.table, schema=table.name.schema)
        )
        result = self._connection.execute(query, execution_options={"yield_per": BATCH_ROWS})
        schema = pa.schema(
            [(columns[column], transfer_type(type_).arrow) for column, type_ in types.items()]
        )
        # The batches wait in a file, because a table may be larger than the memory.
        file = str(self._scratch_folder / "rows.arrow")
        with pa.OSFile(file, "wb") as output, pa.ipc.new_stream(output, schema) as batches:
            for rows in result.partitions():
                values = [list(of_column) for of_column in zip(*rows, strict=True)]
                batches.write_batch(pa.record_batch(values, schema))
        with pa.OSFile(file) as saved:
            on_relation(pa.ipc.open_stream(saved))

    def _select(self, column: sa.ColumnElement[Any], type_: ServerType) -> sa.ColumnElement[Any]:
        """Return the expression whose values arrive in the column's transfer type."""
        if isinstance(type_, postgresql.ARRAY):
            column = sa.func.to_json(column)
        if transfer_type(type_) == TEXT:
            return sa.cast(column, sa.String)
        if isinstance(type_, sa.Boolean):
            return sa.type_coerce(column, sa.Boolean)
        # The driver's own values are wanted: SQLAlchemy would make a Decimal of some floats.
        return column


def _reflect(inspector: sa.Inspector, schema: str) -> list[ServerTable]:
    # SQLAlchemy's names are of a subclass of str. Here they become plain strings.
    base_tables = set(inspector.get_table_names(schema))
    tables = {}
    for (_, name), columns in inspector.get_multi_columns(schema, kind=ObjectKind.ANY).items():
        types = {str(column["name"]): column["type"] for column in columns}
        qualified_name = QualifiedName(schema, str(name))
        tables[name] = ServerTable(qualified_name, types, is_view=name not in base_tables)
    for (_, name), key in inspector.get_multi_pk_constraint(schema).items():
        tables[name].key = tuple(map(str, key["constrained_columns"]))
    for (_, name), foreign_keys in inspector.get_multi_foreign_keys(schema).items():
        for foreign_key in foreign_keys:
            parent_schema = foreign_key["referred_schema"] or inspector.default_schema_name
            tables[name].foreign_keys.append(
                ForeignKey(
                    tuple(map(str, foreign_key["constrained_columns"])),
                    QualifiedName(str(parent_schema), str(foreign_key["referred_table"])),
                    tuple(map(str, foreign_key["referred_columns"])),
                )
            )
    if inspector.dialect.supports_comments:
        for (_, name), comment in inspector.get_multi_table_comment(schema).items():
            tables[name].comment = comment["text"] or ""
    return list(tables.values())
