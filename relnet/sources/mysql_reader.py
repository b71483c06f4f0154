"""Read MySQL and MariaDB: the URL's database alone, in one snapshot."""

import re
from collections import defaultdict
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import mysql

from relnet.errors import RelnetError
from relnet.sources.catalog import QualifiedName
from relnet.sources.server_catalog import Contents, ForeignKey, ServerTable
from relnet.sources.server_reader import LOCK_TIMEOUT_SECONDS, Reader
from relnet.sources.server_types import ServerType

# SQLAlchemy's reflection is not used, because it needs the right to read a whole table.
_TABLES = """
    SELECT table_name, table_type, table_comment FROM information_schema.tables
    WHERE table_schema = DATABASE() AND table_type <> 'SEQUENCE' ORDER BY table_name"""

_COLUMNS = """
    SELECT table_name, column_name, privileges, data_type, column_type, collation_name
    FROM information_schema.columns WHERE table_schema = DATABASE() ORDER BY ordinal_position"""

_KEYS = """
    SELECT table_name, constraint_name, column_name,
        referenced_table_schema, referenced_table_name, referenced_column_name
    FROM information_schema.key_column_usage
    WHERE table_schema = DATABASE() ORDER BY ordinal_position"""


class MysqlReader(Reader):
    """Lists and reads the tables of one MySQL or MariaDB database."""

    def begin(self, writable: bool) -> None:
        """Start a transaction, in which a reader sees one snapshot of all InnoDB tables."""
        # Without the strict mode, a value that does not fit would be cut short in silence.
        self._connection.exec_driver_sql(
            f"""SET time_zone = '+00:00', lock_wait_timeout = {LOCK_TIMEOUT_SECONDS},
                innodb_lock_wait_timeout = {LOCK_TIMEOUT_SECONDS}, sql_select_limit = {2**64 - 1},
                sql_mode = concat(@@sql_mode, ',STRICT_ALL_TABLES'), autocommit = 0"""
        )
        self._connection.exec_driver_sql("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        if not writable:
            self._connection.exec_driver_sql(
                "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY"
            )

    def contents(self) -> Contents:
        """Describe the tables and views of the URL's database that the user can see."""
        schema = self._connection.dialect.default_schema_name
        if not schema:
            raise RelnetError(
                "The URL names no database. Write mysql://user:password@host/database."
            )
        tables = {}
        for name, kind, comment in self._connection.exec_driver_sql(_TABLES):
            qualified_name = QualifiedName(schema, name)
            tables[name] = ServerTable(
                qualified_name, is_view=kind == "VIEW", comment=comment or ""
            )
        for name, column, privileges, *declaration in self._connection.exec_driver_sql(_COLUMNS):
            if name in tables:
                tables[name].columns[column] = self._type(*declaration)
                if "select" not in privileges:
                    tables[name].forbidden_columns.append(column)
        self._add_keys(tables)
        contents = Contents(schema, [schema], {table.name: table for table in tables.values()})
        for table in tables.values():
            if table.is_view and not table.columns:
                contents.left_out[table.name] = "the server cannot run this view"
            elif not table.column_names():
                contents.left_out[table.name] = "the role may not read it"
        return contents

    def _add_keys(self, tables: dict[str, ServerTable]) -> None:
        constraints = defaultdict(list)
        for name, constraint, column, *parent, to in self._connection.exec_driver_sql(_KEYS):
            constraints[name, constraint, QualifiedName(*parent)].append((column, to))
        for (name, constraint, parent_name), pairs in constraints.items():
            columns, parent_columns = zip(*pairs, strict=True)
            if parent_name.table:
                tables[name].foreign_keys.append(ForeignKey(columns, parent_name, parent_columns))
            elif constraint == "PRIMARY":
                tables[name].key = columns

    def _type(self, name: str, declaration: str, collation: str | None) -> ServerType:
        """Return a type in which the values can be read, and a copy of them can be joined."""
        type_class = self._connection.dialect.ischema_names.get(name)  # type: ignore[attr-defined]
        sizes = [int(size) for size in re.findall(r"\d+", declaration)]
        if name in ("char", "varchar"):
            return type_class(*sizes, collation=collation)
        if collation:
            return mysql.TEXT(collation=collation)
        if type_class is None or name.endswith("blob"):
            # The types that SQLAlchemy does not know are those of geometry, which are binary.
            return sa.LargeBinary()
        if issubclass(type_class, sa.Integer):
            return type_class(unsigned="unsigned" in declaration)
        if name in ("datetime", "timestamp", "time"):
            return type_class(fsp=sizes[0] if sizes else None)
        return type_class(*sizes)

    def _select(self, column: sa.ColumnElement[Any], type_: ServerType) -> sa.ColumnElement[Any]:
        if isinstance(type_, mysql.BIT):
            return sa.cast(column, mysql.BIGINT(unsigned=True))
        selected = super()._select(column, type_)
        if isinstance(type_, sa.Date | sa.DateTime):
            # The zero date is MySQL's way to say that there is none.
            return sa.case((selected.startswith("0000-00-00"), sa.null()), else_=selected)
        return selected
