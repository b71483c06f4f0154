"""DuckDB databases: files, and connections that the user has open."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import pyarrow as pa

from relnet.errors import RelnetError, option
from relnet.sources.catalog import (
    ROWID,
    InPlace,
    Link,
    OnRelation,
    QualifiedName,
    Table,
    short_names,
)
from relnet.sources.duckdb_writing import NEW_ROWS, carry_out
from relnet.sources.file_errors import damaged_error, locked_error, unusable_error
from relnet.sources.locate import display_name
from relnet.sources.ownership import Create, WritePlan, plan_write
from relnet.sources.sql import ROW, literal, quote, quote_all

# The user's file is attached to the workspace under this name.
_ATTACHED_NAME = "relnet_source"

# DuckDB has no error types for these two failures, so its messages tell them apart.
_SIGNS_OF_A_LOCK = ("set lock", "handle conflict", "already open")
_SIGNS_OF_DAMAGE = ("corrupt", "could not read", "serializ")


class _CatalogEntry(NamedTuple):
    """A table or view as DuckDB lists it. Its columns and constraints refer to it by `oid`."""

    schema: str
    table: str
    oid: int
    is_view: bool
    comment: str | None
    database: str

    @property
    def qualified_name(self) -> QualifiedName:
        return QualifiedName(self.schema, self.table)

    @property
    def sql_name(self) -> str:
        return f"{quote(self.database)}.{quote(self.schema)}.{quote(self.table)}"


class _ForeignKey(NamedTuple):
    columns: tuple[str, ...]
    parent: str
    parent_columns: tuple[str, ...]


class _Duckdb:
    """The catalog and the writes, which are the same for a file and for a connection.

    It sees the tables of all `databases`, and creates new ones in the first.
    """

    def __init__(
        self, name: str, connection: duckdb.DuckDBPyConnection, databases: list[str]
    ) -> None:
        self._name = name
        self._connection = connection
        self._databases = databases
        # `catalog` fills this in.
        self._entries_by_name: dict[str, _CatalogEntry] = {}

    def catalog(self) -> list[Table]:
        """Describe every table and view."""
        types = self._column_types()
        primary_keys = self._primary_keys()
        foreign_keys = self._foreign_keys()
        entries = self._entries()
        names = short_names([entry.qualified_name for entry in entries], "main")
        tables = []
        for entry in entries:
            name = names[entry.qualified_name]
            self._entries_by_name[name] = entry
            links = []
            for key in foreign_keys[entry.oid]:
                parent = names.get(QualifiedName(entry.schema, key.parent), key.parent)
                links.append(Link(name, key.columns, parent, key.parent_columns))
            table = Table(
                name,
                types=types[entry.oid],
                key=primary_keys.get(entry.oid, ()),
                links=tuple(links),
                is_view=entry.is_view,
                has_rowid=not entry.is_view,
                comment=entry.comment or "",
                schema=entry.schema,
            )
            tables.append(table)
        return tables

    def write(self, name: str, rows: pa.Table, append: bool, target: str | None) -> None:
        """Write the rows in one transaction."""
        with _explain_errors(self._name):
            self._connection.register(NEW_ROWS, rows)
            ((database, schema),) = self._connection.sql(
                "SELECT current_database(), current_schema()"
            ).fetchall()
            self._connection.begin()
            try:
                plan = plan_write(name, self.catalog(), rows.column_names, append)
                carry_out(self._connection, plan, self._enter_schema(plan, name))
            except BaseException:
                self._connection.rollback()
                raise
            else:
                self._connection.commit()
            finally:
                self._connection.execute(f"USE {quote(database)}.{quote(schema)}")

    def _enter_schema(self, plan: WritePlan, name: str) -> str:
        """Make the schema of the table to write the current one, and return its name in there.

        DuckDB looks in the current schema for the tables that indexes and triggers name.
        """
        schema = "main"
        if not isinstance(plan, Create):
            entry = self._entries_by_name[plan.table.name]
            schema, name = entry.schema, entry.table
        self._connection.execute(f"USE {quote(self._databases[0])}.{quote(schema)}")
        return name

    def _select(self, table: Table, columns: list[str]) -> str:
        return f"(SELECT {quote_all(columns)} FROM {self._entries_by_name[table.name].sql_name})"

    def _entries(self) -> list[_CatalogEntry]:
        rows = self._query_catalog(
            """SELECT schema_name, table_name, table_oid, false, comment, database_name
               FROM duckdb_tables() WHERE database_name IN $1
               UNION ALL SELECT schema_name, view_name, view_oid, true, comment, database_name
               FROM duckdb_views() WHERE database_name IN $1 AND NOT internal ORDER BY 1, 2"""
        )
        return [_CatalogEntry(*row) for row in rows]

    def _column_types(self) -> defaultdict[int, dict[str, str]]:
        rows = self._query_catalog(
            """SELECT table_oid, column_name, data_type FROM duckdb_columns()
               WHERE database_name IN $1 ORDER BY column_index"""
        )
        types: defaultdict[int, dict[str, str]] = defaultdict(dict)
        for oid, column, type_ in rows:
            types[oid][column] = type_
        return types

    def _primary_keys(self) -> dict[int, tuple[str, ...]]:
        rows = self._query_catalog(
            """SELECT table_oid, constraint_column_names FROM duckdb_constraints()
               WHERE database_name IN $1 AND constraint_type = 'PRIMARY KEY'
               ORDER BY constraint_index"""
        )
        return {oid: tuple(columns) for oid, columns in rows}

    def _foreign_keys(self) -> defaultdict[int, list[_ForeignKey]]:
        rows = self._query_catalog(
            """SELECT table_oid, constraint_column_names, referenced_table, referenced_column_names
               FROM duckdb_constraints()
               WHERE database_name IN $1 AND constraint_type = 'FOREIGN KEY'
               ORDER BY constraint_index"""
        )
        keys: defaultdict[int, list[_ForeignKey]] = defaultdict(list)
        for oid, columns, parent, parent_columns in rows:
            keys[oid].append(_ForeignKey(tuple(columns), parent, tuple(parent_columns)))
        return keys

    def _query_catalog(self, query: str) -> list[tuple[Any, ...]]:
        """Run a query in which $1 stands for the list of the databases' names."""
        return self._connection.execute(query, [self._databases]).fetchall()


