"""Write to PostgreSQL. A table is changed in place, so what the user has built on it stays."""

import pyarrow as pa
import sqlalchemy as sa

from relnet.sources.ownership import Replace, in_use_error
from relnet.sources.server_writer import Writer

_TABLE = "(quote_ident(:schema) || '.' || quote_ident(:table))::regclass"

_CASCADES = f"""
    SELECT conrelid::regclass::text FROM pg_constraint
    WHERE confrelid = {_TABLE} AND confdeltype IN ('c', 'n', 'd')"""

# Indexes, constraints and statistics would go with a dropped column, without any error.
_USERS_OF_COLUMNS = f"""
    SELECT pg_describe_object(classid, objid, 0)
    FROM pg_depend JOIN pg_attribute ON (attrelid, attnum) = (refobjid, refobjsubid)
    WHERE refclassid = 'pg_class'::regclass AND refobjid = {_TABLE}
      AND (attname = ANY(:dropped) OR (attname = ANY(:retyped) AND deptype = 'n'))"""


class PostgresWriter(Writer):
    """Writes a table in one transaction, which in PostgreSQL covers its definition too."""

    def _create(self, table: sa.Table, rows: pa.Table) -> None:
        self._connection.execute(sa.schema.CreateTable(table))
        self._connection.execute(sa.schema.SetTableComment(table))
        self._insert(table, rows)

    def _replace(self, plan: Replace, table: sa.Table, rows: pa.Table) -> None:
        self._lock(table)
        self._refuse_cascades(_CASCADES)
        dropped, retyped = self._dropped_columns(table), self._retyped_columns(table)
        if dependents := self._dependents(_USERS_OF_COLUMNS, dropped=dropped, retyped=retyped):
            raise in_use_error(plan.table, table.c.keys(), ", ".join(dependents))
        # Unlike TRUNCATE, DELETE lets the user's queries go on reading the old rows.
        self._connection.execute(table.delete())
        changes = self._additions(table) + self._removals(table)
        for column in retyped:
            type_ = table.c[column].type.compile(self._connection.dialect)
            changes.append(f"ALTER {self._preparer.quote(column)} TYPE {type_} USING NULL")
        if changes:
            self._alter(table, changes)
        self._insert(table, rows)

    def _alter(self, table: sa.Table, changes: list[str]) -> None:
        name = self._preparer.format_table(table)
        self._connection.exec_driver_sql(f"ALTER TABLE {name} {', '.join(changes)}")
        self._connection.execute(sa.schema.SetTableComment(table))

    def _lock(self, table: sa.Table) -> None:
        # Two runs at once would each miss the other's rows, and leave both sets behind.
        name = self._preparer.format_table(table)
        self._connection.exec_driver_sql(f"LOCK {name} IN SHARE ROW EXCLUSIVE MODE")
