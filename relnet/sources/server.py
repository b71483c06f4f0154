"""Databases on a server, by SQLAlchemy URL. PostgreSQL's rows travel by COPY."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv
import sqlalchemy as sa

from relnet.errors import RelnetError
from relnet.sources.catalog import Link, OnRelation, Table, short_names
from relnet.sources.locate import shown
from relnet.sources.ownership import columns_to_add, mark_for, own_table
from relnet.sources.sql import first_line, literal, quote, quote_all

FETCHED_ROWS = 100_000
SYSTEM_SCHEMAS = {"information_schema", "mysql", "performance_schema", "sys"}
# All else is read as text, which loses nothing: NUMERIC, money, dates, UUIDs.
_NATIVE = ((sa.Boolean, "BOOLEAN"), (sa.Integer, "BIGINT"), (sa.Float, "DOUBLE"))
_ARROW = {
    "BOOLEAN": pa.bool_(),
    "BIGINT": pa.int64(),
    "DOUBLE": pa.float64(),
    "VARCHAR": pa.string(),
}
_OPAQUE = (sa.LargeBinary, sa.JSON, sa.ARRAY)


class Server:
    def __init__(self, url: sa.URL, scratch: Path, writable: bool = False) -> None:
        self._url, self._scratch = url, scratch
        self._tables: dict[str, sa.Table] = {}
        with self._explained():
            engine = sa.create_engine(url, poolclass=sa.NullPool)
            self._connection = engine.connect()
            self._copies = engine.dialect.driver == "psycopg"
            if engine.dialect.name == "postgresql":
                # One snapshot for all tables, whatever is written meanwhile.
                mode = "READ WRITE" if writable else "ISOLATION LEVEL REPEATABLE READ, READ ONLY"
                for setting in (
                    f"TRANSACTION {mode}",
                    "DateStyle = ISO",
                    "TimeZone = UTC",
                    "lock_timeout = 5000",
                    "client_encoding = UTF8",
                ):
                    self._connection.exec_driver_sql(f"SET {setting}")

    def close(self) -> None:
        self._connection.close()

    def catalog(self) -> list[Table]:
        with self._explained(), warnings.catch_warnings(action="ignore", category=sa.exc.SAWarning):
            inspector, metadata = sa.inspect(self._connection), sa.MetaData()
            default, views = inspector.default_schema_name or "", set()
            for schema in sorted({*inspector.get_schema_names()} - SYSTEM_SCHEMAS):
                metadata.reflect(self._connection, schema, views=True, resolve_fks=False)
                stored = set(inspector.get_table_names(schema))
                views |= {
                    t
                    for t in metadata.tables.values()
                    if t.schema == schema and t.name not in stored
                }
        names = short_names(
            [(str(t.schema), str(t.name)) for t in metadata.tables.values()], default
        )
        self._tables = {names[str(t.schema), t.name]: t for t in metadata.tables.values()}

        def link(name: str, key: sa.ForeignKeyConstraint) -> Link:
            targets = [element.target_tokens for element in key.elements]
            schema, parent, _ = targets[0]
            columns = tuple(str(element.parent.name) for element in key.elements)
            return Link(
                name,
                columns,
                names.get((schema or default, parent), str(parent)),
                tuple(str(t[2]) for t in targets),
            )

        return [
            Table(
                name,
                {
                    str(c.name): "BLOB" if isinstance(c.type, _OPAQUE) else type(c.type).__name__
                    for c in table.c
                },
                tuple(str(column.name) for column in table.primary_key),
                tuple(link(name, key) for key in table.foreign_key_constraints),
                is_view=table in views,
                remark=table.comment or "",
                schema=str(table.schema),
            )
            for name, table in self._tables.items()
        ]

    def read(self, table: Table, columns: list[str], keep: OnRelation) -> None:
        stored = self._tables[table.name]
        types = {
            name: next(
                (duck for kind, duck in _NATIVE if isinstance(stored.c[name].type, kind)), "VARCHAR"
            )
            for name in columns
        }
        with self._explained():
            if self._copies:
                keep(self._copy_out(stored, types))
                return
            selected = (
                sa.cast(stored.c[n], sa.String) if t == "VARCHAR" else stored.c[n]
                for n, t in types.items()
            )
            result = self._connection.execute(
                sa.select(*selected), execution_options={"yield_per": FETCHED_ROWS}
            )
            schema = pa.schema([(name, _ARROW[type_]) for name, type_ in types.items()])
            batches = [
                pa.record_batch(list(map(list, zip(*rows, strict=True))), schema)
                for rows in result.partitions()
            ]
            keep(pa.RecordBatchReader.from_batches(schema, batches))

    def write(self, name: str, rows: pa.Table, append: bool, target: str | None) -> None:
        dialect = self._connection.dialect
        if not dialect.supports_comments or len(name.encode()) > dialect.max_identifier_length:
            raise RelnetError(
                f"{shown(self._url)} cannot hold a marked table '{name}'. "
                "Shorten the name, or use --out."
            )
        old = own_table(name, self.catalog(), append)
        like = self._tables[target].c if target in self._tables else sa.Table("", sa.MetaData()).c
        key_count = [*rows.column_names, "prediction"].index("prediction")
        columns = [
            # Keys keep the target's own types, so that the tables join.
            sa.Column(
                f.name, like[f.name].type if i < key_count and f.name in like else _declared(f.type)
            )
            for i, f in enumerate(rows.schema)
        ]
        place = self._tables[old.name] if old else sa.table(name)
        table = sa.Table(
            place.name,
            sa.MetaData(),
            *columns,
            schema=place.schema,
            comment=mark_for(rows.column_names),
        )
        with self._explained():
            if old and list(old.types) == rows.column_names and not append:
                self._connection.execute(table.delete())  # keeps the views and grants on it
            elif old and append:
                for added in columns_to_add(old, rows.column_names):
                    definition = sa.schema.CreateColumn(table.c[added]).compile(self._connection)
                    named = dialect.identifier_preparer.format_table(table)
                    self._connection.exec_driver_sql(f"ALTER TABLE {named} ADD {definition}")
            else:
                if old:
                    self._connection.execute(sa.schema.DropTable(table))
                self._connection.execute(sa.schema.CreateTable(table))
            self._connection.execute(sa.schema.SetTableComment(table))
            for chunk in filter(len, rows.to_batches(FETCHED_ROWS)):
                if self._copies:
                    self._copy_in(table, chunk)
                else:
                    self._connection.execute(table.insert(), chunk.to_pylist())
            self._connection.commit()

    def _copy_out(self, table: sa.Table, types: dict[str, str]) -> str:
        file, select = self._scratch / "rows.csv", f"SELECT {quote_all(types)} FROM {_place(table)}"
        with (
            self._copy(f"COPY ({select}) TO STDOUT (FORMAT csv, NULL '\\N')") as copy,
            file.open("wb") as out,
        ):
            out.writelines(copy)
        columns = ", ".join(f"{literal(name)}: '{type_}'" for name, type_ in types.items())
        return f"""read_csv({literal(str(file))}, columns = {{{columns}}}, auto_detect = false,
            header = false, quote = '"', escape = '"', nullstr = '\\N', allow_quoted_nulls = false,
            new_line = '\\n', max_line_size = 100_000_000)"""

    def _copy_in(self, table: sa.Table, rows: pa.RecordBatch) -> None:
        pyarrow.csv.write_csv(rows, text := pa.BufferOutputStream())
        with self._copy(f"COPY {_place(table)} FROM STDIN (FORMAT csv, HEADER)") as copy:
            copy.write(memoryview(text.getvalue()))

    def _copy(self, statement: str) -> Any:
        return self._connection.connection.cursor().copy(statement)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """Drops the cause, whose text or traceback could show the password."""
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
            detail = first_line(getattr(error, "orig", None) or error)
            for secret in filter(None, (self._url.password, self._url.query.get("password"))):
                detail = detail.replace(str(secret), "***")
            raise RelnetError(
                f"Cannot use {shown(self._url)}: {detail}. Check the URL, the server, your "
                "permissions, and whether another session holds a lock."
            ) from None


def _place(table: sa.Table) -> str:
    return ".".join(map(quote, filter(None, (table.schema, table.name))))


def _declared(type_: pa.DataType) -> sa.types.TypeEngine[Any]:
    kinds: dict[pa.DataType, sa.types.TypeEngine[Any]] = {
        pa.bool_(): sa.Boolean(),
        pa.int64(): sa.BigInteger(),
        pa.float64(): sa.Double(),
        pa.timestamp("us"): sa.DateTime(),
    }
    return kinds.get(type_, sa.Text())
