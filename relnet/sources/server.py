"""Databases on a server, by SQLAlchemy URL. PostgreSQL's rows travel by COPY."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from relnet.errors import RelnetError, option
from relnet.sources.catalog import Link, OnRelation, QualifiedName, Table, short_names
from relnet.sources.locate import display_name
from relnet.sources.ownership import Append, Create, Replace, WritePlan, plan_write
from relnet.sources.postgres_copy import copy_in, copy_out, supports_copy
from relnet.sources.server_types import (
    TEXT,
    TransferType,
    catalog_type,
    declared_type,
    transfer_type,
)
from relnet.sources.sql import first_line

# Rows are fetched and inserted this many at a time.
BATCH_ROWS = 100_000
# A lock that another session holds is waited for this long.
LOCK_TIMEOUT_MS = 5000
SYSTEM_SCHEMAS = {"information_schema", "mysql", "performance_schema", "sys"}


class Server:
    """A database behind a SQLAlchemy URL, which is read or written within one transaction."""

    def __init__(self, url: sa.URL, scratch_folder: Path, writable: bool = False) -> None:
        self._url = url
        self._scratch_folder = scratch_folder
        # `catalog` fills this in with SQLAlchemy's description of each table.
        self._reflected: dict[str, sa.Table] = {}
        with self._explain_errors():
            engine = sa.create_engine(url, poolclass=sa.NullPool)
            self._connection = engine.connect()
            if engine.dialect.name == "postgresql":
                self._configure_postgres(writable)

    def close(self) -> None:
        """Close the connection, which rolls back a write that did not finish."""
        self._connection.close()

    def catalog(self) -> list[Table]:
        """Describe every table and view outside the server's own schemas."""
        with (
            self._explain_errors(),
            warnings.catch_warnings(action="ignore", category=sa.exc.SAWarning),
        ):
            inspector = sa.inspect(self._connection)
            default_schema = inspector.default_schema_name or ""
            metadata = sa.MetaData()
            base_tables: set[QualifiedName] = set()
            for schema in sorted(set(inspector.get_schema_names()) - SYSTEM_SCHEMAS):
                metadata.reflect(self._connection, schema, views=True, resolve_fks=False)
                for table_name in inspector.get_table_names(schema):
                    base_tables.add(QualifiedName(schema, table_name))
        reflected = {_qualified_name(table): table for table in metadata.tables.values()}
        names = short_names(list(reflected), default_schema)
        self._reflected = {names[name]: table for name, table in reflected.items()}
        return [
            _describe(table, names, default_schema, is_view=name not in base_tables)
            for name, table in reflected.items()
        ]

    def read(self, table: Table, columns: list[str], on_relation: OnRelation) -> None:
        """Pass on the columns through a scratch file if COPY can write one, or else as batches."""
        reflected = self._reflected[table.name]
        types = {name: transfer_type(reflected.columns[name]) for name in columns}
        with self._explain_errors():
            if supports_copy(self._connection):
                file = self._scratch_folder / "rows.csv"
                on_relation(copy_out(self._connection, reflected, types, file))
            else:
                on_relation(self._fetch(reflected, types))

    def write(self, name: str, rows: pa.Table, append: bool, target: str | None) -> None:
        """Write the rows, and commit the transaction."""
        dialect = self._connection.dialect
        if not dialect.supports_comments or len(name.encode()) > dialect.max_identifier_length:
            raise RelnetError(
                f"{display_name(self._url)} cannot hold a marked table '{name}'. "
                f"Shorten the name, or use {option('out')}."
            )
        plan = plan_write(name, self.catalog(), rows.column_names, append)
        table = self._define_table(plan, name, self._define_columns(rows.schema, target))
        with self._explain_errors():
            self._prepare_table(plan, table)
            self._insert(table, rows)
            self._connection.commit()

    def _configure_postgres(self, writable: bool) -> None:
        # A reader sees one snapshot of all tables, whatever is written meanwhile.
        mode = "READ WRITE" if writable else "ISOLATION LEVEL REPEATABLE READ, READ ONLY"
        settings = (
            f"TRANSACTION {mode}",
            "DateStyle = ISO",
            "TimeZone = UTC",
            f"lock_timeout = {LOCK_TIMEOUT_MS}",
            "client_encoding = UTF8",
        )
        for setting in settings:
            self._connection.exec_driver_sql(f"SET {setting}")

    def _fetch(self, table: sa.Table, types: dict[str, TransferType]) -> pa.RecordBatchReader:
        """Read the columns in `types` in the way that every driver supports."""
        selected: list[sa.ColumnElement[Any]] = []
        for name, type_ in types.items():
            column = table.columns[name]
            selected.append(sa.cast(column, sa.String) if type_ == TEXT else column)
        result = self._connection.execute(
            sa.select(*selected), execution_options={"yield_per": BATCH_ROWS}
        )
        schema = pa.schema([(name, type_.arrow) for name, type_ in types.items()])
        batches = []
        for rows in result.partitions():
            columns = [list(values) for values in zip(*rows, strict=True)]
            batches.append(pa.record_batch(columns, schema))
        return pa.RecordBatchReader.from_batches(schema, batches)

    def _define_columns(self, schema: pa.Schema, target: str | None) -> list[sa.Column[Any]]:
        """Declare the columns to write. Keys keep the target's types, so that the tables join."""
        target_types = {}
        if target in self._reflected:
            target_types = {column.name: column.type for column in self._reflected[target].columns}
        key_names = schema.names
        if "prediction" in key_names:
            key_names = key_names[: key_names.index("prediction")]
        columns = []
        for field in schema:
            if field.name in key_names and field.name in target_types:
                columns.append(sa.Column(field.name, target_types[field.name]))
            else:
                columns.append(sa.Column(field.name, declared_type(field.type)))
        return columns

    def _define_table(self, plan: WritePlan, name: str, columns: list[sa.Column[Any]]) -> sa.Table:
        """Describe the table as it will be after the write. One that exists keeps its place."""
        if isinstance(plan, Create):
            return sa.Table(name, sa.MetaData(), *columns, comment=plan.mark)
        existing = self._reflected[plan.table.name]
        return sa.Table(
            existing.name, sa.MetaData(), *columns, schema=existing.schema, comment=plan.mark
        )

    def _prepare_table(self, plan: WritePlan, table: sa.Table) -> None:
        """Leave a marked table that is as `table` describes it, ready for the new rows."""
        if isinstance(plan, Append):
            sql_name = self._connection.dialect.identifier_preparer.format_table(table)
            for column in plan.added_columns:
                definition = sa.schema.CreateColumn(table.columns[column]).compile(self._connection)
                self._connection.exec_driver_sql(f"ALTER TABLE {sql_name} ADD {definition}")
        elif isinstance(plan, Replace) and list(plan.table.types) == table.columns.keys():
            # Emptying the table, unlike dropping it, keeps the views and grants on it.
            self._connection.execute(table.delete())
        elif isinstance(plan, Replace):
            self._connection.execute(sa.schema.DropTable(table))
            self._connection.execute(sa.schema.CreateTable(table))
        else:
            self._connection.execute(sa.schema.CreateTable(table))
        self._connection.execute(sa.schema.SetTableComment(table))

    def _insert(self, table: sa.Table, rows: pa.Table) -> None:
        for batch in rows.to_batches(BATCH_ROWS):
            if batch.num_rows == 0:
                continue
            if supports_copy(self._connection):
                copy_in(self._connection, table, batch)
            else:
                self._connection.execute(table.insert(), batch.to_pylist())

    @contextmanager
    def _explain_errors(self) -> Iterator[None]:
        """Explain a driver's error and drop it, because its traceback could show the password."""
        try:
            yield
        except (ImportError, sa.exc.NoSuchModuleError) as error:
            raise RelnetError(
                f"There is no driver for {self._url.drivername} ({error}). Install one; for "
                "PostgreSQL, install relnet with its extra 'postgres'."
            ) from None
        except Exception as error:
            if not type(error).__module__.startswith(("sqlalchemy", "psycopg")):
                raise
            # SQLAlchemy keeps the error of the driver itself in `orig`.
            driver_error = getattr(error, "orig", None) or error
            detail = self._without_password(first_line(driver_error))
            raise RelnetError(
                f"Cannot use {display_name(self._url)}: {detail}. Check the URL, the server, your "
                "permissions, and whether another session holds a lock."
            ) from None

    def _without_password(self, text: str) -> str:
        for password in (self._url.password, self._url.query.get("password")):
            if password:
                text = text.replace(str(password), "***")
        return text


