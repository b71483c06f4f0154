"""Find the user's database, and tell its kind by its first bytes."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, cast

from duckdb import DuckDBPyConnection

from relnet.errors import RelnetError, listing, suggest, verb
from relnet.sources.file_layout import format_of
from relnet.sources.urls import is_url, parse_url

if TYPE_CHECKING:
    from sqlalchemy import URL

# A Location has been found and checked, and a DatabaseLike is whatever a user may give for one.
Location: TypeAlias = "Path | URL | DuckDBPyConnection | Mapping[str, Any]"
DatabaseLike: TypeAlias = "str | Location | None"
FileKind = Literal["sqlite", "duckdb"]

# A URL with one of these schemes is only another way to write a path.
_FILE_SCHEME = re.compile("^(sqlite|duckdb):///")


def find_database(given: DatabaseLike) -> Location:
    """Return the database that was given, else RELNET_DB, else the only one in this folder."""
    # A SQLAlchemy URL is known by an attribute, because SQLAlchemy is slow to import.
    if isinstance(given, DuckDBPyConnection | Mapping) or hasattr(given, "drivername"):
        return cast(Location, given)
    if not isinstance(given, str | os.PathLike | None):
        raise RelnetError(
            f"A {type(given).__name__} is not a database. Give a path, a URL, a DuckDB "
            "connection, or a dict of tables by name."
        )
    path_or_url = given or os.environ.get("RELNET_DB")
    if not path_or_url:
        return _only_database_here()
    text = _FILE_SCHEME.sub("", os.fspath(path_or_url))
    if is_url(text):
        return parse_url(text)
    path = Path(text).expanduser()
    _check_path(path)
    return path


def file_kind(path: Path) -> FileKind | None:
    """Return the kind of database that a file is, or None if it is not one or does not exist."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        header = file.read(16)
    if header == b"SQLite format 3\0":
        return "sqlite"
    if header[8:12] == b"DUCK":
        return "duckdb"
    return None


def holds_files(path: Path) -> bool:
    """Tell whether a path is a folder, or a file of tables such as CSV, and not a database."""
    return path.is_dir() or (format_of(path) is not None and file_kind(path) is None)


def display_name(location: Location) -> str:
    """Return what messages call a database. A URL is shown without its password."""
    if isinstance(location, Path):
        return str(location)
    if isinstance(location, Mapping):
        return "The dict"
    if isinstance(location, DuckDBPyConnection):
        return "The connection"
    # The query is dropped because it can hold a password too.
    return location.set(query={}).render_as_string(hide_password=True)


def _check_path(path: Path) -> None:
    """Fail unless the path is a readable database, a file of tables, or a folder of those."""
    if not path.exists():
        nearby = _databases_in(path.parent) if path.parent.is_dir() else []
        hint = suggest(str(path), map(str, nearby)) or "Check the path."
        raise RelnetError(f"There is no database at {path}. {hint}")
    if not os.access(path, os.R_OK):
        raise RelnetError(f"{path} cannot be read. Check its permissions.")
    if path.is_file() and path.stat().st_size == 0:
        raise RelnetError(f"{path}: the file is empty. Copy or download it again.")
    if path.is_dir() and not any(entry.is_dir() or format_of(entry) for entry in path.iterdir()):
        raise RelnetError(
            f"The folder {path} holds no CSV, Parquet, JSON Lines or Excel files. "
            "Name a database in it."
        )
    if not holds_files(path) and file_kind(path) is None:
        raise RelnetError(
            f"{path}: the file is not a database, or its header is damaged. Give a SQLite or "
            "DuckDB file, a CSV, Parquet, JSON Lines or Excel file, a folder of those, or a URL."
        )


def _databases_in(folder: Path) -> list[Path]:
    readable = [path for path in sorted(folder.iterdir()) if os.access(path, os.R_OK)]
    return [path for path in readable if file_kind(path) is not None]


def _only_database_here() -> Path:
    databases = _databases_in(Path())
    if not databases:
        raise RelnetError(
            "There is no database in this folder. Name one after the command, set RELNET_DB, "
            f"or make an example with: {verb('demo')} family"
        )
    if len(databases) > 1:
        raise RelnetError(
            f"This folder holds several databases: {listing(map(str, databases))}. "
            "Name one after the command, or set RELNET_DB."
        )
    return databases[0]
