"""SQLite files, through ADBC: it hands over Arrow columns several times faster than `sqlite3`."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import adbc_driver_sqlite.dbapi as adbc
import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from relnet.errors import RelnetError
from relnet.sources.catalog import Link, OnRelation, Table
from relnet.sources.locate import damaged, locked
from relnet.sources.ownership import columns_to_add, mark_for, own_table
from relnet.sources.sql import first_line, quote, quote_all

BUSY_WAIT_MS = 5000
PROBED_ROWS = 1000
BATCH_ROWS = 122_880  # one DuckDB row group


class _TypeChangedError(Exception):
    """A column holds values of a storage class that the probe did not meet."""


class SqliteFile:
    def __init__(self, path: Path, writable: bool = False) -> None:
        self._path = path
        # Only a connection that may write can roll back what a killed writer left behind.
        may_write = writable or Path(f"{path.resolve()}-journal").exists()
        uri = f"{path.resolve().as_uri()}?mode={'rw' if may_write else 'ro'}"
        with self._explained():
            self._connection = adbc.connect(uri, autocommit=True)
            try:
                self._rows(f"PRAGMA busy_timeout = {BUSY_WAIT_MS}")
                self._rows("BEGIN IMMEDIATE" if writable else "BEGIN")
            except adbc.Error:
                self.close()
                raise

    def close(self) -> None:
        self._connection.close()

    def catalog(self) -> list[Table]:
        with self._explained():
            listed = self._rows(
                """SELECT m.name, l.type, l.wr, coalesce(m.sql, '')
                   FROM sqlite_master m JOIN pragma_table_list l ON l.name = m.name
                   WHERE m.type IN ('table', 'view') AND l.type IN ('table', 'view')
                     AND m.name NOT LIKE 'sqlite\\_%' ESCAPE '\\' ORDER BY m.name"""
            )
            return [self._describe(*row) for row in listed]

    def read(self, table: Table, columns: list[str], keep: OnRelation) -> None:
        with self._explained():
            try:
                self._stream(table, columns, f"LIMIT {PROBED_ROWS}", keep)
            except (_TypeChangedError, duckdb.InvalidInputException, OSError):
                self._stream(table, columns, "", keep)

    def write(self, name: str, rows: pa.Table, append: bool, target: str | None) -> None:
        with self._explained():
            old = own_table(name, self.catalog(), append)
            mark = f"/* {mark_for(rows.column_names)} */"
            if old and append:
                for column in columns_to_add(old, rows.column_names):
                    definition = f"{quote(column)} {mark} {_declared(rows[column].type)}"
                    self._rows(f"ALTER TABLE {quote(name)} ADD COLUMN {definition}")
            else:
                if old:
                    self._rows(f"DROP TABLE {quote(name)}")
                columns = ", ".join(f"{quote(f.name)} {_declared(f.type)}" for f in rows.schema)
                self._rows(f"CREATE TABLE {quote(name)} ({columns} {mark})")
            with closing(self._connection.cursor()) as cursor:
                marks = ", ".join("?" * rows.num_columns)
                for chunk in rows.to_batches(BATCH_ROWS):
                    cursor.executemany(
                        f"INSERT INTO {quote(name)} VALUES ({marks})", _with_text_dates(chunk)
                    )
            self._rows("COMMIT")

    def _describe(self, name: str, kind: str, without_rowid: int, sql: str) -> Table:
        try:
            columns = self._rows("SELECT name, type, pk FROM pragma_table_xinfo(?)", name)
        except (adbc.Error, OSError):
            if kind != "view":
                raise
            columns = []  # the view names something that is gone
        parts = self._rows(
            """SELECT id, "table", "from", coalesce("to", '') FROM pragma_foreign_key_list(?)
               ORDER BY id DESC, seq""",
            name,
        )
        links = []
        for (_, parent), group in groupby(parts, key=lambda part: part[:2]):
            child_columns, parent_columns = zip(*(part[2:] for part in group), strict=True)
            links.append(Link(name, child_columns, parent, tuple(filter(None, parent_columns))))
        return Table(
            name,
            types={column: type_.upper() for column, type_, _ in columns},
            key=tuple(c[0] for c in sorted(columns, key=lambda c: c[2]) if c[2]),
            links=tuple(links),
            is_view=kind == "view",
            has_rowid=kind == "table" and not without_rowid,
            remark=sql,
        )

    def _stream(self, table: Table, columns: list[str], probe_limit: str, keep: OnRelation) -> None:
        """Read with one type a column.

        SQLite types values, not columns, and ADBC guesses from the first batch, rounding floats
        if it meets text. So a probe picks each type, a made-up first row imposes it, and a value
        that does not fit fails the read, which is then repeated after probing every row.
        """
        relation = f"(SELECT {quote_all(columns, 't')} FROM {quote(table.name)} t {probe_limit})"
        classes = ", ".join(f"coalesce(group_concat(DISTINCT {_class_of(c)}), '')" for c in columns)
        (found,) = self._rows(f"SELECT {classes} FROM {relation} t")
        selects, firsts, types = zip(*map(_reading, columns, found), strict=True)
        query = f"""SELECT {", ".join(firsts)}
                    UNION ALL SELECT {", ".join(selects)} FROM {quote(table.name)} t"""
        with closing(self._connection.cursor()) as cursor:
            cursor.adbc_statement.set_options(**{"adbc.sqlite.query.batch_rows": str(BATCH_ROWS)})
            try:
                reader = cursor.execute(query).fetch_record_batch()
            except adbc.Error as error:
                if probe_limit:
                    raise _TypeChangedError from error
                raise
            if tuple(reader.schema.types) != types:
                raise _TypeChangedError
            schema = pa.schema(zip(columns, types, strict=True))
            batches: Iterator[pa.RecordBatch] = chain([reader.read_next_batch().slice(1)], reader)
            if probe_limit:
                batches = map(_unrounded, batches)
            renamed = (batch.rename_columns(columns) for batch in batches)
            keep(pa.RecordBatchReader.from_batches(schema, renamed))

    def _rows(self, query: str, *values: str) -> list[tuple[Any, ...]]:
        with closing(self._connection.cursor()) as cursor:
            return cursor.execute(query, values or None).fetchall()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (adbc.Error, OSError, duckdb.InvalidInputException) as error:
            detail = first_line(error)
            if "is locked" in str(error):
                raise locked(self._path) from error
            if "malformed" in str(error) or "not a database" in str(error):
                raise damaged(self._path, "SQLite finds it malformed") from error
            raise RelnetError(
                f"SQLite cannot use {self._path}: {detail}. "
                "Check the file, its permissions and the free disk space."
            ) from error


def _unrounded(batch: pa.RecordBatch) -> pa.RecordBatch:
    """A float this large may be an integer that ADBC has rounded."""
    for column in batch.columns:
        if column.type == pa.float64() and (pc.max(pc.abs(column)).as_py() or 0) >= 2**53:
            raise _TypeChangedError
    return batch


def _class_of(column: str) -> str:
    """typeof, with integers that a float cannot hold told apart."""
    value = f"t.{quote(column)}"
    too_long = f"typeof({value}) = 'integer' AND {value} NOT BETWEEN -{2**53} AND {2**53}"
    return f"CASE WHEN {too_long} THEN 'long' ELSE nullif(typeof({value}), 'null') END"


def _reading(column: str, found: str) -> tuple[str, str, pa.DataType]:
    """How to select a column that holds these storage classes, a sample value, and its type."""
    value, classes = f"t.{quote(column)}", set(filter(None, found.split(",")))
    if classes <= {"integer", "long"}:
        return value, "0", pa.int64()
    if classes <= {"integer", "real"}:
        return value, "0.0", pa.float64()
    # ADBC would print a late float with 7 digits, and mistake a blob for text.
    exact = f"""CASE typeof({value}) WHEN 'real' THEN quote({value})
                WHEN 'blob' THEN hex({value}) ELSE CAST({value} AS TEXT) END"""
    if classes == {"blob"}:
        return f"CAST({value} AS BLOB)", "x'00'", pa.binary()
    return exact, "''", pa.string()


def _with_text_dates(rows: pa.RecordBatch) -> pa.RecordBatch:
    """In the spelling of SQLite's own datetime(), so that the two compare."""
    for position, field in enumerate(rows.schema):
        if pa.types.is_timestamp(field.type):
            text = rows.column(position).cast(pa.string())
            rows = rows.set_column(
                position, field.name, pc.replace_substring_regex(text, r"\.0+$", "")
            )
    return rows


def _declared(type_: pa.DataType) -> str:
    if pa.types.is_integer(type_) or pa.types.is_boolean(type_):
        return "INTEGER"
    if pa.types.is_timestamp(type_):
        return "TIMESTAMP"
    if pa.types.is_binary(type_):
        return "BLOB"
    return "REAL" if pa.types.is_floating(type_) else "TEXT"
