"""A folder of CSV, Parquet, JSON Lines or Excel files as a database, or one such file."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import duckdb

from relnet.errors import RelnetError, find_name
from relnet.sources.catalog import OnRelation, Table
from relnet.sources.csv_files import cause_of, csv_reader, first_lines
from relnet.sources.file_errors import NoTableError, unreadable_error
from relnet.sources.file_layout import (
    OTHER_FORMAT,
    entries_of,
    format_of,
    is_hidden,
    parts_of,
    table_name,
)
from relnet.sources.file_readers import (
    Reader,
    check_json_has_rows,
    column_types,
    has_a_value,
    json_reader,
    parquet_reader,
    table_sql,
)
from relnet.sources.ownership import holds_predictions
from relnet.sources.sql import first_line, quote, quote_all
from relnet.sources.total_rows import find_totals, may_hold_totals
from relnet.sources.workbook import read_sheets

PREDICTIONS = "holds relnet's predictions"

# A spreadsheet gives its first sheet a name such as Sheet1 or Tabelle1, in the user's language.
_DEFAULT_SHEET = re.compile(r"[^\W\d_]{4,} ?1")


class _Stored(NamedTuple):
    """A table, the file or folder that holds it, and the SQL that reads it."""

    table: Table
    path: Path
    relation: str
    may_hold_totals: bool


class Folder:
    """Files as tables: each file, each sheet of a workbook and each subfolder of parts is one.

    Attributes:
        files: The files that DuckDB reads.
        unread: The reason for everything in the folder that is not read.
    """

    def __init__(
        self,
        path: Path,
        workspace: duckdb.DuckDBPyConnection,
        needed: Collection[str] | None = None,
    ) -> None:
        """Describe the files. Where `needed` names tables, a fault in another stops nothing."""
        self.unread: dict[str, str] = {}
        self.files: list[Path] = []
        self._source = path
        self._workspace = workspace
        self._stored: dict[str, _Stored] = {}
        self._readers_by_header: dict[str, Reader] = {}
        for entry in sorted(entries_of(path), key=lambda entry: not _is_plain_file(entry)):
            try:
                self._add_entry(entry)
            except NoTableError as reason:
                self.unread[self._shown(entry)] = str(reason)
            except RelnetError as error:
                if needed is None or entry == path or find_name(table_name(entry), needed):
                    raise
                self.unread[self._shown(entry)] = str(error)

    def close(self) -> None:
        """Do nothing, because no file stays open."""

    def catalog(self) -> list[Table]:
        """Describe every table. Files declare no keys."""
        by_path = sorted(self._stored.values(), key=lambda stored: stored.path)
        return [stored.table for stored in by_path]

    def read(self, table: Table, columns: list[str], on_relation: OnRelation) -> None:
        """Pass on the columns as a query over the table's files, without any rows of totals."""
        stored = self._stored[table.name]
        query = f"SELECT {quote_all(columns)} FROM {stored.relation}"
        with _explain_errors(stored.path):
            if stored.may_hold_totals and (
                totals := find_totals(stored.relation, list(table.types), self._workspace)
            ):
                is_total, label = totals
                query += f" WHERE NOT {is_total}"
                self.unread[f"the row '{label}' of {table.name}"] = "adds up the other rows"
            on_relation(f"({query})")

    def _add_entry(self, entry: Path) -> None:
        if is_hidden(entry) and entry != self._source:
            if format_of(entry):
                raise NoTableError("a hidden file")
        elif entry.is_dir():
            self._add_parts(entry)
        elif format_of(entry) == "workbook":
            self._add_sheets(entry)
        elif format_of(entry) is None:
            # A model or its settings may lie here, and neither is data that was passed over.
            if ".relnet" not in entry.suffixes:
                raise NoTableError(OTHER_FORMAT)
        else:
            if ".json" in entry.suffixes:
                with _explain_errors(entry):
                    check_json_has_rows(entry, self._workspace)
            self._add_files(entry, {entry: self._reader(entry)}, entry.parent)

    def _add_parts(self, folder: Path) -> None:
        files, unread = parts_of(folder)
        readers: dict[Path, Reader] = {}
        for file in files:
            other = find_name(table_name(file), self._stored)
            if other and other != folder.name:
                raise NoTableError(f"holds another {other}, so it is taken for a copy")
            try:
                readers[file] = self._reader(file)
            except NoTableError as reason:
                unread[file] = str(reason)
        if readers:
            _check_one_table(readers)
            self._add_files(folder, readers, folder)
        self.unread |= {self._shown(path): reason for path, reason in unread.items()}

    def _add_files(self, entry: Path, readers: dict[Path, Reader], root: Path) -> None:
        self.files += readers
        has_totals = False
        for file, reader in readers.items():
            has_totals |= format_of(file) == "csv" and may_hold_totals(file)
            if reader.title_lines > 0:
                title = f"{self._shown(file)}, above line {reader.title_lines + 1}"
                self.unread[title] = "above the header"
        name = table_name(entry.resolve() if entry.name in ("", "..") else entry)
        self._add_table(name, entry, table_sql(readers, root), has_totals)

    def _add_sheets(self, file: Path) -> None:
        sheets, unread = read_sheets(file)
        for sheet, rows in sheets.items():
            # Among other files, a workbook with one table is named for it as they are.
            is_named_by_file = file != self._source or _DEFAULT_SHEET.fullmatch(sheet)
            name = table_name(file) if len(sheets) == 1 and is_named_by_file else sheet
            view = f"#sheet {len(self._stored)}"
            self._workspace.register(view, rows)
            relation = f"(FROM {quote(view)} WHERE {has_a_value(rows.column_names)})"
            try:
                self._add_table(name, file, relation, has_totals=True)
            except NoTableError as reason:
                unread[sheet] = str(reason)
        for sheet, cause in unread.items():
            self.unread[f"{self._shown(file)}, sheet {sheet}"] = cause

    def _add_table(self, name: str, path: Path, relation: str, has_totals: bool) -> None:
        if other := find_name(name, self._stored):
            other_path = self._stored[other].path
            # A workbook often lies beside the files that were exported from it.
            if _is_plain_file(other_path) and not _is_plain_file(path):
                raise NoTableError(f"{other_path.name} is read as the table of that name")
            raise RelnetError(f"{other_path} and {path} both hold a table {name}. Move one.")
        with _explain_errors(path):
            table = Table(name, column_types(relation, self._workspace))
        self._stored[name] = _Stored(table, path, relation, has_totals)

    def _reader(self, file: Path) -> Reader:
        """Return the reader of a file, unless the file is no input."""
        if not file.exists():
            raise unreadable_error(file, "it is a link to a file that is gone")
        if file.stat().st_size == 0:
            raise NoTableError("an empty file")
        with _explain_errors(file):
            if format_of(file) == "parquet":
                reader = parquet_reader(file, self._workspace)
            elif format_of(file) == "json":
                reader = json_reader(file, self._workspace)
            else:
                reader = self._csv_reader(file)
        if holds_predictions(Table(file.name, dict(reader.types))):
            raise NoTableError(PREDICTIONS)
        return reader

    def _csv_reader(self, file: Path) -> Reader:
        """Return the reader of a CSV file. Finding one is slow, so like parts share theirs."""
        top_folder = file.relative_to(self._source).parts[:1]
        header = f"{top_folder} {first_lines(file, 1)}"
        reader = self._readers_by_header.get(header) or csv_reader(file, self._workspace)
        if reader.title_lines == 0:
            self._readers_by_header[header] = reader
        return reader

    def _shown(self, path: Path) -> str:
        """Return a path as it is listed: from the source's folder on."""
        return path.name if path == self._source else path.relative_to(self._source).as_posix()


def _is_plain_file(path: Path) -> bool:
    return path.is_file() and format_of(path) in ("csv", "parquet")


def _check_one_table(readers: dict[Path, Reader]) -> None:
    """Fail unless most of the columns of every part are those of the widest."""
    columns = {file: set(map(str.casefold, reader.columns)) for file, reader in readers.items()}
    widest = max(columns, key=lambda file: len(columns[file]))
    for file, names in columns.items():
        if len(names & columns[widest]) <= len(names) / 2:
            raise NoTableError(
                f"its files are not parts of one table: {widest.name} and {file.name} have "
                "different columns, or no header"
            )


@contextmanager
def _explain_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        # DuckDB names the part in which a CSV table failed.
        part = re.search(r"^ *file = (.+)$", str(error), re.MULTILINE)
        file = Path(part[1]) if part and path.is_dir() else path
        cause = cause_of(error, file) if format_of(file) == "csv" else first_line(error)
        raise unreadable_error(file, cause) from error
