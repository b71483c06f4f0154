"""A folder of CSV or Parquet files as a database, through DuckDB's readers."""

import glob
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from relnet.errors import RelnetError, find_name
from relnet.sources.catalog import OnRelation, Table
from relnet.sources.sql import first_line, literal, quote_all

# A CSV file may start with a title, so its header is looked for in this many lines.
MAX_HEADER_LINES = 10

_TABLE_SUFFIX = re.compile(r"\.(parquet|[ct]sv(\.gz)?)$", re.IGNORECASE)
# Hidden files and the lock files of spreadsheets start with these characters.
_HIDDEN_PREFIXES = (".", "~")


def table_files(folder: Path) -> dict[Path, str]:
    """Map each table's file, or subfolder of Parquet parts, to the name of the table."""
    return {
        path: _TABLE_SUFFIX.sub("", path.name)
        for path in sorted(folder.iterdir())
        if _holds_a_table(path)
    }


class Folder:
    """A folder in which each file, or subfolder of Parquet parts, is a table."""

    def __init__(self, path: Path, workspace: duckdb.DuckDBPyConnection) -> None:
        self._workspace = workspace
        self._files: dict[str, Path] = {}
        # `catalog` fills this in with the SQL that reads each table.
        self._readers: dict[str, str] = {}
        for file, name in table_files(path).items():
            if other := find_name(name, self._files):
                raise RelnetError(
                    f"{self._files[other]} and {file} are one table's name. Move one."
                )
            self._files[name] = file

    def close(self) -> None:
        """Do nothing, because no file stays open."""

    def catalog(self) -> list[Table]:
        """Describe every table. Files declare no keys."""
        return [self._describe(name, file) for name, file in self._files.items()]

    def read(self, table: Table, columns: list[str], on_relation: OnRelation) -> None:
        """Pass on the columns as a query over the table's file."""
        query = f"SELECT {quote_all(columns)} FROM {self._readers[table.name]}"
        if set(table.types.values()) == {"VARCHAR"}:
            # Spreadsheets save an empty row as a line of separators.
            query += " WHERE trim(concat(*COLUMNS(*))) != ''"
        with _explain_errors(self._files[table.name]):
            on_relation(f"({query})")

    def _describe(self, name: str, file: Path) -> Table:
        """Find the columns of a file, and remember how to read it."""
        for skipped_lines in range(MAX_HEADER_LINES):
            reader = _reader_sql(file, skipped_lines)
            types = self._column_types(file, reader)
            columns = list(types)
            if len(columns) == 1 and re.search("[,;\t]", columns[0]):
                raise _unreadable_error(file, "its lines do not all have the same number of fields")
            if _is_parquet(file) or _is_header(columns):
                self._readers[name] = reader
                return Table(name, types)
        raise _unreadable_error(file, "none of its first lines names the columns")

    def _column_types(self, file: Path, reader: str) -> dict[str, str]:
        with _explain_errors(file):
            description = self._workspace.execute(f"DESCRIBE FROM {reader}")
        return {column: type_ for column, type_, *_ in description.fetchall()}


def _holds_a_table(path: Path) -> bool:
    if path.name.startswith(_HIDDEN_PREFIXES):
        return False
    if path.is_dir():
        return any(path.glob("*.parquet"))
    return _TABLE_SUFFIX.search(path.name) is not None


def _is_parquet(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() == ".parquet"


def _is_header(columns: list[str]) -> bool:
    """Tell a header from a title.

    A spreadsheet pads a title with separators. DuckDB takes that for a header with gaps, and
    makes up names for them.
    """
    unnamed = [column for column in columns[1:] if re.fullmatch(r"column\d+", column)]
    return len(unnamed) < len(columns) / 2


def _reader_sql(path: Path, skipped_lines: int) -> str:
    """Return the call of the DuckDB function that reads a file or a folder of Parquet parts."""
    pattern = glob.escape(str(path.resolve()))
    if path.is_dir():
        pattern += "/*.parquet"
    if _is_parquet(path):
        return f"read_parquet({literal(pattern)})"
    # Everything is read as text: what a column holds is judged later, alike for every source.
    options = "all_varchar = true, header = true, comment = ''"
    if skipped_lines > 0:
        options += f", skip = {skipped_lines}"
    return f"read_csv({literal(pattern)}, {options})"


@contextmanager
def _explain_errors(file: Path) -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        if re.search("invalid unicode|not utf-?8", str(error), re.IGNORECASE):
            raise _unreadable_error(file, "it is not in UTF-8") from error
        raise _unreadable_error(file, first_line(error)) from error


def _unreadable_error(file: Path, cause: str) -> RelnetError:
    return RelnetError(
        f"Cannot read {file}: {cause}. Save it again as Parquet, or as CSV in UTF-8 with one "
        "header line, or move it out of the folder."
    )
