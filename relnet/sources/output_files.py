"""Files that relnet writes: whole or not at all, and never over a database."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TextIO

import duckdb
import pyarrow as pa

from relnet.errors import RelnetError, option
from relnet.sources.folder import PREDICTIONS, Folder
from relnet.sources.locate import Location, file_kind
from relnet.sources.sql import literal, quote
from relnet.sources.workspace import open_workspace

# A spreadsheet runs a cell that starts like this as a formula.
FORMULA_START = r"^(\s*[=+\-@]|[\t\r])"


def check_destination(path: Path, flag: str) -> None:
    """Fail unless a file can be written at `path` without harm to a database.

    `flag` is how the message names what the user should change, such as `option("out")`.
    """
    if file_kind(path) is not None:
        raise RelnetError(f"{path} is a database, and is left as it is. Give {flag} another name.")
    if path.is_dir():
        raise RelnetError(f"{path} is a folder. Give {flag} the name of a file.")
    if not path.parent.is_dir():
        raise RelnetError(f"There is no folder {path.parent}. Create it, or change {flag}.")
    if not os.access(path.parent, os.W_OK):
        raise RelnetError(f"The folder {path.parent} is read-only. Give {flag} another place.")


def check_export(path: Path, database: "Location | None" = None) -> None:
    """Fail unless `export` can write to `path` without replacing a file of the database."""
    out = option("out")
    check_destination(path, out)
    if isinstance(database, Path) and _is_users_file(path, database):
        raise RelnetError(f"{path} is part of the database, and is left as it is. Change {out}.")
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise RelnetError(f"Cannot tell the format of {path}. End {out} in .csv or .parquet.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft beside `path`, which takes its place once it is complete."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.draft")
    try:
        yield draft
        draft.replace(path)
    except (OSError, duckdb.IOException) as error:
        raise RelnetError(f"Cannot write {path}: {error}. Check the free disk space.") from error
    finally:
        draft.unlink(missing_ok=True)


def export(rows: pa.Table, path: Path) -> None:
    """Write the rows to a CSV or Parquet file, whichever the suffix of `path` names."""
    check_export(path)
    if path.suffix.lower() == ".csv":
        file_format = "csv"
        selected = ", ".join(_select_without_formulas(field) for field in rows.schema)
    else:
        file_format = "parquet"
        selected = "*"
    with open_workspace() as workspace, replacing(path) as draft:
        workspace.connection.register("rows", rows)
        workspace.connection.execute(
            f"""COPY (SELECT {selected} FROM rows) TO {literal(str(draft.resolve()))}
                (FORMAT {file_format})"""
        )


def copy_as_csv(rows: pa.Table, stream: TextIO) -> None:
    """Write the rows to a text stream, exactly as `export` writes them to a CSV file."""
    with TemporaryDirectory(prefix="relnet-") as folder:
        path = Path(folder, "rows.csv")
        export(rows, path)
        with path.open(encoding="utf-8") as file:
            shutil.copyfileobj(file, stream)


def _is_users_file(path: Path, database: Path) -> bool:
    """Tell whether `path` is the source or a file inside it, other than earlier predictions."""
    if not path.exists():
        return False
    places = [path, *Path(os.path.normpath(path.absolute())).parents, *path.resolve().parents]
    if not any(database.samefile(place) for place in places):
        return False
    with open_workspace() as workspace:
        return PREDICTIONS not in Folder(path, workspace.connection).unread.values()


def _select_without_formulas(field: pa.Field) -> str:
    """Return the SQL that selects a column so that a spreadsheet runs none of it as a formula.

    A leading apostrophe prevents that, in the header and in the cells. Negative numbers need none.
    """
    header = field.name
    if header.lstrip()[:1] in "=+-@":
        header = "'" + header
    value = quote(field.name)
    if pa.types.is_binary(field.type):
        value = f"lower(hex({value}))"
    if pa.types.is_string(field.type) or pa.types.is_dictionary(field.type):
        text = f"{value}::VARCHAR"
        is_formula = f"""regexp_matches({text}, {literal(FORMULA_START)})
                         AND NOT regexp_full_match({text}, '-[0-9.]+')"""
        value = f"CASE WHEN {is_formula} THEN '''' || {text} ELSE {text} END"
    return f"{value} AS {quote(header)}"