def _qualified_name(table: sa.Table) -> QualifiedName:
    # SQLAlchemy's names are of a subclass of str. Here and below, they become plain strings.
    return QualifiedName(str(table.schema), str(table.name))


def _describe(
    table: sa.Table, names: dict[QualifiedName, str], default_schema: str, is_view: bool
) -> Table:
    name = names[_qualified_name(table)]
    links = [_link(name, key, names, default_schema) for key in table.foreign_key_constraints]
    return Table(
        name,
        types={str(column.name): catalog_type(column) for column in table.columns},
        key=tuple(str(column.name) for column in table.primary_key),
        links=tuple(links),
        is_view=is_view,
        comment=table.comment or "",
        schema=str(table.schema),
    )


def _link(
    table: str, key: sa.ForeignKeyConstraint, names: dict[QualifiedName, str], default_schema: str
) -> Link:
    columns = []
    parent_columns = []
    for element in key.elements:
        _, _, parent_column = element.target_tokens
        # To SQLAlchemy, the "parent" of a foreign key is the column that holds it.
        columns.append(str(element.parent.name))
        parent_columns.append(str(parent_column))
    parent_schema, parent_table, _ = key.elements[0].target_tokens
    parent = QualifiedName(parent_schema or default_schema, str(parent_table))
    return Link(table, tuple(columns), names.get(parent, parent.table), tuple(parent_columns))
