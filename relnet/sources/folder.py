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

MOST_TITLE_LINES = 10
_ENDING = re.compile(r"\.(parquet|[ct]sv(\.gz)?)$", re.IGNORECASE)


def table_files(folder: Path) -> dict[Path, str]:
    """Each file, or subfolder of Parquet parts, and the name of its table."""
    visible = (path for path in sorted(folder.iterdir()) if path.name[0] not in ".~")
    return {
        path: _ENDING.sub("", path.name)
        for path in visible
        if (any(path.glob("*.parquet")) if path.is_dir() else _ENDING.search(path.name))
    }


def _reader(path: Path, skip: int) -> str:
    pattern = glob.escape(str(path.resolve()))
    if path.is_dir():
        return f"read_parquet({literal(pattern + '/*.parquet')})"
    if path.suffix.lower() == ".parquet":
        return f"read_parquet({literal(pattern)})"
    # As text: what a column holds is judged later, the same way for every source.
    options = "all_varchar = true, header = true, comment = ''" + f", skip = {skip}" * bool(skip)
    return f"read_csv({literal(pattern)}, {options})"


class Folder:
    def __init__(self, path: Path, workspace: duckdb.DuckDBPyConnection) -> None:
        self._workspace = workspace
        self._files: dict[str, Path] = {}
        self._readers: dict[str, str] = {}
        for file, name in table_files(path).items():
            if other := find_name(name, self._files):
                raise RelnetError(
                    f"{self._files[other]} and {file} are one table's name. Move one."
                )
            self._files[name] = file

    def close(self) -> None:
        pass

    def catalog(self) -> list[Table]:
        return [self._describe(name, file) for name, file in self._files.items()]

    def _describe(self, name: str, file: Path) -> Table:
        # A spreadsheet pads a title with separators, which DuckDB takes for a header with gaps.
        for skip in range(MOST_TITLE_LINES):
            self._readers[name] = _reader(file, skip)
            with _explained(file):
                described = self._workspace.execute(f"DESCRIBE FROM {self._readers[name]}")
            types = {column: type_ for column, type_, *_ in described.fetchall()}
            if len(types) == 1 and re.search("[,;\t]", next(iter(types))):
                raise _unreadable(file, "its lines do not all have the same number of fields")
            unnamed = sum(bool(re.fullmatch(r"column\d+", column)) for column in list(types)[1:])
            if 2 * unnamed < len(types) or file.is_dir() or file.suffix.lower() == ".parquet":
                return Table(name, types)
        raise _unreadable(file, "none of its first lines names the columns")

    def read(self, table: Table, columns: list[str], keep: OnRelation) -> None:
        file = self._files[table.name]
        is_text = set(table.types.values()) == {"VARCHAR"}
        # Spreadsheets save an empty row as a line of separators.
        filled = "WHERE trim(concat(*COLUMNS(*))) != ''" if is_text else ""
        with _explained(file):
            keep(f"(SELECT {quote_all(columns)} FROM {self._readers[table.name]} {filled})")


@contextmanager
def _explained(file: Path) -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        is_encoding = re.search("invalid unicode|not utf-?8", str(error), re.IGNORECASE)
        raise _unreadable(
            file, "it is not in UTF-8" if is_encoding else first_line(error)
        ) from error


def _unreadable(file: Path, cause: str) -> RelnetError:
    return RelnetError(
        f"Cannot read {file}: {cause}. Save it again as Parquet, or as CSV in UTF-8 with one "
        "header line, or move it out of the folder."
    )
