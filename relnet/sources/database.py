"""An open database: its catalog, and copies of its tables in DuckDB, made when first needed."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, cast

import duckdb
import pyarrow as pa

from relnet import limits
from relnet.errors import RelnetError, resolve_name
from relnet.sources.catalog import ROWID, InPlace, Relation, Sink, Source, Table
from relnet.sources.duckdb_file import DuckdbConnection, DuckdbFile
from relnet.sources.folder import Folder
from relnet.sources.frames import Frames
from relnet.sources.locate import Location, file_kind, shown
from relnet.sources.ownership import own_table
from relnet.sources.sql import ROW, quote
from relnet.sources.sqlite import SqliteFile
from relnet.sources.workspace import Workspace, open_workspace, scratch_errors

CHUNK_ROWS, CHUNK_CELLS = 983_040, 16_000_000  # the first is eight of DuckDB's row groups


class Database:
    def __init__(self, name: str, source: Source, workspace: Workspace) -> None:
        self.name = name
        self.workspace, self.memory = workspace.connection, workspace.memory
        self.tables = {table.name: table for table in source.catalog()}
        self._by_full_name = {f"{t.schema}.{t.name}".casefold(): t for t in self.tables.values()}
        self._source = source
        self._stored_types: dict[str, dict[str, str]] = {}
        self._row_counts: dict[str, int] = {}
        if not self.tables:
            raise RelnetError(f"{name} holds no tables. Check that it is the right database.")
        limits.check_limit(
            len(self.tables), limits.TABLES, f"Tables in {name}", "Copy the ones that matter."
        )

    def table(self, wanted: str) -> Table:
        if found := self.tables.get(wanted) or self._by_full_name.get(wanted.casefold()):
            return found
        return self.tables[resolve_name(wanted, self.tables, f"{self.name} has no table")]

    def load(self, name: str, columns: Iterable[str]) -> None:
        """Make these columns a workspace table of the same name, with row numbers."""
        table = self.table(name)
        present = self._stored_types.get(name.casefold(), {})
        wanted = {column.casefold() for column in columns} | present.keys()
        if present and wanted == present.keys():
            return
        limits.check_limit(
            len(wanted), limits.COLUMNS_PER_TABLE, f"Columns in {name}", "Drop some with --ignore."
        )
        stored = {column.casefold(): column for column in [ROWID, *table.types]}
        ordered = [column for folded, column in stored.items() if folded in wanted]
        self._source.read(table, ordered or list(table.types)[:1], partial(self.create_table, name))

    def stored_type(self, table: str, column: str) -> str:
        """The DuckDB type of a loaded column. For SQLite it follows the values it holds."""
        return self._stored_types[table.casefold()][column.casefold()]

    def row_count(self, table: str) -> int:
        return self._row_counts[table.casefold()]

    def row(self, query: str) -> tuple[Any, ...]:
        return self.rows(query)[0]

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        return self.workspace.execute(query).fetchall()

    def arrow(self, query: str) -> pa.Table:
        return self.workspace.sql(query).to_arrow_table()

    def stream(self, query: str) -> pa.RecordBatchReader:
        """Run no other query until it has been read."""
        return self.workspace.sql(query).to_arrow_reader(CHUNK_ROWS)

    def by_row(self, table: str, expressions: list[str]) -> list[pa.ChunkedArray]:
        """Each expression for every row, in the order of the row numbers."""
        chunks = [chunk for _, chunk in self.in_chunks(table, expressions)]
        return pa.concat_tables(chunks).columns if chunks else []

    def in_chunks(self, table: str, expressions: list[str]) -> Iterator[tuple[slice, pa.Table]]:
        """Like `by_row`, for one run of rows after another."""
        if not expressions:
            return
        named = ", ".join(f"{expression} AS c{i}" for i, expression in enumerate(expressions))
        size = min(CHUNK_ROWS, CHUNK_CELLS // len(expressions))
        for start in range(0, max(self.row_count(table), 1), size):
            found = self.arrow(
                f"""SELECT {ROW}, {named} FROM {quote(table)}
                    WHERE {ROW} >= {start} AND {ROW} < {start + size}"""
            )
            # DuckDB does not keep the order: it runs even a long IN list as a parallel join.
            rows = found.column(0).to_numpy()
            if (rows[1:] < rows[:-1]).any():
                found = found.take(rows.argsort(kind="stable"))
            yield slice(start, start + len(rows)), found.remove_column(0)

    def create_table(self, name: str, relation: Relation) -> None:
        """Make it a workspace table, with row numbers."""
        if isinstance(relation, InPlace):
            self.workspace.execute(f"CREATE OR REPLACE VIEW {quote(name)} AS {relation.query}")
        count = relation.rows if isinstance(relation, InPlace) else self._copy(name, relation)
        limits.check_limit(count, limits.ROWS_PER_TABLE, f"Rows in {name}", "Use a part of it.")
        stored = self.workspace.sql(f"FROM {quote(name)}")
        types = zip(stored.columns, stored.types, strict=True)
        self._stored_types[name.casefold()] = {c.casefold(): str(type_) for c, type_ in types}
        self._row_counts[name.casefold()] = count

    def _copy(self, name: str, relation: pa.RecordBatchReader | str) -> int:
        if not isinstance(relation, str):
            self.workspace.register("relnet_incoming", relation)
            relation = "relnet_incoming"
        with scratch_errors():  # or the source would take the blame
            (count,) = self.row(
                f"""CREATE OR REPLACE TABLE {quote(name)} AS
                    SELECT *, TRY_CAST(row_number() OVER () - 1 AS INTEGER) AS {ROW}
                    FROM {relation}"""
            )
        self.workspace.unregister("relnet_incoming")
        return count


@contextmanager
def _connect(
    location: Location, writable: bool, memory_limit: str | None = None
) -> Iterator[tuple[Source, Workspace]]:
    with open_workspace(memory_limit) as workspace:
        source: Source
        if isinstance(location, Mapping):
            source = Frames(location, workspace.connection)
        elif isinstance(location, duckdb.DuckDBPyConnection):
            source = DuckdbConnection(location, writable)
        elif not isinstance(location, Path):
            from relnet.sources.server import Server  # SQLAlchemy is slow to import

            source = Server(location, Path(workspace.folder), writable)
        elif location.is_dir():
            source = Folder(location, workspace.connection)
        elif file_kind(location) == "sqlite":
            source = SqliteFile(location, writable)
        else:
            source = DuckdbFile(location, workspace.connection, writable)
        with closing(source):
            yield source, workspace


@contextmanager
def open_database(location: Location, memory_limit: str | None = None) -> Iterator[Database]:
    """Leave this block before training: an open DuckDB file shuts out its writers."""
    with _connect(location, False, memory_limit) as (source, workspace):
        yield Database(shown(location), source, workspace)


def check_into(location: Location, name: str, append: bool = False) -> None:
    """Refuse before the work is done, what `write_table` would refuse after it."""
    if isinstance(location, Mapping):
        raise RelnetError("Tables in memory are only read. Use the table that predict returns.")
    if isinstance(location, Path) and location.is_dir():
        raise RelnetError(
            f"{location} is a folder of files, and has no tables to write. Use --out."
        )
    with _connect(location, writable=False) as (source, _):
        own_table(name, source.catalog(), append)


def write_table(
    location: Location, name: str, rows: pa.Table, append: bool = False, target: str | None = None
) -> None:
    """Create, replace or add to one of relnet's own tables, chunk by chunk in one transaction."""
    with _connect(location, writable=True) as (source, _):
        cast(Sink, source).write(name, rows, append, target)
