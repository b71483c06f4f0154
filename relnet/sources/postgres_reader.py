"""Read PostgreSQL: one snapshot, each row once, and only what the role may read."""

from collections import defaultdict

import sqlalchemy as sa

from relnet.errors import RelnetError, listing
from relnet.sources.catalog import OnRelation, QualifiedName
from relnet.sources.postgres_copy import copy_out, qualified, supports_copy
from relnet.sources.server_catalog import Contents, ServerTable
from relnet.sources.server_reader import LOCK_TIMEOUT_SECONDS, Reader

_ACCESS = """
    SELECT nspname, relname,
        has_schema_privilege(n.oid, 'USAGE') AND has_any_column_privilege(c.oid, 'SELECT'),
        row_security_active(c.oid) AND NOT EXISTS (SELECT FROM pg_policy WHERE polrelid = c.oid),
        ARRAY(SELECT attname::text FROM pg_attribute
              WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped
                AND NOT has_column_privilege(c.oid, attnum, 'SELECT'))
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f')"""

_INHERITANCE = """
    SELECT parent_schema.nspname, parent.relname, child_schema.nspname, child.relname
    FROM pg_inherits
    JOIN pg_class parent ON parent.oid = inhparent
    JOIN pg_class child ON child.oid = inhrelid
    JOIN pg_namespace parent_schema ON parent_schema.oid = parent.relnamespace
    JOIN pg_namespace child_schema ON child_schema.oid = child.relnamespace
    WHERE parent.relkind IN ('r', 'p', 'f')"""

# pg_class shows a table as the snapshot has it, and the two functions show it as it is now. The
# tables that were read, also through a view or a parent, are those on which we hold a lock.
_CHANGED_TABLES = """
    WITH locked AS (
        SELECT relation FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'relation')
    SELECT coalesce(now.identity, relname::text)
    FROM (TABLE locked UNION SELECT inhrelid FROM pg_inherits JOIN locked ON relation = inhparent) r
    CROSS JOIN pg_identify_object('pg_class'::regclass, relation, 0) AS now
    LEFT JOIN pg_class c ON c.oid = relation
    LEFT JOIN pg_namespace n ON n.oid = relnamespace
    WHERE (relkind IN ('r', 'p', 'v') OR now.type IN ('table', 'view', 'materialized view'))
      AND (now.identity IS DISTINCT FROM quote_ident(nspname) || '.' || quote_ident(relname)
           OR (relfilenode <> 0 AND relfilenode <> pg_relation_filenode(relation)))"""


class PostgresReader(Reader):
    """Lists and reads the tables of a PostgreSQL database."""

    def begin(self, writable: bool) -> None:
        """Start a transaction, in which a reader sees one snapshot of all tables."""
        mode = "READ WRITE" if writable else "ISOLATION LEVEL REPEATABLE READ, READ ONLY"
        settings = (
            f"TRANSACTION {mode}",
            "DateStyle = ISO",
            "TimeZone = UTC",
            f"lock_timeout = '{LOCK_TIMEOUT_SECONDS}s'",
            "client_encoding = UTF8",
        )
        for setting in settings:
            self._connection.exec_driver_sql(f"SET {setting}")

    def contents(self) -> Contents:
        """Describe every table and view, and leave out those that cannot or must not be read."""
        path = self._connection.scalar(sa.text("SHOW search_path"))
        # PostgreSQL omits the schema of a foreign key's parent if that is on the search path.
        self._connection.execute(sa.select(sa.func.set_config("search_path", "", True)))
        contents = super().contents()
        self._connection.execute(sa.select(sa.func.set_config("search_path", path, True)))
        self._leave_out_forbidden(contents)
        self._leave_out_repeated_rows(contents)
        return contents

    def read(self, table: ServerTable, columns: dict[str, str], on_relation: OnRelation) -> None:
        """Pass on the rows, through a scratch file if COPY can write one."""
        if supports_copy(self._connection):
            file = self._scratch_folder / "rows.csv"
            on_relation(copy_out(self._connection, table, columns, file))
        else:
            super().read(table, columns, on_relation)
        # A snapshot sees no rows in a table that was truncated or swapped after it was taken.
        # Locking all tables beforehand would prevent that, but would hold up the user's loads.
        if changed := self._connection.scalars(sa.text(_CHANGED_TABLES)).all():
            raise RelnetError(
                f"{listing(changed)} was truncated, rewritten or replaced while the database was "
                "being read, so its rows may be missing. Run again when the load has finished."
            )

    def _leave_out_forbidden(self, contents: Contents) -> None:
        for *names, may_read, hides_rows, forbidden in self._connection.exec_driver_sql(_ACCESS):
            name = QualifiedName(*names)
            if name not in contents.tables:
                continue
            contents.tables[name].forbidden_columns = forbidden
            if not may_read:
                contents.left_out[name] = "the role may not read it"
            elif hides_rows:
                contents.left_out[name] = "row security hides all of its rows from the role"

    def _leave_out_repeated_rows(self, contents: Contents) -> None:
        """Read either a parent or its partitions and heirs, because it shows their rows too."""
        children = defaultdict(list)
        for names in self._connection.exec_driver_sql(_INHERITANCE):
            parent_name, child_name = QualifiedName(*names[:2]), QualifiedName(*names[2:])
            if child_name in contents.tables:
                children[parent_name].append(contents.tables[child_name])
        readable = [contents.tables[name] for name in children if name not in contents.left_out]
        templates = [
            table
            for table in readable
            if not any(child.name in contents.left_out for child in children[table.name])
            and self._is_template(table, children[table.name])
        ]
        for table in templates:
            heirs = listing(sorted(child.name.table for child in children[table.name]))
            contents.left_out[table.name] = f"it has no rows but those of {heirs}"
        for table in readable:
            if table in templates:
                continue
            descendants = _descendants(table, children)
            _adopt_keys(table, descendants)
            for descendant in descendants:
                contents.left_out[descendant.name] = f"its rows are read in {table.name.table}"

    def _is_template(self, parent: ServerTable, children: list[ServerTable]) -> bool:
        """Tell whether a parent only lends its columns to tables that each have more."""
        if any(child.columns.keys() == parent.columns.keys() for child in children):
            return False
        query = f"SELECT FROM ONLY {qualified(parent.name)} LIMIT 1"
        result = self._connection.exec_driver_sql(
            f"SELECT NOT EXISTS ({query})", execution_options={"no_parameters": True}
        )
        return result.scalar_one()


def _descendants(
    table: ServerTable, children: dict[QualifiedName, list[ServerTable]]
) -> list[ServerTable]:
    descendants = []
    for child in children.get(table.name, []):
        descendants += [child, *_descendants(child, children)]
    return descendants


def _adopt_keys(parent: ServerTable, descendants: list[ServerTable]) -> None:
    """Give a parent the foreign keys that only its partitions declare, where those agree."""
    declared = defaultdict(set)
    for descendant in descendants:
        for key in descendant.foreign_keys:
            declared[key.columns].add(key)
    for keys in declared.values():
        if len(keys) == 1:
            parent.foreign_keys += keys
