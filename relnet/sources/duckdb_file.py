"""DuckDB databases: files, and connections that the user has open."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from relnet.errors import RelnetError
from relnet.sources.catalog import ROWID, InPlace, Link, OnRelation, Table, short_names
from relnet.sources.locate import damaged, locked, shown
from relnet.sources.ownership import columns_to_add, mark_for, own_table
from relnet.sources.sql import ROW, first_line, literal, quote, quote_all

ALIAS = "relnet_source"


class _Duckdb:
    def __init__(
        self, name: str, connection: duckdb.DuckDBPyConnection, databases: list[str]
    ) -> None:
        """New tables go to the first of `databases`."""
        self._name, self._connection, self._databases = name, connection, databases
        self._places: dict[str, str] = {}

    def catalog(self) -> list[Table]:
        def rows(query: str) -> list[tuple[Any, ...]]:
            return self._connection.execute(query, [self._databases]).fetchall()

        types: defaultdict[int, dict[str, str]] = defaultdict(dict)
        for oid, column, type_ in rows(
            """SELECT table_oid, column_name, data_type FROM duckdb_columns()
               WHERE database_name IN $1 ORDER BY column_index"""
        ):
            types[oid][column] = type_
        keys, links = {}, defaultdict(list)
        for oid, kind, *parts in rows(
            """SELECT table_oid, constraint_type, constraint_column_names, referenced_table,
                      referenced_column_names
               FROM duckdb_constraints() WHERE database_name IN $1 ORDER BY constraint_index"""
        ):
            if kind == "PRIMARY KEY":
                keys[oid] = tuple(parts[0])
            elif kind == "FOREIGN KEY":
                links[oid].append(parts)
        listed = rows(
            """SELECT schema_name, table_name, table_oid, false, comment, database_name
               FROM duckdb_tables() WHERE database_name IN $1
               UNION ALL SELECT schema_name, view_name, view_oid, true, comment, database_name
               FROM duckdb_views() WHERE database_name IN $1 AND NOT internal ORDER BY 1, 2"""
        )
        names = short_names([row[:2] for row in listed], "main")
        tables = []
        for schema, stored, oid, is_view, comment, database in listed:
            name = names[schema, stored]
            self._places[name] = f"{quote(database)}.{quote(schema)}.{quote(stored)}"
            declared = tuple(
                Link(name, tuple(columns), names.get((schema, parent), parent), tuple(referenced))
                for columns, parent, referenced in links[oid]
            )
            key = keys.get(oid, ())
            tables.append(
                Table(name, types[oid], key, declared, is_view, not is_view, comment or "", schema)
            )
        return tables

    def write(self, name: str, rows: pa.Table, append: bool, target: str | None) -> None:
        with self._explained():
            self._connection.register("relnet_rows", rows)
            self._connection.begin()
            try:
                old = own_table(name, self.catalog(), append)
                new = f"{quote(self._databases[0])}.main.{quote(name)}"
                place = self._places[old.name] if old else new
                if old and append:
                    for column in columns_to_add(old, rows.column_names):
                        (type_,) = self._connection.table("relnet_rows").select(quote(column)).types
                        self._connection.execute(f"ALTER TABLE {place} ADD {quote(column)} {type_}")
                    self._connection.execute(f"INSERT INTO {place} FROM relnet_rows")
                else:
                    self._connection.execute(f"CREATE OR REPLACE TABLE {place} AS FROM relnet_rows")
                mark = literal(mark_for(rows.column_names))
                self._connection.execute(f"COMMENT ON TABLE {place} IS {mark}")
            except BaseException:
                self._connection.rollback()
                raise
            self._connection.commit()

    def _select(self, table: Table, columns: list[str]) -> str:
        return f"(SELECT {quote_all(columns)} FROM {self._places[table.name]})"

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except duckdb.Error as error:
            detail = first_line(error)
            if any(sign in str(error) for sign in ("set lock", "handle conflict", "already open")):
                raise locked(self._name) from error
            if any(
                sign in str(error).lower() for sign in ("corrupt", "could not read", "serializ")
            ):
                raise damaged(self._name, "DuckDB cannot read all of it") from error
            raise RelnetError(
                f"DuckDB cannot use {self._name}: {detail}. "
                "Check the file, its permissions and the free disk space."
            ) from error


class DuckdbFile(_Duckdb):
    """Attached to the workspace, so that its tables never pass through Python."""

    def __init__(self, path: Path, workspace: duckdb.DuckDBPyConnection, writable: bool) -> None:
        super().__init__(str(path), workspace, [ALIAS])
        mode = "READ_WRITE" if writable else "READ_ONLY"
        with self._explained():
            workspace.execute(f"ATTACH {literal(str(path.resolve()))} AS {ALIAS} ({mode})")

    def close(self) -> None:
        self._connection.execute(f"DETACH DATABASE IF EXISTS {ALIAS}")

    def read(self, table: Table, columns: list[str], keep: OnRelation) -> None:
        with self._explained():
            keep(self._in_place(table, columns) or self._select(table, columns))

    def _in_place(self, table: Table, columns: list[str]) -> InPlace | None:
        """DuckDB's own row numbers serve, unless deleted rows have left gaps in them."""
        if table.is_view or ROWID in map(str.casefold, table.types):
            return None
        listed, place = quote_all(columns), self._places[table.name]
        # The hash reads every value, so that a damaged file is found, and blamed, here.
        query = f"SELECT count(*), max(rowid) + 1, max(hash({listed})) FROM {place}"
        count, end, _ = self._connection.execute(query).fetchall()[0]
        numbered = f"SELECT {listed}, rowid::INTEGER AS {ROW} FROM {place}"
        return InPlace(numbered, count) if count == end else None


class DuckdbConnection(_Duckdb):
    """Its current database and its temporary tables. It stays open."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, writable: bool) -> None:
        super().__init__(shown(connection), connection, [])
        with self._explained():
            self._databases = [*connection.sql("SELECT current_database()").fetchall()[0], "temp"]
            # A write has its own transaction, and must not end one that the user has begun.
            self._connection = connection.cursor() if writable else connection

    def close(self) -> None:
        pass

    def read(self, table: Table, columns: list[str], keep: OnRelation) -> None:
        with self._explained():
            keep(self._connection.sql(self._select(table, columns)).to_arrow_reader())
