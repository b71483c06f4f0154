"""What the other stages use of a database: open it and query it, or write a table to it."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, cast

import pyarrow as pa

from relnet import limits
from relnet.errors import RelnetError, find_name, listing, option, resolve_name, verb
from relnet.sources.catalog import (
    ROWID,
    ChecksWrites,
    InPlace,
    PartlyRead,
    Relation,
    Sink,
    Source,
    Table,
)
from relnet.sources.connect import connect
from relnet.sources.locate import Location, display_name, holds_files
from relnet.sources.ownership import find_writable_table
from relnet.sources.sql import ROW, quote, quote_all
from relnet.sources.workspace import Workspace, open_workspace, scratch_errors

# A chunk has at most as many rows as eight of DuckDB's row groups.
CHUNK_ROWS = 983_040
# A chunk of many columns has fewer rows, so that its memory stays bounded.
CHUNK_CELLS = 16_000_000

# DuckDB takes more than twice as long to plan twice as many aggregates, so they go in groups.
AGGREGATES_PER_QUERY = 64
# A query takes longer to plan the wider its table is. Beyond this width, in a table of at most
# so many rows, planning takes longer than running.
WIDE_COLUMNS = 256
SHORT_ROWS = 20_000

# Arrow batches go by this name in the workspace while they are being copied.
_INCOMING_VIEW = "relnet_incoming"
# A table goes by this name while columns are being added to it.
_WIDENED_TABLE = '"#widened"'


class Database:
    """An open database, whose tables are loaded into a DuckDB workspace when first needed.

    Every query runs in the workspace, so it sees only what `load` and `create_table` put there.

    Attributes:
        name: What messages call the database. It holds no password.
        tables: Every table and view of the source, by name.
        unread: The reason for each file, sheet, table or row of the source that is not read.
        workspace: The connection to the workspace.
        memory: The bytes that the whole job may use.
    """

    def __init__(self, name: str, source: Source, workspace: Workspace) -> None:
        self.name = name
        self.workspace = workspace.connection
        self.memory = workspace.memory
        self.tables = {table.name: table for table in source.catalog()}
        self.unread: dict[str, str] = source.unread if isinstance(source, PartlyRead) else {}
        self._source = source
        self._by_full_name = {
            f"{table.schema}.{table.name}": table.name for table in self.tables.values()
        }
        # The names in these two are casefolded, because SQL ignores letter case.
        self._stored_types: dict[str, dict[str, str]] = {}
        self._row_counts: dict[str, int] = {}
        # These hold the tables as the source has them, and the SQL of the columns added to each.
        self._declared = dict(self.tables)
        self._added: dict[str, list[str]] = {}
        self._views: set[str] = set()
        self._slices: dict[str, dict[str, str]] = {}
        if not self.tables:
            unread = listing(f"{item} ({reason})" for item, reason in self.unread.items())
            hint = f"Not read: {unread}." if unread else "Check that it is the right database."
            raise RelnetError(f"{name} holds no tables. {hint}")
        limits.check_limit(
            len(self.tables), limits.TABLES, f"Tables in {name}", "Copy the ones that matter."
        )

    def table(self, wanted: str) -> Table:
        """Return the table of this name, which may be in any letter case and name its schema."""
        if wanted in self.tables:
            return self.tables[wanted]
        if full_name := find_name(wanted, self._by_full_name):
            return self.tables[self._by_full_name[full_name]]
        unread = find_name(wanted, self.unread)
        if unread and not find_name(wanted, self.tables):
            raise RelnetError(f"{unread} in {self.name} is not read: {self.unread[unread]}.")
        return self.tables[resolve_name(wanted, self.tables, f"{self.name} has no table")]

    def load(self, name: str, columns: Iterable[str]) -> None:
        """Make these columns a workspace table of the same name, with row numbers.

        Columns that were loaded before stay. If any column is new, the table is read again.
        """
        table = self._declared[self.table(name).name]
        loaded = set(self._stored_types.get(name.casefold(), {}))
        wanted = loaded | {column.casefold() for column in columns}
        if loaded and wanted == loaded:
            return
        fix = f"Drop some with {option('ignore')}."
        limits.check_limit(len(wanted), limits.COLUMNS_PER_TABLE, f"Columns in {name}", fix)
        stored_names = {column.casefold(): column for column in [ROWID, *table.types]}
        selected = [column for folded, column in stored_names.items() if folded in wanted]
        if not selected:
            # The rows must still be counted, and a table cannot be read without a column.
            selected = list(table.types)[:1]
        self._source.read(table, selected, partial(self.create_table, name))
        for query in self._added.get(table.name, []):
            self._widen(name, query)

    def add_columns(self, name: str, columns: dict[str, str], steps: dict[str, str]) -> None:
        """Add columns of text to a loaded table, which from then on seems to declare them.

        `columns` has the SQL of each. It may use the `steps`, which are SQL by their quoted names.
        """
        added = ", ".join(f"{sql} AS {quote(column)}" for column, sql in columns.items())
        rows = quote(name)
        for step, sql in steps.items():
            rows = f"(SELECT *, {sql} AS {step} FROM {rows})"
        query = f"SELECT * EXCLUDE ({', '.join(steps)}), {added} FROM {rows}"
        self._widen(name, query)
        self._added.setdefault(name, []).append(query)
        types = self.tables[name].types | dict.fromkeys(columns, "VARCHAR")
        self.tables[name] = replace(self.tables[name], types=types)

    def create_table(self, name: str, relation: Relation) -> None:
        """Make the relation a workspace table with row numbers, in place of any of that name."""
        if isinstance(relation, InPlace):
            self._drop(name)
            self.workspace.execute(f"CREATE VIEW {quote(name)} AS {relation.query}")
            self._views.add(name.casefold())
            row_count = relation.row_count
        elif isinstance(relation, str):
            row_count = self._copy_query(name, relation)
        else:
            row_count = self._copy_batches(name, relation)
        limits.check_limit(row_count, limits.ROWS_PER_TABLE, f"Rows in {name}", "Use a part of it.")
        self._note_types(name)
        self._row_counts[name.casefold()] = row_count

    def narrow(self, table: str, column: str) -> str:
        """Return the name of a table that holds a loaded column, and is quick to query.

        A wide and short table is copied in slices, or a query for each of its columns would take
        time by the square of its width.
        """
        columns = self._stored_types[table.casefold()]
        if len(columns) <= WIDE_COLUMNS or self.row_count(table) > SHORT_ROWS:
            return table
        slices = self._slices.setdefault(table.casefold(), {})
        if not slices:
            stored = self.workspace.sql(f"FROM {quote(table)}").columns
            for start in range(0, len(stored), AGGREGATES_PER_QUERY):
                name, held = f"#slice {start} {table}", stored[start : start + AGGREGATES_PER_QUERY]
                rows = f"SELECT {quote_all(held)} FROM {quote(table)}"
                self.workspace.execute(f"CREATE OR REPLACE TABLE {quote(name)} AS {rows}")
                slices |= {held_name.casefold(): name for held_name in held}
        return slices[column.casefold()]

    def stored_type(self, table: str, column: str) -> str:
        """Return the DuckDB type of a loaded column. For SQLite it follows from the values."""
        return self._stored_types[table.casefold()][column.casefold()]

    def row_count(self, table: str) -> int:
        """Return the number of rows in a loaded table."""
        return self._row_counts[table.casefold()]

    def row(self, query: str, parameters: Sequence[object] = ()) -> tuple[Any, ...]:
        """Run a query with `parameters` bound to its placeholders, and return its first row."""
        return self.rows(query, parameters)[0]

    def rows(self, query: str, parameters: Sequence[object] = ()) -> list[tuple[Any, ...]]:
        """Run a query with `parameters` bound to its placeholders, and return all its rows."""
        return self.workspace.execute(query, parameters).fetchall()

    def aggregates(self, table: str, expressions: list[str]) -> list[Any]:
        """Return the value of each aggregate over a table, however many there are."""
        results: list[Any] = []
        for start in range(0, len(expressions), AGGREGATES_PER_QUERY):
            selected = ", ".join(expressions[start : start + AGGREGATES_PER_QUERY])
            results += self.row(f"SELECT {selected} FROM {quote(table)}")
        return results

    def arrow(self, query: str) -> pa.Table:
        """Run a query, and return its result as an Arrow table."""
        return self.workspace.sql(query).to_arrow_table()

    def stream(self, query: str) -> pa.RecordBatchReader:
        """Return a query's result batch by batch. Run no other query until it has been read."""
        return self.workspace.sql(query).to_arrow_reader(CHUNK_ROWS)

    def by_row(self, table: str, expressions: list[str]) -> list[pa.ChunkedArray]:
        """Evaluate each expression for every row of a table, in the order of the row numbers."""
        chunks = [chunk for _, chunk in self.in_chunks(table, expressions)]
        if not chunks:
            return []
        return pa.concat_tables(chunks).columns

    def in_chunks(self, table: str, expressions: list[str]) -> Iterator[tuple[slice, pa.Table]]:
        """Yield one range of row numbers after another, each with the expressions' values there.

        An empty table yields one empty chunk, which still carries the types.
        """
        if not expressions:
            return
        selected = ", ".join(f"{expression} AS c{i}" for i, expression in enumerate(expressions))
        chunk_rows = min(CHUNK_ROWS, CHUNK_CELLS // len(expressions))
        for start in range(0, max(self.row_count(table), 1), chunk_rows):
            chunk = self.arrow(
                f"""SELECT {ROW}, {selected} FROM {quote(table)}
                    WHERE {ROW} >= {start} AND {ROW} < {start + chunk_rows}"""
            )
            # DuckDB does not keep the order: it runs even a long IN list as a parallel join.
            row_numbers = chunk.column(0).to_numpy()
            if (row_numbers[1:] < row_numbers[:-1]).any():
                chunk = chunk.take(row_numbers.argsort(kind="stable"))
            yield slice(start, start + len(row_numbers)), chunk.remove_column(0)

    def _note_types(self, name: str) -> None:
        self._slices.pop(name.casefold(), None)
        stored = self.workspace.sql(f"FROM {quote(name)}")
        self._stored_types[name.casefold()] = {
            column.casefold(): str(type_)
            for column, type_ in zip(stored.columns, stored.types, strict=True)
        }

    def _drop(self, name: str) -> None:
        kind = "VIEW" if name.casefold() in self._views else "TABLE"
        self.workspace.execute(f"DROP {kind} IF EXISTS {quote(name)}")
        self._views.discard(name.casefold())

    def _widen(self, name: str, query: str) -> None:
        """Replace a loaded table by a query over it that keeps its rows."""
        self.workspace.execute(f"CREATE TABLE {_WIDENED_TABLE} AS {query}")
        self._drop(name)
        self.workspace.execute(f"ALTER TABLE {_WIDENED_TABLE} RENAME TO {quote(name)}")
        self._note_types(name)

    def _copy_query(self, name: str, relation: str) -> int:
        """Copy a relation that DuckDB can scan into a table, and return its number of rows."""
        # A full disk or a lack of memory is explained here, or the source would take the blame.
        with scratch_errors():
            (row_count,) = self.row(
                f"""CREATE OR REPLACE TABLE {quote(name)} AS
                    SELECT *, TRY_CAST(row_number() OVER () - 1 AS INTEGER) AS {ROW}
                    FROM {relation}"""
            )
        return row_count

    def _copy_batches(self, name: str, batches: pa.RecordBatchReader) -> int:
        """Copy Arrow batches into a table, and return its number of rows."""
        self.workspace.register(_INCOMING_VIEW, batches)
        row_count = self._copy_query(name, _INCOMING_VIEW)
        self.workspace.unregister(_INCOMING_VIEW)
        return row_count


@contextmanager
def open_database(
    location: Location, memory_limit: str | None = None, needed: Collection[str] | None = None
) -> Iterator[Database]:
    """Open a database for reading, of which only the tables `needed` must be sound, if given.

    Leave this block before training: an open DuckDB file shuts out its writers.
    """
    with (
        open_workspace(memory_limit) as workspace,
        connect(location, workspace, writable=False, needed=needed) as source,
    ):
        yield Database(display_name(location), source, workspace)


def check_into(location: Location, name: str, append: bool = False) -> None:
    """Refuse, before the work is done, what `write_table` would refuse after it."""
    if isinstance(location, Mapping):
        raise RelnetError(
            f"Tables in memory are only read. Use the table that {verb('predict')} returns."
        )
    if isinstance(location, Path) and holds_files(location):
        raise RelnetError(
            f"{location} is only read, because it is no database that a table can be added to. "
            f"Use {option('out')}."
        )
    with open_workspace() as workspace, connect(location, workspace, writable=False) as source:
        if isinstance(source, ChecksWrites):
            source.check_write(name, append)
        else:
            find_writable_table(name, source.catalog(), append)


def write_table(
    location: Location, name: str, rows: pa.Table, append: bool = False, target: str | None = None
) -> None:
    """Create, replace or add to one of relnet's own tables, chunk by chunk in one transaction.

    `target` is the table whose key the rows start with. Call `check_into` first: it refuses the
    locations that cannot be written to.
    """
    with open_workspace() as workspace, connect(location, workspace, writable=True) as source:
        cast(Sink, source).write(name, rows, append, target)
