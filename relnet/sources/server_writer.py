"""Write one of relnet's tables to a server. Each tested dialect supplies the steps that differ."""

import hashlib
from abc import ABC, abstractmethod

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from relnet.errors import RelnetError, option
from relnet.sources.catalog import QualifiedName
from relnet.sources.ownership import Append, Create, Replace, plan_write
from relnet.sources.postgres_copy import copy_in, supports_copy
from relnet.sources.server_catalog import ServerTable
from relnet.sources.server_reader import BATCH_ROWS
from relnet.sources.server_types import ServerType, declared_type, transfer_type

# PostgreSQL cuts a longer name short in silence, and MySQL refuses one of over 64 characters.
NAME_BYTES = 63


class Writer(ABC):
    """Creates, replaces or adds to one table. Readers see all of its old rows or all of the new."""

    def __init__(
        self, connection: sa.Connection, name: QualifiedName, existing: ServerTable | None
    ) -> None:
        self._connection = connection
        self._name = name
        self._stored_types = existing.columns if existing else {}
        self._preparer = connection.dialect.identifier_preparer
        # The table that the rules of ownership are asked about, if there is one yet.
        self.catalog = [existing.declaration()] if existing else []

    def write(self, rows: pa.Table, append: bool, target: ServerTable | None) -> None:
        """Write the rows, and commit. `target` is the table whose key they start with."""
        rows = rows.rename_columns([_fitting_name(column) for column in rows.column_names])
        types = _column_types(rows.schema, target)
        # A column keeps its place, because a server can add one only at the end.
        order = [column for column in self._stored_types if column in types]
        order += [column for column in types if column not in order]
        plan = plan_write(self._name.table, self.catalog, order, append)
        columns = [sa.Column(column, types[column]) for column in order]
        table = sa.Table(
            self._name.table, sa.MetaData(), *columns, schema=self._name.schema, comment=plan.mark
        )
        if isinstance(plan, Create):
            self._create(table, rows)
        elif isinstance(plan, Replace):
            self._replace(plan, table, rows)
        else:
            self._append(plan, table, rows)
        self._connection.commit()

    @abstractmethod
    def _create(self, table: sa.Table, rows: pa.Table) -> None:
        """Make the table with its mark and its rows, or else leave none."""

    @abstractmethod
    def _replace(self, plan: Replace, table: sa.Table, rows: pa.Table) -> None:
        """Give the table these columns and rows, and keep what the user has built on it."""

    @abstractmethod
    def _alter(self, table: sa.Table, changes: list[str]) -> None:
        """Apply clauses of ALTER TABLE and set the mark, both or neither."""

    def _lock(self, table: sa.Table) -> None:
        """Keep other writers out until the commit. InnoDB does so by itself as it deletes."""
        return

    def _append(self, plan: Append, table: sa.Table, rows: pa.Table) -> None:
        if retyped := self._retyped_columns(table):
            raise RelnetError(
                f"Cannot append to {table.name}: this run has another type of value in "
                f"{', '.join(retyped)}. Give {option('into')} a new name."
            )
        self._lock(table)
        if plan.added_columns:
            self._alter(table, self._additions(table))
        if plan.forecast_key and len(rows):
            self._delete_matches(table, rows.select(plan.forecast_key))
        self._insert(table, rows)

    def _delete_matches(self, table: sa.Table, keys: pa.Table) -> None:
        """Delete the rows that equal one of `keys`, whose first columns are model and date."""
        model, date = keys.column_names[:2]
        span = pc.min_max(keys[date]).as_py()
        is_candidate = table.c[model].in_(keys[model].unique().to_pylist()) & (
            table.c[date].between(span["min"], span["max"]) | table.c[date].is_(None)
        )
        # A run for a new date has nothing to delete, and needs no right to a temporary table.
        if not self._connection.scalar(sa.select(sa.exists().where(is_candidate))):
            return
        columns = [sa.Column(name, table.c[name].type) for name in keys.column_names]
        incoming = sa.Table("relnet_incoming", sa.MetaData(), *columns, prefixes=["TEMPORARY"])
        self._connection.execute(sa.schema.CreateTable(incoming))
        self._insert(incoming, keys)
        # MySQL indexes a DISTINCT subquery by itself, and PostgreSQL hashes only a plain `=`.
        new = sa.select(incoming).distinct().subquery()
        matches = [
            table.c[name].is_not_distinct_from(new.c[name])
            if keys[name].null_count
            else table.c[name] == new.c[name]
            for name in keys.column_names
        ]
        self._connection.execute(table.delete().where(*matches))

    def _insert(self, table: sa.Table, rows: pa.Table) -> None:
        # Without the columns' types, SQLAlchemy passes keys that were read as text on as they are.
        untyped = sa.table(table.name, *map(sa.column, rows.column_names), schema=table.schema)
        for batch in rows.to_batches(BATCH_ROWS):
            if batch.num_rows == 0:
                continue
            if supports_copy(self._connection):
                copy_in(self._connection, table, batch)
            else:
                self._connection.execute(untyped.insert(), batch.to_pylist())

    def _dropped_columns(self, table: sa.Table) -> list[str]:
        return [column for column in self._stored_types if column not in table.c]

    def _retyped_columns(self, table: sa.Table) -> list[str]:
        return [
            column
            for column, type_ in self._stored_types.items()
            if column in table.c and _kind(type_) != _kind(table.c[column].type)
        ]

    def _additions(self, table: sa.Table) -> list[str]:
        added = [column for column in table.c if column.name not in self._stored_types]
        return [f"ADD {self._definition(column)}" for column in added]

    def _removals(self, table: sa.Table) -> list[str]:
        return [f"DROP {self._preparer.quote(column)}" for column in self._dropped_columns(table)]

    def _definition(self, column: sa.Column[object]) -> str:
        return str(sa.schema.CreateColumn(column).compile(self._connection))

    def _dependents(self, query: str, **parameters: object) -> list[str]:
        """Run a query of the server's catalog, in which :schema and :table name the table."""
        bound = self._name._asdict() | parameters
        return sorted(set(self._connection.scalars(sa.text(query), bound)))

    def _refuse_cascades(self, query: str) -> None:
        """Fail if the query finds tables whose rows a foreign key would delete or change."""
        if tables := self._dependents(query):
            raise RelnetError(
                f"{self._name.table} is left as it is, because deleting its rows would change "
                f"{', '.join(tables)} through a foreign key. Give {option('into')} a new name, or "
                "drop that key yourself."
            )


def _fitting_name(name: str) -> str:
    """Return a name that fits. A long one ends in a digest, so that similar ones stay apart."""
    encoded = name.encode()
    if len(encoded) <= NAME_BYTES:
        return name
    ending = "_" + hashlib.sha256(encoded).hexdigest()[:8]
    return encoded[: NAME_BYTES - len(ending)].decode(errors="ignore") + ending


def _column_types(schema: pa.Schema, target: ServerTable | None) -> dict[str, ServerType]:
    """Choose the type of each column. Keys keep the target's types, so that the tables join."""
    types = {field.name: declared_type(field.type) for field in schema}
    key_names = schema.names
    if "prediction" in key_names:
        key_names = key_names[: key_names.index("prediction")]
    if target:
        for stored_name, name in target.column_names().items():
            if name in key_names:
                types[name] = target.columns[stored_name]
    return types


def _kind(type_: ServerType) -> object:
    """Return what two types share if one can stand for the other. MySQL's booleans are integers."""
    if isinstance(type_, sa.Boolean) or type(type_).__name__ == "TINYINT":
        return sa.Boolean
    return transfer_type(type_), isinstance(type_, sa.String)
