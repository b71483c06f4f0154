"""SQLite files, through ADBC: it hands over Arrow columns several times faster than `sqlite3`."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import adbc_driver_sqlite.dbapi as adbc
import duckdb
import pyarrow as pa

from relnet.sources.catalog import Link, OnRelation, Table
from relnet.sources.file_errors import damaged_error, locked_error, unusable_error
from relnet.sources.ownership import Append, Create, Replace, in_use_error, plan_write
from relnet.sources.sql import quote, quote_all
from relnet.sources.sqlite_dependents import Dependent, dependents_of
from relnet.sources.sqlite_types import (
    ColumnReading,
    choose_reading,
    declared_type,
    may_hold_rounded_integers,
    storage_classes_sql,
    with_timestamps_as_text,
)

# A lock that another program holds is waited for this long.
BUSY_TIMEOUT_MS = 5000
# The first guess at the types of the columns rests on this many rows.
PROBED_ROWS = 1000
# A batch fills one of DuckDB's row groups.
BATCH_ROWS = 122_880

# This temporary table names the forecasts that are being appended.
_NEW_FORECASTS = "relnet_forecasts"


class _TypeChangedError(Exception):
    """A column holds values of a storage class that the probe did not meet."""


class _Column(NamedTuple):
    """A declared column. `key_position` counts from 1, and is 0 outside the primary key."""

    name: str
    type: str
    key_position: int


class _ForeignKeyPart(NamedTuple):
    """One column of a foreign key. `parent_column` is empty if the key does not name it."""

    key_id: int
    parent: str
    column: str
    parent_column: str


class SqliteFile:
    """A SQLite file, which is read or written within one transaction."""

    def __init__(self, path: Path, writable: bool = False) -> None:
        self._path = path
        # Only a connection that may write can roll back what a killed writer left behind.
        has_journal = Path(f"{path.resolve()}-journal").exists()
        mode = "rw" if writable or has_journal else "ro"
        uri = f"{path.resolve().as_uri()}?mode={mode}"
        with self._explain_errors():
            self._connection = adbc.connect(uri, autocommit=True)
            try:
                self._execute(f"PRAGMA busy_timeout = {BUSY_TIMEOUT_MS}")
                self._execute("BEGIN IMMEDIATE" if writable else "BEGIN")
            except adbc.Error:
                self.close()
                raise

    def close(self) -> None:
        """Close the connection, which rolls back a write that did not finish."""
        self._connection.close()

    def catalog(self) -> list[Table]:
        """Describe every table and view, other than virtual tables and SQLite's own."""
        with self._explain_errors():
            entries = self._execute(
                """SELECT m.name, l.type, l.wr, coalesce(m.sql, '')
                   FROM sqlite_master m JOIN pragma_table_list l ON l.name = m.name
                   WHERE m.type IN ('table', 'view') AND l.type IN ('table', 'view')
                     AND m.name NOT LIKE 'sqlite\\_%' ESCAPE '\\' ORDER BY m.name"""
            )
            return [
                self._describe(name, kind == "view", bool(without_rowid), create_statement)
                for name, kind, without_rowid, create_statement in entries
            ]

    def read(self, table: Table, columns: list[str], on_relation: OnRelation) -> None:
        """Pass on the columns as Arrow batches, with one type for each column.

        SQLite types values, not columns, and ADBC guesses from the first batch, rounding floats
        if it meets text. So a probe picks each type, a made-up first row imposes it, and a value
        that does not fit fails the read, which is then repeated after probing every row.
        """
        with self._explain_errors():
            try:
                self._stream(table, columns, on_relation, probe_all_rows=False)
            except (_TypeChangedError, duckdb.InvalidInputException, OSError):
                self._stream(table, columns, on_relation, probe_all_rows=True)

    def write(self, name: str, rows: pa.Table, append: bool, target: str | None) -> None:
        """Write the rows, and commit the transaction."""
        with self._explain_errors():
            plan = plan_write(name, self.catalog(), rows.column_names, append)
            if isinstance(plan, Create):
                self._create(name, rows.schema, plan.mark)
            elif isinstance(plan, Replace):
                self._empty(plan, rows.schema)
            else:
                self._make_room(plan, rows)
            self._insert(quote(name), rows)
            self._execute("COMMIT")

    def _describe(
        self, name: str, is_view: bool, without_rowid: bool, create_statement: str
    ) -> Table:
        columns = self._columns(name, is_view)
        key_columns = [column for column in columns if column.key_position > 0]
        key_columns.sort(key=lambda column: column.key_position)
        return Table(
            name,
            types={column.name: column.type.upper() for column in columns},
            key=tuple(column.name for column in key_columns),
            links=self._links(name),
            is_view=is_view,
            has_rowid=not is_view and not without_rowid,
            comment=create_statement,
        )

    def _columns(self, table: str, is_view: bool) -> list[_Column]:
        try:
            rows = self._execute("SELECT name, type, pk FROM pragma_table_xinfo(?)", table)
        except (adbc.Error, OSError):
            if is_view:
                # The view names something that is gone.
                return []
            raise
        return [_Column(*row) for row in rows]

    def _links(self, table: str) -> tuple[Link, ...]:
        rows = self._execute(
            """SELECT id, "table", "from", coalesce("to", '') FROM pragma_foreign_key_list(?)
               ORDER BY id DESC, seq""",
            table,
        )
        parts_by_key: defaultdict[int, list[_ForeignKeyPart]] = defaultdict(list)
        for row in rows:
            part = _ForeignKeyPart(*row)
            parts_by_key[part.key_id].append(part)
        links = []
        for parts in parts_by_key.values():
            columns = tuple(part.column for part in parts)
            parent_columns = tuple(part.parent_column for part in parts if part.parent_column)
            links.append(Link(table, columns, parts[0].parent, parent_columns))
        return tuple(links)

    def _probe(self, table: Table, columns: list[str], all_rows: bool) -> list[ColumnReading]:
        """Choose how to read each column, from the values in the first rows or in all of them."""
        limit = "" if all_rows else f"LIMIT {PROBED_ROWS}"
        probed = f"SELECT {quote_all(columns, 't')} FROM {quote(table.name)} t {limit}"
        values = [f"t.{quote(column)}" for column in columns]
        aggregates = ", ".join(storage_classes_sql(value) for value in values)
        (storage_classes,) = self._execute(f"SELECT {aggregates} FROM ({probed}) t")
        return [
            choose_reading(value, classes)
            for value, classes in zip(values, storage_classes, strict=True)
        ]

    def _stream(
        self, table: Table, columns: list[str], on_relation: OnRelation, probe_all_rows: bool
    ) -> None:
        """Make one attempt at `read`."""
        readings = self._probe(table, columns, probe_all_rows)
        made_up_row = ", ".join(reading.example for reading in readings)
        selected = ", ".join(reading.expression for reading in readings)
        query = f"SELECT {made_up_row} UNION ALL SELECT {selected} FROM {quote(table.name)} t"
        types = [reading.arrow_type for reading in readings]
        with closing(self._connection.cursor()) as cursor:
            cursor.adbc_statement.set_options(**{"adbc.sqlite.query.batch_rows": str(BATCH_ROWS)})
            try:
                reader = cursor.execute(query).fetch_record_batch()
            except adbc.Error as error:
                if probe_all_rows:
                    raise
                raise _TypeChangedError from error
            if reader.schema.types != types:
                raise _TypeChangedError
            without_made_up_row = reader.read_next_batch().slice(1)

            def checked_batches() -> Iterator[pa.RecordBatch]:
                for batch in chain([without_made_up_row], reader):
                    if not probe_all_rows and may_hold_rounded_integers(batch):
                        raise _TypeChangedError
                    yield batch.rename_columns(columns)

            schema = pa.schema(zip(columns, types, strict=True))
            on_relation(pa.RecordBatchReader.from_batches(schema, checked_batches()))

    def _create(self, name: str, schema: pa.Schema, mark: str) -> None:
        # SQLite has no COMMENT statement, but it keeps comments within a table's definition.
        self._execute(f"CREATE TABLE {quote(name)} ({_definitions(schema)} /* {mark} */)")

    def _empty(self, plan: Replace, schema: pa.Schema) -> None:
        """Leave the table empty, with the columns of `schema` and all that the user built on it."""
        table = plan.table
        self._execute(f"DELETE FROM {quote(table.name)}")
        if list(table.types.items()) == [(f.name, declared_type(f.type)) for f in schema]:
            return
        rows = self._execute(
            """SELECT type, name, tbl_name, sql FROM sqlite_master
               WHERE type != 'table' AND sql IS NOT NULL ORDER BY rowid"""
        )
        dependents = dependents_of(table.name, [Dependent(*row) for row in rows])
        for dependent in dependents:
            if any(dependent.names(column) for column in table.types.keys() - schema.names):
                raise in_use_error(table, schema.names, f"the {dependent.kind} {dependent.name}")
        views = [view.name for view in self.catalog() if view.is_view and view.types]
        self._execute(f"DROP TABLE {quote(table.name)}")
        self._create(table.name, schema, plan.mark)
        for dependent in dependents:
            if dependent.table.casefold() == table.name.casefold():
                self._execute(dependent.statement)
        for view in views:
            if not self._columns(view, is_view=True):
                raise in_use_error(table, schema.names, f"the view {view}")

    def _make_room(self, plan: Append, rows: pa.Table) -> None:
        """Add the columns that the table lacks, and delete the forecasts that `rows` repeat."""
        name = quote(plan.table.name)
        for column in plan.added_columns:
            type_ = declared_type(rows.field(column).type)
            self._execute(
                f"ALTER TABLE {name} ADD COLUMN {quote(column)} /* {plan.mark} */ {type_}"
            )
        if not plan.forecast_key:
            return
        forecasts = rows.select(plan.forecast_key)
        self._execute(f"CREATE TEMP TABLE {_NEW_FORECASTS} ({_definitions(forecasts.schema)})")
        self._insert(_NEW_FORECASTS, forecasts)
        self._execute(
            f"CREATE INDEX relnet_by_key ON {_NEW_FORECASTS} ({quote_all(plan.forecast_key)})"
        )
        is_same = " AND ".join(f"n.{c} IS o.{c}" for c in map(quote, plan.forecast_key))
        repeated = f"SELECT 1 FROM {_NEW_FORECASTS} n WHERE {is_same}"
        self._execute(f"DELETE FROM {name} AS o WHERE EXISTS ({repeated})")

    def _insert(self, sql_name: str, rows: pa.Table) -> None:
        placeholders = ", ".join(["?"] * rows.num_columns)
        statement = f"INSERT INTO {sql_name} VALUES ({placeholders})"
        with closing(self._connection.cursor()) as cursor:
            for batch in rows.to_batches(BATCH_ROWS):
                cursor.executemany(statement, with_timestamps_as_text(batch))

    def _execute(self, query: str, *parameters: str) -> list[tuple[Any, ...]]:
        with closing(self._connection.cursor()) as cursor:
            return cursor.execute(query, parameters or None).fetchall()

    @contextmanager
    def _explain_errors(self) -> Iterator[None]:
        try:
            yield
        except (adbc.Error, OSError, duckdb.InvalidInputException) as error:
            message = str(error)
            if "is locked" in message:
                raise locked_error(self._path) from error
            if "malformed" in message or "not a database" in message:
                raise damaged_error(self._path, "SQLite finds it malformed") from error
            raise unusable_error("SQLite", self._path, error) from error


def _definitions(schema: pa.Schema) -> str:
    return ", ".join(f"{quote(field.name)} {declared_type(field.type)}" for field in schema)
