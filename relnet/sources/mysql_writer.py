"""Write to MySQL and MariaDB, where a change to a table's definition cannot be rolled back."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa
import sqlalchemy as sa

from relnet.sources.ownership import Replace, in_use_error
from relnet.sources.server_writer import Writer
from relnet.sources.sql import literal

_CASCADES = """
    SELECT table_name FROM information_schema.referential_constraints
    WHERE unique_constraint_schema = :schema AND referenced_table_name = :table
      AND delete_rule NOT IN ('RESTRICT', 'NO ACTION')"""

_TRANSACTIONAL_ENGINE = """
    SELECT engine FROM information_schema.tables JOIN information_schema.engines USING (engine)
    WHERE table_schema = :schema AND table_name = :table AND transactions = 'YES'"""

# Triggers and foreign keys follow the old table through a rename. Grants and views go by name.
_LOST_IN_A_SWAP = """
    SELECT concat('trigger ', trigger_name) FROM information_schema.triggers
    WHERE event_object_schema = :schema AND event_object_table = :table
    UNION ALL
    SELECT concat('foreign key ', constraint_name) FROM information_schema.referential_constraints
    WHERE (constraint_schema = :schema AND table_name = :table)
       OR (unique_constraint_schema = :schema AND referenced_table_name = :table)"""

# The server stores a view with every column spelled out, behind its table or an alias.
_USERS_OF_A_COLUMN = """
    SELECT concat('index ', index_name) FROM information_schema.statistics
    WHERE table_schema = :schema AND table_name = :table AND column_name = :column
    UNION ALL
    SELECT concat('view ', table_name) FROM information_schema.views
    WHERE instr(view_definition, concat('`', :schema, '`.`', :table, '`'))
      AND instr(view_definition, concat('.`', :column, '`'))"""


class MysqlWriter(Writer):
    """Changes rows in one transaction, and columns by filling a new table and renaming it."""

    def _create(self, table: sa.Table, rows: pa.Table) -> None:
        with self._spare_table(table) as staging:
            staging.dialect_options[self._connection.dialect.name]["engine"] = "InnoDB"
            self._connection.execute(sa.schema.CreateTable(staging))
            self._insert(staging, rows)
            self._rename((staging, table))

    def _replace(self, plan: Replace, table: sa.Table, rows: pa.Table) -> None:
        changes = self._additions(table) + self._removals(table)
        for column in self._retyped_columns(table):
            changes.append(f"MODIFY {self._definition(table.c[column])}")
        if not changes and self._dependents(_TRANSACTIONAL_ENGINE):
            # This keeps even the triggers that the server does not show to this user.
            self._refuse_cascades(_CASCADES)
            self._connection.execute(table.delete())
            self._insert(table, rows)
            return
        dependents = self._dependents(_LOST_IN_A_SWAP)
        for column in self._dropped_columns(table):
            dependents += self._dependents(_USERS_OF_A_COLUMN, column=column)
        if dependents:
            raise in_use_error(plan.table, table.c.keys(), ", ".join(dict.fromkeys(dependents)))
        with self._spare_table(table) as staging, self._spare_table(table) as old:
            names = map(self._preparer.format_table, (staging, table))
            self._connection.exec_driver_sql("CREATE TABLE {} LIKE {}".format(*names))
            self._alter(staging, changes)
            self._insert(staging, rows)
            self._rename((table, old), (staging, table))

    def _alter(self, table: sa.Table, changes: list[str]) -> None:
        clauses = ", ".join([*changes, f"COMMENT = {literal(str(table.comment))}"])
        name = self._preparer.format_table(table)
        self._connection.exec_driver_sql(f"ALTER TABLE {name} {clauses}")

    def _rename(self, *pairs: tuple[sa.Table, sa.Table]) -> None:
        """Commit the rows, and rename all the tables in one atomic step."""
        self._connection.commit()
        renames = [" TO ".join(map(self._preparer.format_table, pair)) for pair in pairs]
        self._connection.exec_driver_sql(f"RENAME TABLE {', '.join(renames)}")

    @contextmanager
    def _spare_table(self, table: sa.Table) -> Iterator[sa.Table]:
        """Yield the definition under an unused name, and drop whatever has that name at the end."""
        spare = table.to_metadata(sa.MetaData(), name=f"relnet_staging_{secrets.token_hex(8)}")
        try:
            yield spare
        finally:
            self._connection.rollback()
            self._connection.execute(sa.schema.DropTable(spare, if_exists=True))