class DuckdbFile(_Duckdb):
    """A DuckDB file. It is attached to the workspace, so its rows never pass through Python."""

    def __init__(self, path: Path, workspace: duckdb.DuckDBPyConnection, writable: bool) -> None:
        super().__init__(str(path), workspace, [_ATTACHED_NAME])
        mode = "READ_WRITE" if writable else "READ_ONLY"
        with _explain_errors(self._name):
            workspace.execute(f"ATTACH {literal(str(path.resolve()))} AS {_ATTACHED_NAME} ({mode})")

    def close(self) -> None:
        """Detach the file, which lifts its lock."""
        self._connection.execute(f"DETACH DATABASE IF EXISTS {_ATTACHED_NAME}")

    def read(self, table: Table, columns: list[str], on_relation: OnRelation) -> None:
        """Pass on the columns in place if that is possible, and else as a query to be copied."""
        with _explain_errors(self._name):
            in_place = self._in_place(table, columns)
            if in_place is None:
                on_relation(self._select(table, columns))
            else:
                on_relation(in_place)

    def _in_place(self, table: Table, columns: list[str]) -> InPlace | None:
        """Return a query that uses DuckDB's own row numbers, or None if they cannot serve.

        A view has none, a column named `rowid` hides them, and deleted rows leave gaps in them.
        """
        if table.is_view or any(column.casefold() == ROWID for column in table.types):
            return None
        selected = quote_all(columns)
        sql_name = self._entries_by_name[table.name].sql_name
        # The hash reads every value, so that a damaged file is found, and blamed, here.
        check = f"SELECT count(*), max(rowid) + 1, max(hash({selected})) FROM {sql_name}"
        row_count, next_rowid, _ = self._connection.execute(check).fetchall()[0]
        if row_count != next_rowid:
            return None
        return InPlace(f"SELECT {selected}, rowid::INTEGER AS {ROW} FROM {sql_name}", row_count)


class DuckdbConnection(_Duckdb):
    """The current database and the temporary tables of a connection that the user has open."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, writable: bool) -> None:
        name = display_name(connection)
        with _explain_errors(name):
            (current_database,) = connection.sql("SELECT current_database()").fetchall()[0]
            if writable:
                # A write has its own transaction, and must not end one that the user has begun.
                connection = connection.cursor()
        super().__init__(name, connection, [current_database, "temp"])

    def close(self) -> None:
        """Leave the connection open, because it is the user's."""

    def read(self, table: Table, columns: list[str], on_relation: OnRelation) -> None:
        """Pass on the columns as Arrow batches."""
        with _explain_errors(self._name):
            on_relation(self._connection.sql(self._select(table, columns)).to_arrow_reader())


@contextmanager
def _explain_errors(name: str) -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        if isinstance(error, duckdb.PermissionException):
            raise RelnetError(
                f"A view in {name} reads a file outside the database, which relnet does not allow. "
                f"Store its rows with CREATE TABLE ... AS, or leave it out with {option('ignore')}."
            ) from error
        message = str(error)
        if any(sign in message for sign in _SIGNS_OF_A_LOCK):
            raise locked_error(name) from error
        if any(sign in message.lower() for sign in _SIGNS_OF_DAMAGE):
            raise damaged_error(name, "DuckDB cannot read all of it") from error
        raise unusable_error("DuckDB", name, error) from error
