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

from relnet.errors import RelnetError
from relnet.sources.database import open_database
from relnet.sources.locate import Location, file_kind
from relnet.sources.ownership import holds_predictions
from relnet.sources.sql import literal, quote
from relnet.sources.workspace import open_workspace

FORMULA_START = r"^(\s*[=+\-@]|[\t\r])"


def check_destination(path: Path, flag: str) -> None:
    if file_kind(path):
        raise RelnetError(f"{path} is a database, and is left as it is. Give {flag} another name.")
    if path.is_dir():
        raise RelnetError(f"{path} is a folder. Give {flag} the name of a file.")
    if not path.parent.is_dir():
        raise RelnetError(f"There is no folder {path.parent}. Create it, or change {flag}.")
    if not os.access(path.parent, os.W_OK):
        raise RelnetError(f"The folder {path.parent} is read-only. Give {flag} another place.")


def check_export(path: Path, database: "Location | None" = None) -> None:
    check_destination(path, "--out")
    if (
        isinstance(database, Path)
        and database.is_dir()
        and path.exists()
        and database.resolve() in path.resolve().parents
    ):
        with open_database(database) as opened:
            table = opened.tables.get(path.stem)
        if not (table and holds_predictions(table)):
            raise RelnetError(
                f"{path} is part of the database, and is left as it is. Change --out."
            )
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise RelnetError(f"Cannot tell the format of {path}. End --out in .csv or .parquet.")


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
    check_export(path)
    as_csv = path.suffix.lower() == ".csv"
    columns = ", ".join(map(_inert, rows.schema)) if as_csv else "*"
    with open_workspace() as (workspace, *_), replacing(path) as draft:
        workspace.register("rows", rows)
        workspace.execute(
            f"""COPY (SELECT {columns} FROM rows) TO {literal(str(draft.resolve()))}
                (FORMAT {"csv" if as_csv else "parquet"})"""
        )


def copy_as_csv(rows: pa.Table, stream: TextIO) -> None:
    with TemporaryDirectory(prefix="relnet-") as folder:
        export(rows, path := Path(folder, "rows.csv"))
        with path.open(encoding="utf-8") as file:
            shutil.copyfileobj(file, stream)


def _inert(field: pa.Field) -> str:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    value = quote(field.name)
    header = quote("'" + field.name if field.name.lstrip()[:1] in "=+-@" else field.name)
    if pa.types.is_string(field.type) or pa.types.is_dictionary(field.type):
        value = f"{value}::VARCHAR"
        risky = f"""regexp_matches({value}, {literal(FORMULA_START)})
                    AND NOT regexp_full_match({value}, '-[0-9.]+')"""
        value = f"CASE WHEN {risky} THEN '''' || {value} ELSE {value} END"
    return f"{value} AS {header}"
